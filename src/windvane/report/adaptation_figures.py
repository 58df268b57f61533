"""The figures of the adaptation study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, GREY, legend, panels, styled

_POINTS = 16  # in a curve
_LOOKS: dict[str, dict[str, Any]] = {
    "never forget": {"color": GREY},
    "best tuned rule": {"color": COLOURS[1]},
    "change point": {"color": COLOURS[4]},
    "contexts": {"color": COLOURS[2]},
    "adaptive": {"color": COLOURS[0], "linewidth": 2.0},
    "told the truth": {"color": "black", "linestyle": ":"},
}


@styled
def ratios(summary: pd.DataFrame) -> Figure:
    """Each rule against the reference, as a map of worlds and periods."""
    table = 100 * summary.pivot_table("ratio", ["world", "period"], "rule", sort=False)
    figure, ((axes,),) = panels(height=1.2 + 0.24 * len(table))
    axes.imshow(table, aspect="auto", vmin=70, vmax=105)
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        colour = "black" if value > 88 else "white"
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)
    axes.set_yticks(range(len(table)), [f"{w}: {p or 'steady'}" for w, p in table.index])
    axes.set_xticks(range(table.shape[1]), [name.replace(" ", "\n", 1) for name in table.columns])
    axes.xaxis.tick_top()
    return figure


@styled
def aligned(curves: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Success by trials since a change, in a panel for each world."""
    worlds = curves.groupby(["world", "period"], sort=False)
    references = summary.groupby(["world", "period"])["reference"].first()
    figure, axes = panels(2, 4, height=2.3)
    for panel, (key, of_world) in zip(axes.flat, worlds, strict=False):
        for label, look in _LOOKS.items():
            rows = of_world[
                of_world["rule"] == (references[key] if label == "best tuned rule" else label)
            ]
            bins = rows["since_change"] // -(-len(rows) // _POINTS)
            means = rows[["since_change", "success"]].groupby(bins).mean()
            panel.plot(*means.to_numpy().T, label=label, **{"linewidth": 1} | look)
        panel.set(title=key[0], xlabel="trials since the change")
    for panel in axes[:, 0]:
        panel.set_ylabel("success")
    for unused in axes.flat[len(worlds) :]:
        unused.set_visible(False)
    legend(figure, axes.flat)
    return figure


@styled
def cycles(table: pd.DataFrame) -> Figure:
    """Arrivals in each cycle of a long run."""
    figure, ((axes,),) = panels(height=3.2)
    for rule, curve in table.groupby("rule", sort=False):
        axes.plot(curve["cycle"], curve["arrivals_per_1024"], label=rule, **_LOOKS[rule])
        colour = _LOOKS[rule]["color"]
        axes.fill_between(
            curve["cycle"], curve["low"], curve["high"], color=colour, alpha=0.1, lw=0
        )
    axes.set(xlabel="cycle of 64 trials", ylabel="arrivals per 1024 trials")
    legend(figure, [axes])
    return figure


@styled
def beliefs(trials: pd.DataFrame) -> Figure:
    """How long ago the agent thought that the wind changed, and which regime it thought held."""
    figure, ((age,), (regime,)) = panels(2, height=1.8, sharex=True)
    for axes in age, regime:
        for trial in trials["trial"][trials["wind_angle"].diff().fillna(0) != 0]:
            axes.axvline(trial - 0.5, color=GREY, linewidth=0.5)
    age.plot(trials["trial"], trials["B.age"])
    age.set_ylabel("trials since a change")
    for angle, in_wind in trials.groupby("wind_angle"):
        wind = ("east", "south", "west", "north")[int(angle) // 90]
        regime.plot(in_wind["trial"], in_wind["B.regime"], "s", markersize=3, label=f"{wind} wind")
    regime.set(xlabel="trial", ylabel="regime")
    regime.locator_params("y", integer=True)
    legend(figure, [regime])
    return figure
