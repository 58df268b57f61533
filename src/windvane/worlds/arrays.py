"""Worlds whose every regime is a set of tables."""

import functools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Floats3,
    Indices,
    Ints,
    Ints2,
    Part,
    Struct,
    as_indices,
    inline,
    kernel,
    offsets,
    part,
)
from windvane._maths import copy, draw, uniform
from windvane._settings import call_with_options, count, setting
from windvane.errors import Error, shown
from windvane.model import Model, Table
from windvane.model.axis import check_order, names_axis
from windvane.model.model import MAX_MOVES
from windvane.model.table import FIXED
from windvane.worlds.base import Interface, Port
from windvane.worlds.schedule import ChangingWorld, Schedule, advance, period_or_never

Goal = Mapping[str, str | int] | Mapping[int, str | int]  # an outcome for each of some modalities


@dataclass(frozen=True)
class TabularWorld(ChangingWorld):
    """Draws states and outcomes from the A, B and D of whichever regime holds.

    Its measures are `regime`; `utility`, the first regime's C summed over the outcomes that follow
    moves; and `success`, if it has a `_goal`.
    """

    @abstractmethod
    def _list_regimes(self) -> list[Model]:
        """The regimes in the order in which they come round."""

    def _goal(self) -> Goal | None:
        """The outcomes, by modality, that make a trial a success if it ends on them."""
        return None

    @functools.cached_property
    def _regimes(self) -> list[Model]:
        regimes = self._list_regimes()
        for number, regime in enumerate(regimes):
            if _form(regime) != _form(regimes[0]):
                raise Error(f"Regime {number} differs from regime 0 in its sizes or dependencies.")
            for axes in "factors", "modalities", "actions":
                labelled, first = getattr(regime, axes), getattr(regimes[0], axes)
                check_order(labelled, first, f"Regime {number}", "regime 0")
        return regimes

    @functools.cached_property
    def _wanted(self) -> Ints:
        modalities = self._regimes[0].modalities
        wanted = np.full(len(modalities), -1)
        for modality, outcome in (self._goal() or {}).items():
            m = names_axis("the world", modalities).find(str(modality), "modality")
            wanted[m] = modalities[m].index(outcome, "outcome")
        return wanted

    @functools.cached_property
    def _entries(self) -> tuple[list[Ints], Floats2]:
        """Each table's keys over all regimes, and the probabilities `[regime, entry]`."""
        keys, values = [], []
        for versions in zip(*map(_drawn_tables, self._regimes), strict=True):
            keys.append(union := np.unique(np.concatenate([table.keys for table in versions])))
            places = [np.searchsorted(union, table.keys) for table in versions]
            values.append([
                np.bincount(place, table.value, len(union))
                for place, table in zip(places, versions, strict=True)
            ])  # fmt: skip
        return keys, np.hstack(values)

    @property
    def _interface(self) -> Interface:
        model, has_success = self._regimes[0], bool((self._wanted >= 0).any())
        return Interface(
            actions=tuple(len(model.actions[f]) for f in model.controlled),
            outcomes=tuple(map(len, model.modalities)),
            optional_outcomes=len(model.unseen),
            measures={
                "regime": int,
                "utility": float,
                **({"success": bool} if has_success else {}),
            },
            headline="success" if has_success else "utility",
            states=len(model.factors),
            has_success=has_success,
        )

    def _truth_of(self, table: Table) -> Ints:
        keys, _ = self._entries
        forms = [(drawn.name, drawn.shape) for drawn in _drawn_tables(self._regimes[0])]
        if (table.name, table.shape) not in forms:
            return super()._truth_of(table)
        position = forms.index((table.name, table.shape))
        # A count is read off an entry that it alone makes, which with effects not all entries are.
        _, place, repeats = np.unique(table.keys, return_inverse=True, return_counts=True)
        alone = (table.slot != FIXED) & (repeats[place] == 1)
        wanted = np.full(len(table.prior), -1)
        wanted[table.slot[alone]] = table.keys[alone]
        if (wanted < 0).any():
            return super()._truth_of(table)
        found = np.searchsorted(keys[position], wanted) + sum(map(len, keys[:position]))
        return np.where(np.isin(wanted, keys[position]), found, sum(map(len, keys)))

    def _build(self, port: Port) -> tuple[Part, Part]:
        model, (keys, regimes) = self._regimes[0], self._entries
        tables = _drawn_tables(model)
        columns, rows = zip(
            *(np.divmod(k, t.shape[0]) for k, t in zip(keys, tables, strict=True)), strict=True
        )
        strides = np.zeros((len(tables), len(model.factors)), np.int64)
        for t, parents in enumerate(model.A_dependencies + model.B_dependencies):
            for axis, parent in enumerate(parents):
                strides[t, parent] = np.prod(tables[t].shape[axis + 2 :])
        preferences = [c.reshape(len(c), -1) for c in model.C]
        utility = np.zeros(
            (max(c.shape[1] for c in preferences), len(preferences), max(map(len, preferences)))
        )
        for m, by_time in enumerate(preferences):
            utility[:, m, : len(by_time)] = by_time.T
        port.truth = np.zeros(regimes.shape[1] + 1)  # and a 0 for what never happens
        leaders = [model.follows.get(f, f) for f in range(len(model.factors))]
        packed = _Tables(
            schedule=self._schedule(),
            regimes=regimes,
            first_column=offsets([table.columns for table in tables]),
            start=offsets(np.concatenate([np.bincount(column) for column in columns])),
            row=as_indices(np.concatenate(rows)),
            strides=strides,
            control=np.array([(*model.controlled, f).index(f) for f in leaders]),
            persistent=np.array([model.persistent.get(f, 0.0) for f in range(len(model.factors))]),
            utility=utility,
            wanted=self._wanted,
            following=np.zeros(len(model.factors), np.int64),
        )
        return _begin.bind(packed), _move.bind(packed)


