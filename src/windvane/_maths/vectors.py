"""Loops over vectors. They allocate nothing, and compile far sooner than array expressions."""

import math
from typing import Any

from numpy.typing import NDArray

from windvane._jit import Floats, inline, kernel
from windvane._jit.lanes import (
    WIDTH,
    aligned_zeros,
    exp,
    largest,
    load,
    log,
    maximum,
    per_row,
    splat,
    store,
    where_positive,
)
from windvane._jit.lanes import total as lane_total


def padded_zeros(*shape: int) -> Floats:
    """Aligned zeros, with the last axis lengthened to whole rows of lanes."""
    return aligned_zeros(*shape[:-1], shape[-1] + -shape[-1] % WIDTH)


@inline
def rows_for(padded: NDArray[Any], items: int) -> int:
    """How many rows of lanes hold the first items of an array."""
    return int((items + per_row(padded) - 1) // per_row(padded))


@inline
def fill(target: NDArray[Any], value: float) -> None:
    """target[:] = value."""
    for i in range(len(target)):
        target[i] = value


@inline
def copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    """target[:] = source[:len(target)]."""
    for i in range(len(target)):
        target[i] = source[i]


@inline
def total(values: Floats) -> float:
    """The sum."""
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@inline
def peak(values: Floats) -> float:
    """The maximum of contiguous values, or minus infinity of none."""
    rows, tops = len(values) // WIDTH if per_row(values) > 1 else 0, splat(-math.inf)
    for row in range(rows):
        tops = maximum(load(values, row), tops)
    result = largest(tops) if rows else -math.inf
    for i in range(rows * WIDTH, len(values)):
        result = max(result, values[i])
    return result


@inline
def dot(left: Floats, right: Floats) -> float:
    """The inner product of contiguous vectors."""
    rows, sums = len(left) // WIDTH if per_row(left) > 1 else 0, splat(0.0)
    for row in range(rows):
        sums += load(left, row) * load(right, row)
    result = lane_total(sums) if rows else 0.0
    for i in range(rows * WIDTH, len(left)):
        result += left[i] * right[i]
    return result


@inline
def add_scaled(target: Floats, weight: float, source: Floats) -> None:
    """target += weight source[:len(target)]. Both are contiguous."""
    for row in range(len(target) // per_row(target)):
        store(target, row, load(target, row) + weight * load(source, row))
    for i in range(len(target) - len(target) % per_row(target), len(target)):
        target[i] += weight * source[i]


@inline
def mix_columns(target: Floats, weights: Floats, columns: Floats, stride: int) -> None:
    """target[i] = sum_j weights[j] columns[j stride + i], for weights that are not negative."""
    for row in range(len(target) // per_row(target)):
        lanes = splat(0.0)
        for j in range(len(weights)):
            if weights[j] > 0.0:
                lanes += weights[j] * load(columns[j * stride :], row)
        store(target, row, lanes)
    for i in range(len(target) - len(target) % per_row(target), len(target)):
        target[i] = 0.0
        for j in range(len(weights)):
            target[i] += weights[j] * columns[j * stride + i]


@inline
def normalise(values: Floats) -> float:
    """Divide by the sum, in place, and return it. Zeros are left as they are."""
    mass = total(values)
    if mass > 0.0:
        for i in range(len(values)):
            values[i] /= mass
    return mass


@kernel
def take_logs(target: Floats, source: Floats) -> None:
    """target[:] = ln source, and minus infinity for zero. Both are contiguous, and may be one."""
    for row in range(len(target) // per_row(target)):
        values = load(source, row)
        store(target, row, where_positive(values, log(values), splat(-math.inf)))
    for i in range(len(target) - len(target) % per_row(target), len(target)):
        target[i] = math.log(source[i]) if source[i] > 0.0 else -math.inf


@inline
def take_exponentials(values: Floats, shift: float) -> None:
    """values[:] = exp(values - shift), for contiguous values."""
    for row in range(len(values) // per_row(values)):
        store(values, row, exp(load(values, row) - shift))
    for i in range(len(values) - len(values) % per_row(values), len(values)):
        values[i] = math.exp(values[i] - shift)


@kernel
def softmax(values: Floats) -> float:
    """Replace contiguous values by their softmax, and return their log-sum-exp."""
    top = peak(values)
    take_exponentials(values, top)
    return top + math.log(normalise(values))
