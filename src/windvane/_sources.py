"""A digest of code, by which anything that was computed from it is known to be out of date.

A user's file counts with every file that it imports, directly or not, wherever the import stands.
An installed library counts by its name and version. In windvane's files only the imports at the
top are followed, which are all that compiled code can reach.
"""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import os
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGE = Path(__file__).parent
_TOP_IMPORT = re.compile(rb"^from (windvane[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
Source = Path | str  # a file, or a library's name and version


def fingerprint(*things: object) -> str:
    """A digest of some functions, classes, modules, other objects, or paths of files.

    It covers each one's file and all that this imports. For a function it also covers the
    bytecode, which is all that a notebook's has, and the present values of the defaults, globals
    and enclosed variables that it reads. It does not depend on where the files lie.
    """
    values = _Values()
    digests = [values.digest(thing) for thing in things if not isinstance(thing, str | os.PathLike)]
    paths = [Path(thing) for thing in things if isinstance(thing, str | os.PathLike)]
    return _hashed([*digests, *sorted(_reached([*paths, *values.sources]).values())]).hex()


def users_files(path: Path) -> list[Path]:
    """The user's files that the one at `path` imports, directly or not."""
    return [Path(file) for file in _reached([path]) if file != path and is_users(file)]


def is_users(file: object) -> bool:
    """Whether something is the path of a file that is neither windvane's nor a library's."""
    if not isinstance(file, str | Path) or _is_ours(Path(file)) or not os.path.isfile(file):
        return False
    return not any(map(Path(file).resolve().is_relative_to, _library_folders()))


def _is_ours(file: Path) -> bool:
    return str(file).startswith(f"{_PACKAGE}{os.sep}")


@functools.cache
def _library_folders() -> list[Path]:
    standard = map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib"))
    # On Windows `site` also lists the environment's root, which may be a user's project.
    shared = [*site.getsitepackages(), site.getusersitepackages()]
    named = [folder for folder in [*shared, *sys.path] if folder.endswith("-packages")]
    return [Path(folder).resolve() for folder in (*standard, *named)]


def _hashed(parts: Iterable[bytes | str]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        content = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        digest.update(b"%d:" % len(content) + content)
    return digest.digest()


def _reached(sources: Iterable[Source]) -> dict[Source, bytes]:
    """The digests of some sources, and of all that they import."""
    digests: dict[Source, bytes] = {}
    for first in sources:
        waiting = [first]
        while waiting:
            if (source := waiting.pop()) in digests:
                continue
            imported: list[Source] = []
            if isinstance(source, str):
                digests[source] = _hashed([source])
            elif _is_ours(source):
                digests[source], imported = _read_ours(source)
            else:
                digests[source], imported = _read_users(source, Path(first).parent)
            waiting += imported
    return digests


@functools.cache
def _read_ours(file: Path) -> tuple[bytes, list[Source]]:
    """Every start of windvane waits for these, so they are searched and not parsed."""
    source = file.read_bytes()
    imported: list[Path | None] = []
    for module, names in _TOP_IMPORT.findall(source):
        imported.append(found := _our_file(module.decode()))
        if found and found.name == "__init__.py":  # the names may be modules too
            submodules = re.findall(r"\b[a-z_]\w*", names.decode())
            imported += [_our_file(f"{module.decode()}.{name}") for name in submodules]
    return _hashed([source]), [file for file in imported if file]


@functools.cache
def _our_file(module: str) -> Path | None:
    base = _PACKAGE.parent.joinpath(*module.split("."))
    return next((f for f in (base.with_suffix(".py"), base / "__init__.py") if f.is_file()), None)


def _read_users(file: Path, script_folder: Path) -> tuple[bytes, list[Source]]:
    source, file = file.read_bytes(), file.absolute()
    imported: list[Source] = []
    for level, name in _imports_of_file(source) if file.suffix.lower() == ".py" else ():
        if level:
            package = file.parents[min(level, len(file.parents)) - 1]
            imported += [*package.glob("__init__.py"), *_find_in(name, [str(package)])]
        else:
            imported += _find(name, [str(script_folder.absolute())])
    return _hashed([file.name, source]), imported


@functools.lru_cache(maxsize=1024)
def _imports_of_file(source: bytes) -> list[tuple[int, str]]:
    try:
        return list(_imports(compile(source, "", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):  # whoever runs it will be told
        return []


def _imports(outer: types.CodeType) -> Iterator[tuple[int, str]]:
    """The level and the name of each module that some code may import."""
    for code in _nested(outer):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                for name in names.argval or [""]:
                    yield level.argval, f"{step.argval}.{name}".strip(".")
        if {"import_module", "__import__"} & set(code.co_names):
            texts = [each for each in code.co_consts if isinstance(each, str)]
            yield from ((0, text) for text in texts if text.replace(".", "").isidentifier())


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _find(name: str, folders: Sequence[str]) -> list[Source]:
    """What an absolute import brings in, without running it. `folders` come before Python's."""
    top, _, rest = name.partition(".")
    if top == "windvane":
        return [file for file in (_our_file(name), _our_file(name.rpartition(".")[0])) if file]
    spec = PathFinder.find_spec(top, [*folders, *sys.path])
    if not (spec and spec.origin):  # an editable install, or one whose folder has left the path
        with contextlib.suppress(ValueError):
            spec = importlib.util.find_spec(top) or spec
    if spec and spec.origin and not is_users(spec.origin):
        return [_library(top)]
    return [file for file in _files_of(spec, rest) if is_users(file)]


def _find_in(name: str, folders: Sequence[str]) -> list[Path]:
    top, _, rest = name.partition(".")
    if (spec := PathFinder.find_spec(top, folders)) and spec.origin:
        return _files_of(spec, rest)
    return (
        _find_in(rest, [os.path.join(folder, top) for folder in folders]) if spec and rest else []
    )


def _files_of(spec: ModuleSpec | None, rest: str) -> list[Path]:
    """A module's file, and those of the submodules that the `rest` of a dotted name leads to."""
    if spec is None:
        return []
    inner = _find_in(rest, list(spec.submodule_search_locations or ())) if rest else []
    return [Path(spec.origin), *inner] if spec.origin else inner


@functools.cache
def _library(top: str) -> str:
    if top in sys.stdlib_module_names:
        return top
    from importlib import metadata

    try:
        return f"{top} {metadata.version(top)}"
    except (metadata.PackageNotFoundError, ValueError):  # it is installed under another name
        return " ".join([top, *sorted(map(metadata.version, _distributions().get(top, ())))])


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    from importlib import metadata

    return metadata.packages_distributions()


class _Values:
    """Digests of objects that are the same in every process, and the sources met on the way."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self._known: dict[int, tuple[object, bytes]] = {}  # each is kept, so no id is used again

    def digest(self, value: object) -> bytes:
        if type(value) in _PLAIN:
            return _hashed([repr(value)])
        if id(value) not in self._known:
            self._known[id(value)] = value, b"itself"
            self._known[id(value)] = value, _hashed([type(value).__name__, *self._parts(value)])
        return self._known[id(value)][1]

    def _parts(self, value: object) -> Iterable[bytes]:
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        return map(self.digest, self._contents(value))

    def _contents(self, value: object) -> Iterable[object]:
        if isinstance(value, list | tuple) and type(value) in (list, tuple):
            return value
        if isinstance(value, dict | types.MappingProxyType) and not hasattr(value, "__dict__"):
            return value.items()
        if isinstance(value, types.CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return value.co_code, value.co_consts, *names
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.ModuleType):
            self._note(value.__name__, vars(value).get("__file__"))
            return [value.__name__]
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if hasattr(type(value), "_identity") and type(value).__module__.startswith("windvane."):
            return [value._identity()]  # type: ignore[attr-defined]
        for wrapper in "py_func", "__wrapped__", "fget":  # Numba's, caches and properties
            with contextlib.suppress(Exception):
                if isinstance(inner := getattr(value, wrapper), types.FunctionType):
                    return [inner]
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # such as an open file: whatever cannot be pickled says so in its own way
            return [type(value)]
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _note(self, module: str, file: str | None) -> bool:
        """Add a module's source, and return whether it is the user's, in a file or a notebook."""
        top, exists = module.partition(".")[0], file is not None and os.path.isfile(file)
        if file and exists and (_is_ours(Path(file)) or is_users(file)):
            self.sources.append(Path(file))
            return is_users(file)
        if exists or top in sys.stdlib_module_names:
            self.sources.append(_library(top))
            return False
        return True

    def _class(self, kind: type) -> list[object]:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if not self._note(kind.__module__, file):
            return [kind.__qualname__]
        held = [
            (name, value)
            for name, value in vars(kind).items()
            if callable(value) or not name.startswith(("__", "_abc_"))
        ]
        return [kind.__qualname__, kind.__bases__, *held]

    def _function(self, function: types.FunctionType) -> list[object]:
        code, scope = function.__code__, function.__globals__
        read: list[object] = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                read.append(cell.cell_contents)
        if not self._note(scope.get("__name__") or "", code.co_filename):
            return [function.__qualname__, *read]
        if not os.path.isfile(code.co_filename):
            self.sources += [s for level, n in _imports(code) if not level for s in _find(n, [])]
        steps = [step for each in _nested(code) for step in dis.get_instructions(each)]
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        read += [scope[name] for name in sorted(loaded & scope.keys())]
        attributes, opened = {name for each in _nested(code) for name in each.co_names}, set()
        for value in read:  # the list grows, by what is read from the user's modules
            if isinstance(value, types.ModuleType) and value not in opened:
                opened.add(value)
                if is_users((held := vars(value)).get("__file__")):
                    read += [held[name] for name in sorted(attributes & held.keys())]
        return [code, *read]
