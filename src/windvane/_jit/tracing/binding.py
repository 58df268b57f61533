"""A traced function as a part."""

import ast
import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from llvmlite import binding

from windvane._jit import machine
from windvane._jit.backend.optimising import object_code
from windvane._jit.compiler import Part, is_rehearsal, lock, require_compiler
from windvane._jit.frozen import Frozen
from windvane._jit.struct import Struct
from windvane._jit.tracing.emitter import SHORT, Emitter, Names, RetraceError
from windvane._jit.tracing.evaluator import Frame
from windvane._jit.tracing.structs import Reference, sizes_of
from windvane._jit.user import UserFunction
from windvane.errors import Error

_tracing = threading.Lock()


class _Code:
    """LLVM's text, which is compiled when it is first loaded."""

    def __init__(self, text: str) -> None:
        self._text, self.address = text, 0

    def load(self) -> bool:
        with lock:
            if not self.address:
                module, target = binding.parse_assembly(self._text), machine.host()
                module.triple = target.triple
                module.verify()
                self.address = machine.load(object_code(module, "traced", target, False))
        return True


_code = functools.cache(_Code)  # machine code is never unloaded, so each text is loaded once


class _Trace:
    """The code for floats and for lanes, where there can be any, and the outside values in it."""

    def __init__(self, function: Any, sources: Mapping[str, str], *structs: Struct) -> None:
        self.frozen = [Frozen(function)]
        self.single = self._traced(function, sources, structs, False)
        self.lanes = self.single and self._traced(function, sources, structs, True)

    def _traced(
        self, function: Any, sources: Mapping[str, str], structs: Any, lanes: bool
    ) -> _Code | None:
        carried: dict[Hashable, Names] = {}
        try:
            while True:
                with contextlib.suppress(RetraceError):
                    emit = Emitter(lanes, carried)
                    references = map(Reference, emit.function.args[2:], structs)
                    names = dict(zip(("struct", "shared"), references, strict=True))
                    frame = Frame(emit, names, {"int": int}, self.frozen)
                    trees = {n: ast.parse(text, mode="eval").body for n, text in sources.items()}
                    frame.call(function, **{n: frame.value(tree) for n, tree in trees.items()})
                    emit.builder.ret(SHORT(0))
                    return _code(str(emit.function.module))
        except Error:
            raise
        except Exception:  # a fault of the function's own shows better once it really runs
            return None


@functools.lru_cache(maxsize=256)
def _traces(*key: Hashable) -> list[_Trace]:
    return []


def _ignore(result: Any, struct: Any, shared: Any) -> None:
    pass


class TracedFunction:
    """Runs `function(name=source, ...)` as a part: traced, or else as a `UserFunction`.

    Each of `sources` is an expression in `struct` and `shared`, two structs.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._untraced = function, dict[Hashable, UserFunction]()

    def __reduce__(self) -> tuple[Any, ...]:
        return TracedFunction, (self._function,)

    def bind(self, sources: Mapping[str, str], struct: Struct, shared: Struct) -> Part:
        """The part for one pair of structs, with the present values of the function's globals."""
        if is_rehearsal():
            return Part.of(0, struct)
        require_compiler()
        key = tuple(sources.items())
        with _tracing:
            kept = _traces(self._function, key, sizes_of(struct), sizes_of(shared))
            if not kept or any(frozen.changed for frozen in kept[0].frozen):
                kept[:] = [_Trace(self._function, sources, struct, shared)]
            (trace,) = kept
            if not trace.single:
                if key not in self._untraced:
                    structs = type(struct), type(shared)
                    self._untraced[key] = UserFunction(self._function, sources, _ignore, structs)
                return self._untraced[key].bind(struct, shared)
        trace.single.load()
        bound = Part.of(trace.single.address, struct)
        bound.__dict__["_lane_copy"] = trace.lanes
        return bound
