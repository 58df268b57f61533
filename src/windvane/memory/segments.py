"""Rivals that differ in when the world last changed (Adams and MacKay, 2007)."""

import math

import numpy as np

from windvane._jit import Floats, Ints, Struct, inline, part
from windvane._maths import fill, total
from windvane.memory.account import Account
from windvane.mind import Memory


class Segments(Struct):
    """Each rival holds `strength` times the prior, plus the experience since its own start."""

    lasting = ("order", "used")

    account: Account
    strength: float
    order: Ints  # rivals from the oldest to the youngest
    used: int
    mass: Floats  # [hazard], scratch
    importance: Floats  # [rival], scratch


def build_segments(account: Account, strength: float) -> Segments:
    """Make an account one of change points."""
    hazards, size = account.weights.shape
    segments = Segments(
        account=account,
        strength=strength,
        order=np.zeros(size, np.int64),
        used=1,
        mass=np.zeros(hazards),
        importance=np.zeros(size),
    )
    account.branch = _branch.bind(segments)
    return segments


@inline
def _make_room(segments: Segments) -> int:
    """Free the rival that matters least, handing its weight to its neighbour in age.

    A rival matters if some hazard favours it, however unlikely that hazard is for now, and if no
    other is of nearly its age.
    """
    weights, order, importance = segments.account.weights, segments.order, segments.importance
    ages, size = segments.account.ages, len(order)
    fill(importance, 0.0)
    for hazard in range(len(weights)):
        scale = 1.0 / segments.mass[hazard] if segments.mass[hazard] > 0.0 else 0.0
        for rival in range(size):
            importance[rival] += scale * weights[hazard, rival]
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


@part
def _branch(segments: Segments, memory: Memory) -> None:
    """Move each hazard's share of the weight to a rival that starts afresh at the next update."""
    account, size = segments.account, len(segments.order)
    weights, hazards = account.weights, account.hazards
    for hazard in range(len(weights)):
        segments.mass[hazard] = total(weights[hazard])
    new = segments.used if segments.used < size else _make_room(segments)
    segments.used = min(segments.used + 1, size)
    segments.order[segments.used - 1] = new
    fill(account.fresh, 0.0)
    account.ages[new], account.fresh[new] = 0.0, 1.0
    for hazard in range(len(weights)):
        for rival in range(size):
            weights[hazard, rival] *= 1.0 - hazards[hazard]
        weights[hazard, new] = hazards[hazard] * segments.mass[hazard]
    for slot in range(len(memory.prior)):
        strength = segments.strength if memory.pinned[slot] < 0.0 else 1.0
        account.rivals.counts[slot, account.first + new] = strength * memory.prior[slot]
