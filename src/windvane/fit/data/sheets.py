"""Finding a table in a CSV, TSV or xlsx file, and reading its cells as text."""

import csv
import io
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from windvane._files import check_readable, read_text
from windvane.errors import Error, shown

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
ENDINGS = (".csv", ".tsv", ".dat", ".xlsx")  # of the files that are taken from a folder
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # rows
Rating = Callable[[list[str]], float]  # how like the wanted header a row is


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows under it with their numbers as a spreadsheet shows them."""

    source: str  # for messages
    name: str  # of the participant, if no column names one
    header: list[str]
    rows: Iterable[tuple[int, Sequence[Any]]]


def folded(text: Any) -> str:
    """A column's name without its case, spaces or underscores."""
    return "".join(c for c in str(text).casefold() if c not in " _-\t\xa0")


def list_files(paths: Sequence[Any]) -> dict[Path, str]:
    """The files given or in the folders given, each with a distinct name."""
    files: list[Path] = []
    for path in map(Path, paths):
        inside = [path]
        if path.is_dir():
            tables = (p for p in sorted(path.iterdir()) if p.suffix.lower() in ENDINGS)
            inside = [p for p in tables if not p.name.startswith((".", "~$"))]  # not lock files
            if not inside:
                raise Error(f"The folder {path} holds no {', '.join(ENDINGS)} files.")
        files += inside
    places = [file.resolve() for file in files]
    if len(set(places)) < len(places):
        twice = next(file for file in files if places.count(file.resolve()) > 1)
        raise Error(f"{twice} is given twice. Name each file once.")
    names = [file.stem for file in files]
    if len(set(names)) < len(names):
        names = [f"{place.parent.name}/{place.stem}" for place in places]
    return dict(zip(files, names, strict=True))


def sheets_of(path: Path, name: str, rate: Rating) -> Iterator[Sheet]:
    """The tables of a file, each from the early row that `rate` likes best."""
    if path.suffix.lower() == ".xlsx":
        yield from _workbook(path, name, rate)
        return
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise Error(f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV.")
    text = read_text(path, MAX_BYTES)
    if text.count("\n") > MAX_ROWS:
        raise Error(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    found = [_headed(_delimited(path, text, separator), rate) for separator in _SEPARATORS]
    if not any(rating[0] for rating, _, _ in found):  # names may hold spaces, so this comes last
        spaced = _headed(_delimited(path, text, " "), rate)
        found += [spaced] if spaced[0][0] else []
    _, header, rows = max(found, key=lambda table: table[0])
    yield Sheet(str(path), name, header, rows)


def _delimited(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    except csv.Error as failure:
        raise Error(f"{path} is not a table of text: {failure}. Is a quote left open?") from None


def _headed(cells: Iterable[Sequence[Any]], rate: Rating) -> tuple[Any, list[str], Any]:
    """The best header's rating, its cells, and the numbered rows after it."""
    rows = (
        (number, row)
        for number, row in enumerate(cells, 1)
        if any(cell is not None and str(cell).strip() for cell in row)
    )
    early = list(itertools.islice(rows, _HEADER_WITHIN))
    headers = [["" if cell is None else str(cell).strip() for cell in row] for _, row in early]
    ratings = [(rate(header), len(header)) for header in headers]
    if not early:
        return (0, 0), [], []
    best = ratings.index(max(ratings))
    return ratings[best], headers[best], itertools.chain(early[best + 1 :], rows)


def _workbook(path: Path, name: str, rate: Rating) -> Iterator[Sheet]:
    import openpyxl

    check_readable(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_BYTES:
                raise Error(f"{path} unpacks to over {MAX_BYTES // 2**20} MB. Save it as CSV.")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            tables = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                rating, header, rows = _headed(sheet.iter_rows(values_only=True), rate)
                tables[sheet.title] = (rating[0], header, list(rows))
    except (Error, OSError):
        raise
    except Exception as failure:  # openpyxl passes on whatever its parsers raise
        raise Error(f"{path} is not an xlsx workbook: {shown(str(failure))}.") from None
    # A sheet of notes is passed over, but one that merely lacks a column is not.
    wanted = [title for title, table in tables.items() if table[0] >= 0.5]
    for title in wanted or [max(tables, key=lambda title: tables[title][0])]:
        own = f"{name}/{title}" if len(wanted) > 1 else name
        yield Sheet(f"{path}, sheet {title}", own, *tables[title][1:])
