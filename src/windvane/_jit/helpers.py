"""Functions that only compiled code calls. Marking one does not import the compiler."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Helper:
    """What the decorators here make of a function. `form` is the name of the one that did."""

    def __init__(self, function: Callable[..., Any], form: str) -> None:
        self.py_func, self.form = function, form

    def __call__(self, *_: Any) -> Any:
        raise TypeError(f"Only compiled code can call {self.py_func.__name__}")


def kernel(function: F) -> F:
    """Compile a helper. Its integers arrive as int64, whatever they were."""
    return cast(F, Helper(function, "kernel"))


def inline(function: F) -> F:
    """As `kernel`, for one that is always copied into its caller."""
    return cast(F, Helper(function, "inline"))


def builtin(function: F) -> F:
    """Declare a helper whose code is written in LLVM's terms, under the same name in `backend`."""
    return cast(F, Helper(function, "builtin"))
