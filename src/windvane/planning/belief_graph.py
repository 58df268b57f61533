"""The beliefs that an agent could come to hold, each kept once, and the branches between them."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Indices, Ints, Read, Struct, inline, kernel
from windvane._maths import fill, safe_log
from windvane.core import AMBIGUITY, INFORMATION, NOVELTY, TERMS, UTILITY, Decision, Tables
from windvane.core.availability import keep_likeliest
from windvane.core.builder import afford
from windvane.core.tables import E, first_entry
from windvane.inference.exact.joint import Joint, allows

MAX_ENTRIES = 2**24  # probabilities in all beliefs, and likewise branches
_GRAIN = 2.0**44  # beliefs that agree to one part in this are the same
FULL = -1


class Tally(Struct):
    """A sparse vector that is added to, read through `touched`, and cleared."""

    values: Floats
    touched: Indices
    size: int


class Graph(Struct):
    """Nodes lie in the order in which they were found. A choice is `node * actions + action`."""

    joint: Read[Joint]
    nodes: int
    belief_start: Ints  # [node + 1]
    state: Indices  # [entry]
    probability: Floats  # [entry]
    time: Ints  # [node]: held at the last one whose preferences differ
    table: Ints  # a hash table of nodes, with 0 for none: the root is not in it
    bucket: Ints  # [node]: its place in the table

    terms: Floats3  # [node, action, term]: of the one move
    log_habit: Floats2  # [node, action]
    branch_start: Ints  # [choice + 1]
    child: Indices  # [branch]
    chance: Floats  # [branch]

    predicted: Tally  # over states
    outcomes: Tally
    first_cause: Ints  # [outcome]: the head of a list of the emissions that give it, or -1
    next_cause: Ints  # [emission]
    emitter: Indices  # [emission]: its state


def build_graph(joint: Joint, nodes: int) -> Graph:
    """Room for so many nodes. Pages that a search never reaches are never touched."""
    choices = nodes * joint.actions
    afford(8.0 * choices * (TERMS + 2), f"A budget of {nodes:,} beliefs", "Lower it.")
    entries = max(min(nodes * joint.states, MAX_ENTRIES), 2 * joint.states) + joint.states
    branches = min(choices * joint.outcomes, MAX_ENTRIES)

    def tally(size: int) -> Tally:
        return Tally(values=np.zeros(size), touched=np.zeros(size, np.uint32))

    return Graph(
        joint=joint,
        belief_start=np.zeros(nodes + 1, np.int64),
        state=np.zeros(entries, np.uint32),
        probability=np.zeros(entries),
        time=np.zeros(nodes, np.int64),
        table=np.zeros(2 ** (2 * nodes).bit_length(), np.int64),
        bucket=np.zeros(nodes, np.int64),
        terms=np.zeros((nodes, joint.actions, TERMS)),
        log_habit=np.zeros((nodes, joint.actions)),
        branch_start=np.zeros(choices + 1, np.int64),
        child=np.zeros(branches, np.uint32),
        chance=np.zeros(branches),
        predicted=tally(joint.states),
        outcomes=tally(joint.outcomes),
        first_cause=np.zeros(joint.outcomes, np.int64),
        next_cause=np.zeros(len(joint.outcome), np.int64),
        emitter=np.repeat(np.arange(joint.states, dtype=np.uint32), np.diff(joint.emission_start)),
    )


@inline
def _add(tally: Tally, index: int, amount: float) -> None:
    if amount > 0.0:
        if tally.values[index] == 0.0:
            tally.touched[tally.size] = index
            tally.size += 1
        tally.values[index] += amount


@inline
def _clear(tally: Tally) -> None:
    for i in range(tally.size):
        tally.values[tally.touched[i]] = 0.0
    tally.size = 0


@kernel
def plant(graph: Graph, belief: Floats, time: int) -> None:
    """Start again from one belief."""
    for node in range(1, graph.nodes):
        graph.table[graph.bucket[node]] = 0
    end = 0
    for state in range(len(belief)):
        if belief[state] > 0.0:
            graph.state[end], graph.probability[end] = state, belief[state]
            end += 1
    graph.nodes, graph.belief_start[1], graph.time[0] = 1, end, time


@kernel
def _predict(graph: Graph, node: int, action: int) -> None:
    """Fill the tallies of states and outcomes after a move."""
    joint, predicted, outcomes = graph.joint, graph.predicted, graph.outcomes
    _clear(predicted)
    _clear(outcomes)
    for entry in range(graph.belief_start[node], graph.belief_start[node + 1]):
        move = graph.state[entry] * joint.actions + action
        for i in range(joint.transition_start[move], joint.transition_start[move + 1]):
            _add(predicted, joint.next_state[i], graph.probability[entry] * joint.transition[i])
    for state in predicted.touched[: predicted.size]:
        for i in range(joint.emission_start[state], joint.emission_start[state + 1]):
            outcome, chance = joint.outcome[i], predicted.values[state] * joint.emission[i]
            if chance > 0.0:
                listed = outcomes.values[outcome] > 0.0
                graph.next_cause[i] = graph.first_cause[outcome] if listed else -1
                graph.first_cause[outcome] = i
                _add(outcomes, outcome, chance)


@kernel
def score_move(graph: Graph, decision: Decision, node: int, action: int) -> None:
    """Fill the terms of one move from a node, and the log of its habit."""
    joint, tables, terms = graph.joint, decision.tables, graph.terms[node, action]
    _predict(graph, node, action)
    preferences = joint.utility[min(graph.time[node] + 1, len(joint.utility) - 1)]
    utility = ambiguity = novelty = entropy = habit = 0.0
    has_habits = len(decision.habit_states) + len(decision.tables.log_habit) > 0
    for entry in range(graph.belief_start[node], graph.belief_start[node + 1]):
        state, belief = graph.state[entry], graph.probability[entry]
        novelty += belief * joint.move_novelty[state * joint.actions + action]
        if has_habits:
            habits = first_entry(tables, tables.first[E], joint.E_column[state])
            habit += belief * tables.value[habits + action]
    for state in graph.predicted.touched[: graph.predicted.size]:
        belief = graph.predicted.values[state]
        utility += belief * preferences[state]
        ambiguity += belief * joint.ambiguity[state]
        novelty += belief * joint.state_novelty[state]
    for outcome in graph.outcomes.touched[: graph.outcomes.size]:
        entropy -= graph.outcomes.values[outcome] * math.log(graph.outcomes.values[outcome])
    terms[UTILITY], terms[NOVELTY] = utility, decision.parameters.novelty * novelty
    terms[INFORMATION] = decision.parameters.information_gain * (entropy - ambiguity)
    terms[AMBIGUITY] = decision.parameters.information_gain * ambiguity
    graph.log_habit[node, action] = safe_log(habit) if has_habits else 0.0


@inline
def find_allowed(graph: Graph, tables: Tables, node: int, allowed: Floats) -> None:
    """Fill a 1 for each action that a node's belief allows, and a 0 for the others."""
    fill(allowed, 0.0)
    for entry in range(graph.belief_start[node], graph.belief_start[node + 1]):
        for action in range(len(allowed)):
            if allows(graph.joint, tables, graph.state[entry], action):
                allowed[action] += graph.probability[entry]
    keep_likeliest(allowed)


