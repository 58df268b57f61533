"""An agent's beliefs over a trial, and a plan's terms, as pictures."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._jit import Floats2
from windvane._style import COLOURS, GREY, WIDTH, styled
from windvane.core import Builder
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error
from windvane.model.figures import (
    MAX_LABELS,
    MAX_PANELS,
    ShownFigure,
    draw_picture,
    label_rows,
    picture_of,
)

TERMS = ("utility", "information_gain", "novelty")
_DECISION_TERMS = (
    "preference", "information", "novelty", "habit", "precision", "evidence", "options",
)  # fmt: skip
_MOST_FACTORS, _MOST_STATES = 4, 6  # in the picture of a decision


@styled
def beliefs_figure(builder: Builder, smoothed: Sequence[Floats2] | None) -> Figure:
    """A panel for each factor's beliefs, above what was seen and done at each step."""
    model = builder.model
    steps = builder.evidence.row + builder.evidence.observed
    if not steps:
        raise Error(
            "The agent has seen nothing in this trial. Plot after observe, before end_trial."
        )
    beliefs = smoothed or _filtered(builder, steps)
    first = builder.evidence.step - builder.evidence.row  # of a history that has wrapped
    events = _events(builder, steps) if steps <= MAX_LABELS // 2 else {}
    heights = [0.6 + 0.2 * min(len(factor), 12) for factor in model.factors[:MAX_PANELS]]
    heights += [0.25 * len(events)] * bool(events)
    figure = ShownFigure(figsize=(WIDTH, sum(heights) + 0.9), layout="constrained")
    grid = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, factor, belief in zip(grid[:MAX_PANELS], model.factors, beliefs, strict=False):
        times, states = np.indices(belief.shape).reshape(2, -1)
        picture = picture_of(states, times, belief.ravel(), belief.shape[::-1])
        image = draw_picture(axes, picture, belief.shape[::-1], vmin=0, vmax=1)
        axes.set_ylabel(factor.name)
        label_rows(axes, factor)
    figure.colorbar(image, ax=grid[: len(beliefs)], label="probability", aspect=30)
    if events:
        for row, labels in enumerate(events.values()):
            for step, label in enumerate(labels):
                grid[-1].text(step, row, label[: 96 // steps], ha="center", va="center", fontsize=8)
        grid[-1].set_yticks(range(len(events)), [name[:24] for name in events])
        grid[-1].set_ylim(len(events) - 0.5, -0.5)
        grid[-1].set_xticks(range(steps))
    grid[-1].set_xlabel(f"step, from {first:,}" if first else "step")
    figure.suptitle("Beliefs in hindsight" if smoothed else "Beliefs at each step")
    return figure


def _filtered(builder: Builder, steps: int) -> list[Floats2]:
    sizes = [len(factor) for factor in builder.model.factors]
    history = builder.belief.history[:steps]
    if builder.factorised:
        return np.split(history[:, :-1], np.cumsum(sizes[:-1], dtype=int), axis=1)
    joint = history.reshape(steps, *sizes)
    return [np.moveaxis(joint, 1 + f, 1).reshape(steps, n, -1).sum(2) for f, n in enumerate(sizes)]


def _events(builder: Builder, steps: int) -> dict[str, list[str]]:
    evidence, model = builder.evidence, builder.model
    events = {
        f"saw {modality.name}": [
            modality.labels[o] if o >= 0 else "" if o == NOT_SEEN else "(soft)" for o in seen
        ]
        for modality, seen in zip(model.modalities, evidence.outcomes[:steps].T, strict=True)
    }
    events = dict(itertools.islice(events.items(), MAX_LABELS))
    if model.controlled:
        labels = model._joint_action_axis().labels
        events["then did"] = [labels[action] for action in evidence.actions[: evidence.row]]
    return events


@styled
def plan_figure(table: pd.DataFrame, policies: int) -> Figure:
    """The terms and the probabilities of the most probable of some `policies`."""
    table = table[np.isfinite(table["expected_free_energy"])]
    terms = [name for name in TERMS if name == "utility" or table[name].any()]
    figure = ShownFigure(figsize=(WIDTH, 1.4 + 0.38 * max(len(table), 2)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    places, height = np.arange(len(table)), 0.8 / len(terms)
    for i, name in enumerate(terms):
        offset, colour = (i + 0.5) * height - 0.4, COLOURS[TERMS.index(name)]
        left.barh(places + offset, table[name], height, color=colour, label=name.replace("_", " "))
    total = -table["expected_free_energy"]
    left.plot(total, places, "D", color="black", markersize=5, label="− expected free energy")
    left.axvline(0, color=GREY, linewidth=0.8)
    left.use_sticky_edges = False
    left.set_yticks(places, [name[:48] for name in table["policy"]])
    left.set(xlabel="nats: more is better", ylabel="policy", ylim=(max(len(table), 1) - 0.5, -0.5))
    right.bar_label(right.barh(places, table["probability"], 0.6, color=GREY), fmt=" %.2f")
    right.set(xlabel="probability", xlim=(0, 1))
    figure.legend(loc="outside lower center", ncols=4)
    if len(table) < policies:
        figure.suptitle(f"The {len(table)} most probable of {policies:,} policies")
    return figure


@styled
def explanation_figure(
    title: str, beliefs: Mapping[str, "pd.Series[float]"], table: pd.DataFrame, taken: str | None
) -> Figure:
    """The likeliest states, above each action's terms and its probability."""
    terms = [name for name in _DECISION_TERMS if name in table]
    heights = [1.3, 0.9 + len(table) * max(0.4, 0.14 * len(terms))]
    figure = ShownFigure(figsize=(WIDTH, sum(heights) + 0.8), layout="constrained")
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=heights)[:, 0]
    factors = list(beliefs.items())[:_MOST_FACTORS]
    panels = above.subplots(1, len(factors), squeeze=False)[0]
    for axes, (name, belief) in zip(panels, factors, strict=True):
        top = belief.iloc[np.sort(np.argsort(-belief.to_numpy(), kind="stable")[:_MOST_STATES])]
        axes.barh(range(len(top)), top, color=GREY)
        axes.set_yticks(range(len(top)), [label[:24] for label in top.index])
        axes.set(title=f"belief about {name[:32]}", xlim=(0, 1), ylim=(len(top) - 0.5, -0.5))
    left, right = below.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    places, height = np.arange(len(table)), 0.8 / len(terms)
    for i, name in enumerate(terms):
        colour = COLOURS[_DECISION_TERMS.index(name)]
        left.barh(places + (i + 0.5) * height - 0.4, table[name], height, color=colour, label=name)
    left.plot(table["total"], places, "D", color="black", markersize=5, label="total")
    left.axvline(0, color=GREY, linewidth=0.8)
    left.use_sticky_edges = False
    left.set_yticks(places, [name[:40] + " (taken)" * (name == taken) for name in table.index])
    left.set(xlabel="nats: more is better", ylim=(len(table) - 0.5, -0.5))
    right.bar_label(right.barh(places, table["probability"], 0.6, color=GREY), fmt=" %.2f")
    right.set(xlabel="probability", xlim=(0, 1))
    below.legend(loc="outside lower center", ncols=len(terms) + 1)
    figure.suptitle(textwrap.fill(title, 120), fontsize=10)
    return figure
