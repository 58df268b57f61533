"""The update of the rules that weigh filters of how the world changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from windvane._jit import Struct, call, in_lockstep, inline, part
from windvane._jit.lanes import exp, load, log, store, where_positive
from windvane._maths import dot, rows_for
from windvane.core import Memory
from windvane.core.builder import afford
from windvane.memory.base import Hooks
from windvane.memory.changepoint.filter import ChangeFilter, build_filter, reweigh, sum_shares
from windvane.memory.changepoint.hypotheses import (
    Hypotheses,
    blend,
    blend_unvisited,
    build_hypotheses,
    find_visited,
    learn,
    start_from_counts,
)
from windvane.memory.changepoint.regimes import build_regimes
from windvane.memory.changepoint.segments import build_segments

HAZARD_DRIFT = 1e-4  # the chance, per update, that the hazard itself is drawn afresh


@dataclass(frozen=True)
class ChangeModel:
    """The settings of one filter.

    Attributes:
        recalls: Whether its hypotheses are regimes that recur, or times of the last change.
        size: How many hypotheses.
        strength: Without recall, a change restarts the counts at this times the prior.
        weight: In proportion to its prior probability.
    """

    recalls: bool
    size: int
    hazards: Sequence[float]
    strength: float = 1.0
    weight: float = 1.0


def build_mixture(
    memory: Memory,
    change_models: Sequence[ChangeModel],
    *,
    stretch: int = 1,
    doubt: float = 0.0,
    recency: float = 0.0,
) -> Hooks:
    """A rule's hooks.

    Args:
        stretch: The world may change between trials, and after this many updates within one.
        doubt: The chance that the right filter is then drawn afresh too.
        recency: In acting, a hypothesis's weight is divided by (1 + its age) to this power.
    """
    size = sum(each.size for each in change_models)
    rows = size + sum(each.size**2 + each.size for each in change_models if each.recalls)
    afford(
        8.0 * rows * len(memory.counts), "This memory's hypotheses", "Tie columns, or keep fewer."
    )
    hypotheses = build_hypotheses(memory, size)
    (weak,) = {each.strength for each in change_models} - {1.0} or {1.0}
    mixture = _Mixture(
        hypotheses=hypotheses, stretch=stretch, doubt=doubt, recency=recency, weak=weak
    )
    filters, first, reported = [], 0, ["change", "age", "mean_hazard"]
    lasting = {"hypotheses": hypotheses.counts[:, :size]}
    for number, model in enumerate(change_models):
        prior = model.weight / sum(each.weight for each in change_models)
        filters.append(filter := build_filter(hypotheses, first, model.size, model.hazards, prior))
        first += model.size
        kept = {name: filter.view(name)[..., : model.size] for name in ("weights", "ages", "fresh")}
        kept |= filter.views("credence")
        if model.recalls:
            regimes = build_regimes(filter)
            kept["library"] = regimes.library[..., : len(memory.counts)]
            kept["follows"] = regimes.follows[..., : model.size]
            kept |= regimes.views("visits", "used", "blank")
            mixture.recalling, reported = filter, [*reported, "regime"]
        else:
            kept |= build_segments(filter, model.strength).views("order", "used")
        lasting |= {f"filter{number}.{name}": view for name, view in kept.items()}
    mixture.filters, mixture.recalls = filters, "regime" in reported
    return Hooks(
        mixture,
        _update.bind(mixture),
        also_by_trial=stretch > 1,
        lasting=lasting
        | mixture.views("trials", "waited", "change", "age", "mean_hazard", "regime"),
        diagnostics=mixture.views(*reported),
        cells={"hazard": filters[0].hazards},
    )


class _Mixture(Struct):
    rate: float
    stretch: int
    doubt: float
    recency: float
    weak: float  # the one strength below 1, if a filter has it
    trials: int  # the agent's, at the last update
    waited: int  # updates since the world could last change
    hypotheses: Hypotheses
    filters: list[ChangeFilter]
    recalls: bool
    recalling: ChangeFilter
    change: float
    age: float
    mean_hazard: float
    regime: float


@inline
def _report(mixture: _Mixture) -> None:
    mixture.change = mixture.age = mixture.mean_hazard = 0.0
    for i in range(len(mixture.filters)):
        filter = mixture.filters[i]
        mixture.change += filter.credence * dot(filter.shares, filter.fresh)
        mixture.age += filter.credence * (1.0 + dot(filter.shares, filter.ages))
        for hazard in range(len(filter.hazards)):
            weight = filter.credence * dot(filter.weights[hazard], mixture.hypotheses.real)
            mixture.mean_hazard += weight * filter.hazards[hazard]
    if mixture.recalls:
        shares, top = mixture.recalling.shares, 0.0
        for regime in range(mixture.recalling.size):
            mixture.regime = where_positive(shares[regime] - top, regime, mixture.regime)
            top = max(top, shares[regime])


@inline
def _allow_change(mixture: _Mixture, memory: Memory) -> None:
    for i in range(len(mixture.filters)):
        filter = mixture.filters[i]
        filter.credence += mixture.doubt * (filter.prior - filter.credence)
        for h in range(filter.size):
            filter.ages[h] += 1.0
        call(filter.branch, memory)
        sum_shares(filter)


@inline
def _weigh_for_acting(mixture: _Mixture) -> None:
    """Each hypothesis's probability over (1 + its age)^recency. Lanes are quicker than `**`."""
    for i in range(len(mixture.filters)):  # in order, as each overwrites the last one's padding
        filter = mixture.filters[i]
        for row in range(rows_for(filter.shares, filter.size)):
            share = filter.credence * load(filter.shares, row)
            if mixture.recency:
                share *= exp(-mixture.recency * log(1.0 + load(filter.ages, row)))
            store(mixture.hypotheses.shares[filter.first :], row, share)


@in_lockstep
@part
def _update(mixture: _Mixture, memory: Memory) -> None:
    hypotheses, filters = mixture.hypotheses, mixture.filters
    if memory.updates == 0:
        start_from_counts(hypotheses, memory)
    find_visited(hypotheses, memory)
    learn(hypotheses, memory, mixture.rate)
    mass = 0.0
    for i in range(len(filters)):
        filters[i].credence *= reweigh(filters[i], HAZARD_DRIFT)
        mass += filters[i].credence
    for i in range(len(filters)):
        filters[i].credence /= mass
    _report(mixture)
    mixture.waited += 1
    if mixture.waited == mixture.stretch or mixture.trials != memory.trials:
        mixture.waited, mixture.trials = 0, memory.trials
        _allow_change(mixture, memory)
    _weigh_for_acting(mixture)
    blend(hypotheses, memory)
    blend_unvisited(hypotheses, memory, mixture.weak)
