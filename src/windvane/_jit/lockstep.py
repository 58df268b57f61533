"""Running a loop for eight parameter vectors at once, one in each lane, from the same source.

In a replay all the vectors meet the same outcomes and actions, so only the floats differ. The loop
and its parts are compiled a second time with lanes for floats, and work on a `Twin` of their
structs. Where the lanes would take different branches, those vectors are run one by one.
"""

import bisect
import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit.arrays import Floats2, Ints, Ints2
from windvane._jit.compiler import Part, Unit, entry, runner, when_compiled
from windvane._jit.lanes import WIDTH, aligned_zeros
from windvane._jit.machine import DivergedError
from windvane._jit.struct import Shared, Struct, is_struct

MOST_BYTES = 2**22  # of a twin. A larger one would lose in the cache what it gains in the lanes.
_CLOSE = 1e-4


def _structs_under(root: Struct) -> list[Struct]:
    found, waiting = {}, [root]
    while waiting:
        if (struct := waiting.pop()).address not in found and not isinstance(struct, Shared):
            found[struct.address] = struct
            waiting += struct._owners[:1] if isinstance(struct, Part) else []
            for name, (_, kind) in struct._layout.items():
                if is_struct(kind) and name in struct.__dict__:
                    waiting += getattr(struct, name) if kind.axes else [getattr(struct, name)]
    return list(found.values())


def _arrays_of(struct: Struct) -> dict[str, NDArray[Any]]:
    held = struct.__dict__
    return {
        name: held[f"_{name}_addresses" if is_struct(kind) else name]
        for name, (_, kind) in struct._layout.items()
        if kind.axes and name in held
    }


def _start(array: NDArray[Any]) -> int:
    return array.__array_interface__["data"][0]


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that one is a view of, or else itself."""
    return array.base if isinstance(array.base, np.ndarray) else array


def in_runs(rows: NDArray[Any], most: int) -> list[NDArray[Any]]:
    """Some rows, cut into runs of `most` and what is left."""
    return [rows[first : first + most] for first in range(0, len(rows), most)]


def _spread(array: NDArray[Any]) -> int:
    """How many times as long it is in a twin. That goes by whether its memory is that of floats."""
    return WIDTH if np.float64 in (owner_of(array).dtype, array.dtype) else 1


class Twin:
    """A copy of some structs and their arrays, in which each float and each field has lanes.

    Arrays that share memory still do.
    """

    def __init__(self, structs: Sequence[Struct]) -> None:
        self._structs, self._spans = structs, list[list[int]]()  # start, end, spread
        arrays = [a for each in structs for a in (each._reals, *_arrays_of(each).values())]
        for start, size, spread in sorted((_start(a), a.nbytes, _spread(a)) for a in arrays):
            if self._spans and start < self._spans[-1][1]:
                self._spans[-1][1] = max(self._spans[-1][1], start + size)
            elif size:
                self._spans.append([start, start + size, spread])
        self._starts = [start for start, _, _ in self._spans]
        lines = [-((start - end) * spread // 64) for start, end, spread in self._spans]
        self._places = (64 * np.cumsum([0, *lines])).tolist()
        self.size: int = self._places[-1]

    def fill(self) -> None:
        """Make the copy."""
        self.memory = aligned_zeros(self.size // 8).view(np.uint8)
        self._base = _start(self.memory)
        for (start, end, spread), place in zip(self._spans, self._places, strict=False):
            source = np.frombuffer(ctypes.string_at(start, end - start), np.uint8)
            source = source.view(np.int64).repeat(spread).view(np.uint8) if spread > 1 else source
            self.memory[place : place + len(source)] = source
        for struct in self._structs:
            self._relink(struct)

    def address(self, original: int) -> int:
        """Where something is in the copy."""
        span = bisect.bisect(self._starts, original) - 1
        return (
            self._base + self._places[span] + (original - self._starts[span]) * self._spans[span][2]
        )

    def view(self, array: NDArray[Any]) -> NDArray[Any]:
        """An array's copy, as `[item, lane]`."""
        place, spread = self.address(_start(array)) - self._base, _spread(array)
        return (
            self.memory[place : place + array.nbytes * spread].view(array.dtype).reshape(-1, spread)
        )

    def _relink(self, struct: Struct) -> None:
        words, arrays = self.view(struct._words)[:, 0], _arrays_of(struct)
        if isinstance(struct, Part):
            words[:] = struct._twin.address, self.address(struct.own)
        for name, (word, kind) in struct._layout.items():
            if name in arrays and arrays[name].size:
                words[word] = self.address(_start(array := arrays[name]))
                if is_struct(kind):
                    self.view(array)[:, 0] = [self.address(each) for each in array.tolist()]
                elif kind.item is np.uint8:
                    words[word + 1] *= _spread(array)
                elif kind.item is not np.float64 and _spread(array) > 1:
                    raise TypeError(f"{name} is a view of floats, so it must be floats or bytes")
            elif (
                is_struct(kind) and words[word] and not (kind.axes or issubclass(kind.item, Shared))
            ):
                words[word] = self.address(int(words[word]))


