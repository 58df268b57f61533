"""Prospect theory, for an even gamble against a sure amount (Sokol-Hessner and colleagues, 2009).

With u(x) = x^shape for a gain, and -aversion (-x)^shape for a loss:

    P(gamble) = logistic(beta ((u(gain) + u(-|loss|)) / 2 - u(cert)))

Option 1 is the gamble. A sure loss is a negative `cert`.
"""

import numpy as np

from windvane.errors import Error
from windvane.models import Parameter, Rival
from windvane.models.columns import numbers_in


def utility(amount, shape, aversion):
    return np.sign(amount) * abs(amount) ** shape * (aversion if amount < 0 else 1.0)


def prospect(trial, shape, aversion, beta, gain, loss, cert, value):
    gamble = (utility(gain, shape, aversion) + utility(-abs(loss), shape, aversion)) / 2
    value[0] = np.array([utility(cert, shape, aversion), gamble])
    trial.choose(beta * value[0])


def check_signs(trials):
    """Some tables give a sure loss by its size. This derives no column."""
    gain, cert = (numbers_in(trials, name, "argument of prospect:") for name in ("gain", "cert"))
    if (odd := trials.made & (gain == 0) & (cert > 0)).any():
        raise Error(
            f"{trials.place(odd)}: a gamble that can only lose stands against a sure gain. If that "
            'is a sure loss, add --derive "cert=-cert if gain==0 else cert". If it is not, leave '
            "such trials out with --where gain!=0"
        )
    return {}


model = Rival(
    prospect,
    {
        "shape": Parameter(0, 2, 0.9, 0.8),
        "aversion": Parameter(0, 10, 1.5, 0.8),
        "beta": Parameter(0, 50, 1, 2),
    },
    regressors={"value": "options"},
    derive=check_signs,
    ranges={"gain": (0, np.inf)},
)
