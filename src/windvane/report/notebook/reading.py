"""What the tables and the figures both read off a model, an agent or a plan."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.agent import Agent
from windvane.engine.plan import Plan
from windvane.model import Axis, Table

TERMS = ("utility", "information_gain", "novelty")
MAX_MOVES = 8  # that a policy's name spells out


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


def levels_of(agent: Agent) -> dict[str, Agent]:
    """A hierarchy's levels by name, or an ordinary agent under no name."""
    names = getattr(agent._config, "names", ())
    return {name: agent._named(name) for name in names} or {"": agent}


def policy_table(plan: Plan, most: int) -> pd.DataFrame:
    """The most probable policies, by their place in the plan."""
    best = np.lexsort((plan.expected_free_energy, -plan.probabilities))[:most]

    def named(move: Any) -> str:
        if plan._labels is None:
            return "+".join(map(str, move))
        return "+".join(labels[move[f]] for f, labels in plan._labels.items()) or "0"

    cut = ", …" * (plan.policies.shape[1] > MAX_MOVES)
    columns: dict[str, Any] = {
        "policy": [", ".join(map(named, p[:MAX_MOVES])) + cut for p in plan.policies[best]]
    }
    columns["probability"] = plan.probabilities[best]
    for name in ("expected_free_energy", *TERMS, "risk", "ambiguity", "free_energy"):
        if getattr(plan, name) is not None:
            columns[name] = getattr(plan, name)[best].round(12) + 0.0  # no rounding error, no -0
    return pd.DataFrame(columns, index=best)


def action_table(plan: Plan, most: int) -> pd.Series:
    """The probabilities of the next action, or of the likeliest ones."""
    labels = (
        list(map("+".join, itertools.product(*plan._labels.values()))) if plan._labels else None
    )
    chances = pd.Series(plan.action_probabilities, labels, name="probability")
    return chances if len(chances) <= most else chances.nlargest(most)
