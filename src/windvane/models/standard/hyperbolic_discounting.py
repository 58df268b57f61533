"""Hyperbolic discounting of delayed rewards (Mazur, 1987).

    V = amount / (1 + k delay),   P(later) = logistic(beta (V[later] - V[sooner]))

Option 1 is the later one. The prior of k is for delays in days.
"""

import numpy as np

from windvane.models import Parameter, Rival


def hyperbolic(trial, k, beta, amount_sooner, delay_sooner, amount_later, delay_later, value):
    value[0] = np.array(
        [amount_sooner / (1 + k * delay_sooner), amount_later / (1 + k * delay_later)]
    )
    trial.choose(beta * value[0])


model = Rival(
    hyperbolic,
    {"k": Parameter(0, 10, 0.02, 2), "beta": Parameter(0, 50, 0.5)},
    regressors={"value": "options"},
    ranges=dict.fromkeys(["delay_sooner", "delay_later"], (0, np.inf)),
)
