"""The two-step task of Daw, Gershman, Seymour, Dayan and Dolan (2011)."""

from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Part, Struct, part
from windvane._maths import normal, uniform
from windvane._settings import FRACTION, Range, flag, setting
from windvane.errors import Error
from windvane.model import Counts, Model
from windvane.worlds.base import Interface, Port, World

PLACES = ("start", "left", "right", "loss", "win")
START, LEFT, RIGHT, LOSS, WIN = range(5)
OPTIONS = ("0", "1")


@dataclass(frozen=True)
class TwoStep(World):
    """Two choices a trial. The first leads left or right, and the second there to a win or a loss.

    Option 0 usually leads left and option 1 right. The four chances of a win drift as Gaussian
    walks that are reflected at their limits. The agent sees its `place`.

    Args:
        common: The probability of the usual transition.
        drift: The standard deviation of each walk's step.
        low, high: The limits of the chance of a win.
    """

    kind = "two-step"
    moves = 2
    common: float = setting(0.7, Range(0.5, 1))
    drift: float = setting(0.025, FRACTION, kw_only=True)
    low: float = setting(0.25, FRACTION, kw_only=True)
    high: float = setting(0.75, FRACTION, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low >= self.high:
            raise Error(f"TwoStep's low ({self.low:g}) must be below its high.")

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(2,),
            outcomes=(len(PLACES),),
            measures={"won": bool, "common": bool},
            headline="won",
            states=1,
            has_success=True,
        )

    def model(self, *, hidden_state: bool = False) -> Model:
        """A model that knows the first transitions, prefers a win by 1, and learns habits by place.

        Args:
            hidden_state: By default the agent counts each option's wins and losses, from 1 each.
                With this it infers which of the four is `best`, and expects that one to win 75%
                of the time and the others 25%. The best is drawn anew after one trial in ten.
        """
        moves = np.zeros((5, 5, 2))
        moves[LEFT : RIGHT + 1, START] = np.where(np.eye(2), self.common, 1 - self.common)
        moves[LOSS, LOSS] = moves[WIN, WIN] = moves[LOSS:, LEFT:LOSS] = 1
        paying, choosing = np.zeros(moves.shape, bool), np.zeros((2, 5), bool)
        paying[LOSS:, LEFT:LOSS] = choosing[:, :LOSS] = True
        counting = Model(
            A=[np.eye(5)],
            B=[Counts(moves, support=paying)],
            C=[np.eye(5)[WIN]],
            D=[np.eye(5)[START]],
            E=Counts(np.ones((2, 5)), support=choosing),
            moves=2,
            states={"place": PLACES},
            outcomes={"place": PLACES},
            actions={"place": OPTIONS},
        )
        if not flag("hidden_state", hidden_state):
            return counting
        by_best = np.repeat(moves[:, :, None], 4, axis=2)
        wins = 0.25 + 0.5 * np.eye(4).reshape(2, 2, 4).transpose(0, 2, 1)  # [place, best, option]
        by_best[LOSS:, LEFT:LOSS] = 1 - wins, wins
        best = [f"{place}-{option}" for place in PLACES[LEFT:LOSS] for option in OPTIONS]
        return counting.replace(
            B=[by_best, np.eye(4)],
            D=[np.eye(5)[START], None],
            A_dependencies=[["place"]],
            B_dependencies=[["place", "best"], ["best"]],
            E_dependencies=["place"],
            persistent={"best": 0.9},
            states={"place": PLACES, "best": best},
        )

    def _build(self, port: Port) -> tuple[Part, Part]:
        walks = _Walks(**self._options(), chances=np.zeros(4))
        return _begin.bind(walks), _move.bind(walks)


class _Walks(Struct):
    common: float
    drift: float
    low: float
    high: float
    chances: Floats  # [2 * second place + option]


@part
def _begin(walks: _Walks, port: Port) -> None:
    span = walks.high - walks.low
    for i in range(4):
        if port.trial == 0:
            height = span * uniform(port.changes)
        else:
            height = (walks.chances[i] - walks.low + walks.drift * normal(port.changes)) % (
                2 * span
            )
        walks.chances[i] = walks.low + min(height, 2 * span - height)
    port.outcomes[0] = port.states[0] = START


@part
def _move(walks: _Walks, port: Port) -> None:
    option, luck = port.actions[0], uniform(port.stream)
    if port.move == 1:
        port.measures[1] = luck < walks.common
        place = LEFT + (option if luck < walks.common else 1 - option)
    else:
        place = WIN if luck < walks.chances[2 * (port.states[0] - LEFT) + option] else LOSS
        port.measures[0] = port.success = 1.0 if place == WIN else 0.0
    port.outcomes[0] = port.states[0] = place
