"""Fitting models to participants, from the data to the tables."""

import contextlib
import functools
import hashlib
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from windvane._files import PathLike, atomically
from windvane._results import CHUNKS, Results, claim
from windvane._running import Workers
from windvane._sources import fingerprint
from windvane._store import Store
from windvane.engine.notices import warn
from windvane.errors import Error, ModelWarning
from windvane.estimate import tables
from windvane.estimate.fitter import Fitter, Found, Key, Procedure
from windvane.estimate.groups.netcdf import read_posterior, write_posterior
from windvane.estimate.groups.options import USUAL_ROPE, GroupOptions
from windvane.estimate.methods import as_fitted, fit_all
from windvane.experiment.reading import Data
from windvane.experiment.trials import Trials
from windvane.fit import checking
from windvane.fit.analysis import Analysis, Formula, People
from windvane.fit.predictive import predictive_checks
from windvane.fit.reading import keep_design
from windvane.fit.tasks import Models
from windvane.report.notebook.tables import fits_html

if TYPE_CHECKING:
    from distributed import Client

_ABOUT_GROUPS = (
    "group",
    "effects",
    "spreads",
    "correlations",
    "reliability",
    "conditions",
    "checks",
)


@dataclass(frozen=True, eq=False)
class Fits:
    """What `estimate` returns.

    Attributes:
        table: A row per participant and model: `n_choices`, `nll`, `bic`, `log_evidence`, the
            parameters with their 95% intervals, held-out scores, and the flags `converged`,
            `at_bound`, `ridge` and `error`. Under "empirical-bayes" and "hierarchical" the
            estimates are shrunk together, so they are not for t-tests or for correlating: put the
            covariate in `formula` and read `effects`, or read `correlations`.
        comparison: A row per model: totals, and random-effects selection on the evidence.
        regressors: A row per model and choice, with the hidden variables at that moment.
        group: Under empirical Bayes, each parameter's distribution in the population.
        effects: In a hierarchy, a row per model, parameter and term, with its 95% interval.
        spreads: Likewise, the standard deviations between people.
        correlations: Likewise, of each two parameters across people.
        checks: The best model's posterior predictive checks, if there is a folder `out`.
        reliability: With sessions or conditions, how far people's parameters correlate across them.
        conditions: Where a formula has terms within people, each person's parameters in each.
        draws: By model: `effect`, `spread`, `correlation`, `person` and `log_likelihood`, as in
            `posterior.nc`.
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
    correlations: pd.DataFrame | None = field(default=None, repr=False)
    checks: pd.DataFrame | None = field(default=None, repr=False)
    draws: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    notes: Sequence[str] = ()

    def _repr_html_(self) -> str:
        return fits_html(self.table, self.comparison, self.effects, self.notes)


def estimate(
    data: People,
    models: Models | None = None,
    *,
    method: str = "map",
    covariates: PathLike | pd.DataFrame | None = None,
    formula: Formula | None = None,
    draws: int | None = None,
    starts: int = 20,
    holdout: float = 0.2,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: "Client | None" = None,
    times: str | None = None,
    by: str | Sequence[str] = (),
    covariate_id: str | None = None,
    covariate_ranges: Mapping[str, Sequence[float]] | None = None,
    tests: str | Sequence[str] = (),
    quantities: Mapping[str, str] | None = None,
    shared: str | Sequence[str] = (),
    heavy_tails: bool = False,
    mixture: bool = False,
    priors: Mapping[str, float] | None = None,
    rope: float = USUAL_ROPE,
) -> Fits:
    """Fit models to each participant, and compare them.

    Args:
        data: What `read` or `simulate` returned; or `Choices`, alone, in a list or by name.
        models: Names, such as "fading-trace" or "mine.py:model"; a `Candidate` or a `Rival`; or
            some of those by name.
        method: "map" for the mode under the parameters' priors, "ml" for maximum likelihood,
            "empirical-bayes" for the mode under a prior that is fitted to the group, or
            "hierarchical" for the posterior of everyone and their group together.
        covariates: For "hierarchical": a file or data frame with a row for each participant.
        formula: Such as "group * condition + age", over those columns and the trials' own. For
            single parameters, `{"rate": "frame"}` or `["rate ~ frame"]`. What differs only between
            people needs "hierarchical".
        draws: The most that each of its four chains takes, if they do not converge sooner.
        starts: Starting points for each search.
        holdout: Also fit without this share of the last trials, and score those. 0 skips that.
        seed: For the starting points and for simulations.
        out: A folder to keep the tables in, and to resume from. `windvane.report` can draw it.
        overwrite: Replace the results that are in that folder.
        threads: Local threads. By default one per processor.
        client: A `distributed.Client`, to run on its cluster instead.
        times: "diffusion" or "log-normal", for the models to explain `rt` too.
        by: Columns by which the report splits behaviour.
        covariate_id: The column of the covariates that names the people, if that is not evident.
        covariate_ranges: By covariate, its lowest and highest real value, if one looks like a code.
        tests: Effects that are named in advance, such as "rate ~ group". The joint intervals and
            the verdict are then of those alone. This and all that follow are for "hierarchical".
        quantities: Others to find effects on, such as `{"model_based": "beta_1 * weight"}`.
        shared: Parameters that have one value for the whole group, with no spread between people.
        heavy_tails: People follow Student's t with 4 degrees of freedom, so outliers weigh less.
        mixture: Some people may respond at random. The table gives each one's `p_guessing`.
        priors: Widths for an "effect", a "spread" or the log "ratio" of two groups' spreads, also
            for one parameter, as "rate.effect"; and LKJ's shape for the "correlation".
        rope: An effect is negligible within so many standard deviations between people of 0.
    """
    procedure, workers = Procedure(method, starts, holdout, seed, draws), Workers(threads, client)

    @functools.cache  # so each is said once
    def say(note: str) -> None:
        warnings.warn(note, ModelWarning, stacklevel=3)

    options = GroupOptions(
        shared, heavy_tails, mixture, priors or {}, tests, quantities or {}, rope
    )
    about = covariates, covariate_id, covariate_ranges
    analysis = Analysis.of(data, models, procedure, formula, *about, times, by, options)
    fits = fit_people(analysis, workers, out, overwrite, say)
    for note in fits.notes:
        say(note)
    return fits


def fit_people(
    analysis: Analysis, workers: Workers, out: PathLike | None, overwrite: bool,
    say: Callable[[str], None],
) -> Fits:  # fmt: skip
    """The work of `estimate`. `say` hears what was assumed of the covariates before it starts."""
    procedure, question, data = analysis.procedure, analysis.question, analysis.data
    models = as_fitted(analysis.models, procedure.method, question)
    tables.parameter_columns(models)
    for note in question.notes:
        say(note)
    files = ["fits.csv", "comparison.csv", "regressors.csv"]
    if procedure.method == "hierarchical":
        files += ["effects.csv", "spreads.csv", "correlations.csv", "posterior.nc", "methods.txt"]
        files += _posterior_files(models).values()
    with kept_in(out, "fit", [analysis], models, overwrite, files, {}) as results:
        if results and results.finished:
            workers.announce("These results are already there, and stay as they are")
            return _load(results, models)
        store = Store(workers, results.path / CHUNKS if results else None)
        table, found = fit_all(Fitter(models, procedure, store), analysis.trials, question)
        checked = checking.check_all(fitted := _fitted(analysis, found, bool(results)), workers)
        for notice in {notice for each in checked.values() for notice in each.notices}:
            warn(notice)
        if all("rt" in model._explains for model in analysis.models.values()):
            keys = zip(table["participant"], table["model"], strict=True)
            choices = [checked[key].choice_nll if key in checked else np.nan for key in keys]
            table.insert(5, tables.APART[0], choices)
            table.insert(6, tables.APART[1], table["nll"] - choices)
        regressors = pd.concat(
            {key: each.regressors for key, each in checked.items()}, names=["participant", "model"]
        )
        comparison = tables.comparison_table(table, procedure.method)
        best = next(iter([*comparison["model"], *models]))
        played = [key for key in found.samples if key[1] == best and checked[key].simulated]
        if played and (task := fitted[played[0]].task) and "choice" in models[best]._explains:
            checks = predictive_checks(
                task, [(fitted[k], found.samples[k]) for k in played], workers
            )
            found.tables["checks"] = checks.assign(model=best)[["model", *checks]]
        fits = Fits(
            table,
            comparison,
            regressors.reset_index(["participant", "model"]).reset_index(drop=True),
            **{name: found.tables.get(name) for name in _ABOUT_GROUPS},
            draws=found.draws,
            notes=found.notes,
        )
        if results:
            if isinstance(data, Data) and data._task.scheme.roles:
                found.tables |= checking.behaviour_tables(checked)
                results.save_note(
                    "unplayed", [*{e.unplayed: 0 for e in checked.values() if e.unplayed}]
                )
                keep_design(results, data, analysis.columns)
            results.save_note("scales", analysis.scales)
            _save(results, fits, found, analysis.described().splitlines())
    return fits


@contextlib.contextmanager
def kept_in(
    out: PathLike | None, kind: str, analyses: Sequence[Analysis], models: Mapping[str, Any],
    overwrite: bool, files: Sequence[str], more: Mapping[str, Any],
) -> Iterator[Results | None]:  # fmt: skip
    """Claim a folder, if there is one, for just these data, models, code and options."""
    if out is None:
        if overwrite:
            raise Error("overwrite needs a folder to write in: give `out` too.")
        yield None
        return
    digest, first = hashlib.sha256(), analyses[0]
    for analysis in analyses:
        digest.update(repr([analysis.question.values, analysis.by]).encode())
        for key, trials in analysis.trials.items():
            digest.update(
                repr(key).encode() + (_digest(trials) if isinstance(trials, Trials) else b"")
            )
    task = first.data._task if isinstance(first.data, Data) else None
    settings = {
        **{name: value for name, value in first.procedure._options().items() if value is not None},
        **more,
        **first.question.options.chosen,
        "times": first.times,
        "formula": "; ".join(
            f"{n} ~ {text}".lstrip(" ~") for n, text in first.question.formulas.items()
        )
        or None,
        "models": {name: model._space.declared for name, model in models.items()},
        "code": {name: fingerprint(*model._code()) for name, model in first.models.items()},
        "task": task and [task.name, repr(task.world), *task.code, task.plain],
        "data": digest.hexdigest(),
    }
    with claim(out, kind, settings, overwrite=overwrite, files=files) as results:
        yield results


def _digest(trials: Trials) -> bytes:
    digest = hashlib.sha256(repr([trials.sizes, trials.options]).encode())
    for name, values in (
        vars(trials) | {f"column {n}": v for n, v in trials.columns.items()}
    ).items():
        if isinstance(values, np.ndarray) and name != "places":
            digest.update(
                name.encode()
                + (repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
            )
    return digest.digest()


def _fitted(analysis: Analysis, found: Found, reported: bool) -> dict[Key, checking.Fitted]:
    data, fitted = analysis.data, {}
    task = (
        replace(data._task, people=(), models={}) if reported and isinstance(data, Data) else None
    )
    numbers = {
        person: n for n, person in enumerate(dict.fromkeys(key[0] for key in analysis.trials))
    }
    for key, trials in analysis.trials.items():
        if isinstance(trials, Trials) and (x := found.estimates[key].x):
            values, conditions = found.by_condition.get(
                key, (np.array([x]), np.zeros(len(trials), np.int64))
            )
            fitted[key] = checking.Fitted(
                analysis.models[key[1]], trials, values, conditions, analysis.procedure.seed,
                numbers[key[0]], task, analysis.splits.get(key[0], {}),
            )  # fmt: skip
    return fitted


def _posterior_files(models: Collection[str]) -> dict[str, str]:
    """With several models each has a file of its own, besides the best one's posterior.nc."""
    if len(models) == 1:
        return {}
    safe = [re.sub(r"[^\w-]+", "_", name)[:80].casefold() for name in models]
    ends = [end + f"-{n}" * (safe.count(end) > 1) for n, end in enumerate(safe, 1)]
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
            write_posterior(results.output_path(file), name, fits.draws[name], found.labels[name])
        results.save_note("methods", found.methods)
        with atomically(results.output_path("methods.txt")) as temporary:
            temporary.write_text("\n\n".join(found.methods.values()) + "\n", encoding="utf-8")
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
