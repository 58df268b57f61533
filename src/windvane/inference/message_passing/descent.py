"""Gradient descent on each policy's free energy, for a batch of policies."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Struct, inline, kernel
from windvane._jit.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_positive,
    load,
    log,
    maximum,
    splat,
    store,
    where_positive,
)
from windvane._maths import TINY, digamma
from windvane.core import Belief, Builder, Evidence, Tables
from windvane.core.outcomes import NOT_SEEN, SOFT_LOG
from windvane.core.tables import B, D, effective_count, is_learned
from windvane.inference.mean_field.filter import Filter
from windvane.inference.mean_field.marginals import (
    columns_of,
    lane_weight,
    outcome_count,
    places_of,
)
from windvane.inference.message_passing.edges import Edges, edge_of, received
from windvane.inference.message_passing.paths import Paths, clear_edges, softmax_lanes

# What stands for ln 0. That of A outweighs any transitions, so that the senses are trusted.
NEVER_MOVES = math.log(TINY)
NEVER_SEEN = 16 * NEVER_MOVES
_SWEEPS_PER_CHECK = 8


class Descent(Struct):
    """The edges' weights are expected logs less `NEVER_MOVES`, so that absent edges weigh 0."""

    paths: Paths
    filter: Filter
    sweeps: int
    step_size: float
    tolerance: float
    starts_flat: bool
    log_initial: Floats  # [place]
    log_likelihood: Floats2  # [time, column of A]: of what was seen
    logs: Floats3  # [time, place, lane]: log beliefs, up to a constant
    predicted: Floats3  # [time, place, lane]


def build_descent(builder: Builder, paths: Paths, filter: Filter) -> Descent:
    """Make room for the descent."""
    return Descent(
        paths=paths,
        filter=filter,
        log_initial=np.zeros(len(paths.message)),
        log_likelihood=np.zeros((builder.rows, len(filter.log_likelihood))),
        logs=aligned_zeros(*paths.lanes.shape),
        predicted=aligned_zeros(*paths.lanes.shape),
    )


@kernel
def _expected_log(tables: Tables, table: int, column: int, row: int, never: float) -> float:
    """psi(a) - psi(sum a) where there are counts, and else the log; `never` if that is ln 0."""
    chance = count = mass = 0.0
    for entry in range(tables.start[column], tables.start[column + 1]):
        slot = tables.slot[entry]
        effective = effective_count(tables, table, slot) if slot < len(tables.counts) else 0.0
        mass += effective
        if tables.row[entry] == row:
            chance += tables.value[entry]
            count += effective
    if count > TINY:
        return max(digamma(count) - digamma(mass), NEVER_MOVES)
    return max(math.log(chance), NEVER_MOVES) if chance > 0.0 else never


@kernel
def prepare_transitions(paths: Paths, tables: Tables) -> None:
    """Fill the edges with the expected logs of B."""
    clear_edges(paths)
    for factor in range(len(tables.action_count)):
        table = tables.first[B] + factor
        for column in columns_of(tables, table):
            action = (column - tables.first_column[table]) % tables.action_count[factor]
            for entry in range(tables.start[column], tables.start[column + 1]):
                weight = _expected_log(tables, table, column, tables.row[entry], NEVER_MOVES)
                for edges in (paths.forward, paths.backward):
                    edges.weight[action, edge_of(edges, tables, entry)] = weight - NEVER_MOVES


@kernel
def take_evidence(descent: Descent, belief: Belief) -> None:
    """Fill the expected logs of D, and of A at all the outcomes so far."""
    tables = belief.tables
    for factor in range(len(tables.action_count)):
        table, places = tables.first[D] + factor, places_of(tables, factor)
        for place in places:
            value = math.log(max(belief.evidence.prior[place], TINY))
            if is_learned(tables, table) and not belief.evidence.prior_given:
                column = tables.first_column[table]
                value = _expected_log(tables, table, column, place - places.start, NEVER_MOVES)
            descent.log_initial[place] = value
    for time in range(belief.evidence.row + 1):
        for modality in range(belief.evidence.outcomes.shape[1]):
            for column in columns_of(tables, modality):
                descent.log_likelihood[time, column] = _log_seen(
                    tables, belief.evidence, time, modality, column
                )


