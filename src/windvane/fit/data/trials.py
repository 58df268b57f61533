"""One participant's trials, as checked indices."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats4, Ints2, Ints3
from windvane.core.outcomes import SOFT
from windvane.errors import Error
from windvane.model import Model

NONE = -1  # not seen, or not taken
AMOUNTS = ("gain", "loss")  # among the extras, and among a world's measures


@dataclass(frozen=True, eq=False)
class Trials:
    """Choices as indices that have been checked, which compiled code can trust.

    Attributes:
        outcomes: `[trial, step, modality]`.
        actions: `[trial, move]`: joint actions. A trial with none was missed.
        success: `[trial]`: how well it ended, from 0 to 1. Rivals take it for the reward.
        extras: The task's own numbers for each trial, by name.
        restarts: `[trial]`: learning starts afresh before it, even if it was missed.
        available: `[trial, move, joint action]`: what was on offer.
        forced: `[trial, move]`: choices that teach, but are not scored.
        soft: `[trial, step, modality, outcome]`: the weights of soft outcomes, padded with 0.
            Those have a code from `core.outcomes` in place of an index.
        columns: The table's columns that no model reads, by name, each `[trial]`.
        sizes: The number of joint actions, and then that of each modality's outcomes.
    """

    outcomes: Ints3
    actions: Ints2
    success: Floats | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    restarts: NDArray[np.bool_] | None = None
    available: NDArray[np.bool_] | None = None
    forced: NDArray[np.bool_] | None = None
    soft: Floats4 | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    sizes: tuple[int, ...] = ()

    @property
    def scored(self) -> NDArray[np.bool_]:
        """`[trial, move]`: the choices that were made, and made freely."""
        made = self.actions != NONE
        return made if self.forced is None else made & ~self.forced

    @property
    def choices(self) -> int:
        """How many choices there are to score."""
        return int(self.scored.sum())

    def first(self, trials: int) -> "Trials":
        """The first so many trials."""
        return self.at(slice(trials))

    def at(self, chosen: Any) -> "Trials":
        """The trials that a slice or an array of positions picks."""
        picked: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                picked[name] = value[chosen]
            elif isinstance(value, Mapping):
                picked[name] = {key: values[chosen] for key, values in value.items()}
        return replace(self, **picked)

    def arrays(self) -> list[Any]:
        """All that a model can read."""
        own = [getattr(self, each.name) for each in fields(self)[4:]]
        later = [value for value in own if isinstance(value, np.ndarray)]
        return [self.outcomes, self.actions, self.success, *self.extras.values(), *later]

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
        return self


def with_grades(trials: Trials, modality: int) -> Trials:
    """With a modality's last outcome soft wherever a success r is partial.

    Its last two outcomes, a loss and a win, then have the weights 1 - r and r.
    """
    reward, size = np.asarray(trials.success), trials.sizes[1 + modality]
    partial, outcomes = (reward > 0) & (reward < 1), trials.outcomes.copy()
    soft = np.zeros((*outcomes.shape, max(trials.sizes[1:])))
    outcomes[partial, -1, modality] = SOFT
    soft[partial, -1, modality, size - 2 : size] = np.column_stack([1 - reward, reward])[partial]
    return replace(trials, outcomes=outcomes, soft=soft)
