"""What a task reads: which column plays which role, and all that the user has told the reader."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from windvane._settings import POSITIVE
from windvane.errors import Error, match, shown
from windvane.experiment.coding import BLANK, Code, code_of, codes_of, folded, listed

BINARY = (0.0, 1.0)
ANY = range(1, 10_001)
FILE, RESTARTS = "@file", "@restarts"  # columns that every table has
AS_ROWS, EXACT = "@rows", "@exact"  # in place of codes: the rows' order; names as they are spelt
WORST_FIRST = "from worst to best"


@dataclass(frozen=True)
class Role:
    """A column that a task reads.

    Attributes:
        names: What it may be called, most likely first.
        codes: Its codes in order, unless others are declared. They are read as their positions.
        required: True, or the other roles that can stand in for it, with spaces between.
        sizes: How many codes may be declared.
        kind: Without codes: "number", "label" (a `Code`, or None), "text", "list" of text, or
            "column" for one that is only renamed.
        several: Whether it may be given several columns, and is then read as `[row, column]`.
        pattern: What those are called, if they need no option.
        response: Whether it holds what the participant did.
        otherwise: Advice for a column that has more codes than `sizes` allows.
        order: What the order of its codes means, for advice.
        coded_as: The role whose codes it shares.
    """

    names: tuple[str, ...]
    codes: tuple[Code, ...] | None = None
    required: bool | str = False
    sizes: Sequence[int] = (2,)
    kind: str = "number"
    several: bool = False
    pattern: str = ""
    response: bool = False
    otherwise: str = ""
    order: str = "in order"
    coded_as: str = ""


@dataclass(frozen=True)
class Layout:
    """A published format, known by having all the columns of one of its `marks`.

    If it is `by_codes`, plain tables have those columns too, so the cells must also have no other
    codes than its own, and one of them below 0. One with a `task` is for that task only.
    """

    name: str
    marks: tuple[tuple[str, ...], ...]
    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)
    missing: tuple[Code, ...] = ()
    by_codes: bool = False
    task: str = ""

    def suits(self, header: Iterable[str]) -> bool:
        """Whether a header has its marks."""
        names = set(map(folded, header))
        return any(names >= set(map(folded, mark)) for mark in self.marks)


PLAIN = Layout("Plain", ())
# Their `choice` and `outcome` mean something else, so a task with such roles would misread them.
OTHER_TASKS = tuple(
    Layout(f"hBayesDM's {theirs}", (("subjID", *marks),), task=task)
    for theirs, task, *marks in (
        ("alt", "aversive-learning", "bluePunish", "orangePunish"),
        ("pst", "selection", "type", "choice", "reward"),
        ("pstRT", "selection-times", "cond", "choice", "RT", "feedback"),
        ("cra", "ambiguity", "prob", "ambig", "reward_var"),
    )
)
PEOPLE = (
    "participant",
    "participant_id",
    "subject",
    "subject_id",
    "subj",
    "subj_id",
    "subj_idx",
    "sub",
)
WHO_AND_WHEN = {
    "participant": Role(PEOPLE, sizes=(1,), kind="text", several=True),
    "session": Role(("session",), sizes=ANY, kind="text", several=True),
    "block": Role(("block", "run"), sizes=ANY, kind="text", several=True),
    "trial": Role(("trial", "trial_number", "trial_num", "trial_no"), sizes=()),
    "onset": Role(("onset",), sizes=(), kind="column"),
    "date": Role(("date", "datetime", "timestamp", "acq_time"), sizes=ANY, kind="text"),
}
FOR_EVERY_TASK = {
    "missed": Role(("missed", "slow"), BINARY, order="first that of a trial which was not"),
    "forced": Role(("forced",), BINARY, order="first that of a free choice"),
    "scored": Role(("scored",), BINARY, order="first that of a trial which is not"),
    "rt": Role(("rt", "response_time", "reaction_time"), sizes=(), kind="column"),
}


@dataclass(frozen=True)
class Scheme:
    """A task's roles and layouts, with the arguments of `read`, which documents those."""

    roles: Mapping[str, Role]
    layouts: Sequence[Layout] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)  # by role, or by column
    missing: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)  # likewise, or "" for any
    where: Mapping[str, Any] = field(default_factory=dict)
    derive: Mapping[str, str] = field(default_factory=dict)
    restart: str | None = None
    join: str | None = None
    outcome_range: tuple[float, float] | None = None
    unit: float | None = None
    world: str | None = None

    def told(self, **options: Any) -> "Scheme":
        """With some arguments of `read`, which add to those that it has."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in {"columns", "codes", "where", "derive"} & given.keys():
            if not isinstance(given[name], Mapping):
                raise Error(f"{name} must be a dictionary, not {shown(given[name])}.")
            checked = dict(self._entry(name, str(key), value) for key, value in given[name].items())
            given[name] = {**getattr(self, name), **checked}
        if "missing" in given:
            given["missing"] = self._missing(given["missing"])
        if "outcome_range" in given:
            given["outcome_range"] = checked_range(given["outcome_range"], "The outcome range")
        if "unit" in given:
            given["unit"] = POSITIVE("unit", given["unit"])
        if "world" in given:
            match("world", given["world"], ["fixed"])
        for name in {"restart", "join"} & given.keys():
            if not isinstance(given[name], str):
                raise Error(f"{name} must be the name of a column, not {shown(given[name])}.")
        scheme = Scheme(**{name: getattr(self, name) for name in self.__dataclass_fields__} | given)
        decoded = [
            n
            for r, n in scheme.columns.items()
            if n and self.roles[r].kind not in ("text", "column")
        ]
        if len(set(map(folded, decoded))) < len(decoded):
            raise Error(
                f"Two roles are given one column, in {shown(scheme.columns)}. Give each its own."
            )
        return scheme

    def _role_or_column(self, name: str) -> str:
        return next((role for role in self.roles if folded(role) == folded(name)), name)

    def _entry(self, option: str, key: str, value: Any) -> tuple[str, Any]:
        if option == "columns":
            several = isinstance(value, list | tuple)
            return match("column role", key, self.roles), ",".join(
                map(str, value if several else [value])
            )
        if option != "codes":
            return key, value
        role, codes = self._role_or_column(key), codes_of(value)
        about = self.roles.get(role, Role((), sizes=ANY))
        if not about.sizes:
            raise Error(f"The column {role} takes no codes.")
        if len(set(codes)) < len(codes) or len(codes) not in about.sizes or "" in codes:
            sizes = about.sizes
            many = " or ".join(map(str, sizes)) if len(sizes) < 3 else f"up to {sizes[-1]:,}"
            more = f" {about.otherwise}".rstrip() * (len(codes) > sizes[-1])
            more += f" For an empty cell, write {BLANK}." * ("" in codes)
            raise Error(f"{role} needs {many} different codes, not {listed(codes)}.{more}")
        return role, codes

    def _missing(self, given: Any) -> dict[str, tuple[Code, ...]]:
        found = dict(self.missing)
        if isinstance(given, Mapping):
            pairs = [(str(name), codes_of(codes)) for name, codes in given.items()]
        else:
            each = given if np.iterable(given) and not isinstance(given, str) else [given]
            parts = [str(code).rpartition("=") for code in each]
            pairs = [(name, (code_of(code),)) for name, _, code in parts]
        for name, codes in pairs:
            found[name] = (*found.get(name := self._role_or_column(name), ()), *codes)
        return found

    def places(self, header: Sequence[str], layout: Layout | None = None) -> dict[str, list[str]]:
        """Each role's columns, for those that the header has."""
        titles = {folded(title): title for title in reversed(header) if title}
        layout = layout or next((each for each in self.layouts if each.suits(header)), PLAIN)

        def find(role: str, name: str) -> list[str]:
            whole = folded(name) in titles or not self.roles[role].several
            parts = [folded(part) for part in ([name] if whole else name.split(","))]
            return [titles[part] for part in parts] if all(p in titles for p in parts) else []

        places = {role: find(role, name) for role, name in self.columns.items()}
        taken = {title for found in places.values() for title in found}
        for role, about in self.roles.items():
            usual = [find(role, name) for name in (layout.columns.get(role, ""), *about.names)]
            usual.append(
                [t for t in header if about.pattern and re.fullmatch(about.pattern, folded(t))]
            )
            places.setdefault(
                role, next((each for each in usual if each and taken.isdisjoint(each)), [])
            )
        return {role: places[role] for role in self.roles if places[role]}

    def lacking(self, found: Iterable[str]) -> list[str]:
        """The roles that are required, but have no column and no substitute."""
        have = set(found)
        return [
            r
            for r, about in self.roles.items()
            if about.required and not have & {r, *str(about.required).split()}
        ]

    @functools.cached_property
    def _names(self) -> set[str]:
        """All that a column with a role could be called."""
        given = [self.columns, *(layout.columns for layout in self.layouts)]
        names = [name for columns in given for name in columns.values()]
        names += [name for about in self.roles.values() for name in about.names]
        names += [n for text in self.derive.values() for n in re.findall(r"\w+", str(text))]
        return {
            folded(part)
            for name in [*names, self.join]
            if name
            for part in (name, *name.split(","))
        }

    def rate(self, header: Sequence[str]) -> float:
        """The share of the required columns that a row names, or would once it is reshaped."""
        if self._names.isdisjoint(map(folded, header)):  # as most rows are, which is quick to see
            return 0.0
        stages = [f"{name}.{n}" for name in header for n in range(4)] if self.join else []
        needed = sum(bool(about.required) for about in self.roles.values())
        found = self.places([*header, *stages, *self.derive])
        return max(1 - len(self.lacking(found)) / needed, 0.01)


def checked_range(given: Any, what: str) -> tuple[float, float]:
    """A low and a high number."""
    ends: Any = [*map(code_of, given)] if np.ndim(given) == 1 else []
    if [*map(type, ends)] != [float, float] or not 0 < ends[1] - ends[0] < np.inf:
        raise Error(f"{what} must be a low and a high number, not {shown(given)}.")
    return ends[0], ends[1]
