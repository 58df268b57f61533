"""The contract of a world."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Bytes, Floats, Ints, Part, Struct
from windvane._maths import Stream
from windvane._settings import Settings
from windvane.errors import Error
from windvane.model import Model, Table
from windvane.model.axis import Axis, check_order

MAX_PLAYERS = 10_000
NOT_SHOWN = -1  # an outcome


class Port(Struct):
    """All that passes between a world and one player.

    Of several ports, the first has the world's streams, its `trial` and `move`, and `ended`.
    """

    stream: Stream  # for what happens within trials
    changes: Stream  # for when the world changes, which is then the same for every agent
    trial: int  # from 0, at which the world sets itself up
    move: int  # moves made in this trial, the present one included
    actions: Ints  # [controlled factor]
    outcomes: Ints  # [modality]
    offer: Bytes  # [joint action]: all 1 for each move, unless the world clears some; or empty
    states: Ints  # for the record only
    measures: Floats  # zeroed before each trial, and read after it
    success: float  # likewise
    ended: bool  # set by the world to end a trial before its moves are up
    waiting: bool  # set by the world: this player neither sees nor makes the next move
    truth: Floats  # present probabilities, for an agent that is told them


@dataclass(frozen=True)
class Interface:
    """What a world takes from one player, and gives."""

    actions: tuple[int, ...]  # sizes, for each factor that can be controlled
    outcomes: tuple[int, ...]  # sizes, for each modality
    measures: Mapping[str, type]  # columns of the trial table: bool, int or float
    headline: str | None  # the measure that says how well an agent does
    states: int = 0
    has_success: bool = False
    offers: bool = False  # whether it ever holds an action back
    waits: bool = False  # whether the player may sit out some moves
    graded: int = -1  # a modality that fits take as soft, where a success is only partial
    optional_outcomes: int = 0  # how many of the last modalities a model may lack

    def open_port(self) -> Port:
        """A port of the right sizes."""
        return Port(
            stream=Stream(),
            changes=Stream(),
            actions=np.zeros(len(self.actions), np.int64),
            outcomes=np.zeros(len(self.outcomes), np.int64),
            offer=np.ones(math.prod(self.actions) if self.offers else 0, np.uint8),
            states=np.zeros(self.states, np.int64),
            measures=np.zeros(len(self.measures)),
        )

    def check(self, model: Model) -> None:
        """Refuse a model whose actions or outcomes have other sizes than this world's."""
        actions = tuple(len(model.actions[f]) for f in model.controlled)
        outcomes = tuple(map(len, model._seen))
        needed = self.outcomes[: max(len(outcomes), len(self.outcomes) - self.optional_outcomes)]
        for what, agents, worlds in (
            ("actions", actions, self.actions),
            ("outcomes", outcomes, needed),
        ):
            if agents != worlds:
                raise Error(
                    f"The model has {list(agents)} {what}, but the world has {list(worlds)}. "
                    "Start from world.model(), or give both the same sizes."
                )


Axes = tuple[Sequence[Axis], Sequence[Axis]]  # the labels of actions, and of outcomes


def axes_of(model: Model) -> Axes:
    """Those that a world meets."""
    return [model.actions[f] for f in model.controlled], model._seen


class SharedWorld(Settings, ABC):
    """A frozen description of a world for any number of players. A trial has `moves` moves."""

    moves: int

    @property
    @abstractmethod
    def _interfaces(self) -> tuple[Interface, ...]:
        """What the world takes from each player, and gives."""

    @abstractmethod
    def _open(self) -> tuple[list[Port], Part, Part]:
        """A port for each player, and two parts that take the first, as in `World._build`."""

    def model(self, *arguments: Any, **options: Any) -> Model:
        """A model with which an agent can act in this world."""
        raise Error(f"{type(self).__name__} comes with no model. Give the agent one of your own.")

    def _axes_for(self, player: int) -> Axes:
        """The labels of a player's actions and outcomes, as far as it has any."""
        return (), ()

    def _check(self, model: Model, player: int = 0) -> None:
        """Refuse a model whose actions or outcomes are not a player's."""
        self._interfaces[player].check(model)
        for models, worlds in zip(axes_of(model), self._axes_for(player), strict=True):
            check_order(models, worlds, "The model", "the world")

    def _truth_of(self, table: Table) -> Ints:
        """For each count of a learned table, where `port.truth` holds its true probability."""
        raise Error(f"{type(self).__name__} cannot tell an agent the truth about {table.name}.")


class World(SharedWorld):
    """A world for one agent."""

    @property
    @abstractmethod
    def _interface(self) -> Interface:
        """What the world takes and gives."""

    @abstractmethod
    def _build(self, port: Port) -> tuple[Part, Part]:
        """Two parts that take the port: one starts a trial and one makes a move.

        Both fill in the outcomes. The first resets all state when `port.trial` is 0.
        """

    @property
    def _interfaces(self) -> tuple[Interface, ...]:
        return (self._interface,)

    def _open(self) -> tuple[list[Port], Part, Part]:
        port = self._interface.open_port()
        return [port], *self._build(port)

    @functools.cached_property
    def _axes(self) -> Axes:
        """The labels of its actions and of its outcomes, as far as it has any."""
        return ((), ()) if type(self).model is World.model else axes_of(self.model())

    def _axes_for(self, player: int) -> Axes:
        return self._axes
