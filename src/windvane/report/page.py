"""What a report is made of, and the one offline HTML page that shows it.

A report module has `page(results) -> Page`. All text is escaped.
"""

import base64
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MAX_ROWS = 400


@dataclass(frozen=True)
class Heading:
    """Starts a section."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table. Floats are shown to four figures; format a column as text for anything else."""

    table: "pd.DataFrame"
    caption: str = ""


@dataclass(frozen=True)
class Plot:
    """A figure, drawn when it is needed. `name` is unique in the page, and names its file."""

    name: str
    draw: Callable[[], "Figure"]
    caption: str = ""


@dataclass(frozen=True)
class Viewer:
    """The player for recorded episodes."""

    episodes: Any


Block = str | Heading | Table | Plot | Viewer


@dataclass(frozen=True)
class Page:
    """A report. A plain string among the blocks is a paragraph.

    `summary` is the table that the command line prints.
    """

    title: str
    blocks: Sequence[Block]
    summary: "pd.DataFrame | None" = None


def cell(value: object) -> str:
    """A value as a table shows it."""
    import pandas as pd

    if pd.isna(value):
        return ""
    if isinstance(value, float):
        large = math.isfinite(value) and 1000 <= abs(value) < 1e15
        return f"{value:,.0f}" if large else f"{value:.4g}"
    return str(value)


def interval(middle: float, low: float, high: float, digits: int = 3) -> str:
    """Such as "0.512 [0.498, 0.527]". What is missing is left out."""
    if math.isnan(middle):
        return ""
    ends = "" if math.isnan(low) else f" [{low:z.{digits}f}, {high:z.{digits}f}]"
    return f"{middle:z.{digits}f}{ends}"


def p_value(p: float) -> str:
    """A p-value, to two figures."""
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.2g}"


def _as_image(plot: Plot) -> str:
    import matplotlib

    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot.name}):
        plot.draw().savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def render(page: Page, software: dict[str, str]) -> str:
    """The page as HTML that needs no other file and no network."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("windvane.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = cell
    return environment.get_template("page.html").render(
        page=page,
        software=software,
        kind_of=lambda block: type(block).__name__,
        as_image=_as_image,
        max_rows=MAX_ROWS,
    )
