"""Signs that a table would be misread. None of them decides anything: each leads to a question."""

import re

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.experiment.assembling import BY_FILE
from windvane.experiment.coding import (
    BLANK,
    BLANKS,
    Cells,
    QuestionError,
    as_numbers,
    code_of,
    folded,
    is_blank,
    listed,
    option,
    quoted,
)
from windvane.experiment.roles import FILE, PEOPLE
from windvane.experiment.table import Table
from windvane.experiment.trials import Flags

_NAMES_PEOPLE = re.compile(r"[ps]?id|person|animal|rat|mouse|(participant|subj(ect)?)n.*")
MAY_NAME_PEOPLE = re.compile(r".*id|.*(partic|subj|name).*|person|animal|rat|mouse|sub|code")
_NAMES_PARTS = re.compile(r"(game|episode|day|visit|wave|run|.*block.*|.*sess.*)(n[a-z]*|i[a-z]*)?")
_PRACTICE = re.compile(r"(prac(ti[cs]e)?|tutorial|demo|warm.?up)([^a-z].*)?")
_OFTEN = 0.1  # of the trials, for blanks that may stand for something
_SHORTEST = 2  # rows, in the usual stretch of one person
_KINDS = 4  # the most values by which a column can mark the rows of trials


def check(table: Table) -> None:
    """Ask about screens or practice among the trials, people who would merge, and blanks."""
    _check_whole(table)
    _check_screens(table)
    if "participant" not in table.scheme.columns:
        _check_named(table) if "participant" in table else _check_nameless(table)
    for title in table.unused:
        if practice := practice_in(cells := table.columns[title]):
            raise QuestionError(
                f"{table.cell(title, np.isin(cells, practice.split(',')))} marks practice. Leave "
                f"it out with {option('where', f'{title}!', practice)} or, to fit it too, give "
                + option("where", title, ",".join(cell or BLANK for cell in pd.unique(cells))),
                where={f"{title}!": practice},
            )
    for role in table.required():
        if role not in table.scheme.codes:
            _check_blanks(table, role)
    if "scored" not in table.scheme.codes and table.held("scored") == [1]:
        blank = table.blank("scored") & ~table.incomplete()
        if blank.any():
            raise QuestionError(
                f"{table.cell('scored', blank)} is blank. If such trials are not to be scored, add "
                f"--codes scored={BLANK},1; if they are, add --column scored=",
                codes={"scored": [BLANK, 1]},
            )


def _check_whole(table: Table) -> None:
    """Refuse a table in which responses and their outcomes are never on one row."""
    responded = ~table.incomplete()
    needed = dict.fromkeys([*table.required(), *{"outcome"} & table.places.keys()])
    apart = [r for r in needed if table.blank(r)[responded].all()]
    if responded.any() and not apart:
        return
    late = ~table.blank(apart[0]) if responded.any() else table.blank(table.required()[0])
    early = responded if responded.any() else ~late
    telling = [
        title
        for title, cells in ((title, table.columns[title]) for title in table.unused)
        if late.any() and len(set(cells)) <= 2 * _KINDS and not {*cells[early]} & {*cells[late]}
    ]
    what = f"a response and its {apart[0]}" if responded.any() else "a whole response"
    text = (
        f"No row of {table.source(0)} has {what}. Either the wrong columns are named, or a trial "
        "lies on several rows: then add --join"
    )
    if telling and not table.scheme.join:
        raise QuestionError(f"{text} {quoted(telling[0])}", join=telling[0])
    raise Error(f"{text} and the column that tells them apart.")


def _check_blanks(table: Table, role: str) -> None:
    """Ask about a column that is a code short, and often blank in trials that lack nothing else.

    So programs write a response that was held back, or a reward that did not come.
    """
    needed, held = min(table.scheme.roles[role].sizes, default=0), table.held(role)
    if needed not in (2, 3) or len(held) != needed - 1:
        return
    others = [table.blank(other) for other in table.required() if other != role]
    rest = ~np.any([np.zeros(len(table), bool), *others], axis=0)
    if (alone := table.blank(role) & rest).sum() > max(_OFTEN * rest.sum(), 2):
        spelt = set(map(code_of, table.text(role)[alone]))
        first = code_of(table.text(role)[alone][0])
        codes = [*held[:-1], first if first and len(spelt) == 1 else BLANK, held[-1]]
        raise QuestionError(
            f"{table.cell(role, alone)} is {first or 'blank'}, as in {alone.sum():,} trials, and "
            f"the others hold only {listed(held)}. If that is a code too, declare them, "
            f"{table.scheme.roles[role].order}: {option('codes', role, listed(codes))}. If there "
            f"was truly none in those trials, declare the {needed} true codes in the same way.",
            codes={role: codes},
        )


