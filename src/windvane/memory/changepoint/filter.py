"""A filter for how the world changes: a belief about some hypotheses and about the hazard."""

from collections.abc import Sequence

import numpy as np

from windvane._jit import Floats, Floats2, Part, Struct, inline, kernel
from windvane._jit.lanes import load, splat, store, where_positive
from windvane._maths import dot, padded_zeros, rows_for
from windvane.memory.changepoint.hypotheses import Hypotheses

SMALLEST = 1e-100  # weights below this are dropped, since subnormal numbers are slow


class ChangeFilter(Struct):
    """It owns the hypotheses from `first` on, `size` of them. Arrays are padded with zeros."""

    hypotheses: Hypotheses
    first: int
    size: int
    hazards: Floats  # [hazard]: probabilities of a change, at first equally likely
    weights: Floats2  # [hazard, hypothesis]: their joint probability, if this filter is right
    shares: Floats  # [hypothesis]: the weights summed over hazards
    ages: Floats  # [hypothesis]: the expected chances of a change since the last, if it is right
    fresh: Floats  # [hypothesis]: the probability that this is 0
    credence: float  # the probability that this filter is right
    prior: float
    branch: Part  # lets the world change


def build_filter(
    hypotheses: Hypotheses, first: int, size: int, hazards: Sequence[float], prior: float
) -> ChangeFilter:
    """A filter that starts with all its weight on its first hypothesis."""
    shares, ages, fresh = padded_zeros(3, size)
    weights = padded_zeros(len(hazards), size)
    weights[:, 0] = 1 / len(hazards)
    return ChangeFilter(
        hypotheses=hypotheses,
        first=first,
        size=size,
        hazards=np.array(hazards, np.float64),
        weights=weights,
        shares=shares,
        ages=ages,
        fresh=fresh,
        credence=prior,
        prior=prior,
    )


@inline
def sum_shares(filter: ChangeFilter) -> None:
    """Bring `shares` up to date with the weights."""
    for row in range(rows_for(filter.shares, filter.size)):
        share = splat(0.0)
        for hazard in range(len(filter.weights)):
            share += load(filter.weights[hazard], row)
        store(filter.shares, row, share)


@kernel
def reweigh(filter: ChangeFilter, drift: float) -> float:
    """Draw the hazard afresh with the chance `drift`, and then apply Bayes' rule.

    Returns how well the filter predicted the experience.
    """
    weights, shares = filter.weights, filter.shares
    likelihood = filter.hypotheses.likelihood[filter.first :]
    sum_shares(filter)
    evidence = dot(shares, likelihood)
    for row in range(rows_for(shares, filter.size)):
        drawn, ratio = drift / len(weights) * load(shares, row), load(likelihood, row) / evidence
        for hazard in range(len(weights)):
            weight = ((1.0 - drift) * load(weights[hazard], row) + drawn) * ratio
            store(weights[hazard], row, where_positive(weight - SMALLEST, weight, 0.0))
    sum_shares(filter)
    return evidence
