"""The actions that each state of a model allows, and those on offer for one move."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Ints, Ints2
from windvane.errors import Error, match, shown
from windvane.model.axis import Axis, names_axis
from windvane.model.entries import all_keys, numeric
from windvane.model.forms import Offer
from windvane.model.shapes import Shapes

Flags = NDArray[np.bool_]


def read_available(
    given: Any, dependencies: Any, shapes: Shapes, joint_actions: Ints2, followers: Set[int]
) -> tuple[Flags | None, tuple[int, ...]]:
    """Flags `[joint action, state, ...]`, or None if none are given, and the factors of those."""
    if dependencies is not None and (given is None or isinstance(given, Mapping)):
        raise Error("available_dependencies needs `available` as an array [action, state, ...].")
    if given is None:
        return None, ()
    if isinstance(given, Mapping):
        flags, factors = _from_labels(given, shapes, joint_actions, followers)
    else:
        flags, factors = _from_array(given, dependencies, shapes, len(joint_actions))
    for place in np.argwhere(~flags.any(axis=0, keepdims=True))[:1]:
        axes = [shapes.factors[f] for f in factors]
        state = ", ".join(
            f"{a.name} is {a.labels[i]!r}" for a, i in zip(axes, place[1:], strict=True)
        )
        raise Error(f"No action is available{' where ' * bool(state)}{state}. Allow at least one.")
    return flags, factors


def _from_array(
    given: Any, dependencies: Any, shapes: Shapes, actions: int
) -> tuple[Flags, tuple[int, ...]]:
    flags = numeric(given, "available")
    if not np.isin(flags, (0, 1)).all():
        raise Error(f"available must hold only true and false, not {shown(given)}.")
    everything = range(len(shapes.factors) if flags.ndim > 1 else 0)
    listed = everything if dependencies is None else dependencies
    factors = shapes.factor_indices(listed, "available_dependencies")
    if flags.shape != (shape := (actions, *(len(shapes.factors[f]) for f in factors))):
        raise Error(
            f"available has shape {flags.shape}, but [joint action, state, ...] here is {shape}. "
            "Put the action first, or name its factors in available_dependencies."
        )
    return flags.astype(bool), factors


def _from_labels(
    given: Mapping[Any, Any], shapes: Shapes, joint_actions: Ints2, followers: Set[int]
) -> tuple[Flags, tuple[int, ...]]:
    names, conditions = names_axis("the model", shapes.factors), []
    acted = [f for f in np.flatnonzero(joint_actions.any(axis=0)) if f not in followers]
    labels = {label for f in acted for label in shapes.actions[f].labels}
    for action, when in given.items():
        label = match("action in available:", str(action), sorted(labels))
        if not isinstance(when, Mapping):
            raise Error(f"available must give {label!r} {{factor: states}}, not {shown(when)}.")
        owners = [f for f in acted if label in shapes.actions[f].labels]
        if len(owners) > 1:
            raise Error(f"Several factors have an action {label!r}. Label them differently.")
        takes = joint_actions[:, owners[0]] == shapes.actions[owners[0]].labels.index(label)
        conditions.append((takes, {names.index(f, "factor"): s for f, s in when.items()}))
    factors = tuple(sorted({f for _, when in conditions for f in when}))
    shape = (len(joint_actions), *(len(shapes.factors[f]) for f in factors))
    all_keys(shape, "available")
    flags = np.ones(shape, bool)
    for takes, when in conditions:
        for f, states in when.items():
            listed = states if isinstance(states, list | tuple) else [states]
            allowed = [shapes.factors[f].index(state, "state") for state in listed]
            barred = np.setdiff1d(np.arange(len(shapes.factors[f])), allowed)
            np.moveaxis(flags, 1 + factors.index(f), 1)[np.ix_(takes, barred)] = False
    return flags, factors


def idle_rows(
    flags: Flags, factors: Sequence[int], shapes: Shapes, joint_actions: Ints2, f: int
) -> Ints:
    """For each column of a factor's B that no available action uses, the row that stays put.

    It is -1 for the others. Only the first kind may be left empty.
    """
    parents, sizes = shapes.B_dependencies[f], [len(axis) for axis in shapes.B_axes(f)[1:]]
    *states, action = np.unravel_index(np.arange(math.prod(sizes)), sizes)
    others = tuple(1 + i for i, factor in enumerate(factors) if factor not in parents)
    somewhere = np.asarray(flags.any(axis=others))
    used = np.array([somewhere[joint_actions[:, f] == u].any(axis=0) for u in range(sizes[-1])])
    in_use = used[action, *(states[parents.index(each)] for each in factors if each in parents)]
    return np.where(in_use, -1, states[parents.index(f)] if f in parents else 0)


def read_offer(given: Offer, actions: Axis) -> Flags:
    """A flag for each joint action, from such flags, some labels, or a set of indices."""
    items = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    if isinstance(given, Set) or all(isinstance(item, str) for item in items):
        flags = np.isin(range(len(actions)), [actions.index(item, "action") for item in items])
    elif len(items) == len(actions) and all(np.ndim(i) == 0 and i in (0, 1) for i in items):
        flags = np.array(items, bool)
    else:
        raise Error(
            f"available needs true or false for each of the {len(actions)} actions, or a set of "
            f"those on offer, such as {{0, 1}}, not {shown(given)}."
        )
    if not flags.any():
        raise Error("available leaves no action on offer. Keep at least one.")
    return flags
