"""Lanes in place of floats: all that a function may do with a number, for `_jit.lockstep`.

A comparison gives one truth for all the lanes, or raises `DivergedError` if they disagree.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_cast

from windvane._jit.backend.elementary import (
    full_exp,
    full_log,
    larger,
    library_call,
    reals,
    smaller,
)
from windvane._jit.backend.lanes import LANES, define
from windvane._jit.lanes import WIDTH
from windvane._jit.machine import DivergedError

_MASK = ir.IntType(WIDTH)


def _agreed(context: Any, builder: Any, truths: Any) -> Any:
    mask = builder.bitcast(truths, _MASK)
    mixed = builder.icmp_unsigned(">", builder.add(mask, _MASK(1)), _MASK(1))
    with cgutils.if_unlikely(builder, mixed):
        context.call_conv.return_user_exc(builder, DivergedError)
    return cgutils.is_not_null(builder, mask)


def _define_comparison(symbol: str, function: Any) -> None:
    def compare(context: Any, builder: Any, left: Any, right: Any) -> Any:
        test = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return _agreed(context, builder, test(symbol, left, right))

    define(function, 2, compare, types.boolean)


for _symbol, _name in zip(
    ["<", "<=", ">", ">=", "==", "!="], ["lt", "le", "gt", "ge", "eq", "ne"], strict=True
):
    _define_comparison(_symbol, getattr(operator, _name))


@lower_cast(LANES, types.Boolean)
def _truth(context: Any, builder: Any, _: Any, __: Any, x: Any) -> Any:
    return _agreed(context, builder, builder.fcmp_unordered("!=", x, reals(0.0)))


def _library(name: str) -> Callable[..., Any]:
    return lambda _, builder, *values: library_call(name, builder, *values)


define(float, 1, lambda _, builder, x: x)
define(bool, 1, lambda context, builder, x: _truth(context, builder, None, None, x), types.boolean)
define(operator.neg, 1, lambda _, builder, x: builder.fneg(x))
define(abs, 1, _library("fabs"))
define(math.sqrt, 1, _library("sqrt"))
define(math.erfc, 1, _library("erfc"))
define(math.lgamma, 1, _library("lgamma"))
define(operator.pow, 2, _library("pow"))
define(math.exp, 1, lambda _, builder, x: full_exp(builder, x))
define(math.log, 1, lambda _, builder, x: full_log(builder, x))
define(max, 2, lambda _, builder, left, right: larger(builder, right, left))
define(min, 2, lambda _, builder, left, right: smaller(builder, right, left))
