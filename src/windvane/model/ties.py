"""Naming a part of a learned table by the numbers in its `tie`."""

from collections.abc import Sequence

import numpy as np

from windvane._jit import Ints
from windvane._settings import count
from windvane.errors import Error, shown
from windvane.model.table import FIXED, Table


def read_ties(name: str, value: object) -> tuple[int, ...]:
    """At least one whole number."""
    if isinstance(value, str) or not np.iterable(value) or not (ties := tuple(value)):
        raise Error(f"{name} must be a list of whole numbers, such as [0, 1], not {shown(value)}.")
    return tuple(count(0)(f"Each of {name}", tie) for tie in ties)


def tied_slots(table: Table, ties: Sequence[int]) -> Ints:
    """The slots of the columns that have some ties, in rising order."""
    if table.counts is None or table.counts.tie is None:
        raise Error(
            f"Ties name a part of a table whose Counts have a `tie`. {table.name} has none."
        )
    tie = np.ravel(table.counts.tie)
    if len(unknown := np.setdiff1d(ties, tie)):
        raise Error(f"No column of {table.name} has the tie {unknown[0]}.")
    return np.unique(table.slot[np.isin(tie, ties)[table.column] & (table.slot != FIXED)])
