"""The contract of a planner."""

from abc import ABC, abstractmethod

import numpy as np

from windvane._jit import Part, as_indices, part
from windvane._settings import Settings
from windvane.mind import Blueprint, Mind, PolicyList, Tables
from windvane.mind.tables import E, first_entry
from windvane.model import Model


class Planner(Settings, ABC):
    """A planner sets the mind's `plan`: a part that fills the options and `action_score`."""

    def _listed(self, model: Model) -> PolicyList | None:
        """The policies that it scores, or None if its options are simply the next actions."""
        return None

    @abstractmethod
    def _build(self, blueprint: Blueprint, policies: PolicyList | None) -> None:
        """Put the planner into an agent whose filter is in place."""


def plan_over_actions(blueprint: Blueprint, plan: Part) -> None:
    """Install a plan whose options are the actions. Habits over policies are then over those."""
    mind = blueprint.mind
    actions = len(mind.action_score)
    blueprint.hold_options(actions)
    mind.option_action[:actions] = as_indices(np.arange(actions))
    mind.plan = plan
    if learns_policy_habits(blueprint):
        mind.after_action = [_reinforce_action.bind(mind.tables)]


def learns_policy_habits(blueprint: Blueprint) -> bool:
    """Whether the agent has counts over policies."""
    return len(blueprint.mind.log_habit) > 0 and blueprint.tables[-1].counts is not None


@part
def _reinforce_action(tables: Tables, mind: Mind) -> None:
    entry = first_entry(tables, tables.first[E], 0) + mind.actions[mind.row]
    tables.experience[tables.slot[entry]] += 1.0
