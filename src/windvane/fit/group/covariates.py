"""The values that a formula needs: from a table with a row for each person, or from the trials."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import as_path
from windvane.errors import Error, shown
from windvane.fit.data.coding import BLANKS, code_of
from windvane.fit.data.sheets import Sheet, as_text, folded, text_sheet
from windvane.fit.data.trials import Trials
from windvane.fit.data.workbooks import workbook_sheets
from windvane.fit.group.design import Design, design_of, label
from windvane.fit.group.formula import Term, parse
from windvane.fit.reading import numbers_of

_WHO = ("participant", "participantid", "subject", "subjectid", "subjid", "subj", "sub", "id")
_FEW_CODES = 6
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Question:
    """A formula, with each person's values `[trial]` of its columns, and notes for the user."""

    formula: str | None
    terms: list[Term]
    values: dict[str, dict[str, list[Any]]]
    lengths: dict[str, int]
    notes: list[str]

    def design(self, people: Collection[str]) -> Design:
        """The design for some of the people."""
        return design_of(self.terms, [(self.lengths[p], self.values[p]) for p in people])


def question_of(
    formula: Any, covariates: Any, people: Mapping[str, Trials], unfit: Collection[str] = ()
) -> Question:
    """Find and check a formula's columns. The `unfit` have trials, but need no covariates."""
    lengths = {name: len(own.actions) for name, own in people.items()}
    notes: list[str] = []
    sheet = None if covariates is None else _sheet(covariates, people, notes)
    key = _key_column(sheet, people) if sheet else None
    listed = [name for at, name in enumerate(sheet.header) if name and at != key] if sheet else []
    if sheet and formula is None:
        example = " + ".join(name if name.isidentifier() else f"`{name}`" for name in listed[:2])
        raise Error(f"Say how to use the covariates, such as --formula {shown(example)}.")
    in_trials = dict.fromkeys(name for own in people.values() for name in (*own.columns, "trial"))
    known = {folded(name): name for name in (*in_trials, *listed)}
    try:
        terms = [] if formula is None else parse(formula, list(known.values()))
    except Error as error:
        missing = not sheet and str(error).startswith("Unknown")
        raise Error(
            str(error) + " If it is in another file, give --covariates." * missing
        ) from None
    factors = [factor for term in terms for factor in term]
    rows = _rows(sheet, key, people, unfit, notes) if sheet and key is not None else {}
    values: dict[str, dict[str, list[Any]]] = {name: {} for name in people}
    for column in dict.fromkeys(factor.column for factor in factors):
        twin = next((name for name in in_trials if folded(name) == folded(column)), None)
        if sheet and column in listed:
            cells = _from_sheet(sheet, column, rows, people, twin)
        else:
            cells = {name: _from_trials(name, own, column) for name, own in people.items()}
        named = any(factor.category for factor in factors if factor.column == column)
        meaning = _meanings(column, cells, named, notes)
        for name, own in cells.items():
            values[name][column] = [meaning[cell] for cell in own] * (lengths[name] // len(own))
    repeats = any(len(set(own.columns.get("session", ()))) > 1 for own in people.values())
    if repeats and all(folded(factor.column) != "session" for factor in factors):
        notes.append(
            "Each person has one set of parameters for all their sessions. Add session to the "
            "formula for its effect, and for test-retest reliability."
        )
    return Question(formula, terms, values, lengths, notes)


def _sheet(source: Any, people: Collection[str], notes: list[str]) -> Sheet:
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name and name not in source.columns]
        if named or not any(folded(name) in _WHO for name in source.columns):
            source = source.reset_index(named or None)
        rows = enumerate(map(as_text, source.to_numpy(dtype=object, na_value=None).tolist()))
        return Sheet("The covariates", "", as_text(source.columns), list(rows), typed=True)
    if not isinstance(source, str | os.PathLike):
        raise Error(f"covariates must be a file or a data frame, not {shown(source)}.")
    names = set(map(_plain, people))

    def rate(header: list[str]) -> float:
        if len(filled := [cell for cell in header if cell]) < 2 - (len(header) > 1):
            return 0
        wordy = all(isinstance(code_of(cell), str) and _plain(cell) not in names for cell in filled)
        return (
            1 if any(folded(cell) in _WHO for cell in filled) else 0.1 * wordy * min(len(filled), 2)
        )

    path = as_path(source)
    if path.suffix.lower() == ".xlsx":
        sheet, *others = workbook_sheets(path, path.name, rate)
        if others:
            raise Error(f"{path} has several sheets of participants. Put their covariates in one.")
    else:
        sheet = text_sheet(path, path.name, rate)
    if not sheet.rows:
        raise Error(f"{sheet.source} has no rows under a header. Give one for each participant.")
    for number, row in sheet.rows:
        if any(row[len(sheet.header) :]):
            raise Error(
                f"{sheet.source}, row {number} has more cells than the header. If numbers have "
                "decimal commas, separate the cells by semicolons."
            )
        row += [""] * (len(sheet.header) - len(row))
    notes += [f"{remark} ({place})." for remark, place in dict(sheet.remarks).items()]
    return sheet


