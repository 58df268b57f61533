"""Sharing the learned tables out among memory rules."""

from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, as_indices, offsets
from windvane._settings import FINITE
from windvane.core import BY_STEP, BY_TRIAL, Builder, Memory, PolicyList
from windvane.errors import Error
from windvane.memory import Accumulate, Truth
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
        return any(isinstance(rule, Truth) for rule in self.rules)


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
        may_step = not any(rule._needs_success for rule in rules)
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
        if (learner._overwrites and other._alters_counts) or isinstance(learner, Truth):
            raise Error(
                f"{type(learner).__name__} rebuilds the counts of {name} at every update, which "
                f"would undo {type(other).__name__}. Pair that with Accumulate, Constant or Decay."
            )
    ordered = (
        *(r for r in others if not r._alters_counts),
        learner,
        *(r for r in others if r._alters_counts),
    )
    if learner._by_step and any(rule._needs_success for rule in ordered):
        raise Error(f"Success is known only when a trial ends, so {name} cannot learn every step.")
    return ordered


def build_memories(
    builder: Builder, rule_sets: list[RuleSet], policies: PolicyList | None
) -> dict[str, Floats]:
    """Put the memories into an agent, and return their diagnostics by column name."""
    diagnostics: dict[str, Floats] = {}
    memories = []
    for rule_set in rule_sets:
        if rule_set.is_told:
            continue
        memory = _memory(builder, rule_set, policies)
        builder.adopt(f"memory.{rule_set.name}.clock", memory)
        tables = [builder.tables[t] for t in rule_set.tables]
        built = [rule._build(builder, memory, tables) for rule in rule_set.rules]
        for rule, hooks in zip(rule_set.rules, built, strict=True):
            name = f"memory.{rule_set.name}" + ("" if rule._adds_experience else f".{rule.kind}")
            builder.adopt(name, hooks.own, rule)
            builder.parameters |= {f"{name}.{k}": (v, FINITE) for k, v in hooks.parameters.items()}
            for option in hooks.cells.keys() & rule._ranges():
                builder.parameters[f"{name}.{option}"] = (
                    hooks.cells[option],
                    rule._ranges()[option],
                )
            diagnostics |= {f"{rule_set.name}.{k}": v for k, v in hooks.diagnostics.items()}
        memory.rules = [hooks.update for hooks in built if hooks.update]
        memory.nights = [hooks.night for hooks in built if hooks.night]
        memories.append(memory)
    mind = builder.mind
    mind.memories = memories
    for table, moment in zip(builder.tables, mind.tables.learns.tolist(), strict=True):
        mind.credits |= moment if table.kind in "AB" else 0
        mind.wants_first_marginals |= table.kind == "D" and moment > 0
    mind.credits |= BY_TRIAL * mind.wants_first_marginals
    return diagnostics


def slots_of(builder: Builder, table: int) -> slice:
    """Where a table's counts lie in the agent's vector."""
    packed = builder.mind.tables
    return slice(*packed.group_start[packed.groups[table]].tolist())


def _memory(builder: Builder, rule_set: RuleSet, policies: PolicyList | None) -> Memory:
    packed = builder.mind.tables
    by_step = any(rule._by_step for rule in rule_set.rules)
    tables = [builder.tables[t] for t in rule_set.tables]
    spans_trial = bool(len(builder.mind.log_habit) and policies and not policies.replan)
    waits = [table.kind == "D" or (table.kind == "E" and spans_trial) for table in tables]
    if by_step and spans_trial and not all(waits) and any(table.kind == "E" for table in tables):
        raise Error("Habits over whole-trial policies learn once a trial. Give E its own rule.")
    moments = [BY_STEP if by_step and not waiting else BY_TRIAL for waiting in waits]
    packed.learns[rule_set.tables] = moments
    first, end = packed.groups[rule_set.tables[0], 0], packed.groups[rule_set.tables[-1], 1]
    own = slice(packed.group_start[first], packed.group_start[end])
    shared = ("counts", "experience", "prior", "probability", "pinned")
    return Memory(
        **{name: getattr(packed, name)[own] for name in shared},
        floor=packed.floor[rule_set.tables],
        group_start=packed.group_start[first : end + 1] - packed.group_start[first],
        table_start=offsets([len(table.prior) for table in tables]),
        tables=as_indices(rule_set.tables),
        moments=int(np.bitwise_or.reduce(moments)),
        learns_at_start=any(table.kind in "AC" for table in tables),
    )
