"""A struct with the structs beneath it, and the links between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane.errors import Error
from windvane.spm.arrays import cells, checked, restored, scalar, size_of
from windvane.spm.fields import Fields, fields_of, holds_something, is_solved, present
from windvane.spm.matfile import Cell, Structs
from windvane.spm.translation import labels_of

MAX_LEVELS = 8
Links = dict[tuple[int, int], Any]  # (row, upper modality) -> K, in the order in which SPM goes


@dataclass(frozen=True, eq=False)
class Level:
    """One trial's struct at one level.

    Attributes:
        struct: Its fields that hold something, as they were given.
        lower: The structs in MDP, if there is a link.
        recorded: Those in mdp, which an earlier solution left.
        links: link, linkC and linkE.
        as_it_stands: Whether results in the struct are taken as SPM takes them.
    """

    struct: dict[str, Any]
    fields: Fields
    labels: dict[str, Any]
    lower: tuple["Level", ...]
    recorded: tuple["Level", ...]
    links: dict[str, Links]
    as_it_stands: bool

    def below(self, time: int) -> "Level":
        """The lower struct of one time."""
        if time < len(self.recorded):
            return self.recorded[time]
        return self.lower[time if time < len(self.lower) else 0]

    def down(self) -> list["Level"]:
        """This struct, and the first of each level beneath it."""
        return [self, *self.below(0).down()] if self.lower else [self]

    def walk(self) -> Iterator["Level"]:
        """This struct, and all beneath it."""
        yield self
        for each in (*self.lower, *self.recorded):
            yield from each.walk()

    @property
    def stated(self) -> int:
        """How many rows its s has. A link sets the first state only of factors beyond them."""
        return len(np.atleast_1d(checked(self.struct["s"], "s"))) if "s" in self.struct else 0

    @property
    def form(self) -> Any:
        """What all the structs of one level must share, for counts and links to fit."""
        tables = self.fields.tables
        shapes = {
            name: [a.shape for a in tables[name]] for name in ("A", "B", *self.fields.learned)
        }
        return shapes, [each.form for each in self.lower[:1]]


def level_of(given: Mapping[str, Any], as_it_stands: bool, depth: int = 0) -> Level:
    """Check a struct and all beneath it."""
    struct = present(given)
    read = struct if as_it_stands or not is_solved(struct) else _as_planned(struct)
    fields = fields_of(_with_all_rows(read) if depth else read)
    labels = labels_of(struct, fields)
    if "link" not in struct:
        return Level(struct, fields, labels, (), (), {}, as_it_stands)
    if "MDP" not in struct:
        raise Error("The field link is for hierarchical models, but MDP holds no lower model.")
    if depth + 1 == MAX_LEVELS:
        raise Error(f"The model has over {MAX_LEVELS} levels, which is the limit.")
    lower, recorded = (_beneath(struct, name, as_it_stands, depth) for name in ("MDP", "mdp"))
    below = lower[0].fields
    rows = {
        "link": ("factor", [len(array) for array in below.tables["B"]]),
        "linkC": ("modality", [len(array) for array in below.tables["A"]]),
        "linkE": ("list of policies", [len(below.policies)]),
    }
    outcomes = [len(array) for array in fields.tables["A"]]
    links = {n: _links(struct[n], n, *rows[n], outcomes) if n in struct else {} for n in rows}
    if not links["link"]:
        raise Error("link has no entry. Put a 1 where a lower factor meets an upper modality.")
    for each in (*lower, *recorded):
        alike = not links["linkE"] or len(each.fields.policies) == len(below.policies)
        if each.form != lower[0].form or not alike:
            raise Error("The lower structs differ in the size of A, B, their counts or policies.")
    return Level(struct, fields, labels, lower, recorded, links, as_it_stands)


def _beneath(struct: Mapping[str, Any], name: str, stands: bool, depth: int) -> tuple[Level, ...]:
    found = struct.get(name, [])
    found = found if isinstance(found, list | tuple) else [found]
    items = [s for each in found for s in (each.items if isinstance(each, Structs) else [each])]
    if not all(isinstance(item, Mapping) for item in items):
        raise Error(f"The field {name} must hold the lower model, as a struct.")
    levels = []
    for number, item in enumerate(items, 1):
        try:
            levels.append(level_of(item, stands, depth + 1))
        except Error as error:
            raise Error(f"In {name}{f'({number})' * (len(items) > 1)}: {error}") from None
    return tuple(levels)


def _with_all_rows(struct: dict[str, Any]) -> dict[str, Any]:
    """A lower struct may give the states of its first factors, and leave the rest to the link."""
    transitions = struct.get("B", struct.get("b"))
    factors = len(transitions) if isinstance(transitions, list | tuple) else 1
    if "s" not in struct or (states := checked(struct["s"], "s")).ndim != 2:
        return struct
    if states.shape == (1, factors):  # SPM reads this as the first state of each factor
        return struct
    return struct | {"s": np.pad(states, [(0, max(factors - len(states), 0)), (0, 0)])}


def _as_planned(struct: dict[str, Any]) -> dict[str, Any]:
    """A solved struct's T and O as they were before the solver changed their meaning."""
    planned = {n: value for n, value in struct.items() if n not in ("O", "X", "Q")}
    if "factor" in struct and "T" in struct and _reached(struct) == scalar(struct, "T"):
        beliefs = next(iter(cells(struct, "Q").values()))  # which an early stop leaves whole
        planned["T"] = (*beliefs.shape, 1, 1)[1]
    if "O" in struct and "xn" not in struct and "w" not in struct:  # its outcomes came from O
        planned["O"] = outcomes_in(struct)
    return planned


