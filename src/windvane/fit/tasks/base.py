"""The contract of a task."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.errors import Error, shown
from windvane.fit.data.coding import Layout, Role, Scheme, code_of
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import AMOUNTS, Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.tasks.behaviour import Behaviour, learning_curve, runs_of, staying
from windvane.worlds.base import World
from windvane.worlds.recorded import Records, Resampled

Models = dict[str, Callable[[], ChoiceModel]]  # what builds each, by name
RESTARTS = ("never", "block", "session")
_FAR = 8
_POOL = 2_000  # of everyone's trials, which stand in for those that a participant never had


@dataclass(frozen=True, eq=False)
class Task:
    """How a task's files are read, which models suit it, and how behaviour in it is summed up.

    On its own it is a world that has no files or models, in which any model can be simulated.

    Attributes:
        given: Whether the user chose the world. Otherwise reading suits it to the data.
        people: Those who were read, on whose schedules it can simulate.
        options: Defaults for the arguments of `read`.
        own_models: Those that a task file adds.
        outcome_range: The worst and the best amount, if the user gave them.
    """

    world: Any
    given: bool = False
    people: tuple[Trials, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    own_models: Models = field(default_factory=dict)
    outcome_range: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        """What it is called in messages."""
        return self.world.kind or type(self.world).__name__

    @property
    def roles(self) -> Mapping[str, Role]:
        """The columns that it reads. The first that is required is the first choice."""
        return {}

    @property
    def layouts(self) -> Sequence[Layout]:
        """Published formats."""
        return ()

    @property
    def usual_models(self) -> Sequence[str]:
        """Those of its built-in models that are fitted by default."""
        return ()

    @property
    def default_models(self) -> list[str]:
        """With those of a task file."""
        return list(dict.fromkeys([*self.usual_models, *self.own_models]))

    @property
    def takes_range(self) -> bool:
        """Whether it scales amounts to rewards."""
        return False

    @property
    def plain_options(self) -> dict[str, Any]:
        """The arguments with which `read` makes just the same of a table in the plain codes."""
        return {}

    @property
    def follows_people(self) -> bool:
        """Whether simulations keep to the schedules of those who were read."""
        return any(own.restarts is not None or own.forced is not None for own in self.people)

    def with_range(self, outcome_range: Any) -> Self:
        """The task, with its outcomes scaled over a range that the user gives."""
        if outcome_range is None:
            return self
        if not self.takes_range:
            raise Error(f"An outcome range is for a bandit's amounts, and {self.name} has none.")
        ends: Any = [*map(code_of, outcome_range)] if np.ndim(outcome_range) == 1 else []
        if [*map(type, ends)] != [float, float] or not 0 < ends[1] - ends[0] < np.inf:
            raise Error(
                f"The outcome range must be a low and a high number, not {shown(outcome_range)}."
            )
        return replace(self, outcome_range=tuple(ends))

    def range_of(
        self, people: Sequence[Person], role: str, amounts: Sequence[Any], made: Sequence[Any],
        usual: tuple[float, float] | None = None,
    ) -> tuple[float, float]:  # fmt: skip
        """The range that the user gave, or else the `usual` one, or else that of the amounts."""
        seen = np.concatenate([own[kept] for own, kept in zip(amounts, made, strict=True)])
        spanned = seen.min(initial=np.inf), seen.max(initial=-np.inf)
        low, high = self.outcome_range or usual or spanned
        stray = np.nan if self.outcome_range or usual else _stray(seen)
        if not low < high:
            raise Error(
                f"{next(p for p in people if len(p)).cell(role, 0)} and those under it never "
                "differ, so they cannot be scaled. "
                "Give the worst and the best that there could be: --outcome-range 0,1"
            )
        for person, own, kept in zip(people, amounts, made, strict=True):
            if (at := kept & (own == stray)).any():
                raise Error(
                    f"{person.cell(role, at)}: {stray:g} is far from all other outcomes, which "
                    f"would count as nearly the same. If it marks a missed trial, say so with "
                    f"--missing {stray:g}; if not, give the range: --outcome-range {low:g},{high:g}"
                )
            if (outside := kept & ((own < low) | (own > high))).any():
                raise Error(
                    f"{person.cell(role, outside)}: {own[outside][0]:g} is outside the outcome "
                    f"range, {low:g} to {high:g}. Widen that, or declare the code with --missing."
                )
        return float(low), float(high)

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        """The task as the data show it, and each participant's trials."""
        raise NotImplementedError

    def columns(self, trials: Trials) -> dict[str, Any]:
        """The inverse of `read`: columns in the plain codes."""
        raise Error(f"{self.name} is no built-in task, so it has no table. Use a task file.")

    def built_in_models(self) -> Models:
        """The models that come with it."""
        return {}

    def models(self) -> Models:
        """All of its models."""
        return self.built_in_models() | self.own_models

    def behaviour(self, trials: Trials) -> Behaviour:
        """Summaries by which to compare real and simulated participants."""
        return learning_curve(trials) | staying(trials)

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        """The world as one participant met it, as far as the data tell, and what to play in it."""
        plain = trials.restarts is None and trials.forced is None
        return self.world, len(trials.actions) if plain else trials

    def resampled(self, trials: Trials, graded: int) -> World:
        """A world that answers as the participant's own trials suggest, and else as others' do."""
        return Resampled(self.world, _records(trials), self._everyone, graded)

    @functools.cached_property
    def _everyone(self) -> Records:
        each = [vars(_records(own)).values() for own in self.people]
        arrays = [np.concatenate(own) for own in zip(*each, strict=True)]
        kept = np.random.default_rng(0).permutation(len(arrays[0]))[:_POOL]
        return Records(*(array[kept] for array in arrays))

    def schedule(self, trials: int, seed: int, episode: int) -> tuple[World, int | Trials]:
        """As `as_met`, for a simulated participant. Real ones lend theirs in turn."""
        lenders = [own for own in self.people if own.choices] if self.follows_people else []
        if not lenders:
            return self.world, trials
        own = lenders[episode % len(lenders)]
        lap, at = np.divmod(np.arange(trials), len(own.actions))
        like = own.at(at)
        if lap.any():  # going round again, so its numbers would repeat
            extras = {name: values for name, values in like.extras.items() if name != "trial"}
            restarts = None if like.restarts is None else like.restarts | ((at == 0) & (lap > 0))
            like = replace(like, extras=extras, restarts=restarts)
        return self.as_met(like)

    def play(
        self,
        model: ChoiceModel,
        x: Any,
        trials: int,
        seed: int,
        episode: int,
        conditions: Any = None,
    ) -> Trials:
        """One simulated participant."""
        world, like = self.schedule(trials, seed, episode)
        return model.play(world, x, like, seed=seed, episode=episode, conditions=conditions)


