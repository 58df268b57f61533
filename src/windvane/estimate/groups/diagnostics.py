"""Whether chains have converged, by the rules of Vehtari and colleagues (2021)."""

from typing import Any

import numpy as np

from windvane._jit import Floats

MAX_R_HAT, MIN_ESS = 1.01, 400


def diagnose(draws: Any) -> tuple[Floats, Floats]:
    """The rank-normalised R-hat and effective size of each of `draws[chain, draw, quantity]`.

    The size is the lesser of the bulk's and the tails'.
    """
    from arviz_stats.base import array_stats

    by_quantity = np.moveaxis(np.asarray(draws, float), 2, 0)
    bulk = array_stats.ess(by_quantity, method="bulk")
    tails = array_stats.ess(by_quantity, method="tail", prob=(0.05, 0.95))
    return array_stats.rhat(by_quantity), np.minimum(bulk, tails)


def have_converged(r_hat: Any, ess: Any) -> Any:
    """Elementwise."""
    return (r_hat <= MAX_R_HAT) & (ess >= MIN_ESS)
