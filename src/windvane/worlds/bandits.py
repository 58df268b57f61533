"""Bandits whose arms reverse or drift."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Part, Struct, inline, part
from windvane._maths import normal, uniform
from windvane._settings import FINITE, FRACTION, POSITIVE, count, setting
from windvane.errors import Error, shown
from windvane.model import Counts, Model, Table
from windvane.worlds.arrays import TabularWorld
from windvane.worlds.base import Interface, Port
from windvane.worlds.schedule import TIMING, ChangingWorld, Schedule, advance, period_or_never

MAX_ARMS = 1_000
_FEEDBACK = ("none", "reward", "loss")


def _chances(name: str, value: Any) -> tuple[float, ...]:
    if isinstance(value, str) or not isinstance(value, Sequence | np.ndarray):
        raise Error(f"{name} must be a list with a probability for each arm, not {shown(value)}.")
    count(2, MAX_ARMS)(f"The number of {name}", len(value))
    return tuple(FRACTION(f"Each of {name}", chance) for chance in value)


def _bandit(payouts: Any, reward: float = 3.0, loss: float = -3.0) -> Model:
    """State 0 is the start of a trial, and state 1 + i follows a pull of arm i."""
    from scipy.sparse import coo_array

    table: Any = payouts.array if isinstance(payouts, Counts) else payouts
    arms = table.shape[1] - 1
    names = [f"arm{arm}" for arm in range(arms)]
    state, arm = np.indices((arms + 1, arms)).reshape(2, -1)
    return Model(
        A=[payouts],
        B=[coo_array((np.ones(len(arm)), (arm + 1, state, arm)), (arms + 1, arms + 1, arms))],
        C=[[0.0, FINITE("reward", reward), FINITE("loss", loss)]],
        D=[np.eye(1, arms + 1)[0]],
        moves=1,
        states={"pulled": ["none", *names]},
        outcomes={"feedback": _FEEDBACK},
        actions={"pulled": names},
    )


def _payouts(rewards: Any, losses: Any) -> Any:
    return np.array([[1.0, *np.zeros(len(rewards))], [0.0, *rewards], [0.0, *losses]])


def _learner(arms: int, prior: float, reward: float, loss: float) -> Model:
    even = np.full(arms, POSITIVE("prior", prior))
    counts = _payouts(even, even)
    support = counts > 0
    support[:, 0] = False
    return _bandit(Counts(counts, support=support), reward, loss)


@dataclass(frozen=True)
class ReversingBandit(TabularWorld):
    """One pull a trial. At a change each arm takes the chance of the one before: two arms swap.

    The modality `feedback` is "none" before the pull, and then "reward" or "loss". A reward is a
    `success`.

    Args:
        chances: Each arm's probability of a reward, at first.
        period, timing, change_at: When the arms change; see `WindyGrid`.
    """

    kind = "reversing-bandit"
    moves = 1
    chances: Sequence[float] = setting((0.8, 0.2), _chances)

    def model(self, *, prior: float = 1.0, reward: float = 3.0, loss: float = -3.0) -> Model:
        """A model that learns A, from `prior` counts on each arm's reward and on its loss."""
        return _learner(len(self.chances), prior, reward, loss)

    def _goal(self) -> Mapping[str, str]:
        return {"feedback": "reward"}

    def _list_regimes(self) -> list[Model]:
        turns = (np.roll(self.chances, turn) for turn in range(len(self.chances)))
        return [_bandit(_payouts(chances, 1 - chances)) for chances in turns]


