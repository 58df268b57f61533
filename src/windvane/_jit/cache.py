"""A disk cache that cannot go stale.

Numba stamps a cached function with its own file alone, so it misses an edit to a callee. Here the
stamp is a digest of that file and of every windvane file that it imports, directly or not.
"""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching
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
    checked = os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
    return hashlib.sha256(b"".join(sorted(digests.values())) + checked).hexdigest()


def note_source(function: Callable[..., Any]) -> None:
    """Stamp a function's source as it is imported: the files may change before it is compiled."""
    source_stamp(function.__code__.co_filename)


def _stamped(locator: type) -> type:
    stamp = {"get_source_stamp": lambda self: source_stamp(self._py_file)}
    return type(locator.__name__, (locator,), stamp)


class _Store(caching.CompileResultCacheImpl):
    _locator_classes = (
        _stamped(caching.UserProvidedCacheLocator),
        _stamped(caching.InTreeCacheLocator),
        _stamped(caching.UserWideCacheLocator),
    )


class _Cache(caching.FunctionCache):
    _impl_class = _Store

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, a quarter of a short script's time."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache of one function: none if it is switched off or no folder can be written."""
    if os.environ.get("WINDVANE_NO_CACHE"):
        return caching.NullCache()
    try:
        return _Cache(function)
    except RuntimeError:
        return caching.NullCache()
