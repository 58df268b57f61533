"""What one participant saw and did."""

import itertools
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._jit import Floats, Ints2
from windvane.core.outcomes import SOFT, SOFT_LOG
from windvane.errors import Error, shown
from windvane.experiment.trials import NONE, Trials
from windvane.model import Axis, Model, Soft
from windvane.model.availability import read_offer
from windvane.model.forms import Key, Offer

Cell = Key | float | Soft | None  # NaN is missing


@dataclass(frozen=True, eq=False)
class Choices:
    """One participant's trials, by index or by label. None or NaN marks what is missing.

    A trial has one outcome more than it has actions: what was seen first, and what followed each
    action. Trials may differ in length. One without actions was missed, and changes nothing.

    Args:
        outcomes: `[trial, step]`, or `[trial, step, modality]`. Any may be a `Soft`.
        actions: `[trial]` if there is one move, `[trial, move]`, or `[trial, move, factor]`.
        success: `[trial]`, for memory rules that depend on it.
        missing: A further code for what is missing, such as -1.
        blocks: `[trial]`: any labels. Learning starts afresh wherever the label changes.
        available: `[trial]` or `[trial, move]` of what was on offer: a flag for each joint action,
            the labels of some, or None for all. A choice with no alternative counts as forced.
        forced: `[trial]` or `[trial, move]` of flags, for choices that teach but are not scored.
    """

    outcomes: Iterable[Iterable[Cell | Iterable[Cell]]]
    actions: Iterable[Cell | Iterable[Cell | Iterable[Cell]]]
    success: ArrayLike | None = None
    missing: Key | float | None = None
    blocks: Iterable[Hashable] | None = None
    available: Iterable[Offer | Iterable[Offer | None] | None] | None = None
    forced: ArrayLike | None = None

    def _indexed(self, model: Model) -> Trials:
        """The trials in a model's terms, or an `Error` that says where they do not fit it."""
        outcomes, actions = _trials(self.outcomes, "outcomes"), _trials(self.actions, "actions")
        if len(outcomes) != len(actions):
            raise Error(f"There are outcomes for {len(outcomes)} trials, but actions for "
                        f"{len(actions)}. Give both for every trial.")  # fmt: skip
        moves = max(1, *map(len, actions))
        seen = np.full((len(actions), moves + 1, len(model.modalities)), NONE)
        taken = np.full((len(actions), moves), NONE)
        weights: dict[tuple[int, int, int], Floats] = {}
        for trial, given in enumerate(zip(outcomes, actions, strict=True)):
            try:
                found = self._index_trial(model, *given, seen[trial], taken[trial])
            except Error as error:
                raise Error(f"Trial {trial}: {error}") from None
            weights |= {(trial, *place): values for place, values in found.items()}
        soft = np.zeros((*seen.shape, max(map(len, model.modalities)))) if weights else None
        for place, values in weights.items():
            soft[*place, : len(values)] = values  # type: ignore[index]
        offered = self._offers(model, taken)
        return Trials(
            seen,
            taken,
            self._successes(taken[:, 0] != NONE),
            restarts=self._restarts(len(taken)),
            available=offered,
            forced=self._forced(taken, offered),
            soft=soft,
            sizes=(len(model._joint_actions), *map(len, model.modalities)),
            options=tuple(model._joint_action_axis().labels),
        )

    def _index_trial(
        self, model: Model, outcomes: list[Any], actions: list[Any], seen: Any, taken: Any
    ) -> dict[tuple[int, int], Floats]:
        """Fill in one trial, and return the weights of its soft outcomes by step and modality."""
        weights = {}
        made = [self._entries(action) for action in actions]
        while made and all(entry is None for entry in made[-1]):
            made.pop()
        if not made:
            return {}
        if any(None in action for action in made):
            raise Error("An action is missing before others. Mark the rest as missing too.")
        steps = [self._entries(outcome) for outcome in outcomes]
        if len(steps) <= len(made) or any(set(step) != {None} for step in steps[len(made) + 1 :]):
            raise Error(
                f"{len(made)} actions need {len(made) + 1} outcomes, not {len(steps)}: what was "
                "seen first, and what followed each action. Write None for any not seen."
            )
        taken[: len(made)] = [model._joint_action(action) for action in made]
        for step, entries in enumerate(steps[: len(made) + 1]):
            if len(entries) not in (len(model.modalities), len(model._seen)) and entries != [None]:
                raise Error(f"Give one outcome per modality ({len(model.modalities)}), not "
                            f"{shown(entries)}.")  # fmt: skip
            for m, entry in enumerate(entries):
                if isinstance(entry, Soft):
                    weights[step, m] = entry._over(model.modalities[m])
                    seen[step, m] = SOFT_LOG if entry.log else SOFT
                elif entry is not None:
                    seen[step, m] = model.modalities[m].index(entry, "outcome")
        return weights

    def _entries(self, given: Any) -> list[Any]:
        """Labels and whole numbers, with None for what is missing."""
        return [self._entry(entry) for entry in _listed(given)]

    def _entry(self, entry: Any) -> Any:
        is_number = isinstance(entry, numbers.Real | np.bool_)
        if (is_number and math.isnan(entry)) or entry is None:
            return None
        if (is_number or isinstance(entry, str)) and entry == self.missing:
            return None
        return int(entry) if is_number and float(entry).is_integer() else entry

    def _successes(self, played: Any) -> Floats | None:
        if self.success is None:
            return None
        given = self._entries(self.success)
        if len(given) != len(played) or not {given[t] for t in np.flatnonzero(played)} <= {0, 1}:
            raise Error(f"success must be true or false for each of the {len(played)} trials.")
        return np.array([value == 1 for value in given], float)

    def _restarts(self, trials: int) -> Any:
        if self.blocks is None:
            return None
        labels = [_PLAIN._entry(label) for label in _each_trial(self.blocks, "blocks", trials)]
        if None in labels:
            raise Error(f"Trial {labels.index(None)} has no block. Give every trial one.")
        return np.array([False, *(a != b for a, b in itertools.pairwise(labels))])

    def _offers(self, model: Model, taken: Ints2) -> Any:
        if self.available is None:
            return None
        actions = model._joint_action_axis()
        offered = np.ones((*taken.shape, len(actions)), bool)
        for trial, given in enumerate(_each_trial(self.available, "available", len(taken))):
            made = int((taken[trial] != NONE).sum())
            by_move = any(_is_list(item) for item in _listed(given))
            offers = _listed(given) if by_move else [given] * made
            if len(offers) < made:
                raise Error(f"Trial {trial}: say what was available at each of its {made} moves.")
            for move, action in enumerate(taken[trial, :made]):
                try:
                    offered[trial, move] = _offer(offers[move], actions)
                except Error as error:
                    raise Error(f"Trial {trial}, move {move}: {error}") from None
                if not offered[trial, move, action]:
                    raise Error(
                        f"Trial {trial}, move {move}: the action {actions.labels[action]!r} was "
                        "taken, but was not on offer. Mend the action, or `available`."
                    )
        return offered

    def _forced(self, taken: Ints2, offered: Any) -> Any:
        forced = np.zeros(taken.shape, bool) if offered is None else offered.sum(axis=2) == 1
        given = [] if self.forced is None else _each_trial(self.forced, "forced", len(taken))
        for trial, marks in enumerate(given):
            made = int((taken[trial] != NONE).sum())
            flags = [
                _PLAIN._entry(flag)
                for flag in (_listed(marks) if _is_list(marks) else [marks] * made)
            ]
            if len(flags) < made or not set(flags[:made]) <= {0, 1}:
                raise Error(f"Trial {trial}: forced must be true or false, not {shown(marks)}.")
            forced[trial, :made] |= np.array(flags[:made], bool)
        return forced if forced.any() else None


