"""A model's states and transitions as a graph."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from windvane._jit import Floats2, Ints2
from windvane._style import COLOURS, GREY, legend, panels, styled
from windvane.errors import Error, shown
from windvane.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LIKELY = 0.25  # a less probable transition is not drawn
MAX_STATES = 2048
_MARKERS = "osD^v"


class Graph(NamedTuple):
    """What is drawn of a model."""

    shows: list[str]  # [state]: its likeliest outcomes
    moves: Ints2  # [move, (state, next state, action)]

    @classmethod
    def of(cls, model: Model) -> "Graph":
        """The graph of a model that has one factor."""
        if not isinstance(model, Model) or len(model.factors) > 1:
            raise Error(f"A map is drawn from a Model with one factor, not {shown(model)}.")
        if len(model.factors[0]) > MAX_STATES:
            raise Error(f"A map of more than {MAX_STATES:,} states cannot be drawn.")
        outcomes = zip(model.modalities, model.A, strict=True)
        labels = [np.array(axis.labels)[table.argmax(axis=0)] for axis, table in outcomes]
        (table,) = model._tables_of("B")
        state, action = np.divmod(table.column, len(model.actions[0]))
        moves = np.column_stack([state, table.row, action])
        drawn = (table.value >= LIKELY) & (state != table.row)
        return cls([", ".join(each) for each in zip(*labels, strict=True)], moves[drawn])


def learned_map(model: Model, truth: Model | None = None) -> "Figure":
    """A model's states as a graph, beside the `truth` if that is given.

    A state has the colour of its likeliest outcome. A line joins two states if some action leads
    from one to the other with a probability of at least 1/4, and is an arrow if none leads back.
    Places come from the lines alone, and the two graphs are turned so that their actions agree.
    """
    graphs = {"Learned": Graph.of(model)}
    return draw_graphs(graphs if truth is None else {"True": Graph.of(truth)} | graphs)


@styled
def draw_graphs(graphs: Mapping[str, Graph]) -> "Figure":
    """Side by side, each turned to agree with the first."""
    figure, axes = panels(1, len(graphs), height=3.9, width=4.5 * len(graphs))
    outcomes = sorted({outcome for graph in graphs.values() for outcome in graph.shows})
    actions = 1 + max(graph.moves[:, 2].max(initial=0) for graph in graphs.values())
    wanted = None
    for (title, graph), panel in zip(graphs.items(), axes[0], strict=True):
        places, headings = _lay_out(graph), np.zeros((actions, 2))
        np.add.at(
            headings, graph.moves[:, 2], places[graph.moves[:, 1]] - places[graph.moves[:, 0]]
        )
        if wanted is None:
            wanted = headings
        else:
            left, _, right = np.linalg.svd(headings.T @ wanted)
            places = places @ left @ right
        _draw(panel, graph, places, outcomes)
        panel.set_title(f"{title}: {len(places):,} state{'s' * (len(places) > 1)}")
    if len(outcomes) <= len(COLOURS) * len(_MARKERS):
        legend(figure, axes[0])
    return figure


def _draw(panel: "Axes", graph: Graph, places: Floats2, outcomes: list[str]) -> None:
    from matplotlib.collections import LineCollection

    pairs = set(map(tuple, graph.moves[:, :2].tolist()))
    lines = [places[list(pair)] for pair in sorted(pairs) if pair[::-1] in pairs]
    panel.add_collection(LineCollection(lines, colors=GREY, linewidths=0.8, zorder=1))
    size = float(np.clip(6000 / len(places), 8, 140))
    gap = size**0.5 / 2
    arrow = {"arrowstyle": "->", "color": GREY, "shrinkA": gap, "shrinkB": gap}
    for start, end in sorted(pair for pair in pairs if pair[::-1] not in pairs):
        panel.annotate("", tuple(places[end]), tuple(places[start]), arrowprops=arrow, zorder=1)
    for number, outcome in enumerate(outcomes):
        lap, colour = divmod(number, len(COLOURS))
        here, marker = np.array(graph.shows) == outcome, _MARKERS[lap % len(_MARKERS)]
        panel.scatter(
            places[here, 0],
            places[here, 1],
            s=size,
            c=COLOURS[colour],
            marker=marker,
            label=outcome,
        )
    panel.set_aspect("equal", adjustable="datalim")
    panel.set_axis_off()


def _lay_out(graph: Graph) -> Floats2:
    """Places whose distances match the graph's, by stress majorisation (Gansner et al., 2004)."""
    from scipy.sparse.csgraph import shortest_path

    states = len(graph.shows)
    joined = np.zeros((states, states))
    joined[graph.moves[:, 0], graph.moves[:, 1]] = 1.0
    apart = shortest_path(joined, directed=False)
    apart[np.isinf(apart)] = apart[np.isfinite(apart)].max() + 1
    centre = np.eye(states) - 1 / states
    values, vectors = np.linalg.eigh(centre @ apart**2 @ centre / -2)
    places = np.pad(vectors * np.sqrt(np.abs(values)), ((0, 0), (1, 0)))[:, :-3:-1]
    places = places + np.random.default_rng(0).normal(0, 1e-3, places.shape)  # parts look-alikes
    weights = (apart > 0) / np.maximum(apart, 1) ** 4  # near neighbours matter most
    solve = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(100):
        pulls = weights * apart / np.linalg.norm(places[:, None] - places, axis=2).clip(min=1e-9)
        places = solve @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    return places
