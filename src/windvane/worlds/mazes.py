"""Small grids whose layout changes: a maze with two doors, and a frozen lake."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import FRACTION, POSITIVE, count, flag, setting
from windvane.model import Counts, Model
from windvane.model.model import MAX_MOVES
from windvane.worlds.arrays import TabularWorld
from windvane.worlds.grid_map import DIRECTIONS, GridMap

_MAZE = GridMap(("..G..", ".###.", "..S.."))
_DOORS = [_MAZE.labels.index(cell) for cell in ("r1c0", "r1c4")]
_LAKE = GridMap(("S..", "...", ".G."))
_SITES = [_LAKE.labels.index(cell) for cell in ("goal", "r1c2")]


@dataclass(frozen=True)
class DoorMaze(TabularWorld):
    """Two passages lead to the goal. At a change the open one closes, and the other opens.

        . . G . .
        a # # # b      door a is open at first
        . . S . .

    Each trial starts at S, and is a `success` if it ends at G, which takes six moves by an open
    door. A move into a closed door fails. After Sutton's (1990) blocking maze.

    Args:
        moves: Moves in a trial. The default allows one retry of a door, but not a change of mind.
        reliability: The probability that a move into the open door works, and into the closed one
            fails.
        period, timing, change_at: When the doors change; see `WindyGrid`.
    """

    kind = "door-maze"
    moves: int = setting(7, count(1, MAX_MOVES))
    reliability: float = setting(0.9, FRACTION, kw_only=True)

    def model(self, *, prior: float = 1.0) -> Model:
        """A model that knows the walls, and learns how often a move into each door works.

        Its B has `prior` counts on passing and on being stopped, shared by a door's two sides.
        """
        leads = _maze_moves()
        stopped = np.where(np.isin(leads, _DOORS), np.arange(len(leads))[:, None], leads)
        counts = np.full((2, 2), POSITIVE("prior", prior))
        return _maze(Counts(counts, tie=leads == _DOORS[1], effects=[leads, stopped]))

    def _goal(self) -> Mapping[str, str]:
        return {"cell": "goal"}

    def _list_regimes(self) -> list[Model]:
        leads, cells = _maze_moves(), np.eye(len(_MAZE.labels))
        regimes = []
        for opened, closed in _DOORS, _DOORS[::-1]:
            works = np.select(
                [leads == opened, leads == closed], [self.reliability, 1 - self.reliability], 1.0
            )
            regimes.append(_maze(works * cells[:, leads] + (1 - works) * cells[:, :, None]))
        return regimes


def _maze_moves() -> Any:
    """`[cell, action]`: where a move leads if no door stops it."""
    leads = _MAZE.neighbours[:4].T.copy()
    leads[_MAZE.goal] = _MAZE.goal
    return leads


def _maze(moves: Any) -> Model:
    cells = np.eye(len(_MAZE.labels))
    return Model(
        A=[cells],
        B=[moves],
        C=[10.0 * cells[_MAZE.goal]],
        D=[cells[_MAZE.start]],
        states={"cell": _MAZE.labels},
        outcomes={"cell": _MAZE.labels},
        actions={"cell": DIRECTIONS},
    )


@dataclass(frozen=True)
class Lake(TabularWorld):
    """A frozen lake whose goal and hole change places, after Sajid and colleagues (2021).

        S . .
        . . b      the goal is at a, and the hole at b, at first
        . a .

    Each trial starts at S. Both sites hold the agent, and it finds out which is which only by
    going there. The modalities are `cell` and `feedback` ("ice", "goal" or "hole"). A trial that
    ends at the goal is a `success`.

    Args:
        moves: Moves in a trial. Either site is three away.
        period, timing, change_at: When the sites swap; see `WindyGrid`.
    """

    kind = "lake"
    moves: int = setting(3, count(1, MAX_MOVES))

    def model(self, *, prior: float = 1.0, learn_preferences: bool = False) -> Model:
        """A model that learns A.feedback, from `prior` counts on each site's being goal or hole.

        Args:
            learn_preferences: Start with no liking for the goal over the hole, and learn
                C.feedback. Left to itself the agent comes to like whichever it meets more. With
                `habits.Gate` as the rule for C, it likes what it met on trials that succeeded.
        """
        counts = _feedback(np.full((2, 2), POSITIVE("prior", prior)))
        sites = Counts(counts, support=(counts > 0) & np.isin(np.arange(len(counts.T)), _SITES))
        if flag("learn_preferences", learn_preferences):
            return self._lake(sites, Counts([0.1, 1.0, 1.0], support=[False, True, True]))
        return self._lake(sites)

    def _goal(self) -> Mapping[str, str]:
        return {"feedback": "goal"}

    def _list_regimes(self) -> list[Model]:
        return [self._lake(_feedback(sites)) for sites in (np.eye(2), 1 - np.eye(2))]

    def _lake(self, feedback: Any, preferences: Any = (-1.0, 4.0, -4.0)) -> Model:
        leads, cells = _LAKE.neighbours[:4].T.copy(), np.eye(len(_LAKE.labels))
        leads[_SITES] = np.array(_SITES)[:, None]
        labels = list(_LAKE.labels)
        labels[_SITES[0]], labels[_SITES[1]] = "a", "b"
        return Model(
            A=[cells, feedback],
            B=[cells[:, leads]],
            C=[None, preferences],
            D=[cells[_LAKE.start]],
            moves=self.moves,
            states={"cell": labels},
            outcomes={"cell": labels, "feedback": ("ice", "goal", "hole")},
            actions={"cell": DIRECTIONS},
        )


def _feedback(sites: Any) -> Any:
    """`[(ice, goal, hole), cell]`, from `[(goal, hole), site]`."""
    feedback = np.zeros((3, len(_LAKE.labels)))
    feedback[0] = 1.0
    feedback[:, _SITES] = [(0.0, 0.0), *sites]
    return feedback
