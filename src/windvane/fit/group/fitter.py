"""Fitting every model to every participant, alone or under a prior that the group shares."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from windvane._files import atomically
from windvane._running import Workers
from windvane._settings import SEED, Range, Settings, count, one_of, setting
from windvane.errors import Error
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.parameters import Prior
from windvane.fit.optimise.person import Estimate, appraise, best_point, choose_starts, estimate_one

METHODS = ("ml", "map", "empirical-bayes", "hierarchical")
MAX_ROUNDS = 40
SETTLED = 0.01  # in z: the most that the group's means and spreads may still move in a round
LEAST_SPREAD = 0.05
Key = tuple[str, str]  # participant and model


@dataclass(frozen=True)
class Procedure(Settings):
    """The options of `estimate`, which documents them."""

    method: str = setting("ml", one_of(*METHODS))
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


@dataclass(frozen=True)
class GroupPrior:
    """What empirical Bayes found for one model."""

    prior: Prior
    settled: bool


@dataclass(frozen=True)
class _Job:
    model: ChoiceModel
    trials: Trials | str  # or why there are none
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
        if procedure.method == "empirical-bayes":
            return found
        return appraise(score, space, job.prior, found, procedure.seed, by_likelihood=by_likelihood)
    except (ValueError, ArithmeticError) as failure:  # one participant must not stop the rest
        return Estimate(error=str(failure) or type(failure).__name__)


@dataclass(frozen=True)
class Fitter:
    """Fits, each of which is kept in `folder` as it ends, if there is one, and not done again."""

    models: Mapping[str, ChoiceModel]
    procedure: Procedure
    workers: Workers
    folder: Path | None

    def fit(
        self, trials: Mapping[Key, Trials | str], label: str, *, point_only: bool = False
    ) -> tuple[dict[Key, Estimate], dict[str, GroupPrior]]:
        """The estimates, and under empirical Bayes each model's prior. `label` must be unique."""
        jobs = {
            key: _Job(
                model := self.models[key[1]], own, model._space.prior, self.procedure, point_only
            )
            for key, own in trials.items()
        }
        found, priors = self._run(jobs, label), {}
        for name in self.models if self.procedure.method == "empirical-bayes" else ():
            own = {key: job for key, job in jobs.items() if key[1] == name and found[key].x}
            if len(own) < 2:
                raise Error(f"Empirical Bayes needs at least two participants that {name} can fit.")
            number = list(self.models).index(name) + 1
            priors[name] = self._share_prior(own, found, f"{label}: the group's prior {number}")
            last = {
                key: dataclasses.replace(
                    job, prior=priors[name].prior, earlier=found[key], final=True
                )
                for key, job in own.items()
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
        keys, found = list(jobs), {}
        stage = "".join(filter(str.isalnum, label))
        files = [self.folder and self.folder / stage / f"{turn}.{i}.json" for i in range(len(keys))]
        for key, file in zip(keys, files, strict=True):
            if file and file.exists():
                found[key] = Estimate(**json.loads(file.read_text()))
        waiting = [i for i, key in enumerate(keys) if key not in found]
        ended = self.workers.map(_run, [jobs[keys[i]] for i in waiting], label, len(found))
        for position, estimate in ended:
            found[keys[waiting[position]]] = estimate
            if file := files[waiting[position]]:
                with atomically(file) as temporary:
                    temporary.write_text(json.dumps(dataclasses.asdict(estimate)))
        return {key: found[key] for key in keys}
