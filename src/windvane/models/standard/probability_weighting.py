"""Prospect theory for two described gambles, with the weights of Prelec (1998).

Each gamble pays `high` with its `chance`, and otherwise `low`. With u(x) = x^shape for a gain, and
-aversion (-x)^shape for a loss:

    w(p) = exp(-(-ln p)^weighting),   V = w(chance) u(high) + w(1 - chance) u(low)
    P = softmax(beta V)
"""

import numpy as np

from windvane.models import Parameter, Rival


def weighted(chance, amount, weighting, shape, aversion):
    weight = np.exp(-((-np.log(chance)) ** weighting)) if 0 < chance < 1 else 1.0 * chance
    return weight * np.sign(amount) * abs(amount) ** shape * (aversion if amount < 0 else 1.0)


def worth(chance, high, low, weighting, shape, aversion):
    best = weighted(chance, high, weighting, shape, aversion)
    return best + weighted(1 - chance, low, weighting, shape, aversion)


def probability_weighting(
    trial, weighting, shape, aversion, beta, chance1, high1, low1, chance2, high2, low2, value
):
    value[0, 0] = worth(chance1, high1, low1, weighting, shape, aversion)
    value[0, 1] = worth(chance2, high2, low2, weighting, shape, aversion)
    trial.choose(beta * value[0])


model = Rival(
    probability_weighting,
    {
        "weighting": Parameter(0, 2, 0.7, 0.8),
        "shape": Parameter(0, 2, 0.9, 0.8),
        "aversion": Parameter(0, 10, 1.5, 0.8),
        "beta": Parameter(0, 50, 0.3, 2),
    },
    regressors={"value": "options"},
    ranges={"chance1": (0, 1), "chance2": (0, 1)},
)
