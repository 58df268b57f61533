"""Compiled code: structs and vectors, the compiler, and the disk cache."""

from windvane._jit.arrays import (
    Bytes,
    Floats,
    Floats2,
    Floats3,
    Floats4,
    Indices,
    Indices2,
    Ints,
    Ints2,
    Ints3,
    as_indices,
    offsets,
)
from windvane._jit.compiler import Part, call, entry, in_lockstep, long_part, part
from windvane._jit.helpers import inline, kernel
from windvane._jit.struct import Cell, Read, Shared, Struct

__all__ = [
    "Bytes",
    "Cell",
    "Floats",
    "Floats2",
    "Floats3",
    "Floats4",
    "Indices",
    "Indices2",
    "Ints",
    "Ints2",
    "Ints3",
    "Part",
    "Read",
    "Shared",
    "Struct",
    "as_indices",
    "call",
    "entry",
    "in_lockstep",
    "inline",
    "kernel",
    "long_part",
    "offsets",
    "part",
]
