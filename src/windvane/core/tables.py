"""All of a model's tables in flat arrays, and the way from counts to probabilities."""

import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Indices,
    Indices2,
    Struct,
    as_indices,
    inline,
    kernel,
    offsets,
)
from windvane._jit.lanes import (
    any_nonzero,
    any_positive,
    load,
    log,
    per_row,
    splat,
    store,
    where_positive,
)
from windvane._jit.lanes import total as lane_total
from windvane._maths import (
    EPSILON,
    TINY,
    digamma,
    divide,
    left_over,
    safe_log,
    softmax,
    total,
    whole_rows,
)
from windvane._maths.special import digamma_over_log
from windvane.model import Model, Table
from windvane.model.table import FIXED

A, B, C, D, E = range(5)
FREE = -1.0  # in `pinned`: a count that can be learned
T = TypeVar("T")
_MADE = weakref.WeakKeyDictionary[Model, dict[Hashable, object]]()


class Tables(Struct):
    """Tables in the order A, B, C, D, E; their columns; the columns' entries; and the counts.

    Counts lie in one vector, ordered by the memory that governs them and cut into groups, each a
    Dirichlet distribution. Entry e has the value `probability[slot[e]]`. A fixed entry points at a
    spare slot past the end, so that experience can be credited without a test.
    """

    first: Indices  # [kind + 1]: a kind's first table
    first_column: Indices  # [table + 1]
    kind: Indices  # [table]
    groups: Indices2  # [table, (first, end)]
    expected_log: Indices  # [table]: 0 or 1
    full: Indices  # [table]: whether each column has one entry for each row
    floor: Floats  # [table]

    start: Indices  # [column + 1]: a column's first entry
    parents: Indices2  # [column, parent]: places in the marginals, padded with that of their 1
    entropy: Floats  # [column], for A
    novelty: Floats  # [column], for A and B

    row: Indices  # [entry]
    value: Floats  # [entry]: a probability; for C, a log-preference
    slot: Indices  # [entry]
    gain: Floats  # [entry]: the divergence that seeing this row would bring, on its last entry
    gain_count: Floats  # [entry]: the count from which that was found; empty without counts

    group_start: Indices  # [group + 1]: a group's first slot
    counts: Floats  # [slot]
    prior: Floats  # [slot]
    pinned: Floats  # [slot]: FREE, or the value at which the count is held
    probability: Floats  # [slot]

    log_habit: Floats  # [policy]: ln E, if habits are over policies; else empty
    allows: Floats2  # [column of the model's `available`, action]: 1 or 0; no rows if it has none
    outcome_start: Indices  # [modality + 1]: where a modality starts in a vector of weights
    marginal_start: Indices  # [factor + 1]: where a factor starts in a vector of marginals
    joint_actions: Indices2  # [joint action, factor]
    action_count: Indices  # [factor]: the length of B's last axis
    wants_entropy: bool
    wants_novelty: bool
    changed: int  # a bit per kind of table, cleared once all that derives from it is up to date


def pack(model: Model, tables: Sequence[Table], order: Sequence[int]) -> Tables:
    """Lay `tables` out flat. `order` lists the learned ones, as their counts are to be ordered."""
    # Only the last table may not be the model's: habits over policies are as many as those.
    layout = once_per_model(
        model, (pack, tables[-1].shape, *order), lambda: _layout(model, tables, order)
    )
    learned = [tables[t] for t in order]
    prior = np.concatenate([np.zeros(0), *(table.prior for table in learned)])
    learnable = np.concatenate([np.zeros(0, bool), *(table.learnable for table in learned)])
    columns, entries = layout["first_column"][-1], len(layout["row"])
    over_policies = tables[-1].kind == "E" and len(tables[-1].shape) == 1
    allowed = np.zeros((len(model._joint_actions), 0)) if model._allowed is None else model._allowed
    return Tables(
        **layout,
        floor=np.array([table.counts.floor if table.counts else 0.0 for table in tables]),
        entropy=np.zeros(columns),
        novelty=np.zeros(columns),
        value=np.concatenate([table.value for table in tables]),
        gain=np.zeros(entries),
        gain_count=np.zeros(entries * bool(learned)),
        counts=prior.copy(),
        prior=prior,
        pinned=np.where(learnable, FREE, prior),
        probability=np.zeros(len(prior)),
        log_habit=np.zeros(tables[-1].shape[0] * over_policies),
        allows=np.ascontiguousarray(allowed.reshape(len(allowed), -1).T, np.float64),
    )


def once_per_model(model: Model, key: Hashable, make: Callable[[], T]) -> T:
    """`make()`, kept for as long as the model is. Its agents share that, so none may write it."""
    made = _MADE.setdefault(model, {})
    if key not in made:
        made[key] = make()
    return cast(T, made[key])


