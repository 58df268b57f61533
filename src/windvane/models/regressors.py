"""An agent's hidden variables at each choice, for use as regressors."""

import functools
from typing import Any

import numpy as np

from windvane._jit import Floats2
from windvane.engine.record import Record
from windvane.model import Model

MAX_COLUMNS = 32  # for one factor's states, or for the actions


def regressors_of(record: Record, model: Model) -> dict[str, Floats2]:
    """`[trial, move]` by name, from a full record of one episode.

    `surprise` is that of the outcome which followed the choice. All else is from before it.
    """
    assert record.beliefs is not None
    assert record.action_terms is not None
    beliefs = [marginal[0, :, :-1] for marginal in record.beliefs]
    actions = model._joint_action_axis().labels
    columns = {"surprise": record.surprise[0, :, 1:]}

    def add(name: str, labels: Any, values: Any) -> None:
        if len(labels) <= MAX_COLUMNS:
            columns.update({f"{name}.{label}": values[..., i] for i, label in enumerate(labels)})

    terms = record.action_terms
    add("value", actions, terms["utility"][0])
    if np.nan_to_num(information := terms["information_gain"][0] + terms["novelty"][0]).any():
        add("information", actions, information)
    if (habits := _habits(record, model, beliefs)) is not None:
        by_action = habits.shape[-1] == len(actions)
        add(
            "habit",
            actions if by_action else [f"policy{i}" for i in range(habits.shape[-1])],
            habits,
        )
    for factor, marginal in zip(model.factors, beliefs, strict=True):
        if (marginal.max(axis=-1) < 1 - 1e-12).any():  # a state that is seen is no regressor
            add(f"belief.{factor.name}", factor.labels, marginal)
    return columns | {name: values[0, :, :-1] for name, values in record.diagnostics.items()}


def _habits(record: Record, model: Model, beliefs: list[Any]) -> Any:
    """The share of the habit counts that each action or policy has, in the believed state."""
    if (counts := (record.counts or {}).get("E")) is None:
        return None
    counts = counts[0, :, :-1]
    counts = counts.reshape(*counts.shape[:3], -1)  # [trial, move, action, state]

    def join(left: Any, right: Any) -> Any:
        return (left[..., :, None] * right[..., None, :]).reshape(*left.shape[:2], -1)

    nowhere = np.ones((*counts.shape[:2], 1))
    situation = functools.reduce(join, [beliefs[f] for f in model.E_dependencies], nowhere)
    shares = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
    return np.einsum("tmas,tms->tma", shares, situation)