_PLAIN = Choices((), ())  # for entries to which the code for what is missing does not apply


def _offer(given: Any, actions: Axis) -> Any:
    entries = [_PLAIN._entry(entry) for entry in _listed(given)]
    if entries == [None]:
        return True
    return read_offer(set(entries) if isinstance(given, Set) else entries, actions)


def _each_trial(given: Any, what: str, trials: int) -> list[Any]:
    if (
        isinstance(given, Mapping | Set)
        or not _is_list(given)
        or len(entries := _listed(given)) != trials
    ):
        raise Error(f"{what} needs an item for each of the {trials} trials, not {shown(given)}.")
    return entries


def _is_list(given: Any) -> bool:
    return bool(np.iterable(given)) and not isinstance(given, str)


def _listed(given: Any) -> list[Any]:
    if hasattr(given, "to_numpy"):  # iterating over a data frame would give its column names
        given = given.to_numpy(dtype=object, na_value=None)
    return list(given) if _is_list(given) else [given]


def _trials(given: Any, what: str) -> list[list[Any]]:
    if isinstance(given, str | Mapping) or not np.iterable(given) or not (trials := _listed(given)):
        raise Error(f"The {what} must be a list with an item per trial, not {shown(given)}.")
    return [_listed(trial) for trial in trials]
