"""The part of a fit's report that is about its group model."""

import functools

import pandas as pd

from windvane._results import Results
from windvane.report import group_figures
from windvane.report.page import Block, Heading, Plot, Table, interval

_MOST_COLUMNS = 3  # covariates by which behaviour is drawn


def blocks(results: Results) -> list[Block]:
    """Effects, behaviour by group, spreads and reliability."""
    effects, formula = results.table("effects"), results.settings["formula"]
    order = dict.fromkeys([*results.table("comparison")["model"], *effects["model"]])
    found: list[Block] = [
        Heading("Effects"),
        f"Each parameter, on its unbounded (logit) scale, is normal about {formula or 'one mean'}. "
        "An intercept has the parameter's own prior, each effect a normal prior of that width "
        "about 0, and each spread a half-normal one. The draws are in posterior.nc.",
    ]
    units = effects.drop_duplicates("term")
    if len(units) > 1:
        found.append(" ".join(f"{row.term}: {row.unit}." for row in units.itertuples()))
    if any(":" in term for term in units["term"]):
        found.append(
            "A term that is also in an interaction is the effect at the other's reference level, "
            "or at its mean. The interaction is how that effect changes away from there."
        )
    for number, model in enumerate(order):
        own = effects[effects["model"] == model]
        if len(units) > 1:
            caption = "Means and 95% intervals. Filled ones exclude 0; crosses have not converged."
            draw = functools.partial(group_figures.forest, own, model)
            found.append(Plot(f"effects-{number}", draw, caption))
        caption = (
            f"The effects in {model}. In its own units, an effect is a change from the intercept."
        )
        found.append(Table(effects_shown(own).drop(columns="model"), caption))
    if results.has("behaviour") and results.has("members") and len(results.table("members")):
        found.append(Heading("Behaviour by group"))
        best, by_column = next(iter(order)), results.table("members").groupby("column", sort=False)
        for number, (_, own) in enumerate(list(by_column)[:_MOST_COLUMNS]):
            draw = functools.partial(group_figures.behaviour, results.table("behaviour"), own, best)
            caption = f"Points are the participants, with one standard error. Lines are {best}."
            found.append(Plot(f"behaviour-by-group-{number}", draw, caption))
    found.append(Heading("Differences between people"))
    if results.has("reliability"):
        caption = (
            "The correlation of people's true parameters from one level to another, net of the "
            "formula's effects and of the noise in their choices."
            + " Across sessions, that is the test-retest reliability."
            * ("session" in set(results.table("reliability")["across"].str.casefold()))
        )
        found.append(Table(_shown(results.table("reliability"), "across", "correlation"), caption))
    caption = "Standard deviations on the unbounded scale, of people's levels and of their slopes."
    return [*found, Table(_shown(results.table("spreads"), "source", "spread"), caption)]


def effects_shown(effects: pd.DataFrame) -> pd.DataFrame:
    """The table of effects, with its intervals as text."""
    table = _shown(effects, "term", "effect")
    natural = effects[["natural", "natural_low", "natural_high"]].to_numpy()
    table.insert(4, "in its own units", [interval(*row) for row in natural])
    table.insert(5, "credible", effects["credible"].map({True: "yes", False: ""}))
    return table


def _shown(table: pd.DataFrame, axis: str, name: str) -> pd.DataFrame:
    ends = table[["mean", "low", "high"]].to_numpy()
    columns = {
        name: [interval(mean, low, high, 2) for mean, low, high in ends],
        "R-hat": table["r_hat"].map("{:.3f}".format),
        "effective size": table["ess"].map("{:,.0f}".format),
        "converged": table["converged"].map({True: "yes", False: "NO"}),
    }
    return table[["model", "parameter", axis]].assign(**columns)
