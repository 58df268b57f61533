"""Scoring a policy tree level by level: the compiled side of `Policies`."""

import math

import numpy as np

from windvane._jit import (
    Bytes,
    Floats,
    Indices,
    Part,
    Struct,
    as_indices,
    call,
    inline,
    kernel,
    part,
)
from windvane._jit.lanes import WIDTH, aligned_zeros, load, splat, store, where_positive
from windvane._maths import fill, peak, safe_log, softmax
from windvane.core import (
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Builder,
    Decision,
    Evidence,
    Learning,
    PolicyList,
    Tables,
    at_step,
    moves_left,
    precision_at,
)
from windvane.core.builder import afford
from windvane.core.choice import drop_unavailable, log_action_habit, pool, pool_committed
from windvane.core.prediction import Prediction
from windvane.core.tables import E, first_entry
from windvane.planning.barring import bar_moves, build_barring
from windvane.planning.memo import Memo, build_memo, look_up
from windvane.planning.tree import AT_ONCE, DISCARDED, GATHERED, ROOT, Tree


class Search(Struct):
    """A tree with room to score it. Where a horizon is cut, an option stands for many policies."""

    tree: Tree
    prediction: Prediction
    predict: Part
    places: Indices  # of a belief: those that it writes
    bars: bool  # whether some states do not allow some actions
    bar: Part
    replan: bool
    commit: bool
    skip_below: float
    listed: int  # stands for the level and the number of options that `option_action` holds
    stride: Indices  # [depth - 1]: policies per option
    agrees: Bytes  # [policy]: with the moves made
    needed: Bytes  # [bundle]
    first_weight: Floats  # [policy]: the plan that was committed to
    first_cost: Floats
    credited: Floats  # [policy]: the share of this pass that is already in the experience
    bundle_cost: Floats  # [node]
    scratch: Floats
    memo: Memo


def build_search(builder: Builder, policies: PolicyList, tree: Tree) -> Search:
    """Install the search in an agent."""
    decision = builder.decision
    count, horizon = policies.actions.shape
    inner, bundles = tree.level_start[-2:].tolist()
    size = builder.belief.history.shape[1]
    afford(
        8.0 * WIDTH * inner * size,
        f"The beliefs of {count:,} policies",
        "Shorten the horizon, or use the Backward planner, which lists none.",
    )
    builder.hold_options(count)
    decision.sorted_options = cuts = policies.complete and policies.replan
    branching = len(decision.action_score) if cuts else 1
    committed = len(decision.cost) * policies.commit
    search = Search(
        tree=tree,
        prediction=Prediction(
            beliefs=aligned_zeros(inner + AT_ONCE - 1, size, WIDTH),
            terms=aligned_zeros(bundles, TERMS, WIDTH),
            actions=tree.lane_action,
            lane_numbers=np.arange(float(WIDTH)),
        ),
        predict=builder.predict,
        places=as_indices(range(size)) if builder.predicted is None else builder.predicted,
        replan=policies.replan,
        commit=policies.commit,
        stride=as_indices(branching ** np.arange(horizon - 1, -1, -1)),
        agrees=np.ones(count, np.uint8),
        needed=np.ones(bundles, np.uint8),
        first_weight=np.zeros(committed),
        first_cost=np.zeros(committed),
        credited=np.zeros(count * builder.learns_policy_habits),
        bundle_cost=aligned_zeros(bundles * WIDTH),
        memo=build_memo(builder),
        scratch=aligned_zeros(max(len(decision.cost), len(decision.action_score))),
    )
    builder.plan = (_plan_committed if policies.commit else _plan).bind(search)
    if not policies.replan or len(search.credited):
        builder.after_action.append(_follow.bind(search))
    if len(builder.packed.allows) and horizon > 1:
        search.bars, search.bar = True, bar_moves.bind(build_barring(builder))
    builder.passing |= {"planner.agrees": search.agrees, "planner.credited": search.credited}
    if policies.commit:
        builder.passing |= {
            "planner.commitment": search.first_weight[:count],
            "planner.cost": search.first_cost[:count],
            "planner.terms": decision.terms[:, :count],
        }
    return search


@inline
def _level_now(search: Search, evidence: Evidence) -> int:
    return 0 if search.replan else evidence.step % len(search.tree.action)


@part
def _plan(search: Search, decision: Decision) -> None:
    level, end = _list_options(search, decision)
    _score(search, decision, level, end)
    pool(decision, search.scratch)


