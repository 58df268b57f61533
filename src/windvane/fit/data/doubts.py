"""Signs in a table's unused columns that it would be misread. They go by shape, not by name."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.fit.data.coding import BLANK, BLANKS, FILE, Scheme, code_of, in_order, listed, option
from windvane.fit.data.sheets import folded
from windvane.fit.data.table import Table, each_cell, is_blank

_NAMES_PEOPLE = re.compile(r"[ps]?id|person|animal|rat|mouse|(participant|subj(ect)?)n.*")
_MAY_NAME_PEOPLE = re.compile(r".*id|.*(partic|subj|name).*")  # only to choose among several
_PRACTICE = re.compile(r"(prac(ti[cs]e)?|tutorial|demo|warm.?up)([^a-z].*)?")
_OFTEN = 0.1  # of the trials, for blanks that may stand for something
_SHORTEST = 2  # rows, in the usual stretch of one person
_KINDS = 4  # the most values by which a column can mark the rows of trials


def check(tables: Sequence[Table], scheme: Scheme, remark: Callable[[str, str], None]) -> None:
    """Refuse tables that seem to hold screens among their trials, or people who would merge."""
    nameless = [t for t in tables if "participant" not in (*t.places, *scheme.columns)]
    if (
        len(nameless) > 1
        and len({t.person for t in nameless}) == 1
        and "@task" not in tables[0].parts
    ):
        raise Error(
            f"{nameless[0].source} and {nameless[1].source} are named like one person's runs. If "
            f"each is another person, say so with --column participant={FILE}; if all are one "
            "person's, with --column participant="
        )
    for table in tables:
        screens, kept = _screens(table, remark)
        people = "" if "participant" in scheme.columns else _people(table, kept, tables)
        if screens or people:
            raise Error(f"{table.source} {' It also '.join(filter(None, [screens, people]))}")
        _remark_on_rows(table, remark)
    for role in dict.fromkeys(role for table in tables for role in table.places):
        if scheme.roles[role].required and role not in scheme.codes:
            _check_blanks(role, min(scheme.roles[role].sizes, default=0), tables, scheme)


def _check_blanks(role: str, needed: int, tables: Sequence[Table], scheme: Scheme) -> None:
    """Refuse a column that is a code short, and often blank in trials that lack nothing else.

    So programs write a response that was held back, or a reward that did not come.
    """
    tables = [table for table in tables if role in table.places]
    held = in_order(code for table in tables for code in table.held(role))
    if needed not in (2, 3) or len(held) != needed - 1:
        return
    alone, whole = [], 0
    for table in tables:
        blanks = table.blanks()
        rest = ~np.any([np.zeros_like(own := blanks.pop(role)), *blanks.values()], axis=0)
        cells, whole = table.cells[table.places[role][0]], whole + rest.sum()
        alone += [(table, at, code_of(cells[at])) for at in np.flatnonzero(own & rest)]
    if len(alone) > max(_OFTEN * whole, 2):
        (table, at, first), spelt = alone[0], {code for *_, code in alone}
        codes = [*held[:-1], first if first and len(spelt) == 1 else BLANK, held[-1]]
        raise Error(
            f"{table.cell(role, table.rows[at])} is {first or 'blank'}, as in {len(alone):,} "
            f"trials, and the others hold only {listed(held)}. If that is a code too, declare "
            f"them, {scheme.roles[role].order}: {option('codes', role, listed(codes))}. If those "
            f"trials were missed, declare the {needed} true codes in the same way."
        )


def _remark_on_rows(table: Table, remark: Callable[[str, str], None]) -> None:
    """Point out practice, and rows with no choice that a count of the trials passes over."""
    columns = {table.header[at]: table.cells[at] for at in table.unused if at not in table.settled}
    columns.pop("", None)
    for name, cells in columns.items():
        if practice := practice_in(cells):
            advice = option("where", f"{name}!", practice)
            remark(f"Rows whose {name!r} is {practice} are fitted too, unless you add {advice}", "")
    empty = table.incomplete()
    for name, cells in columns.items() if empty.any() else ():
        if (blank := is_blank(cells)).any() and empty[blank].all() and _counts(cells[~blank]):
            advice = option("where", f"{name}!", listed(in_order(map(code_of, cells[blank]))))
            text = f"Rows with no {name!r} count as missed trials."
            remark(f"{text} If they are other screens, add {advice}", "")
            break


def practice_in(cells: Any) -> str:
    """Those of a column's few values that name a practice run, with commas, unless all do."""
    values = pd.unique(cells)
    named = [v for v in values if _PRACTICE.fullmatch(v.casefold())] if len(values) < 20 else []
    return ",".join(named) if len(named) < len(values) else ""


def _counts(cells: Any) -> bool:
    """Whether a column goes up by 1 in each row, but for where it starts again."""
    numbers = _numbers(cells)
    ups = np.diff(numbers) == 1
    return bool(ups.sum() > len(ups) / 2 and (numbers[1:][~ups] == numbers[0]).all())


def _numbers(cells: Any) -> Any:
    return each_cell(
        cells, lambda c: code if isinstance(code := code_of(c), float) else np.nan, float
    )


