"""From LLVM's code to the form that `machine.load` takes. It needs no Numba."""

import hashlib
from typing import Any

from llvmlite import binding

from windvane._jit.machine import Target


def object_code(module: Any, name: str, target: Target, long_loops: bool) -> bytes:
    """Most loops run a handful of times, and the tests that pick a vector path would cost more."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    machine, options = target.machine(), binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = long_loops
    options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    symbol = f"windvane_{hashlib.sha256(module.as_bitcode()).hexdigest()[:24]}"
    module.get_function(name).name = symbol
    needed = [f.name for f in module.functions if f.is_declaration and f.name.startswith("numba_")]
    return f"{symbol}\n{' '.join(needed)}\n".encode() + machine.emit_object(module)
