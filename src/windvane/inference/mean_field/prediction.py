"""Predicting and scoring bundles of marginals, one belief in each lane.

What no action can affect is the same under every policy, so it is found once for each time, and
scored only for a plan that is to be shown.
"""

import numpy as np

from windvane._jit import (
    Floats2,
    Floats3,
    Indices,
    Part,
    Read,
    Struct,
    as_indices,
    inline,
    kernel,
    part,
)
from windvane._jit.lanes import WIDTH, Lanes, aligned_zeros, load, splat, store
from windvane.core import Builder, Tables
from windvane.core.prediction import Prediction, add_terms, from_lane, next_run, take_lanes, targets
from windvane.core.tables import B, is_learned
from windvane.inference.mean_field.marginals import (
    Predictor,
    build_outcome_predictor,
    build_state_predictor,
    column_novelty,
    columns_under,
    lane_weight,
    predict_lanes,
    score_outcomes,
)


class Subset(Struct):
    """Some factors and modalities, and their terms in the last move."""

    factors: Indices
    modalities: Indices
    terms: Floats2  # [(utility, entropy, ambiguity, novelty), lane]


class _Lookahead(Struct):
    """The model in two subsets."""

    tables: Read[Tables]
    senses: Predictor
    moves: Predictor
    steered: Subset
    passive: Subset
    passive_beliefs: Floats3  # [time modulo 2, place, lane]
    passive_places: Indices  # those that something steered, or availability, depends on
    moved: Floats2  # [state of a factor, lane]
    chances: Floats2  # [outcome, lane]


def build_prediction(builder: Builder, *, whole: bool = False) -> Part:
    """The part that predicts one move for a bundle. With `whole` it leaves out no marginal."""
    model, tables = builder.model, builder.packed
    steered = {*model.controlled, *model.follows}
    for _ in model.factors:
        steered |= {f for f, parents in enumerate(model.B_dependencies) if steered & set(parents)}
    moved = {m for m, parents in enumerate(model.A_dependencies) if steered & set(parents)}
    needed = {f for each in steered for f in model.B_dependencies[each]}
    needed |= {f for each in moved for f in model.A_dependencies[each]}
    needed |= set(range(len(model.factors)) if whole else model.available_dependencies)
    factor_at = np.repeat(np.arange(len(model.factors)), np.diff(tables.marginal_start))

    def subset(is_steered: bool) -> Subset:
        return Subset(
            factors=as_indices(
                [f for f in range(len(model.factors)) if (f in steered) == is_steered]
            ),
            modalities=as_indices(
                [m for m in range(len(model.modalities)) if (m in moved) == is_steered]
            ),
            terms=aligned_zeros(4, WIDTH),
        )

    lookahead = _Lookahead(
        tables=tables,
        senses=builder.shared(build_outcome_predictor),
        moves=builder.shared(build_state_predictor),
        steered=subset(True),
        passive=subset(False),
        passive_beliefs=aligned_zeros(2, len(factor_at) + 1, WIDTH),
        passive_places=as_indices(np.flatnonzero(np.isin(factor_at, list(needed - steered)))),
        moved=aligned_zeros(max(map(len, model.factors)), WIDTH),
        chances=aligned_zeros(max(map(len, model.modalities)), WIDTH),
    )
    written = np.isin(factor_at, list(needed | steered))
    builder.predicted = as_indices(np.flatnonzero(np.append(written, True)))
    return _expand.bind(lookahead)


@inline
def _move_factor(
    lookahead: _Lookahead,
    prediction: Prediction,
    target: int,
    factor: int,
    before: Floats2,
    after: Floats2,
) -> Lanes:
    """Fill a factor's marginal after each lane's action, and return the novelty of its B."""
    tables, novelty, lane = lookahead.tables, splat(0.0), 0
    following = after[tables.marginal_start[factor] : tables.marginal_start[factor + 1]]
    while lane < WIDTH:
        action, moved = prediction.actions[target, lane], following
        if lane:
            moved = lookahead.moved
        predict_lanes(lookahead.moves, factor, tables.joint_actions[action, factor], before, moved)
        take_lanes(prediction, lane, moved, following)
        if prediction.novelty != 0.0 and is_learned(tables, tables.first[B] + factor):
            gain = splat(0.0)
            for column in columns_under(tables, factor, action):
                weight = lane_weight(tables, column, before)
                gain += weight * column_novelty(lookahead.moves, column, moved)
            novelty = from_lane(prediction, lane, gain, novelty)
        lane = next_run(prediction, target, lane) if tables.action_count[factor] > 1 else WIDTH
    return novelty


@kernel
def _move(
    lookahead: _Lookahead,
    subset: Subset,
    prediction: Prediction,
    target: int,
    before: Floats2,
    after: Floats2,
) -> None:
    """Predict each of a subset's factors, and score each of its modalities on its own."""
    novelty = splat(0.0)
    store(after, len(after) - 1, splat(1.0))
    for factor in subset.factors:
        novelty += _move_factor(lookahead, prediction, target, factor, before, after)
    curious, novel = prediction.information_gain != 0.0, prediction.novelty != 0.0
    terms = score_outcomes(
        lookahead.senses,
        subset.modalities,
        after,
        lookahead.chances,
        prediction.time,
        curious,
        novel,
    )
    store(subset.terms, 0, terms[0])
    store(subset.terms, 1, terms[1])
    store(subset.terms, 2, terms[2])
    store(subset.terms, 3, terms[3] + novelty)


@part
def _expand(lookahead: _Lookahead, prediction: Prediction) -> None:
    before = prediction.beliefs[prediction.source]
    passive = lookahead.passive_beliefs[prediction.time % 2]
    if prediction.first and (prediction.whole or len(lookahead.passive_places)):
        earlier = (
            before if prediction.from_root else lookahead.passive_beliefs[1 - prediction.time % 2]
        )
        _move(lookahead, lookahead.passive, prediction, prediction.first_target, earlier, passive)
    first, second = lookahead.steered.terms, lookahead.passive.terms
    for target in targets(prediction):
        after = prediction.beliefs[target + prediction.belief_shift]
        for place in lookahead.passive_places:
            store(after, place, load(passive, place))
        _move(lookahead, lookahead.steered, prediction, target, before, after)
        for term in range(len(first) * prediction.whole):
            store(first, term, load(first, term) + load(second, term))
        add_terms(
            prediction, target, load(first, 0), load(first, 1), load(first, 2), load(first, 3)
        )