def _screens(table: Table, remark: Callable[[str, str], None]) -> tuple[str, Any]:
    """Any doubt that each row is a trial, and the rows that look as if they are."""
    empty = table.incomplete()
    best: tuple[Any, ...] = ()
    for place in table.unused if empty.any() and not empty.all() else ():
        cells = table.cells[place]
        kinds = list(pd.unique(cells[~empty]))
        words = all(isinstance(code_of(k), str) and code_of(k) not in BLANKS for k in kinds)
        if place in table.settled or len(kinds) > _KINDS or any("," in kind for kind in kinds):
            continue
        kept = np.isin(cells, kinds)
        if not kept.all() and (words or kept.mean() < 2 / 3) and not is_blank(cells[kept]).any():
            named = not is_blank(cells[~kept]).all()
            if named or len(kinds) == 1:  # else it is but blank where there was no response
                best = max(best, ((named, words, -len(kinds), -kept.sum(), place), kinds, kept))
    if not best:
        if empty.sum() > max(len(empty) / 3, _KINDS):
            many = (
                "Over a third of the rows count as missed. If they are other screens, use --where"
            )
            remark(many, table.person)
        return "", np.ones(len(empty), bool)
    (named, *_, place), kinds, kept = best
    name, others = table.header[place], list(pd.unique(table.cells[place][~kept]))
    advice = option("where", name, ",".join(kinds))
    # Truly missed trials may have a mark of their own too, but they are few and scattered.
    if kept.mean() > 3 / 4 and kept[0] and not (empty & kept).any():
        if named:
            text = f"Rows whose {name!r} is {others[0][:30]!r} count as missed trials."
            remark(f"{text} If they are other screens, add {advice}", "")
        return "", np.ones(len(empty), bool)
    return (
        f"has {(~kept).sum():,} rows with no choice or outcome, which {name!r} sets apart, such as "
        f"row {table.rows[~kept][0]}. If they are other screens, keep the trials with {advice} "
        "(if they are missed trials, list their values there too)."
    ), kept


def _people(table: Table, kept: Any, tables: Sequence[Table]) -> str:
    """Any doubt that the table's people are told apart."""
    known = "participant" in table.places
    suspects = []
    for place in table.unused:
        cells, name = table.cells[place][kept], folded(table.header[place])
        if known:
            divides = _divides_further(table.decoded("participant")[kept], cells, table)
        else:
            few = 1 < len(set(cells) - {""}) < (cells != "").sum()
            divides = (few and bool(_NAMES_PEOPLE.fullmatch(name))) or (
                _divides(cells) and not _is_of_the_task(table, place, tables)
            )
        if divides and table.header[place]:
            likely = bool(_MAY_NAME_PEOPLE.fullmatch(name) or _NAMES_PEOPLE.fullmatch(name))
            suspects.append((likely, len(set(cells) - {""}), -place))
    if not suspects:
        return ""
    (_, values, place), *others = sorted(suspects, reverse=True)
    name = table.header[-place]
    also = ", ".join(repr(table.header[-other]) for *_, other in others[:4])
    if known:
        own = table.header[table.places["participant"][0]]
        return (
            f"has the same {own!r} in separate stretches of rows, which differ in {name!r}. If "
            "those are different people, say so with "
            f"{option('column', 'participant', f'{name},{own}')}; if they are one person's "
            f"sessions, with {option('column', 'session', name)}"
        )
    return (
        f"has {values:,} values of {name!r}{f' (and is divided by {also} too)' * bool(also)}. If "
        f"they are people, say so with {option('column', 'participant', name)}; if the table is "
        "one person's, with --column participant="
    )


def _divides(cells: Any) -> bool:
    """Whether values come in one stretch each, or strictly in turn, as people's names would."""
    if not len(cells) or not cells[0]:
        return False
    index, values = pd.factorize(pd.Series(cells).where(cells != "").ffill())
    codes = [code_of(value) for value in values]
    if len(values) < 2 or any(isinstance(code, float) and 0 < abs(code) < 1 for code in codes):
        return False
    if (np.diff(index) >= 0).all():
        lengths = np.bincount(index)
        return bool(np.median(lengths) >= _SHORTEST)
    coded = all(isinstance(code, str) and re.search(r"\d", code) for code in codes)
    return (
        coded
        and len(index) >= 2 * len(values)
        and (index == np.arange(len(index)) % len(values)).all()
    )


def _is_of_the_task(table: Table, place: int, tables: Sequence[Table]) -> bool:
    """Whether a column only describes the blocks, or has just the same values in the next file."""
    name, cells = table.header[place], table.cells[place]
    if _MAY_NAME_PEOPLE.fullmatch(folded(name)):
        return False
    if "block" in table.places:
        blocks = table.decoded("block")
        if len(set(zip(blocks, cells, strict=True))) == len(set(blocks)):
            return True
    other = next((each for each in tables if each.person != table.person), table)
    return (
        other is not table
        and name in other.header
        and set(cells) == set(other.cells[other.header.index(name)])
    )


def _divides_further(people: Any, cells: Any, table: Table) -> bool:
    """Whether people come back later with another value, as when two groups both count from 1."""
    if {"session", "block", "trial"} & table.places.keys() or not len(people):
        return False
    starts = np.flatnonzero([True, *(people[1:] != people[:-1])])
    changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
    stretches = set(zip(people[starts], cells[starts], strict=True))
    again = len(set(people)) < len(stretches) == len(starts) <= len(people) / _SHORTEST
    return again and bool(np.isin(changes, starts).all())


def counter_starts_again(cells: Any) -> bool:
    """Whether a column counts up from some number, and goes back to it."""
    numbers = _numbers(cells)
    steps = np.diff(numbers)
    back = steps < 0
    return bool(
        0 < back.sum() <= len(steps) / 3
        and (numbers[1:][back] == numbers[0]).all()
        and (steps[~back] == steps[0]).all() and steps[0] > 0
    )  # fmt: skip
