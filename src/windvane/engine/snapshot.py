"""Putting an agent back as it was, from compiled code."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from windvane._jit import Bytes, Floats, Struct, inline
from windvane._jit.lockstep import owner_of
from windvane._jit.struct import copy_bytes


class _Region(Struct):
    live: Bytes
    saved: Bytes


class Carried(Struct):
    """Values of which a restart keeps a share."""

    live: Floats
    before: Floats
    share: Floats  # [1]


class Snapshot(Struct):
    """Some of an agent's memory, and what is to be put back there."""

    regions: list[_Region]
    carried: list[Carried]
    spared: list[_Region]  # which a restart keeps wholly


def snapshot_of(pairs: Iterable[tuple[NDArray[Any], Any]]) -> Snapshot:
    """A snapshot that gives each of some arrays the values beside it."""
    regions = []
    for view, values in pairs:
        array = _with_padding(view)
        # The copy's memory is of the same kind as the array's, so that both get lanes or neither.
        owner = owner_of(array)
        saved = np.zeros(array.nbytes // owner.itemsize, owner.dtype)
        padded = saved.view(array.dtype).reshape(array.shape)
        padded[...], padded[tuple(map(slice, view.shape)) or ...] = array, values
        regions.append(_Region(live=array.reshape(-1).view(np.uint8), saved=saved.view(np.uint8)))
    return Snapshot(regions=[region for region in regions if len(region.live)])


def take_snapshot(
    kept: Iterable[NDArray[Any]],
    cleared: Iterable[NDArray[Any]],
    carried: Sequence[Carried],
    spared: Iterable[NDArray[Any]],
) -> Snapshot:
    """A snapshot that restores some arrays as they are now, and others to zero."""
    pairs = [(array, array) for array in kept]
    taken = snapshot_of([*pairs, *((array, 0) for array in cleared)])
    taken.carried = list(carried)
    taken.spared = snapshot_of((array, 0) for array in spared).regions
    return taken


def _with_padding(array: NDArray[Any]) -> NDArray[Any]:
    """The contiguous array behind a view that leaves out the padding of its last axis."""
    if array.flags.c_contiguous:
        return array
    return as_strided(array, (*array.shape[:-1], array.strides[-2] // array.itemsize))


@inline
def restore(snapshot: Snapshot) -> None:
    """Put it back."""
    put_back(snapshot.regions)


@inline
def put_back(regions: list[_Region]) -> None:
    """Give each region its saved values."""
    for i in range(len(regions)):
        copy_bytes(regions[i].live, regions[i].saved)


@inline
def set_aside(regions: list[_Region]) -> None:
    """Save each region's present values."""
    for i in range(len(regions)):
        copy_bytes(regions[i].saved, regions[i].live)


@inline
def hand_over(source: Snapshot, target: Snapshot) -> None:
    """Give one agent the present state of another that is laid out alike."""
    for i in range(len(target.regions)):
        copy_bytes(target.regions[i].live, source.regions[i].live)
