"""Reading a join against the two models that it joins. Whatever does not fit is refused here."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._jit import Floats2, Ints
from windvane._settings import FINITE, LARGEST
from windvane.core.outcomes import NOT_SEEN
from windvane.errors import Error, shown
from windvane.model import Axis, Counts, Model
from windvane.model.axis import names_axis
from windvane.model.entries import numeric
from windvane.model.table import SUM_TOLERANCE

if TYPE_CHECKING:
    from windvane.engine.levels.config import Join

ACTION = -1  # in place of a modality: the upper level's last action


@dataclass(frozen=True)
class Link:
    """One table of the lower level is `matrix @` the prediction of an upper modality."""

    kind: str  # "D", "C" or "E"
    target: int  # the lower factor or modality
    source: int  # the upper modality, or ACTION
    matrix: Floats2  # [row of the table, upper outcome]


@dataclass(frozen=True)
class Wiring:
    """A join in indices. `until` and `success` have flags over a lower modality's outcomes."""

    links: list[Link]
    reports: dict[int, tuple[int, Ints]]  # upper modality: the lower one, and what each becomes
    until: dict[int, Any]
    success: dict[int, Any]
    continuing: list[int]
    opening: list[int]

    @property
    def informing(self) -> list[Link]:
        """The links along which evidence returns."""
        return [link for link in self.links if link.kind == "D" and link.source != ACTION]

    @property
    def follows_action(self) -> bool:
        """Whether a lower trial needs an action from above, so that the first step has none."""
        return any(link.source == ACTION for link in self.links)


def wire(join: "Join", upper: Model, lower: Model) -> Wiring:
    """The join, if it fits."""
    links = [
        _state_link(upper, lower, _place(lower.factors, name, "lower factor"), given)
        for name, given in _mapping(join.links, "links").items()
    ]
    for name, given in _mapping(join.preferences, "preferences").items():
        links.append(_preference_link(upper, lower, name, given))
    if join.habits is not None:
        links.append(_habit_link(upper, lower, join.habits))
    if not links:
        raise Error("Nothing joins the levels. Give links={lower factor: upper modality}.")
    if len({(link.kind, link.target) for link in links}) < len(links):
        raise Error("Two links set the same table of the lower level. Keep one.")
    reports = dict(
        _report(upper, lower, *pair) for pair in _mapping(join.reports, "reports").items()
    )
    wiring = Wiring(
        links,
        reports,
        _outcome_flags(join.until, lower, "until"),
        _outcome_flags(join.success, lower, "success"),
        [_place(lower.factors, name, "lower factor") for name in _listed(join.continuing)],
        [_place(lower.modalities, name, "lower modality") for name in _listed(join.opening)],
    )
    for factor in set(wiring.continuing) & {link.target for link in links if link.kind == "D"}:
        name = lower.factors[factor].name
        raise Error(f"The lower factor {name!r} is in both links and continuing. Keep it in one.")
    for modality in reports.keys() & {link.source for link in wiring.informing}:
        name = upper.modalities[modality].name
        raise Error(f"The upper modality {name!r} is in both links and reports. Keep it in one.")
    if join.entropy_below and not wiring.informing:
        raise Error("entropy_below is about factors linked to an upper modality. Link one.")
    return wiring


