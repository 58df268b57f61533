"""The utility that other people's choices confer on a gamble (Chung and colleagues, 2015).

Both gambles pay their high amount with the chance `p_gamble`. Option 0 is the safe one. `peers` is
-1 if the others all chose that, 1 if they all chose the risky one, and otherwise 0.

    V = p_gamble high^shape + (1 - p_gamble) low^shape + conferred [the others all chose it]
    P = softmax(beta V)
"""

import numpy as np

from windvane.models import Parameter, Rival


def conferred_utility(
    trial, shape, conferred, beta, p_gamble, safe_high, safe_low, risky_high, risky_low, peers,
    value,
):  # fmt: skip
    high, low = np.array([safe_high, risky_high]), np.array([safe_low, risky_low])
    value[0] = p_gamble * high**shape + (1 - p_gamble) * low**shape
    if peers != 0:
        value[0, int(peers > 0)] += conferred
    trial.choose(beta * value[0])


model = Rival(
    conferred_utility,
    {
        "shape": Parameter(0.01, 2, 0.7, 0.8),
        "conferred": Parameter(-50, 50, 0, 0.08),
        "beta": Parameter(0, 100, 1),
    },
    regressors={"value": "options"},
    ranges={"p_gamble": (0, 1), "peers": (-1, 1)}
    | dict.fromkeys(["safe_high", "safe_low", "risky_high", "risky_low"], (0, np.inf)),
)
