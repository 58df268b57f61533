"""People's behaviour, beside what fitted models predict or do."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from windvane._style import BLACK, GREY, legend, line, panels, styled

_ACROSS = 4
_STAGE = "tenth of the way through"
AXES = {  # by measure: across, and up
    "reward": (_STAGE, "mean reward"),
    "switch": (_STAGE, "share of choices changed"),
    "good decks": (_STAGE, "share from the good decks"),
    "correct": (_STAGE, "share of better responses"),
    "response": (_STAGE, "mean response"),
    "time": (_STAGE, "mean response time (s)"),
    "reversal": ("trials since a reversal", "share choosing the newly better option"),
    "stay": ("the last trial", "share of choices repeated"),
    "deck": ("deck", "share of cards"),
    "accuracy": ("", "share of better responses"),
    "choice": ("option", "share of choices"),
}


def drawable(table: pd.DataFrame) -> list[str]:
    """The measures that have more than one point."""
    real = table[table["model"].isna()].dropna(subset="value")
    points = real.groupby("measure", sort=False)["condition"].nunique()
    return list(points.index[points > 1])


def _grid(count: int, height: float) -> tuple[Figure, list[Any]]:
    rows = -(-count // _ACROSS)
    columns = -(-count // rows)
    figure, axes = panels(rows, columns, height, min(9.0, 1.5 + 3.5 * columns))
    for unused in axes.flat[count:]:
        unused.set_visible(False)
    return figure, list(axes.flat[:count])


def _look(number: int) -> dict[str, Any]:
    """Black is kept for the participants."""
    style = line(number)
    return style | {"color": GREY} if style["color"] == BLACK else style


@styled
def beside_people(table: pd.DataFrame) -> Figure:
    """A panel for each measure: the participants, and each model."""
    measures, names = drawable(table), list(table["model"].dropna().unique())
    figure, axes = _grid(len(measures), 3.6)
    for panel, measure in zip(axes, measures, strict=True):
        rows = table[table["measure"] == measure]
        people = rows[rows["model"].isna()].groupby("condition", sort=False)["value"]
        means, curve = people.mean().dropna(), AXES[measure][0] == _STAGE or measure == "reversal"
        places = means.index.astype(int) if curve else np.arange(len(means))
        width = min(0.15, 0.5 / max(len(names), 1))
        look: dict[str, Any] = {"marker": "o", "linestyle": "-" if curve else "", "markersize": 4}
        panel.errorbar(
            places, means, people.sem()[means.index], color=BLACK, label="participants", **look
        )
        for model, each in rows.groupby("model", sort=False):
            number, found = names.index(model), each.groupby("condition")["value"].mean()
            shift = 0 if curve else width * (number + 1)
            style = _look(number) | (
                {} if curve else {"marker": "Ds^"[number // 8 % 3], "linestyle": ""}
            )
            panel.plot(
                places + shift, found.reindex(means.index), label=model, markersize=4, **style
            )
        if not curve:
            labels = [textwrap.fill(label, 9) for label in means.index]
            panel.set_xticks(places + width * len(names) / 2, labels)
        panel.set(xlabel=AXES[measure][0], ylabel=AXES[measure][1])
    legend(figure, axes)
    return figure


@styled
def by_level(table: pd.DataFrame, column: str, model: str) -> Figure:
    """A panel for each measure, with a column's levels across, and a colour for each condition."""
    table = table.dropna(subset="value")
    table = table[table.groupby("measure")["level"].transform("nunique") > 1]
    measures, levels = table["measure"].unique(), table["level"].unique()
    numbers = pd.to_numeric(pd.Series(levels).str.split(" to ").str[0], errors="coerce")
    levels = np.sort(levels) if numbers.isna().any() else levels[np.argsort(numbers)]
    figure, axes = _grid(max(len(measures), 1), 3.4)
    for panel, measure in zip(axes, measures, strict=False):
        by_condition = list(table[table["measure"] == measure].groupby("condition", sort=False))
        paired = measure == "choice" and len(by_condition) == 2  # then one tells the other
        for number, (condition, rows) in enumerate(by_condition[paired:]):
            people, predicted = (
                each.groupby("level")["value"].agg(["mean", "sem"]).reindex(levels)
                for each in (rows[rows["model"].isna()], rows[rows["model"] == model])
            )
            look, places = _look(number), np.arange(len(levels))
            panel.errorbar(
                places,
                *people.T.to_numpy(),
                fmt="o",
                ms=4,
                color=look["color"],
                label=condition or None,
            )
            panel.plot(places, predicted["mean"], **look)
        tilt = 30 if max(map(len, levels)) * len(levels) > 20 else 0
        panel.set_xticks(
            range(len(levels)), levels, rotation=tilt, ha="right" if tilt else "center"
        )
        panel.set(xlabel=column, ylabel=AXES[measure][1])
        if by_condition[0][0]:
            panel.legend(title=AXES[measure][0], ncols=1 + len(by_condition) // 6, fontsize=8)
    return figure


@styled
def calibration(table: pd.DataFrame) -> Figure:
    """What was observed, against what each model predicted."""
    figure, ((axes,),) = panels(height=3.4, width=6)
    axes.axline((table["predicted"].mean(),) * 2, slope=1, color=GREY, linewidth=0.6)
    for number, (model, rows) in enumerate(table.groupby("model", sort=False)):
        axes.plot(
            rows["predicted"],
            rows["observed"],
            marker="o",
            markersize=3,
            label=model,
            **_look(number),
        )
    chances = table[["predicted", "observed"]].stack().between(0, 1).all()
    axes.set(
        xlabel="predicted" + " chance" * bool(chances), ylabel="observed" + " share" * bool(chances)
    )
    figure.legend(loc="outside right upper")
    return figure
