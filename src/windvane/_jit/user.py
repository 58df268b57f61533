"""Users' plain functions as parts: compiled where possible, and otherwise called back."""

import builtins
import ctypes
import dis
import functools
import inspect
import re
import warnings
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from windvane._jit.compiler import (
    InterpretedCodeError,
    Part,
    before_entry,
    call,
    compiling,
    interpreted,
    is_rehearsal,
    part,
    require_compiler,
)
from windvane._jit.frozen import Frozen
from windvane._jit.struct import Struct
from windvane._settings import FINITE
from windvane.errors import Error, ModelWarning, match, shown, unknown

F = TypeVar("F", bound=Callable[..., Any])
METHODS: dict[tuple[type, str], Callable[..., Any]] = {}  # by struct and name
# Numba's calling convention: a status from (result, exception, struct, shared).
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)


class _Callback(Struct):
    python: Part
    failed: bool


@part
def _call_back(callback: _Callback, shared: _Callback) -> None:
    callback.failed = False
    call(callback.python, shared)
    if callback.failed:
        raise InterpretedCodeError


def arguments_of(function: object, offered: Collection[str]) -> tuple[list[str], dict[str, object]]:
    """A function's argument names, and the defaults of those that are not among `offered`."""
    if not inspect.isfunction(function):
        raise Error(f"Expected a plain Python function, not {type(function).__name__}.")
    parameters = inspect.signature(function).parameters
    others = {name: p.default for name, p in parameters.items() if name not in offered}
    for name, default in others.items():
        if default is inspect.Parameter.empty:
            raise unknown(f"argument of {function.__name__}:", name, offered)
    return list(parameters), others


def parameters_of(
    functions: Iterable[Callable[..., object]],
    offered: Collection[str],
    given: Mapping[str, float] | None,
) -> dict[str, float]:
    """The values of the arguments that are not among `offered`: as `given`, or their defaults."""
    if not isinstance(given, Mapping | None):
        raise Error(f"parameters must be a dictionary of numbers by name, not {shown(given)}.")
    defaults = [pair for each in functions for pair in arguments_of(each, offered)[1].items()]
    values = {name: FINITE(f"The parameter {name}", value) for name, value in defaults}
    chosen = {match("parameter", name, values): value for name, value in (given or {}).items()}
    for name, default in defaults:
        if name not in chosen and default != values[name]:
            raise Error(
                f"The functions give {name} two defaults, {default} and {values[name]:g}. "
                "Make them the same."
            )
    return values | {name: FINITE(f"The parameter {name}", value) for name, value in chosen.items()}


def compiled_method(struct: type[Struct], name: str) -> Callable[[F], F]:
    """Have a function stand in for a struct's method, where a user's compiled function calls it."""

    def note(function: F) -> F:
        METHODS[struct, name] = function
        return function

    return note


