"""The models with which an agent can face a windy grid."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from windvane._jit import Floats2, Ints2
from windvane._settings import FINITE, NON_NEGATIVE, flag
from windvane.errors import Error, match
from windvane.model import Counts, Model
from windvane.worlds.grid_map import DIRECTIONS, GridMap

COMPASS = ("east", "south", "west", "north")  # clockwise
_SMALL = 20_000  # entries, for which importing sparse arrays would cost more than they save


def grid_model(
    grid: GridMap,
    *,
    shared_effects: bool,
    wind: str | None,
    learning: dict[str, Any],
    preferences: tuple[float, float],
    absorbing: bool,
    effects: Callable[[], Sequence[Floats2]],
    hazard: float,
) -> Model:
    """The work of `WindyGrid.model`. `effects()` gives `[wind][action, effect]`."""
    cells = np.arange(len(grid.symbols))
    leads = grid.neighbours.copy()
    if flag("absorbing", absorbing):
        leads[:, grid.goal] = grid.goal
    utility = np.zeros(len(cells))
    utility[[grid.goal, grid.start]] = (
        FINITE("goal", preferences[0]),
        FINITE("start", preferences[1]),
    )
    senses = _scatter(np.ones(len(cells)), (cells, cells), (len(cells), len(cells)))
    labels: dict[str, Any] = {
        "states": {"cell": grid.labels},
        "outcomes": {"cell": grid.labels},
        "actions": {"cell": DIRECTIONS},
    }
    shared_effects = flag("shared_effects", shared_effects)
    if wind is None:
        moves = (_shared if shared_effects else _per_cell)(leads, **learning)
        return Model(A=[senses], B=[moves], C=[utility], **labels)
    if shared_effects or learning:
        raise Error("A model with the wind as a factor learns nothing. Drop the learning options.")
    seen = match("wind", wind, ["seen", "unseen"]) == "seen"
    labels["states"]["wind"] = COMPASS
    labels["outcomes"] |= {"wind": COMPASS} if seen else {}
    point, action, effect, cell = np.indices((4, 4, 5, len(cells))).reshape(4, -1)
    chances = np.array(effects())[point, action, effect]
    moves = _scatter(chances, (leads[effect, cell], cell, point, action), (*senses.shape, 4, 4))
    return Model(
        A=[senses, np.eye(4)][: 1 + seen],
        B=[moves, np.eye(4)],
        C=[utility, None][: 1 + seen],
        A_dependencies=[["cell"], ["wind"]][: 1 + seen],
        B_dependencies=[["cell", "wind"], ["wind"]],
        persistent={"wind": max(0.0, 1 - hazard * 4 / 3)},  # a fresh draw may be the same wind
        **labels,
    )


def _scatter(values: Any, coordinates: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    if math.prod(shape) <= _SMALL:
        np.add.at(dense := np.zeros(shape), coordinates, values)
        return dense
    from scipy.sparse import coo_array

    return coo_array((values, coordinates), shape=shape)


def _shared(leads: Ints2, prior: float = 1.0, floor: float = 0.0, support: str = "") -> Counts:
    if support:
        raise Error("Shared effects lead to neighbours only. Drop the option support.")
    return Counts(
        0.1 + NON_NEGATIVE("prior", prior) * np.eye(5, 4),
        floor=floor,
        tie=np.broadcast_to(np.arange(4), (leads.shape[1], 4)),
        effects=np.broadcast_to(leads[:, :, None], (*leads.shape, 4)),
    )


def _per_cell(
    leads: Ints2, prior: float = 8.0, floor: float = 1 / 256, support: str = "neighbours"
) -> Counts:
    size = leads.shape[1]
    shape = (size, size, 4)
    action, cell = np.indices((4, size)).reshape(2, -1)
    calm = np.full(len(cell), NON_NEGATIVE("prior", prior))
    stuck = (leads == np.arange(size)).all(axis=0)  # walls, and a goal known to absorb
    calm[stuck[cell]] = prior or 1.0
    counts = _scatter(calm, (leads[action, cell], cell, action), shape)
    everywhere = match("support", support, ["neighbours", "all"]) == "all"
    if everywhere and size > 1_000:
        raise Error(f"A support of 'all' is for maps of up to 1,000 cells, not {size:,}.")
    targets = np.broadcast_to(np.arange(size)[:, None], (size, size)) if everywhere else leads
    target, cell, action = np.indices((len(targets), size, 4)).reshape(3, -1)
    mask = _scatter(1.0 * ~stuck[cell], (targets[target, cell], cell, action), shape)
    return Counts(counts, support=mask, floor=floor)
