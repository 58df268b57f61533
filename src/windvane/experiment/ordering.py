"""Whose each row is, the order of a person's trials, and where their learning restarts."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from windvane._jit import Floats, Ints
from windvane.errors import Error, shown
from windvane.experiment.assembling import BY_FILE
from windvane.experiment.coding import (
    BLANK,
    Cells,
    QuestionError,
    as_numbers,
    code_of,
    each_cell,
    folded,
    is_blank,
    listed,
    option,
    quoted,
)
from windvane.experiment.plausibility import part_like, practice_in
from windvane.experiment.roles import AS_ROWS, EXACT, FILE, RESTARTS
from windvane.experiment.table import Table
from windvane.experiment.trials import Flags

_PARTS = ("session", "block")
_COUNTS = re.compile(r"t|order|.*this(trial)?n|.*trials?(n[a-z]*|i(ndex|dx)?|count.*|#)?")
_EARLY = re.compile(r"pre|base|prac|train|learn|first|before")  # only to suggest an order


def in_order_of_trials(table: Table) -> Table:
    """The rows by person, as people first appear, and each one's by time."""
    _count_restarts(table)
    _name_people(table)
    if "date" in table and "session" not in table and table.scheme.columns.get("session") != "":
        days = pd.DataFrame({"person": table.person, "date": table.text("date")}).drop_duplicates()
        if len(table.people) < len(days) <= len(table) / 2 and "block" not in table:
            table.places["session"] = table.places["date"]
    time, name = _times(table)
    keys, unordered = [time], _repeats(table.person, time) | (name != "trial")
    parts = [role for role in _PARTS if role in table]
    for depth in range(len(parts)) if unordered.any() else ():
        keys.insert(depth, np.where(unordered, _ranks(table, parts[depth], unordered, name), 0))
        unordered = _repeats(table.person, *keys) | (name != "trial")
    if name == "trial" and unordered.any():
        raise _repeated(table, keys)
    if name == "onset":
        _check_onsets(table, keys)
    _check_files(table, keys, name)
    order = np.lexsort([*keys[::-1], table.person])
    table = table.take(order)
    moved = np.diff(order, prepend=-1) < 0
    moved[1:] &= np.diff(table.person) == 0
    table.remark(f"Rows were put in the order of their {name or 'block'}s", moved)
    _mark_restarts(table)
    return table


def _repeats(person: Ints, *keys: Any) -> Flags:
    """`[row]`: whether its person has two rows with the same keys."""
    again = pd.DataFrame(np.column_stack([person, *keys])).duplicated().to_numpy()
    return np.isin(person, person[again])


def _count_restarts(table: Table) -> None:
    if (
        any(RESTARTS in titles for titles in table.places.values())
        or table.scheme.restart == RESTARTS
    ):
        counter = "trial" if "trial" in table else "onset"
        if counter not in table:
            raise table.no_column("trial")
        again = np.diff(as_numbers(table.text(counter)), prepend=np.inf) <= 0
        table.columns[RESTARTS] = np.cumsum(again).astype(str).astype(object)


def _blank(table: Table, role: str, blank: Flags) -> Error:
    """The error for a blank that is needed. Rows are not dropped if that would lose a trial."""
    start, title = (
        f"{table.cell(role, blank)} is blank. Fill it in on every row",
        table.places[role][0],
    )
    if not table.incomplete()[blank].all():
        return Error(f"{start}.")
    drop = option("where", f"{title}!", BLANK)
    return QuestionError(
        f"{start} or, if such rows are no trials, add {drop}", where={f"{title}!": BLANK}
    )


def _name_people(table: Table) -> None:
    named = "participant" in table
    names = table.text("participant") if named else table.columns[BY_FILE]
    if (names == "").any():
        raise _blank(table, "participant", names == "")
    table.person, people = pd.factorize(names)
    table.people = people.tolist()
    if not named and {"@run", "@session"} & table.columns.keys():
        table.remarks.add("Sessions or runs were told by the names of files, and joined.")
    spellings: dict[Any, str] = {}
    for name in table.people if named and table.scheme.codes.get("participant") != (EXACT,) else ():
        plain = code_of(unicodedata.normalize("NFKC", name).rstrip("."))
        plain = name if isinstance(plain, float) and (abs(plain) > 1e15 or plain % 1) else plain
        if (first := spellings.setdefault(plain, name)) != name:
            raise QuestionError(
                f"{table.cell('participant', names == name)}: {name!r} is nearly {first!r}. If "
                f"they are one person, mend it; if they are two, add --codes participant={EXACT}",
                codes={"participant": [EXACT]},
            )


