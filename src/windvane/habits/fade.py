"""Forgetting by night, at a pace that does not depend on how often a table learns."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Indices, Struct, as_indices, part
from windvane._settings import FRACTION, count, setting
from windvane.core import Builder, Memory, Night
from windvane.errors import Error
from windvane.memory.base import Hooks, Rule
from windvane.model import Table
from windvane.model.ties import read_ties, tied_slots


@dataclass(frozen=True)
class Fade(Rule):
    """Each night, fade towards the prior counts b0: b <- b0 + keep (b - b0).

    `memory.Decay` forgets whenever it learns. With this rule a table can learn at every step, and
    yet forget by the trial.

    Args:
        keep: The share of what was learned that a night leaves.
        day: Trials between nights.
        ties: Fade only the columns that have these numbers in the `tie` of the table's `Counts`.
    """

    kind = "fade"
    keep: float = setting(0.9, FRACTION)
    _: KW_ONLY
    day: int = setting(1, count(), kw_only=True)
    ties: Sequence[int] | None = setting(None, read_ties, kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        if self.ties and len(tables) > 1:
            raise Error(f"Fade's ties are for one table. Name it, such as {tables[0].name!r}.")
        slots = tied_slots(tables[0], self.ties) if self.ties else np.arange(len(memory.counts))
        fader = _Fader(slots=as_indices(slots))
        return Hooks(fader, night=Night(rule=_night.bind(fader), every=self.day))


class _Fader(Struct):
    keep: float
    slots: Indices


@part
def _night(fader: _Fader, memory: Memory) -> None:
    for slot in fader.slots:
        gained = memory.counts[slot] - memory.prior[slot]
        memory.counts[slot] = memory.prior[slot] + fader.keep * gained
