"""What a task declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats, Ints2
from windvane.errors import Error
from windvane.experiment.behaviour import Measures, learning
from windvane.experiment.roles import FOR_EVERY_TASK, WHO_AND_WHEN, Layout, Role, Scheme
from windvane.experiment.table import Table
from windvane.experiment.trials import NONE, Flags, Trials
from windvane.worlds.base import World


class UnknownWorldError(Error):
    """What other responses would have brought is not known, so nothing can be simulated."""


def _no_table(task: "Task", _: Any) -> Any:
    raise Error(f"{task.name} is no built-in task, so it has no table. Use a task file.")


def _its_world(task: "Task", _: Trials) -> World:
    return task.world


@dataclass(frozen=True, eq=False)
class Task:
    """How a task's table is read, and how behaviour in it is simulated and summed up.

    With only a name and a world, it has no table and no models, but any model can be simulated.

    Attributes:
        scheme: Its roles and layouts, and any defaults for the arguments of `read`.
        encode: From a table in order, to the task as that shows it and everyone's trials.
        decode: The inverse, for one person: columns in the plain codes.
        design: The world as one person met it. It may raise `UnknownWorldError`.
        default_models: The names of those that are fitted by default.
        family: The built-in task whose models suit it.
        takes: Which of `outcome_range`, `unit` and `world` it can be told.
        given: Whether the user chose the world. Otherwise reading suits it to the data.
        people: Those who were read, on whose schedules it can simulate.
        plain: The arguments with which `read` makes just the same of a table in the plain codes.
        models: What builds each of the models that a task file adds, given the task.
        analysis: A task file's defaults for `formula` and `times`.
        code: Digests of the files that a task file names.
    """

    name: str
    world: Any
    scheme: Scheme = field(default_factory=lambda: Scheme({}))
    encode: Callable[["Task", Table], tuple["Task", Trials]] = _no_table
    decode: Callable[["Task", Trials], dict[str, Any]] = _no_table
    design: Callable[["Task", Trials], World] = _its_world
    measures: Measures = learning
    default_models: Sequence[str] = ()
    family: str = ""
    takes: Sequence[str] = ()
    given: bool = False
    people: tuple[Trials, ...] = ()
    plain: Mapping[str, Any] = field(default_factory=dict)
    models: Mapping[str, Callable[["Task"], Any]] = field(default_factory=dict)
    analysis: Mapping[str, Any] = field(default_factory=dict)
    code: tuple[str, ...] = ()

    def as_met(self, trials: Trials, learns: bool = True) -> World:
        """The world of one person, for a model that `learns` from trial to trial or does not."""
        fixed = not learns and trials.success is None and trials.amounts is None
        return self.design(
            replace(self, plain={**self.plain, "world": "fixed"}) if fixed else self, trials
        )

    def schedule(
        self, trials: int | None, seed: int, episode: int, learns: bool = True
    ) -> tuple[World, int | Trials]:
        """A world, and what to play in it. Real people lend their schedules in turn."""
        if not (lenders := [each for each in self.people if each.choices]):
            world, count = self.world, trials or 500
            if hasattr(world, "drawn") and world.payoffs is None:
                world = world.drawn(count, np.random.default_rng([seed, episode]))
            return world, count
        lender = lenders[episode % len(lenders)]
        lap, at = np.divmod(np.arange(trials or len(lender)), len(lender))
        like = lender.at(at)
        if lap.any():  # going round again, so its numbers would repeat
            restarts = None if like.restarts is None else like.restarts | ((at == 0) & (lap > 0))
            roles = {name: role for name, role in like.roles.items() if role != "trial"}
            like = replace(like, roles=roles, restarts=restarts)
        return self.as_met(like, learns), like


def scheme_of(roles: Mapping[str, Role], *layouts: Layout) -> Scheme:
    """With the roles that every task has."""
    rest = {role: about for role, about in FOR_EVERY_TASK.items() if role not in roles}
    return Scheme({**WHO_AND_WHEN, **roles, **rest}, layouts)


def completed(table: Table, *responses: Floats) -> Flags:
    """The trials that have all of some columns, and are not marked as missed."""
    present, marked = ~np.isnan(responses), table.flags("missed") | table.marked
    partly = present[0] & ~present.all(axis=0) & ~marked
    table.remark("Trials that have a choice but lack a later one count as missed", partly)
    return present.all(axis=0) & ~marked


def indices(columns: Sequence[Floats], made: Flags) -> Ints2:
    """Columns side by side as whole numbers, with -1 for blanks and all through a missed trial."""
    return np.nan_to_num(np.where(made[:, None], np.column_stack(columns), NONE), nan=NONE).astype(
        np.int64
    )


def blanked(columns: Mapping[str, Any], trials: Trials) -> dict[str, Any]:
    """Columns of whole numbers, missing where they are negative or the trial was missed."""
    whole = {
        name: np.nan_to_num(values, nan=NONE).astype(np.int64) for name, values in columns.items()
    }
    return {
        n: pd.arrays.IntegerArray(values, ~trials.made | (values < 0))
        for n, values in whole.items()
    }
