"""The loop itself. A seat lives through each trial, and closes each move with `close_move`."""

from windvane._jit import Floats2, Part, Struct, call, inline
from windvane._jit.lanes import first_lane
from windvane._jit.lockstep import BatchEntry
from windvane._maths import copy, fill, total
from windvane.engine.loop.playing import begin_trial, make_move
from windvane.engine.loop.state import Trial
from windvane.errors import Error

RESPOND_ONCE = "A rival must respond once for each move, as with trial.choose, until trial.ended."


class Seat(Struct):
    """A model, whose part takes it through a trial."""

    trial: Trial
    live: Part


@inline
def look(trial: Trial) -> None:
    """Bring the trial up to date with its `move`."""
    history, row, move = trial.history, trial.row, trial.move
    history.reached_move, trial.outcome = move, history.outcomes[row, move, 0]
    trial.ended = move == trial.moves or history.actions[row, move] < 0
    if trial.ended:
        trial.reward, trial.feedback = history.success[row], history.feedback[row] > 0
        trial.gain, trial.loss = history.amounts[row, 0], history.amounts[row, 1]
        return
    situation = 0
    for modality in range(len(history.strides)):
        situation += history.strides[modality] * max(history.outcomes[row, move, modality], 0)
    trial.situation = situation
    trial.stimulus = history.stimuli[row] if len(history.stimuli) else situation


@inline
def open_trial(trial: Trial) -> None:
    """Go to the first move of the trial's `row`."""
    trial.move, trial.feedback = 0, False
    trial.reward = trial.gain = trial.loss = 0.0
    copy(trial.columns, trial.history.columns[trial.row])
    fill(trial.scores, 0.0)
    look(trial)


@inline
def is_scored(trial: Trial) -> bool:
    """Whether the present move counts."""
    return bool(trial.history.scored[trial.row, trial.move])


@inline
def is_drawn(trial: Trial) -> bool:
    """Whether the seat makes the present move itself."""
    return bool(trial.playing and not trial.history.forced[trial.row, trial.move])


@inline
def wants_chances(trial: Trial) -> bool:
    """Whether `close_move` reads the `chances`, and the logits in the `inputs`."""
    return bool(trial.timed or len(trial.predictions))


@inline
def close_move(trial: Trial, choice: int) -> None:
    """Go on from a response."""
    if wants_chances(trial):
        mass = total(trial.chances)
        for option in range(trial.options):
            trial.chances[option] /= mass
        if len(trial.predictions):
            copy(trial.predictions[trial.row, trial.move, : trial.options], trial.chances)
        if trial.timed and is_scored(trial):
            trial.choice = choice
            call(trial.timing, trial)
    if trial.playing:
        make_move(trial.history, trial.row, trial.move, choice)
    trial.move += 1
    look(trial)


@BatchEntry
def run_trials(seat: Seat, values: Floats2, scores: Floats2) -> None:
    """Add ln P of the responses to `scores[batch, trial * move]`, or to one total for each row.

    A row of `values` is the person's number, and then `[condition, setting]`.
    """
    trial, history, stride = seat.trial, seat.trial.history, int(scores.shape[1] > 1)
    for batch in range(len(values)):
        person = int(first_lane(values[batch, 0]))
        first, length = history.starts[person], history.starts[person + 1] - history.starts[person]
        trial.opening = trial.first = True
        condition = -1
        for number in range(length):
            row = first + number
            trial.first |= history.restarts[row] > 0
            if history.playing:
                begin_trial(history, row)
            if history.actions[row, 0] < 0:  # it was missed
                continue
            trial.retuned, condition = history.conditions[row] != condition, history.conditions[row]
            if trial.retuned:
                copy(trial.settings, values[batch, 1 + condition * len(trial.settings) :])
            trial.number, trial.visit = number, batch * length + number
            trial.row = history.reached = row
            open_trial(trial)
            call(seat.live, trial)
            if not trial.ended:
                raise Error(RESPOND_ONCE)
            trial.opening = trial.first = False
            for move in range(trial.moves):
                scores[batch, stride * (number * trial.moves + move)] += trial.scores[move]
