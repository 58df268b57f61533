"""Scalar functions that Numba lacks."""

import math

from windvane._jit import inline, kernel
from windvane._jit.lanes import any_nonzero, any_positive, where_positive

EPSILON = 2.0**-52
TINY = 1e-300


@inline
def safe_log(x: float) -> float:
    """ln x, stopping at ln 1e-300 = -690.8, so that zero stays finite."""
    return math.log(max(TINY, x))


@inline
def exp_of_gap(gap: float) -> float:
    """exp(gap), for one that is often 0."""
    return math.exp(gap) if any_nonzero(gap) else 1.0


@kernel
def digamma(x: float) -> float:
    """psi(x) for x > 0, to about 1e-15: the recurrence up to 10, then the asymptotic series."""
    above, below = 0.0, 1.0  # the sum of the 1 / x so far, as a fraction
    while any_positive(10.0 - x):
        short = 10.0 - x
        above = where_positive(short, above * x + below, above)
        below = where_positive(short, below * x, below)
        x = where_positive(short, x + 1.0, x)
    shift = -above / below
    z = 1.0 / (x * x)
    tail = 1 / 240 - z * (1 / 132 - z * (691 / 32760 - z / 12))
    return shift + math.log(x) - 0.5 / x - z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z * tail)))
