"""The exact filter over joint states, with smoothing for learning."""

import math
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Struct, inline, kernel, part
from windvane._maths import copy, fill, normalise
from windvane.core import BY_STEP, Builder, Mind, PolicyList
from windvane.core.tables import A, B, credit_row, likelihood
from windvane.inference.base import RULED_OUT_SURPRISE, Inference
from windvane.inference.exact.joint import (
    Joint,
    build_joint,
    marginalise,
    multiply_marginals,
    predict,
)
from windvane.inference.exact.prediction import build_joint_lanes, expand


@dataclass(frozen=True)
class Exact(Inference):
    """Bayes' rule on the joint states of all factors.

        q_t(s)  ~  prod_m A_m(o_m | s) sum_s' B(s | s', u) q_{t-1}(s')

    Learning uses the smoothed marginals and pairwise posteriors of the forward-backward
    algorithm. If the model rules out what is seen, the belief follows the likelihood alone, and
    smoothing restarts there.
    """

    kind = "exact"

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        joint = builder.shared(build_joint)
        builder.hold_beliefs(joint.states)
        predicted, later, earlier = np.zeros((3, joint.states))
        own = _Filter(joint=joint, predicted=predicted, later=later, earlier=earlier)
        mind = builder.mind
        mind.infer, mind.summarise = _infer.bind(own), _summarise.bind(own)
        if mind.credits:
            mind.credit = _credit.bind(own)
        if policies is not None:
            builder.expand = expand.bind(builder.shared(build_joint_lanes))


class _Filter(Struct):
    joint: Joint
    predicted: Floats
    later: Floats  # smoothed beliefs about two neighbouring steps
    earlier: Floats


@inline
def _likelihood(joint: Joint, mind: Mind, state: int) -> float:
    product = 1.0
    for modality in range(mind.outcomes.shape[1]):
        outcome = mind.outcomes[mind.row, modality]
        if outcome >= 0:
            product *= likelihood(mind.tables, joint.A_column[state, modality], outcome)
    return product


@part
def _infer(own: _Filter, mind: Mind) -> None:
    joint, row, predicted = own.joint, mind.row, own.predicted
    belief = mind.beliefs[row]
    if mind.step == 0:
        multiply_marginals(joint, mind.initial, predicted)
    else:
        predict(joint, mind.beliefs[row - 1], mind.actions[row - 1], predicted)
    evidence = 0.0
    for state in range(joint.states):
        weight = predicted[state]
        if weight > 0.0:
            weight *= _likelihood(joint, mind, state)
            evidence += weight
        belief[state] = weight
    mind.restarted[row] = evidence == 0.0
    if evidence == 0.0:
        _trust_senses(own, mind)
    elif evidence == 1.0:
        mind.surprise = 0.0
    else:
        mind.surprise = -math.log(evidence) if mind.wants_surprise else 0.0
        for state in range(joint.states):
            if belief[state] > 0.0:
                belief[state] /= evidence
    if len(mind.situation) and not 0 < mind.moves == mind.step:  # no choice follows the last step
        fill(mind.situation, 0.0)
        for state in range(joint.states):
            if belief[state] > 0.0:
                mind.situation[joint.E_column[state]] += belief[state]


@kernel
def _trust_senses(own: _Filter, mind: Mind) -> None:
    belief = mind.beliefs[mind.row]
    for state in range(len(belief)):
        belief[state] = _likelihood(own.joint, mind, state)
    if normalise(belief) == 0.0:  # no state explains it either, which leaves the prediction
        copy(belief, own.predicted)
    mind.surprise = RULED_OUT_SURPRISE


@part
def _summarise(own: _Filter, mind: Mind) -> None:
    marginalise(own.joint, mind.beliefs[mind.row], mind.marginals)


@part
def _credit(own: _Filter, mind: Mind) -> None:
    """Walk back through the history, or through its last move, adding up expected counts."""
    later, earlier = own.later, own.earlier
    copy(later, mind.beliefs[mind.row])
    for row in range(mind.row, 0, -1):
        _credit_outcomes(own.joint, mind, row, later)
        if mind.restarted[row]:
            copy(earlier, mind.beliefs[row - 1])
            _credit_leap(own.joint, mind, row, earlier, later)
        else:
            _smooth(own, mind, row, earlier, later)
        if mind.moment == BY_STEP:
            return
        later, earlier = earlier, later
    if not mind.wrapped:
        _credit_outcomes(own.joint, mind, 0, later)
        if mind.wants_first_marginals:
            marginalise(own.joint, later, mind.first_marginals)


@inline
def _credit_outcomes(joint: Joint, mind: Mind, row: int, belief: Floats) -> None:
    tables = mind.tables
    for modality in range(mind.outcomes.shape[1]):
        outcome = mind.outcomes[row, modality]
        if outcome >= 0 and tables.learns[tables.first[A] + modality] == mind.moment:
            for state in range(joint.states):
                if belief[state] > 0.0:
                    credit_row(tables, joint.A_column[state, modality], outcome, belief[state])


@inline
def _smooth(own: _Filter, mind: Mind, row: int, earlier: Floats, later: Floats) -> None:
    """P(s, s' | all outcomes) = q(s) B(s' | s, u) / predicted(s') * P(s' | all outcomes)."""
    joint, tables, predicted = own.joint, mind.tables, own.predicted
    filtered, action = mind.beliefs[row - 1], mind.actions[row - 1]
    predict(joint, filtered, action, predicted)
    for state in range(joint.states):
        mass = 0.0
        if filtered[state] > 0.0:
            move = state * joint.actions + action
            for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
                following = joint.next_state[i]
                if later[following] > 0.0 and predicted[following] > 0.0:
                    pair = filtered[state] * joint.transition[i] / predicted[following]
                    pair *= later[following]
                    mass += pair
                    for factor in range(joint.transition_entries.shape[1]):
                        if tables.learns[tables.first[B] + factor] == mind.moment:
                            slot = tables.slot[joint.transition_entries[i, factor]]
                            tables.experience[slot] += pair
        earlier[state] = mass


@kernel
def _credit_leap(joint: Joint, mind: Mind, row: int, earlier: Floats, later: Floats) -> None:
    """Credit a move that the model ruled out, by the product of the beliefs on its two sides."""
    tables = mind.tables
    marginalise(joint, later, mind.marginals)
    for factor in range(joint.B_column.shape[1]):
        if tables.learns[tables.first[B] + factor] != mind.moment:
            continue
        marginal = mind.marginals[tables.marginal_start[factor] : tables.marginal_start[factor + 1]]
        for following in range(len(marginal)):
            if marginal[following] > 0.0:
                for state in range(joint.states):
                    column = joint.B_column[state * joint.actions + mind.actions[row - 1], factor]
                    if earlier[state] > 0.0:
                        credit_row(tables, column, following, earlier[state] * marginal[following])
