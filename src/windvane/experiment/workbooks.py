"""The tables of an xlsx workbook, as its user sees them."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from windvane._files import check_readable
from windvane.errors import Error, shown
from windvane.experiment.sheets import MAX_BYTES, Rating, Sheet, as_text, find_header, headed

_TRUE = ("1", "true")


@dataclass
class _Looks:
    """What a sheet's values do not tell. Rows count from 1, and columns from 0."""

    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)  # column, first and last row
    unsaved: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))


def workbook_sheets(path: Path, name: str, rate: Rating) -> Iterator[Sheet]:
    """Each sheet that looks like a table of trials, or else the likeliest."""
    check_readable(path, MAX_BYTES)
    try:
        every, hidden = _load(path)
    except (Error, OSError):
        raise
    except Exception as failure:  # openpyxl passes on whatever its parsers raise
        raise Error(f"{path} is not an xlsx workbook: {shown(str(failure))}.") from None
    if not every:
        raise Error(f"{path} shows no sheet. Unhide the one with the trials.")
    found = {title: find_header(rows, rate) for title, (rows, _) in every.items()}
    # A sheet of notes is passed over, but one that merely lacks a column is not.
    wanted = [title for title, (rating, _) in found.items() if rating[0] >= 0.5]
    wanted = wanted or [max(found, key=lambda title: found[title][0][0])]
    unread = [("Hidden sheets were not read", f"{name}/{title}") for title in hidden]
    for title in every:
        if title not in wanted and found[title][1]:
            unread.append(("Sheets without the task's columns were not read", f"{name}/{title}"))
    for title in wanted:
        whose = f"{name}/{title}" if len(wanted) > 1 else name
        sheet = _as_seen(f"{path}, sheet {title}", whose, *every[title], found[title][1])
        sheet.remarks.extend(unread if title == wanted[0] else ())
        yield sheet


def _load(path: Path) -> tuple[dict[str, tuple[list[list[Any]], _Looks]], list[str]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        if sum(item.file_size for item in archive.infolist()) > MAX_BYTES:
            raise Error(f"{path} unpacks to over {MAX_BYTES // 2**20} MB. Save it as CSV.")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        # Programs that cannot calculate save 0 for each formula, and ask for it to be worked out.
        about = b"".join(archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml"))
        stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', about))
        every, hidden = {}, []
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                hidden.append(sheet.title)
                continue
            sheet.reset_dimensions()  # some programs state them wrongly
            with archive.open(sheet._worksheet_path) as text:  # openpyxl streams only the values
                looks = _looks(text, stale)
            every[sheet.title] = list(map(list, sheet.iter_rows(values_only=True))), looks
    return every, hidden


def _looks(text: Any, stale: bool) -> _Looks:
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    looks, row = _Looks(), 0
    for _, element in iterparse(text):
        tag, get = element.tag.rpartition("}")[2], element.get
        if tag == "col" and (get("hidden") in _TRUE or float(get("width", 1)) == 0):
            looks.hidden_columns.append(range(int(get("min", 1)) - 1, int(get("max", 0))))
        elif tag == "mergeCell":
            left, top, _, bottom = range_boundaries(get("ref"))
            looks.merged.append((left - 1, top, bottom))
        elif tag == "row":
            row, column = int(get("r", row + 1)), 0
            if get("hidden") in _TRUE or float(get("ht", 1)) == 0:
                looks.hidden_rows.add(row)
            for cell in element:
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                if cell.find("{*}f") is not None:
                    value = cell.findtext("{*}v")
                    if (stale and value == "0") or not (value or cell.get("t") == "str"):
                        looks.unsaved[column - 1].append(row)
            element.clear()
    return looks


def _as_seen(source: str, name: str, rows: list[list[Any]], looks: _Looks, header: int) -> Sheet:
    filled = []
    for column, top, bottom in looks.merged:
        if header < top < bottom and top <= len(rows) and column < len(rows[top - 1]):
            filled.append(top)
            for row in rows[top:bottom]:
                row += [None] * (column + 1 - len(row))
                row[column] = rows[top - 1][column]
    for column, numbers in looks.unsaved.items():  # so that a row of formulas is not an empty one
        for number in numbers:
            if number > header and number <= len(rows):
                rows[number - 1] += [None] * (column + 1 - len(rows[number - 1]))
                rows[number - 1][column] = "(formula)"
    width = max(map(len, rows), default=0)
    sheet = headed(
        source, name, (as_text(row + [None] * (width - len(row))) for row in rows), header
    )
    sheet.unsaved, sheet.typed = dict(looks.unsaved), True
    if hidden := [number for number in sheet.rows if number in looks.hidden_rows]:
        raise Error(
            f"{source}, row {hidden[0]} is hidden or filtered out ({len(hidden):,} in all). Unhide "
            "the rows that you want fitted and delete the others, or unhide all and use --where."
        )
    merged = "Merged cells count for each row that they span"
    sheet.remarks.extend((merged, f"{name} row {top}") for top in filled)
    for place, title in enumerate(sheet.header):
        if title and any(place in columns for columns in looks.hidden_columns):
            sheet.remarks.append(("Hidden columns are read like any other", f"{title!r} of {name}"))
    return sheet
