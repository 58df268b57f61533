"""pymdp's filter, sweep for sweep."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from windvane._jit import Floats, Indices2, Read, Struct, inline, kernel, part
from windvane._maths import EPSILON, copy, fill, safe_log, softmax
from windvane._settings import NON_NEGATIVE, count, flag, one_of, setting
from windvane.core import Belief, Builder, PolicyList
from windvane.core.outcomes import SOFT_LOG, outcome_likelihood
from windvane.core.tables import B
from windvane.inference import MeanField
from windvane.inference.mean_field.filter import Filter, build_filter, predict_marginals, summarise
from windvane.inference.mean_field.marginals import columns_of, places_of
from windvane.inference.mean_field.prediction import build_prediction
from windvane.model import Soft
from windvane.pymdp.learning import build_smoother
from windvane.pymdp.logs import guarded_log
from windvane.pymdp.tables import amend_tables


@dataclass(frozen=True)
class FixedPoint(MeanField):
    """`MeanField` as pymdp runs it: from flat beliefs, all factors at once, for a set time.

    Its beliefs need not have converged, and nothing is ever ruled out, since a probability of 0
    counts as 2^-52. So it reports no step as `unsettled` or `ruled_out`.

    Args:
        sweeps: `num_iter`.
        tolerance: Stop once a sweep moves the free energy by less: the legacy agent's `dF_tol`.
        legacy: Guard logarithms as `pymdp.legacy` does.
        novelty: "exact", or "legacy" for 1 / a_i - 1 / a_0 in place of the divergence.
        independent_novelty: As in `MeanField`, but true by default.
        window: Learn from each factor's smoothed chain, as "ovf" and "exact" do. A rule that acts
            by step is then given the last so many steps, each time. By default beliefs are
            filtered, and each step counts once.
        categorical: Read an outcome that is a vector as `Soft(vector, log=True)`.
        untaught: `{table: (probabilities, counts)}`. While a table of A or B has just these
            counts, the agent believes these probabilities in place of their mean.
    """

    kind = "pymdp-fixed-point"
    sweeps: int = setting(16, count(1, 100_000))
    tolerance: float = setting(0.0, NON_NEGATIVE)
    _: KW_ONLY
    legacy: bool = setting(False, flag, kw_only=True)
    novelty: str = setting("exact", one_of("exact", "legacy"), kw_only=True)
    independent_novelty: bool = setting(True, flag, kw_only=True)
    window: int | None = setting(None, count(), kw_only=True)
    categorical: bool = setting(False, flag, kw_only=True)
    untaught: Any = field(default=None, repr=False, compare=False)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        amend_tables(builder, self.untaught, self.legacy, self.novelty == "legacy")
        shared, builder.independent_novelty = build_filter(builder, self), self.independent_novelty
        sweeps = _Sweeps(
            filter=shared,
            legacy=self.legacy,
            logs=np.zeros(len(shared.prior)),
            watched=_legacy_parents(builder) if self.legacy else builder.packed.parents,
        )
        builder.infer, builder.summarise = _infer.bind(sweeps), summarise.bind(shared)
        builder.smooth = build_smoother(builder, shared, self.window)
        if policies is not None:
            builder.predict = build_prediction(builder)

    def _read(self, outcomes: Any) -> Any:
        if not self.categorical or isinstance(outcomes, str) or not np.iterable(outcomes):
            return outcomes
        if isinstance(outcomes, Mapping):
            return {name: _weighted(outcome) for name, outcome in outcomes.items()}
        return [_weighted(outcome) for outcome in outcomes]


def _weighted(outcome: Any) -> Any:
    if not np.ndim(outcome):
        return outcome
    weights = np.asarray(outcome)
    weights = weights.ravel() if weights.size == weights.shape[-1] else weights
    return Soft(weights, log=True) if weights.any() else None


def _legacy_parents(builder: Builder) -> Indices2:
    """To tell when to stop, the legacy agent reads each A as if its factors were in order."""
    packed, parents = builder.packed, builder.packed.parents.copy()
    for m, factors in enumerate(builder.model.A_dependencies):
        if factors:
            states = builder.state_map(sorted(factors)).entries
            parents[packed.first_column[m] : packed.first_column[m + 1], : len(factors)] = states
    return parents


class _Sweeps(Struct):
    filter: Filter
    legacy: bool
    logs: Floats  # [marginal]
    watched: Read[Indices2]  # [column, parent]: for the free energy that ends the sweeps


@kernel
def _sweep(sweeps: _Sweeps, marginals: Floats) -> None:
    """q_f = softmax(ln prior_f + E[ln likelihood]), under the others' last marginals."""
    shared, tables, logs = sweeps.filter, sweeps.filter.tables, sweeps.logs
    copy(logs, shared.log_prior)
    for column in range(len(shared.log_likelihood)):
        for axis in range(tables.parents.shape[1]):
            weight = shared.log_likelihood[column]
            for other in range(tables.parents.shape[1]):
                if other != axis:
                    weight *= marginals[tables.parents[column, other]]
            logs[tables.parents[column, axis]] += weight
    for factor in range(len(tables.action_count)):
        first, end = tables.marginal_start[factor], tables.marginal_start[factor + 1]
        softmax(logs[first:end])
        copy(marginals[first:end], logs[first:end])


