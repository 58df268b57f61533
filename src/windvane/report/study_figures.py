"""Figures that suit any study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, legend, line, panels, styled
from windvane.report.page import cell

MAX_PANELS = 12


def _name(row: Mapping[str, object], columns: list[str]) -> str:
    """Words speak for themselves, but a number needs its column."""
    parts = [
        cell(row[c]) if isinstance(row[c], str) else f"{c.rpartition('.')[2]} {cell(row[c])}"
        for c in columns
        if not pd.isna(row[c])
    ]
    return ", ".join(part if len(part) < 32 else part[:29] + "..." for part in parts)


def condition_names(summary: pd.DataFrame, columns: list[str]) -> dict[int, str]:
    """A short name for each condition."""
    return {row["condition"]: _name(row, columns) or "all" for row in summary.to_dict("records")}


def row_names(summary: pd.DataFrame, names: Mapping[int, str]) -> list[str]:
    """A name for each row of a summary, with its phase if there are any."""
    phases = ": " + summary["phase"] if "phase" in summary else [""] * len(summary)
    return [
        names[number] + phase for number, phase in zip(summary["condition"], phases, strict=True)
    ]


@styled
def means(summary: pd.DataFrame, names: Mapping[int, str], measure: str) -> Figure:
    """Each row's mean with its interval."""
    figure, ((axes,),) = panels(height=0.9 + 0.24 * len(summary))
    places = np.arange(len(summary))
    axes.hlines(places, summary["low"], summary["high"], color=COLOURS[0])
    axes.plot(summary[measure], places, "o", color=COLOURS[0])
    axes.set_yticks(places, row_names(summary, names))
    axes.set(xlabel=measure, ylim=(len(summary) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure


@styled
def curves(points: pd.DataFrame, summary: pd.DataFrame, columns: list[str], measure: str) -> Figure:
    """The measure over trials: a line per value of the first column, and panels for the rest."""
    by_panel: dict[str, list[tuple[str, int]]] = {}
    for row in summary.drop_duplicates("condition").to_dict("records"):
        by_panel.setdefault(_name(row, columns[1:]), []).append(
            (_name(row, columns[:1]), row["condition"])
        )
    titles = list(by_panel)[:MAX_PANELS]
    across = 1 if len(titles) == 1 else 2
    figure, axes = panels(-(-len(titles) // across), across, height=3.0, sharey=True)
    labels = list(dict.fromkeys(label for lines in by_panel.values() for label, _ in lines))
    for panel, title in zip(axes.flat, titles, strict=False):
        for label, condition in by_panel[title]:
            curve, look = points[points["condition"] == condition], line(labels.index(label))
            panel.plot(curve["trial"], curve["mean"], linewidth=1.2, label=label or None, **look)
            band = (curve["mean"] - curve["error"], curve["mean"] + curve["error"])
            panel.fill_between(curve["trial"], *band, color=look["color"], alpha=0.15, linewidth=0)
        panel.set(title=title, xlabel="trial", ylabel=f"{measure} (mean ± 1 s.e.)")
    for unused in axes.flat[len(titles) :]:
        unused.set_visible(False)
    legend(figure, axes.flat)
    return figure
