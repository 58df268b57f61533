"""One validated table, stored by its possible entries, with its map onto counts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Ints
from windvane._settings import LARGEST
from windvane.errors import Error
from windvane.model.axis import Axis
from windvane.model.counts import Counts
from windvane.model.entries import Entries, all_keys, numeric, read_entries
from windvane.model.forms import Array

FIXED = -1  # the slot of an entry that no count stands behind
SUM_TOLERANCE = 1e-5  # passes single precision, and refuses 0.33 typed for a third
MAX_DENSE = 2**24


@dataclass(frozen=True, eq=False)
class Table:
    """Entries sorted by column, then row. C, D and E list every entry, A and B the possible ones.

    A learned entry takes its value from the count in its `slot`. Tied columns name the same
    slots, and where several effects lead to one row, that row has several entries.
    """

    kind: str
    name: str
    axes: tuple[Axis, ...]
    column: Ints
    row: Ints
    value: Floats  # the prior probability; for fixed C, the log-preference
    slot: Ints
    prior: Floats  # [slot]
    group: Ints  # [slot]: the distribution that a count belongs to, ascending
    learnable: NDArray[np.bool_]  # [slot]
    counts: Counts | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the table as a dense array."""
        return tuple(map(len, self.axes))

    @property
    def columns(self) -> int:
        """The number of distributions in the table."""
        return math.prod(self.shape[1:])

    @property
    def keys(self) -> Ints:
        """Each entry's key, as in `Entries`."""
        return self.column * self.shape[0] + self.row

    def scatter(self, values: Floats) -> Any:
        """Values `[..., entry]` laid out as the table. Sparse, if it is huge and one table."""
        if math.prod(self.shape) > MAX_DENSE and values.ndim == 1:
            from scipy.sparse import coo_array

            coordinates = (self.row, *np.unravel_index(self.column, self.shape[1:]))
            return coo_array((values.copy(), coordinates), shape=self.shape)
        dense = np.zeros((*values.shape[:-1], math.prod(self.shape)))
        places = self.row * self.columns + self.column
        runs = np.flatnonzero(np.diff(places, prepend=-1))
        dense[..., places[runs]] = np.add.reduceat(values, runs, axis=-1)
        return dense.reshape(*values.shape[:-1], *self.shape)

    def lay_out(self, counts: Floats) -> Any:
        """Counts `[..., slot]` in the shape in which the user gave the prior."""
        assert self.counts is not None
        if self.counts.effects is not None:
            shaped = np.zeros((*counts.shape[:-1], *numeric(self.counts.array, self.name).shape))
            group, effect = np.nonzero(_effects_in_use(self.counts, self.name).T)
            shaped[..., effect, group] = counts
            return shaped
        learned = self.slot != FIXED
        per_entry = np.zeros((*counts.shape[:-1], len(self.slot)))
        if not learned.all():
            per_entry[...] = read_entries(self.counts.array, self.name).at(self.keys)
        per_entry[..., learned] = counts[..., self.slot[learned]]
        return self.scatter(per_entry)

    def describe_column(self, column: int) -> str:
        """A column as a user would write it, such as `B[0][:, 1, 0]`."""
        return _describe(self.name, self.axes, column)


def _describe(name: str, axes: tuple[Axis, ...], column: int) -> str:
    if len(axes) == 1:
        return name
    place = np.unravel_index(column, [len(axis) for axis in axes[1:]])
    labels = ", ".join(axis.labels[i] for axis, i in zip(axes[1:], place, strict=True))
    kind, _, part = name.partition(".")
    return f"{kind}{f'[{part}]' if part else ''}[:, {labels}]"


def source_shape(source: Any, name: str) -> tuple[int, ...]:
    """The shape of the table that an array or `Counts` describes."""
    if isinstance(source, Counts) and source.effects is not None:
        effects = _whole_numbers(source.effects, f"The effects of {name}")
        return (int(effects.max()) + 1, *effects.shape[1:])
    array = source.array if isinstance(source, Counts) else source
    return read_entries(array, name).shape