def practice_in(cells: Cells) -> str:
    """Those of a column's few values that name a practice run, with commas, unless all do."""
    values = pd.unique(cells)
    named = [v for v in values if _PRACTICE.fullmatch(v.casefold())] if len(values) < 20 else []
    return ",".join(named) if len(named) < len(values) else ""


def part_like(table: Table, title: str) -> bool:
    """Whether a column looks like blocks by another name, or like a count that starts again."""
    index, within = pd.factorize(table.columns[title])[0], np.diff(table.person) == 0
    changes, numbers = within & (np.diff(index) != 0), as_numbers(table.columns[title])
    steps, people = np.diff(numbers), len(table.people)
    if 0 < changes.sum() <= within.sum() / 3:
        counts_up = (steps[changes] == 1).all() and changes.sum() >= 2 * people
        return bool(counts_up or _NAMES_PARTS.fullmatch(folded(title)))
    back = within & (steps < 0)
    return bool(
        0 < back.sum() <= within.sum() / 3
        and (numbers[1:][back] == numbers[0]).all()
        and (steps[within & ~back] == 1).all()
    )


def _check_screens(table: Table) -> None:
    """Ask about rows without a response that some column sets apart."""
    empty = table.incomplete()
    best: tuple[tuple[bool, bool, int, int], str, list[str], Flags] | None = None
    for title in table.unused if empty.any() else ():
        cells = table.columns[title]
        kinds = list(pd.unique(cells[~empty]))
        if len(kinds) > _KINDS or any("," in kind for kind in kinds):
            continue
        words = all(isinstance(code_of(k), str) and code_of(k) not in BLANKS for k in kinds)
        kept = np.isin(cells, kinds)
        if not kept.all() and (words or kept.mean() < 2 / 3) and not is_blank(cells[kept]).any():
            named = not is_blank(cells[~kept]).all()
            rating = named, words, -len(kinds), -kept.sum()
            if (named or len(kinds) == 1) and not (best and best[0] > rating):
                best = rating, title, kinds, kept  # a column that is only blank there tells little
    if not best:
        for title in table.unused if empty.any() else ():
            blank, numbers = is_blank(table.columns[title]), as_numbers(table.columns[title])
            if blank.any() and empty[blank].all() and np.mean(np.diff(numbers[~blank]) == 1) > 0.8:
                table.remarks.add(
                    f"Rows with no {title!r} count as missed trials. If they are other screens, "
                    f"add {option('where', f'{title}!', BLANK)}"
                )
        return
    (named, *_), title, kinds, kept = best
    advice = option("where", title, ",".join(kinds))
    # Truly missed trials may have a mark of their own too, but they are few and scattered.
    if kept.mean() > 3 / 4 and kept[0] and not (empty & kept).any():
        if named:
            mark = table.columns[title][~kept][0][:30]
            text = f"Rows whose {title!r} is {mark!r} count as missed trials."
            table.remarks.add(f"{text} If they are other screens, add {advice}")
        return
    raise QuestionError(
        f"{table.source(~kept)} has {(~kept).sum():,} rows with no response, which {title!r} sets "
        f"apart, such as row {table.origins[~kept][0, 1]}. If they are other screens, keep the "
        f"trials with {advice} (if they are missed trials, list their values there too).",
        where={title: kinds},
    )


