"""The state of one chain. Its moves are compiled, and leave the likelihood to their caller.

A person has coefficients w[slope, parameter] ~ Normal(loadings @ effects, spread^2), flattened to
one axis d. Their log-likelihood has a quadratic stand-in, `pull . w - w . curvature . w / 2`, under
which w given the group is normal, with the standard score e:

    w = centre + spread * solve(root', offset + e),    root root' = I + spread curvature spread

If the stand-ins were exact, e would be independent of the group. So the group can be moved with e
held, as if the people were integrated out, and the true likelihood only corrects the difference.
This is a non-centred move for what the data say little about and a centred one for the rest
(Papaspiliopoulos, Roberts and Skold, 2007). A poor stand-in costs speed, and never correctness.
"""

import math
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Floats4, Ints, Struct, entry, inline, kernel
from windvane._maths import Stream, fill, reseed
from windvane.estimate.groups.sampling.algebra import condition


class Position(Struct):
    """A group, and what follows from it for each person."""

    effects: Floats  # [term, parameter], flat
    spreads: Floats  # [spread]
    sigma: Floats  # [d]
    centres: Floats2  # [person, d]
    roots: Floats3  # [person, d, d]
    offsets: Floats2  # [person, d]
    mass: float  # the log marginal likelihood, under the stand-ins
    part_roots: Floats3  # [part, d, d]: of the person in hand
    part_offsets: Floats2  # [part, d]
    part_masses: Floats  # [part], as logs
    particles: Floats3  # w, [particle, person, d]
    weights: Floats2  # [person, particle]


class Chain(Struct):
    """A model, its stand-ins, and where one chain is."""

    loadings: Floats3  # [person, slope, term]
    gram: Floats3  # [slope, term, term]: the loadings' products, summed over people
    spread_of: Ints  # [d]
    prior_mean: Floats  # [term, parameter], flat
    prior_scale: Floats  # likewise
    spread_scale: Floats  # [spread]: of its half-normal prior
    curvatures: Floats3  # [person, d, d]
    pulls: Floats2  # [person, d]
    part_curvatures: Floats4  # [person, part, d, d]: a finer stand-in, which is a sum of parts
    part_pulls: Floats3  # [person, part, d]
    part_heights: Floats2  # [person, part]
    parts: Ints  # [person]: how many are used
    jump_rates: Floats  # [person]: how often jumps have been accepted
    steps: Floats  # [person, and then the group]: from 0 to 1
    spread_steps: Floats  # [spread]
    gain: float  # how fast the steps adapt; 0 after warming up
    stream: Stream
    people: Floats2  # w, [person, d]
    now: Position
    tried: Position

    jumped: Ints  # [person]: whether the particles are independent
    part_of: Ints  # [particle]: of the person in hand
    standard: Floats2  # e, [particle, d]
    shares: Floats  # [part]
    part_odds: Floats  # [part]: ln p(part), but for a constant
    precisions: Floats3  # [person, d, d]: of the centre, under the stand-in
    slopes: Floats2  # [person, d]: of the stand-in's marginal, by the centre
    square: Floats2  # [d, d]
    vector: Floats  # [d]
    system: Floats2  # [effect, effect]
    solution: Floats  # [effect]
    order: Ints  # [spread + 1]


@kernel
def derive(chain: Chain, at: Position) -> None:
    """Each person's normal, from the group."""
    (people, slopes, terms), size = chain.loadings.shape, len(at.sigma)
    parameters, at.mass = size // slopes, 0.0
    for d in range(size):
        at.sigma[d] = at.spreads[chain.spread_of[d]]
    for i in range(people):
        centre = at.centres[i]
        fill(centre, 0.0)
        for slope in range(slopes):
            for term in range(terms):
                loading = chain.loadings[i, slope, term]
                if loading:
                    for k in range(parameters):
                        centre[slope * parameters + k] += (
                            loading * at.effects[term * parameters + k]
                        )
        at.mass += condition(
            chain.curvatures[i], chain.pulls[i], centre, at.sigma, at.roots[i], at.offsets[i]
        )


@inline
def adapted(chain: Chain, step: float, accepted: bool, rate: float) -> float:
    """A step, nudged towards an acceptance rate."""
    return max(step * math.exp(chain.gain * (accepted - rate)), 0.01)


@entry
def start(chain: Chain, seed: int, number: int, stage: int) -> None:
    """Take up a position whose group and people are filled in."""
    reseed(chain.stream, seed, number, stage)
    derive(chain, chain.now)


def new_chain(particles: Floats4, effects: Floats, spreads: Floats, **given: Any) -> Chain:
    """A chain with all its working space, around `particles[now or tried, particle, person, d]`."""
    (count, people, size), parts = particles.shape[1:], given["part_heights"].shape[1]
    now, tried = (
        Position(
            effects=effects.copy(), spreads=spreads.copy(), sigma=np.zeros(size),
            centres=np.zeros((people, size)), roots=np.zeros((people, size, size)),
            offsets=np.zeros((people, size)), part_roots=np.zeros((parts, size, size)),
            part_offsets=np.zeros((parts, size)), part_masses=np.zeros(parts), particles=own,
            weights=np.zeros((people, count)),
        )
        for own in particles
    )  # fmt: skip
    return Chain(
        stream=Stream(), now=now, tried=tried, jumped=np.zeros(people, np.int64),
        part_of=np.zeros(count, np.int64), standard=np.zeros((count, size)), shares=np.zeros(parts),
        part_odds=np.zeros(parts), precisions=np.zeros((people, size, size)),
        slopes=np.zeros((people, size)), square=np.zeros((size, size)), vector=np.zeros(size),
        system=np.zeros((len(effects),) * 2), solution=np.zeros(len(effects)),
        order=np.zeros(len(spreads) + 1, np.int64), **given,
    )  # fmt: skip
