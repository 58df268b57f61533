"""Putting an agent back as it was, from compiled code."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Bytes, Struct, inline
from windvane._maths import copy


class _Region(Struct):
    live: Bytes


class Snapshot(Struct):
    """Some of an agent's memory, and a copy of it."""

    regions: list[_Region]
    saved: Bytes


def take_snapshot(kept: Iterable[NDArray[Any]], cleared: Iterable[NDArray[Any]]) -> Snapshot:
    """A snapshot that restores some contiguous arrays as they are now, and others to zero."""
    own, others = ([a.reshape(-1).view(np.uint8) for a in arrays] for arrays in (kept, cleared))
    saved = np.concatenate([*own, *map(np.zeros_like, others)])
    return Snapshot(regions=[_Region(live=view) for view in own + others], saved=saved)


@inline
def transfer(snapshot: Snapshot, buffer: Bytes, to_agent: bool) -> None:
    """Copy the state from a buffer laid out like `snapshot.saved`, or to one."""
    start = 0
    for i in range(len(snapshot.regions)):
        live = snapshot.regions[i].live
        if to_agent:
            copy(live, buffer[start:])
        else:
            copy(buffer[start : start + len(live)], live)
        start += len(live)
