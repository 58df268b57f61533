"""Moving the group and everyone in it at once, with several particles for each person.

A person's likelihood L has a finer stand-in F, a sum of parts exp(height + quadratic), which knows
of bent ridges and second modes. Given the group, each part is a normal with a mass Z. A particle
is a part and a standard score e in it, so it has a place w under any group, and there the weight

    r = Z / p(part) * normal(e) / student(e) * L(w) / F(w)

The first particle is where the person is. The others are drawn so that all are exchangeable, and
alike for the present group and the proposed one. The group then moves by the ratio of everyone's
summed weights, and each person takes a particle by its weight (Andrieu, Doucet, Yildirim and
Chopin, 2018). Summing averages out the stand-ins' errors, and the particles fill the lanes.
"""

import math

from windvane._jit import Floats, entry, kernel
from windvane._maths import Stream, copy, dot, draw, normal, normalise, softmax, uniform
from windvane.estimate.groups.sampling.algebra import (
    accepts,
    chi_squared,
    condition,
    place,
    quadratic,
    standardise,
)
from windvane.estimate.groups.sampling.chain import Chain, Position, adapted, derive
from windvane.estimate.groups.sampling.group_moves import propose_group

_FREEDOM = 8  # of the Student's t, whose tails reach any plateau
_GROUP_RATE, _WALK_RATE = 0.3, 0.65  # the shares of moves that warming up aims for


@kernel
def _finer(chain: Chain, i: int, w: Floats) -> float:
    """The ln of F(w). `shares` is left with each part's share of it."""
    shares = chain.shares[: chain.parts[i]]
    for part in range(len(shares)):
        bend = quadratic(chain.part_curvatures[i, part], chain.part_pulls[i, part], w)
        shares[part] = chain.part_heights[i, part] + bend
    return softmax(shares)


@kernel
def _condition_parts(chain: Chain, i: int, at: Position) -> None:
    for part in range(chain.parts[i]):
        at.part_masses[part] = chain.part_heights[i, part] + condition(
            chain.part_curvatures[i, part], chain.part_pulls[i, part], at.centres[i], at.sigma,
            at.part_roots[part], at.part_offsets[part],
        )  # fmt: skip


@kernel
def _jump(chain: Chain, i: int) -> None:
    """Independent particles, from the parts in proportion to their masses under both groups."""
    stream, shares = chain.stream, chain.shares[: chain.parts[i]]
    for part in range(len(shares)):
        shares[part] = (chain.now.part_masses[part] + chain.tried.part_masses[part]) / 2
        chain.part_odds[part] = shares[part]
    softmax(shares)
    for k in range(1, len(chain.standard)):
        chain.part_of[k] = draw(stream, shares)
        scale = math.sqrt(_FREEDOM / chi_squared(stream, _FREEDOM))
        for d in range(chain.standard.shape[1]):
            chain.standard[k, d] = scale * normal(stream)


@kernel
def _walk(chain: Chain, i: int) -> None:
    """Crank-Nicolson moves within the first's part: from it to a hub, and on to each other one."""
    stream, first, hub = chain.stream, chain.standard[0], chain.vector
    step = min(chain.steps[i] * (0.4 + 1.2 * uniform(stream)), 1.0)
    scale = math.sqrt((_FREEDOM + dot(first, first)) / chi_squared(stream, _FREEDOM + len(first)))
    kept, noise = math.sqrt(1 - step**2), step * scale
    for d in range(len(first)):
        hub[d] = kept * first[d] + noise * normal(stream)
    chain.part_odds[chain.part_of[0]] = 0.0
    for k in range(1, len(chain.standard)):
        chain.part_of[k] = chain.part_of[0]
        for d in range(len(first)):
            chain.standard[k, d] = kept * hub[d] + noise * normal(stream)


@kernel
def _place_particles(chain: Chain, i: int, at: Position) -> None:
    """Their places under one group, and their log weights but for the likelihood."""
    for k in range(len(chain.standard)):
        part, score, w = chain.part_of[k], chain.standard[k], at.particles[k, i]
        copy(w, score)
        place(at.centres[i], at.sigma, at.part_roots[part], at.part_offsets[part], w)
        square = dot(score, score)
        tails = (_FREEDOM + len(w)) / 2 * math.log(_FREEDOM + square) - square / 2
        at.weights[i, k] = (
            at.part_masses[part] - chain.part_odds[part] + tails - _finer(chain, i, w)
        )


@entry
def propose(chain: Chain) -> None:
    """Fill in the `tried` group, and both positions' `particles` and `weights`."""
    propose_group(chain)
    now, stream = chain.now, chain.stream
    for i in range(len(chain.people)):
        _condition_parts(chain, i, now)
        _condition_parts(chain, i, chain.tried)
        _finer(chain, i, chain.people[i])
        chain.part_of[0] = part = draw(stream, chain.shares[: chain.parts[i]])
        copy(chain.standard[0], chain.people[i])
        standardise(
            now.centres[i],
            now.sigma,
            now.part_roots[part],
            now.part_offsets[part],
            chain.standard[0],
        )
        chain.jumped[i] = uniform(stream) < min(0.3 + 2 * chain.jump_rates[i], 0.85)
        if chain.jumped[i]:
            _jump(chain, i)
        else:
            _walk(chain, i)
        _place_particles(chain, i, now)
        _place_particles(chain, i, chain.tried)


@kernel
def _leave_first(stream: Stream, weights: Floats) -> int:
    """Another particle by its weight, subject to Metropolis's test (Liu, 1996); or else 0."""
    first, weights[0] = weights[0], 0.0
    others = normalise(weights)
    k = draw(stream, weights)
    return k if uniform(stream) * (first + others * (1 - weights[k])) < others else 0


@kernel
def _take_particles(chain: Chain, accepted: bool) -> None:
    at, stream = chain.tried if accepted else chain.now, chain.stream
    rate = _WALK_RATE * (1 - 1 / len(chain.standard))
    for i in range(len(chain.people)):
        k = draw(stream, at.weights[i]) if accepted else _leave_first(stream, at.weights[i])
        copy(chain.people[i], at.particles[k, i])
        if chain.jumped[i]:
            chain.jump_rates[i] += chain.gain / 6 * ((k > 0) - chain.jump_rates[i])
        else:
            chain.steps[i] = min(adapted(chain, chain.steps[i], k > 0, rate), 2.5)


@entry
def settle(chain: Chain) -> None:
    """Accept or refuse the group's move, once the log-likelihoods are added to the `weights`."""
    now, tried, last = chain.now, chain.tried, len(chain.people)
    ratio = now.mass - tried.mass  # the proposal has allowed for the plain stand-ins already
    for i in range(last):
        ratio += softmax(tried.weights[i]) - softmax(now.weights[i])
    accepted = accepts(chain.stream, ratio)
    _take_particles(chain, accepted)
    if accepted:
        copy(now.effects, tried.effects)
        copy(now.spreads, tried.spreads)
        derive(chain, now)
    chain.steps[last] = min(adapted(chain, chain.steps[last], accepted, _GROUP_RATE), 2.0)
