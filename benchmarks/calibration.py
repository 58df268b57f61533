"""Whether intervals and verdicts can be trusted, by simulation with a known truth.

python -m benchmarks.calibration CHECK [--people N] [--trials N] [--runs N] [--draws N] ...

person       one person's intervals (--task, --model, --method)
ranks        simulation-based calibration of effects, spreads and correlations (--formula)
null         no effects, and a third of the people have twice the spread
power        one named effect of 0.8 standard deviations
correlation  a true correlation of -0.7
mixture      a tenth of the people respond at random
elpd         each person's, against a fit without them; one is an outlier
"""

import argparse
import functools
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

import windvane as wv
from windvane.estimate.formula import Factor, parse
from windvane.estimate.groups import summaries
from windvane.estimate.groups.design import design_of
from windvane.estimate.groups.options import GroupOptions
from windvane.estimate.groups.population import Population, Posterior
from windvane.estimate.groups.prediction import predict
from windvane.estimate.groups.sampling.beginning import find_modes
from windvane.estimate.groups.sampling.sampler import sample
from windvane.estimate.steps import run_alone
from windvane.fit.tasks import chosen_models, task_of

TASK = task_of("reversal")
MODEL = chosen_models("rw-sticky", TASK)["rw-sticky"]
MEAN, SPREAD = MODEL._space.prior.mean, np.array([0.8, 0.5, 0.25])  # of people, on the logit scale


def posterior_of(population: Population, seed: int, draws: int) -> Posterior:
    """The sampler as `estimate` runs it, without the tables and predictions that follow."""
    alone = find_modes(population.model, population.trials, 2, seed)
    shortfall = functools.partial(summaries.most_shortfall, population)
    return run_alone(sample(population, alone, seed, draws, shortfall))


def population_of(formula: str, people: int, trials: int, seed: int, **options) -> Population:
    """With no trials yet. A third are in `group` 1, and `half` changes half way through."""
    rng, half = np.random.default_rng([seed, 13]), np.arange(trials) * 2 // trials * 1.0
    rows = [
        {"group": 1.0 * (n % 3 == 0), "arm": n % 2 * 1.0, "site": n % 5 * 1.0, "age": rng.normal()}
        for n in range(people)
    ]
    columns = [{n: [v] * trials for n, v in row.items()} | {"half": half.tolist()} for row in rows]
    terms: list[tuple[Factor, ...]] = parse(formula, columns[0])
    design = design_of([terms] * len(MEAN), [(trials, each) for each in columns])
    return Population(MODEL, [None] * people, design, GroupOptions(**options))


def played(population: Population, w: np.ndarray, seed: int) -> Population:
    """With the trials of people who have the coefficients `w[person, d]`."""
    members = map(population.member, range(len(w)))
    trials = [
        MODEL.play(
            TASK.world, m.values(w[n]), len(m.cell_of), seed=seed, episode=n, conditions=m.cell_of
        )
        for n, m in enumerate(members)
    ]
    return replace(population, trials=[MODEL._prepared(each) for each in trials])


def tables_of(population: Population, seed: int, draws: int) -> dict[str, pd.DataFrame]:
    posterior = posterior_of(population, seed, draws)
    found = summaries.group_tables(population, posterior, range(len(population.trials)))
    return found | {"guessing": posterior.guessing}


def ranks(formula: str, people: int, trials: int, seed: int, draws: int, **options) -> dict:
    """Draw a group from the priors, simulate it, and rank each true value among its draws.

    The ranks are uniform if the posterior is right (Talts and colleagues, 2018).
    """
    rng = np.random.default_rng([seed, 14])
    population = population_of(formula, people, trials, seed, **options)
    truth = population.draw_position(rng)
    at = population.distribution(population.unpack(truth), population.draw_tails((people,), rng))
    w = at.centres + (at.roots @ rng.standard_normal((*at.centres.shape, 1)))[..., 0]
    population = played(population, w, seed)
    drawn = summaries.quantities(population, posterior_of(population, seed, draws).positions)
    found = {}
    for table, values in summaries.quantities(population, truth[None, None]).items():
        # The levels' spreads go together, so only the last of each kind is ranked.
        kinds = {(name, second.partition(" in ")[0]): (name, second) for name, second in values}
        found[table] = [(drawn[table][key] < values[key]).mean() for key in kinds.values()]
    return found


def null(people: int, trials: int, seed: int, draws: int) -> dict:
    """The group of a third has twice the spread, in every parameter."""
    scores = np.random.default_rng([seed, 15]).standard_normal((people, len(MEAN)))
    w = MEAN + SPREAD * scores * np.where(np.arange(people) % 3, 1, 2)[:, None]
    population = played(population_of("group + age", people, trials, seed), w, seed)
    effects = tables_of(population, seed, draws)["effects"]
    return {
        "group effects credible": effects["credible"][effects["term"] == "group[1]"].mean(),
        "studies that name an effect": effects["credible_jointly"].any(),
    }


