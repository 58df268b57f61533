"""The mean-field filter, whose cost is linear in the number of factors."""

import math
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Indices, Read, Struct, as_indices, inline, kernel, part
from windvane._maths import (
    EPSILON,
    TINY,
    add_scaled,
    copy,
    fill,
    mix_columns,
    normalise,
    softmax,
    take_logs,
)
from windvane._settings import POSITIVE, count, flag, setting
from windvane.core import BY_STEP, Belief, Builder, Learning, PolicyList, Tables
from windvane.core.outcomes import outcome_likelihood
from windvane.core.tables import B, column_weight
from windvane.inference.base import RULED_OUT_SURPRISE, Inference
from windvane.inference.mean_field.marginals import (
    columns_of,
    columns_under,
    credit_move,
    credit_outcomes,
)
from windvane.inference.mean_field.prediction import build_prediction

_UNLIKELY = 1e-8


@dataclass(frozen=True)
class MeanField(Inference):
    """One marginal per factor, for models whose joint states are too many.

    Factors are updated one at a time, which cannot raise the free energy:

        q_f = softmax(ln prior_f + E_{other factors}[sum_m ln A_m(o_m | s)])

    Prediction, expected free energy and learning use products of marginals, so correlations
    between factors are lost, and information gain is summed over modalities. Steps at which
    the sweeps do not settle are counted in the column `unsettled`, and give one warning.

    Args:
        sweeps: The most passes over the factors in one step.
        tolerance: Stop once a pass moves no probability by more than this.
        independent_novelty: In scoring policies, weigh each count's novelty by the product of its
            outcome's and its state's marginals, as pymdp does, and not by the chance of both.
    """

    kind = "mean-field"
    sweeps: int = setting(256, count(1, 100_000))
    tolerance: float = setting(1e-12, POSITIVE)
    independent_novelty: bool = setting(False, flag, kw_only=True)

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        filtering, builder.independent_novelty = (
            build_filter(builder, self),
            self.independent_novelty,
        )
        builder.infer, builder.summarise = filter_step.bind(filtering), summarise.bind(filtering)
        builder.smooth = lambda: _smooth.bind(filtering)
        if policies is not None:
            builder.predict = build_prediction(builder)


class Filter(Struct):
    """The filter as built for one agent."""

    tables: Read[Tables]
    belief: Belief
    sweeps: int
    tolerance: float
    coupled: bool  # whether any modality depends on several factors
    child_start: Indices  # [factor + 1]
    child_modality: Indices  # [child]: a modality that depends on the factor
    child_axis: Indices  # [child]: which of that modality's parents the factor is
    prior: Floats
    log_prior: Floats
    message: Floats
    later: Floats  # smoothed marginals
    log_likelihood: Floats  # [column of A]: of what was just seen
    clamped: bool  # whether any of those stands for minus infinity


def build_filter(builder: Builder, settings: MeanField) -> Filter:
    """Make room for the filter and its beliefs."""
    model, size = builder.model, len(builder.belief.marginals)
    builder.hold_beliefs(size, factorised=True)
    pairs = [
        (f, m, axis)
        for f in range(len(model.factors))
        for m, parents in enumerate(model.A_dependencies)
        for axis, parent in enumerate(parents)
        if parent == f
    ]
    factor, modality, axis = np.array(pairs, np.int64).reshape(-1, 3).T
    return Filter(
        tables=builder.packed,
        belief=builder.belief,
        sweeps=settings.sweeps,
        tolerance=settings.tolerance,
        coupled=any(len(parents) > 1 for parents in model.A_dependencies),
        child_start=as_indices(np.searchsorted(factor, np.arange(len(model.factors) + 1))),
        child_modality=as_indices(modality),
        child_axis=as_indices(axis),
        prior=np.ones(size),
        log_prior=np.zeros(size),
        message=np.zeros(size),
        later=np.ones(size),
        log_likelihood=np.zeros(builder.packed.first_column[len(model.modalities)]),
    )


@kernel
def predict_marginals(tables: Tables, marginals: Floats, action: int, predicted: Floats) -> None:
    """The marginals after one move."""
    for factor in range(len(tables.action_count)):
        marginal = predicted[tables.marginal_start[factor] : tables.marginal_start[factor + 1]]
        full, columns = tables.full[tables.first[B] + factor], columns_under(tables, factor, action)
        if full and tables.parents.shape[1] == 1:  # the columns are then one factor's states
            parent, values = (
                tables.parents[columns.start, 0],
                tables.value[tables.start[columns.start] :],
            )
            mix_columns(
                marginal,
                marginals[parent : parent + len(columns)],
                values,
                columns.step * len(marginal),
            )
            continue
        fill(marginal, 0.0)
        for column in columns:
            weight = column_weight(tables, column, marginals)
            if full:
                add_scaled(marginal, weight, tables.value[tables.start[column] :])
                continue
            for entry in range(tables.start[column], tables.start[column + 1]):
                marginal[tables.row[entry]] += tables.value[entry] * weight


