"""Habits kept per inferred context, so that a specialist can recover when its world changes."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats, Floats2, Read, Struct, inline, kernel, part
from windvane._maths import copy, fill, normalise, total
from windvane._settings import NON_NEGATIVE, Range, count, setting
from windvane.core import Belief, Builder, Memory, Night
from windvane.core.builder import afford
from windvane.errors import Error, shown
from windvane.habits.averaging import ReducedModels
from windvane.habits.nightly import Sleep, sleep_on
from windvane.memory.base import Hooks, Rule
from windvane.model import Table


@dataclass(frozen=True)
class Contexts(Rule):
    """Keep one set of counts per context, and act on those of the most probable one.

    Contexts differ in how often each initial state comes up. Each has its own counts d over those
    states, which start at D. With Lambda(s) the likelihood of a trial given its initial state,

        w_j  ~  ((1 - hazard) w_j + hazard / J) sum_s Lambda(s) d_j(s) / sum d_j

    over the J contexts in use, and one fresh one while any is left. The most probable context alone
    learns from the trial. The diagnostic `context` is its number.

    Args:
        size: The most contexts.
        hazard: The prior probability, per trial, that the context is drawn afresh.
        rate: The learning rate.
        sleep: A `Sleep`. Each context moves towards its slept counts by its share of the day.
    """

    kind = "habit-contexts"
    _adds_experience = True
    _overwrites = True
    size: int = setting(4, count(1, 1_000))
    _: KW_ONLY
    hazard: float = setting(1 / 32, Range(0, 1, above=True), kw_only=True)
    rate: float = setting(1.0, NON_NEGATIVE, kw_only=True)
    sleep: Sleep | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.sleep, Sleep | None):
            raise Error(
                f"Contexts' sleep must be a windvane.habits.Sleep, not {shown(self.sleep)}."
            )

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        belief, slots = builder.belief, len(memory.counts)
        if any(table.kind == "D" for table in tables):
            raise Error("Contexts tells contexts apart by D, so it cannot also govern D.")
        afford(16.0 * self.size * slots, f"{self.size:,} contexts", "Allow fewer.")
        belief.wants_first_marginals = True
        contexts = _Contexts(
            belief=belief,
            counts=np.zeros((self.size, slots)),
            mornings=np.zeros((self.size, slots)),
            starts=np.zeros((self.size, len(belief.marginals) - 1)),
            weights=np.zeros(self.size),
            today=np.zeros(self.size),
            scratch=np.zeros(len(belief.marginals)),
        )
        hooks = Hooks(contexts, _update.bind(contexts), diagnostics=contexts.views("context"))
        hooks.lasting = contexts.views(
            "counts", "mornings", "starts", "weights", "today", "used", "context"
        )
        if self.sleep:
            contexts.reduced = self.sleep._reduced_models(memory)
            hooks.night = Night(rule=_night.bind(contexts), every=self.sleep.day or 0)
            hooks.parameters = {
                f"sleep.{name}": contexts.reduced.view(name) for name in self.sleep._ranges()
            }
        return hooks


class _Contexts(Struct):
    belief: Read[Belief]
    reduced: ReducedModels
    hazard: float
    rate: float
    counts: Floats2  # [context, slot]
    mornings: Floats2  # [context, slot]
    starts: Floats2  # [context, marginal]: d
    weights: Floats  # [context]
    today: Floats  # [context]: trials since the last night
    used: int
    context: float
    scratch: Floats


@kernel
def _explain_start(contexts: _Contexts, context: int) -> float:
    """How well a context predicted the trial, up to a constant, leaving its posterior in scratch.

    The agent's own posterior over its prior gives Lambda, factor by factor.
    """
    belief, starts, evidence = contexts.belief, contexts.starts[context], 1.0
    prior, ends = belief.evidence.prior, belief.tables.marginal_start
    for factor in range(len(ends) - 1):
        first, end = ends[factor], ends[factor + 1]
        for i in range(first, end):
            ratio = belief.first_marginals[i] / prior[i] if prior[i] > 0.0 else 0.0
            contexts.scratch[i] = starts[i] * ratio
        evidence *= normalise(contexts.scratch[first:end]) / total(starts[first:end])
    return evidence


@inline
def _set_up(contexts: _Contexts, memory: Memory) -> None:
    for context in range(len(contexts.weights)):
        copy(contexts.counts[context], memory.counts)
        copy(contexts.mornings[context], memory.counts)
        copy(contexts.starts[context], contexts.belief.evidence.prior)
    contexts.weights[0], contexts.used = 1.0, 1


@part
def _update(contexts: _Contexts, memory: Memory) -> None:
    if memory.updates == 0:
        _set_up(contexts, memory)
    weights, best = (
        contexts.weights[: min(contexts.used + 1, len(contexts.weights))],
        int(contexts.context),
    )
    for context in range(len(weights)):
        prior = (1.0 - contexts.hazard) * weights[context] + contexts.hazard / len(weights)
        weights[context] = prior * _explain_start(contexts, context)
    normalise(weights)
    for context in range(len(weights)):
        best = context if weights[context] > weights[best] else best
    contexts.context, contexts.used = best, max(contexts.used, best + 1)
    contexts.today[best] += 1.0
    _explain_start(contexts, best)
    for i in range(contexts.starts.shape[1]):
        contexts.starts[best, i] += contexts.scratch[i]
    for slot in range(len(memory.counts)):
        contexts.counts[best, slot] += contexts.rate * memory.experience[slot]
    copy(memory.counts, contexts.counts[best])


@part
def _night(contexts: _Contexts, memory: Memory) -> None:
    if normalise(contexts.today) == 0.0:
        return
    for context in range(contexts.used):
        if contexts.today[context] > 0.0:
            sleep_on(
                contexts.reduced,
                memory,
                contexts.mornings[context],
                contexts.counts[context],
                contexts.today[context],
            )
    fill(contexts.today, 0.0)
    copy(memory.counts, contexts.counts[int(contexts.context)])
