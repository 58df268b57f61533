"""The figures of fits and of their recovery."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, GREY, panels, styled

_ACROSS = 4


def _grid(count: int, title: str) -> tuple[Figure, list[Any]]:
    figure, axes = panels(-(-count // _ACROSS), min(count, _ACROSS), height=2.1)
    figure.suptitle(title)
    for unused in axes.flat[count:]:
        unused.set_visible(False)
    return figure, list(axes.flat[:count])


@styled
def comparison(fits: pd.DataFrame, totals: pd.DataFrame) -> Figure:
    """Each participant's evidence against the best model's, and how common each model is."""
    models = list(totals["model"])
    cost = "ln P(left-out person)" if "elpd" in totals else "log evidence"
    wide = fits.pivot(index="participant", columns="model", values="log_evidence")[models].dropna()
    figure, ((gaps, shares),) = panels(
        1, 2, height=1.2 + 0.32 * len(models), sharey=True, width_ratios=[2, 1]
    )
    for place, model in enumerate(models):
        gap = wide[model] - wide[models[0]]
        gaps.plot(gap, place + np.linspace(-0.2, 0.2, len(gap)), ".", color=COLOURS[0], alpha=0.6)
        gaps.plot([gap.median()] * 2, [place - 0.35, place + 0.35], color="black")
    gaps.axvline(0, color=GREY, linewidth=0.5)
    gaps.set_yticks(range(len(models)), models)
    gaps.set(xlabel=f"{cost}, less that of {models[0]}", ylim=(len(models) - 0.5, -0.5))
    shares.barh(range(len(models)), totals["frequency"], height=0.6)
    shares.set(xlabel="frequency in the population", xlim=(0, 1))
    return figure


@styled
def parameters(fits: pd.DataFrame, model: str, names: Sequence[str]) -> Figure:
    """A panel for each parameter, with every participant's estimate."""
    figure, axes = _grid(len(names), model)
    for panel, name in zip(axes, names, strict=True):
        ordered, places = fits.sort_values(name), np.arange(len(fits))
        panel.vlines(places, ordered[f"{name}_low"], ordered[f"{name}_high"], GREY, linewidth=0.6)
        panel.plot(places, ordered[name], ".")
        panel.set(title=name, xticks=[])
    return figure


@styled
def recovered(estimates: pd.DataFrame, model: str) -> Figure:
    """A panel for each parameter, with estimates against the truth."""
    by_name = estimates.groupby("parameter", sort=False)
    figure, axes = _grid(len(by_name), model)
    for panel, (name, rows) in zip(axes, by_name, strict=True):
        panel.plot(rows["true"], rows["estimated"], ".")
        panel.axline((rows["true"].mean(),) * 2, slope=1, color=GREY, linewidth=0.6)
        panel.set(title=name, xlabel="true", ylabel="estimated")
    return figure


@styled
def confusion(shares: pd.DataFrame) -> Figure:
    """Models that made the data down, and models that fit best across."""
    table = shares.pivot_table("share", "simulated", "best_fit", sort=False)
    figure, ((axes,),) = panels(height=1.8 + 0.45 * len(table), width=3 + 0.6 * len(table))
    axes.imshow(table, vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(table.to_numpy()):
        colour = "black" if share > 0.5 else "white"
        axes.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(table)), table.columns, rotation=30, ha="right")
    axes.set_yticks(range(len(table)), table.index)
    axes.set(xlabel="fits best", ylabel="simulated")
    return figure
