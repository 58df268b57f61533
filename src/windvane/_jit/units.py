"""Functions that each become one piece of machine code, and the list of windvane's."""

import os
import threading
from collections.abc import Callable
from typing import Any

from windvane._jit import machine
from windvane._jit.cache import Entries
from windvane.errors import Error

UNITS: dict[str, "Unit"] = {}  # windvane's, by name
lock = threading.RLock()


class Unit:
    """A function that becomes one piece of machine code."""

    def __init__(
        self, function: Callable[..., Any], *, long_loops: bool = False, lockstep: bool = False
    ) -> None:
        self.function, self.long_loops, self.lockstep = function, long_loops, lockstep
        self.name = f"{function.__module__}:{function.__qualname__}{'.lockstep' * lockstep}"
        self.entries, self.address = Entries(function, self.name), 0
        if self.name.startswith("windvane.") and "<" not in self.name:
            UNITS[self.name] = self

    def load(self) -> bool:
        """Whether its code is in memory, or could be put there without compiling."""
        if not self.address:
            require_compiler()
            with lock:
                shipped = (self.entries.load(t, shipped=True) for t in machine.shipped_for_host())
                code = self.address or self.entries.load(machine.host()) or next(shipped, None)
                self.address = machine.load(code) if isinstance(code, bytes) else self.address
        return bool(self.address)

    def machine_code(self, targets: list[machine.Target]) -> list[bytes]:
        """Its code for each of some processors."""
        from windvane._jit.backend.units import machine_code

        return machine_code(self.function, targets, self.lockstep, self.long_loops)

    def compile(self) -> None:
        """Compile it, keep it and load it."""
        (code,) = self.machine_code([machine.host()])
        self.entries.save(machine.host(), code)
        self.address = machine.load(code)


def require_compiler() -> None:
    """Structs and parts are addresses, which mean nothing to the interpreter."""
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        raise Error(
            "windvane cannot run with NUMBA_DISABLE_JIT set. Unset it. To debug a rule or world of "
            "your own, put breakpoint() in it: it then runs uncompiled."
        )
