"""Backward recursion over joint states: the compiled side of `Backward`."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Read, Struct, as_indices, inline, kernel
from windvane._jit.lanes import per_row
from windvane._maths import copy, dot, fill, safe_log, softmax
from windvane.core import (
    AMBIGUITY,
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Builder,
    Decision,
    Tables,
    at_step,
    precision_at,
)
from windvane.core.builder import afford
from windvane.core.choice import TIE
from windvane.core.tables import E, first_entry
from windvane.inference.exact.joint import Joint, allows
from windvane.planning.diagonals import Diagonals, add_entropies, refill, sweep, take_gains


class Recursion(Struct):
    """The values of states, and room to find them."""

    joint: Read[Joint]
    every_state: Indices
    horizon: int
    soft: bool
    discount: float
    steady_from: int  # the time from which preferences and precisions stay as they are
    onward: Floats2  # [moves to follow, state]: the cost of arriving there, plus discount V
    known: int  # how many of those rows hold for the present tables and `ending`
    ending: int
    revision: int
    gain: Floats  # [move]: weighted information gain plus novelty about B
    diagonals: Diagonals
    costs: Floats  # [action]
    shares: Floats  # [action]
    chances: Floats  # [outcome]: zero between uses
    belief: Floats
    flow: Floats
    next_flow: Floats


def build_recursion(builder: Builder, joint: Joint, horizon: int, soft: bool) -> Recursion:
    """A recursion over `joint`, which the caller keeps up to date."""
    parameters, horizon = builder.decision.parameters, min(horizon, builder.model.moves or horizon)
    afford(8.0 * horizon * joint.states, f"A horizon of {horizon:,}", "Shorten it.")
    schedule = max(len(parameters.precision), len(parameters.habit_weight)) if soft else 1
    belief, flow, next_flow = np.zeros((3, joint.states))
    return Recursion(
        joint=joint,
        every_state=as_indices(np.arange(joint.states)),
        horizon=horizon,
        soft=soft,
        steady_from=max(schedule, len(joint.utility)) - 1,
        onward=np.zeros((horizon, joint.states)),
        gain=np.zeros(joint.states * joint.actions),
        diagonals=Diagonals(),
        costs=np.zeros(joint.actions),
        shares=np.zeros(joint.actions),
        chances=np.zeros(joint.outcomes),
        belief=belief,
        flow=flow,
        next_flow=next_flow,
    )


@kernel
def _information_gain(recursion: Recursion, move: int) -> float:
    """I(s'; o) after one move from a known state."""
    joint, chances, gain = recursion.joint, recursion.chances, 0.0
    transitions = range(joint.transition_start[move], joint.transition_start[move + 1])
    for i in transitions:
        state = joint.next_state[i]
        gain -= joint.transition[i] * joint.ambiguity[state]
        for j in range(joint.emission_start[state], joint.emission_start[state + 1]):
            chances[joint.outcome[j]] += joint.transition[i] * joint.emission[j]
    for i in transitions:
        state = joint.next_state[i]
        for j in range(joint.emission_start[state], joint.emission_start[state + 1]):
            chance = chances[joint.outcome[j]]
            if chance > 0.0:
                gain -= chance * math.log(chance)
                chances[joint.outcome[j]] = 0.0
    return gain


@inline
def has_lanes(recursion: Recursion) -> bool:
    """Whether states lie in the lanes. In lockstep, parameter vectors do."""
    return bool(per_row(recursion.gain) > 1 and len(recursion.diagonals.source) > 0)


@inline
def find_gains(recursion: Recursion, decision: Decision) -> None:
    """Bring `gain` up to date with the joint model."""
    joint, parameters = recursion.joint, decision.parameters
    recursion.revision = joint.revision
    for move in range(len(recursion.gain)):
        recursion.gain[move] = parameters.novelty * joint.move_novelty[move]
    if has_lanes(recursion):
        refill(recursion.diagonals, joint)
    if parameters.information_gain != 0.0:
        if has_lanes(recursion) and recursion.diagonals.seen:
            add_entropies(recursion.diagonals, parameters.information_gain, recursion.gain)
        else:
            for move in range(len(recursion.gain)):
                recursion.gain[move] += parameters.information_gain * _information_gain(
                    recursion, move
                )
    if has_lanes(recursion):
        take_gains(recursion.diagonals, recursion.gain)


@inline
def _move_cost(recursion: Recursion, move: int, onward: Floats) -> float:
    joint = recursion.joint
    cost = -recursion.gain[move]
    for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
        cost += joint.transition[i] * onward[joint.next_state[i]]
    return float(cost)


@kernel
def _share_out(
    recursion: Recursion, decision: Decision, state: int, time: int, onward: Floats
) -> float:
    """Fill `shares` with how the agent expects to act in a state, and return its value."""
    joint, tables, costs, shares = (
        recursion.joint,
        decision.tables,
        recursion.costs,
        recursion.shares,
    )
    least = math.inf
    for action in range(joint.actions):
        costs[action] = _move_cost(recursion, state * joint.actions + action, onward)
        if allows(joint, tables, state, action):
            least = min(least, costs[action])
    for action in range(joint.actions):
        if not allows(joint, tables, state, action):
            shares[action] = -math.inf
        elif recursion.soft:
            habit = 0.0
            if len(decision.habit_states) or len(decision.tables.log_habit):
                habits = first_entry(tables, tables.first[E], joint.E_column[state])
                habit = at_step(decision.parameters.habit_weight, time) * safe_log(
                    tables.value[habits + action]
                )
            shares[action] = habit - precision_at(decision.parameters, time) * costs[action]
        else:
            shares[action] = 0.0 if costs[action] < least + TIE else -math.inf
    softmax(shares)
    return dot(shares, costs)


@inline
def back_up(
    recursion: Recursion, decision: Decision, states: Indices, to_go: int, time: int
) -> None:
    """Fill `onward[to_go, states]`, for arriving at `time`."""
    joint, later, onward = (
        recursion.joint,
        recursion.onward[max(to_go - 1, 0)],
        recursion.onward[to_go],
    )
    if to_go == 0:
        for state in states:
            onward[state] = 0.0
    elif recursion.soft:
        for state in states:
            onward[state] = _share_out(recursion, decision, state + 0, time, later)
    else:
        _find_least(recursion, decision.tables, states, later, onward)
    utility = joint.utility[min(time, len(joint.utility) - 1)]
    for state in states:
        novelty = decision.parameters.novelty * joint.state_novelty[state]
        onward[state] = recursion.discount * onward[state] - utility[state] - novelty


@inline
def back_up_in_lanes(recursion: Recursion, decision: Decision, first: int, depth: int) -> None:
    """`back_up` for every state, from `first` moves to follow, which is at least 1, to `depth`."""
    joint, diagonals, column = recursion.joint, recursion.diagonals, -1
    for to_go in range(first, depth):
        time = min(decision.evidence.step + depth - to_go, len(joint.utility) - 1)
        if time != column:
            column = time
            for state in range(joint.states):
                novelty = decision.parameters.novelty * joint.state_novelty[state]
                diagonals.arriving[state] = -joint.utility[time, state] - novelty
        sweep(diagonals, recursion.discount, recursion.onward[to_go - 1], recursion.onward[to_go])


@inline
def _find_least(
    recursion: Recursion, tables: Tables, states: Indices, later: Floats, values: Floats
) -> None:
    """The inner loop of the planner, with all that it reads in locals."""
    joint, gain, restricted = recursion.joint, recursion.gain, len(tables.allows) > 0
    starts, next_state, transition = joint.transition_start, joint.next_state, joint.transition
    actions = np.uint64(joint.actions)
    for state in states:
        least = math.inf
        for action in range(actions):
            move = state * actions + action
            cost = -gain[move]
            for i in range(starts[move], starts[move + np.uint64(1)]):
                cost += transition[i] * later[next_state[i]]
            if not restricted or allows(joint, tables, state, action):
                least = min(least, cost)
        values[state] = least


@inline
def ending_of(recursion: Recursion, step: int, depth: int) -> int:
    """A number that two plans share only if their last moves meet the same preferences."""
    return (
        min(step + depth, recursion.steady_from + recursion.horizon) if recursion.steady_from else 0
    )


@inline
def action_cost(recursion: Recursion, action: int, depth: int) -> float:
    """G(u) under `belief`."""
    joint, belief, onward, cost = (
        recursion.joint,
        recursion.belief,
        recursion.onward[depth - 1],
        0.0,
    )
    for state in range(joint.states):
        if belief[state] > 0.0:
            cost += belief[state] * _move_cost(recursion, state * joint.actions + action, onward)
    return cost


@kernel
def explain(recursion: Recursion, decision: Decision, first_action: int, depth: int) -> None:
    """Split an action's cost into its terms, by following the plan forwards."""
    joint, flow, next_flow = recursion.joint, recursion.flow, recursion.next_flow
    for term in range(TERMS):
        decision.terms[term, first_action] = 0.0
    copy(flow, recursion.belief)
    for ahead in range(depth):
        time = decision.evidence.step + ahead
        fill(next_flow, 0.0)
        for state in range(joint.states):
            if flow[state] == 0.0:
                continue
            if ahead:
                _share_out(recursion, decision, state, time, recursion.onward[depth - 1 - ahead])
            for action in range(joint.actions):
                share = recursion.shares[action] if ahead else 1.0 * (action == first_action)
                mass, move = flow[state] * share, state * joint.actions + action
                novelty = decision.parameters.novelty * joint.move_novelty[move]
                decision.terms[NOVELTY, first_action] += mass * novelty
                decision.terms[INFORMATION, first_action] += mass * (recursion.gain[move] - novelty)
                for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
                    next_flow[joint.next_state[i]] += mass * joint.transition[i]
        utility = joint.utility[min(time + 1, len(joint.utility) - 1)]
        decision.terms[UTILITY, first_action] += dot(next_flow, utility)
        decision.terms[NOVELTY, first_action] += decision.parameters.novelty * dot(
            next_flow, joint.state_novelty
        )
        ambiguity = dot(next_flow, joint.ambiguity)
        decision.terms[AMBIGUITY, first_action] += decision.parameters.information_gain * ambiguity
        for state in range(joint.states):
            flow[state] = recursion.discount * next_flow[state]
