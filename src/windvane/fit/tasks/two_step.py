"""The two-step task: its files, its models and its stay probabilities."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from windvane.errors import Error
from windvane.fit.data.coding import BINARY, FLAGS, WORST_FIRST, Layout, Role, Scheme
from windvane.fit.data.people import Person, Remarks
from windvane.fit.data.trials import Trials
from windvane.fit.models.agents import (
    HABIT,
    HABIT_FORGETTING,
    HABITS,
    Piece,
    candidate,
    counting_agents,
    hazard,
    recent,
)
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.rivals.two_step import MAX_CUES, rivals
from windvane.fit.tasks.base import Models, Task, blanked, completed, indices
from windvane.fit.tasks.behaviour import Behaviour, learning_curve, mean_where, runs_of
from windvane.habits import Gate
from windvane.memory import Decay
from windvane.model import Counts, Model
from windvane.worlds.base import World
from windvane.worlds.recorded import RecordedTwoStep
from windvane.worlds.two_step import LEFT, LOSS, OPTIONS, PLACES, START, WIN, TwoStep

_CLEAR = 3.5  # standard errors, beyond which transitions are not what the task says
_SECOND_PLACES = PLACES[LEFT:LOSS]


_STAGE_HABITS = HABIT_FORGETTING + Piece(
    {"habit_1": HABIT, "habit_2": HABIT}, {"habit_weight.0": "habit_1", "habit_weight.1": "habit_2"}
)
# An action that went unpaid adds less to its habit, whatever the way. That looks like model-free
# learning. The share suited the half of the public data on which the models were designed.
_GATED = Piece(rules={"E": [Gate(leak=0.3), Decay()]})
_ROLES = {
    "choice1": Role(("choice1",), BINARY, required=True),
    "state": Role(("state", "final_state", "state2"), BINARY, required="choice2"),
    "choice2": Role(("choice2",), BINARY, required=True, sizes=(2, 4)),
    "reward": Role(("reward", "outcome"), BINARY, required=True, order=WORST_FIRST),
    "common": Role(("common",), BINARY, order="rare and then common"),
    **FLAGS,
    "cue": Role(("cue",), tuple(map(float, range(MAX_CUES))), sizes=range(1, MAX_CUES + 1)),
    "symbol0": Role((), BINARY),
    "symbol1": Role((), BINARY),
    "chances": Role((), sizes=(), several=True),  # of a win, for each state and then each option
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
        columns={"choice1": "level1_choice", "choice2": "level2_choice"},
        codes={"choice1": (1.0, 2.0), "choice2": (1.0, 2.0, 3.0, 4.0)},
    ),
)


class TwoStepTask(Task):
    """The published layouts are those of Feher da Silva and Hare (2020), and of hBayesDM."""

    roles, layouts = _ROLES, _LAYOUTS
    usual_models = (
        "active-inference", "no-forgetting", "no-habits", "learned-transitions", "hybrid8-forget",
        "model-based-trace", "fading-trace",
    )  # fmt: skip

    def read(
        self, people: Sequence[Person], scheme: Scheme, remarks: Remarks
    ) -> tuple[Self, list[Trials]]:
        return self, [self._trials(person) for person in people]

    def _trials(self, person: Person) -> Trials:
        columns, remark, world = person.columns, person.remark, self.world
        first, (state, second), reward = (
            columns["choice1"],
            _second_stage(person),
            columns["reward"],
        )
        cue = columns.get("cue", np.zeros(len(first)))
        if (
            "symbol0" in columns and "symbol1" in columns
        ):  # the announcement says which key is which
            first = (first + columns["symbol0"] + columns["symbol1"]) % 2
            cue = 2 * columns["symbol0"] + columns["symbol1"]
        complete = completed(person, first, state, second, reward, cue)
        if "common" in columns:
            implied = (state + 1 - columns["common"]) % 2
            if (np.abs(implied - first)[complete] == 1).any():
                remark(
                    "The first option was inferred from `state` and `common`, which contradict it"
                )
            first = np.where(np.isnan(implied), first, implied)
        if trials := complete.sum():
            usual = mean_where(first == state, complete)
            if "common" not in columns and (0.5 - usual) * np.sqrt(trials) > 1:
                remark("The first options were swapped, as each mostly led to the other's state")
                first, usual = 1 - first, 1 - usual
            if abs(usual - world.common) * np.sqrt(trials) > _CLEAR / 2:
                remark(f"Usual transitions are far from {world.common:.0%}; see --common")
        outcomes = indices([np.full(len(first), START), LEFT + state, LOSS + reward], complete)
        extras = {"cue": indices([cue], complete)[:, 0].clip(0)} if (cue > 0).any() else {}
        if (chances := columns.get("chances")) is not None:
            if chances.shape[1] != 4 or (wrong := ~((chances >= 0) & (chances <= 1))).any():
                at = person.cell("chances", 0 if chances.shape[1] != 4 else wrong.any(axis=1))
                raise Error(
                    f"{at}: the chances of a win must be four columns of numbers from 0 to 1. "
                    "Mend them, or leave them unread with --column chances="
                )
            extras["chances"] = chances
        actions = indices([first, second], complete)
        return Trials(outcomes[..., None], actions, 1.0 * (outcomes[:, 2] == WIN), extras)

    def columns(self, trials: Trials) -> dict[str, Any]:
        seen, missed = trials.outcomes[..., 0], trials.actions[:, 0] < 0
        columns = {
            "choice1": trials.actions[:, 0],
            "state": seen[:, 1] - LEFT,
            "choice2": trials.actions[:, 1],
            "reward": seen[:, 2] - LOSS,
            **{name: values for name, values in trials.extras.items() if name == "cue"},
        }
        return blanked(columns, missed)

    def built_in_models(self) -> Models:
        world = self.world
        choosing = Piece(
            {"precision_1": Parameter(0, 100, 25, 0.8), "precision_2": Parameter(0, 100, 13, 0.5)},
            {"precision.0": "precision_1", "precision.1": "precision_2"},
        )
        prior = Piece(
            {"optimism": Parameter(0.001, 0.999, 0.6, 0.7)},
            {f"B.place.win.{z}": lambda optimism: 2 * optimism for z in _SECOND_PLACES}
            | {f"B.place.loss.{z}": lambda optimism: 2 - 2 * optimism for z in _SECOND_PLACES},
        )
        arms = [(z, option) for z in _SECOND_PLACES for option in OPTIONS]
        best = Piece(
            {"reliability": Parameter(0.5, 0.999, 0.7, 1)},
            {
                f"B.place.win.{z}.{best_z}-{best_option}.{option}": (
                    "reliability"
                    if (z, option) == (best_z, best_option)
                    else lambda reliability: 1 - reliability
                )
                for z, option in arms
                for best_z, best_option in arms
            },
        )
        habits = HABITS + Piece(
            {"habit_weight_2": Parameter(0, 10, 2, 0.7)}, {"habit_weight.1": "habit_weight_2"}
        )
        hidden = choosing + best + hazard("best", 4) + habits
        recency = choosing + recent("B") + _STAGE_HABITS
        return {
            **counting_agents(world.model(), choosing + prior, habits),
            "hidden-state": lambda: candidate(world.model(hidden_state=True), hidden),
            "recency": lambda: candidate(world.model(), recency),
            "learned-transitions": lambda: candidate(
                _learning(world), recency + _transitions(world)
            ),
            "gated-habits": lambda: candidate(world.model(), recency + _GATED),
            **rivals(world),
        }

    def behaviour(self, trials: Trials) -> Behaviour:
        """How often a first choice is repeated, by what came of it (Daw et al. 2011, figure 2)."""
        first, seen = trials.actions[:, 0], trials.outcomes[:-1, :, 0]
        paired, stayed = (first[:-1] >= 0) & (first[1:] >= 0), first[1:] == first[:-1]
        won, common = seen[:, 2] == WIN, seen[:, 1] - LEFT == first[:-1]
        paired &= trials.scored[1:, 0] & (np.diff(runs_of(trials)) == 0)
        return learning_curve(trials) | {
            ("stay", f"{result}, {way}"): mean_where(stayed, paired & after & by)
            for result, after in (("win", won), ("loss", ~won))
            for way, by in (("common", common), ("rare", ~common))
        }

    def as_met(self, trials: Trials) -> tuple[World, int | Trials]:
        world, like = super().as_met(trials)
        if (chances := trials.extras.get("chances")) is not None:
            world = RecordedTwoStep(self.world.common, chances=chances)
        return world, like


def _learning(world: TwoStep) -> Model:
    """The world's model, in which the first transitions are counted too."""
    model = world.model()
    counts = model._arguments["B"][0]
    support = counts.support.copy()
    support[LEFT:LOSS, START] = True
    return model.replace(B=[Counts(counts.array, support=support)])


