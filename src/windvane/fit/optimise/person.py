"""One participant and one model: the best parameters, their uncertainty, and what is amiss."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2
from windvane.errors import Error
from windvane.fit.models.base import Scorer
from windvane.fit.models.parameters import Prior, Space
from windvane.fit.optimise.search import IMPOSSIBLE, Landscape, Optimum, nudged

Cost = Callable[[Floats2], Floats]
SCREENED = 16  # random points that are scored for each start
AT_BOUND = 1e-3  # of the unit box
RIDGE = 0.002  # an eigenvalue of the scores' correlations; for two parameters, 1 - |r|
_CURVATURE_STEP = 0.02
_FAR = 20.0  # in z: a bound, to a relative 2e-9
_NORMAL_975 = 1.959963984540054


@dataclass
class Estimate:
    """A fit, in plain lists so that JSON can hold it. Without `x`, it failed."""

    x: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)  # 95% intervals
    high: list[float] = field(default_factory=list)
    mode: list[float] = field(default_factory=list)  # of the posterior, in z
    variance: list[float] = field(default_factory=list)
    nll: float = np.nan
    log_evidence: float = np.nan
    converged: bool = False
    at_bound: list[str] = field(default_factory=list)
    ridge: list[str] = field(default_factory=list)
    error: str = ""


def _landscape(score: Scorer, to_x: Any, low: float, high: float, prior: Any = None) -> Landscape:
    return Landscape(lambda at: -score(to_x(at)).reshape(len(at), -1), low, high, prior)


def best_point(
    score: Scorer, space: Space, prior: Prior | None, starts: Floats2
) -> tuple[Floats, Optimum]:
    """The mode in u of the likelihood or, given a prior, of the posterior, and the search's end."""
    if prior:
        found = _landscape(score, space.x_of_z, -_FAR, _FAR, prior).search(starts)
        return space.u_of_z(found.point), found
    found = _landscape(score, space.x_of_u, 0.0, 1.0).search(space.u_of_z(starts))
    return found.point, found


def estimate_one(
    score: Scorer, space: Space, prior: Prior, starts: Floats2, *, by_likelihood: bool
) -> Estimate:
    """Maximise the likelihood, or else the posterior in z, from each of `starts[start, z]`.

    Either way the evidence is Laplace's, at the posterior's mode z* with curvature H:

        ln p(choices) = ln p(choices | z*) + ln p(z*) + (k ln 2 pi - ln |H|) / 2
    """
    in_z = _landscape(score, space.x_of_z, -_FAR, _FAR).cost
    u, best = best_point(score, space, None if by_likelihood else prior, starts)
    mode = best
    if by_likelihood:
        starts = np.vstack([space.z_of_u(u.clip(0.02, 0.98)), prior.mean])
        mode = best_point(score, space, prior, starts)[1]
    # Rounding and kinks can leave the likelihood's curvature slightly negative.
    precision = _not_negative(_curvature(in_z, mode.point)) + np.diag(prior.spread**-2.0)
    variance = np.diag(np.linalg.inv(precision))
    bounded = (u < AT_BOUND) | (u > 1 - AT_BOUND)
    z = space.z_of_u(u).clip(-_FAR, _FAR)
    error = _likelihood_errors(in_z, z, bounded) if by_likelihood else np.sqrt(variance)
    x = space.x_of_u(u)
    if not (least := -score(x[None]).sum()) < IMPOSSIBLE:
        raise Error("The model gives some choice no chance, whatever its parameters. Add a lapse.")
    names = np.array(space.names)
    return Estimate(
        x=x.tolist(),
        low=space.x_of_z(z - _NORMAL_975 * error).tolist(),
        high=space.x_of_z(z + _NORMAL_975 * error).tolist(),
        mode=mode.point.tolist(),
        variance=variance.tolist(),
        nll=least,
        log_evidence=0.5 * (len(z) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1])
        - mode.cost,
        converged=best.converged,
        at_bound=names[bounded].tolist(),
        ridge=names[_on_ridge(score, space, u)].tolist(),
    )


def choose_starts(score: Scorer, space: Space, count: int, seed: int) -> Floats2:
    """`[start, z]`: the best of many random points for one half, and any for the other."""
    rng = np.random.default_rng(seed)
    points = space.z_of_u(rng.uniform(0.01, 0.99, (SCREENED * count, len(space))))
    points[0] = space.prior.mean
    cost = _landscape(score, space.x_of_z, -_FAR, _FAR).cost
    costs = np.concatenate([cost(some) for some in np.split(points, count)])
    best = np.argsort(costs, kind="stable")[: (count + 1) // 2]
    return np.vstack([points[best], np.delete(points, best, axis=0)[: count // 2]])


def _curvature(cost: Cost, point: Floats) -> Floats2:
    """The Hessian, by central differences along each axis and each sum of two."""
    size = len(point)
    first, second = np.triu_indices(size, 1)
    axes = _CURVATURE_STEP * np.eye(size)
    steps = np.vstack([axes, axes[first] + axes[second]])
    bends = cost(point + steps) + cost(point - steps) - 2 * cost(point[None])
    hessian = np.diag(bends[:size])
    hessian[first, second] = hessian[second, first] = (
        bends[size:] - bends[first] - bends[second]
    ) / 2
    return hessian / _CURVATURE_STEP**2


def _not_negative(matrix: Floats2) -> Floats2:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def _likelihood_errors(cost: Cost, z: Floats, bounded: Any) -> Floats:
    """Standard errors in z from the observed information. There are none at a bound."""
    errors, free = np.full(len(z), np.nan), ~bounded
    if free.any():
        information = _not_negative(_curvature(cost, z)[np.ix_(free, free)])
        errors[free] = np.sqrt(np.diag(np.linalg.inv(information + 1e-8 * np.eye(free.sum()))))
    return errors


def _on_ridge(score: Scorer, space: Space, u: Floats) -> Any:
    """Which parameters have no effect on the choices' probabilities, or one that others mimic."""
    points, steps = nudged(u, 1.0, 1e-5)
    scores = score(space.x_of_u(points)).reshape(len(points), -1)
    slopes = np.nan_to_num((scores[1:] - scores[0]) / steps[:, None], posinf=0, neginf=0)
    lengths = np.linalg.norm(slopes, axis=1)
    tangled = lengths < 1e-3
    directions = slopes[~tangled] / lengths[~tangled, None]
    values, vectors = np.linalg.eigh(directions @ directions.T)
    tangled[~tangled] = (vectors[:, values < RIDGE] ** 2).sum(axis=1) > 0.05
    return tangled
