"""A guessing game in which it changes which sensor can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import FINITE, FRACTION, POSITIVE, setting
from windvane.model import Counts, Model
from windvane.worlds.arrays import TabularWorld

_SIDES = ("left", "right")


@dataclass(frozen=True)
class SwappingSensors(TabularWorld):
    """Two sensors point to a hidden side, the agent guesses it, and is told if it was right.

    At a change the sensors swap. The factors are `guess` and `side`, and the modalities `first`,
    `second` and `feedback`. The sensors show "none" after the guess. A right guess is a
    `success`.

    Args:
        first, second: The probability that each sensor points to the true side, at first.
        period, timing, change_at: When they swap; see `WindyGrid`.
    """

    kind = "swapping-sensors"
    moves = 1
    first: float = setting(0.9, FRACTION)
    second: float = setting(0.5, FRACTION)

    def model(self, *, prior: float = 1.0, reward: float = 3.0, loss: float = -3.0) -> Model:
        """A model that learns each sensor's A, from `prior` counts on its being right and wrong.

        A sensor is taken to be as good for one side as for the other, so its columns are tied.
        """
        effects = np.zeros((2, 3, 2), np.int64)  # [(right, wrong), guess, side]
        effects[:, 0] = [[1, 2], [2, 1]]
        counts = np.full((2, 1), POSITIVE("prior", prior))
        sensor = Counts(counts, tie=np.zeros((3, 2)), effects=effects)
        return _game([sensor, sensor], FINITE("reward", reward), FINITE("loss", loss))

    def _goal(self) -> Mapping[str, str]:
        return {"feedback": "reward"}

    def _list_regimes(self) -> list[Model]:
        sensors = [_sensor(self.first), _sensor(self.second)]
        return [_game(sensors), _game(sensors[::-1])]


def _sensor(reliability: float) -> Any:
    """`[reading, guess, side]`."""
    readings = np.zeros((3, 3, 2))
    readings[0, 1:] = 1.0
    readings[1:, 0] = np.where(np.eye(2), reliability, 1 - reliability)
    return readings


def _game(sensors: list[Any], reward: float = 3.0, loss: float = -3.0) -> Model:
    guesses = ("none", *_SIDES)
    return Model(
        A=[*sensors, _feedback()],
        B=[np.broadcast_to(np.eye(3)[:, None, 1:], (3, 3, 2)), np.eye(2)],
        C=[None, None, [0.0, reward, loss]],
        D=[[1.0, 0.0, 0.0], None],
        moves=1,
        states={"guess": guesses, "side": _SIDES},
        outcomes={"first": guesses, "second": guesses, "feedback": ("none", "reward", "loss")},
        actions={"guess": _SIDES},
    )


def _feedback() -> Any:
    """`[(none, reward, loss), guess, side]`."""
    return np.eye(3)[:, [[0, 0], [1, 2], [2, 1]]]
