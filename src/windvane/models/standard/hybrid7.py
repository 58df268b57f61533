"""Model-based and model-free learning, mixed, in the two-step task (Daw and colleagues, 2011).

With s the cue, a and c the two choices, z the second place and r the reward:

    MB[a] = common max V[usual place of a] + (1 - common) max V[other place]
    P(a) = softmax(beta_1 (weight MB[a] + (1 - weight) Q[s, a] + perseveration T[start, a]))
    P(c) = softmax(beta_2 V[z, c] + stickiness_2 T[z, c])
    Q[s, a] += alpha_1 (V[z, c] - Q[s, a] + eligibility (r - V[z, c]))
    V[z, c] += alpha_2 (r - V[z, c])

In its extensions, values that were not chosen shrink by `forgetting`; traces T shrink by
`trace_forgetting`, and then gain 1 for each choice; and `stickiness_1` is as `perseveration`, but
not times beta_1.
"""

import numpy as np

from windvane.models import Parameter, Rival
from windvane.worlds.two_step import LEFT, START


def planned(second, common):
    """MB, from V `[second place, option]`."""
    left, right = max(second[0, 0], second[0, 1]), max(second[1, 0], second[1, 1])
    return np.array([common * left + (1 - common) * right, common * right + (1 - common) * left])


def hybrid(
    trial, first, second, traces, alpha_1, alpha_2, eligibility, weight, beta_1, beta_2,
    perseveration, forgetting, stickiness_1, stickiness_2, trace_forgetting, usual, start, starts,
    prediction_error, value, trace,
):  # fmt: skip
    value[0], trace[0] = (
        weight * planned(second, usual) + (1 - weight) * first[start],
        traces[START],
    )
    a = trial.choose(beta_1 * value[0] + (beta_1 * perseveration + stickiness_1) * traces[START])
    z = trial.outcome - LEFT
    value[1], trace[1] = second[z], traces[LEFT + z]
    c = trial.choose(beta_2 * second[z] + stickiness_2 * traces[LEFT + z])
    q, v = first[start, a], second[z, c]
    error = trial.reward - v if trial.feedback else 0.0
    prediction_error[0], prediction_error[1] = v - q, trial.reward - v
    for row in range(starts):
        first[row] *= 1 - forgetting
    second *= 1 - forgetting
    traces *= 1 - trace_forgetting
    first[start, a] = q + alpha_1 * (v - q + eligibility * error)
    second[z, c] = v + alpha_2 * error
    traces[START, a] += 1
    traces[LEFT + z, c] += 1


def by_cue(trials):
    cues = trials.columns["cue"] if "cue" in trials.columns else np.zeros(1, int)
    return {"start": cues, "starts": cues.max(initial=0) + 1}


def one_start(trials):
    return {"start": 0, "starts": 1}


def extended(world, starts=by_cue):
    """The model with all its extensions free."""
    parameters = {
        **dict.fromkeys(("alpha_1", "alpha_2", "eligibility", "weight"), Parameter(0, 1)),
        **dict.fromkeys(("beta_1", "beta_2"), Parameter(0, 20, 4, 1)),
        "perseveration": Parameter(-5, 5, 0.1, 0.2),
        "forgetting": Parameter(0, 1, 0.25),
        **dict.fromkeys(("stickiness_1", "stickiness_2"), Parameter(-5, 5, 0.3, 0.4)),
        "trace_forgetting": Parameter(0, 1),
    }
    state = {
        name: {"size": [rows, 2]} for name, rows in [("first", 16), ("second", 2), ("traces", 3)]
    }
    regressors = {"prediction_error": 1, "value": "options", "trace": "options"}
    return Rival(
        hybrid,
        parameters,
        state,
        links={"usual": world.common},
        regressors=regressors,
        derive=starts,
    )


NO_TRACES = {"stickiness_1": 0, "stickiness_2": 0, "trace_forgetting": 1}


def model(world):
    return extended(world).fixing(NO_TRACES | {"forgetting": 0})
