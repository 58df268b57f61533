"""Learning after planning: what a step teaches is kept from the tables until the choice."""

import numpy as np

from windvane._jit import Floats, Indices, Part, Read, Struct, in_lockstep, part
from windvane._maths import copy
from windvane.core import Builder, Evidence, Learning, Memory, Tables
from windvane.core.tables import refresh
from windvane.engine.memories import RuleSet, slots_of
from windvane.engine.step import END, Rules


class _Withheld(Struct):
    evidence: Read[Evidence]
    tables: Tables
    governed: Indices  # tables
    counts: Floats  # [their slot]
    change: Floats  # [their slot]


def withhold(
    builder: Builder, rule_sets: list[RuleSet], memories: list[Rules]
) -> tuple[Floats, list[Part]]:
    """Wrap the rules that ask for it. Return the changes `[slot]`, and the parts that make them."""
    running = [each for each in rule_sets if not each.is_told]
    late = [any(rule._after_choice for rule in each.rules) for each in running]
    changes, releases = np.zeros(len(builder.packed.counts) * any(late)), []
    for rule_set, rules, is_late in zip(running, memories, late, strict=True):
        if is_late:
            first = slots_of(builder, rule_set.tables[0]).start
            withheld = _Withheld(
                evidence=builder.evidence,
                tables=builder.packed,
                governed=rules.tables,
                counts=rules.memory.counts,
                change=changes[first : first + len(rules.memory.counts)],
            )
            rules.updates = [_note.bind(withheld), *rules.updates, _undo.bind(withheld)]
            builder.passing[f"memory.{rule_set.name}.withheld"] = withheld.change
            releases.append(_release.bind(withheld))
    return changes, releases


@in_lockstep
@part
def _note(withheld: _Withheld, _: Memory) -> None:
    if not withheld.evidence.commands & END:  # after which there is no choice to wait for
        copy(withheld.change, withheld.counts)


@in_lockstep
@part
def _undo(withheld: _Withheld, _: Memory) -> None:
    for slot in range(0 if withheld.evidence.commands & END else len(withheld.counts)):
        before = withheld.change[slot]
        withheld.change[slot], withheld.counts[slot] = withheld.counts[slot] - before, before


@in_lockstep
@part
def _release(withheld: _Withheld, _: Learning) -> None:
    for slot in range(len(withheld.counts)):
        withheld.counts[slot], withheld.change[slot] = (
            max(withheld.counts[slot] + withheld.change[slot], 0.0),
            0.0,
        )
    for table in withheld.governed:
        refresh(withheld.tables, table)
