"""The contract of a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.errors import Error
from windvane.fit.data.coding import Layout, Role, Scheme
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.tasks.behaviour import Behaviour, learning_curve, staying
from windvane.worlds.base import World

Models = dict[str, Callable[[], ChoiceModel]]  # what builds each, by name


@dataclass(frozen=True, eq=False)
class Task:
    """How a task's files are read, which models suit it, and how behaviour in it is summed up.

    On its own it is a world that has no files or models, in which any model can be simulated.

    Attributes:
        given: Whether the user chose the world. Otherwise reading suits it to the data.
        people: Those who were read, on whose schedules it can simulate.
        options: Defaults for the arguments of `read`.
    """

    world: Any
    given: bool = False
    people: tuple[Trials, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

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
        """Those that are fitted by default."""
        return ()

    @property
    def follows_people(self) -> bool:
        """Whether simulations keep to the schedules of those who were read."""
        return any(own.restarts is not None or own.forced is not None for own in self.people)

    def with_range(self, outcome_range: Any) -> Self:
        """The task, with its outcomes scaled over a range that the user gives."""
        if outcome_range is not None:
            raise Error(f"An outcome range is for the bandit task, not for {self.name}.")
        return self

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        """The task as the data show it, and each participant's trials."""
        raise NotImplementedError

    def columns(self, trials: Trials) -> dict[str, Any]:
        """The inverse of `read`: columns in the plain codes."""
        raise Error(f"{self.name} is no built-in task, so it has no table. Use a task file.")

    def models(self) -> Models:
        """All of its models."""
        return {}

    def behaviour(self, trials: Trials) -> Behaviour:
        """Summaries by which to compare real and simulated participants."""
        return learning_curve(trials) | staying(trials)

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        """The world as one participant met it, as far as the data tell, and what to play in it."""
        plain = trials.restarts is None and trials.forced is None
        return self.world, len(trials.actions) if plain else trials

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
