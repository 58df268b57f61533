"""The report of a fit."""

import functools

import pandas as pd

from windvane._results import Results
from windvane.report import behaviour_figures, fit_figures, groups
from windvane.report.page import Block, Heading, Page, Plot, Table, interval
from windvane.report.verdict import verdict

METHODS = {
    "ml": "maximum likelihood",
    "map": "the posterior's mode under each parameter's prior",
    "empirical-bayes": "the posterior's mode under a prior that is fitted to the group",
    "hierarchical": "the posterior's median in one model of the whole group",
}
_INTEGRATED = (
    "Higher is better for the log evidence, by importance sampling, and lower for the rest."
)
_EVIDENCE = {
    "laplace": "Lower is better, but for the log evidence, which is Laplace's.",
    "ml": _INTEGRATED,
    "map": _INTEGRATED,
    "empirical-bayes": f"{_INTEGRATED} It is charged for the group's means and spreads.",
    "hierarchical": "Left-out people: the log probability of each one's choices given only the "
    "others', where higher is better. For the NLL, lower is.",
}
_HEADINGS = {
    "n_parameters": "free",
    "nll": "NLL",
    "bic": "BIC",
    "choice_nll": "of choices",
    "time_nll": "of times",
    "evidence_difference": "difference",
    "held_out_nll": "held-out NLL",
    "best_for": "best for",
    "held_out_difference": "behind by",
    "integrated_bic": "integrated BIC",
    "elpd": "left-out people",
    "elpd_difference": "difference",
}


def page(results: Results) -> Page:
    """What was read, the comparison, the parameters, their troubles, and behaviour."""
    settings, fits = results.settings, results.table("fits")
    models, comparison = settings["models"], results.table("comparison")
    totals = _totals(comparison)
    caption = (
        "Totals over the participants whom every model could fit "
        f"({comparison['participants'].min():,}). "
        f"{_EVIDENCE[settings['method'] if results.has('notes') else 'laplace']}"
    )
    if settings["holdout"]:
        caption += f" Held out: fitted without the last {settings['holdout']:.0%} of trials."
    if len(comparison) > 1:
        caption += (
            " Differences are from the best, with their standard errors. Frequency and protected "
            "exceedance are from random-effects selection."
        )
    blocks: list[Block] = [
        *verdict(results),
        *(groups.effect_blocks(results) if results.has("effects") else ()),
        Heading("What was fitted"),
        *results.note("data"),
        f"Estimates are by {METHODS[settings['method']]}, from {settings['starts']} starts. They "
        "are in fits.csv with their intervals, and hidden variables in regressors.csv.",
        Heading("Comparison"),
        Table(totals, caption),
    ]
    if len(comparison) > 1:
        draw = functools.partial(fit_figures.comparison, fits, comparison)
        blocks.append(Plot("comparison", draw, "Each dot is a participant. Bars are medians."))
    if results.has("effects"):
        blocks += groups.population_blocks(results)
    blocks += _behaviour(results, next(iter([*comparison["model"], *fits["model"]])))
    blocks += [Heading("Can the estimates be trusted?"), *_troubles(fits), Heading("Parameters")]
    if results.has("group"):
        blocks.append(Table(results.table("group"), "The population, and the range of 95% of it."))
    scales = results.note("scales") if results.has("scales") else {}
    for number, (name, declared) in enumerate(models.items()):
        rows = fits[(fits["model"] == name) & fits["nll"].notna()]
        if len(rows):
            draw = functools.partial(fit_figures.parameters, rows, name, list(declared))
            blocks += [
                Plot(f"parameters-{number}", draw, "Participants in order, with 95% intervals."),
                Table(
                    _parameters(rows, declared),
                    f"The parameters of {name}." + f" Here {scales.get(name)}." * (name in scales),
                ),
            ]
    if results.has("methods"):
        blocks += [Heading("Methods"), results.note("methods")[groups.leading_model(results)]]
    return Page("Models of participants' choices", blocks, totals)


