"""What a task reads: which column plays which role, and what its codes mean."""

import functools
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np

from windvane.errors import Error, match, shown
from windvane.fit.data.sheets import folded

Code = float | str
BLANKS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "none", "null"})
BINARY = (0.0, 1.0)
BLANK = "@blank"  # among declared codes, any of those
FILE, RESTARTS = "@file", "@restarts"  # columns that every table has
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")


@dataclass(frozen=True)
class Role:
    """A column that a task reads.

    Attributes:
        names: What it may be called, most likely first.
        codes: Its codes in order, unless others are declared. They are read as their positions.
        required: True, or another role that can stand in for it.
        sizes: How many codes may be declared.
        kind: Without codes: "number", "label" (a `Code`, or None), "text", or "list" of text.
        several: Whether it may be given several columns, and is then read as `[row, column]`.
        otherwise: Advice for a column that has more codes than `sizes` allows.
        order: What the order of its codes means, for advice.
    """

    names: tuple[str, ...]
    codes: tuple[Code, ...] | None = None
    required: bool | str = False
    sizes: Sequence[int] = (2,)
    kind: str = "number"
    several: bool = False
    otherwise: str = ""
    order: str = "in order"


@dataclass(frozen=True)
class Layout:
    """A published format, known by having all the columns of one of its `marks`.

    If it is `by_codes`, plain tables have those columns too, so the cells must also have no other
    codes than its own, and one of them below 0.
    """

    name: str
    marks: tuple[tuple[str, ...], ...]
    columns: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)
    missing: tuple[Code, ...] = ()
    by_codes: bool = False


_PEOPLE = "participant participant_id subject subject_id subj subj_id subj_idx sub"
ANY = range(1, 10_001)
WHO_AND_WHEN = {
    "participant": Role(tuple(_PEOPLE.split()), sizes=(), kind="text", several=True),
    "session": Role(("session",), sizes=ANY, kind="text", several=True),
    "block": Role(("block", "run"), sizes=ANY, kind="text", several=True),
    "trial": Role(("trial", "trial_number"), sizes=()),
}
WORST_FIRST = "from worst to best"
FLAGS = {
    "missed": Role(("missed", "slow"), BINARY, order="first that of a trial which was not"),
    "forced": Role(("forced",), BINARY, order="first that of a free choice"),
}