def _mapping(given: Any, what: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise Error(f"{what} must be a mapping by name, not {shown(given)}.")
    return given or {}


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _place(axes: tuple[Axis, ...], name: Any, what: str) -> int:
    side, kind = what.split()
    return names_axis(side, axes).find(str(name), kind)


def _split(given: Any, what: str) -> tuple[Any, Any]:
    """A name alone, or with the table that goes with it."""
    if isinstance(given, str | Integral):
        return given, None
    if (
        not isinstance(given, list | tuple)
        or len(given) != 2
        or not isinstance(given[0], str | Integral)
    ):
        raise Error(f"{what} must be a name, or a pair of a name and a table, not {shown(given)}.")
    return given[0], given[1]


def _source(upper: Model, name: Any) -> tuple[int, Axis]:
    if str(name).strip().lower() == "action" and "action" not in [m.name for m in upper.modalities]:
        return ACTION, upper._joint_action_axis()
    modality = _place(upper.modalities, name, "upper modality")
    return modality, upper.modalities[modality]


def _matrix(table: Any, rows: Axis, columns: Axis, what: str) -> Floats2:
    """`[row, column]`, from an array, from `{column: row or {row: value}}`, or by equal labels."""
    if table is None:
        if lacking := [label for label in columns.labels if label not in rows.labels]:
            raise Error(
                f"{what} goes by label, but {rows.name!r} has no {lacking[0]!r}, as "
                f"{columns.name!r} has. Add a table: ({columns.name!r}, {{{lacking[0]!r}: ...}})."
            )
        table = {label: label for label in columns.labels}
    if not isinstance(table, Mapping):
        matrix = numeric(table, what)
        if matrix.shape != (len(rows), len(columns)) or not np.all(np.abs(matrix) <= LARGEST):
            raise Error(
                f"{what} must be finite, with the shape [{rows.name}, {columns.name}] = "
                f"{(len(rows), len(columns))}. Its shape is {matrix.shape}."
            )
        return np.ascontiguousarray(matrix)
    matrix = np.zeros((len(rows), len(columns)))
    for column, entries in table.items():
        for row, value in (entries if isinstance(entries, Mapping) else {entries: 1}).items():
            matrix[rows.index(row, "label"), columns.index(column, "label")] = FINITE(what, value)
    return matrix


def _distributions(matrix: Floats2, columns: Axis, what: str) -> Floats2:
    sums = matrix.sum(axis=0)
    for column in np.flatnonzero((np.abs(sums - 1) > SUM_TOLERANCE) | (matrix < 0).any(axis=0)):
        raise Error(
            f"{what} needs probabilities that sum to 1 for each upper outcome. Those for "
            f"{columns.labels[column]!r} are {shown(matrix[:, column].tolist())}."
        )
    return matrix / sums


def _state_link(upper: Model, lower: Model, factor: int, given: Any) -> Link:
    states = lower.factors[factor]
    what = f"The link to {states.name!r}"
    name, table = _split(given, what)
    source, outcomes = _source(upper, name)
    if factor in lower.persistent or isinstance(lower._arguments["D"][factor], Counts):
        raise Error(
            f"{states.name!r} takes its first state from above, so it can neither persist nor "
            "learn its D. Let the upper level learn what to expect."
        )
    matrix = _distributions(_matrix(table, states, outcomes, what), outcomes, what)
    return Link("D", factor, source, matrix)


def _preference_link(upper: Model, lower: Model, target: Any, given: Any) -> Link:
    modality = _place(lower.modalities, target, "lower modality")
    what = f"The preferences for {lower.modalities[modality].name!r}"
    name, table = _split(given, what)
    source, outcomes = _source(upper, name)
    if isinstance(lower._arguments["C"][modality], Counts):
        raise Error(f"{what} come from above, so they cannot be learned. Give a fixed C.")
    return Link("C", modality, source, _matrix(table, lower.modalities[modality], outcomes, what))


def _habit_link(upper: Model, lower: Model, given: Any) -> Link:
    what, habits = "The habits from above", lower._tables[-1]
    name, table = _split(given, what)
    source, outcomes = _source(upper, name)
    if habits.kind != "E" or habits.counts or len(habits.shape) > 1:
        raise Error(
            f"{what} replace a fixed E over policies, so give the lower model one. To have habits "
            "learned, link a factor and make them per state."
        )
    actions = lower._joint_action_axis()
    policies = actions if len(actions) == habits.shape[0] else habits.axes[0]
    matrix = _distributions(_matrix(table, policies, outcomes, what), outcomes, what)
    return Link("E", 0, source, matrix)


def _report(upper: Model, lower: Model, target: Any, given: Any) -> tuple[int, tuple[int, Ints]]:
    modality = _place(upper.modalities, target, "upper modality")
    upper_axis, what = (
        upper.modalities[modality],
        f"The report to {upper.modalities[modality].name!r}",
    )
    name, table = _split(given, what)
    below = _place(lower.modalities, name, "lower modality")
    matrix = _matrix(table, upper_axis, lower.modalities[below], what)
    if not np.isin(matrix, (0, 1)).all() or (matrix.sum(axis=0) > 1).any():
        raise Error(f"{what} must make at most one upper outcome of each lower one.")
    return modality, (below, np.where(matrix.any(axis=0), matrix.argmax(axis=0), NOT_SEEN))


def _outcome_flags(given: Any, lower: Model, what: str) -> dict[int, Any]:
    flags = {}
    for name, outcomes in _mapping(given, what).items():
        axis = lower.modalities[modality := _place(lower.modalities, name, "lower modality")]
        if not (chosen := [axis.index(outcome, "outcome") for outcome in _listed(outcomes)]):
            raise Error(f"{what} lists no outcome of {axis.name!r}. Name one, or leave that out.")
        flags[modality] = np.isin(range(len(axis)), chosen)
    return flags
