"""Intervals from the profile likelihood: how far each parameter can go if the others adapt.

An end is where the least cost, with that parameter held there, is about 1.92 above
the best; or else the parameter's bound. All the ends are sought side by side, in one batch.
"""

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Ints
from windvane.estimate.search.optimum import Objective

_CLOSE = 0.02  # in nats
_TRIES = 12


def drop(nll: float, parameters: int) -> float:
    """How far the log-likelihood may fall: chi-squared(1, 0.95) / 2, with a Bartlett factor.

    Each other parameter overfits a little, the more so the less the choices vary. The factor's 2
    was set by simulation, and it is at most 1.5.
    """
    others = parameters - 1
    return 1.920729410347062 * (1 + 2 * others / max(nll, 4 * others, 1))


def profile_intervals(
    objective: Objective, points: Floats2, costs: Floats
) -> tuple[Floats, Floats]:
    """The low and high ends in the unit box, given some `points[point, axis]`, the best first.

    A profile that is followed outwards can stop short of another optimum. So each end is sought
    from the farthest point that is within it, and again if the best point beyond it leads within.
    """
    size, level = points.shape[1], costs[0] + drop(costs[0], points.shape[1])
    axis, sign = np.tile(np.arange(size), 2), np.repeat([-1.0, 1.0], size)
    reaches = sign * points[:, axis]
    farthest = points[np.where(costs[:, None] <= level, reaches, -np.inf).argmax(axis=0)]
    ends = _follow(objective, points[0], farthest, axis, sign)
    beyond = reaches > sign * ends
    rivals = points[np.where(beyond, costs[:, None], np.inf).argmin(axis=0)]
    if (again := beyond.any(axis=0)).any():
        held = np.eye(size, dtype=bool)[axis[again]]
        rivals, lowered = _relax(objective, [rivals[again]], held, level)
        again[again] = within = lowered < level
        if again.any():
            ends[again] = _follow(objective, points[0], rivals[within], axis[again], sign[again])
    return ends[:size], ends[size:]


def _follow(
    objective: Objective, best: Floats, inside: Floats2, axis: Ints, sign: Floats
) -> Floats:
    """From each row of `inside`, follow one axis one way to the interval's end."""
    size, least = len(best), objective.cost(best[None])[0]
    rows, bound, rise = np.arange(len(axis)), (sign + 1) / 2, drop(least, size)
    outside, ends = np.full_like(inside, np.nan), inside[rows, axis]

    def height(costs: Floats) -> Floats:
        """Near linear along a profile, and 0 at its end."""
        return np.sqrt(np.maximum(costs - least, 0)) - np.sqrt(rise)

    below, above = height(objective.cost(inside)), np.full(len(axis), np.nan)
    information = objective.slopes(best[None])[1][0] + np.eye(size)
    covariance = np.linalg.inv(information)[axis]
    reach = np.sqrt(2 * covariance[rows, axis]) * np.maximum(-below, 0.3)
    drift = covariance / covariance[rows, axis, None]  # of the others, as one parameter moves
    open_ = ends != bound
    for _ in range(_TRIES):
        if not open_.any():
            break
        (at,) = np.nonzero(open_)
        near, far = inside[at], outside[at]
        ahead = near + drift[at] * (sign * reach)[at, None]
        share = (below / (below - above))[at, None].clip(0.15, 0.85)
        tried = np.where(np.isnan(far), ahead, near + share * (far - near)).clip(0, 1)
        held = np.eye(size, dtype=bool)[axis[at]]
        tried, costs = _relax(objective, [tried, np.where(held, tried, near)], held, least + rise)
        within = costs <= least + rise
        inside[at[within]], below[at[within]] = tried[within], height(costs[within])
        outside[at[~within]], above[at[~within]] = tried[~within], height(costs[~within])
        reach[at] *= 2
        near_end, far_end = inside[rows, axis], outside[rows, axis]
        between = near_end + (far_end - near_end) * below / (below - above)
        ends = np.where(np.isnan(far_end), near_end, between)
        open_[at] = (np.abs(costs - least - rise) > _CLOSE) | np.isnan(far_end[at])
        open_ &= (near_end != bound) & ~(np.abs(far_end - near_end) < 1e-5)
    return np.where(np.isnan(outside[rows, axis]), bound, ends)


def _relax(
    objective: Objective, starts: list[Floats2], held: NDArray[np.bool_], level: float
) -> tuple[Floats2, Floats]:
    """Damped Fisher scoring of all that is not held, from the better of each row's starts.

    A row that is clearly under `level` needs no more work.
    """
    costs = objective.cost(np.vstack(starts)).reshape(len(starts), -1)
    points = np.array(starts)[costs.argmin(axis=0), np.arange(len(held))]
    return objective.relax(points, held, level - 1)
