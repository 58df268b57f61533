"""The code of the builtins in `_jit.lanes`, which documents them.

Each takes the types of its arguments, and returns a signature and what generates the code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from windvane._jit.backend.elementary import (
    FUSED,
    REALS,
    exponent_of,
    exponential,
    larger,
    logarithm,
    ratio_of,
    series_of,
    spread,
)
from windvane._jit.lanes import WIDTH

_NUMBERS = (types.Float, types.Integer, types.Boolean)


class _LanesType(types.Type):
    """A number turns into lanes wherever it meets them."""

    bitwidth = 64 * WIDTH

    def unify(self, _: Any, other: Any) -> Any:
        return self if isinstance(other, _NUMBERS) else None

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _NUMBERS) else None


LANES = _LanesType("windvane.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, REALS)


def _from_number(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return spread(builder, context.cast(builder, value, kind, types.float64))


for _number in (*_NUMBERS, types.IntegerLiteral, types.BooleanLiteral):
    lower_cast(_number, LANES)(_from_number)


def define(function: Any, count: int, build: Callable[..., Any], result: Any = LANES) -> None:
    """Let a function take lanes, or lanes and numbers, by `build(context, builder, *lanes)`."""

    class Template(AbstractTemplate):
        def generic(self, given: Any, _: Any) -> Any:
            fits = all(kind == LANES or isinstance(kind, _NUMBERS) for kind in given)
            return (
                result(*[LANES] * count)
                if fits and len(given) == count and LANES in given
                else None
            )

    infer_global(function)(Template)
    lower_builtin(function, *[LANES] * count)(
        lambda context, builder, _, values: build(context, builder, *values)
    )


def _define_operator(instruction: str, *operators: Any) -> None:
    for symbol in operators:
        define(
            symbol, 2, lambda _, builder, *pair: getattr(builder, instruction)(*pair, flags=FUSED)
        )


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)


def _row_pointer(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    data = context.make_array(call.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, REALS.as_pointer()), [arguments[1]])


def load(array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, call, arguments), align=8)

    return LANES(array, types.int64), generate


def load_from(array: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        data = context.make_array(call.args[0])(context, builder, arguments[0]).data
        item = builder.gep(data, [arguments[1]])
        return builder.load(builder.bitcast(item, REALS.as_pointer()), align=8)

    return LANES(array, types.int64), generate


def store(array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, call, arguments), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.int64, LANES), generate) if array.mutable else None


def _unary(result: Any, argument: Any = LANES) -> Callable[[Callable[[Any, Any], Any]], Any]:
    def define(build: Callable[[Any, Any], Any]) -> Any:
        def typer(value: Any) -> Any:
            return result(argument), lambda _, builder, __, values: build(builder, values[0])

        return typer

    return define


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (WIDTH >> shift for shift in range(1, WIDTH.bit_length())):
        partners = ir.Constant(
            ir.VectorType(ir.IntType(32), WIDTH), [i ^ half for i in range(WIDTH)]
        )
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, ir.IntType(32)(0))


@_unary(LANES, types.float64)
def splat(builder: Any, value: Any) -> Any:
    return spread(builder, value)


def maximum(left: Any, right: Any) -> Any:
    return LANES(LANES, LANES), lambda _, builder, __, values: larger(builder, *values)


def _common(*given: Any) -> Any:
    return LANES if LANES in given else types.float64


def _zero_like(value: Any) -> Any:
    return ir.Constant(value.type, None)


def where_positive(*given: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(
            builder.fcmp_ordered(">", values[0], _zero_like(values[0])), *values[1:]
        )

    return _common(*given)(*[_common(*given)] * 3), generate


def _in_any_lane(test: Callable[[Any, Any], Any]) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        truths = test(builder, values[0])
        bits = builder.bitcast(truths, ir.IntType(getattr(truths.type, "count", 1)))
        return cgutils.is_not_null(builder, bits)

    return lambda given: (types.boolean(_common(given)), generate)


any_positive = _in_any_lane(lambda builder, x: builder.fcmp_ordered(">", x, _zero_like(x)))
any_nonzero = _in_any_lane(lambda builder, x: builder.fcmp_unordered("!=", x, _zero_like(x)))


def first_lane(given: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return (
            builder.extract_element(values[0], ir.IntType(32)(0)) if given == LANES else values[0]
        )

    return types.float64(_common(given)), generate


def per_row(array: Any) -> Any:
    count = ir.IntType(64)(1 if array.dtype == LANES else WIDTH)
    return types.int64(array), lambda *_: count


@_unary(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, builder.fadd)


@_unary(types.float64)
def largest(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, lambda left, right: larger(builder, left, right))


_exponent, _ratio, _series, log, exp = map(
    _unary(LANES), (exponent_of, ratio_of, series_of, logarithm, exponential)
)
