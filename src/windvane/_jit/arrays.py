"""Array annotations that both mypy and the compiler read. The digit is the number of axes."""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

Floats = Annotated[NDArray[np.float64], types.float64[::1]]
Floats2 = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Floats3 = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Floats4 = Annotated[NDArray[np.float64], types.float64[:, :, :, ::1]]
Ints = Annotated[NDArray[np.int64], types.int64[::1]]
Ints2 = Annotated[NDArray[np.int64], types.int64[:, ::1]]
Ints3 = Annotated[NDArray[np.int64], types.int64[:, :, ::1]]
Bytes = Annotated[NDArray[np.uint8], types.uint8[::1]]
# Unsigned, so that the compiler drops its test for negative indices.
Indices = Annotated[NDArray[np.uint32], types.uint32[::1]]
Indices2 = Annotated[NDArray[np.uint32], types.uint32[:, ::1]]


def as_indices(values: ArrayLike) -> Indices:
    """Non-negative whole numbers in the form that kernels index with."""
    return np.ascontiguousarray(values, dtype=np.uint32)


def offsets(sizes: ArrayLike) -> Indices:
    """Where each of several runs starts when they lie end to end, then where the last ends."""
    return as_indices(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))
