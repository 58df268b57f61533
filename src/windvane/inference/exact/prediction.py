"""Predicting and scoring bundles of joint beliefs, one belief in each lane."""

import numpy as np

from windvane._jit import Floats2, Read, Struct, inline, part
from windvane._jit.lanes import WIDTH, Lanes, aligned_zeros, entropy_of, load, splat
from windvane.core import Builder, Tables
from windvane.core.prediction import Prediction, add_terms, from_lane, next_run, take_lanes, targets
from windvane.core.tables import A, B, once_per_model
from windvane.inference.bands import (
    BAND,
    Bands,
    empty_like,
    in_bands,
    multiply,
    multiply_across,
    refill,
)
from windvane.inference.exact.joint import Joint, build_joint

_AT_ONCE = 64  # joint outcomes, which may be millions, are scored in runs that stay in the cache


class JointLanes(Struct):
    """The joint model in bands."""

    joint: Joint
    transitions: Bands  # a matrix for each action
    across: Bands  # or empty: a matrix for each four actions, in which a band is one next state
    moved: Floats2  # [state, lane]
    emissions: Bands  # joint outcomes by states: a matrix for each run
    noisy: bool  # whether some state can give several outcomes
    seen: bool  # whether each state always gives an outcome of its own, so that H(o) = H(s)
    chances: Floats2  # [joint outcome of a run, lane]
    scratch: Floats2  # for `entropy_of`


def build_joint_lanes(builder: Builder) -> JointLanes:
    """The agent's joint model in bands, kept up to date. Ask for it through `builder.shared`."""
    joint = builder.shared(build_joint)
    policies, wide = builder.policies, False
    if policies and policies.complete and not policies.skips:
        wide = len(policies.actions) // joint.actions > WIDTH // 2
    layout = once_per_model(builder.model, (_layout, wide), lambda: _layout(joint, wide))
    transitions, across, emissions = map(empty_like, layout)
    lanes = JointLanes(
        joint=joint,
        transitions=transitions,
        across=across,
        moved=aligned_zeros(joint.states, WIDTH),
        emissions=emissions,
        noisy=len(joint.outcome) > joint.states,
        seen=len(joint.outcome) == joint.states == joint.outcomes,
        chances=aligned_zeros(_AT_ONCE, WIDTH),
        scratch=aligned_zeros(2 * max(_AT_ONCE, joint.states), WIDTH),
    )
    builder.on_change.append(_prepare.bind(lanes))
    return lanes


def _layout(joint: Joint, wide: bool) -> tuple[Bands, Bands, Bands]:
    """The transitions, the same across actions, and the emissions.

    In a `wide` tree, full bundles of beliefs take every action. Bands across actions then leave
    fewer strips, if a state is reached from much the same states whatever the action.
    """
    move = np.repeat(np.arange(joint.states * joint.actions), np.diff(joint.transition_start))
    state, action = np.divmod(move, joint.actions)
    transitions = in_bands([joint.states] * joint.actions, action, joint.next_state, state)
    across = transitions
    if wide and not joint.full:
        heights = [joint.states * BAND] * -(-joint.actions // BAND)
        across = in_bands(heights, action // BAND, joint.next_state * BAND + action % BAND, state)
    if len(across.column) >= len(transitions.column):
        across = in_bands([], *np.zeros((3, 0), int))
    emitter = np.repeat(np.arange(joint.states), np.diff(joint.emission_start))
    run, outcome = np.divmod(joint.outcome, _AT_ONCE)
    heights = np.bincount(np.arange(joint.outcomes) // _AT_ONCE).tolist()
    return transitions, across, in_bands(heights, run, outcome, emitter)


@part
def _prepare(lanes: JointLanes, tables: Read[Tables]) -> None:
    if tables.changed & (1 << B):
        refill(lanes.transitions, lanes.joint.transition)
        refill(lanes.across, lanes.joint.transition)
    if tables.changed & (1 << A):
        refill(lanes.emissions, lanes.joint.emission)


@inline
def _move(lanes: JointLanes, prediction: Prediction, target: int, after: Floats2) -> None:
    """Fill the beliefs after each lane's action."""
    before, lane = prediction.beliefs[prediction.source], 0
    while lane < WIDTH:
        moved = lanes.moved if lane else after
        multiply(lanes.transitions, prediction.actions[target, lane], before, moved)
        take_lanes(prediction, lane, moved, after)
        lane = next_run(prediction, target, lane)


@inline
def _move_novelty(joint: Joint, prediction: Prediction, target: int) -> Lanes:
    before, novelty, lane = prediction.beliefs[prediction.source], splat(0.0), 0
    while lane < WIDTH:
        action, gain = prediction.actions[target, lane], splat(0.0)
        for state in range(joint.states):
            gain += joint.move_novelty[state * joint.actions + action] * load(before, state)
        novelty = from_lane(prediction, lane, gain, novelty)
        lane = next_run(prediction, target, lane)
    return novelty


@part
def predict_bundle(lanes: JointLanes, prediction: Prediction) -> None:
    """Predict one move, q'(s') = sum_s B(s' | s, u) q(s), and add its terms to the source's.

    utility          = sum_s q'(s) E[ln C(o) | s]
    ambiguity        = sum_s q'(s) H(o | s)
    information gain = H(o) - ambiguity, on the joint outcome
    novelty          = sum_s q(s) novelty(B[:, s, u]) + sum_s q'(s) novelty(A[:, s])
    """
    joint, states, first = lanes.joint, lanes.joint.states, prediction.first_target
    preferences = joint.utility[min(prediction.time, len(joint.utility) - 1)]
    curious = prediction.information_gain != 0.0
    # In a complete tree, several full bundles take a band of actions, in order.
    whole_bundles = prediction.run_length == WIDTH and len(targets(prediction)) > 1
    across = whole_bundles and len(lanes.across.column) > 0
    if across:
        before, matrix = prediction.beliefs[prediction.source], prediction.actions[first, 0] // BAND
        multiply_across(
            lanes.across, matrix, before, prediction.beliefs[first + prediction.belief_shift :]
        )
    for target in targets(prediction):
        entropy, utility, ambiguity, novelty = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        after = prediction.beliefs[target + prediction.belief_shift]
        if not across:
            _move(lanes, prediction, target, after)
        if prediction.novelty != 0.0:
            novelty = _move_novelty(joint, prediction, target)
        for state in range(states):
            utility += preferences[state] * load(after, state)
        if curious and lanes.seen:
            entropy = entropy_of(after, states, lanes.scratch)
        elif curious:
            for run in range(len(lanes.emissions.height)):
                multiply(lanes.emissions, run, after, lanes.chances)
                entropy += entropy_of(lanes.chances, lanes.emissions.height[run], lanes.scratch)
        for state in range(states * lanes.noisy):
            ambiguity += joint.ambiguity[state] * load(after, state)
            novelty += joint.state_novelty[state] * load(after, state)
        add_terms(prediction, target, utility, entropy, ambiguity, novelty)
