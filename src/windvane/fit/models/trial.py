"""The loop that takes a rival through trials, in which it scores choices or makes its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload_method

from windvane._jit import (
    Bytes,
    Floats,
    Floats2,
    Floats3,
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
from windvane._jit.struct import StructType
from windvane._maths import Stream, copy, draw, peak, reseed, softmax, total
from windvane.engine.drivers.episodes import AGENT_STREAM, WORLD_STREAMS
from windvane.errors import Error
from windvane.worlds.base import Port

_LOGITS = "choose takes one logit for each of trial.options."
_CALLS = "A rival must call trial.choose once for each move, until trial.ended."


class History(Struct):
    """One participant's trials, which are read, or written if the rival is playing."""

    outcomes: Ints3  # [trial, step, modality]
    actions: Ints2  # [trial, move]
    rewards: Floats  # [trial]
    amounts: Floats2  # [trial, (gain, loss)]
    cues: Ints  # [trial]: which of several starts was shown
    conditions: Ints  # [trial]
    restarts: Bytes  # [trial]
    available: Bytes  # [trial, move, action], flat; empty if all always are
    forced: Bytes  # [trial, move], flat
    strides: Ints  # [modality]: from outcomes to the stimulus
    scores: Floats  # [trial, move], flat
    notes: Floats3  # [trial, move, regressor]; empty unless they are wanted
    playing: bool  # the rest is for that
    states: Ints  # [trial]: the world's
    paid: Ints  # where the world's measures hold the gain and the loss, if they do
    controls: Ints  # [controlled factor]: how many actions it has
    stream: Stream
    port: Port
    begin: Part
    move: Part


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
    trial.gain = history.amounts[t, 0] if trial.ended else 0.0
    trial.loss = history.amounts[t, 1] if trial.ended else 0.0


@inline
def _make_move(history: History, trial: int, move: int) -> None:
    port, action = history.port, history.actions[trial, move]
    for factor in range(len(port.actions) - 1, -1, -1):
        port.actions[factor] = action % history.controls[factor]
        action //= history.controls[factor]
    port.move += 1
    call(history.move, port)
    copy(history.outcomes[trial, move + 1], port.outcomes)
    history.rewards[trial] = port.success
    for i in range(len(history.paid)):
        history.amounts[trial, i] = port.measures[history.paid[i]]


@inline
def choose(trial: Trial) -> int:
    """The choice under softmax(`trial.logits`), scored or drawn. The trial then moves on."""
    history, logits, t = trial.history, trial.logits, trial.number
    if trial.ended:
        raise Error(_CALLS)
    place = t * history.actions.shape[1] + trial.move
    for option in range(len(logits) if len(history.available) else 0):
        if not history.available[place * len(logits) + option]:
            logits[option] = -math.inf
    if history.playing:
        if not history.forced[place]:
            softmax(logits)
            history.actions[t, trial.move] = draw(history.stream, logits)
        _make_move(history, t, trial.move)
    elif not history.forced[place]:
        top, mass = peak(logits), 0.0
        for logit in logits:
            mass += 1.0 if logit == top else math.exp(logit - top)
        history.scores[place] = logits[history.actions[t, trial.move]] - top - math.log(mass)
    trial.move += 1
    _look(trial)
    return int(history.actions[t, trial.move - 1])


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


@overload_method(StructType, "choose", strict=False)
def _choose_method(trial: Any, logits: Any) -> Callable[..., int] | None:
    def method(trial: Trial, logits: Any) -> int:
        if len(logits) != trial.options:
            raise Error(_LOGITS)
        for option in range(trial.options):
            trial.logits[option] = logits[option]
        return choose(trial)

    return method if trial == Trial._numba_type_ else None


@entry
def seed_streams(history: History, seed: int, episode: int) -> None:
    """Give a rival and its world the random streams that an agent's episode would have."""
    reseed(history.stream, seed, episode, AGENT_STREAM)
    reseed(history.port.stream, seed, episode, WORLD_STREAMS)
    reseed(history.port.changes, seed, episode, WORLD_STREAMS + 1)


@inline
def _begin(history: History, trial: int) -> None:
    port = history.port
    port.trial, port.move, port.success = trial, 0, 0.0
    for i in range(len(port.measures)):
        port.measures[i] = 0.0
    call(history.begin, port)
    history.states[trial] = port.states[0] if len(port.states) else 0
    if history.actions[trial, 0] >= 0:
        copy(history.outcomes[trial, 0], port.outcomes)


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
            _begin(history, t)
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


@entry
def run_trials(runner: Runner, settings: Floats3, scores: Floats2) -> None:
    """Fill in `scores[batch, choice]`, for `settings[batch, condition, setting]`."""
    for batch in range(len(settings)):
        _run_once(runner, settings[batch])
        copy(scores[batch], runner.trial.history.scores)


@entry
def run_people(runners: Runners, settings: Floats3, totals: Floats) -> None:
    """Fill in each person's log-likelihood, for `settings[person, condition, setting]`."""
    for person in range(len(settings)):
        _run_once(runners.each[person], settings[person])
        totals[person] = total(runners.each[person].trial.history.scores)
