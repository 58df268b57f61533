"""The figures of the habit study."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, GREY, PUBLISHED, legend, line, panels, styled
from windvane.report.grid_figures import draw_boxes

_POLICIES = ("left-left", "left-right", "right-left", "right-right", "left", "right", "start")
_AGENTS = {"naive": GREY, "specialist": COLOURS[5], "generalist": COLOURS[0]}


@styled
def counts(mornings: Mapping[str, Any], last: pd.DataFrame) -> Figure:
    """Each agent's counts `[day, policy]`, as a heat map and as curves."""
    figure, axes = panels(2, len(mornings), height=2.4, sharey="row")
    top = max(days.max() for days in mornings.values())
    for (heat, curves), (agent, days) in zip(axes.T, mornings.items(), strict=True):
        image = heat.imshow(days.T, aspect="auto", vmin=0, vmax=top)
        heat.set_yticks(range(len(_POLICIES)), _POLICIES)
        heat.set_title(agent)
        for number, policy in enumerate(_POLICIES):
            curves.plot(days[:, number], label=policy, linewidth=1.2, **line(number))
        printed = last["paper_count"][last["agent"] == agent]
        curves.plot([len(days) - 1] * len(printed), printed, **PUBLISHED)
        curves.set(xlabel="day", xlim=heat.get_xlim())
    axes[1, 0].set_ylabel("count")
    figure.colorbar(image, ax=axes[0], label="count")
    legend(figure, axes[1])
    return figure


@styled
def daily(tests: pd.DataFrame) -> Figure:
    """Each trained agent's daily reward rate, beside the naive agent's."""
    figure, (axes,) = panels(1, 2, sharey=True)
    for panel, trained in zip(axes, ("specialist", "generalist"), strict=True):
        for agent in "naive", trained:
            curve, colour = tests[tests["agent"] == agent], _AGENTS[agent]
            panel.plot(curve["day"], curve["mean"], color=colour, label=agent)
            band = (curve["mean"] - curve["std"], curve["mean"] + curve["std"])
            panel.fill_between(curve["day"], *band, color=colour, alpha=0.15, linewidth=0)
        panel.set(title=trained, xlabel="day", ylim=(0, 1))
    axes[0].set_ylabel("reward rate (mean ± 1 s.d.)")
    legend(figure, axes)
    return figure


@styled
def boxes(summary: pd.DataFrame, episodes: pd.DataFrame) -> Figure:
    """Each agent's reward rate over episodes, in a panel for each environment."""
    figure, (axes,) = panels(1, 3, sharey=True)
    rates = episodes.groupby(["condition", "phase"])["success"]
    parts = ("whislo", "q1", "med", "q3", "whishi")
    for panel, (place, rows) in zip(axes, summary.groupby("environment", sort=False), strict=True):
        drawn = []
        for row in rows.itertuples():
            spread = rates.get_group((row.condition, place)).quantile(np.linspace(0, 1, 5))
            drawn.append(
                {"label": row.agent, "fliers": [], **dict(zip(parts, spread, strict=True))}
            )
        draw_boxes(panel, drawn, [_AGENTS[agent] for agent in rows["agent"]])
        panel.plot(np.arange(len(rows)) + 1.4, rows["paper_reward_rate"], **PUBLISHED)
        panel.set(title=f"{place} environment", ylim=(-0.03, 1))
    axes[0].set_ylabel("reward rate")
    return figure


@styled
def matrix(summary: pd.DataFrame) -> Figure:
    """Reward rates by agent and environment: ours, and the paper's."""
    figure, (axes,) = panels(1, 2, height=2.4)
    agents, places = summary["agent"].unique(), summary["environment"].unique()
    columns = {"windvane": "reward_rate", "paper": "paper_reward_rate"}
    for panel, (title, column) in zip(axes, columns.items(), strict=True):
        rates = summary[column].to_numpy().reshape(len(agents), len(places))
        panel.imshow(rates, vmin=0, vmax=1, aspect="auto")
        for (y, x), rate in np.ndenumerate(rates):
            colour = "black" if rate > 0.55 else "white"
            panel.text(x, y, f"{rate:.2f}", ha="center", va="center", color=colour)
        panel.set_xticks(range(len(places)), places)
        panel.set_yticks(range(len(agents)), agents)
        panel.set_title(title)
    return figure


@styled
def by_precision(rates: pd.DataFrame) -> Figure:
    """The specialist's reward rates against precision, in a panel for each inference scheme."""
    schemes = rates.groupby("scheme", sort=False)
    figure, (axes,) = panels(1, len(schemes), sharey=True)
    for panel, (scheme, of_scheme) in zip(axes, schemes, strict=True):
        naive = of_scheme[of_scheme["agent"] == "naive"].groupby("precision")["reward_rate"].mean()
        panel.plot(naive, "--", color=GREY, label="naive, in all three")
        for place, rows in of_scheme[of_scheme["agent"] == "specialist"].groupby(
            "environment", sort=False
        ):
            panel.plot(
                rows["precision"], rows["reward_rate"], "o-", ms=3, label=f"specialist, {place}"
            )
        panel.set(title=f"{scheme} inference", xlabel="precision", xscale="log", ylim=(-0.03, 1))
        panel.set_xticks([0.125, 0.25, 0.5, 1], ["1/8", "1/4", "1/2", "1"])
        panel.minorticks_off()
    axes[0].set_ylabel("reward rate")
    legend(figure, axes)
    return figure


@styled
def recovery(curves: pd.DataFrame) -> Figure:
    """The expected reward of each rule, before, during and after the move."""
    figure, ((axes,),) = panels(height=3.2)
    axes.axvspan(0, 256, color=GREY, alpha=0.1, linewidth=0)
    for rule, curve in curves.groupby("rule", sort=False):
        axes.plot(curve["trial"], curve["reward"], label=rule)
    axes.set(xlabel="trials since the move", ylabel="expected reward", ylim=(-0.03, 1))
    legend(figure, [axes])
    return figure
