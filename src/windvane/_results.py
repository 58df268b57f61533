"""A folder of results: who may write it, what it came from, and the tables in it.

`run.json` holds the format's version, the kind of run, its settings and the versions of the
software. Files for people lie beside it, and the tables that reports are drawn from in `details/`.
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
_LOCK = ".windvane.lock"


class Results:
    """A folder that a run has written, or is writing."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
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
        return any((self.path / DETAILS / f"{name}.{end}").is_file() for end in ("parquet", "json"))

    def table(self, name: str) -> "pd.DataFrame":
        """A saved table."""
        import pandas as pd

        return pd.read_parquet(self._kept(f"{DETAILS}/{name}.parquet"))

    def note(self, name: str) -> Any:
        """Saved JSON."""
        return json.loads(self._kept(f"{DETAILS}/{name}.json").read_text(encoding="utf-8"))

    def _kept(self, name: str) -> Path:
        if not (self.path / name).exists():
            raise Error(f"{self.path} has lost {name}. Put it back, or run again with --overwrite.")
        return self.path / name

    def save_table(self, name: str, table: "pd.DataFrame", *, csv: bool = False) -> None:
        """Keep a table for the report and, with `csv`, put `name.csv` in the folder for people."""
        with atomically(self.path / DETAILS / f"{name}.parquet") as temporary:
            table.to_parquet(temporary, index=False)
        if csv:
            write_csv(table, self.own(f"{name}.csv"))

    def save_note(self, name: str, note: Any) -> None:
        """Keep anything that JSON can hold."""
        with atomically(self.path / DETAILS / f"{name}.json") as temporary:
            temporary.write_text(json.dumps(note), encoding="utf-8")

    def own(self, name: str) -> Path:
        """The path for a file that this run writes. One that is already there is someone else's."""
        if name not in self.manifest["files"]:
            if (self.path / name).exists():
                raise Error(f"{self.path / name} is in the way. Move it, then run this again.")
            self._update(files=[*self.manifest["files"], name])
        return self.path / name

    def finish(self) -> None:
        """Mark the tables as complete, and drop the chunks that they were made from."""
        self._update(finished=True)
        shutil.rmtree(self.path / CHUNKS, ignore_errors=True)

    def _update(self, **changes: Any) -> None:
        self.manifest |= changes
        _write_manifest(self.path, self.manifest)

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
    settings: Mapping[str, Any],
    *,
    overwrite: bool = False,
    files: Sequence[str] = (),
) -> Iterator[Results]:
    """Take a folder for a run: afresh, or as an earlier run of the same settings left it.

    Check `finished` before doing the work. `files` are those that the run will write for people,
    so that any in the way are found before it starts. `overwrite` removes earlier results, and
    nothing else in the folder.
    """
    folder = as_path(out)
    if folder.exists() and not folder.is_dir():
        raise Error(f"{folder} is a file. Give a folder for the results.")
    folder.mkdir(parents=True, exist_ok=True)
    manifest = _new_manifest(kind, settings, [DETAILS, CHUNKS, REPORT, *files])
    with locked(folder):
        earlier = Results(folder).manifest if (folder / MANIFEST).exists() else {}
        if overwrite or earlier.get("fingerprint") != manifest["fingerprint"]:
            ours = earlier.get("files", [])
            in_the_way = [name for name in manifest["files"] if (folder / name).exists()]
            if not overwrite and (earlier or in_the_way):
                held = "the results of other settings or software" if earlier else in_the_way[0]
                raise Error(f"{folder} holds {held}. Choose another --out, or add --overwrite.")
            for name in in_the_way:
                if (folder / name).is_dir() and name not in ours:
                    raise Error(f"The folder {folder / name} is in the way. Choose another --out.")
            if earlier:  # no run may take what is left for its own, if this stops half way
                _write_manifest(folder, earlier | {"fingerprint": "", "finished": False})
            for path in folder.iterdir():
                if path.name in {*ours, *in_the_way}:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            _write_manifest(folder, manifest)
        for place in folder, folder / DETAILS:
            for leftover in place.glob(f".*{PARTIAL}"):
                leftover.unlink()
        results = Results(folder)
        for name in files if results.finished else ():
            results._kept(name)
        yield results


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
