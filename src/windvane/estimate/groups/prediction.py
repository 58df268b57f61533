"""How well a group model predicts a person whom it has not seen, or that person's last trials.

Dividing the posterior by a person's marginal likelihood leaves them out, with the weights smoothed
as in Vehtari, Gelman and Gabry (2017). Where Pareto's k says that this cannot be trusted, the
marginal is estimated again from more particles, and if that does not help, the chains run on
without the person. Then a bridge between the two posteriors gives the answer (Meng and Wong, 1996).
"""

import functools
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from windvane._jit import Floats, Floats2, Ints
from windvane._jit.lockstep import in_runs
from windvane.estimate.groups.population import Group, Population, Posterior
from windvane.estimate.groups.sampling.marginal import SURROGATES, marginal_of
from windvane.estimate.groups.sampling.particles import fresh, log_sum, particles_at
from windvane.estimate.groups.sampling.sampler import refit_jobs
from windvane.estimate.search.integral import integrate
from windvane.estimate.search.person import at_bound, on_ridge
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

MAX_K, MOST_REFITS = 0.7, 10
_ESTIMATES = 4  # of a marginal, which are averaged where one will not do
_GROUP_DRAWS, _PERSON_DRAWS, _REFIT_DRAWS, _AT_ONCE = 400, 200, 50, 256


def predict(population: Population, posterior: Posterior, share: float, seed: int) -> Steps[Arrays]:
    """For each person: `left_out`, and the `held_out_nll` of the last `share` of their trials.

    Also `pareto_k` and `refitted`; `marginals[person, chain, draw]`; and `x`, `low` and `high`,
    their posterior's quantiles, with the `nll` and flags there.
    """
    job = functools.partial(_predict, population, posterior, share, seed)
    each = joined((yield [functools.partial(job, b) for b in in_batches(len(population.trials))]))
    worst = np.argsort(-each["pareto_k"])[: min((each["pareto_k"] > MAX_K).sum(), MOST_REFITS)]
    each["refitted"] = np.isin(range(len(population.trials)), worst)
    refit = functools.partial(_refit, population, posterior, seed)
    ended = yield [functools.partial(refit, int(i), each["marginals"][i].ravel()) for i in worst]
    each["left_out"][worst] = [found["left_out"] for found in ended]
    return each