def _transitions(world: TwoStep) -> Piece:
    """A transition that is seen counts `transition_rate` times as much as all the prior.

    After a rare one, the option just taken seems to lead there more often. So it is taken again
    after a rare win, which looks like model-free learning.
    """

    def prior(share: float) -> Link:
        return lambda transition_rate: max(share, 1e-9) / transition_rate

    links = {
        f"B.place.{place}.start.{option}": prior(world.common if z == a else 1 - world.common)
        for z, place in enumerate(_SECOND_PLACES)
        for a, option in enumerate(OPTIONS)
    }
    return Piece({"transition_rate": Parameter(0.001, 5, 0.4, 1.2)}, links)


def _second_stage(person: Person) -> tuple[Any, Any]:
    """The state and the choice there. With four codes, the choice tells both."""
    state, choice = person.columns.get("state"), person.columns["choice2"]
    if not len(person):
        return choice, choice
    if len(person.tables[0].codes["choice2"]) == 2:
        if state is None:
            raise Error(
                f"{person.tables[0].no_column('state')} If the second choice tells the state, "
                "declare its four codes: --codes choice2=1,2,3,4"
            )
        return state, choice
    if state is not None and (wrong := np.abs(state - choice // 2) == 1).any():
        raise Error(
            f"{person.cell('choice2', wrong)}: the first two of its four codes belong to the first "
            "state, but this row's state is the other. Mend it, or declare the codes in order."
        )
    return choice // 2, choice % 2
