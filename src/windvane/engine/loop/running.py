"""The loop itself. A seat lives through each trial, and closes each move with `close_move`."""

from windvane._jit import Floats, Floats2, Part, Struct, call, inline
from windvane._jit.lanes import first_lane
from windvane._jit.lockstep import BatchEntry
from windvane._maths import copy, fill, total
from windvane.engine.loop.playing import begin_trial, make_move
from windvane.engine.loop.state import Trial
from windvane.errors import Error

RESPOND_ONCE = "A rival must respond once for each move, as with trial.choose, until trial.ended."


class Seat(Struct):
    """A model, whose part takes its trial."""

    trial: Trial
    live: Part
    first_setting: int  # where its settings start in a row of values


class Loop(Struct):
    """Seats whose histories have the same people and trials."""

    seats: list[Seat]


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


@inline
def _take_turn(seat: Seat, row: int, values: Floats) -> bool:
    """Have a seat live through a trial, unless it was missed."""
    trial, history = seat.trial, seat.trial.history
    trial.first = trial.first or history.restarts[row] > 0
    trial.retuned = trial.retuned or history.conditions[row] != history.conditions[max(row - 1, 0)]
    if history.playing:
        begin_trial(history, row)
    if history.actions[row, 0] < 0:
        return False
    if trial.retuned:
        first = seat.first_setting + history.conditions[row] * len(trial.settings)
        copy(trial.settings, values[first:])
    trial.row = history.reached = row
    open_trial(trial)
    call(seat.live, trial)
    if not trial.ended:
        raise Error(RESPOND_ONCE)
    trial.opening = trial.first = trial.retuned = False
    return True


@BatchEntry
def run_trials(loop: Loop, values: Floats2, scores: Floats2) -> None:
    """Add ln P of the responses to `scores[batch, trial * move]`, or to one total for each row.

    A row of `values` is the person's number, and then each seat's `[condition, setting]`.
    """
    seats, summed = loop.seats, scores.shape[1] == 1
    starts = seats[0].trial.history.starts
    for batch in range(len(values)):
        person = int(first_lane(values[batch, 0]))
        first, length = starts[person], starts[person + 1] - starts[person]
        for s in range(len(seats)):
            seats[s].trial.opening = seats[s].trial.first = seats[s].trial.retuned = True
        for number in range(length):
            for s in range(len(seats)):
                trial = seats[s].trial
                trial.number, trial.visit = number, batch * length + number
                if _take_turn(seats[s], first + number, values[batch]):
                    for move in range(trial.moves):
                        scores[batch, 0 if summed else number * trial.moves + move] += trial.scores[
                            move
                        ]
