"""Fitting models to participants, from the data to the tables."""

import contextlib
import functools
import hashlib
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import PathLike
from windvane._results import CHUNKS, Results, claim
from windvane._running import Workers
from windvane.engine.notices import warn
from windvane.errors import Error, ModelWarning, shown
from windvane.fit import checking, tables
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.fit.group.covariates import Question, question_of
from windvane.fit.group.fitter import Fitter, Key, Procedure
from windvane.fit.group.hierarchy import Found, fit_together
from windvane.fit.group.summaries import read_posterior, write_posterior
from windvane.fit.models.base import ChoiceModel
from windvane.fit.reading import Data, keep_schedules
from windvane.fit.tasks import chosen_models

APART = (
    "Never fit groups apart by empirical Bayes and then test their estimates: each is shrunk to "
    "its own mean, which invents differences. Compare groups with --method hierarchical."
)
_ABOUT_GROUPS = ("group", "effects", "spreads", "reliability", "conditions")


@dataclass(frozen=True, eq=False)
class Fits:
    """What `estimate` returns.

    Attributes:
        table: A row per participant and model: `n_choices`, `nll`, `bic`, `log_evidence`, the
            parameters with their 95% intervals, held-out scores, and the flags `converged`,
            `at_bound`, `ridge` and `error`.
        comparison: A row per model: totals, and random-effects selection on the evidence.
        regressors: A row per model and choice, with the hidden variables at that moment.
        group: Under empirical Bayes, each parameter's distribution in the population.
        effects: In a hierarchy, a row per model, parameter and term, with its 95% interval.
        spreads: Likewise, the standard deviations between people.
        reliability: With sessions or conditions, how far people's parameters correlate across them.
        conditions: Likewise, each person's parameters in each.
        draws: By model: `effect`, `spread` and `person`, as in `posterior.nc`.
        notes: What should be known before these results are used.
    """

    table: pd.DataFrame = field(repr=False)
    comparison: pd.DataFrame
    regressors: pd.DataFrame = field(repr=False)
    group: pd.DataFrame | None = field(default=None, repr=False)
    effects: pd.DataFrame | None = field(default=None, repr=False)
    spreads: pd.DataFrame | None = field(default=None, repr=False)
    reliability: pd.DataFrame | None = field(default=None, repr=False)
    conditions: pd.DataFrame | None = field(default=None, repr=False)
    draws: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    notes: Sequence[str] = ()

    def _repr_html_(self) -> str:
        from windvane.report.notebook.tables import fits_html

        return fits_html(self)