def build_table(
    kind: str,
    name: str,
    axes: tuple[Axis, ...],
    source: Array | Counts,
    idle_rows: Ints | None = None,
) -> Table:
    """Validate an array or `Counts` whose size is known to suit `axes`.

    An empty column becomes certain of its entry of `idle_rows`, unless that is negative.
    """
    if isinstance(source, Counts) and source.effects is not None:
        return _with_probabilities(_from_effects(kind, name, axes, source))
    given = read_entries(source.array if isinstance(source, Counts) else source, name)
    are_preferences = kind == "C" and not isinstance(source, Counts)
    bad = ~(np.abs(given.values) <= LARGEST) | ((given.values < 0) & (not are_preferences))
    if bad.any():
        where = _describe(name, axes, given.keys[bad][0] // given.shape[0])
        rule = "finite" if are_preferences else "finite and not negative"
        raise Error(f"{where} holds {given.values[bad][0]:g}. Its entries must be {rule}.")
    supported = _support(source, given, name) if isinstance(source, Counts) else given.keys[:0]
    if idle_rows is not None:
        given = _with_idle_columns(given, supported, idle_rows)
    keys = np.union1d(given.keys, supported) if kind in "AB" else all_keys(given.shape, name)
    column, row = np.divmod(keys, given.shape[0])
    none = np.zeros(0, np.int64)
    table = Table(
        kind, name, axes, column, row, given.at(keys), np.full(len(keys), FIXED),
        prior=np.zeros(0), group=none, learnable=none.astype(bool),
    )  # fmt: skip
    if isinstance(source, Counts):
        return _with_probabilities(_with_slots(table, source, np.isin(keys, supported)))
    return table if are_preferences else _checked_distributions(table)


def _with_idle_columns(given: Entries, supported: Ints, idle_rows: Ints) -> Entries:
    rows = given.shape[0]
    empty = np.setdiff1d(np.flatnonzero(idle_rows >= 0), np.union1d(given.keys, supported) // rows)
    keys = np.concatenate([given.keys, empty * rows + idle_rows[empty]])
    order = np.argsort(keys)
    return Entries(
        given.shape, keys[order], np.concatenate([given.values, np.ones(len(empty))])[order]
    )


def _checked_distributions(table: Table) -> Table:
    sums = np.bincount(table.column, table.value, table.columns)
    wrong = np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)
    if len(wrong):
        actions = table.shape[-1] if table.kind == "B" else 1
        same_action = table.column % actions == wrong[0] % actions
        row_sums = np.bincount(table.row[same_action], table.value[same_action], table.shape[0])
        remedy = "Normalise it, or wrap the table in Counts if these are counts."
        if len(table.axes) > 1 and np.allclose(row_sums, 1, atol=SUM_TOLERANCE):
            remedy = "The rows sum to 1: is the table transposed?"
        where = table.describe_column(wrong[0])
        raise Error(f"{where} sums to {sums[wrong[0]]:.6g}, not 1. {remedy}")
    return replace(table, value=table.value / sums[table.column])


def _support(counts: Counts, given: Entries, name: str) -> Ints:
    if counts.support is None:
        return given.keys
    if counts.support is True:
        return all_keys(given.shape, name)
    mask = read_entries(counts.support, f"The support of {name}")
    if mask.shape != given.shape:
        raise Error(f"The support of {name} has shape {mask.shape}, but its counts {given.shape}.")
    return mask.keys


def _whole_numbers(array: Any, what: str) -> Ints:
    values = numeric(array, what)
    if not values.size or not np.all((values >= 0) & (values < 2**31) & (values == values.round())):
        raise Error(f"{what} must be whole numbers from 0 up.")
    return values.astype(np.int64)


def _ties(counts: Counts, name: str, shape: tuple[int, ...]) -> Ints:
    tie = _whole_numbers(counts.tie, f"The ties of {name}")
    if tie.size != math.prod(shape[1:]) or tie.squeeze().shape != _squeezed(shape[1:]):
        raise Error(f"The ties of {name} have shape {tie.shape}, not one per column: {shape[1:]}.")
    return tie.ravel()


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def _with_slots(table: Table, counts: Counts, learnable: NDArray[np.bool_]) -> Table:
    """Give a slot to each possible entry of each column that has something to learn."""
    has_support = np.bincount(table.column, learnable, table.columns) > 0
    counted = has_support[table.column] & (learnable | (table.value > 0))
    tie = np.arange(table.columns) if counts.tie is None else _ties(counts, table.name, table.shape)
    column, rows = table.column[counted], table.shape[0]
    keys, first, slots = np.unique(
        tie[column] * rows + table.row[counted], return_index=True, return_inverse=True
    )
    group = np.unique(keys // rows, return_inverse=True)[1]
    prior, free = table.value[counted][first], learnable[counted][first]
    differs = (prior[slots] != table.value[counted]) | (free[slots] != learnable[counted])
    differs |= np.bincount(column)[column] != np.bincount(group)[group[slots]]
    if differs.any():
        where = table.describe_column(column[differs][0])
        raise Error(
            f"{where} differs from a column tied to it. Give them equal counts and support."
        )
    slot = table.slot.copy()
    slot[counted] = slots
    return replace(table, slot=slot, prior=prior, group=group, learnable=free, counts=counts)


def _effects_in_use(counts: Counts, name: str) -> NDArray[np.bool_]:
    prior = numeric(counts.array, name)
    return np.asarray((prior > 0) | _effect_support(counts, prior, name))


def _effect_support(counts: Counts, prior: Floats, name: str) -> NDArray[np.bool_]:
    if counts.support is None or counts.support is True:
        return (prior > 0) | bool(counts.support)
    mask = numeric(counts.support, f"The support of {name}") != 0
    if mask.shape != prior.shape:
        raise Error(f"The support of {name} has shape {mask.shape}, but its counts {prior.shape}.")
    return np.asarray(mask)


def _from_effects(kind: str, name: str, axes: tuple[Axis, ...], counts: Counts) -> Table:
    if kind not in "AB" or counts.tie is None:
        raise Error(f"The effects of {name} need `tie` too, and serve only A and B.")
    shape = tuple(map(len, axes))
    effects = _whole_numbers(counts.effects, f"The effects of {name}")
    effects = effects.reshape(len(effects), -1)
    tie, prior = _ties(counts, name, shape), numeric(counts.array, name)
    if prior.ndim != 2 or len(prior) != len(effects) or prior.shape[1] <= tie.max():
        raise Error(
            f"The counts of {name} must be [effect, group], here "
            f"{(len(effects), int(tie.max()) + 1)}, not {prior.shape}."
        )
    in_use = _effects_in_use(counts, name)
    if not np.all((prior >= 0) & (prior <= LARGEST)) or not in_use.any(axis=0).all():
        raise Error(f"The counts of {name} must be finite, not negative, and fill every group.")
    slot_of = (np.cumsum(in_use.T) - 1).reshape(in_use.T.shape)
    column, effect = np.nonzero(in_use.T[tie])
    row, slot = effects[effect, column], slot_of[tie[column], effect]
    order = np.lexsort((row, column))
    column, row, slot = column[order], row[order], slot[order]
    # Where every effect leads to the same entry, experience says nothing about the effects.
    first = np.searchsorted(column, np.arange(len(tie) + 1))
    certain = (row[first[:-1]] == row[first[1:] - 1])[column]
    kept = ~certain | (np.arange(len(column)) == first[column])
    return Table(
        kind, name, axes, column[kept], row[kept], np.ones(kept.sum()),
        slot=np.where(certain, FIXED, slot)[kept],
        prior=prior.T[in_use.T],
        group=np.nonzero(in_use.T)[0],
        learnable=_effect_support(counts, prior, name).T[in_use.T],
        counts=counts,
    )  # fmt: skip


def _with_probabilities(table: Table) -> Table:
    """Fill in the prior probabilities of a learned table, and refuse an empty column."""
    assert table.counts is not None
    learned = table.slot != FIXED
    weight = table.value.copy()
    weight[learned] = (table.prior + table.counts.floor * table.learnable)[table.slot[learned]]
    sums = np.bincount(table.column, weight, table.columns)
    if not sums.all():
        where = table.describe_column(int(np.argmin(sums)))
        raise Error(f"{where} has no counts. Give it some, or a support and a floor.")
    if table.kind == "C" and not weight.all():
        where = table.describe_column(table.column[np.argmin(weight)])
        raise Error(f"{where} has a count of 0, whose log-preference is infinite. Raise it.")
    return replace(table, value=weight / sums[table.column])
