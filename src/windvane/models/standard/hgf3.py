"""The binary hierarchical Gaussian filter with three levels (Mathys and colleagues, 2011).

As `hgf2`, but the tendency takes steps of the variance exp(kappa m3 + omega). The volatility's mean
m3 and its variance v3 start at 1, and it takes steps of the variance exp(omega_3). With V the
tendency's variance before the input, w the step's share of V, and its mean moved by d to leave v,

    error = (v + d^2) / V - 1
    1 / v3 += kappa^2 w (w + (2w - 1) error) / 2,   m3 += v3 kappa w error / 2

Where that leaves no positive precision, the filter breaks down, which rules those parameters out.
`kappa` is fixed at 1, since choices cannot tell it from the scale of the third level.
"""

import math

from scipy.special import expit

from windvane.models import Parameter, Rival


def hgf3(trial, mean, variance, volatility, volatility_variance, omega, omega_3, kappa, zeta):
    choice = trial.choose([0.0, zeta * mean[0]])
    step = math.exp(kappa * volatility[0] + omega)
    variance += step
    volatility_variance += math.exp(omega_3)
    if not trial.feedback:
        return
    u, p, before = trial.reward if choice else 1 - trial.reward, expit(mean[0]), variance[0]
    variance[0] = 1 / (1 / before + p * (1 - p))
    moved, share = variance[0] * (u - p), step / before
    error = (variance[0] + moved**2) / before - 1
    gained = kappa**2 * share * (share + (2 * share - 1) * error) / 2
    precision = 1 / volatility_variance[0] + gained
    mean += moved if precision > 0 else math.nan
    volatility_variance[0] = 1 / precision
    volatility += kappa * share * error / (2 * precision)


model = Rival(
    hgf3,
    {
        "omega": Parameter(-10, 2, -4, 0.8),
        "omega_3": Parameter(-10, 2, -6, 0.8),
        "kappa": Parameter(0, 3, 1, 1),
        "zeta": Parameter(0, 50, 2, 1.2),
    },
    {"mean": [0], "variance": [1], "volatility": [1], "volatility_variance": [1]},
).fixing({"kappa": 1})
