"""The values that a formula needs: from a table with a row for each person, or from the trials."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import PathLike, as_path
from windvane.errors import Error, match, shown
from windvane.experiment.coding import (
    BLANKS,
    Cells,
    as_cells,
    as_numbers,
    code_of,
    folded,
    listed,
    may_be_thousands,
    option,
    quoted,
    thousands_error,
)
from windvane.experiment.formats import sheets_in
from windvane.experiment.plausibility import MAY_NAME_PEOPLE
from windvane.experiment.roles import PEOPLE, checked_range
from windvane.experiment.sheets import Sheet, frame_sheet
from windvane.experiment.trials import Trials

_NOTHING = (BLANKS - {"none"}) | {".", "-", "--", "?", "missing", "unknown", "#value!", "#div/0!"}
_USUAL_CODES = {-1, 9, 66, 77, 88, 97, 98, 99, 555, 666, 777, 888, 997, 998, 999, 8888, 9998, 9999}
_FEW = 6  # different values, among which any may be far from the rest
Value = float | str


@dataclass
class Covariates:
    """A table about people, if there is one, beside their trials.

    Args:
        source: A file or a data frame with a row for each person, or None.
        unfit: People who have trials, but need no covariates.
        key: The column that names the people, where that is not evident.
        ranges: By column, the lowest and highest value that is real.
    """

    source: PathLike | pd.DataFrame | None
    people: Mapping[str, Trials]
    unfit: Collection[str] = ()
    key: str | None = None
    ranges: Mapping[str, Sequence[float | str]] | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._sheet = None if self.source is None else self._read()
        self._rows: dict[str, list[int]] = {}
        self.listed: list[str] = []
        if sheet := self._sheet:
            key = self._key_column(sheet)
            self._rows = self._rows_of(sheet, sheet.columns[key])
            self.listed = [name for at, name in enumerate(sheet.header) if name and at != key]
        elif self.key:
            raise Error("--covariate-id names a column of the covariates. Give --covariates too.")
        in_trials = dict.fromkeys(
            n for t in self.people.values() for n in (*t.columns, "trial") if n[0] != "@"
        )
        self.names = list({folded(name): name for name in (*in_trials, *self.listed)}.values())
        self._ranges = {
            match("covariate", name, self.names): checked_range(ends, f"The range of {name}")
            for name, ends in (self.ranges or {}).items()
        }

    def levels(self, column: str) -> Sequence[str] | None:
        """Those of a column that was stored as a category, in order."""
        first = next(iter(self.people.values()))
        stored = (
            self._sheet.categories if self._sheet and column in self.listed else first.categories
        )
        return stored.get(column)

    def values(self, column: str, named: bool) -> dict[str, list[Value]]:
        """Each person's `[trial]`. In a column `named` a category, any value may be a level."""
        if self._sheet and column in self.listed:
            cells = self._from_sheet(self._sheet, column)
        else:
            cells = {name: _from_trials(trials, column) for name, trials in self.people.items()}
        meaning = self._meanings(column, cells, named)
        return {
            name: [meaning[cell] for cell in held] * (len(self.people[name]) // len(held))
            for name, held in cells.items()
        }

    def _read(self) -> Sheet:
        if isinstance(self.source, pd.DataFrame):
            return frame_sheet("The covariates", "", self.source, first_row=0)
        if not isinstance(self.source, str | os.PathLike):
            raise Error(f"covariates must be a file or a data frame, not {shown(self.source)}.")
        names, called = set(map(_plain, self.people)), self._called()

        def rate(header: Sequence[str]) -> float:
            filled = [cell for cell in header if cell]
            if any(folded(cell) in called for cell in filled):
                return 1.0 if len(filled) > 1 else 0.02
            wordy = all(
                isinstance(code_of(cell), str) and _plain(cell) not in names for cell in filled
            )
            return 0.1 * wordy * (len(filled) > 1 or len(header) > 1) * min(len(filled), 2)

        path = as_path(self.source)
        sheet, *others = sheets_in(path, path.name, rate)
        if others:
            raise Error(f"{path} has several tables of participants. Put their covariates in one.")
        if sheet.fault or not len(sheet.rows):
            raise Error(
                sheet.fault
                or f"{sheet.source} has no rows under a header. Give one for each participant."
            )
        self.notes += [f"{remark} ({place})." for remark, place in dict(sheet.remarks).items()]
        return sheet

    def _called(self) -> list[str]:
        """What the column of people may be called. The trials' own name for it comes first."""
        roles = next(iter(self.people.values())).roles
        usual = [name for name, role in roles.items() if role == "participant" and name != role]
        return [*map(folded, [self.key] if self.key else [*usual, *PEOPLE, "id"])]

    def _key_column(self, sheet: Sheet) -> int:
        """One that holds the people's names. Row numbers may do so by chance, and never count."""
        if self.key:
            return sheet.header.index(match("column of the covariates:", self.key, sheet.header))
        names, called = set(map(_plain, self.people)), self._called()
        header, found = [*map(folded, sheet.header)], {}
        for at, (title, cells) in enumerate(zip(header, sheet.columns, strict=True)):
            plain, numbers = [*map(_plain, cells)], as_numbers(cells)
            counts_rows = numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
            likely = title in called or bool(MAY_NAME_PEOPLE.fullmatch(title))
            wordy = np.isnan(numbers).all()
            if title in called or (
                2 * len(names & set(plain)) > len(names)
                and (title or wordy)
                and not title.startswith("unnamed")
            ):
                found[at] = (
                    len(names & set(plain)),
                    likely or wordy or not counts_rows,
                    likely,
                    plain,
                )
        most = max((covered for covered, *_ in found.values()), default=0)
        fitting = [at for at, (covered, *_) in found.items() if covered == most]
        fitting = [at for at in fitting if found[at][2]] or fitting
        if sure := [at for at in fitting if header[at] == called[0]]:
            return sure[0]
        if (
            fitting
            and found[fitting[0]][1]
            and all(found[at][3] == found[fitting[0]][3] for at in fitting)
        ):
            return fitting[0]
        ways = " or ".join(f"--covariate-id {quoted(sheet.header[at])}" for at in fitting)
        raise Error(
            f"Say which column of {sheet.source} names the participants, as the trials do (such as "
            f"{shown(next(iter(self.people)))}): {ways or '--covariate-id NAME'}"
        )

    def _rows_of(self, sheet: Sheet, keys: Cells) -> dict[str, list[int]]:
        """The positions of each participant's rows."""
        people, plain = self.people, Counter(map(_plain, self.people))
        by_plain = {_plain(name): name for name in people if plain[_plain(name)] == 1}
        rows: dict[str, list[int]] = {}
        for at, key in enumerate(keys):
            if not key:
                raise Error(
                    f"{sheet.source}, row {sheet.rows[at]} names no participant. Fill it in."
                )
            rows.setdefault(key if key in people else by_plain.get(_plain(key), key), []).append(at)
        excused = set(map(_plain, self.unfit))
        strangers = [name for name in rows if name not in people and _plain(name) not in excused]
        if absent := [name for name in people if name not in rows]:
            raise Error(
                f"{sheet.source} is missing {_few(absent)}, who made choices."
                + f" It has {_few(strangers)}, who made none." * bool(strangers)
                + f" Add them under the names that the trials use, or {_leave_out(absent)}"
            )
        if strangers:
            self.notes.append(
                f"{sheet.source} has {_few(strangers)}, missing from the trials and left out."
            )
        return rows

    def _from_sheet(self, sheet: Sheet, column: str) -> dict[str, list[str]]:
        if [folded(name) for name in sheet.header].count(folded(column)) > 1:
            raise Error(f"{sheet.source} has two columns called {column!r}. Rename one.")
        at, cells = sheet.header.index(column), {}
        held, rows = sheet.columns[at], self._rows

        def where(name: str) -> str:
            return f"{sheet.source}, row {sheet.rows[rows[name][0]]}, column {column!r}"

        if blank := [name for name in self.people if code_of(held[rows[name][0]]) in _NOTHING]:
            cell = held[rows[blank[0]][0]]
            raise Error(
                f"{where(blank[0])} is {repr(cell) if cell else 'blank'}, for {_few(blank)}. Fill "
                f"it in, or {_leave_out(blank)}"
            )
        for name, trials in self.people.items():
            first, *later = rows[name]
            if sheet.rows[first] in sheet.unsaved.get(at, ()):
                raise Error(
                    f"{where(name)} is a formula with no saved value. Open the workbook and save "
                    "it."
                )
            if other := [
                sheet.rows[row] for row in later if code_of(held[row]) != code_of(held[first])
            ]:
                raise Error(
                    f"{where(name)} and row {other[0]} give participant {shown(name)} two values. "
                    "Keep one row each. What changes within a person belongs in a column of the "
                    "trials."
                )
            in_trials = as_cells(trials.columns[title]) if (title := trials.find(column)) else ()
            if set(map(code_of, set(in_trials))) - _NOTHING - {code_of(held[first])}:
                raise Error(
                    f"{where(name)} differs from that column of the trials. Rename one of them."
                )
            cells[name] = [unicodedata.normalize("NFKC", held[first])]
        if not sheet.typed and (cell := may_be_thousands(cell for (cell,) in cells.values())):
            raise thousands_error(f"{sheet.source}, column {column!r}", cell)
        return cells

    def _meanings(
        self, column: str, cells: Mapping[str, list[str]], named: bool
    ) -> dict[str, Value]:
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
                f"{shown(min(spellings[words[0]]))}. Mend it, or {_leave_out(holders[words[0]])}, "
                f"or for categories write C({column})."
            )
        if not all(abs(code) < 1e100 for code in holders if code not in words):
            raise Error(f"{column} holds a number that is too large. Mend it.")
        between = all(len(set(held)) == 1 for held in cells.values())
        if not words and (column in self._ranges or (between and not self.levels(column))):
            self._check_numbers(column, holders, named)
        meaning: dict[str, Value] = {}
        for code, spelt in spellings.items():
            meaning |= dict.fromkeys(
                spelt, (min(spelt) if code in words else listed([code])) if words else code
            )
            if code in words and len(spelt) > 1:
                self.notes.append(
                    f"In {column}, {' and '.join(map(shown, sorted(spelt)))} were taken as one."
                )
        return meaning

    def _check_numbers(self, column: str, holders: Mapping[float, list[str]], named: bool) -> None:
        """Ask about numbers that may stand for no value."""
        values = sorted(holders)
        if ends := self._ranges.get(column):
            odd, why = [v for v in values if not ends[0] <= v <= ends[1]], "outside its range"
        else:
            odd, why = _strays(values, named), "unlike the others"
        if odd:
            who = list(dict.fromkeys(name for value in odd for name in holders[value]))
            raise Error(
                f"{column} is {listed(odd)} for {_few(who)}, which is {why}. If that stands for a "
                f"missing value, fill it in or {_leave_out(who)}; if it is real, say so with "
                + option("covariate-range", column, listed([values[0], values[-1]]))
            )


