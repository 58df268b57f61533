"""Remembering only the latest experience."""

from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Struct, in_lockstep, long_part
from windvane._maths import copy
from windvane._settings import count, one_of, setting
from windvane.core import Builder, Memory
from windvane.core.builder import afford
from windvane.memory.base import Hooks, LearningRule
from windvane.model import Table


@dataclass(frozen=True)
class Window(LearningRule):
    """A rolling window: b = b0 + rate sum_k w_k x_k, over the last `size` updates.

    Pancham (2021), 3.3.3; the tapers are proposed in its section 6.2.

    Args:
        size: How many trials (or steps) are remembered.
        shape: The weight of the experience of age k, the latest being 0: "flat" 1, "linear"
            1 - k / size, or "cosine" (1 + cos(pi k / size)) / 2.
    """

    kind = "window"
    _overwrites = True
    size: int = setting(8, count(1, 1_000_000))
    shape: str = setting("flat", one_of("flat", "linear", "cosine"), kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        afford(8.0 * self.size * len(memory.counts), f"A window of {self.size:,}", "Shorten it.")
        age = np.arange(self.size) / self.size
        weights = {"flat": age**0, "linear": 1 - age, "cosine": (1 + np.cos(np.pi * age)) / 2}
        window = _Window(
            weights=weights[self.shape], history=np.zeros((self.size, len(memory.counts)))
        )
        return Hooks(window, _update.bind(window), lasting={"history": window.history})


class _Window(Struct):
    rate: float
    weights: Floats  # [age]
    history: Floats2  # [update modulo size, slot]


@in_lockstep
@long_part
def _update(window: _Window, memory: Memory) -> None:
    counts, size = memory.counts, len(window.weights)
    copy(window.history[memory.updates % size], memory.experience)
    # Summed afresh: subtracting the oldest would leave rounding residue in counts that are zero.
    copy(counts, memory.prior)
    for age in range(min(size, memory.updates + 1)):
        weight = window.rate * window.weights[age]
        experience = window.history[(memory.updates - age) % size]
        for i in range(len(counts)):
            counts[i] += weight * experience[i]
