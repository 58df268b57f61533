"""A table as one file holds it, and finding one in text."""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from windvane._jit import Ints
from windvane.errors import Error
from windvane.experiment.coding import Cells, as_cells

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # rows
Rating = Callable[[Sequence[str]], float]  # how like the wanted header a row is


@dataclass
class Sheet:
    """A header, and the cells under it.

    Attributes:
        source: For messages.
        name: Of the participant, if no column names one.
        columns: One for each of the header.
        rows: Their numbers, as a spreadsheet shows them.
        remarks: What was passed over or filled in, each with its place.
        unsaved: By column, the rows of formulas whose values were not saved.
        typed: Whether numbers were stored as numbers, so that their spelling is no one's.
        categories: By title, the levels of the columns that were stored as categories.
        fault: Why it cannot be used, which matters only if it is wanted.
    """

    source: str
    name: str
    header: list[str]
    columns: list[Cells]
    rows: Ints
    remarks: list[tuple[str, str]] = field(default_factory=list)
    unsaved: dict[int, list[int]] = field(default_factory=dict)
    typed: bool = False
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    fault: str = ""


def as_text(row: Iterable[Any]) -> list[str]:
    """Cells without their outer spaces, and with accents written in one way."""
    return ["" if cell is None else normalize("NFC", str(cell).strip()) for cell in row]


def check_length(source: str, rows: int) -> None:
    """Refuse a table that is too long."""
    if rows > MAX_ROWS:
        raise Error(f"{source} has more than {MAX_ROWS:,} rows, which is the limit.")


def frame_sheet(source: str, name: str, frame: pd.DataFrame, first_row: int = 1) -> Sheet:
    """A data frame. Its index is a column too, if it has a name or holds text."""
    check_length(source, len(frame))
    named = [level for level in frame.index.names if level and level not in frame.columns]
    if named or (frame.index.name is None and frame.index.inferred_type == "string"):
        frame = frame.reset_index(named or None)
    header, series = as_text(frame.columns), [values for _, values in frame.items()]
    categories = {
        title: tuple(as_cells(values.cat.categories))
        for title, values in zip(header, series, strict=True)
        if isinstance(values.dtype, pd.CategoricalDtype)
    }
    rows = first_row + np.arange(len(frame))
    return Sheet(
        source, name, header, [*map(as_cells, series)], rows, typed=True, categories=categories
    )


def find_header(rows: Iterable[Sequence[Any]], rate: Rating) -> tuple[tuple[float, int], int]:
    """The rating of the early row that `rate` likes best, and its number."""
    filled = ((n, cells) for n, row in enumerate(rows, 1) if any(cells := as_text(row)))
    rated = [((rate(c), len(c)), n) for n, c in itertools.islice(filled, _HEADER_WITHIN)]
    return max(rated, key=lambda each: each[0], default=((0, 0), 0))


def headed(source: str, name: str, rows: Iterable[list[str]], at: int) -> Sheet:
    """The table whose header is row number `at`. Every row that it leaves out gets a remark."""
    header: list[str] = []
    kept: list[list[str]] = []
    numbers, empty, remarks, fault = [], [], [], ""
    for number, cells in enumerate(rows, 1):
        width = len(header)
        if not any(cells):
            empty += [number] if kept else []
        elif number < at:
            remarks.append(("Rows above the header were skipped", number))
        elif number == at:
            header = cells
        elif cells[:width] == header:  # as where files were pasted together
            remarks.append(("Rows that repeat the header were skipped", number))
        else:
            if len(cells) != width:
                if any(cells[width:]):
                    fault = fault or _too_wide(source, number, width)
                if any(header[len(cells) :]):
                    short = (
                        "Rows have fewer cells than the header, and their last were taken as blank"
                    )
                    remarks.append((short, number))
                cells = cells[:width] + [""] * (width - len(cells))
            kept.append(cells)
            numbers.append(number)
            remarks += [("Empty rows were skipped, and are not missed trials", n) for n in empty]
            empty = []
    check_length(source, len(kept))
    columns = list(np.array(kept, object).reshape(len(kept), len(header)).T)
    places = [(remark, f"{name} row {number}") for remark, number in remarks]
    return Sheet(source, name, header, columns, np.array(numbers, np.int64), places, fault=fault)


def _too_wide(source: str, row: int, width: int) -> str:
    return (
        f"{source}, row {row} has more cells than the header's {width}. If numbers have decimal "
        "commas, separate the cells by semicolons. If rows start with their names, as R writes "
        "them, start the header with one too."
    )


def text_sheet(source: str, name: str, text: str, rate: Rating) -> Sheet:
    """The table in some text, with whichever separator gives the best header."""
    check_length(source, text.count("\n"))
    text = normalize("NFC", text)
    found = {mark: find_header(_leniently(text, mark), rate) for mark in _SEPARATORS}
    if not any(rating[0] for rating, _ in found.values()):  # names may hold spaces, so this is last
        spaced = find_header(_leniently(text, " "), rate)
        found |= {" ": spaced} if spaced[0][0] else {}
    mark = max(found, key=lambda each: found[each][0])
    sheet = headed(source, name, _strictly(source, text, mark), found[mark][1])
    if sheet.fault and mark != ",":  # R's write.table gives its row names no header
        rows, at = list(_strictly(source, text, mark)), found[mark][1]
        if {len(row) for row in rows[at:] if row} == {len(rows[at - 1]) + 1}:
            rows[at - 1].insert(0, "")
            named = headed(source, name, rows, at)
            sheet = named if len(set(named.columns[0])) == len(named.rows) else sheet
    if '"' in text:
        _check_lines(sheet, mark)
    return sheet


def _rows(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _leniently(text: str, separator: str) -> Iterator[list[str]]:
    with contextlib.suppress(csv.Error):
        yield from _rows(text[: 2**20], separator, False)


def _strictly(source: str, text: str, separator: str) -> Iterator[list[str]]:
    number = 0
    try:
        for row in _rows(text, separator, True):
            number += 1
            yield [cell.strip() for cell in row]
    except csv.Error as failure:
        raise Error(
            f"{source}, row {number + 1} is not well-formed text: {failure}. Close or remove any "
            'stray quote ("), and cut any cell of over 131,072 characters.'
        ) from None


def _check_lines(sheet: Sheet, separator: str) -> None:
    """Two stray quotes make well-formed text, in which the rows between them are one cell."""
    for title, cells in zip(sheet.header, sheet.columns, strict=True):
        for number, cell in zip(sheet.rows, cells, strict=True) if "\n" in "".join(cells) else ():
            if cell.count(separator) >= cell.count("\n") * (len(sheet.header) - 1) > 0:
                raise Error(
                    f"{sheet.source}, row {number}, column {title!r} holds what look like further "
                    'rows. Remove the stray quotes (") around them, or else the line breaks in '
                    "that cell."
                )
            if "\n" in cell:
                sheet.remarks.append(("Cells run over several lines", f"{sheet.name} row {number}"))
