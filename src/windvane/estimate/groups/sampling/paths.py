"""Hamiltonian paths of the group under the surrogates, which need no likelihood (Neal, 2011)."""

import math

from windvane._jit import Floats, Floats2, Struct, entry, kernel
from windvane._maths import Stream, add_scaled, copy, dot, normal, uniform
from windvane.estimate.groups.sampling.marginal import Marginal, log_density

_ACCEPTED = 0.8  # the share of paths that warming up aims for
_LONGEST_PATH, _LONGEST_STEP = 5.0, 1.2  # in the metric's standard deviations
_MOST_LEAPS = 64
_DIVERGED = 50.0  # nats


class Walker(Struct):
    """A position that moves by `metric.T @ momentum`."""

    marginal: Marginal
    stream: Stream
    metric: Floats2
    step: float
    gain: float  # by which the step adapts
    position: Floats
    gradient: Floats
    tried: Floats  # scratch, as are the rest
    slope: Floats
    momentum: Floats


@entry
def walk(walker: Walker, tails: Floats2, offsets: Floats2, duration: float) -> None:
    """Follow paths of about this length in all. Each is reversible, and so is the whole."""
    density = log_density(walker.marginal, walker.position, tails, offsets, walker.gradient)
    paths = math.ceil(2.0 * duration / _LONGEST_PATH)
    for _ in range(paths):
        length = 2.0 * duration / paths * uniform(walker.stream)
        step = walker.step * 1.5 * math.sqrt(uniform(walker.stream) + 0.01)  # some suit a funnel
        leaps = min(math.ceil(length / step), _MOST_LEAPS)
        step, before = min(step, length), density
        for i in range(len(walker.momentum)):
            walker.momentum[i] = normal(walker.stream)
            before -= walker.momentum[i] ** 2 / 2.0
        copy(walker.tried, walker.position)
        copy(walker.slope, walker.gradient)
        reached, chance = density, 0.0
        for _ in range(leaps):
            _kick(walker, step / 2.0)
            for i in range(len(walker.momentum)):
                add_scaled(walker.tried, step * walker.momentum[i], walker.metric[i])
            reached = log_density(walker.marginal, walker.tried, tails, offsets, walker.slope)
            _kick(walker, step / 2.0)
            log_ratio = reached - dot(walker.momentum, walker.momentum) / 2.0 - before
            chance = math.exp(min(log_ratio, 0.0)) if abs(log_ratio) < math.inf else 0.0
            if not log_ratio > -_DIVERGED:
                break
        walker.step = min(walker.step * math.exp(walker.gain * (chance - _ACCEPTED)), _LONGEST_STEP)
        if uniform(walker.stream) < chance:
            density = reached
            copy(walker.position, walker.tried)
            copy(walker.gradient, walker.slope)


@kernel
def _kick(walker: Walker, step: float) -> None:
    for i in range(len(walker.momentum)):
        walker.momentum[i] += step * dot(walker.metric[i], walker.slope)
