"""Columns whose codes the data themselves settle: options, offers and stimuli."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, shown
from windvane.fit.data.coding import BLANKS, Code, code_of, in_order, listed, option, quoted
from windvane.fit.data.people import Person

MAX_OPTIONS, MAX_STIMULI = 256, 256
_RARE = 0.2  # of an even share of the choices
_STREAK = 7  # choices of one option that all pay the same, which chance might bring
_LISTED = re.compile(r"[^\s,;|/+\[\](){}'\"]+")


def positions(labels: Any, codes: Sequence[Code]) -> Any:
    """Where each label comes among the codes, with NaN for one that does not."""
    places = {code: place for place, code in enumerate(codes)}
    return np.array([places.get(label, np.nan) for label in labels], float)


def first_with(people: Sequence[Person], role: str, code: Code) -> str:
    """The place of a cell that holds a code."""
    return next(p.cell(role, found) for p in people if (found := p.columns[role] == code).any())


def options_of(
    people: Sequence[Person], amounts: Sequence[Any], offers: Sequence[Any]
) -> list[Code]:
    """The codes of the options, in order, unless one of them may well mark a missed trial."""
    chosen = np.concatenate([person.columns["choice"] for person in people])
    amount = np.concatenate(amounts)
    made = pd.notna(chosen) & ~np.isnan(amount)
    counts = Counter(chosen[made])
    offered = {code for own in np.concatenate(offers)[made] for code in own or ()}
    codes = in_order([*counts, *offered])
    if not 1 < len(codes) <= MAX_OPTIONS:
        raise Error(
            f"{people[0].cell('choice', 0)} and those under it hold {len(codes):,} codes, "
            f"but there must be from 2 to {MAX_OPTIONS} options. Name the right column with "
            "--column choice=NAME, or list the options with --codes choice=A,B"
        )
    paid = pd.Series(amount[made]).groupby(positions(chosen[made], codes)).nunique()
    constant = [codes[int(at)] for at in paid.index[paid == 1]]
    for code in [code for code in codes if code not in offered] if len(codes) > 2 else ():
        rest = [other for other in codes if other != code]
        rare = counts[code] < _RARE * made.sum() / len(codes)
        idle = code in constant and counts[code] > (1 if rare else _STREAK)
        alone = rare or (len(constant) == 1 and code in (codes[0], codes[-1]))
        apart = _in_a_row(rest) and not _in_a_row(codes)
        if (idle and alone) or (rare and isinstance(code, str)) or apart:
            raise Error(
                f"{first_with(people, 'choice', code)}: {listed([code])} is unlike the other "
                f"choices, {listed(rest)}. If it marks a missed trial, say so with --missing "
                f"{quoted([code])}; if it is a slip, mend it; if not, list all the options, as in "
                + option("codes", "choice", listed(codes))
            )
    return codes


def _in_a_row(codes: Sequence[Code]) -> bool:
    """Whether the codes count up from 0 or 1."""
    numbers = [code for code in codes if isinstance(code, float) and code.is_integer()]
    whole = len(numbers) == len(codes)
    return whole and numbers[0] in (0, 1) and numbers[-1] - numbers[0] < len(codes)


def listed_offers(columns: Sequence[Any], declared: Sequence[Code], chosen: Any = ()) -> list[Any]:
    """For each person's column, a list of codes for each row, or None for all.

    A cell lists options, as in "0 2" or "A,B". Several columns name one each, or are a flag for
    each of the options, which are those `declared`, or else those `chosen`.
    """
    lists = {text: _offer(text, declared) for text in set(np.concatenate(columns))}
    codes, given = list(declared) or in_order(chosen), [own for own in lists.values() if own]
    if all(len(own) == len(codes) and set(own) <= {0, 1} for own in given) and (
        set(codes) != {0, 1} or any(len(set(own)) == 1 for own in given)
    ):
        lists = {text: own and list(itertools.compress(codes, own)) for text, own in lists.items()}
    return [np.fromiter(map(lists.get, cells), object, len(cells)) for cells in columns]


def _offer(text: str, declared: Sequence[Code]) -> list[Code] | None:
    whole = [code_of(part) for part in text.split(",")]
    codes = whole if set(whole) <= set(declared) else map(code_of, _LISTED.findall(text))
    return [code for code in codes if code not in BLANKS] or None


def offered(
    person: Person, offers: Any, codes: Sequence[Code], choice: Any, made: Any,
    roles: tuple[str, str] = ("available", "choice"),
) -> Any:  # fmt: skip
    """Flags `[trial, option]`."""
    available, place = np.ones((len(person), len(codes)), bool), {c: i for i, c in enumerate(codes)}
    for row in np.flatnonzero(made):
        if (own := offers[row]) is None:
            continue
        if odd := [code for code in own if code not in place]:
            raise Error(
                f"{person.cell(roles[0], row)}: {shown(listed(odd[:1]))} is not among the "
                f"options {listed(codes)}. List those on offer by their codes, with spaces between."
            )
        available[row] = False
        available[row, [place[code] for code in own]] = True
        if not available[row, int(choice[row])]:
            raise Error(
                f"{person.cell(roles[1], row)}: {listed([codes[int(choice[row])]])} was chosen, "
                f"but only {listed(own)} were on offer. Both must name options, not sides."
            )
    return available


def number_stimuli(person: Person, labels: Any, made: Any, kinds: Any = None) -> Any:
    """Number a person's stimuli from 0, afresh after each restart, so that models stay small.

    With `kinds[trial]` of 0 or 1, those get the even and the odd numbers.
    """
    if kinds is None and len(set(labels[made])) < 2:
        return np.zeros(len(person), np.int64)
    run = np.zeros(len(person)) if person.restarts is None else person.restarts.cumsum()
    kind = np.zeros(len(person), int) if kinds is None else kinds
    table = pd.DataFrame({"run": run, "kind": kind, "label": pd.factorize(labels, sort=False)[0]})[
        made
    ]
    distinct = table.drop_duplicates()
    distinct = distinct.assign(number=distinct.groupby(["run", "kind"]).cumcount())
    numbers = np.zeros(len(person), np.int64)
    numbers[made] = table.merge(distinct, how="left")["number"]
    numbers = numbers if kinds is None else np.where(made, 2 * numbers + kind, 0).astype(np.int64)
    if numbers.max(initial=0) >= MAX_STIMULI or len(distinct) > max(len(table) / 2, 20):
        raise Error(
            f"{person.cell('stimulus', 0)} and those under it hold {len(distinct):,} stimuli in "
            f"{len(table):,} trials of {shown(person.name)}. Each is learned about on its own, and "
            f"at most {MAX_STIMULI} between restarts. If all share their options, leave the column "
            "unread with --column stimulus="
        )
    return numbers
