"""The planner that scores action sequences: all of them, or those on a list."""

import functools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import Ints2
from windvane._settings import FRACTION, count, flag, setting
from windvane.core import Builder, PolicyList
from windvane.errors import Error, shown
from windvane.model import Model
from windvane.planning.base import Planner
from windvane.planning.tree import Tree, grow
from windvane.planning.tree_search import build_search

MAX_POLICIES = 2**20
MAX_POLICY_STEPS = 2**25


@dataclass(frozen=True)
class Policies(Planner):
    """Score each policy by its expected free energy, G = -(utility + information gain + novelty).

        q(pi) = softmax(w ln E(pi) - gamma G(pi)),   q(u) = sum of q(pi) over policies that take u

    Args:
        horizon: Score every sequence of this many moves, afresh at each step. By default 1.
        policies: In place of a horizon, a list `[policy, step, factor]` of whole-trial policies,
            by index or label. With one controlled factor the last axis may be left out. At each
            step, the remaining moves of those that agree with the moves made are scored.
        commit: Draw one policy at the start and follow it, rather than plan at every step. If it
            ends before the trial does, another is drawn.
        replan: Score the listed policies from their start at every step, as a horizon does.
        skip_below: Leave unscored any policy whose prior is below this share of the largest.
    """

    kind = "policies"
    horizon: int | None = setting(None, count(1, 1_000))
    _: KW_ONLY
    policies: Any = None
    commit: bool = setting(False, flag, kw_only=True)
    replan: bool = setting(False, flag, kw_only=True)
    skip_below: float = setting(0.0, FRACTION, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policies is not None:
            object.__setattr__(self, "policies", frozen(self.policies))
            if self.horizon is not None:
                raise Error("Give Policies a horizon or a list of policies, not both.")
        if self.replan and (self.commit or self.policies is None):
            raise Error("Policies' replan is for a list of policies, and excludes commit.")

    def _listed(self, model: Model) -> PolicyList:
        skips = self.skip_below > 0
        if self.policies is None:
            horizon = min(self.horizon or 1, model.moves or math.inf)
            actions = _all_sequences(len(model._joint_actions), int(horizon))
            return PolicyList(actions, not self.commit, self.commit, complete=True, skips=skips)
        actions = joint_policies(model, self.policies)
        if model.moves and model.moves > actions.shape[1] and not self.replan:
            raise Error(
                f"The policies have {actions.shape[1]} moves, but the model's trial has "
                f"{model.moves}. Lengthen them, or set replan."
            )
        return PolicyList(actions, self.replan, self.commit, complete=False, skips=skips)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        assert policies is not None
        if self.skip_below and builder.tables[-1].kind != "E":
            raise Error("Policies' skip_below needs a model with habits, E, to skip by.")
        actions, horizon = len(builder.model._joint_actions), policies.actions.shape[1]
        tree = _complete_tree(actions, horizon) if policies.complete else grow(policies.actions)
        builder.tune("planner", build_search(builder, policies, tree), self)


def frozen(items: Any) -> Any:
    """Nested lists or arrays as nested tuples."""
    items = items.tolist() if hasattr(items, "tolist") else items
    return tuple(map(frozen, items)) if isinstance(items, list | tuple) else items


def _check_size(policies: int, horizon: int, what: str) -> None:
    if policies > MAX_POLICIES or policies * horizon > MAX_POLICY_STEPS:
        raise Error(
            f"{what} would not fit in memory: the limit is {MAX_POLICIES:,} policies and "
            f"{MAX_POLICY_STEPS:,} moves in all. Shorten the horizon, or use the Backward planner, "
            "which lists none."
        )


@functools.lru_cache(maxsize=4)
def _all_sequences(actions: int, horizon: int) -> Ints2:
    size = actions**horizon
    spelt = f"{size:,}" if size < 10**15 else f"{actions}^{horizon}"
    _check_size(size, horizon, f"The {spelt} policies of horizon {horizon}")
    return np.arange(size)[:, None] // actions ** np.arange(horizon - 1, -1, -1) % actions


@functools.lru_cache(maxsize=4)
def _complete_tree(actions: int, horizon: int) -> Tree:
    return grow(_all_sequences(actions, horizon))


def joint_policies(model: Model, policies: Any) -> Ints2:
    """Frozen policies `[policy, step, factor]`, checked, as joint actions `[policy, step]`."""
    if not isinstance(policies, tuple) or not all(isinstance(p, tuple) and p for p in policies):
        raise Error(
            f"Policies must be listed as [policy, step, factor], not {shown(policies)}. Two "
            'policies of one move each are [["go"], ["wait"]].'
        )
    if len(lengths := sorted(set(map(len, policies)))) != 1:
        raise Error(f"List at least one policy, all of one length. These have lengths {lengths}.")
    _check_size(len(policies), lengths[0], f"{len(policies):,} policies of {lengths[0]} moves")
    joint_action = functools.cache(model._joint_action)
    try:
        return np.array([[joint_action(step) for step in policy] for policy in policies], np.int64)
    except TypeError:
        raise Error(f"Policies must hold indices or labels, not {shown(policies)}.") from None
