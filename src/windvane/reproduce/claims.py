"""Verdicts on published claims, computed from intervals."""

import math
from collections.abc import Sequence

import pandas as pd

from windvane.report.page import interval

Interval = tuple[float, float, float]  # an estimate, and its 95% limits
Claim = tuple[str, str, Sequence[Interval], tuple[float, float]]  # words, test, findings, bounds


def verdict(intervals: Sequence[Interval], low: float = -math.inf, high: float = math.inf) -> str:
    """Whether a claim that every one of some quantities lies between two bounds is borne out."""
    if all(low <= lower and upper <= high for _, lower, upper in intervals):
        return "holds"
    if any(upper < low or lower > high for _, lower, upper in intervals):
        return "not found"
    return "unclear: run more episodes"


def claim_table(claims: Sequence[Claim]) -> pd.DataFrame:
    """Each claim with its verdict, the test behind that, and what was found."""
    rows = [
        (claim, verdict(found, *bounds), test, "; ".join(map(_shown, found)))
        for claim, test, found, bounds in claims
    ]
    return pd.DataFrame(rows, columns=["claim", "verdict", "test", "found"])


def _shown(found: Interval) -> str:
    return interval(*found, 0 if found[0] >= 100 else 2 if found[0] >= 2 else 3)
