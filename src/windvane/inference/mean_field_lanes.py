"""Predicting and scoring blocks of marginals, one belief in each lane.

What no action can affect is the same under every policy, so it is found once for each time.
"""

import numpy as np

from windvane._jit import Floats2, Floats3, Indices, Part, Struct, as_indices, kernel, part
from windvane._jit.lanes import WIDTH, aligned_zeros, load, splat, store
from windvane.inference.marginals import (
    Predictor,
    build_moves,
    build_senses,
    columns_under,
    lane_weight,
    predict_lanes,
    row_gain,
    score_outcomes,
)
from windvane.mind import Block, Blueprint, Tables, add_terms
from windvane.mind.tables import B, is_learned


class Share(Struct):
    """Some factors and modalities, and their terms in the last move."""

    factors: Indices
    modalities: Indices
    terms: Floats2  # [(utility, entropy, ambiguity, novelty), lane]


class Expansion(Struct):
    """The model in two shares."""

    tables: Tables
    senses: Predictor
    moves: Predictor
    steered: Share
    aloof: Share
    aloof_beliefs: Floats3  # [time modulo 2, place, lane]
    aloof_places: Indices  # those that something steered depends on
    chances: Floats2  # [outcome, lane]


def build_expansion(blueprint: Blueprint) -> Part:
    """The part that predicts one move for a block."""
    model, tables = blueprint.model, blueprint.mind.tables
    steered = set(model.controlled)
    for _ in model.factors:
        steered |= {f for f, parents in enumerate(model.B_dependencies) if steered & set(parents)}
    moved = {m for m, parents in enumerate(model.A_dependencies) if steered & set(parents)}
    needed = {f for each in steered for f in model.B_dependencies[each]}
    needed |= {f for each in moved for f in model.A_dependencies[each]}
    factor_at = np.repeat(np.arange(len(model.factors)), np.diff(tables.marginal_start))

    def share(is_steered: bool) -> Share:
        return Share(
            factors=as_indices(
                [f for f in range(len(model.factors)) if (f in steered) == is_steered]
            ),
            modalities=as_indices(
                [m for m in range(len(model.modalities)) if (m in moved) == is_steered]
            ),
            terms=aligned_zeros(4, WIDTH),
        )

    own = Expansion(
        tables=tables,
        senses=blueprint.shared(build_senses),
        moves=blueprint.shared(build_moves),
        steered=share(True),
        aloof=share(False),
        aloof_beliefs=aligned_zeros(2, len(factor_at) + 1, WIDTH),
        aloof_places=as_indices(np.flatnonzero(np.isin(factor_at, list(needed - steered)))),
        chances=aligned_zeros(max(map(len, model.modalities)), WIDTH),
    )
    return _expand.bind(own)


@kernel
def _move(own: Expansion, share: Share, block: Block, before: Floats2, after: Floats2) -> None:
    """Predict each of a share's factors, and score each of its modalities on its own."""
    tables, novelty = own.tables, splat(0.0)
    store(after, len(after) - 1, splat(1.0))
    for factor in share.factors:
        following = after[tables.marginal_start[factor] :]
        action = tables.joint_actions[block.action, factor]
        predict_lanes(own.moves, factor, action, before, following)
        if block.novelty != 0.0 and is_learned(tables, tables.first[B] + factor):
            for column in columns_under(tables, factor, block.action):
                gain = row_gain(tables, tables.gain, column, following)
                novelty += lane_weight(tables, column, before) * gain
    curious, novel = block.information_gain != 0.0, block.novelty != 0.0
    terms = score_outcomes(
        own.senses, share.modalities, after, own.chances, block.time, curious, novel
    )
    store(share.terms, 0, terms[0])
    store(share.terms, 1, terms[1])
    store(share.terms, 2, terms[2])
    store(share.terms, 3, terms[3] + novelty)


@part
def _expand(own: Expansion, block: Block) -> None:
    before, after = block.beliefs[block.source], block.beliefs[block.belief_target]
    aloof = own.aloof_beliefs[block.time % 2]
    if block.first:
        earlier = before if block.from_root else own.aloof_beliefs[1 - block.time % 2]
        _move(own, own.aloof, block, earlier, aloof)
    for place in own.aloof_places:
        store(after, place, load(aloof, place))
    _move(own, own.steered, block, before, after)
    first, second = own.steered.terms, own.aloof.terms
    for term in range(len(first)):
        store(first, term, load(first, term) + load(second, term))
    add_terms(block, load(first, 0), load(first, 1), load(first, 2), load(first, 3))
