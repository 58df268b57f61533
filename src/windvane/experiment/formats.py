"""The tables in a file of any format. Nothing that is loaded can run code."""

import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import check_readable
from windvane.errors import Error, shown
from windvane.experiment.sheets import (
    MAX_BYTES,
    Rating,
    Sheet,
    check_length,
    frame_sheet,
    text_sheet,
)
from windvane.experiment.workbooks import workbook_sheets

_NOT_READ = (".xls", ".ods", ".numbers", ".edat", ".edat2", ".edat3", ".emrg2", ".emrg3", ".rds")
_NOT_READ += (".rdata", ".psydat", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".zip", ".sas7bdat")  # type: ignore[assignment]


def ending_of(path: Path) -> str:
    """The file's format, whether or not it is compressed."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _text(path: Path) -> str:
    """UTF-16 by its mark, or else UTF-8, or else Windows-1252, as Excel saves "CSV"."""
    from bs4.dammit import UnicodeDammit

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Error(f"{path} unpacks to over {MAX_BYTES // 2**20} MB, which is the limit.")
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _matlab(path: Path) -> Any:
    from scipy.io import loadmat

    return {name: v for name, v in loadmat(path, simplify_cells=True).items() if name[:2] != "__"}


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    check_length(str(path), read_metadata(path).num_rows)
    return pd.read_parquet(path)


_LOADERS: dict[str, tuple[str, Callable[[Path], Any]]] = {
    ".parquet": ("parquet", _parquet),
    ".dta": ("Stata", pd.read_stata),
    ".sav": ("SPSS", pd.read_spss),
    ".mat": ("MATLAB (save it with -v7)", _matlab),
    ".json": ("JSON", lambda path: json.loads(_text(path))),
    ".jsonl": (
        "JSON",
        lambda path: [json.loads(line) for line in _text(path).splitlines() if line],
    ),
}


def sheets_in(path: Path, name: str, rate: Rating) -> list[Sheet]:
    """The tables in a file that `rate` likes, or else the likeliest."""
    check_readable(path, MAX_BYTES)
    if (ending := ending_of(path)) in _NOT_READ:
        raise Error(f"{path} is a kind of file that is not read. Save or export it as CSV.")
    if ending in (".xlsx", ".xlsm"):
        return list(workbook_sheets(path, name, rate))
    kind, load = _LOADERS.get(ending, ("text", _text))
    try:
        content = load(path)
    except (Error, PermissionError):
        raise
    except Exception as failure:  # each library passes on whatever its parser raises
        raise Error(f"{path} cannot be read as {kind}: {shown(str(failure), 160)}.") from None
    if kind == "text":
        if "\0" in content:
            raise Error(f"{path} is not text, or not whole. Save or export it as CSV.")
        return [text_sheet(str(path), name, content, rate)]
    frames = dict(_frames(content, "", {}, rate))
    if not (wanted := {k: f for k, f in frames.items() if rate([*map(str, f)]) >= 0.5} or frames):
        raise Error(f"{path} holds no table: columns of one length by name, or a list of trials.")
    several = len(wanted) > 1
    return [
        frame_sheet(f"{path}" + f", at {key[1:]}" * several, name + key * several, frame)
        for key, frame in wanted.items()
    ]


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _holds_columns(value: Any) -> bool:
    """Whether it is a list or cell array of lists. In a matrix, people could lie either way."""
    return getattr(value, "ndim", 1) == 1 and all(_is_list(each) for each in value)


def _nests(value: Any) -> bool:
    return isinstance(value, Mapping) or (
        _is_list(value) and any(isinstance(v, Mapping) for v in value)
    )


def _frames(
    value: Any, key: str, known: Mapping[str, Any], rate: Rating
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The tables within structs and lists. The single values that lie above one join it."""
    if isinstance(value, pd.DataFrame):
        yield key, value
    elif isinstance(value, Mapping):
        plain = {name: each for name, each in value.items() if not _nests(each)}
        lists = {name: each for name, each in plain.items() if _is_list(each) and len(each)}
        known = {**known, **{name: each for name, each in plain.items() if not _is_list(each)}}
        cells = {n: each for n, each in lists.items() if rate([n]) > 0.01 and _holds_columns(each)}
        if {"columns", "data"} <= lists.keys():  # one of the ways in which pandas writes JSON
            yield key, pd.DataFrame(lists["data"], columns=lists["columns"])
        elif cells:  # each has a column for every person
            people = len(next(iter(cells.values())))
            same = {name: each for name, each in lists.items() if len(each) == people}
            each_person = [{name: each[n] for name, each in same.items()} for n in range(people)]
            yield from _frames(each_person, key, known, rate)
        elif rate(list(lists)) or (len(lists) > 1 and len(plain) == len(value)):
            yield key, _of_columns(lists, known, key, rate)
        elif rate(list(value)) >= 0.5 and all(isinstance(each, Mapping) for each in value.values()):
            yield key, pd.DataFrame(value)  # by column and then by row, as pandas writes JSON
        else:
            for name, each in value.items():
                yield from _frames(each, f"{key}/{name}" if len(value) > 1 else key, known, rate)
    elif _is_list(value) and len(value) and all(isinstance(each, Mapping) for each in value):
        deeper = [name for name, each in value[0].items() if _is_list(each) or _nests(each)]
        single = [name for each in value for name in each if name not in deeper]
        if rate([*dict.fromkeys(single)]) > max(rate(deeper), 0.01) or not deeper:
            yield key, pd.DataFrame([{**known, **_scalars(each)} for each in value])
        else:
            for number, each in enumerate(value, 1):
                yield from _frames(each, f"{key}/{number}", known, rate)
    elif np.ndim(rows := np.array(value, object)) == 2 and all(
        isinstance(v, str) for v in rows[:1].flat
    ):
        header = rows[0].tolist()  # a cell array under a row of names
        yield (
            key,
            pd.DataFrame(
                [{**known, **_scalars(dict(zip(header, row, strict=True)))} for row in rows[1:]]
            ),
        )
    elif _is_list(value):
        for number, each in enumerate(value, 1):
            yield from _frames(each, f"{key}/{number}", known, rate) if _nests(each) else ()


