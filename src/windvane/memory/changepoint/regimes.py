"""Hypotheses that differ in which regime holds, each with a library of all the regimes met.

Exact inference would keep a library for every history of regimes. Here the histories that end in
the same regime are merged, as in an interacting multiple model filter (Blom and Bar-Shalom, 1988).
"""

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Ints2,
    Struct,
    in_lockstep,
    inline,
    kernel,
    long_part,
)
from windvane._jit.lanes import where_positive
from windvane._maths import copy, fill, normalise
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
    mixed: Floats2
    runs: Ints2  # [run, (first, end)]: of visited slots


def build_regimes(filter: ChangeFilter) -> Regimes:
    """Make a filter one of regimes that recur."""
    slots, size = len(filter.hypotheses.counts), len(filter.shares)
    visits, staying, leaving = np.zeros((3, size))
    flow, origin = np.zeros((2, size, size))
    regimes = Regimes(
        filter=filter,
        library=np.zeros((size, size, slots)),
        follows=np.zeros((size, size, size)),
        visits=visits,
        used=2,
        blank=1,
        flow=flow,
        origin=origin,
        staying=staying,
        leaving=leaving,
        mixed=np.zeros((size, max(slots, size))),
        runs=np.zeros((len(filter.hypotheses.visited), 2), np.int64),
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
def _mix(regimes: Regimes, held: Floats3, first: int, end: int) -> None:
    """Average `held[present, regime, first:end]` over where the present regime came from.

    A change into the blank regime brings no record of that regime with it.
    """
    used, width = regimes.used, end - first
    for regime in range(used):
        for new in range(used):
            mixed = regimes.mixed[new, :width]
            for i in range(width):
                mixed[i] = regimes.staying[new] * held[new, regime, first + i]
            for old in range(used if regime != regimes.blank else 0):
                for i in range(width):
                    mixed[i] += regimes.origin[new, old] * held[old, regime, first + i]
        for new in range(used):
            for i in range(width):
                value = regimes.mixed[new, i]
                held[new, regime, first + i] = where_positive(value - 1e-30, value, 0.0)


@inline
def _find_runs(regimes: Regimes, memory: Memory) -> int:
    """Join neighbouring visited groups, so that loops over their slots are long. Count the runs."""
    runs, hypotheses, found = regimes.runs, regimes.filter.hypotheses, 0
    for group in hypotheses.visited[: hypotheses.first_visited[-1]]:
        if found == 0 or runs[found - 1, 1] != memory.group_start[group]:
            runs[found, 0] = memory.group_start[group]
            found += 1
        runs[found - 1, 1] = memory.group_start[group + 1]
    return found


@in_lockstep
@long_part
def _switch(regimes: Regimes, memory: Memory) -> None:
    filter, library = regimes.filter, regimes.library
    counts, first, runs = filter.hypotheses.counts, filter.first, _find_runs(regimes, memory)
    for regime in range(regimes.used):
        regimes.visits[regime] += filter.shares[regime]
        for run in range(runs):
            for slot in range(regimes.runs[run, 0], regimes.runs[run, 1]):
                library[regime, regime, slot] = counts[slot, first + regime] - memory.prior[slot]
    if filter.shares[regimes.blank] > ADMITTED:
        _admit(regimes)
    _pass_weights(regimes)
    for run in range(runs):
        _mix(regimes, library, regimes.runs[run, 0], regimes.runs[run, 1])
    _mix(regimes, regimes.follows, 0, len(regimes.visits))
    for new in range(regimes.used):
        for old in range(regimes.used):
            regimes.follows[new, old, new] += regimes.origin[new, old] * (old != new)
        for run in range(runs):
            for slot in range(regimes.runs[run, 0], regimes.runs[run, 1]):
                counts[slot, first + new] = memory.prior[slot] + library[new, new, slot]
