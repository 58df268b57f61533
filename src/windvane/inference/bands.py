"""Sparse matrices in bands of four rows, for multiplying lanes.

A band's four sums stay in registers, share each load, and never wait for each other.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Indices,
    Struct,
    as_indices,
    inline,
    kernel,
    offsets,
)
from windvane._jit.lanes import Lanes, load, splat, store
from windvane._maths import fill

BAND = 4


class Bands(Struct):
    """A copy of several matrices. A strip is one column of one band, where that is not all zero."""

    height: Indices  # [matrix]
    first_band: Indices  # [matrix + 1]
    first_strip: Indices  # [band + 1]
    column: Indices  # [strip]
    value: Floats  # [strip * BAND + row of the band]
    place: Indices  # [entry of the original]: where it goes among the values


def in_bands(
    heights: ArrayLike,
    matrix: NDArray[np.integer],
    row: NDArray[np.integer],
    column: NDArray[np.integer],
) -> Bands:
    """Room for matrices whose entries lie at `matrix`, `row` and `column`. `refill` fills it."""
    first_band = offsets((np.asarray(heights) + BAND - 1) // BAND)
    band, width = first_band[matrix].astype(np.int64) + row // BAND, int(column.max(initial=0)) + 1
    strips, strip = np.unique(band * width + column, return_inverse=True)
    return Bands(
        height=as_indices(heights),
        first_band=first_band,
        first_strip=offsets(np.bincount(strips // width, minlength=first_band[-1])),
        column=as_indices(strips % width),
        value=np.zeros(len(strips) * BAND),
        place=as_indices(strip * BAND + row % BAND),
    )


def empty_like(bands: Bands) -> Bands:
    """Room for other values in the same places."""
    places = bands.views("height", "first_band", "first_strip", "column", "place")
    return Bands(**places, value=np.zeros(len(bands.value)))


@kernel
def refill(bands: Bands, entries: Floats) -> None:
    """Copy in the original's entries. Those that share a row and a column add up."""
    fill(bands.value, 0.0)
    for entry in range(len(bands.place)):
        bands.value[bands.place[entry]] += entries[entry]


@inline
def _four_rows(bands: Bands, band: int, vectors: Floats2) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a, b, c, d = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for strip in range(bands.first_strip[band], bands.first_strip[band + 1]):
        vector, first = load(vectors, bands.column[strip]), strip * BAND
        a += bands.value[first] * vector
        b += bands.value[first + 1] * vector
        c += bands.value[first + 2] * vector
        d += bands.value[first + 3] * vector
    return a, b, c, d


@inline
def _two_rows(bands: Bands, band: int, vectors: Floats2) -> tuple[Lanes, Lanes]:
    a, b = splat(0.0), splat(0.0)
    for strip in range(bands.first_strip[band], bands.first_strip[band + 1]):
        vector = load(vectors, bands.column[strip])
        a += bands.value[strip * BAND] * vector
        b += bands.value[strip * BAND + 1] * vector
    return a, b


@inline
def multiply(bands: Bands, matrix: int, vectors: Floats2, target: Floats2) -> None:
    """target[row, lane] = sum_column matrix[row, column] vectors[column, lane]."""
    row, height = 0, bands.height[matrix]
    for band in range(bands.first_band[matrix], bands.first_band[matrix + 1]):
        if row + 2 < height:
            a, b, c, sums = _four_rows(bands, band, vectors)
            store(target, row + 1, b)
            store(target, row + 2, c)
            last = row + 3
        else:
            a, sums = _two_rows(bands, band, vectors)
            last = row + 1
        store(target, row, a)
        if last < height:
            store(target, last, sums)
        row += BAND


@inline
def multiply_across(bands: Bands, matrix: int, vectors: Floats2, targets: Floats3) -> None:
    """As `multiply`, but each band gives one row to each of four targets."""
    first = bands.first_band[matrix] + 0
    for row in range(bands.first_band[matrix + 1] - first):
        a, b, c, d = _four_rows(bands, first + row, vectors)
        store(targets[0], row, a)
        store(targets[1], row, b)
        store(targets[2], row, c)
        store(targets[3], row, d)
