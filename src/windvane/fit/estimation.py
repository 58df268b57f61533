"""Fitting models to participants, from the data to the tables."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windvane._files import PathLike
from windvane._results import CHUNKS, Results, claim
from windvane._running import Workers
from windvane.engine.notices import warn
from windvane.errors import Error, shown
from windvane.fit import checking, tables
from windvane.fit.data.choices import Choices
from windvane.fit.data.trials import Trials
from windvane.fit.group.fitter import Fitter, Key, Procedure
from windvane.fit.models.base import ChoiceModel
from windvane.fit.optimise.person import Estimate
from windvane.fit.reading import Data, keep_schedules
from windvane.fit.tasks import chosen_models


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
    """

    table: pd.DataFrame = field(repr=False)
    comparison: pd.DataFrame
    regressors: pd.DataFrame = field(repr=False)
    group: pd.DataFrame | None = field(default=None, repr=False)

    def _repr_html_(self) -> str:
        return self.comparison.to_html(index=False, float_format="{:.6g}".format)


def estimate(
    data: Any,
    models: Any = None,
    *,
    method: str = "ml",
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
        method: "ml" for maximum likelihood, "map" for the mode under the parameters' priors, or
            "empirical-bayes" for the mode under a prior that is fitted to the group.
        starts: Starting points for each search.
        holdout: Also refit without this share of the last trials, and score those. 0 skips that.
        seed: For the starting points and for simulations.
        out: A folder to keep the tables in, and to resume from. `windvane.report` can draw it.
        overwrite: Replace the results that are in that folder.
        threads: Local threads. By default one per processor.
        client: A `distributed.Client`, to run on its cluster instead.
    """
    procedure = Procedure(method, starts, holdout, seed)
    return fit_people(data, models, procedure, Workers(threads, client), out, overwrite)


def fit_people(
    data: Any,
    models: Any,
    procedure: Procedure,
    workers: Workers,
    out: PathLike | None,
    overwrite: bool,
) -> Fits:
    """The work of `estimate`, for workers that may show their progress."""
    task = data._task if isinstance(data, Data) else None
    chosen = chosen_models(models, task)
    tables.parameter_columns(chosen)
    trials = indexed(_people(data), chosen)
    about = repr(data).splitlines() if task else []
    files = ["fits.csv", "comparison.csv", "regressors.csv"]
    with kept_in(out, "fit", chosen, trials, procedure, overwrite, files) as results:
        if results and results.finished:
            workers.announce("These results are already there, and stay as they are")
            group = results.table("group") if results.has("group") else None
            return Fits(*map(results.table, ("fits", "comparison", "regressors")), group)  # type: ignore[call-arg]
        fitter = Fitter(chosen, procedure, workers, results.path / CHUNKS if results else None)
        table, found, group = fit_all(fitter, trials)
        fitted = _fitted(chosen, trials, found, procedure.seed)
        hidden = _each(workers, checking.hidden_variables, fitted, "Finding hidden variables")
        for notice in {notice for _, notices in hidden.values() for notice in notices}:
            warn(notice)
        regressors = _stacked({key: own for key, (own, _) in hidden.items()})
        fits = Fits(table, tables.comparison_table(table), regressors, group)
        if results:
            if task and task.roles:
                results.save_table("behaviour", checking.behaviour_table(task, fitted, workers))
                keep_schedules(results, data)
            _save(results, fits, about)
    return fits


def fit_all(
    fitter: Fitter, trials: Mapping[Key, Trials | str]
) -> tuple[pd.DataFrame, dict[Key, Estimate], pd.DataFrame | None]:
    """The table of fits, the estimates behind it, and the table of any group priors."""
    models, share = fitter.models, fitter.procedure.holdout
    found, priors = fitter.fit(trials, "Fitting")
    if not any(each.x for each in found.values()):
        raise Error(f"No participant could be fitted. {next(iter(found.values())).error}")
    held_out = {}
    if share:
        whole = {
            key: own for key, own in trials.items() if isinstance(own, Trials) and found[key].x
        }
        early = {
            key: own.first(round((1 - share) * len(own.actions))) for key, own in whole.items()
        }
        refits, _ = fitter.fit(early, "Fitting without the last trials", point_only=True)
        for key, trained in refits.items():
            first = len(early[key].actions)
            held_out[key] = (0, np.nan)
            if trained.x:
                held_out[key] = tables.held_out_score(models[key[1]], whole[key], first, trained.x)
    group = tables.group_table(models, priors) if priors else None
    return tables.fits_table(models, trials, found, held_out), found, group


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
        **procedure._options(),
        "models": {name: model._space.declared for name, model in models.items()},
        "probes": probes,
        "data": digest.hexdigest(),
    }
    with claim(out, kind, settings, overwrite=overwrite, files=files) as results:
        yield results


def _fitted(
    models: Mapping[str, ChoiceModel],
    trials: Mapping[Key, Any],
    found: Mapping[Key, Estimate],
    seed: int,
) -> dict[Key, checking.Fitted]:
    numbers = {person: n for n, person in enumerate(dict.fromkeys(key[0] for key in found))}
    return {
        key: checking.Fitted(models[key[1]], trials[key], np.array(own.x), seed, numbers[key[0]])
        for key, own in found.items()
        if own.x
    }


def _each(
    workers: Workers, function: Callable[[Any], Any], jobs: Mapping[Key, Any], label: str
) -> dict[Key, Any]:
    ended = dict(workers.map(function, list(jobs.values()), label))
    return {key: ended[position] for position, key in enumerate(jobs)}


def _stacked(by_key: Mapping[Key, pd.DataFrame]) -> pd.DataFrame:
    names = ["participant", "model"]
    return pd.concat(by_key, names=names).reset_index(names).reset_index(drop=True)


def _save(results: Results, fits: Fits, about: list[str]) -> None:
    named = {"fits": fits.table, "comparison": fits.comparison, "regressors": fits.regressors}
    for name, table in (named | {"group": fits.group}).items():
        if table is not None:
            results.save_table(name, table, csv=True)
    results.save_note("data", about)
    results.finish()
