"""The least of a cost that is a sum over choices, within a box, from many starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from windvane._jit import Floats, Floats2, Floats3
from windvane._jit.lanes import WIDTH
from windvane._jit.lockstep import in_runs
from windvane.estimate.parameters import Prior

MAX_ITERATIONS = 500
SAME_OPTIMUM = 0.01  # in nats
IMPOSSIBLE = 1e10  # stands in for an infinite cost, from which a search could not turn back
_ROUGH_ITERATIONS, _DAMPINGS, _POLISHED = 25, 8, 2
_STEP, _STIFFER, _RACING = 1e-7, 6.0, 0.03
_AT_ONCE = 256  # points, each of which takes a number for every choice
_CLIFF = 0.1  # in nats over one such step
_NEARLY = 6.0  # in nats
_DISTINCT, _MERGED = 0.15, 0.1  # along some axis


@dataclass(frozen=True)
class Optimum:
    """Where a search ended."""

    point: Floats
    cost: float
    converged: bool
    valleys: Floats2  # where the starts led, roughly: the distinct places that are nearly as good


def distinct(found: list[tuple[float, Floats]]) -> Floats2:
    """Of some costs and their points, the best and those apart from it that are nearly as good."""
    (least, best), *others = sorted(found, key=lambda each: each[0])
    points = [best]
    for cost, point in others:
        if cost < least + _NEARLY and np.abs(point - points).max(axis=1).min() > _DISTINCT:
            points.append(point)
    return np.array(points)


def nudged(points: Any, high: float, step: float) -> tuple[Any, Any]:
    """Each of `points[..., axis]`, then a neighbour in bounds along each axis; and the steps."""
    size, steps = points.shape[-1], np.where(points + step > high, -step, step)
    return points[..., None, :] + np.eye(size + 1, size, -1) * steps[..., None, :], steps


def _near_better(points: Floats2, costs: Floats, ended: Any) -> Any:
    """Which points are so close to where a better one has ended that they would end there too."""
    near = cdist(points, points, "chebyshev") < _MERGED
    return (near & ended & (costs < costs[:, None])).any(axis=1)


@dataclass(frozen=True)
class Landscape:
    """A cost over the box from `low` to `high`.

    Attributes:
        scores: From points `[batch, axis]` to ln P of each choice, `[batch, choice]`.
    """

    scores: Callable[[Floats2], Floats2]
    low: float
    high: float
    prior: Prior | None = None

    def cost(self, points: Floats2) -> Floats:
        """The negative log of the likelihood, times the prior if there is one."""
        runs = in_runs(points, _AT_ONCE)
        nll = np.fmin(-np.concatenate([self.scores(run).sum(axis=1) for run in runs]), IMPOSSIBLE)
        return nll + self.prior.cost(points) if self.prior else nll

    def search(self, starts: Floats2) -> Optimum:
        """Find each start's valley by scoring, and the floor of the best two by L-BFGS."""
        rough = sorted(self.roughly(starts), key=lambda found: found[0])
        best = min(map(self._descend, distinct(rough)[:_POLISHED]), key=lambda found: found.fun)
        # L-BFGS can stall on a slope, or complain at a kink that is the optimum. A restart tells.
        for _ in range(3):
            again = self._descend(best.x)
            gain, best = best.fun - again.fun, again if again.fun < best.fun else best
            if gain < SAME_OPTIMUM:
                break
        converged = bool(gain < SAME_OPTIMUM and again.nit < MAX_ITERATIONS)
        return Optimum(best.x, best.fun, converged, distinct([(best.fun, best.x), *rough]))

    def _descend(self, start: Floats) -> Any:
        def with_gradient(point: Floats) -> tuple[float, Floats]:
            points, steps = nudged(point, self.high, _STEP)
            costs = self.cost(points)
            return costs[0], (costs[1:] - costs[0]) / steps

        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-9, "gtol": 1e-4, "maxcor": 20}
        bounds = [(self.low, self.high)] * len(start)
        return minimize(
            with_gradient, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )

    def slopes(self, points: Floats2) -> tuple[Floats2, Floats3]:
        """At each point the gradient, and Fisher's information if each choice were one of two.

        A choice of probability p and score g then has the information g g' p / (1 - p).
        """
        runs = in_runs(points, _AT_ONCE // (points.shape[1] + 1) or 1)
        gradient, information = map(np.concatenate, zip(*map(self._slopes, runs), strict=True))
        return gradient, information

    def _slopes(self, points: Floats2) -> tuple[Floats2, Floats3]:
        around, steps = nudged(points, self.high, _STEP)
        scores = self.scores(around.reshape(-1, steps.shape[1])).reshape(*around.shape[:2], -1)
        if not scores.sum() > -IMPOSSIBLE:
            scores = np.fmax(scores, -IMPOSSIBLE)
        falls = scores[:, :1] - scores[:, 1:]
        if np.abs(totals := falls.sum(axis=2)).max() > _CLIFF:
            totals = falls.clip(-_CLIFF, _CLIFF, out=falls).sum(axis=2)
        odds = np.maximum(1 / np.expm1(-scores[:, :1].clip(-30, -1e-9)), 0.05)
        gradient = totals / steps
        information = (falls * odds) @ falls.swapaxes(1, 2) / (steps[:, None] * steps[..., None])
        if self.prior:
            gradient += (points - self.prior.mean) / self.prior.spread**2
            information += np.diag(self.prior.spread**-2.0)
        return gradient, information

    def roughly(self, starts: Floats2) -> list[tuple[float, Floats]]:
        """The costs and the points to which `relax` takes some starts, less those that met."""
        points, costs = self.relax(
            starts, self.cost(starts), _ROUGH_ITERATIONS, 0.01, racing=_RACING
        )
        return [pair for pair in zip(costs.tolist(), points, strict=True) if pair[0] < np.inf]

    def relax(
        self, points: Floats2, costs: Floats, iterations: int, damping: float, held: Any = False,
        enough: float = -np.inf, racing: float = 0.0,
    ) -> tuple[Floats2, Floats]:  # fmt: skip
        """Fisher scoring with Levenberg and Marquardt's damping, of all the points side by side.

        Args:
            held: `[point, axis]`: what may not move.
            enough: A cost under which a point needs no more work.
            racing: A point stops once a step closes less than this share of its gap to the best.
                One that comes close to a better one is dropped, with an infinite cost.
        """
        points, costs, eye = points.copy(), costs.copy(), np.eye(points.shape[1])
        loose, dampings = ~np.broadcast_to(held, points.shape), np.full(len(costs), damping)
        moving: Any = loose.any(axis=1)
        for _ in range(iterations):
            if racing:
                moving &= ~(overtaken := moving & _near_better(points, costs, ~moving))
                costs[overtaken] = np.inf
            (at,) = np.nonzero(moving & (costs > enough))
            if not len(at):
                break
            gradient, information = self.slopes(points[at])
            free = loose[at] & np.where(gradient > 0, points[at] > self.low, points[at] < self.high)
            information *= free[:, :, None] & free[:, None, :]
            scale = eye * (information + 10 / (self.high - self.low) ** 2)
            own, pull = at, (gradient * free)[:, None, :, None]
            for _ in range(_DAMPINGS):
                # Where there are few points, several dampings each cost little more than one.
                ladder = dampings[own, None] * _STIFFER ** np.arange(min(-(-WIDTH // len(own)), 4))
                damped = information[:, None] + ladder[..., None, None] * scale[:, None]
                moved = points[own, None] - np.linalg.solve(damped, pull)[..., 0]
                moved = moved.clip(self.low, self.high)
                found = self.cost(moved.reshape(-1, len(eye))).reshape(ladder.shape)
                rung = np.arange(len(own)), found.argmin(axis=1)
                better = (gain := costs[own] - found[rung]) > 0
                points[own[better]], costs[own[better]] = moved[rung][better], found[rung][better]
                moving[own] = gain > SAME_OPTIMUM + racing * (costs[own] - costs.min())
                eased = np.maximum(ladder[rung] / 4, 1e-9)
                dampings[own] = np.where(better, eased, ladder[:, -1] * _STIFFER)
                if not (again := gain < -1e-4).any():
                    break
                own, information, scale, pull = (a[again] for a in (own, information, scale, pull))
        return points, costs
