"""Array annotations that both mypy and the compiler read. The digit is the number of axes."""

import ctypes
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_first_byte = ctypes.c_char.from_buffer


class Kind(NamedTuple):
    """The type of a field or an argument: a number or a struct, or a contiguous array of those."""

    item: Any
    axes: int = 0
    read_only: bool = False


Floats = Annotated[NDArray[np.float64], Kind(np.float64, 1)]
Floats2 = Annotated[NDArray[np.float64], Kind(np.float64, 2)]
Floats3 = Annotated[NDArray[np.float64], Kind(np.float64, 3)]
Floats4 = Annotated[NDArray[np.float64], Kind(np.float64, 4)]
Ints = Annotated[NDArray[np.int64], Kind(np.int64, 1)]
Ints2 = Annotated[NDArray[np.int64], Kind(np.int64, 2)]
Ints3 = Annotated[NDArray[np.int64], Kind(np.int64, 3)]
Bytes = Annotated[NDArray[np.uint8], Kind(np.uint8, 1)]
# Unsigned, so that the compiler drops its test for negative indices.
Indices = Annotated[NDArray[np.uint32], Kind(np.uint32, 1)]
Indices2 = Annotated[NDArray[np.uint32], Kind(np.uint32, 2)]


def address_of(array: NDArray[Any], kind: Kind, name: str) -> int:
    """Where an array's items start, if compiled code can take it for that kind."""
    if array.ndim != kind.axes or array.dtype != kind.item or not array.flags.c_contiguous:
        raise TypeError(f"{name} must be contiguous {kind.item.__name__} with {kind.axes} axes")
    return start_of(array)


def start_of(array: NDArray[Any]) -> int:
    """The address of an array's first item."""
    try:
        return ctypes.addressof(_first_byte(array))  # a quarter of the time, and it is asked often
    except (TypeError, ValueError):  # it is read only, strided or empty
        return array.ctypes.data


def as_indices(values: ArrayLike) -> Indices:
    """Non-negative whole numbers in the form that kernels index with."""
    return np.ascontiguousarray(values, dtype=np.uint32)


def offsets(sizes: ArrayLike) -> Indices:
    """Where each of several runs starts when they lie end to end, then where the last ends."""
    ends = np.asarray(sizes).cumsum(dtype=np.int64)
    starts = np.zeros(len(ends) + 1, np.uint32)
    starts[1:] = ends
    return starts
