"""The options of one choice: which there are, which were on offer, and which was taken."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats, Ints
from windvane.errors import Error, shown
from windvane.experiment.coding import (
    BLANKS,
    Cells,
    Code,
    QuestionError,
    code_of,
    each_cell,
    folded,
    in_order,
    is_blank,
    listed,
    option,
    quoted,
)
from windvane.experiment.table import Table
from windvane.experiment.trials import Flags

MAX_OPTIONS, MAX_STIMULI, _LARGEST_STIMULUS = 256, 256, 4095
_RARE = 0.2  # of an even share of the choices
_STREAK = 7  # choices of one option that all pay the same, which chance might bring
_LISTED = re.compile(r"[^\s,;|/+\[\](){}'\"]+")


def positions(labels: Cells, codes: Sequence[Code]) -> Floats:
    """Where each label comes among the codes, with NaN for one that does not."""
    places = {code: place for place, code in enumerate(codes)}
    return each_cell(labels, lambda label: places.get(label, np.nan), float)


def labels_of(codes: Sequence[Code]) -> tuple[str, ...]:
    """Codes as labels, which dotted names can hold."""
    return tuple(listed([code]).replace(".", "_") for code in codes)


def choices_in(table: Table) -> Cells:
    """The code of the option that was taken, or None. A `side` is a position among the offers."""
    if "side" not in table:
        return table.decoded("choice")
    if "available" not in table:
        raise Error(
            "A side is a position among the offers. Name those: --column available=LEFT,RIGHT"
        )
    titles, held = table.places["available"], table.held("side")
    offers = each_cell(table.text("available"), lambda text: _offer(text, (), len(titles) > 1))
    width = max(len(each or ()) for each in offers)
    usual = [[*range(width)], [*range(1, width + 1)], [code_of(folded(title)) for title in titles]]
    fitting = [codes for codes in usual if set(held) <= set(codes)]
    if not (codes := table.codes("side") or (len(fitting) == 1 and fitting[0])):
        likely = fitting[0] if fitting else held
        raise QuestionError(
            f"{table.cell('side', 0)} and those under it hold {listed(held[:20])}. Give the codes "
            f"of {', '.join(titles)}, in that order: {option('codes', 'side', listed(likely))}",
            codes={"side": likely},
        )
    sides, chosen = positions(table.decoded("side"), codes), np.full(len(table), None, object)
    for row in np.flatnonzero(~np.isnan(sides)):
        offer, side = offers[row] or (), int(sides[row])
        if side >= len(offer) or offer[side] in BLANKS:
            raise Error(
                f"{table.cell('side', row)} names a side on which nothing was offered. Mend it."
            )
        chosen[row] = offer[side]
    return chosen


def options_of(table: Table, chosen: Cells, amounts: Floats | None, offers: Any) -> list[Code]:
    """The codes of the options, in order, unless one of them may well mark a missed trial."""
    made = pd.notna(chosen) & ~table.flags("missed") & ~np.asarray(table.marked)
    counts = pd.Series(chosen[made]).value_counts()
    offered = {code for offer in {*offers[made]} for code in offer or ()}
    codes, role = in_order([*counts.index, *offered]), "side" if "side" in table else "choice"
    if not 1 < len(codes) <= MAX_OPTIONS:
        raise Error(
            f"{table.cell(role, 0)} and those under it hold {len(codes):,} codes, but there must "
            f"be from 2 to {MAX_OPTIONS} options. Name the right column with --column choice=NAME, "
            "or list the options with --codes choice=A,B"
        )
    paid = np.zeros(len(table)) if amounts is None else np.nan_to_num(amounts)
    unpaid = [code for code in counts.index if not paid[made & (chosen == code)].any()]
    for code in [code for code in codes if code not in offered] if len(codes) > 2 else ():
        rest = [other for other in codes if other != code]
        share = counts[code] * len(codes) / made.sum()
        rare = share < _RARE
        idle = code == 0 and unpaid == [code] and counts[code] > (1 if rare else _STREAK)
        apart = (rare and isinstance(code, str)) or (_in_a_row(rest) and not _in_a_row(codes))
        takers = len(set(table.person[made & (chosen == code)])) if rare else len(table.people)
        stray = share < _RARE / 2 and 2 * takers <= len(table.people)
        if idle or apart or stray:
            raise QuestionError(
                f"{table.cell(role, chosen == code)}: {listed([code])} is unlike the other "
                f"choices, {listed(rest)}. If it marks a missed trial, say so with --missing "
                f"{quoted(listed([code]))}; if it is a slip, mend it; if not, list all the "
                f"options, as in {option('codes', 'choice', listed(codes))}",
                missing=[code],
            )
    return codes


def _in_a_row(codes: Sequence[Code]) -> bool:
    """Whether the codes count up from 0 or 1."""
    numbers = [code for code in codes if isinstance(code, float) and code.is_integer()]
    whole = len(numbers) == len(codes)
    return whole and numbers[0] in (0, 1) and numbers[-1] - numbers[0] < len(codes)


def listed_offers(
    cells: Cells, declared: Sequence[Code], chosen: Any = (), flags: bool = True
) -> Any:
    """For each row a tuple of codes, or None for all.

    A cell lists options, as in "0 2" or "A,B". Several columns name one each or, if `flags` allows,
    are a flag for each of the options, which are those `declared`, or else those `chosen`.
    """
    lists = {text: _offer(text, declared or in_order(chosen)) for text in pd.unique(cells)}
    codes, given = list(declared) or in_order(chosen), [each for each in lists.values() if each]
    if flags and all(len(each) == len(codes) and set(each) <= {0, 1} for each in given) and (
        set(codes) != {0, 1} or any(len(set(each)) == 1 for each in given)
    ):  # fmt: skip
        lists = {
            text: each and tuple(itertools.compress(codes, each)) for text, each in lists.items()
        }
    return each_cell(cells, lists.get)


def _offer(text: str, known: Sequence[Code], by_place: bool = False) -> tuple[Code, ...] | None:
    whole = [code_of(part) for part in text.split(",")]
    if by_place:
        return tuple(whole)
    codes = whole if set(whole) - BLANKS <= set(known) else map(code_of, _LISTED.findall(text))
    return tuple(code for code in codes if code not in BLANKS) or None


def offered(
    table: Table, offers: Any, codes: Sequence[Code], choice: Floats, made: Flags,
    roles: tuple[str, str] = ("available", "choice"),
) -> Flags:  # fmt: skip
    """`[trial, option]`."""
    index, distinct = pd.factorize(np.where(made, offers, None), use_na_sentinel=False)
    lists = [offer if isinstance(offer, tuple) else codes for offer in distinct]
    for number, offer in enumerate(lists):
        if odd := [code for code in offer if code not in codes]:
            raise Error(
                f"{table.cell(roles[0], index == number)}: {shown(listed(odd[:1]))} is not among "
                f"the options {listed(codes)}. List those on offer by their codes, with spaces "
                "between."
            )
    available = np.array([[code in offer for code in codes] for offer in lists])[index]
    taken = np.nan_to_num(choice).astype(int)
    if (wrong := made & ~available[np.arange(len(table)), taken]).any():
        raise Error(
            f"{table.cell(roles[1], wrong)}: {listed([codes[taken[wrong][0]]])} was chosen, but "
            f"only {listed(offers[wrong][0])} were on offer. If that column holds a position "
            f"among the offers, say {option('column', 'side', table.places[roles[1]][0])}"
        )
    return available


def stimuli_of(
    table: Table, made: Flags, kinds: Ints | None = None, *, few: bool = True
) -> tuple[Ints, Ints]:
    """Each trial's stimulus by a number that holds across restarts, and by one that is small.

    The first is a whole-number code itself, or else its place among the declared codes or the
    person's own. The second counts from 0 after each restart, so that models stay small. With
    `kinds[trial]` of 0 or 1, those get the even and the odd numbers of both.
    """
    if "stimulus" not in table:
        return np.zeros(len(table), np.int64), np.zeros(len(table), np.int64)
    cells = table.text("stimulus")
    if (blank := made & is_blank(cells) & (each_cell(cells, code_of) != "none")).any():
        raise Error(f"{table.cell('stimulus', blank)} is blank. Fill it in for every choice.")
    labels, declared = each_cell(cells, code_of)[made], table.codes("stimulus")
    if (odd := np.isnan(rank := positions(labels, declared or in_order(labels)))).any():
        at = table.cell("stimulus", np.flatnonzero(made)[odd][0])
        raise Error(
            f"{at}: {shown(labels[odd][0])} is not among the codes {listed(declared or ())}."
        )
    kind = np.zeros(len(table), np.int64) if kinds is None else kinds
    frame = pd.DataFrame({"person": table.person, "run": table.runs, "kind": kind})[made].assign(
        rank=rank
    )
    number = frame.groupby(["person", "kind"])["rank"].rank(method="dense").to_numpy() - 1
    whole = each_cell(
        labels, lambda c: isinstance(c, float) and c % 1 == 0 and 0 <= c <= _LARGEST_STIMULUS, bool
    )
    if declared or (kinds is None and whole.all()):
        number = rank if declared else labels
    distinct = frame.drop_duplicates()
    distinct = distinct.assign(slot=distinct.groupby(["run", "kind"]).cumcount())
    found = np.zeros((2, len(table)), np.int64)
    found[:, made] = number, frame.merge(distinct, how="left")["slot"]
    found = found if kinds is None else (2 * found + kind) * made
    sizes, trials = (
        np.bincount(each["person"], minlength=len(table.people)) for each in (distinct, frame)
    )
    many = (sizes > np.maximum(trials / 2, 20))[table.person] | (found[1] >= MAX_STIMULI)
    if few and many.any():
        person = table.person[many][0]
        raise QuestionError(
            f"{table.cell('stimulus', many)} and those under it hold {sizes[person]:,} stimuli in "
            f"{trials[person]:,} trials of {shown(table.people[person])}. Each is learned about "
            f"on its own, and at most {MAX_STIMULI} between restarts. If all share their options, "
            "leave the column unread with --column stimulus=",
            columns={"stimulus": ""},
        )
    return found[0], found[1]
