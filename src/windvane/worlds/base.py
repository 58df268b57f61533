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


class Port(Struct):
    """All that passes between a world and the engine."""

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
    truth: Floats  # present probabilities, for an agent that is told them


@dataclass(frozen=True)
class Interface:
    """What a world takes and gives."""

    actions: tuple[int, ...]  # sizes, for each factor that can be controlled
    outcomes: tuple[int, ...]  # sizes, for each modality
    measures: Mapping[str, type]  # columns of the trial table: bool, int or float
    headline: str | None  # the measure that says how well an agent does
    states: int = 0
    has_success: bool = False
    offers: bool = False  # whether it ever holds an action back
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
        for what, models, worlds in (
            ("actions", actions, self.actions),
            ("outcomes", outcomes, needed),
        ):
            if models != worlds:
                raise Error(
                    f"The model has {list(models)} {what}, but the world has {list(worlds)}. "
                    "Start from world.model(), or give both the same sizes."
                )


def _axes_of(model: Model) -> tuple[Sequence[Axis], Sequence[Axis]]:
    return [model.actions[f] for f in model.controlled], model._seen


class World(Settings, ABC):
    """A frozen description of a world. It sets the length of a trial, `moves`."""

    moves: int

    @property
    @abstractmethod
    def _interface(self) -> Interface:
        """What the world takes and gives."""

    @abstractmethod
    def _build(self, port: Port) -> tuple[Part, Part]:
        """Two parts that take the port: one starts a trial and one makes a move.

        Both fill in the outcomes. The first resets all state when `port.trial` is 0.
        """

    def model(self, *arguments: Any, **options: Any) -> Model:
        """A model with which an agent can act in this world."""
        raise Error(f"{type(self).__name__} comes with no model. Give the agent one of your own.")

    @functools.cached_property
    def _axes(self) -> tuple[Sequence[Axis], Sequence[Axis]]:
        """The labels of its actions and of its outcomes, as far as it has any."""
        return ((), ()) if type(self).model is World.model else _axes_of(self.model())

    def _check(self, model: Model) -> None:
        """Refuse a model whose actions or outcomes are not this world's."""
        self._interface.check(model)
        for models, worlds in zip(_axes_of(model), self._axes, strict=True):
            check_order(models, worlds, "The model", "the world")

    def _truth_of(self, table: Table) -> Ints:
        """For each count of a learned table, where `port.truth` holds its true probability."""
        raise Error(f"{type(self).__name__} cannot tell an agent the truth about {table.name}.")
