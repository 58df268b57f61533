"""Dotted parameter names, and the cells of an agent that they stand for.

* A setting: `precision`, `precision.1` (at step 1), `lapse`, `memory.B.keep`, `persistent.wind`.
* Entries of a table, by label or number along each axis: `C.feedback.reward`, `D.context.left`,
  `B.place.left.*.go`. `*` or an axis left off means all of it. The value is a log-preference, a
  prior count, or a probability, in which case the rest of its column is rescaled.
* `B.place.scale` multiplies a table's prior counts or log-preferences.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Floats2, Indices, Ints, Struct, as_indices, inline
from windvane._settings import FINITE, FRACTION, NON_NEGATIVE, POSITIVE, Range
from windvane.core import Builder
from windvane.engine.memories import slots_of
from windvane.errors import Error, match
from windvane.model import Axis, Table
from windvane.model.table import FIXED


class Target(Struct):
    """Cells that one parameter sets: `array[index] = base + slope * value`, or `+=` if `adds`."""

    array: Floats
    index: Indices
    base: Floats
    slope: Floats
    parameter: int
    adds: bool
    initial: bool  # counts to start from, which a change of parameters must not put back


@inline
def assign(targets: list[Target], values: Floats, afresh: bool) -> None:
    """Write one vector of parameters into an agent, which may be starting `afresh`."""
    for t in range(len(targets)):
        target = targets[t]
        for i in range(len(target.index) if afresh or not target.initial else 0):
            before = target.array[target.index[i]] if target.adds else target.base[i]
            target.array[target.index[i]] = before + target.slope[i] * values[target.parameter]


class Assignment:
    """The way from values for `names` into one agent. Later names win where they overlap.

    While the agent is `untaught`, a prior count is also the count that it starts from.
    """

    def __init__(self, builder: Builder, names: Sequence[str], *, untaught: bool) -> None:
        self._builder, self.names, self._untaught = builder, list(names), untaught
        self.targets: list[Target] = []
        self._probabilities: dict[int, dict[int, int]] = {}  # table -> entry -> parameter
        self._shares: list[tuple[str, Floats2, NDArray[np.bool_]]] = []
        self.ranges = [self._resolve(p, str(name)) for p, name in enumerate(names)]
        for table, set_by in self._probabilities.items():
            self._rescale_rest(table, set_by)

    def checked(self, values: Any) -> Floats2:
        """Values `[batch, name]` as an array, if each is within its range."""
        values = np.ascontiguousarray(values, np.float64).reshape(-1, len(self.names))
        for name, valid, low, high in zip(
            self.names, self.ranges, values.min(axis=0), values.max(axis=0), strict=True
        ):
            valid(name, float(low))
            valid(name, float(high))
        for name, uses, has_rest in self._shares:
            mass = values @ uses
            if np.any((mass > 1 + 1e-9) | (~has_rest & (mass < 1 - 1e-9))):
                raise Error(f"The parameters leave a column of {name} that cannot sum to 1.")
        return values

    def apply(self, values: Sequence[Any]) -> None:
        """Write one vector of values now. Give the command REFRESH before the next step."""
        typed = [valid(n, v) for n, valid, v in zip(self.names, self.ranges, values, strict=True)]
        assign.py_func(self.targets, self.checked(typed)[0], True)  # type: ignore[attr-defined]

    def _add(
        self, parameter: int, array: Floats, index: Any, slope: Any = 1.0, base: Any = 0.0
    ) -> None:
        ones = np.ones(len(index))
        self.targets.append(
            Target(
                array=array,
                index=as_indices(index),
                base=ones * (0.0 if base is None else base),
                slope=ones * slope,
                parameter=parameter,
                adds=base is None,
            )
        )

    def _resolve(self, parameter: int, name: str) -> Range:
        builder, parts = self._builder, name.split(".")
        if parts[0].upper() not in tuple("ABCDE"):
            if name.casefold() in builder.structural:
                raise Error(
                    f"{name!r} is not a real number, so it cannot be a parameter. Set it where "
                    "the rule or planner is made."
                )
            known = [*builder.cells, *(table.name for table in builder.tables)]
            cells, valid = builder.cells[match("parameter", name, known)]
            self._add(parameter, cells, np.arange(len(cells)))
            return valid
        split = 1 if parts[0].upper() == "E" else 2
        found = builder.model._find(".".join(parts[:split]))
        if len(found) != 1:
            raise Error(f"The parameter {name!r} must name one of the model's tables first.")
        t, place = found[0], parts[split:]
        table = builder.tables[t]
        if place == ["scale"] and "scale" not in table.axes[0].labels:
            return self._scale(parameter, name, t)
        if table.counts and table.counts.effects is not None:
            numbers = table.lay_out(np.arange(1.0, len(table.prior) + 1))
            axes = [
                Axis.numbered(*axis)
                for axis in zip(("effect", "group"), numbers.shape, strict=True)
            ]
            slots = numbers[_chosen(name, axes, place, np.indices(numbers.shape))].astype(int) - 1
            return self._set_counts(parameter, name, t, slots[slots >= 0], 1.0)
        coordinates = [table.row, *np.unravel_index(table.column, table.shape[1:] or (1,))]
        entries = np.flatnonzero(_chosen(name, table.axes, place, coordinates))
        if len(slots := np.unique(table.slot[entries][table.slot[entries] != FIXED])):
            return self._set_counts(parameter, name, t, slots, 1.0)
        if not len(entries):
            raise Error(f"The parameter {name!r} names entries that the model rules out.")
        if table.kind == "C":
            self._add(parameter, self._values(t), entries)
            return FINITE
        self._probabilities.setdefault(t, {}).update(dict.fromkeys(entries.tolist(), parameter))
        return FRACTION

    def _values(self, t: int) -> Floats:
        packed = self._builder.packed
        return packed.value[slice(*packed.start[packed.first_column[t : t + 2]].tolist())]

    def _scale(self, parameter: int, name: str, t: int) -> Range:
        table = self._builder.tables[t]
        if table.counts:
            prior = self._builder.packed.prior[slots_of(self._builder, t)]
            self._set_counts(parameter, name, t, np.arange(len(prior)), prior.copy())
            return POSITIVE
        if table.kind != "C":
            raise Error(f"{name!r} would scale probabilities. Only counts and preferences scale.")
        self._add(parameter, self._values(t), np.arange(len(table.row)), self._values(t).copy())
        return FINITE

    def _set_counts(self, parameter: int, name: str, t: int, slots: Ints, slope: Any) -> Range:
        builder, packed = self._builder, self._builder.packed
        if not len(slots):
            raise Error(f"The parameter {name!r} names counts that the model does not have.")
        table_slots = slots_of(builder, t)
        self._add(parameter, packed.prior[table_slots], slots, slope)
        if self._untaught:
            self._add(parameter, packed.counts[table_slots], slots, slope)
            self.targets[-1].initial = True
        held = ~builder.tables[t].learnable[slots]
        self._add(
            parameter, packed.pinned[table_slots], slots[held], (slope * np.ones(len(slots)))[held]
        )
        return NON_NEGATIVE

    def _rescale_rest(self, t: int, set_by: dict[int, int]) -> None:
        """Entries that no parameter sets share what is left of their column, as they did."""
        table: Table = self._builder.tables[t]
        values = self._values(t)
        entries, parameters = np.array(list(set_by.items())).T
        uses = np.zeros((len(self.names), table.columns))
        np.add.at(uses, (parameters, table.column[entries]), 1)
        touched = uses.sum(axis=0) > 0
        rest = np.setdiff1d(np.flatnonzero(touched[table.column] & (values > 0)), entries)
        mass = np.bincount(table.column[rest], values[rest], table.columns)
        share = values[rest] / mass[table.column[rest]]
        self._add(0, values, rest, 0.0, share)
        for parameter in np.unique(parameters).tolist():
            self._add(parameter, values, entries[parameters == parameter])
            self._add(parameter, values, rest, -share * uses[parameter, table.column[rest]], None)
        self._shares.append((table.name, uses[:, touched], mass[touched] > 0))


def _chosen(name: str, axes: Sequence[Axis], place: list[str], coordinates: Any) -> Any:
    """Which of the `coordinates[axis]` a dotted place selects."""
    if len(place) > len(axes):
        raise Error(f"The parameter {name!r} has more parts than its table has axes: {len(axes)}.")
    chosen = np.ones(np.shape(coordinates[0]), bool)
    for axis, text, coordinate in zip(axes, place, coordinates, strict=False):
        if text != "*":
            chosen &= coordinate == axis.find(text, "label")
    return chosen
