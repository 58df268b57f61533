"""Bayesian model reduction for Dirichlet counts (Friston and Penny, 2011)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane.errors import Error
from windvane.model.entries import numeric

ROUNDING = 1e-9  # a posterior this far below its prior counts as equal to it


class Reduction(NamedTuple):
    """`log_evidence[column...]` of the reduced prior over the full one, and its `posterior`."""

    log_evidence: Any
    posterior: NDArray[np.float64]


def checked_counts(**named: ArrayLike) -> list[NDArray[np.float64]]:
    """Arrays of counts with one shape, of which `posterior` is nowhere below `prior`."""
    arrays = {name: numeric(array, f"The {name}") for name, array in named.items()}
    shape = arrays["prior"].shape
    for name, array in arrays.items():
        if not array.size or not array.ndim:
            raise Error(f"The {name} has shape {array.shape}. Give an array of one count or more.")
        if array.shape != shape:
            raise Error(
                f"The {name} has shape {array.shape} and the prior {shape}. Give arrays of counts "
                "with the same length."
            )
        if len(bad := np.argwhere(~((array >= 0) & (array < np.inf)))):
            raise Error(
                f"The {name} holds {array[*bad[0]]:g} at {bad[0].tolist()}. Counts must be finite "
                "and not negative."
            )
    prior, posterior = arrays["prior"], arrays["posterior"]
    if len(bad := np.argwhere(posterior < prior * (1 - ROUNDING))):
        raise Error(
            f"At {bad[0].tolist()} the posterior ({posterior[*bad[0]]:g}) is below the prior "
            f"({prior[*bad[0]]:g}). Learning only adds counts: are the two swapped?"
        )
    return list(arrays.values())


def reduce(prior: ArrayLike, posterior: ArrayLike, reduced_prior: ArrayLike) -> Reduction:
    """What the same data would have given under another prior, for counts `[entry, column...]`.

        reduced posterior = posterior - prior + reduced prior
        log evidence = ln B(reduced posterior) - ln B(reduced prior) - ln B(posterior) + ln B(prior)

    B is the multivariate beta function of a column's non-zero entries. A positive log evidence
    favours the reduced prior; SPM's `spm_MDP_log_evidence` gives its negative. As there, an entry
    reduced to zero is left out, so the result stays finite even if that entry was observed: reduce
    to a small count to have such data tell against the reduction.
    """
    from scipy.special import gammaln

    full, after, reduced = checked_counts(
        prior=prior, posterior=posterior, reduced_prior=reduced_prior
    )
    reduced_after = np.maximum(after - full, 0) + reduced

    def log_beta(counts: NDArray[np.float64]) -> Any:
        sums = counts.sum(axis=0)
        return gammaln(np.where(counts > 0, counts, 1)).sum(axis=0) - gammaln(
            np.where(sums, sums, 1)
        )

    evidence = log_beta(reduced_after) - log_beta(reduced) - log_beta(after) + log_beta(full)
    return Reduction(evidence, reduced_after)
