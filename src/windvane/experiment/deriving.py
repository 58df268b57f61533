"""Columns that the user makes from others."""

import re
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, shown
from windvane.experiment.arithmetic import Arithmetic
from windvane.experiment.coding import as_cells, as_numbers, folded, is_blank
from windvane.experiment.table import Table

_FLAGS = ("missed", "forced", "scored")  # for which a test of a blank simply fails


def derive(table: Table, *, in_order: bool) -> None:
    """Make the columns. Those that rest on `previous` stay blank until the rows are `in_order`."""
    waiting = {"previous"}
    for name, text in table.scheme.derive.items():
        title = next((t for t in table.columns if folded(t) == folded(name)), name)
        if waits := not waiting.isdisjoint(map(folded, re.findall(r"\w+", str(text)))):
            waiting.add(folded(name))
            table.columns.setdefault(title, np.full(len(table), "", object))
            table.settled.add(title)
        if waits == in_order:
            _derive(table, title, str(text).strip())


def _derive(table: Table, title: str, text: str) -> None:
    """Add a column or replace one; or with no text, drop it."""
    if not text:
        del table.columns[table.column(title, "to drop")]
        return
    plain = text.strip("`")
    if copied := plain if plain in table.columns else "-" not in plain and table.find(plain):
        table.columns[title] = table.columns[copied]
        table.settled.add(copied)
        return

    def previous(values: Any) -> Any:
        return pd.Series(values, range(len(table))).groupby(table.person).shift().to_numpy()

    arithmetic, values = Arithmetic(text, previous, folded(title) not in _FLAGS), {}
    for each in arithmetic.names:
        cells = table.columns[used := table.column(each, f"to derive {title} from")]
        values[each] = cells if each in arithmetic.words else as_numbers(cells)
        if each not in arithmetic.words:
            table.check_thousands(used)
            if (words := np.isnan(values[each]) & ~is_blank(cells)).any():
                raise Error(
                    f"{table.cell(used, words)}: {shown(cells[words][0])} is not a number, so "
                    f"{title} cannot be derived. Mend it, or compare with text, as in "
                    f"{each} == 'word'."
                )
            values[each][np.isin(values[each], table.missing_in(used))] = np.nan
        table.settled.add(used)
    table.columns[title] = as_cells(np.resize(arithmetic(**values), len(table)).astype(float))
    table.settled.add(title)
