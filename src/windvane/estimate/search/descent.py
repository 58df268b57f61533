"""Damped Newton steps within a box, for many points side by side, in compiled code.

The likelihood stays with the caller, since its links are Python. `advance` takes the scores of the
rows that it last asked for, and asks for more: each trial point, and a neighbour along each axis.
A step s solves (H + damping D) s = -gradient (Levenberg, 1944; Marquardt, 1963). The curvature H is
Fisher's information, which the secants of later steps may correct (BFGS).
"""

import math

from windvane._jit import Floats, Floats2, Floats3, Ints, Ints2, Struct, entry, inline, kernel
from windvane._maths import copy, dot, fill, take_exponentials, total
from windvane._maths.triangular import backward, factorise, forward

IMPOSSIBLE = 1e10  # stands in for an infinite cost, from which a search could not turn back
_STEP = 1e-7
_CLIFF = 0.1  # in nats over one such step
_STIFFER, _EASIER, _MOST_REFUSALS = 6.0, 4.0, 12


class Descent(Struct):
    """Points on their way down. A cost is NaN until it is known."""

    low: float
    high: float
    prior_mean: Floats  # [axis]: like the next two, zero if there is no prior
    prior_precision: Floats
    prior_constant: float

    most_steps: int
    tolerance: float  # a point stops once a step gains less
    racing: float  # or less than this share of its gap to the best
    near: Floats  # [axis]: in a race, it is dropped once it is this close to a better one
    enough: float  # or once its cost is under this
    least_odds: float  # see `_find_information`
    secants: bool  # whether to correct the curvature, in place of measuring it afresh

    points: Floats2  # [point, axis]
    held: Ints2  # [point, axis]: 1 for what may not move
    costs: Floats
    gradients: Floats2
    curvatures: Floats3
    dampings: Floats
    gains: Floats  # [point]: of its last trial, or NaN
    steps: Ints  # [point]: how many it has taken
    refusals: Ints  # [point]: trials since the last
    ended: Ints  # [point]: 0 or 1

    asked: Ints  # the points whose trials are in `rows`
    rows: Floats2  # [trial * (1 + axis), axis]

    odds: Floats  # [response]: scratch, as are the rest
    weighted: Floats
    slopes: Floats2  # [axis, response]
    system: Floats2
    gradient: Floats
    move: Floats
    bent: Floats
    pinned: Ints