def smoothed(marginals: Floats2) -> tuple[Floats, float]:
    """The log weights that leave a person out, and Pareto's k."""
    from arviz_stats.base import array_stats

    if np.ptp(np.sort(marginals.ravel())[: marginals.size // 20]) < 1e-6:  # no tail to smooth
        return -marginals.ravel() - logsumexp(-marginals), 0.0
    logs, k = array_stats.psislw(marginals.ravel())  # it takes log-likelihoods
    return logs, float(k)


def _marginals(
    alone: Population, tuning: Arrays, positions: Floats2, times: int, rng: np.random.Generator
) -> Floats2:
    """`[draw, time]`: as the chain estimates one person's, from new particles."""
    marginal, score, found = marginal_of(alone, tuning), alone.log_likelihoods(), []
    for some in in_runs(positions.repeat(times, axis=0), _AT_ONCE):
        new = particles_at(marginal, some, *fresh(alone, (len(some), 1), rng))
        scores = score(np.concatenate(np.moveaxis(new.w, 3, 1))).reshape(new.masses.shape)
        weights = new.masses + scores - new.surrogates
        found.append(alone.mixed(log_sum(weights), alone.unpack(some).guessing))
    return np.concatenate(found).reshape(-1, times)


def _alone(population: Population, posterior: Posterior, person: int) -> tuple[Population, Arrays]:
    return population.only([person]), {n: posterior.tuning[n][person, None] for n in SURROGATES}


def _refit(
    population: Population, posterior: Posterior, seed: int, person: int, marginals: Floats
) -> Arrays:
    rng = np.random.default_rng([seed, person, 2])
    chains = refit_jobs(population, posterior, person, seed, _REFIT_DRAWS)
    positions = np.concatenate([run()["drawn_positions"][_REFIT_DRAWS // 5 :] for run in chains])
    estimates = _marginals(*_alone(population, posterior, person), positions, _ESTIMATES, rng)
    without = log_sum(estimates) - np.log(_ESTIMATES)

    def imbalance(log_ratio: float) -> float:
        return expit(without - log_ratio).mean() - expit(log_ratio - marginals).mean()

    both = np.append(without, marginals)
    return {"left_out": brentq(imbalance, both.min() - 1, both.max() + 1)}


def _predict(
    population: Population, posterior: Posterior, share: float, seed: int, people: range
) -> Arrays:
    return stacked([_predict_one(population, posterior, share, seed, person) for person in people])


def _predict_one(
    population: Population, posterior: Posterior, share: float, seed: int, person: int
) -> Arrays:
    rng, member = np.random.default_rng([seed, person]), population.member(person)
    (alone, tuning), positions = (
        _alone(population, posterior, person),
        np.concatenate(posterior.positions),
    )
    logs, k = smoothed(marginals := posterior.marginals[..., person])
    if k > MAX_K:
        more = _marginals(alone, tuning, positions, _ESTIMATES - 1, rng)
        again = log_sum(np.column_stack([marginals.ravel(), more])) - np.log(_ESTIMATES)
        logs, k = smoothed(marginals := again.reshape(marginals.shape))
    space, w = member.model._space, posterior.of_person(person)
    x, low, high = space.x_of_z(np.quantile(w[:, : len(space)], [0.5, 0.025, 0.975], axis=0))
    u = space.u_of_z((middle := np.median(w, axis=0))[: len(space)])
    first, held_out = round((1 - share) * len(member.trials)), (0, np.nan)
    if share and first:
        groups = positions[_resampled(np.exp(logs), _GROUP_DRAWS, rng)]
        held_out = _held_out(alone, alone.unpack(groups), w, first, rng)
    return {
        "x": x,
        "low": low,
        "high": high,
        "middle": middle,
        "nll": -member.scorer()(middle[None]).sum(),
        "at_bound": np.isin(space.names, at_bound(space, u)),
        "ridge": on_ridge(member.model.likelihood(member.trials), space, u),
        "marginals": marginals,
        "left_out": logsumexp(logs + marginals.ravel()),
        "pareto_k": k,
        "held_out_choices": held_out[0],
        "held_out_nll": held_out[1],
    }


def _resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    return np.searchsorted(weights.cumsum()[:-1], (rng.random() + np.arange(count)) / count)


def _held_out(
    alone: Population, groups: Group, w: Floats2, first: int, rng: np.random.Generator
) -> tuple[int, float]:
    """The responses from trial `first` on, and their nll. `groups` are as the others have them."""
    member = alone.member(0)
    at = alone.distribution(groups, alone.draw_tails((_GROUP_DRAWS, 1), rng))
    centres, roots = at.centres[:, 0], at.roots[:, 0]
    within = (roots @ roots.mT).mean(axis=0) + 1e-8 * np.eye(w.shape[1])
    prior = centres.mean(axis=0), np.cov(centres.T) + within
    early = replace(member, trials=member.trials.first(first), cell_of=member.cell_of[:first])
    covariance, score = np.atleast_2d(np.cov(w.T)) + 1e-6 * prior[1], early.scorer()
    guesses = [(w.mean(axis=0), covariance), *((at, covariance / 2) for at in w[[0, -1]])]
    integral = integrate(lambda w: score(w).sum(axis=(1, 2)), prior, guesses, rng, range(2, 15))
    chosen = integral.draws[_resampled(integral.weights, _PERSON_DRAWS, rng)]
    late = logsumexp(member.scorer()(chosen)[:, first:], axis=0, b=1 / _PERSON_DRAWS)
    if alone.options.mixture and (guess := member.model._guessing(member.trials)) is not None:
        log_odds = groups.guessing.mean() + guess[:first].sum() - integral.log_evidence
        late = np.logaddexp(late, log_odds + guess[first:]) - np.logaddexp(0, log_odds)
    scored = member.trials.scored[first:]
    return int(scored.sum()), -late[scored].sum()
