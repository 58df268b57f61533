"""All the sheets as one table of text, and its columns by role, decoded."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Ints, Ints2
from windvane.errors import Error, shown
from windvane.experiment.coding import (
    BLANK,
    BLANKS,
    Cells,
    Code,
    QuestionError,
    as_numbers,
    code_of,
    each_cell,
    folded,
    in_order,
    is_blank,
    listed,
    may_be_thousands,
    option,
    quoted,
    thousands_error,
)
from windvane.experiment.remarks import Remarks
from windvane.experiment.roles import PLAIN, Layout, Scheme
from windvane.experiment.sheets import Sheet
from windvane.experiment.trials import Flags

_LESSER = re.compile(r"no|in|un|lo|mis|wr|bad|fail|pun|err|hold|av|free|rare")  # a likely order
_SHOWN = 20  # names or codes in a message
_FAR = 8  # times the range of the other amounts


@dataclass
class Table:
    """The columns of every sheet, end to end. Those that start with @ come from the files' names.

    Attributes:
        origins: `[row, (sheet, number)]`.
        places: By role, the titles of its columns.
        settled: The columns that an option has dealt with.
        marked: `[row]`: where a column that has been decoded holds a code for a missed trial.
        people, person: Their names, and `[row]` whose it is, once the rows are in order.
        restarts: `[row]`: where learning starts afresh, but for a person's first row.
    """

    sheets: Sequence[Sheet]
    columns: dict[str, Cells]
    origins: Ints2
    scheme: Scheme
    remarks: Remarks
    layout: Layout = PLAIN
    places: dict[str, list[str]] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)
    marked: Any = False
    people: Sequence[str] = ()
    person: Any = None
    restarts: Any = None

    def __len__(self) -> int:
        return len(self.origins)

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def take(self, rows: Ints | Flags) -> "Table":
        """Some of the rows, or all in another order."""
        columns = {title: cells[rows] for title, cells in self.columns.items()}
        person = None if self.person is None else self.person[rows]
        return replace(self, columns=columns, origins=self.origins[rows], person=person)

    def find(self, name: str) -> str | None:
        """The title that a name or a role stands for."""
        titles = {folded(title): title for title in reversed(self.columns)}
        by_role = [found[0] for role, found in self.places.items() if role == folded(name)]
        return titles.get(folded(name), next(iter(by_role), titles.get(f"@{folded(name)}")))

    def column(self, name: str, purpose: str) -> str:
        """As `find`, for one that must be there."""
        if (title := self.find(name)) is None:
            raise Error(f"{self.source(0)} has no column {name!r} {purpose}; {self.has()}.")
        return title

    def source(self, at: int | np.integer | Flags) -> str:
        """The file of a row. Of a mask, the first is meant."""
        return self.sheets[self.origins[_first(at), 0] if len(self) else 0].source

    def cell(self, name: str, at: int | np.integer | Flags) -> str:
        """Likewise its place, in a role's column or any other."""
        title = self.places.get(name, [name])[0]
        column = f", column {title!r}" * (title in self.columns)
        return f"{self.source(at)}, row {self.origins[_first(at), 1]}{column}"

    def has(self) -> str:
        """The columns, for a message."""
        names = [title[:24] for title in self.columns if not title.startswith("@")]
        return "it has " + ", ".join(names[:_SHOWN]) + ", ..." * (len(names) > _SHOWN)

    def no_column(self, role: str, at: int | np.integer | Flags = 0) -> Error:
        """The error for a role that the table lacks."""
        name = self.scheme.columns.get(role) or (*self.scheme.roles[role].names, role)[0]
        has = self.has() if len(self.sheets) == 1 else "name it alike in every file"
        if role == "response" and role not in self.scheme.columns:
            name, role = "choice", "choice=NAME or, for a number, --column response"
        return Error(
            f"{self.source(at)} has no column {name!r}; {has}. Name the column: --column "
            f"{role}=NAME. If a trial lies on several rows, add --join and the column that tells "
            "them apart."
        )

    def remark(self, text: str, rows: Flags) -> None:
        """Note something about the people of some rows, if there are any."""
        if rows.any():
            self.remarks.add(text, *(self.people[p] for p in np.unique(self.person[rows])))

    @property
    def unused(self) -> list[str]:
        """The columns that have no role, and that no option has dealt with."""
        used = {title for titles in self.places.values() for title in titles} | self.settled
        return [title for title in self.columns if title not in used and not title.startswith("@")]

    @property
    def runs(self) -> Ints:
        """`[row]`: a number for each stretch of one person between restarts."""
        return np.cumsum((np.diff(self.person, prepend=-1) > 0) | self.restarts)

    def codes(self, role: str) -> tuple[Code, ...] | None:
        """Those that were declared, or else the layout's or the role's own."""
        role = self.scheme.roles[role].coded_as or role
        usual = self.layout.codes.get(role, self.scheme.roles[role].codes)
        return self.scheme.codes.get(role, usual)

    def missing(self, role: str) -> tuple[Code, ...]:
        """The codes that may mark a missed trial in a role's column."""
        given = self.scheme.missing
        return (*given.get(role, ()), *given.get("", ()), *self.layout.missing)

    def missing_in(self, title: str) -> list[float]:
        """The numbers that stand for no value in a column, whether or not it has a role."""
        roles = [role for role, titles in self.places.items() if title in titles]
        names = {folded(title), *map(folded, roles)}
        names |= {""} if any(self.scheme.roles[role].response for role in roles) else set()
        given = [c for n, codes in self.scheme.missing.items() if folded(n) in names for c in codes]
        return [code for code in given if isinstance(code, float)]

    def held(self, role: str) -> list[Code]:
        """The codes in a role's column, but for those of missed trials."""
        held = {
            code_of(c) for t in self.places.get(role, [])[:1] for c in pd.unique(self.columns[t])
        }
        return in_order(held - BLANKS - set(self.missing(role)))

    def blank(self, role: str) -> Flags:
        """The rows that lack a role's value."""
        codes = self.codes(role) or ()
        blanks = () if BLANK in codes else BLANKS - set(codes)
        return each_cell(self.columns[self.places[role][0]], lambda c: code_of(c) in blanks, bool)

    def required(self) -> list[str]:
        """The roles that make a row a trial."""
        roles = self.scheme.roles
        return [r for r in self.places if roles[r].required or roles[r].response]

    def incomplete(self) -> Flags:
        """The rows that have no response, and so may be no trials."""
        responses = [role for role in self.required() if self.scheme.roles[role].response]
        return np.any([self.blank(role) for role in responses], axis=0)

    def text(self, role: str) -> Cells:
        """A role's columns as one, which is blank wherever any is. Without any, all are blank."""
        columns = [self.columns[title] for title in self.places.get(role, [])]
        if len(columns) < 2:
            return columns[0] if columns else np.full(len(self), "", object)
        joined = functools.reduce(lambda left, right: left + "," + right, columns)
        lacking = np.any([cells == "" for cells in columns], axis=0)
        return joined if self.scheme.roles[role].kind == "list" else np.where(lacking, "", joined)

    def flags(self, role: str, usual: bool = False) -> Flags:
        """Where a role's column is 1, and the `usual` value where it is blank or there is none."""
        found = self.decoded(role) if role in self else np.full(len(self), np.nan)
        return np.where(np.isnan(found), usual, found == 1)

    def decoded(self, role: str) -> Any:
        """A role's column as numbers or labels; or for `several`, its columns `[row, column]`."""
        columns = [self._decoded(role, title) for title in self.places[role]]
        return np.column_stack(columns) if self.scheme.roles[role].several else columns[0]

    def _decoded(self, role: str, title: str) -> Any:
        about, cells, codes = self.scheme.roles[role], self.columns[title], self.codes(role)
        is_label, missing = about.kind == "label", set(self.missing(role)) - set(codes or ())
        if not codes and not is_label:
            self.check_thousands(title)
            missing = missing if about.response else self._missing_amounts(role, title)

        def decode(cell: str) -> Any:
            code = code_of(cell)
            if codes and code in BLANKS and code not in codes and BLANK in codes:
                code = BLANK
            if codes and code in codes:
                return code if is_label else codes.index(code)
            if code in BLANKS or code in missing:
                return None if is_label else np.nan
            if codes or not (is_label or (isinstance(code, float) and np.isfinite(code))):
                raise self._unreadable(role, title, cell)
            return code

        if missing and about.required:
            self.marked = self.marked | each_cell(cells, lambda c: code_of(c) in missing, bool)
        return each_cell(cells, decode, object if is_label else float)

    def _missing_amounts(self, role: str, title: str) -> set[Code]:
        """A code that marks a missed response may well be an amount too, as 0 is."""
        found, cells = set(self.scheme.missing.get(role, ())), self.columns[title]
        unsure = set(self.missing(role)) - found
        found |= {code for code in unsure if isinstance(code, str)}
        if not self.scheme.roles[role].required or not unsure - found:
            return found
        responses = [r for r in self.required() if self.scheme.roles[r].response]
        amounts = as_numbers(cells)
        amounts[np.any([pd.isna(self.decoded(r)) for r in responses], axis=0)] = np.nan
        for code in in_order(unsure - found - {0.0}):
            rest = np.unique(amounts[~np.isnan(amounts) & (amounts != code)])
            if not (here := amounts == code).any() or (len(rest) < 2 and abs(code) <= 1):  # type: ignore[arg-type]
                continue
            low, high = self.scheme.outcome_range or (
                rest.min(initial=np.inf),
                rest.max(initial=-np.inf),
            )
            margin = 0 if self.scheme.outcome_range else _FAR * (high - low)
            if not low - margin <= code <= high + margin:  # type: ignore[operator]
                found.add(code)
            elif not self.scheme.outcome_range:
                only, also = (option("missing", r, listed([code])) for r in (responses[0], role))
                raise Error(
                    f"{self.cell(title, here)} is {listed([code])}, beside a response. If that is "
                    f"an amount, give {only} in place of --missing; if it marks a missed trial, "
                    f"add {also}"
                )
        return found

    def check_thousands(self, title: str) -> None:
        """Refuse a column of numbers that are written like 1,250."""
        if cell := self.doubtful_number(title):
            raise thousands_error(self.cell(title, self.columns[title] == cell), cell)

    def doubtful_number(self, title: str) -> str:
        """A cell that may be in thousands, if there is one."""
        spelt = np.array([not sheet.typed for sheet in self.sheets])[self.origins[:, 0]]
        return (
            "" if title in self.settled else may_be_thousands(pd.unique(self.columns[title][spelt]))
        )

    def typed(self, title: str) -> Any:
        """A column as numbers, with NaN for blanks, if they all are. Otherwise its text."""
        cells, missing = self.columns[title], self.scheme.missing
        codes = next(
            (c for name, c in self.scheme.codes.items() if folded(name) == folded(title)), None
        )
        gone = {code for name in missing if folded(name) == folded(title) for code in missing[name]}
        if gone:
            cells = each_cell(cells, lambda cell: "" if code_of(cell) in gone else cell)
        if codes and not any(title in titles for titles in self.places.values()):
            places: dict[Code, float] = dict.fromkeys(BLANKS, np.nan)
            places |= {code: n for n, code in enumerate(codes)}
            if (odd := each_cell(cells, lambda cell: code_of(cell) not in places, bool)).any():
                raise Error(
                    f"{self.cell(title, odd)}: {shown(cells[odd][0])} is not among the codes "
                    f"{listed(codes)}. Mend it, or list them all."
                )
            return each_cell(cells, lambda cell: places[code_of(cell)], float)
        numbers = as_numbers(cells)
        if (np.isnan(numbers) & ~is_blank(cells)).any() or self.doubtful_number(title):
            return cells
        whole = (np.abs(numbers) < 1e15).all() and (numbers % 1 == 0).all()
        return numbers.astype(np.int64) if whole else numbers

    def _unreadable(self, role: str, title: str, cell: str) -> Error:
        about, held, codes = self.scheme.roles[role], self.held(role), self.codes(role) or ()
        start = f"{self.cell(title, self.columns[title] == cell)}: {shown(cell)}"
        missed = (
            f"If it marks a missed trial, say so with --missing {quoted(listed([code_of(cell)]))}"
        )
        likely = _likely_order(held, codes)
        declare = f"If the codes are {listed(held)}, declare them, {about.order}: "
        declare += option("codes", role, listed(likely))
        if not codes:
            if len(held) in about.sizes and all(isinstance(each, str) for each in held):
                return QuestionError(f"{start} is not a number. {declare}", codes={role: likely})
            if role == "trial":
                words = listed([code for code in held if isinstance(code, str)][:_SHOWN])
                drop = option("where", f"{title}!", words)
                return Error(f"{start} is not a number. Mend it, or leave out such rows: {drop}")
            return Error(f"{start} is not a number. Mend it. {missed}")
        start += f" is not among the codes {listed(codes)}."
        if len(held) in about.sizes and not set(codes[:2]) <= set(held):
            more = f". {missed}" * (len(held) > 2 or any(code in codes for code in held))
            text = f"{start} {f'{about.otherwise} ' * (len(held) > 2)}{declare}{more}"
            return QuestionError(text, codes={role: likely})
        if about.required:
            holds = f"The column holds {listed(held[:_SHOWN])}{',...' * (len(held) > _SHOWN)}."
            rest = "and declare the rest, if need be, with --codes."
            return Error(f"{start} {holds} {missed} {rest} {about.otherwise}".strip())
        return QuestionError(
            f"{start} Mend it, declare the codes in order with --codes {role}=A,B or leave the "
            f"column unread with --column {role}=",
            columns={role: ""},
        )

    def describe(self) -> str:
        """The columns and codes in use."""
        parts = []
        for role, titles in self.places.items():
            source = f" from {','.join(titles)!r}" * (folded(",".join(titles)) != folded(role))
            codes = self.codes(role)
            parts.append(role + source + (f" as {listed(codes)}" if codes else ""))
        marks = [c for codes in (*self.scheme.missing.values(), self.layout.missing) for c in codes]
        missing = ", ".join(["blank", "NaN", *(listed([code]) for code in dict.fromkeys(marks))])
        return f"{self.layout.name} layout: {'; '.join(parts)}. Missing: {missing}."


def _first(at: Any) -> int:
    return int(np.argmax(at) if np.ndim(at) else at)


def _likely_order(held: list[Code], usual: tuple[Code, ...]) -> list[Code]:
    """Words that are among the usual codes keep their places."""
    kept = {code for code in held if isinstance(code, str) and code in usual[: len(held)]}
    rest = sorted((c for c in held if c not in kept), key=lambda c: not _LESSER.match(str(c)))
    for place, code in enumerate(usual):
        if code in kept:
            rest.insert(place, code)
    return rest
