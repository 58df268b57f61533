"""Users' functions, which Numba compiles in its usual way, since they may do all that it allows."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.core.compiler import Flags
from numba.core.targetconfig import ConfigStack
from numba.extending import overload_method, register_jitable

from windvane._jit.backend.structs import StructType
from windvane._jit.backend.units import signature_of


def checked(function: Callable[..., Any]) -> Any:
    """A user's plain function for compiled code to call, with its indices checked.

    Numba functions of theirs that it calls are compiled as they would be without windvane.
    """
    dispatcher = numba.njit(function, boundscheck=True, error_model="numpy")
    compile_signature = dispatcher.compile

    def compile_apart(signature: Any) -> Any:
        with event.install_listener("numba:compile", _Boundary()):
            compiled = compile_signature(signature)
        for result in dispatcher.overloads.values():
            _check_powers(result.type_annotation)
        return compiled

    dispatcher.compile = compile_apart
    return dispatcher


def _check_powers(typed: Any) -> None:
    """Between integers, Numba's 2 ** -1 is 0 and its 10 ** 20 overflows. Python's are right."""
    for call, signature in typed.calltypes.items():
        binary = getattr(call, "op", "") in ("binop", "inplace_binop")
        if binary and call.fn in (operator.pow, operator.ipow):
            whole = all(isinstance(kind, numba.types.Integer) for kind in signature.args)
            power = getattr(typed.typemap[call.rhs.name], "literal_value", None)
            if whole and power not in range(5):
                raise TypeError("it raises an integer to an integer power. Write 2.0 ** n.")


class _Boundary(event.Listener):
    """Numba hands a caller's options down to its callees. This stops that at the user's own."""

    def __init__(self) -> None:
        self._open: list[contextlib.ExitStack] = []

    def on_start(self, started: Any) -> None:
        self._open.append(contextlib.ExitStack())
        package = str(started.data["dispatcher"].py_func.__module__).partition(".")[0]
        if len(self._open) == 2 and package not in ("numba", "windvane"):
            usual = Flags()
            usual.nrt = True
            self._open[-1].enter_context(ConfigStack().enter(usual))

    def on_end(self, _: Any) -> None:
        self._open.pop().close()


@functools.cache
def jitable(function: Callable[..., Any]) -> Any:
    """One of ours that takes whatever a user's function returns."""
    return register_jitable(function)


@functools.cache
def add_method(struct: type, name: str, function: Callable[..., Any]) -> None:
    """Let compiled code call `function` as a method of one class of struct."""

    @functools.wraps(function)
    def chosen(receiver: Any, *_: Any, **__: Any) -> Any:
        return function if receiver.struct is struct else None

    overload_method(StructType, name, strict=False)(chosen)


def compile_adapter(adapter: Callable[[Any, Any], None]) -> tuple[int, Any]:
    """The address of a part that calls a user's function, and what keeps it valid."""
    signature = signature_of(adapter)
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    dispatcher = numba.njit(**options)(adapter)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result
