"""Loading machine code and calling it, which needs LLVM but not Numba."""

import ctypes
import functools
import math
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import binding

from windvane._jit.arrays import Kind, address_of
from windvane._jit.struct import SCALARS

# The processor levels that a release has code for, the best first, and what they need.
_AVX2 = {"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}
LEVELS = {
    "x86-64-v4": _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "x86-64-v3": _AVX2,
}
_C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
DONE = 0, -2  # Numba's statuses for a function that has returned a value, or None
_C_MATHS = "acos asin atan atan2 cos cosh erf erfc exp exp2 expm1 fmod ldexp lgamma log log10 log1p"
_C_MATHS += " log2 pow sin sinh tan tanh tgamma"


class DivergedError(Exception):
    """Lanes that run in lockstep came to a branch, and would have gone different ways."""


class Target(NamedTuple):
    """What code is compiled for."""

    triple: str
    processor: str
    features: str = ""
    checks_bounds: bool = False

    def machine(self) -> Any:
        """LLVM's view of it, with the options of Numba's own."""
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(
            self.processor,
            self.features,
            opt=2,
            reloc={"x86": "static", "ppc": "pic"}.get(target.name[:3], "default"),
            jit=True,
        )


@functools.cache
def host() -> Target:
    """This processor, unless Numba's variables name another."""
    named = os.environ.get("NUMBA_CPU_NAME")
    found = "" if named else binding.get_host_cpu_features().flatten()
    triple, features = binding.get_process_triple(), os.environ.get("NUMBA_CPU_FEATURES", found)
    if os.environ.get("NUMBA_ENABLE_AVX") == "0" and triple.startswith("x86"):
        # The last word holds, and takes with it all that builds on AVX.
        features = f"{features.replace('+avx', '-avx')},-avx".lstrip(",")
    return Target(
        triple,
        named or binding.get_host_cpu_name(),
        features,
        os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0",
    )


@functools.cache
def shipped_for_host() -> list[Target]:
    """The best of `LEVELS` that this processor can run, if any."""
    here = host()
    features = {feature[1:] for feature in here.features.split(",") if feature.startswith("+")}
    levels = [Target(here.triple, name) for name, needed in LEVELS.items() if needed <= features]
    return [] if here.checks_bounds else levels[:1]


@functools.cache
def _engine() -> Any:
    if sys.platform == "win32":
        # Python and Numba use this library. LLVM would find msvcrt, which rounds otherwise.
        library = ctypes.CDLL("ucrtbase")
        for name in _C_MATHS.split():
            binding.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), host().machine())


def load(code: bytes) -> int:
    """The address of the function in some code, which is: its symbol, any that it needs, an object.

    Only a few of the mathematical functions are Numba's own, and not the C library's.
    """
    symbol, needed, body = code.split(b"\n", 2)
    if any(not binding.address_of_symbol(name) for name in needed.decode().split()):
        from numba.core.base import _load_global_helpers

        _load_global_helpers()
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(body))
    engine.finalize_object()
    return engine.get_function_address(symbol.decode())


class Failure(ctypes.Structure):
    """Numba's account of an exception. One with values from run time has a function to get them."""

    _fields_ = (
        ("pickled", ctypes.c_void_p),
        ("size", ctypes.c_int32),
        ("values", ctypes.c_void_p),
        ("unpack", ctypes.c_void_p),
        ("has_values", ctypes.c_int32),
    )

    def exception(self) -> BaseException:
        pickled = ctypes.string_at(self.pickled, self.size)
        if self.has_values:
            from numba.core.serialize import runtime_build_excinfo_struct

            values = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(self.unpack)(self.values)
            kind, arguments, _ = runtime_build_excinfo_struct(pickled, values)
        else:
            kind, arguments, _ = pickle.loads(pickled)
        return kind(*arguments or ())


def caller(address: int, kinds: Sequence[Kind], returned: Any, lockstep: bool) -> Any:
    """A Python function that runs compiled code without the GIL, by Numba's calling convention.

    That is: a status from (result, exception, arguments), with an array spelt out field by field.
    In `lockstep`, an array has a last axis of lanes, which compiled code takes for one item.
    """
    spelt: list[list[Any]] = [
        [ctypes.c_int64] * (5 + 2 * k.axes) if k.axes else [_C_TYPES.get(k.item, ctypes.c_int64)]
        for k in kinds
    ]
    flat = [each for words in spelt for each in words]
    function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *flat)(address)
    room, spellers = ctypes.c_int64 * 2, [_speller(kind, lockstep) for kind in kinds]
    compound = [pair for pair in enumerate(spellers) if pair[1]][::-1]

    def run(*arguments: Any) -> Any:
        words, out = list(arguments), room()
        for place, spell in compound:
            words[place : place + 1] = spell(words[place])
        if function(out, ctypes.addressof(out) + 8, *words) not in DONE:
            raise Failure.from_address(out[1]).exception()
        return out[0] if returned is int else returned and _C_TYPES[returned].from_buffer(out).value

    return run


def _speller(kind: Kind, lockstep: bool) -> Any:
    """What turns an argument into its words, or None if it is one as it stands."""
    if not kind.axes:
        return None if kind.item in SCALARS else lambda struct: (struct.address,)
    given, axes = kind._replace(axes=kind.axes + lockstep), kind.axes

    def spell(array: Any) -> tuple[int, ...]:
        start, shape = address_of(array, given, "An argument"), array.shape[:axes]
        item = array.strides[axes - 1] if lockstep else array.itemsize
        return 0, 0, math.prod(shape), item, start, *shape, *array.strides[:axes]

    return spell
