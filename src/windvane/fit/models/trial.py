"""The loop that takes a rival through trials, in which it scores choices or makes its own."""

import math
from typing import Any

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Floats4,
    Ints,
    Ints2,
    Ints3,
    Part,
    Struct,
    call,
    entry,
    inline,
    kernel,
)  # fmt: skip
from windvane._jit.lockstep import BatchEntry
from windvane._jit.user import compiled_method
from windvane._maths import Stream, copy, draw, exp_of_gap, peak, softmax, total
from windvane.engine.drivers.playing import Play, begin_trial, make_move
from windvane.errors import Error

_LOGITS = "choose takes one logit for each of trial.options."
_CALLS = "A rival must call trial.choose once for each move, until trial.ended."


class History(Struct):
    """One participant's trials, which are read, or written if the rival is playing."""

    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]
    rewards: Floats  # [trial]
    amounts: Floats2  # [trial, column]
    paid: Ints  # the columns of the gain and the loss; empty if there is only the reward
    cues: Ints  # [trial]: which of several starts was shown
    conditions: Ints  # [trial]
    restarts: Ints  # [trial]
    available: Ints3  # [trial, move, action]; empty if all always are
    forced: Ints2  # [trial, move]
    strides: Ints  # [modality]: from outcomes to the stimulus
    scores: Floats  # [trial, move], flat
    notes: Floats3  # [trial, move, regressor]; empty unless they are wanted
    playing: bool  # the rest is for that
    play: Play
    stream: Stream


class Trial(Struct):
    """What a rival knows of the present trial. `Rival` describes the fields."""

    first: bool
    number: int
    options: int
    move: int
    ended: bool
    stimulus: int
    outcome: int
    reward: float
    gain: float
    loss: float

    logits: Floats  # [option]: built-in rivals fill it in, and then call `choose`
    history: History

    def choose(self, logits: Any) -> int:
        """The choice under softmax(logits), over the options on offer."""
        if np.shape(logits) != (self.options,):
            raise Error(_LOGITS)
        self.logits[:] = logits
        return _choose_from_python(self)


@inline
def _look(trial: Trial) -> None:
    history, t = trial.history, trial.number
    trial.outcome, trial.stimulus = history.outcomes[t, trial.move, 0], 0
    for modality in range(len(history.strides)):
        trial.stimulus += history.strides[modality] * max(
            history.outcomes[t, trial.move, modality], 0
        )
    trial.ended = trial.move == history.actions.shape[1] or history.actions[t, trial.move] < 0
    trial.reward = history.rewards[t] if trial.ended else 0.0
    trial.gain, trial.loss = trial.reward, 0.0
    if trial.ended and len(history.paid):
        trial.gain = history.amounts[t, history.paid[0]]
        trial.loss = history.amounts[t, history.paid[1]]


@inline
def choose(trial: Trial) -> int:
    """The choice under softmax(`trial.logits`), scored or drawn. The trial then moves on."""
    history, logits, t, move = trial.history, trial.logits, trial.number, trial.move
    if trial.ended:
        raise Error(_CALLS)
    for option in range(len(logits) if len(history.available) else 0):
        if not history.available[t, move, option]:
            logits[option] = -math.inf
    action = history.actions[t, move]
    if history.playing:
        if not history.forced[t, move]:
            softmax(logits)
            action = draw(history.stream, logits)
        make_move(history.play, t, move, action)
    elif not history.forced[t, move]:
        top, mass = peak(logits), 0.0
        for logit in logits:
            mass += exp_of_gap(logit - top)
        history.scores[t * history.actions.shape[1] + move] = logits[action] - top - math.log(mass)
    trial.move += 1
    _look(trial)
    return int(action)


@inline
def note(trial: Trial, first: Floats, second: Floats) -> None:
    """Before a choice: keep two numbers for each option, if regressors are wanted."""
    notes = trial.history.notes
    for option in range(trial.options if len(notes) else 0):
        notes[trial.number, trial.move, 1 + option] = first[option]
        notes[trial.number, trial.move, 1 + trial.options + option] = second[option]


@inline
def note_error(trial: Trial, move: int, error: float) -> None:
    """Keep a prediction error, if regressors are wanted."""
    if len(trial.history.notes):
        trial.history.notes[trial.number, move, 0] = error


@entry
def _choose_from_python(trial: Trial) -> int:
    return choose(trial)


@compiled_method(Trial, "choose")
def _choose_method(trial: Trial, logits: Any) -> int:
    if len(logits) != trial.options:
        raise Error(_LOGITS)
    for option in range(trial.options):
        trial.logits[option] = logits[option]
    return choose(trial)


class Runner(Struct):
    """A rival bound to one participant. Each setting goes into `cells[places[setting]]`."""

    trial: Trial
    rival: Part
    cells: Floats
    places: Ints


class Runners(Struct):
    """One for each of several participants."""

    each: list[Runner]


@kernel
def _run_once(runner: Runner, settings: Floats2) -> None:
    trial, history = runner.trial, runner.trial.history
    trial.first, condition = True, -1
    for t in range(len(history.actions)):
        trial.first = trial.first or history.restarts[t] > 0
        if history.playing:
            begin_trial(history.play, t)
        if history.actions[t, 0] < 0:
            continue
        if history.conditions[t] != condition:
            condition = history.conditions[t]
            for i in range(len(runner.places)):
                runner.cells[runner.places[i]] = settings[condition, i]
        trial.number, trial.move = t, 0
        _look(trial)
        call(runner.rival, trial)
        if not trial.ended:
            raise Error(_CALLS)
        trial.first = False


@BatchEntry
def run_trials(runner: Runner, settings: Floats3, scores: Floats3) -> None:
    """Fill in `scores[batch, trial, move]`, for `settings[batch, condition, setting]`."""
    for batch in range(len(settings)):
        _run_once(runner, settings[batch])
        for t in range(scores.shape[1]):
            copy(scores[batch, t], runner.trial.history.scores[t * scores.shape[2] :])


@BatchEntry
def run_people(runners: Runners, settings: Floats4, totals: Floats2) -> None:
    """Fill in ln L `[batch, person]`, for `settings[batch, person, condition, setting]`."""
    for batch in range(len(settings)):
        for person in range(len(runners.each)):
            _run_once(runners.each[person], settings[batch, person])
            totals[batch, person] = total(runners.each[person].trial.history.scores)
