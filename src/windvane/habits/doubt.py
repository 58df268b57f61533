"""Forgetting what a failure used."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats, Read, Struct, part
from windvane._settings import FRACTION, count, setting
from windvane.core import Builder, Evidence, Memory, Night
from windvane.memory.base import Hooks, Rule
from windvane.model import Table


@dataclass(frozen=True)
class Doubt(Rule):
    """After a failed trial, fade the distributions that it used, and leave all others as they are.

        b <- b0 + keep^u (b - b0)

    Here b0 is the prior, and u the experience that the distribution had in the trial, up to 1. It
    counts as used even if `Gate` lets none of that through, and it may learn at every step. Unlike
    steady forgetting, this costs an expert nothing for as long as it succeeds.

    Args:
        keep: The share of what was learned that a failure leaves.
        after: Heed only failures that took at least this many moves. At the most that a trial may
            have, those are the ones that ran out of time.
    """

    kind = "doubt"
    _watches = True
    keep: float = setting(0.5, FRACTION)
    _: KW_ONLY
    after: int = setting(0, count(0), kw_only=True)

    @property
    def _needs_success(self) -> bool:
        return True

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        used = np.zeros(len(memory.group_start) - 1)
        doubter = _Doubter(evidence=builder.evidence, after=self.after, used=used)
        night = Night(rule=_judge.bind(doubter), every=1)
        return Hooks(doubter, _watch.bind(doubter), night, lasting=doubter.views("used"))


class _Doubter(Struct):
    evidence: Read[Evidence]
    keep: float
    after: int
    used: Floats  # [group]: its experience in this trial


@part
def _watch(doubter: _Doubter, memory: Memory) -> None:
    for group in range(len(doubter.used)):
        for slot in range(memory.group_start[group], memory.group_start[group + 1]):
            doubter.used[group] += memory.experience[slot]


@part
def _judge(doubter: _Doubter, memory: Memory) -> None:
    failed = memory.success == 0.0 and doubter.evidence.step >= doubter.after
    for group in range(len(doubter.used)):
        if failed and doubter.used[group] > 0.0:
            keep = doubter.keep ** min(doubter.used[group], 1.0)
            for slot in range(memory.group_start[group], memory.group_start[group + 1]):
                gained = memory.counts[slot] - memory.prior[slot]
                memory.counts[slot] = memory.prior[slot] + keep * gained
        doubter.used[group] = 0.0