def _plain(name: str) -> Any:
    """What two spellings of a participant share, such as 7, 007 and sub-07."""
    return code_of(name.casefold().removeprefix("sub-"))


def _key_column(sheet: Sheet, people: Collection[str]) -> int:
    """The column that names the participants: one that is called so, or else the first."""
    names, header = set(map(_plain, people)), [folded(name) for name in sheet.header]
    called = [header.index(name) for name in _WHO if name in header]
    found = {at: len(names & {_plain(row[at]) for _, row in sheet.rows}) for at in called or [0]}
    if not called and 2 * found[0] < len(names):
        raise Error(
            f"{sheet.source} has no column of the participants, such as {shown(next(iter(people)))}"
            '. Call that column "participant".'
        )
    return max(found, key=found.__getitem__)


def _rows(
    sheet: Sheet, key: int, people: Collection[str], unfit: Collection[str], notes: list[str]
) -> dict[str, Any]:
    """Each participant's numbered rows."""
    plain = Counter(map(_plain, people))
    by_plain = {_plain(name): name for name in people if plain[_plain(name)] == 1}
    rows: dict[str, list[Any]] = {}
    for number, row in sheet.rows:
        if not row[key]:
            raise Error(f"{sheet.source}, row {number} names no participant. Fill it in.")
        name = row[key] if row[key] in people else by_plain.get(_plain(row[key]), row[key])
        rows.setdefault(name, []).append((number, row))
    excused = set(map(_plain, unfit))
    strangers = [name for name in rows if name not in people and _plain(name) not in excused]
    if absent := [name for name in people if name not in rows]:
        raise Error(
            f"{sheet.source} is missing {_few(absent)}, who made choices."
            + f" It has {_few(strangers)}, who made none." * bool(strangers)
            + " Add them under the names that the trials use, or leave them out with --where."
        )
    if strangers:
        notes.append(f"{sheet.source} has {_few(strangers)}, missing from the trials and left out.")
    return rows


def _few(names: list[str]) -> str:
    listed = ", ".join(map(shown, names[:8])) + f" and {len(names) - 8} more" * (len(names) > 8)
    return f"participant{'s' * (len(names) > 1)} {listed}"


