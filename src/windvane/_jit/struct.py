"""Objects that Python and compiled code share, and that travel as a single pointer.

A `Struct` subclass lists its fields as annotations: `int`, `float`, `bool`, an array from
`arrays.py`, another struct, or a list of structs. Python owns the arrays, and compiled code sees
views of them with no reference counts. Numba's own structs count references on every access,
which costs more than a whole step of a small model.

`Read[X]` is a struct or array X that compiled code may read but not write, however deep it reaches.
"""

import inspect
import typing
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from windvane._jit.arrays import Bytes, Floats, Kind, address_of, start_of
from windvane._jit.helpers import builtin

T = TypeVar("T")
Read = Annotated[T, "read only"]
SCALARS = (int, float, bool)
_ADDRESSES = Kind(np.int64, 1)


def kind_of(annotation: Any) -> Kind:
    """What an annotation stands for."""
    if typing.get_origin(annotation) is Annotated:
        first, *others = annotation.__metadata__
        kind = first if isinstance(first, Kind) else kind_of(annotation.__origin__)
        return kind._replace(read_only=bool(others) or kind is not first)
    if typing.get_origin(annotation) is list:
        return Kind(annotation.__args__[0], 1)
    return Kind(annotation)


def is_struct(kind: Kind) -> bool:
    """Whether a kind is a struct, or a list of them."""
    return hasattr(kind.item, "_layout")


def _scalar_property(word: int, kind: type) -> property:
    if kind is float:
        return property(lambda self: self._reals.item(word))
    return property(lambda self: kind(self._words.item(word)))


class Struct:
    """Base of all shared objects. A field that is not given is zero, empty or null."""

    _layout: ClassVar[dict[str, tuple[int, Kind]]] = {}  # each field's first word
    _links: ClassVar[frozenset[str]] = frozenset()  # the fields that hold structs
    _size: ClassVar[int] = 0
    _arrays: dict[str, NDArray[Any]]  # those that were given; for a list, its structs' addresses
    _words: NDArray[np.int64]
    _reals: Floats
    address: int

    def __init_subclass__(cls) -> None:
        cls._layout = dict(cls._layout)
        for name, annotation in inspect.get_annotations(cls).items():
            kind = kind_of(annotation)
            cls._layout[name] = (cls._size, kind)
            if annotation in SCALARS:
                setattr(cls, name, _scalar_property(cls._size, annotation))
            cls._size += 1 + kind.axes
        cls._links = frozenset(name for name, (_, kind) in cls._layout.items() if is_struct(kind))

    def __init__(self, **fields: Any) -> None:
        reals = np.zeros(max(self._size, 1))
        self.__dict__.update(_words=reals.view(np.int64), _reals=reals, _arrays={})
        self.__dict__["address"] = start_of(reals)
        for name, value in fields.items():
            self.__setattr__(name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        word, kind = self._layout[name]
        if kind.item in SCALARS:
            (self._reals if kind.item is float else self._words)[word] = value
            return
        words = self._words
        if kind.axes:
            array = value
            if name in self._links:
                array, kind = np.array([item.address for item in value], np.int64), _ADDRESSES
            words[word] = address_of(array, kind, name)
            for place, length in enumerate(array.shape, word + 1):
                words[place] = length
            self._arrays[name] = array
        else:
            words[word] = value.address
        self.__dict__[name] = value

    def __reduce__(self) -> str:
        raise TypeError("A struct holds addresses, so it cannot be copied or pickled")

    def view(self, name: str) -> NDArray[Any]:
        """A field's memory. A scalar appears as an array of length one."""
        word, kind = self._layout[name]
        if kind.axes:
            return typing.cast(NDArray[Any], getattr(self, name))
        return (self._reals if kind.item is float else self._words)[word : word + 1]

    def views(self, *names: str) -> dict[str, NDArray[Any]]:
        """Several fields' memory, by name."""
        return {name: self.view(name) for name in names}


class Shared(Struct):
    """A struct of data, which is the same for all lanes. Lockstep neither widens nor copies it."""


class Cell(Struct):
    """A handle on some floats, so that a struct can hold a list of arrays."""

    values: Floats


@builtin
def copy_bytes(target: Bytes, source: Bytes) -> None:
    """target[:] = source[:len(target)]."""
