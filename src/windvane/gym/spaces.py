"""Numbering the elements of a discrete space, without listing them. The last part runs fastest."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space

from windvane.errors import Error, shown

MAX_ENTRIES = 10_000  # of one array


def size_of(space: Space[object]) -> int:
    """How many elements there are."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return math.prod(map(size_of, _parts(space).values()))
    return math.prod(_digits(space)[1])


def number_of(space: Space[object], element: Any) -> int:
    """An element's number."""
    number = 0
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in _parts(space).items():
            number = number * size_of(part) + number_of(part, element[key])
        return number
    lows, sizes = _digits(space)
    values = np.ravel(element).tolist()
    if len(values) != len(sizes):
        raise _outside(space, element)
    for value, low, size in zip(values, lows, sizes, strict=True):
        if not low <= value < low + size or value != int(value):
            raise _outside(space, element)
        number = number * size + int(value) - low
    return number


def element_of(space: Space[object], number: int) -> Any:
    """The inverse of `number_of`."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = _parts(space)
        numbers = np.unravel_index(number, list(map(size_of, parts.values())))
        parts = {key: element_of(parts[key], int(n)) for key, n in zip(parts, numbers, strict=True)}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    if isinstance(space, spaces.Discrete):
        return int(space.start) + number
    lows, sizes = _digits(space)
    values = np.add(np.unravel_index(number, sizes), lows)
    return values.astype(space.dtype).reshape(space.shape)


def _parts(space: "spaces.Tuple[Any] | spaces.Dict") -> dict[Any, Any]:
    parts: dict[Any, Any] = dict(
        space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    )
    if isinstance(mask := parts.get("action_mask"), spaces.Box):  # often of floats, but 0 or 1
        parts["action_mask"] = spaces.MultiBinary(mask.shape)
    return parts


def _digits(space: Any) -> tuple[list[int], list[int]]:
    """The least value of each entry of an element, and how many values it has."""
    if isinstance(space, spaces.Discrete):
        return [int(space.start)], [int(space.n)]
    if math.prod(space.shape or ()) > MAX_ENTRIES:
        raise Error(
            f"{shown(space)} has more than {MAX_ENTRIES:,} entries. Wrap the environment so that "
            "it shows fewer."
        )
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel().tolist(), space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [0] * math.prod(space.shape), [2] * math.prod(space.shape)
    if isinstance(space, spaces.Box) and space.dtype.kind in "biu":
        lows, highs = space.low.ravel().tolist(), space.high.ravel().tolist()
        return list(map(int, lows)), [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    raise Error(f"{shown(space)} is not discrete. Wrap the environment so that it is.")


def _outside(space: Any, element: Any) -> Error:
    return Error(f"The environment gave {shown(element)}, which is not in its {shown(space)}.")
