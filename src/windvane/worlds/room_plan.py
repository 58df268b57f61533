"""The plan of a house of nine rooms: where each move leads, and how long the best way takes."""

from typing import Any

import numpy as np

from windvane._jit import Floats2, Ints2, Ints3
from windvane.errors import Error, shown

SIDE, PLACES, ROOMS = 5, 25, 9
DIRECTIONS = ("north", "east", "south", "west")
OPEN, STAY = 4, 4  # the fifth action, and the fifth effect of a move
EVENTS = ("none", *DIRECTIONS, "paid", "empty")
NONE, PAID, EMPTY = 0, 5, 6
CHEST, DOORWAYS = 12, np.array([2, 14, 22, 10])  # places; the doorways go by direction
LAYOUTS = {
    1: ("..N..", ".###.", "W#C.E", ".###.", "..S.."),
    2: (".#N..", ".#.#.", "W.C#E", ".###.", "..S.."),
    3: ("..N#.", ".#.#.", "W#C.E", ".####", "..S.."),
}


def _neighbours(side: int) -> Ints2:
    """`[direction, square]` in a square grid, where a move off the edge stays put."""
    row, column = np.divmod(np.arange(side**2), side)
    steps = (-1, 0), (0, 1), (1, 0), (0, -1)
    return np.array(
        [(row + r).clip(0, side - 1) * side + (column + c).clip(0, side - 1) for r, c in steps]
    )


NEXT_PLACE, NEXT_ROOM = _neighbours(SIDE), _neighbours(3)
DOORS = sorted({f"{a}-{b}" for row in NEXT_ROOM for a, b in enumerate(row) if a < b})
DOOR = np.array(  # [direction, room]: a number in DOORS, or -1 in an outer wall
    [
        [DOORS.index(f"{min(a, b)}-{max(a, b)}") if a != b else -1 for a, b in enumerate(row)]
        for row in NEXT_ROOM
    ]
)


def read_layout(name: str, value: object) -> int | tuple[str, ...]:
    """The number of a layout, or its rows."""
    if type(value) is int and value in LAYOUTS:
        return value
    listed = value.split() if isinstance(value, str) else value
    rows = tuple(str(row).strip().upper() for row in listed) if np.iterable(listed) else ()
    fixed = "".join(LAYOUTS[1]).replace("#", ".")
    if list(map(len, rows)) != [SIDE] * SIDE or "".join(rows).replace("#", ".") != fixed:
        raise Error(
            f"{name} must be 1, 2, 3 or five rows like {list(LAYOUTS[1])}, in which only the "
            f"walls, '#', may move. It is {shown(value)}."
        )
    return rows


def read_doors(name: str, value: object) -> tuple[str, ...]:
    """Doors by the rooms that they join, such as "1-2" or [2, 1]."""
    doors = set()
    for door in value if isinstance(value, list | tuple | set) else [value]:
        rooms = door if isinstance(door, list | tuple) else str(door).split("-")
        if (joins := "-".join(sorted(str(room).strip() for room in rooms))) not in DOORS:
            raise Error(f"{name} must list doors from {', '.join(DOORS)}, not {shown(door)}.")
        doors.add(joins)
    return tuple(sorted(doors))


def leads(walls: Any, passes: Any) -> Ints3:
    """`[direction, room, place]`: the cell, room * 25 + place, that a move that way ends in.

    `walls` has a flag for each place, and `passes` for each door.
    """
    place = np.where(walls[NEXT_PLACE], np.arange(PLACES), NEXT_PLACE)
    cells = PLACES * np.arange(ROOMS)[:, None] + place[:, None]
    for direction, room in np.argwhere((DOOR >= 0) & passes[DOOR]):
        beyond = PLACES * NEXT_ROOM[direction, room] + DOORWAYS[direction - 2]
        cells[direction, room, DOORWAYS[direction]] = beyond
    return cells


def fewest_moves(cells: Ints3, reward: int, slip: float) -> Floats2:
    """`[room, place]`: the moves that the best policy expects to take to open the chest that pays.

    It is infinite where there is no way.
    """
    onward, goal = cells.reshape(4, -1), PLACES * reward + CHEST
    reaches = np.arange(onward.shape[1]) == goal
    while (wider := reaches | reaches[onward].any(axis=0)).sum() > reaches.sum():
        reaches = wider
    moves, before = np.zeros(len(reaches)), np.ones(len(reaches))
    while np.abs(moves - before).max() > 1e-9:
        before, after = moves, moves[onward]
        moves = reaches * (1 + (1 - slip) * after.min(axis=0) + slip * after.mean(axis=0))
        moves[goal] = 1.0
    return np.where(reaches, moves, np.inf).reshape(ROOMS, PLACES)