def estimate(
    data: Any,
    models: Any = None,
    *,
    method: str = "ml",
    covariates: Any = None,
    formula: str | None = None,
    draws: int | None = None,
    starts: int = 20,
    holdout: float = 0.2,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Fits:
    """Fit models to each participant, and compare them.

    Args:
        data: What `read` or `simulate` returned; or `Choices`, alone, in a list or by name.
        models: Names of the task's models, a `Candidate`, or `{name: Candidate or built-in name}`.
        method: "ml" for maximum likelihood, "map" for the mode under the parameters' priors,
            "empirical-bayes" for the mode under a prior that is fitted to the group, or
            "hierarchical" for the posterior of everyone and their group together.
        covariates: For "hierarchical": a file or data frame with a row for each participant.
        formula: Such as "group * condition + age", over those columns and the trials' own.
        draws: The most that each of its four chains takes, if they do not converge sooner.
        starts: Starting points for each search.
        holdout: Also fit without this share of the last trials, and score those. 0 skips that.
        seed: For the starting points and for simulations.
        out: A folder to keep the tables in, and to resume from. `windvane.report` can draw it.
        overwrite: Replace the results that are in that folder.
        threads: Local threads. By default one per processor.
        client: A `distributed.Client`, to run on its cluster instead.
    """
    procedure, workers = Procedure(method, starts, holdout, seed, draws), Workers(threads, client)

    @functools.cache  # so each is said once
    def say(note: str) -> None:
        # Programs that make a ModelWarning an error could always run empirical Bayes.
        warnings.warn(note, UserWarning if note == APART else ModelWarning, stacklevel=3)

    fits = fit_people(data, models, procedure, workers, out, overwrite, covariates, formula, say)
    for note in fits.notes:
        say(note)
    return fits


def fit_people(
    data: Any,
    models: Any,
    procedure: Procedure,
    workers: Workers,
    out: PathLike | None,
    overwrite: bool,
    covariates: Any,
    formula: str | None,
    say: Callable[[str], None],
) -> Fits:
    """The work of `estimate`. `say` hears what was assumed of the covariates before it starts."""
    task = data._task if isinstance(data, Data) else None
    chosen = chosen_models(models, task)
    tables.parameter_columns(chosen)
    trials = indexed(_people(data), chosen)
    about = repr(data).splitlines() if task else []
    question = question_for(trials, procedure, covariates, formula)
    files = ["fits.csv", "comparison.csv", "regressors.csv"]
    more: dict[str, Any] = {}
    if question:
        for note in question.notes:
            say(note)
        files += ["effects.csv", "spreads.csv", *_posterior_files(chosen).values(), "posterior.nc"]
        values = hashlib.sha256(repr(question.values).encode()).hexdigest()
        more = {"formula": formula, "covariates": values}
    with kept_in(out, "fit", chosen, trials, procedure, overwrite, files, more) as results:
        if results and results.finished:
            workers.announce("These results are already there, and stay as they are")
            return _load(results, chosen)
        fitter = Fitter(chosen, procedure, workers, results.path / CHUNKS if results else None)
        table, found = fit_all(fitter, trials, question)
        fitted = _fitted(chosen, trials, found, procedure.seed)
        hidden = _each(workers, checking.hidden_variables, fitted, "Finding hidden variables")
        for notice in {notice for _, notices in hidden.values() for notice in notices}:
            warn(notice)
        fits = Fits(
            table,
            tables.comparison_table(table, procedure.method),
            _stacked({key: own for key, (own, _) in hidden.items()}),
            **{name: found.tables.get(name) for name in _ABOUT_GROUPS},
            draws=found.draws,
            notes=found.notes,
        )
        if results:
            if task and task.roles:
                results.save_table("behaviour", checking.behaviour_table(task, fitted, workers))
                keep_schedules(results, data)
            _save(results, fits, found, about)
    return fits


def question_for(
    trials: Mapping[Key, Trials | str], procedure: Procedure, covariates: Any, formula: Any
) -> Question | None:
    """What a hierarchy is asked, once it is known to have an answer. Other methods have none."""
    if procedure.method != "hierarchical":
        if covariates is not None or formula is not None:
            raise Error("Covariates and a formula need --method hierarchical.")
        return None
    people = {key[0]: own for key, own in trials.items() if isinstance(own, Trials) and own.choices}
    unfit = {key[0] for key in trials} - people.keys()
    if not people:
        faults = (own for own in trials.values() if isinstance(own, str))
        raise Error(f"No participant could be fitted. {next(faults, 'There are no choices.')}")
    question = question_of(formula, covariates, people, unfit)
    question.design(people)
    return question


def fit_all(
    fitter: Fitter, trials: Mapping[Key, Trials | str], question: Question | None
) -> tuple[pd.DataFrame, Found]:
    """The table of fits, and all that is behind it."""
    found = fit_together(fitter, trials, question) if question else _fit_apart(fitter, trials)
    return tables.fits_table(fitter.models, trials, found.estimates, found.held_out), found


def _fit_apart(fitter: Fitter, trials: Mapping[Key, Trials | str]) -> Found:
    models, share = fitter.models, fitter.procedure.holdout
    estimates, priors = fitter.fit(trials, "Fitting")
    if not any(each.x for each in estimates.values()):
        raise Error(f"No participant could be fitted. {next(iter(estimates.values())).error}")
    found = Found(estimates)
    if share:
        whole = {
            key: own for key, own in trials.items() if isinstance(own, Trials) and estimates[key].x
        }
        early = {
            key: own.first(round((1 - share) * len(own.actions))) for key, own in whole.items()
        }
        refits, _ = fitter.fit(early, "Fitting without the last trials", point_only=True)
        for key, trained in refits.items():
            first, found.held_out[key] = len(early[key].actions), (0, np.nan)
            if trained.x:
                score = tables.held_out_score(models[key[1]], whole[key], first, trained.x)
                found.held_out[key] = score
    if priors:
        found.tables["group"], found.notes = tables.group_table(models, priors), [APART]
    return found


def _people(data: Any) -> Mapping[Any, Choices | Trials]:
    people = [data] if isinstance(data, Choices | Trials) else data
    people = dict(enumerate(people)) if isinstance(people, list | tuple) else people
    if not isinstance(people, Mapping) or not people or not all(
        isinstance(own, Choices | Trials) for own in people.values()
    ):  # fmt: skip
        raise Error(f"Expected data from windvane.fit.read, or Choices, not {shown(data)}.")
    if len(set(map(str, people))) < len(people):
        raise Error("Two participants have the same name. Give each their own.")
    return people


def indexed(
    people: Mapping[Any, Choices | Trials], models: Mapping[str, ChoiceModel]
) -> dict[Key, Trials | str]:
    """Each participant's trials in each model's terms, or the reason why they do not fit it."""
    trials: dict[Key, Trials | str] = {}
    for person, choices in people.items():
        for name, model in models.items():
            try:
                trials[str(person), name] = model._indexed(choices)
            except Error as error:
                trials[str(person), name] = str(error)
    return trials


@contextlib.contextmanager
def kept_in(
    out: PathLike | None,
    kind: str,
    models: Mapping[str, ChoiceModel],
    trials: Mapping[Key, Trials | str],
    procedure: Procedure,
    overwrite: bool,
    files: Sequence[str],
    more: Mapping[str, Any],
) -> Iterator[Results | None]:
    """Claim a folder, if there is one, for just these data, models and options."""
    if out is None:
        if overwrite:
            raise Error("overwrite needs a folder to write in: give `out` too.")
        yield None
        return
    digest, probes = hashlib.sha256(), {}
    for key, own in trials.items():
        digest.update(repr(key).encode())
        if isinstance(own, Trials):
            for array in own.arrays():
                digest.update(np.asarray(array, float).tobytes())
            # A model may hold functions, so it is known by what it predicts.
            if own.choices and key[1] not in probes:
                space = models[key[1]]._space
                scores = models[key[1]].likelihood(own)(space.x_of_z(space.prior.draw(3, 0)))
                probes[key[1]] = [f"{total:.8g}" for total in scores.sum(axis=(1, 2))]
    settings = {
        **{name: value for name, value in procedure._options().items() if value is not None},
        **more,
        "models": {name: model._space.declared for name, model in models.items()},
        "probes": probes,
        "data": digest.hexdigest(),
    }
    with claim(out, kind, settings, overwrite=overwrite, files=files) as results:
        yield results


def _fitted(
    models: Mapping[str, ChoiceModel], trials: Mapping[Key, Any], found: Found, seed: int
) -> dict[Key, checking.Fitted]:
    numbers = {person: n for n, person in enumerate(dict.fromkeys(key[0] for key in trials))}
    fitted = {}
    for key, own in found.estimates.items():
        if own.x:
            x, cells = found.by_condition.get(key, (np.array(own.x), None))
            fitted[key] = checking.Fitted(
                models[key[1]], trials[key], x, seed, numbers[key[0]], cells
            )
    return fitted


def _each(
    workers: Workers, function: Callable[[Any], Any], jobs: Mapping[Key, Any], label: str
) -> dict[Key, Any]:
    ended = dict(workers.map(function, list(jobs.values()), label))
    return {key: ended[position] for position, key in enumerate(jobs)}


def _stacked(by_key: Mapping[Key, pd.DataFrame]) -> pd.DataFrame:
    names = ["participant", "model"]
    return pd.concat(by_key, names=names).reset_index(names).reset_index(drop=True)


def _posterior_files(models: Collection[str]) -> dict[str, str]:
    """With several models each has a file of its own, besides the best one's posterior.nc."""
    if len(models) == 1:
        return {}
    safe = [re.sub(r"[^\w-]+", "_", name)[:80].casefold() for name in models]
    ends = [own + f"-{n}" * (safe.count(own) > 1) for n, own in enumerate(safe, 1)]
    return {name: f"posterior-{end}.nc" for name, end in zip(models, ends, strict=True)}


def _save(results: Results, fits: Fits, found: Found, about: list[str]) -> None:
    named = {"fits": fits.table, "comparison": fits.comparison, "regressors": fits.regressors}
    for name, table in (named | found.tables).items():
        results.save_table(name, table, csv=name in named or name in _ABOUT_GROUPS)
    if fits.draws:
        best = next(iter([*fits.comparison["model"], *fits.draws]))
        for name, file in [
            (best, "posterior.nc"),
            *_posterior_files(results.settings["models"]).items(),
        ]:
            write_posterior(results.own(file), name, fits.draws[name], found.labels[name])
    results.save_note("data", about)
    results.save_note("notes", fits.notes)
    results.finish()


def _load(results: Results, models: Collection[str]) -> Fits:
    files = _posterior_files(models) or dict.fromkeys(models, "posterior.nc")
    return Fits(
        *map(results.table, ("fits", "comparison", "regressors")),
        **{name: results.table(name) for name in _ABOUT_GROUPS if results.has(name)},
        draws={
            n: read_posterior(results.path / f) for n, f in files.items() if results.has("effects")
        },
        notes=results.note("notes") if results.has("notes") else (),
    )  # type: ignore[misc]
