"""Structs, as a traced function reads them.

A class may name its `_constants`, fields that are compiled in as they are now, and its `_uniform`
fields, which hold the same in every lane.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit.backend.elementary import REALS
from windvane._jit.lanes import WIDTH
from windvane._jit.struct import Shared, Struct, is_struct
from windvane._jit.tracing.emitter import (
    FLOAT,
    PROTOTYPE,
    SHORT,
    TRUTH,
    WHOLE,
    WORD,
    Array,
    Emitter,
    UntraceableError,
    Value,
    of_kind,
)


def sizes_of(struct: Struct) -> Hashable:
    """All of a struct that the code depends on."""
    shapes = tuple((n, a.shape) for n, a in vars(struct).items() if isinstance(a, np.ndarray))
    return type(struct), shapes, *(getattr(struct, n) for n in getattr(struct, "_constants", ()))


@dataclass(frozen=True, eq=False)
class Reference:
    """A pointer to a struct whose arrays have the shapes of the `example`'s."""

    pointer: Any
    example: Any

    def field(self, emit: Emitter, name: str) -> Value:
        """A number, an array of floats, or a list of structs."""
        example, builder = self.example, emit.builder
        word, kind = example._layout[name]
        if name in getattr(example, "_constants", ()):
            return getattr(example, name)
        place, uniform = _word(emit, self.pointer, word), name in getattr(example, "_uniform", ())
        if kind.item is float:
            return emit.load(
                Array(builder.bitcast(place, emit.item.as_pointer()), (), uniform=uniform), 0
            )
        held = builder.load(place)
        if kind.item in (int, bool):
            number = builder.sitofp(builder.trunc(held, SHORT), FLOAT)
            return of_kind(number, TRUTH if kind.item is bool else WHOLE)
        if kind.item is np.float64:
            pointer = builder.inttoptr(held, emit.item.as_pointer())
            return Array(pointer, getattr(example, name).shape, uniform=uniform)
        if not (is_struct(kind) and kind.axes) or issubclass(kind.item, Shared):
            raise UntraceableError
        addresses = builder.inttoptr(held, WORD.as_pointer().as_pointer())
        return tuple(
            Reference(builder.load(builder.gep(addresses, [WORD(i)])), each)
            for i, each in enumerate(getattr(example, name))
        )


def _word(emit: Emitter, pointer: Any, word: int) -> Any:
    return emit.builder.gep(pointer, [WORD(word * (WIDTH if emit.item == REALS else 1))])


def call_part(emit: Emitter, part: Reference, shared: Reference) -> None:
    """The code of `compiler.call`. A part runs for all lanes or for none."""
    if emit.mask is not None:
        raise UntraceableError
    builder = emit.builder
    address, struct = (builder.load(_word(emit, part.pointer, word)) for word in (0, 1))
    arguments = *emit.function.args[:2], builder.inttoptr(struct, WORD.as_pointer()), shared.pointer
    status = builder.call(builder.inttoptr(address, PROTOTYPE.as_pointer()), arguments)
    with builder.if_then(builder.icmp_signed(">", status, SHORT(0)), likely=False):
        builder.ret(status)
