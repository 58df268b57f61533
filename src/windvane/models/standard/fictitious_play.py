"""Weighted fictitious play in a game of two (Cheung and Friedman, 1997).

It counts the other's choices, with older ones fading, and answers what it then expects:

    P(a) = softmax(beta sum_b payoff[a, b] N[b] / sum N)
    N = (1 - forgetting) N, and then N[the other's choice] += 1

Each count starts at 1. Payoffs are divided by their range, so beta does not depend on their unit.
"""

import numpy as np

from windvane.models import Parameter, Rival
from windvane.worlds.partners import payoff_matrix


def model(world):
    payoffs = payoff_matrix(world)

    def fictitious_play(trial, counts, beta, forgetting, value):
        for option in range(trial.options):
            value[0, option] = np.sum(payoffs[option] * counts) / np.sum(counts)
        trial.choose(beta * value[0])
        if trial.outcome >= 0:
            counts *= 1 - forgetting
            counts[trial.outcome] += 1

    return Rival(
        fictitious_play,
        {"beta": Parameter(0, 50, 5, 1), "forgetting": Parameter(0, 1, 0.2)},
        {"counts": [1.0] * payoffs.shape[1]},
        regressors={"value": "options"},
    )