def _from_sheet(
    sheet: Sheet, column: str, rows: Any, people: Mapping[str, Trials], twin: str | None
) -> dict[str, list[str]]:
    if [folded(name) for name in sheet.header].count(folded(column)) > 1:
        raise Error(f"{sheet.source} has two columns called {column!r}. Rename one.")
    at, cells = sheet.header.index(column), {}
    for name, trials in people.items():
        (number, row), *later = rows[name]
        where = f"{sheet.source}, row {number}, column {column!r}"
        if number in sheet.unsaved.get(at, ()):
            raise Error(f"{where} is a formula with no saved value. Open the workbook and save it.")
        if _is_blank(row[at]):
            raise Error(
                f"{where} is blank, for participant {shown(name)}. Fill it in, or leave that "
                "person out with --where."
            )
        for again, other in later:
            if code_of(other[at]) != code_of(row[at]):
                raise Error(
                    f"{where} and row {again} give participant {shown(name)} two values. Keep one "
                    "row each. What changes within a person belongs in a column of the trials."
                )
        own = set(trials.columns.get(twin, ())) if twin else set()
        if {code_of(cell) for cell in own if not _is_blank(cell)} - {code_of(row[at])}:
            raise Error(f"{where} differs from that column of the trials. Rename one of them.")
        cells[name] = [unicodedata.normalize("NFKC", row[at])]
    for mark in "" if sheet.typed else ",.":
        marked = [cell for (cell,) in cells.values() if mark in cell]
        lone = mark == "," or len(marked) < len(cells)  # points in every cell only change the unit
        if marked and lone and all(map(_THOUSANDS.fullmatch, marked)):
            raise Error(
                f"{sheet.source}, column {column!r}: {marked[0]} may be thousands, or have three "
                "decimals. Write thousands with no separator, or else add a 0 to the decimals."
            )
    return cells


def _from_trials(name: str, trials: Trials, column: str) -> list[str]:
    held = numbers_of(trials) if column == "trial" else trials.columns.get(column)
    cells = pd.Series([""] * len(trials.actions) if held is None else as_text(held))
    blank = cells.isin([cell for cell in cells.unique() if _is_blank(cell)]).to_numpy()
    if (needed := blank & (trials.actions[:, 0] >= 0)).any():
        raise Error(
            f"Participant {shown(name)} has a blank {column} in trial "
            f"{numbers_of(trials)[np.argmax(needed)]:g}. Fill it in on every row."
        )
    return cells.mask(blank).ffill().bfill().tolist()  # a missed trial is never scored


def _is_blank(cell: Any) -> bool:
    return code_of(cell) in BLANKS - {"none"}  # which may well be a dose or a diagnosis


def _meanings(
    column: str, cells: Mapping[str, list[str]], named: bool, notes: list[str]
) -> dict[str, float | str]:
    """Each spelling in a column as a number, or as the one label for it."""
    holders: dict[Any, list[str]] = {}
    spellings: dict[Any, set[str]] = {}
    for name, held in cells.items():
        for cell in dict.fromkeys(held):
            holders.setdefault(code_of(cell), []).append(name)
            spellings.setdefault(code_of(cell), set()).add(cell)
    words = [code for code in holders if isinstance(code, str)]
    if words and len(words) < len(holders) and not named:
        raise Error(
            f"{column} holds numbers, but participant {shown(holders[words[0]][0])} has "
            f"{shown(min(spellings[words[0]]))}. Mend it, or for categories write C({column})."
        )
    if not all(abs(code) < 1e100 for code in holders if code not in words):
        raise Error(f"{column} holds a number that is too large. Mend it.")
    meaning: dict[str, float | str] = {}
    for code, own in spellings.items():
        meaning |= dict.fromkeys(
            own, (min(own) if code in words else label(code)) if words else code
        )
        if code in words and len(own) > 1:
            notes.append(f"In {column}, {' and '.join(map(shown, sorted(own)))} were taken as one.")
        if (words or named) and len(holders[code]) == 1:
            notes.append(f"Only {_few(holders[code])} has {shown(min(own))} for {column}.")
    codes_like = not words and 2 < len(holders) <= _FEW_CODES and all(c % 1 == 0 for c in holders)
    if codes_like and not named and folded(column) not in ("session", "block"):
        notes.append(f"{column} was taken as a quantity. If it names groups, write C({column}).")
    elif not words and not named and (stray := _stray(list(holders))) is not None:
        notes.append(
            f"{column} is {label(stray)} for {_few(holders[stray])}, far from all the others, and "
            "sways its effect. If that stands for a missing value, fill it in or leave them out."
        )
    return meaning


def _stray(values: list[float]) -> float | None:
    """A value that is farther from the rest than their whole range, as -99 or 999 would be."""
    low, *rest, high = sorted(values) if len(values) > _FEW_CODES else [0.0] * 3
    if high - rest[-1] > rest[-1] - low:
        return high
    return low if rest[0] - low > high - rest[0] else None
