"""The contract of a planner."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import ClassVar

import numpy as np

from windvane._jit import Part, as_indices, in_lockstep, part
from windvane._settings import Settings
from windvane.core import Builder, Learning, PolicyList
from windvane.core.tables import E, first_entry
from windvane.model import Model


class Planner(Settings, ABC):
    """A planner gives the builder `plan`: a part that fills the options and `action_score`."""

    _needs_filter: ClassVar[bool] = False  # message passing cannot just take over its policies

    def _listed(self, model: Model) -> PolicyList | None:
        """The policies that it scores, or None if its options are simply the next actions."""
        return None

    def _once_set(self, tables: Set[int], model: Model) -> "Planner":
        """The planner without anything that it kept about some tables, which have been replaced."""
        return self

    @abstractmethod
    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        """Put the planner into an agent whose filter is in place."""


def plan_over_actions(builder: Builder, plan: Part) -> None:
    """Install a plan whose options are the actions. Habits over policies are then over those."""
    actions = len(builder.decision.action_score)
    builder.hold_options(actions)
    builder.decision.option_action[:actions] = as_indices(np.arange(actions))
    builder.plan = plan
    if builder.learns_policy_habits:
        builder.after_action.append(_reinforce_action.bind(builder.learning))


@in_lockstep
@part
def _reinforce_action(_: Learning, learning: Learning) -> None:
    tables, evidence = learning.tables, learning.evidence
    if evidence.learn:
        entry = first_entry(tables, tables.first[E], 0) + evidence.action
        learning.experience[tables.slot[entry]] += 1.0
