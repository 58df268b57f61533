"""One sheet's columns: the rows that were asked for, the roles, and their cells decoded."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, shown
from windvane.fit.data.coding import (
    BLANK,
    BLANKS,
    FILE,
    RESTARTS,
    Code,
    Scheme,
    code_of,
    codes_of,
    in_order,
    listed,
    option,
    quoted,
)  # fmt: skip
from windvane.fit.data.files import about_name
from windvane.fit.data.sheets import Sheet, folded

_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_LESSER = re.compile(r"no|in|un|lo|mis|wr|bad|fail|pun|err|hold|av|free|rare")  # a likely order
_SHOWN = 20  # names or codes in a message


def each_cell(cells: Any, function: Callable[[str], Any], dtype: Any = object) -> Any:
    """A function of every cell, worked out once for each that differs."""
    index, distinct = pd.factorize(cells)
    return np.array([function(cell) for cell in distinct], dtype)[index]


def is_blank(cells: Any) -> Any:
    """Which cells hold nothing."""
    return each_cell(cells, lambda cell: code_of(cell) in BLANKS, bool)


class Table:
    """A sheet by column. After its own come those that its name stands for, such as `@run`.

    Attributes:
        rows: The number of each row that `where` kept.
        matched: For each of `where`, all the codes that its column had.
        settled: The columns that `where` names.
    """

    def __init__(self, sheet: Sheet, scheme: Scheme) -> None:
        self.source, self._scheme, self._typed = sheet.source, scheme, sheet.typed
        self.person, self.parts = about_name(sheet.name)
        self.width, self._unsaved = len(sheet.header), sheet.unsaved
        if not sheet.header:
            raise Error(f"{sheet.source} is empty. Leave it out.")
        for number, row in sheet.rows:
            if any(row[self.width :]):
                raise Error(
                    f"{sheet.source}, row {number} has more cells than the header's {self.width}. "
                    "If numbers have decimal commas, separate the cells by semicolons. If rows "
                    "start with their names, as R writes them, start the header with one too."
                )
        named = {FILE: sheet.name, RESTARTS: "1", **self.parts}
        self.header = [*sheet.header, *named]
        grid = np.full((len(sheet.rows), len(self.header)), "", object)
        for own, (_, row) in zip(grid, sheet.rows, strict=True):
            own[: len(row[: self.width])] = row[: self.width]
        grid[:, self.width :] = list(named.values())
        self.matched: dict[str, set[Code]] = {}
        self.settled: set[int] = set()
        self.cells, self.rows = grid.T, np.array([number for number, _ in sheet.rows], np.int64)
        self._choose_rows()
        self.left_out = len(sheet.rows) - len(self.rows)
        self.places, self.missing = scheme.places(self.header), scheme.missing
        self._place_parts()
        self.layout = scheme.layout(sheet.header, lambda role: set(self.held(role)))
        self.missing = tuple(dict.fromkeys([*scheme.missing, *self.layout.missing]))
        given = {**self.layout.codes, **scheme.codes}
        self.codes = {r: c for r in self.places if (c := given.get(r, scheme.roles[r].codes))}

    def _choose_rows(self) -> None:
        names, kept = [folded(name) for name in self.header], np.ones(len(self.rows), bool)
        unknown = []
        for key, values in self._scheme.where.items():
            name = folded(str(key).removesuffix("!"))
            if not (found := [names.index(n) for n in (name, f"@{name}") if n in names]):
                unknown.append(key)
                continue
            self.settled.add(found[0])
            self._check_saved(found[0])
            cells, codes = self.cells[found[0]], set(wanted_codes(values))
            codes |= {str(values).strip().casefold()} if isinstance(values, str) else set()
            self.matched[key] = set(map(code_of, pd.unique(cells)))
            among = each_cell(cells, lambda cell: code_of(cell) in codes, bool)  # noqa: B023
            kept &= among != str(key).endswith("!")
        if unknown and kept.any():
            raise Error(
                f"{self.source} has no column {unknown[0]!r} to choose rows by; {self._has()}."
            )
        self.cells, self.rows = self.cells[:, kept], self.rows[kept]

    def _place_parts(self) -> None:
        """A session or run in the file's name divides the trials, as its own column may further."""
        for role, part in ("session", "@session"), ("block", "@run"):
            taken = any(self.header[at] == part for own in self.places.values() for at in own)
            if part in self.parts and not taken and self._scheme.columns.get(role) != "":
                own = self.places.get(role, [])
                if not own or len(set(self.cells[own[0]])) > 1:
                    self.places[role] = [self.header.index(part), *own]

    def _has(self) -> str:
        names = [name[:24] for name in self.header[: min(self.width, _SHOWN)]]
        return "it has " + ", ".join(names) + ", ..." * (self.width > _SHOWN)

    def no_column(self, role: str) -> Error:
        """The error for a role that the table lacks."""
        name = self._scheme.columns.get(role) or (*self._scheme.roles[role].names, role)[0]
        return Error(
            f"{self.source} has no column {name!r}; {self._has()}. Give one row per trial, and "
            f"name the column: --column {role}=NAME."
        )

    def _check_saved(self, place: int) -> None:
        if len(rows := np.intersect1d(self._unsaved.get(place, []), self.rows)):
            raise Error(
                f"{self.source}, row {rows[0]}, column {self.header[place]!r} is a formula whose "
                "value was not saved. Open the workbook in a spreadsheet program, and save it."
            )

    def check_header(self) -> None:
        """Refuse a table in which the roles' columns cannot be told for sure."""
        scheme = self._scheme
        asked = [role for role in scheme.roles if scheme.columns.get(role, role in scheme.codes)]
        for role in [*asked, *scheme.lacking(self.places)]:
            if role not in self.places:
                raise self.no_column(role)
        names = [folded(name) for name in self.header]
        for place in self.used:
            self._check_saved(place)
            if names.count(names[place]) > 1:
                raise Error(
                    f"{self.source} has two columns called {self.header[place]!r}. Rename one."
                )
        if both := [c for c in scheme.missing if c in self.codes.get(scheme.choice, ())]:
            raise Error(
                f"In {self.source}, {listed(both)} would mean both a missed trial and a "
                f"{scheme.choice}. Declare the other codes too: --codes {scheme.choice}="
                f"{listed(self.held(scheme.choice)[:_SHOWN])}"
            )

    @property
    def used(self) -> list[int]:
        """The columns that have a role."""
        return [place for own in self.places.values() for place in own]

    @property
    def unused(self) -> list[int]:
        """The sheet's columns that have none, but for those with neither a name nor a cell."""
        spare = sorted(set(range(self.width)) - set(self.used))
        return [place for place in spare if self.header[place] or self.cells[place].any()]

    def title(self, place: int) -> str:
        """A column's name, or its number if it has none."""
        return self.header[place] or f"column {place + 1}"

    def describe(self) -> str:
        """The columns and codes in use."""
        parts = []
        for role, places in self.places.items():
            names = ",".join(self.header[place] for place in places)
            source = f" from {names!r}" * (folded(names) != folded(role))
            parts.append(
                role + source + (f" as {listed(self.codes[role])}" if role in self.codes else "")
            )
        missing = ", ".join(["blank", "NaN", *(listed([code]) for code in self.missing)])
        unused = ", ".join(
            self.title(place)[:40] for place in self.unused if place not in self.settled
        )
        return (
            f"{self.layout.name or 'Plain'} layout: {'; '.join(parts)}. Missing: {missing}."
            + f"\nColumns not used: {unused}." * bool(unused)
        )

    def cell(self, role: str, row: int, place: int | None = None) -> str:
        """A cell's place, for a message."""
        if role not in self.places:
            return f"{self.source}, row {row}"
        name = self.header[self.places[role][0] if place is None else place]
        return f"{self.source}, row {row}, column {name!r}"

    def blanks(self) -> dict[str, Any]:
        """For each role that a trial must have, the rows that lack it."""

        def lacking(role: str) -> Any:
            codes = self.codes.get(role, ())
            blank = () if BLANK in codes else BLANKS - set(codes)
            return each_cell(self.cells[self.places[role][0]], lambda c: code_of(c) in blank, bool)

        return {role: lacking(role) for role in self.places if self._scheme.roles[role].required}

    def incomplete(self) -> Any:
        """The rows that lack something which a trial must have."""
        return np.any(list(self.blanks().values()), axis=0)

    def decoded(self, role: str) -> Any:
        """A role's column, or for `several` that are not text, its columns `[row, column]`."""
        about, places = self._scheme.roles[role], self.places[role]
        if about.kind == "list":
            return functools.reduce(lambda a, b: a + "," + b, self.cells[places])
        if about.kind == "text":
            joined = self.cells[places[0]]
            for place in places[1:]:
                joined = np.where(
                    (joined == "") | (self.cells[place] == ""), "", joined + "," + self.cells[place]
                )
            return joined
        columns = [self._decoded(role, place) for place in places]
        return np.column_stack(columns) if about.several else columns[0]

    def _decoded(self, role: str, place: int) -> Any:
        about, cells, codes = self._scheme.roles[role], self.cells[place], self.codes.get(role)
        is_label, missing = about.kind == "label", set(self.missing)
        if not codes and role != self._scheme.choice:  # an amount may equal the code of no choice
            chosen = self.cells[self.places[self._scheme.choice][0]]
            missing = set() if role == "trial" else missing - set(map(code_of, pd.unique(chosen)))
        if not codes and not is_label and not self._typed:
            self._check_thousands(role, place)

        def decode(cell: str) -> Any:
            code = code_of(cell)
            if codes and code in BLANKS and code not in codes and BLANK in codes:
                code = BLANK
            if codes and code in codes:
                return code if is_label else codes.index(code)
            if code in BLANKS or code in missing:
                return None if is_label else np.nan
            if codes or not (is_label or (isinstance(code, float) and np.isfinite(code))):
                at = self.cell(role, self.rows[np.argmax(cells == cell)], place)
                raise Error(f"{at}: {shown(cell)} {self._remedy(role, code)}")
            return code

        return each_cell(cells, decode, object if is_label else float)

    def held(self, role: str) -> list[Code]:
        """The codes in a role's column, but for those of missed trials."""
        held = {code_of(c) for at in self.places.get(role, [])[:1] for c in set(self.cells[at])}
        return in_order(held - BLANKS - set(self.missing))

    def _remedy(self, role: str, code: Code) -> str:
        about, held = self._scheme.roles[role], self.held(role)
        missed = f"If it marks a missed trial, say so with --missing {quoted([code])}"
        unread = f"leave the column unread with --column {role}="
        declare = f"If the codes are {listed(held)}, declare them, {about.order}: " + option(
            "codes", role, listed(_likely_order(held, self.codes.get(role, ())))
        )
        if role not in self.codes:
            if len(held) in about.sizes and all(isinstance(each, str) for each in held):
                return f"is not a number. {declare}"
            if role == "trial":
                return "is not a number. Mend it, or leave out such rows: " + option(
                    "where",
                    self.header[self.places[role][0]] + "!",
                    listed([c for c in held if isinstance(c, str)][:_SHOWN]),
                )
            return f"is not a number. Mend it. {missed}"
        start = f"is not among the codes {listed(self.codes[role])}."
        if len(held) in about.sizes and not set(self.codes[role][:2]) <= set(held):
            return f"{start} {f'{about.otherwise} ' * (len(held) > 2)}{declare}" + f". {missed}" * (
                len(held) > 2 or any(own in self.codes[role] for own in held)
            )
        if about.required:
            holds = f"The column holds {listed(held[:_SHOWN])}{',...' * (len(held) > _SHOWN)}."
            rest = "and declare the rest, if need be, with --codes."
            return f"{start} {holds} {missed} {rest} {about.otherwise}".strip()
        return f"{start} Mend it, declare the codes in order with --codes {role}=A,B or {unread}"

    def _check_thousands(self, role: str, place: int) -> None:
        distinct = [cell for cell in pd.unique(self.cells[place]) if code_of(cell) not in BLANKS]
        for mark in ",.":
            marked = [cell for cell in distinct if mark in cell]
            unusual = mark == "," or len(marked) < len(distinct)
            if marked and unusual and all(map(_THOUSANDS.fullmatch, marked)):
                at = self.cell(role, self.rows[np.argmax(self.cells[place] == marked[0])], place)
                raise Error(
                    f"{at}: {marked[0]} may be thousands, or have three decimals. Write thousands "
                    "with no separator, or else add a 0 to the decimals."
                )


def _likely_order(held: list[Code], usual: tuple[Code, ...]) -> list[Code]:
    """Words that are among the usual codes keep their places."""
    kept = {code for code in held if isinstance(code, str) and code in usual[: len(held)]}
    rest = sorted((c for c in held if c not in kept), key=lambda c: not _LESSER.match(str(c)))
    for place, code in enumerate(usual):
        if code in kept:
            rest.insert(place, code)
    return rest


def wanted_codes(values: Any) -> tuple[Code, ...]:
    """The codes of one of `where`. Text may list several, with commas."""
    return codes_of(values.split(",") if isinstance(values, str) and "," in values else values)
