"""What windvane assumes of Numba's insides. A version that differs would give wrong numbers."""

import functools

import numba
from llvmlite import ir
from numba import types
from numba.core import callconv
from numba.core.registry import cpu_target

from windvane._jit import machine
from windvane.errors import Error

_ARRAY = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")


def _forms(kinds: list[ir.Type]) -> list[str]:
    return ["pointer" if isinstance(kind, ir.PointerType) else str(kind) for kind in kinds]


def _comparisons() -> dict[str, tuple[object, object]]:
    """By name, how Numba has something, and how `machine`, `structs` and `lowering` take it."""
    context, matrix = cpu_target.target_context, types.float64[:, ::1]
    models = context.data_model_manager
    arguments = matrix, types.float64, types.boolean
    function = context.call_conv.get_function_type(types.int64, arguments)
    spelt = ["pointer", "pointer", "i64", "i64", "pointer", *["i64"] * 4]
    return {
        "arrays": (models[matrix]._fields, _ARRAY),
        "ranges": (models[types.range_state64_type]._fields, ("start", "stop", "step")),
        "loops": (models[types.range_iter64_type]._fields, ("iter", "stop", "step", "count")),
        "arguments": (
            _forms([function.return_type, *function.args]),
            ["i32", "pointer", "pointer", *spelt, "double", "i8"],
        ),
        "statuses": ((callconv.RETCODE_OK.constant, callconv.RETCODE_NONE.constant), machine.DONE),
        "exceptions": (
            _forms(callconv.excinfo_t.elements),
            ["pointer", "i32", "pointer", "pointer", "i32"],
        ),
    }


@functools.cache
def check_layouts() -> None:
    """Refuse a Numba that lays out anything otherwise."""
    for name, (found, assumed) in _comparisons().items():
        if found != assumed:
            raise Error(
                f"windvane cannot compile with Numba {numba.__version__}, which lays out {name} "
                f'as {found}. Install one that it knows: pip install "numba<0.69"'
            )
