"""A model's tables as HTML, with their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane._html import MOST, cut_note, folded, frame_html, paragraph
from windvane._jit import Floats
from windvane.model.axis import Axis
from windvane.model.table import Table

MOST_TABLES = 40
OPEN_UP_TO = 400  # numbers in a model whose tables start unfolded


def model_html(title: str, tables: Sequence[Table]) -> str:
    """A row for each table, and then each table with its labels."""
    rows = [
        {
            "table": table.name,
            "axes": " × ".join(f"{axis.name} ({len(axis):,})" for axis in table.axes),
            "possible entries": len(table.row),
            "learned counts": len(table.prior),
        }
        for table in tables[:MOST_TABLES]
    ]
    small = sum(table.shape[0] * table.columns for table in tables) <= OPEN_UP_TO
    parts = [paragraph(title), frame_html(pd.DataFrame(rows), index=False)]
    parts.append(cut_note(len(rows), len(tables), "tables"))
    for table in tables[:MOST_TABLES]:
        parts.append(folded(title_of(table), grid_html(table, values_of(table)), small))
    return "".join(parts)


def title_of(table: Table) -> str:
    """A table's name and what it holds."""
    if table.kind == "C":
        return f"{table.name}: log-preferences"
    given = ", ".join(axis.name for axis in table.axes[1:])
    row = "next " * (table.kind == "B") + "first " * (table.kind == "D") + table.axes[0].name
    return f"{table.name}: P({row}{' | ' * bool(given)}{given})"


def values_of(table: Table) -> Floats:
    """By entry, as `Model.A` to `Model.D` give them."""
    return np.log(table.value) if table.kind == "C" and table.counts else table.value


def column_labels(axes: Sequence[Axis], columns: Any) -> list[tuple[str, ...]]:
    """A label on each axis, for some of the columns that those axes span."""
    places = np.unravel_index(columns, [len(axis) for axis in axes])
    by_axis = [[axis.labels[i] for i in place] for axis, place in zip(axes, places, strict=True)]
    return list(zip(*by_axis, strict=True))


def grid_html(table: Table, values: Floats) -> str:
    """A table's first rows and columns. Those of B come action by action."""
    first, *others = table.axes
    column = table.column
    if table.kind == "B":
        state, action = np.divmod(column, len(others[-1]))
        column = action * (table.columns // len(others[-1])) + state
        others = others[-1:] * (len(others[-1]) > 1) + others[:-1]
    block = np.zeros((min(len(first), MOST), min(table.columns, MOST)))
    kept = (table.row < MOST) & (column < MOST)
    np.add.at(block, (table.row[kept], column[kept]), values[kept])
    frame = pd.DataFrame(block, pd.Index(first.labels[:MOST], name=first.name))
    if others:
        labels = column_labels(others, np.arange(block.shape[1]))
        frame.columns = pd.MultiIndex.from_tuples(labels, names=[axis.name for axis in others])
    cuts = cut_note(len(block), len(first), "rows") + cut_note(
        block.shape[1], table.columns, "columns"
    )
    return (frame_html(frame) if others else frame_html(frame.T, index=False)) + cuts