@inline
def _log_seen(tables: Tables, evidence: Evidence, time: int, modality: int, column: int) -> float:
    """The expected log-likelihood of an outcome. A soft one weighs those, or their exponentials."""
    seen, result = evidence.outcomes[time, modality], 0.0
    if seen >= NOT_SEEN:
        return _expected_log(tables, modality, column, seen, NEVER_SEEN) if seen >= 0 else 0.0
    weights = evidence.weights[time, tables.outcome_start[modality] :]
    for outcome in range(outcome_count(tables, modality)):
        if weights[outcome] > 0.0:
            value = _expected_log(tables, modality, column, outcome, NEVER_SEEN)
            result += weights[outcome] * (value if seen == SOFT_LOG else math.exp(value))
    if seen == SOFT_LOG:
        return result
    return math.log(result) if result > 0.0 else NEVER_SEEN


@kernel
def _add_senses(descent: Descent, time: int, factor: int, message: Floats2) -> None:
    """Add the log-likelihood, averaged over the other factors."""
    filter, tables, beliefs = descent.filter, descent.filter.tables, descent.paths.lanes[time]
    for edge in range(filter.child_start[factor], filter.child_start[factor + 1]):
        axis = filter.child_axis[edge]
        for column in columns_of(tables, filter.child_modality[edge]):
            weight = splat(descent.log_likelihood[time, column])
            for parent in range(tables.parents.shape[1]):
                if parent != axis:
                    weight *= load(beliefs, tables.parents[column, parent])
            place = tables.parents[column, axis]
            store(message, place, load(message, place) + weight)


@inline
def _from_before(descent: Descent, time: int, place: int) -> Lanes:
    if time == 0:
        return splat(descent.log_initial[place])
    return (
        received(descent.paths.forward, time - 1, descent.paths.lanes[time - 1], place)
        + NEVER_MOVES
    )


@kernel
def _gather_messages(descent: Descent, belief: Belief, time: int, factor: int) -> None:
    """The right side of equation 2.20, before its softmax."""
    paths = descent.paths
    for place in places_of(belief.tables, factor):
        message = _from_before(descent, time, place)
        if time < paths.last:
            message += received(paths.backward, time, paths.lanes[time + 1], place)
        store(paths.message, place, message)
    if time <= belief.evidence.row:
        _add_senses(descent, time, factor, paths.message)


@kernel
def _believe(descent: Descent, time: int, first: int, end: int) -> None:
    """Equation 2.22: the beliefs are the softmax of their logs."""
    beliefs, logs = descent.paths.lanes[time], descent.logs[time]
    for place in range(first, end):
        store(beliefs, place, load(logs, place))
    softmax_lanes(beliefs, first, end)


@kernel
def _best_ways(edges: Edges, move: int, logs: Floats2, first: int, end: int, to: Floats2) -> None:
    """For each state, the log probability of the best way into it from a neighbouring time."""
    top = splat(-math.inf)
    for place in range(first, end):
        top = maximum(top, load(logs, place))
    for place in range(first, end):
        best = top
        for edge in range(edges.start[place], edges.start[place + 1]):
            best = maximum(best, load(edges.lanes[move], edge) + load(logs, edges.sender[edge]))
        store(to, place, best - top)


