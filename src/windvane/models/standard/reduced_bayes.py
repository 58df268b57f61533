"""Predicting a mean that now and then jumps (Bruckner, Nassar, Li and Eppinger, 2020).

The `response` is a prediction in whole numbers, on a line of some `width`. An outcome follows, with
the standard deviation `noise`. With e its error, h the hazard, s the sensitivity, u the
overconfidence, and at first v = 100 and tau = 1/2,

    omega = h width^-s / (h width^-s + (1 - h) N(e; 0, noise^2 + v)^s)
    update = (omega + tau - omega tau) e
    v = (omega noise^2 + (1 - omega) tau noise^2 + omega (1 - omega) (e (1 - tau))^2) / exp(u)
    tau = v / (v + noise^2)

Where `visible` is 1, the `mean` is merged in with a variance of 1, before v is updated. The next
prediction stays put with the chance expit(-steepness (|update| - threshold)). Otherwise it moves by
the update, with the standard deviation motor_sd + update_sd |update|, and may happen to stay put
too. Leave each block's first prediction unscored: nothing precedes it, so it counts as uniform.
"""

import math

from scipy.special import expit

from windvane import Error
from windvane.models import Parameter, Rival

FLOOR = 1e-12  # so that one slip of the hand cannot decide a fit


def log_normal(x, variance):
    return -(x**2 / variance + math.log(2 * math.pi * variance)) / 2


def reduced_bayes(
    trial, last, update, variance, rate, hazard, sensitivity, overconfidence, motor_sd, update_sd,
    threshold, steepness, response, noise, visible=0, mean=math.nan, width=300.0,
):  # fmt: skip
    stays = expit(steepness * (threshold - abs(update[0])))
    step, sd = response - last[0], motor_sd + update_sd * abs(update[0])
    chance = stays * (step == 0) + (1 - stays) * math.exp(log_normal(step - update[0], sd**2))
    trial.score(math.log(1 / width if trial.first else chance + FLOOR))
    last[0], update[0] = response, 0.0
    if not trial.feedback:
        return
    error, v, tau = trial.gain - trial.loss - response, variance[0], rate[0]
    usual = math.exp(sensitivity * (log_normal(error, noise**2 + v) + math.log(width)))
    omega = hazard / (hazard + (1 - hazard) * usual)
    update[0] = (omega + tau - omega * tau) * error
    if visible:
        if not mean < math.inf:
            raise Error("A visible mean is not given. Name its column with --derive mean=NAME")
        update[0] = (update[0] + v * (mean - response)) / (1 + v)
        tau = v / (v + (1 + v) * noise**2)
    v = (omega + (1 - omega) * tau) * noise**2 + omega * (1 - omega) * (error * (1 - tau)) ** 2
    variance[0] = v / math.exp(overconfidence)
    rate[0] = variance[0] / (variance[0] + noise**2)


model = Rival(
    reduced_bayes,
    {
        "hazard": Parameter(0.001, 0.999, 0.4),
        "sensitivity": Parameter(0, 1, 0.3),
        "overconfidence": Parameter(-2, 15, 5),
        "motor_sd": Parameter(0.5, 30, 4, 1),
        "update_sd": Parameter(0, 1, 0.2, 1),
        "threshold": Parameter(-30, 30, 4),
        "steepness": Parameter(0, 1.5, 0.2),
    },
    {"last": [0], "update": [0], "variance": [100], "rate": [0.5]},
    ranges={"noise": (1e-9, math.inf), "visible": (0, 1)},
)
