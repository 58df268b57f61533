"""The files that a study names: maps, arrays, SPM models and Python factories."""

import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from windvane._files import check_readable, read_arrays, read_text
from windvane._settings import call_with_options
from windvane._sources import fingerprint
from windvane.errors import Error, shown, unknown
from windvane.memory.base import Rule
from windvane.model import Counts, Model
from windvane.study.factories import Script

MAX_FILE = 2**30
_ARRAY_NAME = re.compile(r"([A-Da-d])_?(\d{0,3})|([Ee])")


class Sources:
    """Reads files relative to a study, once each, and notes their digests.

    Without `run_code` it refuses to run a Python file. With it, it says so first.
    """

    def __init__(self, folder: Path, *, run_code: bool = True) -> None:
        self._folder, self._run_code = folder, run_code
        self._loaded: dict[str, Any] = {}
        self.digests: dict[str, str] = {}

    def _load(self, name: Any, read: Callable[[Path], Any]) -> Any:
        if not isinstance(name, str) or not name.strip() or "\0" in name or len(name) > 1000:
            raise Error(f"Expected the name of a file, not {shown(name)}.")
        if name not in self._loaded:
            path = check_readable(self._folder / name, MAX_FILE)
            with path.open("rb") as file:
                self.digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            self._loaded[name] = read(path)
        return self._loaded[name]

    def _script(self, path: Path) -> Script:
        if not self._run_code:
            raise Error(
                f"It names the Python code in {path}, which checking it would run. If you trust "
                "that code, add --run-code."
            )
        print(f"Running the Python code in {path}", file=sys.stderr, flush=True)
        return Script(path)

    def text(self, name: object) -> str:
        """A text file."""
        return self._load(name, lambda path: read_text(path, 2**22))

    def model(self, name: object) -> Model:
        """The model in a .npz file."""
        return self._load(name, _read_model)

    def struct(self, name: str, solver: object, variable: object) -> Any:
        """The SPM struct in a .mat file."""
        from windvane import spm

        reader = self._load(name, lambda path: functools.cache(functools.partial(spm.read, path)))
        return reader(variable and str(variable), solver=solver and str(solver))

    def named(self, where: object) -> object:
        """Whatever "file.py:name" defines. This runs the file."""
        file, _, name = str(where).rpartition(":")
        if not file.lower().endswith(".py"):
            raise Error(f"Python code is named as 'file.py:function', not {shown(where)}.")
        script = self._load(file, self._script)
        self.digests[file] = script.fingerprint
        if name not in script.names:
            raise unknown(f"name in {file}:", name, [n for n in script.names if n[0] != "_"])
        return script.names[name]

    def function(self, factory: str) -> Callable[..., object]:
        """Likewise, a function."""
        if not callable(found := self.named(factory)):
            raise Error(f"{factory} must be a function, not {shown(found)}.")
        if factory not in self.digests:  # before it has run, and perhaps changed what it reads
            self.digests[factory] = fingerprint(found)
        return found

    def make(self, factory: Any, options: Mapping[str, Any], expected: type) -> Any:
        """Call "file.py:function"."""
        function, (file, _, name) = self.function(factory), str(factory).rpartition(":")
        if expected is Rule and "counts" in inspect.signature(function).parameters:
            raise Error(
                f"{factory} is a rule, but a factory must return one. Name a function that "
                f"returns windvane.memory.Custom({name})."
            )
        with self._loaded[file].running():
            made = call_with_options(function, options, f"factory {name}")
        if not isinstance(made, expected):
            raise Error(f"{factory} must return a {expected.__name__}, not {shown(made)}.")
        return made


def _read_model(path: Path) -> Model:
    if path.suffix.lower() != ".npz":
        raise Error(f"A model file must be .npz or .mat, which {path.name} is not.")
    return _model_of(read_arrays(path, MAX_FILE))


def _model_of(arrays: Mapping[str, Any]) -> Model:
    """Arrays are named A0, A1, B0, C0, D0 and E. In lower case they are counts, as in SPM."""
    tables: dict[str, dict[int, Any]] = {kind: {} for kind in "ABCDE"}
    for name in sorted(arrays):  # upper case first, so that counts win
        if not (parts := _ARRAY_NAME.fullmatch(name)):
            raise Error(
                f"The array {name!r} should be named like A0, B1, C0, D0 or E, or a0 if learned."
            )
        letter = parts[1] or parts[3]
        array = Counts(arrays[name]) if letter.islower() else arrays[name]
        tables[letter.upper()][int(parts[2] or 0)] = array
    sizes = {
        kind: max(tables[like], default=0) + 1 for kind, like in zip("ABCD", "ABAB", strict=True)
    }
    for kind, size in sizes.items():
        if lacking := [i for i in range(size) if kind in "AB" and i not in tables[kind]]:
            raise Error(f"The model file has no array {kind}{lacking[0]}.")
        if max(tables[kind], default=0) >= size:
            raise Error(
                f"The model file has {kind}{max(tables[kind])}, but only {size} of those fit."
            )
    lists: dict[str, list[Any]] = {
        kind: [tables[kind].get(i) for i in range(size)] for kind, size in sizes.items()
    }
    return Model(lists["A"], lists["B"], lists["C"], lists["D"], tables["E"].get(0))
