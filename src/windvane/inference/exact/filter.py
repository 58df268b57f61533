"""The exact filter over joint states, with smoothing for learning."""

import math
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Read, Struct, in_lockstep, inline, kernel, part
from windvane._jit.lanes import any_nonzero
from windvane._maths import copy, divide, dot, normalise
from windvane.core import BY_STEP, Belief, Builder, Learning, PolicyList
from windvane.core.outcomes import credit_outcome, credit_row, outcome_likelihood, teaches
from windvane.core.tables import B
from windvane.inference.base import RULED_OUT_SURPRISE, Inference
from windvane.inference.exact.joint import (
    Joint,
    build_joint,
    marginalise,
    multiply_marginals,
    predict,
)
from windvane.inference.exact.prediction import build_joint_lanes, predict_bundle

_HEADROOM = 2.0**60  # keeps a ratio finite where a prediction is subnormal


@dataclass(frozen=True)
class Exact(Inference):
    """Bayes' rule on the joint states of all factors.

        q_t(s)  ~  prod_m A_m(o_m | s) sum_s' B(s | s', u) q_{t-1}(s')

    Learning uses the smoothed marginals and pairwise posteriors of the forward-backward
    algorithm. If the model rules out what is seen, the belief follows the likelihood alone, and
    smoothing restarts there.
    """

    kind = "exact"
    _iterates = False

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        joint = builder.shared(build_joint)
        builder.hold_beliefs(joint.states, factorised=False)
        predicted, later, earlier = np.zeros((3, joint.states))
        filtering = _Filter(
            joint=joint, belief=builder.belief, predicted=predicted, later=later, earlier=earlier
        )
        builder.infer, builder.summarise = _infer.bind(filtering), _summarise.bind(filtering)
        builder.smooth = lambda: _smooth.bind(filtering)
        if policies is not None:
            builder.predict = predict_bundle.bind(builder.shared(build_joint_lanes))


class _Filter(Struct):
    joint: Read[Joint]
    belief: Belief
    predicted: Floats
    later: Floats  # smoothed beliefs about two neighbouring steps
    earlier: Floats


@inline
def _likelihood(joint: Joint, belief: Belief, state: int) -> float:
    product = belief.evidence.coupling[state] if len(belief.evidence.coupling) else 1.0
    for modality in range(joint.A_column.shape[1]):
        column = joint.A_column[state, modality]
        product *= outcome_likelihood(belief.tables, belief.evidence, modality, column, 0.0)
    return product


@in_lockstep
@part
def _infer(filtering: _Filter, belief: Belief) -> None:
    joint, evidence, predicted = filtering.joint, belief.evidence, filtering.predicted
    row = evidence.row
    posterior = belief.history[row]
    if evidence.step == 0:
        multiply_marginals(joint, evidence.prior, predicted)
        for state in range(len(evidence.prior_coupling)):
            predicted[state] *= evidence.prior_coupling[state]
    else:
        predict(joint, belief.history[row - 1], evidence.actions[row - 1], predicted)
    mass = 0.0
    for state in range(joint.states):
        weight = predicted[state]
        if weight > 0.0:
            weight *= _likelihood(joint, belief, state)
            mass += weight
        posterior[state] = weight
    belief.restarted[row] = mass == 0.0
    if mass == 0.0:
        _trust_senses(filtering, belief)
    elif not any_nonzero(mass - 1.0):
        belief.surprise = 0.0
    else:
        belief.surprise = -math.log(mass) if evidence.wants_surprise else 0.0
        divide(posterior, mass)
    belief.free_energy = belief.surprise


@kernel
def _trust_senses(filtering: _Filter, belief: Belief) -> None:
    posterior = belief.history[belief.evidence.row]
    for state in range(len(posterior)):
        posterior[state] = _likelihood(filtering.joint, belief, state)
    if normalise(posterior) == 0.0:  # no state explains it either, which leaves the prediction
        copy(posterior, filtering.predicted)
    belief.surprise = RULED_OUT_SURPRISE


