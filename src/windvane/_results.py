"""A folder of results: who may write it, what it came from, and the tables in it.

`run.json` holds the format's version, the kind of run, its settings and the versions of the
software. Files for people lie beside it, and the tables that reports are drawn from in `details/`.
A run that replaces another keeps its files aside until it has finished, and then the two change
places.
"""

import contextlib
import hashlib
import json
import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from windvane._files import PARTIAL, PathLike, as_path, atomically, read_text, write_csv
from windvane.errors import Error

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "windvane-results", 1
MANIFEST, DETAILS, CHUNKS, REPORT = "run.json", "details", "chunks", "report.html"
_LOCK, _BUSY, _NEW, _OLD = ".windvane.lock", ".windvane.busy", ".windvane.new", ".replaced"


class Results:
    """A folder that a run has written, or is writing."""

    def __init__(self, path: PathLike) -> None:
        self.path = self._files = as_path(path)  # the latter is aside, while it replaces a run
        if not (self.path / MANIFEST).is_file():
            raise Error(f"{self.path} holds no windvane results: it has no {MANIFEST}.")
        try:
            self.manifest: dict[str, Any] = json.loads(read_text(self.path / MANIFEST, 2**28))
            ours = self.manifest["format"] == FORMAT
            newer = self.manifest["version"] > VERSION
        except (json.JSONDecodeError, KeyError, TypeError):
            ours = newer = False
        if not ours:
            raise Error(f"{self.path / MANIFEST} is damaged, or was not written by windvane.")
        if newer:
            raise Error(f"{self.path} was written by a later windvane. Upgrade to read it.")

    @property
    def kind(self) -> str:
        """What made it, which is also the name of the module that draws its report."""
        return str(self.manifest["kind"])

    @property
    def settings(self) -> dict[str, Any]:
        """All that the results depend on."""
        return dict(self.manifest["settings"])

    @property
    def finished(self) -> bool:
        """Whether every table has been written."""
        return bool(self.manifest["finished"])

    def has(self, name: str) -> bool:
        """Whether a table or note of this name was saved."""
        return any(
            (self._files / DETAILS / f"{name}.{end}").is_file() for end in ("parquet", "json")
        )

    def table(self, name: str) -> "pd.DataFrame":
        """A saved table."""
        import pandas as pd

        return pd.read_parquet(self._kept(f"{DETAILS}/{name}.parquet"))

    def note(self, name: str) -> Any:
        """Saved JSON."""
        return json.loads(self._kept(f"{DETAILS}/{name}.json").read_text(encoding="utf-8"))

    def _kept(self, name: str) -> Path:
        if not (self._files / name).exists():
            raise Error(f"{self.path} has lost {name}. Put it back, or run again with --overwrite.")
        return self._files / name

    def save_table(self, name: str, table: "pd.DataFrame", *, csv: bool = False) -> None:
        """Keep a table for the report and, with `csv`, put `name.csv` in the folder for people."""
        with atomically(self._files / DETAILS / f"{name}.parquet") as temporary:
            table.to_parquet(temporary, index=False)
        if csv:
            write_csv(table, self.output_path(f"{name}.csv"))

    def save_note(self, name: str, note: object) -> None:
        """Keep anything that JSON can hold."""
        with atomically(self._files / DETAILS / f"{name}.json") as temporary:
            temporary.write_text(json.dumps(note), encoding="utf-8")

    def output_path(self, name: str) -> Path:
        """The path for a file that this run writes. One that is already there is someone else's."""
        if name not in self.manifest["files"]:
            if (self.path / name).exists() and name not in _manifest_in(self.path).get("files", []):
                raise Error(f"{self.path / name} is in the way. Move it, then run this again.")
            self._update(files=[*self.manifest["files"], name])
        return self._files / name

    def finish(self) -> None:
        """Mark the tables as complete, and drop the chunks that they were made from."""
        if not self.finished:
            self._update(finished=True)
        if self._files != self.path:
            _change_places(self.path)
            self._files = self.path
        if not (self.path / _NEW).exists():  # or they would be the unfinished replacement's
            shutil.rmtree(self.path / CHUNKS, ignore_errors=True)

    def _update(self, **changes: Any) -> None:
        self.manifest |= changes
        _write_manifest(self._files, self.manifest)

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The system frees the lock however the process ends."""
    import filelock

    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise Error(f"Another run is writing {folder}. Wait, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def claim(
    out: PathLike,
    kind: str,
    settings: Mapping[str, object],
    *,
    overwrite: bool = False,
    files: Sequence[str] = (),
) -> Iterator[Results]:
    """Take a folder for a run: afresh, or as an earlier run of the same settings left it.

    Check `finished` before doing the work. `files` are those that the run will write for people,
    so that any in the way are found before it starts. With `overwrite`, earlier results are
    replaced by `finish`, and nothing else in the folder is. A run that was stopped still resumes.
    """
    folder = as_path(out)
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is a file. Give a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    manifest = _new_manifest(kind, settings, [DETAILS, CHUNKS, REPORT, *files])
    with locked(folder):
        if _manifest_in(folder / _NEW).get("finished"):
            _change_places(folder)
        earlier = _manifest_in(folder)
        same = earlier.get("fingerprint") == manifest["fingerprint"]
        in_the_way = [name for name in manifest["files"] if (folder / name).exists()]
        if same and not (overwrite and _is_over(folder, earlier)):
            results = Results(folder)
        elif not earlier and not in_the_way:
            shutil.rmtree(folder / _NEW, ignore_errors=True)
            _write_manifest(folder, manifest)
            results = Results(folder)
        elif overwrite:
            ours = [*earlier.get("files", []), *[CHUNKS] * (folder / _NEW).exists()]
            for name in in_the_way:
                if (folder / name).is_dir() and name not in ours:
                    raise Error(f"The folder {folder / name} is in the way. Choose another --out.")
            results = _aside(folder, earlier, manifest)
        else:
            held = "the results of other settings or software" if earlier else in_the_way[0]
            raise Error(f"{folder} holds {held}. Choose another --out, or add --overwrite.")
        for place in folder, results._files, results._files / DETAILS:
            for leftover in place.glob(f".*{PARTIAL}"):
                leftover.unlink()
        if results.finished:
            (folder / _BUSY).unlink(missing_ok=True)
            for name in files:
                results._kept(name)
        else:
            (results._files / _BUSY).touch()
        yield results
        (folder / _BUSY).unlink(missing_ok=True)


def _manifest_in(folder: Path) -> dict[str, Any]:
    return Results(folder).manifest if (folder / MANIFEST).exists() else {}


def _is_over(folder: Path, manifest: dict[str, Any]) -> bool:
    """Whether a run's command has ended. Asking to overwrite it then means doing it again."""
    return bool(manifest["finished"]) and not (folder / _BUSY).exists()


