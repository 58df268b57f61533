"""Random streams: SplitMix64 (Steele, Lea and Flood, 2014), whose whole state is one word."""

import math
from typing import Any

import numpy as np

from windvane._jit import Floats, Struct, entry, inline, kernel
from windvane._jit.user import compiled_method

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


class Stream(Struct):
    """A random stream. A user's world draws from it with `random()`, compiled or not."""

    position: int

    def random(self) -> float:
        """A uniform number in [0, 1)."""
        return _uniform_from_python(self)


@inline
def _mix(signed: Any) -> np.uint64:
    word = np.uint64(signed)  # helpers get their integers as int64, which shifts differently
    word = (word ^ (word >> np.uint64(30))) * _FIRST
    word = (word ^ (word >> np.uint64(27))) * _SECOND
    return word ^ (word >> np.uint64(31))


@kernel
def reseed(stream: Stream, seed: int, episode: int, purpose: int) -> None:
    """Start the stream that belongs to one seed, one episode and one purpose within it."""
    word = _mix(np.uint64(seed) + _GOLDEN)
    word = _mix(word + np.uint64(episode) * _GOLDEN)
    stream.position = np.int64(_mix(word + np.uint64(purpose) * _GOLDEN))  # type: ignore[assignment]


@inline
def uniform(stream: Stream) -> float:
    """A uniform number in [0, 1), with 53 random bits."""
    word = np.uint64(stream.position) + _GOLDEN
    stream.position = np.int64(word)  # type: ignore[assignment]
    return float(np.int64(_mix(word) >> np.uint64(11))) * 2.0**-53


@kernel
def normal(stream: Stream) -> float:
    """A standard normal number, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(2.0 * math.pi * uniform(stream))


@inline
def draw(stream: Stream, probabilities: Floats) -> int:
    """An index drawn with the given probabilities. One of probability zero is never drawn."""
    left, chosen = uniform(stream), 0
    for i in range(len(probabilities)):  # stopping at once would mislead the branch predictor
        chosen = i if (left >= 0.0) & (probabilities[i] > 0.0) else chosen
        left -= probabilities[i]
        if i % 16 == 15 and left < 0.0:
            break
    return chosen


@entry
def _uniform_from_python(stream: Stream) -> float:
    return uniform(stream)


@compiled_method(Stream, "random")
def _random_method(stream: Stream) -> float:
    return uniform(stream)
