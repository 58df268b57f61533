"""Pieces of what a notebook shows. All text is escaped, and nothing large is shown whole."""

from html import escape
from typing import Any

import pandas as pd

MOST = 24  # rows or columns


def frame_html(frame: pd.DataFrame, figures: int = 3, **options: Any) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 10**figures else f"{value:.{figures}g}"

    table = frame.to_html(float_format=number, na_rep="", border=0, **options)
    # Jupyter would otherwise read a label between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{table}</div>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def cut_note(some: int, of: int, what: str) -> str:
    return paragraph(f"{some:,} of {of:,} {what}.") if some < of else ""


def folded(title: str, body: str, unfolded: bool) -> str:
    return f"<details{' open' * unfolded}><summary>{escape(title)}</summary>{body}</details>"
