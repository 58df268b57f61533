"""Hypotheses about the counts of some tables: weighing them, and acting on them all.

The change-point filter and the contexts are both made of such hypotheses. They differ only in how
weight and counts pass from one hypothesis to another when the world changes.

Until a distribution is visited, each hypothesis holds just some multiple of its prior, so no work
is done on it. Its first slot holds minus those multiples, which also marks it as unvisited.
"""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Struct, as_indices, inline, kernel
from windvane._jit.lanes import WIDTH, load, maximum, splat, store, where_positive
from windvane._maths import TINY, dot, fill, padded_zeros, peak, rows_for
from windvane.core import Memory

ONE_EVENT = 1.0 + 1e-9  # a table with no more experience than this was drawn from just once


class Hypotheses(Struct):
    """Hypotheses lie in the lanes. Those that pad the last row have no likelihood and no share."""

    size: int
    real: Floats  # [hypothesis]: 1, or 0 for padding
    counts: Floats2  # [slot, hypothesis], without the floor
    likelihood: Floats  # [hypothesis]: of the latest experience, up to a constant
    shares: Floats  # [hypothesis]: the probability of each
    first_group: Indices  # [table + 1]
    visited: Indices  # the groups that have been, in order; `find_visited` lists them afresh
    first_visited: Indices  # [table + 1]: a place among those
    taught: Indices  # the groups of one table that have experience; scratch, like the next three
    totals: Floats  # [hypothesis]
    ratio: Floats
    mixing: Floats


