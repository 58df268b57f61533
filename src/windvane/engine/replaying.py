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
from windvane.engine.assembly import Snapshot, transfer
from windvane.engine.parameters import Target, assign
from windvane.engine.recorder import Recorder
from windvane.engine.step import act, begin_trial, decide, end_trial, observe, refresh_all
from windvane.mind import Mind
from windvane.mind.choice import log_probability


class Script(Struct):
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
def run_script(script: Script, values: Floats2, scores: Floats3) -> None:
    """For each vector `values[batch]`, put ln P(action) into `scores[batch, trial, move]`."""
    for batch in range(len(values)):
        _replay(script, values[batch], scores[batch], batch)


@kernel
def _replay(script: Script, values: Floats, scores: Floats2, batch: int) -> None:
    trials, moves = script.actions.shape
    transfer(script.snapshot, script.snapshot.saved, True)
    assign(script.targets, values)
    refresh_all(script.mind)
    for trial in range(trials):
        if script.actions[trial, 0] >= 0:
            _replay_trial(script, trial, scores[trial], (batch * trials + trial) * (moves + 1))


@inline
def _record(script: Script, row: int, action: int) -> None:
    if script.recording:
        script.recorder.row, script.recorder.action = row, action
        call(script.write, script.mind)


@inline
def _replay_trial(script: Script, trial: int, scores: Floats, first_row: int) -> None:
    mind, move = script.mind, 0
    begin_trial(mind)
    while True:
        copy(mind.outcomes[mind.row], script.outcomes[trial, move])
        observe(mind)
        if move == len(scores) or script.actions[trial, move] < 0:
            break
        action = script.actions[trial, move]
        _record(script, first_row + move, -1)
        decide(mind)
        scores[move] = log_probability(mind, action)
        _record(script, first_row + move, action)
        act(mind, action)
        move += 1
    script.ruled_out += mind.trial_ruled_out
    script.unsettled += mind.trial_unsettled
    script.cut_short += mind.trial_cut_short
    end_trial(mind, script.success[trial])
    _record(script, first_row + move, -1)
