"""The code of the builtins in `_jit.lanes`, which documents them.

Each takes the types of its arguments, and returns a signature and what generates the code.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from windvane._jit.lanes import WIDTH

REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSED = ("contract",)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the low bits


class _LanesType(types.Type):
    pass


_LANES = _LanesType("windvane.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, REALS)


def _reals(value: float) -> Any:
    return ir.Constant(REALS, [value] * WIDTH)


def _bits(value: int) -> Any:
    return ir.Constant(_BITS, [value] * WIDTH)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == REALS:
        return value
    first = builder.insert_element(_reals(0.0), value, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH)
    return builder.shuffle_vector(first, first, zeros)


def _define_operator(instruction: str, *operators: Any) -> None:
    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        left, right = (_spread(builder, argument) for argument in arguments)
        return getattr(builder, instruction)(left, right, flags=_FUSED)

    for symbol in operators:
        cases = {"cases": [_LANES(*pair) for pair in pairs]}
        infer_global(symbol)(type("LanesOperator", (ConcreteTemplate,), cases))
        for pair in pairs:
            lower_builtin(symbol, *pair)(generate)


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

    return _LANES(array, types.int64), generate


def store(array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, call, arguments), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.int64, _LANES), generate) if array.mutable else None


def _unary(result: Any, argument: Any = _LANES) -> Callable[[Callable[[Any, Any], Any]], Any]:
    def define(build: Callable[[Any, Any], Any]) -> Any:
        def typer(value: Any) -> Any:
            return result(argument), lambda _, builder, __, values: build(builder, values[0])

        return typer

    return define


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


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
    terms = [_reals(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [_multiply_add(builder, high, x, low) for low, high in pairs] + unpaired
        x = builder.fmul(x, x)
    return terms[0]


@_unary(_LANES, types.float64)
def splat(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


def maximum(left: Any, right: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _, builder, __, values: _larger(builder, *values)


def where_positive(test: Any, then: Any, otherwise: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], _reals(0.0)), *values[1:])

    return _LANES(_LANES, _LANES, _LANES), generate


@_unary(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, builder.fadd)


@_unary(types.float64)
def largest(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, lambda left, right: _larger(builder, left, right))


@_unary(types.boolean)
def any_positive(builder: Any, lanes: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">", lanes, _reals(0.0)), ir.IntType(WIDTH))
    return cgutils.is_not_null(builder, mask)


_ONE, _ROOT_HALF = (int(np.float64(value).view(np.int64)) for value in (1.0, math.sqrt(0.5)))


def _shifted(builder: Any, x: Any) -> Any:
    """The bits of x = 2^k m, moved so that the exponent field steps up at m = 1 / sqrt 2."""
    return builder.add(builder.bitcast(x, _BITS), _bits(_ONE - _ROOT_HALF))


@_unary(_LANES)
def _exponent(builder: Any, x: Any) -> Any:
    """Made a float by bit operations: AVX2 has no conversion from 64-bit integers."""
    biased = builder.or_(builder.lshr(_shifted(builder, x), _bits(52)), _bits((1023 + 52) << 52))
    return builder.fsub(builder.bitcast(biased, REALS), _reals(2.0**52 + 1023))


@_unary(_LANES)
def _ratio(builder: Any, x: Any) -> Any:
    fraction = builder.and_(_shifted(builder, x), _bits(2**52 - 1))
    mantissa = builder.bitcast(builder.add(fraction, _bits(_ROOT_HALF)), REALS)
    return builder.fdiv(builder.fsub(mantissa, _reals(1.0)), builder.fadd(mantissa, _reals(1.0)))


@_unary(_LANES)
def _series(builder: Any, square: Any) -> Any:
    # Chebyshev's economisation: seven terms as good as nine of Taylor's, for r^2 below 0.0295.
    taylor = np.polynomial.Polynomial([2 / (2 * n + 1) for n in range(12)])
    short = taylor.convert([0, 0.0295], np.polynomial.Chebyshev).truncate(7)
    coefficients = short.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()
    result = _reals(coefficients.pop())
    while coefficients:  # Horner's scheme, for the fewest operations
        result = _multiply_add(builder, result, square, _reals(coefficients.pop()))
    return result


@_unary(_LANES)
def exp(builder: Any, x: Any) -> Any:
    """With x = k ln 2 + r and |r| at most ln 2 / 2, exp x = 2^k exp r."""
    rounded = _multiply_add(builder, x, _reals(1 / math.log(2)), _reals(_ROUNDER))
    k = builder.fsub(rounded, _reals(_ROUNDER))
    coarse = 726817 / 2**20  # ln 2 in few bits, so that k times it is exact
    rest = _multiply_add(builder, k, _reals(-coarse), x)
    rest = _multiply_add(builder, k, _reals(-4.7493250390316726e-07), rest)
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(13)])
    scale = builder.shl(builder.bitcast(rounded, _BITS), _bits(52))
    result = builder.bitcast(builder.add(builder.bitcast(series, _BITS), scale), REALS)
    return builder.select(builder.fcmp_ordered(">", x, _reals(-708.0)), result, _reals(0.0))
