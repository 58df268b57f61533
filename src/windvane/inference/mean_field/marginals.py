"""What all schemes do alike with one marginal per factor: score outcomes, and gather experience.

Marginals lie end to end, followed by a 1. In lanes they are `[place, lane]`.
"""

from collections.abc import Sequence

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Read, Struct, inline, kernel, offsets, part
from windvane._jit.lanes import WIDTH, Lanes, aligned_zeros, entropy_of, load, splat, store
from windvane.core import Builder, Learning, Tables
from windvane.core.outcomes import credit_outcome, credit_row, teaches
from windvane.core.tables import A, B, C, column_weight, first_entry, is_learned, once_per_model
from windvane.inference.bands import Bands, empty_like, in_bands, multiply, refill
from windvane.model import Table


class Predictor(Struct):
    """The tables of A, or of B, in bands: a matrix for each table and action."""

    tables: Read[Tables]
    independent_novelty: bool
    kind: int
    bands: Bands
    first_matrix: Indices  # [table of this kind + 1]
    weights: Floats2  # [column of a matrix, lane]: the probabilities of its states
    scratch: Floats2  # [twice the rows of a matrix, lane]


def _bands_of(tables: Sequence[Table], actions: Sequence[int]) -> Bands:
    which = np.repeat(np.arange(len(tables)), [len(table.row) for table in tables])
    column, action = np.divmod(np.concatenate([t.column for t in tables]), np.take(actions, which))
    return in_bands(
        np.repeat([table.shape[0] for table in tables], actions),
        offsets(actions)[which] + action,
        np.concatenate([table.row for table in tables]),
        column,
    )


def _build_predictor(builder: Builder, kind: int) -> Predictor:
    tables = builder.model._tables_of("AB"[kind])
    actions = [table.shape[-1] if kind == B else 1 for table in tables]
    bands = once_per_model(builder.model, (_bands_of, kind), lambda: _bands_of(tables, actions))
    predictor = Predictor(
        tables=builder.packed,
        kind=kind,
        independent_novelty=builder.independent_novelty,
        bands=empty_like(bands),
        first_matrix=offsets(actions),
        weights=aligned_zeros(int(bands.column.max()) + 1, WIDTH),
        scratch=aligned_zeros(2 * int(bands.height.max()), WIDTH),
    )
    builder.on_change.append(_prepare.bind(predictor))
    return predictor


def build_outcome_predictor(builder: Builder) -> Predictor:
    """What predicts outcomes, kept up to date. Ask for it through `builder.shared`."""
    return _build_predictor(builder, A)


def build_state_predictor(builder: Builder) -> Predictor:
    """As `build_outcome_predictor`, for next states."""
    return _build_predictor(builder, B)


@part
def _prepare(predictor: Predictor, tables: Read[Tables]) -> None:
    if tables.changed & (1 << predictor.kind):
        refill(
            predictor.bands,
            tables.value[tables.start[tables.first_column[tables.first[predictor.kind]]] :],
        )


@inline
def columns_of(tables: Tables, table: int) -> range:
    """A table's columns."""
    return range(tables.first_column[table], tables.first_column[table + 1])


@inline
def columns_under(tables: Tables, factor: int, action: int) -> range:
    """The columns of a factor's transitions under a joint action."""
    table = tables.first[B] + factor
    first = tables.first_column[table] + tables.joint_actions[action, factor]
    return range(first, tables.first_column[table + 1], tables.action_count[factor])


@inline
def places_of(tables: Tables, factor: int) -> range:
    """Where a factor's states lie among the marginals."""
    return range(tables.marginal_start[factor] + 0, tables.marginal_start[factor + 1] + 0)


@inline
def lane_weight(tables: Tables, column: int, beliefs: Floats2) -> Lanes:
    """The probability of a column's states."""
    weight = load(beliefs, tables.parents[column, 0])
    for parent in range(1, tables.parents.shape[1]):
        weight *= load(beliefs, tables.parents[column, parent])
    return weight


