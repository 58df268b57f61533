"""Probabilistic reversal learning, with the hints of Marković, Reiter and Kiebel (2022)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Part, Struct, part
from windvane._maths import uniform
from windvane._settings import FRACTION, count, flag, setting
from windvane.model import Counts, Model
from windvane.worlds.base import Interface, Port
from windvane.worlds.schedule import ChangingWorld, Schedule, advance, period_or_never

FEEDBACK = ("start", "loss", "win", "hint0", "hint1")
START, LOSS, WIN, HINTED = range(4)  # a hint that names option i is HINTED + i
OPTIONS = ("0", "1", "hint")
HINT = 2


@dataclass(frozen=True)
class Reversal(ChangingWorld):
    """One choice a trial between two options, which now and then swap their chances of a win.

    The agent sees `feedback`: "start", and then "loss", "win" or what a hint says.

    Args:
        reliability: The chance that the better option wins, and that the other loses.
        hints: Adds a third action, which neither wins nor loses but names the better option.
        first: The option that starts as the better one.
        period, timing, change_at: When the options swap; see `WindyGrid`.
    """

    kind = "reversal"
    moves = 1
    reliability: float = setting(0.8, FRACTION)
    hints: bool = setting(False, flag, kw_only=True)
    first: int = setting(0, count(0, 1), kw_only=True)
    period: int | None = setting(20, period_or_never, kw_only=True)

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(2 + self.hints,),
            outcomes=(3 + 2 * self.hints,),
            measures={"won": bool, "correct": bool, "hinted": bool, "better": int},
            headline="won",
            states=1,
            has_success=True,
        )

    def model(self, *, hidden_state: bool = False) -> Model:
        """A model that prefers a win by 1, values a hint at half of that, and learns habits.

        Args:
            hidden_state: By default the agent counts each option's wins and losses, from 1 each.
                With this it knows the reliability, and infers which option is `better`, which it
                expects to swap after one trial in twenty.
        """
        (actions,), (size,) = self._interface.actions, self._interface.outcomes
        shared: dict[str, Any] = {
            "C": [[0, 0, 1, 0.5, 0.5][:size]],
            "E": Counts(np.ones(actions)),
            "moves": 1,
            "outcomes": {"feedback": FEEDBACK[:size]},
        }
        if not flag("hidden_state", hidden_state):
            return Model(
                A=[np.eye(size)],
                B=[self._counts()],
                D=[np.eye(size)[START]],
                states={"feedback": FEEDBACK[:size]},
                actions={"feedback": OPTIONS[:actions]},
                **shared,
            )
        feedback = np.zeros((5, 4, 2))  # [feedback, chosen, better]
        feedback[START, 0] = 1
        feedback[WIN, 1:3] = np.where(np.eye(2), self.reliability, 1 - self.reliability)
        feedback[LOSS, 1:3] = 1 - feedback[WIN, 1:3]
        feedback[HINTED:, 3] = np.where(np.eye(2), 0.999, 0.001)
        chosen = np.eye(actions + 1)
        return Model(
            A=[feedback[:size, : actions + 1]],
            B=[np.repeat(chosen[:, None, 1:], actions + 1, axis=1), np.eye(2)],
            D=[chosen[0], None],
            persistent={"better": 0.9},
            states={"chosen": ("none", *OPTIONS[:actions]), "better": OPTIONS[:HINT]},
            actions={"chosen": OPTIONS[:actions]},
            **shared,
        )

    def _counts(self) -> Counts:
        if not self.hints:
            counts = np.zeros((3, 3, 2))
            counts[LOSS:, START] = counts[LOSS, LOSS] = counts[WIN, WIN] = 1
            return Counts(counts, support=(counts > 0) & (np.arange(3) == START)[:, None])
        # A hint bears on both options at once, so the counts are of what a trial holds in store.
        in_store = [
            (LOSS, LOSS, HINTED), (LOSS, LOSS, HINTED + 1),
            (WIN, LOSS, HINTED), (LOSS, WIN, HINTED + 1),
            (WIN, WIN, HINTED), (WIN, WIN, HINTED + 1),
        ]  # fmt: skip
        effects = np.tile(np.arange(5)[:, None], (len(in_store), 1, 3))
        effects[:, START] = in_store
        prior = np.array([[0.25], [0.25], [0.5], [0.5], [0.25], [0.25]])
        return Counts(prior, effects=effects, tie=np.zeros((5, 3)))

    def _build(self, port: Port) -> tuple[Part, Part]:
        reversal = _Options(
            schedule=self._schedule(), reliability=self.reliability, first=self.first
        )
        return _begin.bind(reversal), _move.bind(reversal)


class _Options(Struct):
    schedule: Schedule
    reliability: float
    first: int


@part
def _begin(reversal: _Options, port: Port) -> None:
    advance(reversal.schedule, port)
    past_halfway = reversal.schedule.blend > 0.5
    port.states[0] = (reversal.first + reversal.schedule.changes + past_halfway) % 2
    port.outcomes[0] = START


@part
def _move(reversal: _Options, port: Port) -> None:
    option, better, luck = port.actions[0], port.states[0], uniform(port.stream)
    edge = (reversal.reliability - 0.5) * abs(1.0 - 2.0 * reversal.schedule.blend)
    won = option != HINT and luck < 0.5 + (edge if option == better else -edge)
    port.outcomes[0] = HINTED + better if option == HINT else WIN if won else LOSS
    port.measures[0] = port.success = 1.0 if won else 0.0
    port.measures[1], port.measures[2], port.measures[3] = option == better, option == HINT, better
