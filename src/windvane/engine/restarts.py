"""Starting afresh, with all or a share of some of what was learned."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, inline
from windvane._maths import copy
from windvane._settings import FRACTION
from windvane.core import Builder
from windvane.engine.memories import RuleSet, slots_of
from windvane.engine.parameters import Target, assign
from windvane.engine.snapshot import Carried, Snapshot, put_back, restore, set_aside
from windvane.errors import Error, unknown


@inline
def restart(snapshot: Snapshot, targets: list[Target], values: Floats) -> None:
    """Put an agent back with these parameters, but for what it carries. Then command REFRESH.

    A share c of a value x that would go back to x0 leaves x0 + c (x - x0).
    """
    for i in range(len(snapshot.carried)):
        copy(snapshot.carried[i].before, snapshot.carried[i].live)
    set_aside(snapshot.spared)
    restore(snapshot)
    assign(targets, values, True)
    put_back(snapshot.spared)
    for i in range(len(snapshot.carried)):
        carried = snapshot.carried[i]
        for j in range(len(carried.live)):
            carried.live[j] += carried.share[0] * (carried.before[j] - carried.live[j])


def carrying(
    builder: Builder, rule_sets: Sequence[RuleSet], carry: Mapping[str, float]
) -> tuple[list[Carried], list[NDArray[np.generic]]]:
    """What a restart keeps by a share, which is the parameter `carry.name`, and what wholly."""
    carried, spared, named = [], [], set[object]()
    for name, given in carry.items():
        share, tables = np.array([given]), _tables_named(builder, name)
        prefix = f"{name}.".casefold()
        parts = [part for part in builder.carriable if f"{part}.".casefold().startswith(prefix)]
        if not tables and not parts:
            learned = [table.name for table in builder.tables if table.counts]
            raise unknown("learned part to carry:", name, [*learned, *builder.carriable])
        if named & (found := {*tables, *parts}):
            raise Error(f"carry names {name} twice, once within another name. Remove one.")
        named |= found
        views, by_share = [builder.carriable[part] for part in parts], True
        for rule_set in [each for each in rule_sets if tables & set(each.tables)]:
            slots = [slots_of(builder, t) for t in rule_set.tables if t in tables]
            key = f"memory.{rule_set.name}."
            held = [view for n, view in builder.lasting.items() if n.startswith(key)]
            if len(held) == 1:  # only the number of updates
                views += [builder.packed.counts[each] for each in slots]
                continue
            if given not in (0, 1) or not tables >= set(rule_set.tables):
                raise Error(
                    f"The rule for {rule_set.name} remembers more than the counts, so a restart "
                    f"keeps all of it or none. Carry {rule_set.name!r} by 1, or use Decay."
                )
            by_share, arrays = False, (builder.packed.counts, builder.packed.pinned)
            spared += [*held, *(array[each] for each in slots for array in arrays)] * int(given)
        carried += [Carried(live=view, before=np.zeros(len(view)), share=share) for view in views]
        if by_share:
            builder.cells[f"carry.{name}"] = (share, FRACTION)
    return carried, spared


def _tables_named(builder: Builder, name: str) -> set[int]:
    parts = name.split("+") if re.match(r"[A-Ea-e]\b", name) else []
    return {t for part in parts for t in builder.model._find(part) if builder.tables[t].counts}
