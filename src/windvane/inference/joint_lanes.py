"""Predicting and scoring blocks of joint beliefs, one belief in each lane."""

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Indices, Struct, as_indices, inline, offsets, part
from windvane._jit.lanes import Lanes, any_positive, load, log, splat, store
from windvane.inference.joint import Joint, build_joint
from windvane.mind import Block, Blueprint, Mind, add_terms
from windvane.mind.tables import A, B


class Rows(Struct):
    """A sparse matrix by rows, so that each result is summed in registers and stored once."""

    start: Indices  # [row + 1]
    column: Indices  # [entry]
    value: Floats  # [entry]
    source: Indices  # [entry]: its place in the joint model


class JointLanes(Struct):
    """The joint model by rows."""

    joint: Joint
    transitions: Rows  # row: action * states + next state
    emissions: Rows  # row: joint outcome
    noisy: bool  # whether some state can give several outcomes


def build_joint_lanes(blueprint: Blueprint) -> JointLanes:
    """The agent's joint model by rows, kept up to date. Ask for it through `blueprint.shared`."""
    joint = blueprint.shared(build_joint)
    moves = joint.states * joint.actions
    move = np.repeat(np.arange(moves), np.diff(joint.transition_start))
    state, action = np.divmod(move, joint.actions)
    emitter = np.repeat(np.arange(joint.states), np.diff(joint.emission_start))
    lanes = JointLanes(
        joint=joint,
        transitions=_by_rows(action * joint.states + joint.next_state, state, moves),
        emissions=_by_rows(joint.outcome, emitter, joint.outcomes),
        noisy=len(emitter) > joint.states,
    )
    blueprint.on_change(_prepare.bind(lanes))
    return lanes


def _by_rows(row: NDArray[np.integer], column: NDArray[np.integer], rows: int) -> Rows:
    order = np.argsort(row, kind="stable")
    return Rows(
        start=offsets(np.bincount(row, minlength=rows)),
        column=as_indices(column[order]),
        value=np.zeros(len(order)),
        source=as_indices(order),
    )


@inline
def _gather(rows: Rows, values: Floats) -> None:
    for entry in range(len(rows.value)):
        rows.value[entry] = values[rows.source[entry]]


@part
def _prepare(lanes: JointLanes, mind: Mind) -> None:
    if mind.tables.changed & (1 << B):
        _gather(lanes.transitions, lanes.joint.transition)
    if mind.tables.changed & (1 << A):
        _gather(lanes.emissions, lanes.joint.emission)


@inline
def _times(rows: Rows, first: int, end: int, beliefs: Floats2) -> Lanes:
    """One row times the beliefs, in two sums so that each addition need not wait for the last."""
    even, odd = splat(0.0), splat(0.0)
    while first + 1 < end:
        even += rows.value[first] * load(beliefs, rows.column[first])
        odd += rows.value[first + 1] * load(beliefs, rows.column[first + 1])
        first += 2
    if first < end:
        even += rows.value[first] * load(beliefs, rows.column[first])
    return even + odd


@inline
def score(lanes: JointLanes, block: Block, beliefs: Floats2, novelty: Lanes) -> None:
    """Add the terms of beliefs `[state, lane]` about one time to those of the block's source.

    utility          = sum_s q(s) E[ln C(o) | s]
    ambiguity        = sum_s q(s) H(o | s)
    information gain = H(o) - ambiguity, on the joint outcome
    novelty          = that of the move, given, + sum_s q(s) novelty(A[:, s])
    """
    joint, emissions = lanes.joint, lanes.emissions
    preferences = joint.utility[min(block.time, len(joint.utility) - 1)]
    utility, ambiguity, entropy = splat(0.0), splat(0.0), splat(0.0)
    for state in range(joint.states):
        utility += preferences[state] * load(beliefs, state)
    for state in range(joint.states * lanes.noisy):
        ambiguity += joint.ambiguity[state] * load(beliefs, state)
        novelty += joint.state_novelty[state] * load(beliefs, state)
    if block.information_gain != 0.0:
        for outcome in range(joint.outcomes):
            chance = _times(
                emissions, emissions.start[outcome], emissions.start[outcome + 1], beliefs
            )
            if any_positive(chance):
                entropy -= chance * log(chance)
    add_terms(block, utility, entropy, ambiguity, novelty)


@part
def expand(lanes: JointLanes, block: Block) -> None:
    """Predict one move, q'(s') = sum_s B(s' | s, u) q(s), and score it."""
    joint, transitions = lanes.joint, lanes.transitions
    before, after = block.beliefs[block.source], block.beliefs[block.belief_target]
    states = joint.states
    start = transitions.start[block.action * states :]
    for state in range(states):
        store(after, state, _times(transitions, start[state], start[state + 1], before))
    novelty = splat(0.0)
    if block.novelty != 0.0:
        for state in range(states):
            move = state * joint.actions + block.action
            novelty += joint.move_novelty[move] * load(before, state)
    score(lanes, block, after, novelty)
