"""The figures of group models."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, GREY, legend, line, panels, styled
from windvane.report.behaviour_figures import AXES

_ACROSS = 3


@styled
def forest(effects: pd.DataFrame, model: str) -> Figure:
    """A panel for each term, with a row for each parameter."""
    by_term = effects[effects["term"] != "Intercept"].groupby("term", sort=False)
    names, rows = effects["parameter"].unique(), -(-len(by_term) // _ACROSS)
    columns = -(-len(by_term) // rows)
    figure, axes = panels(rows, columns, 1.1 + 0.25 * len(names), 3 + 2 * columns, sharey=True)
    for panel, (term, own) in zip(axes.flat, by_term, strict=False):
        panel.axvline(0, color=GREY, linewidth=0.6)
        for place, row in enumerate(own.itertuples()):
            colour = COLOURS[0] if row.converged else COLOURS[5]
            panel.plot([row.low, row.high], [place] * 2, color=colour)
            face, marker = colour if row.credible else "white", "o" if row.converged else "x"
            panel.plot(row.mean, place, marker, color=colour, markerfacecolor=face)
        panel.set_yticks(range(len(names)), names)
        panel.set(title=term, xlabel="effect (logit)", ylim=(len(names) - 0.5, -0.5))
    for unused in axes.flat[len(by_term) :]:
        unused.set_visible(False)
    figure.suptitle(model)
    return figure


@styled
def behaviour(table: pd.DataFrame, members: pd.DataFrame, model: str) -> Figure:
    """A panel for each measure: each group's participants, and one model's simulations of them."""
    table = table.merge(members, on="participant")
    real, played = table[table["model"].isna()], table[table["model"] == model]
    measures = real.dropna(subset="value")["measure"].unique()
    levels = members.sort_values("order")["level"].unique()
    rows = max(-(-len(measures) // _ACROSS), 1)
    figure, axes = panels(rows, int(np.clip(len(measures), 1, _ACROSS)), height=3.2)
    for panel, measure in zip(axes.flat, measures, strict=False):
        conditions = real.loc[real["measure"] == measure, "condition"].unique()
        numbers = pd.to_numeric(pd.Series(conditions), errors="coerce").to_numpy()
        curve = not np.isnan(numbers).any()
        places = numbers if curve else np.arange(len(conditions))
        for number, level in enumerate(levels):
            people, simulated = (
                own[(own["measure"] == measure) & (own["level"] == level)].groupby("condition")
                for own in (real, played)
            )
            at = places + np.ptp(places) / len(places) * 0.15 * (number - (len(levels) - 1) / 2)
            found = people["value"].agg(["mean", "sem"]).reindex(conditions)
            look, name = line(number), f"{members['column'].iloc[0]}: {level}"
            panel.errorbar(at, *found.T.to_numpy(), fmt="o", ms=3, color=look["color"], label=name)
            look |= {} if curve else {"linestyle": "", "marker": "_", "markersize": 12}
            panel.plot(at, simulated["value"].mean().reindex(conditions), **look)
        if not curve:
            tilt = 30 if len(measures) > 1 and max(map(len, conditions)) > 5 else 0
            panel.set_xticks(places, conditions, rotation=tilt, ha="right" if tilt else "center")
        panel.set(xlabel=AXES[measure][0], ylabel=AXES[measure][1])
        panel.margins(x=0.05 if curve else 0.25)
    for unused in axes.flat[len(measures) :]:
        unused.set_visible(False)
    legend(figure, axes.flat)
    return figure
