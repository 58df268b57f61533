"""The trial loop of a simulation: the world gives the outcomes, and each player acts."""

from windvane._jit import (
    Cell,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
    Part,
    Struct,
    call,
    entry,
    inline,
    kernel,
    part,
)
from windvane._maths import copy, fill, reseed
from windvane.core import Evidence
from windvane.core.outcomes import SOFT
from windvane.engine.drivers.recording import Recording, take_step
from windvane.engine.parameters import Target
from windvane.engine.restarts import restart
from windvane.engine.snapshot import Snapshot, hand_over, restore
from windvane.engine.step import REFRESH, SLEEP, Handle, advance
from windvane.errors import Error
from windvane.worlds.base import Port

AGENT_STREAM, WORLD_STREAMS = 0, 1  # further players count down, and further worlds up
TOLD_COUNTS = 1e9  # makes any floor, and any novelty, negligible
_NO_OFFER = "The world left no action available. Keep at least one."
_TOO_MANY = (
    "The world gave a player more moves in a trial than its model or policies have. Lengthen "
    "those, or have it wait."
)


class Seat(Struct):
    """One player in one phase."""

    agent: Handle
    snapshot: Snapshot
    agent_number: int  # a player's seats with the same number have the same agent
    port: Port
    controls: Indices2  # [joint action, controlled factor]
    moves: int  # the most that it can make in a trial
    step: int  # those that it has made
    forgetting: Snapshot  # of what is put back before the phase
    no_targets: list[Target]  # its parameters are in place
    graded: Indices  # the modality of a partial success and its end in the weights, or empty
    shown: Ints  # the agent's, but for modalities that are unseen
    counts: Floats  # the agent's, some of which the world may set
    told_slots: Indices
    told_sources: Indices  # in the port's truth
    cells: list[Cell]  # read after each trial
    columns: Indices  # [cell]: where they go in the results
    recording: Recording


class CompiledPhase(Struct):
    """The players in one world for some trials."""

    seats: list[Seat]
    port: Port  # the first
    world_number: int
    begin: Part
    move: Part
    moves: int
    trials: int
    learning: bool
    sleep: bool  # afterwards
    restarts: bool  # beforehand
    restart: Part  # bound only if it does, so that others need not compile it


class Episode(Struct):
    """The phases of an episode, for one thread."""

    phases: list[CompiledPhase]
    seed: int
    first_episode: int  # the one in row 0 of the results
    trials: int  # in an episode
    steps: int  # rows of the record per trial
    results: Floats2  # [column, (episode * trials + trial) * players + player]
    stop: Ints  # set by another thread to give up
    done: int  # trials so far


@entry
def run_episodes(loop: Episode, first: int, end: int) -> None:
    """Run the episodes from `first` up to `end`."""
    phases = loop.phases
    for episode in range(first, end):
        for i in range(len(phases)):
            port, purpose = phases[i].port, WORLD_STREAMS + 2 * phases[i].world_number
            port.trial = 0
            reseed(port.stream, loop.seed, episode, purpose)
            reseed(port.changes, loop.seed, episode, purpose + 1)
        row = (episode - loop.first_episode) * loop.trials
        for i in range(len(phases)):
            phase, seats = phases[i], phases[i].seats
            for player in range(len(seats)):
                _enter(loop, i, player, episode)
            for _ in range(phase.trials):
                if loop.stop[0]:
                    return
                _run_trial(phase, row * loop.steps)
                for player in range(len(seats)):
                    seat, place = seats[player], row * len(seats) + player
                    for cell in range(len(seat.columns)):
                        loop.results[seat.columns[cell], place] = seat.cells[cell].values[0]
                row += 1
                loop.done += 1
            for player in range(len(seats) if phase.sleep else 0):
                advance(seats[player].agent, SLEEP)


@kernel
def _enter(loop: Episode, number: int, player: int, episode: int) -> None:
    """Get a player ready for a phase."""
    phase = loop.phases[number]
    seat, before = phase.seats[player], loop.phases[max(number - 1, 0)].seats[player]
    if number == 0:
        restore(seat.snapshot)
        reseed(seat.agent.stream, loop.seed, episode, AGENT_STREAM - player)
        advance(seat.agent, REFRESH)
    elif seat.agent_number != before.agent_number:
        hand_over(before.snapshot, seat.snapshot)
        seat.agent.stream.position = before.agent.stream.position
        advance(seat.agent, REFRESH)
    if phase.restarts and number > 0:
        call(phase.restart, seat)
    if len(seat.forgetting.regions):
        restore(seat.forgetting)
        advance(seat.agent, REFRESH)
    seat.agent.evidence.learn = phase.learning


@part
def restart_player(_: Port, seat: Seat) -> None:
    """Put a player back as it began the episode, but for what it carries."""
    restart(seat.snapshot, seat.no_targets, seat.counts)
    advance(seat.agent, REFRESH)


@inline
def _pass_on(port: Port, evidence: Evidence, last: bool) -> None:
    """Tell the agent what the world offers, and how the trial stands."""
    evidence.action, evidence.success, evidence.has_offer = -1, port.success, len(port.offer) > 0
    offered = False
    for action in range(len(port.offer)):
        evidence.offer[action], offered = port.offer[action] > 0, offered or port.offer[action] > 0
        port.offer[action] = 1
    if evidence.has_offer and not (offered or last):
        raise Error(_NO_OFFER)


@inline
def _take_turn(seat: Seat, first_row: int, last: bool) -> None:
    """Have a player observe, and then choose, or end the trial."""
    agent, port, step = seat.agent, seat.port, seat.step
    if step == seat.moves and not last:
        raise Error(_TOO_MANY)
    copy(seat.shown, port.outcomes)
    if len(seat.graded) and last and 0.0 < port.success < 1.0:
        weights, end = agent.evidence.shown_weights, seat.graded[1] + 0
        seat.shown[seat.graded[0]] = SOFT
        weights[end - 2], weights[end - 1] = 1.0 - port.success, port.success
    _pass_on(port, agent.evidence, last)
    take_step(agent, seat.recording, first_row + step, step == 0, last)
    if not last:
        copy(port.actions, seat.controls[agent.evidence.action])
        seat.step = step + 1


@kernel
def _run_trial(phase: CompiledPhase, first_row: int) -> None:
    seats, port = phase.seats, phase.port
    for player in range(len(seats)):
        fill(seats[player].port.measures, 0.0)
        seats[player].port.success, seats[player].step = 0.0, 0
    port.move, port.ended = 0, False
    call(phase.begin, port)
    seat = seats[0]  # only a world for one agent tells it the truth
    for i in range(len(seat.told_slots)):
        seat.counts[seat.told_slots[i]] = TOLD_COUNTS * port.truth[seat.told_sources[i]]
    for move in range(phase.moves + 1):
        last = move == phase.moves or port.ended
        for player in range(len(seats)):
            if last or not seats[player].port.waiting:
                _take_turn(seats[player], first_row, last)
            else:
                fill(seats[player].port.offer, 1)
        if last:
            break
        port.move += 1
        call(phase.move, port)
    port.trial += 1
