"""`fading-trace`, the strongest simple rival (after Toyama, Katahira and Ohira, 2019).

With r the reward from 0 to 1, and values Q that start at `rest`:

    P(a) = softmax(beta Q[a] + stickiness T[a])
    Q[chosen] += alpha (r - Q),   Q[other] += forgetting (rest - Q)
    T = (1 - trace_forgetting) T + trace_forgetting [chosen]

Q and T are kept for each stimulus, and only the shown one's change. In a trial of several moves,
each choice learns from the reward at its end. Go/no-go adds `press_win` or `press_avoid` to
pressing. A hint has `hint_bias` for beta Q, and moves Q towards 1 and 0 at the rate `hint_trust`.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane._jit import Floats2, Floats3, Ints2, Struct, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._maths import fill
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.base import RATE, BuiltIn
from windvane.fit.models.trial import Trial, choose, note, note_error
from windvane.worlds.reversal import HINT, HINTED

LEARNING = {"alpha": RATE, "beta": Parameter(0, 100, 6, 1)}
FADING = {"forgetting": Parameter(0, 1, 0.25), "rest": Parameter(-1, 2, 0.5, 0.7)}
STICKINESS = Parameter(-20, 20, 1, 0.25)
TRACE = {"stickiness": STICKINESS, "trace_forgetting": RATE}
PRESSING = dict.fromkeys(("press_win", "press_avoid"), Parameter(-10, 10, 0, 0.3))


def fading(
    actions: Sequence[str], parameters: Mapping[str, Parameter], moves: int = 1, **fixed: Any
) -> BuiltIn:
    """The model with these parameters free. Without the others it is a plain delta rule."""
    fixed = {"rest": 0.5, "trace_forgetting": 1.0, "hints": "hint_bias" in parameters, **fixed}
    return BuiltIn(functools.partial(_make, moves), actions, parameters, **fixed)


class _Fading(Struct):
    alpha: float
    beta: float
    forgetting: float
    rest: float
    stickiness: float
    trace_forgetting: float
    press_win: float
    press_avoid: float
    hint_bias: float
    hint_trust: float

    hints: bool
    values: Floats3  # [move, stimulus, option]
    traces: Floats3
    path: Ints2  # [move, (stimulus, choice)]


def _make(moves: int, stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    values, traces = np.zeros((2, moves, stimuli, options))
    return _step, _Fading(values=values, traces=traces, path=np.zeros((moves, 2), np.int64))


@inline
def fill_rows(table: Floats2, value: float) -> None:
    """Set every entry."""
    for row in range(len(table)):
        fill(table[row], value)


@in_lockstep
@part
def _step(own: _Fading, trial: Trial) -> None:
    for move in range(len(own.values) * trial.first):
        fill_rows(own.values[move], own.rest)
        fill_rows(own.traces[move], 0.0)
    while not trial.ended:
        move, stimulus = trial.move, trial.stimulus
        values, traces = own.values[move, stimulus], own.traces[move, stimulus]
        for a in range(trial.options):
            worth = own.hint_bias if own.hints and a == HINT else own.beta * values[a]
            trial.logits[a] = worth + own.stickiness * traces[a]
        trial.logits[trial.options - 1] += own.press_avoid if stimulus % 2 else own.press_win
        note(trial, values, traces)
        own.path[move, 0] = stimulus
        own.path[move, 1] = choose(trial)
    for move in range(trial.move):
        stimulus, chosen = own.path[move, 0], own.path[move, 1]
        values, traces = own.values[move, stimulus], own.traces[move, stimulus]
        hinted = own.hints and chosen == HINT
        if not hinted:
            note_error(trial, move, trial.reward - values[chosen])
        for a in range(trial.options):
            traces[a] += own.trace_forgetting * ((a == chosen) - traces[a])
            if hinted and a != HINT:
                values[a] += own.hint_trust * ((a == trial.outcome - HINTED) - values[a])
            elif a == chosen and not hinted:
                values[a] += own.alpha * (trial.reward - values[a])
            else:
                values[a] += own.forgetting * (own.rest - values[a])
