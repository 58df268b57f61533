"""Numba's front end alone: from a function to LLVM's code, neither optimised nor made runnable.

Left to itself, Numba would do both for every helper, and again for each of its callers.
"""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import codegen, compiler
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numba.core.typing.templates import AbstractTemplate
from numba.extending import typeof_impl

from windvane._jit.backend import lanes, lockstep, structs  # noqa: F401 (lockstep registers itself)
from windvane._jit.backend.elementary import REALS
from windvane._jit.backend.lowering import Lowering
from windvane._jit.helpers import Helper

_ITEMS = {"double": "float", str(REALS): "float", "i64": "whole", "i32": "index"}
_NOT_NEEDED = {
    *("WithLifting", "MakeFunctionToJitFunction", "InlineInlinables", "FindLiterallyCalls"),
    *("LiteralUnroll", "LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites"),
    *("InlineClosureLikes", "DumpParforDiagnostics", "AnnotateTypes"),
}


class _Unoptimised(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        _tag_array_items(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _tag_array_items(module: Any) -> None:
    """Say that items of different types, and structs' scalars, never share memory.

    Otherwise every store would have all indices and sizes read again. An array that is a view of a
    scalar does share it, so such a view must be written and the scalar read in different units.
    """
    tags = {item: structs.alias_tag(module, name) for item, name in _ITEMS.items()}
    blocks = (block for function in module.functions for block in function.blocks)
    for instruction in (each for block in blocks for each in block.instructions):
        if isinstance(instruction, ir.LoadInstr | ir.StoreInstr) and not instruction.metadata:
            item = (
                instruction.type if len(instruction.operands) == 1 else instruction.operands[0].type
            )
            if not isinstance(instruction.operands[-1], ir.AllocaInstr) and str(item) in tags:
                instruction.set_metadata("tbaa", tags[str(item)])


@register_pass(mutates_CFG=True, analysis_only=False)
class _ShortLowering(NativeLowering):
    _name = "windvane_lowering"
    lowering_class = Lowering


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_ShortLowering if stage is NativeLowering else stage, about)
            for stage, about in passes.passes
            if stage.__name__ not in _NOT_NEEDED
        ]
        passes.finalize()
        return [passes]


@functools.cache
def _typing_context() -> Any:
    """Numba's, but remembering its signatures for numbers. Finding one tries every template."""
    context = copy.copy(cpu_target.typing_context)
    resolve = context.resolve_function_type
    recall = functools.cache(lambda function, given: resolve(function, given, {}))

    def resolve_function_type(function: Any, given: Any, keywords: Any) -> Any:
        if keywords or not all(isinstance(kind, types.Number | types.Boolean) for kind in given):
            return resolve(function, given, keywords)
        return recall(function, tuple(given))

    context.resolve_function_type = resolve_function_type
    return context


@functools.cache
def lowered(
    function: Callable[..., Any], arguments: tuple[Any, ...], returned: Any, inlined: bool
) -> Any:
    """Numba's result for some types, whose library holds the code of all that it calls too."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inlined
    typing, target = _typing_context(), cpu_target.target_context
    library = _Unoptimised(target.codegen(), function.__qualname__)
    return compiler.compile_extra(
        typing, target, function, arguments, returned, flags, {}, library, _Pipeline
    )


def _call_of(helper: Helper, given: tuple[Any, ...]) -> Any:
    """The signature of a call with some types, and what generates its code; or None."""
    if helper.form == "builtin":
        name = helper.py_func.__name__
        return getattr(lanes if hasattr(lanes, name) else structs, name)(*given)
    # Otherwise it would compile once for each mix of types, and unsigned arguments would turn into
    # floats wherever they met signed ones.
    widened = [types.int64 if isinstance(t, types.Integer) else types.unliteral(t) for t in given]
    result = lowered(helper.py_func, tuple(widened), None, helper.form == "inline")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    return result.signature, generate


@typeof_impl.register(Helper)
def _typeof(helper: Helper, _: object) -> Any:
    return _type_of(helper)


@functools.cache
def _type_of(helper: Helper) -> Any:
    """The Numba type through which compiled code calls a helper."""
    generators, declared = {}, inspect.signature(helper.py_func)

    class Template(AbstractTemplate):
        key = helper

        def generic(self, arguments: Any, keywords: Any) -> Any:
            given = declared.bind(*arguments, **keywords).args
            if not (found := _call_of(helper, given)):
                return None
            signature, generators[signature.args] = found
            return signature.replace(pysig=declared)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generators[signature.args](context, builder, signature, arguments)

    cpu_target.target_context.insert_func_defn([(generate, helper, (types.VarArg(types.Any),))])
    return types.Function(Template)
