"""Discounting with a constant sensitivity to time (Ebert and Prelec, 2007).

    V = amount exp(-(rate delay)^sensitivity),   P(later) = logistic(beta (V[later] - V[sooner]))

Option 1 is the later one. The prior of the rate is for delays in days.
"""

import numpy as np

from windvane.models import Parameter, Rival


def constant_sensitivity(
    trial, rate, sensitivity, beta, amount_sooner, delay_sooner, amount_later, delay_later, value
):
    felt = (rate * np.array([delay_sooner, delay_later])) ** sensitivity
    value[0] = np.array([amount_sooner, amount_later]) * np.exp(-felt)
    trial.choose(beta * value[0])


model = Rival(
    constant_sensitivity,
    {
        "rate": Parameter(0, 10, 0.01, 2),
        "sensitivity": Parameter(0.01, 10, 0.7, 0.8),
        "beta": Parameter(0, 50, 0.5),
    },
    regressors={"value": "options"},
    ranges=dict.fromkeys(["delay_sooner", "delay_later"], (0, np.inf)),
)
