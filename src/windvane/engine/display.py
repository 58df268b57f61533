"""An agent and its plan as HTML."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import pandas as pd

from windvane._html import MOST, cut_note, folded, frame_html
from windvane._jit import Floats
from windvane.engine.build import Runtime
from windvane.engine.memories import slots_of
from windvane.errors import shown
from windvane.model.display import grid_html, model_html
from windvane.model.table import FIXED

_SETTINGS = (
    "precision",
    "habit_weight",
    "action_precision",
    "information_gain",
    "novelty",
    "lapse",
)


def agent_html(levels: Mapping[str, tuple[Runtime, Sequence[Floats] | None]]) -> str:
    """The settings, counts and any beliefs of each level."""
    return "".join(
        f"<h4>{escape(name)}</h4>" * bool(name) + _level(*level) for name, level in levels.items()
    )


def plan_html(policies: pd.DataFrame, of: int, chances: "pd.Series[float]") -> str:
    """The most probable `of` some policies, and the next action's probabilities."""
    actions = chances if len(chances) <= MOST else chances.nlargest(MOST)
    return "".join([
        frame_html(policies.rename(columns=lambda name: name.replace("_", " "))),
        cut_note(len(policies), of, "policies, the most probable first"),
        frame_html(actions.rename_axis("next action").to_frame().T),
        cut_note(len(actions), len(chances), "actions, the most probable first"),
    ])  # fmt: skip


def _level(runtime: Runtime, beliefs: Sequence[Floats] | None) -> str:
    config, model = runtime.config, runtime.config.model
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
    if beliefs:
        rows = {
            factor.name: ", ".join(
                f"{factor.labels[i]} ({belief[i]:.1%})"
                for i in np.argsort(-belief, kind="stable")[:6]
                if belief[i] >= 5e-4
            )
            for factor, belief in zip(model.factors, beliefs, strict=True)
        }
        heading = f"likeliest states at step {runtime.builder.evidence.step}"
        parts.append(frame_html(pd.Series(rows).to_frame(heading)))
    counts = runtime.counts
    for t, table in enumerate(runtime.builder.tables):
        if len(table.prior):
            learned = counts[slots_of(runtime.builder, t)][table.slot]
            grid = grid_html(table, np.where(table.slot == FIXED, np.nan, learned))
            parts.append(folded(f"Counts of {table.name}", grid, False))
    return "".join(
        [*parts, folded("Model, before learning", model_html(repr(model), model._tables), False)]
    )