@in_lockstep
@part
def _summarise(filtering: _Filter, belief: Belief) -> None:
    marginalise(filtering.joint, belief.history[belief.evidence.row], belief.marginals)


@in_lockstep
@part
def _smooth(filtering: _Filter, learning: Learning) -> None:
    """Walk back through the history, or through its last move, adding up expected counts."""
    belief, evidence, later, earlier = (
        filtering.belief,
        learning.evidence,
        filtering.later,
        filtering.earlier,
    )
    copy(later, belief.history[evidence.row])
    for row in range(evidence.row, -1, -1):
        if len(belief.smoothed):
            marginalise(filtering.joint, later, belief.smoothed[row])
        if row > 0 or not evidence.wrapped:
            _credit_outcomes(filtering.joint, learning, row, later)
        if row == 0:
            break
        if belief.restarted[row]:
            copy(earlier, belief.history[row - 1])
            _credit_leap(filtering, learning, row, earlier, later)
        else:
            _step_back(filtering, learning, row, earlier, later)
        if learning.moment == BY_STEP:
            return
        later, earlier = earlier, later
    if belief.wants_first_marginals and not evidence.wrapped:
        marginalise(filtering.joint, later, belief.first_marginals)
        copy(belief.first, later)


@inline
def _credit_outcomes(joint: Joint, learning: Learning, row: int, states: Floats) -> None:
    for modality in range(joint.A_column.shape[1]):
        for state in range(joint.states if teaches(learning, row, modality) else 0):
            if states[state] > 0.0:
                column = joint.A_column[state, modality]
                credit_outcome(learning, row, modality, column, states[state])


@inline
def _step_back(
    filtering: _Filter, learning: Learning, row: int, earlier: Floats, later: Floats
) -> None:
    """P(s, s' | all outcomes) = q(s) B(s' | s, u) / predicted(s') * P(s' | all outcomes)."""
    joint, tables, predicted = filtering.joint, learning.tables, filtering.predicted
    filtered, action = filtering.belief.history[row - 1], learning.evidence.actions[row - 1]
    predict(joint, filtered, action, predicted)
    ratio = predicted
    for state in range(joint.states):
        possible = later[state] > 0.0 and predicted[state] > 0.0
        ratio[state] = later[state] / _HEADROOM / predicted[state] if possible else 0.0
    for state in range(joint.states):
        earlier[state] = 0.0
        if filtered[state] > 0.0:
            move, weight = state * joint.actions + action, filtered[state] * _HEADROOM
            transitions = range(joint.transition_start[move], joint.transition_start[move + 1])
            mass = 0.0
            if joint.full:
                mass = weight * dot(ratio, joint.transition[transitions.start :])
            else:
                for i in transitions:
                    mass += weight * joint.transition[i] * ratio[joint.next_state[i]]
            earlier[state] = mass
            for factor in range(joint.transition_entries.shape[1]):
                if learning.learns[tables.first[B] + factor] == learning.moment:
                    for i in transitions:
                        pair = weight * joint.transition[i] * ratio[joint.next_state[i]]
                        slot = tables.slot[joint.transition_entries[i, factor]]
                        learning.experience[slot] += pair


@kernel
def _credit_leap(
    filtering: _Filter, learning: Learning, row: int, earlier: Floats, later: Floats
) -> None:
    """Credit a move that the model ruled out, by the product of the beliefs on its two sides."""
    joint, tables, marginals = filtering.joint, learning.tables, filtering.belief.marginals
    action = learning.evidence.actions[row - 1]
    marginalise(joint, later, marginals)
    for factor in range(joint.B_column.shape[1]):
        if learning.learns[tables.first[B] + factor] != learning.moment:
            continue
        marginal = marginals[tables.marginal_start[factor] : tables.marginal_start[factor + 1]]
        for following in range(len(marginal)):
            if marginal[following] > 0.0:
                for state in range(joint.states):
                    column = joint.B_column[state * joint.actions + action, factor]
                    if earlier[state] > 0.0:
                        credit_row(
                            learning, column, following, earlier[state] * marginal[following]
                        )
