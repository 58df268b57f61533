"""LLVM's code for the elementary functions of lanes. It needs no Numba."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from windvane._jit.lanes import WIDTH

REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
FUSED = ("contract",)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the low bits
_INTRINSICS = {"ceil", "exp", "fabs", "floor", "log", "pow", "rint", "sqrt", "trunc"}


def reals(value: float) -> Any:
    return ir.Constant(REALS, [value] * WIDTH)


def _bits(value: int) -> Any:
    return ir.Constant(_BITS, [value] * WIDTH)


def spread(builder: Any, value: Any) -> Any:
    if value.type == REALS:
        return value
    first = builder.insert_element(reals(0.0), value, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [0] * WIDTH)
    return builder.shuffle_vector(first, first, zeros)


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=FUSED), addend, flags=FUSED)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Estrin's scheme, whose chain of dependent operations is shorter than Horner's."""
    terms = [reals(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        terms = [_multiply_add(builder, high, x, low) for low, high in pairs] + unpaired
        x = builder.fmul(x, x)
    return terms[0]


_ONE, _ROOT_HALF = (int(np.float64(value).view(np.int64)) for value in (1.0, math.sqrt(0.5)))


def _shifted(builder: Any, x: Any) -> Any:
    """The bits of x = 2^k m, moved so that the exponent field steps up at m = 1 / sqrt 2."""
    return builder.add(builder.bitcast(x, _BITS), _bits(_ONE - _ROOT_HALF))


def exponent_of(builder: Any, x: Any) -> Any:
    """Made a float by bit operations: AVX2 has no conversion from 64-bit integers."""
    biased = builder.or_(builder.lshr(_shifted(builder, x), _bits(52)), _bits((1023 + 52) << 52))
    return builder.fsub(builder.bitcast(biased, REALS), reals(2.0**52 + 1023))


def ratio_of(builder: Any, x: Any) -> Any:
    fraction = builder.and_(_shifted(builder, x), _bits(2**52 - 1))
    mantissa = builder.bitcast(builder.add(fraction, _bits(_ROOT_HALF)), REALS)
    return builder.fdiv(builder.fsub(mantissa, reals(1.0)), builder.fadd(mantissa, reals(1.0)))


@functools.cache
def _coefficients() -> list[float]:
    """Chebyshev's economisation: seven terms as good as nine of Taylor's, for r^2 below 0.0295."""
    taylor = np.polynomial.Polynomial([2 / (2 * n + 1) for n in range(12)])
    short = taylor.convert([0, 0.0295], np.polynomial.Chebyshev).truncate(7)
    return short.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def series_of(builder: Any, square: Any) -> Any:
    coefficients = _coefficients().copy()
    result = reals(coefficients.pop())
    while coefficients:  # Horner's scheme, for the fewest operations
        result = _multiply_add(builder, result, square, reals(coefficients.pop()))
    return result


def logarithm(builder: Any, x: Any) -> Any:
    """With x = 2^k m and m in [1/sqrt 2, sqrt 2), ln x = k ln 2 + 2 artanh((m - 1) / (m + 1))."""
    ratio, whole = ratio_of(builder, x), builder.fmul(exponent_of(builder, x), reals(math.log(2)))
    return _multiply_add(builder, ratio, series_of(builder, builder.fmul(ratio, ratio)), whole)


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


def library_call(name: str, builder: Any, *values: Any) -> Any:
    """A function of the C library, lane by lane unless the processor has an instruction."""
    kind = values[0].type
    if name in _INTRINSICS:
        name = f"llvm.{name}.{f'v{WIDTH}' * (kind == REALS)}f64"
    elif kind == REALS:
        result = values[0]
        for lane in map(ir.IntType(32), range(WIDTH)):
            items = (builder.extract_element(value, lane) for value in values)
            result = builder.insert_element(result, library_call(name, builder, *items), lane)
        return result
    declared = builder.module.globals.get(name)
    prototype = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(declared or ir.Function(builder.module, prototype, name), values)


def full_exp(builder: Any, x: Any) -> Any:
    """`exponential`, with the library's answers to what is too large or not a number."""
    usual = builder.fcmp_ordered("<", x, reals(709.0))
    return builder.select(usual, exponential(builder, x), builder.fmul(x, reals(math.inf)))


def full_log(builder: Any, x: Any) -> Any:
    """Likewise for subnormal numbers, zero, infinity and what is negative."""
    small = builder.fcmp_ordered("<", x, reals(2.0**-1022))
    scaled = builder.select(small, builder.fmul(x, reals(2.0**54)), x)
    shift = builder.select(small, reals(54 * math.log(2)), reals(0.0))
    result = builder.fsub(logarithm(builder, scaled), shift)
    result = builder.select(builder.fcmp_ordered("<", x, reals(math.inf)), result, x)
    edge = builder.select(
        builder.fcmp_ordered("==", x, reals(0.0)), *map(reals, (-math.inf, math.nan))
    )
    return builder.select(builder.fcmp_ordered("<=", x, reals(0.0)), edge, result)