@kernel
def _update_factor(filtering: Filter, factor: int, marginals: Floats) -> float:
    """Update one marginal, and return how far it moved."""
    tables, message = filtering.tables, filtering.message
    first, end = tables.marginal_start[factor], tables.marginal_start[factor + 1]
    copy(message[first:end], filtering.log_prior[first:end])
    for child in range(filtering.child_start[factor], filtering.child_start[factor + 1]):
        modality, axis = filtering.child_modality[child], filtering.child_axis[child]
        for column in range(tables.first_column[modality], tables.first_column[modality + 1]):
            weight = filtering.log_likelihood[column]
            for parent in range(tables.parents.shape[1]):
                if parent != axis:
                    weight *= marginals[tables.parents[column, parent]]
            message[tables.parents[column, axis]] += weight
    softmax(message[first:end])
    moved = 0.0
    for i in range(first, end):
        moved = max(moved, abs(message[i] - marginals[i]))
        marginals[i] = message[i]
    return moved


@kernel
def _read_outcomes(filtering: Filter, belief: Belief) -> bool:
    """Fill the log-likelihoods, and return whether the prediction rules an outcome out.

    The factors behind such an outcome lose their prior, so that the senses are trusted.
    """
    tables, ruled_out = filtering.tables, False
    for modality in range(tables.first[B]):
        columns = range(tables.first_column[modality], tables.first_column[modality + 1])
        mass = possible = 0.0
        for column in columns:
            chance = outcome_likelihood(tables, belief.evidence, modality, column, EPSILON)
            filtering.log_likelihood[column] = chance
            mass += chance * column_weight(tables, column, filtering.prior)
            possible += chance
        ruled_out |= mass == 0.0
        if mass == 0.0 and possible > 0.0:
            for column in columns:
                for parent in range(tables.parents.shape[1]):
                    filtering.log_prior[tables.parents[column, parent]] = 0.0
    take_logs(filtering.log_likelihood, filtering.log_likelihood)
    clamped = False
    for column in range(len(filtering.log_likelihood)):
        clamped |= filtering.log_likelihood[column] <= -RULED_OUT_SURPRISE
        filtering.log_likelihood[column] = max(
            filtering.log_likelihood[column], -RULED_OUT_SURPRISE
        )
    filtering.clamped = clamped
    return ruled_out


@kernel
def _drop_impossible(filtering: Filter, marginals: Floats) -> None:
    """Clear what the clamped logarithm leaves on states that cannot give the outcomes seen.

    Otherwise a later outcome that the model rules out would pass unnoticed.
    """
    tables, possible = filtering.tables, filtering.message
    for factor in range(len(tables.action_count)):
        first, end = tables.marginal_start[factor], tables.marginal_start[factor + 1]
        for child in range(filtering.child_start[factor], filtering.child_start[factor + 1]):
            modality, axis = filtering.child_modality[child], filtering.child_axis[child]
            fill(possible[first:end], 0.0)
            for column in range(tables.first_column[modality], tables.first_column[modality + 1]):
                if filtering.log_likelihood[column] > -RULED_OUT_SURPRISE:
                    state = tables.parents[column, axis]
                    possible[state] = marginals[state]
            if normalise(possible[first:end]) > 0.5:
                copy(marginals[first:end], possible[first:end])


@inline
def _update_each_alone(filtering: Filter, belief: Belief, marginals: Floats) -> bool:
    """Bayes' rule, which the sweeps come to where no modality couples factors.

    Returns False, and leaves it to them, if an outcome is all but ruled out.
    """
    tables, chance, surprise = filtering.tables, 1.0, 0.0
    copy(marginals, filtering.prior)
    for modality in range(tables.first[B]):
        columns = columns_of(tables, modality)
        first = tables.parents[columns.start, 0] + 0
        marginal = marginals[first : first + len(columns)]
        for state in range(len(marginal)):
            column = columns.start + state
            marginal[state] *= outcome_likelihood(
                tables, belief.evidence, modality, column, EPSILON
            )
        mass = normalise(marginal)
        if mass < _UNLIKELY:
            return False
        chance *= mass
        if not TINY**0.5 < chance < TINY**-0.5:
            chance, surprise = 1.0, surprise - math.log(chance)
    belief.restarted[belief.evidence.row] = False
    belief.surprise = belief.free_energy = surprise - math.log(chance)
    return True


