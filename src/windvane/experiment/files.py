"""Which tables to read, from files and folders, and what their names say."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from windvane.errors import Error, shown
from windvane.experiment.coding import code_of, folded
from windvane.experiment.formats import ending_of, sheets_in
from windvane.experiment.remarks import Remarks
from windvane.experiment.sheets import Rating, Sheet, as_text, frame_sheet

# What a folder is searched for. Each kind is tried only if those before it hold no trials.
_ENDINGS = (
    (".csv", ".tsv", ".dat", ".xlsx", ".parquet", ".dta", ".sav"),
    (".txt",),
    (".mat",),
    (".json", ".jsonl"),
)
_BIDS = re.compile(r"sub-[a-z0-9]+(_[a-z]+-[a-z0-9+]+)+(_[a-z]+)?", re.IGNORECASE)
_PART = re.compile(
    r"(?:^|[-_ ./]+|(?<=\d))(?:(run|block)|ses|sess|session|day|visit)[-_ ]?(\d+)(?![a-z\d])",
    re.IGNORECASE,
)


def sheets_of(source: Any, rate: Rating, remarks: Remarks) -> list[Sheet]:
    """The tables in a data frame, or in some files and folders."""
    if isinstance(source, pd.DataFrame):
        return [frame_sheet("The table", "0", source, first_row=0)]
    several = isinstance(source, Iterator | list | tuple | set)
    paths = list(source) if several else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise Error(f"Expected files, a folder or a data frame, not {shown(paths or source)}.")
    found: dict[Path, list[Sheet]] = {}
    for path in map(Path, paths):
        inside = _in_folder(path, rate, remarks) if path.is_dir() else {path: _load(path, rate)}
        for file, sheets in inside.items():
            if found.setdefault(file.resolve(), sheets) is not sheets:
                raise Error(f"{file} is given twice. Name each file once.")
    names = [(file, sheet) for file, sheets in found.items() for sheet in sheets]
    alike = len({sheet.name for _, sheet in names}) < len(names)
    if alike or not all(about_name(sheet.name)[0] for _, sheet in names):
        for file, sheet in names:
            sheet.name = f"{as_text([file.parent.name])[0]}/{sheet.name}"
    return [sheet for _, sheet in names]


def _load(path: Path, rate: Rating) -> list[Sheet]:
    return sheets_in(path, as_text([Path(path.name.removesuffix(".gz")).stem])[0], rate)


def _visible(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]


def _in_folder(folder: Path, rate: Rating, remarks: Remarks) -> dict[Path, list[Sheet]]:
    pattern = "*/**/sub-*.tsv*" if folder.name.startswith("sub-") else "sub-*/**/sub-*.tsv*"
    events = sorted({p for p in folder.glob(pattern) if re.search(r"_(events|beh)\.tsv", p.name)})
    seen = events or _visible(folder)
    if not any(ending_of(path) in kind for kind in _ENDINGS for path in seen):
        seen += [path for inner in seen if inner.is_dir() for path in _visible(inner)]
        seen = [path for path in seen if path.parent != folder or not path.is_dir()]
    kinds = [files for kind in _ENDINGS if (files := [p for p in seen if ending_of(p) in kind])]
    if not kinds:
        raise Error(f"The folder {folder} holds no tables. If they lie deeper, name their folders.")
    best: tuple[float, dict[Path, list[Sheet]]] = (-1, {})
    for files in kinds:
        loaded = {file: _load(file, rate) for file in files}
        rating = max(rate(sheet.header) for sheets in loaded.values() for sheet in sheets)
        if (best := max(best, (rating, loaded), key=lambda each: each[0]))[0] == 1:
            break
    rating, loaded = best
    like = next(s for sheets in loaded.values() for s in sheets if rate(s.header) == rating)
    kept = {
        f: sheets
        for f, sheets in loaded.items()
        if rating < 0.5 or not _is_other(sheets[0], like, rate)
    }
    if events:
        remarks.add("Only the events and beh files were read in the BIDS folder", str(folder))
    for path in sorted(set(seen) - set(kept)):
        remarks.add("In a folder, but not read unless you name them", path.name)
    return kept


def _is_other(sheet: Sheet, trials: Sheet, rate: Rating) -> bool:
    """Whether a table is of something else. One that is like the trials, but damaged, is not."""
    if rate(sheet.header) == rate(trials.header) or not sheet.header:
        return False
    names, usual = (
        set(map(folded, each.header)) - {"onset", "duration"} for each in (sheet, trials)
    )
    headless = any(isinstance(code_of(title), float) for title in sheet.header)
    same_width = len(sheet.header) == len(trials.header)
    alike = len(names & usual) > len(usual) / 2 and rate(sheet.header) > 0.01
    return not (alike or (same_width and (headless or rate(sheet.header) >= 0.5)))


def about_name(name: str) -> tuple[str, dict[str, str]]:
    """Whose a file or sheet is, and the columns that its name stands for, such as `@run`."""
    if _BIDS.fullmatch(stem := name.rpartition("/")[2]):
        person, *pairs = (part for part in stem.split("_") if "-" in part)
        entities = (pair.split("-") for pair in pairs)
        return person, {"@session" if k == "ses" else f"@{k}": value for k, value in entities}
    parts = {"@run" if found[1] else "@session": found[2] for found in _PART.finditer(name)}
    return _PART.sub("", name).strip("-_ ./") if parts else name, parts
