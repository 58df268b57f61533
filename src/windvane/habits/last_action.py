"""Habits that count what was done last in each state."""

from collections.abc import Sequence
from dataclasses import dataclass

from windvane._jit import Struct, part
from windvane.core import Builder, Learning, Memory
from windvane.core.tables import E, first_entry
from windvane.errors import Error
from windvane.memory.base import Hooks, Rule
from windvane.model import Table


@dataclass(frozen=True)
class LastAction(Rule):
    """Of a trial's actions in one state, count only the last, so that loops are not reinforced.

    It is for habits per state. A visit that is believed with probability q replaces that share of
    the trial's experience there: x <- (1 - q) x + q [action].
    """

    kind = "last-action"
    _alters_counts = False

    def _check_company(self, rules: Sequence[Rule]) -> None:
        if any(rule._by_step for rule in rules):
            raise Error("The last action is known only when a trial ends. Learn E every trial.")

    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        if not any(table.kind == "E" and len(table.shape) > 1 for table in tables):
            raise Error('LastAction is a rule for habits per state: model.learning("E", per=...).')
        builder.after_action.append(_overwrite.bind(builder.learning))
        return Hooks(Struct())


@part
def _overwrite(_: Learning, learning: Learning) -> None:
    """The step has just added q to the action taken."""
    tables, evidence, states = learning.tables, learning.evidence, learning.decision.habit_states
    first, actions = first_entry(tables, tables.first[E], 0), len(learning.decision.action_score)
    for column in range(len(states) if evidence.learn else 0):
        for action in range(actions if states[column] > 0.0 else 0):
            slot = tables.slot[first + column * actions + action]
            added = states[column] if action == evidence.action else 0.0
            earlier = max(learning.experience[slot] - added, 0.0)
            learning.experience[slot] = max(1.0 - states[column], 0.0) * earlier + added
