"""From a table's cells to indices: which column is which, and what its codes mean."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from windvane._jit import Floats
from windvane.errors import Error, shown
from windvane.fit.data.sheets import Sheet, folded

Code = float | str
BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "none", "null"})
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")


@dataclass(frozen=True)
class Role:
    """A column that a task reads.

    Attributes:
        names: What it may be called, most likely first.
        codes: Its codes in order, unless others are declared. None for any number.
        sizes: How many codes may be declared.
    """

    names: tuple[str, ...]
    codes: tuple[Code, ...] | None
    required: bool = False
    sizes: Sequence[int] = (2,)


@dataclass(frozen=True)
class Layout:
    """A published format, known by having all the columns of one of its `marks`."""

    name: str
    marks: tuple[tuple[str, ...], ...]
    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)
    missing: tuple[Code, ...] = ()


PARTICIPANT = Role(
    (
        "participant",
        "participant_id",
        "subject",
        "subject_id",
        "subj",
        "subj_id",
        "subj_idx",
        "sub",
    ),
    None,
)
_MAY_NAME_PEOPLE = re.compile(r"[ps]?id|person|animal|rat|mouse|(participant|subj(ect)?)n.*")
TRIAL = Role(("trial", "trial_number"), None)


@functools.lru_cache(maxsize=4096)
def _code(text: str) -> Code:
    text = text.strip().casefold().replace("\u2212", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return {"false": 0.0, "true": 1.0}.get(text, text)


def code_of(cell: Any) -> Code:
    """A cell as a number if it is one, however it is written, and otherwise as lower-case text."""
    return _code("" if cell is None else str(cell))


def listed(codes: Sequence[Code]) -> str:
    """Codes as a user would type them."""
    return ",".join(code if isinstance(code, str) else f"{code:g}" for code in codes)


@dataclass(frozen=True)
class Scheme:
    """What a task reads, with the columns and codes that the user has declared."""

    roles: Mapping[str, Role]
    layouts: Sequence[Layout]
    columns: Mapping[str, str]
    codes: Mapping[str, tuple[Code, ...]]
    missing: tuple[Code, ...]

    def layout(self, header: list[str]) -> Layout:
        """The published format that a header belongs to, or else a plain one."""
        names = set(map(folded, header))
        known = (x for x in self.layouts if any(names >= set(map(folded, m)) for m in x.marks))
        return next(known, Layout("", ()))

    def places(self, header: list[str]) -> dict[str, int]:
        """Where each role's column is, for those that the header has."""
        names, layout = [folded(name) for name in header], self.layout(header)
        taken = {folded(name) for name in self.columns.values()}
        places: dict[str, int] = {}
        for role, about in self.roles.items():
            usual = [folded(name) for name in (layout.columns.get(role, ""), *about.names)]
            wanted = [name for name in usual if name not in taken]
            for name in [folded(self.columns[role])] if role in self.columns else wanted:
                if name and name in names:
                    places.setdefault(role, names.index(name))
        return places

    def rate(self, header: list[str]) -> float:
        """The share of the required columns that a row names."""
        required = {role for role, about in self.roles.items() if about.required}
        return len(required & self.places(header).keys()) / len(required)


