"""Learned chances beside shown magnitudes, added up (Gagne, Zika, Dayan and Bishop, 2020).

Just one of two options carries the outcome in a trial, so a loss shows that the other did. p is the
belief that it is the second, and k a trace of choosing that one. Both start at 1/2. The columns
`magnitude0` and `magnitude1` are on a scale of about 1, and D is the second less the first.

    logit P(second) = beta (mix (2p - 1) + (1 - mix) sign(D) |D|^curvature) + stickiness (2k - 1)
    p += alpha ([the second carried it] - p),   k += trace_forgetting ([chose the second] - k)

A `forced` choice teaches p, but leaves no trace.
"""

import numpy as np

from windvane.models import Parameter, Rival


def magnitude_mixture(
    trial, belief, trace, alpha, beta, mix, curvature, stickiness, trace_forgetting,
    magnitude0, magnitude1, forced=0,
):  # fmt: skip
    gap = magnitude1 - magnitude0
    worth = mix * (2 * belief[0] - 1) + (1 - mix) * np.sign(gap) * abs(gap) ** curvature
    choice = trial.choose([0.0, beta * worth + stickiness * (2 * trace[0] - 1)])
    if not forced:
        trace += trace_forgetting * (choice - trace)
    if trial.feedback:
        belief += alpha * ((trial.reward if choice else 1 - trial.reward) - belief)


model = Rival(
    magnitude_mixture,
    {
        "alpha": Parameter(0, 1, 0.3),
        "beta": Parameter(0, 30, 6, 1),
        "mix": Parameter(0, 1),
        "curvature": Parameter(0.1, 3, 1, 1),
        "stickiness": Parameter(-5, 5, 0.5, 0.6),
        "trace_forgetting": Parameter(0, 1, 0.3),
    },
    {"belief": [0.5], "trace": [0.5]},
    ranges=dict.fromkeys(("magnitude0", "magnitude1"), (-5, 5)),
)
