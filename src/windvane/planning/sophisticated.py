"""Sophisticated inference: a search over beliefs that branches on what might be seen."""

import math
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Struct, inline, kernel, part
from windvane._maths import copy, fill, peak, softmax
from windvane._settings import FRACTION, count, flag, setting
from windvane.core import (
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Builder,
    Decision,
    PolicyList,
    at_step,
    moves_left,
    precision_at,
)
from windvane.core.choice import TIE, is_barred, weigh_actions
from windvane.inference.exact.joint import build_joint, read_belief
from windvane.planning.base import Planner, plan_over_actions
from windvane.planning.belief_graph import (
    Graph,
    branch,
    build_graph,
    find_allowed,
    plant,
    score_move,
)


@dataclass(frozen=True)
class Sophisticated(Planner):
    """Plan on what would be believed after each outcome (Friston and colleagues, 2021).

        Q_h(q, u) = g(q, u) + sum_o P(o | q, u) V_{h-1}(q given u and o)
        V_h(q) = min_u Q_h(q, u),   V_0 = 0

    g is the expected free energy of one move from the belief q, and G(u) = Q_h(q, u). A belief that
    is reached in several ways is expanded once. The options of its plans are the next actions.

    Args:
        horizon: Moves to look ahead.
        soft: Expect later moves to be drawn from softmax(w ln E - gamma Q), as in `Backward`.
        prune_actions: Past the first move, drop an action whose probability, judged by that one
            move, is below this share of the best one's.
        prune_outcomes: Drop outcomes less likely than this, and rescale the others.
        budget: The most beliefs in one search. Where the horizon would need more, the search
            stops at the last depth that fits, counts the step in the column `cut_short`, and warns.
    """

    kind = "sophisticated"
    horizon: int = setting(4, count(1, 10_000))
    soft: bool = setting(False, flag, kw_only=True)
    prune_actions: float = setting(0.0, FRACTION, kw_only=True)
    prune_outcomes: float = setting(0.0, FRACTION, kw_only=True)
    budget: int = setting(20_000, count(1, 10_000_000), kw_only=True)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        joint = builder.shared(build_joint)
        belief, scratch = np.zeros((2, joint.states))
        search = _Search(
            graph=build_graph(joint, self.budget),
            horizon=self.horizon,
            soft=self.soft,
            level_end=np.zeros(self.horizon, np.int64),
            values=np.zeros((2, self.budget, TERMS)),
            options=np.zeros((joint.actions, TERMS)),
            shares=np.zeros(joint.actions),
            allowed=np.ones(joint.actions),
            belief=belief,
            scratch=scratch,
        )
        builder.tune("planner", search, self)
        builder.diagnostics["cut_short"] = builder.decision.view("trial_cut_short")
        plan_over_actions(builder, _plan.bind(search))


class _Search(Struct):
    graph: Graph
    horizon: int
    soft: bool
    prune_actions: float
    prune_outcomes: float
    level_end: Ints  # [level]: how many nodes lie within so many moves
    values: Floats3  # [moves to go modulo 2, node, term]: V
    options: Floats2  # [action, term]: Q at one node
    shares: Floats  # [action]
    allowed: Floats  # [action]: at one node
    belief: Floats
    scratch: Floats


@inline
def _cost(terms: Floats) -> float:
    return float(-terms[UTILITY] - terms[INFORMATION] - terms[NOVELTY])


@inline
def _log_weight(decision: Decision, log_habit: float, cost: float, time: int) -> float:
    return (
        at_step(decision.parameters.habit_weight, time) * log_habit
        - precision_at(decision.parameters, time) * cost
    )


@kernel
def _expand(search: _Search, decision: Decision, node: int, time: int, grow: bool) -> bool:
    """Score a node's moves and, if `grow`, branch on them. Returns whether it grew."""
    graph, weights = search.graph, search.shares
    if len(decision.tables.allows):
        find_allowed(graph, decision.tables, node, search.allowed)
    for action in range(len(weights)):
        score_move(graph, decision, node, action)
        cost = _cost(graph.terms[node, action])
        weights[action] = _log_weight(decision, graph.log_habit[node, action], cost, time)
        if search.allowed[action] == 0.0 if node else is_barred(decision, action):
            weights[action] = -math.inf
    least = peak(weights) + math.log(search.prune_actions) if node else -math.inf
    for action in range(len(weights)):
        if weights[action] < least - TIE or weights[action] == -math.inf:
            choice = node * len(weights) + action
            graph.log_habit[node, action] = -math.inf  # which marks it as dropped
            graph.branch_start[choice + 1] = graph.branch_start[choice]
        elif grow:
            grow = branch(graph, node, action, search.prune_outcomes, search.scratch)
    return grow


@inline
def _explore(search: _Search, decision: Decision, depth: int) -> int:
    """Find the beliefs level by level, and return the depth that there was room for."""
    first = 0
    for level in range(depth):
        search.level_end[level], grow = search.graph.nodes, level < depth - 1
        for node in range(first, search.level_end[level]):
            grow = _expand(search, decision, node, decision.evidence.step + level, grow)
        if not grow:
            return level + 1
        first = search.level_end[level]
    return depth


@kernel
def _weigh_options(search: _Search, node: int, to_go: int) -> None:
    """Fill Q at a node, with `to_go` moves to follow."""
    graph, later = search.graph, search.values[to_go % 2]
    for action in range(len(search.options)):
        option, choice = search.options[action], node * len(search.options) + action
        copy(option, graph.terms[node, action])
        if to_go:
            for i in range(graph.branch_start[choice], graph.branch_start[choice + 1]):
                for term in range(TERMS):
                    option[term] += graph.chance[i] * later[graph.child[i], term]


@inline
def _back_up(search: _Search, decision: Decision, node: int, time: int, value: Floats) -> None:
    """V from Q. Actions that tie share it, so that its terms do not depend on their order."""
    shares, log_habit = search.shares, search.graph.log_habit[node]
    for action in range(len(shares)):
        cost = _cost(search.options[action])
        shares[action] = (
            _log_weight(decision, log_habit[action], cost, time) if search.soft else -cost
        )
        shares[action] = shares[action] if log_habit[action] > -math.inf else -math.inf
    if not search.soft:
        best = peak(shares)
        for action in range(len(shares)):
            shares[action] = 0.0 if shares[action] > best - TIE else -math.inf
    softmax(shares)
    fill(value, 0.0)
    for action in range(len(shares)):
        for term in range(TERMS):
            value[term] += shares[action] * search.options[action, term]


@part
def _plan(search: _Search, decision: Decision) -> None:
    read_belief(search.graph.joint, decision.belief, search.belief)
    plant(search.graph, search.belief, decision.evidence.step)
    wanted = moves_left(decision.evidence, search.horizon)
    depth = _explore(search, decision, wanted)
    decision.cut_short = depth < wanted
    for to_go in range(depth - 1):
        level = depth - 1 - to_go
        for node in range(1, search.level_end[level]):
            _weigh_options(search, node, to_go)
            _back_up(
                search,
                decision,
                node,
                decision.evidence.step + level,
                search.values[(to_go + 1) % 2, node],
            )
    _weigh_options(search, 0, depth - 1)
    for action in range(len(search.options)):
        decision.cost[action] = _cost(search.options[action])
        for term in range(TERMS):
            decision.terms[term, action] = search.options[action, term]
    weigh_actions(decision)
