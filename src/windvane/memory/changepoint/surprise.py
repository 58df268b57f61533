"""Forgetting in proportion to surprise."""

from dataclasses import dataclass

from windvane._jit import Struct, in_lockstep, part
from windvane._settings import setting
from windvane.core import Builder, Memory
from windvane.memory.base import Hooks, LearningRule
from windvane.memory.changepoint.hypotheses import Hypotheses, build_hypotheses, learn
from windvane.memory.changepoint.rules import HAZARD
from windvane.model import Table


@dataclass(frozen=True)
class Surprise(LearningRule):
    """Forget more, the better the prior b0 predicted the experience x than the counts b did.

        S = P(x | b0) / P(x | b),   m = hazard / (1 - hazard),   change = m S / (1 + m S)
        b <- (1 - change) b + change b0 + rate x

    This is variational SMiLe (Liakoni and colleagues, 2021), which Pancham (2021) proposes in
    6.2.2. It reports `change`.

    Args:
        hazard: The prior probability of a change before each update.
    """

    kind = "surprise"
    hazard: float = setting(0.05, HAZARD)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        surprise = _Surprise(hypotheses=build_hypotheses(memory, 2))
        reported = {"change": surprise.view("change")}
        return Hooks(surprise, _update.bind(surprise), lasting=reported, diagnostics=reported)


class _Surprise(Struct):
    rate: float
    hazard: float
    change: float
    hypotheses: Hypotheses  # the counts, and the prior


@in_lockstep
@part
def _update(surprise: _Surprise, memory: Memory) -> None:
    counts, hypotheses = memory.counts, surprise.hypotheses
    for slot in range(len(counts)):
        hypotheses.counts[slot, 0], hypotheses.counts[slot, 1] = counts[slot], memory.prior[slot]
    learn(hypotheses, memory, 0.0)
    changed = surprise.hazard * hypotheses.likelihood[1]
    surprise.change = changed / (changed + (1.0 - surprise.hazard) * hypotheses.likelihood[0])
    for slot in range(len(counts)):
        counts[slot] += surprise.change * (memory.prior[slot] - counts[slot])
        counts[slot] += surprise.rate * memory.experience[slot]
