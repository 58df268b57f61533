"""A world for several players as a PettingZoo environment."""

import math
import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel

from windvane._jit import Part, call, entry
from windvane._maths import reseed
from windvane._settings import SEED, count
from windvane.engine.drivers.episodes import WORLD_STREAMS
from windvane.errors import Error, shown
from windvane.worlds.base import NOT_SHOWN, Port, SharedWorld

Observation = NDArray[np.int64]


class Environment(AECEnv[str, Observation, int]):
    """An episode is so many `trials` of a world, after which it is truncated.

    The agents are `player_0`, `player_1` and so on. Each observes the outcomes of its present step,
    and then those on which the last trial ended. A modality's size stands for "not shown". Actions
    are joint ones, as single numbers, and where the world can hold some back, `info["action_mask"]`
    says which are on offer. The end of a trial is rewarded with the world's headline measure, and
    puts all the measures in `info`.

    `reset(seed=s)` starts what `simulate` calls episode 0 from seed s, and `reset()` the next.
    """

    def __init__(self, world: SharedWorld, trials: int = 100) -> None:
        super().__init__()
        if not isinstance(world, SharedWorld) or not world.moves:
            raise Error(f"Expected a world from windvane.worlds with moves, not {shown(world)}.")
        self.world, self.trials, self.render_mode = world, count()("trials", trials), None
        self.possible_agents = [f"player_{number}" for number in range(len(world._interfaces))]
        self._seats = dict(zip(self.possible_agents, world._interfaces, strict=True))
        together = not any(seat.waits for seat in self._seats.values())
        self.metadata = {"name": "windvane", "render_modes": [], "is_parallelizable": together}
        self.action_spaces, self.observation_spaces = {}, {}
        for name, seat in self._seats.items():
            self.action_spaces[name] = spaces.Discrete(math.prod(seat.actions))
            self.observation_spaces[name] = spaces.MultiDiscrete(np.tile(seat.outcomes, 2) + 1)
        ports, self._begin, self._move = world._open()
        self._ports, self._first = dict(zip(self.possible_agents, ports, strict=True)), ports[0]
        self._seed, self._episode = secrets.randbits(63), -1
        self.agents: list[str] = []
        self.agent_selection: str = self.possible_agents[0]

    def observation_space(self, agent: str) -> spaces.MultiDiscrete:
        """That of one player."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[np.int64]":
        """That of one player."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, object] | None = None) -> None:
        """Start an episode. PettingZoo asks that any `options` be taken, but a world has none."""
        self._episode += 1
        if seed is not None:
            self._seed, self._episode = SEED("seed", seed), 0
        _restart(self._first, self._seed, self._episode)
        self.agents = self.possible_agents.copy()
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos: dict[str, dict[str, Any]] = {name: {} for name in self.agents}
        self._seen = {n: np.full((2, len(s.outcomes)), NOT_SHOWN) for n, s in self._seats.items()}
        self._drive(begins=True)
        self._go_on()
        self._accumulate_rewards()

    def observe(self, agent: str) -> Observation:
        """What a player has been shown."""
        seen = self._seen[agent]
        return np.where(seen == NOT_SHOWN, self._seats[agent].outcomes, seen).ravel()

    def step(self, action: int | None) -> None:
        """Take the selected player's action. The world moves once all whose turn it is have."""
        if not self.agents:
            raise Error("No episode is under way. Call reset.")
        name = self.agent_selection
        if self.truncations[name]:
            self._was_dead_step(action)
            return
        port, space = self._ports[name], self.action_spaces[name]
        if not space.contains(action) or (len(port.offer) and not port.offer[action]):
            raise Error(f"The action of {name} must be on offer, in {space}, not {shown(action)}.")
        port.actions[:] = np.unravel_index(action or 0, self._seats[name].actions)
        self._cumulative_rewards[name] = 0.0
        self._clear_rewards()
        self._turns.pop(0)
        if not self._turns:
            self.infos = {name: {} for name in self.agents}
            self._drive(begins=False)
            self._go_on()
        self.agent_selection = (self._turns or self.agents)[0]
        self._accumulate_rewards()

    def render(self) -> None:
        """Nothing is drawn."""

    def close(self) -> None:
        """Nothing is held open."""

    def _drive(self, *, begins: bool) -> None:
        for port in self._ports.values():
            port.offer[:] = 1
            if begins:
                port.measures[:], port.success, port.ended = 0.0, 0.0, False
        self._first.move = 0 if begins else self._first.move + 1
        _run(self._begin if begins else self._move, self._first)

    def _go_on(self) -> None:
        """Run the world until it is somebody's turn, or the episode is over."""
        first, self._turns = self._first, list[str]()
        while first.trial < self.trials and not self._turns:
            if first.ended or first.move == self.world.moves:
                self._end_trial()
            elif turns := [name for name, port in self._ports.items() if not port.waiting]:
                self._turns = turns
            else:
                self._drive(begins=False)
        for name, port in self._ports.items():
            self._seen[name][0] = port.outcomes if name in self._turns else NOT_SHOWN
            if len(port.offer):
                self.infos[name]["action_mask"] = (port.offer > 0).astype(np.int8)
        self.truncations = dict.fromkeys(self.agents, not self._turns)
        self.agent_selection = (self._turns or self.agents)[0]

    def _end_trial(self) -> None:
        for name, port in self._ports.items():
            seat = self._seats[name]
            measures = dict(zip(seat.measures, port.measures.tolist(), strict=True))
            self.infos[name], self._seen[name][1] = measures, port.outcomes
            self.rewards[name] += float(np.nan_to_num(measures.get(seat.headline or "", 0.0)))
        self._first.trial += 1
        if self._first.trial < self.trials:
            self._drive(begins=True)


def parallel(world: SharedWorld, trials: int = 100) -> ParallelEnv[str, Observation, int]:
    """The same as `Environment` in PettingZoo's parallel form, if the players move together."""
    environment = Environment(world, trials)
    if not environment.metadata["is_parallelizable"]:
        raise Error("This world's players move in turn. Use windvane.pettingzoo.Environment.")
    return aec_to_parallel(environment)


@entry
def _restart(port: Port, seed: int, episode: int) -> None:
    port.trial = 0
    reseed(port.stream, seed, episode, WORLD_STREAMS)
    reseed(port.changes, seed, episode, WORLD_STREAMS + 1)


@entry
def _run(bound: Part, port: Port) -> None:
    call(bound, port)
