"""Structs as Numba sees them: a pointer to words."""

from collections.abc import Callable
from typing import Any

import numba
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
from windvane._jit.struct import SCALARS, is_struct

WORD = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class StructType(types.Type):
    """One class of struct, which may be read only."""

    def __init__(self, struct: Any, read_only: bool) -> None:
        self.struct, self.read_only = struct, read_only
        super().__init__(f"{struct.__module__}.{struct.__qualname__}{' (read only)' * read_only}")

    @property
    def key(self) -> Any:
        """What tells it from other types."""
        return self.struct, self.read_only

    def field(self, name: str) -> tuple[int, Kind]:
        """A field's first word and its kind."""
        word, kind = self.struct._layout[name]
        return word, kind._replace(read_only=kind.read_only or self.read_only)


def numba_type(kind: Kind) -> Any:
    """The Numba type of a kind."""
    if is_struct(kind):
        item = StructType(kind.item, kind.read_only)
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
        return numba_type(struct.field(name)[1]) if name in struct.struct._layout else None


def _word_reader(builder: Any, pointer: Any) -> Callable[[int, Any], Any]:
    """Reads addresses and shapes, which no kernel changes, so that loops need read them once."""

    def read(word: int, kind: Any) -> Any:
        value = builder.load(builder.bitcast(builder.gep(pointer, [WORD(word)]), kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        if kind == WORD:
            value.set_metadata("range", builder.module.add_metadata([WORD(0), WORD(2**48)]))
        return value

    return read


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    word, field = struct.field(name)
    kind, read = numba_type(field), _word_reader(builder, pointer)
    if field.item in SCALARS:
        value = builder.load(builder.gep(pointer, [WORD(word)]))
        value.set_metadata("tbaa", alias_tag(builder.module, f".{name}"))
        if kind == types.boolean:
            return builder.icmp_signed("!=", value, WORD(0))
        return builder.bitcast(value, context.get_value_type(kind))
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
    value = context.cast(builder, arguments[1], signature.args[1], kind := numba_type(field))
    value = builder.zext(value, WORD) if kind == types.boolean else builder.bitcast(value, WORD)
    stored = builder.store(value, builder.gep(arguments[0], [WORD(word)]))
    stored.set_metadata("tbaa", alias_tag(builder.module, f".{name}"))


def call(bound: Any, shared: Any) -> Any:
    """The code of `compiler.call`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention = context.call_conv
        address, own = (builder.load(builder.gep(arguments[0], [WORD(i)])) for i in (0, 1))
        prototype = convention.get_function_type(types.none, (shared, shared))
        status, _ = convention.call_function(
            builder,
            builder.inttoptr(address, ir.PointerType(prototype)),
            types.none,
            (shared, shared),
            (builder.inttoptr(own, WORD.as_pointer()), arguments[1]),
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(bound, shared), generate
