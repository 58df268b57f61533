"""Counts as the cell state of an LSTM."""

import math
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Struct, inline, part
from windvane._settings import flag, setting
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, LearningRule
from windvane.model import Table


@dataclass(frozen=True)
class LSTM(LearningRule):
    """An LSTM cell with unit weights and no biases, for each count (Pancham 2021, 3.3.2).

        g = sigmoid(x + h),   b <- g b + g tanh(x + h),   h <- g tanh(b),   at first h = tanh(b)

    Args:
        tanh: False drops the tanh on the input, b <- g b + g (x + h), so that repeated experience
            is not capped at 1 (proposed in section 6.2). h keeps its own, which bounds the cell.
    """

    kind = "lstm"
    tanh: bool = setting(True, flag)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        cell = _Cell(tanh=self.tanh, hidden=np.zeros(len(memory.counts)))
        return Hooks(cell, _update.bind(cell), lasting={"hidden": cell.hidden})


class _Cell(Struct):
    rate: float
    tanh: bool
    hidden: Floats


@inline
def _tanh(x: float) -> float:
    return math.tanh(x) if x > 0.0 else 0.0  # most counts of a large table are zero


@part
def _update(cell: _Cell, memory: Memory) -> None:
    counts, hidden = memory.counts, cell.hidden
    for i in range(len(counts)):
        if memory.updates == 0:
            hidden[i] = _tanh(counts[i])
        drive = cell.rate * memory.experience[i] + hidden[i]
        gate = 1.0 / (1.0 + math.exp(-drive)) if drive > 0.0 else 0.5
        counts[i] = gate * (counts[i] + (_tanh(drive) if cell.tanh else drive))
        hidden[i] = gate * _tanh(counts[i])
