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
    Mind,
    PolicyList,
    Prediction,
    at_step,
    moves_left,
)
from windvane.core.builder import afford
from windvane.core.choice import log_action_habit, pool, pool_committed
from windvane.core.tables import E, first_entry
from windvane.planning.base import learns_policy_habits
from windvane.planning.tree import DISCARDED, GATHERED, ROOT, Tree


class Search(Struct):
    """A tree with room to score it. Where a horizon is cut, an option stands for many policies."""

    passing = ("agrees", "first_weight", "first_cost", "credited")

    tree: Tree
    bundle: Prediction
    expand: Part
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
    timeless: bool  # whether preferences are the same at all times
    scored_depth: int  # how deep `bundle` holds every policy's terms for its root; 0 if stale


def build_search(builder: Builder, policies: PolicyList, tree: Tree) -> Search:
    """Install the search in an agent."""
    mind = builder.mind
    count, horizon = policies.actions.shape
    inner, bundles = tree.level_start[-2:].tolist()
    size = mind.beliefs.shape[1]
    afford(
        8.0 * WIDTH * inner * size,
        f"The beliefs of {count:,} policies",
        "Shorten the horizon, or use the Backward planner, which lists none.",
    )
    builder.hold_options(count)
    mind.sorted_options = cuts = policies.complete and policies.replan
    branching = len(mind.action_score) if cuts else 1
    committed = len(mind.cost) * policies.commit
    search = Search(
        tree=tree,
        bundle=Prediction(
            beliefs=aligned_zeros(inner, size, WIDTH), terms=aligned_zeros(bundles, TERMS, WIDTH)
        ),
        expand=builder.expand,
        replan=policies.replan,
        commit=policies.commit,
        stride=as_indices(branching ** np.arange(horizon - 1, -1, -1)),
        agrees=np.ones(count, np.uint8),
        needed=np.ones(bundles, np.uint8),
        first_weight=np.zeros(committed),
        first_cost=np.zeros(committed),
        credited=np.zeros(count * learns_policy_habits(builder)),
        bundle_cost=aligned_zeros(bundles * WIDTH),
        timeless=all(table.columns == 1 for table in builder.model._tables_of("C")),
        scratch=aligned_zeros(max(len(mind.cost), len(mind.action_score))),
    )
    mind.plan = _plan.bind(search)
    builder.on_change(_forget_scores.bind(search))
    if not policies.replan or len(search.credited):
        mind.after_action = [_follow.bind(search)]
    return search


@part
def _forget_scores(search: Search, _: Mind) -> None:
    search.scored_depth = 0


@inline
def _scored_before(search: Search, mind: Mind, depth: int) -> bool:
    """Whether the last plan started from this very belief, as it does when a move goes nowhere."""
    belief, same = mind.beliefs[mind.row], search.scored_depth == depth
    for i in range(len(belief) * same):
        same &= search.bundle.beliefs[ROOT, i, 0] == belief[i]
    return same


@inline
def _level_now(search: Search, mind: Mind) -> int:
    return 0 if search.replan else mind.step % len(search.tree.action)


@part
def _plan(search: Search, mind: Mind) -> None:
    tree, level = search.tree, _level_now(search, mind)
    end = level + moves_left(mind, len(tree.action) - level)
    stride = search.stride[end - 1]
    mind.options = len(search.agrees) // stride
    if level == 0 and not search.replan:
        fill(search.agrees, 1)
    listing = (level + 1) * len(search.agrees) + mind.options
    if search.listed != listing:
        search.listed = listing
        for option in range(mind.options):
            mind.option_action[option] = tree.action[level, option * stride]
    if search.commit and level > 0:
        _recall_commitment(search, mind)
    else:
        _weigh_priors(search, mind, stride)
        selective = search.skip_below > 0.0 or level > 0
        if selective:
            _mark_needed(search, mind, level, end)
        if selective or not _scored_before(search, mind, end):
            _expand_levels(search, mind, level, end, selective)
            search.scored_depth = end if search.timeless and not selective else 0
        _add_costs(search, mind, end, stride)
    if search.commit:
        if level == 0:
            _keep_commitment(search, mind)
        pool_committed(mind)
    else:
        pool(mind, search.scratch)


@kernel
def _weigh_priors(search: Search, mind: Mind, stride: int) -> None:
    """Start each option's weight at w ln E, or at minus infinity if it is not to be scored."""
    weights = mind.log_weight[: mind.options]
    habit_weight = at_step(mind.habit_weight, mind.step)
    if len(mind.situation):
        for action in range(len(mind.action_score)):
            search.scratch[action] = habit_weight * log_action_habit(mind, action)
        for option in range(len(weights)):
            weights[option] = search.scratch[mind.option_action[option]]
    elif len(mind.log_habit) == 0:
        fill(weights, 0.0)
    elif stride == 1:
        for option in range(len(weights)):
            weights[option] = habit_weight * mind.log_habit[option]
    else:
        for option in range(len(weights)):
            weights[option] = habit_weight * safe_log(_habit_mass(mind, option, stride))
    if not search.replan:
        for option in range(len(weights)):
            weights[option] = weights[option] if search.agrees[option] else -math.inf
    if search.skip_below > 0.0:
        least = peak(weights) + math.log(search.skip_below)
        for option in range(len(weights)):
            weights[option] = weights[option] if weights[option] >= least else -math.inf


@inline
def _habit_mass(mind: Mind, option: int, stride: int) -> float:
    """The prior probability of all the policies that an option stands for."""
    first, mass = first_entry(mind.tables, mind.tables.first[E], 0), 0.0
    for policy in range(option * stride, (option + 1) * stride):
        mass += mind.tables.value[first + policy]
    return mass


