"""Tables of counts under Dirichlet priors. The last axis is the one that sums to 1.

A `prior` is the total prior count of a distribution. It is shared out by a `base`, or else evenly.
"""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Ints, entry, inline

NEGLIGIBLE = 1e-5  # of an expected count
_FLOOR = 1e-8  # keeps every move possible
_PRIORS = np.geomspace(1e-2, 1e3, 26)


def mean(counts: Floats, prior: float, base: Floats | None = None) -> Floats:
    """The posterior mean."""
    posterior = counts + prior * (1 / counts.shape[-1] if base is None else base)
    return posterior / (counts.sum(axis=-1, keepdims=True) + prior)


def geometric_mean(counts: Floats, prior: float, base: Floats | None = None) -> Floats:
    """exp E[ln p], which is what variational EM predicts with (Beal, 2003)."""
    from scipy.special import digamma

    posterior = counts + prior * (1 / counts.shape[-1] if base is None else base)
    held = np.flatnonzero(posterior > 0.02)  # below that, exp(psi) is under exp(-50)
    sums = digamma(posterior.sum(axis=-1).ravel())[held // counts.shape[-1]]
    weights = np.full(counts.size, _FLOOR)
    weights[held] += np.exp(digamma(posterior.ravel()[held]) - sums)
    return weights.reshape(counts.shape)


class Tally:
    """The counts of a table that are not negligible, which are few, and their evidence."""

    def __init__(self, counts: Floats) -> None:
        self.held = np.flatnonzero(counts > NEGLIGIBLE)
        self.counts, self.sums = counts.ravel()[self.held], counts.sum(axis=-1).ravel()
        self.entries = counts.shape[-1]

    def log_evidence(self, prior: float | Floats, base: Floats | None = None) -> Floats:
        """The sum over distributions of ln Beta(prior + counts) - ln Beta(prior).

        `base` is given at the entries that are held. A leading axis on either gives many results.
        """
        from scipy.special import gammaln

        whole = np.asarray(prior)[..., None]
        each = whole * (1 / self.entries if base is None else base)
        entries = gammaln(each + self.counts) - gammaln(each)
        return entries.sum(axis=-1) - (gammaln(whole + self.sums) - gammaln(whole)).sum(axis=-1)

    def best_prior(self, least: float, most: float, base: Floats | None = None) -> float:
        """The prior with the most evidence, from `least` in all up to `most` for each entry.

        Single counts say nothing about it, and then the largest is taken.
        """
        priors = np.unique(_PRIORS.clip(least, most * self.entries))
        return float(priors[np.argmax(self.log_evidence(priors, base) + 0.01 * np.log(priors))])


def pooling_gains(counts: Floats2, prior: float) -> Floats2:
    """`[row, row]`: what adding two rows entry by entry does to sum ln Gamma(prior + count)."""
    gains = np.zeros((len(counts),) * 2)
    _add_gains(np.ascontiguousarray(counts.T), prior, np.zeros(len(counts), np.int64), gains)
    return gains + gains.T


@inline
def _rise(prior: float, count: float) -> float:
    return math.lgamma(prior + count) - math.lgamma(prior)


@entry
def _add_gains(columns: Floats2, prior: float, held: Ints, gains: Floats2) -> None:
    for c in range(len(columns)):
        column, size = columns[c], 0
        for row in range(len(column)):
            if column[row] > 1e-2:  # few are, and the others gain nothing
                for other in held[:size]:
                    apart = _rise(prior, column[row]) + _rise(prior, column[other])
                    gains[row, other] += _rise(prior, column[row] + column[other]) - apart
                held[size] = row
                size += 1
