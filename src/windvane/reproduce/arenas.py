"""The worlds of the adaptation study, the agent that faces each, and the rules that compete."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from windvane import habits, memory, worlds
from windvane.agent import Agent
from windvane.memory.base import Rule
from windvane.planning import Backward
from windvane.worlds.schedule import ChangingWorld

PERIODS = (4, 16, 64, None)


@dataclass(frozen=True)
class Arena:
    """A world, and an agent that is complete but for its rule for one table."""

    world: ChangingWorld
    table: str
    horizon: int = 1
    options: dict[str, Any] = field(default_factory=dict)  # of the world's model
    other_rules: dict[str, Rule] = field(default_factory=dict)

    def agent(self, rule: Rule) -> Agent:
        """The agent with a rule."""
        rules = {self.table: rule, **self.other_rules}
        return Agent(self.world.model(**self.options), Backward(self.horizon), rules)

    def changing(self, period: int | None) -> ChangingWorld:
        """The world with another period."""
        timing = self.world.timing if period else "periodic"
        return dataclasses.replace(self.world, period=period, timing=timing)

    def untuned(self) -> dict[str, Rule]:
        """The rules that are used as they come, learning as often as `Adaptive` chooses to."""
        every = memory.Adaptive()._suited_to(self.world.model(**self.options), True).every
        assert every is not None
        return {
            "never forget": memory.Accumulate(every=every),
            "lstm": memory.LSTM(),
            "surprise": memory.Surprise(every=every),
            "change point": memory.ChangePoint(every=every),
            "contexts": memory.Contexts(every=every),
            "adaptive": memory.Adaptive(),
            "told the truth": memory.Truth(),
        }


ARENAS = {
    "wind, map1": Arena(worlds.WindyGrid("map1"), "B", 20, {"shared_effects": True}),
    "wind, map2": Arena(worlds.WindyGrid("map2"), "B", 20, {"shared_effects": True}),
    "reversing bandit": Arena(worlds.ReversingBandit(), "A"),
    "drifting bandit": Arena(worlds.DriftingBandit(), "A"),
    "swapping sensors": Arena(worlds.SwappingSensors(), "A"),
    "door maze": Arena(worlds.DoorMaze(), "B", 20),
    "lake": Arena(worlds.Lake(), "A", 3, {"learn_preferences": True}, {"C": habits.Gate()}),
}

# The settings among which each fixed rule is tuned, for each world and period.
CANDIDATES: dict[str, list[Rule]] = {
    "decay": [
        *(memory.Decay(keep) for keep in (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)),
        *(memory.Decay(keep, every="step") for keep in (0.6, 0.8, 0.9, 0.95, 0.99)),
    ],
    "window": [
        *(memory.Window(size) for size in (1, 2, 4, 8, 16, 32)),
        *(memory.Window(size, every="step") for size in (8, 16, 32)),
    ],
    "constant": [memory.Constant(forget) for forget in (0.01, 0.03, 0.1, 0.3)],
}
