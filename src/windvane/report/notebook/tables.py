"""Models, agents, plans and fits as HTML. All text is escaped, and nothing large is shown whole."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.agent import Agent
from windvane.engine.memories import slots_of
from windvane.engine.plan import Plan
from windvane.errors import shown
from windvane.model import Model, Table
from windvane.model.table import FIXED
from windvane.report.notebook import reading

if TYPE_CHECKING:
    from windvane.fit.estimation import Fits

MOST = 24  # rows or columns
MOST_TABLES = 40
OPEN_UP_TO = 400  # numbers in a model whose tables start unfolded
_SETTINGS = (
    "precision",
    "habit_weight",
    "action_precision",
    "information_gain",
    "novelty",
    "lapse",
)


def model_html(model: Model) -> str:
    """A row for each table, and then each table with its labels."""
    tables = model._tables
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
    parts = [_text(repr(model)), _html(pd.DataFrame(rows), index=False)]
    parts.append(_cut(len(rows), len(tables), "tables"))
    for table in tables[:MOST_TABLES]:
        parts.append(
            _folded(reading.title_of(table), _grid(table, reading.values_of(table)), small)
        )
    return "".join(parts)


def agent_html(agent: Agent) -> str:
    """Its settings, beliefs and counts, for each level."""
    return "".join(
        f"<h4>{escape(name)}</h4>" * bool(name) + _level(level)
        for name, level in reading.levels_of(agent).items()
    )


def plan_html(plan: Plan) -> str:
    """The most probable policies with their terms, and the next action's probabilities."""
    policies, actions = reading.policy_table(plan, MOST), reading.action_table(plan, MOST)
    return "".join([
        _html(policies.rename(columns=lambda name: name.replace("_", " "))),
        _cut(len(policies), len(plan.policies), "policies, the most probable first"),
        _html(actions.rename_axis("next action").to_frame().T),
        _cut(len(actions), len(plan.action_probabilities), "actions, the most probable first"),
    ])  # fmt: skip


def fits_html(fits: "Fits") -> str:
    """What should be known, the comparison, any effects, and each model's estimates."""
    parts = [*map(_text, fits.notes), _html(fits.comparison, 6, index=False)]
    if fits.effects is not None:
        parts.append(_folded("Effects", _html(fits.effects, index=False), True))
    for name, own in fits.table.groupby("model", sort=False):
        names = [c for c in own if f"{c}_low" in own and own[c].notna().any()]
        spread = own[names].quantile([0.5, 0.25, 0.75]).T
        spread.columns = ["median", "lower quartile", "upper quartile"]
        flags = [flag for flag in ("at_bound", "ridge", "error") if own[flag].fillna("").any()]
        people = own[["participant", "nll", "bic", *names, "converged", *flags]][:MOST]
        each = _html(people, 4, index=False) + _cut(len(people), len(own), "participants")
        body = _html(spread) * bool(names) + _folded("By participant", each, False)
        parts.append(_folded(f"Estimates: {name}", body, True))
    return "".join(parts)


def _level(agent: Agent) -> str:
    config, runtime = agent._config, agent._runtime
    settings = {"planner": shown(config.planner, 200), "inference": shown(config.inference, 200)}
    for each in runtime.rule_sets:
        settings[f"memory of {each.name}"] = ", ".join(shown(rule, 200) for rule in each.rules)
    numbers = {name: getattr(config, name) for name in _SETTINGS} | dict(config.parameters)
    settings |= {str(name): shown(value) for name, value in numbers.items()}
    parts = [_html(pd.Series(settings).to_frame(), header=False)]
    if agent._in_trial:
        rows = {
            factor.name: ", ".join(
                f"{factor.labels[i]} ({belief[i]:.1%})"
                for i in np.argsort(-belief, kind="stable")[:6]
                if belief[i] >= 5e-4
            )
            for factor, belief in zip(agent.model.factors, agent.beliefs, strict=True)
        }
        heading = f"likeliest states at step {runtime.builder.evidence.step}"
        parts.append(_html(pd.Series(rows).to_frame(heading)))
    counts = runtime.counts
    for t, table in enumerate(runtime.builder.tables):
        if len(table.prior):
            own = counts[slots_of(runtime.builder, t)][table.slot]
            grid = _grid(table, np.where(table.slot == FIXED, np.nan, own))
            parts.append(_folded(f"Counts of {table.name}", grid, False))
    return "".join([*parts, _folded("Model, before learning", model_html(agent.model), False)])


def _grid(table: Table, values: Floats) -> str:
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
        labels = reading.column_labels(others, np.arange(block.shape[1]))
        frame.columns = pd.MultiIndex.from_tuples(labels, names=[axis.name for axis in others])
    cuts = _cut(len(block), len(first), "rows") + _cut(block.shape[1], table.columns, "columns")
    return (_html(frame) if others else _html(frame.T, index=False)) + cuts


def _html(frame: pd.DataFrame, figures: int = 3, **options: Any) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 10**figures else f"{value:.{figures}g}"

    table = frame.to_html(float_format=number, na_rep="", border=0, **options)
    # Jupyter would otherwise read a label between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{table}</div>'


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _cut(some: int, of: int, what: str) -> str:
    return _text(f"{some:,} of {of:,} {what}.") if some < of else ""


def _folded(title: str, body: str, unfolded: bool) -> str:
    return f"<details{' open' * unfolded}><summary>{escape(title)}</summary>{body}</details>"
