"""The trial loop of a simulation: the world gives the outcomes, and actions are drawn."""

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

AGENT_STREAM, WORLD_STREAMS = 0, 1
TOLD_COUNTS = 1e9  # makes any floor, and any novelty, negligible
_NO_OFFER = "The world left no action available. Keep at least one."


class CompiledPhase(Struct):
    """One agent in one world for some trials."""

    agent: Handle
    snapshot: Snapshot
    agent_number: int  # phases with the same number have the same agent
    port: Port
    world_number: int
    begin: Part
    move: Part
    controls: Indices2  # [joint action, controlled factor]
    moves: int
    trials: int
    learning: bool
    sleep: bool  # afterwards
    forgetting: Snapshot  # of what is put back beforehand
    restarts: bool  # beforehand
    no_targets: list[Target]  # its parameters are in place
    graded: Indices  # the modality of a partial success and its end in the weights, or empty
    shown: Ints  # the agent's, but for modalities that are unseen
    counts: Floats  # the agent's, some of which the world may set
    told_slots: Indices
    told_sources: Indices  # in the port's truth
    cells: list[Cell]  # read after each trial
    columns: Indices  # [cell]: where they go in the results
    recording: Recording


class Episode(Struct):
    """The phases of an episode, for one thread."""

    phases: list[CompiledPhase]
    seed: int
    first_episode: int  # the one in row 0 of the results
    trials: int  # in an episode
    steps: int  # rows of the record per trial
    results: Floats2  # [column, episode * trials + trial]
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
            phase = phases[i]
            if i == 0:
                restore(phase.snapshot)
                reseed(phase.agent.stream, loop.seed, episode, AGENT_STREAM)
                advance(phase.agent, REFRESH)
            elif phase.agent_number != phases[i - 1].agent_number:
                hand_over(phases[i - 1].snapshot, phase.snapshot)
                phase.agent.stream.position = phases[i - 1].agent.stream.position
                advance(phase.agent, REFRESH)
            if phase.restarts and i > 0:
                restart(phase.snapshot, phase.no_targets, phase.counts)
                advance(phase.agent, REFRESH)
            if len(phase.forgetting.regions):
                restore(phase.forgetting)
                advance(phase.agent, REFRESH)
            phase.agent.evidence.learn = phase.learning
            for _ in range(phase.trials):
                if loop.stop[0]:
                    return
                _run_trial(phase, row * loop.steps)
                for cell in range(len(phase.columns)):
                    loop.results[phase.columns[cell], row] = phase.cells[cell].values[0]
                row += 1
                loop.done += 1
            if phase.sleep:
                advance(phase.agent, SLEEP)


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


@kernel
def _run_trial(phase: CompiledPhase, first_row: int) -> None:
    agent, port = phase.agent, phase.port
    fill(port.measures, 0.0)
    port.move, port.success, port.ended = 0, 0.0, False
    call(phase.begin, port)
    for i in range(len(phase.told_slots)):
        phase.counts[phase.told_slots[i]] = TOLD_COUNTS * port.truth[phase.told_sources[i]]
    for move in range(phase.moves + 1):
        last = move == phase.moves or port.ended
        copy(phase.shown, port.outcomes)
        if len(phase.graded) and last and 0.0 < port.success < 1.0:
            weights, end = agent.evidence.shown_weights, phase.graded[1] + 0
            phase.shown[phase.graded[0]] = SOFT
            weights[end - 2], weights[end - 1] = 1.0 - port.success, port.success
        _pass_on(port, agent.evidence, last)
        take_step(agent, phase.recording, first_row + move, move == 0, last)
        if last:
            break
        copy(port.actions, phase.controls[agent.evidence.action])
        port.move += 1
        call(phase.move, port)
    port.trial += 1
