"""Reading a user's array, dense or sparse, as a list of its non-zero entries."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Ints
from windvane.errors import Error, shown

MAX_ENTRIES = 50_000_000
MAX_COLUMNS = 20_000_000
MAX_ARRAY = 500_000_000  # numbers in a dense array, zeros included


@dataclass(frozen=True)
class Entries:
    """Non-zero entries in column order. An entry's key is `column * shape[0] + row`.

    Columns are numbered over all axes but the first, the last axis fastest.
    """

    shape: tuple[int, ...]
    keys: Ints
    values: Floats

    def at(self, keys: Ints) -> Floats:
        """The values at any keys, zero where there is no entry."""
        if not len(self.keys):
            return np.zeros(len(keys))
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[nearest] == keys, self.values[nearest], 0.0)


def is_sparse(array: object) -> bool:
    """Whether this is one of SciPy's sparse arrays, found out without importing SciPy."""
    return hasattr(array, "tocoo")


def numeric(array: object, name: str) -> NDArray[np.float64]:
    """A dense array of floats, or an error that names the table."""
    try:
        dense = np.asarray(array)
        too_large = dense.size > MAX_ARRAY
        if dense.dtype.kind in "biufO" and array is not None and not too_large:
            return dense.astype(np.float64)
    except (TypeError, ValueError):
        too_large = False
    if too_large:
        raise Error(
            f"{name} has {dense.size:,} numbers; the limit is {MAX_ARRAY:,}. Give it sparse."
        )
    raise Error(f"{name} must be a rectangular array of real numbers, not {shown(array)}.")


def read_entries(array: Any, name: str) -> Entries:
    """Read a dense array, a sparse one, or a list of sparse matrices (one per action)."""
    if isinstance(array, list | tuple) and array and all(map(is_sparse, array)):
        slices = [matrix.tocoo() for matrix in array]
        if len({matrix.shape for matrix in slices}) > 1:
            raise Error(f"The sparse matrices of {name} differ in shape. Give one per action.")
        shape = (*slices[0].shape, len(slices))
        stacked = [np.vstack([*m.coords, np.full(m.nnz, u)]) for u, m in enumerate(slices)]
        coordinates = tuple(np.hstack(stacked))
        values = numeric(np.concatenate([matrix.data for matrix in slices]), name)
    elif is_sparse(array):
        sparse = array.tocoo()
        shape, coordinates, values = sparse.shape, sparse.coords, numeric(sparse.data, name)
    else:
        dense = numeric(array, name)
        _check_shape(dense.shape, name)
        _check_entries(int(np.count_nonzero(dense)), name)
        by_column = np.moveaxis(dense, 0, -1).ravel()
        keys = np.flatnonzero(by_column)
        return Entries(dense.shape, keys, by_column[keys])
    _check_shape(shape, name)
    _check_entries(len(values), name)
    scattered = np.ravel_multi_index((*coordinates[1:], coordinates[0]), (*shape[1:], shape[0]))
    keys, place = np.unique(scattered, return_inverse=True)
    summed = np.bincount(place, values, len(keys)).astype(np.float64)
    return Entries(tuple(map(int, shape)), keys[summed != 0].astype(np.int64), summed[summed != 0])


def all_keys(shape: tuple[int, ...], name: str) -> Ints:
    """The key of every entry of a table, if that is within the limit."""
    _check_entries(math.prod(shape), name)
    return np.arange(math.prod(shape))


def _check_entries(entries: int, name: str) -> None:
    if entries > MAX_ENTRIES:
        raise Error(
            f"{name} would have {entries:,} possible entries; the limit is {MAX_ENTRIES:,}. "
            "Narrow its support, or split the states into factors."
        )


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if not shape or 0 in shape:
        raise Error(f"{name} must be an array with entries along each axis, not of shape {shape}.")
    if max(shape[0], math.prod(shape[1:])) > MAX_COLUMNS:
        raise Error(f"{name} has shape {shape}; the limit is {MAX_COLUMNS:,} rows or columns.")
