"""The standard model of go/no-go learning (Guitart-Masip and colleagues, 2012).

With s the stimulus, and o the outcome: 1 or 0 where it can pay, and 0 or -1 where it can cost,

    W = Q[s, press] - Q[s, hold] + press_bias + pavlovian V[s]
    P(press) = (1 - lapse) logistic(W) + lapse / 2
    Q[s, chosen] += alpha (sensitivity o - Q),   V[s] += alpha (sensitivity o - V)

In the task `go-no-go`, stimuli with even numbers can pay, and the others can cost.
"""

import numpy as np
from scipy.special import softmax

from windvane.models import Parameter, Rival


def pavlovian(
    trial, values, worth, alpha, sensitivity, press_bias, weight, lapse, prediction_error, value,
    pavlovian,
):  # fmt: skip
    value[0], pavlovian[0] = values, worth
    chances = softmax(np.array([values[0], values[1] + press_bias + weight * worth[1]]))
    choice = trial.choose(chances=(1 - lapse) * chances + lapse / 2 + 1e-300)
    if trial.feedback:
        target = sensitivity * (trial.reward - trial.stimulus % 2)
        prediction_error[0] = target - values[choice]
        values[choice] += alpha * prediction_error[0]
        worth[1] += alpha * (target - worth[1])


model = Rival(
    pavlovian,
    {
        "alpha": Parameter(0, 1, 0.25),
        "sensitivity": Parameter(0, 100, 5, 1),
        "press_bias": Parameter(-10, 10, 0.5, 0.3),
        "pavlovian": Parameter(-5, 5, 0.2, 0.3),
        "lapse": Parameter(0, 1, 0.1),
    },
    {"values": 0, "worth": 0},
    links={"weight": "pavlovian"},
    regressors={"prediction_error": 1, "value": "options", "pavlovian": "options"},
)
