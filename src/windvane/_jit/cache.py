"""A disk cache of machine code that cannot go stale.

An entry's name holds a stamp and the processor. The stamp is a digest of the function's file, of
every windvane file that this imports, directly or not, and of the compiler's own. An entry starts
with a digest of its name and content, so whatever happens to the disk costs at most a recompile.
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

_HERE = Path(__file__).parent
SHIPPED = _HERE / "compiled"  # filled only for a release
_IMPORT = re.compile(rb"^from (windvane[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _module_file(module: str) -> Path | None:
    base = _HERE.parents[1].joinpath(*module.split("."))
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


@functools.cache
def _read(path: str) -> tuple[bytes, list[str]]:
    """A file's digest, and the windvane files that it imports."""
    source = Path(path).read_bytes()
    imported: list[Path | None] = []
    for module, names in _IMPORT.findall(source):
        imported.append(found := _module_file(module.decode()))
        if found and found.name == "__init__.py":  # the names may be modules too
            submodules = re.findall(r"\b[a-z_]\w*", names.decode())
            imported += [_module_file(f"{module.decode()}.{name}") for name in submodules]
    return hashlib.sha256(source).digest(), [str(file) for file in imported if file]


@functools.cache
def _compiler_files() -> list[str]:
    return [str(file) for file in _HERE.glob("backend/*.py")]


@functools.cache
def source_stamp(path: str) -> str:
    """A digest of all the source that code in the file at `path` can depend on."""
    digests: dict[str, bytes] = {}
    waiting = [path, *_compiler_files()]
    while waiting:
        if (file := waiting.pop()) not in digests:
            digests[file], imported = _read(file)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:16]


class Entries:
    """The files of one function. It is stamped now: its source may change before it is compiled."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = re.sub("[<>]", "", name.replace(":", "."))
        self._stamp = source_stamp(str(self._source)) if self._source.is_file() else None

    def load(self, target: Target, *, shipped: bool = False) -> bytes | None:
        """The code for a processor, if there is a whole entry."""
        for folder in [SHIPPED] if shipped else self._folders():
            with contextlib.suppress(OSError):
                stored = (path := folder / self._file(target)).read_bytes()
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
                path = folder / self._file(target)
                path.write_bytes(_seal(path, code) + code)
                return

    def _file(self, target: Target) -> str:
        machine = hashlib.sha256(repr(tuple(target)).encode()).hexdigest()[:12]
        return f"{self._name}-{self._stamp}-{machine}.nbc"

    def _folders(self) -> Iterator[Path]:
        if not self._stamp or not is_on():
            return
        own = hashlib.sha256(os.fsencode(self._source.parent)).hexdigest()[:16]
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, "windvane", own)
            return
        yield self._source.parent / "__pycache__"
        yield Path(
            os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "windvane", own
        )


def is_on() -> bool:
    """Whether compiled code is kept."""
    return not os.environ.get("WINDVANE_NO_CACHE")


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
