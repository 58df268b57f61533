"""Moves of the group's effects and spreads."""

import math

from windvane._jit import kernel
from windvane._maths import copy, fill, normal, uniform
from windvane.estimate.groups.sampling.algebra import (
    accepts,
    backward,
    chi_squared,
    factorise,
    forward,
)
from windvane.estimate.groups.sampling.chain import Chain, derive


@kernel
def _redraw_given_people(chain: Chain) -> None:
    """Gibbs's centred draws of the spreads, and then of each parameter's effects."""
    now, stream, (people, slopes, terms) = chain.now, chain.stream, chain.loadings.shape
    size = len(now.sigma)
    parameters = size // slopes
    for j in range(len(now.spreads)):
        squares, count = 0.0, 0
        for d in range(size):
            for i in range(people if chain.spread_of[d] == j else 0):
                squares, count = squares + (chain.people[i, d] - now.centres[i, d]) ** 2, count + 1
        variance = squares / chi_squared(stream, count - 1)  # as under a flat prior
        if accepts(stream, (now.spreads[j] ** 2 - variance) / (2 * chain.spread_scale[j] ** 2)):
            now.spreads[j] = math.sqrt(variance)
    system, solution = chain.system, chain.solution
    for k in range(parameters):
        for p in range(terms):
            fill(system[p, :terms], 0.0)
            system[p, p] = chain.prior_scale[p * parameters + k] ** -2
            solution[p] = system[p, p] * chain.prior_mean[p * parameters + k]
            for slope in range(slopes):
                d = slope * parameters + k
                weight = now.spreads[chain.spread_of[d]] ** -2
                for q in range(terms):
                    system[p, q] += weight * chain.gram[slope, p, q]
                for i in range(people):
                    solution[p] += weight * chain.loadings[i, slope, p] * chain.people[i, d]
        factorise(system, terms)
        forward(system, solution, terms)
        for p in range(terms):
            solution[p] += normal(stream)
        backward(system, solution, terms)
        for p in range(terms):
            now.effects[p * parameters + k] = solution[p]
    derive(chain, now)


@kernel
def _integrate_out(chain: Chain, i: int) -> None:
    """The gradient and curvature, by the centre, of one stand-in's log marginal likelihood."""
    now, square, size = chain.now, chain.square, len(chain.vector)
    curvature = chain.curvatures[i]
    for d in range(size):
        for c in range(size):
            square[d, c] = now.sigma[c] * curvature[d, c]
        forward(now.roots[i], square[d], size)
    for d in range(size):
        slope = chain.pulls[i, d]
        for c in range(size):
            slope -= curvature[d, c] * now.centres[i, c] + square[d, c] * now.offsets[i, c]
        chain.slopes[i, d] = slope
        for c in range(d + 1):
            total = curvature[d, c]
            for k in range(size):
                total -= square[d, k] * square[c, k]
            chain.precisions[i, d, c] = chain.precisions[i, c, d] = total


@kernel
def _move_effects(chain: Chain, step: float) -> None:
    """A Crank-Nicolson move that keeps the effects' normal, given the spreads and stand-ins."""
    system, move, effects = chain.system, chain.solution, chain.tried.effects
    (people, slopes, terms), size, count = chain.loadings.shape, len(chain.vector), len(effects)
    parameters = size // slopes
    for a in range(count):
        fill(system[a], 0.0)
        system[a, a] = chain.prior_scale[a] ** -2
        move[a] = system[a, a] * (chain.prior_mean[a] - effects[a])
    for i in range(people):
        for first in range(slopes * terms):
            left = chain.loadings[i, first // terms, first % terms]
            if left == 0:
                continue
            d, a = first // terms * parameters, first % terms * parameters
            for k in range(parameters):
                move[a + k] += left * chain.slopes[i, d + k]
            for second in range(slopes * terms):
                c, b = second // terms * parameters, second % terms * parameters
                both = left * chain.loadings[i, second // terms, second % terms]
                for k in range(parameters if both != 0 and b <= a else 0):
                    for m in range(parameters):
                        system[a + k, b + m] += both * chain.precisions[i, d + k, c + m]
    factorise(system, count)
    forward(system, move, count)
    for a in range(count):
        move[a] = (1 - math.sqrt(1 - step**2)) * move[a] + step * normal(chain.stream)
    backward(system, move, count)
    for a in range(count):
        effects[a] += move[a]
    for i in range(people):
        for d in range(size):
            shift = 0.0
            for term in range(terms):
                shift += (
                    chain.loadings[i, d // parameters, term]
                    * move[term * parameters + d % parameters]
                )
            for c in range(size):
                chain.slopes[i, c] -= chain.precisions[i, d, c] * shift


@kernel
def _widen(chain: Chain, d: int, change: float) -> float:
    """Add to one coefficient's variance, and return the change in the log marginal likelihood."""
    total, column, size = 0.0, chain.vector, len(chain.vector)
    for i in range(len(chain.slopes)):
        precision, slope = chain.precisions[i], chain.slopes[i, d]
        growth = 1 + change * precision[d, d]
        total += (change * slope**2 / growth - math.log(growth)) / 2
        copy(column, precision[d])
        for c in range(size):
            share = change / growth * column[c]
            chain.slopes[i, c] -= share * slope
            for k in range(size):
                precision[c, k] -= share * column[k]
    return total


@kernel
def _move_spread(chain: Chain, j: int, step: float) -> None:
    """A random walk of one spread under the stand-ins, reflected at 0."""
    old = chain.tried.spreads[j]
    new = abs(old + step * chain.spread_steps[j] * normal(chain.stream))
    change = new**2 - old**2
    ratio = -change / (2 * chain.spread_scale[j] ** 2)
    for d in range(len(chain.vector)):
        if chain.spread_of[d] == j:
            ratio += _widen(chain, d, change)
    accepted = accepts(chain.stream, ratio)
    if accepted:
        chain.tried.spreads[j] = new
    for d in range(0 if accepted else len(chain.vector)):
        if chain.spread_of[d] == j:
            _widen(chain, d, -change)


@kernel
def propose_group(chain: Chain) -> None:
    """Redraw the group given the people. Then fill in `tried` with a move of it.

    Each part of the move keeps the stand-ins' posterior, and their order is random, so the whole
    is reversible and only the stand-ins' errors enter the acceptance ratio.
    """
    now, tried, order = chain.now, chain.tried, chain.order
    _redraw_given_people(chain)
    copy(tried.effects, now.effects)
    copy(tried.spreads, now.spreads)
    for i in range(len(chain.people)):
        _integrate_out(chain, i)
    for j in range(len(order)):
        swap = int(uniform(chain.stream) * (j + 1))
        order[j] = order[swap]
        order[swap] = j
    step = min(chain.steps[len(chain.people)] * (0.5 + uniform(chain.stream)), 1.0)
    for j in order:
        if j == len(now.spreads):
            _move_effects(chain, step)
        else:
            _move_spread(chain, j, step)
    derive(chain, tried)
