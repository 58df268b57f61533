"""Ambiguity as a cut in the chance of winning (Levy and colleagues, 2010).

The variable lottery, option 1, has the chance `prob`, of which the share `ambig` is hidden. The
fixed one has the chance `prob_fix`, which is a half unless a column gives it.

    V[variable] = (prob - aversion ambig / 2) reward_var^shape
    V[fixed] = prob_fix reward_fix^shape,   P = softmax(beta V)
"""

import numpy as np

from windvane.models import Parameter, Rival


def ambiguity_linear(
    trial, shape, aversion, beta, prob, ambig, reward_var, reward_fix, value, prob_fix=0.5
):
    value[0, 0] = prob_fix * reward_fix**shape
    value[0, 1] = (prob - aversion * ambig / 2) * reward_var**shape
    trial.choose(beta * value[0])


model = Rival(
    ambiguity_linear,
    {
        "shape": Parameter(0.01, 2, 0.7, 0.8),
        "aversion": Parameter(-3, 3, 0.3, 0.5),
        "beta": Parameter(0, 100, 1, 2),
    },
    regressors={"value": "options"},
    ranges=dict.fromkeys(["prob", "ambig", "prob_fix"], (0, 1))
    | dict.fromkeys(["reward_var", "reward_fix"], (0, np.inf)),
)
