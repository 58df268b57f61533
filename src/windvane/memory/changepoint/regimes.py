"""Hypotheses that differ in which regime holds, each with a library of all the regimes met.

Exact inference would keep a library for every history of regimes. Here the histories that end in
the same regime are merged, as in an interacting multiple model filter (Blom and Bar-Shalom, 1988).
"""

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Struct, in_lockstep, inline, kernel, part
from windvane._jit.lanes import WIDTH, aligned_zeros, load, per_row, store, where_positive
from windvane._maths import copy, fill, normalise, padded_zeros, rows_for
from windvane.core import Memory
from windvane.memory.changepoint.filter import ChangeFilter

ADMITTED = 0.7  # the probability at which the blank regime is taken into the library
GRACE = 8.0  # visits credited to a new regime, so that it is not the next to be forgotten
AGAIN = 0.1  # the prior count on a change that changes nothing; every other has 1


class Regimes(Struct):
    """One of the regimes in use, `blank`, stands for any that has not been met."""

    filter: ChangeFilter
    library: Floats3  # [present regime, regime, slot]: experience
    follows: Floats3  # [present regime, regime, next regime]: expected changes so far
    visits: Floats  # [regime]
    used: int
    blank: int
    flow: Floats2  # [regime, next regime]: P(next | a change); and below, scratch
    origin: Floats2  # [next regime, regime]: P(a change, and from there | next)
    staying: Floats  # [next regime]: P(no change | next)
    leaving: Floats
    mixed: Floats  # [next regime * lane]


def build_regimes(filter: ChangeFilter) -> Regimes:
    """Make a filter one of regimes that recur."""
    slots, size = len(filter.hypotheses.counts), filter.size
    visits, staying, leaving = np.zeros((3, size))
    flow, origin = np.zeros((2, size, size))
    regimes = Regimes(
        filter=filter,
        library=padded_zeros(size, size, slots),
        follows=padded_zeros(size, size, size),
        visits=visits,
        used=2,
        blank=1,
        flow=flow,
        origin=origin,
        staying=staying,
        leaving=leaving,
        mixed=aligned_zeros(size * WIDTH),
    )
    filter.branch = _switch.bind(regimes)
    return regimes


@inline
def _admit(regimes: Regimes) -> None:
    """Keep the blank regime. A new place becomes blank, or else the least visited one."""
    size, weights, admitted = len(regimes.visits), regimes.filter.weights, regimes.blank
    for present in range(size):
        copy(regimes.library[present, admitted], regimes.library[admitted, admitted])
    regimes.visits[admitted] = GRACE
    if regimes.used < size:
        regimes.blank = regimes.used
        regimes.used += 1
        return
    least = 1 if admitted == 0 else 0
    for regime in range(size):
        if regime != admitted and regimes.visits[regime] < regimes.visits[least]:
            least = regime
    regimes.blank = least
    for hazard in range(len(weights)):
        weights[hazard, admitted] += weights[hazard, least]
        weights[hazard, least] = 0.0
    for present in range(size):
        fill(regimes.library[present, least], 0.0)
        for regime in range(size):
            regimes.follows[present, regime, least] = regimes.follows[present, least, regime] = 0.0


@inline
def _pass_weights(regimes: Regimes) -> None:
    """Let the regime change, and find where each one's weight then comes from."""
    filter, used, flow, origin = regimes.filter, regimes.used, regimes.flow, regimes.origin
    for old in range(used):
        for new in range(used):
            counted = (AGAIN if old == new else 1.0) + regimes.follows[old, old, new]
            flow[old, new] = 1.0 if new == regimes.blank else counted
        normalise(flow[old, :used])
        fill(origin[old], 0.0)
    fill(regimes.staying, 1e-200)
    for hazard in range(len(filter.hazards)):
        weights = filter.weights[hazard]
        for old in range(used):
            regimes.leaving[old] = filter.hazards[hazard] * weights[old]
            weights[old] -= regimes.leaving[old]
            regimes.staying[old] += weights[old]
        for old in range(used):
            for new in range(used):
                weights[new] += regimes.leaving[old] * flow[old, new]
                origin[new, old] += regimes.leaving[old] * flow[old, new]
    for new in range(used):
        mass = regimes.staying[new]
        for old in range(used):
            mass += origin[new, old]
        regimes.staying[new] /= mass
        for old in range(used):
            origin[new, old] /= mass
        filter.ages[new] *= regimes.staying[new]
        filter.fresh[new] = 1.0 - regimes.staying[new]


@kernel
def _mix(regimes: Regimes, held: Floats3, row: int) -> None:
    """Average a row of lanes of `held[present, regime]` over where the present regime came from.

    A change into the blank regime brings no record of that regime with it.
    """
    used = regimes.used
    for regime in range(used):
        for new in range(used):
            mixed = regimes.staying[new] * load(held[new, regime], row)
            for old in range(used if regime != regimes.blank else 0):
                mixed += regimes.origin[new, old] * load(held[old, regime], row)
            store(regimes.mixed, new, mixed)
        for new in range(used):
            mixed = load(regimes.mixed, new)
            store(held[new, regime], row, where_positive(mixed - 1e-30, mixed, 0.0))


@in_lockstep
@part
def _switch(regimes: Regimes, memory: Memory) -> None:
    filter, library, starts = regimes.filter, regimes.library, memory.group_start
    counts, first = filter.hypotheses.counts, filter.first
    visited = filter.hypotheses.visited[: filter.hypotheses.first_visited[-1]]
    for regime in range(regimes.used):
        regimes.visits[regime] += filter.shares[regime]
        for group in visited:
            for slot in range(starts[group], starts[group + 1]):
                library[regime, regime, slot] = counts[slot, first + regime] - memory.prior[slot]
    if filter.shares[regimes.blank] > ADMITTED:
        _admit(regimes)
    _pass_weights(regimes)
    done = 0  # neighbouring groups may share a row. Those that are unvisited hold only zeros.
    for group in visited:
        end = rows_for(library, starts[group + 1])
        for row in range(max(done, starts[group] // per_row(library)), end):
            _mix(regimes, library, row)
        done = end
    for row in range(rows_for(regimes.follows, filter.size)):
        _mix(regimes, regimes.follows, row)
    for new in range(regimes.used):
        for old in range(regimes.used):
            regimes.follows[new, old, new] += regimes.origin[new, old] * (old != new)
        for group in visited:
            for slot in range(starts[group], starts[group + 1]):
                counts[slot, first + new] = memory.prior[slot] + library[new, new, slot]
