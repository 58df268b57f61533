"""From a folder of results to its page and its figures."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from windvane._files import PathLike, atomically
from windvane._results import REPORT, Results
from windvane.errors import Error
from windvane.report.page import Page, Plot, render

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.figure import Figure


def page_of(results: Results) -> Page:
    """The report of a finished run, from the module that is named after its kind."""
    if not results.finished:
        raise Error(f"The run in {results.path} has not finished. Repeat its command to resume it.")
    module = f"windvane.report.{results.kind}"
    exists = results.kind.isidentifier() and importlib.util.find_spec(module)
    build = getattr(importlib.import_module(module), "page", None) if exists else None
    if not callable(build):
        raise Error(f"This windvane has no report for results of the kind {results.kind!r}.")
    return build(results)


def write(folder: PathLike) -> "Path":
    """Draw `report.html` again from the results in a folder, and return its path."""
    results = Results(folder)
    html = render(page_of(results), results.manifest["software"])
    with atomically(results.path / REPORT) as temporary:
        temporary.write_text(html, encoding="utf-8")
    return results.path / REPORT


def figures(folder: PathLike) -> dict[str, "Figure"]:
    """Every figure of a folder's report by name, for Matplotlib to change, show or save."""
    blocks = page_of(Results(folder)).blocks
    return {block.name: block.draw() for block in blocks if isinstance(block, Plot)}
