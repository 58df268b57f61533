"""Prospect valence learning with decay, for the gambling task (Ahn and colleagues, 2008).

With x the net amount in hundreds, u = x^shape for a gain, and -aversion (-x)^shape for a loss:

    P = softmax((3^consistency - 1) V),   V *= keep for every deck, then V[chosen] += u
"""

import numpy as np

from windvane.models import Parameter, Rival


def pvl_decay(trial, values, keep, shape, aversion, beta, amount_unit=100.0):
    deck = trial.choose(beta * values)
    values *= keep
    if trial.feedback:
        net = (trial.gain - trial.loss) / amount_unit
        values[deck] += np.sign(net) * abs(net) ** shape * (aversion if net < 0 else 1.0)


model = Rival(
    pvl_decay,
    {
        "keep": Parameter(0, 1, 0.6),
        "shape": Parameter(0, 2, 0.5),
        "aversion": Parameter(0, 10, 1),
        "consistency": Parameter(0, 5, 0.6, 1),
    },
    {"values": 0},
    links={"beta": lambda consistency: 3.0**consistency - 1},
)
