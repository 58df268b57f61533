"""A model over joint states and joint outcomes, stored by its possible entries.

The exact filter works on it, and so do planners that look at every state.
"""

import math
from typing import Any

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
    Ints2,
    Read,
    Struct,
    as_indices,
    in_lockstep,
    inline,
    kernel,
    offsets,
    part,
)
from windvane._maths import copy, fill, mix_columns
from windvane.core import Belief, Builder, Tables
from windvane.core.tables import A, B, C, first_entry, once_per_model
from windvane.errors import Error
from windvane.model import Model, Table

MAX_JOINT_ENTRIES = 20_000_000


class Joint(Struct):
    """Joint states count with the last factor fastest. A move is `state * actions + action`."""

    states: int
    actions: int
    outcomes: int  # the joint outcomes that can happen
    marginal_of: Indices2  # [state, factor]: a place in the marginals
    A_column: Indices2  # [state, modality]
    B_column: Indices2  # [move, factor]
    E_column: Indices  # [state], counted from E's first
    allow_column: Indices  # [state]: a row of the tables' `allows`

    transition_start: Indices  # [move + 1]
    next_state: Indices  # [transition]
    transition: Floats  # [transition]: its probability
    transition_entries: Indices2  # [transition, factor]: it is the product of these
    shares_transitions: bool  # whether `transition` is simply a view of the one table

    full: bool  # whether each move has one transition to each state, in order
    emission_start: Indices  # [state + 1]
    outcome: Indices  # [emission]
    emission: Floats  # [emission]: its probability
    emission_entries: Indices2  # [emission, modality]

    utility: Floats2  # [time, state]: E[ln C(o) | state]; the last time serves for later ones
    ambiguity: Floats  # [state]: H(o | state)
    state_novelty: Floats  # [state]: about A
    move_novelty: Floats  # [move]: about B
    revision: int  # goes up whenever any of the above changes
    factorised: bool  # whether the agent's belief is a product of marginals


def joint_entries(model: Model) -> float:
    """An upper bound on the transitions and emissions of the joint model, cheap to find."""

    def widest(kind: str) -> float:
        return math.prod(float(np.bincount(t.column).max()) for t in model._tables_of(kind))

    states = math.prod(float(len(factor)) for factor in model.factors)
    if len(model.factors) == 1:
        return len(model._tables_of("B")[0].row) + states * widest("A")
    return states * (len(model._joint_actions) * widest("B") + widest("A"))


def build_joint(builder: Builder) -> Joint:
    """The agent's joint model, kept up to date. Ask for it through `builder.shared`."""
    model, tables = builder.model, builder.packed
    structure = once_per_model(model, _structure, lambda: _structure(model))
    joint = Joint(**structure, factorised=builder.factorised)
    entries = joint.transition_entries
    first = entries[0, 0]
    joint.shares_transitions = entries.shape[1] == 1 and entries[-1, 0] - first + 1 == len(entries)
    joint.full = bool(tables.full[tables.first[B] : tables.first[C]].all())
    joint.transition = (
        tables.value[first : first + len(entries)]
        if joint.shares_transitions
        else np.zeros(len(entries))
    )
    joint.emission = np.zeros(len(joint.outcome))
    joint.utility = np.zeros((max(t.columns for t in model._tables_of("C")), joint.states))
    joint.ambiguity, joint.state_novelty = np.zeros(joint.states), np.zeros(joint.states)
    joint.move_novelty = np.zeros(joint.states * joint.actions)
    builder.on_change.append(_prepare.bind(joint))
    return joint


def check_joint_size(model: Model) -> None:
    """Refuse a model whose joint form is past the limit."""
    if (entries := joint_entries(model)) > MAX_JOINT_ENTRIES:
        raise Error(
            f"The model's joint states would have up to {entries:.3g} transitions and outcomes; "
            f"the limit is {MAX_JOINT_ENTRIES:,}. Use the MeanField filter with the Policies "
            "planner, which need no joint states."
        )


def _structure(model: Model) -> dict[str, Any]:
    check_joint_size(model)
    sizes = [len(factor) for factor in model.factors]
    states = np.array(np.unravel_index(np.arange(math.prod(sizes)), sizes))  # [factor, state]

    column_of = model._columns_of
    likelihoods, transitions = model._tables_of("A"), model._tables_of("B")
    first_column = offsets([table.columns for table in likelihoods + transitions])
    first_entries = offsets([len(table.row) for table in likelihoods + transitions])
    A_column = np.column_stack([column_of(parents) for parents in model.A_dependencies])
    B_column = np.column_stack([
        np.add.outer(column_of(parents) * len(model.actions[f]), model._joint_actions[:, f]).ravel()
        for f, parents in enumerate(model.B_dependencies)
    ])  # fmt: skip
    emission_start, outcome, emission_entries = _product(likelihoods, A_column, compact=True)
    transition_start, next_state, transition_entries = _product(transitions, B_column)
    split = len(likelihoods)
    return {
        "states": states.shape[1],
        "actions": len(model._joint_actions),
        "outcomes": int(outcome.max()) + 1,
        "marginal_of": as_indices(states.T + offsets(sizes)[:-1]),
        "A_column": as_indices(A_column + first_column[:split]),
        "B_column": as_indices(B_column + first_column[split:-1]),
        "E_column": as_indices(column_of(model.E_dependencies)),
        "allow_column": as_indices(column_of(model.available_dependencies)),
        "transition_start": transition_start,
        "next_state": as_indices(next_state),
        "transition_entries": as_indices(transition_entries + first_entries[split:-1]),
        "emission_start": emission_start,
        "outcome": as_indices(outcome),
        "emission_entries": as_indices(emission_entries + first_entries[:split]),
    }


