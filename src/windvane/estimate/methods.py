"""From models and people's trials to the table of fits, by any method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.estimate import tables
from windvane.estimate.conditions import ByCondition
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import Fitter, Found, Key
from windvane.estimate.formula import Question
from windvane.estimate.groups.hierarchy import check_question, fit_together

APART = (
    "Never fit groups apart by empirical Bayes and then test their estimates: each is shrunk to "
    "its own mean, which invents differences. Compare groups with --method hierarchical."
)


def as_fitted(models: Mapping[str, Likelihood], method: str, question: Question) -> dict[str, Any]:
    """The models with the parameters that each person has, once the question has an answer."""
    if method == "hierarchical":
        check_question(models, question)
        return dict(models)
    return {
        name: ByCondition(model, question)
        if any(map(question.terms_of, model._space.names))
        else model
        for name, model in models.items()
    }


def fit_all(
    fitter: Fitter, trials: Mapping[Key, Responses | str], question: Question
) -> tuple[pd.DataFrame, Found]:
    """The table of fits, and all that is behind it. The fitter's models are `as_fitted`.

    In place of a person's trials there may be the reason why a model cannot have them.
    """
    together = fitter.procedure.method == "hierarchical"
    found = fit_together(fitter, trials, question) if together else _fit_apart(fitter, trials)
    found.notes = [*question.notes, *found.notes]
    table = tables.fits_table(fitter.models, trials, found.estimates, found.held_out)
    if together:
        table = table.merge(found.tables.pop("people"), "left", ["participant", "model"])
    return table, found


def _fit_apart(fitter: Fitter, given: Mapping[Key, Any]) -> Found:
    models, share = fitter.models, fitter.procedure.holdout
    varying = {name: model for name, model in models.items() if isinstance(model, ByCondition)}
    trials = {
        key: varying[key[1]].prepared(key[0], each)
        if key[1] in varying and not isinstance(each, str) and each.choices
        else each
        for key, each in given.items()
    }
    estimates, priors = fitter.fit(trials, "Fitting")
    if not (fitted := {key: trials[key] for key, each in estimates.items() if each.x}):
        raise Error(f"No participant could be fitted. {next(iter(estimates.values())).error}")
    found, rows = Found(estimates), []
    if share:
        early = {key: each.first(round((1 - share) * len(each))) for key, each in fitted.items()}
        refits, _ = fitter.fit(early, "Fitting without the last trials", point_only=True)
        for key, trained in refits.items():
            found.held_out[key] = (0, np.nan)
            if trained.x:
                found.held_out[key] = tables.held_out_score(
                    models[key[1]], fitted[key], len(early[key]), trained.x
                )
    for key, each in fitted.items():
        if model := varying.get(key[1]):
            found.by_condition[key] = (
                model.values(each, np.array([estimates[key].x]))[0],
                each.cell_of,
            )
            estimates[key] = model.without_unmet(each, estimates[key])
            rows += [(key[1], key[0], *row) for row in model.rows(estimates[key])]
    if rows:
        columns = ["model", "participant", "condition", "parameter", "median", "low", "high"]
        found.tables["conditions"] = pd.DataFrame(rows, columns=columns)
    if priors:
        found.tables["group"], found.notes = tables.group_table(models, priors), [APART]
    return found
