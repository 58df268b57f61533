"""Each participant's rows, gathered from all the tables and put in order."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, shown
from windvane.fit.data.coding import FILE, RESTARTS, Scheme, code_of, in_order, listed, option
from windvane.fit.data.doubts import counter_starts_again, practice_in
from windvane.fit.data.table import Table, each_cell, is_blank

_NAMES_SHOWN = 5
_PARTS = ("session", "block")


@dataclass
class Remarks:
    """What reading found out: for each remark, the people or places that it concerns."""

    concern: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, remark: str, about: str = "") -> None:
        """Note a remark. One that is about nothing in particular is shown as it is."""
        self.concern.setdefault(remark, {}).update({about: None} if about else {})

    def lines(self) -> list[str]:
        """A sentence for each."""
        lines = []
        for remark, about in self.concern.items():
            names, more = list(about)[:_NAMES_SHOWN], len(about) - _NAMES_SHOWN
            tail = ", ".join(names) + f" and {more:,} more" * (more > 0)
            lines.append(f"{remark}: {tail}." if names else remark)
        return lines


@dataclass
class Person:
    """One participant's rows.

    Attributes:
        columns: By role, decoded. `session` and `block` are their labels.
        others: The unused columns by name, as text.
        tables, rows: `[row]`: where each came from.
        restarts: `[row]`: where learning starts afresh, if it ever does.
    """

    name: str
    columns: dict[str, Any]
    others: dict[str, Any]
    tables: Any
    rows: Any
    remarks: Remarks
    restarts: Any = None

    def __len__(self) -> int:
        return len(self.rows)

    def cell(self, role: str, at: Any) -> str:
        """The place of a row's cell, for a message. Of a mask, the first is meant."""
        at = int(np.argmax(at)) if np.ndim(at) else at
        return self.tables[at].cell(role, self.rows[at])

    def remark(self, text: str) -> None:
        """Note something about this participant."""
        self.remarks.add(text, self.name)

    def take(self, order: Any) -> None:
        """Put the rows in another order."""
        for columns in self.columns, self.others:
            columns.update({name: values[order] for name, values in columns.items()})
        self.tables, self.rows = self.tables[order], self.rows[order]


def gather(tables: Sequence[Table], scheme: Scheme, restart: str, remarks: Remarks) -> list[Person]:
    """The participants, in the order in which they first appear."""
    pieces: dict[str, list[Person]] = {}
    for table in tables:
        for piece in _split(table, remarks):
            pieces.setdefault(piece.name, []).append(piece)
    people = [_joined(own) for own in pieces.values()]
    spellings: dict[Any, str] = {}
    for person in people:
        plain = code_of(unicodedata.normalize("NFKC", person.name).rstrip("."))
        if (first := spellings.setdefault(plain, person.name)) != person.name:
            remarks.add(
                "These are nearly one name, but count as two people", f"{first} and {person.name}"
            )
        _put_in_order(person, scheme)
        _mark_restarts(person, restart)
    return people


def _split(table: Table, remarks: Remarks) -> list[Person]:
    if any(table.header[place] == RESTARTS for place in table.used):
        if "trial" not in table.places:
            raise table.no_column("trial")
        again = np.diff(table.decoded("trial"), prepend=np.inf) <= 0
        table.cells[table.header.index(RESTARTS)] = np.cumsum(again).astype(str).astype(object)
    columns = {role: table.decoded(role) for role in table.places}
    names = columns.pop("participant", np.full(len(table.rows), table.person, object))
    if (names == "").any():
        at = table.cell("participant", table.rows[names == ""][0])
        raise _blank(at, table, "participant")
    if table.parts and "participant" not in table.places:
        remarks.add("Sessions or runs were told by the names of files, and joined", table.person)
    others = {table.title(place): table.cells[place] for place in table.unused}
    groups = pd.Series(names).groupby(names, sort=False).indices
    if not groups and "participant" not in table.places:
        groups = {table.person: np.zeros(0, np.int64)}
    return [
        Person(
            str(name),
            {role: values[at] for role, values in columns.items()},
            {title: values[at] for title, values in others.items()},
            np.full(len(at), table, object),
            table.rows[at],
            remarks,
        )
        for name, at in sorted(groups.items(), key=lambda group: group[1][:1].tolist())
    ]


