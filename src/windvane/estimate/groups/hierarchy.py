"""Fitting everyone in one model: from trials and a formula to estimates, tables and draws."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import Fitter, Found, Key, Procedure
from windvane.estimate.formula import EVERY, Question
from windvane.estimate.groups.design import Design, design_of, label
from windvane.estimate.groups.diagnostics import MAX_R_HAT, MIN_ESS
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.prediction import predict
from windvane.estimate.groups.sampling.sampler import find_modes, sample
from windvane.estimate.groups.summaries import group_tables, named_draws
from windvane.estimate.search.person import Estimate
from windvane.estimate.steps import Steps, in_batches, joined, run_shared

USUAL_DRAWS = 2000


def fit_together(
    fitter: Fitter, trials: Mapping[Key, Responses | str], question: Question
) -> Found:
    """Every model, each to all the people whom it can fit."""
    found = Found({key: Estimate(error=_fault(own)) for key, own in trials.items()})
    works = []
    for name, model in fitter.models.items():
        own = {key[0]: trials[key] for key in trials if key[1] == name and not _fault(trials[key])}
        works.append(_fit_model(name, model, own, question, fitter.procedure, found))
    doing = "Sampling the group, until the chains agree"
    tables = run_shared(works, fitter.store.within("group"), doing)
    for kind in tables[0]:
        by_model = {name: own[kind] for name, own in zip(fitter.models, tables, strict=True)}
        stacked = pd.concat(by_model, names=["model"]).reset_index("model")
        found.tables[kind] = stacked.reset_index(drop=True)
    found.notes = _unconverged(found)
    if any(question.terms.values()):
        found.tables["members"] = _members(question)
    return found


def design_for(question: Question, people: Iterable[str]) -> Design:
    """The design for some of the people."""
    if question.terms.keys() - {EVERY}:
        raise Error("Under --method hierarchical, a formula applies to every parameter.")
    return design_of(
        question.terms_of(EVERY), [(question.lengths[p], question.values[p]) for p in people]
    )


def _fault(trials: Responses | str) -> str:
    if isinstance(trials, str):
        return trials
    return "" if trials.choices else "There are no choices to fit."


def _fit_model(
    name: str,
    model: Likelihood,
    people: Mapping[str, Any],
    question: Question,
    procedure: Procedure,
    found: Found,
) -> Steps[dict[str, pd.DataFrame]]:
    """Fill in one model's part of `found`, and return its tables."""
    everyone, seed = list(people.values()), procedure.seed
    if not everyone:
        first = next(own for key, own in found.estimates.items() if key[1] == name)
        raise Error(f"No participant could be fitted by {name}. {first.error}")
    search = functools.partial(find_modes, model, starts=procedure.starts, seed=seed)
    batches = in_batches(len(everyone))
    alone = joined((yield [functools.partial(search, everyone[b.start : b.stop]) for b in batches]))
    for person, error in zip(people, alone["error"], strict=True):
        found.estimates[person, name].error = str(error)
    if not (usable := alone["error"] == "").any():
        raise Error(f"No participant could be fitted by {name}. {alone['error'][0]}")
    names = [person for person, kept in zip(people, usable, strict=True) if kept]
    population = Population(
        model, [people[person] for person in names], design_for(question, names)
    )
    alone = {key: values[usable] for key, values in alone.items()}
    posterior = yield from sample(population, alone, seed, procedure.draws or USUAL_DRAWS)
    each = yield from predict(population, posterior, procedure.holdout, seed)
    found.draws[name] = named_draws(population, posterior)
    tables = group_tables(population, posterior, found.draws[name], names)
    converged = bool(tables["effects"]["converged"].all() and tables["spreads"]["converged"].all())
    parameters, design = np.array(model._space.names), population.design
    for i, person in enumerate(names):
        found.estimates[person, name] = Estimate(
            **{part: each[part][i].tolist() for part in ("x", "low", "high")},
            nll=each["nll"][i],
            log_evidence=each["left_out"][i],
            converged=converged,
            at_bound=parameters[each["at_bound"][i]].tolist(),
            ridge=parameters[each["ridge"][i]].tolist(),
        )
        if procedure.holdout:
            found.held_out[person, name] = each["held_out_choices"][i], each["held_out_nll"][i]
        if len(design.sources) > 1:
            member = population.member(i)
            found.by_condition[person, name] = member.values(each["middle"][i]), member.cell_of
    found.labels[name] = {
        "parameter": model._space.names,
        "term": design.terms,
        "source": design.sources,
        "participant": names,
    }
    return tables


def _unconverged(found: Found) -> list[str]:
    notes, both = [], pd.concat([found.tables["effects"], found.tables["spreads"]])
    for name, own in both[~both["converged"]].groupby("model", sort=False):
        draws = found.draws[name]["effect"].shape[1]
        notes.append(
            f"The chains of {name} have not converged for {', '.join(own['parameter'].unique())}: "
            f"after {draws:,} draws each, R-hat is up to {own['r_hat'].max():.3f} (at most "
            f"{MAX_R_HAT} is wanted) and the effective size down to {own['ess'].min():.0f} (at "
            f"least {MIN_ESS}). Do not report these. Repeat with --overwrite and "
            f"--draws {max(4 * draws, USUAL_DRAWS)}."
        )
    return notes


def _members(question: Question) -> pd.DataFrame:
    """For figures: who is in which level of each covariate, or which side of its median."""
    cells, tables = (design := design_for(question, question.values)).cells, []
    for column in cells:
        if cells[column].groupby(level=0).nunique().max() > 1:
            continue
        values = cells[column].groupby(level=0).first()
        if not (levels := design.categories.get(column)):
            middle = values.astype(float).median()
            levels = [f"up to {middle:.3g}", f"over {middle:.3g}"]
            values = (values > middle).map(levels.__getitem__)
        named = values.map(label)
        table = {"participant": list(question.values), "column": column, "level": named.to_numpy()}
        tables.append(pd.DataFrame(table).assign(order=[levels.index(own) for own in named]))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
