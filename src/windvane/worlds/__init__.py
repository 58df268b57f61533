"""Worlds for agents to act in. A world never sees the agent, only its actions.

Each but `Custom` has a `model()` to start from. Most change every `period` trials, with a `timing`
that is "periodic", "random" or "gradual", or at the trials in `change_at`. An agent's outcomes and
actions meet a world's by position, so the same labels in another order are refused.

`Game`, `Trust` and `Signalling` are for several players, as `Custom` can be. The partners `Always`,
`Random`, `TitForTat` and `Switching` can take a seat beside agents.
"""

from windvane.worlds.aliased_room import AliasedRoom
from windvane.worlds.arrays import ArrayWorld
from windvane.worlds.bandits import DriftingBandit, ReversingBandit
from windvane.worlds.custom import Custom
from windvane.worlds.games import Game, Trust
from windvane.worlds.mazes import DoorMaze, Lake
from windvane.worlds.partners import Always, Random, Switching, TitForTat
from windvane.worlds.patterns import Patterns
from windvane.worlds.reversal import Reversal
from windvane.worlds.rooms import Rooms
from windvane.worlds.sensors import SwappingSensors
from windvane.worlds.signalling import Signalling
from windvane.worlds.t_maze import TMaze
from windvane.worlds.two_step import TwoStep
from windvane.worlds.two_step_maze import TwoStepMaze
from windvane.worlds.typing_task import Typing
from windvane.worlds.windy_grid import WindyGrid

__all__ = [
    "AliasedRoom",
    "Always",
    "ArrayWorld",
    "Custom",
    "DoorMaze",
    "DriftingBandit",
    "Game",
    "Lake",
    "Patterns",
    "Random",
    "Reversal",
    "ReversingBandit",
    "Rooms",
    "Signalling",
    "SwappingSensors",
    "Switching",
    "TMaze",
    "TitForTat",
    "Trust",
    "TwoStep",
    "TwoStepMaze",
    "Typing",
    "WindyGrid",
]
