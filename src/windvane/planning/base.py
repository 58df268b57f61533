"""The contract of a planner."""

from abc import ABC, abstractmethod

import numpy as np

from windvane._jit import Part, as_indices, part
from windvane._settings import Settings
from windvane.core import Builder, Mind, PolicyList, Tables
from windvane.core.tables import E, first_entry
from windvane.model import Model


class Planner(Settings, ABC):
    """A planner sets the mind's `plan`: a part that fills the options and `action_score`."""

    def _listed(self, model: Model) -> PolicyList | None:
        """The policies that it scores, or None if its options are simply the next actions."""
        return None

    @abstractmethod
    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        """Put the planner into an agent whose filter is in place."""


def plan_over_actions(builder: Builder, plan: Part) -> None:
    """Install a plan whose options are the actions. Habits over policies are then over those."""
    mind = builder.mind
    actions = len(mind.action_score)
    builder.hold_options(actions)
    mind.option_action[:actions] = as_indices(np.arange(actions))
    mind.plan = plan
    if learns_policy_habits(builder):
        mind.after_action = [_reinforce_action.bind(mind.tables)]


def learns_policy_habits(builder: Builder) -> bool:
    """Whether the agent has counts over policies."""
    return len(builder.mind.log_habit) > 0 and builder.tables[-1].counts is not None


@part
def _reinforce_action(tables: Tables, mind: Mind) -> None:
    entry = first_entry(tables, tables.first[E], 0) + mind.actions[mind.row]
    tables.experience[tables.slot[entry]] += 1.0
