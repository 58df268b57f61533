"""A model's held-out scores when people share a prior, on the same terms as the network's.

Each person's parameters get a normal posterior by natural-gradient variational inference, with the
Gauss-Newton curvature (Khan and colleagues, 2018). The group's means and spreads are fitted along
with them, to everyone's early trials. That costs a small share of a hierarchical fit's sampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from benchmarks.people_data import early
from windvane._jit import Floats2, Floats3
from windvane.estimate.parameters import Prior
from windvane.experiment.trials import Trials
from windvane.models.base import ChoiceModel

ROUNDS, DRAWS, STEP = 60, 128, 1e-5


@dataclass(frozen=True)
class Pooled:
    """The group's prior, people's posteriors in z, and ln P of each late choice."""

    group: Prior
    means: Floats2
    covariances: Floats3
    log_chances: Floats3  # [person, trial, move]


def _posteriors(group: Prior, curvatures: Floats3, pulls: Floats2) -> tuple[Floats2, Floats3]:
    covariances = np.linalg.inv(curvatures + np.diag(group.spread**-2.0))
    return np.matvec(covariances, pulls + group.mean / group.spread**2), covariances


def _regrouped(declared: Prior, group: Prior, curvatures: Floats3, pulls: Floats2) -> Prior:
    """Steps of expectation-maximisation, in which the declared prior counts as two more people."""
    for _ in range(8):
        means, covariances = _posteriors(group, curvatures, pulls)
        mean = (means.sum(axis=0) + 2 * declared.mean) / (len(means) + 2)
        squares = ((means - mean) ** 2 + covariances.diagonal(axis1=1, axis2=2)).sum(axis=0)
        spread = np.sqrt((squares + 2 * declared.spread**2) / (len(means) + 2))
        group = Prior(mean, np.minimum(spread, 2 * declared.spread))
    return group


def pool(
    model: ChoiceModel, people: Sequence[Trials], seed: int = 0, rounds: int = ROUNDS
) -> Pooled:
    """A late choice is predicted from all before it, so the posterior goes on being updated."""
    rng, space, size = np.random.default_rng(seed), model._space, len(model.parameters)
    scorers, ends = [model.likelihood(each) for each in people], [len(early(p)) for p in people]
    group, nudges = space.prior, STEP * np.eye(size + 1, size, -1)
    curvatures, pulls = np.zeros((len(people), size, size)), np.zeros((len(people), size))
    means, covariances = _posteriors(group, curvatures, pulls)
    noise = np.zeros(means.shape)
    for turn in range(rounds):
        # Draws come in mirrored pairs, and widen as the means settle.
        noise = -noise if turn % 2 else rng.normal(size=means.shape)
        points = means + min(turn / 8, 1) * np.matvec(np.linalg.cholesky(covariances), noise)
        rate = 1.0 if turn == 0 else 1 / max(3, turn - rounds // 2)
        for n, (score, end, z) in enumerate(zip(scorers, ends, points, strict=True)):
            scores = score(space.x_of_z(z + nudges))[:, :end].reshape(size + 1, -1)
            slopes = (scores[1:] - scores[0]) / STEP
            curvature = slopes @ slopes.T
            pulls[n] += rate * (
                slopes.sum(axis=1)
                + curvature @ means[n]
                + curvatures[n] @ (z - means[n])
                - pulls[n]
            )
            curvatures[n] += rate * (curvature - curvatures[n])
        group = _regrouped(space.prior, group, curvatures, pulls) if turn > 3 else group
        means, covariances = _posteriors(group, curvatures, pulls)
    found = np.zeros((len(people), max(map(len, people)), people[0].actions.shape[1]))
    for n, (score, end) in enumerate(zip(scorers, ends, strict=True)):
        late = score(space.x_of_z(rng.multivariate_normal(means[n], covariances[n], DRAWS)))[
            :, end:
        ]
        joint = logsumexp(late.reshape(DRAWS, -1).cumsum(axis=1), axis=0, b=1 / DRAWS)
        found[n, end : len(people[n])] = np.diff(joint, prepend=0).reshape(late.shape[1:])
    return Pooled(group, means, covariances, found)
