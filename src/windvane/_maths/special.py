"""Scalar functions that Numba lacks."""

import math

from windvane._jit import inline, kernel

EPSILON = 2.0**-52
TINY = 1e-300


@inline
def safe_log(x: float) -> float:
    """ln x, stopping at ln 1e-300 = -690.8, so that zero stays finite."""
    return math.log(x if x > TINY else TINY)


@kernel
def digamma(x: float) -> float:
    """psi(x) for x > 0, to about 1e-15: the recurrence up to 10, then the asymptotic series."""
    shift = 0.0
    while x < 10.0:
        shift -= 1.0 / x
        x += 1.0
    z = 1.0 / (x * x)
    tail = 1 / 240 - z * (1 / 132 - z * (691 / 32760 - z / 12))
    return shift + math.log(x) - 0.5 / x - z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z * tail)))
