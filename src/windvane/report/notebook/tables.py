"""Fits as HTML."""

from typing import TYPE_CHECKING

from windvane._html import MOST, cut_note, folded, frame_html, paragraph

if TYPE_CHECKING:
    from windvane.fit.estimation import Fits


def fits_html(fits: "Fits") -> str:
    """What should be known, the comparison, any effects, and each model's estimates."""
    parts = [*map(paragraph, fits.notes), frame_html(fits.comparison, 6, index=False)]
    if fits.effects is not None:
        parts.append(folded("Effects", frame_html(fits.effects, index=False), True))
    for name, own in fits.table.groupby("model", sort=False):
        names = [c for c in own if f"{c}_low" in own and own[c].notna().any()]
        spread = own[names].quantile([0.5, 0.25, 0.75]).T
        spread.columns = ["median", "lower quartile", "upper quartile"]
        flags = [flag for flag in ("at_bound", "ridge", "error") if own[flag].fillna("").any()]
        people = own[["participant", "nll", "bic", *names, "converged", *flags]][:MOST]
        each = frame_html(people, 4, index=False) + cut_note(len(people), len(own), "participants")
        body = frame_html(spread) * bool(names) + folded("By participant", each, False)
        parts.append(folded(f"Estimates: {name}", body, True))
    return "".join(parts)
