"""A disk cache of machine code that cannot go stale.

An entry's name holds a stamp and the processor. The stamp is the fingerprint of the function's file
and of the compiler's own, with the versions of Numba and llvmlite. An entry starts with a digest of
its name and content, so whatever happens to the disk costs at most a recompile.
"""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from windvane._jit.machine import Target
from windvane._sources import fingerprint

_HERE = Path(__file__).parent
SHIPPED = _HERE / "compiled"  # filled only for a release


@functools.cache
def source_stamp(path: str) -> str:
    """A digest of all the source that code in one of windvane's files can depend on."""
    return fingerprint(path, *_compiler_files())[:16]


@functools.cache
def _compiler_files() -> list[Path]:
    return list(_HERE.glob("backend/*.py"))


@functools.cache
def _compiler_versions() -> list[str]:
    from importlib import metadata

    return [metadata.version(name) for name in ("numba", "llvmlite")]


class Entries:
    """The files of one function. It is stamped now: its source may change before it is compiled."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = re.sub("[<>]", "", name.replace(":", "."))
        self._foreign = None if name.startswith("windvane.") else function
        self._stamp = ""
        if self._source.is_file():
            stamp = fingerprint if self._foreign else source_stamp
            self._stamp = stamp(str(self._source))[:16]

    def load(self, target: Target, *, shipped: bool = False) -> bytes | None:
        """The code for a processor, if there is a whole entry."""
        for folder in [SHIPPED] if shipped else self._folders():
            with contextlib.suppress(OSError):
                stored = (path := folder / self._file(target, shipped)).read_bytes()
                if stored[:32] == _seal(path, stored[32:]):
                    return stored[32:]
        return None

    def save(self, target: Target, code: bytes, *, shipped: bool = False) -> None:
        """Keep it in the first folder that takes it, if any does, in place of older code."""
        for folder in [SHIPPED] if shipped else self._folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                for other in folder.glob(f"{self._name}-*.nbc"):
                    if f"-{self._stamp}-" not in other.name:
                        other.unlink(missing_ok=True)
                path = folder / self._file(target, shipped)
                path.write_bytes(_seal(path, code) + code)
                return

    def _file(self, target: Target, shipped: bool) -> str:
        """A release's code is whole without the compiler, so it serves under any version of it."""
        key = [*target, *([] if shipped else _compiler_versions())]
        if self._foreign:  # the values that it reads are known only once its module has run
            key.append(fingerprint(self._foreign, *_compiler_files()))
        machine = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
        return f"{self._name}-{self._stamp}-{machine}.nbc"

    def _folders(self) -> Iterator[Path]:
        if not self._stamp or not is_on():
            return
        folder_name = hashlib.sha256(os.fsencode(self._source.parent)).hexdigest()[:16]
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, "windvane", folder_name)
            return
        yield self._source.parent / "__pycache__"
        yield Path(
            os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
            "windvane",
            folder_name,
        )


def is_on() -> bool:
    """Whether compiled code is kept."""
    return not os.environ.get("WINDVANE_NO_CACHE")


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
