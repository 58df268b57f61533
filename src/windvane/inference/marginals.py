"""What all schemes do alike with one marginal per factor: score outcomes, and gather experience.

Marginals lie end to end, followed by a 1. In lanes they are `[place, lane]`.
"""

from windvane._jit import Floats, Floats2, Indices, inline, kernel
from windvane._jit.lanes import Lanes, any_positive, load, log, splat, store
from windvane.mind import Mind, Tables
from windvane.mind.tables import A, B, C, column_weight, credit_row, first_entry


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
def spread(tables: Tables, column: int, weight: Lanes, target: Floats2) -> None:
    """Add a column, times a weight, to `target[row, lane]`."""
    for entry in range(tables.start[column], tables.start[column + 1]):
        row = tables.row[entry]
        store(target, row, load(target, row) + tables.value[entry] * weight)


@inline
def row_gain(tables: Tables, gains: Floats, column: int, marginal: Floats2) -> Lanes:
    """A column's novelty, with its rows weighted by their marginal, as pymdp and SPM do."""
    gain = splat(0.0)
    for entry in range(tables.start[column], tables.start[column + 1]):
        gain += gains[entry] * load(marginal, tables.row[entry])
    return gain


@inline
def outcome_count(tables: Tables, modality: int) -> int:
    """How many outcomes a modality has."""
    column = tables.first_column[tables.first[C] + modality]
    return int(tables.start[column + 1]) - int(tables.start[column])


@inline
def score_outcomes(
    tables: Tables,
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
    utility, ambiguity, novelty, entropy = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    for modality in modalities:
        preferences = first_entry(tables, tables.first[C] + modality, time)
        outcomes = outcome_count(tables, modality)
        for outcome in range(outcomes):
            store(chances, outcome, splat(0.0))
        for column in columns_of(tables, modality):
            weight = lane_weight(tables, column, beliefs)
            ambiguity += tables.entropy[column] * weight
            spread(tables, column, weight, chances)
        if novel:
            for column in columns_of(tables, modality):
                gain = row_gain(tables, tables.gain, column, chances)
                novelty += lane_weight(tables, column, beliefs) * gain
        for outcome in range(outcomes):
            chance = load(chances, outcome)
            utility += tables.value[preferences + outcome] * chance
            if curious and any_positive(chance):
                entropy -= chance * log(chance)
    return utility, entropy, ambiguity, novelty


@kernel
def credit_outcomes(mind: Mind, row: int, belief: Floats) -> None:
    """a += o (x) q, for the likelihoods that learn at this moment."""
    tables = mind.tables
    for modality in range(mind.outcomes.shape[1]):
        outcome = mind.outcomes[row, modality]
        if outcome >= 0 and tables.learns[tables.first[A] + modality] == mind.moment:
            for column in columns_of(tables, modality):
                credit_row(tables, column, outcome, column_weight(tables, column, belief))


@kernel
def credit_move(mind: Mind, action: int, before: Floats, after: Floats, share: float) -> None:
    """b(action) += share after (x) before, for the transitions that learn at this moment."""
    tables = mind.tables
    for factor in range(len(tables.action_count)):
        if tables.learns[tables.first[B] + factor] != mind.moment:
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
                    credit_row(tables, column, state, weight * following[state])
                else:
                    tables.experience[tables.slot[entry]] += weight * following[state]