def _times(table: Table) -> tuple[Floats, str]:
    """What orders the trials of a block, and its role; or zeros, if only the rows do."""
    if "trial" in table:
        index, labels = pd.factorize(table.text("trial"))
        if np.isnan(as_numbers(labels)).all() and (ranks := _evident_order(labels)) is not None:
            return ranks[index], "trial"
        numbers = table.decoded("trial")
        lacking = pd.Series(np.isnan(numbers)).groupby(table.person).transform("all").to_numpy()
        if (blank := np.isnan(numbers) & ~(lacking & (len(table.sheets) > 1))).any():
            raise _blank(table, "trial", blank)
        return np.where(lacking, np.arange(len(table)), numbers), "trial"
    if "onset" in table:
        table.check_thousands(table.places["onset"][0])
        onsets = as_numbers(table.text("onset"))
        if not np.isnan(onsets).all():
            if (blank := np.isnan(onsets) & ~table.incomplete()).any():
                raise _blank(table, "onset", blank)
            return pd.Series(onsets).ffill().fillna(0).to_numpy(), "onset"
    if "date" in table and table.places["date"] != table.places.get("session"):
        index, labels = pd.factorize(table.text("date"))
        if len(labels) > len(table.people):
            if (ranks := _evident_order(labels)) is None:
                raise QuestionError(
                    f"{table.cell('date', 0)} and those under it have no evident order. Write "
                    "dates as 2024-12-31 or, if the rows are in order, add --column date=",
                    columns={"date": ""},
                )
            return ranks[index], "date"
    _check_unread_order(table)
    return np.zeros(len(table)), ""


def _check_unread_order(table: Table) -> None:
    """Ask about a column that seems to give the trials another order than their rows have."""
    keys = [table.person, *(pd.factorize(table.text(role))[0] for role in _PARTS)]
    for title in table.unused if "trial" not in table.scheme.columns else ():
        counts, cells = _COUNTS.fullmatch(folded(title)), table.columns[title]
        if counts or ("time" in folded(title) and ":" in cells[0]):
            index, labels = pd.factorize(cells)
            if (ranks := _evident_order(labels)) is None or _repeats(*keys, index).any():
                continue
            if (back := pd.Series(ranks[index]).groupby(keys).diff() < 0).any():
                raise QuestionError(
                    f"{table.cell(title, back)} is earlier than the row above. If that column has "
                    f"the trials' order, add {option('column', 'trial', title)}; if the rows are "
                    "in order, add --column trial=",
                    columns={"trial": title},
                )


def _evident_order(labels: Sequence[str]) -> Any:
    """Their ranks, if they are numbers, dates, or one word with numbers such as block10."""
    if not np.isnan(numbers := as_numbers(np.array(labels, object))).any():
        return numbers
    pieces = [re.split(r"(\d+)", label.casefold()) for label in labels]
    fields = [tuple(map(int, each[1::2])) for each in pieces]
    if len({tuple(each[::2]) for each in pieces}) == 1:
        varying = [n for n, values in enumerate(zip(*fields, strict=True)) if len(set(values)) > 1]
        wordy = all(re.search("[a-z]", word) for word in pieces[0][:-1:2])
        if len(varying) < 2 or wordy or all(re.match(r"\d{4}\D", label) for label in labels):
            return pd.factorize(pd.Series(fields), sort=True)[0]
    readings = []
    with warnings.catch_warnings(action="ignore"):  # pandas tells of the day coming first
        forms = {guess_datetime_format(labels[0], dayfirst=first) for first in (False, True)}
    if all(re.match(r"\d{4}-\d\d-\d\d", label) for label in labels):
        forms = {"ISO8601"}
    for form in forms - {None}:
        if (
            not (dates := pd.to_datetime(labels, format=form, errors="coerce", utc=True))
            .isna()
            .any()
        ):
            readings.append(pd.factorize(dates, sort=True)[0])
    return readings[0] if readings and (readings[0] == readings[-1]).all() else None