@kernel
def _mark_needed(search: Search, mind: Mind, first: int, end: int) -> None:
    fill(search.needed, 0)
    for option in range(mind.options):
        if mind.log_weight[option] > -math.inf:
            for level in range(first, end):
                node = search.tree.node[level, option * search.stride[end - 1]]
                search.needed[node // WIDTH] = 1


@kernel
def _expand_levels(search: Search, mind: Mind, first: int, end: int, selective: bool) -> None:
    tree, bundle = search.tree, search.bundle
    bundle.information_gain, bundle.novelty = mind.information_gain, mind.novelty
    belief = mind.beliefs[mind.row]
    for i in range(len(belief)):
        store(bundle.beliefs[ROOT], i, splat(belief[i]))
    gathered = -1
    for level in range(first, end):
        bundle.time, bundle.first = mind.step + level - first + 1, True
        bundle.from_root = level == first
        for target in range(tree.level_start[level], tree.level_start[level + 1]):
            if selective and not search.needed[target]:
                continue
            group = tree.bundle_group[target]
            bundle.source = ROOT if level == first else tree.group_bundle[group]
            if bundle.source == GATHERED and group != gathered:
                _gather(bundle, tree.group_nodes[group])
                gathered = group
            bundle.target, bundle.action = target, tree.bundle_action[target]
            bundle.belief_target = target if level < end - 1 else DISCARDED
            call(search.expand, bundle)
            bundle.first = False


@inline
def _gather(bundle: Prediction, nodes: Indices) -> None:
    for lane in range(WIDTH):
        source, source_lane = nodes[lane] // WIDTH, nodes[lane] % WIDTH
        for i in range(bundle.beliefs.shape[1]):
            bundle.beliefs[GATHERED, i, lane] = bundle.beliefs[source, i, source_lane]
        for term in range(TERMS):
            bundle.terms[GATHERED, term, lane] = bundle.terms[source, term, source_lane]


@kernel
def _add_costs(search: Search, mind: Mind, end: int, stride: int) -> None:
    terms, nodes = search.bundle.terms, search.tree.node[end - 1]
    for bundle in range(search.tree.level_start[end - 1], search.tree.level_start[end]):
        gain = load(terms[bundle], INFORMATION) + load(terms[bundle], NOVELTY)
        store(search.bundle_cost, bundle, 0.0 - load(terms[bundle], UTILITY) - gain)
    precision = at_step(mind.precision, mind.step)
    cost, weights, bundle_cost = mind.cost, mind.log_weight, search.bundle_cost
    for option in range(mind.options):  # unsigned indices spare the test for a negative one
        cost[np.uint64(option)] = bundle_cost[nodes[np.uint64(option * stride)]]
    for row in range((mind.options + WIDTH - 1) // WIDTH):
        weight, own = load(weights, row), load(cost, row)
        scored = weight + math.inf  # positive, or else NaN
        store(cost, row, where_positive(scored, own, splat(math.inf)))
        store(weights, row, where_positive(scored, weight - precision * own, weight))
    if mind.explain or search.commit:  # a commitment's terms may be asked for at a later step
        for option in range(mind.options):
            node = nodes[option * stride]
            for term in range(TERMS):
                value = terms[node // WIDTH, term, node % WIDTH]
                mind.terms[term, option] = value if cost[option] < math.inf else 0.0


@kernel
def _keep_commitment(search: Search, mind: Mind) -> None:
    for option in range(mind.options):
        search.first_weight[option] = mind.log_weight[option]
        search.first_cost[option] = mind.cost[option]


@kernel
def _recall_commitment(search: Search, mind: Mind) -> None:
    """The first plan, given the moves made. If they left it, all that agree with them are equal."""
    for option in range(mind.options):
        mind.cost[option] = search.first_cost[option]
        weight = search.first_weight[option] if search.agrees[option] else -math.inf
        mind.log_weight[option] = weight
    if peak(mind.log_weight[: mind.options]) == -math.inf:
        for option in range(mind.options):
            mind.log_weight[option] = 0.0 if search.agrees[option] else -math.inf


@part
def _follow(search: Search, mind: Mind) -> None:
    """Drop the policies that disagree with the action taken, and credit those that are left.

    A recorded action that no policy takes drops none.
    """
    action, on_policy = mind.actions[mind.row], False
    for option in range(mind.options):
        on_policy |= search.agrees[option] and mind.option_action[option] == action
    if on_policy and not search.replan:
        for option in range(mind.options):
            search.agrees[option] &= mind.option_action[option] == action
    if len(search.credited) and mind.learning:
        if _level_now(search, mind) == 0:
            fill(search.credited, 0.0)
        if on_policy:
            _credit_habits(search, mind, action)


@kernel
def _credit_habits(search: Search, mind: Mind, action: int) -> None:
    """e += q(pi | the actions taken): once per pass through a policy, as its last move left it."""
    tables, shares = mind.tables, search.scratch[: mind.options]
    for option in range(mind.options):
        taken = search.agrees[option] and mind.option_action[option] == action
        shares[option] = max(mind.log_weight[option], -1e300) if taken else -math.inf
    softmax(shares)
    first, stride = first_entry(tables, tables.first[E], 0), len(search.agrees) // mind.options
    for option in range(mind.options):
        mass = _habit_mass(mind, option, stride) if stride > 1 else 0.0
        for policy in range(option * stride, (option + 1) * stride):
            within = tables.value[first + policy] / mass if mass > 0.0 else 1.0 / stride
            slot = tables.slot[first + policy]
            revised = tables.experience[slot] - search.credited[policy]
            search.credited[policy] = shares[option] * within
            tables.experience[slot] = max(revised, 0.0) + search.credited[policy]
