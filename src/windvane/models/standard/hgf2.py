"""The binary hierarchical Gaussian filter with two levels (Mathys and colleagues, 2011).

The input u is 1 if the second of two options was the right one: it was chosen and won, or the first
was chosen and lost. Its tendency x is normal, with a mean that starts at 0 and a variance at 1.

    p = expit(mean),   P(second) = p^zeta / (p^zeta + (1 - p)^zeta) = expit(zeta mean)
    variance = 1 / (1 / (variance + exp(omega)) + p (1 - p)),   mean += variance (u - p)
"""

import math

from scipy.special import expit

from windvane.models import Parameter, Rival


def hgf2(trial, mean, variance, omega, zeta):
    choice = trial.choose([0.0, zeta * mean[0]])
    variance += math.exp(omega)
    if trial.feedback:
        u, p = trial.reward if choice else 1 - trial.reward, expit(mean[0])
        variance[0] = 1 / (1 / variance[0] + p * (1 - p))
        mean += variance[0] * (u - p)


model = Rival(
    hgf2,
    {"omega": Parameter(-10, 2, -3, 0.8), "zeta": Parameter(0, 50, 2, 1.2)},
    {"mean": [0], "variance": [1]},
)
