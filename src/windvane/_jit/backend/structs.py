"""Structs as Numba sees them: a pointer to words."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from windvane._jit.arrays import Kind
from windvane._jit.backend.lanes import LANES
from windvane._jit.lanes import WIDTH
from windvane._jit.struct import SCALARS, Shared, is_struct

WORD = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class StructType(types.Type):
    """One class of struct, which may be read only. In lockstep, each of its words has lanes."""

    def __init__(self, struct: Any, read_only: bool, lockstep: bool) -> None:
        self.struct, self.read_only, self.lockstep = struct, read_only, lockstep
        notes = " (read only)" * read_only + " (lockstep)" * lockstep
        super().__init__(f"{struct.__module__}.{struct.__qualname__}{notes}")

    @property
    def key(self) -> Any:
        """What tells it from other types."""
        return self.struct, self.read_only, self.lockstep

    def word(self, builder: Any, pointer: Any, word: int, kind: Any = WORD) -> Any:
        """A pointer to one of its words."""
        place = builder.gep(pointer, [WORD(word * (WIDTH if self.lockstep else 1))])
        return builder.bitcast(place, kind.as_pointer())

    def field(self, name: str) -> tuple[int, Kind]:
        """A field's first word and its kind."""
        word, kind = self.struct._layout[name]
        return word, kind._replace(read_only=kind.read_only or self.read_only)


def numba_type(kind: Kind, lockstep: bool) -> Any:
    """The Numba type of a kind."""
    if is_struct(kind):
        item = StructType(kind.item, kind.read_only, lockstep and not issubclass(kind.item, Shared))
    elif lockstep and kind.item in (float, np.float64):
        item = LANES
    else:
        item = _SCALARS.get(kind.item) or numba.from_dtype(kind.item)
    return types.Array(item, kind.axes, "C", readonly=kind.read_only) if kind.axes else item


def alias_tag(module: Any, name: str) -> Any:
    """LLVM takes accesses whose tags have different names to be to different memory."""
    kind = module.add_metadata([name, module.add_metadata(["windvane"]), WORD(0)])
    return module.add_metadata([kind, kind, WORD(0)])


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        known = name in struct.struct._layout
        return numba_type(struct.field(name)[1], struct.lockstep) if known else None


def _word_reader(builder: Any, struct: StructType, pointer: Any) -> Callable[[int, Any], Any]:
    """Reads addresses and shapes, which no kernel changes, so that loops need read them once."""

    def read(word: int, kind: Any) -> Any:
        value = builder.load(struct.word(builder, pointer, word, kind))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        if kind == WORD:
            value.set_metadata("range", builder.module.add_metadata([WORD(0), WORD(2**48)]))
        return value

    return read


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    word, field = struct.field(name)
    kind, read = numba_type(field, struct.lockstep), _word_reader(builder, struct, pointer)
    if field.item in SCALARS:
        held = context.get_value_type(kind) if field.item is float else WORD
        value = builder.load(struct.word(builder, pointer, word, held))
        value.set_metadata("tbaa", alias_tag(builder.module, f".{name}"))
        return builder.icmp_signed("!=", value, WORD(0)) if field.item is bool else value
    if not field.axes:
        return read(word, WORD.as_pointer())
    data = read(word, context.get_data_type(kind.dtype).as_pointer())
    return array_of(
        context, builder, kind, data, [read(word + 1 + i, WORD) for i in range(kind.ndim)]
    )


def array_of(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A contiguous array that owns nothing."""
    size = WORD(getattr(kind.dtype, "bitwidth", 64) // 8)
    array = builder.insert_value(context.get_constant_null(kind), data, 4)
    array, items = builder.insert_value(array, size, 3), None
    for axis, length in reversed(list(enumerate(shape))):
        array = builder.insert_value(array, length, [5, axis])
        array = builder.insert_value(array, builder.mul(items, size) if items else size, [6, axis])
        items = builder.mul(items, length) if items else length
    return builder.insert_value(array, items, 2)


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct = signature.args[0]
    word, field = struct.field(name)
    if struct.read_only or field.item not in SCALARS:
        raise TypeError(f"Compiled code cannot assign to {name} of {struct.name}")
    kind = numba_type(field, struct.lockstep)
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    value = builder.zext(value, WORD) if field.item is bool else value
    stored = builder.store(value, struct.word(builder, arguments[0], word, value.type))
    stored.set_metadata("tbaa", alias_tag(builder.module, f".{name}"))


def call(bound: Any, shared: Any) -> Any:
    """The code of `compiler.call`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention = context.call_conv
        address, part_struct = (builder.load(bound.word(builder, arguments[0], i)) for i in (0, 1))
        prototype = convention.get_function_type(types.none, (shared, shared))
        status, _ = convention.call_function(
            builder,
            builder.inttoptr(address, ir.PointerType(prototype)),
            types.none,
            (shared, shared),
            (builder.inttoptr(part_struct, WORD.as_pointer()), arguments[1]),
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(bound, shared), generate


def copy_bytes(target: Any, source: Any) -> Any:
    """The code of `struct.copy_bytes`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        to, start = (context.make_array(target)(context, builder, each) for each in arguments)
        cgutils.raw_memmove(builder, to.data, start.data, to.nitems, 1)
        return context.get_dummy_value()

    return types.none(target, source), generate
