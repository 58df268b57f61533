"""Running a loop for eight parameter vectors at once, one in each lane, from the same source.

In a replay all the vectors meet the same outcomes and actions, so only the floats differ. The loop
and its parts are compiled a second time with lanes for floats, and work on a `LaneCopy` of their
structs. Where the lanes would take different branches, those vectors are run one by one.
"""

import bisect
import ctypes
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit.arrays import Floats2, Floats3, Ints, Ints2, start_of
from windvane._jit.compiler import Part, entry, runner, when_compiled
from windvane._jit.lanes import WIDTH, aligned_zeros
from windvane._jit.machine import DivergedError
from windvane._jit.struct import Shared, Struct
from windvane._jit.units import Unit

MOST_BYTES = 2**22  # of a copy. A larger one would lose in the cache what it gains in the lanes.
_CLOSE = 1e-4
_FLOAT = np.dtype(np.float64)


def _structs_under(root: Struct) -> list[Struct]:
    found, waiting = {}, [root]
    while waiting:
        if (struct := waiting.pop()).address not in found and not isinstance(struct, Shared):
            found[struct.address] = struct
            waiting += struct._owners[:1] if isinstance(struct, Part) else []
            for name in struct._links & struct.__dict__.keys():
                linked = struct.__dict__[name]
                waiting += linked if name in struct._arrays else [linked]
    return list(found.values())


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that one is a view of, or else itself."""
    return array.base if isinstance(array.base, np.ndarray) else array


def in_runs(rows: NDArray[Any], most: int) -> list[NDArray[Any]]:
    """Some rows, cut into runs of `most` and what is left."""
    return [rows[first : first + most] for first in range(0, len(rows), most)]


def _spread(array: NDArray[Any]) -> int:
    """How many times as long its copy is. That goes by whether its memory is that of floats."""
    return WIDTH if array.dtype == _FLOAT or owner_of(array).dtype == _FLOAT else 1


class LaneCopy:
    """A copy of some structs and their arrays, in which each float and each field has lanes.

    Arrays that share memory still do.
    """

    def __init__(self, structs: Sequence[Struct]) -> None:
        self._structs, self._spans = structs, list[list[int]]()  # start, end, spread
        found = [(struct.address, struct._reals.nbytes, WIDTH) for struct in structs]
        for struct in structs:
            words, layout = struct._words.tolist(), struct._layout
            found += [
                (words[layout[name][0]], array.nbytes, _spread(array))
                for name, array in struct._arrays.items()
                if array.size
            ]
        for start, size, spread in sorted(found):
            if self._spans and start < self._spans[-1][1]:
                self._spans[-1][1] = max(self._spans[-1][1], start + size)
            else:
                self._spans.append([start, start + size, spread])
        self._starts = [start for start, _, _ in self._spans]
        sizes = (-((start - end) * spread // 64) * 64 for start, end, spread in self._spans)
        self._places = [0, *itertools.accumulate(sizes)]
        self.size = self._places[-1]

    def fill(self) -> None:
        """Make the copy."""
        self.memory = aligned_zeros(self.size // 8).view(np.uint8)
        self._base, self._words = start_of(self.memory), self.memory.view(np.int64)
        wide, rows = [], list[int]()
        for (start, end, spread), place in zip(self._spans, self._places, strict=False):
            if spread == 1:
                ctypes.memmove(self._base + place, start, end - start)
            else:
                wide.append(ctypes.string_at(start, end - start))
                rows += range(place // 64, place // 64 + (end - start) // 8)
        self._words.reshape(-1, WIDTH)[rows] = np.frombuffer(b"".join(wide), np.int64)[:, None]
        for struct in self._structs:
            self._relink(struct)

    def address(self, original: int) -> int:
        """Where something is in the copy."""
        span = bisect.bisect(self._starts, original) - 1
        start, _, spread = self._spans[span]
        return self._base + self._places[span] + (original - start) * spread

    def view(self, array: NDArray[Any]) -> NDArray[Any]:
        """An array's copy, as `[item, lane]`."""
        place, spread = self.address(start_of(array)) - self._base, _spread(array)
        items = self.memory[place : place + array.nbytes * spread]
        return items.view(array.dtype).reshape(-1, spread)

    def _relink(self, struct: Struct) -> None:
        words = self._words[(self.address(struct.address) - self._base) // 8 :: WIDTH]
        held = struct._words.tolist()
        if isinstance(struct, Part):
            words[:2] = struct._lane_copy.address, self.address(struct.struct)
        for name, array in struct._arrays.items():
            if array.size:
                word, kind = struct._layout[name]
                words[word] = self.address(held[word])
                if name in struct._links:
                    self.view(array)[:, 0] = [self.address(each) for each in array.tolist()]
                elif kind.item is np.uint8:
                    words[word + 1] *= _spread(array)
                elif kind.item is not np.float64 and _spread(array) > 1:
                    raise TypeError(f"{name} is a view of floats, so it must be floats or bytes")
        for name in struct._links:
            word, kind = struct._layout[name]
            if held[word] and not (kind.axes or issubclass(kind.item, Shared)):
                words[word] = self.address(held[word])


class BatchEntry:
    """An entry `f(loop, values, scores)` that fills a row of scores for each row of values.

    It must start afresh for each row, and take them in order.
    """

    def __init__(self, function: Callable[[Any, Any, Any], None]) -> None:
        self.singly, self.unit = entry(function), Unit(function, lockstep=True)
        self.together = runner(self.unit)


@functools.lru_cache(maxsize=512)
def _bundles(rows: int, together: int) -> Ints2:
    """`[bundle, lane]`: each run of rows in whole bundles, filled up with its last."""
    lanes = np.minimum(np.arange(together + -together % WIDTH), together - 1)
    return (np.arange(0, rows, together)[:, None] + lanes).reshape(-1, WIDTH)


class Batches:
    """One loop, which goes over to lanes at its first batch that fills them, if all its parts can.

    The results are those of single runs, to rounding.

    Args:
        tallies: Arrays of the loop's that are only ever raised. What any lane leaves is taken over.
    """

    def __init__(self, run: BatchEntry, loop: Struct, tallies: Sequence[NDArray[Any]] = ()) -> None:
        self._run, self._loop, self._tallies = run, loop, [t for t in tallies if t.size]
        self._copy: LaneCopy | None = None
        self._tried, self.rows_in_lanes = False, 0

    def __call__(self, values: Floats2, width: int, together: int | None = None) -> Floats2:
        """The scores `[row, width]`. Only rows of one run of `together` may share a bundle."""
        together = together or len(values)
        if not self._tried and len(values) >= WIDTH:
            self._make_copy()
        if not self._copy or together < 2:
            return self.singly(values, width)
        bundles = _bundles(len(values), together)
        found, parted = self._in_lanes(values, bundles, width)
        lanes = found.swapaxes(1, 2).reshape(len(values) // together, -1, width)
        scores = np.ascontiguousarray(lanes[:, :together]).reshape(-1, width)
        self.rows_in_lanes += len(values)
        if parted:
            self._regroup(values, np.unique(bundles[parted]), together, scores)
        return scores

    def _regroup(self, values: Floats2, rows: Ints, together: int, scores: Floats2) -> None:
        """The neighbours that make up one gradient seldom part, so each such run tries again."""
        parted = values[rows]
        apart = (np.abs(np.diff(parted, axis=0)) > _CLOSE * (1 + np.abs(parted[1:]))).any(axis=1)
        apart |= np.diff(rows // together) > 0
        close = np.split(rows, np.flatnonzero(apart) + 1)
        runs = [run for each in close for run in in_runs(each, WIDTH)]
        again = [run[np.minimum(np.arange(WIDTH), len(run) - 1)] for run in runs if len(run) > 1]
        bundles = np.array(again, np.int64).reshape(-1, WIDTH)
        found, left = self._in_lanes(values, bundles, scores.shape[1])
        scores[bundles] = found.swapaxes(1, 2)
        rows = np.concatenate([np.unique(bundles[left]), *(run for run in runs if len(run) == 1)])
        if len(rows):
            scores[rows] = self.singly(values[rows], scores.shape[1])
        self.rows_in_lanes -= len(rows)

    def _in_lanes(self, values: Floats2, bundles: Ints2, width: int) -> tuple[Floats3, list[int]]:
        """Scores `[bundle, width, lane]` of rows `[bundle, lane]`, and the bundles that parted."""
        both = aligned_zeros(len(bundles) * (values.shape[1] + width), WIDTH)
        split = len(bundles) * values.shape[1]
        given = both[:split].reshape(-1, values.shape[1], WIDTH)
        found = both[split:].reshape(-1, width, WIDTH)
        given[:], parted, done = values.take(bundles, axis=0).swapaxes(1, 2), [], 0
        while done < len(bundles):
            if (done := self._until_diverged(given, found, done)) < len(bundles):
                parted.append(done)
                done += 1
        return found, parted

    def singly(self, values: Floats2, width: int) -> Floats2:
        """The same, without lanes."""
        scores = np.zeros((len(values), width))
        self._run.singly(self._loop, np.ascontiguousarray(values, np.float64), scores)
        return scores

    def _make_copy(self) -> None:
        structs, self._tried = _structs_under(self._loop), True
        parts = [struct for struct in structs if isinstance(struct, Part)]
        if (
            not all(part._lane_copy for part in parts)
            or (copy := LaneCopy(structs)).size > MOST_BYTES
        ):
            return
        when_compiled(self._run.unit, *(part._lane_copy for part in parts))
        copy.fill()
        self._copy, self._fresh = copy, copy.memory.copy()
        self.address = copy.address(self._loop.address)
        self._lane_tallies = [copy.view(tally) for tally in self._tallies]

    def _until_diverged(self, given: NDArray[Any], found: NDArray[Any], first: int) -> int:
        """Fill in bundles from `first` on, and return the first that was not finished."""
        assert self._copy
        end, diverged = len(given), False
        try:
            self._run.together(self, given[first:], found[first:])
        except DivergedError:
            begun = found[first:].reshape(end - first, -1).any(axis=1)
            end, diverged = first + int(np.flatnonzero(begun).max(initial=0)), True
        for tally, copy in zip(self._tallies, self._lane_tallies, strict=True):
            if np.count_nonzero(copy):
                np.maximum(tally, copy.max(axis=1), out=tally)
        if diverged:
            self._copy.memory[:] = self._fresh
        return end
