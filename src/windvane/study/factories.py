"""Python files that a study or a task names, with the user's modules that they import."""

import contextlib
import importlib.util
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from windvane._sources import fingerprint, is_users, users_files

_last_read: dict[Path, bytes] = {}  # each imported file, as the last script found it


class Script:
    """A file that has been run. What it imports is read afresh, and seen by no other script.

    Attributes:
        names: What it defines.
        fingerprint: Of the file and of all that it imports.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.absolute()
        self._search_path = [str(path.parent.resolve()), *sys.path]
        self._modules: dict[str, ModuleType] = {}
        importlib.invalidate_caches()
        with _searching(self._search_path):
            self._imported = users_files(self._file)
        with self.running():
            self.names = runpy.run_path(str(self._file))
        with _searching(self._search_path):  # to which the file may have added folders
            loaded = [Path(file) for file in map(_file_of, self._modules.values()) if file]
            self._imported = sorted({*loaded, *users_files(self._file)})
            self.fingerprint = fingerprint(self._file, *self._imported)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Let it import its modules. Afterwards they pickle by value, as a cluster needs."""
        with _searching(self._search_path):
            others = _unload(self._imported)
            present = set(sys.modules) - self._modules.keys()
            sys.modules.update(self._modules)
            try:
                yield
            finally:
                self._search_path = sys.path
                added = [name for name in list(sys.modules) if name not in present]
                self._modules = {n: sys.modules.pop(n) for n in added if _is_local(sys.modules[n])}
                sys.modules.update(others)


@contextlib.contextmanager
def _searching(folders: list[str]) -> Iterator[None]:
    before = sys.path, sys.dont_write_bytecode
    sys.path, sys.dont_write_bytecode = folders, True
    try:
        yield
    finally:
        sys.path, sys.dont_write_bytecode = before


def _file_of(module: ModuleType) -> str:
    return getattr(module, "__dict__", {}).get("__file__") or ""


def _is_local(module: ModuleType) -> bool:
    """Whether it is a user's source file, or a folder of them that has no __init__.py."""
    if file := _file_of(module):
        return file.endswith(".py") and is_users(file)
    folders = getattr(getattr(module, "__dict__", {}).get("__path__"), "_path", ())
    return any(is_users(next(Path(folder).rglob("*.py"), None)) for folder in folders)


def _unload(files: list[Path]) -> dict[str, ModuleType]:
    """Take out the modules that would stand in for some files. Return those that are up to date."""
    edited = set()
    for file in files:
        if _last_read.get(file) != (source := file.read_bytes()):
            edited |= {file} & _last_read.keys()
            _last_read[file] = source
            with contextlib.suppress(OSError):  # Python misses an edit within the same second
                Path(importlib.util.cache_from_source(str(file))).unlink()
    roots = [Path(folder).absolute() for folder in sys.path]
    tops = {f.relative_to(r).parts[0] for f in files for r in roots if f.is_relative_to(r)}
    named = set(map(str, files))
    taken = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if name != "__main__"
        and (tops & {(top := name.partition(".")[0]), f"{top}.py"} or _file_of(module) in named)
        and _is_local(module)
    }
    return {} if edited else taken
