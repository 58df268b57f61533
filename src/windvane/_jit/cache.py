"""A disk cache that cannot go stale.

Numba stamps a cached function with its own file alone, so it misses an edit to a callee. Here the
stamp is a digest of that file and of every windvane file that it imports, directly or not.

An entry is one file, with no index. Its name holds the stamp and the processor, and it starts with
a digest of its name and content, so whatever happens to the disk costs at most a recompile.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, config, serialize
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (windvane[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _module_file(module: str) -> Path | None:
    base = _ROOT.joinpath(*module.split("."))
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


@functools.cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the windvane files that it imports."""
    source = path.read_bytes()
    imported: list[Path | None] = []
    for module, names in _IMPORT.findall(source):
        imported.append(found := _module_file(module.decode()))
        if found and found.name == "__init__.py":  # the names may be modules too
            submodules = re.findall(r"\w+", names.decode())
            imported += [_module_file(f"{module.decode()}.{name}") for name in submodules]
    return hashlib.sha256(source).digest(), [file for file in imported if file]


@functools.cache
def source_stamp(path: str) -> str:
    """A digest of all the source that code in the file at `path` can depend on."""
    digests: dict[Path, bytes] = {}
    waiting = [Path(path)]
    while waiting:
        if (file := waiting.pop()) not in digests:
            digests[file], imported = _read(file)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


def note_source(function: Callable[..., Any]) -> None:
    """Stamp a function's source as it is imported: the files may change before it is compiled."""
    source_stamp(function.__code__.co_filename)


class _Entries:
    """The files of one function, in place of Numba's index and numbered data files."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        source = function.__code__.co_filename
        self._folder, self._stamp = Path(folder), source_stamp(source)[:16]
        self._name = re.sub("[<>]", "", f"{Path(source).stem}.{function.__qualname__}")

    def _path(self, key: Any) -> Path:
        """`key` is Numba's: the signature, the processor and the bytecode."""
        compiler = (numba.__version__, llvmlite.__version__, config.PYVERSION)
        options = (config.BOUNDSCHECK, int(config.OPT), config.DEBUGINFO_DEFAULT)
        target = hashlib.sha256(repr((key, compiler, options)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{self._stamp}-{target}.nbc"

    def load(self, key: Any) -> Any:
        path = self._path(key)
        stored = path.read_bytes()
        digest, content = stored[:32], stored[32:]
        return pickle.loads(content) if digest == _seal(path, content) else None

    def save(self, key: Any, code: Any) -> None:
        for other in self._folder.glob(f"{self._name}-*.nb[ci]"):
            if f"-{self._stamp}-" not in other.name:
                other.unlink(missing_ok=True)
        path, content = self._path(key), serialize.dumps(code)
        path.write_bytes(_seal(path, content) + content)


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, a quarter of a short script's time."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _guard_against_spurious_io_errors(self) -> Any:
        return contextlib.suppress(OSError)


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache of one function: none if it is switched off or no folder can be written."""
    if os.environ.get("WINDVANE_NO_CACHE"):
        return caching.NullCache()
    try:
        return _Cache(function)
    except RuntimeError:
        return caching.NullCache()