def _behaviour(results: Results, best: str) -> list[Block]:
    """One-step-ahead predictions, which any table has, and simulations where the world is known."""
    blocks: list[Block] = []

    def add(name: str, table: pd.DataFrame, caption: str) -> None:
        if behaviour_figures.drawable(table):
            blocks.append(
                Plot(name, functools.partial(behaviour_figures.beside_people, table), caption)
            )

    if results.has("calibration"):
        draw = functools.partial(behaviour_figures.calibration, results.table("calibration"))
        caption = (
            "Each model's predictions, in ten bins of equal size, against what people then did."
        )
        blocks += [Heading("Predictions beside the people"), Plot("calibration", draw, caption)]
    if results.has("predictions"):
        table = results.table("predictions")
        add(
            "predictions",
            table[(table["by"] == "") & (table["measure"] != "reward")],
            "Means over participants, with one standard error. Each prediction is of one trial, "
            "from all that the person had met before it. Curves start again where learning does.",
        )
        for number, (by, split) in enumerate(table[table["by"] != ""].groupby("by", sort=False)):
            draw = functools.partial(
                behaviour_figures.by_level, split[split["measure"] != "reward"], by, best
            )
            caption = f"By {by}. Points are the participants, with one standard error."
            caption += f" Lines are the predictions of the model {best}."
            blocks += [Plot(f"predictions-by-{number}", draw, caption)] * (
                split["level"].nunique() > 1
            )
    unplayed = results.note("unplayed") if results.has("unplayed") else []
    if results.has("behaviour") or unplayed:
        blocks.append(Heading("Real and simulated behaviour"))
    if results.has("behaviour"):
        add(
            "behaviour",
            results.table("behaviour"),
            "Means over participants, with one standard error for the real ones. Each fitted model "
            "played the task afresh, ten times for each participant, on their own schedule.",
        )
    some = "Some fits were" if results.has("behaviour") else "The fits were"
    return [*blocks, *(f"{some} not simulated. {reason}" for reason in unplayed)]


def _totals(comparison: pd.DataFrame) -> pd.DataFrame:
    table = comparison.drop(
        columns=["participants", "n_choices", "held_out_choices", "best_by_bic"], errors="ignore"
    )
    if "elpd" in table:  # these would be at shrunken estimates, which maximise nothing
        table = table.drop(columns=["nll", "bic", "log_evidence"], errors="ignore")
        table = table[sorted(table, key=lambda name: name[:4] not in ("mode", "n_pa", "elpd"))]
    table = table[
        sorted(table, key=lambda name: name[:4] not in ("mode", "n_pa", "elpd", "log_", "evid"))
    ]
    table = table[sorted(table, key=lambda name: name[:4] in ("best", "freq", "prot"))]
    for name in table.select_dtypes(float):
        style = "{:.3f}" if name in ("frequency", "protected_exceedance") else "{:,.1f}"
        table[name] = table[name].map(style.format, "ignore").fillna("")
    for gap in table.filter(
        like="_difference"
    ):  # one column for both, so that the table fits a page
        error = table.pop(gap.replace("_difference", "_se"))
        table[gap] = (table[gap] + (" ± " + error).where(error != "", "")).replace("0.0 ± 0.0", "")
    table = table.loc[:, (table != "").any() | table.empty]
    return table.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))


def _troubles(fits: pd.DataFrame) -> list[Block]:
    failed = fits["error"] != ""
    flags = {
        "fitted": ~failed,
        "not converged": ~fits["converged"] & ~failed,
        "at a bound": fits["at_bound"] != "",
        "on a ridge": fits["ridge"] != "",
    }
    blocks: list[Block] = [
        Table(
            pd.DataFrame(flags).groupby(fits["model"], sort=False).sum().reset_index(),
            "Each column counts participants. A parameter is at a bound if its estimate lies at a "
            "limit of its range. It is on a ridge if it has no effect, or if other parameters can "
            "mimic it. The command windvane recover tests such estimates.",
        )
    ]
    if failed.any():
        blocks.append(Table(fits.loc[failed, ["participant", "model", "error"]], "Not fitted."))
    return blocks


def _parameters(fits: pd.DataFrame, declared: dict[str, dict[str, float]]) -> pd.DataFrame:
    def flagged(column: str, name: str) -> int:
        return sum(f" {name} " in f" {names} " for names in fits[column])

    return pd.DataFrame(
        {
            "parameter": name,
            "median [quartiles]": interval(*fits[name].quantile([0.5, 0.25, 0.75])),
            "bounds": f"{bounds['low']:g} to {bounds['high']:g}",
            "at a bound": flagged("at_bound", name),
            "on a ridge": flagged("ridge", name),
        }
        for name, bounds in declared.items()
    )
