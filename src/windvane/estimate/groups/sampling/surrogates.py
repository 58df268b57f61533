"""Cheap surrogates for each person's likelihood, which shape the sampler's proposals."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit, logsumexp

from windvane._jit import Floats, Floats2, Floats3
from windvane.estimate.groups.population import Batch
from windvane.estimate.search.integral import Normal, integrate
from windvane.estimate.search.person import not_negative
from windvane.estimate.steps import Arrays

PARTS = ("part_curvatures", "part_pulls", "part_heights")
_FLATTENING = 0.7
_EFFORT = range(5, 12)  # rounds of importance sampling
_SHARP, _BROAD = 4, 8  # the most parts of each kind
_REACH = 2  # a part peaks at most so many sigmas beyond its mean, or it would grow without bound
_FLAT = 0.06  # the share of a part that is the same everywhere
_POINTS, _ROUNDS = 700, 8


def regress(
    places: Floats3, gradients: Floats3, before: Floats3, sigma: Floats
) -> tuple[Floats3, Floats2]:
    """The curvatures and pulls that best match `gradients[person, draw, d]` at those places.

    By Stein's identity such a regression matches the posterior's moments, and unlike a match of
    moments it has no noise where a likelihood is flat or normal. It shrinks towards `before`.
    """
    size, middle, slope = len(sigma), places.mean(axis=1), gradients.mean(axis=1)
    root = np.linalg.cholesky(before + np.diag(sigma**-2))  # in these units the posterior is round
    back = np.linalg.inv(root)
    places, gradients = (places - middle[:, None]) @ root, (gradients - slope[:, None]) @ back.mT
    values, vectors = np.linalg.eigh(places.mT @ places + size * np.eye(size))
    product = size * back @ before @ back.mT - places.mT @ gradients
    product = vectors.mT @ (product + product.mT) @ vectors
    found = vectors @ (product / (values[:, None] + values[..., None])) @ vectors.mT
    curvatures = root @ not_negative(found) @ root.mT
    return curvatures, slope + np.einsum("idc,ic->id", curvatures, middle)


def finer(
    score: Callable[[Floats2], Floats],
    centre: Floats,
    root: Floats2,
    guesses: list[Normal],
    quadratic: Normal,
    visited: Floats2,
    rng: np.random.Generator,
) -> Arrays:
    """One person's likelihood as a sum of parts exp(height + quadratic).

    Mixtures of normals are fitted to their posterior under Normal(centre, root root'), and that
    prior is divided out again. Most parts follow a power of the posterior, since a chain sticks
    wherever a rare mode or a tail has less than its share. The last part is the posterior under
    the `quadratic`, with as much mass as suits the places `visited`: most, among many coefficients.
    """
    size, whitener = len(centre), np.linalg.inv(root)
    power = max(1 - _FLATTENING / np.sqrt(size), 0.4)
    prior = centre, root @ root.T / power
    integral = integrate(lambda w: power * score(w), prior, guesses, rng, _EFFORT)
    points = (integral.draws - centre) @ whitener.T
    posterior = integral.log_likelihoods / power - (points**2).sum(axis=1) / 2
    sharp = integral.weights * np.exp((1 - power) * (posterior - posterior.max()))
    both = _mixture(points, sharp, _SHARP, rng), _mixture(points, integral.weights, _BROAD, rng)
    masses, means, covariances = map(np.concatenate, zip(*both, strict=True))
    variances, axes = np.linalg.eigh(covariances)
    least = 1 + np.abs(means[:, None] @ axes)[:, 0] / _REACH
    precisions = axes * np.maximum(1 / variances, least)[:, None] @ axes.mT
    precisions = np.vstack([precisions, [root.T @ np.linalg.solve(quadratic[1], root)]])
    means = np.vstack([means, whitener @ (quadratic[0] - centre)])
    gaps = (visited - centre) @ whitener.T - means[:, None]
    logs = (np.linalg.slogdet(precisions)[1][:, None] - (gaps @ precisions * gaps).sum(axis=2)) / 2
    odds, share = logs[-1] - logsumexp(logs[:-1].T, axis=1, b=masses / 2), 0.5
    for _ in range(_ROUNDS):
        share = expit(odds + logit(share)).mean().clip(0.01, 0.9)
    masses = np.append((1 - share) * masses, 2 * share)
    pull = np.einsum("pdc,pc->pd", precisions, means)
    height = np.log(masses) + (np.linalg.slogdet(precisions)[1] - (pull * means).sum(axis=1)) / 2
    most, used = 2 + _SHARP + _BROAD, slice(1, len(masses) + 1)
    curvatures, pulls = np.zeros((most, size, size)), np.zeros((most, size))
    heights = np.append(np.log(_FLAT), np.full(most - 1, -np.inf))
    curvatures[used] = whitener.T @ (precisions - np.eye(size)) @ whitener
    pulls[used] = pull @ whitener + curvatures[used] @ centre
    heights[used] = height - (pull @ whitener + curvatures[used] @ centre / 2) @ centre
    return _named(curvatures, pulls, heights)


def plain(curvatures: Floats3, pulls: Floats2) -> Arrays:
    """Everyone's quadratic, as a sum of one part."""
    return _named(curvatures[:, None], pulls[:, None], np.zeros((len(pulls), 1)))


def _named(*values: Batch) -> Arrays:
    return dict(zip(PARTS, values, strict=True))


def _mixture(
    points: Floats2, weights: Floats, parts: int, rng: np.random.Generator
) -> tuple[Floats, Floats2, Floats3]:
    """Masses, means and covariances by expectation-maximisation, from far-apart seeds."""
    times = np.diff(np.floor(_POINTS * weights.cumsum() / weights.sum() + 0.5), prepend=0)
    points, weights, size = points[times > 0], times[times > 0] ** 0.8, points.shape[1]
    parts = int(np.clip(len(points) / (6 * size), 1, parts))
    weights = weights * weights.sum() / (weights**2).sum()  # they now sum to the effective number
    whole = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0)) + 1e-9 * np.eye(size)
    round_ = points @ np.linalg.inv(np.linalg.cholesky(whole)).T
    distances: list[Floats] = []
    for _ in range(parts):
        odds = weights * (np.min(distances, axis=0) if distances else 1)
        seed = round_[rng.choice(len(points), p=odds / odds.sum())]
        distances.append(((round_ - seed) ** 2).sum(axis=1))
    logs = -np.array(distances)
    for _ in range(_ROUNDS):
        shares = np.exp(logs - logs.max(axis=0))
        shares *= weights / shares.sum(axis=0)
        masses = shares.sum(axis=1) + 1e-9
        means = shares @ points / masses[:, None]
        gaps = points - means[:, None]
        scatter = (gaps.mT * shares[:, None]) @ gaps
        pooled = (scatter.sum(axis=0) + whole) / masses.sum()
        covariances = (scatter + size * pooled) / (masses + size / 2)[:, None, None]
        roots = np.linalg.cholesky(covariances)
        scores = gaps @ np.linalg.inv(roots).mT
        volumes = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = (np.log(masses) - volumes)[:, None] - np.einsum("pnd,pnd->pn", scores, scores) / 2
    return masses**0.7 / (masses**0.7).sum(), means, covariances
