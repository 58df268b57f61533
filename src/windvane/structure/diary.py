"""What the rules that learn states share: the steps that they keep, and a night run in Python."""

from collections.abc import Callable

import numpy as np

from windvane._jit import Floats, Ints, Ints2, Part, Struct, inline
from windvane._jit.user import UserFunction
from windvane.core import Memory
from windvane.core.builder import afford
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error
from windvane.model import Model, Table
from windvane.model.table import FIXED
from windvane.structure.sequences import START, Sequences

_SOFT = "States are learned from plain outcomes. Give an index, a label or None, not a Soft."


class Diary(Struct):
    """The latest steps, in a ring."""

    outcomes: Ints2  # [step, modality]
    actions: Ints  # [step]: the one that led here, or START
    written: int


def build_diary(steps: int, modalities: int) -> Diary:
    """Room for some steps."""
    afford(8.0 * steps * (modalities + 1), f"Keeping {steps:,} steps", "Keep fewer.")
    return Diary(
        outcomes=np.zeros((steps, modalities), np.int64), actions=np.zeros(steps, np.int64)
    )


@inline
def write(diary: Diary, outcomes: Ints, action: int) -> None:
    """Keep one more step, in place of the oldest if there is no room."""
    row = diary.written % len(diary.actions)
    for modality in range(len(outcomes)):
        if outcomes[modality] < NOT_SEEN:
            raise Error(_SOFT)
        diary.outcomes[row, modality] = outcomes[modality]
    diary.actions[row] = action
    diary.written += 1


def read(diary: Diary, tables: list[Table], action_count: int) -> Sequences:
    """The steps that are kept, from the oldest on. `tables` are the A of their modalities."""
    room = len(diary.actions)
    rows = np.arange(max(0, diary.written - room), diary.written) % room
    actions = np.r_[START, diary.actions[rows[1:]]]
    return Sequences.of(diary.outcomes[rows], actions, [t.shape[0] for t in tables], action_count)


class HeldCounts:
    """The counts of a rule's tables, as dense arrays."""

    def __init__(self, memory: Memory, tables: list[Table]) -> None:
        self._counts = {
            table.name: memory.counts[first:end]
            for table, first, end in zip(
                tables, memory.table_start, memory.table_start[1:], strict=False
            )
        }

    def get(self, table: Table) -> Floats:
        """Shaped like the table, with 0 where nothing is learned."""
        dense, learned = np.zeros((table.shape[0], table.columns)), table.slot != FIXED
        dense[table.row[learned], table.column[learned]] = self._counts[table.name][
            table.slot[learned]
        ]
        return dense.reshape(table.shape)

    def put(self, table: Table, counts: Floats) -> None:
        """The inverse of `get`."""
        dense, learned = counts.reshape(len(counts), -1), table.slot != FIXED
        self._counts[table.name][table.slot[learned]] = dense[
            table.row[learned], table.column[learned]
        ]


def check_tables(
    rule: str, kind: str, model: Model, wanted: list[str], tables: list[Table]
) -> None:
    """Refuse tables other than those `wanted`, or ones with no room for new states."""
    for table in tables:
        free = np.bincount(table.group, table.learnable)
        if table.counts and ((free != table.shape[0]).any() or table.counts.tie is not None):
            raise Error(
                f"{rule} needs every entry of {table.name} to be learnable, and none tied. Make "
                f'the model with windvane.structure.blank(model, "{kind}").'
            )
    if sorted(wanted) != sorted(table.name for table in tables):
        key = "+".join(wanted if len(model.factors) > 1 else dict.fromkeys(n[0] for n in wanted))
        raise Error(
            f'{rule} governs several tables together. Write memory={{"{key}": ...}}, for a model '
            f'such as windvane.structure.blank(model, "{kind}") makes.'
        )


def in_python(night: Callable[[], None], diary: Diary, memory: Memory) -> Part:
    """A part that calls back into Python, where arrays can be allocated."""
    return UserFunction(night, {}, lambda *_: None, (Diary, Memory))._uncompiled(diary, memory)