def _blank(at: str, table: Table, role: str) -> Error:
    """The error for a blank that is needed. Rows are not dropped if that would lose a trial."""
    cells = table.cells[place := table.places[role][0]]
    blank, advice = is_blank(cells), "Fill it in on every row"
    if blank.any() and table.incomplete()[blank].all():
        spelt = listed(in_order(map(code_of, cells[blank])))
        drop = option("where", f"{table.header[place]}!", spelt)
        return Error(f"{at} is blank. {advice} or, if such rows are no trials, add {drop}")
    return Error(f"{at} is blank. {advice}.")


def _joined(pieces: list[Person]) -> Person:
    first, *later = pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if not later:
        return first
    seen: set[Any] = set()
    for piece in pieces:
        if differ := piece.columns.keys() ^ first.columns.keys():
            raise Error(
                f"Participant {shown(first.name)} has a column for {min(differ)} in only one of "
                f"{first.tables[0].source} and {piece.tables[0].source}. Give it to both."
            )
        when = [piece.columns[role] for role in (*_PARTS, "trial") if role in piece.columns]
        own = set(zip(*when, strict=True)) or {()}
        if seen & own:
            raise Error(
                f"Participant {shown(first.name)} of {piece.tables[0].source} is in an earlier "
                "table too. If these are one person's sessions, say so with "
                f"{_told_by(FILE, 'session', piece.tables[0])}; if they are different people, with "
                + _told_by(FILE, "participant", piece.tables[0])
            )
        seen |= own
    titles = dict.fromkeys(title for piece in pieces for title in piece.others)
    return Person(
        first.name,
        {role: np.concatenate([p.columns[role] for p in pieces]) for role in first.columns},
        {
            t: np.concatenate([p.others.get(t, np.full(len(p), "", object)) for p in pieces])
            for t in titles
        },
        np.concatenate([piece.tables for piece in pieces]),
        np.concatenate([piece.rows for piece in pieces]),
        first.remarks,
    )


def _ranks(person: Person, role: str, scheme: Scheme) -> Any:
    """Sessions or blocks in their declared order, or by number, or else as they first come."""
    if role not in scheme.codes and len(set(person.columns[role])) == 1:
        return np.zeros(len(person), np.int64)
    labels = pd.Series(person.columns[role]).where(person.columns[role] != "").ffill().fillna("")
    index, distinct = pd.factorize(labels)
    keys: list[Any] = [
        tuple(map(code_of, label.split(",") if len(person.tables[0].places[role]) > 1 else [label]))
        for label in distinct
    ]
    if declared := scheme.codes.get(role):
        if odd := [i for i, key in enumerate(keys) if key[-1] not in declared]:
            raise Error(
                f"{person.cell(role, index == odd[0])}: {shown(distinct[odd[0]])} is not among the "
                f"codes {listed(declared)}. List every {role}, in order."
            )
        keys = [(*key[:-1], float(declared.index(key[-1]))) for key in keys]
    if not all(isinstance(code, float) for key in keys for code in key):
        if len(distinct) > 1 and person.tables[0] is not person.tables[-1]:
            person.remark(
                f"The {role}s were taken in the order {', '.join(distinct[:8])} "
                f"(--codes {role}=A,B gives another)"
            )
        return pd.factorize(pd.Series(keys))[0][index]
    rank = {key: n for n, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys], np.int64)[index]


