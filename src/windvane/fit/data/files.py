"""Which files to read, and what their names say."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from windvane.errors import Error
from windvane.fit.data.sheets import as_text

ENDINGS = (".csv", ".tsv", ".dat", ".xlsx")  # of the files that are taken from a folder
_BIDS = re.compile(r"sub-[a-z0-9]+(_[a-z]+-[a-z0-9+]+)+(_[a-z]+)?", re.IGNORECASE)
_PART = re.compile(
    r"(?:^|[-_ ./]+|(?<=\d))(?:(run|block)|ses|sess|session|day|visit)[-_ ]?(\d+)(?![a-z\d])",
    re.IGNORECASE,
)


def list_files(paths: Sequence[Any], remark: Callable[[str, str], None]) -> dict[Path, str]:
    """The files given or in the folders given, each with a distinct name."""
    files = [
        f for path in map(Path, paths) for f in (_inside(path, remark) if path.is_dir() else [path])
    ]
    places: dict[Path, Path] = {}
    for file in files:
        if places.setdefault(file.resolve(), file) is not file:
            raise Error(f"{file} is given twice. Name each file once.")
    names = [file.stem for file in files]
    if len(set(names)) < len(names) or not all(about_name(name)[0] for name in names):
        names = [f"{place.parent.name}/{place.stem}" for place in places]
    return dict(zip(files, as_text(names), strict=True))


def _inside(folder: Path, remark: Callable[[str, str], None]) -> list[Path]:
    pattern = "*/**/sub-*.tsv" if folder.name.startswith("sub-") else "sub-*/**/sub-*.tsv"
    if events := sorted({p for p in folder.glob(pattern) if p.stem.endswith(("_events", "_beh"))}):
        remark("Only the events and beh files were read in the BIDS folder", str(folder))
        return events
    seen = [p for p in sorted(folder.iterdir()) if not p.name.startswith((".", "~$"))]  # nor locks
    tables = [p for p in seen if p.suffix.lower() in ENDINGS]
    if not (tables := tables or [p for p in seen if p.suffix.lower() == ".txt"]):
        raise Error(
            f"The folder {folder} holds no {', '.join(ENDINGS)} or .txt files. If they lie in "
            "folders within it, name those."
        )
    for path in sorted(set(seen) - set(tables)):
        remark("In a folder, but not read unless you name them", path.name)
    return tables


def about_name(name: str) -> tuple[str, dict[str, str]]:
    """Whose a file or sheet is, and the columns that its name stands for, such as `@run`."""
    if _BIDS.fullmatch(stem := name.rpartition("/")[2]):
        person, *pairs = (part for part in stem.split("_") if "-" in part)
        entities = (pair.split("-") for pair in pairs)
        return person, {"@session" if k == "ses" else f"@{k}": value for k, value in entities}
    parts = {"@run" if found[1] else "@session": found[2] for found in _PART.finditer(name)}
    return _PART.sub("", name).strip("-_ ./") if parts else name, parts
