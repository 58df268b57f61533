"""Estimates as tables: a row for each participant and model, and a row for each model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.estimate.comparison import select
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import GroupPrior, Key
from windvane.estimate.search.person import Estimate

LEADING = ("participant", "model", "n_choices", "n_parameters", "nll", "bic", "log_evidence")
HELD_OUT = ("held_out_choices", "held_out_nll")
APART = ("choice_nll", "time_nll")  # where a model explains times too
IN_GROUP = ("pareto_k", "refitted", "p_guessing")
FLAGS = ("converged", "at_bound", "ridge", "error")


def parameter_columns(models: Mapping[str, Likelihood]) -> tuple[list[str], list[str]]:
    """The columns of the estimates, and those of their intervals."""
    names = list(dict.fromkeys(name for model in models.values() for name in model._space.names))
    ends = [f"{name}_{end}" for name in names for end in ("low", "high")]
    if taken := set(names) & {*LEADING, *APART, *HELD_OUT, *FLAGS, *IN_GROUP, *ends}:
        raise Error(
            f"The table of fits has a column {taken.pop()!r} already. Rename that parameter."
        )
    return names, ends


def fits_table(
    models: Mapping[str, Likelihood],
    trials: Mapping[Key, Responses | str],
    found: Mapping[Key, Estimate],
    held_out: Mapping[Key, tuple[int, float]],
) -> pd.DataFrame:
    """BIC is 2 nll + k ln n, with k parameters and n scored choices."""
    rows = []
    for key, estimate in found.items():
        names, given = models[key[1]]._space.names, trials[key]
        choices = 0 if isinstance(given, str) else given.choices
        count = len(names) - int(
            np.isnan(estimate.x).sum()
        )  # a condition may be one that they lack
        bic = 2 * estimate.nll + count * math.log(max(choices, 1))
        leading = (*key, choices, count, estimate.nll, bic, estimate.log_evidence)
        row: dict[str, Any] = dict(zip(LEADING, leading, strict=True))
        row |= zip(HELD_OUT, held_out.get(key, ()), strict=False)
        for ending, values in ("", estimate.x), ("_low", estimate.low), ("_high", estimate.high):
            row |= zip((name + ending for name in names), values, strict=False)
        flags = (estimate.converged, " ".join(estimate.at_bound), " ".join(estimate.ridge))
        rows.append(row | dict(zip(FLAGS, (*flags, estimate.error), strict=True)))
    names, ends = parameter_columns(models)
    return pd.DataFrame(rows, columns=[*LEADING, *names, *HELD_OUT * bool(held_out), *FLAGS, *ends])


def held_out_score(model: Likelihood, trials: Responses, first: int, x: Any) -> tuple[int, float]:
    """The choices from trial `first` on, and their nll, each predicted from all before it."""
    scores = model.likelihood(trials)(np.array([x]))[0, first:]
    return int(trials.scored[first:].sum()), -float(scores.sum())


def comparison_table(fits: pd.DataFrame, method: str) -> pd.DataFrame:
    """Totals over the participants whom every model could fit, the best first.

    That is by the evidence; under empirical Bayes, once it is charged for the group's prior; and in
    a hierarchy, by `elpd`, the log probability of each person's choices given only the other
    people's. A model that fails for most of those whom another fits is left out.
    """
    fitted = fits["nll"].notna().groupby(fits["model"]).transform("sum")
    fits = fits[2 * fitted >= fitted.max()]
    usable = fits[fits["nll"].notna().groupby(fits["participant"]).transform("all")]
    if method == "empirical-bayes":  # each parameter has a mean and a spread (Huys et al. 2011)
        choices = usable.groupby("model")["n_choices"].transform("sum")
        charge = usable["n_parameters"] * np.log(choices) / usable["participant"].nunique()
        usable = usable.assign(log_evidence=usable["log_evidence"] - charge)
    by_model = usable.groupby("model", sort=False)
    table = by_model.agg(n_parameters=("n_parameters", "max"), participants=("nll", "size"))
    table = table.join(
        by_model[["n_choices", "log_evidence", "nll", *usable.filter(APART), "bic"]].sum()
    )
    if HELD_OUT[0] in fits:
        scored = usable[usable[HELD_OUT[1]].notna().groupby(usable["participant"]).transform("all")]
        table = table.join(scored.groupby("model")[list(HELD_OUT)].sum())
    if len(table) > 1:
        wide = usable.pivot(index="participant", columns="model", values=["bic", "log_evidence"])
        selection = select(wide["log_evidence"][table.index].to_numpy())
        for name, scores in ("best_for", wide["log_evidence"]), ("best_by_bic", -wide["bic"]):
            best = scores[table.index].fillna(-np.inf).idxmax(axis=1).value_counts()
            table[name] = best.reindex(table.index, fill_value=0)
        table["frequency"], table["protected_exceedance"] = selection.frequency, selection.protected
        gap, error = behind(usable.assign(cost=-usable["log_evidence"]), "cost")
        table["evidence_difference"], table["evidence_se"] = 0.0 - gap, error
        if HELD_OUT[0] in fits and len(scored):
            table["held_out_difference"], table["held_out_se"] = behind(scored, HELD_OUT[1])
    if method == "empirical-bayes":
        table["integrated_bic"] = -2 * table["log_evidence"]
    if method == "hierarchical":
        table = table.drop(columns=["evidence_difference", "evidence_se"], errors="ignore")
        table["elpd"] = table["log_evidence"]
        gap, error = behind(usable.assign(cost=-usable["log_evidence"]), "cost")
        table["elpd_difference"], table["elpd_se"] = 0.0 - gap, error
    return table.sort_values("log_evidence", ascending=False, kind="stable").reset_index()


def behind(fits: pd.DataFrame, cost: str) -> tuple[pd.Series, pd.Series]:
    """By model: its total cost less the best one's, and the standard error over people of that."""
    wide = fits.pivot(index="participant", columns="model", values=cost)
    gaps = wide.sub(wide[wide.sum().idxmin()], axis=0) if len(wide) else wide
    return gaps.sum(), gaps.std() * np.sqrt(len(gaps))


def group_table(models: Mapping[str, Likelihood], priors: Mapping[str, GroupPrior]) -> pd.DataFrame:
    """Each parameter's median in the population, and the range that holds 95% of it."""
    tables = []
    for name, found in priors.items():
        space, prior = models[name]._space, found.prior
        places = {"median": 0.0, "low": -1.96, "high": 1.96}
        columns = {key: space.x_of_z(prior.mean + z * prior.spread) for key, z in places.items()}
        tables.append(
            pd.DataFrame(
                {"model": name, "parameter": space.names, **columns, "settled": found.settled}
            )
        )
    return pd.concat(tables, ignore_index=True)