def _layout(model: Model, tables: Sequence[Table], order: Sequence[int]) -> dict[str, Indices]:
    """The fields of `Tables` that are whole numbers."""
    learned = [tables[t] for t in order]
    first_slot = offsets([len(table.prior) for table in learned]).tolist()
    shift = dict(zip(order, first_slot, strict=False))
    sizes = [np.bincount(table.group) for table in learned]
    first_group = offsets([len(size) for size in sizes])
    groups = np.zeros((len(tables), 2), np.uint32)
    groups[list(order)] = np.column_stack([first_group[:-1], first_group[1:]])
    kinds = np.array(["ABCDE".index(table.kind) for table in tables])
    marginal_start = offsets([len(factor) for factor in model.factors])
    slots = [
        np.where(table.slot == FIXED, first_slot[-1], table.slot + shift.get(t, 0))
        for t, table in enumerate(tables)
    ]
    return {
        "first": as_indices(np.searchsorted(kinds, np.arange(E + 2))),
        "first_column": offsets([table.columns for table in tables]),
        "kind": as_indices(kinds),
        "groups": groups,
        "expected_log": as_indices([bool(t.counts and t.counts.expected_log) for t in tables]),
        "full": as_indices(list(map(_is_full, tables))),
        "start": offsets(np.concatenate([np.bincount(table.column) for table in tables])),
        "parents": _parents(model, tables, marginal_start),
        "row": as_indices(np.concatenate([table.row for table in tables])),
        "slot": as_indices(np.concatenate(slots)),
        "group_start": offsets(np.concatenate([np.zeros(0, int), *sizes])),
        "outcome_start": offsets([len(modality) for modality in model.modalities]),
        "marginal_start": marginal_start,
        "joint_actions": as_indices(model._joint_actions),
        "action_count": as_indices([len(axis) for axis in model.actions]),
    }


def _is_full(table: Table) -> bool:
    height = table.shape[0]
    return len(table.row) == height * table.columns and bool(
        (table.row.reshape(-1, height) == np.arange(height)).all()
    )


def _parents(model: Model, tables: Sequence[Table], marginal_start: Indices) -> Indices2:
    none = [()] * (len(model.modalities) + len(model.factors))
    depends = [*model.A_dependencies, *model.B_dependencies, *none, model.E_dependencies]
    width = max(1, *map(len, depends))
    blocks = []
    for table, factors in zip(tables, depends, strict=False):
        block = np.full((table.columns, width), marginal_start[-1])
        if factors:
            states = np.unravel_index(np.arange(table.columns), table.shape[1:])
            for axis, factor in enumerate(factors):
                block[:, axis] = marginal_start[factor] + states[axis]
        blocks.append(block)
    return as_indices(np.concatenate(blocks))


@inline
def is_learned(tables: Tables, table: int) -> bool:
    """Whether a table has counts."""
    return bool(tables.groups[table, 1] > tables.groups[table, 0])


@inline
def entries_of(tables: Tables, column: int, row: int) -> range:
    """The entries for one row of a column: one, none, or several effects that lead there."""
    first, end = tables.start[column] + 0, tables.start[column + 1] + 0
    if 0 < row < end - first and tables.row[first + row - 1] < row:
        first += row  # rows never fall, so in a full column this skips the whole search
    while first < end and tables.row[first] < row:
        first += 1
    last = first
    while last < end and tables.row[last] == row:
        last += 1
    return range(first, last)


@inline
def likelihood(tables: Tables, column: int, row: int) -> float:
    """The probability of one row of a column."""
    probability = 0.0
    for entry in entries_of(tables, column, row):
        probability += tables.value[entry]
    return probability


@inline
def first_entry(tables: Tables, table: int, time: int) -> int:
    """Where a table that lists every entry starts. The last column serves for all later times."""
    column = min(tables.first_column[table] + time, tables.first_column[table + 1] - 1)
    return tables.start[column] + 0  # adding a signed zero makes the result signed


@inline
def column_weight(tables: Tables, column: int, marginals: Floats) -> float:
    """The probability of a column's states under independent marginals."""
    weight = 1.0
    for parent in range(tables.parents.shape[1]):
        weight *= marginals[tables.parents[column, parent]]
    return weight


@inline
def effective_count(tables: Tables, table: int, slot: int) -> float:
    """A count as probabilities are formed from it: with the floor, if it can be learned."""
    return float(tables.counts[slot] + (tables.floor[table] if tables.pinned[slot] < 0.0 else 0.0))


@inline
def _form_probabilities(tables: Tables, table: int) -> None:
    starts, first, end = tables.group_start, tables.groups[table, 0], tables.groups[table, 1]
    slots, floor = slice(starts[first], starts[end]), tables.floor[table]
    weights, counts, pinned = tables.probability[slots], tables.counts[slots], tables.pinned[slots]
    for row in whole_rows(counts):
        free = 0.0 - load(pinned, row)
        store(counts, row, where_positive(free, load(counts, row), load(pinned, row)))
        store(weights, row, load(counts, row) + where_positive(free, floor, 0.0))
    for i in left_over(counts):
        counts[i] = where_positive(-pinned[i], counts[i], pinned[i])
        weights[i] = counts[i] + where_positive(-pinned[i], floor, 0.0)
    for group in range(first, end):
        weights = tables.probability[starts[group] : starts[group + 1]]
        mass = total(weights)
        if mass < TINY or tables.expected_log[table]:
            _form_unusual_probabilities(tables, table, group, mass)
        else:
            divide(weights, mass)


