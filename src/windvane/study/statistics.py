"""Intervals over episodes, and tests on histograms."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
RESAMPLES = 1000
FEWEST_RESAMPLED = 6  # below this, even the least and the greatest do not bound a median at 95%


def mean_interval(values: Array, step: float = 0.0) -> tuple[float, float, float]:
    """The mean of one value per episode, with a 95% interval.

    It is Student's, widened for three ways in which a few episodes mislead. The side of the longer
    tail gains Johnson's (1978) term for skew. Each tail's 2.5% is cut by 1 / (3 n^2) from four
    episodes up, since all of so few may fall in one of two modes. And where values move by a
    `step`, as a share of trials does, it allows for episodes one step away that were not seen.
    """
    from scipy.special import stdtrit

    values = values[~np.isnan(values)]
    if (n := len(values)) < 2:
        return float(values[0]) if n else math.nan, math.nan, math.nan
    mean, spread = float(values.mean()), float(values.std(ddof=1))
    t = float(stdtrit(n - 1, 0.975 + (1 / (3 * n**2) if n >= 4 else 0)))
    skew = 0.0
    if n > 2 and spread > 0:
        skew = float((((values - mean) / spread) ** 3).sum()) * n / ((n - 1) * (n - 2))
    lean = skew * (2 * 1.96**2 + 1) / (6 * math.sqrt(n))
    unseen = step * (1 - 0.025 ** (1 / n))
    below, above = (max((t + max(s * lean, 0)) * spread / math.sqrt(n), unseen) for s in (-1, 1))
    return mean, mean - below, mean + above


def ratio_interval(above: Array, below: Array) -> tuple[float, float, float]:
    """The ratio of two means over the same episodes, with a 95% interval by the delta method."""
    if not below.mean():
        return math.nan, math.nan, math.nan
    ratio = above.mean() / below.mean()
    return mean_interval(ratio + (above - ratio * below) / below.mean())


def resampled_interval(statistic: Callable[..., Array], *samples: Array) -> tuple[float, ...]:
    """A statistic of some samples of episodes, with a 95% percentile bootstrap interval.

    Each sample is resampled on its own, and `statistic` takes them as `[resample, episode, ...]`.
    Values may be infinite, as the time to an event that never came is.
    """
    found = float(statistic(*(sample[None] for sample in samples))[0])
    if math.isnan(found) or min(map(len, samples)) < FEWEST_RESAMPLED:
        return found, math.nan, math.nan
    rng = np.random.default_rng(0)
    drawn = statistic(*(rng.choice(sample, (RESAMPLES, len(sample))) for sample in samples))
    return found, *np.quantile(drawn, [0.025, 0.975], method="inverted_cdf").tolist()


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