@part
def _plan_committed(search: Search, decision: Decision) -> None:
    level, end = _list_options(search, decision)
    if level == 0:
        _score(search, decision, level, end)
        _keep_commitment(search, decision)
    else:
        _recall_commitment(search, decision)
    pool_committed(decision)


@inline
def _list_options(search: Search, decision: Decision) -> tuple[int, int]:
    """Fill in each option's next action. Return the tree's present level, and where plans end."""
    tree, level = search.tree, _level_now(search, decision.evidence)
    end = level + moves_left(decision.evidence, len(tree.action) - level)
    stride = search.stride[end - 1]
    decision.options = len(search.agrees) // stride
    if level == 0 and not search.replan:
        fill(search.agrees, 1)
    listing = (level + 1) * len(search.agrees) + decision.options
    if search.listed != listing:
        search.listed = listing
        for option in range(decision.options):
            decision.option_action[option] = tree.action[level, option * stride]
    return level, end


@inline
def _score(search: Search, decision: Decision, level: int, end: int) -> None:
    """Fill in each option's cost and weight."""
    stride = search.stride[end - 1]
    _weigh_priors(search, decision, stride)
    selective = search.skip_below > 0.0 or level > 0
    whole = decision.evidence.explain or search.commit  # a commitment's may be asked for later
    known, costs = look_up(search.memo, decision, end, not (selective or whole))
    if selective:
        _mark_needed(search, decision, level, end)
    if not known:
        search.prediction.whole = whole
        _expand_levels(search, decision, level, end, selective)
        _read_costs(search, decision, end, stride, costs)
    _add_costs(decision, costs)


@kernel
def _weigh_priors(search: Search, decision: Decision, stride: int) -> None:
    """Start each option's weight at w ln E, or at minus infinity if it is not to be scored."""
    weights = decision.log_weight[: decision.options]
    habit_weight = at_step(decision.parameters.habit_weight, decision.evidence.step)
    if len(decision.habit_states):
        for action in range(len(decision.action_score)):
            search.scratch[action] = habit_weight * log_action_habit(decision, action)
        for option in range(len(weights)):
            weights[option] = search.scratch[decision.option_action[option]]
    elif len(decision.tables.log_habit) == 0:
        fill(weights, 0.0)
    elif stride == 1:
        for option in range(len(weights)):
            weights[option] = habit_weight * decision.tables.log_habit[option]
    else:
        for option in range(len(weights)):
            weights[option] = habit_weight * safe_log(_habit_mass(decision.tables, option, stride))
    if not search.replan:
        for option in range(len(weights)):
            weights[option] = weights[option] if search.agrees[option] else -math.inf
    drop_unavailable(decision)
    if search.skip_below > 0.0:
        least = peak(weights) + math.log(search.skip_below)
        for option in range(len(weights)):
            weights[option] = weights[option] if weights[option] >= least else -math.inf


@inline
def _habit_mass(tables: Tables, option: int, stride: int) -> float:
    """The prior probability of all the policies that an option stands for."""
    first, mass = first_entry(tables, tables.first[E], 0), 0.0
    for policy in range(option * stride, (option + 1) * stride):
        mass += tables.value[first + policy]
    return mass