def _stray(amounts: Floats) -> float:
    """A rare amount that lies many times the others' range beyond them, or else NaN."""
    values, counts = np.unique(amounts, return_counts=True)
    for end, rest in ((0, values[1:]), (-1, values[:-1])) if len(values) > 2 else ():
        if counts[end] < len(amounts) / 5 and np.ptp(values) > _FAR * np.ptp(rest):
            return float(values[end])
    return np.nan


def _records(trials: Trials) -> Records:
    success = np.zeros(len(trials.actions)) if trials.success is None else trials.success
    amounts = [trials.extras[name] for name in AMOUNTS if name in trials.extras]
    return Records(
        trials.outcomes, trials.actions, np.column_stack([success, *amounts]), runs_of(trials)
    )


def indices(columns: Sequence[Floats], complete: Any) -> Any:
    """Columns side by side as whole numbers, with -1 all through each incomplete trial."""
    return np.where(complete[:, None], np.column_stack(columns), -1).astype(np.int64)


def completed(person: Person, *columns: Floats) -> Any:
    """The trials that have all of some columns, and are not marked as missed."""
    present = ~np.isnan(columns)
    marked = person.columns.get("missed", np.zeros(len(person))) == 1
    if (present[0] & ~present.all(axis=0) & ~marked).any():
        person.remark("Trials that have a choice but lack the rest count as missed")
    return present.all(axis=0) & ~marked


def blanked(columns: Mapping[str, Any], missed: Any) -> dict[str, Any]:
    """Columns of whole numbers, missing in the trials that were missed."""
    return {name: pd.arrays.IntegerArray(np.array(own), missed) for name, own in columns.items()}
