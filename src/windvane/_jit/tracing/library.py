"""What a traced function may call, from Python, `math`, NumPy and `scipy.special`.

Each of `EMITTED` takes the emitter and its arguments. Each of `REWRITTEN` stands for a function
here, which is traced in its place.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from scipy import special

from windvane._jit.backend.elementary import full_exp, full_log, library_call
from windvane._jit.tracing.arrays import as_array, elementwise, reduce, reshape
from windvane._jit.tracing.emitter import (
    REAL,
    WHOLE,
    Emitter,
    UntraceableError,
    Value,
    in_lanes,
    is_number,
    kind_of,
    of_kind,
)

Emitting = Callable[..., Value]


def _instruction(name: str) -> Emitting:
    """None is fused with another: w * a - w * b must be exactly 0 at a tie, as it is in Python."""
    return lambda emit, left, right: getattr(emit.builder, name)(*emit.typed(left, right))


def _c_function(name: str, arguments: int = 1) -> Emitting:
    def call(emit: Emitter, *values: Value) -> Value:
        if len(values) != arguments:  # as in round(x, 2) or math.log(x, 2)
            raise UntraceableError
        if name in ("exp", "log") and in_lanes(*values):
            return (full_exp if name == "exp" else full_log)(emit.builder, *values)
        return library_call(name, emit.builder, *emit.typed(*values))

    return call


def _comparison(symbol: str) -> Emitting:
    return lambda emit, left, right: emit.compare(symbol, left, right)


_add, _subtract, _multiply, _divide = map(_instruction, ("fadd", "fsub", "fmul", "fdiv"))
_exp, _log, _floor, _round, _size = map(_c_function, ("exp", "log", "floor", "rint", "fabs"))


def _power(emit: Emitter, base: Value, exponent: Value) -> Value:
    if not isinstance(exponent, ir.Value) and exponent in (1, 2, 3, 4):
        return functools.reduce(functools.partial(_multiply, emit), [base] * int(exponent))
    if not in_lanes(base, exponent):
        return _c_function("pow", 2)(emit, base, exponent)
    size = _exp(emit, _multiply(emit, exponent, _log(emit, _size(emit, base))))
    odd = _subtract(emit, exponent, _multiply(emit, 2, _floor(emit, _divide(emit, exponent, 2))))
    sign = emit.select(emit.compare("==", odd, 1), -1, emit.select(odd, math.nan, 1))
    signed = emit.select(emit.compare("<", base, 0), _multiply(emit, sign, size), size)
    return emit.select(exponent, signed, 1)


def _remainder(emit: Emitter, left: Value, right: Value) -> Value:
    """Exactly, with the sign of `right`. 0.5 % 0.1 is nearly 0.1, though 0.5 / 0.1 rounds to 5."""
    if kind_of(left) and kind_of(right):
        return _subtract(emit, left, _multiply(emit, right, _quotient(emit, left, right)))
    rest = _c_function("fmod", 2)(emit, left, right)
    opposed = emit.compare("<", _multiply(emit, rest, right), 0)
    return emit.select(opposed, _add(emit, rest, right), rest)


def _quotient(emit: Emitter, left: Value, right: Value) -> Value:
    if kind_of(left) and kind_of(right):
        return _floor(emit, _divide(emit, left, right))
    return _round(emit, _divide(emit, _subtract(emit, left, _remainder(emit, left, right)), right))


def _keeping_whole(function: Emitting, always: bool = False) -> Emitting:
    """One whose result is an integer if its arguments are, or `always`."""

    def call(emit: Emitter, *values: Value) -> Value:
        result, whole = function(emit, *values), always or all(map(kind_of, values))
        return of_kind(_multiply(emit, result, 1), WHOLE if whole else REAL)

    return call


def _extreme(symbol: str, spreads_nan: bool) -> Emitting:
    def pick(emit: Emitter, left: Value, right: Value) -> Value:
        best = emit.select(emit.compare(symbol, right, left), right, left)
        return emit.select(emit.compare("!=", right, right), right, best) if spreads_nan else best

    return pick


def _where(emit: Emitter, test: Value, then: Value, otherwise: Value) -> Value:
    return of_kind(emit.select(test, then, otherwise), min(kind_of(then), kind_of(otherwise)))


def _tanh(emit: Emitter, x: Value) -> Value:
    return _subtract(emit, 1, _divide(emit, 2, _add(emit, _exp(emit, _add(emit, x, x)), 1)))


def _of_items(function: Emitting) -> Emitting:
    return lambda emit, *values: elementwise(emit, functools.partial(function, emit), *values)


def _of_all(function: Emitting) -> Emitting:
    return lambda emit, values: reduce(emit, functools.partial(function, emit), values)


def _of_python(function: Emitting) -> Emitting:
    """Python's own `max` and `sum` take several numbers, or go along one axis."""

    def combine(emit: Emitter, *values: Value) -> Value:
        items = values if len(values) > 1 else values[0]
        if isinstance(items, tuple):
            return functools.reduce(functools.partial(function, emit), items)
        if len(items.shape) > 1:
            raise UntraceableError
        return _of_all(function)(emit, items)

    return combine


def _full(emit: Emitter, shape: Value, value: Value) -> Value:
    return elementwise(emit, lambda _: value, np.zeros(shape))


def _full_like(value: int) -> Emitting:
    return lambda emit, like: elementwise(
        emit, lambda old: value if kind_of(old) else 1.0 * value, like
    )


def _copy(emit: Emitter, values: Value) -> Value:
    return elementwise(emit, lambda item: item, as_array(emit, values))


