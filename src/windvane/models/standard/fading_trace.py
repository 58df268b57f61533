"""A delta rule with fading values and a choice trace (after Toyama, Katahira and Ohira, 2019).

With r the reward from 0 to 1, and values Q that start at `rest`:

    P(a) = softmax(beta Q[a] + stickiness T[a])
    Q[chosen] += alpha (r - Q),   Q[other] += forgetting (rest - Q)
    T += trace_forgetting ([chosen] - T)

Q and T are kept for each stimulus, and only the shown one's change. An option whose forgone reward
is shown learns from that as the chosen one does, and does not fade.
"""

import numpy as np

from windvane.models import Parameter, Rival


def learn(trial, choice, values, traces, alpha, forgetting, rest, trace_forgetting):
    """Returns the prediction error."""
    before = values[choice]
    values += forgetting * (rest - values)
    values[choice] = before + alpha * (trial.reward - before) if trial.feedback else before
    traces *= 1 - trace_forgetting
    traces[choice] += trace_forgetting
    return trial.reward - before


def fading_trace(
    trial, values, traces, alpha, beta, forgetting, rest, stickiness, trace_forgetting,
    prediction_error, value, trace, unchosen=0, forgone_reward=np.nan,
):  # fmt: skip
    value[0], trace[0] = values, traces
    choice = trial.choose(beta * values + stickiness * traces)
    prediction_error[0] = learn(
        trial, choice, values, traces, alpha, forgetting, rest, trace_forgetting
    )
    if not np.isnan(forgone_reward):
        values[unchosen] = value[0, unchosen] + alpha * (forgone_reward - value[0, unchosen])


LEARNING = {
    "alpha": Parameter(0, 1),
    "beta": Parameter(0, 100, 6, 1),
    "forgetting": Parameter(0, 1, 0.25),
    "rest": Parameter(-1, 2, 0.5, 0.7),
}
TRACE = {"stickiness": Parameter(-20, 20, 1, 0.25), "trace_forgetting": Parameter(0, 1)}
STATE = {"values": "rest", "traces": 0}
REGRESSORS = {"prediction_error": 1, "value": "options", "trace": "options"}

model = Rival(fading_trace, LEARNING | TRACE, STATE, regressors=REGRESSORS)
