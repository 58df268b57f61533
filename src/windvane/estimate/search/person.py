"""One participant and one model: the best parameters, their uncertainty, and what is amiss."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2
from windvane.errors import Error
from windvane.estimate.contract import Scorer
from windvane.estimate.parameters import Prior, Space
from windvane.estimate.search.integral import integrate
from windvane.estimate.search.optimum import IMPOSSIBLE, Objective, Optimum, nudged
from windvane.estimate.search.profile import profile_intervals

Cost = Callable[[Floats2], Floats]
SCREENED = 16  # random points that are scored for each start
AT_BOUND = 1e-3  # of the unit box
RIDGE = 0.002  # an eigenvalue of the scores' correlations; for two parameters, 1 - |r|
_CURVATURE_STEP = 0.02
_FAR = 20.0  # in z: a bound, to a relative 2e-9
_MODES = 4  # the most that the integral starts from
_FEWEST_DRAWS = 20  # effective ones, below which the evidence may be out by half a nat


@dataclass
class Estimate:
    """A fit, in plain lists so that JSON can hold it. Without `x`, it failed."""

    x: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)  # 95% intervals
    high: list[float] = field(default_factory=list)
    mode: list[float] = field(default_factory=list)  # of the posterior, in z
    variance: list[float] = field(default_factory=list)  # Laplace's, for empirical Bayes
    valleys: list[list[float]] = field(default_factory=list)  # optima in u, the best first
    nll: float = np.nan
    log_evidence: float = np.nan
    converged: bool = False
    at_bound: list[str] = field(default_factory=list)
    ridge: list[str] = field(default_factory=list)
    error: str = ""


def _objective(score: Scorer, to_x: Any, low: float, high: float, prior: Any = None) -> Objective:
    return Objective(lambda at: score(to_x(at)).reshape(len(at), -1), low, high, prior)


def over_z(score: Scorer, space: Space, prior: Prior | None = None) -> Objective:
    """The cost on the unbounded scale."""
    return _objective(score, space.x_of_z, -_FAR, _FAR, prior)


def best_point(
    score: Scorer, space: Space, prior: Prior | None, starts: Floats2
) -> tuple[Floats, Optimum]:
    """The mode in u of the likelihood or, given a prior, of the posterior, and the search's end."""
    if prior:
        found = over_z(score, space, prior).search(starts)
        return space.u_of_z(found.point), found
    found = _objective(score, space.x_of_u, 0.0, 1.0).search(space.u_of_z(starts))
    return found.point, found


def estimate_one(
    score: Scorer, space: Space, prior: Prior, starts: Floats2, *, by_likelihood: bool
) -> Estimate:
    """Maximise the likelihood, or else the posterior in z, from each of `starts[start, z]`."""
    u, best = best_point(score, space, None if by_likelihood else prior, starts)
    x, names = space.x_of_u(u), np.array(space.names)
    if not (least := -score(x[None]).sum()) < IMPOSSIBLE:
        raise Error("The model gives some choice no chance, whatever its parameters. Add a lapse.")
    found = Estimate(
        x=x.tolist(),
        valleys=(best.valleys if by_likelihood else space.u_of_z(best.valleys)).tolist(),
        nll=least,
        converged=best.converged,
        at_bound=at_bound(space, u),
        ridge=names[on_ridge(score, space, u)].tolist(),
    )
    if not by_likelihood:
        # Rounding and kinks can leave the likelihood's curvature slightly negative.
        curvature = _curvature(over_z(score, space).cost, best.point)
        precision = not_negative(curvature) + np.diag(prior.spread**-2.0)
        found.mode = best.point.tolist()
        found.variance = np.diag(np.linalg.inv(precision)).tolist()
    return found


def appraise(
    score: Scorer, space: Space, prior: Prior, found: Estimate, seed: int, *, by_likelihood: bool
) -> Estimate:
    """The estimate with its evidence, and its intervals: the profile's, or the posterior's."""
    valleys, objective = np.array(found.valleys), over_z(score, space, prior)
    guesses: list[Any] = []
    for _, mode in objective.roughly(space.z_of_u(valleys[:_MODES].clip(0.02, 0.98))):
        if all(np.abs(mode - other).max() > 0.3 for other, _ in guesses):
            guesses.append((mode, np.linalg.inv(objective.slopes(mode[None])[1][0])))
    cost, normal = over_z(score, space).cost, (prior.mean, np.diag(prior.spread**2))
    integral = integrate(lambda z: -cost(z), normal, guesses, np.random.default_rng(seed))
    if by_likelihood:
        objective = _objective(score, space.x_of_u, 0.0, 1.0)
        points = np.vstack([valleys, space.u_of_z(integral.draws)])
        costs = np.append(objective.cost(valleys), -integral.log_likelihoods)
        low, high = space.x_of_u(np.array(profile_intervals(objective, points, costs)))
    else:
        low, high = space.x_of_z(integral.quantiles([0.025, 0.975]))
    return replace(
        found,
        low=np.minimum(low, found.x).tolist(),
        high=np.maximum(high, found.x).tolist(),
        log_evidence=integral.log_evidence,
        converged=found.converged and integral.effective >= _FEWEST_DRAWS,
    )


def at_bound(space: Space, u: Floats) -> list[str]:
    """The parameters that are at one of their limits."""
    return np.array(space.names)[(u < AT_BOUND) | (u > 1 - AT_BOUND)].tolist()


def choose_starts(score: Scorer, space: Space, count: int, seed: int) -> Floats2:
    """`[start, z]`: the best of many random points for one half, and any for the other."""
    rng = np.random.default_rng(seed)
    points = space.z_of_u(rng.uniform(0.01, 0.99, (SCREENED * count, len(space))))
    points[0] = space.prior.mean
    costs = over_z(score, space).cost(points)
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


def not_negative(matrix: Any) -> Any:
    """Of each symmetric `matrix[..., row, column]`, the nearest with no negative eigenvalue."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)


def on_ridge(score: Scorer, space: Space, u: Floats) -> Any:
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
