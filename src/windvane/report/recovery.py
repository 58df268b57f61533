"""The report of parameter and model recovery."""

import functools

from windvane._results import Results
from windvane.report import fit_figures
from windvane.report.fit import METHODS
from windvane.report.page import Block, Heading, Page, Plot, Table


def page(results: Results) -> Page:
    """Estimates against the truth, and which model is taken for which."""
    about, recovery = results.note("data"), results.table("recovery")
    lost = recovery[~recovery["recovers"]].groupby("model", sort=False)["parameter"].agg(", ".join)
    table = recovery.round(2).rename(columns=lambda name: name.replace("_", " "))
    table["recovers"] = recovery["recovers"].map({True: "yes", False: "no"})
    blocks: list[Block] = [
        f"Each model made {about['participants']:,} participants of {about['trials']:,} trials, "
        f"who were refitted by {METHODS[results.settings['method']]}.",
        Heading("Parameters"),
        "A parameter recovers if its estimates correlate with the truth by at least 0.8.",
        *(f"In {model}, these do not: {names}." for model, names in lost.items()),
        Table(table),
    ]
    for number, (name, own) in enumerate(results.table("estimates").groupby("model", sort=False)):
        draw = functools.partial(fit_figures.recovered, own, name)
        blocks.append(Plot(f"recovery-{number}", draw, "Each dot is a simulated participant."))
    if recovery["model"].nunique() > 1:
        blocks += [
            Heading("Models"),
            Plot(
                "confusion",
                lambda: fit_figures.confusion(results.table("confusion")),
                "The share of each model's participants that each model fits best, by BIC.",
            ),
        ]
    return Page("Parameter and model recovery", blocks, table)
