"""Moves of each person, given the group.

A walk explores the stand-in's normal. A jump is an independent draw under the finer stand-in, which
knows of bent ridges and second modes. A probe keeps the group's distribution, and needs neither.
"""

import math

from windvane._jit import Floats, entry, kernel
from windvane._maths import copy, draw, normal, peak, softmax, uniform
from windvane.fit.group.sampling.algebra import accepts, chi_squared, condition, place, quadratic
from windvane.fit.group.sampling.chain import Chain, adapted, stand_in, standardise

_WALK, _JUMP, _PROBE = range(3)
_RATE = 0.3  # the acceptance of walks that warming up aims for
_FREEDOM = 8
_PROBES = 0.08  # their share of the moves


@kernel
def _walk(chain: Chain, i: int) -> float:
    """A Crank-Nicolson move of e that keeps a Student's t, whose tails reach any plateau."""
    now, stream, w = chain.now, chain.stream, chain.tried.people[i]
    standardise(now, i, w)
    step, before, after = min(chain.steps[i] * (0.4 + 1.2 * uniform(stream)), 1.0), 0.0, 0.0
    for d in range(len(w)):
        before += w[d] ** 2
    scale = math.sqrt((_FREEDOM + before) / chi_squared(stream, _FREEDOM + len(w)))
    for d in range(len(w)):
        w[d] = math.sqrt(1 - step**2) * w[d] + step * scale * normal(stream)
        after += w[d] ** 2
    place(now.centres[i], now.sigma, now.roots[i], now.offsets[i], w)
    tails = (_FREEDOM + len(w)) / 2 * math.log((_FREEDOM + after) / (_FREEDOM + before))
    return tails + (before - after) / 2 + stand_in(chain, i, now.people[i]) - stand_in(chain, i, w)


@kernel
def _finer(chain: Chain, i: int, w: Floats) -> float:
    """ln of the sum of the parts. `masses` is left with the ln of each."""
    masses, total = chain.masses, 0.0
    for part in range(len(masses)):
        masses[part] = chain.jump_heights[i, part]
        if masses[part] > -math.inf:
            masses[part] += quadratic(chain.jump_curvatures[i, part], chain.jump_pulls[i, part], w)
    top = peak(masses)
    for mass in masses:
        total += math.exp(mass - top)
    return top + math.log(total)


@kernel
def _jump(chain: Chain, i: int) -> float:
    centre, sigma, w = chain.now.centres[i], chain.now.sigma, chain.tried.people[i]
    curvatures, pulls = chain.jump_curvatures[i], chain.jump_pulls[i]
    masses, root, offset = chain.masses, chain.square, chain.vector
    _finer(chain, i, centre)
    for part in range(len(masses)):
        if masses[part] > -math.inf:
            condition(curvatures[part], pulls[part], centre, sigma, root, offset)
            volume = 1.0
            for d in range(len(w)):
                masses[part] += offset[d] ** 2 / 2
                volume *= root[d, d]
            masses[part] -= math.log(volume)
    softmax(masses)
    part = draw(chain.stream, masses)
    condition(curvatures[part], pulls[part], centre, sigma, root, offset)
    for d in range(len(w)):
        w[d] = normal(chain.stream)
    place(centre, sigma, root, offset, w)
    return _finer(chain, i, chain.now.people[i]) - _finer(chain, i, w)


@kernel
def _probe(chain: Chain, i: int) -> None:
    """Redraw one coefficient from the group, or move them all some way towards such a draw."""
    now, stream, w = chain.now, chain.stream, chain.tried.people[i]
    only, step = int(uniform(stream) * 2 * len(w)), uniform(stream)
    for d in range(len(w)):
        gap, noise = now.people[i, d] - now.centres[i, d], now.sigma[d] * normal(stream)
        if only >= len(w):
            gap = math.sqrt(1 - step) * gap + math.sqrt(step) * noise
        w[d] = now.centres[i, d] + (noise if d == only else gap)


@entry
def propose_people(chain: Chain) -> None:
    """Fill in `tried.people`."""
    for i in range(len(chain.ratios)):
        luck = uniform(chain.stream) - _PROBES
        if luck < 0:
            chain.kinds[i], chain.ratios[i] = _PROBE, 0.0
            _probe(chain, i)
        elif (
            luck < min(0.1 + 2 * chain.jump_rates[i], 0.75) and chain.jump_heights[i, 0] > -math.inf
        ):
            chain.kinds[i], chain.ratios[i] = _JUMP, _jump(chain, i)
        else:
            chain.kinds[i], chain.ratios[i] = _WALK, _walk(chain, i)


@entry
def settle_people(chain: Chain) -> None:
    """Accept or refuse each person's move, given `tried.likelihoods`."""
    now, tried = chain.now, chain.tried
    for i in range(len(now.people)):
        accepted = accepts(
            chain.stream, chain.ratios[i] + tried.likelihoods[i] - now.likelihoods[i]
        )
        if accepted:
            copy(now.people[i], tried.people[i])
            now.likelihoods[i] = tried.likelihoods[i]
        if chain.kinds[i] == _WALK:
            chain.steps[i] = min(adapted(chain, chain.steps[i], accepted, _RATE), 2.5)
        elif chain.kinds[i] == _JUMP:
            chain.jump_rates[i] += chain.gain / 6 * (accepted - chain.jump_rates[i])
