"""Matching players with worlds, and building the phases that a thread runs."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Cell, Indices, Ints, Part, as_indices
from windvane._jit.compiler import rehearsal
from windvane.core.builder import State
from windvane.engine.build import Runtime
from windvane.engine.config import Config
from windvane.engine.drivers.episodes import CompiledPhase, Episode, Seat, restart_player
from windvane.engine.drivers.recording import Recording
from windvane.engine.forgetting import Forgotten, forgetting
from windvane.engine.guests import ChoiceBuffer, Guest, SeatedGuest
from windvane.engine.memories import slots_of
from windvane.engine.notices import TROUBLES
from windvane.engine.record import RecordBuffer
from windvane.engine.snapshot import Snapshot
from windvane.errors import Error
from windvane.worlds.base import Port, SharedWorld

INDICES = ("episode", "trial", "player", "phase", "repeat")
Buffer = RecordBuffer | ChoiceBuffer


@dataclass(frozen=True, eq=False)
class PhaseConfig:
    """Some players in one world for some trials."""

    players: Sequence[Config | Guest]
    world: SharedWorld
    trials: int
    learn: bool
    sleep: bool
    forget: Forgotten
    restart: bool


@contextlib.contextmanager
def naming(player: object, players: int) -> Iterator[None]:
    """Say which of several players an error is about."""
    try:
        yield
    except Error as error:
        if players == 1:
            raise
        raise Error(f"Player {player}: {error}") from None


class EpisodeBuilder:
    """The phases of an episode, checked. `states` are what each player had learned before them."""

    def __init__(self, phases: list[PhaseConfig], states: Sequence[State | None]) -> None:
        self._phases, self.players = phases, len(states)
        self._worlds = list({id(phase.world): phase.world for phase in phases}.values())
        self._moves = max(world.moves for world in self._worlds)
        self._seating: list[_AgentSeats | _GuestSeats] = []
        for player, state in enumerate(states):
            with naming(player, self.players), rehearsal():
                distinct = list(dict.fromkeys(phases))
                is_guest = isinstance(phases[0].players[player], Guest)
                self._seating.append(
                    _GuestSeats(distinct, player)
                    if is_guest
                    else _AgentSeats(distinct, player, state)
                )
        measures = [each.measures for world in self._worlds for each in world._interfaces]
        self.columns: dict[str, type] = {}
        for name, kind in {n: kind for each in measures for n, kind in each.items()}.items():
            self.columns[name] = kind if all(name in each for each in measures) else float
        reported = {n: int if n in TROUBLES else float for s in self._seating for n in s.columns}
        indices = {name for name in INDICES if name != "player" or self.players > 1}
        if taken := self.columns.keys() & {*reported, *indices}:
            raise Error(
                f"A world's measure cannot be called {taken.pop()!r}: that column is taken."
            )
        self.columns |= reported

    def blank_results(self, trials: int) -> Any:
        """`[column, trial * player]`: NaN, but for counts of troubles, which a player may lack."""
        results = np.full((len(self.columns), trials * self.players), np.nan)
        results[[name in TROUBLES for name in self.columns]] = 0
        return results

    def buffers(self, parts: tuple[str, ...], episodes: int) -> list[Buffer]:
        """Room to record some episodes, for each player."""
        shape = (episodes, sum(phase.trials for phase in self._phases), self._moves + 1)
        buffers: list[Buffer] = []
        for seating in self._seating:
            buffers.append(seating.buffer(parts, shape, sum(each.size for each in buffers)))
        return buffers

    def episode_loop(
        self, buffers: Sequence[Buffer], shared: Mapping[str, Any]
    ) -> tuple[Episode, list[dict[PhaseConfig, Runtime | SeatedGuest]]]:
        """The episode in compiled form, for one thread, and who sits in each player's seats.

        `shared` holds fields for all threads.
        """
        opened = {id(world): world._open() for world in self._worlds}
        seats: dict[PhaseConfig, list[Seat]] = {phase: [] for phase in self._phases}
        seated = []
        for player, seating in enumerate(self._seating):
            ports = {phase: opened[id(phase.world)][0][player] for phase in seats}
            seated.append(occupants := seating.occupants(ports))
            snapshots = {each: each.snapshot() for each in dict.fromkeys(occupants.values())}
            assert len({tuple(len(r.live) for r in s.regions) for s in snapshots.values()}) == 1
            for phase, occupant in occupants.items():
                port, seat = ports[phase], seating.seat(phase, occupant)
                names = phase.world._interfaces[player].measures
                cells = {name: port.measures[i : i + 1] for i, name in enumerate(names)}
                cells |= occupant.columns()
                seat.agent, seat.port, seat.snapshot = occupant.handle, port, snapshots[occupant]
                seat.agent_number = list(snapshots).index(occupant)
                seat.cells = [Cell(values=view) for view in cells.values()]
                seat.columns = as_indices([list(self.columns).index(name) for name in cells])
                seat.recording = (
                    buffers[player].recording(occupant, port.states) if buffers else Recording()
                )
                seats[phase].append(seat)
        built = {}
        for phase in seats:
            (port, *_), begin, move = opened[id(phase.world)]
            built[phase] = CompiledPhase(
                seats=seats[phase],
                port=port,
                world_number=list(opened).index(id(phase.world)),
                begin=begin,
                move=move,
                moves=phase.world.moves,
                trials=phase.trials,
                learning=phase.learn,
                sleep=phase.sleep,
                restarts=phase.restart,
                restart=restart_player.bind(port) if phase.restart else Part(),
            )
        phases = [built[phase] for phase in self._phases]
        return Episode(phases=phases, steps=self._moves + 1, **shared), seated


class _AgentSeats:
    """One agent's seats, through the phases. It has a runtime for each of its configs."""

    def __init__(self, phases: list[PhaseConfig], player: int, state: State | None) -> None:
        self._phases, self._player = phases, player
        self._state = state and {name: view.copy() for name, view in state.items()}
        self._moves: dict[Any, int] = {}
        for phase in phases:
            config: Any = phase.players[player]
            moves = phase.world.moves
            if phase.world._interfaces[player].waits:
                moves = min(moves, config.build().longest_trial or moves)
            self._moves[config] = max(self._moves.get(config, 0), moves)
        self._outlines = self.occupants(dict.fromkeys(phases))
        first = self._outlines[phases[0]]
        for phase, outline in self._outlines.items():
            _check(phase, player, outline)
        for outline in dict.fromkeys(self._outlines.values()):
            outline.restore(first.state())
        self.columns = list(first.columns())

    def occupants(self, ports: Mapping[PhaseConfig, Port | None]) -> dict[PhaseConfig, Any]:
        built = {config: config.build(most, self._state) for config, most in self._moves.items()}
        return {phase: built[phase.players[self._player]] for phase in ports}

    def buffer(self, parts: tuple[str, ...], shape: tuple[int, int, int], held: float) -> Buffer:
        first, *others = self._outlines.values()
        if any(_form(other) != _form(first) for other in others):
            raise Error("To be recorded, the phases' models need the same states and actions.")
        states = max(phase.world._interfaces[self._player].states for phase in self._phases)
        return RecordBuffer(first, parts, shape, states, held)

    def seat(self, phase: PhaseConfig, runtime: Any) -> Seat:
        model, (slots, sources) = runtime.builder.model, _truth(phase.world, runtime)
        return Seat(
            controls=as_indices(model._joint_actions[:, list(model.controlled)]),
            moves=self._moves[runtime.config],
            forgetting=forgetting(runtime, phase.forget),
            graded=_graded(phase.world._interfaces[self._player].graded, runtime),
            shown=runtime.handle.evidence.shown[: len(model._seen)],
            counts=runtime.builder.packed.counts,
            told_slots=as_indices(slots),
            told_sources=as_indices(sources),
        )


