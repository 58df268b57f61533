"""An account of how the world changes: a belief about some rivals and about the hazard."""

from collections.abc import Sequence

import numpy as np

from windvane._jit import Floats, Floats2, Part, Struct, inline, kernel
from windvane._maths import dot, fill
from windvane.memory.rivals import Rivals

SMALLEST = 1e-100  # weights below this are dropped, since subnormal numbers are slow


class Account(Struct):
    """It owns the rivals from `first` on, as many as it has weights for."""

    lasting = ("weights", "ages", "fresh", "credence")

    rivals: Rivals
    first: int
    hazards: Floats  # [hazard]: probabilities of a change, at first equally likely
    weights: Floats2  # [hazard, own rival]: their joint probability, if this account is right
    shares: Floats  # [own rival]: the weights summed over hazards
    ages: Floats  # [own rival]: the expected chances of a change since the last, if it is right
    fresh: Floats  # [own rival]: the probability that this is 0
    credence: float  # the probability that this account is right
    prior: float
    branch: Part  # lets the world change


def build_account(
    rivals: Rivals, first: int, size: int, hazards: Sequence[float], prior: float
) -> Account:
    """An account that starts with all its weight on its first rival."""
    shares, ages, fresh = np.zeros((3, size))
    return Account(
        rivals=rivals,
        first=first,
        hazards=np.array(hazards, np.float64),
        weights=np.tile(np.eye(1, size) / len(hazards), (len(hazards), 1)),
        shares=shares,
        ages=ages,
        fresh=fresh,
        credence=prior,
        prior=prior,
    )


@inline
def sum_shares(account: Account) -> None:
    """Bring `shares` up to date with the weights."""
    weights, shares = account.weights, account.shares
    fill(shares, 0.0)
    for hazard in range(len(weights)):
        for rival in range(len(shares)):
            shares[rival] += weights[hazard, rival]


@kernel
def reweigh(account: Account, drift: float) -> float:
    """Draw the hazard afresh with the chance `drift`, and then apply Bayes' rule.

    Returns how well the account predicted the experience.
    """
    weights, shares = account.weights, account.shares
    likelihood = account.rivals.likelihood[account.first :]
    sum_shares(account)
    evidence = dot(shares, likelihood)
    for hazard in range(len(weights)):
        for rival in range(len(shares)):
            weight = (1.0 - drift) * weights[hazard, rival] + drift * shares[rival] / len(weights)
            weight *= likelihood[rival] / evidence
            weights[hazard, rival] = weight if weight > SMALLEST else 0.0
    sum_shares(account)
    return evidence
