"""The two-step task: its files, its models and its stay probabilities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from windvane.fit.data.coding import Layout, Role
from windvane.fit.data.trials import Trials
from windvane.fit.models.agents import HABITS, Piece, candidate, counting_agents, hazard
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.two_step import MAX_CUES, rivals
from windvane.fit.tasks.base import Behaviour, Columns, Task, Where, blanked, indices, mean_where
from windvane.worlds.two_step import LEFT, LOSS, OPTIONS, PLACES, START, WIN, TwoStep

_BINARY = (0.0, 1.0)
_CLEAR = 3.5  # standard errors, beyond which transitions are not what the task says
_SECOND_PLACES = PLACES[LEFT:LOSS]


class TwoStepTask(Task):
    """The published layouts are those of Feher da Silva and Hare (2020)."""

    name = "two-step"
    roles: ClassVar[Mapping[str, Role]] = {
        "choice1": Role(("choice1",), _BINARY, required=True),
        "state": Role(("state", "final_state", "state2"), _BINARY, required=True),
        "choice2": Role(("choice2",), _BINARY, required=True),
        "reward": Role(("reward", "outcome"), _BINARY, required=True),
        "common": Role(("common",), _BINARY),
        "missed": Role(("missed", "slow"), _BINARY),
        "cue": Role(("cue",), tuple(map(float, range(MAX_CUES))), sizes=range(1, MAX_CUES + 1)),
        "symbol0": Role((), _BINARY),
        "symbol1": Role((), _BINARY),
    }
    layouts = (
        Layout(
            "Magic carpet",
            (("isymbol_lft",), ("reward.1.1",)),
            codes=dict.fromkeys(("choice1", "state", "choice2"), (1.0, 2.0)),
            missing=(-1.0,),
        ),
        Layout(
            "Spaceship",
            (("symbol0", "symbol1"),),
            columns={"symbol0": "symbol0", "symbol1": "symbol1"},
            missing=(-1.0,),
        ),
    )
    usual_models = (
        "active-inference", "no-forgetting", "no-habits", "hybrid8-forget", "model-based-trace",
        "fading-trace",
    )  # fmt: skip

    def world_for(self, people: Sequence[Columns], codes: Mapping[str, Sequence[Any]]) -> TwoStep:
        return TwoStep()

    def trials(
        self, columns: Columns, world: TwoStep, where: Where, remark: Callable[[str], None]
    ) -> Trials:
        first, state, second, reward = (
            columns[r] for r in ("choice1", "state", "choice2", "reward")
        )
        cue = columns.get("cue", np.zeros(len(first)))
        if (
            "symbol0" in columns and "symbol1" in columns
        ):  # the announcement says which key is which
            first = (first + columns["symbol0"] + columns["symbol1"]) % 2
            cue = 2 * columns["symbol0"] + columns["symbol1"]
        complete = ~np.isnan(first + state + second + reward + cue)
        complete &= columns.get("missed", np.zeros(len(first))) != 1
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

    def models(self, world: TwoStep) -> dict[str, Callable[[], ChoiceModel]]:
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
        return {
            **counting_agents(world.model(), choosing + prior, habits),
            "hidden-state": lambda: candidate(world.model(hidden_state=True), hidden),
            **rivals(world),
        }

    def behaviour(self, trials: Trials) -> Behaviour:
        """How often a first choice is repeated, by what came of it (Daw et al. 2011, figure 2)."""
        first, seen = trials.actions[:, 0], trials.outcomes[:-1, :, 0]
        paired, stayed = (first[:-1] >= 0) & (first[1:] >= 0), first[1:] == first[:-1]
        won, common = seen[:, 2] == WIN, seen[:, 1] - LEFT == first[:-1]
        return {
            ("stay", f"{result}, {way}"): mean_where(stayed, paired & after & by)
            for result, after in (("win", won), ("loss", ~won))
            for way, by in (("common", common), ("rare", ~common))
        }
