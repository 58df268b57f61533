"""Reversal learning, also in the layouts of Marković, Reiter and Kiebel (2019) and hBayesDM."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.errors import Error
from windvane.experiment import behaviour
from windvane.experiment.coding import QuestionError, listed, option
from windvane.experiment.roles import BINARY, OTHER_TASKS, WORST_FIRST, Layout, Role
from windvane.experiment.table import Table
from windvane.experiment.tasks.base import (
    Task,
    UnknownWorldError,
    blanked,
    completed,
    indices,
    scheme_of,
)
from windvane.experiment.trials import Flags, Trials
from windvane.worlds.base import World
from windvane.worlds.reversal import HINT, HINTED, LOSS, OPTIONS, START, WIN, Reversal

AROUND = np.arange(-4, 12)  # trials since a reversal
_BANDIT = "For more options, or for amounts, use --task bandit."
_ROLES = {
    "choice": Role(
        ("choice", "response", "action"),
        (0.0, 1.0, 2.0),
        True,
        (2, 3),
        response=True,
        otherwise=_BANDIT,
    ),
    "outcome": Role(
        ("outcome", "reward", "feedback"),
        (0.0, 1.0, 2.0, 3.0),
        True,
        (2, 4),
        otherwise=_BANDIT,
        order=WORST_FIRST,
    ),
    "better": Role(("better",), BINARY),
    "correct": Role(("correct",), BINARY),
}
_LAYOUTS = (
    *OTHER_TASKS,
    Layout(
        "Reiter",
        (("S", "A", "R"),),
        columns={"choice": "A", "outcome": "R", "better": "S"},
        codes={"choice": (1.0, 2.0), "outcome": (-1.0, 1.0), "better": (1.0, 2.0)},
    ),
    *(
        Layout(
            "hBayesDM",
            (("subjID", "choice", "outcome"),),
            codes={"choice": (1.0, 2.0), "outcome": (-amount, amount)},
            by_codes=True,
        )
        for amount in (1.0, 25.0)
    ),
)


def _encode(task: Task, table: Table) -> tuple[Task, Trials]:
    choice, outcome = table.decoded("choice"), table.decoded("outcome")
    made, hinted, told = completed(table, choice), choice == HINT, outcome >= HINTED - LOSS
    hints = (
        task.world.hints
        if task.given
        else hinted.any() or len(table.scheme.codes.get("choice", ())) > HINT
    )
    for role, wrong in ("choice", hinted & (~told | (not hints))), ("outcome", told & ~hinted):
        if (wrong & made).any():
            raise _no_hint(table, role, wrong & made, {"choice": choice, "outcome": outcome})
    columns = {"outcome": outcome}
    if "better" in table or "correct" in table:
        if "better" in table:
            better = table.decoded("better")
        else:
            correct = table.decoded("correct")
            better = np.where(hinted, outcome + LOSS - HINTED, 1.0 * (choice == correct))
            better[~made | (~hinted & np.isnan(correct))] = np.nan
        columns["better"] = (
            pd.Series(better).groupby(table.person).ffill().groupby(table.person).bfill().to_numpy()
        )
    world = task.world if task.given else Reversal(hints=bool(hints))
    seen = indices([np.full(len(table), START), LOSS + outcome], made)
    trials = Trials(
        seen[..., None],
        indices([choice], made),
        np.where(made & np.isnan(outcome), np.nan, seen[:, 1] == WIN),
        columns=columns,
        sizes=(*world._interface.actions, *world._interface.outcomes),
        options=OPTIONS[: 2 + world.hints],
    )
    plain = {"codes": {"choice": list(range(2 + world.hints))}}
    return replace(task, world=world, plain=plain), trials


def _no_hint(table: Table, role: str, wrong: Flags, decoded: dict[str, Floats]) -> Error:
    """What is most likely meant by a code that would be a hint, in a trial that is not one."""
    at, used = table.cell(role, wrong), table.held(role)
    if len(used) <= 2:
        order, pair = (
            "the two options" if role == "choice" else "a loss and a win",
            used if len(used) == 2 else [1.0, 2.0],
        )
        return QuestionError(
            f"{at}: {listed(used[-1:])} is not one of {order}. Declare those, in order: "
            f"{option('codes', role, listed(pair))}",
            codes={role: pair},
        )
    if (decoded["choice"] == HINT).any() and (decoded["outcome"] >= HINTED - LOSS).any():
        return Error(
            f"{at}: a hint is choice 2 with outcome 2 or 3, but this trial has only one of those. "
            f"Mend it. {_BANDIT}"
        )
    return Error(
        f"{at}: the column holds {listed(used)}, but reversal learning has two options, which win "
        f"or lose. {_BANDIT} If one code marks a missed trial, add --missing CODE and --codes "
        f"{role}=A,B for the other two."
    )


def _better(trials: Trials) -> Any:
    """`[trial]`, or None where it is not known."""
    better = trials.columns.get("@state", trials.columns.get("better"))
    return None if better is None or np.isnan(better).any() else better.astype(np.int64)


def _decode(task: Task, trials: Trials) -> dict[str, Any]:
    columns = blanked(
        {"choice": trials.actions[:, 0], "outcome": trials.outcomes[:, 1, 0] - LOSS}, trials
    )
    return columns if (better := _better(trials)) is None else columns | {"better": better}


def _design(task: Task, trials: Trials) -> World:
    """The options swap where they did, and the better one wins as often as it did."""
    if (better := _better(trials)) is None:
        if task.given:
            return task.world
        raise UnknownWorldError(
            "The table does not say which option was better. Name a column that does, with "
            "--column better=NAME, or one that says whether the choice was, with --column "
            "correct=NAME"
        )
    choice, won = trials.actions[:, 0], trials.outcomes[:, 1, 0] == WIN
    agreed = (won == (choice == better))[trials.made & trials.feedback & (choice != HINT)]
    return replace(
        task.world,
        reliability=agreed.mean() if len(agreed) else task.world.reliability,
        first=int(better[0]),
        change_at=(np.flatnonzero(np.diff(better)) + 1).tolist(),
        period=None,
        timing="periodic",
    )


def _measures(trials: Trials) -> Iterator[behaviour.Measure]:
    """Staying after a win and a loss, and choosing the newly better option around reversals."""
    seen = trials.outcomes[:, 1, 0]
    yield behaviour.curve(trials, "reward", trials.success)
    yield behaviour.staying(
        trials, ("win", "loss"), np.select([seen == WIN, seen == LOSS], [0, 1], -1)
    )
    if (better := _better(trials)) is not None:
        reversals = (np.flatnonzero(np.diff(better)) + 1).repeat(len(AROUND))
        since = np.resize(np.arange(len(AROUND)), len(reversals))
        rows = reversals + AROUND[since]
        kept = (rows >= 0) & (rows < len(trials)) & trials.scored[rows.clip(0, len(trials) - 1), 0]
        worth = behaviour.one_hot(trials, better[reversals[kept]])
        yield behaviour.Measure("reversal", [*map(str, AROUND)], rows[kept], since[kept], worth)


TASK = Task(
    "reversal",
    Reversal(),
    scheme_of(_ROLES, *_LAYOUTS),
    _encode,
    _decode,
    _design,
    _measures,
    (
        "active-inference",
        "full",
        "no-forgetting",
        "no-habits",
        "hidden-state",
        "recency",
        "dual-rw-trace",
        "fading-trace",
    ),
    "reversal",
)
