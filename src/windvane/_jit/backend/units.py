"""From an entry or a part to machine code."""

import contextlib
import gc
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from windvane._jit.backend.functions import lowered
from windvane._jit.backend.layouts import check_layouts
from windvane._jit.backend.optimising import object_code
from windvane._jit.backend.structs import numba_type
from windvane._jit.machine import Target
from windvane._jit.struct import kind_of


def signature_of(function: Callable[..., Any], lockstep: bool = False) -> Any:
    """Numba's signature for a function's annotations."""
    check_layouts()
    *arguments, returned = (
        numba_type(kind_of(a), lockstep) for a in inspect.get_annotations(function).values()
    )
    return returned(*arguments)


def machine_code(
    function: Callable[..., Any], targets: Sequence[Target], lockstep: bool, long_loops: bool
) -> list[bytes]:
    """A function for each of some processors, in the form that `machine.load` takes."""
    signature = signature_of(function, lockstep)
    with global_compiler_lock, _collector_paused():
        result = lowered(function, signature.args, signature.return_type, False)
        result.library._ensure_finalized()
        whole = result.library._final_module
        return [
            object_code(whole.clone(), result.fndesc.llvm_func_name, target, long_loops)
            for target in targets
        ]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects, and frees few."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