def _scalars(row: Mapping[str, Any]) -> dict[str, Any]:
    """MATLAB leaves an empty array where there is no value."""
    return {
        name: None if _is_list(value) and not len(value) else value for name, value in row.items()
    }


def _of_columns(
    lists: Mapping[str, Any], known: Mapping[str, Any], key: str, rate: Rating
) -> pd.DataFrame:
    """The lists that are as long as the wanted ones. A matrix has a numbered column for each."""
    wanted = {name: len(each) for name, each in lists.items() if rate([name])}
    needed = [name for name in wanted if rate([name]) > 0.01]
    if matrices := [name for name in needed if getattr(lists[name], "ndim", 1) > 1]:
        raise Error(
            f"{matrices[0]!r} is a matrix, in which people could be the rows or the columns. Save "
            "a cell for each person, as num2cell(x, 1) does for columns and num2cell(x, 2) for "
            "rows."
        )
    if len(set(wanted.values())) > 1:
        raise Error(f"The columns at {key[1:] or 'the top'} differ in length: {shown(wanted)}.")
    ((length, _),) = Counter(wanted.values() or map(len, lists.values())).most_common(1)
    columns: dict[str, Any] = dict(known)
    for name, each in lists.items():
        if len(each) == length and isinstance(each, np.ndarray) and each.ndim == 2:
            columns |= {f"{name}{number}": values for number, values in enumerate(each.T, 1)}
        elif len(each) == length:
            columns[name] = list(_scalars(dict(enumerate(each))).values())  # type: ignore[arg-type]
    return pd.DataFrame(columns)
