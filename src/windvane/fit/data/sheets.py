"""Finding a table in a file of text, and reading its cells."""

import contextlib
import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from windvane._files import read_text
from windvane.errors import Error

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
_SEPARATORS = ",;\t|"
_NO_SPACES = str.maketrans("", "", " _-\t\xa0")
_HEADER_WITHIN = 30  # rows
Rating = Callable[[list[str]], float]  # how like the wanted header a row is
Rows = list[tuple[int, list[str]]]  # with their numbers, as a spreadsheet shows them


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows under it.

    Attributes:
        source: For messages.
        name: Of the participant, if no column names one.
        remarks: What was passed over or filled in, each with its place.
        unsaved: By column, the rows of formulas whose values were not saved.
        typed: Whether numbers were stored as numbers, so that their spelling is no one's.
    """

    source: str
    name: str
    header: list[str]
    rows: Rows
    remarks: list[tuple[str, str]] = field(default_factory=list)
    unsaved: dict[int, list[int]] = field(default_factory=dict)
    typed: bool = False


def folded(text: Any) -> str:
    """A column's name without its case, spaces or underscores."""
    return normalize("NFC", str(text)).casefold().translate(_NO_SPACES)


def as_text(row: Iterable[Any]) -> list[str]:
    """Cells without their outer spaces, and with accents written in one way."""
    return ["" if cell is None else normalize("NFC", str(cell).strip()) for cell in row]


def find_header(rows: Iterable[Sequence[Any]], rate: Rating) -> tuple[tuple[float, int], int]:
    """The rating of the early row that `rate` likes best, and its number."""
    filled = ((n, cells) for n, row in enumerate(rows, 1) if any(cells := as_text(row)))
    rated = [((rate(c), len(c)), n) for n, c in itertools.islice(filled, _HEADER_WITHIN)]
    return max(rated, key=lambda each: each[0], default=((0, 0), 0))


def headed(source: str, name: str, rows: Iterable[Sequence[Any]], at: int, **more: Any) -> Sheet:
    """The table whose header is row number `at`. Every row that it leaves out gets a remark."""
    header: list[str] = []
    kept: Rows = []
    empty, remarks = [], []
    for number, cells in enumerate(map(as_text, rows), 1):
        if not any(cells):
            empty += [number] if kept else []
        elif number < at:
            remarks.append(("Rows above the header were skipped", number))
        elif number == at:
            header = cells
        elif cells[: len(header)] == header:  # as where files were pasted together
            remarks.append(("Rows that repeat the header were skipped", number))
        else:
            kept.append((number, cells))
            remarks += [("Empty rows were skipped, and are not missed trials", n) for n in empty]
            empty = []
    if len(kept) > MAX_ROWS:
        raise Error(f"{source} has more than {MAX_ROWS:,} rows, which is the limit.")
    places = [(remark, f"{name} row {number}") for remark, number in remarks]
    return Sheet(source, name, header, kept, places, **more)


def text_sheet(path: Path, name: str, rate: Rating) -> Sheet:
    """The table in a CSV or TSV file, with whichever separator gives the best header."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise Error(f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV.")
    text = read_text(path, MAX_BYTES)
    if text.count("\n") > MAX_ROWS:
        raise Error(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    found = {mark: find_header(_leniently(text, mark), rate) for mark in _SEPARATORS}
    if not any(rating[0] for rating, _ in found.values()):  # names may hold spaces, so this is last
        spaced = find_header(_leniently(text, " "), rate)
        found |= {" ": spaced} if spaced[0][0] else {}
    mark = max(found, key=lambda each: found[each][0])
    sheet = headed(str(path), name, _strictly(path, text, mark), found[mark][1])
    _check_lines(sheet, mark)
    return sheet


def _leniently(text: str, separator: str) -> Iterator[list[str]]:
    with contextlib.suppress(csv.Error):
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _strictly(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for row in rows:
            number += 1
            yield row
    except csv.Error as failure:
        raise Error(
            f"{path}, row {number + 1} is not well-formed text: {failure}. Close or remove any "
            'stray quote ("), and cut any cell of over 131,072 characters.'
        ) from None


def _check_lines(sheet: Sheet, separator: str) -> None:
    """Two stray quotes make well-formed text, in which the rows between them are one cell."""
    width = len(sheet.header)
    for number, row in sheet.rows:
        for place, cell in enumerate(row[:width]):
            if "\n" not in cell:
                continue
            if cell.count(separator) >= (cell.strip().count("\n")) * (width - 1) > 0:
                raise Error(
                    f"{sheet.source}, row {number}, column {sheet.header[place]!r} holds what "
                    'look like further rows. Remove the stray quotes (") around them, or else '
                    "the line breaks in that cell."
                )
            sheet.remarks.append(("Cells run over several lines", f"{sheet.name} row {number}"))
        if len(row) < width and any(sheet.header[len(row) :]):
            short = "Rows have fewer cells than the header, and their last were taken as blank"
            sheet.remarks.append((short, f"{sheet.name} row {number}"))
