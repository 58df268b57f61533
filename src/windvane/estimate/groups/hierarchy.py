"""Fitting everyone in one model: from trials and a formula to estimates, tables and draws."""

import functools
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from windvane.errors import Error, unknown
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.fitter import Fitter, Found, Key, Procedure
from windvane.estimate.formula import Question
from windvane.estimate.groups.design import Design, design_of, label
from windvane.estimate.groups.leaving_out import MAX_K
from windvane.estimate.groups.options import names_effect
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.prediction import predict
from windvane.estimate.groups.sampling.beginning import find_modes
from windvane.estimate.groups.sampling.sampler import sample
from windvane.estimate.groups.summaries import SECOND, group_tables, most_shortfall, named_draws
from windvane.estimate.groups.wording import methods
from windvane.estimate.search.person import Estimate
from windvane.estimate.steps import Steps, in_batches, joined, run_shared

USUAL_DRAWS = 10_000
_REPLAYS = 100


def fit_together(
    fitter: Fitter, trials: Mapping[Key, Responses | str], question: Question
) -> Found:
    """Every model, each to all the people whom it can fit."""
    found = Found({key: Estimate(error=_fault(each)) for key, each in trials.items()})
    works = []
    for name, model in fitter.models.items():
        people = {
            key[0]: each
            for key, each in trials.items()
            if key[1] == name and not isinstance(each, str) and each.choices
        }
        works.append(_fit_model(name, model, people, question, fitter.procedure, found))
    doing = "Sampling the group, until the chains agree"
    tables = dict(
        zip(fitter.models, run_shared(works, fitter.store.within("group"), doing), strict=True)
    )
    for kind in dict.fromkeys(kind for each in tables.values() for kind in each):
        by_model = {name: each[kind] for name, each in tables.items() if kind in each}
        stacked = pd.concat(by_model, names=["model"]).reset_index("model")
        found.tables[kind] = stacked.reset_index(drop=True)
    found.notes = _caveats(found)
    if any(question.terms.values()):
        found.tables["members"] = _members(question)
    return found


def design_for(question: Question, parameters: Iterable[str], people: Iterable[str]) -> Design:
    """The design of one model's parameters, for some of the people."""
    formulas = [question.terms_of(name) for name in parameters]
    return design_of(formulas, [(question.lengths[p], question.values[p]) for p in people])


def check_question(models: Mapping[str, Likelihood], question: Question) -> None:
    """Refuse what the data or the models cannot answer."""
    options, effects, derived = question.options, [], set[str]()
    for model in models.values():
        design = design_for(question, names := model._space.names, question.values)
        uses = {name: each.names for name, each in options.derived(names).items()}
        derived |= uses.keys()
        for name, used in ({name: {name} for name in names} | uses).items():
            has = design.has_term[:, np.isin(names, [*used])].any(axis=1) & (design.cluster_of < 0)
            effects += [(name, design.terms[t]) for t in np.flatnonzero(has)[1:]]
    for name in options.quantities.keys() - derived:
        listed = "; ".join(f"{n} has {', '.join(m._space.names)}" for n, m in models.items())
        raise Error(
            f"The quantity {name} = {options.quantities[name]} must be made of one model's "
            f"parameters: {listed}."
        )
    for test in options.tests:
        if not any(names_effect(test, *effect) for effect in effects):
            raise unknown("effect to test:", test, dict.fromkeys(map(" ~ ".join, effects)))


def _fault(trials: Responses | str) -> str:
    if isinstance(trials, str):
        return trials
    return "" if trials.choices else "There are no choices to fit."


