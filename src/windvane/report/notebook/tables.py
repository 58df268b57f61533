"""Fits as HTML."""

from collections.abc import Sequence

import pandas as pd

from windvane._html import MOST, cut_note, folded, frame_html, paragraph


def fits_html(
    table: pd.DataFrame,
    comparison: pd.DataFrame,
    effects: pd.DataFrame | None,
    notes: Sequence[str],
) -> str:
    """What should be known, the comparison, any effects, and each model's estimates."""
    parts = [*map(paragraph, notes), frame_html(comparison, 6, index=False)]
    if effects is not None:
        parts.append(folded("Effects", frame_html(effects, index=False), True))
    for name, rows in table.groupby("model", sort=False):
        names = [c for c in rows if f"{c}_low" in rows and rows[c].notna().any()]
        spread = rows[names].quantile([0.5, 0.25, 0.75]).T
        spread.columns = ["median", "lower quartile", "upper quartile"]
        flags = [flag for flag in ("at_bound", "ridge", "error") if rows[flag].fillna("").any()]
        people = rows[["participant", "nll", "bic", *names, "converged", *flags]][:MOST]
        each = frame_html(people, 4, index=False) + cut_note(len(people), len(rows), "participants")
        body = frame_html(spread) * bool(names) + folded("By participant", each, False)
        parts.append(folded(f"Estimates: {name}", body, True))
    return "".join(parts)