class Decoder:
    """Reads one sheet."""

    def __init__(self, sheet: Sheet, scheme: Scheme) -> None:
        self._sheet, self.layout = sheet, scheme.layout(sheet.header)
        self.places = scheme.places(sheet.header)
        self.missing = tuple(dict.fromkeys([*scheme.missing, *self.layout.missing]))
        self.codes = {
            role: codes
            for role in self.places
            if (codes := {**self.layout.codes, **scheme.codes}.get(role, scheme.roles[role].codes))
        }
        self._check_header(scheme)
        settled = "participant" in self.places or "participant" in scheme.columns
        named = enumerate([] if settled else sheet.header)
        self._suspects = [at for at, name in named if _MAY_NAME_PEOPLE.fullmatch(folded(name))]

    def _check_header(self, scheme: Scheme) -> None:
        source, header = self._sheet.source, self._sheet.header
        if not header:
            raise Error(f"{source} is empty. Leave it out.")
        for role, about in scheme.roles.items():
            asked = scheme.columns.get(role, role in scheme.codes)
            if role not in self.places and (about.required or asked):
                has = ", ".join(name[:24] for name in header[:20]) + ", ..." * (len(header) > 20)
                raise Error(
                    f"{source} has no column {scheme.columns.get(role) or about.names[0]!r}; it "
                    f"has {has}. Give one row per trial, and name the column: --column {role}=NAME."
                )
        names = [folded(name) for name in header]
        for place in self.places.values():
            if names.count(names[place]) > 1:
                raise Error(f"{source} has two columns called {header[place]!r}. Rename one.")
        first = next(role for role, about in scheme.roles.items() if about.required)
        if both := [code for code in scheme.missing if code in self.codes[first]]:
            raise Error(
                f"In {source}, {listed(both)} would mean both a missed trial and a {first}. "
                f"Declare other codes, such as --codes {first}=1,2."
            )

    def describe(self) -> str:
        """The columns and codes in use."""
        header = self._sheet.header
        parts = [
            role
            + (f" from {header[place]!r}" if folded(header[place]) != folded(role) else "")
            + (f" as {listed(self.codes[role])}" if role in self.codes else "")
            for role, place in self.places.items()
        ]
        missing = ", ".join(["blank", "NaN", *(listed([code]) for code in self.missing)])
        return f"{'; '.join(parts)}. Missing: {missing}."

    def people(self) -> dict[str, dict[str, Floats]]:
        """Each participant's columns by role, as indices with NaN for what is missing.

        The column `row` holds where each trial came from.
        """
        sheet, width = self._sheet, len(self._sheet.header)
        roles = [role for role in self.places if role != "participant"]
        people: dict[str, list[list[float]]] = {}
        names: dict[int, Counter[str]] = {place: Counter() for place in self._suspects}
        for number, given in sheet.rows:
            row = ["" if cell is None else str(cell).strip() for cell in given]
            if any(row[width:]):
                raise Error(
                    f"{sheet.source}, row {number} has more cells than the header's {width}. If "
                    "numbers have decimal commas, separate the cells by semicolons."
                )
            row += [""] * (width - len(row))
            if row[:width] != sheet.header:  # which recurs where files were pasted together
                values = [self._index(role, number, row[self.places[role]]) for role in roles]
                people.setdefault(self._person(number, row), []).append([number, *values])
                for place, seen in names.items():
                    seen[row[place]] += bool(row[place])
        for place, seen in names.items():
            self._check_one_person(sheet.header[place], +seen)
        if not people and "participant" not in self.places:
            people[sheet.name] = []
        return {
            person: dict(
                zip(["row", *roles], np.reshape(rows, (-1, len(roles) + 1)).T, strict=True)
            )
            for person, rows in people.items()
        }

    def _check_one_person(self, column: str, seen: Counter[str]) -> None:
        if 1 < len(seen) < seen.total():
            raise Error(
                f"{self._sheet.source} has {len(seen):,} values of {column!r}. If they are people, "
                f"say so with --column participant={column}; if not, with --column participant="
            )

    def where(self, role: str, row: float) -> str:
        """A cell's place, for a message."""
        return (
            f"{self._sheet.source}, row {row:.0f}, column {self._sheet.header[self.places[role]]!r}"
        )

    def _person(self, number: int, row: list[str]) -> str:
        if "participant" not in self.places:
            return self._sheet.name
        if not (person := row[self.places["participant"]]):
            raise Error(f"{self.where('participant', number)} is blank. Fill it in on every row.")
        return person

    def _index(self, role: str, number: int, cell: str) -> float:
        code, codes = _code(cell), self.codes.get(role)
        if codes and code in codes:
            return codes.index(code)
        if code in BLANKS or (codes and code in self.missing):
            return np.nan
        if codes:
            raise Error(
                f"{self.where(role, number)}: {shown(cell)} is not among the codes "
                f"{listed(codes)}. Declare the codes in order (--codes {role}=A,B), or declare "
                "that it marks a missed trial (--missing CODE)."
            )
        if isinstance(code, str) or np.isinf(code):
            raise Error(
                f"{self.where(role, number)}: {shown(cell)} is not a number. Mend it, or leave "
                f"the column unread: --column {role}="
            )
        return code