@dataclass(frozen=True)
class DriftingBandit(ChangingWorld):
    """One pull a trial, of arms whose chances take independent random walks and never come back.

    The chances start uniform between `low` and `high`, and are reflected there. Outcomes are as in
    `ReversingBandit`. Measures: `success`; `regret`, the best arm's chance less the pulled arm's;
    and `changes` so far.

    Args:
        arms: How many.
        spread: The standard deviation of a chance's step at each change.
        low, high: The limits of the chances.
        period, timing, change_at: When the chances step; see `WindyGrid`. By default they slide
            gradually, from each point of the walk to the next.
    """

    kind = "drifting-bandit"
    moves = 1
    arms: int = setting(4, count(2, MAX_ARMS))
    spread: float = setting(0.3, FRACTION, kw_only=True)
    low: float = setting(0.1, FRACTION, kw_only=True)
    high: float = setting(0.9, FRACTION, kw_only=True)
    timing: str = setting(None, lambda _, timing: timing, kw_only=True)

    def __post_init__(self) -> None:
        steps = period_or_never("period", self.period) is None or self.change_at is not None
        default = "periodic" if steps else "gradual"
        object.__setattr__(self, "timing", TIMING("timing", self.timing or default))
        super().__post_init__()
        if self.low >= self.high:
            raise Error(f"DriftingBandit's low ({self.low}) must be below its high ({self.high}).")

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(self.arms,),
            outcomes=(len(_FEEDBACK),),
            measures={"success": bool, "regret": float, "changes": int},
            headline="success",
            states=1,
            has_success=True,
        )

    def model(self, *, prior: float = 1.0, reward: float = 3.0, loss: float = -3.0) -> Model:
        """A model that learns A, from `prior` counts on each arm's reward and on its loss."""
        return _learner(self.arms, prior, reward, loss)

    def _truth_of(self, table: Table) -> Any:
        likelihood = self.model()._tables[0]
        if table.kind != "A" or not np.array_equal(table.slot, likelihood.slot):
            raise Error("DriftingBandit tells the truth about A only, in its own model().")
        return np.arange(2 * self.arms)

    def _build(self, port: Port) -> tuple[Part, Part]:
        port.truth = np.zeros(2 * self.arms)  # [arm, (reward, loss)]
        now, then = np.zeros((2, self.arms))
        walk = _Walk(
            schedule=self._schedule(),
            spread=self.spread,
            low=self.low,
            high=self.high,
            now=now,
            then=then,
        )
        return _begin.bind(walk), _pull.bind(walk)


class _Walk(Struct):
    schedule: Schedule
    spread: float
    low: float
    high: float
    now: Floats  # [arm]: the chances at the last change
    then: Floats  # and at the next
    steps: int


@inline
def _step(walk: _Walk, port: Port) -> None:
    width = walk.high - walk.low
    for arm in range(len(walk.now)):
        walk.now[arm] = walk.then[arm]
        moved = walk.now[arm] - walk.low + walk.spread * normal(port.changes)
        walk.then[arm] = walk.low + abs(moved - 2 * width * math.floor(moved / (2 * width) + 0.5))


@part
def _begin(walk: _Walk, port: Port) -> None:
    schedule = walk.schedule
    advance(schedule, port)
    if port.trial == 0:
        walk.steps = -1
        for arm in range(len(walk.now)):
            walk.then[arm] = walk.low + (walk.high - walk.low) * uniform(port.changes)
    if walk.steps < schedule.changes:
        walk.steps += 1
        _step(walk, port)
    for arm in range(len(walk.now)):
        chance = walk.now[arm] + schedule.blend * (walk.then[arm] - walk.now[arm])
        port.truth[2 * arm], port.truth[2 * arm + 1] = chance, 1.0 - chance
    port.states[0] = port.outcomes[0] = 0
    port.measures[2] = schedule.changes


@part
def _pull(walk: _Walk, port: Port) -> None:
    chance, best = port.truth[2 * port.actions[0]], 0.0
    for arm in range(len(walk.now)):
        best = max(best, port.truth[2 * arm])
    rewarded = uniform(port.stream) < chance
    port.states[0], port.outcomes[0] = 1 + port.actions[0], 1 if rewarded else 2
    port.success = port.measures[0] = rewarded
    port.measures[1] = best - chance
