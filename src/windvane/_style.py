"""One look for every figure, in colours that colour-blind readers can tell apart."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")

BLACK, GREY = "#000000", "#777777"
# Okabe and Ito's palette, with the yellow last because it is faint on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", BLACK, "#F0E442")
HEAT = "cividis"
PUBLISHED: dict[str, Any] = {"marker": "D", "color": "black", "linestyle": "", "markersize": 4}
WIDTH = 9.0  # inches
_DASHES = ("-", "--", ":", "-.")
_RC: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "image.cmap": HEAT,
    "legend.frameon": False,
    "text.parse_math": False,  # users' labels stay text
}


def styled(draw: Callable[P, "Figure"]) -> Callable[P, "Figure"]:
    """Draw a figure in the house style, leaving the user's Matplotlib settings as they are."""

    @functools.wraps(draw)
    def draw_in_style(*arguments: P.args, **options: P.kwargs) -> "Figure":
        import matplotlib
        from matplotlib.rcsetup import cycler

        with matplotlib.rc_context(_RC | {"axes.prop_cycle": cycler(color=COLOURS)}):
            return draw(*arguments, **options)

    return draw_in_style


def panels(
    rows: int = 1, columns: int = 1, height: float = 2.8, width: float = WIDTH, **options: Any
) -> tuple["Figure", Any]:
    """A figure with `axes[row, column]`, each row `height` inches high. It needs no pyplot."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def line(number: int) -> dict[str, Any]:
    """The colour and dashes of the n-th line, which stay distinct past the palette's end."""
    lap, place = divmod(number, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": _DASHES[lap % len(_DASHES)]}


def legend(figure: "Figure", axes: Iterable["Axes"]) -> None:
    """One legend under the figure, for everything labelled in any of the axes."""
    found: dict[str, Any] = {}
    for each in axes:
        handles, labels = each.get_legend_handles_labels()
        found |= dict(zip(labels, handles, strict=True))
    if found:
        columns = max(1, min(len(found), 100 // (max(map(len, found)) + 8)))
        place: Any = "outside lower center"  # which Matplotlib's own annotations leave out
        figure.legend(list(found.values()), list(found), loc=place, ncols=columns)