def _check_named(table: Table) -> None:
    """Ask if another column names the people otherwise, or if one name seems to be two people's."""
    names, (known, *_) = table.text("participant"), table.places["participant"]
    starts = np.flatnonzero([True, *(names[1:] != names[:-1])])
    for title in table.unused:
        cells = table.columns[title]
        if folded(title) in map(folded, PEOPLE) and len(set(zip(names, cells, strict=True))) > len(
            set(names)
        ):
            raise QuestionError(
                f"{table.source(0)} has both {known!r} and {title!r}, which differ. Say which "
                f"names the people: {option('column', 'participant', title)} or "
                + option("column", "participant", known),
                columns={"participant": title},
            )
        if {"session", "block", "trial", "onset", "date"} & table.places.keys():
            continue
        stretches = set(zip(names[starts], cells[starts], strict=True))
        again = len(set(names[starts])) < len(stretches) == len(starts) <= len(names) / _SHORTEST
        if again and np.isin(np.flatnonzero(cells[1:] != cells[:-1]) + 1, starts).all():
            raise QuestionError(
                f"{table.source(0)} has the same {known!r} in separate stretches of rows, which "
                f"differ in {title!r}. If those are different people, say so with "
                f"{option('column', 'participant', f'{title},{known}')}; if they are one person's "
                f"sessions, with {option('column', 'session', title)}",
                columns={"participant": [title, known]},
            )


def _check_nameless(table: Table) -> None:
    """Ask unless each file is evidently one person's."""
    files = list(pd.Series(table.origins[:, 0]).groupby(table.origins[:, 0]).indices.values())
    names = table.columns[BY_FILE]
    if len(files) > 1 and len(set(names)) == 1 and "@task" not in table.columns:
        raise QuestionError(
            f"{table.source(0)} and {table.source(files[1][0])} are named like one person's runs. "
            f"If each is another person, say so with --column participant={FILE}; if all are one "
            "person's, with --column participant=",
            columns={"participant": FILE},
        )
    for title in (title for title in table.unused if _NAMES_PEOPLE.fullmatch(folded(title))):
        pairs = set(zip(names, table.columns[title], strict=True))
        if 1 < len(set(table.columns[title])) < len(pairs) == len(set(names)):
            raise QuestionError(
                f"Several files have the same {title!r}. If that names the people, add "
                f"{option('column', 'participant', title)}; if each file is another person's, add "
                "--column participant=",
                columns={"participant": title},
            )
    for rows in files:
        other = next((each for each in files if names[each[0]] != names[rows[0]]), None)
        suspects = []
        for title in table.unused:
            cells, name = table.columns[title][rows], folded(title)
            likely, values = bool(MAY_NAME_PEOPLE.fullmatch(name)), set(cells) - {""}
            if not 1 < len(values) < (cells != "").sum() and not (cells == "").any():
                continue
            blocks = table.text("block")[rows] if "block" in table else None
            of_blocks = blocks is not None and len(set(zip(blocks, cells, strict=True))) == len(
                set(blocks)
            )
            of_task = not likely and (
                of_blocks or (other is not None and set(cells) == set(table.columns[title][other]))
            )
            if (_NAMES_PEOPLE.fullmatch(name) and 1 < len(values) < (cells != "").sum()) or (
                not of_task and _divides(cells)
            ):
                suspects.append((likely, len(values), title))
        if suspects:
            (_, count, title), *others = sorted(suspects, key=lambda each: each[:2], reverse=True)
            also = ", ".join(repr(each) for *_, each in others[:4])
            raise QuestionError(
                f"{table.source(rows[0])} has {count:,} values of "
                f"{title!r}{f' (and is divided by {also} too)' * bool(also)}. If they are people, "
                f"say so with {option('column', 'participant', title)}; if the table is one "
                "person's, with --column participant=",
                columns={"participant": title},
            )


def _divides(cells: Cells) -> bool:
    """Whether values come in one stretch each, or strictly in turn, as people's names would."""
    if not cells[0]:
        return False
    index, values = pd.factorize(pd.Series(cells).where(cells != "").ffill())
    codes = [code_of(value) for value in values]
    if len(values) < 2 or any(isinstance(code, float) and 0 < abs(code) < 1 for code in codes):
        return False
    if (np.diff(index) >= 0).all():
        return bool(np.median(np.bincount(index)) >= _SHORTEST)
    coded = all(isinstance(code, str) and re.search(r"\d", code) for code in codes)
    in_turn = (index == np.arange(len(index)) % len(values)).all()
    return bool(coded and len(index) >= 2 * len(values) and in_turn)
