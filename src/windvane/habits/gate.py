"""Learning from successes only."""

from dataclasses import dataclass

from windvane._jit import Struct, in_lockstep, part
from windvane._settings import FRACTION, setting
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, Rule
from windvane.model import Table


@dataclass(frozen=True)
class Gate(Rule):
    """Let a trial's experience through only if the trial succeeded.

    Ungated habits reinforce failures too, so an agent can lock onto a choice that never pays.

    Args:
        leak: The share of a failed trial's experience that gets through all the same.
    """

    kind = "gate"
    _alters_counts = False
    leak: float = setting(0.0, FRACTION)

    @property
    def _needs_success(self) -> bool:
        return True

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        gate = _Gate()
        return Hooks(gate, _filter.bind(gate))


class _Gate(Struct):
    leak: float


@in_lockstep
@part
def _filter(gate: _Gate, memory: Memory) -> None:
    if memory.success == 0.0:
        for slot in range(len(memory.experience)):
            memory.experience[slot] *= gate.leak
