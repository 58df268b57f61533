"""Go/no-go learning, to win and to avoid losing.

A choice is 0 to hold back and 1 to press. A valence is -1 or 1: a trial can cost, or can pay.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats, Ints
from windvane.errors import Error
from windvane.experiment import behaviour
from windvane.experiment.coding import QuestionError, code_of, each_cell, listed, option
from windvane.experiment.roles import BINARY, WORST_FIRST, Layout, Role
from windvane.experiment.table import Table
from windvane.experiment.tasks.bandit import BANDIT, STIMULUS, one_choice
from windvane.experiment.tasks.base import Task, blanked, completed, scheme_of
from windvane.experiment.tasks.options import stimuli_of
from windvane.experiment.trials import Flags, Trials
from windvane.worlds.base import World
from windvane.worlds.experiments import GoNoGo

_HOLD_FIRST = "holding back and then pressing"
_ROLES = {
    "choice": Role(
        ("choice", "key_pressed", "response", "action"),
        BINARY,
        True,
        response=True,
        order=_HOLD_FIRST,
    ),
    "outcome": Role(("outcome", "reward", "feedback"), None, True, (3,), order=WORST_FIRST),
    "stimulus": replace(STIMULUS, required=True),
    "valence": Role(("valence",), (-1.0, 1.0), order="first that of trials which can cost"),
    "better": Role(("better",), BINARY, order=_HOLD_FIRST),
}
_CONDITIONS = ("go to win", "go to avoid", "no-go to win", "no-go to avoid")


def _encode(task: Task, table: Table) -> tuple[Task, Trials]:
    amount, choice = (
        table.decoded("outcome") - ("outcome" in table.scheme.codes),
        table.decoded("choice"),
    )
    made = completed(table, choice)
    seen = made & ~np.isnan(amount)
    costly = _costly(table, np.where(seen, np.sign(amount), 0), made)
    ends = np.array([_ends(table, amount, seen & (costly == kind), kind) for kind in (0, 1)])
    table.remarks.add(
        f"Rewards of 0 and 1 are the outcomes {ends[0, 0]:g} and {ends[0, 1]:g} where a trial can "
        f"pay, and {ends[1, 0]:g} and {ends[1, 1]:g} where it can cost."
    )
    (low, high), stimuli = ends[costly].T, stimuli_of(table, made, costly)
    reward, paid = (
        (amount - low) / (high - low),
        np.column_stack([amount.clip(0), (-amount).clip(0)]),
    )
    world = replace(
        task.world,
        stimuli=2 * (int(stimuli[1].max()) // 2 + 1),
        graded=bool((reward[seen] % 1).any()),
    )
    trials = one_choice(world, choice, made, stimuli, reward, paid)
    better = table.decoded("better") if "better" in table else _better(trials, table.runs)
    columns = {"outcome": amount, "valence": 1 - 2 * costly, "better": better}
    plain = {"outcome_range": table.scheme.outcome_range}
    return replace(task, world=world, plain=plain), replace(trials, columns=columns)


def _ends(table: Table, amount: Floats, rows: Flags, costly: int) -> tuple[float, float]:
    """The worst and best outcome of a valence. If only one was met, the other is the usual one."""
    values, counts = np.unique(amount[rows], return_counts=True)
    if ends := table.scheme.outcome_range:
        low, high = (-ends[1], -ends[0]) if costly and ends[0] >= 0 else ends
        if (outside := rows & ((amount < low) | (amount > high))).any():
            raise Error(
                f"{table.cell('outcome', outside)} is not from {low:g} to {high:g}. Widen the "
                "range."
            )
        return low, high
    size = np.abs(values).max(initial=0) or 1.0
    if len(values) > 2:
        rarest = values[counts.argmin()]
        raise QuestionError(
            f"{table.cell('outcome', rows & (amount == rarest))}: {rarest:g} is a third outcome "
            f"of trials that can {'cost' if costly else 'pay'}. If it marks a missed trial, add "
            f"{option('missing', 'outcome', listed([rarest]))}; if it is a slip, mend it; and if "
            "not, give the range of those that pay, which the others mirror: --outcome-range "
            f"0,{size:g}",
            outcome_range=(0, size),
        )
    return tuple(values) if len(values) == 2 else (-size, 0.0) if costly else (0.0, size)


def _costly(table: Table, sign: Floats, made: Flags) -> Ints:
    """`[trial]`: 1 where it can cost. Without a column, the outcomes show it."""
    if "valence" in table:
        valence = table.decoded("valence")
        if (blank := made & np.isnan(valence)).any():
            raise Error(f"{table.cell('valence', blank)} is blank. Fill it in for every choice.")
        if sign[valence == 0].sum() > 0 > sign[valence == 1].sum():
            raise Error(
                f"{table.cell('valence', valence == 0)}: trials with this code pay, and the others "
                "cost. Declare the code for costing first, with --codes valence=A,B"
            )
        return (valence == 0).astype(np.int64)
    table.remarks.add("Whether a stimulus can pay or can cost was told from its outcomes.")
    cue = each_cell(table.text("stimulus"), lambda cell: str(code_of(cell)))
    advice = "Name a column for that with --column valence=NAME, or use --task bandit."
    costs, pays = (
        pd.Series(side).groupby([table.runs, cue]).transform("any").to_numpy()
        for side in (sign < 0, sign > 0)
    )
    if (costs & pays).any():
        raise Error(
            f"{table.cell('stimulus', costs & pays)}: this stimulus both pays and costs. If each "
            f"block has its own, add --restart block. Otherwise say which it can do. {advice}"
        )
    # One that has shown neither is as it is elsewhere, if it is the same everywhere.
    ever_costs, ever_pays = (
        pd.Series(side).groupby(cue).transform("any").to_numpy() for side in (costs, pays)
    )
    if (unsure := made & ~costs & ~pays & ever_costs & ever_pays).any():
        raise Error(
            f"{table.cell('stimulus', unsure)}: nothing shows whether this stimulus can pay or "
            f"can cost. {advice}"
        )
    return (costs | (~pays & ever_costs)).astype(np.int64)


def _pressing_pays(trials: Trials, runs: Ints) -> Floats:
    """`[trial]`: for its stimulus, how often pressing did well or holding back did badly."""
    reward, pressed = np.asarray(trials.success), trials.actions[:, 0] == 1
    favours = pd.Series(np.where(trials.made, np.where(pressed, reward, 1 - reward), np.nan))
    return (
        favours.groupby([runs, trials.outcomes[:, 0, 0]]).transform("mean").fillna(0.5).to_numpy()
    )


def _better(trials: Trials, runs: Ints) -> Floats:
    """`[trial]`: the response that did better for its stimulus, or NaN if that cannot be told."""
    chance = _pressing_pays(trials, runs)
    return np.where(chance == 0.5, np.nan, chance > 0.5)


def _decode(task: Task, trials: Trials) -> dict[str, Any]:
    valence = pd.arrays.IntegerArray(1 - 2 * (trials.outcomes[:, 0, 0] % 2), ~trials.made)
    columns = BANDIT.decode(task, replace(trials, payoffs=None)) | {"valence": valence}
    return columns | (
        blanked({"better": trials.columns["better"]}, trials) if "better" in trials.columns else {}
    )


def _design(task: Task, trials: Trials) -> World:
    """By the task's rule, one response brings the better outcome as often as the other does not."""
    pressing = _pressing_pays(trials, trials.runs)
    payoffs = np.column_stack([1 - pressing, pressing])
    return replace(task.world, shown=trials.outcomes[:, 0, 0].clip(0), payoffs=payoffs)


def _measures(trials: Trials) -> Iterator[behaviour.Measure]:
    """Pressing is easier to learn for a win, and holding back to avoid a loss."""
    better = (
        trials.columns["better"] if "better" in trials.columns else _better(trials, trials.runs)
    )
    yield behaviour.curve(trials, "correct", right := behaviour.one_hot(trials, better))
    yield from list(behaviour.learning(trials))[1:]
    rows = np.flatnonzero(trials.scored[:, 0] & ~np.isnan(better))
    condition = 2 * (1 - better[rows].astype(int)) + trials.outcomes[rows, 0, 0] % 2
    yield behaviour.Measure("accuracy", _CONDITIONS, rows, condition, right[rows])


TASK = Task(
    "go-no-go",
    GoNoGo(),
    scheme_of(_ROLES, Layout("hBayesDM", (("subjID", "cue", "keyPressed"),))),
    _encode,
    _decode,
    _design,
    _measures,
    ("active-inference", "full", "no-habits", "slow-habits", "fading-trace", "fading", "pavlovian"),
    "go-no-go",
    takes=("outcome_range",),
)