def _aside(folder: Path, earlier: dict[str, Any], manifest: dict[str, Any]) -> Results:
    """The run that is to replace what a folder holds. The folder's chunks become its own."""
    if _manifest_in(folder / _NEW).get("fingerprint") != manifest["fingerprint"]:
        if earlier and not earlier["finished"]:
            _write_manifest(folder, earlier | {"fingerprint": ""})
        for stale in folder / CHUNKS, folder / _NEW:
            if stale.is_dir():
                shutil.rmtree(stale)
        _write_manifest(folder / _NEW, manifest)
    results = Results(folder / _NEW)
    results.path = folder
    return results


def _change_places(folder: Path) -> None:
    """Put a finished run in place of the folder's, or leave both. If stopped, it can be redone."""
    aside, earlier = folder / _NEW, _manifest_in(folder)
    arriving: dict[str, Any] = _manifest_in(aside) | {"finished": False}
    if earlier != arriving:
        names, moved = {*earlier.get("files", []), *arriving["files"]} - {CHUNKS}, []
        (aside / _OLD).mkdir(exist_ok=True)
        if earlier:
            _write_manifest(folder, earlier | {"fingerprint": "", "finished": False})
        for path in [path for path in folder.iterdir() if path.name in names]:
            try:
                moved.append(path.replace(aside / _OLD / path.name))
            except OSError as failure:
                for each in moved:
                    each.replace(folder / each.name)
                if earlier:
                    _write_manifest(folder, earlier)
                raise Error(
                    f"{path} cannot be replaced ({failure.strerror}). Close any program that has "
                    "it open, then repeat the command: the old results and the new are both kept."
                ) from None
        _write_manifest(folder, arriving)
    for path in [path for path in aside.iterdir() if path.name in (*arriving["files"], _BUSY)]:
        path.replace(folder / path.name)
    (aside / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(aside, ignore_errors=True)


def _new_manifest(kind: str, settings: Mapping[str, Any], files: list[str]) -> dict[str, Any]:
    from windvane import __version__

    identity = json.dumps([kind, settings, __version__], default=str)
    libraries = {name: metadata.version(name) for name in ("numba", "numpy", "pandas", "scipy")}
    return {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "settings": json.loads(identity, parse_constant=lambda text: str(float(text)))[1],
        "software": {"windvane": __version__, "python": platform.python_version(), **libraries},
        "fingerprint": hashlib.sha256(identity.encode()).hexdigest(),
        "files": files,
        "finished": False,
    }


def _write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    with atomically(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