def _fit_model(
    name: str,
    model: Likelihood,
    people: Mapping[str, Responses],
    question: Question,
    procedure: Procedure,
    found: Found,
) -> Steps[dict[str, pd.DataFrame]]:
    """Fill in one model's part of `found`, and return its tables."""
    everyone, seed = list(people.values()), procedure.seed
    if not everyone:
        first = next(each for key, each in found.estimates.items() if key[1] == name)
        raise Error(f"No participant could be fitted by {name}. {first.error}")
    search = functools.partial(
        find_modes, model, starts=procedure.starts, seed=seed, mixture=question.options.mixture
    )
    batches = in_batches(len(everyone))
    alone = joined((yield [functools.partial(search, everyone[b.start : b.stop]) for b in batches]))
    for person, error in zip(people, alone["error"], strict=True):
        found.estimates[person, name].error = str(error)
    if not (usable := alone["error"] == "").any():
        raise Error(f"No participant could be fitted by {name}. {alone['error'][0]}")
    names = [person for person, kept in zip(people, usable, strict=True) if kept]
    design = design_for(question, model._space.names, names)
    population = Population(model, [people[person] for person in names], design, question.options)
    alone = {key: values[usable] for key, values in alone.items()}
    lack = functools.partial(most_shortfall, population)
    posterior = yield from sample(population, alone, seed, procedure.draws or USUAL_DRAWS, lack)
    each = yield from predict(population, posterior, procedure.holdout, seed)
    found.draws[name], found.labels[name] = named_draws(population, posterior, names)
    found.draws[name]["log_likelihood"] = np.moveaxis(each["marginals"], 0, 2)
    tables = group_tables(population, posterior, names)
    converged = all(tables[kind]["converged"].all() for kind in SECOND)
    columns = {"participant": names, "pareto_k": each["pareto_k"], "refitted": each["refitted"]}
    if question.options.mixture:
        columns["p_guessing"] = posterior.guessing
    tables["people"], parameters = pd.DataFrame(columns), np.array(model._space.names)
    found.methods[name] = methods(
        name, population, question, posterior.positions.shape[1], converged
    )
    some = posterior.thinned(_REPLAYS // len(posterior.positions))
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
        member = population.member(i)
        if posterior.guessing[i] < 0.5:
            found.samples[person, name] = member.values(some.of_person(i))
        if len(design.sources) > 1:
            found.by_condition[person, name] = member.values(each["middle"][i]), member.cell_of
    return tables


def _caveats(found: Found) -> list[str]:
    notes, rows = [], pd.concat([found.tables[kind] for kind in SECOND])
    for name, bad in rows[~rows["converged"]].groupby("model", sort=False):
        notes.append(
            f"The chains of {name} have not converged for {', '.join(bad['parameter'].unique())}: "
            f"R-hat is up to {bad['r_hat'].max():.3f}, and the effective size down to "
            f"{bad['ess'].min():.0f}. Do not report its results. Repeat with --overwrite and a "
            "larger --draws, or give a parameter that the data say little about one value for "
            "everyone, with --shared."
        )
    people = found.tables["people"]
    for name, bad in people[(people["pareto_k"] > MAX_K) & ~people["refitted"]].groupby("model"):
        notes.append(
            f"The elpd of {name} cannot be trusted: Pareto's k is over {MAX_K} for {len(bad)} "
            "participants whom no refit settled. If they are outliers, try --heavy-tails."
        )
    return notes


def _members(question: Question) -> pd.DataFrame:
    """For figures: who is in which level of each covariate, or which side of its median."""
    design, tables = design_for(question, question.terms, question.values), []
    for column, cells in design.cells.items():
        if column in design.clusters or cells.groupby(level=0).nunique().max() > 1:
            continue
        values = cells.groupby(level=0).first()
        if not (levels := design.categories.get(column)):
            middle = values.astype(float).median()
            levels = [f"up to {middle:.3g}", f"over {middle:.3g}"]
            values = (values > middle).map(levels.__getitem__)
        named = values.map(label)
        table = {"participant": list(question.values), "column": column, "level": named.to_numpy()}
        tables.append(pd.DataFrame(table).assign(order=[*map(levels.index, named)]))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
