"""A model's tables as pictures, with their labels."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from windvane._jit import Floats, Floats2, Ints
from windvane._style import GREY, styled
from windvane.model.axis import Axis
from windvane.model.display import column_labels, values_of
from windvane.model.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

MAX_PANELS = 36
MAX_LABELS = 24
MAX_PIXELS = 400  # on one side of an image: beyond that, each shows the largest of its entries
MAX_WRITTEN = 8  # columns whose values are written out
_SHADES: dict[str, Any] = {"cmap": "Blues", "aspect": "auto", "interpolation": "nearest"}


class ShownFigure(Figure):
    """A figure that a notebook shows, though pyplot was never started."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


@styled
def model_figure(tables: Sequence[Table]) -> Figure:
    """A panel for each table, and for each action of B."""
    wanted = [(t, u) for t in tables for u in range(t.shape[-1] if t.kind == "B" else 1)]
    rows, columns = -(-min(len(wanted), MAX_PANELS) // 3), min(len(wanted), 3)
    figure = ShownFigure(figsize=(3.8 * columns, 2.9 * rows), layout="constrained")
    for place, (table, action) in enumerate(wanted[:MAX_PANELS], 1):
        _draw_table(figure.add_subplot(rows, columns, place), table, action)
    if len(wanted) > MAX_PANELS:
        figure.suptitle(f"{MAX_PANELS} of {len(wanted):,} panels. Name tables to see others.")
    return figure


def _draw_table(axes: Any, table: Table, action: int) -> None:
    first, *others = table.axes
    row, column, values, title = table.row, table.column, values_of(table), table.name
    if table.kind == "B":
        actions = others.pop()
        of_action = column % len(actions) == action
        row, column, values = row[of_action], column[of_action] // len(actions), values[of_action]
        title += f", action {actions.labels[action][:24]}" * (len(actions) > 1)
    axes.set_title(title + " (learned)" * bool(table.counts))
    axes.set_ylabel("next " * (table.kind == "B") + first.name)
    measure = "log-preference" if table.kind == "C" else "probability"
    if not others and len(first) <= MAX_LABELS:
        axes.barh(range(len(first)), np.bincount(row, values, len(first)))
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=measure, ylim=(len(first) - 0.5, -0.5))
        axes.set_xlim((0, 1) if table.kind != "C" else None if values.any() else (-1, 1))
    else:
        shape = (len(first), int(np.prod([len(axis) for axis in others])))
        picture = picture_of(row, column, values, shape)
        limits = {} if table.kind == "C" else {"vmin": 0, "vmax": 1 if others else None}
        image = draw_picture(axes, picture, shape, **limits)
        axes.figure.colorbar(image, label=measure)
        axes.set_xlabel(", ".join(axis.name for axis in others))
        if shape[1] <= MAX_LABELS:
            labels = column_labels(others, range(shape[1])) if others else [()]
            _label_columns(axes, [", ".join(label) for label in labels])
    label_rows(axes, first)


def picture_of(row: Ints, column: Ints, values: Floats, shape: tuple[int, int]) -> Floats2:
    keys, entry = np.unique(row * shape[1] + column, return_inverse=True)  # effects add up
    size = np.minimum(shape, MAX_PIXELS)
    picture = np.full(size, min(0.0, values.min()))
    pixels = keys // shape[1] * size[0] // shape[0], keys % shape[1] * size[1] // shape[1]
    np.maximum.at(picture, pixels, np.bincount(entry, values))
    return picture


def draw_picture(
    axes: "Axes", picture: Floats2, shape: Sequence[int], **limits: Any
) -> "AxesImage":
    edges = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
    image = axes.imshow(picture, extent=edges, **_SHADES, **limits)
    axes.locator_params(integer=True, min_n_ticks=1)
    for (row, column), value in np.ndenumerate(picture) if max(shape) <= MAX_WRITTEN else ():
        if abs(value) >= 0.005:
            ink = "white" if np.asarray(image.norm(np.asarray(value))) > 0.6 else "black"
            text = f"{round(value, 2):g}"
            axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=7)
    return image


def label_rows(axes: "Axes", axis: Axis) -> None:
    if len(axis) <= MAX_LABELS:
        size = 9 if len(axis) <= 12 else 6
        axes.set_yticks(range(len(axis)), [label[:24] for label in axis.labels], fontsize=size)


def _label_columns(axes: Any, labels: Sequence[str]) -> None:
    style: dict[str, Any] = {"fontsize": 9 if len(labels) <= 12 else 6}
    if len(labels) * max(map(len, labels)) > 28:
        style |= {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(labels)), [label[:24] for label in labels], **style)
