"""One person's evidence and posterior, by adaptive importance sampling.

Laplace's method fails at a bound, on a ridge and between modes, which is where real people are.
Here each round adds Student's t proposals: one that matches the weighted draws, and one about the
draw that is least well covered (Raftery and Bao, 2010). Every draw is weighed against the mixture
of all the proposals (Cornuet and colleagues, 2012).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, entry
from windvane._maths import dot
from windvane._maths.triangular import forward

ENOUGH = 200  # effective draws: the log evidence then has a standard error under 0.1
_WIDE, _NEAR = 200, 100  # draws from each kind of proposal
_FREEDOM = 6.0
Normal = tuple[Floats, Floats2]  # a mean and a covariance


@dataclass(frozen=True)
class Integral:
    """ln of the integral of likelihood times prior, and the weighted draws that it came from."""

    log_evidence: float
    draws: Floats2  # [draw, axis]
    log_likelihoods: Floats
    weights: Floats  # they sum to 1

    @property
    def effective(self) -> float:
        """Kish's effective number of draws."""
        return float(1 / (self.weights**2).sum())

    def quantiles(self, shares: Sequence[float]) -> Floats2:
        """`[share, axis]`."""
        return np.quantile(self.draws, shares, axis=0, weights=self.weights, method="inverted_cdf")


def integrate(
    log_likelihood: Callable[[Floats2], Floats],
    prior: Normal,
    guesses: Sequence[Normal],
    rng: np.random.Generator,
    rounds: range = range(2, 30),
) -> Integral:
    """Integrate against a normal prior, starting from rough guesses at the posterior's modes."""
    mean, root = prior[0], np.linalg.cholesky(prior[1])
    whiten, size = np.linalg.inv(root), len(mean)
    mixture = _Mixture(lambda v: log_likelihood(mean + v @ root.T), size, rng)
    covariance = np.eye(size)
    proposals = [(np.zeros(size), covariance, _NEAR)]
    for centre, spread in reversed(guesses):
        covariance = whiten @ spread @ whiten.T
        proposals.append((whiten @ (centre - mean), covariance, _NEAR))
    mixture.add(proposals)
    for turn in range(rounds.stop):
        weights = mixture.weights()[1]
        if turn >= rounds.start and 1 / (weights**2).sum() >= ENOUGH:
            break
        points, neglected = mixture.points, mixture.points[weights.argmax()]
        clipped = np.minimum(weights, np.sort(weights)[-2 * size - 2] + 1e-300)
        centre, covariance = _moments(points, clipped, covariance)
        gaps = (points - neglected) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        near = np.exp(-(gaps**2).sum(axis=1) / (size + 2))
        local = _moments(points, clipped * near, covariance / 2)[1]
        mixture.add([(centre, covariance, _WIDE), (neglected, local, _NEAR)])
    log_evidence, weights = mixture.weights()
    return Integral(log_evidence, mean + mixture.points @ root.T, mixture.values, weights)


def _moments(points: Floats2, weights: Floats, before: Floats2) -> Normal:
    """A weighted mean and covariance. With few effective draws, the latter stays near `before`."""
    weights = weights / weights.sum()
    mean, effective = weights @ points, 1 / (weights**2).sum()
    found = (weights * (points - mean).T) @ (points - mean)
    return mean, (effective * found + len(mean) * before) / (effective + len(mean))


class _Mixture:
    """All the proposals so far and their draws, in terms in which the prior is standard normal."""

    def __init__(
        self, log_likelihood: Callable[[Floats2], Floats], size: int, rng: np.random.Generator
    ) -> None:
        self._log_likelihood, self._size, self._rng = log_likelihood, size, rng
        self._centres, self._roots = np.zeros((0, size)), np.zeros((0, size, size))
        self._counts: list[float] = []
        self.points, self.values, self._density = np.zeros((0, size)), np.zeros(0), np.zeros(0)

    def add(self, proposals: Sequence[tuple[Floats, Floats2, int]]) -> None:
        """Draw from each proposal, which is a centre, a scale matrix and a number of draws."""
        centres, scales, counts = zip(*proposals, strict=True)
        roots, drawn, known = np.linalg.cholesky(scales), [], len(self._counts)
        for centre, root, count in zip(centres, roots, counts, strict=True):
            stretch = np.sqrt(_FREEDOM / self._rng.chisquare(_FREEDOM, (count, 1)))
            drawn.append(centre + stretch * self._rng.standard_normal((count, self._size)) @ root.T)
        new = np.concatenate(drawn)
        self._centres = np.concatenate([self._centres, centres])
        self._roots = np.concatenate([self._roots, roots])
        self._counts += counts
        parts = self._centres, self._roots, np.array(self._counts, float)
        of_new, gap = np.full(len(new), -np.inf), np.zeros(self._size)
        _add_densities(self._density, self.points, *(each[known:] for each in parts), gap)
        _add_densities(of_new, new, *parts, gap)
        self.points = np.concatenate([self.points, new])
        self._density = np.concatenate([self._density, of_new])
        self.values = np.concatenate([self.values, self._log_likelihood(new)])

    def weights(self) -> tuple[float, Floats]:
        """The log evidence, and the normalised weights."""
        prior = -0.5 * ((self.points**2).sum(axis=1) + self._size * math.log(2 * math.pi))
        logs = self.values + prior - self._density
        weights = np.exp(logs - logs.max())
        return float(logs.max() + np.log(weights.sum())), weights / weights.sum()


@entry
def _add_densities(
    logs: Floats, points: Floats2, centres: Floats2, roots: Floats3, counts: Floats, gap: Floats
) -> None:
    """Add to exp(logs) each proposal's count times its density at the points."""
    size = len(gap)
    for part in range(len(counts)):
        constant = math.lgamma((_FREEDOM + size) / 2) - math.lgamma(_FREEDOM / 2)
        constant += math.log(counts[part]) - size / 2 * math.log(_FREEDOM * math.pi)
        for axis in range(size):
            constant -= math.log(roots[part, axis, axis])
        for point in range(len(points)):
            for axis in range(size):
                gap[axis] = points[point, axis] - centres[part, axis]
            forward(roots[part], gap, size)
            log = constant - (_FREEDOM + size) / 2 * math.log(1.0 + dot(gap, gap) / _FREEDOM)
            larger = max(log, logs[point])
            logs[point] = larger + math.log(1.0 + math.exp(min(log, logs[point]) - larger))
