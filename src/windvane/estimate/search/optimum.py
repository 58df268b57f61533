"""The least of a cost that is a sum over choices, within a box, from many starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Floats3
from windvane._jit.lockstep import in_runs
from windvane.estimate.parameters import Prior
from windvane.estimate.search.descent import IMPOSSIBLE as IMPOSSIBLE
from windvane.estimate.search.descent import Descent, advance

MAX_ITERATIONS = 500
SAME_OPTIMUM, _NO_GAIN, _EXACT = 0.01, 1e-4, 1e-9  # in nats
_ROUGH_ITERATIONS, _RELAXING, _POLISHED, _RESTARTS = 25, 10, 3, 5
_RACING, _NEAR, _NEAR_IN_SPREADS = 0.03, 0.1, 0.4
_LEAST_ODDS, _STEADY_ODDS = 0.05, 1.0  # the higher floor keeps steps from overshooting
_AT_ONCE = 256  # points, each of which takes a number for every response
_NEARLY = 6.0  # in nats
_DISTINCT = 0.15  # along some axis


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


def nudged(
    points: NDArray[np.float64], high: float, step: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each of `points[..., axis]`, then a neighbour in bounds along each axis; and the steps."""
    size, steps = points.shape[-1], np.where(points + step > high, -step, step)
    return points[..., None, :] + np.eye(size + 1, size, -1) * steps[..., None, :], steps


@dataclass(frozen=True)
class Objective:
    """A cost over the box from `low` to `high`.

    Attributes:
        scores: From points `[batch, axis]` to ln P of each response, `[batch, response]`.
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
        """Take each start near an optimum by Fisher scoring, and the best few onto it by BFGS."""
        rough = self.roughly(starts)
        if not self.prior:  # there are more local optima then, and bolder steps reach others
            rough += self.roughly(starts, _LEAST_ODDS)
        ends = self._polish(distinct(rough)[:_POLISHED])
        best = ends.costs.argmin()
        # A descent can stall on a slope, or at a kink that is the optimum. A restart tells.
        for _ in range(_RESTARTS):
            cost, ends, best = ends.costs[best], self._polish(ends.points[best, None]), 0
            if (gain := cost - ends.costs[0]) < _NO_GAIN:
                break
        converged = bool(gain < SAME_OPTIMUM and ends.steps[0] < MAX_ITERATIONS)
        cost, point = float(ends.costs[0]), ends.points[0]
        return Optimum(point, cost, converged, distinct([(cost, point), *rough]))

    def _polish(self, starts: Floats2) -> Descent:
        return self._descend(starts, MAX_ITERATIONS, 1e-4, tolerance=_EXACT, secants=True)

    def slopes(self, points: Floats2) -> tuple[Floats2, Floats3]:
        """At each point the gradient, and Fisher's information."""
        measured = self._descend(points, 0, 0.0, least_odds=_LEAST_ODDS)
        return measured.gradients, measured.curvatures

    def roughly(
        self, starts: Floats2, least_odds: float = _STEADY_ODDS
    ) -> list[tuple[float, Floats]]:
        """The costs and points to which Fisher scoring takes some starts, less those that met."""
        near = _NEAR_IN_SPREADS * self.prior.spread if self.prior else _NEAR + 0 * starts[0]
        ends = self._descend(
            starts, _ROUGH_ITERATIONS, 0.01, racing=_RACING, near=near, least_odds=least_odds
        )
        pairs = zip(ends.costs.tolist(), ends.points, strict=True)
        return [pair for pair in pairs if pair[0] < np.inf]

    def relax(
        self, points: Floats2, held: NDArray[np.bool_], enough: float
    ) -> tuple[Floats2, Floats]:
        """A few steps in all but `held[point, axis]`, for points whose cost is over `enough`."""
        options = {"held": held.astype(np.int64), "enough": enough, "tolerance": 1e-3}
        ends = self._descend(points, _RELAXING, 1e-3, secants=True, **options)
        return ends.points, ends.costs

    def _descend(
        self, starts: Floats2, most_steps: int, damping: float, **options: object
    ) -> Descent:
        """The `options` are fields of `Descent`."""
        count, size = starts.shape
        trials = min(count, max(_AT_ONCE // (size + 1), 1))
        steps, refusals, ended = np.zeros((3, count), np.int64)
        gradient, move, bent, mean, precision = np.zeros((5, size))
        usual = {"tolerance": SAME_OPTIMUM, "enough": -np.inf, "least_odds": _STEADY_ODDS}
        descent = Descent(
            low=self.low, high=self.high, prior_mean=mean, prior_precision=precision,
            most_steps=most_steps, points=np.array(starts, float, order="C"),
            costs=np.full(count, np.nan), gradients=np.zeros((count, size)),
            curvatures=np.zeros((count, size, size)), dampings=np.full(count, damping),
            gains=np.zeros(count), steps=steps, refusals=refusals, ended=ended,
            asked=np.zeros(trials, np.int64), rows=np.zeros((trials * (size + 1), size)),
            system=np.zeros((size, size)), gradient=gradient, move=move, bent=bent,
            pinned=np.zeros(size, np.int64),
            **{**usual, "held": np.zeros((count, size), np.int64), **options},
        )  # fmt: skip
        if self.prior:
            mean[:], precision[:] = self.prior.mean, self.prior.spread**-2.0
            descent.prior_constant = float(self.prior.cost(mean[None])[0])
        scores = self.scores(descent.rows[: advance(descent, np.zeros((0, 0)))])
        descent.odds, descent.weighted = np.zeros((2, scores.shape[1]))
        descent.slopes = np.zeros((size, scores.shape[1]))
        while rows := advance(descent, np.ascontiguousarray(scores, float)):
            scores = self.scores(descent.rows[:rows])
        return descent