def _ranks(table: Table, role: str, needed: Flags, timed: str) -> Floats:
    """Sessions or blocks in their declared order, or else in one that is evident."""
    ranks = np.zeros(len(table))
    for title in table.places[role]:
        cells = pd.Series(table.columns[title]).replace("", None).groupby(table.person).ffill()
        cells = cells.groupby(table.person).bfill().fillna("").to_numpy(object)
        inner = _ranks_by(table, role, title, cells, needed, timed)
        ranks = ranks * (inner.max() + 1) + inner
    return ranks


def _ranks_by(table: Table, role: str, title: str, cells: Cells, needed: Flags, timed: str) -> Ints:
    codes, declared = each_cell(cells, code_of), table.scheme.codes.get(role)
    first = pd.DataFrame({"person": table.person, "code": codes})
    as_rows = first.groupby(["person", "code"], sort=False).ngroup().to_numpy()
    several = needed & (first.groupby("person")["code"].transform("nunique").to_numpy() > 1)
    if declared == (AS_ROWS,):
        return as_rows if timed else np.arange(len(table))
    if declared and title == table.places[role][-1]:
        if (odd := each_cell(codes, lambda code: code not in declared, bool)).any():
            raise Error(
                f"{table.cell(title, odd)}: {shown(cells[odd][0])} is not among the codes "
                f"{listed(declared)}. List every {role}, in order."
            )
        return each_cell(codes, declared.index, np.int64)
    ranks, dates = np.zeros(len(table)), table.text("date")
    stored = next((s.categories[title] for s in table.sheets if title in s.categories), ())
    orders: dict[tuple[str, ...], Any] = {}
    for rows in pd.Series(table.person)[several].groupby(table.person[several]).groups.values():
        found = None
        for source in cells[rows], dates[rows]:
            stamps = pd.Series(source).groupby(codes[rows], sort=False).transform("first")
            index, labels = pd.factorize(stamps.to_numpy())
            if (key := tuple(labels)) not in orders:
                orders[key] = _evident_order(labels)
                if (
                    orders[key] is None
                    and set(key) <= set(stored)
                    and list(stored) != sorted(stored)
                ):
                    orders[key] = np.array([*map(stored.index, key)])
            if orders[key] is not None and len(labels) == len(set(codes[rows])):
                found = orders[key][index]
                break
        by_rows = not timed and "session" not in table and len(set(table.origins[rows, 0])) == 1
        if found is None or (by_rows and (np.diff(found) < 0).any()):
            levels = [listed([code]) for code in dict.fromkeys(codes[several])][:40]
            likely = sorted(levels, key=lambda level: not _EARLY.match(level))
            raise QuestionError(
                f"{table.cell(title, rows[0])}: the order of the {role}s is not evident. Give it, "
                f"as in {option('codes', role, ','.join(likely))} or, if each person's rows are in "
                f"the order that they happened, say --codes {role}={AS_ROWS}",
                codes={role: [AS_ROWS]},
            )
        ranks[rows] = found
    return pd.factorize(ranks, sort=True)[0]


def _check_onsets(table: Table, keys: list[Any]) -> None:
    """A clock that goes back a few times may mean rows that were sorted, or runs end to end."""
    order = np.lexsort([*keys[-2::-1], table.person])
    same = (np.diff(np.column_stack([table.person, *keys[:-1]])[order], axis=0) == 0).all(axis=1)
    back = same & (np.diff(keys[-1][order]) < 0)
    if "@task" not in table.columns and 0 < back.sum() < same.sum() / 4:
        title = table.places["onset"][0]
        raise QuestionError(
            f"{table.cell('onset', order[1:][back][0])} goes back in time. If a new block starts "
            f"there, add --column block={RESTARTS}; if the rows are out of order, add "
            + option("column", "trial", title),
            columns={"block": RESTARTS},
        )


def _told_by(name: str, role: str, table: Table) -> str:
    """The option that adds a column to those which already tell a role."""
    return option("column", role, ",".join([name, *table.places.get(role, [])]))


def _in_two_files(table: Table, at: int) -> Error:
    return QuestionError(
        f"Participant {shown(table.people[table.person[at]])} of {table.source(at)} is in an "
        "earlier table too. If that is a copy, leave it out. If these are one person's sessions, "
        f"say so with {_told_by(FILE, 'session', table)}; if they are different people, with "
        f"{_told_by(FILE, 'participant', table)}",
        columns={"session": [FILE, *table.places.get("session", [])]},
    )


