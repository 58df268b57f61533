"""Gibbs's draws of the group, with everyone's coefficients held. They need no likelihood."""

import numpy as np
from scipy.linalg import lapack

from windvane._jit import Floats, Floats2, Ints
from windvane.estimate.groups.population import (
    TAIL_FREEDOM,
    Distribution,
    Group,
    Population,
    partials_of,
)
from windvane.estimate.groups.sampling.jumps import pick

_CANDIDATES = 12


class Centred:
    """Each method changes a group and the deviations `u[person, d]` in place."""

    def __init__(self, population: Population, rng: np.random.Generator) -> None:
        self._population, self._rng = population, rng
        self._mean, self._scale = map(population.unpack, population.prior[:2])
        slope, parameter = population.coefficients
        self._varies = population.varies[parameter]
        self._effects = term, of = np.nonzero(population.design.has_term & population.varies)
        self._loadings = population.design.loadings[:, slope][..., term] * (
            parameter[:, None] == of
        )

    def redraw(self, group: Group, at: Distribution, u: Floats2, tails: Floats) -> None:
        """All of them."""
        if not self._varies.any():
            return
        population, size = self._population, len(self._population.varies)
        self._redraw_effects(group, at, u)
        self._redraw_covariance(group, at, u)
        slopes = size + np.flatnonzero(self._varies[size:])
        if slopes.size:
            spread_of, squares = population.spread_of[slopes], (u[:, slopes] ** 2).sum(axis=0)
            scales = self._scale.spreads
            u[:, slopes] /= self._rescale(group.spreads, scales, spread_of, squares, len(u))
        if population.design.clusters:
            cluster_of = population.design.cluster_of
            random = term, of = np.nonzero(population.design.has_term & (cluster_of >= 0)[:, None])
            spreads = group.cluster_spreads, self._scale.cluster_spreads
            squares = group.effects[random] ** 2
            group.effects[random] /= self._rescale(
                *spreads, cluster_of[term] * size + of, squares, 1
            )
        if population.options.heavy_tails:
            squares = TAIL_FREEDOM / tails**2 + (u[:, self._varies] ** 2).sum(axis=1)
            growth = np.sqrt(
                squares / self._rng.chisquare(TAIL_FREEDOM + self._varies.sum(), len(u))
            )
            u[:, self._varies] /= growth[:, None]
            tails *= growth

    def _redraw_effects(self, group: Group, at: Distribution, u: Floats2) -> None:
        free, sigma = self._effects, np.where(self._varies, at.sigma, np.inf)
        whitened = lapack.dtrtri(at.factor, lower=True)[0] @ (self._loadings / sigma[..., None])
        flat = whitened.reshape(u.size, -1) * self._population.effect_units(group)[free]
        precisions = self._scale.effects[free] ** -2
        pull = u.ravel() @ flat + precisions * (self._mean.effects - group.effects)[free]
        root, failed = lapack.dpotrf(flat.T @ flat + np.diag(precisions), lower=True)
        if not failed:  # as it can by rounding, while a spread passes through 0
            noise = root @ self._rng.standard_normal(len(pull))
            change = lapack.dpotrs(root, pull + noise, lower=True)[0]
            group.effects[free] += change
            u -= (flat @ change).reshape(u.shape)

    def _redraw_covariance(self, group: Group, at: Distribution, u: Floats2) -> None:
        """Candidates are inverse Wishart, and are weighed by what the priors add to that."""
        some, rng = np.flatnonzero(self._population.varies), self._rng
        (people, size), block = (len(u), len(some)), np.ix_(some, some)
        if people <= size + 1:
            return
        now = np.abs(group.spreads[0, some, None]) * at.factor[block]
        scatter = now @ np.linalg.cholesky(u[:, some].T @ u[:, some])
        triangles = rng.standard_normal((_CANDIDATES, size, size)) * np.tri(size, k=-1)
        diagonal = np.arange(size)
        freedom = people - size + diagonal
        triangles[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom, (_CANDIDATES, size)))
        roots = np.vstack([now[None], scatter @ np.linalg.inv(triangles)])
        spreads = np.sqrt((roots**2).sum(axis=2))
        power = size + 2 * self._population.options.prior("correlation") - 2
        weights = power * np.log(roots[:, diagonal, diagonal] / spreads)
        weights -= (spreads / self._scale.spreads[0, some]) ** 2 / 2
        chosen = int(pick(weights.sum(axis=1), rng)[0])
        u[:, some] = u[:, some] @ np.linalg.solve(roots[chosen], now).T
        group.partials[block] = partials_of(roots[chosen])
        group.spreads[0, some] = np.copysign(spreads[chosen], group.spreads[0, some])

    def _rescale(
        self, spreads: Floats2, scales: Floats2, spread_of: Ints, squares: Floats, each: int
    ) -> Floats:
        """Redraw lone spreads, from sums of `each` squared standard scores. Gives their growth."""
        used, place = np.unique(spread_of, return_inverse=True)
        growth = np.bincount(place, squares) / self._rng.chisquare(each * np.bincount(place) - 1)
        cost = (growth - 1) * (spreads.flat[used] / scales.flat[used]) ** 2 / 2
        growth = np.where(cost < self._rng.exponential(size=len(used)), np.sqrt(growth), 1)
        spreads.flat[used] *= growth
        return growth[place]
