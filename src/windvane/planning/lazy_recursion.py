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


class LazyRecursion(Struct):
    """A component is a set of states that moves connect. Each is planned only once it is needed."""

    recursion: Recursion  # whose `known` is 0 if no component's values hold any longer
    keeps: bool
    review: Part  # with the `Decision`: bring a kept model up to date, if that is due
    reviewed: bool  # whether it has been in this trial
    skip_below: float
    scored: Bytes  # [action]
    component_of: Indices  # [state]
    component_start: Indices  # [component + 1]
    members: Indices  # the states, by component
    known: Ints  # [component]: rows of `onward` that hold
    swept: int  # backups for the next move: in sweeps, and then for its own actions
    weighed: int
    work: float
    unplanned: float


def build_lazy_recursion(builder: Builder, recursion: Recursion, count_work: bool) -> LazyRecursion:
    """Install the planner in an agent."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    joint = recursion.joint
    origin = np.repeat(np.arange(joint.states), np.diff(joint.transition_start[:: joint.actions]))
    moves = coo_array((np.ones(len(origin)), (origin, joint.next_state)), (joint.states,) * 2)
    component_of = connected_components(moves, directed=False)[1]
    lazy = LazyRecursion(
        recursion=recursion,
        scored=np.zeros(joint.actions, np.uint8),
        component_of=as_indices(component_of),
        component_start=offsets(np.bincount(component_of)),
        members=as_indices(np.argsort(component_of, kind="stable")),
        known=np.zeros(joint.states, np.int64),
    )
    plan_over_actions(builder, _plan.bind(lazy))
    if count_work:
        tallies = lazy.views("work", "unplanned")
        builder.after_action.append(_tally.bind(lazy))
        builder.diagnostics |= tallies
        builder.tallies += [Cell(values=view) for view in tallies.values()]
        counted = tallies | lazy.views("swept")
        builder.passing |= {f"planner.{name}": view for name, view in counted.items()}
    return lazy


@inline
def _skip(lazy: LazyRecursion, decision: Decision) -> int:
    """Fill `scored`, and return how many actions it holds."""
    fill(decision.cost, 0.0)
    weigh_actions(decision)  # which leaves w ln E
    score, left = decision.action_score, 0
    least = peak(score) + math.log(lazy.skip_below) if lazy.skip_below > 0.0 else -math.inf
    for action in range(len(score)):
        lazy.scored[action] = score[action] >= least and decision.cost[action] == 0.0
        left += lazy.scored[action]
    return left


@kernel
def _sweep(lazy: LazyRecursion, decision: Decision, component: int, depth: int) -> None:
    recursion, joint = lazy.recursion, lazy.recursion.joint
    members, moves = (
        lazy.members[lazy.component_start[component] : lazy.component_start[component + 1]],
        0,
    )
    for state in members:
        for action in range(joint.actions):
            moves += allows(joint, decision.tables, state, action)
    for to_go in range(lazy.known[component], depth):
        back_up(recursion, decision, members, to_go, decision.evidence.step + depth - to_go)
        lazy.swept += moves if to_go else 0
    lazy.known[component] = depth


@inline
def _look_ahead(lazy: LazyRecursion, decision: Decision, depth: int) -> int:
    """Find the values that the belief needs, and return how many states it holds possible."""
    recursion, joint = lazy.recursion, lazy.recursion.joint
    if lazy.keeps:
        call(lazy.review, decision)
        lazy.reviewed = True
    if recursion.revision != joint.revision:
        find_gains(recursion, decision)
        recursion.known = 0
    ending, possible = ending_of(recursion, decision.evidence.step, depth), 0
    if recursion.known == 0 or ending != recursion.ending:
        fill(lazy.known, 0)
        recursion.known, recursion.ending = 1, ending
    read_belief(joint, decision.belief, recursion.belief)
    for state in range(joint.states):
        if recursion.belief[state] > 0.0:
            possible += 1
            if lazy.known[lazy.component_of[state]] < depth:
                _sweep(lazy, decision, lazy.component_of[state], depth)
    return possible


@part
def _plan(lazy: LazyRecursion, decision: Decision) -> None:
    depth, left = moves_left(decision.evidence, lazy.recursion.horizon), _skip(lazy, decision)
    lazy.reviewed = lazy.reviewed and decision.evidence.step > 0
    plans = left > 1 or lazy.skip_below == 0.0
    lazy.weighed = left * _look_ahead(lazy, decision, depth) if plans else 0
    for action in range(len(lazy.scored)):
        if plans and lazy.scored[action]:
            decision.cost[action] = action_cost(lazy.recursion, action, depth)
    weigh_actions(decision)
    for action in range(len(lazy.scored)):
        for term in range(TERMS):
            decision.terms[term, action] = 0.0
        if not lazy.scored[action]:
            decision.cost[action] = math.inf
            decision.log_weight[action] = decision.action_score[action] = -math.inf
        elif not plans:
            decision.cost[action] = math.nan
        elif decision.evidence.explain:
            explain(lazy.recursion, decision, action, depth)


@part
def _tally(lazy: LazyRecursion, _: Learning) -> None:
    lazy.work += lazy.swept + lazy.weighed
    lazy.unplanned += lazy.weighed == 0
    lazy.swept = 0