@inline
def _grain(probability: float) -> int:
    return int(probability * _GRAIN + 0.5)


@inline
def _is_draft(graph: Graph, node: int, first: int, end: int, time: int, by_state: Floats) -> bool:
    """Whether a node holds the belief that is drafted from `first` up to `end`."""
    start, stop = graph.belief_start[node], graph.belief_start[node + 1]
    same = graph.time[node] == time and stop - start == end - first
    for entry in range(start, stop if same else start):
        drafted = by_state[graph.state[entry]]
        same &= drafted > 0.0 and _grain(drafted) == _grain(graph.probability[entry])
    return same


@kernel
def _node_after(graph: Graph, outcome: int, time: int, by_state: Floats) -> int:
    """The node of the posterior given an outcome, which is added if it is new; or FULL."""
    joint, first = graph.joint, graph.belief_start[graph.nodes]
    end, emission = first, graph.first_cause[outcome]
    while emission >= 0:
        state = graph.emitter[emission]
        if by_state[state] == 0.0:  # shared effects can give one outcome in several ways
            graph.state[end] = state
            end += 1
        chance = graph.predicted.values[state] * joint.emission[emission]
        by_state[state] += chance / graph.outcomes.values[outcome]
        emission = graph.next_cause[emission]
    key = time
    for entry in range(first, end):  # a sum, since equal beliefs may list their states differently
        graph.probability[entry] = by_state[graph.state[entry]]
        mixed = (_grain(graph.probability[entry]) + graph.state[entry]) * 0x2545F4914F6CDD1D
        key += (mixed ^ mixed >> 29) * (2 * graph.state[entry] + 0x1B873593CC9E2D51)
    bucket = (key >> 24) & (len(graph.table) - 1)
    while graph.table[bucket] and not _is_draft(
        graph, graph.table[bucket], first, end, time, by_state
    ):
        bucket = (bucket + 1) & (len(graph.table) - 1)
    for entry in range(first, end):
        by_state[graph.state[entry]] = 0.0
    if graph.table[bucket] == 0:
        node = graph.nodes
        if node == len(graph.time) or end + joint.states > len(graph.state):
            return FULL
        graph.table[bucket], graph.bucket[node], graph.time[node] = node, bucket, time
        graph.belief_start[node + 1] = end
        graph.nodes += 1
    return int(graph.table[bucket])


@kernel
def branch(graph: Graph, node: int, action: int, least: float, scratch: Floats) -> bool:
    """Add a choice's branches, and return whether there was room. Choices must come in order.

    Outcomes less likely than `least`, but for the likeliest, are dropped, and the rest rescaled.
    `scratch[state]` is zero between uses.
    """
    _predict(graph, node, action)
    chances, choice = graph.outcomes.values, node * graph.joint.actions + action
    outcomes = graph.outcomes.touched[: graph.outcomes.size]
    likeliest = kept = 0.0
    for outcome in outcomes:
        likeliest = max(likeliest, chances[outcome])
    least = min(least, likeliest)
    for outcome in outcomes:
        kept += chances[outcome] if chances[outcome] >= least else 0.0
    time, end = min(graph.time[node] + 1, len(graph.joint.utility)), graph.branch_start[choice]
    for outcome in outcomes:
        if chances[outcome] >= least:
            child = _node_after(graph, outcome, time, scratch)
            if child == FULL or end == len(graph.child):
                return False
            graph.child[end], graph.chance[end] = child, chances[outcome] / kept
            end += 1
    graph.branch_start[choice + 1] = end
    return True
