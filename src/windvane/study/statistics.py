"""Intervals over episodes, and tests on histograms."""

import math

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
MAX_RESAMPLED = 1000  # with more episodes, the normal limit of the bootstrap is as good
Array = NDArray[np.float64]


def mean_interval(values: Array) -> tuple[float, float, float]:
    """The mean of one value per episode, with a 95% interval from resampling the episodes."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return float(values[0]) if len(values) else math.nan, math.nan, math.nan
    mean = float(values.mean())
    if len(values) > MAX_RESAMPLED:
        half = 1.959964 * float(values.std(ddof=1)) / math.sqrt(len(values))
        return mean, mean - half, mean + half
    low, high = np.quantile(_resampled(values), [0.025, 0.975])
    return mean, float(low), float(high)


def ratio_interval(above: Array, below: Array) -> tuple[float, float, float]:
    """The ratio of two means over the same episodes, with a 95% interval by the delta method."""
    if not below.mean():
        return math.nan, math.nan, math.nan
    ratio = above.mean() / below.mean()
    return mean_interval(ratio + (above - ratio * below) / below.mean())


def _resampled(values: Array) -> Array:
    picks = np.random.default_rng(0).integers(len(values), size=(RESAMPLES, len(values)))
    return values[picks].mean(axis=1)


def quantiles(values: Array, counts: Array, shares: list[float]) -> Array:
    """Quantiles of sorted `values` that occur `counts` times, interpolated as NumPy's are."""
    ends = np.cumsum(counts)
    if not len(ends):
        return np.full(len(shares), np.nan)
    ranks = np.array(shares) * (ends[-1] - 1)
    below, above = (values[np.searchsorted(ends, f(ranks), "right")] for f in (np.floor, np.ceil))
    return below + (above - below) * (ranks % 1)


def mann_whitney(first: Array, second: Array) -> float:
    """The two-sided p-value for two histograms over the same rising values.

    It is the normal approximation, corrected for ties and for continuity.
    """
    n, m, tied = first.sum(), second.sum(), first + second
    if not n or not m:
        return math.nan
    wins = first @ (np.cumsum(second) - second / 2)
    variance = n * m / 12 * (n + m + 1 - (tied**3 - tied).sum() / ((n + m) * (n + m - 1)))
    if variance <= 1e-9 * n * m:
        return 1.0
    return min(1.0, math.erfc((abs(wins - n * m / 2) - 0.5) / math.sqrt(2 * variance)))
