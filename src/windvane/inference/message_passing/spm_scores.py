"""Expected free energy as SPM computes it, over joint states and joint outcomes."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Indices2, Struct, as_indices, inline, kernel
from windvane._jit.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_positive,
    load,
    log,
    splat,
    store,
    where_positive,
)
from windvane._maths import copy, softmax
from windvane.core import AMBIGUITY, INFORMATION, NOVELTY, UTILITY, Belief, Builder, Tables
from windvane.core.builder import afford
from windvane.core.tables import A, B, C, D, effective_count, first_entry, is_learned
from windvane.inference.mean_field.marginals import (
    columns_of,
    lane_weight,
    outcome_count,
    places_of,
    predict_lanes,
    row_gain,
)
from windvane.inference.message_passing.paths import Paths

EPSILON = 1e-16  # SPM adds it inside its logarithms, and to counts in novelty
KAPPA = math.exp(-16)  # the same, in the information gain
NO_COUNTS = 1e-200  # stands for a zero in a column that has nothing else, which a model refuses


class Scores(Struct):
    """Each joint state's joint outcomes, and what is derived from the tables to score them."""

    places: Indices2  # [state, factor]
    columns: Indices2  # [state, modality]: of A
    start: Indices  # [state + 1]: its first emission
    outcome: Indices  # [emission]: a joint outcome
    entries: Indices2  # [emission, modality]: of A
    chance: Floats  # [emission]
    ambiguity: Floats  # [state]
    predicted: Floats2  # [joint outcome, lane]
    weight: Floats  # [entry]: for A, B and D, the novelty W; for C, the normalised log-preference
    transition_novelty: bool


def build_scores(builder: Builder) -> Scores:
    """List the joint states and the joint outcomes that each can give."""
    model, tables = builder.model, builder.packed
    sizes = [len(factor) for factor in model.factors]
    remedy = "SPM's scheme lists them all. Use MeanField."
    afford(16.0 * math.prod(sizes) * len(model._tables), "The joint states", remedy)
    states = np.indices(sizes).reshape(len(sizes), -1)
    columns = np.zeros((states.shape[1], len(model.modalities)), np.int64)
    emitter = np.arange(states.shape[1])
    outcome, entries = np.zeros_like(emitter), np.zeros((len(emitter), 0), np.uint32)
    for m, parents in enumerate(model.A_dependencies):
        for f in parents:
            columns[:, m] = columns[:, m] * sizes[f] + states[f]
        columns[:, m] += tables.first_column[m]
    lengths = np.diff(tables.start.astype(np.int64))[columns]
    emissions = lengths.prod(axis=1, dtype=float).sum()
    afford(emissions * (64 + 8 * len(model.modalities)), "The joint outcomes", remedy)
    for m, modality in enumerate(model.modalities):
        repeats = lengths[emitter, m]
        earlier = np.repeat(np.arange(len(emitter)), repeats)
        emitter = emitter[earlier]
        within = np.arange(len(earlier)) - (np.cumsum(repeats) - repeats)[earlier]
        entry = tables.start[columns[emitter, m]] + within
        keys = outcome[earlier] * len(modality) + tables.row[entry]
        outcome = np.unique(keys, return_inverse=True)[1]
        entries = np.column_stack([entries[earlier], as_indices(entry)])
    order = np.lexsort((outcome, emitter))  # effects that give one outcome must be neighbours
    return Scores(
        places=as_indices(states.T + tables.marginal_start[:-1]),
        columns=as_indices(columns),
        start=as_indices(np.searchsorted(emitter, np.arange(len(columns) + 1))),
        outcome=as_indices(outcome[order]),
        entries=as_indices(entries[order]),
        chance=np.zeros(len(outcome)),
        ambiguity=np.zeros(len(columns)),
        predicted=aligned_zeros(int(outcome.max()) + 1, WIDTH),
        weight=np.zeros(len(tables.value)),
    )


@inline
def count_behind(tables: Tables, table: int, entry: int) -> float:
    """An entry's count, or 0 if it has none."""
    slot = tables.slot[entry]
    return effective_count(tables, table, slot) if slot < len(tables.counts) else 0.0


@kernel
def prepare_scores(scores: Scores, tables: Tables) -> None:
    """Bring what derives from the tables up to date."""
    if tables.changed & (1 << A):
        _find_emissions(scores, tables)
    for table in range(len(tables.kind)):
        kind = tables.kind[table]
        if not tables.changed & (1 << kind):
            continue
        for column in columns_of(tables, table):
            first, end = tables.start[column], tables.start[column + 1]
            if kind == C:
                copy(scores.weight[first:end], tables.value[first:end])
                softmax(scores.weight[first:end])
                for entry in range(first, end):
                    liking, slot = scores.weight[entry], tables.slot[entry]
                    if slot < len(tables.probability):  # whose log the tables cut off at EPSILON
                        liking = tables.probability[slot]
                    scores.weight[entry] = math.log(liking + EPSILON)
            elif kind in (A, D) or (kind == B and scores.transition_novelty):
                _find_novelty(scores, tables, table, column)


