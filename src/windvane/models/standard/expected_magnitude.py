"""A learned chance times a magnitude that is shown (Browning and colleagues, 2015).

One of two options carries the outcome, and `hit` says which, whatever was chosen. Their magnitudes
are on a scale of about 1, and negative for shocks. The belief in option 1, p, starts at 1/2.

    q = 1/2 + sharpness (p - 1/2), kept from 0 to 1,   p += alpha (hit - p)
    P(option 1) = logistic(beta (q magnitude1 - (1 - q) magnitude0))
"""

import numpy as np

from windvane.models import Parameter, Rival


def expected_magnitude(
    trial, belief, alpha, sharpness, beta, magnitude0, magnitude1, hit, prediction_error, value
):
    weight = min(max(0.5 + sharpness * (belief[0] - 0.5), 0.0), 1.0)
    value[0] = np.array([(1 - weight) * magnitude0, weight * magnitude1])
    trial.choose(beta * value[0])
    prediction_error[0] = hit - belief[0]
    belief[0] += alpha * prediction_error[0]


model = Rival(
    expected_magnitude,
    {
        "alpha": Parameter(0, 1, 0.25),
        "sharpness": Parameter(0, 10, 1, 1),
        "beta": Parameter(0, 200, 8, 1.2),
    },
    {"belief": [0.5]},
    regressors={"prediction_error": 1, "value": "options"},
    ranges={"hit": (0, 1)},
)
