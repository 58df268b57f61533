"""A room in which many cells look alike, after George and colleagues (2021)."""

import functools
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats2, Ints, Ints2, Part, Struct, inline, part
from windvane._maths import draw, uniform
from windvane._settings import FRACTION, SEED, count, flag, setting
from windvane.errors import Error
from windvane.model import Model
from windvane.model.model import MAX_MOVES
from windvane.worlds.base import Interface, Port, World
from windvane.worlds.grid_map import DIRECTIONS

_STEPS = ((0, -1), (0, 1), (-1, 0), (1, 0))  # in rows and columns, as in DIRECTIONS


@dataclass(frozen=True)
class AliasedRoom(World):
    """Each cell shows one of a few symbols, so that only the way there tells cells apart.

    A move into a wall stays put. An episode starts in a random cell, and each trial goes on from
    where the last one ended. With a goal, the measures are `success`, for having been there in this
    trial; `trip`, the moves until then, or all of them; and `shortest`, the fewest that would do.

    Args:
        rows, columns: The room's size. Cells count along the rows from the top left.
        symbols: How many there are. Each cell's is drawn uniformly.
        layout: The seed of those draws, and of the goal's place.
        noise: The probability that a cell shows one of the other symbols.
        slip: The probability that a move goes in one of the other directions.
        empty: In place of drawn symbols, the edge cells show one and the inner cells another.
        goal: Whether one cell shows the outcome "goal", which the model prefers.
        moves: Moves in a trial.
    """

    kind = "aliased-room"
    rows: int = setting(6, count(1, 64))
    columns: int = setting(8, count(1, 64))
    _: KW_ONLY
    symbols: int = setting(4, count(2, 4096), kw_only=True)
    layout: int = setting(0, SEED, kw_only=True)
    noise: float = setting(0.0, FRACTION, kw_only=True)
    slip: float = setting(0.0, FRACTION, kw_only=True)
    empty: bool = setting(False, flag, kw_only=True)
    goal: bool = setting(False, flag, kw_only=True)
    moves: int = setting(50, count(1, MAX_MOVES), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.empty and self.symbols != type(self).symbols:
            raise Error("An empty room shows just two symbols. Leave `symbols` out.")

    def model(self) -> Model:
        """The true tables, over the factor `cell` and the modality `symbol`."""
        from scipy.sparse import coo_array

        cells = len(self._leads)
        cell, action, taken = np.indices((cells, 4, 4)).reshape(3, -1)
        entries = self._slips[action, taken], (self._leads[cell, taken], cell, action)
        symbols = [*map(str, range(self._shows.shape[1] - self.goal)), *["goal"] * self.goal]
        return Model(
            A=[self._shows.T],
            B=[coo_array(entries, shape=(cells, cells, 4))],
            C=[4.0 * (np.array(symbols) == "goal")],
            persistent=[0],
            states={"cell": [f"r{r}c{c}" for r, c in np.ndindex(self.rows, self.columns)]},
            outcomes={"symbol": symbols},
            actions={"cell": DIRECTIONS},
        )

    @functools.cached_property
    def _leads(self) -> Ints2:
        """`[cell, direction]`."""
        places = (
            np.indices((self.rows, self.columns)).reshape(2, -1, 1) + np.array(_STEPS).T[:, None]
        )
        return np.ravel_multi_index(tuple(places), (self.rows, self.columns), mode="clip")

    @property
    def _slips(self) -> Floats2:
        """`[action, direction]`."""
        return _blurred(4, self.slip)

    @functools.cached_property
    def _goal(self) -> int:
        return int(np.random.default_rng([self.layout, 1]).integers(len(self._leads)))

    @functools.cached_property
    def _shows(self) -> Floats2:
        """`[cell, outcome]`."""
        cells = np.arange(len(self._leads))
        if self.empty:
            shows = _blurred(2, self.noise)[1 * (self._leads == cells[:, None]).any(axis=1)]
        else:
            drawn = np.random.default_rng(self.layout).integers(self.symbols, size=len(cells))
            shows = _blurred(self.symbols, self.noise)[drawn]
        there = (cells == self._goal)[:, None]
        return np.hstack([shows * ~there, there]) if self.goal else shows

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(4,),
            outcomes=(self._shows.shape[1],),
            measures={"success": bool, "trip": int, "shortest": int} if self.goal else {},
            headline="success" if self.goal else None,
            states=1,
            has_success=self.goal,
        )

    def _build(self, port: Port) -> tuple[Part, Part]:
        places = np.indices((self.rows, self.columns)).reshape(2, -1)
        room = _Room(
            leads=np.ascontiguousarray(self._leads),
            slips=self._slips,
            shows=self._shows,
            distance=np.abs(places - places[:, [self._goal]]).sum(axis=0),
        )
        return _begin.bind(room), _move.bind(room)


def _blurred(size: int, error: float) -> Floats2:
    return np.where(np.eye(size, dtype=bool), 1 - error, error / (size - 1))


class _Room(Struct):
    leads: Ints2
    slips: Floats2
    shows: Floats2
    distance: Ints  # [cell]: to the goal


@inline
def _arrive(room: _Room, port: Port) -> None:
    cell = port.states[0]
    port.outcomes[0] = draw(port.stream, room.shows[cell])
    if len(port.measures) and not port.success:
        port.success = port.measures[0] = room.distance[cell] == 0
        port.measures[1] = port.move


@part
def _begin(room: _Room, port: Port) -> None:
    if port.trial == 0:
        port.states[0] = int(uniform(port.stream) * len(room.leads))
    if len(port.measures):
        port.measures[2] = room.distance[port.states[0]]
    _arrive(room, port)


@part
def _move(room: _Room, port: Port) -> None:
    port.states[0] = room.leads[port.states[0], draw(port.stream, room.slips[port.actions[0]])]
    _arrive(room, port)
