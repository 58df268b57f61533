"""The figures of the forgetting study."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from windvane._style import COLOURS, PUBLISHED, panels, styled
from windvane.report.grid_figures import box_of, draw_boxes

_LONGEST = 30  # steps that the histogram tells apart


def _settings(main: pd.DataFrame, axes: Any) -> Iterator[tuple[Any, pd.DataFrame]]:
    """A titled panel for each map, horizon and wind, with its rows."""
    for row, (wind, by_wind) in zip(axes, main.groupby("wind"), strict=True):
        groups = by_wind.groupby(["map", "horizon"], sort=False)
        for panel, ((name, horizon), rows) in zip(row, groups, strict=True):
            panel.set_title(f"{name}, L = {horizon}, {wind}")
            panel.tick_params(axis="x", labelsize=7)
            yield panel, rows


@styled
def arrivals(main: pd.DataFrame) -> Figure:
    """Arrivals of each rule in each setting, with the thesis's."""
    figure, axes = panels(2, 4, height=2.2, sharey="row")
    for panel, rows in _settings(main, axes):
        panel.bar(rows["memory"], rows["arrivals_per_1024"], color=COLOURS[:4], alpha=0.75)
        panel.vlines(rows["memory"], 1024 * rows["low"], 1024 * rows["high"], color="black")
        panel.plot(np.arange(len(rows)) + 0.22, rows["thesis_arrivals"], **PUBLISHED)
    figure.supylabel("arrivals per 1024 trials", size=9)
    return figure


@styled
def boxes(main: pd.DataFrame, steps: pd.DataFrame) -> Figure:
    """Steps to the goal of each rule in each setting."""
    figure, axes = panels(2, 4, height=2.2, sharey="row")
    for panel, rows in _settings(main, axes):
        drawn = [
            box_of(steps[steps["condition"] == r.condition], r.memory) for r in rows.itertuples()
        ]
        draw_boxes(panel, drawn, list(COLOURS[:4]))
        panel.plot(np.arange(len(rows)) + 1, rows["thesis_median"], zorder=3, **PUBLISHED)
    figure.supylabel("steps to goal", size=9)
    return figure


@styled
def histogram(steps: pd.DataFrame, rules: Mapping[int, str]) -> Figure:
    """The share of arrivals that took each number of steps, by rule."""
    figure, (axes,) = panels(1, len(rules), height=2.3, sharex=True, sharey=True)
    for panel, colour, (condition, rule) in zip(axes, COLOURS, rules.items(), strict=False):
        of_condition = steps[steps["condition"] == condition]
        counts = of_condition["arrivals"].groupby(of_condition["steps"].clip(upper=_LONGEST)).sum()
        panel.bar(counts.index, counts / counts.sum(), width=0.9, color=colour)
        panel.set(title=rule, xlabel="steps to goal")
    axes[0].set_ylabel("share of arrivals")
    return figure


@styled
def counts(moments: Any, rule: str) -> Figure:
    """A square of counts for each action and moment, from `[moment, next, current, action]`."""
    figure, ((axes,),) = panels(height=4.5)
    spaced = np.pad(moments, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=np.nan)
    times, side, _, actions = spaced.shape
    mosaic = spaced.transpose(3, 1, 0, 2).reshape(actions * side, times * side)[:-1, :-1]
    image = axes.imshow(mosaic, norm=PowerNorm(0.5, 0), interpolation="none")
    winds = ("east", "south", "west", "north")
    after = [f"trial {16 * (t + 1)}\n{winds[t % 4]} wind" for t in range(times)]
    axes.set_xticks(side * (np.arange(times) + 0.5) - 1, after)
    axes.set_yticks(side * (np.arange(actions) + 0.5) - 1, ["west", "east", "north", "south"])
    axes.set(title=f"Counts under the {rule} rule", ylabel="action", frame_on=False)
    axes.tick_params(length=0)
    figure.colorbar(image, ax=axes, shrink=0.7, label="count")
    return figure
