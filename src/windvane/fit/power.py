"""Planning a study: plant a difference between two groups, and count how often it is found."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr

from windvane._jit import Floats3
from windvane._settings import Range
from windvane.errors import Error, match, shown
from windvane.estimate.fitter import Fitter, Procedure
from windvane.estimate.formula import Factor
from windvane.estimate.groups.design import design_of
from windvane.estimate.groups.diagnostics import MIN_ESS, diagnose
from windvane.estimate.groups.hierarchy import USUAL_DRAWS
from windvane.estimate.groups.options import GroupOptions
from windvane.estimate.groups.population import Population
from windvane.estimate.groups.sampling.beginning import find_modes
from windvane.estimate.groups.sampling.sampler import sample
from windvane.estimate.parameters import Prior
from windvane.estimate.steps import Arrays, Steps, run_alone, run_shared
from windvane.experiment.tasks.base import Task
from windvane.fit.simulation import play_person
from windvane.models.base import ChoiceModel

USUAL_STUDIES = 20


@dataclass(frozen=True)
class Plan:
    """A study of two equal groups. `effect` is by parameter, in SDs between people (Cohen's d)."""

    task: Task
    participants: int
    trials: int | None
    effect: dict[str, float]
    studies: int


def checked_effect(effect: Any, models: Mapping[str, ChoiceModel]) -> dict[str, float]:
    """Sizes by the parameters' own names."""
    if not isinstance(effect, Mapping) or not effect:
        raise Error(f'effect must be something like {{"forgetting": 0.8}}, not {shown(effect)}.')
    names = dict.fromkeys(name for model in models.values() for name in model.parameters)
    return {
        match("parameter", name, names): float(Range(-10, 10)(f"The effect on {name}", size))
        for name, size in effect.items()
    }


def population_like(values: Mapping[str, Any], model: ChoiceModel) -> Prior:
    """A normal population with the medians and quartiles of some fits, which bounds do not sway."""
    space = model._space
    z = space.z_of_x(np.column_stack([values[name] for name in space.names]))
    near = z.clip(*(space.prior.mean + side * 3 * space.prior.spread for side in (-1, 1)))
    low, middle, high = np.quantile(near, [0.25, 0.5, 0.75], axis=0)
    return Prior(middle, np.maximum((high - low) / 1.349, 0.05 * space.prior.spread))


def power_table(plan: Plan, fitter: Fitter, populations: Mapping[str, Prior]) -> pd.DataFrame:
    """A row for each parameter of each model that has an effect planted in it."""
    models = {
        name: model
        for name, model in fitter.models.items()
        if isinstance(model, ChoiceModel) and plan.effect.keys() & model.parameters.keys()
    }

    def studies(name: str) -> Steps[list[Arrays]]:
        one = functools.partial(_study, plan, models[name], populations[name], fitter.procedure)
        return (yield [functools.partial(one, number) for number in range(plan.studies)])

    works = [studies(name) for name in models]
    ended = run_shared(works, fitter.store, "Simulating and analysing studies")
    tables = []
    for (name, model), results in zip(models.items(), ended, strict=True):
        planted = np.array([plan.effect.get(each, 0.0) for each in model.parameters])
        low, high, scores = (
            np.array([each[k] for each in results]) for k in ("low", "high", "score")
        )
        hits = (((low > 0) & (planted >= 0)) | ((high < 0) & (planted <= 0))).sum(axis=0)
        truth, score = planted * populations[name].spread, np.sign(planted) * scores.mean(axis=0)
        columns = {
            "model": name,
            "parameter": list(model.parameters),
            "effect": planted,
            "participants": plan.participants,
            "trials": round(np.mean([each["trials"] for each in results])),
            "studies": plan.studies,
            "power": hits / plan.studies,
            "low": np.nan_to_num(betaincinv(hits, plan.studies - hits + 1, 0.025)),
            "high": np.nan_to_num(betaincinv(hits + 1, plan.studies - hits, 0.975), nan=1),
            "smoothed": np.where(planted, ndtr(score - 1.96), np.nan),
            "coverage": ((low <= truth) & (truth <= high)).mean(axis=0),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _study(plan: Plan, model: ChoiceModel, people: Prior, how: Procedure, number: int) -> Arrays:
    space, rng = model._space, np.random.default_rng([how.seed, 1, number])
    second = np.arange(plan.participants) % 2
    shift = np.array([plan.effect.get(name, 0.0) for name in space.names])
    scores = rng.standard_normal((len(second), len(space))) + np.outer(second - 0.5, shift)
    seed = int(rng.integers(2**62))
    played = [
        model._prepared(play_person(plan.task, model, x, plan.trials, seed, person))
        for person, x in enumerate(space.x_of_z(people.mean + people.spread * scores))
    ]
    lengths = [*map(len, played)]
    groups = [(n, {"group": [float(half)] * n}) for n, half in zip(lengths, second, strict=True)]
    design = design_of([[(Factor("group"),)]] * len(space), groups)
    population = Population(model, played, design, GroupOptions())
    alone = find_modes(model, played, min(how.starts, 2), seed)
    watched = [name in plan.effect for name in space.names]

    def shortfall(positions: Floats3) -> float:
        """Only the planted effects need converge, and only as far as a test of their sign needs."""
        return (
            MIN_ESS / 4 / diagnose(population.unpack(positions).effects[:, :, 1, watched])[1].min()
        )

    posterior = run_alone(sample(population, alone, seed, USUAL_DRAWS, shortfall, 40))
    gaps = population.unpack(posterior.positions).effects[:, :, 1]
    low, high = np.quantile(gaps, [0.025, 0.975], axis=(0, 1))
    return {
        "trials": np.mean(lengths),
        "low": low,
        "high": high,
        "score": gaps.mean(axis=(0, 1)) / gaps.std(axis=(0, 1)),
    }
