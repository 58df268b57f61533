"""Figures about walking a grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, panels, styled
from windvane.report.study_figures import row_names

BOXES = "Boxes show the median and quartiles, and whiskers the 5th and 95th percentiles."


def box_of(steps: pd.DataFrame, label: str) -> dict[str, Any]:
    """A box for `Axes.bxp`, from a histogram with the columns `steps` and `arrivals`."""
    shares, values = [0.05, 0.25, 0.5, 0.75, 0.95], np.full(5, np.nan)
    if len(steps):
        values = np.quantile(
            steps["steps"], shares, weights=steps["arrivals"], method="inverted_cdf"
        )
    names = ("whislo", "q1", "med", "q3", "whishi")
    return {"label": label, "fliers": [], **dict(zip(names, values, strict=True))}


def draw_boxes(axes: Any, boxes: list[dict[str, Any]], colours: list[str], **options: Any) -> None:
    """Filled boxes with black medians."""
    drawn = axes.bxp(
        boxes, patch_artist=True, medianprops={"color": "black"}, widths=0.6, **options
    )
    for patch, colour in zip(drawn["boxes"], colours, strict=True):
        patch.set(facecolor=colour, alpha=0.75)


@styled
def steps_by_condition(
    steps: pd.DataFrame, summary: pd.DataFrame, names: Mapping[int, str]
) -> Figure:
    """A box of steps to the goal for each row of the summary."""
    figure, ((axes,),) = panels(height=0.9 + 0.28 * len(summary))
    boxes = [
        box_of(
            steps[
                (steps["condition"] == row["condition"]) & (steps["phase"] == row.get("phase", ""))
            ],
            name,
        )
        for row, name in zip(summary.to_dict("records"), row_names(summary, names), strict=True)
    ]
    draw_boxes(axes, boxes, [COLOURS[4]] * len(boxes), orientation="horizontal")
    axes.invert_yaxis()
    axes.set_xlabel("steps to goal")
    return figure


@styled
def visits(table: pd.DataFrame, names: Mapping[int, str]) -> Figure:
    """A map for each condition and wind, coloured by mean visits per trial."""
    conditions, winds = table["condition"].unique(), table["wind"].unique()
    figure, axes = panels(len(conditions), len(winds), height=1.7, width=2.4 + 1.65 * len(winds))
    # With square cells, the "constrained" layout clips the labels.
    figure.set_layout_engine("compressed", w_pad=0.08, h_pad=0.08)
    top = table["visits"].max()
    for (condition, wind), places in table.groupby(["condition", "wind"]):
        panel = axes[list(conditions).index(condition), list(winds).index(wind)]
        cells = places.assign(visits=places["visits"].where(places["symbol"] != "#"))
        image = panel.imshow(
            cells.pivot(index="row", columns="column", values="visits"), vmin=0, vmax=top
        )
        for place in places.itertuples():
            text = place.symbol if place.symbol in "SG" else ""
            text = f"{text}\n{place.visits:.2f}".strip() if len(places) <= 16 else text
            if text and place.symbol != "#":
                colour = "black" if place.visits > 0.55 * top else "white"
                panel.text(
                    place.column, place.row, text, ha="center", va="center", color=colour, size=7
                )
    for panel in axes.flat:
        panel.set(xticks=[], yticks=[], frame_on=False)
    for panel, wind in zip(axes[0], winds, strict=True):
        panel.set_title(wind)
    for panel, condition in zip(axes[:, 0], conditions, strict=True):
        panel.set_ylabel(names[condition].replace(", ", "\n"), rotation=0, ha="right", va="center")
    figure.colorbar(image, ax=axes, shrink=min(1, 2.5 / len(conditions)), label="visits per trial")
    return figure
