"""A rule that forgets most where it has just learned."""

from dataclasses import dataclass

from windvane._jit import Struct, in_lockstep, part
from windvane._settings import FRACTION, setting
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, LearningRule
from windvane.model import Table


@dataclass(frozen=True)
class Recency(LearningRule):
    """As `Decay`, but new experience also overwrites the old in its own distribution:

        b <- b0 + keep (1 - overwrite n) (b - b0) + rate x

    where n is that distribution's share of the experience x, up to 1. With `overwrite` at 1, only
    the latest outcome of each option is remembered. People weigh it about that much.
    """

    kind = "recency"
    keep: float = setting(0.9, FRACTION)
    overwrite: float = setting(0.5, FRACTION)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        recency = _Recency()
        return Hooks(recency, _update.bind(recency))


class _Recency(Struct):
    rate: float
    keep: float
    overwrite: float


@in_lockstep
@part
def _update(rule: _Recency, memory: Memory) -> None:
    counts, prior, experience = memory.counts, memory.prior, memory.experience
    for group in range(len(memory.group_start) - 1):
        slots, seen = range(memory.group_start[group], memory.group_start[group + 1]), 0.0
        for i in slots:
            seen += experience[i]
        keep = rule.keep * (1.0 - rule.overwrite * min(seen, 1.0))
        for i in slots:
            counts[i] = prior[i] + keep * (counts[i] - prior[i]) + rule.rate * experience[i]
