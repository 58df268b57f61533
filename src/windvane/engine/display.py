"""An agent and its plan as HTML."""

import itertools
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from windvane._html import MOST, cut_note, folded, frame_html
from windvane.engine.memories import slots_of
from windvane.errors import shown
from windvane.model.display import grid_html, model_html
from windvane.model.table import FIXED

if TYPE_CHECKING:
    from windvane.agent import Agent
    from windvane.engine.plan import Plan

TERMS = ("utility", "information_gain", "novelty")
MAX_MOVES = 8  # that a policy's name spells out
_SETTINGS = (
    "precision",
    "habit_weight",
    "action_precision",
    "information_gain",
    "novelty",
    "lapse",
)


def agent_html(agent: "Agent") -> str:
    """Its settings, beliefs and counts, for each level."""
    return "".join(
        f"<h4>{escape(name)}</h4>" * bool(name) + _level(level)
        for name, level in levels_of(agent).items()
    )


def plan_html(plan: "Plan") -> str:
    """The most probable policies with their terms, and the next action's probabilities."""
    policies, actions = policy_table(plan, MOST), action_table(plan, MOST)
    return "".join([
        frame_html(policies.rename(columns=lambda name: name.replace("_", " "))),
        cut_note(len(policies), len(plan.policies), "policies, the most probable first"),
        frame_html(actions.rename_axis("next action").to_frame().T),
        cut_note(len(actions), len(plan.action_probabilities), "actions, the most probable first"),
    ])  # fmt: skip


def levels_of(agent: "Agent") -> dict[str, "Agent"]:
    """A hierarchy's levels by name, or an ordinary agent under no name."""
    names = getattr(agent._config, "names", ())
    return {name: agent._named(name) for name in names} or {"": agent}


def policy_table(plan: "Plan", most: int) -> pd.DataFrame:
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


def action_table(plan: "Plan", most: int) -> pd.Series:
    """The probabilities of the next action, or of the likeliest ones."""
    labels = (
        list(map("+".join, itertools.product(*plan._labels.values()))) if plan._labels else None
    )
    chances = pd.Series(plan.action_probabilities, labels, name="probability")
    return chances if len(chances) <= most else chances.nlargest(most)


def _level(agent: "Agent") -> str:
    config, runtime = agent._config, agent._runtime
    settings = {"planner": shown(config.planner, 200), "inference": shown(config.inference, 200)}
    for each in runtime.rule_sets:
        settings[f"memory of {each.name}"] = ", ".join(shown(rule, 200) for rule in each.rules)
    further: dict[str, object] = {f"habits.{name}": habit for name, habit in config.habits.items()}
    further |= {f"reference.{m}": part for m, part in config.reference.items()}
    further |= {f"carry.{name}": share for name, share in config.carry.items()}
    further |= {"practice": config.practice} if config.practice else {}
    settings |= {name: shown(part, 200) for name, part in further.items()}
    numbers = {name: getattr(config, name) for name in _SETTINGS} | dict(config.parameters)
    settings |= {str(name): shown(value) for name, value in numbers.items()}
    parts = [frame_html(pd.Series(settings).to_frame(), header=False)]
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
        parts.append(frame_html(pd.Series(rows).to_frame(heading)))
    counts = runtime.counts
    for t, table in enumerate(runtime.builder.tables):
        if len(table.prior):
            own = counts[slots_of(runtime.builder, t)][table.slot]
            grid = grid_html(table, np.where(table.slot == FIXED, np.nan, own))
            parts.append(folded(f"Counts of {table.name}", grid, False))
    return "".join([*parts, folded("Model, before learning", model_html(agent.model), False)])
