"""An ideal observer of offers, in the ultimatum game (Xiang, Lohrenz and Montague, 2013).

The norm is the mean of the offers so far, this one included, and of four imagined ones of half the
`stake`. That is 20 unless a column gives it. Option 1 is to accept.

    P(accept) = logistic(beta (offer - envy max(norm - offer, 0) - guilt max(offer - norm, 0)))
"""

import numpy as np

from windvane.models import Parameter, Rival

IMAGINED = 4


def norm_bayes(trial, shift, seen, envy, guilt, beta, offer, norm, prediction_error, stake=20.0):
    prediction_error[0] = offer - stake / 2 - shift[0]
    seen[0] += 1
    shift[0] += prediction_error[0] / (IMAGINED + seen[0])
    norm[0] = stake / 2 + shift[0]
    unfairness = envy * max(norm[0] - offer, 0.0) + guilt * max(offer - norm[0], 0.0)
    trial.choose(np.array([0.0, beta * (offer - unfairness)]))


model = Rival(
    norm_bayes,
    {"envy": Parameter(0, 20, 2), "guilt": Parameter(0, 10, 0.3), "beta": Parameter(0, 10, 0.7)},
    {"shift": [0], "seen": [0]},
    regressors={"norm": 1, "prediction_error": 1},
)
