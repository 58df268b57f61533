"""Exponential discounting of delayed rewards (Samuelson, 1937).

    V = amount exp(-rate delay),   P(later) = logistic(beta (V[later] - V[sooner]))

Option 1 is the later one. The prior of the rate is for delays in days.
"""

import numpy as np

from windvane.models import Parameter, Rival


def exponential(trial, rate, beta, amount_sooner, delay_sooner, amount_later, delay_later, value):
    delays = np.array([delay_sooner, delay_later])
    value[0] = np.array([amount_sooner, amount_later]) * np.exp(-rate * delays)
    trial.choose(beta * value[0])


model = Rival(
    exponential,
    {"rate": Parameter(0, 10, 0.01, 2), "beta": Parameter(0, 50, 0.5)},
    regressors={"value": "options"},
    ranges=dict.fromkeys(["delay_sooner", "delay_later"], (0, np.inf)),
)
