"""Nine rooms with one layout, in which the same small skills serve for every route."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats2, Ints, Ints3, Part, Struct, inline, part
from windvane._maths import uniform
from windvane._settings import POSITIVE, Range, count, flag, setting
from windvane.errors import Error, match
from windvane.model import Axis, Model
from windvane.model.model import MAX_MOVES
from windvane.worlds import room_models, room_plan
from windvane.worlds.base import Interface, Port, World
from windvane.worlds.room_plan import CHEST, EMPTY, EVENTS, NONE, OPEN, PAID, PLACES, ROOMS

_MEASURES = {"success": bool, "moves": int, "optimum": float}
_SUCCESS, _MOVES, _OPTIMUM = range(3)


@dataclass(frozen=True)
class Rooms(World):
    """Nine rooms, each with four doors and a chest, of which one pays.

        layout 1  layout 2  layout 3    the rooms
        ..N..     .#N..     ..N#.
        .###.     .#.#.     .#.#.       0 1 2
        W#C.E     W.C#E     W#C.E       3 4 5
        .###.     .###.     .####       6 7 8
        ..S..     ..S..     ..S..

    Actions are north, east, south, west and open. A move outwards at N, E, S or W pushes that
    door, and crosses it unless it is shut. The agent sees its `room`, its `place` in the room, and
    an `event`: "none", the direction of a door that it pushed, "paid" or "empty". A trial starts
    anywhere, and ends when a chest, C, is opened. To change the world, use phases.

    Measures: `success`; the `moves` made; and the `optimum`, which the best policy would expect to
    make from the same start.

    Args:
        layout: 1, 2, 3, or five rows like those with other walls.
        shut: Doors, by the rooms that they join.
        reward: The room whose chest pays.
        slip: The probability that a move goes in a random direction.
        moves: The most in a trial.
    """

    kind = "rooms"
    layout: int | Sequence[str] = setting(1, room_plan.read_layout)
    shut: Sequence[str] = setting(("1-2", "6-7", "7-8"), room_plan.read_doors, kw_only=True)
    reward: int = setting(8, count(0, ROOMS - 1), kw_only=True)
    slip: float = setting(0.1, Range(0, 0.9), kw_only=True)
    moves: int = setting(100, count(1, MAX_MOVES), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for room, place in np.argwhere(np.isinf(self._optimum) & ~self._walls)[:1]:
            raise Error(
                f"No way leads from {room_models.PLACE.labels[place]} in room {room} to the chest "
                f"in room {self.reward}. Open a door, or remove a wall."
            )

    @property
    def _rows(self) -> Sequence[str]:
        return room_plan.LAYOUTS[self.layout] if isinstance(self.layout, int) else self.layout

    @functools.cached_property
    def _walls(self) -> np.ndarray:
        return np.array([symbol == "#" for symbol in "".join(self._rows)])

    @functools.cached_property
    def _leads(self) -> Ints3:
        return room_plan.leads(self._walls, ~np.isin(room_plan.DOORS, self.shut))

    @functools.cached_property
    def _optimum(self) -> Floats2:
        return room_plan.fewest_moves(self._leads, self.reward, self.slip)

    @functools.cached_property
    def _axes(self) -> tuple[Sequence[Axis], Sequence[Axis]]:
        return [room_models.MOVE], [room_models.ROOM, room_models.PLACE, room_models.EVENT]

    @property
    def _interface(self) -> Interface:
        sizes = (ROOMS, PLACES, len(EVENTS))
        return Interface((OPEN + 1,), sizes, _MEASURES, "success", states=2, has_success=True)

    def model(
        self, level: str = "flat", *, shared: bool = True, prior: float = 0.1, habits: float = 0.0
    ) -> Model:
        """A model that knows where doors and chests are. It learns the walls, doors and reward.

        In the B of "flat" and "upper", the ties 0 to 11 are the doors, and 12 to 20 the chests.

        Args:
            level: "flat" plans moves through the whole house. "upper" plans errands, to a door or
                to the chest. "lower" plans the moves of one errand, which is its `subgoal`.
            shared: Learn what a move does at each place once for all rooms. Only "flat" can do
                without.
            prior: The count on each effect of a move or an errand.
            habits: If above 0, the prior count of habits, which are per state.
        """
        level, prior = match("level", level, ["flat", "upper", "lower"]), POSITIVE("prior", prior)
        habits = Range(0)("habits", habits)
        if level == "flat":
            return room_models.flat(prior, habits, shared=flag("shared", shared))
        if not flag("shared", shared):
            raise Error(f"Only the flat model can learn each room apart, not the {level} one.")
        return (room_models.upper if level == "upper" else room_models.lower)(prior, habits)

    def _build(self, port: Port) -> tuple[Part, Part]:
        house = _House(
            leads=self._leads,
            optimum=self._optimum,
            starts=np.flatnonzero(np.tile(~self._walls, ROOMS)),
            doorways=room_plan.DOORWAYS,
            reward=self.reward,
            slip=self.slip,
        )
        return _begin.bind(house), _move.bind(house)


class _House(Struct):
    leads: Ints3  # [direction, room, place]
    optimum: Floats2  # [room, place]
    starts: Ints
    doorways: Ints  # [direction]
    reward: int
    slip: float


@inline
def _show(port: Port, cell: int, event: int) -> None:
    port.states[0] = port.outcomes[0] = cell // PLACES
    port.states[1] = port.outcomes[1] = cell % PLACES
    port.outcomes[2] = event


@part
def _begin(house: _House, port: Port) -> None:
    # From the stream of changes, so that all agents have the same starts.
    _show(port, house.starts[int(uniform(port.changes) * len(house.starts))], NONE)
    port.measures[_OPTIMUM] = house.optimum[port.states[0], port.states[1]]


@part
def _move(house: _House, port: Port) -> None:
    room, place, action = port.states[0], port.states[1], port.actions[0]
    port.measures[_MOVES] += 1.0
    if action != OPEN:
        direction = int(uniform(port.stream) * 4) if uniform(port.stream) < house.slip else action
        pushes = place == house.doorways[direction]
        _show(port, house.leads[direction, room, place], 1 + direction if pushes else NONE)
    elif place == CHEST:
        port.success = port.measures[_SUCCESS] = room == house.reward
        port.outcomes[2], port.ended = PAID if room == house.reward else EMPTY, True
    else:
        port.outcomes[2] = NONE
