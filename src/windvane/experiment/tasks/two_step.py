"""The two-step task. Its layouts are those of Feher da Silva and Hare (2020), and hBayesDM's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.errors import Error
from windvane.experiment import behaviour
from windvane.experiment.roles import BINARY, WORST_FIRST, Layout, Role
from windvane.experiment.table import Table
from windvane.experiment.tasks.base import Task, blanked, completed, indices, scheme_of
from windvane.experiment.trials import Flags, Trials
from windvane.worlds.base import World
from windvane.worlds.recorded import RecordedTwoStep
from windvane.worlds.two_step import LEFT, LOSS, OPTIONS, PLACES, START, WIN, TwoStep

MAX_CUES = 16
_CLEAR = 3.5  # standard errors, beyond which transitions are not what the task says
_ROLES = {
    "choice1": Role(("choice1",), BINARY, required=True, response=True),
    "state": Role(("state", "final_state", "state2"), BINARY, required="choice2"),
    "choice2": Role(("choice2",), BINARY, required=True, sizes=(2, 4), response=True),
    "reward": Role(
        ("reward", "outcome", "reward2", "outcome2"), BINARY, required=True, order=WORST_FIRST
    ),
    "common": Role(("common",), BINARY, order="rare and then common"),
    "cue": Role(("cue",), tuple(map(float, range(MAX_CUES))), sizes=range(1, MAX_CUES + 1)),
    "symbol0": Role((), BINARY),
    "symbol1": Role((), BINARY),
    "chances": Role((), sizes=(), several=True, pattern=r"chance[0-3]"),  # by state, then option
}
_LAYOUTS = (
    Layout(
        "Magic carpet",
        (("isymbol_lft",), ("reward.1.1",)),
        columns={"chances": "reward.1.1,reward.1.2,reward.2.1,reward.2.2"},
        codes=dict.fromkeys(("choice1", "state", "choice2"), (1.0, 2.0)),
        missing=(-1.0,),
    ),
    Layout(
        "Spaceship",
        (("symbol0", "symbol1"),),
        columns={
            "symbol0": "symbol0",
            "symbol1": "symbol1",
            "chances": ",".join(f"rwrd_prob{n}" for n in range(4)),
        },
        missing=(-1.0,),
    ),
    Layout(
        "hBayesDM",
        (("level1_choice", "level2_choice"),),
        columns={
            "choice1": "level1_choice",
            "choice2": "level2_choice",
            "chances": "A1prob,A2prob,B1prob,B2prob",
        },
        codes={"choice1": (1.0, 2.0), "choice2": (1.0, 2.0, 3.0, 4.0)},
    ),
)


def _encode(task: Task, table: Table) -> tuple[Task, Trials]:
    first, (state, second), reward = (
        table.decoded("choice1"),
        _second_stage(table),
        table.decoded("reward"),
    )
    cue = table.decoded("cue") if "cue" in table else np.zeros(len(table))
    if "symbol0" in table and "symbol1" in table:  # the announcement says which key is which
        symbols = table.decoded("symbol0"), table.decoded("symbol1")
        first, cue = (first + sum(symbols)) % 2, 2 * symbols[0] + symbols[1]
    made = completed(table, first, state, second, cue)
    first = _by_usual_state(task, table, first, state, made)
    chances = table.decoded("chances") if "chances" in table else None
    if chances is not None and (
        chances.shape[1] != 4 or (wrong := (chances < 0) | (chances > 1)).any()
    ):
        raise Error(
            f"{table.cell('chances', 0 if chances.shape[1] != 4 else wrong.any(axis=1))}: the "
            "chances of a win must be four columns of numbers from 0 to 1. Mend them, or leave "
            "them unread with --column chances="
        )
    outcomes = indices([np.full(len(table), START), LEFT + state, LOSS + reward], made)
    trials = Trials(
        outcomes[..., None],
        indices([first, second], made),
        np.where(made & np.isnan(reward), np.nan, outcomes[:, 2] == WIN),
        payoffs=chances,
        columns={"reward": reward}
        | ({"cue": np.nan_to_num(cue).astype(np.int64)} if (cue > 0).any() else {}),
        sizes=(2, len(PLACES)),
        options=OPTIONS,
    )
    return task, trials


def _second_stage(table: Table) -> tuple[Floats, Floats]:
    """The state and the choice there. With four codes, the choice tells both."""
    state, choice = table.decoded("state") if "state" in table else None, table.decoded("choice2")
    if len(table.codes("choice2") or ()) == 2:
        if state is None:
            raise Error(
                f"{table.no_column('state')} If the second choice tells the state, declare its "
                "four codes: --codes choice2=1,2,3,4"
            )
        return state, choice
    if state is not None and (wrong := np.abs(state - choice // 2) == 1).any():
        raise Error(
            f"{table.cell('choice2', wrong)}: the first two of its four codes belong to the first "
            "state, but this row's state is the other. Mend it, or declare the codes in order."
        )
    return choice // 2, choice % 2


def _by_usual_state(task: Task, table: Table, first: Floats, state: Floats, made: Flags) -> Floats:
    """The first choices, each named for the state to which it usually leads."""
    if "common" in table:
        implied = (state + 1 - table.decoded("common")) % 2
        text = "The first option was inferred from `state` and `common`, which contradict it"
        table.remark(text, made & (np.abs(implied - first) == 1))
        first = np.where(np.isnan(implied), first, implied)
    else:
        rare = pd.Series(np.where(made, np.where(first == state, -1.0, 1.0), np.nan)).groupby(
            table.person
        )
        swapped = (rare.transform("sum") > 2 * np.sqrt(rare.transform("count"))).to_numpy()
        table.remark(
            "The first options were swapped, as each mostly led to the other's state", swapped
        )
        first = np.where(swapped, 1 - first, first)
    usual = (first == state)[made]
    gap = abs(usual.mean() - task.world.common) if len(usual) else 0.0
    if not task.given and gap > max(0.04, _CLEAR / 2 / np.sqrt(max(len(usual), 1))):
        raise Error(
            f"In {table.source(0)}, {usual.mean():.0%} of the transitions are the usual one, and "
            f"not {task.world.common:.0%}. Say what people were to expect, such as --common "
            f"{max(round(20 * usual.mean()) / 20, 0.5):g} (in Python, the task is then "
            "TwoStep(common))."
        )
    return first


def _decode(task: Task, trials: Trials) -> dict[str, Any]:
    seen = trials.outcomes[..., 0]
    columns = {
        "choice1": trials.actions[:, 0],
        "state": seen[:, 1] - LEFT,
        "choice2": trials.actions[:, 1],
        "reward": seen[:, 2] - LOSS,
        **{name: values for name, values in trials.columns.items() if name == "cue"},
    }
    chances = () if trials.payoffs is None else trials.payoffs.T
    return blanked(columns, trials) | {f"chance{n}": values for n, values in enumerate(chances)}


def _design(task: Task, trials: Trials) -> World:
    """Without columns for them, the chances of a win drift as the task's rules have it."""
    if trials.payoffs is None or np.isnan(trials.payoffs[trials.made]).any():
        return task.world
    return RecordedTwoStep(task.world.common, chances=np.nan_to_num(trials.payoffs))


def _measures(trials: Trials) -> Iterator[behaviour.Measure]:
    """How often a first choice is repeated, by what came of it (Daw et al. 2011, figure 2)."""
    seen = trials.outcomes[..., 0]
    after = 2 * (seen[:, 2] == LOSS) + (seen[:, 1] - LEFT != trials.actions[:, 0])
    labels = [f"{result}, {way}" for result in ("win", "loss") for way in ("common", "rare")]
    yield behaviour.curve(trials, "reward", trials.success)
    yield behaviour.staying(trials, labels, np.where(trials.feedback, after, -1))


TASK = Task(
    "two-step",
    TwoStep(),
    scheme_of(_ROLES, *_LAYOUTS),
    _encode,
    _decode,
    _design,
    _measures,
    (
        "active-inference", "full", "no-forgetting", "no-habits", "learned-transitions",
        "hybrid8-forget", "model-based-trace", "fading-trace",
    ),
    "two-step",
)  # fmt: skip
