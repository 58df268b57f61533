"""The two kinds of function that are compiled on their own, on first use, and kept on disk.

* `@entry`: a function that Python calls. It releases the GIL.
* `@part`: a swappable piece, `f(struct, shared)`, whose arguments are structs. `f.bind(struct)`
  makes a `Part`, which compiled code runs with `call(part, shared)`. The caller holds only an
  address, so it loads from the disk cache whichever parts are in use.

Both take their signatures from their annotations. They allocate nothing: scratch arrays are struct
fields. Numba is imported only if something has to be compiled.
"""

import contextlib
import contextvars
import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from windvane._jit import machine
from windvane._jit.helpers import builtin
from windvane._jit.struct import Struct, kind_of
from windvane._jit.units import UNITS, Unit
from windvane._jit.units import lock as lock
from windvane._jit.units import require_compiler as require_compiler
from windvane._jit.workers import compile_all
from windvane.errors import Error

P = ParamSpec("P")
R = TypeVar("R")

interpreted = threading.local()  # .failure: what a user's uncompiled function raised
# Called before compiled code is entered, for as long as something else keeps them.
before_entry: list[weakref.ref[Callable[[], None]]] = []
_rehearsing = contextvars.ContextVar("rehearsing", default=False)
_watchers: list[Callable[[bool], None]] = []
_waiting: list[tuple[Unit, "Part"]] = []  # bound, but not yet compiled


class InterpretedCodeError(Exception):
    """Carries the news of `interpreted.failure` up through compiled code."""


class Part(Struct):
    """A compiled function together with the struct that it works on."""

    function: int
    struct: int

    if TYPE_CHECKING:
        _owners: tuple[Any, ...]
        _lane_copy: Any

    @classmethod
    def of(cls, function: int, struct: Struct, keep_alive: object = None) -> "Part":
        """A part from an address, which stays valid as long as `keep_alive` does."""
        made = cls(function=function, struct=struct.address)
        made.__dict__.update(_owners=(struct, keep_alive), _lane_copy=None)
        return made


@builtin
def call(bound: Part, shared: Any) -> None:
    """Run a part."""


class PartFunction(Unit):
    """What `@part` makes of a function."""

    lane_copy: Unit | None = None  # the same in lockstep

    def bind(self, struct: Struct, *, at_once: bool = False) -> Part:
        """The part that runs this function with `struct` as its first argument.

        Those of ours that are still to be compiled wait for the next entry, to be done together.
        """
        bound = Part.of(0, struct)
        bound.__dict__["_lane_copy"] = self.lane_copy
        if not _rehearsing.get():
            if not self.load():
                with lock:
                    _waiting.append((self, bound))
                if at_once or self.name not in UNITS:
                    when_compiled()
            bound.function = bound.function or self.address
        return bound


def part(function: Callable[[Any, Any], None]) -> PartFunction:
    """Compile a swappable function of two structs."""
    return PartFunction(function)


def long_part(function: Callable[[Any, Any], None]) -> PartFunction:
    """As `part`, for one whose loops are long enough to gain by being vectorised."""
    return PartFunction(function, long_loops=True)


def in_lockstep(made: PartFunction) -> PartFunction:
    """Let a part run in `lockstep` too. It must have no lanes of its own."""
    made.lane_copy = Unit(made.function, lockstep=True)
    return made


def entry(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, with positional arguments of the annotated types."""
    return cast(Callable[P, R], functools.wraps(function)(runner(Unit(function))))


def runner(unit: Unit) -> Callable[..., Any]:
    """A Python function that runs a unit."""
    *kinds, returned = map(kind_of, inspect.get_annotations(unit.function).values())
    compiled = functools.cache(
        lambda: machine.caller(unit.address, kinds, returned.item, unit.lockstep)
    )

    def run(*arguments: Any) -> Any:
        if before_entry:
            for reference in before_entry.copy():
                if check := reference():
                    check()
        if not (unit.address or unit.load()) or _waiting:
            when_compiled(unit)
        try:
            return compiled()(*arguments)
        except InterpretedCodeError:
            raise interpreted.failure from None
        except IndexError as failure:  # only users' functions have their indices checked
            raise Error(
                "A rule, world or rival of yours used an index that is out of bounds. If that was "
                "in its state, make the state larger, as with a world's state=[0, 0]."
            ) from failure

    return run


def when_compiled(*others: Unit) -> None:
    """Return once these units, and every part that has been bound, can be run."""
    with lock:
        units = dict.fromkeys([*(unit for unit, _ in _waiting), *others])
        try:
            if missing := [unit for unit in units if not unit.load()]:
                with compiling():
                    compile_all(missing)
        finally:  # one of ours that was interrupted is tried again; another's fault is told once
            for unit, bound in _waiting:
                bound.function = unit.address
            _waiting[:] = [
                pair for pair in _waiting if not pair[0].address and pair[0].name in UNITS
            ]


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """Bind parts without compiling them, to check that a build would work. They cannot be run."""
    token = _rehearsing.set(True)
    try:
        yield
    finally:
        _rehearsing.reset(token)


def is_rehearsal() -> bool:
    """Whether parts are being bound only to be checked."""
    return _rehearsing.get()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Tell those who watch."""
    for notify in _watchers.copy():
        notify(True)
    try:
        yield
    finally:
        for notify in _watchers.copy():
            notify(False)


@contextlib.contextmanager
def watching_compiler(notify: Callable[[bool], None]) -> Iterator[None]:
    """Call `notify(True)` when compiling starts and `notify(False)` when it pauses."""
    _watchers.append(notify)
    try:
        yield
    finally:
        _watchers.remove(notify)
