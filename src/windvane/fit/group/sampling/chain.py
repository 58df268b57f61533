"""The state of one chain. Its moves are compiled, and leave the likelihood to their caller.

A person has coefficients w[slope, parameter] ~ Normal(loadings @ effects, spread^2), flattened to
one axis d. Their log-likelihood has a quadratic stand-in, `pull . w - w . curvature . w / 2`, under
which w given the group is normal. The chain carries w as its standard score e in that normal:

    w = centre + spread * solve(root', offset + e),    root root' = I + spread curvature spread

If the stand-ins were exact, e would be independent of the group. So the group can be moved with e
held, as if the people were integrated out, and the true likelihood only corrects the difference.
This is a non-centred move for what the data say little about and a centred one for the rest
(Papaspiliopoulos, Roberts and Skold, 2007). A poor stand-in costs speed, and never correctness.
"""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Floats4, Ints, Struct, entry, inline, kernel
from windvane._maths import Stream, fill, reseed
from windvane.fit.group.sampling.algebra import condition, quadratic

MAX_PARTS = 13


class Position(Struct):
    """A point of the chain, and what follows from its group for each person."""

    effects: Floats  # [term, parameter], flat
    spreads: Floats  # [spread]
    people: Floats2  # w, [person, d]
    likelihoods: Floats  # [person]: the true log-likelihood, which the caller fills in
    sigma: Floats  # [d]
    centres: Floats2  # [person, d]
    roots: Floats3  # [person, d, d]
    offsets: Floats2  # [person, d]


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
    jump_curvatures: Floats4  # [person, part, d, d]: a finer stand-in, which is a sum of parts
    jump_pulls: Floats3  # [person, part, d]
    jump_heights: Floats2  # [person, part]: -inf if it is unused
    jump_rates: Floats  # [person]: how often jumps have been accepted
    steps: Floats  # [person, and then the group]: from 0 to 1
    spread_steps: Floats  # [spread]
    gain: float  # how fast the steps adapt; 0 after warming up
    stream: Stream
    now: Position
    tried: Position

    ratios: Floats  # [person]: the log acceptance ratio, but for the likelihoods
    kinds: Ints  # [person]: of the move that was proposed
    masses: Floats  # [part]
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
    parameters = size // slopes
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
        condition(chain.curvatures[i], chain.pulls[i], centre, at.sigma, at.roots[i], at.offsets[i])


@kernel
def standardise(at: Position, i: int, score: Floats) -> None:
    """Fill in a person's e."""
    for d in range(len(score)):
        score[d] = (at.people[i, d] - at.centres[i, d]) / at.sigma[d]
    for d in range(len(score)):
        total = -at.offsets[i, d]
        for c in range(d, len(score)):
            total += at.roots[i, c, d] * score[c]
        score[d] = total


@inline
def stand_in(chain: Chain, i: int, w: Floats) -> float:
    """A person's stand-in for the log-likelihood."""
    return quadratic(chain.curvatures[i], chain.pulls[i], w)


@inline
def adapted(chain: Chain, step: float, accepted: bool, rate: float) -> float:
    """A step, nudged towards an acceptance rate."""
    return max(step * math.exp(chain.gain * (accepted - rate)), 0.01)


@entry
def start(chain: Chain, seed: int, number: int, stage: int) -> None:
    """Take up a position whose group, people and likelihoods are filled in."""
    reseed(chain.stream, seed, number, stage)
    derive(chain, chain.now)


def new_chain(people: int, size: int, effects: int, spreads: int, **given: object) -> Chain:
    """A chain with all its working space."""

    def position() -> Position:
        return Position(
            effects=np.zeros(effects), spreads=np.zeros(spreads), people=np.zeros((people, size)),
            likelihoods=np.zeros(people), sigma=np.zeros(size), centres=np.zeros((people, size)),
            roots=np.zeros((people, size, size)), offsets=np.zeros((people, size)),
        )  # fmt: skip

    return Chain(
        stream=Stream(), now=position(), tried=position(), ratios=np.zeros(people),
        masses=np.zeros(MAX_PARTS), kinds=np.zeros(people, np.int64),
        precisions=np.zeros((people, size, size)),
        slopes=np.zeros((people, size)), square=np.zeros((size, size)), vector=np.zeros(size),
        system=np.zeros((effects, effects)), solution=np.zeros(effects),
        order=np.zeros(spreads + 1, np.int64), **given,
    )  # fmt: skip
