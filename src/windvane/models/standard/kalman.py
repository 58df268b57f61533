"""A Kalman filter, the standard model of a bandit that pays amounts (Daw and colleagues, 2006).

Each option's mean m has the variance v. With r the reward from 0 to 1,

    P = softmax(beta m + bonus sqrt(v) + stickiness [last])
    seen:    k = v / (v + noise),   m += k (r - m),   v *= 1 - k
    all:     m = centre + pull (m - centre),   v = pull^2 v + drift

The reward that is seen is the chosen option's, and any forgone one.
The filter's settings are the task's: those that best predict the outcomes that a person got.
"""

import numpy as np

from windvane.models import Parameter, Rival
from windvane.models.filter_settings import filter_settings


def observe(option, reward, shifts, growths, spread, noise, centre):
    """The state is m - centre and v - spread, which start at 0. Returns the prediction error."""
    error, variance = reward - centre - shifts[option], spread + growths[option]
    if not np.isnan(reward):
        gain = variance / (variance + noise)
        shifts[option] += gain * error
        growths[option] -= gain * variance
    return error


def kalman(
    trial, shifts, growths, last, beta, bonus, stickiness, spread, noise, drift, pull, centre,
    prediction_error, value, variance, unchosen=0, forgone_reward=np.nan,
):  # fmt: skip
    value[0], variance[0] = centre + shifts, spread + growths
    choice = trial.choose(beta * value[0] + bonus * np.sqrt(variance[0]) + stickiness * last)
    prediction_error[0] = observe(choice, trial.reward, shifts, growths, spread, noise, centre)
    observe(unchosen, forgone_reward, shifts, growths, spread, noise, centre)
    shifts *= pull
    growths[:] = pull**2 * (spread + growths) + drift - spread
    last[:] = 0
    last[choice] = 1


BONUS = Parameter(-200, 200, 0, 0.1)
REGRESSORS = {"prediction_error": 1, "value": "options", "variance": "options"}

model = Rival(
    kalman,
    {"beta": Parameter(0, 100, 10, 1), "bonus": BONUS, "stickiness": Parameter(-10, 10, 1, 0.3)},
    {"shifts": 0, "growths": 0, "last": 0},
    regressors=REGRESSORS,
    derive=filter_settings,
)
