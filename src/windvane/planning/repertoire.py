"""The planner that holds a few policies out of many, which a habit rule may replace."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import Ints, Ints2, Read, Struct, kernel, part
from windvane._jit.lanes import WIDTH
from windvane._maths import fill
from windvane._settings import SEED, count, flag, setting
from windvane.core import Builder, PolicyList, Tables
from windvane.errors import Error
from windvane.model import Model
from windvane.planning.base import Planner
from windvane.planning.policies import frozen, joint_policies
from windvane.planning.tree import GATHERED, RESERVED, ROOT, Tree
from windvane.planning.tree_search import Search, build_search

CAPACITY, MAX_CAPACITY = 64, 4096


@dataclass(frozen=True)
class Repertoire(Planner):
    """Score a few policies, as `Policies` does, without ever listing the rest.

    With `windvane.habits.Grow` as a rule for E, they change each night. `agent.plan().policies`
    shows those that are held.

    Args:
        horizon: Moves in a policy. By default as many as in `policies`, or in the model's trial.
        capacity: How many are held: by default 64, or just the `policies`. If fewer exist, all are.
        policies: Those to start with, as in `Policies`. Any room left is filled at random.
        commit: Draw one policy and follow it to its end. Otherwise all are scored from their
            start at every step.
        seed: For the random policies at the start, which are the same in every episode, and for
            those that `Grow` proposes.
    """

    kind = "repertoire"
    horizon: int | None = setting(None, count(1, 1_000))
    capacity: int | None = setting(None, count(1, MAX_CAPACITY))
    _: KW_ONLY
    policies: Any = None
    commit: bool = setting(True, flag, kw_only=True)
    seed: int = setting(0, SEED, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "policies", frozen(self.policies))

    def _listed(self, model: Model) -> PolicyList:
        given = [] if self.policies is None else joint_policies(model, self.policies).tolist()
        horizon = len(given[0]) if given else self.horizon or model.moves
        if horizon is None:
            raise Error("Give Repertoire a horizon: the model does not say how long a trial is.")
        if horizon != (self.horizon or horizon):
            raise Error(f"Repertoire's policies have {horizon} moves, not {self.horizon}.")
        horizon = horizon if given else min(horizon, model.moves or horizon)
        count(1, 1_000)("The moves in a policy of a Repertoire", horizon)
        held = dict.fromkeys(map(tuple, given))
        capacity = self.capacity or min(len(given), MAX_CAPACITY) or CAPACITY
        if len(held) < len(given):
            raise Error("Repertoire is given the same policy twice. List each once.")
        if len(held) > capacity:
            raise Error(f"Repertoire can hold {capacity:,} policies, but is given {len(held):,}.")
        actions = len(model._joint_actions)
        capacity = min(capacity, actions**horizon)
        stream = np.random.PCG64(self.seed)  # whose raw output NumPy promises never to change
        while len(held) < capacity:
            held[tuple((stream.random_raw(horizon) % actions).tolist())] = None
        in_order = not given and capacity == actions**horizon  # all of them, as `Policies` has them
        listed = np.array(sorted(held) if in_order else list(held), np.int64)
        return PolicyList(listed, not self.commit, self.commit, complete=False, changing=True)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        assert policies is not None
        capacity, horizon = policies.actions.shape
        groups, actions = math.ceil(capacity / WIDTH), len(builder.decision.action_score)
        most = min(capacity, groups * actions)  # bundles in a level, whatever the policies
        tree = Tree(
            action=np.zeros((horizon, capacity), np.uint32),
            node=np.zeros((horizon, capacity), np.uint32),
            level_start=RESERVED + most * np.arange(horizon + 1, dtype=np.uint32),
            run_length=np.full(horizon, WIDTH, np.uint32),
            lane_action=np.zeros((RESERVED + most * horizon, WIDTH), np.uint32),
            bundle_group=np.zeros(RESERVED + most * horizon, np.uint32),
            at_once=np.ones(RESERVED + most * horizon, np.uint32),
            group_nodes=np.zeros((groups * horizon, WIDTH), np.uint32),
            group_bundle=np.full(groups * horizon, GATHERED, np.uint32),
        )
        held = _Held(
            policies=policies.actions,
            search=build_search(builder, policies, tree),
            rank=np.zeros((RESERVED + most * horizon) * WIDTH, np.int64),
            bundle_of=np.zeros((groups, actions), np.int64),
        )
        builder.tune("planner", held, self)
        builder.on_change.append(_follow_policies.bind(held))
        builder.shared(proposal_seed)[0] = self.seed
        builder.lasting["planner.policies"] = policies.actions


def proposal_seed(_: Builder) -> Ints:
    """Where a `Repertoire` leaves its seed for the rule. Ask for it through `builder.shared`."""
    return np.zeros(1, np.int64)


class _Held(Struct):
    policies: Ints2  # [policy, step]
    search: Search
    planted: bool  # whether the tree is that of `search.tree.action`
    rank: Ints  # [node]: its place among those of its level that policies pass through
    bundle_of: Ints2  # [group of a level, action]


@part
def _follow_policies(held: _Held, _: Read[Tables]) -> None:
    tree = held.search.tree
    for level in range(len(tree.action)):
        for policy in range(len(held.policies)):
            if tree.action[level, policy] != held.policies[policy, level]:
                tree.action[level, policy], held.planted = held.policies[policy, level], False
    if not held.planted:
        fill(held.rank, -1)
        for level in range(len(tree.action)):
            _plant_level(held, tree, level)
        held.planted, held.search.listed = True, 0


@kernel
def _plant_level(held: _Held, tree: Tree, level: int) -> None:
    """As `tree.grow` does, but with one action to a bundle, in the room that the tree has."""
    first_group, bundle, parents = level * len(held.bundle_of), tree.level_start[level] + 0, 0
    for group in range(len(held.bundle_of)):
        fill(held.bundle_of[group], 0)
    for policy in range(len(held.policies)):
        parent = tree.node[level - 1, policy] + 0 if level else ROOT * WIDTH
        if held.rank[parent] < 0:
            held.rank[parent] = parents
            for spare in range(parents % WIDTH, WIDTH):
                tree.group_nodes[first_group + parents // WIDTH, spare] = parent
            parents += 1
        held.bundle_of[held.rank[parent] // WIDTH, held.policies[policy, level]] = 1
    for group in range(len(held.bundle_of)):  # a group's bundles lie together, to be gathered once
        for action in range(held.bundle_of.shape[1]):
            if held.bundle_of[group, action]:
                held.bundle_of[group, action] = bundle
                fill(tree.lane_action[bundle], action)
                tree.bundle_group[bundle] = first_group + group
                bundle += 1
    tree.level_start[level + 1] = bundle
    for policy in range(len(held.policies)):
        rank = held.rank[tree.node[level - 1, policy] + 0 if level else ROOT * WIDTH]
        bundle = held.bundle_of[rank // WIDTH, held.policies[policy, level]]
        tree.node[level, policy] = bundle * WIDTH + rank % WIDTH