@inline
def predict_lanes(
    predictor: Predictor, which: int, action: int, beliefs: Floats2, target: Floats2
) -> None:
    """Fill `target[row, lane]` with one modality's outcomes, or one factor's next states.

    `action` is that factor's own, or 0.
    """
    tables, table = predictor.tables, predictor.tables.first[predictor.kind] + which
    actions = predictor.first_matrix[which + 1] - predictor.first_matrix[which]
    column, end, weighed = tables.first_column[table] + action, tables.first_column[table + 1], 0
    if tables.parents.shape[1] == 1:  # the columns are then one factor's states
        weights = beliefs[tables.parents[column, 0] :]
    else:
        weights = predictor.weights
        while column < end:
            store(weights, weighed, lane_weight(tables, column, beliefs))
            column, weighed = column + actions, weighed + 1
    multiply(predictor.bands, predictor.first_matrix[which] + action, weights, target)


@inline
def row_gain(tables: Tables, gains: Floats, column: int, marginal: Floats2) -> Lanes:
    """A column's novelty, with its rows weighted by their marginal, as pymdp and SPM do."""
    gain = splat(0.0)
    for entry in range(tables.start[column], tables.start[column + 1]):
        gain += gains[entry] * load(marginal, tables.row[entry])
    return gain


@inline
def column_novelty(predictor: Predictor, column: int, marginal: Floats2) -> Lanes:
    """What seeing a column's outcome is expected to teach."""
    if predictor.independent_novelty:
        return row_gain(predictor.tables, predictor.tables.gain, column, marginal)
    return splat(predictor.tables.novelty[column])


@inline
def outcome_count(tables: Tables, modality: int) -> int:
    """How many outcomes a modality has."""
    column = tables.first_column[tables.first[C] + modality]
    return int(tables.start[column + 1]) - int(tables.start[column])


@inline
def score_outcomes(
    senses: Predictor,
    modalities: Indices,
    beliefs: Floats2,
    chances: Floats2,
    time: int,
    curious: bool,
    novel: bool,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Utility, outcome entropy, ambiguity and the novelty of A, summed over some modalities.

    `chances[outcome, lane]` is scratch. Entropy needs `curious`, and novelty `novel`.
    """
    tables = senses.tables
    utility, ambiguity, novelty, entropy = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for modality in modalities:
        preferences = first_entry(tables, tables.first[C] + modality, time)
        predict_lanes(senses, modality, 0, beliefs, chances)
        for column in columns_of(tables, modality):
            weight = lane_weight(tables, column, beliefs)
            ambiguity += tables.entropy[column] * weight
            if novel and is_learned(tables, modality):
                novelty += weight * column_novelty(senses, column, chances)
        for outcome in range(outcome_count(tables, modality)):
            utility += tables.value[preferences + outcome] * load(chances, outcome)
        if curious:
            entropy += entropy_of(chances, outcome_count(tables, modality), senses.scratch)
    return utility, entropy, ambiguity, novelty


@kernel
def credit_outcomes(learning: Learning, row: int, marginals: Floats) -> None:
    """a += o (x) q, for the likelihoods that learn at this moment."""
    tables = learning.tables
    for modality in range(tables.first[B]):
        if teaches(learning, row, modality):
            for column in columns_of(tables, modality):
                weight = column_weight(tables, column, marginals)
                credit_outcome(learning, row, modality, column, weight)


@kernel
def credit_move(
    learning: Learning, action: int, before: Floats, after: Floats, share: float
) -> None:
    """b(action) += share after (x) before, for the transitions that learn at this moment."""
    tables = learning.tables
    for factor in range(len(tables.action_count)):
        if learning.learns[tables.first[B] + factor] != learning.moment:
            continue
        following = after[tables.marginal_start[factor] :]
        for column in columns_under(tables, factor, action):
            weight = share * column_weight(tables, column, before)
            if weight == 0.0:
                continue
            first, end = tables.start[column], tables.start[column + 1]
            for entry in range(first, end):
                state = tables.row[entry]
                if entry > first and tables.row[entry - 1] == state:
                    continue
                if entry + 1 < end and tables.row[entry + 1] == state:
                    credit_row(learning, column, state, weight * following[state])
                else:
                    learning.experience[tables.slot[entry]] += weight * following[state]
