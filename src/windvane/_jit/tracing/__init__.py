"""Compiling a short function of small arrays, such as a model of one trial, straight to LLVM.

Numba allocates for `beta * values`, has no arrays of lanes, and takes seconds. Here the function's
source is stepped through once, with the sizes of its arrays known. What depends on no data is
worked out on the spot, and the rest is emitted as code: once for floats, and once for lanes. Where
lanes disagree at a branch, both sides run under a mask. What needs more is left to Numba.
"""

from windvane._jit.tracing.binding import TracedFunction

__all__ = ["TracedFunction"]
