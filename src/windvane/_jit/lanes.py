"""Eight floats that are computed on at once, for putting policies on the fast axis.

An array whose last axis has length `WIDTH` is read and written a row at a time with `load` and
`store`. Lanes add, subtract, multiply and divide, with each other and with floats. The compiler
splits them over whatever vector registers the processor has. No index here is bounds-checked.

`where_positive`, `first_lane` and the two `any` tests take floats too. They let code that may run
in `lockstep` do without a branch on which its lanes would differ.
"""

import math
from typing import Any

import numpy as np

from windvane._jit.arrays import Floats, Floats2, start_of
from windvane._jit.helpers import builtin, inline

WIDTH = 8
Lanes = Any  # exists only in compiled code


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no row of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH)
    skip = -start_of(spare) // 8 % WIDTH
    return spare[skip : skip + size].reshape(shape)


@builtin
def load(array: Any, row: Any) -> Lanes:
    """The `row`-th run of `WIDTH` floats in a contiguous array."""


@builtin
def store(array: Any, row: Any, lanes: Lanes) -> None:
    """The inverse of `load`."""


@builtin
def splat(value: Any) -> Lanes:
    """The float in every lane."""


@builtin
def maximum(left: Lanes, right: Lanes) -> Lanes:
    """The larger value in each lane."""


@builtin
def where_positive(test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` in the lanes where the test is above zero, and `otherwise` in the rest."""


@builtin
def total(lanes: Lanes) -> Any:
    """Their sum."""


@builtin
def largest(lanes: Lanes) -> Any:
    """Their maximum."""


@builtin
def any_positive(lanes: Lanes) -> Any:
    """Whether some lane is above zero."""


@builtin
def any_nonzero(lanes: Lanes) -> Any:
    """Whether some lane is not zero."""


@builtin
def first_lane(lanes: Lanes) -> Any:
    """As a float, a value that is the same in every lane."""


@builtin
def per_row(array: Any) -> Any:
    """How many of an array's items make a row: `WIDTH`, or in lockstep one."""


@builtin
def exp(x: Lanes) -> Lanes:
    """For lanes up to 709, to a relative 1e-15. Below -708 it gives zero."""


@builtin
def log(x: Lanes) -> Lanes:
    """The logarithm, to 1e-15. Zero gives about -709."""


@builtin
def _exponent(x: Lanes) -> Lanes:
    """k, where x = 2^k m and m is in [1/sqrt 2, sqrt 2)."""


@builtin
def _ratio(x: Lanes) -> Lanes:
    """r = (m - 1) / (m + 1), so that ln x = k ln 2 + 2 artanh r."""


@builtin
def _series(square: Lanes) -> Lanes:
    """2 artanh(r) / r, from r^2."""


@inline
def entropy_of(chances: Floats2, count: int, scratch: Floats2) -> Lanes:
    """-sum p ln p over the first `count` rows. `scratch` has twice as many.

    The logarithm is taken in two passes. Each then fits AVX2's registers, and is short enough for
    the processor to overlap several rows. Rows that are all zero cost next to nothing.
    """
    whole, rest, kept = splat(0.0), splat(0.0), 0
    for row in range(count):
        chance = load(chances, row)
        if any_positive(chance):
            whole += chance * _exponent(chance)
            store(scratch, kept, chance)
            store(scratch, kept + 1, _ratio(chance))
            kept += 2
    for row in range(kept // 2):
        ratio = load(scratch, 2 * row + 1)
        rest += load(scratch, 2 * row) * ratio * _series(ratio * ratio)
    return whole * -math.log(2.0) - rest
