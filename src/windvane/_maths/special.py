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


@inline
def digamma_over_log(x: float) -> float:
    """psi(x + 1) - ln x for x > 0, to about 1e-14, with one logarithm and no branch.

    Eight steps of the recurrence are taken in pairs, since (x + k)(x + 9 - k) = t + k (9 - k). The
    asymptotic series is that of psi(y + 1/2), which has only even powers.
    """
    x = min(x, 1e25)  # the result is 0 by then, and the products stay finite
    y, t = x + 8.5, x * (x + 9.0)
    first, second = (t + 8.0) * (t + 14.0), (t + 18.0) * (t + 20.0)
    steps = (2.0 * x + 9.0) * ((2.0 * t + 22.0) * second + (2.0 * t + 38.0) * first)
    below = first * second
    inverse = 1.0 / (x * y * below)  # one division serves for three
    per_y = inverse * x * below
    z = per_y * per_y
    tail = 127 / 30720 - z * (511 / 67584 - z * (1414477 / 67092480 - z * (8191 / 98304)))
    series = z * (1 / 24 - z * (7 / 960 - z * (31 / 8064 - z * tail)))
    return math.log(inverse * below * y * y) + series - steps * (inverse * x * y)
