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

from windvane._jit import Floats, Floats2
from windvane.estimate.groups.population import PersonDraws, Population, Posterior
from windvane.estimate.groups.sampling import jumps
from windvane.estimate.groups.sampling.sampler import refit_jobs
from windvane.estimate.groups.sampling.surrogates import PARTS
from windvane.estimate.search.integral import Normal, integrate
from windvane.estimate.search.person import at_bound, on_ridge
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

MAX_K, MOST_REFITS = 0.7, 10
_PARTICLES, _PERSON_DRAWS, _REFIT_DRAWS = 32, 200, 40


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
    population: Population,
    tuning: Arrays,
    person: int,
    draws: PersonDraws,
    rng: np.random.Generator,
) -> Floats:
    """As the chain estimates them, from more particles. Where u is NaN, all are new."""
    found, score, who = [], population.member(person).scorer(), slice(person, person + 1)
    for first in range(0, len(draws.u), 100):
        centres, roots, log_odds, u = (each[first : first + 100] for each in draws)
        parts = {name: tuning[name][who].repeat(len(u), axis=0) for name in PARTS}
        fresh = int(np.isnan(u).any())
        _, w, weights = jumps.particles(
            parts, centres, roots, np.nan_to_num(u), _PARTICLES - 1 + fresh, rng
        )
        scores = score(np.concatenate(w[fresh:])).sum(axis=(1, 2)).reshape(_PARTICLES, -1, 1)
        weights = weights[fresh:] + population.mixed(scores, log_odds, who)[..., 0]
        found.append(jumps.log_sum(weights) - np.log(_PARTICLES))
    return np.concatenate(found)


def _refit(
    population: Population, posterior: Posterior, seed: int, person: int, marginals: Floats
) -> Arrays:
    rng = np.random.default_rng([seed, person, 2])
    chains = refit_jobs(population, posterior, person, seed, _REFIT_DRAWS)
    positions = np.concatenate([run()["drawn_positions"][_REFIT_DRAWS // 5 :] for run in chains])
    tails = population.draw_tails(len(positions), rng)
    unknown = np.full((len(positions), posterior.deviations.shape[-1]), np.nan)
    draws = PersonDraws.of(population, person, positions, tails, unknown)
    without = _marginals(population, posterior.tuning, person, draws, rng)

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
    draws, marginals = posterior.of_person(population, person), posterior.marginals[..., person]
    logs, k = smoothed(marginals)
    if k > MAX_K:
        again = _marginals(population, posterior.tuning, person, draws, rng)
        logs, k = smoothed(marginals := again.reshape(marginals.shape))
    space, w = member.model._space, draws.w
    x, low, high = space.x_of_z(np.quantile(w[:, : len(space)], [0.5, 0.025, 0.975], axis=0))
    u = space.u_of_z((middle := np.median(w, axis=0))[: len(space)])
    first, held_out = round((1 - share) * len(member.trials)), (0, np.nan)
    if share and first:
        prior = draws.expected(np.exp(logs))
        held_out = _held_out(population, person, draws, prior, first, rng)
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


def _held_out(
    population: Population, person: int, draws: PersonDraws, prior: Normal, first: int,
    rng: np.random.Generator,
) -> tuple[int, float]:  # fmt: skip
    """The responses from trial `first` on, and their nll. `prior` is what the others expect."""
    member, w = population.member(person), draws.w
    early = replace(member, trials=member.trials.first(first), cell_of=member.cell_of[:first])
    covariance, score = np.atleast_2d(np.cov(w.T)) + 1e-6 * prior[1], early.scorer()
    guesses = [(w.mean(axis=0), covariance), *((at, covariance / 2) for at in w[[0, -1]])]
    integral = integrate(lambda w: score(w).sum(axis=(1, 2)), prior, guesses, rng, range(2, 15))
    places = (rng.random() + np.arange(_PERSON_DRAWS)) / _PERSON_DRAWS
    chosen = integral.draws[np.searchsorted(integral.weights.cumsum()[:-1], places)]
    late = logsumexp(member.scorer()(chosen)[:, first:], axis=0, b=1 / _PERSON_DRAWS)
    if population.options.mixture and (guess := member.model._guessing(member.trials)) is not None:
        log_odds = draws.log_odds.mean() + guess[:first].sum() - integral.log_evidence
        late = np.logaddexp(late, log_odds + guess[first:]) - np.logaddexp(0, log_odds)
    scored = member.trials.scored[first:]
    return int(scored.sum()), -late[scored].sum()
