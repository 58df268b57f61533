"""A model's tables, an agent's beliefs over a trial, and a plan's terms, with their labels."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from windvane._jit import Floats, Floats2
from windvane.agent import Agent
from windvane.core.outcomes import NOT_SEEN
from windvane.engine.plan import Plan
from windvane.errors import Error
from windvane.model import Axis, Model, Table
from windvane.report.notebook import reading
from windvane.report.style import COLOURS, GREY, WIDTH, styled

MAX_PANELS = 36
MAX_LABELS = 24
MAX_PIXELS = 400  # on one side of an image: beyond that, each shows the largest of its entries
MAX_WRITTEN = 8  # columns whose values are written out
_SHADES: dict[str, Any] = {"cmap": "Blues", "aspect": "auto", "interpolation": "nearest"}


class _Shown(Figure):
    """A figure that a notebook shows, though pyplot was never started."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


@styled
def model_figure(model: Model, names: Sequence[str]) -> Figure:
    """A panel for each table that is named, or for all, and for each action of B."""
    positions = [t for name in names for t in model._find(name) if t < len(model._tables)]
    if names and not positions:
        raise Error("The model has no table of habits to plot. Name A, B, C or D.")
    tables = [model._tables[t] for t in positions] or model._tables
    wanted = [(t, u) for t in tables for u in range(t.shape[-1] if t.kind == "B" else 1)]
    rows, columns = -(-min(len(wanted), MAX_PANELS) // 3), min(len(wanted), 3)
    figure = _Shown(figsize=(3.8 * columns, 2.9 * rows), layout="constrained")
    for place, (table, action) in enumerate(wanted[:MAX_PANELS], 1):
        _draw_table(figure.add_subplot(rows, columns, place), table, action)
    if len(wanted) > MAX_PANELS:
        figure.suptitle(f"{MAX_PANELS} of {len(wanted):,} panels. Name tables to see others.")
    return figure


def _draw_table(axes: Any, table: Table, action: int) -> None:
    first, *others = table.axes
    row, column, values, title = table.row, table.column, reading.values_of(table), table.name
    if table.kind == "B":
        actions = others.pop()
        own = column % len(actions) == action
        row, column, values = row[own], column[own] // len(actions), values[own]
        title += f", action {actions.labels[action][:24]}" * (len(actions) > 1)
    axes.set_title(title + " (learned)" * bool(table.counts))
    axes.set_ylabel("next " * (table.kind == "B") + first.name)
    measure = "log-preference" if table.kind == "C" else "probability"
    if not others and len(first) <= MAX_LABELS:
        axes.barh(range(len(first)), np.bincount(row, values, len(first)))
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=measure, ylim=(len(first) - 0.5, -0.5))
        axes.set_xlim((0, 1) if table.kind != "C" else None if values.any() else (-1, 1))
    else:
        shape = (len(first), int(np.prod([len(axis) for axis in others])))
        picture = _picture(row, column, values, shape)
        limits = {} if table.kind == "C" else {"vmin": 0, "vmax": 1 if others else None}
        image = _draw_picture(axes, picture, shape, **limits)
        axes.figure.colorbar(image, label=measure)
        axes.set_xlabel(", ".join(axis.name for axis in others))
        if shape[1] <= MAX_LABELS:
            labels = reading.column_labels(others, range(shape[1])) if others else [()]
            _label_columns(axes, [", ".join(label) for label in labels])
    _label_rows(axes, first)


def _picture(row: Any, column: Any, values: Floats, shape: tuple[int, int]) -> Floats2:
    keys, entry = np.unique(row * shape[1] + column, return_inverse=True)  # effects add up
    size = np.minimum(shape, MAX_PIXELS)
    picture = np.full(size, min(0.0, values.min()))
    pixels = keys // shape[1] * size[0] // shape[0], keys % shape[1] * size[1] // shape[1]
    np.maximum.at(picture, pixels, np.bincount(entry, values))
    return picture


def _draw_picture(axes: Any, picture: Floats2, shape: Sequence[int], **limits: Any) -> Any:
    edges = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    image = axes.imshow(picture, extent=edges, **_SHADES, **limits)
    axes.locator_params(integer=True, min_n_ticks=1)
    for (row, column), value in np.ndenumerate(picture) if max(shape) <= MAX_WRITTEN else ():
        if abs(value) >= 0.005:
            ink = "white" if image.norm(value) > 0.6 else "black"
            text = f"{round(value, 2):g}"
            axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=7)
    return image