@kernel
def _complexity(sweeps: _Sweeps, marginals: Floats) -> float:
    total = 0.0
    for i in range(len(marginals) - 1):
        total += marginals[i] * (
            guarded_log(marginals[i], sweeps.legacy) - sweeps.filter.log_prior[i]
        )
    return total


@kernel
def _free_energy(sweeps: _Sweeps, marginals: Floats, parents: Read[Indices2]) -> float:
    shared, total = sweeps.filter, _complexity(sweeps, marginals)
    for column in range(len(shared.log_likelihood)):
        weight = shared.log_likelihood[column]
        for place in parents[column]:
            weight *= marginals[place]
        total -= weight
    return total


@inline
def _take_logs(sweeps: _Sweeps, belief: Belief) -> None:
    shared, tables, evidence = sweeps.filter, sweeps.filter.tables, belief.evidence
    for i in range(len(shared.prior)):
        shared.log_prior[i] = guarded_log(shared.prior[i], sweeps.legacy)
    for modality in range(tables.first[B]):
        guarded = evidence.outcomes[evidence.row, modality] == SOFT_LOG  # entry by entry
        for column in columns_of(tables, modality):
            chance = outcome_likelihood(tables, evidence, modality, column, EPSILON)
            log = safe_log(chance) if guarded else guarded_log(chance, sweeps.legacy)
            shared.log_likelihood[column] = log


@part
def _infer(sweeps: _Sweeps, belief: Belief) -> None:
    shared, tables, evidence = sweeps.filter, sweeps.filter.tables, belief.evidence
    marginals, row = belief.history[evidence.row], evidence.row
    if evidence.step == 0:
        copy(shared.prior, evidence.prior)
    else:
        predict_marginals(tables, belief.history[row - 1], evidence.actions[row - 1], shared.prior)
    _take_logs(sweeps, belief)
    fill(marginals, 1.0)
    for factor in range(len(tables.action_count)):
        for i in places_of(tables, factor):
            marginals[i] /= len(places_of(tables, factor))
    last = _complexity(sweeps, marginals) if shared.tolerance > 0.0 else math.nan
    for _ in range(shared.sweeps if shared.coupled else 1):
        _sweep(sweeps, marginals)
        if shared.tolerance > 0.0:
            before, last = last, _free_energy(sweeps, marginals, sweeps.watched)
            if abs(last - before) < shared.tolerance:
                break
    belief.restarted[row] = False
    belief.surprise = belief.free_energy = _free_energy(sweeps, marginals, tables.parents)