class UserFunction:
    """Runs `finish(function(name=source, ...), struct, shared)` as a part.

    `sources` gives each argument as an expression in `struct` and `shared`, two structs of the
    classes in `structs`. `finish` is written so that it runs both compiled and uncompiled.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        sources: Mapping[str, str],
        finish: Callable[..., None],
        structs: tuple[Any, Any],
    ) -> None:
        check_names(function)
        self._function, self._refused = function, False
        arguments = ", ".join(f"{name}={source}" for name, source in sources.items())
        self._call = (arguments, finish, structs)

    def bind(self, struct: Struct, shared: Struct) -> Part:
        """The part for one pair of structs. It always sees the present values of its globals."""
        if is_rehearsal():
            return Part.of(0, struct)
        if not self._refused:
            version = _version(Frozen(self._function), self._call)
            if bound := version.bind(struct):
                version.watch(bound, functools.partial(self._uncompiled, struct, shared))
                return bound
            self._refused = True
        return self._uncompiled(struct, shared)

    def _run_uncompiled(self, **arguments: Any) -> Any:
        result = self._function(**arguments)
        if result is not None and not hasattr(result, "__len__"):
            raise Error(
                f"{self._function.__name__} must return an array or a list, not {shown(result)}."
            )
        return result

    def _uncompiled(self, struct: Struct, shared: Struct) -> Part:
        adapter, callback = _adapter(self._run_uncompiled, *self._call), _Callback()

        def run(*_: object) -> int:
            try:
                adapter(struct, shared)
            except BaseException as failure:  # raised again once compiled code has unwound
                interpreted.failure, callback.failed = failure, True
            return 0

        pointer = _CALLBACK(run)
        callback.python = Part.of(ctypes.cast(pointer, ctypes.c_void_p).value or 0, struct, pointer)
        return _call_back.bind(callback, at_once=True)  # a `_Watch` copies its address


class _Version:
    """A user's function, compiled for one set of the outside values that it reads."""

    def __init__(self, frozen: Frozen, how_called: Any) -> None:
        self._frozen = frozen
        self._watch: Callable[[], _Watch | None] = lambda: None
        self._compiled = _compile(frozen.function, *how_called)

    def bind(self, struct: Struct) -> Part | None:
        return Part.of(self._compiled[0], struct, self._compiled) if self._compiled else None

    def watch(self, bound: Part, substitute: Callable[[], Part]) -> None:
        """Turn `bound` into `substitute()` if the values change while it is in use."""
        watch = self._watch() or _Watch(self._frozen)
        self._watch = weakref.ref(watch)
        watch.parts[id(bound)] = bound
        bound.__dict__.update(_watch=watch, _substitute=substitute)


class _Watch:
    """Lives as long as some part of one version does, and is called before compiled code runs."""

    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self.parts: weakref.WeakValueDictionary[int, Part] = weakref.WeakValueDictionary()
        before_entry.append(weakref.ref(self, before_entry.remove))

    def __call__(self) -> None:
        if self._frozen.changed:
            for reference in self.parts.valuerefs():
                if (bound := reference()) and (make := bound.__dict__.pop("_substitute", None)):
                    bound.__dict__["_substituted"] = fresh = make()
                    bound.function, bound.struct = fresh.function, fresh.struct
                    del bound.__dict__["_watch"]


_version = functools.lru_cache(maxsize=64)(_Version)


def _compile(function: Any, arguments: str, finish: Any, structs: Any) -> tuple[int, Any] | None:
    require_compiler()
    with compiling():
        from windvane._jit.backend import users

        for (struct, name), method in METHODS.items():
            users.add_method(struct, name, method)
        try:
            adapter = _adapter(users.checked(function), arguments, users.jitable(finish), structs)
            return users.compile_adapter(adapter)
        except Exception as failure:  # Numba's refusals have no common base class
            message = f"{function.__name__} runs uncompiled, and so more slowly: {_reason(failure)}"
    warnings.warn(message, ModelWarning, stacklevel=4)
    return None


def _adapter(function: Callable[..., Any], arguments: str, finish: Any, structs: Any) -> Any:
    scope: dict[str, Any] = {"function": function, "finish": finish}
    scope["PartStruct"], scope["Shared"] = structs
    # Numba cannot build a call from a list of names, so it is written out. The names are those of
    # the function's own arguments.
    exec(
        "def adapter(struct: PartStruct, shared: Shared) -> None:\n"
        f"    finish(function({arguments}), struct, shared)",
        scope,
    )
    return scope["adapter"]


def check_names(function: Callable[..., object]) -> None:
    """Refuse a function that reads a name which nothing defines, before any work starts."""
    known = [*function.__code__.co_varnames, *function.__globals__]
    steps = list(dis.get_instructions(function))
    known += [step.argval for step in steps if step.opname == "STORE_GLOBAL"]
    for name in [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]:
        if name not in known and not hasattr(builtins, name):
            raise unknown(f"name in {function.__name__}:", name, known)


def _reason(failure: Exception) -> str:
    lines = re.sub(r"\x1b\[\d+m", "", str(failure)).splitlines()
    preambles = ("Failed in", "- Resolution")
    telling = (line.strip() for line in lines if line.strip() and not line.startswith(preambles))
    return next(telling, type(failure).__name__)[:160]
