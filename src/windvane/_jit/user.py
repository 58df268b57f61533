"""Users' plain functions as parts: compiled where possible, and otherwise called back."""

import ctypes
import dis
import functools
import inspect
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numba
import numpy as np

from windvane._jit.compiler import InterpretedCodeError, Part, PartFunction, call, interpreted, part
from windvane._jit.struct import Struct
from windvane.errors import Error, ModelWarning, shown, unknown

# Numba's calling convention: a status from (result, exception, own, shared).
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


def arguments_of(function: Any, offered: Collection[str]) -> tuple[list[str], dict[str, Any]]:
    """A function's argument names, and the defaults of those that are not among `offered`."""
    if not inspect.isfunction(function):
        raise Error(f"Expected a plain Python function, not {type(function).__name__}.")
    parameters = inspect.signature(function).parameters
    others = {name: p.default for name, p in parameters.items() if name not in offered}
    for name, default in others.items():
        if default is inspect.Parameter.empty:
            raise unknown(f"argument of {function.__name__}:", name, offered)
    return list(parameters), others


class UserFunction:
    """Runs `finish(function(name=source, ...), own, shared)` as a part.

    `sources` gives each argument as an expression in `own` and `shared`, two structs of the
    classes in `structs`. `finish` is written so that it runs both compiled and uncompiled.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        sources: Mapping[str, str],
        finish: Callable[..., None],
        structs: tuple[type[Struct], type[Struct]],
    ) -> None:
        _check_names(function)
        self._function, self._finish, self._structs = function, finish, structs
        self._arguments = ", ".join(f"{name}={source}" for name, source in sources.items())
        checked = numba.njit(function, boundscheck=True, error_model="numpy")
        self._compiled: PartFunction | None = PartFunction(self._adapter(checked), allocates=True)

    @staticmethod
    def of(
        function: Callable[..., Any],
        sources: Mapping[str, str],
        finish: Callable[..., None],
        structs: tuple[Any, Any],
    ) -> "UserFunction":
        """As the constructor, but a function that was met before is not compiled again."""
        # Compiling freezes the variables that a function reads, so their values are in the key.
        seen = inspect.getclosurevars(function)
        frozen = tuple(
            value.tobytes() if isinstance(value, np.ndarray) else repr(value)
            for value in (*seen.globals.values(), *seen.nonlocals.values())
        )
        return _remembered(function, tuple(sources.items()), finish, structs, frozen)

    def _adapter(self, function: Callable[..., Any]) -> Any:
        scope: dict[str, Any] = {"function": function, "finish": self._finish}
        scope["Own"], scope["Shared"] = self._structs
        # Numba cannot build a call from a list of names, so it is written out. The names are
        # those of the function's own arguments.
        exec(
            "def adapter(own: Own, shared: Shared) -> None:\n"
            f"    finish(function({self._arguments}), own, shared)",
            scope,
        )
        return scope["adapter"]

    def _run_uncompiled(self, **arguments: Any) -> Any:
        result = self._function(**arguments)
        if result is not None and not hasattr(result, "__len__"):
            raise Error(
                f"{self._function.__name__} must return an array or a list, not {shown(result)}."
            )
        return result

    def bind(self, own: Struct, shared: Struct) -> Part:
        """The part for one pair of structs."""
        if self._compiled:
            try:
                return self._compiled.bind(own)
            except Exception as failure:  # Numba's refusals have no common base class
                self._compiled = None
                name, reason = self._function.__name__, _reason(failure)
                message = f"{name} runs uncompiled, and so more slowly: {reason}"
                warnings.warn(message, ModelWarning, stacklevel=2)
        adapter, callback = self._adapter(self._run_uncompiled), _Callback()

        def run(*_: object) -> int:
            try:
                adapter(own, shared)
            except BaseException as failure:  # raised again once compiled code has unwound
                interpreted.failure, callback.failed = failure, True
            return 0

        pointer = _CALLBACK(run)
        callback.python = Part.of(ctypes.cast(pointer, ctypes.c_void_p).value or 0, own, pointer)
        return _call_back.bind(callback)


def _check_names(function: Any) -> None:
    """Refuse a function that reads a name which nothing defines, before any work starts."""
    known = [*function.__code__.co_varnames, *function.__globals__]
    steps = list(dis.get_instructions(function))
    known += [step.argval for step in steps if step.opname == "STORE_GLOBAL"]
    for name in [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]:
        if name not in known and name not in function.__builtins__:
            raise unknown(f"name in {function.__name__}:", name, known)


@functools.lru_cache(maxsize=64)
def _remembered(function: Any, sources: Any, finish: Any, structs: Any, _: Any) -> UserFunction:
    return UserFunction(function, dict(sources), finish, structs)


def _reason(failure: Exception) -> str:
    lines = re.sub(r"\x1b\[\d+m", "", str(failure)).splitlines()
    preambles = ("Failed in", "- Resolution")
    telling = (line.strip() for line in lines if line.strip() and not line.startswith(preambles))
    return next(telling, type(failure).__name__)[:160]
