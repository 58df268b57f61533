"""Offers judged against a norm that follows them, in the ultimatum game (Gu and colleagues, 2015).

The norm starts at half the `stake`, which is 20 unless a column gives it. Option 1 is to accept.

    P(accept) = logistic(beta (offer - envy max(norm - offer, 0))),   norm += alpha (offer - norm)
"""

import numpy as np

from windvane.models import Parameter, Rival


def norm_delta(trial, shift, alpha, envy, beta, offer, norm, prediction_error, stake=20.0):
    norm[0] = stake / 2 + shift[0]
    prediction_error[0] = offer - norm[0]
    trial.choose(np.array([0.0, beta * (offer - envy * max(norm[0] - offer, 0.0))]))
    shift[0] += alpha * prediction_error[0]


model = Rival(
    norm_delta,
    {"alpha": Parameter(0, 1, 0.1), "envy": Parameter(0, 20, 2), "beta": Parameter(0, 10, 0.7)},
    {"shift": [0]},
    regressors={"norm": 1, "prediction_error": 1},
)
