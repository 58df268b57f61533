"""Small compiled helpers: special functions, vector operations and random streams."""

from windvane._maths.random import Stream, draw, normal, reseed, uniform
from windvane._maths.special import EPSILON, TINY, digamma, exp_of_gap, safe_log
from windvane._maths.vectors import (
    add_scaled,
    copy,
    dot,
    fill,
    mix_columns,
    normalise,
    padded_zeros,
    peak,
    rows_for,
    softmax,
    take_exponentials,
    take_logs,
    total,
)

__all__ = [
    "EPSILON",
    "TINY",
    "Stream",
    "add_scaled",
    "copy",
    "digamma",
    "dot",
    "draw",
    "exp_of_gap",
    "fill",
    "mix_columns",
    "normal",
    "normalise",
    "padded_zeros",
    "peak",
    "reseed",
    "rows_for",
    "safe_log",
    "softmax",
    "take_exponentials",
    "take_logs",
    "total",
    "uniform",
]