def _check_files(table: Table, keys: list[Any], timed: str) -> None:
    """Refuse a person in two files that nothing puts in order."""
    if len(table.sheets) > 1:
        when = np.column_stack([table.person, *(keys if timed in ("trial", "date") else keys[:-1])])
        pairs = pd.DataFrame(when).assign(sheet=table.origins[:, 0]).drop_duplicates()
        if (again := pairs.drop(columns="sheet").duplicated()).any():
            raise _in_two_files(table, again.idxmax())


def _repeated(table: Table, keys: list[Any]) -> Error:
    """The error for a trial number that comes twice, with whatever would tell the two apart."""
    frame = pd.DataFrame(np.column_stack([table.person, *keys]))
    at = int(np.argmax(frame.duplicated().to_numpy()))
    if not frame.assign(sheet=table.origins[:, 0]).duplicated().any():
        return _in_two_files(table, at)
    rows = table.person == table.person[at]
    start, frame = f"{table.cell('trial', at)}: trial {keys[-1][at]:g} comes twice.", frame[rows]
    others = {title: table.columns[title][rows] for title in table.unused}
    telling = [
        title
        for title, cells in others.items()
        if len(set(cells)) == frame.value_counts().max()
        and not frame.assign(t=cells).duplicated().any()
    ]
    if (np.diff(frame.to_numpy(), axis=0) == 0).all(axis=1).any():
        return Error(
            f"{start} Give one row per trial: remove any copy, or keep the rows of choices with "
            "--where COLUMN=VALUE. If a trial lies on several rows, add --join "
            + quoted(telling[0] if telling else "COLUMN")
        )
    for title, cells in others.items():
        if practice := practice_in(cells):
            start += f" To leave out the practice, add {option('where', f'{title}!', practice)}."
            break
    part, name = "session" if "block" in table else "block", telling[0] if telling else RESTARTS
    what = f"each value of {name!r}" if telling else "each fresh count"
    return QuestionError(
        f"{start} If {what} is another {part} of one person, say so with "
        f"{_told_by(name, part, table)}; if it is another person, with "
        + _told_by(name, "participant", table),
        columns={part: [name, *table.places.get(part, [])]},
    )


def _changes(table: Table, cells: Cells) -> Flags:
    codes = (
        pd.Series(each_cell(cells, code_of)).where(~is_blank(cells)).groupby(table.person).ffill()
    )
    index = pd.factorize(codes)[0]
    return np.append(
        False, (np.diff(index) != 0) & (index[:-1] >= 0) & (np.diff(table.person) == 0)
    )


def _mark_restarts(table: Table) -> None:
    restart, table.restarts = table.scheme.restart, np.zeros(len(table), bool)
    if restart is None:
        parts = [role for role in _PARTS[::-1] if _changes(table, table.text(role)).any()]
        if not (parts := parts or [title for title in table.unused if part_like(table, title)][:1]):
            return
        named = parts[0] in _PARTS
        answers = [f"--restart {quoted(p)} if it does in each{f' {p}' * named}" for p in parts]
        what = f"{parts[0]}s" if named else f"stretches, by {parts[0]!r},"
        raise QuestionError(
            f"{table.source(0)} has several {what} for one person. Say whether learning starts "
            f"afresh, as it does with new options: {', '.join(answers)}, or --restart never if it "
            "carries on, as over a rest.",
            restart=parts[0],
        )
    if folded(restart) == "never":
        return
    if (part := folded(restart)) in _PARTS and part not in table:
        raise Error(f"Learning cannot restart in each {part}: {table.no_column(part)}")
    for role in _PARTS[: 1 if part == "session" else 2]:
        if part in _PARTS and role in table and (blank := table.text(role) == "").any():
            raise Error(f"{table.cell(role, blank)} is blank. Fill it in on every row.")
        if part in _PARTS or role == "session":
            table.restarts |= _changes(table, table.text(role))
    if part not in _PARTS:
        title = table.column(restart, "to restart by (or give block, session or never)")
        numbers = as_numbers(table.columns[title])
        counter = np.append(False, (np.diff(numbers) < 0) & (np.diff(table.person) == 0))
        counts = np.nanmedian(np.append(np.diff(numbers), 0)) == 1
        table.restarts |= counter if counts else _changes(table, table.columns[title])
        table.settled.add(title)
    table.remarks.add(f"Learning starts afresh in each {restart}.")
