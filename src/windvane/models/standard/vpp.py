"""Value plus perseverance, for the gambling task (Worthy, Pang and Byrne, 2013).

With x the net amount in hundreds, u = x^shape for a gain, and -aversion (-x)^shape for a loss:

    P = softmax((3^consistency - 1) (weight V + (1 - weight) S)),   V[chosen] += alpha (u - V)
    S *= keep for every deck, then S[chosen] += after_loss if x < 0, and otherwise after_win
"""

import numpy as np

from windvane.models import Parameter, Rival


def vpp(
    trial, values, perseverance, alpha, shape, aversion, beta, after_win, after_loss, keep, weight,
    amount_unit=100.0,
):  # fmt: skip
    deck = trial.choose(beta * (weight * values + (1 - weight) * perseverance))
    perseverance *= keep
    if trial.feedback:
        net = (trial.gain - trial.loss) / amount_unit
        utility = np.sign(net) * abs(net) ** shape * (aversion if net < 0 else 1.0)
        values[deck] += alpha * (utility - values[deck])
        perseverance[deck] += after_loss if net < 0 else after_win


model = Rival(
    vpp,
    {
        "alpha": Parameter(0, 1, 0.2),
        "shape": Parameter(0, 2, 0.5),
        "aversion": Parameter(0, 10, 1),
        "consistency": Parameter(0, 5, 1.2, 1),
        "after_win": Parameter(-10, 10, 0, 0.2),
        "after_loss": Parameter(-10, 10, 0, 0.2),
        "keep": Parameter(0, 1, 0.5),
        "weight": Parameter(0, 1, 0.6),
    },
    {"values": 0, "perseverance": 0},
    links={"beta": lambda consistency: 3.0**consistency - 1},
)
