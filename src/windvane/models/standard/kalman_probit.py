"""Gershman's (2018) hybrid of directed and random exploration, for two options that pay amounts.

The filter is `kalman`'s, but its means stay put, and their variance is ten times that of the noise.
The first option is taken with the probability

    Phi(bonus (sqrt(v0) - sqrt(v1)) + beta (m0 - m1) / sqrt(v0 + v1))
"""

import math

import numpy as np

from windvane.models import Parameter, Rival
from windvane.models.filter_settings import filter_settings
from windvane.models.standard.kalman import BONUS, REGRESSORS, observe


def log_phi(z):
    if z < -30:  # where erfc would underflow, the tail's leading term serves
        return -z * z / 2 - math.log(-z * math.sqrt(2 * math.pi))
    return math.log(math.erfc(-z / math.sqrt(2)) / 2)


def kalman_probit(
    trial, shifts, growths, beta, bonus, spread, centre, prediction_error, value, variance,
    unchosen=0, forgone_reward=np.nan,
):  # fmt: skip
    value[0], variance[0] = centre + shifts, spread + growths
    sd = np.sqrt(variance[0])
    z = bonus * (sd[0] - sd[1]) + beta * (shifts[0] - shifts[1]) / math.sqrt(variance[0].sum())
    choice = trial.choose(np.array([log_phi(z), log_phi(-z)]))
    prediction_error[0] = observe(
        choice, trial.reward, shifts, growths, spread, spread / 10, centre
    )
    observe(unchosen, forgone_reward, shifts, growths, spread, spread / 10, centre)


model = Rival(
    kalman_probit,
    {"beta": Parameter(0, 10, 0.7, 1), "bonus": BONUS},
    {"shifts": 0, "growths": 0},
    regressors=REGRESSORS,
    derive=filter_settings,
)
