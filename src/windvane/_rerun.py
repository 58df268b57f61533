"""Running one episode of a simulation again, to get its agent or explain one of its decisions."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from windvane._jit import Floats
from windvane._settings import count
from windvane.agent import Agent, restored
from windvane.engine import step
from windvane.engine.build import Runtime
from windvane.engine.drivers.episodes import run_episodes
from windvane.engine.drivers.stepping import NO_SEED, command
from windvane.engine.drivers.watching import next_action, run_until
from windvane.engine.guests import SeatedGuest
from windvane.engine.phases import PhaseConfig
from windvane.engine.record import Record
from windvane.errors import Error, shown

if TYPE_CHECKING:
    from windvane.engine.explanation import Explanation
    from windvane.simulation import Simulation

Seated = list[dict[PhaseConfig, Runtime | SeatedGuest]]  # for each player, in each phase


@dataclass(frozen=True)
class Rerun:
    """Episodes depend only on their numbers, so a run keeps no agents: it makes them again."""

    simulation: "Simulation"
    first: int
    checksums: Floats

    def agent(self, episode: int | None, player: int | None) -> Agent:
        episode, player = self._checked(episode, player)
        runtime = cast(Runtime, self._run(episode)[player][self.simulation.phase_configs[-1]])
        command(runtime.handle, step.BEGIN, -1, NO_SEED)
        state = {"seed": np.array([self.simulation.seed]), **runtime.state(passing=True)}
        agent = restored(runtime.config, state | {"stream": runtime.handle.stream.view("position")})
        agent._recall = functools.partial(self._explain_last, episode, player)
        return agent

    def explain(
        self, episode: int | None, player: int | None, trial: int, move: int
    ) -> "Explanation":
        episode, player = self._checked(episode, player)
        trial = count(0, self.simulation.trials - 1)("trial", trial)
        self._run(episode)
        if found := self._stopped_at(episode, player, trial, count(0)("move", move)):
            return found
        raise Error(f"In trial {trial} the agent made no move {move}. Moves count from 0.")

    def _explain_last(self, episode: int, player: int) -> "Explanation":
        records = self.simulation.run(episode, 1, record=["steps"]).record
        record = records[player] if isinstance(records, list) else cast(Record, records)
        trial, move = [(0, 0), *np.argwhere(record.joint_actions[0] >= 0).tolist()][-1]
        return self.explain(episode, player, trial, move)

    def _checked(self, episode: int | None, player: int | None) -> tuple[int, int]:
        episodes = count(self.first, self.first + len(self.checksums) - 1)
        agents = list(self.simulation.agents)
        if player is None and len(agents) == 1:
            player = agents[0]
        if player is None or count(0)("player", player) not in agents:
            raise Error(f"player must be one of the agents, {shown(agents)}, not {shown(player)}.")
        return episodes("episode", self.first if episode is None else episode), player

    def _run(self, episode: int) -> Seated:
        loop, seated = self.simulation.loop_of(episode)
        checksum = self.simulation.run_loop(loop, episode)
        if not np.isclose(checksum, self.checksums[episode - self.first], 1e-12):
            raise Error(
                f"Episode {episode} came out differently when it was run again. Has something "
                "changed that a world, rule or planner of yours reads? Simulate again."
            )
        return seated

    def _stopped_at(self, episode: int, player: int, trial: int, move: int) -> "Explanation | None":
        from windvane.engine.explanation import read_explanation

        simulation = self.simulation
        loop, seated = simulation.loop_of(episode)
        ends = np.cumsum([phase.trials for phase in simulation.phases])
        runtime = cast(
            Runtime, seated[player][simulation.phase_configs[int(np.sum(ends <= trial))]]
        )
        drive = functools.partial(run_episodes, loop, episode, episode + 1)
        if not run_until(drive, runtime.handle, loop.view("done"), trial, move):
            return None
        return read_explanation(runtime, next_action(runtime.handle))
