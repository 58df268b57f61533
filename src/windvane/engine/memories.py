"""Sharing the learned tables out among memory rules."""

from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, as_indices, offsets
from windvane._settings import FINITE
from windvane.core import BY_STEP, BY_TRIAL, Builder, Memory, PolicyList
from windvane.engine.step import Rules
from windvane.errors import Error
from windvane.memory import Accumulate
from windvane.memory.base import Rule
from windvane.model import Model, Table


@dataclass(frozen=True)
class RuleSet:
    """Some tables, and the rules that govern their counts together."""

    name: str
    tables: list[int]
    rules: tuple[Rule, ...]

    @property
    def is_told(self) -> bool:
        """Whether the world sets these counts."""
        return any(rule._is_told for rule in self.rules)


def share_out(
    model: Model, tables: list[Table], given: dict[str, tuple[Rule, ...]]
) -> list[RuleSet]:
    """One rule_set per key of `given`, and one that accumulates per kind of table left over."""
    free = [t for t, table in enumerate(tables) if table.counts]
    rule_sets = []
    for name, rules in given.items():
        governed = []
        for part in name.split("+"):
            learned = [t for t in model._find(part) if tables[t].counts]
            if not learned:
                raise Error(f"There is a memory rule for {part}, but the model does not learn it. "
                            "Wrap that table in Counts.")  # fmt: skip
            for t in learned:
                if t not in free:
                    raise Error(f"{tables[t].name} has two memory rules. Give it one, or a list.")
                free.remove(t)
            governed += learned
        may_step = not any(map(_waits_for_success, rules))
        suited = tuple(rule._suited_to(model, may_step) for rule in rules)
        rule_sets.append(RuleSet(name, governed, _completed(name, suited)))
    for kind in "ABCDE":
        if left := [t for t in free if tables[t].kind == kind]:
            whole = len(left) == sum(bool(t.counts) and t.kind == kind for t in tables)
            name = kind if whole else "+".join(tables[t].name for t in left)
            rule_sets.append(RuleSet(name, left, (Accumulate(),)))
    return rule_sets


def _completed(name: str, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """The rules in the order in which they run, with exactly one that adds experience."""
    names = [type(rule).__name__ for rule in rules]
    adding = [rule for rule in rules if rule._adds_experience]
    if len(adding) > 1 or len(set(names)) < len(names):
        raise Error(f"The rules for {name} ({', '.join(names)}) would count experience twice.")
    learner = adding[0] if adding else Accumulate()
    others = [rule for rule in rules if rule is not learner]
    for other in others:
        if (learner._overwrites and other._alters_counts) or learner._is_told:
            raise Error(
                f"{type(learner).__name__} rebuilds the counts of {name} at every update, which "
                f"would undo {type(other).__name__}. Pair that with Accumulate, Constant or Decay."
            )
    ordered = (
        *(r for r in others if r._watches),
        *(r for r in others if not r._alters_counts and not r._watches),
        learner,
        *(r for r in others if r._alters_counts and not r._watches),
    )
    if learner._by_step and any(map(_waits_for_success, ordered)):
        raise Error(f"Success is known only when a trial ends, so {name} cannot learn every step.")
    for rule in ordered:
        rule._check_company(ordered)
    return ordered


def _waits_for_success(rule: Rule) -> bool:
    return rule._needs_success and not rule._watches


def build_memories(
    builder: Builder, rule_sets: list[RuleSet], policies: PolicyList | None
) -> tuple[list[Rules], dict[str, Floats]]:
    """The rules in compiled form, and their diagnostics by column name."""
    diagnostics: dict[str, Floats] = {}
    memories = []
    for rule_set in [each for each in rule_sets if not each.is_told]:
        rules, key = _without_parts(builder, rule_set, policies), f"memory.{rule_set.name}"
        builder.lasting[f"{key}.updates"] = rules.memory.view("updates")
        builder.passing[f"{key}.surprise"] = rules.memory.view("surprise")
        tables = [builder.tables[t] for t in rule_set.tables]
        built = [rule._build(builder, rules.memory, tables) for rule in rule_set.rules]
        for rule, hooks in zip(rule_set.rules, built, strict=True):
            name = key + ("" if rule._adds_experience else f".{rule.kind}")
            builder.tune(name, hooks.struct, rule)
            builder.lasting |= {f"{name}.{k}": view for k, view in hooks.lasting.items()}
            builder.cells |= {f"{name}.{k}": (v, FINITE) for k, v in hooks.parameters.items()}
            for option in hooks.cells.keys() & rule._ranges():
                builder.cells[f"{name}.{option}"] = (hooks.cells[option], rule._ranges()[option])
            diagnostics |= {f"{rule_set.name}.{k}": v for k, v in hooks.diagnostics.items()}
            rules.moments |= BY_TRIAL * hooks.also_by_trial
        rules.updates = [hooks.update for hooks in built if hooks.update]
        rules.nights = [hooks.night for hooks in built if hooks.night]
        memories.append(rules)
    return memories, diagnostics


def slots_of(builder: Builder, table: int) -> slice:
    """Where a table's counts lie in the agent's vector."""
    return slice(*builder.packed.group_start[builder.packed.groups[table]].tolist())


def _without_parts(builder: Builder, rule_set: RuleSet, policies: PolicyList | None) -> Rules:
    packed, positions = builder.packed, rule_set.tables
    by_step = any(rule._by_step for rule in rule_set.rules)
    tables = [builder.tables[t] for t in positions]
    spans_trial = bool(len(packed.log_habit) and policies and not policies.replan)
    waits = [table.kind == "D" or (table.kind == "E" and spans_trial) for table in tables]
    if by_step and spans_trial and not all(waits) and any(table.kind == "E" for table in tables):
        raise Error("Habits over whole-trial policies learn once a trial. Give E its own rule.")
    moments = [BY_STEP if by_step and not waiting else BY_TRIAL for waiting in waits]
    builder.learning.learns[positions] = moments
    first, end = packed.groups[positions[0], 0], packed.groups[positions[-1], 1]
    set_slots = slice(packed.group_start[first], packed.group_start[end])
    shared = packed.views("counts", "prior", "probability", "pinned")
    memory = Memory(
        **{name: view[set_slots] for name, view in shared.items()},
        experience=builder.learning.experience[set_slots],
        floor=packed.floor[positions],
        group_start=packed.group_start[first : end + 1] - packed.group_start[first],
        table_start=offsets([len(table.prior) for table in tables]),
    )
    return Rules(
        memory=memory,
        tables=as_indices(positions),
        moments=int(np.bitwise_or.reduce(moments)),
        learns_at_start=any(table.kind in "AC" for table in tables),
    )
