"""How well a group model predicts a person whom it has not seen, or that person's last trials.

Nothing is refitted. Dividing the group's posterior by one person's marginal likelihood leaves
them out, and the stand-in gives that in closed form. What the other people then expect of this one
is taken as a normal prior, against which the person's true likelihood is integrated.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from windvane._jit import Floats2
from windvane.estimate.groups.population import Member, Population, Posterior
from windvane.estimate.search.integral import Integral, Normal, integrate
from windvane.estimate.search.person import at_bound, on_ridge
from windvane.estimate.steps import Arrays, Steps, in_batches, joined, stacked

_GROUP_DRAWS, _PERSON_DRAWS = 1000, 200


def predict(population: Population, posterior: Posterior, share: float, seed: int) -> Steps[Arrays]:
    """For each person: `left_out`, and the `held_out_nll` of the last `share` of their trials.

    Also `x`, `low` and `high`, their posterior's quantiles, with the `nll` and flags there.
    """
    effects, spreads = (_some(d, _GROUP_DRAWS) for d in (posterior.effects, posterior.spreads))
    sigma, cases = spreads[:, population.spread_of], []
    for person in range(population.shape[0]):
        stand_in = posterior.curvatures[person], posterior.pulls[person]
        prior = _expected(population.centres(effects, person), sigma, *stand_in)
        draws = _some(posterior.people[:, :, person], 4 * _GROUP_DRAWS)
        cases.append((population.member(person), prior, draws, [seed, person]))
    jobs = [cases[batch.start : batch.stop] for batch in in_batches(len(cases))]
    return joined((yield [functools.partial(_predict, some, share) for some in jobs]))


def _some(draws: Any, most: int) -> Any:
    """At most so many of `draws[chain, draw]`, evenly spaced."""
    pooled = draws.reshape(-1, draws.shape[-1])
    return pooled[:: -(-len(pooled) // most)]


def _expected(centres: Floats2, sigma: Floats2, curvature: Floats2, pull: Any) -> Normal:
    """The mean and covariance of a person's w, given only the other people."""
    matrices = np.eye(len(pull)) + sigma[:, :, None] * curvature * sigma[:, None]
    bent = centres @ curvature
    slopes = sigma * (pull - bent)
    marginal = (centres * (pull - bent / 2)).sum(axis=1) - np.linalg.slogdet(matrices)[1] / 2
    marginal += (slopes * np.linalg.solve(matrices, slopes[..., None])[..., 0]).sum(axis=1) / 2
    weights = np.minimum(softmax(-marginal), len(marginal) ** -0.5)  # truncated, after Ionides
    weights /= weights.sum()
    mean = weights @ centres
    return mean, (weights * (centres - mean).T) @ (centres - mean) + np.diag(weights @ sigma**2)


def _predict(cases: Sequence[tuple[Member, Normal, Any, list[int]]], share: float) -> Arrays:
    return stacked([_predict_one(*case, share) for case in cases])


def _predict_one(member: Member, prior: Normal, draws: Any, seed: Any, share: float) -> Arrays:
    rng, score, draws = np.random.default_rng(seed), member.scorer(), draws.astype(float)
    covariance = np.atleast_2d(np.cov(draws.T)) + 1e-6 * prior[1]
    visited = [(draw, covariance / 2) for draw in draws[:: -(-len(draws) // 2)]]
    guesses = [(draws.mean(axis=0), covariance), *visited]

    def integral_of(score: Any) -> Integral:
        return integrate(lambda w: score(w).sum(axis=(1, 2)), prior, guesses, rng, range(2, 15))

    space, middle = member.model._space, np.median(draws, axis=0)
    x, low, high = space.x_of_z(np.quantile(draws[:, : len(space)], [0.5, 0.025, 0.975], axis=0))
    u = space.u_of_z(middle[: len(space)])
    row = {
        "x": x,
        "low": low,
        "high": high,
        "middle": middle,
        "nll": -score(middle[None]).sum(),
        "at_bound": np.isin(space.names, at_bound(space, u)),
        "ridge": on_ridge(member.model.likelihood(member.trials), space, u),
        "left_out": integral_of(score).log_evidence,
        "held_out_choices": 0,
        "held_out_nll": np.nan,
    }
    first = round((1 - share) * len(member.trials))
    if share and first:
        early = replace(member, trials=member.trials.first(first), cell_of=member.cell_of[:first])
        integral = integral_of(early.scorer())
        places = (rng.random() + np.arange(_PERSON_DRAWS)) / _PERSON_DRAWS
        chosen = np.searchsorted(integral.weights.cumsum()[:-1], places)
        late = logsumexp(score(integral.draws[chosen])[:, first:], axis=0, b=1 / _PERSON_DRAWS)
        scored = member.trials.scored[first:]
        row |= {"held_out_choices": scored.sum(), "held_out_nll": -late[scored].sum()}
    return row
