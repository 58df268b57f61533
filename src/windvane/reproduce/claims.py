"""Verdicts on a published claim, computed from intervals."""

import math
from collections.abc import Sequence

Interval = tuple[float, float, float]  # an estimate, and its 95% limits


def verdict(intervals: Sequence[Interval], low: float = -math.inf, high: float = math.inf) -> str:
    """Whether a claim that every one of some quantities lies between two bounds is borne out."""
    if all(low <= lower and upper <= high for _, lower, upper in intervals):
        return "holds"
    if any(upper < low or lower > high for _, lower, upper in intervals):
        return "not found"
    return "unclear: run more episodes"
