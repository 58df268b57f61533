"""Whether chains have converged (Vehtari and colleagues, 2021), and whether the priors matter."""

import numpy as np

from windvane._jit import Floats, Floats2, Floats3

MAX_R_HAT, MIN_ESS = 1.01, 400
LIMITS = {"correlations": (1.05, 100)}  # of which there may be hundreds, with wide intervals
SENSITIVE = 0.05
_POWER = 1.01


def diagnose(draws: Floats3) -> tuple[Floats, Floats]:
    """The rank-normalised R-hat and effective size of each of `draws[chain, draw, quantity]`.

    The size is the lesser of the bulk's and the tails'.
    """
    from arviz_stats.base import array_stats

    if not draws.size:
        return np.zeros(0), np.zeros(0)
    by_quantity = np.moveaxis(np.asarray(draws, float), 2, 0)
    bulk = array_stats.ess(by_quantity, method="bulk")
    tails = array_stats.ess(by_quantity, method="tail", prob=(0.05, 0.95))
    return array_stats.rhat(by_quantity), np.minimum(bulk, tails)


def shortfall(r_hat: Floats, ess: Floats, table: str = "") -> Floats:
    """About how many times as many draws each quantity needs. At most 1, it has converged."""
    most, least = LIMITS.get(table, (MAX_R_HAT, MIN_ESS))
    return np.nan_to_num(np.maximum(np.sqrt((r_hat - 1).clip(0) / (most - 1)), least / ess), nan=9)


def sensitivity(draws: Floats3, log_prior: Floats2) -> Floats:
    """How far each posterior moves as the prior's power changes (Kallioinen et al. 2023)."""
    from arviz_stats.base import array_stats

    by_quantity, powers = np.moveaxis(draws, 2, 0), (1 / _POWER, _POWER)
    weights = (np.exp((power - 1) * (log_prior - log_prior.mean())) for power in powers)
    lower, upper = (np.broadcast_to(w / w.sum(), by_quantity.shape) for w in weights)
    return array_stats.power_scale_sense(by_quantity, lower, upper, *powers)
