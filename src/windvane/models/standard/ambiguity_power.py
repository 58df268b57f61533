"""Ambiguity as a power of the chance of winning (Hsu and colleagues, 2005).

The variable lottery, option 1, has the chance `prob`, of which the share `ambig` is hidden. The
fixed one has the chance `prob_fix`, which is a half unless a column gives it.

    V[variable] = prob^(1 + aversion ambig) reward_var^shape
    V[fixed] = prob_fix reward_fix^shape,   P = softmax(beta V)
"""

import numpy as np

from windvane.models import Parameter, Rival


def ambiguity_power(
    trial, shape, aversion, beta, prob, ambig, reward_var, reward_fix, value, prob_fix=0.5
):
    value[0, 0] = prob_fix * reward_fix**shape
    value[0, 1] = prob ** (1 + aversion * ambig) * reward_var**shape
    trial.choose(beta * value[0])


model = Rival(
    ambiguity_power,
    {
        "shape": Parameter(0.01, 2, 0.7, 0.8),
        "aversion": Parameter(-1, 10, 0.5, 0.8),
        "beta": Parameter(0, 100, 1, 2),
    },
    regressors={"value": "options"},
    ranges=dict.fromkeys(["prob", "ambig", "prob_fix"], (0, 1))
    | dict.fromkeys(["reward_var", "reward_fix"], (0, np.inf)),
)
