"""The trial loop of a simulation: the world gives the outcomes, and actions are drawn."""

from windvane._jit import (
    Bytes,
    Cell,
    Floats2,
    Indices,
    Ints,
    Part,
    Struct,
    call,
    entry,
    inline,
    kernel,
)
from windvane._maths import copy, draw, fill, reseed
from windvane.core import Mind
from windvane.core.tables import refresh
from windvane.engine.build import Snapshot, transfer
from windvane.engine.record import Recorder
from windvane.engine.step import act, begin_trial, decide, end_trial, observe, refresh_all, sleep
from windvane.worlds.base import Port

AGENT_STREAM, WORLD_STREAMS = 0, 1
TOLD_COUNTS = 1e9  # makes any floor, and any novelty, negligible


class CompiledPhase(Struct):
    """One agent in one world for some trials."""

    mind: Mind
    snapshot: Snapshot
    agent_number: int  # stages with the same number have the same mind
    port: Port
    world_number: int
    begin: Part
    move: Part
    controlled: Indices
    moves: int
    trials: int
    learning: bool
    sleep: bool  # afterwards
    told_tables: Indices
    told_slots: Indices
    told_sources: Indices  # in the port's truth
    cells: list[Cell]  # read after each trial
    columns: Indices  # [cell]: where they go in the results
    recording: bool
    recorder: Recorder
    write: Part


class Episode(Struct):
    """The stages of an episode, for one thread."""

    stages: list[CompiledPhase]
    handover: Bytes  # carries what was learned from one stage's agent to the next
    seed: int
    first_episode: int  # the one in row 0 of the results
    trials: int  # in an episode
    steps: int  # rows of the record per trial
    results: Floats2  # [column, episode * trials + trial]
    stop: Ints  # set by another thread to give up
    done: int  # trials so far


@entry
def run_episodes(episode_loop: Episode, first: int, end: int) -> None:
    """Run the episodes from `first` up to `end`."""
    stages = episode_loop.stages
    for episode in range(first, end):
        for i in range(len(stages)):
            port, purpose = stages[i].port, WORLD_STREAMS + 2 * stages[i].world_number
            port.trial = 0
            reseed(port.stream, episode_loop.seed, episode, purpose)
            reseed(port.changes, episode_loop.seed, episode, purpose + 1)
        row = (episode - episode_loop.first_episode) * episode_loop.trials
        for i in range(len(stages)):
            stage = stages[i]
            if i == 0:
                transfer(stage.snapshot, stage.snapshot.saved, True)
                reseed(stage.mind.stream, episode_loop.seed, episode, AGENT_STREAM)
                refresh_all(stage.mind)
            elif stage.agent_number != stages[i - 1].agent_number:
                transfer(stages[i - 1].snapshot, episode_loop.handover, False)
                transfer(stage.snapshot, episode_loop.handover, True)
                stage.mind.stream.position = stages[i - 1].mind.stream.position
                refresh_all(stage.mind)
            stage.mind.learning = stage.learning
            for _ in range(stage.trials):
                if episode_loop.stop[0]:
                    return
                _run_trial(stage, row * episode_loop.steps)
                for cell in range(len(stage.columns)):
                    episode_loop.results[stage.columns[cell], row] = stage.cells[cell].values[0]
                row += 1
                episode_loop.done += 1
            if stage.sleep:
                sleep(stage.mind)


@inline
def _record(stage: CompiledPhase, row: int, action: int) -> None:
    if stage.recording:
        stage.recorder.row, stage.recorder.action = row, action
        call(stage.write, stage.mind)


@kernel
def _run_trial(stage: CompiledPhase, first_row: int) -> None:
    mind, port = stage.mind, stage.port
    fill(port.measures, 0.0)
    port.move, port.success = 0, 0.0
    call(stage.begin, port)
    for i in range(len(stage.told_slots)):
        mind.tables.counts[stage.told_slots[i]] = TOLD_COUNTS * port.truth[stage.told_sources[i]]
    for table in stage.told_tables:
        refresh(mind.tables, table)
    begin_trial(mind)
    for move in range(stage.moves + 1):
        copy(mind.outcomes[mind.row], port.outcomes)
        observe(mind)
        if move < stage.moves:
            _record(stage, first_row + move, -1)
            decide(mind)
            action = draw(mind.stream, mind.action_probability)
            _record(stage, first_row + move, action)
            act(mind, action)
            for i in range(len(stage.controlled)):
                port.actions[i] = mind.tables.joint_actions[action, stage.controlled[i]]
            port.move += 1
            call(stage.move, port)
    end_trial(mind, port.success)
    _record(stage, first_row + stage.moves, -1)
    port.trial += 1
