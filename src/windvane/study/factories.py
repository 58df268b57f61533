"""Python files that a study names, with the modules beside them that they import."""

import ast
import contextlib
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Script:
    """A file that has been run. Its neighbours are read afresh, and seen by no other script.

    Attributes:
        neighbours: The files in its folder that it imports, directly or through each other.
        names: What it defines.
    """

    def __init__(self, path: Path) -> None:
        self._folder = path.parent.resolve()
        self._imported = _local_imports(path, self._folder)
        self.neighbours = sorted(file for files in self._imported.values() for file in files)
        self._modules: dict[str, Any] = {}
        with self.running():
            self.names = runpy.run_path(str(path))

    def _unload(self) -> dict[str, Any]:
        local = [name for name in sys.modules if name.partition(".")[0] in self._imported]
        return {name: sys.modules.pop(name) for name in local}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Let it import its neighbours. Afterwards they pickle by value, as a cluster needs."""
        others, before = self._unload(), (sys.path, sys.dont_write_bytecode)
        sys.modules.update(self._modules)
        sys.path, sys.dont_write_bytecode = [str(self._folder), *sys.path], True
        try:
            yield
        finally:
            sys.path, sys.dont_write_bytecode = before
            self._modules = self._unload()
            sys.modules.update(others)


def _local_imports(path: Path, folder: Path) -> dict[str, list[Path]]:
    """The files of each module or package in the folder that the file at `path` leads to."""
    found: dict[str, list[Path]] = {}
    waiting = [path]
    while waiting:
        for name in _imports(waiting.pop()) - found.keys() - {"windvane"}:
            # A folder without __init__.py gives way to an installed package of the same name.
            is_package = (folder / name / "__init__.py").is_file()
            files = [*(folder / name).rglob("*.py")] if is_package else [*folder.glob(f"{name}.py")]
            if files:
                found[name] = files
                waiting += files
    return found


def _imports(path: Path) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes(), str(path))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}
