"""What the beliefs of all policies give the rest of the step: options, and experience."""

import math

from windvane._jit import Bytes, Floats, inline, kernel
from windvane._maths import copy
from windvane.core import BY_STEP, TERMS, Decision, Learning
from windvane.core.availability import keep_likeliest, weigh_allowed
from windvane.core.tables import E, first_entry
from windvane.inference.mean_field.marginals import credit_move, credit_outcomes
from windvane.inference.message_passing.paths import Paths, action_at, find_horizon


@inline
def _stays_allowed(paths: Paths, decision: Decision, policy: int) -> bool:
    """Whether the states that a policy expects allow each of its later moves."""
    evidence = decision.evidence
    for move in range(evidence.row + 1, paths.last if len(decision.tables.allows) else 0):
        weigh_allowed(decision, paths.beliefs[policy, move], paths.allowed)
        keep_likeliest(paths.allowed)
        if not paths.allowed[action_at(paths, evidence, policy, move)]:
            return False
    return True


@inline
def list_options(paths: Paths, decision: Decision, log_weights: Floats, eligible: Bytes) -> None:
    """Fill the options from which the action is pooled."""
    evidence = decision.evidence
    find_horizon(paths, evidence)
    decision.options = len(paths.live)
    for policy in range(decision.options):
        decision.option_action[policy] = action_at(paths, evidence, policy, evidence.row)
        scored = eligible[policy] > 0 and _stays_allowed(paths, decision, policy)
        decision.cost[policy] = paths.cost[policy] if scored else math.inf
        decision.log_weight[policy] = log_weights[policy] if scored else -math.inf
        for term in range(TERMS):
            decision.terms[term, policy] = paths.policy_terms[term, policy]


@kernel
def credit_states(paths: Paths, learning: Learning, in_hindsight: bool) -> None:
    """Credit A and D by the averaged beliefs, and B by each policy's own beliefs and actions.

    A move is shared out by the latest posterior if `in_hindsight`, or else by that of its time.
    """
    evidence, belief = learning.evidence, paths.belief
    for time in range(evidence.row if learning.moment == BY_STEP else 0, evidence.row + 1):
        if len(belief.smoothed):
            copy(belief.smoothed[time], paths.average[time])
        credit_outcomes(learning, time, paths.average[time])
        shares = paths.posterior[evidence.row if in_hindsight else time]
        for policy in range(len(paths.live) if time else 0):
            if shares[policy] > 0.0:
                action, held = action_at(paths, evidence, policy, time - 1), paths.beliefs[policy]
                credit_move(learning, action, held[time - 1], held[time], shares[policy])
    copy(belief.first_marginals, paths.average[0])


@kernel
def credit_habits(learning: Learning, shares: Floats) -> None:
    """e += shares, if the agent has habits over policies."""
    tables = learning.tables
    for policy in range(len(tables.log_habit)):
        entry = first_entry(tables, tables.first[E], 0) + policy
        learning.experience[tables.slot[entry]] += shares[policy]