@kernel
def _form_unusual_probabilities(tables: Tables, table: int, group: int, mass: float) -> None:
    first, end = tables.group_start[group], tables.group_start[group + 1]
    weights = tables.probability[first:end]
    for i in range(len(weights)):
        if mass < TINY:  # everything is forgotten, which leaves the prior
            weights[i] = tables.prior[first + i] if tables.pinned[first + i] != 0.0 else 0.0
        if weights[i] <= 0.0:
            weights[i] = -math.inf if tables.pinned[first + i] == 0.0 else -1.0 / TINY
        elif tables.expected_log[table]:
            weights[i] = digamma(max(weights[i], TINY))
        else:
            weights[i] = math.log(weights[i])
    softmax(weights)


@inline
def _copy_probabilities(tables: Tables, table: int) -> None:
    """Give each learned entry its value."""
    slots, probability, value = tables.slot, tables.probability, tables.value
    first, end = tables.first_column[table], tables.first_column[table + 1]
    entries = range(tables.start[first], tables.start[end])
    for entry in entries:
        if slots[entry] < len(probability):
            value[entry] = probability[slots[entry]]
    if tables.kind[table] == C:
        for entry in entries:
            if slots[entry] < len(probability):
                value[entry] = safe_log(max(value[entry], EPSILON))


@inline
def _ends_row(tables: Tables, entry: int, end: int) -> bool:
    """Effects that lead to one row cannot be told apart, so they are pooled up to its last."""
    return entry + 1 == end or tables.row[entry + 1] != tables.row[entry]


@kernel
def _find_entropy(tables: Tables, table: int) -> None:
    for column in range(tables.first_column[table], tables.first_column[table + 1]):
        end, entropy, pooled = tables.start[column + 1], 0.0, 0.0
        first = tables.start[column] + 0
        if tables.full[table] and 1 < per_row(tables.value) <= end - first:
            values, terms = tables.value[first:end], splat(0.0)
            for row in whole_rows(values):
                chance = load(values, row)
                terms -= where_positive(chance * (1.0 - chance), chance * log(chance), 0.0)
            first, entropy = first + left_over(values).start, lane_total(terms)
        for entry in range(first, end):
            pooled += tables.value[entry]
            if _ends_row(tables, entry, end):
                unsure = pooled * (1.0 - pooled)
                if any_positive(unsure):
                    entropy -= where_positive(unsure, pooled * math.log(pooled), 0.0)
                pooled = 0.0
        tables.entropy[column] = entropy


@kernel
def _find_novelty(tables: Tables, table: int) -> None:
    """Seeing row i moves a column's Dirichlet by KL[Dir(a + 1_i) || Dir(a)], which is

    W_i = ln(a_0 / a_i) + psi(a_i + 1) - psi(a_0 + 1),   and its novelty is sum_i W_i a_i / a_0.
    """
    for column in range(tables.first_column[table], tables.first_column[table + 1]):
        first, end = tables.start[column], tables.start[column + 1]
        if tables.slot[first] == len(tables.counts):
            continue
        mass = novelty = pooled = 0.0
        moved = False  # one step's experience leaves most columns as they were
        for entry in range(first, end):
            count = effective_count(tables, table, tables.slot[entry])
            mass, moved = mass + count, moved | any_nonzero(count - tables.gain_count[entry])
            tables.gain_count[entry] = count
        if not moved:
            continue
        common = digamma_over_log(mass) if mass > TINY else 0.0
        for entry in range(first, end):
            pooled += effective_count(tables, table, tables.slot[entry])
            tables.gain[entry] = 0.0
            if _ends_row(tables, entry, end):
                if pooled > TINY:
                    tables.gain[entry] = max(digamma_over_log(pooled) - common, 0.0)
                    novelty += pooled * tables.gain[entry]
                pooled = 0.0
        tables.novelty[column] = novelty / max(mass, TINY)


@kernel
def refresh(tables: Tables, table: int) -> None:
    """Bring a table's values up to date with its counts."""
    kind = tables.kind[table]
    learned = is_learned(tables, table)
    if learned:
        _form_probabilities(tables, table)
        _copy_probabilities(tables, table)
    if kind == A and tables.wants_entropy:
        _find_entropy(tables, table)
    if kind <= B and learned and tables.wants_novelty:
        _find_novelty(tables, table)
    if kind == E:
        for policy in range(len(tables.log_habit)):
            tables.log_habit[policy] = safe_log(
                tables.value[first_entry(tables, table, 0) + policy]
            )
    tables.changed |= 1 << kind
