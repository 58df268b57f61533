"""Trials: one person's, or everyone's end to end."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Floats4, Ints, Ints2, Ints3
from windvane.core.outcomes import SOFT
from windvane.errors import Error
from windvane.experiment.coding import folded
from windvane.model import Model

NONE = -1  # not seen, or not taken
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Responses and what went with them, as indices that compiled code can trust.

    Attributes:
        outcomes: `[trial, step, modality]`.
        actions: `[trial, move]`: joint actions. A trial with none was missed.
        success: `[trial]`: how well it ended, from 0 to 1, or NaN if that was not shown.
        amounts: `[trial, (gain, loss)]`: the same in the table's units.
        restarts: `[trial]`: learning starts afresh before it, even if it was missed.
        available: `[trial, move, joint action]`: what was on offer.
        forced: `[trial, move]`: choices that were imposed. They teach, but are not scored.
        unscored: `[trial]`: free choices that teach, but are not scored.
        soft: `[trial, step, modality, outcome]`: the weights of soft outcomes, padded with 0.
            Those have a code from `core.outcomes` in place of an index.
        stimuli: `[trial]`: a number for the stimulus that holds across restarts.
        payoffs: `[trial, option]`: what each would have paid, or its chance, where that is known.
        places: `[trial, (source, row)]`: where it was read, in one of the `sources`.
        columns: Every column of the table by name, each `[trial]`: numbers, or else text.
        roles: For the columns that have one, such as "outcome", their role.
        categories: For the columns that were declared as categories, their levels in order.
        sizes: The number of joint actions, and then that of each modality's outcomes.
        options: The labels of the joint actions.
        outcome_range: The amounts that a success of 0 and of 1 stand for.
    """

    outcomes: Ints3
    actions: Ints2
    success: Floats | None = None
    amounts: Floats2 | None = None
    restarts: Flags | None = None
    available: Flags | None = None
    forced: Flags | None = None
    unscored: Flags | None = None
    soft: Floats4 | None = None
    stimuli: Ints | None = None
    payoffs: Floats2 | None = None
    places: Ints2 | None = None
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    options: tuple[str, ...] = ()
    outcome_range: tuple[float, float] = (0.0, 1.0)

    def __repr__(self) -> str:
        return f"Trials({len(self):,}, with the columns {', '.join(self.columns) or 'none'})"

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def made(self) -> Flags:
        """`[trial]`: those that were not missed."""
        return self.actions[:, 0] != NONE

    @property
    def scored(self) -> Flags:
        """`[trial, move]`: the responses that count."""
        counted = self.actions != NONE
        counted = counted if self.forced is None else counted & ~self.forced
        return counted if self.unscored is None else counted & ~self.unscored[:, None]

    @property
    def choices(self) -> int:
        """How many responses there are to score."""
        return int(self.scored.sum())

    @property
    def feedback(self) -> Flags:
        """`[trial]`: false where an outcome was held back."""
        shown = self.success if self.amounts is None else self.amounts[:, 0]
        return np.ones(len(self), bool) if shown is None else ~np.isnan(shown)

    @property
    def runs(self) -> Ints:
        """`[trial]`: how often learning has restarted."""
        return np.zeros(len(self), np.int64) if self.restarts is None else self.restarts.cumsum()

    @property
    def numbers(self) -> NDArray[Any]:
        """`[trial]`: their numbers in the table, or else from 0."""
        return self.columns["trial"] if self.roles.get("trial") else np.arange(len(self))

    def find(self, name: str) -> str | None:
        """The column that a name stands for, whatever its letter case and spaces."""
        if name in self.columns:
            return name
        return next((title for title in self.columns if folded(title) == folded(name)), None)

    def place(self, at: int | Flags) -> str:
        """Where a trial was read, for a message. Of a mask, the first is meant."""
        at = int(np.argmax(at) if np.ndim(at) else at)
        if self.places is None:
            return f"Trial {at}"
        return f"{self.sources[self.places[at, 0]]}, row {self.places[at, 1]}"

    def first(self, trials: int) -> "Trials":
        """The first so many trials."""
        return self.at(slice(trials))

    def at(self, chosen: slice | Ints) -> "Trials":
        """The trials that a slice or an array of positions picks."""
        picked: dict[str, Any] = {
            n: a[chosen] for n, a in vars(self).items() if isinstance(a, np.ndarray)
        }
        picked["columns"] = {name: values[chosen] for name, values in self.columns.items()}
        return Trials(**vars(self) | picked)

    def with_columns(self, **columns: NDArray[Any]) -> "Trials":
        """With more columns, or other values in some."""
        return replace(self, columns={**self.columns, **columns})

    def _indexed(self, model: Model) -> "Trials":
        """The trials, if the model has their outcomes and actions."""
        given, actions = self.outcomes.shape[2], len(model._joint_actions)
        sizes = [len(modality) for modality in model.modalities[:given]]
        if (
            given not in (len(model.modalities), len(model._seen))
            or (self.outcomes >= sizes).any()
            or (self.actions >= actions).any()
            or (self.available is not None and self.available.shape[2] != actions)
            or (self.soft is not None and self.sizes[1:] not in ((), tuple(sizes)))
        ):
            raise Error("The model lacks this task's outcomes or actions. Start from data.world.")
        return replace(self, sizes=(actions, *sizes))


def with_grades(trials: Trials, modality: int) -> Trials:
    """With a modality's last outcome soft wherever a success r is partial.

    Its last two outcomes, a loss and a win, then have the weights 1 - r and r.
    """
    reward, size = np.asarray(trials.success), trials.sizes[1 + modality]
    partial, outcomes = (reward > 0) & (reward < 1), trials.outcomes.copy()
    soft = np.zeros((*outcomes.shape, size))
    outcomes[partial, -1, modality] = SOFT
    soft[partial, -1, modality, -2:] = np.column_stack([1 - reward, reward])[partial]
    return replace(trials, outcomes=outcomes, soft=soft)