@kernel
def _start_on_likeliest_path(descent: Descent, belief: Belief) -> None:
    """Start each log belief at that of the best path through its state, by max-sum passes.

    F has many local minima, and from elsewhere a descent often ends in one that ignores evidence.
    """
    paths, starts, message = descent.paths, belief.tables.marginal_start, descent.paths.message
    factors = range(len(starts) - 1)
    for time in range(paths.last + 1):
        logs, predicted = descent.logs[time], descent.predicted[time]
        for factor in factors:
            first, end = starts[factor], starts[factor + 1]
            if time:
                _best_ways(paths.forward, time - 1, descent.logs[time - 1], first, end, predicted)
            for place in range(first, end):
                store(
                    logs,
                    place,
                    load(predicted, place) if time else splat(descent.log_initial[place]),
                )
            _believe(descent, time, first, end)
        if time <= belief.evidence.row:
            for factor in factors:
                _add_senses(descent, time, factor, logs)
                _believe(descent, time, starts[factor], starts[factor + 1])
    for time in range(paths.last - 1, -1, -1):
        logs, later = descent.logs[time], descent.predicted[time + 1]
        for factor in factors:
            first, end = starts[factor], starts[factor + 1]
            for place in range(first, end):  # leave only what the later time knows by itself
                store(later, place, load(descent.logs[time + 1], place) - load(later, place))
            _best_ways(paths.backward, time, later, first, end, message)
            for place in range(first, end):
                store(logs, place, load(logs, place) + load(message, place))
            _believe(descent, time, first, end)


@inline
def _start_flat(descent: Descent, tables: Tables) -> None:
    for time in range(descent.paths.last + 1):
        for factor in range(len(tables.action_count)):
            places = places_of(tables, factor)
            for place in places:
                store(descent.logs[time], place, splat(0.0))
            _believe(descent, time, places.start, places.stop)


@inline
def _residual(descent: Descent, belief: Belief) -> Lanes:
    """The most by which any probability differs from what equation 2.20 makes it."""
    paths, worst = descent.paths, splat(0.0)
    for time in range(paths.last + 1):
        for factor in range(len(belief.tables.action_count)):
            places = places_of(belief.tables, factor)
            _gather_messages(descent, belief, time, factor)
            softmax_lanes(paths.message, places.start, places.stop)
            for place in places:
                gap = load(paths.message, place) - load(paths.lanes[time], place)
                worst = maximum(worst, maximum(gap, 0.0 - gap))
    return worst


@inline
def _sweep(descent: Descent, belief: Belief, step_size: Lanes) -> None:
    """One step along the error of equation 2.23, for each time and factor in turn."""
    for time in range(descent.paths.last + 1):
        logs = descent.logs[time]
        for factor in range(len(belief.tables.action_count)):
            places = places_of(belief.tables, factor)
            _gather_messages(descent, belief, time, factor)
            for place in places:
                held = load(logs, place)
                store(logs, place, held + step_size * (load(descent.paths.message, place) - held))
            _believe(descent, time, places.start, places.stop)


@inline
def _keep_free_energy(descent: Descent, belief: Belief) -> None:
    paths, energy = descent.paths, splat(0.0)
    for time in range(paths.last + 1):
        beliefs = paths.lanes[time]
        for place in range(len(beliefs) - 1):
            chance = load(beliefs, place)
            energy += chance * (log(chance) - _from_before(descent, time, place))
        if time <= belief.evidence.row:
            for column in range(descent.log_likelihood.shape[1]):
                energy -= descent.log_likelihood[time, column] * lane_weight(
                    belief.tables, column, beliefs
                )
    store(paths.message, 0, energy)
    for lane in range(WIDTH):
        paths.free_energy[paths.batch[lane]] = paths.message[0, lane]


@kernel
def descend(descent: Descent, belief: Belief) -> bool:
    """Find the batch's beliefs and free energies, and return whether all settled."""
    if descent.starts_flat:
        _start_flat(descent, belief.tables)
    else:
        _start_on_likeliest_path(descent, belief)
    done = 0
    while True:
        # A lane stops once it has settled, so that no policy's result depends on its neighbours.
        step_size = where_positive(
            _residual(descent, belief) - descent.tolerance, splat(descent.step_size), splat(0.0)
        )
        if done == descent.sweeps or not any_positive(step_size):
            break
        for _ in range(min(_SWEEPS_PER_CHECK, descent.sweeps - done)):
            _sweep(descent, belief, step_size)
            done += 1
    _keep_free_energy(descent, belief)
    return not any_positive(step_size)