def build_hypotheses(memory: Memory, size: int) -> Hypotheses:
    """Room for some hypotheses, with every distribution taken as visited."""
    # A filter reads and writes whole rows from its first hypothesis on, so one more is kept spare.
    real, likelihood, shares, totals, ratio, mixing = padded_zeros(6, size + WIDTH)[:, :-WIDTH]
    real[:size] = 1.0
    first_group = as_indices(np.searchsorted(memory.group_start, memory.table_start))
    return Hypotheses(
        size=size,
        real=real,
        counts=padded_zeros(len(memory.counts), size),
        likelihood=likelihood,
        shares=shares,
        first_group=first_group,
        visited=as_indices(np.arange(first_group[-1])),
        first_visited=first_group.copy(),
        taught=np.zeros(first_group[-1], np.uint32),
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
def _places(hypotheses: Hypotheses, table: int) -> range:
    """Those of a table's groups in `visited`."""
    return range(hypotheses.first_visited[table], hypotheses.first_visited[table + 1])


@inline
def is_unvisited(hypotheses: Hypotheses, first_slot: int) -> bool:
    """Whether a distribution's counts are yet to be written out."""
    return bool(hypotheses.counts[first_slot, 0] < 0.0)


@kernel
def start_from_counts(hypotheses: Hypotheses, memory: Memory) -> None:
    """Give every hypothesis the agent's present counts."""
    for group in range(len(memory.group_start) - 1):
        first, end, moved = memory.group_start[group], memory.group_start[group + 1], 0.0
        for slot in range(first, end):
            moved += abs(memory.counts[slot] - memory.prior[slot])
        if moved == 0.0:
            fill(hypotheses.counts[first, : hypotheses.size], -1.0)
        else:
            for slot in range(first, end):
                fill(hypotheses.counts[slot], memory.counts[slot])


@kernel
def find_visited(hypotheses: Hypotheses, memory: Memory) -> None:
    """List the visited groups, and write out the counts of any that has its first experience."""
    counts, listed = hypotheses.counts, 0
    for table in range(len(memory.floor)):
        for group in range(hypotheses.first_group[table], hypotheses.first_group[table + 1]):
            first, end = memory.group_start[group] + 0, memory.group_start[group + 1] + 0
            if is_unvisited(hypotheses, first):
                if _experience_in(memory, first, end) == 0.0:
                    continue
                for back in range(end - first):  # the first slot is needed until the last
                    slot = end - 1 - back
                    for h in range(hypotheses.size):
                        multiple = -counts[first, h] if memory.pinned[slot] < 0.0 else 1.0
                        counts[slot, h] = multiple * memory.prior[slot]
            hypotheses.visited[listed] = group
            listed += 1
        hypotheses.first_visited[table + 1] = listed


@inline
def _rows(hypotheses: Hypotheses) -> range:
    return range(rows_for(hypotheses.real, hypotheses.size))


@inline
def _add_up(hypotheses: Hypotheses, memory: Memory, table: int, group: int) -> None:
    """Each hypothesis's total count in one distribution."""
    slots, floors = range(memory.group_start[group], memory.group_start[group + 1]), TINY
    for slot in slots:
        floors += floor_of(memory, table, slot)
    for row in _rows(hypotheses):
        count = splat(0.0)
        for slot in slots:
            count += load(hypotheses.counts[slot], row)
        store(hypotheses.totals, row, count + floors)


@kernel
def _pass_over_event(
    hypotheses: Hypotheses, memory: Memory, table: int, groups: Indices, rate: float
) -> None:
    """Add x_k theta'_k / theta_k to `ratio`; or, given a rate, that over `ratio` to the counts."""
    counts, totals, ratio = hypotheses.counts, hypotheses.totals, hypotheses.ratio
    for group in groups:
        _add_up(hypotheses, memory, table, group)
        for slot in range(memory.group_start[group], memory.group_start[group + 1]):
            if memory.experience[slot] == 0.0:
                continue
            scale = memory.experience[slot] / max(memory.probability[slot], TINY)
            floor = floor_of(memory, table, slot)
            for row in _rows(hypotheses):
                count = load(counts[slot], row)
                part = scale * maximum((count + floor) / load(totals, row), splat(TINY))
                if rate < 0.0:
                    store(ratio, row, load(ratio, row) + part)
                else:
                    store(counts[slot], row, count + rate * part / load(ratio, row))


@kernel
def _learn_many(
    hypotheses: Hypotheses, memory: Memory, table: int, groups: Indices, rate: float
) -> None:
    """Leave the Dirichlet-multinomial likelihood in `ratio`, and add the experience."""
    counts, totals = hypotheses.counts, hypotheses.totals
    ratio = hypotheses.ratio[: hypotheses.size]
    fill(ratio, 0.0)
    for group in groups:
        first, end = memory.group_start[group], memory.group_start[group + 1]
        mass = _experience_in(memory, first, end)
        _add_up(hypotheses, memory, table, group)
        for h in range(len(ratio)):
            ratio[h] -= log_rising(totals[h], mass)
        for slot in range(first, end):
            seen, floor = memory.experience[slot], floor_of(memory, table, slot)
            if seen > 0.0:
                for h in range(len(ratio)):
                    ratio[h] += log_rising(counts[slot, h] + floor, seen)
                    counts[slot, h] += rate * seen
    top = peak(ratio)
    for h in range(len(ratio)):
        ratio[h] = math.exp(ratio[h] - top)


@kernel
def log_rising(count: float, seen: float) -> float:
    """ln Gamma(count + seen) - ln Gamma(count)."""
    count = max(count, TINY)
    if seen == 1.0 or count > 1e7 * seen:  # where the difference of two lgammas has no digits left
        return seen * math.log(count + max(seen - 1.0, 0.0) / 2.0)
    return math.lgamma(count + seen) - math.lgamma(count)


@kernel
def learn(hypotheses: Hypotheses, memory: Memory, rate: float) -> None:
    """Find how well each hypothesis predicted the experience, and add it to each one's counts.

    One draw from a table, of which x is the posterior under the theta in use, has the likelihood

        P(seen | theta') / P(seen | theta) = (1 - sum_k x_k) + sum_k x_k theta'_k / theta_k

    and the terms of the last sum, over the whole, are the posterior under theta'. That is exact
    even where the entry drawn is hidden. Several draws are scored as if x had been seen.
    """
    likelihood, ratio, real = hypotheses.likelihood, hypotheses.ratio, hypotheses.real
    for row in _rows(hypotheses):
        store(likelihood, row, load(real, row))
    for table in range(len(memory.floor)):
        mass, taught = 0.0, 0
        for place in _places(hypotheses, table):
            group = hypotheses.taught[taught] = hypotheses.visited[place]
            seen = _experience_in(memory, memory.group_start[group], memory.group_start[group + 1])
            mass, taught = mass + seen, taught + (seen != 0.0)
        if mass == 0.0:
            continue
        groups = hypotheses.taught[:taught]
        if mass > ONE_EVENT:
            _learn_many(hypotheses, memory, table, groups, rate)
        else:
            for row in _rows(hypotheses):
                store(ratio, row, 1.0 - mass if mass < 1.0 - 1e-12 else 0.0)
            _pass_over_event(hypotheses, memory, table, groups, -1.0)
            _pass_over_event(hypotheses, memory, table, groups, rate)
        for row in _rows(hypotheses):
            store(likelihood, row, load(likelihood, row) * maximum(load(ratio, row), splat(TINY)))
        top = peak(likelihood)
        for row in _rows(hypotheses):
            store(likelihood, row, maximum(load(likelihood, row) / top, 1e-200 * load(real, row)))


@kernel
def blend(hypotheses: Hypotheses, memory: Memory) -> None:
    """Give the agent counts whose mean is the weighted mean of the hypotheses' means.

    Mixing the counts in proportion to weight over total count does that, floors and all.
    """
    counts, mixing = hypotheses.counts, hypotheses.mixing
    for table in range(len(memory.floor)):
        for place in _places(hypotheses, table):
            group = hypotheses.visited[place]
            _add_up(hypotheses, memory, table, group)
            for row in _rows(hypotheses):
                store(mixing, row, load(hypotheses.shares, row) / load(hypotheses.totals, row))
            mass = dot(mixing, hypotheses.real)
            for slot in range(memory.group_start[group], memory.group_start[group + 1]):
                memory.counts[slot] = dot(mixing, counts[slot]) / mass


@kernel
def blend_unvisited(hypotheses: Hypotheses, memory: Memory, weak: float) -> None:
    """As `blend`, for the other groups, where each hypothesis has 1 or `weak` times the prior."""
    counts, prior, starts = hypotheses.counts, memory.prior, memory.group_start
    weak_share = full_share = 0.0
    for table in range(len(memory.floor)):
        listed = hypotheses.first_visited[table] + 0
        for group in range(hypotheses.first_group[table], hypotheses.first_group[table + 1]):
            if listed < hypotheses.first_visited[table + 1] and hypotheses.visited[listed] == group:
                listed += 1
                continue
            first, end = starts[group], starts[group + 1]
            if weak_share + full_share == 0.0:  # the multiples are the same in all such groups
                for h in range(hypotheses.size):
                    excess = 1.0 + counts[first, h]
                    weak_share += where_positive(excess, hypotheses.shares[h], 0.0)
                    full_share += where_positive(excess, 0.0, hypotheses.shares[h])
            free, rest = 0.0, TINY
            for slot in range(first, end):
                free += prior[slot] if memory.pinned[slot] < 0.0 else 0.0
                rest += memory.floor[table] if memory.pinned[slot] < 0.0 else prior[slot]
            to_weak, to_full = weak_share * (free + rest), full_share * (weak * free + rest)
            multiple = (weak * to_weak + to_full) / (to_weak + to_full)
            for slot in range(first, end):
                memory.counts[slot] = prior[slot] * (multiple if memory.pinned[slot] < 0.0 else 1.0)
