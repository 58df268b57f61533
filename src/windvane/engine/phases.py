"""Matching agents with worlds, and building the phases that a thread runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Cell, Indices, Ints, as_indices
from windvane._jit.compiler import rehearsal
from windvane.core.builder import State
from windvane.engine.build import Runtime
from windvane.engine.config import Config
from windvane.engine.drivers.episodes import CompiledPhase, Episode
from windvane.engine.drivers.recording import Recording
from windvane.engine.forgetting import Forgotten, forgetting
from windvane.engine.memories import slots_of
from windvane.engine.notices import TROUBLES
from windvane.engine.record import RecordBuffer
from windvane.errors import Error
from windvane.worlds.base import World

_INDICES = ("episode", "trial", "phase", "repeat")


@dataclass(frozen=True, eq=False)
class PhaseConfig:
    """One agent in one world for some trials."""

    config: Config
    world: World
    trials: int
    learn: bool
    sleep: bool
    forget: Forgotten
    restart: bool


class EpisodeBuilder:
    """The phases of an episode, checked. `state` is what the agent had learned before them."""

    def __init__(self, phases: list[PhaseConfig], state: State | None) -> None:
        self._phases = phases
        self._state = state and {name: view.copy() for name, view in state.items()}
        self._worlds = list({id(phase.world): phase.world for phase in phases}.values())
        self._moves = max(world.moves for world in self._worlds)
        with rehearsal():
            self._outlines = self._build_runtimes()
        first = self._outlines[phases[0].config]
        for phase in dict.fromkeys(phases):
            _check(phase, self._outlines[phase.config])
        for outline in self._outlines.values():
            outline.restore(first.state())
        self.columns: dict[str, type] = {}
        for world in self._worlds:
            for name, kind in world._interface.measures.items():
                everywhere = all(name in other._interface.measures for other in self._worlds)
                self.columns[name] = kind if everywhere else float
        own = {name: int if name in TROUBLES else float for name in first.columns()}
        if taken := self.columns.keys() & {*own, *_INDICES}:
            raise Error(
                f"A world's measure cannot be called {taken.pop()!r}: that column is taken."
            )
        self.columns |= own

    def _build_runtimes(self) -> dict[Config, Runtime]:
        moves: dict[Config, int] = {}
        for phase in self._phases:
            moves[phase.config] = max(moves.get(phase.config, 0), phase.world.moves)
        return {config: config.build(most, self._state) for config, most in moves.items()}

    def buffer(self, parts: tuple[str, ...], episodes: int) -> RecordBuffer:
        """Room to record some episodes."""
        first, *others = self._outlines.values()
        if any(_form(other) != _form(first) for other in others):
            raise Error("To be recorded, the phases' models need the same states and actions.")
        shape = (episodes, sum(phase.trials for phase in self._phases), self._moves + 1)
        return RecordBuffer(
            first, parts, shape, max(world._interface.states for world in self._worlds)
        )

    def episode_loop(self, buffer: RecordBuffer | None, shared: Mapping[str, Any]) -> Episode:
        """The episode in compiled form, for one thread. `shared` holds fields for all threads."""
        runtimes = self._build_runtimes()
        snapshots = {config: runtime.snapshot() for config, runtime in runtimes.items()}
        assert len({tuple(len(r.live) for r in s.regions) for s in snapshots.values()}) == 1
        ports = [world._interface.open_port() for world in self._worlds]
        parts = [world._build(port) for world, port in zip(self._worlds, ports, strict=True)]
        built = {}
        for phase in dict.fromkeys(self._phases):
            number = [world is phase.world for world in self._worlds].index(True)
            runtime, port, world = runtimes[phase.config], ports[number], phase.world
            measures = {
                n: port.measures[i : i + 1] for i, n in enumerate(world._interface.measures)
            }
            cells = measures | runtime.columns()
            model = runtime.builder.model
            slots, sources = _truth(world, runtime)
            built[phase] = CompiledPhase(
                agent=runtime.handle,
                snapshot=snapshots[phase.config],
                agent_number=list(runtimes).index(phase.config),
                port=port,
                world_number=number,
                begin=parts[number][0],
                move=parts[number][1],
                controls=as_indices(model._joint_actions[:, list(model.controlled)]),
                moves=world.moves,
                trials=phase.trials,
                learning=phase.learn,
                sleep=phase.sleep,
                forgetting=forgetting(runtime, phase.forget),
                restarts=phase.restart,
                graded=_graded(world, runtime),
                shown=runtime.handle.evidence.shown[: len(model._seen)],
                counts=runtime.builder.packed.counts,
                told_slots=as_indices(slots),
                told_sources=as_indices(sources),
                cells=[Cell(values=view) for view in cells.values()],
                columns=as_indices([list(self.columns).index(name) for name in cells]),
                recording=buffer.recording(runtime, port.states) if buffer else Recording(),
            )
        return Episode(
            phases=[built[phase] for phase in self._phases],
            steps=self._moves + 1,
            **shared,
        )


def _graded(world: World, runtime: Runtime) -> Indices:
    """As in `CompiledPhase`. Only a reference point needs more than a win with that chance."""
    modality, builder = world._interface.graded, runtime.builder
    name = f"reference.{builder.model.modalities[modality].name}"
    if modality < 0 or name not in builder.carriable:
        return as_indices([])
    return as_indices([modality, builder.packed.outcome_start[modality + 1]])


def _form(runtime: Runtime) -> tuple[Any, ...]:
    builder = runtime.builder
    arrays = builder.belief.marginals, builder.evidence.shown, builder.decision.available
    return *map(len, arrays), len(builder.decision.cost)


def _truth(world: World, runtime: Runtime) -> tuple[Ints, Ints]:
    """The slots that the world is to set, and where in its truth it finds them."""
    builder, none = runtime.builder, np.zeros(0, np.int64)
    slots = [np.r_[slots_of(builder, table)] for table in runtime.told]
    sources = [world._truth_of(builder.tables[table]) for table in runtime.told]
    if any(len(own) != len(source) for own, source in zip(slots, sources, strict=True)):
        raise Error("The world's truth does not fit the model's counts. Use the world's own model.")
    return np.concatenate([none, *slots]), np.concatenate([none, *sources])


def _check(phase: PhaseConfig, runtime: Runtime) -> None:
    interface = phase.world._interface
    phase.world._check(phase.config.model)
    _truth(phase.world, runtime)
    forgetting(runtime, phase.forget)
    if phase.learn and runtime.needs_success and not interface.has_success:
        raise Error("A memory rule depends on success, but this world does not say what that is.")
    if phase.sleep and not runtime.sleeps:
        raise Error("A phase ends in sleep, but no memory rule acts at night. Add habits.Sleep.")