class _GuestSeats:
    """One guest's seats, through the phases. It sits down afresh in each world."""

    columns: Sequence[str] = ()

    def __init__(self, phases: list[PhaseConfig], player: int) -> None:
        self._phases, self._player = phases, player
        interfaces = {phase: phase.world._interfaces[player] for phase in phases}
        if len({(each.actions, each.outcomes) for each in interfaces.values()}) > 1:
            raise Error("A partner or rival needs the same actions and outcomes in every phase.")
        self.occupants({phase: each.open_port() for phase, each in interfaces.items()})

    def occupants(self, ports: Mapping[PhaseConfig, Any]) -> dict[PhaseConfig, Any]:
        guest, player = self._phases[0].players[self._player], self._player
        assert isinstance(guest, Guest)
        worlds = {id(phase.world): (phase.world, port) for phase, port in ports.items()}
        built = {key: guest._sit(world, player, port) for key, (world, port) in worlds.items()}
        return {phase: built[id(phase.world)] for phase in ports}

    def buffer(self, parts: tuple[str, ...], shape: tuple[int, int, int], held: float) -> Buffer:
        return ChoiceBuffer(self._phases[0].world, self._player, shape, held)

    def seat(self, phase: PhaseConfig, guest: Any) -> Seat:
        sizes = phase.world._interfaces[self._player].actions
        return Seat(
            controls=as_indices(list(np.ndindex(sizes))),
            moves=phase.world.moves,
            forgetting=Snapshot(),
            shown=guest.handle.evidence.shown,
        )


def _graded(modality: int, runtime: Runtime) -> Indices:
    """As in `Seat`. Only a reference point needs more than a win with that chance."""
    builder = runtime.builder
    name = f"reference.{builder.model.modalities[modality].name}"
    if modality < 0 or name not in builder.carriable:
        return as_indices([])
    return as_indices([modality, builder.packed.outcome_start[modality + 1]])


def _form(runtime: Runtime) -> tuple[Any, ...]:
    builder = runtime.builder
    arrays = builder.belief.marginals, builder.evidence.shown, builder.decision.available
    return *map(len, arrays), len(builder.decision.cost)


def _truth(world: SharedWorld, runtime: Runtime) -> tuple[Ints, Ints]:
    """The slots that the world is to set, and where in its truth it finds them."""
    builder, none = runtime.builder, np.zeros(0, np.int64)
    slots = [np.r_[slots_of(builder, table)] for table in runtime.told]
    sources = [world._truth_of(builder.tables[table]) for table in runtime.told]
    if any(len(told) != len(source) for told, source in zip(slots, sources, strict=True)):
        raise Error("The world's truth does not fit the model's counts. Use the world's own model.")
    return np.concatenate([none, *slots]), np.concatenate([none, *sources])


def _check(phase: PhaseConfig, player: int, runtime: Runtime) -> None:
    interface = phase.world._interfaces[player]
    phase.world._check(runtime.config.model, player)
    _truth(phase.world, runtime)
    forgetting(runtime, phase.forget)
    if phase.learn and runtime.needs_success and not interface.has_success:
        raise Error("A memory rule depends on success, but this world does not say what that is.")
    if phase.sleep and not runtime.sleeps:
        raise Error("A phase ends in sleep, but no memory rule acts at night. Add habits.Sleep.")
