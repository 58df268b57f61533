"""The two-step task's `active-inference` model as one compiled loop, sharing no code with windvane.

It is the yardstick for the engine's speed, and the oracle for its likelihood.
"""

import math

import numba
import numpy as np

PARAMETERS = [
    "forgetting", "habit_strength", "habit_forgetting", "habit_weight_2", "precision_1",
    "precision_2", "optimism",
]  # fmt: skip


@numba.njit(inline="always")
def _log_choice(advantage: float, choice: int) -> float:
    """ln P(choice) under a softmax, given how far option 1's logit lies above option 0's."""
    against = -advantage if choice else advantage
    return -max(against, 0.0) - math.log(1.0 + math.exp(-abs(against)))


@numba.njit(error_model="numpy")
def negative_log_likelihoods(batch: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """For `batch[vector, parameter]` and `trials[trial, (choice1, state, choice2, reward)]`."""
    results = np.zeros(len(batch))
    counts, habits, chance = np.zeros((2, 2, 2)), np.zeros((3, 2)), np.zeros((2, 2))
    for v in range(len(batch)):
        forgetting, strength, habit_forgetting, weight, first, second, optimism = batch[v]
        counts[:], habits[:] = 0.0, 0.0
        for t in range(len(trials)):
            a, z, c, reward = trials[t, 0], trials[t, 1], trials[t, 2], trials[t, 3]
            for i in range(2):
                for j in range(2):
                    seen = counts[i, j, 0] + counts[i, j, 1]
                    chance[i, j] = (counts[i, j, 1] + 2 * optimism) / (seen + 2)
            gap = 0.4 * (max(chance[1, 0], chance[1, 1]) - max(chance[0, 0], chance[0, 1]))
            habit = math.log((1 + habits[2, 1]) / (1 + habits[2, 0]))
            results[v] -= _log_choice(habit + first * gap, a)
            habit = weight * math.log((1 + habits[z, 1]) / (1 + habits[z, 0]))
            results[v] -= _log_choice(habit + second * (chance[z, 1] - chance[z, 0]), c)
            for j in range(2):
                for i in range(2):
                    counts[i, j, 0] *= 1 - forgetting
                    counts[i, j, 1] *= 1 - forgetting
                for i in range(3):
                    habits[i, j] *= 1 - habit_forgetting
            counts[z, c, reward] += 1
            habits[2, a] += strength
            habits[z, c] += strength
    return results