def _strays(values: Sequence[float], named: bool) -> list[float]:
    """The usual codes for no answer, where they lie apart; and any value far from the others."""
    rest = [
        v for v in values if v not in _USUAL_CODES and not (v < -1 and -v in {*_USUAL_CODES, 7, 8})
    ]
    low, high = min(rest, default=0), max(rest, default=0)
    above, below = high + max((high - low) / 4, 2), low - (high - low) / 4 - 1
    below = max(below, -1) if low >= 0 else below
    codes = [v for v in values if rest and not below <= v <= above]
    if codes or named or len(values) <= _FEW:
        return codes
    for count in 1, 2:
        for far, near in (values[-count:], values[:-count]), (values[:count], values[count:]):
            if min(abs(a - b) for a in far for b in (near[0], near[-1])) > 2 * (near[-1] - near[0]):
                return list(far)
    return []


def _plain(name: str) -> Any:
    """What two spellings of a participant share, such as 7, 007 and sub-07."""
    return code_of(name.casefold().removeprefix("sub-"))


def _few(names: list[str]) -> str:
    some = ", ".join(map(shown, names[:8])) + f" and {len(names) - 8} more" * (len(names) > 8)
    return f"participant{'s' * (len(names) > 1)} {some}"


def _leave_out(names: list[str]) -> str:
    return f"leave them out with {option('where', 'participant!', ','.join(names))}"


def _from_trials(trials: Trials, column: str) -> list[str]:
    held = trials.numbers if column == "trial" else trials.columns.get(column)
    cells = pd.Series([""] * len(trials) if held is None else as_cells(held))
    blank = cells.isin([cell for cell in cells.unique() if code_of(cell) in _NOTHING]).to_numpy()
    if (needed := blank & trials.made).any():
        raise Error(f"{trials.place(needed)}, column {column!r} is blank. Fill it in on every row.")
    return cells.mask(blank).ffill().bfill().tolist()  # a missed trial is never scored