def _put_in_order(person: Person, scheme: Scheme) -> None:
    """By trial number, and by session and block too as far as those numbers start again."""
    if not len(person):
        return
    parts = [_ranks(person, role, scheme) for role in _PARTS if role in person.columns]
    if (trial := person.columns.get("trial")) is None:
        # Within one table the rows' own order is the better guide: blocks may be counterbalanced.
        told = person.tables[0] is not person.tables[-1] or any(r in scheme.codes for r in _PARTS)
        order = np.lexsort(parts[::-1]) if told and parts else np.arange(len(person))
        _remark_on_counters(person, parts)
    else:
        if np.isnan(trial).any():
            at = int(np.argmax(np.isnan(trial)))
            raise _blank(person.cell("trial", at), person.tables[at], "trial")
        for depth in range(len(parts) + 1):
            keys = np.column_stack([*parts[:depth], trial])
            if not (again := pd.DataFrame(keys).duplicated().to_numpy()).any():
                break
        else:
            raise _repeated(person, keys, again)
        order = np.lexsort(keys.T[::-1])
    if (np.diff(order) < 0).any():
        person.remark(
            f"Rows were put in the order of their {'blocks' if trial is None else 'trial numbers'}"
        )
        person.take(order)


def _remark_on_counters(person: Person, parts: list[Any]) -> None:
    for title, cells in person.others.items() if not any(map(np.any, parts)) else ():
        if counter_starts_again(cells):
            person.remark(
                f"{title!r} starts again, but the rows were read as one run. Name any column of "
                "people or blocks with --column"
            )


def _repeated(person: Person, keys: Any, again: Any) -> Error:
    """The error for a trial number that comes twice, with whatever would tell the two apart."""
    table, at = person.tables[int(np.argmax(again))], int(np.argmax(again))
    start = f"{person.cell('trial', at)}: trial {keys[at, -1]:g} comes twice."
    part = "session" if "block" in person.columns else "block"
    copies = pd.DataFrame(keys).value_counts().max()
    telling = [
        title
        for title, cells in person.others.items()
        if len(set(cells)) == copies
        and not pd.DataFrame(keys).assign(other=cells).duplicated().any()
    ]
    if (np.diff(keys, axis=0) == 0).all(axis=1).any() and not telling:
        return Error(
            f"{start} Give one row per trial: remove any copy, or keep the rows of choices with "
            "--where COLUMN=VALUE."
        )
    for title, cells in person.others.items():
        if practice := practice_in(cells):
            drop = option("where", f"{title}!", practice)
            start += f" To leave out the practice, add {drop}."
            break
    name = telling[0] if telling else RESTARTS
    what = f"each value of {name!r}" if telling else "each fresh count"
    return Error(
        f"{start} If {what} is another {part} of one person, say so with "
        f"{_told_by(name, part, table)}; if it is another person, with "
        + _told_by(name, "participant", table)
    )


def _told_by(name: str, role: str, table: Table) -> str:
    """The option that adds a column to those which already tell a role."""
    known = [table.header[place] for place in table.places.get(role, [])]
    return option("column", role, ",".join([name, *known]))


def _mark_restarts(person: Person, restart: str) -> None:
    changed, roles = np.zeros(len(person), bool), _PARTS[: 1 if restart == "session" else 2]
    if restart != "never" and len(person) and restart not in person.columns:
        raise Error(
            f"Learning cannot restart in each {restart}: {person.tables[0].no_column(restart)}"
        )
    for role in (role for role in roles if role in person.columns and len(person)):
        labels = person.columns[role]
        if restart != "never" and (labels == "").any():
            raise Error(f"{person.cell(role, labels == '')} is blank. Fill it in on every row.")
        codes = each_cell(labels, code_of)
        own = (codes[1:] != codes[:-1]) & (labels[1:] != "")
        changed[1:] |= own
        if restart == "never" and own.any():
            person.remarks.add(
                f"Learning is taken to carry on from {role} to {role}. If each starts afresh, as "
                f"with new options, add --restart {role}"
            )
    if restart != "never":
        person.remarks.add(f"Learning starts afresh in each {restart}.")
        person.restarts = changed if changed.any() else None
