"""`fading-trace` in the two-step task, with a model-free weight. The names are as in `hybrid7`.

Values start at 0.5 and fade back to it. Every trace moves at the rate `trace_forgetting` towards 1
if its option was chosen, and else towards 0:

    P(a) = softmax(beta_1 MB[a] + beta_free Q[a] + stickiness_1 T[start, a])
    P(c) = softmax(beta_2 V[z, c] + stickiness_2 T[z, c])
    V[z, c] += alpha (r - V[z, c]),   Q[a] += alpha (r - Q[a])
"""

from windvane.models import Parameter, Rival
from windvane.models.standard.hybrid7 import planned
from windvane.worlds.two_step import LEFT, START

REST = 0.5


def fading_hybrid(
    trial, values, traces, alpha, forgetting, beta_1, beta_2, stickiness_1, stickiness_2,
    trace_forgetting, beta_free, usual, prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = planned(values[LEFT:], usual), traces[START]
    a = trial.choose(beta_1 * value[0] + beta_free * values[START] + stickiness_1 * traces[START])
    z = trial.outcome
    value[1], trace[1] = values[z], traces[z]
    c = trial.choose(beta_2 * values[z] + stickiness_2 * traces[z])
    q, v = values[START, a], values[z, c]
    prediction_error[0], prediction_error[1] = v - value[0, a], trial.reward - v
    values += forgetting * (REST - values)
    values[START, a] = q + alpha * (trial.reward - q) if trial.feedback else q
    values[z, c] = v + alpha * (trial.reward - v) if trial.feedback else v
    traces *= 1 - trace_forgetting
    traces[START, a] += trace_forgetting
    traces[z, c] += trace_forgetting


def model(world):
    parameters = {
        "alpha": Parameter(0, 1),
        "forgetting": Parameter(0, 1, 0.25),
        **dict.fromkeys(("beta_1", "beta_2"), Parameter(0, 100, 6, 1)),
        **dict.fromkeys(("stickiness_1", "stickiness_2"), Parameter(-20, 20, 1, 0.25)),
        "trace_forgetting": Parameter(0, 1),
        "beta_free": Parameter(-20, 20, 1, 0.25),
    }
    state = {"values": {"start": REST, "size": [3, 2]}, "traces": {"size": [3, 2]}}
    regressors = {"prediction_error": 1, "value": "options", "trace": "options"}
    return Rival(
        fading_hybrid, parameters, state, links={"usual": world.common}, regressors=regressors
    )
