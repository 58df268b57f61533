"""Predicting and scoring bundles of joint beliefs, one belief in each lane."""

import numpy as np

from windvane._jit import Floats2, Read, Struct, part
from windvane._jit.lanes import WIDTH, aligned_zeros, entropy_of, load, splat
from windvane.core import Builder, Tables
from windvane.core.prediction import Prediction, add_terms
from windvane.core.tables import A, B
from windvane.inference.bands import Bands, in_bands, multiply, refill
from windvane.inference.exact.joint import Joint, build_joint

_AT_ONCE = 64  # joint outcomes, which may be millions, are scored in runs that stay in the cache


class JointLanes(Struct):
    """The joint model in bands."""

    joint: Joint
    transitions: Bands  # a matrix for each action
    emissions: Bands  # joint outcomes by states: a matrix for each run
    noisy: bool  # whether some state can give several outcomes
    seen: bool  # whether each state always gives an outcome of its own, so that H(o) = H(s)
    chances: Floats2  # [joint outcome of a run, lane]
    scratch: Floats2  # for `entropy_of`


def build_joint_lanes(builder: Builder) -> JointLanes:
    """The agent's joint model in bands, kept up to date. Ask for it through `builder.shared`."""
    joint = builder.shared(build_joint)
    moves = joint.states * joint.actions
    move = np.repeat(np.arange(moves), np.diff(joint.transition_start))
    state, action = np.divmod(move, joint.actions)
    emitter = np.repeat(np.arange(joint.states), np.diff(joint.emission_start))
    heights = np.bincount(np.arange(joint.outcomes) // _AT_ONCE)
    run, outcome = np.divmod(joint.outcome, _AT_ONCE)
    lanes = JointLanes(
        joint=joint,
        transitions=in_bands([joint.states] * joint.actions, action, joint.next_state, state),
        emissions=in_bands(heights, run, outcome, emitter),
        noisy=len(emitter) > joint.states,
        seen=len(emitter) == joint.states == joint.outcomes,
        chances=aligned_zeros(_AT_ONCE, WIDTH),
        scratch=aligned_zeros(2 * max(_AT_ONCE, joint.states), WIDTH),
    )
    builder.on_change.append(_prepare.bind(lanes))
    return lanes


@part
def _prepare(lanes: JointLanes, tables: Read[Tables]) -> None:
    if tables.changed & (1 << B):
        refill(lanes.transitions, lanes.joint.transition)
    if tables.changed & (1 << A):
        refill(lanes.emissions, lanes.joint.emission)


@part
def predict_bundle(lanes: JointLanes, prediction: Prediction) -> None:
    """Predict one move, q'(s') = sum_s B(s' | s, u) q(s), and add its terms to the source's.

    utility          = sum_s q'(s) E[ln C(o) | s]
    ambiguity        = sum_s q'(s) H(o | s)
    information gain = H(o) - ambiguity, on the joint outcome
    novelty          = sum_s q(s) novelty(B[:, s, u]) + sum_s q'(s) novelty(A[:, s])
    """
    joint, states, action = lanes.joint, lanes.joint.states, prediction.action
    before, after = (
        prediction.beliefs[prediction.source],
        prediction.beliefs[prediction.belief_target],
    )
    preferences = joint.utility[min(prediction.time, len(joint.utility) - 1)]
    entropy, utility, ambiguity, novelty = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    multiply(lanes.transitions, action, before, after)
    if prediction.information_gain != 0.0 and lanes.seen:
        entropy = entropy_of(after, states, lanes.scratch)
    elif prediction.information_gain != 0.0:
        for run in range(len(lanes.emissions.height)):
            multiply(lanes.emissions, run, after, lanes.chances)
            entropy += entropy_of(lanes.chances, lanes.emissions.height[run], lanes.scratch)
    for state in range(states):
        utility += preferences[state] * load(after, state)
    for state in range(states * (prediction.novelty != 0.0)):
        novelty += joint.move_novelty[state * joint.actions + action] * load(before, state)
    for state in range(states * lanes.noisy):
        ambiguity += joint.ambiguity[state] * load(after, state)
        novelty += joint.state_novelty[state] * load(after, state)
    add_terms(prediction, utility, entropy, ambiguity, novelty)
