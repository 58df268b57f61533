"""Rescorla-Wagner learning in the task `reversal`, with two rates and counterfactual updates.

With r = 1 or -1, and alpha the rate for a win or a loss:

    P(a) = softmax(beta Q[a] + stickiness T[a])
    Q[a] += alpha (r - Q[a]),   Q[other] += coupling alpha (-r - Q[other])

The trace T shrinks by `trace_forgetting`, and then gains 1 for the choice. Where there are hints,
one has `hint_bias` for beta Q, and moves the values towards 1 and -1 at the rate `hint_trust`.
"""

from windvane.models import Parameter, Rival
from windvane.worlds.reversal import HINT, HINTED, WIN


def choose(trial, values, traces, beta, stickiness, trace_forgetting, hint_bias):
    worth = beta * values
    if trial.options > HINT:
        worth[HINT] = hint_bias
    choice = trial.choose(worth + stickiness * traces)
    traces *= 1 - trace_forgetting
    traces[choice] += 1
    return choice


def reinforce(values, option, reward, rate, other_rate):
    values[option] += rate * (reward - values[option])
    values[1 - option] += other_rate * (-reward - values[1 - option])


def dual_rw(
    trial, values, traces, alpha_win, alpha_loss, coupling, beta, stickiness, trace_forgetting,
    hint_bias, hint_trust, prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = values, traces
    choice = choose(trial, values, traces, beta, stickiness, trace_forgetting, hint_bias)
    if choice == HINT:
        reinforce(values, trial.outcome - HINTED, 1, hint_trust, hint_trust)
    elif trial.feedback:
        reward, rate = (1, alpha_win) if trial.outcome == WIN else (-1, alpha_loss)
        prediction_error[0] = reward - values[choice]
        reinforce(values, choice, reward, rate, coupling * rate)


CHOICE = {
    "beta": Parameter(0, 20, 3, 1),
    "stickiness": Parameter(-5, 5, 0.5, 0.5),
    "trace_forgetting": Parameter(0, 1),
    "hint_bias": Parameter(-10, 10, -1, 0.5),
    "hint_trust": Parameter(0, 1, 0.75),
}
STATE = {"values": 0, "traces": 0}
REGRESSORS = {"prediction_error": 1, "value": "options", "trace": "options"}
NO_HINTS = {"hint_bias": 0, "hint_trust": 0}

rates = dict.fromkeys(("alpha_win", "alpha_loss", "coupling"), Parameter(0, 1))
with_hints = Rival(dual_rw, rates | CHOICE, STATE, regressors=REGRESSORS)
one_rate = Rival(
    dual_rw,
    {"alpha": Parameter(0, 1)} | CHOICE,
    STATE,
    links={"alpha_win": "alpha", "alpha_loss": "alpha", "coupling": 0.0},
    regressors=REGRESSORS,
)
model = with_hints.fixing(NO_HINTS)
