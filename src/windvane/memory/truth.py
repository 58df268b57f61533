"""The ceiling against which other rules are measured."""

from dataclasses import dataclass

from windvane._jit import Struct
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, Rule
from windvane.model import Table


@dataclass(frozen=True)
class Truth(Rule):
    """Be told the world's true probabilities before each trial, and learn nothing otherwise.

    It works only in `simulate`, with a world that can state its truth for these tables.
    """

    kind = "truth"
    _adds_experience = True
    _overwrites = True
    _is_told = True

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        return Hooks(Struct())
