"""Rules that infer from the data when the world has changed, and to what.

They report `change`, the probability of a change just before the latest update; `age`, the
expected number of updates since the last change; and `mean_hazard`. Those that recall also report
the most probable `regime`, numbered as they were met.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import Range, count, one_of, setting
from windvane.core import Builder, Memory
from windvane.memory.base import MOMENTS, Hooks, LearningRule
from windvane.memory.changepoint.mixture import ChangeModel, build_mixture
from windvane.model import Model, Table

HAZARD = Range(0, 0.999)
_HAZARDS = (1e-4, 0.002, 0.008, 0.03, 0.12, 0.5)

# Adaptive's numbers were found by trial, on the worlds of `windvane reproduce adaptation`.
_CHANGE_MODELS = (
    ChangeModel(False, 12, (1e-4, 0.02, 0.12)),  # a change brings a fresh draw from the prior
    ChangeModel(False, 4, (0.6,), strength=0.3, weight=0.5),  # only the latest experience counts
    ChangeModel(True, 6, (0.006, 0.1, 0.4), weight=0.3),  # regimes come back
)
_ADAPTIVE: dict[str, Any] = {"stretch": 10, "doubt": 0.004, "recency": 0.35}


@dataclass(frozen=True)
class ChangePoint(LearningRule):
    """Keep hypotheses about when the world last changed, each with the counts since then.

        w_h  <-  w_h P(x | b_h),   b_h <- b_h + rate x,   then a share `hazard` of w starts afresh

    The agent acts on the weighted mean (Adams and MacKay, 2007).

    Args:
        hazard: The chance of a change before each update. By default six values, from 0.0001 to
            0.5, are weighed by the data.
        size: How many hypotheses are kept. Beyond that, neighbours in age are merged.
    """

    kind = "change-point"
    _overwrites = True
    hazard: float | None = setting(None, HAZARD)
    size: int = setting(24, count(2, 10_000), kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        hazards = _HAZARDS if self.hazard is None else [self.hazard]
        return build_mixture(memory, [ChangeModel(False, self.size, hazards)])


@dataclass(frozen=True)
class Contexts(LearningRule):
    """Keep the counts of each regime met, and recall them when it seems to be back.

    A change leads to a known regime or to a new one, and the rule learns which tends to follow
    which. A new regime is kept once it is 70% probable. Pancham (2021) proposes this in 6.3.2.

    Args:
        hazard: As in `ChangePoint`.
        size: The most regimes kept; the least visited gives way. Time grows as its cube.
    """

    kind = "contexts"
    _overwrites = True
    hazard: float | None = setting(None, HAZARD)
    size: int = setting(5, count(1, 64), kw_only=True)

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        hazards = _HAZARDS if self.hazard is None else [self.hazard]
        return build_mixture(memory, [ChangeModel(True, self.size + 1, hazards)])


@dataclass(frozen=True)
class Adaptive(LearningRule):
    """Forget and recall as the data suggest, with nothing to set.

    It runs `Contexts` beside a patient and a restless `ChangePoint` filter, and weighs the three by
    how well they have lately predicted. In acting it leans to young hypotheses, since an old belief
    about an action that is no longer tried would never be put right. It expects changes between
    trials, or every ten steps of a long one, and counts `age` in those.

    By default it learns after every step if the agent sees its states and has several moves to
    make use of that. Otherwise it waits for the trial's end, when hindsight is better.
    """

    kind = "adaptive"
    _overwrites = True
    every: str | None = setting(None, one_of(*MOMENTS), kw_only=True)  # type: ignore[assignment]

    def _suited_to(self, model: Model, may_step: bool) -> "Adaptive":
        steps = may_step and model.moves != 1 and _sees_states(model)
        return dataclasses.replace(self, every=self.every or ("step" if steps else "trial"))

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        return build_mixture(memory, _CHANGE_MODELS, **_ADAPTIVE)


def _sees_states(model: Model) -> bool:
    """Whether each factor has a modality of which every outcome leaves just one state possible."""
    seen = {f for f, factor in enumerate(model.factors) if len(factor) == 1}
    for table, parents in zip(model._tables_of("A"), model.A_dependencies, strict=True):
        states = np.unravel_index(table.column, table.shape[1:] or (1,))
        for f, state in zip(parents, states, strict=False):
            pairs = np.unique(table.row * len(model.factors[f]) + state)
            if len(pairs) == len(np.unique(table.row)):
                seen.add(f)
    return len(seen) == len(model.factors)