@dataclass(frozen=True, eq=False)
class ArrayWorld(TabularWorld):
    """A world made from any tables, with a schedule of changes.

    Args:
        regimes: A `Model`, or a list of regimes that come round in turn. Each is a `Model` or a
            dict of its arguments; after the first, a dict need hold only what differs.
        moves: Moves in a trial. By default the first regime's, or else 1.
        success: `{modality: outcome}`: a trial succeeds if it ends on these outcomes.
        period, timing, change_at: When the regime changes; see `WindyGrid`.
    """

    kind = "arrays"
    regimes: Model | Mapping[str, object] | Sequence[Model | Mapping[str, object]]
    moves: int = setting(None, count(1, MAX_MOVES))
    _: KW_ONLY
    success: Goal | None = None
    period: int | None = setting(None, period_or_never, kw_only=True)

    __eq__, __hash__ = object.__eq__, object.__hash__  # the base's would ignore the regimes

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.success, Mapping | None):
            raise Error(f"success must map a modality to an outcome, not be {shown(self.success)}.")
        if (len(self._regimes) > 1) != bool(self.period or self.change_at):
            raise Error("To change, a world needs both several regimes and a period or change_at.")
        object.__setattr__(self, "moves", self.moves or self._regimes[0].moves or 1)
        _ = self._wanted

    def model(self) -> Model:
        """The first regime."""
        return self._regimes[0]

    def _goal(self) -> Goal | None:
        return self.success

    def _list_regimes(self) -> list[Model]:
        given = self.regimes if isinstance(self.regimes, Sequence) else [self.regimes]
        if not given or not all(isinstance(regime, Model | Mapping) for regime in given):
            raise Error(f"Each regime must be a Model or a dict of its arguments: {shown(given)}.")
        first = (
            given[0]
            if isinstance(given[0], Model)
            else call_with_options(Model, given[0], "regime")
        )
        return [first, *(r if isinstance(r, Model) else first.replace(**r) for r in given[1:])]


def _drawn_tables(model: Model) -> list[Table]:
    return [table for table in model._tables if table.kind in "ABD"]


def _form(model: Model) -> tuple[Any, ...]:
    shapes = [table.shape for table in _drawn_tables(model)]
    return shapes, model.A_dependencies, model.B_dependencies, model.controlled, model.follows


class _Tables(Struct):
    schedule: Schedule
    regimes: Floats2  # [regime, entry]; the present blend is the port's truth
    first_column: Indices  # [table + 1]: the tables are A, B and D
    start: Indices  # [column + 1]
    row: Indices  # [entry]
    strides: Ints2  # [table, factor]: columns per state
    control: Ints  # [factor]: its place among the port's actions; past their end if it has none
    persistent: Floats  # [factor]: the chance that it is not drawn afresh
    utility: Floats3  # [time, modality, outcome]
    wanted: Ints  # [modality]: the outcome that success needs, or -1
    following: Ints  # [factor]


@inline
def _draw_from(world: _Tables, port: Port, table: int, action: int) -> int:
    column = world.first_column[table] + action
    for factor in range(len(port.states)):
        column += world.strides[table, factor] * port.states[factor]
    first, end = world.start[column], world.start[column + 1]
    chosen = draw(port.stream, port.truth[first:end]) if end > first + 1 else 0
    return int(world.row[first + chosen])


@kernel
def _show(world: _Tables, port: Port) -> None:
    for modality in range(len(port.outcomes)):
        port.outcomes[modality] = _draw_from(world, port, modality, 0)


@part
def _begin(world: _Tables, port: Port) -> None:
    schedule, regimes = world.schedule, world.regimes
    if advance(schedule, port):
        now = regimes[schedule.changes % len(regimes)]
        then = regimes[(schedule.changes + 1) % len(regimes)]
        for entry in range(len(now)):
            port.truth[entry] = (1.0 - schedule.blend) * now[entry] + schedule.blend * then[entry]
    port.measures[0] = schedule.changes % len(regimes)
    for factor in range(len(port.states)):
        stays = world.persistent[factor]
        if port.trial == 0 or stays == 0.0 or uniform(port.stream) >= stays:
            table = len(port.outcomes) + len(port.states) + factor
            port.states[factor] = _draw_from(world, port, table, 0)
    _show(world, port)


@part
def _move(world: _Tables, port: Port) -> None:
    for factor in range(len(port.states)):
        control = world.control[factor]
        action = port.actions[control] if control < len(port.actions) else 0
        world.following[factor] = _draw_from(world, port, len(port.outcomes) + factor, action)
    copy(port.states, world.following)
    _show(world, port)
    utility, success = world.utility[min(port.move, len(world.utility) - 1)], True
    for modality in range(len(port.outcomes)):
        port.measures[1] += utility[modality, port.outcomes[modality]]
        success &= world.wanted[modality] < 0 or world.wanted[modality] == port.outcomes[modality]
    if len(port.measures) > 2:
        port.success = port.measures[2] = success
