"""What one participant saw and did."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from windvane._jit import Floats, Ints2, Ints3
from windvane.errors import Error, shown
from windvane.model import Model

NONE = -1  # not seen, or not taken


@dataclass(frozen=True, eq=False)
class Trials:
    """Choices as indices that have been checked, which compiled code can trust."""

    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]: joint actions
    success: Floats | None = None  # [trial]
    extras: Mapping[str, Any] = field(default_factory=dict)  # more about each trial, by name

    @property
    def choices(self) -> int:
        """How many choices there are to score."""
        return int((self.actions != NONE).sum())

    def first(self, trials: int) -> "Trials":
        """The first so many trials."""
        return replace(
            self,
            outcomes=self.outcomes[:trials],
            actions=self.actions[:trials],
            success=None if self.success is None else self.success[:trials],
            extras={name: values[:trials] for name, values in self.extras.items()},
        )

    def _indexed(self, model: Model) -> "Trials":
        """The trials, if the model has their outcomes and actions."""
        sizes = [len(modality) for modality in model.modalities]
        if (
            self.outcomes.shape[2] != len(sizes)
            or (self.outcomes >= sizes).any()
            or (self.actions >= len(model._joint_actions)).any()
        ):
            raise Error("The model lacks this task's outcomes or actions. Start from data.world.")
        return self


@dataclass(frozen=True, eq=False)
class Choices:
    """One participant's trials, by index or by label. None or NaN marks what is missing.

    A trial has one outcome more than it has actions: what was seen first, and what followed each
    action. Trials may differ in length. One without actions was missed, and changes nothing.

    Args:
        outcomes: `[trial, step]`, or `[trial, step, modality]`.
        actions: `[trial]` if there is one move, `[trial, move]`, or `[trial, move, factor]`.
        success: `[trial]`, for memory rules that depend on it.
        missing: A further code for what is missing, such as -1.
    """

    outcomes: Any
    actions: Any
    success: Any = None
    missing: Any = None

    def _indexed(self, model: Model) -> Trials:
        """The trials in a model's terms, or an `Error` that says where they do not fit it."""
        outcomes, actions = _trials(self.outcomes, "outcomes"), _trials(self.actions, "actions")
        if len(outcomes) != len(actions):
            raise Error(f"There are outcomes for {len(outcomes)} trials, but actions for "
                        f"{len(actions)}. Give both for every trial.")  # fmt: skip
        moves = max(1, *map(len, actions))
        seen = np.full((len(actions), moves + 1, len(model.modalities)), NONE)
        taken = np.full((len(actions), moves), NONE)
        for trial, (own_outcomes, own_actions) in enumerate(zip(outcomes, actions, strict=True)):
            try:
                self._index_trial(model, own_outcomes, own_actions, seen[trial], taken[trial])
            except Error as error:
                raise Error(f"Trial {trial}: {error}") from None
        return Trials(seen, taken, self._successes(taken[:, 0] != NONE))

    def _index_trial(
        self, model: Model, outcomes: list[Any], actions: list[Any], seen: Any, taken: Any
    ) -> None:
        made = [self._entries(action) for action in actions]
        while made and all(entry is None for entry in made[-1]):
            made.pop()
        if not made:
            return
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
            if len(entries) != len(model.modalities) and entries != [None]:
                raise Error(f"Give one outcome per modality ({len(model.modalities)}), not "
                            f"{shown(entries)}.")  # fmt: skip
            for m, entry in enumerate(entries):
                seen[step, m] = (
                    NONE if entry is None else model.modalities[m].index(entry, "outcome")
                )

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


def _listed(given: Any) -> list[Any]:
    is_list: Callable[[Any], bool] = np.iterable
    if hasattr(given, "to_numpy"):  # iterating over a data frame would give its column names
        given = given.to_numpy(dtype=object, na_value=None)
    return list(given) if is_list(given) and not isinstance(given, str) else [given]


def _trials(given: Any, what: str) -> list[list[Any]]:
    if isinstance(given, str | Mapping) or not np.iterable(given) or not (trials := _listed(given)):
        raise Error(f"The {what} must be a list with an item per trial, not {shown(given)}.")
    return [_listed(trial) for trial in trials]
