"""How pymdp keeps a logarithm finite."""

import math

from windvane._jit import inline
from windvane._maths import EPSILON

LEGACY_PAD = 1e-16


@inline
def guarded_log(x: float, legacy: bool) -> float:
    """ln max(x, 2^-52), or the legacy agent's ln(x + 1e-16)."""
    return math.log(x + LEGACY_PAD if legacy else max(x, EPSILON))