def _reached(solved: Mapping[str, Any]) -> int:
    return int(np.size(solved.get("H", ())))


def outcomes_in(solved: Mapping[str, Any]) -> list[Any]:
    """A solved struct's O, a cell of modalities by times, as `[outcome, time]` for each."""
    likelihoods, cell = solved.get("A", solved.get("a")), solved["O"]
    modalities = len(likelihoods) if isinstance(likelihoods, list | tuple) else 1
    vectors = [checked(each, "O") for each in (cell if isinstance(cell, list) else [cell])]
    try:
        return [np.column_stack(vectors[m::modalities]) for m in range(modalities)]
    except ValueError:
        raise Error("O must be a cell of modalities by times, as the solver left it.") from None


def _links(table: Any, name: str, per: str, sizes: Sequence[int], outcomes: Sequence[int]) -> Links:
    shape, why = (len(sizes), len(outcomes)), f"a row per lower {per}, a column per upper modality"
    if isinstance(table, Cell):
        entries = restored(np.arange(len(table)).reshape(table.shape, order="F"), name, shape, why)
        found = {at: table[i] for at, i in np.ndenumerate(entries)}
    elif isinstance(table, list | tuple) and not _all_numbers(table):
        nested = all(isinstance(row, list | tuple) for row in table)
        rows = table if nested else [table] if shape[0] == 1 else [[each] for each in table]
        if [len(row) for row in rows] != [shape[1]] * shape[0]:
            raise Error(f"{name} must be {size_of(shape)}: {why}.")
        found = {(i, g): each for i, row in enumerate(rows) for g, each in enumerate(row)}
    else:
        marks = restored(np.atleast_2d(checked(table, name, True)), name, shape, why)
        found = {(i, g): np.eye(sizes[i], outcomes[g]) for i, g in np.argwhere(marks).tolist()}
    links = {}
    for (i, g), matrix in found.items():
        if holds_something(matrix):
            at, why = f"{name}{{{i + 1},{g + 1}}}", "the lower level's side by the upper outcomes"
            links[i, g] = restored(checked(matrix, at), at, (sizes[i], outcomes[g]), why)
    return links


def _all_numbers(table: Sequence[Any]) -> bool:
    rows = [row if isinstance(row, list | tuple) else [row] for row in table]
    return all(np.isscalar(each) for row in rows for each in row)
