"""Removing the entries of a table that the data do not support."""

import math
from dataclasses import KW_ONLY, dataclass

from windvane._jit import Struct, kernel, part
from windvane._settings import FINITE, count, setting
from windvane.core import Builder, Memory, Night
from windvane.errors import Error
from windvane.habits.averaging import rising
from windvane.memory.base import Hooks, Rule
from windvane.model import Table

REDUCED = 1e-6  # stands in for a prior of zero, against which any sighting then tells heavily


@dataclass(frozen=True)
class Prune(Rule):
    """By night, rule out for good the entries of a distribution that the data do not support.

    The reduced model sets the prior counts of all unsupported entries to nearly zero. With p the
    prior (floor included), n the counts gained and h(x, n) = ln Gamma(x + n) - ln Gamma(x),

        log evidence = sum_k h(rho_k, n_k) - h(sum rho, N) - sum_k h(p_k, n_k) + h(sum p, N).

    An entry is unsupported if dropping it alone raises the evidence. They all go if together they
    raise it by more than `threshold`. The diagnostic `pruned` counts the entries gone.

    Args:
        day: Trials between nights, or None to prune only when the agent is told to sleep.
        threshold: In nats. 3 is odds of 20 to 1.
    """

    kind = "prune"
    _alters_counts = False  # a pruned count is pinned, which no other rule can undo
    day: int | None = setting(None, count())
    _: KW_ONLY
    threshold: float = setting(3.0, FINITE, kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        if any(table.kind == "C" for table in tables):
            raise Error("Pruning C would make an outcome infinitely bad. Prune A, B, D or E.")
        pruner = _Pruner()
        night = Night(rule=_night.bind(pruner), every=self.day or 0)
        return Hooks(
            pruner, night=night, lasting=pruner.views("pruned"), diagnostics=pruner.views("pruned")
        )


class _Pruner(Struct):
    threshold: float
    pruned: float


@kernel
def _prune_group(pruner: _Pruner, memory: Memory, first: int, end: int, floor: float) -> None:
    mass = seen = 0.0
    for slot in range(first, end):
        free = memory.pinned[slot] < 0.0
        mass += memory.prior[slot] + floor if free else memory.pinned[slot]
        seen += max(memory.counts[slot] - memory.prior[slot], 0.0) if free else 0.0
    for deciding in True, False:
        evidence, reduced_mass, kept = 0.0, mass, 0.0
        for slot in range(first, end):
            prior = memory.prior[slot] + floor
            gained = max(memory.counts[slot] - memory.prior[slot], 0.0)
            if memory.pinned[slot] >= 0.0 or prior <= REDUCED:
                continue
            log_ratio = rising(REDUCED, gained) - rising(prior, gained)
            if log_ratio + rising(mass, seen) - rising(mass - prior + REDUCED, seen) <= 0.0:
                kept += gained
                continue
            evidence, reduced_mass = evidence + log_ratio, reduced_mass - prior + REDUCED
            if not deciding:
                memory.pinned[slot] = 0.0
                pruner.pruned += 1.0
        evidence += rising(mass, seen) - rising(max(reduced_mass, REDUCED), seen)
        if kept == 0.0 or math.isnan(evidence) or evidence <= pruner.threshold:
            return


@part
def _night(pruner: _Pruner, memory: Memory) -> None:
    table = 0
    for group in range(len(memory.group_start) - 1):
        first, end = memory.group_start[group], memory.group_start[group + 1]
        while first >= memory.table_start[table + 1]:
            table += 1
        _prune_group(pruner, memory, first, end, memory.floor[table])
