"""Predicting and scoring bundles of marginals, one belief in each lane.

What no action can affect is the same under every policy, so it is found once for each time, and
scored only for a plan that is to be shown.
"""

import numpy as np

from windvane._jit import Floats2, Floats3, Indices, Part, Read, Struct, as_indices, kernel, part
from windvane._jit.lanes import WIDTH, aligned_zeros, load, splat, store
from windvane.core import Builder, Tables
from windvane.core.prediction import Prediction, add_terms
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
        chances=aligned_zeros(max(map(len, model.modalities)), WIDTH),
    )
    written = np.isin(factor_at, list(needed | steered))
    builder.predicted = as_indices(np.flatnonzero(np.append(written, True)))
    return _expand.bind(lookahead)


@kernel
def _move(
    lookahead: _Lookahead, subset: Subset, prediction: Prediction, before: Floats2, after: Floats2
) -> None:
    """Predict each of a subset's factors, and score each of its modalities on its own."""
    tables, novelty = lookahead.tables, splat(0.0)
    store(after, len(after) - 1, splat(1.0))
    for factor in subset.factors:
        following = after[tables.marginal_start[factor] :]
        action = tables.joint_actions[prediction.action, factor]
        predict_lanes(lookahead.moves, factor, action, before, following)
        if prediction.novelty != 0.0 and is_learned(tables, tables.first[B] + factor):
            for column in columns_under(tables, factor, prediction.action):
                gain = column_novelty(lookahead.moves, column, following)
                novelty += lane_weight(tables, column, before) * gain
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
    before, after = (
        prediction.beliefs[prediction.source],
        prediction.beliefs[prediction.belief_target],
    )
    passive = lookahead.passive_beliefs[prediction.time % 2]
    if prediction.first and (prediction.whole or len(lookahead.passive_places)):
        earlier = (
            before if prediction.from_root else lookahead.passive_beliefs[1 - prediction.time % 2]
        )
        _move(lookahead, lookahead.passive, prediction, earlier, passive)
    for place in lookahead.passive_places:
        store(after, place, load(passive, place))
    _move(lookahead, lookahead.steered, prediction, before, after)
    first, second = lookahead.steered.terms, lookahead.passive.terms
    for term in range(len(first) * prediction.whole):
        store(first, term, load(first, term) + load(second, term))
    add_terms(prediction, load(first, 0), load(first, 1), load(first, 2), load(first, 3))
