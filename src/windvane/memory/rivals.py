"""Rival sets of counts for the same tables: weighing them by the evidence, and acting on them all.

The change-point filter and the contexts are both made of such rivals. They differ only in how
weight and counts pass from one rival to another when the world changes.
"""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Struct, as_indices, inline, kernel
from windvane._maths import TINY, fill, peak
from windvane.mind import Memory

ONE_EVENT = 1.0 + 1e-9  # a table with no more experience than this was drawn from just once


class Rivals(Struct):
    """Rivals lie along the fast axis, so that loops over them vectorise."""

    lasting = ("counts",)

    counts: Floats2  # [slot, rival], without the floor
    likelihood: Floats  # [rival]: of the latest experience, up to a constant
    shares: Floats  # [rival]: the probability of each
    first_group: Indices  # [table + 1]
    totals: Floats  # [rival], and the next two: scratch
    ratio: Floats
    mixing: Floats


def build_rivals(memory: Memory, rivals: int) -> Rivals:
    """Room for some rivals."""
    likelihood, shares, totals, ratio, mixing = np.zeros((5, rivals))
    return Rivals(
        counts=np.zeros((len(memory.counts), rivals)),
        likelihood=likelihood,
        shares=shares,
        first_group=as_indices(np.searchsorted(memory.group_start, memory.table_start)),
        totals=totals,
        ratio=ratio,
        mixing=mixing,
    )


@inline
def floor_of(memory: Memory, table: int, slot: int) -> float:
    """What is added to a count when probabilities are formed."""
    return float(memory.floor[table]) if memory.pinned[slot] < 0.0 else 0.0


@inline
def _experience_in(memory: Memory, first: int, end: int) -> float:
    mass = 0.0
    for slot in range(first, end):
        mass += memory.experience[slot]
    return mass


@inline
def _add_up(rivals: Rivals, memory: Memory, table: int, group: int) -> None:
    """Each rival's total count in one distribution."""
    totals, counts = rivals.totals, rivals.counts
    fill(totals, TINY)
    for slot in range(memory.group_start[group], memory.group_start[group + 1]):
        floor = floor_of(memory, table, slot)
        for rival in range(len(totals)):
            totals[rival] += counts[slot, rival] + floor


@kernel
def _pass_over_event(rivals: Rivals, memory: Memory, table: int, rate: float) -> None:
    """Add x_k theta'_k / theta_k to `ratio`; or, given a rate, that over `ratio` to the counts."""
    counts, totals, ratio = rivals.counts, rivals.totals, rivals.ratio
    for group in range(rivals.first_group[table], rivals.first_group[table + 1]):
        first, end = memory.group_start[group], memory.group_start[group + 1]
        if _experience_in(memory, first, end) == 0.0:
            continue
        _add_up(rivals, memory, table, group)
        for slot in range(first, end):
            seen, floor = memory.experience[slot], floor_of(memory, table, slot)
            if seen == 0.0:
                continue
            scale = seen / max(memory.probability[slot], TINY)
            for rival in range(len(totals)):
                part = scale * max((counts[slot, rival] + floor) / totals[rival], TINY)
                if rate < 0.0:
                    ratio[rival] += part
                else:
                    counts[slot, rival] += rate * part / ratio[rival]


@kernel
def _learn_many(rivals: Rivals, memory: Memory, table: int, rate: float) -> None:
    """Leave the Dirichlet-multinomial likelihood in `ratio`, and add the experience."""
    counts, totals, ratio = rivals.counts, rivals.totals, rivals.ratio
    fill(ratio, 0.0)
    for group in range(rivals.first_group[table], rivals.first_group[table + 1]):
        first, end = memory.group_start[group], memory.group_start[group + 1]
        mass = _experience_in(memory, first, end)
        if mass == 0.0:
            continue
        _add_up(rivals, memory, table, group)
        for rival in range(len(totals)):
            ratio[rival] -= log_rising(totals[rival], mass)
        for slot in range(first, end):
            seen, floor = memory.experience[slot], floor_of(memory, table, slot)
            if seen > 0.0:
                for rival in range(len(totals)):
                    ratio[rival] += log_rising(counts[slot, rival] + floor, seen)
                    counts[slot, rival] += rate * seen
    top = peak(ratio)
    for rival in range(len(ratio)):
        ratio[rival] = math.exp(ratio[rival] - top)


@kernel
def log_rising(count: float, seen: float) -> float:
    """ln Gamma(count + seen) - ln Gamma(count)."""
    count = max(count, TINY)
    if seen == 1.0 or count > 1e7 * seen:  # where the difference of two lgammas has no digits left
        return seen * math.log(count + max(seen - 1.0, 0.0) / 2.0)
    return math.lgamma(count + seen) - math.lgamma(count)


@kernel
def learn(rivals: Rivals, memory: Memory, rate: float) -> None:
    """Find how well each rival predicted the experience, and add it to each one's counts.

    One draw from a table, of which x is the posterior under the theta in use, has the likelihood

        P(seen | theta') / P(seen | theta) = (1 - sum_k x_k) + sum_k x_k theta'_k / theta_k

    and the terms of the last sum, over the whole, are the posterior under theta'. That is exact
    even where the entry drawn is hidden. Several draws are scored as if x had been seen.
    """
    likelihood, ratio = rivals.likelihood, rivals.ratio
    fill(likelihood, 1.0)
    for table in range(len(memory.floor)):
        mass = _experience_in(memory, memory.table_start[table], memory.table_start[table + 1])
        if mass == 0.0:
            continue
        if mass > ONE_EVENT:
            _learn_many(rivals, memory, table, rate)
        else:
            fill(ratio, 1.0 - mass if mass < 1.0 - 1e-12 else 0.0)
            _pass_over_event(rivals, memory, table, -1.0)
            _pass_over_event(rivals, memory, table, rate)
        top = 0.0
        for rival in range(len(ratio)):
            likelihood[rival] *= max(ratio[rival], TINY)
            top = max(top, likelihood[rival])
        for rival in range(len(ratio)):
            likelihood[rival] = max(likelihood[rival] / top, 1e-200)


@kernel
def blend(rivals: Rivals, memory: Memory) -> None:
    """Give the agent counts whose mean is the weighted mean of the rivals' means.

    Mixing the counts in proportion to weight over total count does that, floors and all.
    """
    counts, mixing = rivals.counts, rivals.mixing
    for table in range(len(memory.floor)):
        for group in range(rivals.first_group[table], rivals.first_group[table + 1]):
            _add_up(rivals, memory, table, group)
            for rival in range(len(mixing)):
                mixing[rival] = rivals.shares[rival] / rivals.totals[rival]
            mass = 0.0
            for rival in range(len(mixing)):
                mass += mixing[rival]
            for slot in range(memory.group_start[group], memory.group_start[group + 1]):
                count = 0.0
                for rival in range(len(mixing)):
                    count += mixing[rival] * counts[slot, rival]
                memory.counts[slot] = count / mass