_TESTS: dict[Any, Emitting] = {
    **{
        getattr(operator, name): _comparison(symbol)
        for name, symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items()  # noqa: C408
    },
    operator.not_: lambda emit, x: emit.compare("==", x, 0),
    bool: lambda emit, x: emit.compare("!=", x, 0),
    **dict.fromkeys((math.isnan, np.isnan), lambda emit, x: emit.compare("!=", x, x)),
    **dict.fromkeys(
        (math.isfinite, np.isfinite), lambda emit, x: emit.compare("<", _size(emit, x), math.inf)
    ),
}
_OF_INTEGERS: dict[Any, Emitting] = {
    operator.add: _add,
    operator.sub: _subtract,
    operator.mul: _multiply,
    operator.floordiv: _quotient,
    operator.mod: _remainder,
    operator.neg: lambda emit, x: _multiply(emit, -1, x),
    operator.pos: lambda _, x: x,
    **dict.fromkeys((operator.pow, pow, np.power), _power),
    **dict.fromkeys((abs, np.abs), _size),
    np.maximum: _extreme(">", True),
    np.minimum: _extreme("<", True),
}
_TO_INTEGERS = {int: "trunc", round: "rint", math.floor: "floor", math.ceil: "ceil"}
_ARITHMETIC: dict[Any, Emitting] = {
    operator.truediv: _divide,
    **dict.fromkeys((float, np.float64), lambda emit, x: _multiply(emit, x, 1)),
    math.pow: _power,
    **dict.fromkeys((math.fabs, np.fabs), _size),
    **dict.fromkeys((math.tanh, np.tanh), _tanh),
    **{
        getattr(module, name): _c_function(name)
        for names, modules in (
            ("exp log sqrt floor ceil log1p expm1 log2 log10 sin cos", (math, np)),
            ("erf erfc", (math, special)),
            ("lgamma", (math,)),
        )
        for name in names.split()
        for module in modules
    },
    **{function: _keeping_whole(each) for function, each in _OF_INTEGERS.items()},
    **{function: _keeping_whole(_c_function(n), True) for function, n in _TO_INTEGERS.items()},
    np.where: _where,
}
EMITTED: dict[Any, Emitting] = {
    **{function: _of_items(each) for function, each in (_TESTS | _ARITHMETIC).items()},
    max: _of_python(_extreme(">", False)),
    min: _of_python(_extreme("<", False)),
    sum: lambda emit, values: _of_python(_ARITHMETIC[operator.add])(emit, values),
    np.sum: _of_all(_ARITHMETIC[operator.add]),
    np.prod: _of_all(_ARITHMETIC[operator.mul]),
    np.max: _of_all(_extreme(">", True)),
    np.min: _of_all(_extreme("<", True)),
    np.full: _full,
    np.zeros_like: _full_like(0),
    np.ones_like: _full_like(1),
    np.ones: lambda emit, shape: _full(emit, shape, 1.0),
    **dict.fromkeys((np.zeros, np.empty), lambda emit, shape: _full(emit, shape, 0.0)),
    **dict.fromkeys((np.array, np.copy), _copy),
    np.reshape: reshape,
    len: lambda _, values: len(values) if isinstance(values, tuple | range) else values.shape[0],
    np.ndim: lambda emit, values: 0 if is_number(values) else len(as_array(emit, values).shape),
}
# Of known arguments, these are simply called.
PURE = {*_TESTS, *_ARITHMETIC, max, min, sum, range, np.arange, np.eye, np.linspace}


def _argmax(values: Any) -> Any:
    best, top = 0, values[0]
    for place in range(1, len(values)):
        if not (values[place] <= top or np.isnan(top)):  # the first NaN wins
            best, top = place, values[place]
    return best


def _dot(left: Any, right: Any) -> Any:
    if np.ndim(right) != 1 or len(right) != left.shape[-1]:
        raise UntraceableError
    if np.ndim(left) == 1:
        return np.sum(left * right)
    return np.array([np.sum(row * right) for row in left])


def _softmax(logits: Any) -> Any:
    weights = np.exp(logits - np.max(logits))
    return weights / np.sum(weights)


def _logsumexp(logs: Any) -> Any:
    top = np.max(logs)
    return top + np.log(np.sum(np.exp(logs - top))) if np.isfinite(top) else top


def _logaddexp(left: Any, right: Any) -> Any:
    top = np.maximum(left, right)
    return np.where(left == right, top + math.log(2), top + np.log(1 + np.exp(-abs(left - right))))


def _fill(values: Any, value: Any) -> None:
    values[:] = value


REWRITTEN: dict[Any, Callable[..., Any]] = {
    np.argmax: _argmax,
    np.argmin: lambda values: _argmax(-values),
    np.mean: lambda values: np.sum(values) / np.array(values).size,
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    np.square: lambda x: x * x,
    np.any: lambda values: np.max(np.array(values) != 0),
    np.all: lambda values: np.min(np.array(values) != 0),
    np.ravel: lambda values: np.reshape(values, -1),
    np.logaddexp: _logaddexp,
    np.ndarray.fill: _fill,
    np.dot: _dot,
    operator.matmul: _dot,
    special.expit: lambda x: 1 / (1 + np.exp(-x)),
    special.logit: lambda p: np.log(p / (1 - p)),
    special.ndtr: lambda z: special.erfc(-z / math.sqrt(2)) / 2,
    special.softmax: _softmax,
    special.logsumexp: _logsumexp,
}
_AS_FUNCTIONS = "all any argmax argmin clip copy dot max mean min prod ravel reshape sum"
ARRAY_METHODS = {name: getattr(np, name) for name in _AS_FUNCTIONS.split()}
ARRAY_METHODS["fill"] = np.ndarray.fill
