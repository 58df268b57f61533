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
    load_from,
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
    rows: int = (items + per_row(padded) - 1) // per_row(padded)
    return rows


@inline
def whole_rows(values: Floats) -> range:
    """The rows of lanes that contiguous values fill."""
    return range(len(values) // per_row(values))


@inline
def left_over(values: Floats) -> range:
    """The items after those."""
    return range(len(values) - len(values) % per_row(values), len(values))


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
    for row in whole_rows(target):
        store(target, row, load(target, row) + weight * load(source, row))
    for i in left_over(target):
        target[i] += weight * source[i]


@inline
def mix_columns(target: Floats, weights: Floats, columns: Floats, stride: int) -> None:
    """target[i] = sum_j weights[j] columns[j stride + i], for weights that are not negative."""
    short = len(target) < per_row(target)
    for row in range(0 if short else rows_for(target, len(target))):
        first, lanes = min(row * per_row(target), len(target) - per_row(target)), splat(0.0)
        for j in range(len(weights)):  # the last row may overlap the one before
            if weights[j] > 0.0:
                lanes += weights[j] * load_from(columns, j * stride + first)
        store(target[first:], 0, lanes)
    for i in range(len(target) * short):
        mixed = 0.0
        for j in range(len(weights)):
            mixed += weights[j] * columns[j * stride + i]
        target[i] = mixed


@inline
def divide(values: Floats, divisor: float) -> None:
    """values /= divisor, for contiguous values."""
    for row in whole_rows(values):
        store(values, row, load(values, row) / divisor)
    for i in left_over(values):
        values[i] /= divisor


@inline
def normalise(values: Floats) -> float:
    """Divide by the sum, in place, and return it. Zeros are left as they are."""
    mass = total(values)
    if mass > 0.0:
        for i in range(len(values)):  # a row of lanes would wait for items that were just written
            values[i] /= mass
    return mass


@kernel
def take_logs(target: Floats, source: Floats) -> None:
    """target[:] = ln source, and minus infinity for zero. Both are contiguous, and may be one."""
    for row in whole_rows(target):
        values = load(source, row)
        store(target, row, where_positive(values, log(values), splat(-math.inf)))
    for i in left_over(target):
        target[i] = math.log(source[i]) if source[i] > 0.0 else -math.inf


@inline
def take_exponentials(values: Floats, shift: float) -> None:
    """values[:] = exp(values - shift), for contiguous values."""
    for row in whole_rows(values):
        store(values, row, exp(load(values, row) - shift))
    for i in left_over(values):
        values[i] = math.exp(values[i] - shift)


@kernel
def softmax(values: Floats) -> float:
    """Replace contiguous values by their softmax, and return their log-sum-exp."""
    top = peak(values)
    take_exponentials(values, top)
    return top + math.log(normalise(values))