def power(people: int, trials: int, seed: int, draws: int) -> dict:
    """Two equal arms differ in the learning rate."""
    scores = np.random.default_rng([seed, 16]).standard_normal((people, len(MEAN)))
    scores[:, 0] += 0.8 * (np.arange(people) % 2 - 0.5)
    population = population_of("arm", people, trials, seed, tests=["alpha ~ arm"])
    effects = tables_of(played(population, MEAN + SPREAD * scores, seed), seed, draws)["effects"]
    return {"found": (effects["joint_low"] > 0).any()}


def correlation(people: int, trials: int, seed: int, draws: int) -> dict:
    """Between the learning rate and the precision."""
    matrix = [[1, -0.7, 0], [-0.7, 1, 0], [0, 0, 1]]
    scores = np.random.default_rng([seed, 17]).multivariate_normal([0, 0, 0], matrix, people)
    population = played(population_of("1", people, trials, seed), MEAN + SPREAD * scores, seed)
    row = tables_of(population, seed, draws)["correlations"].iloc[0]
    found = {"covered": row.low < -0.7 < row.high, "excludes -0.3": row.high < -0.3}
    return found | row[["mean", "low", "high"]].to_dict()


def mixture(people: int, trials: int, seed: int, draws: int) -> dict:
    """All who respond at random are in one arm, which would otherwise seem to differ."""
    w = MEAN + SPREAD * np.random.default_rng([seed, 18]).standard_normal((people, len(MEAN)))
    random = np.arange(people) % 10 == 1
    w[random] = 0, -30, 0  # no precision, and no stickiness
    population = played(population_of("arm", people, trials, seed, mixture=True), w, seed)
    found = tables_of(population, seed, draws)
    effects, flagged = found["effects"], found["guessing"] > 0.5
    truth = np.column_stack([MEAN, 0 * MEAN]).ravel()
    return {
        "found": flagged[random].mean(),
        "wrongly flagged": flagged[~random].mean(),
        "effects covered": ((effects["low"] < truth) & (truth < effects["high"])).mean(),
    }


def elpd(people: int, trials: int, seed: int, draws: int) -> dict:
    """The reference is a fresh fit without each person, with its predictions averaged."""
    rng = np.random.default_rng([seed, 19])
    w = MEAN + SPREAD * rng.standard_normal((people, len(MEAN)))
    w[0, 2] = MEAN[2] - 5 * SPREAD[2]
    population = played(population_of("1", people, trials, seed), w, seed)
    found, errors = (
        run_alone(predict(population, posterior_of(population, seed, 2000), 0, seed)),
        [],
    )
    for person in range(people):
        others = population.only(np.delete(range(people), person))
        groups = np.concatenate(posterior_of(others, seed + 1, draws).positions)
        at = population.only([0]).distribution(population.unpack(groups), np.ones((len(groups), 1)))
        new = at.centres + rng.standard_normal((len(groups), 100, len(MEAN))) @ at.roots[:, 0].mT
        score = population.member(person).scorer()
        logs = np.concatenate([score(some).sum(axis=(1, 2)) for some in new])
        errors.append(found["left_out"][person] - special.logsumexp(logs, b=1 / len(logs)))
    worst = np.abs(errors).max()
    return {"outlier's error": errors[0], "worst error": worst, "refits": found["refitted"].sum()}


def person(task: str, name: str, people: int, trials: int, method: str) -> None:
    """Simulate people from the priors, refit each alone, and count the intervals that cover."""
    found = wv.fit.recover(task, name, people, trials, method=method).parameters
    covers = found.set_index("parameter")["coverage"]
    print(f"{task}, {name}, {method}: {covers.mean():.1%} cover", covers.round(3).to_dict())


def main() -> None:
    checks = {check.__name__: check for check in (null, power, correlation, mixture, elpd)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=["person", "ranks", *checks])
    given = {"task": "reversal", "model": "rw-sticky", "formula": "group + age", "method": "ml"}
    for name, default in (
        given | {"people": 30, "trials": 200, "runs": 100, "draws": 2000}
    ).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    asked, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if asked.check == "person":
        person(asked.task, asked.model, asked.people, asked.trials, asked.method)
        return
    check = checks.get(asked.check, functools.partial(ranks, asked.formula))
    for seed in range(asked.runs):
        found.append(check(asked.people, asked.trials, seed, asked.draws))
        told = []
        for name in found[0]:
            values = np.ravel([each[name] for each in found])
            if asked.check == "ranks":
                covered, p = (
                    np.mean(np.abs(values - 0.5) < 0.475),
                    stats.kstest(values, "uniform")[1],
                )
                told.append(
                    f"{covered:.1%} of {len(values)} {name} covered, uniform at p = {p:.2f}"
                )
            else:
                told.append(f"{name} {values.mean():.3f}")
        print(f"{seed + 1} runs: {'; '.join(told)}", flush=True)


if __name__ == "__main__":
    main()