def _product(
    tables: list[Table], columns: Ints2, *, compact: bool = False
) -> tuple[Indices, Ints, Indices2]:
    """Every way to pick one entry from each table, for each row of `columns[case, table]`.

    Returns where each case's picks start, each pick's joint row, and its entries. With `compact`,
    joint rows are renumbered to those that occur.
    """
    case = np.arange(len(columns))
    joint_row, entries = np.zeros(len(columns), np.int64), np.zeros((len(columns), 0), np.uint32)
    for t, table in enumerate(tables):
        start = offsets(np.bincount(table.column)).astype(np.int64)
        first, widths = start[columns[case, t]], np.diff(start)[columns[case, t]]
        pick = np.repeat(np.arange(len(case)), widths)
        entry = first[pick] + np.arange(len(pick)) - offsets(widths)[pick]
        case, entries = case[pick], np.column_stack([entries[pick], as_indices(entry)])
        joint_row = joint_row[pick] * table.shape[0] + table.row[entry]
        if compact:
            joint_row = np.unique(joint_row, return_inverse=True)[1]
    return offsets(np.bincount(case)), joint_row, entries


@inline
def _multiply(products: Floats, entries: Indices2, values: Floats) -> None:
    for i in range(len(products)):
        product = 1.0
        for j in range(entries.shape[1]):
            product *= values[entries[i, j]]
        products[i] = product


@inline
def _add_up(sums: Floats, columns: Indices2, values: Floats) -> None:
    for i in range(len(sums)):
        result = 0.0
        for j in range(columns.shape[1]):
            result += values[columns[i, j]]
        sums[i] = result


@in_lockstep
@part
def _prepare(joint: Joint, tables: Read[Tables]) -> None:
    if tables.changed & (1 << B):
        if not joint.shares_transitions:
            _multiply(joint.transition, joint.transition_entries, tables.value)
        if tables.wants_novelty:
            _add_up(joint.move_novelty, joint.B_column, tables.novelty)
    if tables.changed & (1 << A):
        _multiply(joint.emission, joint.emission_entries, tables.value)
        _add_up(joint.ambiguity, joint.A_column, tables.entropy)
        _add_up(joint.state_novelty, joint.A_column, tables.novelty)
    if tables.changed & (1 << A | 1 << C):
        for time in range(len(joint.utility)):
            fill(joint.utility[time], 0.0)
            for modality in range(joint.A_column.shape[1]):
                preferences = first_entry(tables, tables.first[C] + modality, time)
                for state in range(joint.states):
                    column = joint.A_column[state, modality]
                    for entry in range(tables.start[column], tables.start[column + 1]):
                        preference = tables.value[preferences + tables.row[entry]]
                        joint.utility[time, state] += tables.value[entry] * preference
    if tables.changed & (1 << A | 1 << B | 1 << C):
        joint.revision += 1


@inline
def multiply_marginals(joint: Joint, marginals: Floats, belief: Floats) -> None:
    """The joint belief under which the factors are independent."""
    _multiply(belief, joint.marginal_of, marginals)


@inline
def read_belief(joint: Joint, belief: Belief, states: Floats) -> None:
    """The agent's present belief over joint states, whichever filter holds it."""
    if joint.factorised:
        multiply_marginals(joint, belief.history[belief.evidence.row], states)
    else:
        copy(states, belief.history[belief.evidence.row])


@inline
def allows(joint: Joint, tables: Tables, state: int, action: int) -> bool:
    """Whether the model lets an action be taken in a state."""
    return bool(len(tables.allows) == 0 or tables.allows[joint.allow_column[state], action] > 0.0)


@kernel
def marginalise(joint: Joint, belief: Floats, marginals: Floats) -> None:
    """Each factor's marginal of a joint belief, end to end, and then a 1."""
    fill(marginals, 0.0)
    for state in range(joint.states):
        for factor in range(joint.marginal_of.shape[1]):
            marginals[joint.marginal_of[state, factor]] += belief[state]
    marginals[len(marginals) - 1] = 1.0


@inline
def predict(joint: Joint, belief: Floats, action: int, predicted: Floats) -> None:
    """predicted(s') = sum_s B(s' | s, action) belief(s)."""
    if joint.full:
        columns = joint.transition[action * joint.states :]
        mix_columns(predicted, belief, columns, joint.actions * joint.states)
        return
    fill(predicted, 0.0)
    for state in range(joint.states):
        if belief[state] > 0.0:
            move = state * joint.actions + action
            for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
                predicted[joint.next_state[i]] += joint.transition[i] * belief[state]
