"""Policies as a tree, so that those with a common prefix share its computation.

A level's nodes lie in bundles of `WIDTH` lanes. A bundle takes one action from a group of up to
`WIDTH` nodes of the level above, and a node's number is `bundle * WIDTH + lane`.
"""

import numpy as np

from windvane._jit import Indices, Indices2, Ints2, Struct, as_indices, offsets
from windvane._jit.lanes import WIDTH

ROOT, GATHERED, DISCARDED = range(3)  # the bundles that come before the tree's own
RESERVED = 3


class Tree(Struct):
    """The shape of a policy tree."""

    action: Indices2  # [level, policy]
    node: Indices2  # [level, policy]
    level_start: Indices  # [level + 1]: a level's first bundle
    bundle_action: Indices  # [bundle]
    bundle_group: Indices  # [bundle]
    group_nodes: Indices2  # [group, lane]
    group_bundle: Indices  # [group]: the bundle that holds just these nodes in order, or GATHERED


def grow(actions: Ints2) -> Tree:
    """The tree of policies `[policy, step]`."""
    width = int(actions.max()) + 1
    node = np.zeros(actions.shape[::-1], np.uint32)
    above = np.full(len(actions), ROOT * WIDTH)
    bundle_actions, bundle_groups = [np.zeros(RESERVED, int)], [np.zeros(RESERVED, int)]
    group_nodes: list[Ints2] = []
    for level in range(actions.shape[1]):
        parents, rank = np.unique(above, return_inverse=True)
        bundles, bundle = np.unique(rank // WIDTH * width + actions[:, level], return_inverse=True)
        node[level] = above = (sum(map(len, bundle_actions)) + bundle) * WIDTH + rank % WIDTH
        bundle_actions.append(bundles % width)
        bundle_groups.append(bundles // width + sum(map(len, group_nodes)))
        padding = np.full(-len(parents) % WIDTH, parents[-1])
        group_nodes.append(np.concatenate([parents, padding]).reshape(-1, WIDTH))
    groups = np.concatenate(group_nodes)
    first = groups[:, :1] // WIDTH * WIDTH
    in_place = ((groups == first + np.arange(WIDTH)) | (np.diff(groups, prepend=-1) == 0)).all(
        axis=1
    )
    return Tree(
        action=as_indices(actions.T),
        node=node,
        level_start=offsets([len(level) for level in bundle_actions])[1:].copy(),
        bundle_action=as_indices(np.concatenate(bundle_actions)),
        bundle_group=as_indices(np.concatenate(bundle_groups)),
        group_nodes=as_indices(groups),
        group_bundle=as_indices(np.where(in_place, first[:, 0] // WIDTH, GATHERED)),
    )
