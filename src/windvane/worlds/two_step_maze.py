"""The cued maze of Chen, Benrimoh, Parr and Friston (2020), to any depth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import FINITE, FRACTION, count, flag, setting
from windvane.errors import Error, match, shown
from windvane.model import Counts, Model
from windvane.worlds.arrays import TabularWorld
from windvane.worlds.schedule import period_or_never

FEEDBACK = ("cue left", "cue right", "reward", "punishment")


def _reliabilities(name: str, value: Any) -> tuple[float, ...]:
    given = value if isinstance(value, list | tuple) and value else [value]
    return tuple(FRACTION(name, item) for item in given)


@dataclass(frozen=True)
class TwoStepMaze(TabularWorld):
    """A tree of junctions with a reward in one arm, and at each junction a cue to the way there.

    Places count from the start, 0, level by level; the arms are the last. An action names a place,
    and does nothing unless that lies just ahead. The agent sees its `place`, and `feedback` that is
    drawn afresh at each step. A cue off the way to the reward is random. A trial has depth + 2
    moves, and succeeds if it ends on a reward.

    Args:
        arms: Where the reward goes, in turn: "left", "all", "right", or a list of arms from 0.
        depth: Junctions on the way to an arm.
        cue_reliability: One probability, or one per level. The last serves for deeper levels.
        reward_reliability: P(reward) in the rewarded arm, and P(punishment) in its sibling.
        stray_reward: P(reward) in the other arms.
        shuffle: Draw the arm from `arms` for each trial, rather than take them in turn.
        period, timing, change_at: When the reward moves on; see `WindyGrid`. By default each trial.
    """

    kind = "two-step-maze"
    arms: str | Sequence[int] = "all"
    depth: int = setting(2, count(1, 5), kw_only=True)
    cue_reliability: float | Sequence[float] = setting(0.99, _reliabilities, kw_only=True)
    reward_reliability: float = setting(0.9, FRACTION, kw_only=True)
    stray_reward: float = setting(0.0001, FRACTION, kw_only=True)
    shuffle: bool = setting(False, flag, kw_only=True)
    period: int | None = setting(1, period_or_never, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(np.atleast_1d(self.cue_reliability)) > self.depth:
            raise Error(f"A maze of depth {self.depth} has at most that many cue reliabilities.")
        if self.shuffle and (self.period != 1 or self.change_at or self.timing != "periodic"):
            raise Error("A shuffled maze draws its arm for each trial, so it takes no schedule.")
        self.__dict__.update(arms=self._arm_numbers(), moves=self.depth + 2)

    def _arm_numbers(self) -> tuple[int, ...]:
        every = range(2**self.depth)
        named = {"left": every[: len(every) // 2], "all": every, "right": every[len(every) // 2 :]}
        if isinstance(self.arms, str):
            return tuple(named[match("set of arms", self.arms, named)])
        if not isinstance(self.arms, list | tuple | range) or not 0 < len(self.arms) <= 1000:
            raise Error(f"arms must be left, all, right or a list of arms, not {shown(self.arms)}.")
        return tuple(count(0, len(every) - 1)("Each arm", arm) for arm in self.arms)

    @property
    def policies(self) -> list[list[int]]:
        """`[policy, move]`: go to one place and stay. Arms come first, and the start last."""
        policies = []
        for level in range(self.depth, -1, -1):
            for place in range(2**level - 1, 2 ** (level + 1) - 1):
                way = [((place + 1) >> up) - 1 for up in range(level - 1, -1, -1)]
                policies.append(way + [place] * (self.moves - level))
        return policies

    def model(
        self, reward: float = 6.0, punishment: float = -2.0, habits: float | None = 1.0
    ) -> Model:
        """The true tables with an even belief about the arm, for `Policies(policies=...)`.

        Args:
            reward, punishment: Log-preferences relative to a cue, which are then normalised.
            habits: The prior count of each policy, used through digamma; None for no habits.
        """
        liking = np.array([0, 0, FINITE("reward", reward), FINITE("punishment", punishment)])
        places = 2 ** (self.depth + 1) - 1
        return self._tables(None).replace(
            C=[np.full(places, -np.log(places)), liking - np.logaddexp.reduce(liking)],
            E=None if habits is None else Counts(habits, expected_log=True),
        )

    def _goal(self) -> Mapping[str, str]:
        return {"feedback": "reward"}

    def _list_regimes(self) -> list[Model]:
        certain = np.eye(2**self.depth)[np.array(self.arms)]
        return [
            self._tables(odds) for odds in ([certain.mean(axis=0)] if self.shuffle else certain)
        ]

    def _tables(self, arm_chances: Any) -> Model:
        arms, places = 2**self.depth, 2 ** (self.depth + 1) - 1
        ways = [bin(place + 1)[3:] for place in range(places)]  # 0 is left and 1 right
        moves = np.repeat(np.eye(places)[:, :, None], places, axis=2)
        for place in range(1, places):
            moves[:, (place - 1) // 2, place] = np.eye(places)[place]
        feedback = [[self._feedback(way, goal) for goal in ways[-arms:]] for way in ways]
        labels = ["-".join(("left", "right")[int(turn)] for turn in way) or "start" for way in ways]
        return Model(
            A=[np.eye(places), np.moveaxis(np.array(feedback), -1, 0)],
            B=[moves, np.eye(arms)],
            C=[None, [0, 0, 1, 0]],  # so that the world's measure `utility` counts rewards
            D=[np.eye(places)[0], arm_chances],
            A_dependencies=[["place"], ["place", "arm"]],
            moves=self.moves,
            states={"place": labels, "arm": labels[-arms:]},
            outcomes={"place": labels, "feedback": FEEDBACK},
            actions={"place": labels},
        )

    def _feedback(self, way: str, goal: str) -> list[float]:
        if len(way) == self.depth:
            near = self.reward_reliability if way == goal else 1 - self.reward_reliability
            reward = near if way[:-1] == goal[:-1] else self.stray_reward
            return [0, 0, reward, 1 - reward]
        reliabilities = np.atleast_1d(self.cue_reliability)
        true = reliabilities[min(len(way), len(reliabilities) - 1)] if goal.startswith(way) else 0.5
        return [true, 1 - true, 0, 0] if goal[len(way)] == "0" else [1 - true, true, 0, 0]
