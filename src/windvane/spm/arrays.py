"""The arrays in a struct's fields, checked, and SPM's few operations on them."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from windvane.errors import Error
from windvane.inference.message_passing.spm_scores import EPSILON
from windvane.model.entries import is_sparse, numeric

Array = NDArray[np.float64]
Number = TypeVar("Number", bound=np.generic)


def normalised(array: Array) -> Array:
    """Columns that sum to 1. One of zeros becomes uniform."""
    filled = array + (array.sum(axis=0) == 0)
    return filled / filled.sum(axis=0)


def log(array: Array) -> Array:
    """SPM's logarithm, which is finite at 0."""
    return np.log(array + EPSILON)


def softmax(array: Array) -> Array:
    """Down each column."""
    return normalised(np.exp(array - array.max(axis=0)))


def checked(value: Any, name: str, signed: bool = False) -> Array:
    """A dense array of finite numbers."""
    array = numeric(value.toarray() if is_sparse(value) else value, name)
    if not array.size:
        raise Error(f"{name} is empty. Fill it in; zeros in C mean no preference.")
    if not np.isfinite(array).all() or not (signed or array.min() >= 0):
        raise Error(f"{name} must hold numbers that are finite{'' if signed else ', from 0 up'}.")
    return array


def cells(struct: Mapping[str, Any], name: str, number: int | None = None) -> dict[str, Array]:
    """A cell's arrays by MATLAB's names for them. A lone array stands for a cell of one."""
    in_cell = isinstance(struct[name], list | tuple) and name[0] not in "Ee"
    cell = struct[name] if in_cell else [struct[name]]
    if number is not None and len(cell) != number:
        each = "modality" if name[0] in "acCO" else "factor"
        raise Error(f"{name} has {len(cell)} arrays, but needs one per {each}: {number}.")
    places = [name if name[0] in "Ee" else f"{name}{{{i + 1}}}" for i in range(len(cell))]
    return {at: checked(value, at, name == "C") for at, value in zip(places, cell, strict=True)}


def size_of(shape: tuple[int, ...]) -> str:
    """A shape as MATLAB prints it."""
    return "x".join(map(str, shape))


def restored(
    array: NDArray[Number], name: str, shape: tuple[int, ...], why: str
) -> NDArray[Number]:
    """The array with the trailing axes of length 1 that MATLAB drops."""
    axes = max(array.ndim, len(shape))
    if array.shape + (1,) * (axes - array.ndim) != shape + (1,) * (axes - len(shape)):
        raise Error(f"{name} is {size_of(array.shape)}, but must be {size_of(shape)}: {why}.")
    return array.reshape(shape)


def scalar(struct: Mapping[str, Any], name: str) -> float:
    """A field that holds one number."""
    if (array := numeric(struct[name], name)).size != 1:
        raise Error(f"{name} must be one number, not {size_of(array.shape)}.")
    return float(array.item())


def from_one(array: Array, name: str, sizes: int | list[int], least: int) -> NDArray[np.int64]:
    """Indices from 0, given indices from 1 that `sizes` bounds."""
    wrong = (array != array.round()) | (array < least) | (array > sizes)
    if wrong.any():
        most = np.broadcast_to(sizes, array.shape)[wrong][0]
        raise Error(f"{name} holds {array[wrong][0]:g} where an index from 1 to {most} belongs.")
    return array.astype(np.int64) - 1
