"""An agent's beliefs and counts as pandas objects, in its model's labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.engine.build import Runtime
from windvane.engine.memories import slots_of
from windvane.model import Model, Table
from windvane.model.table import FIXED


@dataclass(frozen=True, eq=False)
class Labelled:
    """What `Agent.labelled` returns. Each series' own `to_xarray()` gives an array.

    Attributes:
        beliefs: By factor: the probability of each state.
        counts: By learned table, such as "B.place": the count of each entry that has one, indexed
            by the labels of its axes. `counts["B.place"].unstack(0)` has a distribution a row.
        action: By controlled factor: the label of the action last taken in this trial, if any.
    """

    beliefs: dict[str, "pd.Series[float]"]
    counts: dict[str, "pd.Series[float]"]
    action: dict[str, str]


def beliefs_of(model: Model, marginals: Floats) -> dict[str, "pd.Series[float]"]:
    """A series for each factor, from marginals that lie end to end."""
    parts = np.split(marginals.copy(), np.cumsum([len(factor) for factor in model.factors]))
    return {
        factor.name: pd.Series(part, pd.Index(factor.labels, name=factor.name), name="belief")
        for factor, part in zip(model.factors, parts, strict=False)
    }


def read_labelled(runtime: Runtime, marginals: Floats) -> Labelled:
    """For one level, which believes these marginals."""
    builder, counts = runtime.builder, runtime.counts
    model, evidence = builder.model, builder.evidence
    taken = model._joint_actions[evidence.actions[evidence.row - 1]] if evidence.row else ()
    return Labelled(
        beliefs_of(model, marginals),
        {
            table.name: _counts_of(table, counts[slots_of(builder, t)])
            for t, table in enumerate(builder.tables)
            if table.counts
        },
        {
            model.factors[f].name: model.actions[f].labels[action]
            for f, action in enumerate(taken)
            if f in model.controlled
        },
    )


def _counts_of(table: Table, counts: Floats) -> "pd.Series[float]":
    """Effects that lead to the same entry add up. An axis of one action is left out."""
    learned = table.slot != FIXED
    keys, entry = np.unique(table.keys[learned], return_inverse=True)
    column, row = np.divmod(keys, table.shape[0])
    codes = [row, *(np.unravel_index(column, table.shape[1:]) if table.shape[1:] else ())]
    names = [axis.name for axis in table.axes]
    if table.kind == "B" or names[0] in names[1:]:
        names[0] = f"{'next' if table.kind == 'B' else 'seen'} {names[0]}"
    index = pd.MultiIndex([axis.labels for axis in table.axes], codes, names=names)
    series = pd.Series(np.bincount(entry, counts[table.slot[learned]]), index, name=table.name)
    if table.kind == "B" and table.shape[-1] == 1:
        return series.droplevel(-1)
    return series if len(names) > 1 else series.set_axis(index.get_level_values(0))
