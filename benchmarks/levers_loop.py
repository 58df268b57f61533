"""The starter task's `active-inference` model as a lab would fit it: a Numba loop and L-BFGS-B."""

import math

import numba
import numpy as np
from scipy.optimize import minimize

BOUNDS = np.array([(0.0, 50.0), (0.0, 1.0), (-5.0, 5.0)])  # precision, forgetting, habit weight


@numba.njit
def negative_log_likelihood(x: np.ndarray, trials: np.ndarray) -> float:
    """For `trials[trial, (tone, lever, food)]`."""
    precision, forgetting, habit_weight = x
    counts, habits, total = np.zeros((2, 2, 2)), np.zeros((2, 2)), 0.0
    for t in range(len(trials)):
        tone, lever, food = trials[t, 0], trials[t, 1], trials[t, 2]
        heard = counts[tone]
        gap = (heard[1, 1] + 1) / (heard[1, 0] + heard[1, 1] + 2)
        gap -= (heard[0, 1] + 1) / (heard[0, 0] + heard[0, 1] + 2)
        habit = math.log((1 + habits[tone, 1]) / (1 + habits[tone, 0]))
        against = (precision * gap + habit_weight * habit) * (1 - 2 * lever)
        total += max(against, 0.0) + math.log(1.0 + math.exp(-abs(against)))
        for i in range(2):
            for j in range(2):
                habits[i, j] *= 0.7
                counts[i, j, 0] *= 1 - forgetting
                counts[i, j, 1] *= 1 - forgetting
        heard[lever, food] += 1
        habits[tone, lever] += 1
    return total


def fit(trials: np.ndarray, starts: int) -> float:
    """The least negative log-likelihood, from some random starts."""
    points = np.random.default_rng(0).uniform(*BOUNDS.T, (starts, len(BOUNDS)))
    return min(
        minimize(negative_log_likelihood, x, (trials,), "L-BFGS-B", bounds=BOUNDS).fun
        for x in points
    )
