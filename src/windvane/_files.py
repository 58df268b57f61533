"""Reading users' files, and writing files so that nothing is lost or half written."""

import contextlib
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from windvane.errors import Error, shown

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
PARTIAL = ".partial"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_path(path: object) -> Path:
    """A path, from anything that can name a file."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Expected the name of a file or folder, not {shown(path)}.")
    return Path(path)


def check_readable(path: PathLike, limit: int) -> Path:
    """The path, if it is a file of at most `limit` bytes."""
    path = as_path(path)
    if not path.is_file():
        raise Error(f"There is no file {path}. Check its name and the folder that you are in.")
    if (size := path.stat().st_size) > limit:
        raise Error(f"{path} has {size / 2**20:,.1f} MB; the limit is {limit / 2**20:,.0f} MB.")
    return path


def read_text(path: PathLike, limit: int) -> str:
    """A UTF-8 file, with or without a byte-order mark, and with any line ends."""
    try:
        return check_readable(path, limit).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Error(
            f'{path} is not UTF-8 text. Save it again with that encoding: in Excel, "CSV UTF-8".'
        ) from None


def read_arrays(path: PathLike, limit: int) -> dict[str, Any]:
    """The arrays in a .npz file that unpacks to at most `limit` bytes. Nothing is unpickled."""
    from numpy.lib.format import read_array

    path = check_readable(path, limit)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked <= limit:
                return {
                    name.removesuffix(".npy"): read_array(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                }
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError) as why:
        raise Error(f"{path} is not a whole .npz file of plain arrays: {why}") from None
    raise Error(f"{path} unpacks to {unpacked / 2**30:.1f} GB; the limit is {limit / 2**30:g} GB.")


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse to write over a file, unless that was asked for."""
    if not overwrite and path.exists():
        raise Error(
            f"{path} already exists. Choose another name, or add --overwrite (in Python, "
            "overwrite=True)."
        )


@contextlib.contextmanager
def atomically(path: PathLike, *, overwrite: bool = True) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` only if all goes well."""
    check_free(path := as_path(path), overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_csv(table: "pd.DataFrame", path: PathLike) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: Any) -> Any:
        runs = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        return f"'{value}" if runs else value

    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].astype(object).map(as_text)
    with atomically(path) as temporary:
        safe.rename(columns=as_text).to_csv(temporary, index=False, lineterminator="\n")
