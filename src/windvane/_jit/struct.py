"""Objects that Python and compiled code share, and that travel as a single pointer.

A `Struct` subclass lists its fields as annotations: `int`, `float`, `bool`, an array from
`arrays.py`, another struct, or a list of structs. Python owns the arrays, and compiled code sees
views of them with no reference counts. Numba's own structs count references on every access,
which costs more than a whole step of a small model.

`Read[X]` is a struct or array X that compiled code may read but not write, however deep it reaches.
"""

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate, signature
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from windvane._jit.arrays import Floats

T = TypeVar("T")
_READ_ONLY = " (read only)"
Read = Annotated[T, _READ_ONLY]
WORD = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_LAYOUTS: dict[str, dict[str, tuple[int, Any]]] = {}  # struct -> field -> (word, Numba type)


class StructType(types.Type):
    """Numba's view of a struct. It holds only a name, so that it survives the disk cache."""


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if annotation is None:
        return types.none
    if typing.get_origin(annotation) is typing.Annotated:
        first, *marks = annotation.__metadata__
        if first == _READ_ONLY:
            return _read_only(numba_type(annotation.__origin__))
        return _read_only(first) if marks else first
    if typing.get_origin(annotation) is list:
        return types.Array(numba_type(annotation.__args__[0]), 1, "C")
    return _SCALARS.get(annotation) or annotation._numba_type_


def _read_only(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return kind.copy(dtype=_read_only(kind.dtype), readonly=True)
    if isinstance(kind, StructType) and not kind.name.endswith(_READ_ONLY):
        return StructType(kind.name + _READ_ONLY)
    return kind


def _field(struct: StructType, name: str) -> tuple[int, Any]:
    """A field's first word and its type, which is None if there is no such field."""
    word, kind = _LAYOUTS[struct.name.removesuffix(_READ_ONLY)].get(name, (0, None))
    return word, _read_only(kind) if struct.name.endswith(_READ_ONLY) else kind


def _scalar_property(word: int, kind: type) -> property:
    cells = "_reals" if kind is float else "_words"
    return property(
        lambda self: kind(getattr(self, cells)[word]),
        lambda self, value: getattr(self, cells).__setitem__(word, value),
    )


class Struct:
    """Base of all shared objects. A field that is not given is zero, empty or null."""

    _numba_type_: ClassVar[StructType]
    _layout: ClassVar[dict[str, tuple[int, Any]]] = {}
    _size: ClassVar[int] = 0
    _words: NDArray[np.int64]
    _reals: Floats
    address: int

    def __init_subclass__(cls) -> None:
        cls._layout = dict(cls._layout)
        for name, annotation in inspect.get_annotations(cls).items():
            kind = numba_type(annotation)
            cls._layout[name] = (cls._size, kind)
            if annotation in (int, float, bool):
                setattr(cls, name, _scalar_property(cls._size, annotation))
            cls._size += 1 + getattr(kind, "ndim", 0)
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}")
        _LAYOUTS[cls._numba_type_.name] = cls._layout

    def __init__(self, **fields: Any) -> None:
        words = np.zeros(max(self._size, 1), np.int64)
        self.__dict__.update(_words=words, _reals=words.view(np.float64), address=words.ctypes.data)
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        word, kind = self._layout[name]
        if isinstance(kind, StructType):
            self._words[word] = value.address
        elif isinstance(kind, types.Array):
            array = value
            if isinstance(kind.dtype, StructType):
                array = np.array([item.address for item in value], np.int64)
                self.__dict__[f"_{name}_addresses"] = array
            elif (array.ndim, array.dtype.type.__name__) != (kind.ndim, kind.dtype.name) or not (
                array.flags.c_contiguous
            ):
                raise TypeError(f"{type(self).__name__}.{name} must be {kind}")
            self._words[word : word + 1 + kind.ndim] = (array.ctypes.data, *array.shape)
        object.__setattr__(self, name, value)

    def __reduce__(self) -> str:
        raise TypeError("A struct holds addresses, so it cannot be copied or pickled")

    def view(self, name: str) -> NDArray[Any]:
        """A field's memory. A scalar appears as an array of length one."""
        word, kind = self._layout[name]
        if isinstance(kind, types.Array):
            return typing.cast(NDArray[Any], getattr(self, name))
        return (self._reals if kind == types.float64 else self._words)[word : word + 1]

    def views(self, *names: str) -> dict[str, NDArray[Any]]:
        """Several fields' memory, by name."""
        return {name: self.view(name) for name in names}


class Cell(Struct):
    """A handle on some floats, so that a struct can hold a list of arrays."""

    values: Floats


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@unbox(StructType)
def _unbox(_: StructType, instance: Any, unboxer: Any) -> NativeValue:
    number = unboxer.pyapi.object_getattr_string(instance, "address")
    address = unboxer.pyapi.long_as_longlong(number)
    unboxer.pyapi.decref(number)
    return NativeValue(unboxer.builder.inttoptr(address, WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return _field(struct, name)[1]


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
    word, kind = _field(struct, name)
    read = _word_reader(builder, pointer)
    if isinstance(kind, StructType):
        return read(word, WORD.as_pointer())
    if not isinstance(kind, types.Array):
        value = builder.load(builder.gep(pointer, [WORD(word)]))
        if kind == types.boolean:
            return builder.icmp_signed("!=", value, WORD(0))
        return builder.bitcast(value, context.get_value_type(kind))
    item = context.get_data_type(kind.dtype)
    shape = [read(word + 1 + axis, WORD) for axis in range(kind.ndim)]
    strides = [WORD(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, read(word, item.as_pointer()), shape, strides, strides[-1], None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, call: signature, arguments: Any, name: str) -> None:
    word, kind = _field(call.args[0], name)
    if call.args[0].name.endswith(_READ_ONLY):
        raise TypeError(f"Compiled code cannot assign to {name} of {call.args[0].name}")
    if kind not in _SCALARS.values():
        raise TypeError(f"Compiled code can assign only to scalar fields, not to {name}")
    value = context.cast(builder, arguments[1], call.args[1], kind)
    value = builder.zext(value, WORD) if kind == types.boolean else builder.bitcast(value, WORD)
    builder.store(value, builder.gep(arguments[0], [WORD(word)]))