def _label_rows(axes: Any, axis: Axis) -> None:
    if len(axis) <= MAX_LABELS:
        size = 9 if len(axis) <= 12 else 6
        axes.set_yticks(range(len(axis)), [label[:24] for label in axis.labels], fontsize=size)


def _label_columns(axes: Any, labels: Sequence[str]) -> None:
    style: dict[str, Any] = {"fontsize": 9 if len(labels) <= 12 else 6}
    if len(labels) * max(map(len, labels)) > 28:
        style |= {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(labels)), [label[:24] for label in labels], **style)


@styled
def beliefs_figure(agent: Agent, hindsight: bool) -> Figure:
    """A panel for each factor's beliefs, above what was seen and done at each step."""
    model, builder = agent.model, agent._live.builder
    steps = builder.evidence.row + builder.evidence.observed
    if not steps:
        raise Error(
            "The agent has seen nothing in this trial. Plot after observe, before end_trial."
        )
    hindsight |= agent.inference._passes_messages  # which revises the past, and keeps no other
    beliefs = agent.smoothed if hindsight else _filtered(agent, steps)
    first = builder.evidence.step - builder.evidence.row  # of a history that has wrapped
    events = _events(agent, steps) if steps <= MAX_LABELS // 2 else {}
    heights = [0.6 + 0.2 * min(len(factor), 12) for factor in model.factors[:MAX_PANELS]]
    heights += [0.25 * len(events)] * bool(events)
    figure = _Shown(figsize=(WIDTH, sum(heights) + 0.9), layout="constrained")
    grid = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, factor, belief in zip(grid[:MAX_PANELS], model.factors, beliefs, strict=False):
        times, states = np.indices(belief.shape).reshape(2, -1)
        picture = _picture(states, times, belief.ravel(), belief.shape[::-1])
        image = _draw_picture(axes, picture, belief.shape[::-1], vmin=0, vmax=1)
        axes.set_ylabel(factor.name)
        _label_rows(axes, factor)
    figure.colorbar(image, ax=grid[: len(beliefs)], label="probability", aspect=30)
    if events:
        for row, labels in enumerate(events.values()):
            for step, label in enumerate(labels):
                grid[-1].text(step, row, label[: 96 // steps], ha="center", va="center", fontsize=8)
        grid[-1].set_yticks(range(len(events)), [name[:24] for name in events])
        grid[-1].set_ylim(len(events) - 0.5, -0.5)
        grid[-1].set_xticks(range(steps))
    grid[-1].set_xlabel(f"step, from {first:,}" if first else "step")
    figure.suptitle("Beliefs in hindsight" if hindsight else "Beliefs at each step")
    return figure


def _filtered(agent: Agent, steps: int) -> list[Floats2]:
    builder, sizes = agent._live.builder, [len(factor) for factor in agent.model.factors]
    history = builder.belief.history[:steps]
    if builder.factorised:
        return agent._by_factor(history)
    joint = history.reshape(steps, *sizes)
    return [np.moveaxis(joint, 1 + f, 1).reshape(steps, n, -1).sum(2) for f, n in enumerate(sizes)]


def _events(agent: Agent, steps: int) -> dict[str, list[str]]:
    evidence, model = agent._live.builder.evidence, agent.model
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
def plan_figure(plan: Plan, most: int) -> Figure:
    """The terms and the probabilities of the most probable policies."""
    table = reading.policy_table(plan, most)
    table = table[np.isfinite(table["expected_free_energy"])]
    terms = [name for name in reading.TERMS if name == "utility" or table[name].any()]
    figure = _Shown(figsize=(WIDTH, 1.4 + 0.38 * max(len(table), 2)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    places, height = np.arange(len(table)), 0.8 / len(terms)
    for i, name in enumerate(terms):
        offset, colour = (i + 0.5) * height - 0.4, COLOURS[reading.TERMS.index(name)]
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
    if len(table) < len(plan.policies):
        figure.suptitle(f"The {len(table)} most probable of {len(plan.policies):,} policies")
    return figure
