"""Rules under which old experience fades at a fixed rate, or not at all."""

from dataclasses import dataclass

from windvane._jit import Struct, in_lockstep, long_part
from windvane._settings import FRACTION, NON_NEGATIVE, setting
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, LearningRule
from windvane.model import Table


@dataclass(frozen=True)
class Accumulate(LearningRule):
    """Never forget: b <- b + rate x. This is the standard rule, and the default."""

    kind = "accumulate"

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        fading = _Fading()
        return Hooks(fading, _forget.bind(fading))


@dataclass(frozen=True)
class Constant(LearningRule):
    """Forget a fixed share of every count: b <- (1 - forget) b + rate x (Pancham 2021, 3.3.1).

    Args:
        forget: The share that is lost at each update.
        lower_bound: Forgetting takes no count below this, though it raises none that is already
            lower (proposed in section 6.2).
    """

    kind = "constant"
    forget: float = setting(0.1, FRACTION)
    lower_bound: float = setting(0.0, NON_NEGATIVE, kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        fading = _Fading()
        return Hooks(fading, _forget.bind(fading))


@dataclass(frozen=True)
class Decay(LearningRule):
    """Fade towards the prior counts b0: b <- b0 + keep (b - b0) + rate x."""

    kind = "decay"
    keep: float = setting(0.9, FRACTION)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        fading = _Fading()
        return Hooks(fading, _decay.bind(fading))


class _Fading(Struct):
    rate: float
    forget: float
    lower_bound: float
    keep: float


@in_lockstep
@long_part
def _forget(rule: _Fading, memory: Memory) -> None:
    counts, keep, bound, rate = memory.counts, 1.0 - rule.forget, rule.lower_bound, rule.rate
    for i in range(len(counts)):
        counts[i] = max(keep * counts[i], min(counts[i], bound)) + rate * memory.experience[i]


@in_lockstep
@long_part
def _decay(rule: _Fading, memory: Memory) -> None:
    counts, prior, keep, rate = memory.counts, memory.prior, rule.keep, rule.rate
    for i in range(len(counts)):
        counts[i] = prior[i] + keep * (counts[i] - prior[i]) + rate * memory.experience[i]
