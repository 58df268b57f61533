"""Policies as a tree, so that those with a common prefix share its computation.

A level's nodes lie in bundles of `WIDTH` lanes. A bundle takes one action from a group of up to
`WIDTH` nodes of the level above, and a node's number is `bundle * WIDTH + lane`. Where the level
above is too narrow to fill the lanes, its group repeats it, and each run of lanes takes an action.
"""

import numpy as np

from windvane._jit import Indices, Indices2, Ints, Ints2, Struct, as_indices, offsets
from windvane._jit.lanes import WIDTH
from windvane.inference.bands import BAND

ROOT, GATHERED, DISCARDED = range(3)  # the bundles that come before the tree's own
AT_ONCE = BAND  # the most bundles that one call predicts. So many in a row are DISCARDED.
RESERVED = DISCARDED + AT_ONCE


class Tree(Struct):
    """The shape of a policy tree."""

    action: Indices2  # [level, policy]
    node: Indices2  # [level, policy]
    level_start: Indices  # [level + 1]: a level's first bundle
    run_length: Indices  # [level]: how many lanes in a row take one action
    lane_action: Indices2  # [bundle, lane]
    bundle_group: Indices  # [bundle]
    at_once: Indices  # [bundle]: how many are predicted in a call that starts here, or 0
    group_nodes: Indices2  # [group, lane]
    group_bundle: Indices  # [group]: the bundle that holds just these nodes in order, or GATHERED


def grow(actions: Ints2) -> Tree:
    """The tree of policies `[policy, step]`."""
    node = np.zeros(actions.shape[::-1], np.uint32)
    above = np.full(len(actions), ROOT * WIDTH)
    lane_actions, bundle_groups = [np.zeros((RESERVED, WIDTH), int)], [np.zeros(RESERVED, int)]
    group_nodes: list[Ints2] = []
    group_bundles, run_lengths = [], []
    for level in range(actions.shape[1]):
        parents, rank = np.unique(above, return_inverse=True)
        taken, which = np.unique(actions[:, level], return_inverse=True)
        length = min(1 << (len(parents) - 1).bit_length(), WIDTH) if len(taken) > 1 else WIDTH
        runs = WIDTH // length
        bundles, bundle = np.unique(rank // WIDTH * len(taken) + which // runs, return_inverse=True)
        lane = which % runs * length + rank % WIDTH
        node[level] = above = (sum(map(len, lane_actions)) + bundle) * WIDTH + lane
        group, place = np.divmod(bundles, len(taken))
        lanes = place[:, None] * runs + np.arange(WIDTH) // length
        lane_actions.append(taken.take(lanes, mode="clip"))
        bundle_groups.append(group + sum(map(len, group_nodes)))
        padding = np.full(-len(parents) % length, parents[-1])
        groups = np.tile(np.concatenate([parents, padding]), runs).reshape(-1, WIDTH)
        group_nodes.append(groups)
        group_bundles.append(_holders(groups) if runs == 1 else [GATHERED])
        run_lengths.append(length)
    group_of = np.concatenate(bundle_groups)
    return Tree(
        action=as_indices(actions.T),
        node=node,
        level_start=offsets([len(level) for level in lane_actions])[1:].copy(),
        run_length=as_indices(run_lengths),
        lane_action=as_indices(np.concatenate(lane_actions)),
        bundle_group=as_indices(group_of),
        at_once=as_indices(np.pad(_calls(group_of[RESERVED:]), (RESERVED, 0))),
        group_nodes=as_indices(np.concatenate(group_nodes)),
        group_bundle=as_indices(np.concatenate(group_bundles)),
    )


def _calls(group_of: Ints) -> Ints:
    """Each group's bundles, cut into calls. A call's size stands at its first bundle."""
    first, end = group_of.searchsorted(group_of, "left"), group_of.searchsorted(group_of, "right")
    bundle = np.arange(len(group_of))
    return np.where((bundle - first) % AT_ONCE, 0, np.minimum(end - bundle, AT_ONCE))


def _holders(groups: Ints2) -> Ints:
    """The bundle in which each group already lies, but for its padding, or else GATHERED."""
    bundle = groups[:, 0] // WIDTH
    in_place = groups == bundle[:, None] * WIDTH + np.arange(WIDTH)
    return np.where((in_place | (np.diff(groups, prepend=-1) == 0)).all(axis=1), bundle, GATHERED)
