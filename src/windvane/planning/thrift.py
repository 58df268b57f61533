"""A backward recursion that does no more than it must, and counts what it does."""

import math

import numpy as np

from windvane._jit import (
    Bytes,
    Cell,
    Indices,
    Ints,
    Part,
    Struct,
    as_indices,
    call,
    inline,
    kernel,
    offsets,
    part,
)
from windvane._maths import fill, peak
from windvane.core import TERMS, Builder, Decision, Learning, moves_left
from windvane.core.choice import weigh_actions
from windvane.inference.exact.joint import allows, read_belief
from windvane.planning.base import plan_over_actions
from windvane.planning.recursion import (
    Recursion,
    action_cost,
    back_up,
    ending_of,
    explain,
    find_gains,
)


class Thrift(Struct):
    """An island is a set of states that moves connect. Each is planned only once it is needed."""

    recursion: Recursion  # whose `known` is 0 if no island's values hold any longer
    keeps: bool
    review: Part  # with the `Decision`: bring a kept model up to date, if that is due
    reviewed: bool  # whether it has been in this trial
    skip_below: float
    scored: Bytes  # [action]
    island_of: Indices  # [state]
    island_start: Indices  # [island + 1]
    members: Indices  # the states, by island
    known: Ints  # [island]: rows of `onward` that hold
    swept: int  # backups for the next move: in sweeps, and then for its own actions
    weighed: int
    work: float
    unplanned: float


def build_thrift(builder: Builder, recursion: Recursion, count_work: bool) -> Thrift:
    """Install the planner in an agent."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    joint = recursion.joint
    origin = np.repeat(np.arange(joint.states), np.diff(joint.transition_start[:: joint.actions]))
    moves = coo_array((np.ones(len(origin)), (origin, joint.next_state)), (joint.states,) * 2)
    island_of = connected_components(moves, directed=False)[1]
    own = Thrift(
        recursion=recursion,
        scored=np.zeros(joint.actions, np.uint8),
        island_of=as_indices(island_of),
        island_start=offsets(np.bincount(island_of)),
        members=as_indices(np.argsort(island_of, kind="stable")),
        known=np.zeros(joint.states, np.int64),
    )
    plan_over_actions(builder, _plan.bind(own))
    if count_work:
        tallies = own.views("work", "unplanned")
        builder.after_action.append(_tally.bind(own))
        builder.diagnostics |= tallies
        builder.tallies += [Cell(values=view) for view in tallies.values()]
        counted = tallies | own.views("swept")
        builder.passing |= {f"planner.{name}": view for name, view in counted.items()}
    return own


@inline
def _skip(own: Thrift, decision: Decision) -> int:
    """Fill `scored`, and return how many actions it holds."""
    fill(decision.cost, 0.0)
    weigh_actions(decision)  # which leaves w ln E
    score, left = decision.action_score, 0
    least = peak(score) + math.log(own.skip_below) if own.skip_below > 0.0 else -math.inf
    for action in range(len(score)):
        own.scored[action] = score[action] >= least and decision.cost[action] == 0.0
        left += own.scored[action]
    return left


@kernel
def _sweep(own: Thrift, decision: Decision, island: int, depth: int) -> None:
    recursion, joint = own.recursion, own.recursion.joint
    members, moves = own.members[own.island_start[island] : own.island_start[island + 1]], 0
    for state in members:
        for action in range(joint.actions):
            moves += allows(joint, decision.tables, state, action)
    for to_go in range(own.known[island], depth):
        back_up(recursion, decision, members, to_go, decision.evidence.step + depth - to_go)
        own.swept += moves if to_go else 0
    own.known[island] = depth


@inline
def _look_ahead(own: Thrift, decision: Decision, depth: int) -> int:
    """Find the values that the belief needs, and return how many states it holds possible."""
    recursion, joint = own.recursion, own.recursion.joint
    if own.keeps:
        call(own.review, decision)
        own.reviewed = True
    if recursion.revision != joint.revision:
        find_gains(recursion, decision)
        recursion.known = 0
    ending, possible = ending_of(recursion, decision.evidence.step, depth), 0
    if recursion.known == 0 or ending != recursion.ending:
        fill(own.known, 0)
        recursion.known, recursion.ending = 1, ending
    read_belief(joint, decision.belief, recursion.belief)
    for state in range(joint.states):
        if recursion.belief[state] > 0.0:
            possible += 1
            if own.known[own.island_of[state]] < depth:
                _sweep(own, decision, own.island_of[state], depth)
    return possible


@part
def _plan(own: Thrift, decision: Decision) -> None:
    depth, left = moves_left(decision.evidence, own.recursion.horizon), _skip(own, decision)
    own.reviewed = own.reviewed and decision.evidence.step > 0
    plans = left > 1 or own.skip_below == 0.0
    own.weighed = left * _look_ahead(own, decision, depth) if plans else 0
    for action in range(len(own.scored)):
        if plans and own.scored[action]:
            decision.cost[action] = action_cost(own.recursion, action, depth)
    weigh_actions(decision)
    for action in range(len(own.scored)):
        for term in range(TERMS):
            decision.terms[term, action] = 0.0
        if not own.scored[action]:
            decision.cost[action] = math.inf
            decision.log_weight[action] = decision.action_score[action] = -math.inf
        elif not plans:
            decision.cost[action] = math.nan
        elif decision.evidence.explain:
            explain(own.recursion, decision, action, depth)


@part
def _tally(own: Thrift, _: Learning) -> None:
    own.work += own.swept + own.weighed
    own.unplanned += own.weighed == 0
    own.swept = 0
