"""Compiler options, and the four ways in which a function is compiled.

* `@kernel` and `@inline`: a helper that only compiled code calls.
* `@entry`: a function that Python calls. It releases the GIL.
* `@part`: a swappable piece, `f(own, shared)`, whose arguments are structs. `f.bind(own)` makes a
  `Part`, which compiled code runs with `call(part, shared)`. The caller holds only an address, so
  it loads from the disk cache whichever parts are in use.

Entries and parts take their signatures from their annotations, and compile on first use. Kernels
and parts allocate nothing: their scratch arrays are struct fields.
"""

import contextlib
import contextvars
import functools
import inspect
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from windvane._jit.cache import cache_for, note_source
from windvane._jit.struct import WORD, Struct, numba_type
from windvane.errors import Error

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")

_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {**_COMMON, "_nrt": False, "no_cpython_wrapper": True}
interpreted = threading.local()  # .failure: what a user's uncompiled function raised
# Called before compiled code is entered, for as long as something else keeps them.
before_entry: list[weakref.ref[Callable[[], None]]] = []
_rehearsing = contextvars.ContextVar("rehearsing", default=False)


class InterpretedCodeError(Exception):
    """Carries the news of `interpreted.failure` up through compiled code."""


def _helper(function: Callable[..., Any], **options: bool) -> Any:
    """A helper to which every integer arrives as int64, and no value as a literal.

    Otherwise it would compile once for each mix of types, and unsigned arguments would turn into
    floats wherever they met signed ones.
    """
    if config.DISABLE_JIT:  # importing works, so that the refusal can be caught
        return function
    dispatcher = numba.njit(**_INTERNAL, **options)(function)
    template_for = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)

    dispatcher.get_call_template = lambda given, named: template_for([*map(widened, given)], named)
    return dispatcher


def kernel(function: F) -> F:
    """Compile a helper for other compiled code."""
    return cast(F, _helper(function))


def inline(function: F) -> F:
    """Compile a helper that is always copied into its caller."""
    return cast(F, _helper(function, forceinline=True))


@contextlib.contextmanager
def tuned_for(*, short_loops: bool) -> Iterator[None]:
    """With `short_loops`, neither vectorise nor unroll while this lasts. Without, do as Numba does.

    Most loops here run a handful of times, and the tests that pick a vector path cost more than
    their work. Numba has only a process-wide switch, which would slow the user's other code.
    """
    codegen = cpu_target.target_context.codegen()

    def pass_builder(opt: int = 3, **_: Any) -> Any:
        options = binding.create_pipeline_tuning_options(speed_level=int(opt))
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False
        return binding.create_pass_builder(codegen._tm, options)

    with global_compiler_lock:
        outer = codegen._pass_builder
        usual = type(codegen)._pass_builder.__get__(codegen)
        codegen._pass_builder = pass_builder if short_loops else usual
        try:
            yield
        finally:
            codegen._pass_builder = outer


def require_compiler() -> None:
    """Structs and parts are addresses, which mean nothing to the interpreter."""
    if config.DISABLE_JIT:
        raise Error(
            "windvane cannot run with NUMBA_DISABLE_JIT set. Unset it. To debug a rule or world of "
            "your own, put breakpoint() in it: it then runs uncompiled."
        )


def _compile(
    function: Callable[..., Any],
    options: dict[str, Any],
    *,
    cached: bool = True,
    long_loops: bool = False,
) -> Any:
    require_compiler()
    annotations = inspect.get_annotations(function)
    returned = numba_type(annotations.pop("return"))
    arguments = tuple(numba_type(annotation) for annotation in annotations.values())
    dispatcher = numba.njit(**options)(function)
    if cached:
        dispatcher._cache = cache_for(function)
    with tuned_for(short_loops=not long_loops):
        dispatcher.compile(returned(*arguments))
    return dispatcher.overloads[arguments]


def entry(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, with positional arguments of the annotated types."""
    note_source(function)
    compiled = functools.cache(lambda: _compile(function, {**_COMMON, "nogil": True}))

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        if before_entry:
            for reference in before_entry.copy():
                if check := reference():
                    check()
        try:
            return compiled().entry_point(*arguments)
        except InterpretedCodeError:
            raise interpreted.failure from None
        except IndexError as failure:  # only users' functions have their indices checked
            raise Error(
                "A rule or world of yours used an index that is out of bounds."
            ) from failure

    return cast(Callable[P, R], run)


class Part(Struct):
    """A compiled function together with the struct that it works on."""

    function: int
    own: int

    @classmethod
    def of(cls, function: int, own: Struct, keep_alive: object) -> "Part":
        """A part from an address, which stays valid as long as `keep_alive` does."""
        made = cls(function=function, own=own.address)
        made.__dict__["_owners"] = (own, keep_alive)
        return made


class PartFunction:
    """What `@part` makes of a function."""

    def __init__(
        self,
        function: Callable[[Any, Any], None],
        *,
        allocates: bool = False,
        long_loops: bool = False,
    ) -> None:
        self._function, self._allocates, self._long_loops = function, allocates, long_loops

    @functools.cached_property
    def _compiled(self) -> tuple[int, Any]:
        # Only users' functions allocate, and those have no file to be cached by.
        options = {**_INTERNAL, "_nrt": self._allocates}
        result = _compile(
            self._function, options, cached=not self._allocates, long_loops=self._long_loops
        )
        return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), result

    def bind(self, own: Struct) -> Part:
        """The part that runs this function with `own` as its first argument."""
        address, code = (0, None) if _rehearsing.get() else self._compiled
        return Part.of(address, own, code)


def part(function: Callable[[Any, Any], None]) -> PartFunction:
    """Compile a swappable function of two structs."""
    note_source(function)
    return PartFunction(function)


def long_part(function: Callable[[Any, Any], None]) -> PartFunction:
    """As `part`, for one whose loops are long enough to gain by being vectorised."""
    note_source(function)
    return PartFunction(function, long_loops=True)


@intrinsic
def _call(_: Any, bound: Any, shared: Any) -> Any:
    def generate(context: Any, builder: Any, __: Any, arguments: Any) -> Any:
        convention = context.call_conv
        address, own = (builder.load(builder.gep(arguments[0], [WORD(i)])) for i in (0, 1))
        prototype = convention.get_function_type(types.none, (shared, shared))
        status, _ = convention.call_function(
            builder,
            builder.inttoptr(address, ir.PointerType(prototype)),
            types.none,
            (shared, shared),
            (builder.inttoptr(own, WORD.as_pointer()), arguments[1]),
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(bound, shared), generate


call = cast(Callable[[Part, Struct], None], _call)


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """Bind parts without compiling them, to check that a build would work. They cannot be run."""
    token = _rehearsing.set(True)
    try:
        yield
    finally:
        _rehearsing.reset(token)


@contextlib.contextmanager
def watching_compiler(notify: Callable[[bool], None]) -> Iterator[None]:
    """Call `notify(True)` when compiling starts and `notify(False)` when it pauses."""

    class Listener(event.Listener):
        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            notify(True)

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            notify(self.depth > 0)

    with event.install_listener("numba:compile", Listener()):
        yield
