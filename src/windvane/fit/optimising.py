"""One participant and one model: the best parameters, their uncertainty, and what is amiss."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

from windvane._jit import Floats, Floats2
from windvane.errors import Error
from windvane.fit.candidates import Scorer
from windvane.fit.parameters import Prior, Space

Cost = Callable[[Floats2], Floats]
SCREENED = 16  # random points that are scored for each start
MAX_ITERATIONS = 500
SAME_OPTIMUM = 0.01  # in nats
AT_BOUND = 1e-3  # of the unit box
RIDGE = 0.002  # an eigenvalue of the scores' correlations; for two parameters, 1 - |r|
_GRADIENT_STEP, _CURVATURE_STEP = 1e-7, 0.02
_FAR = 20.0  # in z: a bound, to a relative 2e-9
_IMPOSSIBLE = 1e10  # stands in for an infinite cost, from which a search could not turn back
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


@dataclass(frozen=True)
class _Optimum:
    point: Floats
    cost: float
    converged: bool


def estimate_one(
    score: Scorer, space: Space, prior: Prior, starts: Floats2, *, by_likelihood: bool
) -> Estimate:
    """Maximise the likelihood, or else the posterior in z, from each of `starts[start, z]`.

    Either way the evidence is Laplace's, at the posterior's mode z* with curvature H:

        ln p(choices) = ln p(choices | z*) + ln p(z*) + (k ln 2 pi - ln |H|) / 2
    """

    def nll(x: Floats2) -> Floats:
        return _nll(score, x)

    def in_z(z: Floats2) -> Floats:
        return nll(space.x_of_z(z))

    best = None
    if by_likelihood:
        best = _search(lambda u: nll(space.x_of_u(u)), space.u_of_z(starts), 0.0, 1.0)
        inside = space.z_of_u(best.point.clip(0.02, 0.98))
        starts = np.vstack([inside, prior.mean])
    mode = _search(lambda z: in_z(z) + prior.cost(z), starts, -_FAR, _FAR)
    # Rounding and kinks can leave the likelihood's curvature slightly negative.
    precision = _not_negative(_curvature(in_z, mode.point)) + np.diag(prior.spread**-2.0)
    variance = np.diag(np.linalg.inv(precision))
    u = best.point if best else space.u_of_z(mode.point)
    bounded = (u < AT_BOUND) | (u > 1 - AT_BOUND)
    z = space.z_of_u(u).clip(-_FAR, _FAR)
    error = _likelihood_errors(in_z, z, bounded) if best else np.sqrt(variance)
    x = space.x_of_u(u)
    if (least := nll(x[None])[0]) >= _IMPOSSIBLE:
        raise Error("The model gives some choice no chance, whatever its parameters. Add a lapse.")
    names = np.array(space.names)
    return Estimate(
        x=x.tolist(),
        low=space.x_of_z(z - _NORMAL_975 * error).tolist(),
        high=space.x_of_z(z + _NORMAL_975 * error).tolist(),
        mode=mode.point.tolist(),
        variance=variance.tolist(),
        nll=least,
        log_evidence=0.5 * (len(z) * np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]) - mode.cost,
        converged=(best or mode).converged,
        at_bound=names[bounded].tolist(),
        ridge=names[_on_ridge(score, space, u)].tolist(),
    )


def choose_starts(score: Scorer, space: Space, count: int, seed: int) -> Floats2:
    """`[start, z]`: the best of many random points for one half, and any for the other."""
    rng = np.random.default_rng(seed)
    points = space.z_of_u(rng.uniform(0.01, 0.99, (SCREENED * count, len(space))))
    points[0] = space.prior.mean
    costs = np.concatenate([_nll(score, space.x_of_z(some)) for some in np.split(points, count)])
    best = np.argsort(costs, kind="stable")[: (count + 1) // 2]
    return np.vstack([points[best], np.delete(points, best, axis=0)[: count // 2]])


def _nll(score: Scorer, x: Floats2) -> Floats:
    return np.fmin(-score(x).sum(axis=(1, 2)), _IMPOSSIBLE)


def _nudged(point: Floats, high: float, step: float) -> tuple[Floats2, Floats]:
    """The point, then a neighbour along each axis that stays in bounds; and the steps taken."""
    steps = np.where(point + step > high, -step, step)
    points = np.tile(point, (len(point) + 1, 1))
    points[1:] += np.diag(steps)
    return points, steps


def _search(cost: Cost, starts: Floats2, low: float, high: float) -> _Optimum:
    """Bounded L-BFGS from each start. A cost and its gradient are one batch."""

    def with_gradient(point: Floats) -> tuple[float, Floats]:
        points, steps = _nudged(point, high, _GRADIENT_STEP)
        costs = cost(points)
        return costs[0], (costs[1:] - costs[0]) / steps

    def descend(start: Floats) -> Any:
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-9, "gtol": 1e-4, "maxcor": 20}
        bounds = [(low, high)] * len(start)
        return minimize(
            with_gradient, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )

    best = min(map(descend, starts), key=lambda found: found.fun)
    # L-BFGS can stall on a slope, or complain at a kink that is the optimum. A fresh start tells.
    for _ in range(3):
        again = descend(best.x)
        gain, best = best.fun - again.fun, again if again.fun < best.fun else best
        if gain < SAME_OPTIMUM:
            break
    return _Optimum(best.x, best.fun, bool(gain < SAME_OPTIMUM and again.nit < MAX_ITERATIONS))


def _curvature(cost: Cost, point: Floats) -> Floats2:
    """The Hessian, by central differences along each axis and each sum of two."""
    size = len(point)
    first, second = np.triu_indices(size, 1)
    axes = _CURVATURE_STEP * np.eye(size)
    steps = np.vstack([axes, axes[first] + axes[second]])
    bends = cost(point + steps) + cost(point - steps) - 2 * cost(point[None])
    hessian = np.diag(bends[:size])
    hessian[first, second] = hessian[second, first] = (bends[size:] - bends[first] - bends[second]) / 2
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
    points, steps = _nudged(u, 1.0, 1e-5)
    scores = score(space.x_of_u(points)).reshape(len(points), -1)
    slopes = np.nan_to_num((scores[1:] - scores[0]) / steps[:, None], posinf=0, neginf=0)
    lengths = np.linalg.norm(slopes, axis=1)
    tangled = lengths < 1e-3
    directions = slopes[~tangled] / lengths[~tangled, None]
    values, vectors = np.linalg.eigh(directions @ directions.T)
    tangled[~tangled] = (vectors[:, values < RIDGE] ** 2).sum(axis=1) > 0.05
    return tangled