class BatchEntry:
    """An entry `f(loop, values, scores)` that fills a row of scores for each row of values.

    It must start afresh for each row, and take them in order.
    """

    def __init__(self, function: Callable[[Any, Any, Any], None]) -> None:
        self.singly, self.unit = entry(function), Unit(function, lockstep=True)
        self.together = runner(self.unit)


class Batches:
    """One loop, which goes over to lanes at its first batch that fills them, if all its parts can.

    The results are those of single runs, to rounding.

    Args:
        tallies: Arrays of the loop's that are only ever raised. What any lane leaves is taken over.
    """

    def __init__(self, run: BatchEntry, loop: Struct, tallies: Sequence[NDArray[Any]] = ()) -> None:
        self._run, self._loop, self._tallies = run, loop, [t for t in tallies if t.size]
        self._twin: Twin | None = None
        self._tried, self.rows_in_lanes = False, 0

    def __call__(self, values: Floats2, width: int, together: int | None = None) -> Floats2:
        """The scores `[row, width]`. Only rows of one run of `together` may share a bundle."""
        together = together or len(values)
        if not self._tried and len(values) >= WIDTH:
            self._make_twin()
        if not self._twin or together < 2:
            return self.singly(values, width)
        scores, lanes = np.empty((len(values), width)), np.arange(together + -together % WIDTH)
        firsts = np.arange(0, len(values), together)[:, None]
        bundles = (firsts + np.minimum(lanes, together - 1)).reshape(-1, WIDTH)
        if len(rows := self._in_lanes(values, bundles, scores)):
            # The neighbours that make up one gradient seldom part, so each such run tries again.
            parted = values[rows]
            apart = (np.abs(np.diff(parted, axis=0)) > _CLOSE * (1 + np.abs(parted[1:]))).any(
                axis=1
            )
            apart |= np.diff(rows // together) > 0
            runs = [
                b for run in np.split(rows, np.flatnonzero(apart) + 1) for b in in_runs(run, WIDTH)
            ]
            again = [
                run[np.minimum(np.arange(WIDTH), len(run) - 1)] for run in runs if len(run) > 1
            ]
            left = self._in_lanes(values, np.array(again, np.int64).reshape(-1, WIDTH), scores)
            rows = np.concatenate([left, *(run for run in runs if len(run) == 1)])
            scores[rows] = self.singly(values[rows], width) if len(rows) else 0.0
        self.rows_in_lanes += len(values) - len(rows)
        return scores

    def _in_lanes(self, values: Floats2, bundles: Ints2, scores: Floats2) -> Ints:
        """Fill in the rows `bundles[bundle, lane]`, and return those whose lanes parted."""
        given, found = (aligned_zeros(len(bundles), a.shape[1], WIDTH) for a in (values, scores))
        given[:], parted, done = values[bundles].swapaxes(1, 2), [], 0
        while done < len(bundles):
            if (done := self._until_diverged(given, found, done)) < len(bundles):
                parted.append(done)
                done += 1
        scores[bundles] = found.swapaxes(1, 2)
        return np.unique(bundles[parted]) if parted else bundles[:0, 0]

    def singly(self, values: Floats2, width: int) -> Floats2:
        """The same, without lanes."""
        scores = np.zeros((len(values), width))
        self._run.singly(self._loop, np.ascontiguousarray(values, np.float64), scores)
        return scores

    def _make_twin(self) -> None:
        structs, self._tried = _structs_under(self._loop), True
        parts = [struct for struct in structs if isinstance(struct, Part)]
        if not all(part._twin for part in parts) or (twin := Twin(structs)).size > MOST_BYTES:
            return
        when_compiled(self._run.unit, *(part._twin for part in parts))
        twin.fill()
        self._twin, self._fresh = twin, twin.memory.copy()
        self.address = twin.address(self._loop.address)
        self._copies = [twin.view(tally) for tally in self._tallies]

    def _until_diverged(self, given: NDArray[Any], found: NDArray[Any], first: int) -> int:
        """Fill in bundles from `first` on, and return the first that was not finished."""
        assert self._twin
        end, diverged = len(given), False
        try:
            self._run.together(self, given[first:], found[first:])
        except DivergedError:
            begun = found[first:].reshape(end - first, -1).any(axis=1)
            end, diverged = first + int(np.flatnonzero(begun).max(initial=0)), True
        for tally, copy in zip(self._tallies, self._copies, strict=True):
            np.maximum(tally, copy.max(axis=1), out=tally)
        if diverged:
            self._twin.memory[:] = self._fresh
        return end
