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

from windvane._jit.backend import lanes
from windvane._jit.backend.lanes import LANES, REALS, define, reals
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


def _lane_by_lane(name: str, builder: Any, *values: Any) -> Any:
    """By the C library, unless the processor has an instruction."""
    if name in ("erfc", "lgamma"):
        kind = ir.FunctionType(REALS.element, [REALS.element])
        function, result = cgutils.get_or_insert_function(builder.module, kind, name), values[0]
        for lane in map(ir.IntType(32), range(WIDTH)):
            own = builder.call(function, [builder.extract_element(result, lane)])
            result = builder.insert_element(result, own, lane)
        return result
    kind = ir.FunctionType(REALS, [REALS] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


def _library(name: str) -> Callable[..., Any]:
    return lambda _, builder, *values: _lane_by_lane(name, builder, *values)


def _exp(_: Any, builder: Any, x: Any) -> Any:
    """The lanes' own, with the library's answers to what is too large or not a number."""
    usual = builder.fcmp_ordered("<", x, reals(709.0))
    return builder.select(usual, lanes.exponential(builder, x), builder.fmul(x, reals(math.inf)))


def _log(_: Any, builder: Any, x: Any) -> Any:
    """Likewise for subnormal numbers, zero, infinity and what is negative."""
    small = builder.fcmp_ordered("<", x, reals(2.0**-1022))
    scaled = builder.select(small, builder.fmul(x, reals(2.0**54)), x)
    shift = builder.select(small, reals(54 * math.log(2)), reals(0.0))
    result = builder.fsub(lanes.logarithm(builder, scaled), shift)
    result = builder.select(builder.fcmp_ordered("<", x, reals(math.inf)), result, x)
    edge = builder.select(
        builder.fcmp_ordered("==", x, reals(0.0)), *map(reals, (-math.inf, math.nan))
    )
    return builder.select(builder.fcmp_ordered("<=", x, reals(0.0)), edge, result)


define(float, 1, lambda _, builder, x: x)
define(bool, 1, lambda context, builder, x: _truth(context, builder, None, None, x), types.boolean)
define(operator.neg, 1, lambda _, builder, x: builder.fneg(x))
define(abs, 1, _library("fabs"))
define(math.sqrt, 1, _library("sqrt"))
define(math.erfc, 1, _library("erfc"))
define(math.lgamma, 1, _library("lgamma"))
define(operator.pow, 2, _library("pow"))
define(math.exp, 1, _exp)
define(math.log, 1, _log)
define(max, 2, lambda _, builder, left, right: lanes.larger(builder, right, left))
define(min, 2, lambda _, builder, left, right: lanes.smaller(builder, right, left))
