"""One person's evidence and posterior, by adaptive importance sampling.

Laplace's method fails at a bound, on a ridge and between modes, which is where real people are.
Here each round adds Student's t proposals: one that matches the weighted draws, and one about the
draw that is least well covered (Raftery and Bao, 2010). Every draw is weighed against the mixture
of all the proposals (Cornuet and colleagues, 2012).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2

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
    mixture.add(np.zeros(size), covariance, _NEAR)
    for centre, spread in reversed(guesses):
        covariance = whiten @ spread @ whiten.T
        mixture.add(whiten @ (centre - mean), covariance, _NEAR)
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
        mixture.add(centre, covariance, _WIDE)
        mixture.add(neglected, local, _NEAR)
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

    def __init__(self, log_likelihood: Any, size: int, rng: np.random.Generator) -> None:
        self._log_likelihood, self._size, self._rng = log_likelihood, size, rng
        self._parts: list[tuple[Floats, Floats2, float]] = []
        self.points, self.values, self._density = np.zeros((0, size)), np.zeros(0), np.zeros(0)

    def add(self, centre: Floats, scale: Floats2, count: int) -> None:
        size, root = self._size, np.linalg.cholesky(scale)
        constant = math.lgamma((_FREEDOM + size) / 2) - math.lgamma(_FREEDOM / 2)
        constant -= size / 2 * math.log(_FREEDOM * math.pi) + np.log(root.diagonal()).sum()
        self._parts.append((centre, np.linalg.inv(root).T, constant + math.log(count)))
        stretch = np.sqrt(_FREEDOM / self._rng.chisquare(_FREEDOM, (count, 1)))
        new = centre + stretch * self._rng.standard_normal((count, size)) @ root.T
        of_old = np.logaddexp(self._density, self._log_density(self._parts[-1], self.points))
        of_new = np.logaddexp.reduce([self._log_density(part, new) for part in self._parts])
        self.points, self._density = np.vstack([self.points, new]), np.append(of_old, of_new)
        self.values = np.append(self.values, self._log_likelihood(new))

    def _log_density(self, part: tuple[Floats, Floats2, float], points: Floats2) -> Floats:
        gaps = (points - part[0]) @ part[1]
        distance = np.einsum("ij,ij->i", gaps, gaps)
        return part[2] - (_FREEDOM + self._size) / 2 * np.log1p(distance / _FREEDOM)

    def weights(self) -> tuple[float, Floats]:
        """The log evidence, and the normalised weights."""
        prior = -0.5 * ((self.points**2).sum(axis=1) + self._size * math.log(2 * math.pi))
        logs = self.values + prior - self._density
        weights = np.exp(logs - logs.max())
        return float(logs.max() + np.log(weights.sum())), weights / weights.sum()
