"""The code of the builtins in `_jit.lanes`, which documents them.

Each takes the types of its arguments, and returns a signature and what generates the code.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from windvane._jit.lanes import WIDTH

REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSED = ("contract",)
_NUMBERS = (types.Float, types.Integer, types.Boolean)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the low bits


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


def reals(value: float) -> Any:
    return ir.Constant(REALS, [value] * WIDTH)


def _bits(value: int) -> Any:
    return ir.Constant(_BITS, [value] * WIDTH)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == REALS:
        return value
    first = builder.insert_element(reals(0.0), value, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH)
    return builder.shuffle_vector(first, first, zeros)


def _from_number(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return _spread(builder, context.cast(builder, value, kind, types.float64))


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
            symbol, 2, lambda _, builder, *pair: getattr(builder, instruction)(*pair, flags=_FUSED)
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


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (WIDTH >> shift for shift in range(1, WIDTH.bit_length())):
        partners = ir.Constant(
            ir.VectorType(ir.IntType(32), WIDTH), [i ^ half for i in range(WIDTH)]
        )
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=_FUSED), addend, flags=_FUSED)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Estrin's scheme, whose chain of dependent operations is shorter than Horner's."""
    terms = [reals(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [_multiply_add(builder, high, x, low) for low, high in pairs] + unpaired
        x = builder.fmul(x, x)
    return terms[0]


@_unary(LANES, types.float64)
def splat(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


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


def per_row(array: Any) -> Any:
    count = ir.IntType(64)(1 if array.dtype == LANES else WIDTH)
    return types.int64(array), lambda *_: count


@_unary(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, builder.fadd)


@_unary(types.float64)
def largest(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, lambda left, right: larger(builder, left, right))


_ONE, _ROOT_HALF = (int(np.float64(value).view(np.int64)) for value in (1.0, math.sqrt(0.5)))


def _shifted(builder: Any, x: Any) -> Any:
    """The bits of x = 2^k m, moved so that the exponent field steps up at m = 1 / sqrt 2."""
    return builder.add(builder.bitcast(x, _BITS), _bits(_ONE - _ROOT_HALF))


def _exponent_of(builder: Any, x: Any) -> Any:
    """Made a float by bit operations: AVX2 has no conversion from 64-bit integers."""
    biased = builder.or_(builder.lshr(_shifted(builder, x), _bits(52)), _bits((1023 + 52) << 52))
    return builder.fsub(builder.bitcast(biased, REALS), reals(2.0**52 + 1023))


def _ratio_of(builder: Any, x: Any) -> Any:
    fraction = builder.and_(_shifted(builder, x), _bits(2**52 - 1))
    mantissa = builder.bitcast(builder.add(fraction, _bits(_ROOT_HALF)), REALS)
    return builder.fdiv(builder.fsub(mantissa, reals(1.0)), builder.fadd(mantissa, reals(1.0)))


@functools.cache
def _coefficients() -> list[float]:
    """Chebyshev's economisation: seven terms as good as nine of Taylor's, for r^2 below 0.0295."""
    taylor = np.polynomial.Polynomial([2 / (2 * n + 1) for n in range(12)])
    short = taylor.convert([0, 0.0295], np.polynomial.Chebyshev).truncate(7)
    return short.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def _series_of(builder: Any, square: Any) -> Any:
    coefficients = _coefficients().copy()
    result = reals(coefficients.pop())
    while coefficients:  # Horner's scheme, for the fewest operations
        result = _multiply_add(builder, result, square, reals(coefficients.pop()))
    return result


def logarithm(builder: Any, x: Any) -> Any:
    """With x = 2^k m and m in [1/sqrt 2, sqrt 2), ln x = k ln 2 + 2 artanh((m - 1) / (m + 1))."""
    ratio, whole = _ratio_of(builder, x), builder.fmul(_exponent_of(builder, x), reals(math.log(2)))
    return _multiply_add(builder, ratio, _series_of(builder, builder.fmul(ratio, ratio)), whole)


def exponential(builder: Any, x: Any) -> Any:
    """With x = k ln 2 + r and |r| at most ln 2 / 2, exp x = 2^k exp r."""
    rounded = _multiply_add(builder, x, reals(1 / math.log(2)), reals(_ROUNDER))
    k = builder.fsub(rounded, reals(_ROUNDER))
    coarse = 726817 / 2**20  # ln 2 in few bits, so that k times it is exact
    rest = _multiply_add(builder, k, reals(-coarse), x)
    rest = _multiply_add(builder, k, reals(-4.7493250390316726e-07), rest)
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(13)])
    scale = builder.shl(builder.bitcast(rounded, _BITS), _bits(52))
    result = builder.bitcast(builder.add(builder.bitcast(series, _BITS), scale), REALS)
    return builder.select(builder.fcmp_ordered(">", x, reals(-708.0)), result, reals(0.0))


_exponent, _ratio, _series, log, exp = map(
    _unary(LANES), (_exponent_of, _ratio_of, _series_of, logarithm, exponential)
)
