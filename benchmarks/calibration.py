"""Whether intervals can be trusted: one person's, and a group model's.

python -m benchmarks.calibration person [--task NAME] [--model NAME] [--method ml|map] ...
python -m benchmarks.calibration ranks [--model NAME] [--formula TEXT] [--runs N] ...
python -m benchmarks.calibration halves FOLDER_OF_GAMBLING_DATA [--runs N]
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import windvane as wv
from windvane.estimate.groups.population import Population, Posterior
from windvane.estimate.groups.sampling.sampler import find_modes, sample
from windvane.estimate.steps import run_alone
from windvane.experiment.covariates import question_of
from windvane.fit.tasks import chosen_models, task_of


def posterior_of(population: Population, seed: int, draws: int) -> Posterior:
    """The sampler as `estimate` runs it, without the tables and predictions that follow."""
    alone = find_modes(population.model, population.trials, 2, seed)
    return run_alone(sample(population, alone, seed, draws))


def ranks(
    name: str, formula: str, people: int, trials: int, seed: int, draws: int, task: Any = "reversal"
) -> Any:
    """Draw a group from the priors, simulate it, and rank each true effect among its draws.

    The ranks are uniform if the posterior is right (Talts and colleagues, 2018). The formula may
    use `group`, `age`, and `half`, which changes half way through the trials.
    """
    task, rng = task_of(task), np.random.default_rng([seed, 14])
    model = chosen_models(name, task)[name]
    prior, half = model._space.prior, {"half": np.arange(trials) * 2 // trials}
    blank = replace(task.play(model, model._space.typical, trials, 0, 0), columns=half)
    table = pd.DataFrame({"group": np.arange(people) % 2, "age": rng.normal(size=people)})
    blanks = {str(person): blank for person in range(people)}
    design = question_of(formula, table, blanks).design(blanks)
    effects = rng.normal(0, prior.spread, (len(design.terms), len(prior.mean)))
    effects[0] += prior.mean
    spreads = np.abs(rng.normal(0, prior.spread, (len(design.sources), len(prior.mean))))
    w = rng.normal(design.loadings @ effects, spreads[design.source_of])
    played = [
        task.play(model, x, trials, seed, person, conditions=design.cell_of[person])
        for person, x in enumerate(model._space.x_of_z(design.basis @ w))
    ]
    drawn = posterior_of(Population(model, played, design), seed, draws).effects
    return (drawn < effects.ravel()).mean(axis=(0, 1))


def gambling_controls(folder: Path) -> Any:
    """The healthy controls of Ahn and colleagues (2014), from trials.csv and participants.csv."""
    people, trials = (pd.read_csv(folder / f"{name}.csv") for name in ("participants", "trials"))
    controls = people["participant"][people["group"] == "control"]
    return wv.fit.read(trials[trials["participant"].isin(controls)], "gambling")


def halves(data: Any, name: str, seed: int, draws: int) -> Any:
    """Split people at random, and rank 0 among the draws of each difference between the halves."""
    half = np.random.default_rng([seed, 15]).permutation(len(data)) % 2
    table = pd.DataFrame({"participant": list(data), "group": half})
    model, design = chosen_models(name, data)[name], question_of("group", table, data).design(data)
    drawn = posterior_of(Population(model, list(data.values()), design), seed, draws).effects
    return (drawn[..., len(model.parameters) :] < 0).mean(axis=(0, 1))


def person(task: str, name: str, people: int, trials: int, method: str) -> None:
    """Simulate people from the priors, refit each alone, and count the intervals that cover."""
    found = wv.fit.recover(task, name, people, trials, method=method).parameters
    covers = found.set_index("parameter")["coverage"]
    print(f"{task}, {name}, {method}: {covers.mean():.1%} cover", covers.round(3).to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["person", "ranks", "halves"])
    parser.add_argument("folder", nargs="?", type=Path)
    given = {"task": "reversal", "model": "", "formula": "group + age", "method": "ml"}
    counts = {"people": 30, "trials": 200, "runs": 100, "draws": 2000}
    for name, default in (given | counts).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    asked, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if asked.check == "person":
        person(asked.task, asked.model or "rw-sticky", asked.people, asked.trials, asked.method)
        return
    data = gambling_controls(asked.folder) if asked.check == "halves" else None
    for seed in range(asked.runs):
        if data:
            found.append(halves(data, asked.model or "orl", seed, asked.draws))
        else:
            sizes = asked.people, asked.trials, seed, asked.draws
            found.append(ranks(asked.model or "rw-sticky", asked.formula, *sizes, asked.task))
        inside = np.abs(np.array(found) - 0.5) < 0.475
        uniform = (
            "" if data else f"; uniform at p = {stats.kstest(np.ravel(found), 'uniform')[1]:.2f}"
        )
        print(f"{seed + 1} runs: {inside.mean():.1%} of {inside.size} cover{uniform}", flush=True)
    print("By effect:", inside.mean(axis=0).round(2))


if __name__ == "__main__":
    main()
