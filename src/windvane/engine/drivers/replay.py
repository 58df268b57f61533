"""The trial loop of a replay: a record gives the outcomes and actions, which are scored."""

from windvane._jit import (
    Cell,
    Floats,
    Floats2,
    Floats3,
    Ints,
    Ints2,
    Ints3,
    Struct,
    inline,
)
from windvane._jit.lockstep import BatchEntry
from windvane._maths import copy
from windvane.core.choice import is_barred, log_probability
from windvane.engine.drivers.playing import Play, begin_trial, make_move
from windvane.engine.drivers.recording import Recording, take_step
from windvane.engine.parameters import Target, assign
from windvane.engine.snapshot import Snapshot, restore
from windvane.engine.step import REFRESH, Handle, advance


class ReplayLoop(Struct):
    """An agent and what it is to live through. Indices must have been checked.

    A trial ends at its first negative action, and one with none taken is skipped whole. Arrays
    that are marked as optional may be left empty.
    """

    agent: Handle
    snapshot: Snapshot
    targets: list[Target]
    outcomes: Ints3  # [trial, step, modality]
    weights: Floats3  # [trial, step, outcome]: of soft outcomes; optional
    actions: Ints2  # [trial, move]: joint actions
    offers: Ints3  # [trial, move, action]: optional
    forced: Ints2  # [trial, move]: those teach, but are not scored; optional
    success: Floats  # [trial]
    restarts: Ints  # [trial]: whether the agent starts afresh before it
    conditions: Ints  # [trial]: which of a batch's parameter vectors holds
    troubles: list[Cell]  # tallies of one trial
    trouble_totals: Floats  # in all that has been replayed
    barred: Ints  # the trial and move of an action that the model did not allow; or -1
    recording: Recording  # the record's episodes are the batches
    playing: bool  # whether the agent chooses, and a world writes the record as it goes
    play: Play
    grades_end: int  # where the weights of the world's graded modality end


@BatchEntry
def run_replay(loop: ReplayLoop, values: Floats3, scores: Floats3) -> None:
    """For `values[batch, condition, name]`, put ln P(action) into `scores[batch, trial, move]`."""
    trials, moves = loop.actions.shape
    for batch in range(len(values)):
        for trial in range(trials):
            condition, afresh = loop.conditions[trial], trial == 0 or loop.restarts[trial] > 0
            if afresh or condition != loop.conditions[trial - 1]:
                _set_parameters(loop, values[batch], condition, afresh)
            if loop.playing:
                begin_trial(loop.play, trial)
            if loop.actions[trial, 0] >= 0:
                first_row = (batch * trials + trial) * (moves + 1)
                _replay_trial(loop, trial, scores[batch, trial], first_row)


@inline
def _set_parameters(loop: ReplayLoop, values: Floats2, condition: int, afresh: bool) -> None:
    if afresh:
        restore(loop.snapshot)
    assign(loop.targets, values[condition], afresh)
    advance(loop.agent, REFRESH)


@inline
def _replay_trial(loop: ReplayLoop, trial: int, scores: Floats, first_row: int) -> None:
    agent, evidence = loop.agent, loop.agent.evidence
    for move in range(len(scores) + 1):
        action = loop.actions[trial, move] if move < len(scores) else -1
        for modality in range(loop.outcomes.shape[2]):  # which may leave out those that are unseen
            evidence.shown[modality] = loop.outcomes[trial, move, modality]
        for outcome in range(loop.weights.shape[2]):
            evidence.shown_weights[outcome] = loop.weights[trial, move, outcome]
        if evidence.has_offer and action >= 0:
            copy(evidence.offer, loop.offers[trial, move])
        forced = action >= 0 and len(loop.forced) > 0 and loop.forced[trial, move] > 0
        evidence.action = -1 if loop.playing and not forced else action
        evidence.success = loop.success[trial]
        if loop.playing and loop.grades_end:
            evidence.shown_weights[loop.grades_end - 2] = 1.0 - evidence.success
            evidence.shown_weights[loop.grades_end - 1] = evidence.success
        take_step(agent, loop.recording, first_row + move, move == 0, action < 0)
        if action < 0:
            break
        if loop.playing:
            make_move(loop.play, trial, move, evidence.action)
            continue
        if is_barred(agent.decision, action) and loop.barred[0] < 0:
            loop.barred[0], loop.barred[1] = trial, move
        if not forced:
            scores[move] = log_probability(agent.decision, action)
    for i in range(len(loop.troubles)):
        loop.trouble_totals[i] += loop.troubles[i].values[0]