@functools.lru_cache(maxsize=4096)
def _code(text: str) -> Code:
    text = normalize("NFC", text).strip().casefold().replace("\u2212", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    return {"false": 0.0, "true": 1.0}.get(text, text)


def code_of(cell: Any) -> Code:
    """A cell as a number if it is one, however it is written, and otherwise as lower-case text."""
    return _code("" if cell is None else str(cell))


def codes_of(given: Any) -> tuple[Code, ...]:
    """One code or several."""
    several = np.iterable(given) and not isinstance(given, str)
    return tuple(map(code_of, given if several else [given]))


def in_order(codes: Iterable[Code]) -> list[Code]:
    """Distinct codes: numbers by size, and then text."""
    return sorted(set(codes), key=lambda code: (isinstance(code, str), code))


def listed(codes: Sequence[Code]) -> str:
    """Codes as a user would type them."""
    return ",".join(code if isinstance(code, str) else f"{code:.15g}" for code in codes)


def quoted(codes: Sequence[Code]) -> str:
    """Codes as they must be typed in a shell."""
    return shlex.quote(listed(codes))


def option(flag: str, name: str, value: str) -> str:
    """An option as it must be typed in a shell."""
    return f"--{flag} {shlex.quote(f'{name}={value}')}"


@dataclass(frozen=True)
class Scheme:
    """What a task reads, with all that the user has declared."""

    roles: Mapping[str, Role]
    layouts: Sequence[Layout]
    columns: Mapping[str, str]
    codes: Mapping[str, tuple[Code, ...]]
    missing: tuple[Code, ...]
    where: Mapping[str, Any]

    @classmethod
    def checked(
        cls, roles: Mapping[str, Role], layouts: Sequence[Layout], usual: Mapping[str, Any],
        columns: Any, codes: Any, missing: Any, where: Any,
    ) -> "Scheme":  # fmt: skip
        """From the arguments of `read`, which add to the task's `usual` ones."""
        roles = {**WHO_AND_WHEN, **roles}
        for what, given in ("columns", columns), ("codes", codes), ("where", where):
            if not isinstance(given, Mapping | None):
                raise Error(f"{what} must be a dictionary, not {shown(given)}.")
        columns = {**usual.get("columns", {}), **(columns or {})}
        codes = {**usual.get("codes", {}), **(codes or {})}
        where = {**usual.get("where", {}), **(where or {})}
        missing = (*codes_of(usual.get("missing", ())), *codes_of(missing))
        named = {
            match("column role", role, roles): ",".join(map(str, name))
            if isinstance(name, list | tuple)
            else str(name)
            for role, name in columns.items()
        }
        used = [
            name.casefold() for role, name in named.items() if name and roles[role].kind != "text"
        ]
        if len(set(used)) < len(used):
            raise Error(
                f"Two roles are given the same column, in {shown(named)}. Give each its own."
            )
        declared = {}
        for key, given in codes.items():
            role = match("column with codes", key, [r for r in roles if roles[r].sizes])
            declared[role] = own = codes_of(given)
            sizes = roles[role].sizes
            if len(set(own)) < len(own) or len(own) not in sizes or "" in own:
                many = " or ".join(map(str, sizes)) if len(sizes) < 3 else f"up to {sizes[-1]:,}"
                more = f" {roles[role].otherwise}".rstrip() * (len(own) > sizes[-1])
                more += f" For an empty cell, write {BLANK}." * ("" in own)
                raise Error(f"{role} needs {many} different codes, not {listed(own)}.{more}")
        return cls(roles, layouts, named, declared, missing, {str(k): v for k, v in where.items()})

    @property
    def choice(self) -> str:
        """The role of the first choice."""
        return next(role for role, about in self.roles.items() if about.required is True)

    def layout(self, header: list[str], held: Callable[[str], set[Code]] | None = None) -> Layout:
        """The published format of a table, or else a plain one. `held` gives a role's codes."""
        names = set(map(folded, header))
        for layout in self.layouts:
            if not any(names >= set(map(folded, mark)) for mark in layout.marks):
                continue
            found = {role: held(role) for role in layout.codes} if held and layout.by_codes else {}
            fits = all(own <= set(layout.codes[role]) for role, own in found.items())
            signed = any(isinstance(c, float) and c < 0 for own in found.values() for c in own)
            if not layout.by_codes or (fits and signed):
                return layout
        return Layout("", ())

    def places(self, header: list[str]) -> dict[str, list[int]]:
        """Where each role's columns are, for those that the header has."""
        names, layout = [folded(name) for name in header], self.layout(header)

        def find(role: str, name: str) -> list[int]:
            whole = folded(name) in names or not self.roles[role].several
            parts = [folded(part) for part in ([name] if whole else name.split(","))]
            return [*map(names.index, parts)] if all(p and p in names for p in parts) else []

        places = {role: find(role, name) for role, name in self.columns.items()}
        taken = {place for own in places.values() for place in own}
        for role, about in self.roles.items():
            usual = (find(role, name) for name in (layout.columns.get(role, ""), *about.names))
            places.setdefault(
                role, next((own for own in usual if own and taken.isdisjoint(own)), [])
            )
        return {role: places[role] for role in self.roles if places[role]}

    def lacking(self, found: Iterable[str]) -> list[str]:
        """The roles that are required, but have no column and no stand-in."""
        have = set(found)
        return [
            r
            for r, about in self.roles.items()
            if about.required and not have & {r, about.required}
        ]

    @functools.cached_property
    def _names(self) -> set[str]:
        """All that a column with a role could be called."""
        given = [self.columns, *(layout.columns for layout in self.layouts)]
        names = [name for columns in given for name in columns.values()]
        names += [name for about in self.roles.values() for name in about.names]
        return {folded(part) for name in names for part in (name, *name.split(","))}

    def rate(self, header: list[str]) -> float:
        """The share of the required columns that a row names."""
        if self._names.isdisjoint(map(folded, header)):  # as most rows are, which is quick to see
            return 0.0
        needed = {role for role, about in self.roles.items() if about.required}
        found = self.places(header).keys()
        return (len(needed) - len(self.lacking(found))) / len(needed)
