"""Text maps: `S` start, `G` goal, `#` wall, `.` open."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Ints, Ints2
from windvane.errors import Error, match, shown

BUILT_IN = {"map1": "..G\n...\nS..", "map2": "...G\n....\n....\nS..."}
DIRECTIONS = ("west", "east", "north", "south")
WEST, EAST, NORTH, SOUTH, STAY = range(5)  # opposites differ in their lowest bit
MAX_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class GridMap:
    """Every cell is a state, walls too. States count down the columns from the top left."""

    rows: tuple[str, ...]

    @classmethod
    def read(cls, text: object) -> "GridMap":
        """A built-in map by name, or a map from its rows. Case and white space do not matter."""
        if isinstance(text, list | tuple) and all(isinstance(row, str) for row in text):
            text = "\n".join(text)
        if not isinstance(text, str):
            raise Error(f"A map must be a name or rows of text, not {shown(text)}.")
        if len(text) > 8 * MAX_CELLS:
            raise Error(f"The map is too large: the limit is {MAX_CELLS:,} cells.")
        rows = ["".join(line.split()) for line in text.replace("\ufeff", "").upper().splitlines()]
        rows = [row for row in rows if row]
        if (
            len(rows) == 1
            and not set(rows[0]) <= set("SG#.")
            and "#" not in text
            and ".." not in text
        ):
            return cls.read(BUILT_IN[match("map", text, BUILT_IN)])
        _check(rows)
        return cls(tuple(rows))

    @functools.cached_property
    def symbols(self) -> NDArray[np.str_]:
        """`[state]`: what the map shows there."""
        return np.array([list(row) for row in self.rows]).T.ravel()

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.rows), len(self.rows[0])

    @property
    def start(self) -> int:
        """The start's state."""
        return int(np.argmax(self.symbols == "S"))

    @property
    def goal(self) -> int:
        """The goal's state."""
        return int(np.argmax(self.symbols == "G"))

    @functools.cached_property
    def neighbours(self) -> Ints2:
        """`[effect, state]`: where going in each direction, or staying, leads."""
        height, width = self.shape
        state = np.arange(height * width)
        column, row = np.divmod(state, height)
        leads = []
        for down, right in (0, -1), (0, 1), (-1, 0), (1, 0), (0, 0):
            target = np.clip(row + down, 0, height - 1) + height * np.clip(
                column + right, 0, width - 1
            )
            blocked = (self.symbols[target] == "#") | (self.symbols == "#")
            leads.append(np.where(blocked, state, target))
        return np.array(leads)

    @property
    def labels(self) -> list[str]:
        """`[state]`: "start", "goal", or the place from the top left, such as "r0c2"."""
        height, width = self.shape
        labels = [f"r{row}c{column}" for column in range(width) for row in range(height)]
        labels[self.start], labels[self.goal] = "start", "goal"
        return labels

    def reachable(self) -> Ints:
        """The states that can be reached from the start."""
        leads, seen, frontier = self.neighbours.T.tolist(), {self.start}, [self.start]
        while frontier:
            fresh = set(leads[frontier.pop()]) - seen
            seen |= fresh
            frontier += fresh
        return np.array(sorted(seen))


def _check(rows: list[str]) -> None:
    if sum(map(len, rows)) > MAX_CELLS:
        raise Error(f"The map has {sum(map(len, rows)):,} cells; the limit is {MAX_CELLS:,}.")
    for number, row in enumerate(rows, 1):
        if strange := [symbol for symbol in row if symbol not in "SG#."]:
            raise Error(
                f"Row {number} of the map holds {strange[0]!r}. Use S for the start, G for the "
                "goal, # for a wall and . for an open cell."
            )
        if len(row) != len(rows[0]):
            raise Error(
                f"Row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}. "
                "Make all rows the same length."
            )
    for symbol, meaning in ("S", "start"), ("G", "goal"):
        if (found := sum(row.count(symbol) for row in rows)) != 1:
            amount = f"{found} {meaning}s" if found else f"no {meaning}"
            raise Error(f"The map has {amount}. Mark exactly one cell with {symbol}.")
