"""The figures of the expertise study."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import COLOURS, GREY, legend, line, panels, styled

_TWO_LEVELS = "two levels"
_LOOKS: dict[str, dict[str, Any]] = {
    _TWO_LEVELS: {"color": COLOURS[0], "linewidth": 2.0},
    "two levels, plan kept": {"color": COLOURS[4]},
    "flat": {"color": COLOURS[1]},
    "flat, plan kept": {"color": COLOURS[5]},
    "flat, plan kept, habits": {"color": COLOURS[3]},
    "flat, counts per cell": {"color": COLOURS[2]},
    "flat, short": {"color": GREY},
    "two levels, no habits": {"color": "black"},
    "two levels, upper forgetting alone": {"color": COLOURS[2], "linestyle": "--"},
    "two levels, lower forgetting alone": {"color": COLOURS[3], "linestyle": "--"},
}
_SHOWN_AFTER = 48  # trials


@styled
def mazes(homes: Mapping[str, Any]) -> Figure:
    """Each maze from above, given a room's `rows`, the doors `shut` and the `reward`."""
    figure, (row,) = panels(1, len(homes), height=3.1)
    for axes, (name, home) in zip(row, homes.items(), strict=True):
        room = np.array([[symbol == "#" for symbol in each] for each in home["rows"]])
        pitch, walled = len(room) + 1, np.pad(room, (1, 0), constant_values=True)
        walls = np.pad(np.tile(walled, (3, 3)), (0, 1), constant_values=True)
        chests = pitch * np.column_stack(np.divmod(np.arange(9), 3)) + pitch // 2
        for a, b in np.argwhere(np.abs(chests[:, None] - chests).sum(axis=-1) == pitch):
            walls[*(chests[a] + chests[b]) // 2] = f"{min(a, b)}-{max(a, b)}" in home["shut"]
        axes.imshow(walls, cmap="Greys", vmax=1.8)
        axes.plot(*chests.T[::-1], "o", color=COLOURS[0], markersize=3)
        axes.plot(*chests[home["reward"], ::-1], "*", color=COLOURS[1], markersize=13)
        axes.set_title(f"maze {name}")
        axes.set_axis_off()
    return figure


def _in_blocks(curve: pd.DataFrame, trials: int) -> pd.DataFrame:
    measures = curve[["trial", "success", "moves", "work"]]
    return measures.groupby(curve["trial"].to_numpy() // trials).mean()


@styled
def practice(curves: pd.DataFrame) -> Figure:
    """Work and moves over the trials at home."""
    figure, ((work, moves),) = panels(1, 2, height=3.9)
    for agent, curve in curves[curves["phase"] == "home"].groupby("agent", sort=False):
        if not str(agent).endswith("alone"):
            means, look = _in_blocks(curve, 8), {"linewidth": 1} | _LOOKS[str(agent)]
            work.plot(means["trial"], means["work"] / means["moves"], label=agent, **look)
            moves.plot(means["trial"], means["moves"], **look)
    work.set(xlabel="trial", ylabel="backups per move", yscale="log")
    work.yaxis.set_major_formatter("{x:,.0f}")
    moves.set(xlabel="trial", ylabel="moves per trial", ylim=(0, None))
    legend(figure, [work])
    return figure


@styled
def changes(curves: pd.DataFrame) -> Figure:
    """Success after each change, with the two-level novice beside it."""
    figure, (row,) = panels(1, 3, height=3.9, sharey=True)
    early = curves[curves["trial"] < _SHOWN_AFTER]
    for axes, phase in zip(row, ("reward moved", "new maze", "new layout"), strict=True):
        for agent, curve in early[early["phase"] == phase].groupby("agent", sort=False):
            if str(agent).startswith(_TWO_LEVELS) or agent in ("flat", "flat, plan kept"):
                means, look = _in_blocks(curve, 2), {"linewidth": 1} | _LOOKS[str(agent)]
                axes.plot(means["trial"], means["success"], label=agent, **look)
        novice = early[
            (early["agent"] == _TWO_LEVELS) & (early["phase"] == f"{phase}, as a novice")
        ]
        means = _in_blocks(novice, 2)
        label = f"{_TWO_LEVELS}, as a novice"
        axes.plot(means["trial"], means["success"], ":", label=label, **_LOOKS[_TWO_LEVELS])
        axes.set(title=phase, xlabel="trials since the change")
    row[0].set_ylabel("success")
    legend(figure, row)
    return figure


@styled
def growth(curves: pd.DataFrame) -> Figure:
    """Reward by day, in a panel for each task."""
    figure, axes = panels(2, 3, height=2.5, sharey=True)
    looks = {name: line(n) for n, name in enumerate(curves["policies"].unique())}
    for panel, (task, of_task) in zip(axes.flat, curves.groupby("task", sort=False), strict=True):
        days = np.unique(of_task["trial"])
        change = days[-1] + days[1]
        for policies, curve in of_task.groupby("policies", sort=False):
            if curve["trial"].max() == days[-1]:  # a full list with nothing to learn is run briefly
                trial = curve["trial"] + change * (curve["phase"] != curve["phase"].iloc[0])
                panel.plot(trial, curve["reward"], label=policies, linewidth=1.2, **looks[policies])
        panel.axvline(change, color=GREY, linewidth=0.5)
        panel.set(title=task, xlabel="trial")
    for panel in axes[:, 0]:
        panel.set_ylabel("share of the best reward")
    legend(figure, axes.flat)
    return figure
