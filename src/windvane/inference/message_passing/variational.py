"""The variational scheme of Pancham (2021), equations 2.17 to 2.33."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np

from windvane._jit import Bytes, Floats, Read, Struct, inline, kernel, part
from windvane._jit.lanes import WIDTH, splat, store
from windvane._maths import fill, softmax
from windvane._settings import POSITIVE, Range, count, flag, one_of, setting
from windvane.core import (
    AMBIGUITY,
    BY_TRIAL,
    INFORMATION,
    NEVER,
    NOVELTY,
    UTILITY,
    Belief,
    Builder,
    Decision,
    Evidence,
    Learning,
    PolicyList,
    Tables,
    at_step,
    precision_at,
)
from windvane.core.choice import pool, pool_committed
from windvane.core.tables import B
from windvane.inference.base import Inference
from windvane.inference.mean_field.filter import MeanField, build_filter, smooth_chains
from windvane.inference.mean_field.marginals import columns_under, score_outcomes
from windvane.inference.message_passing.descent import (
    Descent,
    build_descent,
    descend,
    prepare_transitions,
    take_evidence,
)
from windvane.inference.message_passing.outputs import credit_habits, credit_states, list_options
from windvane.inference.message_passing.paths import (
    Paths,
    action_at,
    average_beliefs,
    begin_step,
    build_paths,
    enqueue,
    find_horizon,
    follow_policies,
    keep_beliefs,
    keep_costs,
    listed_policies,
    load_batch,
    weigh_policies,
)
from windvane.model import Model

if TYPE_CHECKING:
    from windvane.planning.base import Planner

_BISECTIONS = 40  # narrow a doubling of beta to a relative 1e-12


@dataclass(frozen=True)
class Variational(Inference):
    """Variational message passing, with a belief per policy and time (Pancham 2021, 2.6).

        s_t = softmax(A' o_t + B_{t-1} s_{t-1} + B_t' s_{t+1})                      (2.20)
        pi = softmax(ln E - F - gamma G),   1 / gamma = 1 / precision + (pi - pi_0) . G

    A, B and D stand for expected logs, psi(a) - psi(sum a), and pi_0 is pi without F. Beliefs
    follow gradient descent, afresh at each step. Times and factors are taken as independent,
    which makes beliefs overconfident: an uncertain path tends to collapse onto its likeliest one.

    With the planner's `commit`, as in the thesis, a policy is drawn from pi_0 at the start, and pi
    is inferred at the end with the same G; in between, beliefs are the mean-field filter's.
    Otherwise G covers the moves to come, and each action is drawn from pi.

    Args:
        credit: "actions" knows the actions taken, and credits those. "policies", as in the thesis,
            infers from the outcomes which policy was followed, and credits each one's actions by
            pi (2.30), so it cannot tell apart actions whose outcomes look alike. They agree for a
            planner that replans, whose policies all start with the moves made.
        update_precision: Whether gamma follows the evidence.
        start: Where the descent starts: on each policy's "likeliest" path, or "flat".
        step_size: The share of its error by which a log belief moves in a sweep.
        sweeps: The most in one step. Steps that need more are counted in the column `unsettled`.
        tolerance: Stop once every probability satisfies 2.20 to within this.
    """

    kind = "variational"
    _passes_messages = True
    _: KW_ONLY
    credit: str = setting("actions", one_of("policies", "actions"), kw_only=True)
    update_precision: bool = setting(True, flag, kw_only=True)
    start: str = setting("likeliest", one_of("likeliest", "flat"), kw_only=True)
    step_size: float = setting(0.25, Range(0, 1, above=True), kw_only=True)
    sweeps: int = setting(4096, count(1, 1_000_000), kw_only=True)
    tolerance: float = setting(1e-6, POSITIVE, kw_only=True)

    def _policies_of(self, planner: "Planner", model: Model) -> PolicyList:
        return listed_policies(planner, model, "Variational")

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        assert policies is not None
        filter = build_filter(builder, MeanField())
        paths = build_paths(builder, policies, filter, "Variational")
        paths.knows_actions |= self.credit == "actions"
        descent = build_descent(builder, paths, filter)
        descent.sweeps, descent.starts_flat = self.sweeps, self.start == "flat"
        descent.step_size, descent.tolerance = self.step_size, self.tolerance
        scheme = _Scheme(
            paths=paths,
            descent=descent,
            commit=policies.commit,
            update_precision=self.update_precision,
            agrees=np.ones(len(paths.live), np.uint8),
            first_weight=np.zeros(len(paths.live)),
        )
        builder.scheme = scheme
        builder.passing |= {
            "inference.agrees": scheme.agrees,
            "inference.commitment": scheme.first_weight,
        }
        builder.on_change.append(_prepare.bind(paths))
        builder.infer, builder.plan = _infer.bind(scheme), _plan.bind(scheme)
        builder.smooth = lambda: _smooth.bind(scheme)
        if policies.replan and builder.learns_policy_habits:
            builder.after_action.append(_reinforce.bind(paths))


class _Scheme(Struct):
    paths: Paths
    descent: Descent
    commit: bool
    update_precision: bool
    agrees: Bytes  # [policy]: with the moves made
    first_weight: Floats  # [policy]: ln pi_0 at the start, from which a commitment is drawn


@part
def _prepare(paths: Paths, tables: Read[Tables]) -> None:
    if tables.changed & (1 << B):
        prepare_transitions(paths, tables)


@inline
def _note_action(scheme: _Scheme, evidence: Evidence) -> None:
    """Mark the policies that took the last move. If none did, as in some records, none is lost."""
    paths, move = scheme.paths, evidence.row - 1
    taken = False
    for policy in range(len(scheme.agrees)):
        taken |= scheme.agrees[policy] and paths.policies[policy, move] == evidence.actions[move]
    for policy in range(len(scheme.agrees) if taken else 0):
        scheme.agrees[policy] &= paths.policies[policy, move] == evidence.actions[move]
        if paths.knows_actions:
            paths.live[policy] = scheme.agrees[policy]


@inline
def _transition_novelty(paths: Paths, belief: Belief, lane: int) -> float:
    tables, novelty = belief.tables, 0.0
    for move in range(belief.evidence.row, paths.last):
        action = action_at(paths, belief.evidence, paths.batch[lane], move)
        for factor in range(len(tables.action_count)):
            following = paths.lanes[move + 1, tables.marginal_start[factor] :]
            for column in columns_under(tables, factor, action):
                weight = paths.lanes[move, tables.parents[column, 0], lane]
                for entry in range(tables.start[column], tables.start[column + 1]):
                    novelty += weight * tables.gain[entry] * following[tables.row[entry], lane]
    return novelty


@kernel
def _score_batch(paths: Paths, belief: Belief) -> None:
    """Equation 2.17, over the times to come."""
    curious, novel = belief.parameters.information_gain != 0.0, belief.parameters.novelty != 0.0
    utility, entropy, ambiguity, novelty = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for time in range(belief.evidence.row + 1, paths.last + 1):
        now = score_outcomes(
            paths.senses, paths.modalities, paths.lanes[time], paths.chances, time, curious, novel
        )
        utility, entropy = utility + now[0], entropy + now[1]
        ambiguity, novelty = ambiguity + now[2], novelty + now[3]
    store(paths.terms, UTILITY, utility)
    store(paths.terms, INFORMATION, belief.parameters.information_gain * (entropy - ambiguity))
    store(paths.terms, NOVELTY, belief.parameters.novelty * novelty)
    store(paths.terms, AMBIGUITY, belief.parameters.information_gain * ambiguity)
    for lane in range(WIDTH if novel else 0):
        paths.terms[NOVELTY, lane] += belief.parameters.novelty * _transition_novelty(
            paths, belief, lane
        )


@kernel
def _solve_precision(paths: Paths, belief: Belief, precision: float) -> float:
    """A root of beta = beta_0 + (pi - pi_0) . G (2.25), searched for outwards from beta_0.

    The right side is beta_0 at beta = 0 and is bounded, so there is always a positive root.
    Bisection finds it where the thesis's gradient steps (2.26) could overshoot zero.
    """
    prior = near = far = 1.0 / precision
    excess = weigh_policies(paths, belief, precision)
    if abs(excess) <= 1e-13 * prior:
        return precision
    rising = excess > 0.0
    while 0.0 < far < math.inf and (excess > 0.0) == rising:
        near, far = far, far * (2.0 if rising else 0.5)
        excess = prior + weigh_policies(paths, belief, 1.0 / far) - far
    for _ in range(_BISECTIONS):
        middle = 0.5 * (near + far)
        if (prior + weigh_policies(paths, belief, 1.0 / middle) > middle) == rising:
            near = middle
        else:
            far = middle
    return 2.0 / (near + far)


@kernel
def _infer_policies(scheme: _Scheme, belief: Belief) -> None:
    paths = scheme.paths
    planned_at = 0 if scheme.commit else belief.evidence.row
    take_evidence(scheme.descent, belief)
    waiting, settled = enqueue(paths, 1), True
    for first in range(0, waiting, WIDTH):
        load_batch(paths, first, waiting)
        follow_policies(paths, belief)
        settled &= descend(scheme.descent, belief)
        keep_beliefs(paths, paths.beliefs)
        if planned_at == belief.evidence.row:
            _score_batch(paths, belief)
            keep_costs(paths)
    belief.trial_unsettled += not settled
    precision = precision_at(belief.parameters, planned_at)
    for policy in range(len(paths.live)):
        habit = belief.tables.log_habit[policy] if len(belief.tables.log_habit) else 0.0
        habit *= at_step(belief.parameters.habit_weight, planned_at)
        paths.log_prior[policy] = habit if paths.live[policy] else -math.inf
        if belief.evidence.row == 0:
            scheme.first_weight[policy] = habit - precision * paths.cost[policy]
    if (
        scheme.update_precision
        and precision > 0.0
        and not (scheme.commit and belief.evidence.row == 0)
    ):
        precision = _solve_precision(paths, belief, precision)
    paths.precision = precision
    weigh_policies(paths, belief, precision)
    average_beliefs(paths, belief)


@part
def _infer(scheme: _Scheme, belief: Belief) -> None:
    paths = scheme.paths
    begin_step(paths, belief)
    if belief.evidence.row == 0:
        fill(scheme.agrees, 1)
    elif not paths.replan:
        _note_action(scheme, belief.evidence)
    if not (scheme.commit and 0 < belief.evidence.row < paths.last):
        _infer_policies(scheme, belief)


@part
def _plan(scheme: _Scheme, decision: Decision) -> None:
    paths = scheme.paths
    weights = scheme.first_weight if scheme.commit else paths.log_posterior
    list_options(paths, decision, weights, scheme.agrees)
    if scheme.commit:
        pool_committed(decision)
    else:
        pool(decision, paths.expected)


@part
def _smooth(scheme: _Scheme, learning: Learning) -> None:
    paths, row = scheme.paths, learning.evidence.row
    if paths.inferred != row:  # in the middle of a commitment, where beliefs are the filter's
        if learning.moment == NEVER:
            smooth_chains(scheme.descent.filter)
            return
        find_horizon(paths, learning.evidence)
        _infer_policies(scheme, paths.belief)
    credit_states(paths, learning, True)
    if learning.moment == BY_TRIAL and not paths.replan:
        credit_habits(learning, paths.posterior[row])


@part
def _reinforce(paths: Paths, learning: Learning) -> None:
    """e += q(pi | the action taken), for policies that start afresh at every step."""
    decision, evidence, taken = learning.decision, learning.evidence, False
    shares = paths.expected[: decision.options]
    for policy in range(decision.options):
        takes = decision.option_action[policy] == evidence.action
        shares[policy] = max(decision.log_weight[policy], -1e300) if takes else -math.inf
        taken |= takes
    if taken and evidence.learn:
        softmax(shares)
        credit_habits(learning, shares)
