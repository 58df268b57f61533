"""Fitting every model to every participant, alone or under a prior that the group shares."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from windvane._jit import Floats3
from windvane._settings import SEED, Range, Settings, count, one_of, setting
from windvane._store import Format, Store
from windvane.errors import Error
from windvane.estimate.contract import Likelihood, Responses
from windvane.estimate.parameters import Prior
from windvane.estimate.search.person import (
    Estimate,
    appraise,
    best_point,
    choose_starts,
    estimate_one,
)

METHODS = ("ml", "map", "empirical-bayes", "hierarchical")
MAX_ROUNDS = 40
SETTLED = 0.01  # in z: the most that the group's means and spreads may still move in a round
LEAST_SPREAD = 0.05
Key = tuple[str, str]  # participant and model


@dataclass(frozen=True)
class Procedure(Settings):
    """The options of `estimate`, which documents them."""

    method: str = setting("map", one_of(*METHODS))
    starts: int = setting(20, count(1, 1_000))
    holdout: float = setting(0.2, Range(0, 0.9))
    seed: int = setting(0, SEED)
    draws: int | None = setting(None, count(20, 100_000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.draws and self.method != "hierarchical":
            raise Error(
                "--draws is for the chains of --method hierarchical. Give both, or neither."
            )

    def _called(self, name: str) -> str:
        return name


@dataclass
class Found:
    """What fitting gives, by any method. Each dictionary is by participant and model, or by model.

    Attributes:
        held_out: The number of choices, and their nll.
        by_condition: Where parameters vary within a person, `x[cell, parameter]` and `cell[trial]`.
        tables: About the group, by name.
        draws, labels: A group model's posterior, and the names along its axes.
        samples: From it, `x[draw, cell, parameter]` of those who did not just guess.
        methods: It in words.
    """

    estimates: dict[Key, Estimate] = field(default_factory=dict)
    held_out: dict[Key, tuple[int, float]] = field(default_factory=dict)
    by_condition: dict[Key, tuple[Any, Any]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    draws: dict[str, dict[str, Any]] = field(default_factory=dict)
    labels: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    samples: dict[Key, Floats3] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class GroupPrior:
    """What empirical Bayes found for one model."""

    prior: Prior
    settled: bool


@dataclass(frozen=True)
class _Job:
    model: Likelihood
    trials: Responses | str  # or why there are none
    prior: Prior
    procedure: Procedure
    point_only: bool
    earlier: Estimate | None = None
    final: bool = False  # under empirical Bayes: `earlier` stands, and is only to be appraised


def _run(job: _Job) -> Estimate:
    if isinstance(job.trials, str):
        return Estimate(error=job.trials)
    space, procedure = job.model._space, job.procedure
    try:
        if not job.trials.choices:
            raise Error("There are no choices to fit.")
        score = job.model.likelihood(job.trials)
        if job.earlier and job.final:
            return appraise(
                score, space, job.prior, job.earlier, procedure.seed, by_likelihood=False
            )
        if job.earlier:
            starts = np.array([job.earlier.mode, job.prior.mean])
        else:
            starts = choose_starts(score, space, procedure.starts, procedure.seed)
        by_likelihood = procedure.method == "ml"
        if job.point_only and procedure.method != "empirical-bayes":
            u, _ = best_point(score, space, None if by_likelihood else job.prior, starts)
            return Estimate(x=space.x_of_u(u).tolist())
        found = estimate_one(score, space, job.prior, starts, by_likelihood=by_likelihood)
        check_better_than_guessing(job.model, job.trials, found.nll)
        if procedure.method == "empirical-bayes":
            return found
        return appraise(score, space, job.prior, found, procedure.seed, by_likelihood=by_likelihood)
    except (ValueError, ArithmeticError) as failure:  # one participant must not stop the rest
        return Estimate(error=str(failure) or type(failure).__name__)


def check_better_than_guessing(model: Likelihood, trials: Responses, nll: float) -> None:
    """Refuse a best fit that is clearly worse. Its intervals would be tight, and mean nothing.

    One who does respond at random is fitted a few nats worse than that, because of the priors.
    """
    if (guessing := model._guessing(trials)) is not None and nll > 5 - 1.05 * guessing.sum():
        raise Error(
            f"At best the model predicts worse than guessing: its NLL is {nll:,.0f}, against "
            f"{-guessing.sum():,.0f}. It is too sure of choices that were not made. Free a "
            "precision or a lapse (in an SPM struct, alpha, which is 512 unless you set it), or "
            "check the codes."
        )


_ESTIMATES = Format[Estimate](
    "json",
    lambda estimate, path: path.write_text(json.dumps(dataclasses.asdict(estimate))),  # type: ignore[arg-type]
    lambda path: Estimate(**json.loads(path.read_text())),
)


@dataclass(frozen=True)
class Fitter:
    """Models, how they are fitted, and where that is done and kept."""

    models: Mapping[str, Likelihood]
    procedure: Procedure
    store: Store

    def fit(
        self, trials: Mapping[Key, Responses | str], label: str, *, point_only: bool = False
    ) -> tuple[dict[Key, Estimate], dict[str, GroupPrior]]:
        """The estimates, and under empirical Bayes each model's prior. `label` must be unique."""
        jobs = {
            key: _Job(
                model := self.models[key[1]], each, model._space.prior, self.procedure, point_only
            )
            for key, each in trials.items()
        }
        found, priors = self._run(jobs, label), {}
        for name in self.models if self.procedure.method == "empirical-bayes" else ():
            usable = {key: job for key, job in jobs.items() if key[1] == name and found[key].x}
            if len(usable) < 2:
                raise Error(f"Empirical Bayes needs at least two participants that {name} can fit.")
            number = list(self.models).index(name) + 1
            priors[name] = self._share_prior(usable, found, f"{label}: the group's prior {number}")
            last = {
                key: dataclasses.replace(
                    job, prior=priors[name].prior, earlier=found[key], final=True
                )
                for key, job in usable.items()
                if found[key].x and not point_only
            }
            found |= self._run(last, f"{label}: the evidence for model {number}")
        return found, priors

    def _share_prior(
        self, jobs: dict[Key, _Job], found: dict[Key, Estimate], label: str
    ) -> GroupPrior:
        """Expectation-maximisation with Laplace's posteriors (Huys and colleagues, 2011).

        mean = average of the modes z_n,   spread^2 = average of (z_n - mean)^2 + variance_n
        """
        prior = next(iter(jobs.values())).prior
        for turn in range(MAX_ROUNDS):
            jobs = {key: job for key, job in jobs.items() if found[key].x}
            modes = np.array([found[key].mode for key in jobs])
            variance = modes.var(axis=0) + np.mean([found[key].variance for key in jobs], axis=0)
            new = Prior(modes.mean(axis=0), np.maximum(np.sqrt(variance), LEAST_SPREAD))
            if np.abs([new.mean - prior.mean, new.spread - prior.spread]).max() < SETTLED:
                return GroupPrior(prior, True)
            prior = new
            again = {
                k: dataclasses.replace(j, prior=new, earlier=found[k]) for k, j in jobs.items()
            }
            found |= self._run(again, label, turn)
        return GroupPrior(prior, False)

    def _run(self, jobs: Mapping[Key, _Job], label: str, turn: int = 0) -> dict[Key, Estimate]:
        store = self.store.within("".join(filter(str.isalnum, label)))
        named = {f"{turn}.{i}": job for i, job in enumerate(jobs.values())}
        return dict(
            zip(jobs, dict(store.map(_run, named, label, _ESTIMATES)).values(), strict=True)
        )
