"""Finding the columns that a model needs among a person's, or saying what is wrong with them."""

from collections.abc import Collection, Iterable

import numpy as np

from windvane._jit import Floats, Floats2
from windvane.errors import Error, shown, unknown
from windvane.experiment.coding import (
    BLANKS,
    as_numbers,
    code_of,
    in_order,
    is_blank,
    listed,
    may_be_thousands,
    option,
    thousands_error,
)
from windvane.experiment.trials import Flags, Trials

_SLOWEST_MEDIAN = 30.0  # seconds


def numbers_in(trials: Trials, name: str, what: str, known: Iterable[str] = ()) -> Floats:
    """A column as floats, with NaN for blanks. `what` is the thing that names it."""
    if (title := trials.find(name)) is None:
        source = (
            trials.sources[trials.places[0, 0]]
            if trials.places is not None and len(trials)
            else "The data"
        )
        plain = [title for title in trials.columns if not title.startswith("@")]
        raise Error(
            f"{unknown(what, name, [*known, *plain])} {source} has no such column. If it has "
            f"another name there, add {option('derive', name, 'NAME')}"
        )
    values = trials.columns[title]
    if values.dtype != object:
        return values.astype(float)
    numbers = as_numbers(values)
    if not (words := np.isnan(numbers) & ~is_blank(values)).any():
        if cell := may_be_thousands(values):
            raise thousands_error(f"{trials.place(values == cell)}, column {title!r}", cell)
        return numbers  # another person's cells made it text
    levels = listed(in_order(set(map(code_of, values)) - BLANKS)[:20])
    raise Error(
        f"{trials.place(words)}, column {title!r}: {shown(values[words][0])} is not a number, "
        "which the model needs. Mend it, or number the column's values from 0: "
        f"{option('codes', title, levels)}"
    )


def check_filled(
    trials: Trials, name: str, values: Floats, needed: Flags, remedy: str = ""
) -> None:
    """Refuse a blank in a trial that needs the column."""
    if (blank := needed & np.isnan(values)).any():
        title = trials.find(name)
        raise Error(
            f"{trials.place(blank)}, column {title!r} is blank, but the model needs it. Fill it "
            f"in, {remedy}or leave out such rows with {option('where', f'{title}!', '@blank')}"
        )


def check_range(
    trials: Trials, name: str, values: Floats, low: float, high: float,
    remedy: str = "convert the column with --derive",
) -> None:  # fmt: skip
    """Refuse a value that a model would misread, such as a percentage for a chance."""
    if (outside := trials.made & ((values < low) | (values > high))).any():
        needed = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise Error(
            f"{trials.place(outside)}, column {trials.find(name)!r}: the model needs it {needed}, "
            f"not {values[outside][0]:g}. Mend it, or {remedy}."
        )


def check_pairs(trials: Trials, needed: Flags, model: str) -> None:
    """Refuse a trial in which it cannot be told which option is the other one."""
    offered = trials.sizes[0] if trials.available is None else trials.available[:, 0].sum(axis=1)
    if (unclear := needed & (offered != 2)).any():
        unread = ", or drop the forgone outcomes with --derive forgone="
        raise Error(
            f"{trials.place(unclear)} does not have just two options on offer, so {model} cannot "
            "tell which is the other one. Name the columns of the two with --column available=A,B"
            + unread
            * bool(trials.find("forgone"))
        )


def check_distinct(trials: Trials, names: Collection[str], what: str) -> None:
    """Refuse a name that a column has too, since either could be meant."""
    for name in names:
        if name in trials.columns:
            raise Error(
                f"{name!r} is both {what} and a column, as in {trials.place(0)}. Rename one, or "
                f"drop the column with {option('derive', name, '')}"
            )


def time_columns(moves: int) -> list[str]:
    """Where each move's response time is."""
    return ["rt"] if moves == 1 else [f"rt{move + 1}" for move in range(moves)]


def times_of(trials: Trials) -> Floats2:
    """`[trial, move]`, in seconds."""
    found = []
    for name, scored in zip(time_columns(trials.actions.shape[1]), trials.scored.T, strict=True):
        found.append(times := numbers_in(trials, name, "column of response times:"))
        check_filled(trials, name, times, scored)
        if scored.any() and np.median(times[scored]) > _SLOWEST_MEDIAN:
            slow = scored & (times > _SLOWEST_MEDIAN)
            raise Error(
                f"{trials.place(slow)}, column {name!r}: {times[slow][0]:g} looks like "
                "milliseconds, but times must be in seconds. Add "
                f"{option('derive', name, f'{name}/1000')}"
            )
        if (wrong := scored & (times <= 0)).any():
            raise Error(
                f"{trials.place(wrong)}, column {name!r}: a time must be above 0, not "
                f"{times[wrong][0]:g}. To leave such trials unscored, add "
                f"{option('derive', 'scored', f'{name}>0')}"
            )
    return np.column_stack(found)
