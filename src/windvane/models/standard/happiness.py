"""Momentary happiness, from recent rewards and expectations (Rutledge and colleagues, 2014).

A trial's rating is given before its choice. If the sure amount is then taken, C is that `outcome`.
If the gamble is, E = (gain - |loss|) / 2 and D = outcome - E. Amounts are in hundreds. Over the
earlier trials, of which the last has the age 0:

    rating ~ Normal(baseline + sum of persistence^age (certain C + expected E + surprise D), sd^2)
"""

import numpy as np

from windvane.models import Parameter, Rival


def happiness(
    trial, sums, baseline, certain, expected, surprise, persistence, sd, gamble, gain, loss,
    outcome, amount_unit=100.0,
):  # fmt: skip
    trial.respond(baseline + np.sum(np.array([certain, expected, surprise]) * sums), sd)
    sums *= persistence
    if gamble:
        mean = (gain - abs(loss)) / 2
        sums[1] += mean / amount_unit
        sums[2] += (outcome - mean) / amount_unit
    else:
        sums[0] += outcome / amount_unit


WEIGHT = Parameter(-200, 200, 0, 0.1)  # wide, as ratings may be z-scores or run to 100

model = Rival(
    happiness,
    {
        "baseline": Parameter(-200, 200, 0, 0.5),
        "certain": WEIGHT,
        "expected": WEIGHT,
        "surprise": WEIGHT,
        "persistence": Parameter(0, 1, 0.6),
        "sd": Parameter(0.01, 100, 2, 2),
    },
    {"sums": [0, 0, 0]},
)