@kernel
def _mark_needed(search: Search, decision: Decision, first: int, end: int) -> None:
    fill(search.needed, 0)
    for option in range(decision.options):
        if decision.log_weight[option] > -math.inf:
            for level in range(first, end):
                node = search.tree.node[level, option * search.stride[end - 1]]
                search.needed[node // WIDTH] = 1


@kernel
def _expand_levels(
    search: Search, decision: Decision, first: int, end: int, selective: bool
) -> None:
    tree, prediction = search.tree, search.prediction
    prediction.information_gain, prediction.novelty = (
        decision.parameters.information_gain,
        decision.parameters.novelty,
    )
    belief = decision.belief.history[decision.evidence.row]
    for i in range(len(belief)):
        store(prediction.beliefs[ROOT], i, splat(belief[i]))
    gathered = -1
    for level in range(first, end):
        prediction.time, prediction.first = decision.evidence.step + level - first + 1, True
        prediction.from_root, prediction.run_length = level == first, tree.run_length[level]
        for target in range(tree.level_start[level], tree.level_start[level + 1]):
            count = search.needed[target] if selective else tree.at_once[target]
            if count == 0:
                continue
            group = tree.bundle_group[target]
            prediction.source = ROOT if level == first else tree.group_bundle[group]
            if prediction.source == GATHERED and group != gathered:
                _gather(prediction, search.places, tree.group_nodes[group])
                gathered = group
            prediction.first_target, prediction.end_target = target, target + count
            prediction.belief_shift = 0 if level < end - 1 else DISCARDED - prediction.first_target
            call(search.predict, prediction)
            if search.bars and level > first:
                call(search.bar, prediction)
            prediction.first = False


@inline
def _gather(prediction: Prediction, places: Indices, nodes: Indices) -> None:
    for lane in range(WIDTH):
        source, source_lane = nodes[lane] // WIDTH, nodes[lane] % WIDTH
        for i in places:
            prediction.beliefs[GATHERED, i, lane] = prediction.beliefs[source, i, source_lane]
        for term in range(TERMS):
            prediction.terms[GATHERED, term, lane] = prediction.terms[source, term, source_lane]


@kernel
def _read_costs(search: Search, decision: Decision, end: int, stride: int, costs: Floats) -> None:
    terms, nodes = search.prediction.terms, search.tree.node[end - 1]
    for bundle in range(search.tree.level_start[end - 1], search.tree.level_start[end]):
        gain = load(terms[bundle], INFORMATION) + load(terms[bundle], NOVELTY)
        store(search.bundle_cost, bundle, 0.0 - load(terms[bundle], UTILITY) - gain)
    for option in range(decision.options):
        costs[option] = search.bundle_cost[nodes[option * stride]]
    for option in range(decision.options * search.prediction.whole):
        node = nodes[option * stride]
        for term in range(TERMS):
            decision.terms[term, option] = terms[node // WIDTH, term, node % WIDTH]


@inline
def _add_costs(decision: Decision, costs: Floats) -> None:
    precision = precision_at(decision.parameters, decision.evidence.step)
    weights = decision.log_weight
    for row in range((decision.options + WIDTH - 1) // WIDTH):
        weight, cost = load(weights, row), load(costs, row)
        scored = weight - cost + math.inf  # positive, or else NaN
        store(decision.cost, row, where_positive(scored, cost, splat(math.inf)))
        store(weights, row, where_positive(scored, weight - precision * cost, splat(-math.inf)))


@kernel
def _keep_commitment(search: Search, decision: Decision) -> None:
    for option in range(decision.options):
        search.first_weight[option] = decision.log_weight[option]
        search.first_cost[option] = decision.cost[option]


@kernel
def _recall_commitment(search: Search, decision: Decision) -> None:
    """The first plan, given the moves made. If they left it, all that agree with them are equal."""
    for option in range(decision.options):
        decision.cost[option] = search.first_cost[option]
        weight = search.first_weight[option] if search.agrees[option] else -math.inf
        decision.log_weight[option] = weight
    drop_unavailable(decision)
    if peak(decision.log_weight[: decision.options]) == -math.inf:
        for option in range(decision.options):
            decision.log_weight[option] = 0.0 if search.agrees[option] else -math.inf


@part
def _follow(search: Search, learning: Learning) -> None:
    """Drop the policies that disagree with the action taken, and credit those that are left.

    A recorded action that no policy takes drops none.
    """
    decision, evidence, on_policy = learning.decision, learning.evidence, False
    for option in range(decision.options):
        on_policy |= search.agrees[option] and decision.option_action[option] == evidence.action
    if on_policy and not search.replan:
        for option in range(decision.options):
            search.agrees[option] &= decision.option_action[option] == evidence.action
    if len(search.credited) and evidence.learn:
        if _level_now(search, evidence) == 0:
            fill(search.credited, 0.0)
        if on_policy:
            _credit_habits(search, learning, evidence.action)


@kernel
def _credit_habits(search: Search, learning: Learning, action: int) -> None:
    """e += q(pi | the actions taken): once per pass through a policy, as its last move left it."""
    tables, decision = learning.tables, learning.decision
    shares = search.scratch[: decision.options]
    for option in range(decision.options):
        taken = search.agrees[option] and decision.option_action[option] == action
        shares[option] = max(decision.log_weight[option], -1e300) if taken else -math.inf
    softmax(shares)
    first, stride = first_entry(tables, tables.first[E], 0), len(search.agrees) // decision.options
    for option in range(decision.options):
        mass = _habit_mass(tables, option, stride) if stride > 1 else 0.0
        for policy in range(option * stride, (option + 1) * stride):
            within = tables.value[first + policy] / mass if mass > 0.0 else 1.0 / stride
            slot = tables.slot[first + policy]
            revised = learning.experience[slot] - search.credited[policy]
            search.credited[policy] = shares[option] * within
            learning.experience[slot] = max(revised, 0.0) + search.credited[policy]
