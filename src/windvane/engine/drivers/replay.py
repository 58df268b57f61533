"""The trial loop of a replay: a record gives the outcomes and actions, which are scored."""

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Ints2,
    Ints3,
    Part,
    Struct,
    call,
    entry,
    inline,
    kernel,
)
from windvane._maths import copy
from windvane.core import Mind
from windvane.core.choice import log_probability
from windvane.engine.build import Snapshot, transfer
from windvane.engine.parameters import Target, assign
from windvane.engine.record import Recorder
from windvane.engine.step import act, begin_trial, decide, end_trial, observe, refresh_all


class ReplayLoop(Struct):
    """An agent and what it is to live through. Indices must have been checked.

    A trial ends at its first negative action, and one with none taken is skipped whole. A negative
    outcome was not seen.
    """

    mind: Mind
    snapshot: Snapshot
    targets: list[Target]
    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]: joint actions
    success: Floats  # [trial]
    ruled_out: float  # steps at which the model did, in all that has been replayed
    unsettled: float
    cut_short: float
    recording: bool  # the record's episodes are then the parameter vectors
    recorder: Recorder
    write: Part


@entry
def run_replay(loop: ReplayLoop, values: Floats2, scores: Floats3) -> None:
    """For each vector `values[batch]`, put ln P(action) into `scores[batch, trial, move]`."""
    for batch in range(len(values)):
        _replay(loop, values[batch], scores[batch], batch)


@kernel
def _replay(loop: ReplayLoop, values: Floats, scores: Floats2, batch: int) -> None:
    trials, moves = loop.actions.shape
    transfer(loop.snapshot, loop.snapshot.saved, True)
    assign(loop.targets, values)
    refresh_all(loop.mind)
    for trial in range(trials):
        if loop.actions[trial, 0] >= 0:
            _replay_trial(loop, trial, scores[trial], (batch * trials + trial) * (moves + 1))


@inline
def _record(loop: ReplayLoop, row: int, action: int) -> None:
    if loop.recording:
        loop.recorder.row, loop.recorder.action = row, action
        call(loop.write, loop.mind)


@inline
def _replay_trial(loop: ReplayLoop, trial: int, scores: Floats, first_row: int) -> None:
    mind, move = loop.mind, 0
    begin_trial(mind)
    while True:
        copy(mind.outcomes[mind.row], loop.outcomes[trial, move])
        observe(mind)
        if move == len(scores) or loop.actions[trial, move] < 0:
            break
        action = loop.actions[trial, move]
        _record(loop, first_row + move, -1)
        decide(mind)
        scores[move] = log_probability(mind, action)
        _record(loop, first_row + move, action)
        act(mind, action)
        move += 1
    loop.ruled_out += mind.trial_ruled_out
    loop.unsettled += mind.trial_unsettled
    loop.cut_short += mind.trial_cut_short
    end_trial(mind, loop.success[trial])
    _record(loop, first_row + move, -1)
