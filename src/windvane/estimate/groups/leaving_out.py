"""The probability of one person's responses, given only the other people's.

Dividing the posterior by a person's marginal likelihood leaves them out, with the weights smoothed
as in Vehtari, Gelman and Gabry (2017). Where Pareto's k says that this cannot be trusted, the
marginal is estimated again from more particles. If that does not help, the chains run on with the
person's likelihood raised to the power 0, and a bridge between the two posteriors gives the answer
(Meng and Wong, 1996). Where those hardly overlap, as for an outlier, powers between join them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from windvane._jit import Floats, Floats2
from windvane._jit.lockstep import in_runs
from windvane.estimate.groups.population import Population, Posterior
from windvane.estimate.groups.sampling.marginal import SURROGATES, marginal_of
from windvane.estimate.groups.sampling.particles import fresh, log_sum, particles_at
from windvane.estimate.groups.sampling.sampler import Chains
from windvane.estimate.steps import Arrays, run_alone

MAX_K = 0.7
_ESTIMATES = 4  # of a marginal, which are averaged where one will not do
_SETTLING, _DRAWS = 15, 50  # of each chain, at each power
_OVERLAP = 0.1  # the share of the draws that a bridge needs, of at most a half
_MOST_STAGES, _AT_ONCE = 24, 256


def reweighted(
    alone: Population, posterior: Posterior, rng: np.random.Generator
) -> tuple[Floats, Floats, float]:
    """For one person: the log marginals `[draw]`, log weights that leave them out, and k."""
    logs, k = _smoothed(marginals := posterior.marginals.ravel())
    if k > MAX_K:
        positions = np.concatenate(posterior.positions)
        more = _marginals(alone, posterior.tuning, positions, _ESTIMATES - 1, rng)
        marginals = log_sum(np.column_stack([marginals, more])) - np.log(_ESTIMATES)
        logs, k = _smoothed(marginals)
    return marginals, logs, k


def _smoothed(marginals: Floats) -> tuple[Floats, float]:
    from arviz_stats.base import array_stats

    raw = -marginals - logsumexp(-marginals)
    if np.ptp(np.sort(marginals)[: marginals.size // 20]) < 1e-6:  # no tail to smooth
        return raw, 0.0
    with np.errstate(all="ignore"):
        logs, k = array_stats.psislw(marginals)  # it takes log-likelihoods
    return (logs, float(k)) if np.isfinite(logs).all() else (raw, np.inf)  # ties spoil the fit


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


class _Stage(NamedTuple):
    """Chains in which one person's likelihood is raised to a power."""

    power: float
    population: Population
    tuning: Arrays
    states: list[Arrays]
    positions: Floats2


def refit(population: Population, posterior: Posterior, seed: int, person: int) -> Arrays:
    """Their `left_out` log probability, and whether that is `settled`."""
    rng = np.random.default_rng([seed, person, 2])

    def marginals(stage: _Stage, positions: Floats2) -> Floats:
        parts = {name: stage.tuning[name][person, None] for name in SURROGATES}
        found = _marginals(stage.population.only([person]), parts, positions, _ESTIMATES, rng)
        return log_sum(found) - np.log(_ESTIMATES)

    positions = np.concatenate(posterior.thinned(2 * _DRAWS).positions)
    upper = _Stage(1.0, population, posterior.tuning, posterior.states, positions)
    waiting, count, whole = [_lowered(upper, person, 0.0, rng)], 1, 0.0
    while waiting:
        lower = waiting[-1]
        draws = upper.positions, lower.positions
        log_ratio, overlap = _bridge(*(marginals(upper, at) - marginals(lower, at) for at in draws))
        if overlap >= _OVERLAP:
            whole, upper = whole + log_ratio, waiting.pop()
        elif (count := count + 1) > _MOST_STAGES:
            return {"left_out": np.nan, "settled": False}
        else:
            between = np.sqrt(upper.power * lower.power) if lower.power else upper.power / 8
            waiting.append(_lowered(upper, person, between, rng))
    return {"left_out": whole, "settled": True}


def _lowered(stage: _Stage, person: int, power: float, rng: np.random.Generator) -> _Stage:
    """The chains, carried on at a lower power. The surrogates follow the group to where it goes."""
    is_person = np.arange(len(stage.population.trials)) == person
    population = replace(stage.population, powers=np.where(is_person, power, 1.0))
    shares = np.where(is_person, power / stage.power, 1.0)
    tuning = stage.tuning | {name: (stage.tuning[name].T * shares).T for name in SURROGATES}
    chains = Chains(population, tuning, stage.states, int(rng.integers(2**32)))
    for exact in False, False, True:
        run_alone(chains.warm_up(_SETTLING, 0.6, exact))
    positions = np.concatenate([e["drawn_positions"] for e in run_alone(chains.advance(_DRAWS, 0))])
    return _Stage(power, population, chains.tuning, chains.states, positions)


def _bridge(upper: Floats, lower: Floats) -> tuple[float, float]:
    """From the log ratio of two densities at the draws of each: that of their integrals.

    Also the share of the draws at which the two meet.
    """

    def imbalance(log_ratio: float) -> float:
        return expit(lower - log_ratio).mean() - expit(log_ratio - upper).mean()

    both = np.append(upper, lower)
    log_ratio = brentq(imbalance, both.min() - 1, both.max() + 1, maxiter=500)
    return log_ratio, expit(lower - log_ratio).mean()
