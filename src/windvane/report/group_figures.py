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
    by_term = effects.groupby("term", sort=False)
    names, rows = list(effects["parameter"].unique()), -(-len(by_term) // _ACROSS)
    columns = -(-len(by_term) // rows)
    figure, axes = panels(rows, columns, 1.1 + 0.25 * len(names), 3 + 2 * columns, sharey=True)
    for panel, (term, some) in zip(axes.flat, by_term, strict=False):
        panel.axvline(0, color=GREY, linewidth=0.6)
        for row in some.itertuples():
            place, colour = names.index(row.parameter), COLOURS[0 if row.converged else 5]
            panel.plot([row.joint_low, row.joint_high], [place] * 2, color=colour, linewidth=0.7)
            panel.plot([row.low, row.high], [place] * 2, color=colour, linewidth=2.2)
            face, marker = (
                colour if row.credible_jointly else "white",
                "o" if row.converged else "x",
            )
            panel.plot(row.mean, place, marker, color=colour, markerfacecolor=face, markersize=6)
        panel.set_yticks(range(len(names)), names)
        panel.set(title=term, xlabel="effect", ylim=(len(names) - 0.5, -0.5))
    for unused in axes.flat[len(by_term) :]:
        unused.set_visible(False)
    figure.suptitle(model)
    return figure


@styled
def correlations(pairs: pd.DataFrame) -> Figure:
    """The lower triangle of their matrix. Among many parameters, it shows the means alone."""
    across, down = list(pairs["parameter"].unique()), list(pairs["other"].unique())
    few, means = len(across) < 8, np.full((len(down), len(across)), np.nan)
    width = min(2 + 0.95 * len(across), 9)
    figure, ((axes,),) = panels(height=1.2 + (0.5 if few else 0.3) * len(down), width=width)
    for row in pairs.itertuples():
        y, x = down.index(row.other), across.index(row.parameter)
        means[y, x] = row.mean
        text = f"{row.mean:z.2f}" + f"\n[{row.low:z.2f}, {row.high:z.2f}]" * few
        weight = "bold" if row.credible_jointly else "normal"
        axes.text(x, y, text, ha="center", va="center", fontsize=7, fontweight=weight)
    axes.imshow(means, cmap="RdBu_r", vmin=-1.6, vmax=1.6, aspect="auto")  # pale, under the text
    axes.set_xticks(range(len(across)), across, rotation=30, ha="right")
    axes.set_yticks(range(len(down)), down)
    return figure


@styled
def checks(table: pd.DataFrame) -> Figure:
    """A panel for each measure, with the people's means over the replays' intervals."""
    by_measure = table.groupby("measure", sort=False)
    rows = -(-len(by_measure) // _ACROSS)
    figure, axes = panels(rows, -(-len(by_measure) // rows), height=2.8)
    for panel, (measure, some) in zip(axes.flat, by_measure, strict=False):
        places, labels = np.arange(len(some)), some["condition"].astype(str)
        inside = some["observed"].between(some["low"], some["high"])
        panel.vlines(places, some["low"], some["high"], COLOURS[0], linewidth=6, alpha=0.35)
        panel.scatter(places, some["observed"], 14, np.where(inside, "black", COLOURS[1]), zorder=3)
        tilt, gap = 30 * (labels.str.len().max() > 5), -(-len(some) // 12)
        panel.set_xticks(
            places[::gap], labels[::gap], rotation=tilt, ha="right" if tilt else "center"
        )
        across, up = AXES.get(measure, ("", measure))
        panel.set(xlabel=across, ylabel=up, xlim=(-0.5, len(some) - 0.5))
    for unused in axes.flat[len(by_measure) :]:
        unused.set_visible(False)
    return figure


@styled
def behaviour(table: pd.DataFrame, members: pd.DataFrame, model: str) -> Figure:
    """A panel for each measure: each group's participants, and one model's simulations of them."""
    table = table.drop(columns="level", errors="ignore").merge(members, on="participant")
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
                some[(some["measure"] == measure) & (some["level"] == level)].groupby("condition")
                for some in (real, played)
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
