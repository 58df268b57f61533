"""Hypotheses that differ in when the world last changed (Adams and MacKay, 2007)."""

import math

import numpy as np

from windvane._jit import Floats, Ints, Struct, in_lockstep, inline, part
from windvane._maths import fill, total
from windvane.core import Memory
from windvane.memory.changepoint.filter import ChangeFilter
from windvane.memory.changepoint.hypotheses import is_unvisited


class Segments(Struct):
    """Each hypothesis holds `strength` times the prior, plus the experience since its own start."""

    filter: ChangeFilter
    strength: float
    order: Ints  # hypotheses from the oldest to the youngest
    used: int
    mass: Floats  # [hazard], scratch
    importance: Floats  # [hypothesis], scratch


def build_segments(filter: ChangeFilter, strength: float) -> Segments:
    """Make a filter one of change points."""
    hazards, size = len(filter.hazards), filter.size
    segments = Segments(
        filter=filter,
        strength=strength,
        order=np.zeros(size, np.int64),
        used=1,
        mass=np.zeros(hazards),
        importance=np.zeros(size),
    )
    filter.branch = _branch.bind(segments)
    return segments


@inline
def _make_room(segments: Segments) -> int:
    """Free the hypothesis that matters least, handing its weight to its neighbour in age.

    A hypothesis matters if some hazard favours it, however unlikely that hazard is for now, and
    if no other is of nearly its age.
    """
    weights, order, importance = segments.filter.weights, segments.order, segments.importance
    ages, size = segments.filter.ages, len(order)
    fill(importance, 0.0)
    for hazard in range(len(weights)):
        scale = 1.0 / segments.mass[hazard] if segments.mass[hazard] > 0.0 else 0.0
        for h in range(size):
            importance[h] += scale * weights[hazard, h]
    least, place = math.inf, 1
    for i in range(1, size):
        older, younger = order[i - 1], order[i]
        loss = min(importance[older], importance[younger]) * (1.0 - ages[younger] / ages[older])
        if loss < least:
            least, place = loss, i
    kept = order[place - 1]
    if importance[kept] < importance[order[place]]:
        kept, place = order[place], place - 1
    freed = order[place]
    for hazard in range(len(weights)):
        weights[hazard, kept] += weights[hazard, freed]
        weights[hazard, freed] = 0.0
    for i in range(place, size - 1):
        order[i] = order[i + 1]
    return int(freed)


@in_lockstep
@part
def _branch(segments: Segments, memory: Memory) -> None:
    """Move each hazard's share of the weight to a hypothesis that starts afresh."""
    filter, size = segments.filter, len(segments.order)
    weights, hazards = filter.weights, filter.hazards
    for hazard in range(len(weights)):
        segments.mass[hazard] = total(weights[hazard])
    new = segments.used if segments.used < size else _make_room(segments)
    segments.used = min(segments.used + 1, size)
    segments.order[segments.used - 1] = new
    fill(filter.fresh, 0.0)
    filter.ages[new], filter.fresh[new] = 0.0, 1.0
    for hazard in range(len(weights)):
        for h in range(size):
            weights[hazard, h] *= 1.0 - hazards[hazard]
        weights[hazard, new] = hazards[hazard] * segments.mass[hazard]
    counts, starts = filter.hypotheses.counts, memory.group_start
    for group in range(len(starts) - 1):
        if is_unvisited(filter.hypotheses, starts[group]):
            counts[starts[group], filter.first + new] = -segments.strength
            continue
        for slot in range(starts[group], starts[group + 1]):
            strength = segments.strength if memory.pinned[slot] < 0.0 else 1.0
            counts[slot, filter.first + new] = strength * memory.prior[slot]
