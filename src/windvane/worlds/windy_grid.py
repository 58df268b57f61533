"""The windy grid of Pancham (2021), for any map and any wind."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Ints, Ints2, Part, Struct, entry, inline, kernel, part
from windvane._maths import draw, fill
from windvane._settings import Range, count, setting
from windvane.errors import Error, match
from windvane.model import Axis, Model, Table
from windvane.model.model import MAX_MOVES
from windvane.worlds.base import Interface, Port
from windvane.worlds.grid_map import DIRECTIONS, EAST, NORTH, SOUTH, STAY, WEST, GridMap
from windvane.worlds.grid_models import COMPASS, grid_model
from windvane.worlds.schedule import ChangingWorld, Schedule, advance

_DEGREES = Range(-1e6, 1e6)
_MEASURES = {"arrived": bool, "steps_to_goal": float, "bumps": int, "wind_angle": float}
_ARRIVED, _STEPS, _BUMPS, _ANGLE = range(4)


def _angle(name: str, value: Any) -> float:
    if isinstance(value, str):
        return 90.0 * COMPASS.index(match("wind direction", value, COMPASS))
    return float(_DEGREES(name, value))


@dataclass(frozen=True)
class WindyGrid(ChangingWorld):
    """A grid with a start, a goal and a wind that turns. The agent sees its cell.

    Actions are west, east, north and south. On each move a gust comes with probability
    strength / 2, along x or y in proportion to |cos angle| and |sin angle|. A gust with the move
    lets it happen, one against it cancels it, and one across it replaces it. Edges and walls
    block. An agent at the goal stays until the trial ends, and starts the next one at the start;
    any other carries on from where it is.

    Measures: `arrived`; `steps_to_goal`, counted across trials and missing unless it arrived;
    `bumps` into an edge or wall; `wind_angle`.

    Args:
        map: "map1", "map2", or rows of `S` (start), `G` (goal), `#` (wall) and `.` (open).
        strength: From 0, which is calm, to 2.
        angle: Where the wind first blows to: "east", "south", "west", "north", or degrees
            clockwise from east.
        turn: Degrees clockwise at each change.
        moves: Moves in a trial.
        period: Trials between changes, or None for a steady wind.
        timing: "periodic"; "random", with a chance of 1 / period before each trial; or "gradual".
        change_at: The trials, counted from 0, at which the wind turns. It overrides the period.
    """

    kind = "windy-grid"
    map: str = "map1"
    strength: float = setting(1.0, Range(0, 2), kw_only=True)
    angle: float = setting(0.0, _angle, kw_only=True)
    turn: float = setting(90.0, _DEGREES, kw_only=True)
    moves: int = setting(4, count(1, MAX_MOVES), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._grid.goal not in self._grid.reachable():
            raise Error("Walls cut the map's goal off from its start. Open a way between them.")
        if not isinstance(self.map, str):
            object.__setattr__(self, "map", "\n".join(self.map))

    @functools.cached_property
    def _grid(self) -> GridMap:
        return GridMap.read(self.map)

    @functools.cached_property
    def _axes(self) -> tuple[Sequence[Axis], Sequence[Axis]]:
        """Cells go by their places, so that a model still serves when the start and goal move."""
        return [Axis("cell", DIRECTIONS)], ()

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(4,),
            outcomes=(len(self._grid.symbols), len(COMPASS)),
            measures=_MEASURES,
            headline="arrived",
            states=1,
            has_success=True,
            optional_outcomes=1,
        )

    def model(
        self,
        *,
        shared_effects: bool = False,
        wind: str | None = None,
        support: str | None = None,
        prior: float | None = None,
        floor: float | None = None,
        goal: float = 10.0,
        start: float = -5.0,
        absorbing: bool = True,
    ) -> Model:
        """A model of the grid, with no last step and a flat D. By default it learns B cell by cell.

        Args:
            shared_effects: Learn what each action does (go one of four ways, or stay) once for all
                cells. Prior counts are 0.1 on each effect, and `prior` more on the intended one.
            wind: "seen" or "unseen" makes the wind a second factor with the four compass points as
                its states. Their effects are known, and nothing is learned.
            support: Where a move may be learned to lead: "neighbours" (the default) or "all".
            prior: The count on each calm move: by default 8, or 1 with shared effects.
            floor: Added to every count in the support: by default 1/256, or 0 with shared effects.
            goal, start: The log-preferences of those cells. Others have 0.
            absorbing: Whether the agent knows that it stays at the goal.
        """
        hazard = 1 / self.period if self.period else 0.0
        if self.change_at:
            hazard = len(self.change_at) / self.change_at[-1]
        options = {"support": support, "prior": prior, "floor": floor}
        return grid_model(
            self._grid,
            shared_effects=shared_effects,
            wind=wind,
            learning={name: value for name, value in options.items() if value is not None},
            preferences=(goal, start),
            absorbing=absorbing,
            effects=lambda: [self._effects(90.0 * point) for point in range(len(COMPASS))],
            hazard=hazard,
        )

    def _effects(self, angle: float) -> Floats2:
        """P(effect | action) in a wind, as `[action, effect]`."""
        effects = np.zeros(4 * 5)
        _effects_from_python(self.strength, angle, effects)
        return effects.reshape(4, 5)

    def _truth_of(self, table: Table) -> Ints:
        effects = table.counts.effects if table.kind == "B" and table.counts else None
        if effects is None or np.asarray(effects).shape[:1] != (5,):
            raise Error("WindyGrid tells the truth about B only, in model(shared_effects=True).")
        return np.arange(4 * 5)

    def _build(self, port: Port) -> tuple[Part, Part]:
        port.truth = np.zeros(4 * 5)  # [action, effect]
        grid = _Grid(
            schedule=self._schedule(),
            neighbours=self._grid.neighbours,
            start=self._grid.start,
            goal=self._grid.goal,
            strength=self.strength,
            first_angle=self.angle,
            turn=self.turn,
        )
        return _begin.bind(grid), _move.bind(grid)


class _Grid(Struct):
    schedule: Schedule
    neighbours: Ints2  # [effect, state]
    start: int
    goal: int
    strength: float
    first_angle: float
    turn: float
    angle: float
    steps: int  # since the agent was last put at the start


@inline
def _add_gust(effects: Floats, gust: int, chance: float) -> None:
    for action in range(4):
        effects[5 * action + (STAY if gust == action ^ 1 else gust)] += chance


@kernel
def _fill_effects(strength: float, angle: float, effects: Floats) -> None:
    """P(effect | action) in a wind, flat as [action, effect]."""
    east, south = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    along_x = abs(east) / (abs(east) + abs(south))
    if min(along_x, 1.0 - along_x) < 1e-12:  # a compass point, but for rounding
        along_x = 1.0 if along_x > 0.5 else 0.0
    fill(effects, 0.0)
    _add_gust(effects, EAST if east > 0.0 else WEST, strength / 2 * along_x)
    _add_gust(effects, SOUTH if south > 0.0 else NORTH, strength / 2 * (1.0 - along_x))
    for action in range(4):
        effects[5 * action + action] += 1.0 - strength / 2


@entry
def _effects_from_python(strength: float, angle: float, effects: Floats) -> None:
    _fill_effects(strength, angle, effects)


@part
def _begin(grid: _Grid, port: Port) -> None:
    schedule = grid.schedule
    if advance(schedule, port):
        grid.angle = (grid.first_angle + (schedule.changes + schedule.blend) * grid.turn) % 360.0
        _fill_effects(grid.strength, grid.angle, port.truth)
    if port.trial == 0 or port.states[0] == grid.goal:
        port.states[0], grid.steps = grid.start, 0
    port.outcomes[0], port.outcomes[1] = port.states[0], int(grid.angle / 90.0 + 0.5) % 4
    port.measures[_STEPS], port.measures[_ANGLE] = math.nan, grid.angle


@part
def _move(grid: _Grid, port: Port) -> None:
    cell, action = port.states[0], port.actions[0]
    if cell == grid.goal:
        return
    effect = draw(port.stream, port.truth[5 * action : 5 * action + 5])
    port.states[0] = port.outcomes[0] = grid.neighbours[effect, cell]
    port.measures[_BUMPS] += effect != STAY and port.states[0] == cell
    grid.steps += 1
    if port.states[0] == grid.goal:
        port.success = port.measures[_ARRIVED] = 1.0
        port.measures[_STEPS] = grid.steps
