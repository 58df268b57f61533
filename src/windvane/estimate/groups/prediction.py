"""How well a group model predicts a person whom it has not seen, or that person's last trials."""

import functools
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from windvane._jit import Floats, Floats2, Ints
from windvane.estimate.groups.leaving_out import MAX_K, refit, reweighted
from windvane.estimate.groups.population import Group, Population, Posterior
from windvane.estimate.search.integral import integrate
from windvane.estimate.search.person import at_bound, on_ridge
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

MOST_REFITS = 10
_GROUP_DRAWS, _PERSON_DRAWS = 400, 200


def predict(population: Population, posterior: Posterior, share: float, seed: int) -> Steps[Arrays]:
    """For each person: `left_out`, and the `held_out_nll` of the last `share` of their trials.

    Also `pareto_k` and `refitted`; `marginals[person, chain, draw]`; and `x`, `low` and `high`,
    their posterior's quantiles, with the `nll` and flags there.
    """
    jobs = [
        functools.partial(_predict, population.only(b), posterior.only(b), share, seed, b.start)
        for b in in_batches(len(population.trials))
    ]
    each = joined((yield jobs))
    worst = np.argsort(-each["pareto_k"])[: min((each["pareto_k"] > MAX_K).sum(), MOST_REFITS)]
    ended = yield [functools.partial(refit, population, posterior, seed, int(i)) for i in worst]
    each["refitted"] = np.zeros(len(population.trials), bool)
    for person, found in zip(worst, ended, strict=True):
        if found["settled"]:
            each["left_out"][person], each["refitted"][person] = found["left_out"], True
    return each


def _predict(
    population: Population, posterior: Posterior, share: float, seed: int, first: int
) -> Arrays:
    rows = []
    for i in range(len(population.trials)):
        rng = np.random.default_rng([seed, first + i])
        rows.append(_predict_one(population.only([i]), posterior.only(range(i, i + 1)), share, rng))
    return stacked(rows)


def _predict_one(
    alone: Population, posterior: Posterior, share: float, rng: np.random.Generator
) -> Arrays:
    member, (marginals, logs, k) = alone.member(0), reweighted(alone, posterior, rng)
    space, w = member.model._space, posterior.of_person(0)
    x, low, high = space.x_of_z(np.quantile(w[:, : len(space)], [0.5, 0.025, 0.975], axis=0))
    u = space.u_of_z((middle := np.median(w, axis=0))[: len(space)])
    first, held_out = round((1 - share) * len(member.trials)), (0, np.nan)
    if share and first:
        groups = np.concatenate(posterior.positions)[_resampled(np.exp(logs), _GROUP_DRAWS, rng)]
        held_out = _held_out(alone, alone.unpack(groups), w, first, rng)
    return {
        "x": x,
        "low": low,
        "high": high,
        "middle": middle,
        "nll": -member.scorer()(middle[None]).sum(),
        "at_bound": np.isin(space.names, at_bound(space, u)),
        "ridge": on_ridge(member.model.likelihood(member.trials), space, u),
        "marginals": marginals.reshape(posterior.positions.shape[:2]),
        "left_out": logsumexp(logs + marginals),
        "pareto_k": k,
        "held_out_choices": held_out[0],
        "held_out_nll": held_out[1],
    }


def _resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    return np.searchsorted(weights.cumsum()[:-1], (rng.random() + np.arange(count)) / count)


def _held_out(
    alone: Population, groups: Group, w: Floats2, first: int, rng: np.random.Generator
) -> tuple[int, float]:
    """The responses from trial `first` on, and their nll. `groups` are as the others have them.

    What those expect of a new person is taken as one normal, even under heavy tails.
    """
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
