"""The report of parameter and model recovery."""

import functools

import pandas as pd

from windvane._results import Results
from windvane.report import fit_figures
from windvane.report.fit import METHODS
from windvane.report.page import Block, Heading, Page, Plot, Table, interval


def page(results: Results) -> Page:
    """Estimates against the truth, and which model is taken for which."""
    about, recovery = results.note("data"), results.table("recovery")
    lost = recovery[~recovery["recovers"]].groupby("model", sort=False)["parameter"].agg(", ".join)
    table = recovery.round(2).rename(columns=lambda name: name.replace("_", " "))
    table["recovers"] = recovery["recovers"].map({True: "yes", False: "no"})
    criterion = "prediction" if results.settings["method"] == "hierarchical" else "its evidence"
    blocks: list[Block] = [
        f"Each model made {about['participants']:,} participants of {about['trials']:,} trials, "
        f"who were refitted by {METHODS[results.settings['method']]}.",
        *(_power(results.table("power")) if results.has("power") else ()),
        Heading("Parameters"),
        "A parameter recovers if its estimates correlate with the truth by at least 0.8. "
        "Coverage is the share of 95% intervals that hold the truth.",
        *(f"In {model}, these do not: {names}." for model, names in lost.items()),
        Table(table),
    ]
    for number, (name, rows) in enumerate(results.table("estimates").groupby("model", sort=False)):
        draw = functools.partial(fit_figures.recovered, rows, name)
        blocks.append(Plot(f"recovery-{number}", draw, "Each dot is a simulated participant."))
    if recovery["model"].nunique() > 1:
        blocks += [
            Heading("Models"),
            Plot(
                "confusion",
                lambda: fit_figures.confusion(results.table("confusion")),
                f"The share of each model's people that each model fits best, by {criterion}.",
            ),
        ]
    return Page("Parameter and model recovery", blocks, table)


def power_sentences(power: pd.DataFrame) -> list[str]:
    """One for each planted effect."""
    return [
        f"In {row.model}, a difference of {row.effect:g} SD in {row.parameter} between two halves "
        f"of {row.participants:,} people, with {row.trials:,} trials each, was found in "
        f"{row.power * row.studies:.0f} of {row.studies} studies: a power of "
        f"{interval(row.power, row.low, row.high, 2)}, or {row.smoothed:.2f} by their mean z-score."
        for row in power[power["effect"] != 0].itertuples()
    ]


def _power(power: pd.DataFrame) -> list[Block]:
    shown = power[["model", "parameter", "effect"]].assign(
        found=[interval(*row) for row in power[["power", "low", "high"]].to_numpy()],
        coverage=power["coverage"],
    )
    caption = (
        "The share of studies whose 95% interval excluded 0, on the right side. Where no effect "
        "was planted, those are false alarms."
    )
    return [Heading("Power"), *power_sentences(power), Table(shown, caption)]
