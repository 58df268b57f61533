"""Outcomes that are amounts, and the range over which they count as rewards from 0 to 1."""

import numpy as np
import pandas as pd

from windvane._jit import Floats, Floats2, Ints
from windvane.errors import Error
from windvane.experiment.coding import QuestionError, listed, option
from windvane.experiment.roles import ANY, WORST_FIRST, Role
from windvane.experiment.table import Table
from windvane.experiment.trials import Flags

OUTCOME = Role(
    ("outcome", "reward", "feedback", "points"), None, "gain", ANY[1:], order=WORST_FIRST
)
ROLES = {
    "outcome": OUTCOME,
    "gain": Role(("gain",), required="outcome", sizes=()),
    "loss": Role(("loss",), sizes=()),
}
_MANY = 20  # outcomes, which would not all lie at the ends of a graded range


def gains_and_losses(table: Table) -> Floats2:
    """`[row, (gain, loss)]`, both as sizes. Losses may have either sign, but only one."""
    net = table.decoded("outcome") if "outcome" in table else np.full(len(table), np.nan)
    if "gain" not in table or ("loss" not in table and "outcome" in table):
        return np.column_stack([net.clip(0), (-net).clip(0)])
    gain = table.decoded("gain")
    loss = table.decoded("loss") if "loss" in table else 0 * gain
    up, down = (
        pd.Series(side).groupby(table.person).transform("sum") for side in (loss > 0, loss < 0)
    )
    if (odd := np.where(up > down, loss < 0, (loss > 0) & (down > 0))).any():
        raise Error(f"{table.cell('loss', odd)}: the other losses have the other sign. Mend it.")
    alone = np.isnan(gain) != np.isnan(loss)
    table.remark("A blank gain or loss counts as 0 where the other is given", alone)
    gain, loss = (np.where(alone, np.nan_to_num(each), each) for each in (gain, np.abs(loss)))
    if (differs := np.abs(net - (gain - loss)) > 1e-6 * (gain + loss)).any():
        raise Error(
            f"{table.cell('outcome', differs)} is not the gain less the loss. Use those two with "
            "--column outcome= or this one with --column gain="
        )
    return np.column_stack([gain.clip(0), loss + (-gain).clip(0)])


def range_of(table: Table, role: str, amounts: Floats, seen: Flags) -> tuple[float, float, bool]:
    """The worst and the best amount, and whether any lies between.

    Two amounts are a loss and a win. The range of more is never taken from the data, where one cell
    or one person would change everyone's rewards.
    """
    role = role if role in table else "gain"
    values, counts = np.unique(amounts[seen], return_counts=True)
    if codes := table.scheme.codes.get(role):
        if table.scheme.outcome_range:
            raise Error(
                f"The codes of {role} say which is the worst and the best. Leave out the range."
            )
        return 0.0, len(codes) - 1.0, len(codes) > 2
    if not (ends := table.scheme.outcome_range):
        if set(values) <= {0, 1} or len(values) == 2:
            low, high = (0.0, 1.0) if set(values) <= {0, 1} else values.tolist()
            return low, high, False
        raise _range_question(table, role, amounts, seen, values, counts)
    low, high = ends
    if (outside := seen & ((amounts < low) | (amounts > high))).any():
        odd = amounts[outside][0]
        raise Error(
            f"{table.cell(role, outside)}: {odd:g} is outside the outcome range, {low:g} to "
            f"{high:g}. Widen that or, if it marks a missed trial, add "
            f"{option('missing', role, listed([odd]))}"
        )
    between = seen & (amounts > low) & (amounts < high)
    each, graded = (
        np.bincount(table.person[rows], minlength=len(table.people)) for rows in (seen, between)
    )
    if between.any() and (plain := (each >= _MANY) & (graded == 0)).any() and len(values) < _MANY:
        raise Error(
            f"{table.cell(role, between)}: {amounts[between][0]:g} makes the outcomes graded, "
            f"which changes the models, but {table.people[int(np.argmax(plain))]!r} has only "
            f"{low:g} and {high:g}. Mend it, fit such people apart with --where, or in place of "
            "the range list evenly spaced outcomes: "
            f"{option('codes', role, listed(values.tolist()))}"
        )
    return low, high, bool(between.any())


def _range_question(
    table: Table, role: str, amounts: Floats, seen: Flags, values: Floats, counts: Ints
) -> Error:
    low, high = sorted([values[0], values[-1] if len(values) > 1 else 0])
    give = (
        f"the worst and the best that there could be, such as --outcome-range {listed([low, high])}"
    )
    rarest = values[counts.argmin()]
    if (
        role != "gain"
        and len(values) == 3
        and counts.min() < seen.sum() / 5
        and rarest in (low, high)
    ):
        text = (
            f"{table.cell(role, seen & (amounts == rarest))}: {rarest:g} is neither of the usual "
            "outcomes. If it marks a missed trial, say so with "
            f"{option('missing', role, listed([rarest]))}; if it is a slip, mend it; and if it is "
            f"an amount, give {give}"
        )
    else:
        text = f"{table.cell(role, seen)} and those under it are amounts from {low:g} to {high:g}."
        text += f" Give {give}"
    return QuestionError(text, outcome_range=(low, high))
