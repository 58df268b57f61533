"""The outside values that compiling a function would freeze, so that a change can be noticed."""

import dis
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_UNSET = object()


class Frozen:
    """The values that a function reads now: globals, enclosed variables, and modules' attributes.

    Two are equal if compiling would give the same code. A Numba function among them counts as a
    constant, since it keeps its own frozen values whoever calls it.
    """

    def __init__(self, function: Any) -> None:
        self.function = function
        global_names, attributes = _names(function.__code__)
        self._readers: list[Callable[[], Any]] = [
            lambda: function.__code__,
            lambda: function.__defaults__,
            *(functools.partial(function.__globals__.get, name) for name in global_names),
            *(functools.partial(_contents, cell) for cell in function.__closure__ or ()),
        ]
        modules = set()
        for read in self._readers:  # the list grows as modules are found
            if isinstance(module := read(), types.ModuleType) and module not in modules:
                modules.add(module)
                held = vars(module)
                self._readers += [functools.partial(held.get, a) for a in attributes if a in held]
        self._values = [read() for read in self._readers]  # kept, so that no id is used again
        self._keys = tuple(map(_key, self._values))

    @property
    def changed(self) -> bool:
        """Whether the function would now read something else."""
        for read, value, key in zip(self._readers, self._values, self._keys, strict=True):
            now = read()
            if (now is not value or isinstance(now, _HOLDERS)) and _key(now) != key:
                return True
        return False

    def __hash__(self) -> int:
        return hash((self.function, self._keys))

    def __eq__(self, other: Any) -> bool:
        return self.function is other.function and self._keys == other._keys


_HOLDERS = (np.ndarray, np.void, tuple)  # what Numba freezes, and Python can change in place


def _key(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), *map(_key, value)
    if isinstance(value, int | float | complex | str | bytes):
        return type(value), repr(value)
    return id(value)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return _UNSET


@functools.lru_cache(maxsize=256)
def _names(code: types.CodeType) -> tuple[list[str], list[str]]:
    """The globals that some code loads, inner functions included, and all the names in it."""
    codes = list(nested(code))
    steps = [step for each in codes for step in dis.get_instructions(each)]
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return sorted(loaded), sorted({name for each in codes for name in each.co_names})


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    """Some code, and that of all the functions which it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)


def names_used(function: Any) -> set[str]:
    """The globals and attributes that a function names, or any of its user's that it calls."""
    found: set[str] = set()
    waiting, seen = [function], set()
    while waiting:
        if (each := getattr(waiting[-1], "py_func", waiting.pop())) not in seen:
            seen.add(each)
            found.update(_names(each.__code__)[1])
            waiting += [
                value
                for value in Frozen(each)._values
                if isinstance(getattr(value, "py_func", value), types.FunctionType)
                and str(value.__module__).partition(".")[0] not in ("numpy", "scipy", "pandas")
            ]
    return found