@entry
def advance(descent: Descent, scores: Floats2) -> int:
    """Take in ln P `[row, response]` of the first `rows`, and return how many to score next."""
    each, trials = descent.points.shape[1] + 1, 0
    for trial in range(len(scores) // each):
        _judge(descent, descent.asked[trial], scores, trial * each)
    least = math.inf
    for point in range(len(descent.costs)):
        least = min(least, descent.costs[point])
    for point in range(len(descent.costs)):
        if trials < len(descent.asked) and not descent.ended[point]:
            if _propose(descent, point, descent.rows[trials * each], least):
                _add_neighbours(descent, trials * each)
                descent.asked[trials] = point
                trials += 1
            else:
                descent.ended[point] = 1
    return trials * each


@inline
def _add_neighbours(descent: Descent, row: int) -> None:
    centre = descent.rows[row]
    for axis in range(len(centre)):
        neighbour = descent.rows[row + 1 + axis]
        copy(neighbour, centre)
        neighbour[axis] += _step_at(descent, centre[axis])


@inline
def _step_at(descent: Descent, value: float) -> float:
    return -_STEP if value + _STEP > descent.high else _STEP


@inline
def _judge(descent: Descent, point: int, scores: Floats2, row: int) -> None:
    """Move a point to its trial if that is better, and otherwise damp it more."""
    tried, before = descent.rows[row], descent.costs[point]
    cost = min(IMPOSSIBLE, -total(scores[row])) + descent.prior_constant
    for axis in range(len(tried)):
        gap = tried[axis] - descent.prior_mean[axis]
        cost += 0.5 * descent.prior_precision[axis] * gap * gap
    first, gain = before != before, before - cost
    if first or gain > 0.0 or descent.secants:
        _find_gradient(descent, scores, row)
        if first or not descent.secants:
            _find_information(descent, scores[row], descent.curvatures[point])
        elif gain > -1.0:  # a trial that is far worse says little of the curvature here
            _add_secant(descent, point, tried)
    if first or gain > 0.0:
        copy(descent.points[point], tried)
        copy(descent.gradients[point], descent.gradient)
        descent.costs[point], descent.refusals[point] = cost, 0
    if gain > 0.0:
        descent.steps[point] += 1
        descent.dampings[point] = max(descent.dampings[point] / _EASIER, 1e-9)
    elif not first:
        descent.refusals[point] += 1
        descent.dampings[point] = max(descent.dampings[point] * _STIFFER, 1e-3)
    descent.gains[point] = gain


@inline
def _find_gradient(descent: Descent, scores: Floats2, row: int) -> None:
    """Fill `slopes` for each response, and the whole `gradient`."""
    tried, here = descent.rows[row], scores[row]
    for axis in range(len(tried)):
        there, slopes = scores[row + 1 + axis], descent.slopes[axis]
        per_step = 1.0 / _step_at(descent, tried[axis])
        whole = descent.prior_precision[axis] * (tried[axis] - descent.prior_mean[axis])
        for i in range(len(here)):
            fall = max(-IMPOSSIBLE, here[i]) - max(-IMPOSSIBLE, there[i])
            slopes[i] = max(-_CLIFF, min(_CLIFF, fall)) * per_step
            whole += slopes[i]
        descent.gradient[axis] = whole


@inline
def _find_information(descent: Descent, scores: Floats, information: Floats2) -> None:
    """A choice of probability p and slopes g, if it were one of two, has g g' p / (1 - p).

    That is too little for one of many, so the odds have a floor. Scores above 0 are densities,
    which have no odds. They have g g', as any response has on average.
    """
    odds, slopes, densities = descent.odds, descent.slopes, False
    for i in range(len(scores)):
        densities |= scores[i] > 1e-9
        odds[i] = min(-1e-9, max(-30.0, scores[i]))
    take_exponentials(odds, 0.0)
    for i in range(len(odds)):
        odds[i] = 1.0 if densities else max(odds[i] / (1.0 - odds[i]), descent.least_odds)
    for axis in range(len(slopes)):
        for i in range(len(odds)):
            descent.weighted[i] = odds[i] * slopes[axis, i]
        for other in range(axis + 1):
            both = dot(descent.weighted, slopes[other])
            information[axis, other] = information[other, axis] = both
        information[axis, axis] += descent.prior_precision[axis]


@inline
def _add_secant(descent: Descent, point: int, tried: Floats) -> None:
    """The BFGS update, damped as by Powell (1978) so that the curvature stays positive."""
    curvature, move, bent = descent.curvatures[point], descent.move, descent.bent
    change, expected, found = descent.system[0], 0.0, 0.0
    for axis in range(len(move)):
        move[axis] = tried[axis] - descent.points[point, axis]
        change[axis] = descent.gradient[axis] - descent.gradients[point, axis]
    for axis in range(len(move)):
        bent[axis] = _inner(curvature[axis], move)
        expected, found = expected + bent[axis] * move[axis], found + change[axis] * move[axis]
    if not expected > 0.0:
        return
    if found < 0.2 * expected:
        share = 0.8 * expected / (expected - found)
        for axis in range(len(move)):
            change[axis] = share * change[axis] + (1.0 - share) * bent[axis]
        found = 0.2 * expected
    for a in range(len(move)):
        for b in range(len(move)):
            curvature[a, b] += change[a] * change[b] / found - bent[a] * bent[b] / expected


@kernel
def _inner(left: Floats, right: Floats) -> float:
    return dot(left, right)


@inline
def _propose(descent: Descent, point: int, tried: Floats, least: float) -> bool:
    """Fill in a point's next trial, unless it has ended."""
    here, cost, gain = descent.points[point], descent.costs[point], descent.gains[point]
    if cost != cost:
        copy(tried, here)
        return True
    if cost <= descent.enough or descent.steps[point] >= descent.most_steps:
        return False
    worthwhile = descent.tolerance + descent.racing * (cost - least)
    if not descent.secants and -1e-4 <= gain <= worthwhile:
        return False
    if descent.racing and _is_overtaken(descent, point):
        descent.costs[point] = math.inf
        return False
    while descent.refusals[point] < _MOST_REFUSALS:
        promised = _solve(descent, point)
        if promised >= 0.0:
            for axis in range(len(here)):
                tried[axis] = max(descent.low, min(descent.high, here[axis] + descent.move[axis]))
            return bool(promised > (descent.tolerance if descent.secants else 1e-4))
        descent.refusals[point] += 1
        descent.dampings[point] = max(descent.dampings[point] * _STIFFER, 1e-3)
    return False


@inline
def _is_overtaken(descent: Descent, point: int) -> bool:
    """Whether it is so close to a better point that they would end together."""
    points = descent.points
    for other in range(len(points)):
        if descent.costs[other] < descent.costs[point]:
            apart = 0.0
            for axis in range(points.shape[1]):
                gap = abs(points[other, axis] - points[point, axis])
                apart = max(apart, gap / descent.near[axis])
            if apart < 1.0:
                return True
    return False


@inline
def _solve(descent: Descent, point: int) -> float:
    """Fill `move`, and return the gain that the curvature promises for it.

    An axis that would leave the box is pinned at its bound, and the others are solved for again.
    """
    here, gradient = descent.points[point], descent.gradients[point]
    curvature, system, pull = descent.curvatures[point], descent.system, descent.bent
    move, pinned, size = descent.move, descent.pinned, len(here)
    least_scale = 10.0 / (descent.high - descent.low) ** 2
    fill(move, 0.0)
    for a in range(size):
        room = here[a] > descent.low if gradient[a] > 0.0 else here[a] < descent.high
        pinned[a] = descent.held[point, a] or not room
    settled = False
    while not settled:
        for a in range(size):
            pull[a] = -gradient[a]
            for b in range(size):
                system[a, b] = 0.0 if pinned[a] or pinned[b] else curvature[a, b]
                pull[a] -= curvature[a, b] * move[b] * pinned[b]
            system[a, a] += descent.dampings[point] * (curvature[a, a] + least_scale)
        factorise(system, size)
        forward(system, pull, size)
        backward(system, pull, size)
        settled = True
        for a in range(size):
            if not pinned[a]:
                move[a] = max(min(pull[a], descent.high - here[a]), descent.low - here[a])
                if abs(move[a]) < abs(pull[a]):
                    pinned[a], settled = 1, False
    promised = 0.0
    for a in range(size):
        promised -= move[a] * (gradient[a] + 0.5 * _inner(curvature[a], move))
    return promised
