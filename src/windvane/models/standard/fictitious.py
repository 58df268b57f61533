"""Fictitious updating, for reversal learning (Gläscher, Hampton and O'Doherty, 2009).

Of two options, the other is taken to have had the opposite outcome. With o from -1 to 1:

    P(option 1) = logistic(beta (V[1] - V[0] + bias))
    V[chosen] += alpha (o - V),   V[other] += alpha (-o - V)
"""

import numpy as np

from windvane.models import Parameter, Rival


def fictitious(trial, values, alpha, bias, beta, prediction_error, value):
    value[0] = values
    choice = trial.choose(beta * np.array([values[0], values[1] + bias]))
    if trial.feedback:
        outcome = 2 * trial.reward - 1
        prediction_error[0] = outcome - values[choice]
        values[choice] += alpha * prediction_error[0]
        values[1 - choice] += alpha * (-outcome - values[1 - choice])


model = Rival(
    fictitious,
    {
        "alpha": Parameter(0, 1, 0.3),
        "bias": Parameter(-2, 2, 0, 0.3),
        "beta": Parameter(0, 50, 2, 1),
    },
    {"values": 0},
    regressors={"prediction_error": 1, "value": "options"},
)
