"""The parts of a fit's report that are about its group model."""

import functools

import numpy as np
import pandas as pd
from scipy.special import ndtri

from windvane._results import Results
from windvane.estimate.groups.diagnostics import SENSITIVE
from windvane.report import group_figures
from windvane.report.page import Block, Heading, Plot, Table, interval

_MOST_COLUMNS = 3  # covariates by which behaviour is drawn


def effects_of(results: Results) -> pd.DataFrame:
    """The effects. A folder from windvane 0.1 has no joint intervals, so it gets Bonferroni's."""
    effects = results.table("effects")
    if "credible_jointly" in effects:
        return effects
    is_effect = effects["term"] != "Intercept"
    count = is_effect.groupby(effects["model"]).transform("sum").where(is_effect)
    stretch, mean = ndtri(0.025 / count) / ndtri(0.025), effects["mean"]
    low, high = (mean + stretch * (effects[end] - mean) for end in ("low", "high"))
    joint = {"joint_low": low, "joint_high": high, "credible_jointly": (low > 0) | (high < 0)}
    unknown = dict.fromkeys(("p_negligible", "bayes_factor_null", "prior_sensitivity"), np.nan)
    return effects.assign(**joint, **unknown)


def leading_model(results: Results) -> str:
    """The one that predicts best, whether clearly or not."""
    return next(iter([*results.table("comparison")["model"], *results.table("fits")["model"]]))


def effect_blocks(results: Results) -> list[Block]:
    """The effects in each model, the leading one first, and behaviour by group."""
    effects, best = effects_of(results), leading_model(results)
    terms = effects[effects["term"] != "Intercept"].drop_duplicates("term")
    if terms.empty:
        return []
    found: list[Block] = [
        Heading("Effects"),
        " ".join(f"{row.term}: {row.unit}." for row in terms.itertuples())
        + " Effects are on each parameter's logit scale, and also in its own units, as the change "
        "from the intercept. A derived quantity has only its own units.",
        "The joint intervals are widened until all hold together with a probability of 95%, and "
        "only they make an effect credible. Negligible is the probability that an effect is within "
        f"{results.settings.get('rope', 0.1):g} standard deviations between people of 0. A Bayes "
        "factor for no effect that is above 3 is some evidence of none, but it grows with the "
        "width of the effect's prior. The caveat 'prior' marks an effect that the priors sway.",
    ]
    if any(":" in term for term in terms["term"]):
        found.append(
            "A term that is also in an interaction is the effect at the other's reference level, "
            "or at its mean. The interaction is how that effect changes away from there."
        )
    for number, model in enumerate(dict.fromkeys([best, *effects["model"]])):
        rows = effects[(effects["model"] == model) & (effects["term"] != "Intercept")]
        if len(rows):
            caption = (
                "Means, with 95% intervals (thick) and joint ones (thin). Filled points are "
                "credible, and crosses have not converged."
            )
            draw = functools.partial(group_figures.forest, rows, model)
            table = effects_shown(rows).drop(columns="model")
            found += [
                Plot(f"effects-{number}", draw, caption),
                Table(table, f"The effects in {model}."),
            ]
    if results.has("behaviour") and results.has("members") and len(results.table("members")):
        by_column = results.table("members").groupby("column", sort=False)
        for number, (_, members) in enumerate(list(by_column)[:_MOST_COLUMNS]):
            draw = functools.partial(
                group_figures.behaviour, results.table("behaviour"), members, best
            )
            caption = "Points are the participants, with one standard error."
            caption += f" Lines are from the model {best}."
            found.append(Plot(f"behaviour-by-group-{number}", draw, caption))
    return found


def population_blocks(results: Results) -> list[Block]:
    """The leading model's means, spreads and correlations, and its checks."""
    best = leading_model(results)

    def of_best(name: str) -> pd.DataFrame:
        table = results.table(name) if results.has(name) else pd.DataFrame({"model": []})
        return table[table["model"] == best]

    means = of_best("effects").query("term == 'Intercept'")
    natural = _intervals(means, "natural", "natural_low", "natural_high", 3)
    found: list[Block] = [
        Heading("The population"),
        f"These are of {best}. The files effects.csv, spreads.csv and so on have every model.",
        Table(
            _shown(means, {"typical value": natural}),
            "The median person, at the reference levels and the covariates' means.",
        ),
        Table(
            _shown(
                spreads := of_best("spreads"),
                {"of": spreads["source"], "spread": _intervals(spreads)},
            ),
            "Standard deviations between people on the logit scale: of their levels (Intercept), "
            "and of any slopes.",
        ),
    ]
    if len(pairs := of_best("correlations")):
        caption = (
            "Correlations of people's true parameters, net of the formula's effects, with 95% "
            "intervals. Bold ones exclude 0 even allowing for their number."
        )
        found.append(
            Plot("correlations", functools.partial(group_figures.correlations, pairs), caption)
        )
    if len(across := of_best("reliability")):
        caption = (
            "The correlation of people's true parameters from one level to another, net of the "
            "formula's effects and of the noise in their choices."
        )
        if "session" in set(across["across"].str.casefold()):
            caption += " Across sessions, that is the test-retest reliability."
        columns = {"across": across["across"], "correlation": _intervals(across)}
        found.append(Table(_shown(across, columns), caption))
    if len(checks := of_best("checks")):
        caption = (
            "Points are the participants' means. Bars hold 95% of the means of studies that were "
            f"replayed from the posterior of {best}. Points outside them are orange."
        )
        draw = functools.partial(group_figures.checks, checks)
        found += [Heading("Posterior predictive checks"), Plot("checks", draw, caption)]
    if not results.has("correlations"):
        found.append("This fit took parameters as uncorrelated, with one spread for all groups.")
    return found


def effects_shown(effects: pd.DataFrame) -> pd.DataFrame:
    """The table of effects, with its intervals as text."""

    def number(column: str) -> pd.Series:
        return effects[column].map("{:.2f}".format, "ignore").replace("0.00", "<0.01").fillna("")

    ends = effects[["joint_low", "joint_high"]].to_numpy()
    columns = {
        "effect": _intervals(effects),
        "joint": ["" if np.isnan(low) else f"[{low:z.2f}, {high:z.2f}]" for low, high in ends],
        "credible": np.where(effects["credible_jointly"] & effects["converged"], "yes", ""),
        "in its own units": _intervals(effects, "natural", "natural_low", "natural_high", 3),
        "negligible": number("p_negligible"),
        "BF for none": number("bayes_factor_null"),
        "caveat": np.select(
            [~effects["converged"], effects["prior_sensitivity"] > SENSITIVE],
            ["unconverged", "prior"],
            "",
        ),
    }
    return effects[["model", "parameter", "term"]].assign(**columns)


def _intervals(
    table: pd.DataFrame, middle: str = "mean", low: str = "low", high: str = "high", digits: int = 2
) -> list[str]:
    return [interval(a, b, c, digits) for a, b, c in table[[middle, low, high]].to_numpy()]


def _shown(table: pd.DataFrame, columns: dict[str, object]) -> pd.DataFrame:
    diagnostics = {
        "R-hat": table["r_hat"].map("{:.3f}".format),
        "effective size": table["ess"].map("{:,.0f}".format),
        "converged": np.where(table["converged"], "yes", "NO"),
    }
    return table[["parameter"]].assign(**columns, **diagnostics)
