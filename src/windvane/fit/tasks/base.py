"""The contract of a built-in task, and the parameters that its agents share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.fit.data.coding import Layout, Role
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.worlds.base import World

Columns = dict[str, Floats]  # by role: indices, with NaN for what is missing
Where = Callable[[str, float], str]  # a cell's place in its file, from its role and row
Behaviour = dict[tuple[str, str], float]  # by measure and condition


@dataclass
class Remarks:
    """What reading found out about participants: for each remark, whom it concerns."""

    concern: dict[str, list[str]] = field(default_factory=dict)

    def add(self, remark: str, person: str) -> None:
        self.concern.setdefault(remark, []).append(person)


class Task(ABC):
    """How a task's files are read, which models suit it, and how behaviour in it is summed up."""

    name: ClassVar[str]
    roles: ClassVar[Mapping[str, Role]]  # the first required one is the first choice
    layouts: ClassVar[Sequence[Layout]]
    usual_models: ClassVar[tuple[str, ...]]

    @abstractmethod
    def world_for(self, people: Sequence[Columns], codes: Mapping[str, Sequence[Any]]) -> Any:
        """The usual world in which such data arise. `codes` are those that the user declared."""

    @abstractmethod
    def trials(
        self, columns: Columns, world: Any, where: Where, remark: Callable[[str], None]
    ) -> Trials:
        """One participant's trials."""

    @abstractmethod
    def columns(self, trials: Trials) -> dict[str, Any]:
        """The inverse of `trials`: columns in the plain codes."""

    @abstractmethod
    def models(self, world: Any) -> dict[str, Callable[[], ChoiceModel]]:
        """What builds each model, by name."""

    @abstractmethod
    def behaviour(self, trials: Trials) -> Behaviour:
        """Summaries by which to compare real and simulated participants."""

    def world_of(self, trials: Trials, world: Any) -> World:
        """The world as one participant met it, as far as the data tell."""
        return world


def mean_where(values: Any, chosen: Any) -> float:
    """The mean of the chosen values, or NaN if there are none."""
    return float(values[chosen].mean()) if chosen.any() else np.nan


def indices(columns: Sequence[Floats], complete: Any) -> Any:
    """Columns side by side as whole numbers, with -1 all through each incomplete trial."""
    return np.where(complete[:, None], np.column_stack(columns), -1).astype(np.int64)


def blanked(columns: Mapping[str, Any], missed: Any) -> dict[str, Any]:
    """Columns of whole numbers, missing in the trials that were missed."""
    return {name: pd.arrays.IntegerArray(np.array(own), missed) for name, own in columns.items()}
