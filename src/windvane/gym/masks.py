"""Which actions an environment offers, in each of the places where environments say so."""

import itertools
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from windvane.errors import Error, shown
from windvane.gym.spaces import size_of


def offered(
    env: gymnasium.Env[Any, Any], observation: object, info: Mapping[str, object]
) -> NDArray[np.bool_] | None:
    """A flag for each action that every mask allows, or None if there is no mask.

    Gymnasium puts an `action_mask` in `info`, PettingZoo and RLlib put one in the observation, and
    Stable-Baselines3 calls the environment's `action_masks()`.
    """
    masks = [each.get("action_mask") for each in (info, observation) if isinstance(each, Mapping)]
    if env.has_wrapper_attr("action_masks"):
        masks.append(env.get_wrapper_attr("action_masks")())
    flags = [_flags(env.action_space, mask) for mask in masks if mask is not None]
    return np.logical_and.reduce(flags) if flags else None


def _flags(space: Any, mask: Any) -> NDArray[np.bool_]:
    """From a mask as the space's `sample` takes it, or from its parts' flags end to end."""
    if mask is None:
        return np.ones(size_of(space), bool)
    if isinstance(space, spaces.Discrete):
        if np.shape(mask) != (space.n,) or not set(np.asarray(mask).tolist()) <= {0, 1}:
            raise Error(f"A mask for {space} needs a 0 or 1 for each action, not {shown(mask)}.")
        return np.asarray(mask, bool)
    if isinstance(space, spaces.MultiBinary):
        bits = np.ravel(mask)
        paired = len(bits) == 2 * np.prod(space.shape)  # otherwise 0 or 1 fixes a bit, 2 frees it
        parts: Any = bits.reshape(-1, 2) if paired else [[bit != 1, bit != 0] for bit in bits]
    elif isinstance(space, spaces.MultiDiscrete):
        if np.isscalar(mask[0]):
            mask = np.split(np.asarray(mask), np.cumsum(space.nvec)[:-1])
        parts = [_flags(space[i], each) for i, each in enumerate(mask)]
    else:
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        parts = [_flags(space[key], mask[key]) for key in keys]
    return np.array([all(flags) for flags in itertools.product(*parts)])
