"""Putting some of what an agent has learned back to its prior, as a phase starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from windvane._jit.compiler import rehearsal
from windvane.core.tables import FREE
from windvane.engine.build import Runtime
from windvane.engine.levels.runtime import LevelsRuntime
from windvane.engine.memories import slots_of
from windvane.engine.snapshot import Snapshot, snapshot_of
from windvane.errors import Error, shown
from windvane.model.ties import read_ties, tied_slots

Forgotten = dict[str, tuple[int, ...] | None]  # by table: some ties, or None for all of it


def read_forgotten(name: str, value: Any) -> Forgotten:
    """From a table's name, a list of them, or `{name: ties}`, where True is the whole table."""
    listed = value if isinstance(value, Mapping | list | tuple) else [value]
    if not all(isinstance(table, str) for table in listed):
        raise Error(f'{name} must name tables, such as ["B", "E"], not {shown(value)}.')
    given = listed if isinstance(listed, Mapping) else dict.fromkeys(listed, True)
    return {
        table: None if ties is True or ties is None else read_ties(f"The ties of {table}", ties)
        for table, ties in given.items()
    }


def forgetting(runtime: Runtime | LevelsRuntime, forgotten: Forgotten) -> Snapshot:
    """A snapshot that makes an agent forget. A whole table's rules lose what they held, too."""
    shares: Any = [(runtime, forgotten)]
    if isinstance(runtime, LevelsRuntime):
        shares = zip(runtime.levels, runtime.config.by_level(forgotten), strict=True)
    pairs = [
        pair
        for level, level_shares in shares
        for item in level_shares.items()
        for pair in _fresh(level, *item)
    ]
    return snapshot_of(pairs)


def _fresh(runtime: Runtime, name: str, ties: tuple[int, ...] | None) -> list[tuple[Any, Any]]:
    """Views of the agent's state, each with what it held before any learning."""
    builder, packed, pairs = runtime.builder, runtime.builder.packed, []
    learned = [t for t in builder.model._find(name) if builder.tables[t].counts]
    if not learned:
        raise Error(f"A phase is to forget {name}, but the model does not learn it.")
    for t in learned:
        table, table_slots = builder.tables[t], slots_of(builder, t)
        (rule_set,) = (each for each in runtime.rule_sets if t in each.tables)
        slots = np.arange(len(table.prior)) if ties is None else tied_slots(table, ties)
        pinned = np.where(table.learnable, FREE, packed.prior[table_slots])
        for run in np.split(slots, np.flatnonzero(np.diff(slots) > 1) + 1) if len(slots) else ():
            part = slice(run[0], run[-1] + 1)
            pairs.append((packed.counts[table_slots][part], packed.prior[table_slots][part]))
            pairs.append((packed.pinned[table_slots][part], pinned[part]))
        whole = ties is None and set(rule_set.tables) <= set(learned)
        for rule in rule_set.rules:
            if rule._overwrites and not whole:
                raise Error(
                    f"{type(rule).__name__} remembers {rule_set.name} as a whole, so a phase "
                    "cannot forget a part of it. Give that part a table and a rule of its own."
                )
        if whole:
            with rehearsal():
                untaught = runtime.config.build().state()
            held = [n for n in builder.lasting if n.startswith(f"memory.{rule_set.name}.")]
            pairs += [(builder.lasting[n], untaught[n]) for n in held]
    return pairs