@part
def filter_step(filtering: Filter, belief: Belief) -> None:
    """Update the marginals with the present outcomes."""
    tables, row = filtering.tables, belief.evidence.row
    marginals = belief.history[row]
    if belief.evidence.step == 0:
        copy(filtering.prior, belief.evidence.prior)
    else:
        predict_marginals(
            tables, belief.history[row - 1], belief.evidence.actions[row - 1], filtering.prior
        )
    if not filtering.coupled and _update_each_alone(filtering, belief, marginals):
        return
    take_logs(filtering.log_prior, filtering.prior)
    belief.restarted[row] = _read_outcomes(filtering, belief)
    copy(marginals, filtering.prior)
    settled = False
    for _ in range(filtering.sweeps):
        moved = 0.0
        for factor in range(len(tables.action_count)):
            moved = max(moved, _update_factor(filtering, factor, marginals))
        if moved <= filtering.tolerance or not filtering.coupled:
            settled = True
            break
    belief.trial_unsettled += not settled
    if filtering.clamped:
        _drop_impossible(filtering, marginals)
    free_energy, logs = 0.0, filtering.message
    take_logs(logs, marginals)
    for i in range(len(marginals) - 1):
        if marginals[i] > 0.0:
            free_energy += marginals[i] * (logs[i] - filtering.log_prior[i])
    for column in range(len(filtering.log_likelihood)):
        free_energy -= filtering.log_likelihood[column] * column_weight(tables, column, marginals)
    belief.surprise = RULED_OUT_SURPRISE if belief.restarted[row] else free_energy
    belief.free_energy = belief.surprise


@part
def summarise(_: Filter, belief: Belief) -> None:
    """Fill the belief's `marginals`."""
    copy(belief.marginals, belief.history[belief.evidence.row])


@part
def _smooth(filtering: Filter, learning: Learning) -> None:
    """A and B learn by outer products of the filtered marginals. Only D has hindsight."""
    belief, evidence, history = filtering.belief, learning.evidence, filtering.belief.history
    oldest = evidence.row if learning.moment == BY_STEP else int(evidence.wrapped)
    for row in range(oldest, evidence.row + 1):
        credit_outcomes(learning, row, history[row])
        if row > 0:
            credit_move(learning, evidence.actions[row - 1], history[row - 1], history[row], 1.0)
    if len(belief.smoothed) or (belief.wants_first_marginals and learning.moment != BY_STEP):
        smooth_chains(filtering)


@kernel
def smooth_chains(filtering: Filter) -> None:
    """Smooth each factor's own chain back to the first row, with the other factors as filtered.

    A context that shows itself late in a trial would otherwise teach D nothing.
    """
    tables, belief, later, earlier = (
        filtering.tables,
        filtering.belief,
        filtering.later,
        filtering.message,
    )
    copy(later, belief.history[belief.evidence.row])
    for row in range(belief.evidence.row, 0, -1):
        if len(belief.smoothed):
            copy(belief.smoothed[row], later)
        filtered, action = belief.history[row - 1], belief.evidence.actions[row - 1]
        predict_marginals(tables, filtered, action, filtering.prior)
        fill(earlier, 0.0)
        for factor in range(len(tables.action_count)):
            first, end = tables.marginal_start[factor], tables.marginal_start[factor + 1]
            mass = 0.0
            for column in columns_under(tables, factor, action):
                pair = 0.0
                for entry in range(tables.start[column], tables.start[column + 1]):
                    state = first + tables.row[entry]
                    if filtering.prior[state] > 0.0:
                        pair += tables.value[entry] / filtering.prior[state] * later[state]
                pair *= column_weight(tables, column, filtered)
                for parent in range(tables.parents.shape[1]):
                    if first <= tables.parents[column, parent] < end:
                        earlier[tables.parents[column, parent]] += pair
                        mass += pair
            for i in range(first, end):
                later[i] = earlier[i] / mass if mass > 0.0 else filtered[i]
    if len(belief.smoothed):
        copy(belief.smoothed[0], later)
    if not belief.evidence.wrapped:
        copy(belief.first_marginals, later)
