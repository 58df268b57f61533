"""The least of a cost that is a sum over choices, within a box, from many starts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from windvane._jit import Floats, Floats2
from windvane.fit.models.parameters import Prior

MAX_ITERATIONS = 500
SAME_OPTIMUM = 0.01  # in nats
IMPOSSIBLE = 1e10  # stands in for an infinite cost, from which a search could not turn back
_ROUGH_ITERATIONS, _POLISHED = 25, 2
_STEP = 1e-7
_NEARLY, _DISTINCT = 6.0, 0.15  # in nats, and along some axis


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


def nudged(point: Floats, high: float, step: float) -> tuple[Floats2, Floats]:
    """The point, then a neighbour along each axis that stays in bounds; and the steps taken."""
    steps = np.where(point + step > high, -step, step)
    points = np.tile(point, (len(point) + 1, 1))
    points[1:] += np.diag(steps)
    return points, steps


@dataclass(frozen=True)
class Landscape:
    """A cost over the box from `low` to `high`.

    Attributes:
        surprises: From points `[batch, axis]` to -ln P of each choice, `[batch, choice]`.
    """

    surprises: Callable[[Floats2], Floats2]
    low: float
    high: float
    prior: Prior | None = None

    def cost(self, points: Floats2) -> Floats:
        """The negative log of the likelihood, times the prior if there is one."""
        nll = np.fmin(self.surprises(points).sum(axis=1), IMPOSSIBLE)
        return nll + self.prior.cost(points) if self.prior else nll

    def search(self, starts: Floats2) -> Optimum:
        """Find each start's valley by scoring, and the floor of the best two by L-BFGS."""
        rough = sorted(map(self.roughly, starts), key=lambda found: found[0])
        best = min((self._descend(u) for _, u in rough[:_POLISHED]), key=lambda found: found.fun)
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

    def slope(self, point: Floats) -> tuple[Floats, Floats2]:
        """The gradient, and Fisher's information if each choice were one of two.

        A choice of probability p and score g then has the information g g' p / (1 - p).
        """
        points, steps = nudged(point, self.high, _STEP)
        surprises = np.fmin(self.surprises(points), IMPOSSIBLE)
        scores = (surprises[1:] - surprises[0]) / steps[:, None]
        odds = np.maximum(1 / np.expm1(surprises[0].clip(1e-9, 30)), 0.05)
        gradient, information = scores.sum(axis=1), np.einsum("ic,jc->ij", scores * odds, scores)
        if self.prior:
            gradient += (point - self.prior.mean) / self.prior.spread**2
            information += np.diag(self.prior.spread**-2.0)
        return gradient, information

    def roughly(self, point: Floats) -> tuple[float, Floats]:
        """Fisher scoring with Levenberg and Marquardt's damping, which needs few evaluations."""
        cost, damping = float(self.cost(point[None])[0]), 0.01
        for _ in range(_ROUGH_ITERATIONS):
            gradient, information = self.slope(point)
            free = np.where(gradient > 0, point > self.low, point < self.high)
            information = information[np.ix_(free, free)]
            scale = np.diag(information.diagonal() + 10 / (self.high - self.low) ** 2)
            for _ in range(8):
                moved = point.copy()
                moved[free] -= np.linalg.solve(information + damping * scale, gradient[free])
                moved = moved.clip(self.low, self.high)
                if (gain := cost - float(self.cost(moved[None])[0])) > 0:
                    point, cost, damping = moved, cost - gain, max(damping / 4, 1e-10)
                    break
                damping *= 6
            if gain < SAME_OPTIMUM:
                break
        return cost, point