@inline
def _find_emissions(scores: Scores, tables: Tables) -> None:
    for state in range(len(scores.ambiguity)):
        end, ambiguity, pooled = scores.start[state + 1], 0.0, 0.0
        for emission in range(scores.start[state], end):
            chance = 1.0
            for modality in range(scores.entries.shape[1]):
                chance *= tables.value[scores.entries[emission, modality]]
            scores.chance[emission] = chance
            pooled += chance
            if emission + 1 == end or scores.outcome[emission + 1] != scores.outcome[emission]:
                ambiguity -= pooled * math.log(pooled + KAPPA)
                pooled = 0.0
        scores.ambiguity[state] = ambiguity


@inline
def _find_novelty(scores: Scores, tables: Tables, table: int, column: int) -> None:
    """W = (1 / a - 1 / sum a) / 2. SPM leaves out zero counts, except those of D."""
    entries = range(tables.start[column], tables.start[column + 1])
    mass, rows = 0.0, len(entries)
    if tables.kind[table] == A:
        rows = outcome_count(tables, table)
    elif tables.kind[table] == B:
        rows = len(places_of(tables, table - tables.first[B]))
    for entry in entries:
        mass += count_behind(tables, table, entry)
    for entry in entries:
        count = count_behind(tables, table, entry)
        weight = 0.5 / (count + EPSILON) - 0.5 / (mass + rows * EPSILON)
        counted = mass if tables.kind[table] == D else count
        scores.weight[entry] = weight if counted > NO_COUNTS else 0.0


@inline
def _joint_entropies(scores: Scores, beliefs: Floats2) -> tuple[Lanes, Lanes]:
    """The entropy of the joint outcome, and its ambiguity, over the states above KAPPA."""
    predicted, entropy, ambiguity = scores.predicted, splat(0.0), splat(0.0)
    for state in range(len(scores.ambiguity)):
        weight = load(beliefs, scores.places[state, 0])
        for factor in range(1, scores.places.shape[1]):
            weight *= load(beliefs, scores.places[state, factor])
        weight = where_positive(weight - KAPPA, weight, splat(0.0))
        if any_positive(weight):
            ambiguity += scores.ambiguity[state] * weight
            for emission in range(scores.start[state], scores.start[state + 1]):
                row = scores.outcome[emission]
                store(predicted, row, load(predicted, row) + scores.chance[emission] * weight)
    for row in range(len(predicted)):
        chance = load(predicted, row)
        if any_positive(chance):
            entropy -= chance * log(chance + KAPPA)
            store(predicted, row, splat(0.0))
    return entropy, ambiguity


@kernel
def _transition_novelty(scores: Scores, paths: Paths, belief: Belief, lane: int) -> float:
    """The tutorial's term, which takes the policy's number for its action and swaps the times."""
    tables, policy, novelty = belief.tables, paths.batch[lane], 0.0
    for factor in range(len(tables.action_count)):
        table, actions = tables.first[B] + factor, tables.action_count[factor] + 0
        places = places_of(tables, factor)
        for place in places:
            if policy >= actions or not is_learned(tables, table):
                break
            column = tables.first_column[table] + (place - places.start) * actions + policy
            for entry in range(tables.start[column], tables.start[column + 1]):
                for time in range(belief.evidence.row, paths.last):
                    earlier = paths.lanes[time, places.start + tables.row[entry], lane]
                    novelty += scores.weight[entry] * earlier * paths.lanes[time + 1, place, lane]
    return novelty


@kernel
def score_batch(scores: Scores, paths: Paths, belief: Belief) -> None:
    """Fill the batch's terms, summed from the present time to the last."""
    tables, chances = belief.tables, paths.chances
    utility, entropy, ambiguity, novelty = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    first = first_entry(tables, tables.first[D], 0)
    for factor in range(len(tables.action_count)):
        for place in places_of(tables, factor):
            novelty += scores.weight[first + place] * load(paths.lanes[0], place)
    for time in range(belief.evidence.row, paths.last + 1):
        beliefs = paths.lanes[time]
        entropy_now, ambiguity_now = _joint_entropies(scores, beliefs)
        entropy += entropy_now
        ambiguity += ambiguity_now
        for modality in range(tables.first[B]):
            outcomes = range(outcome_count(tables, modality))
            predict_lanes(paths.senses, modality, 0, beliefs, chances)
            preferences = first_entry(tables, tables.first[C] + modality, time)
            for outcome in outcomes:
                utility += scores.weight[preferences + outcome] * load(chances, outcome)
            if belief.parameters.novelty != 0.0 and is_learned(tables, modality):
                for column in columns_of(tables, modality):
                    gain = row_gain(tables, scores.weight, column, chances)
                    novelty += lane_weight(tables, column, beliefs) * gain
    if scores.transition_novelty:
        for lane in range(WIDTH):
            chances[0, lane] = _transition_novelty(scores, paths, belief, lane)
        novelty += load(chances, 0)
    store(paths.terms, UTILITY, utility)
    store(paths.terms, INFORMATION, belief.parameters.information_gain * (entropy - ambiguity))
    store(paths.terms, NOVELTY, belief.parameters.novelty * novelty)
    store(paths.terms, AMBIGUITY, belief.parameters.information_gain * ambiguity)
