"""`fading-trace` in the tasks that ask more of it.

Go/no-go adds `press_win` or `press_avoid` to pressing. A hint has `hint_bias` for beta Q, and moves
Q towards 1 and 0 at the rate `hint_trust`. In a trial of several moves, each has its values,
and learns from the reward at the end.
"""

import numpy as np

from windvane.models import Parameter, Rival
from windvane.models.standard.fading_trace import LEARNING, REGRESSORS, STATE, TRACE, learn
from windvane.worlds.reversal import HINT, HINTED

PRESSING = dict.fromkeys(("press_win", "press_avoid"), Parameter(-10, 10, 0, 0.3))
HINTS = {"hint_bias": Parameter(-10, 10, -1, 0.5), "hint_trust": Parameter(0, 1, 0.75)}


def pressing(
    trial, values, traces, alpha, beta, forgetting, rest, press_win, press_avoid, stickiness,
    trace_forgetting, prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = values, traces
    logits = beta * values + stickiness * traces
    logits[1] += press_avoid if trial.stimulus % 2 else press_win
    choice = trial.choose(logits)
    prediction_error[0] = learn(
        trial, choice, values, traces, alpha, forgetting, rest, trace_forgetting
    )


def hinted(
    trial, values, traces, alpha, beta, forgetting, rest, stickiness, trace_forgetting, hint_bias,
    hint_trust, prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = values, traces
    worth = beta * values
    worth[HINT] = hint_bias
    choice = trial.choose(worth + stickiness * traces)
    if choice == HINT:
        values[:HINT] += hint_trust * ((np.arange(HINT) == trial.outcome - HINTED) - values[:HINT])
        traces += trace_forgetting * ((np.arange(trial.options) == HINT) - traces)
    else:
        prediction_error[0] = learn(
            trial, choice, values, traces, alpha, forgetting, rest, trace_forgetting
        )


def by_move(
    trial, values, traces, alpha, beta, forgetting, rest, stickiness, trace_forgetting,
    prediction_error, value, trace,
):  # fmt: skip
    rows, choices = np.zeros(trial.moves), np.zeros(trial.moves)
    while not trial.ended:
        move, row = trial.move, trial.situation * trial.moves + trial.move
        value[move], trace[move] = values[row], traces[row]
        rows[move], choices[move] = row, trial.choose(beta * values[row] + stickiness * traces[row])
    for move in range(trial.move):
        row, choice = int(rows[move]), int(choices[move])
        prediction_error[move] = learn(
            trial, choice, values[row], traces[row], alpha, forgetting, rest, trace_forgetting
        )


go_no_go = Rival(pressing, LEARNING | PRESSING | TRACE, STATE, regressors=REGRESSORS)
with_hints = Rival(hinted, LEARNING | TRACE | HINTS, STATE, regressors=REGRESSORS)


def with_moves(rows):
    """For so many situations times moves."""
    state = {name: {"start": start, "size": [rows, "options"]} for name, start in STATE.items()}
    return Rival(by_move, LEARNING | TRACE, state, regressors=REGRESSORS)
