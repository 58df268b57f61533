"""Participants' files, read into a data set."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, match, shown
from windvane.fit.data.coding import (
    BLANKS,
    PARTICIPANT,
    TRIAL,
    Code,
    Decoder,
    Scheme,
    code_of,
    listed,
)
from windvane.fit.data.sheets import Sheet, list_files, sheets_of
from windvane.fit.data.trials import Trials
from windvane.fit.tasks import task_of
from windvane.fit.tasks.base import Columns, Remarks, Task
from windvane.worlds.base import World

_NAMES_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Data(Mapping[str, Trials]):
    """The participants of a built-in task, by name. Printing it says what was read.

    Attributes:
        world: The task.
        truth: If they were simulated, their parameters, a row each.
    """

    world: World
    _people: dict[str, Trials]
    _remarks: tuple[str, ...] = ()
    truth: pd.DataFrame | None = None

    def __getitem__(self, name: str) -> Trials:
        return self._people[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._people)

    def __len__(self) -> int:
        return len(self._people)

    def __repr__(self) -> str:
        lengths = [len(trials.actions) for trials in self.values()]
        missed = sum(int((trials.actions[:, 0] < 0).sum()) for trials in self.values())
        each = f"{min(lengths):,}" + f" to {max(lengths):,}" * (max(lengths) > min(lengths))
        counted = (
            f"Task: {self.world.kind}. Participants: {len(self):,}. Trials: {sum(lengths):,} "
            f"({each} each). Missed, and so not scored: {missed:,}. Choices: "
            f"{sum(trials.choices for trials in self.values()):,}."
        )
        return "\n".join([counted, *self._remarks])

    def table(self) -> pd.DataFrame:
        """One long table in the plain codes, which `read` takes with no options."""
        task = task_of(self.world)
        tables = [
            pd.DataFrame({"participant": name, "trial": numbers_of(own), **task.columns(own)})
            for name, own in self.items()
        ]
        return pd.concat(tables, ignore_index=True)


def numbers_of(trials: Trials) -> Any:
    """The trials' numbers in their file, or else from 0."""
    return trials.extras.get("trial", np.arange(len(trials.actions)))


def read(
    source: Any,
    task: str | World,
    *,
    columns: Mapping[str, str] | None = None,
    codes: Mapping[str, Sequence[Any]] | None = None,
    missing: Any = (),
) -> Data:
    """Read participants' choices: one long table, or a file for each, with a row per trial.

    Args:
        source: A CSV, TSV or xlsx file, a folder of them, a list of those, or a data frame.
        task: "two-step" or "reversal", or a world such as `windvane.worlds.TwoStep(common=0.8)`.
        columns: What columns are called, as `{"choice": "response"}`. "" leaves one unread.
        codes: Their codes in order, as `{"choice": ["left", "right"], "outcome": [-1, 1]}`.
        missing: Codes that mark a missed trial, besides blank and NaN.
    """
    kind = task_of(task)
    scheme = _scheme(kind, columns or {}, codes or {}, missing)
    found: dict[str, tuple[Columns, Decoder]] = {}
    codings: Counter[str] = Counter()
    for sheet in _sheets(source, scheme):
        decoder = Decoder(sheet, scheme)
        codings[f"{decoder.layout.name or 'Plain'} layout: {decoder.describe()}"] += 1
        for name, own in decoder.people().items():
            if name in found:
                raise Error(
                    f"Participant {shown(name)} of {sheet.source} is in an earlier table too. Join "
                    "the two, or take the names from the files: --column participant="
                )
            found[name] = own, decoder
    if not any(len(own["row"]) for own, _ in found.values()):
        raise Error("There are no trials under the header. Give a table with a row per trial.")
    usual = kind.world_for([own for own, _ in found.values()], scheme.codes)
    world, remarks = usual if isinstance(task, str) else task, Remarks()
    people = {name: _trials(kind, world, name, *found[name], remarks) for name in found}
    _find_copies(people, remarks)
    told = [f"{remark}: {_some(names)}." for remark, names in remarks.concern.items()]
    return Data(world, people, (*codings, *told))


def _scheme(task: Task, columns: Any, codes: Any, missing: Any) -> Scheme:
    roles = {"participant": PARTICIPANT, "trial": TRIAL, **task.roles}
    for what, given in ("columns", columns), ("codes", codes):
        if not isinstance(given, Mapping):
            raise Error(f"{what} must be a dictionary by role, not {shown(given)}.")
    named = {match("column role", role, roles): str(name) for role, name in columns.items()}
    used = [name.casefold() for name in named.values() if name]
    if len(set(used)) < len(used):
        raise Error(f"Two roles are given the same column, in {shown(named)}. Give each its own.")
    declared = {}
    for key, given in codes.items():
        role = match("column with codes", key, task.roles)
        declared[role] = own = _codes(given)
        sizes = roles[role].sizes
        if len(set(own)) < len(own) or len(own) not in sizes or BLANKS & set(own):
            many = " or ".join(map(str, sizes)) if len(sizes) < 3 else f"up to {sizes[-1]}"
            raise Error(f"{role} needs {many} different codes, none blank, not {listed(own)}.")
    return Scheme(roles, task.layouts, named, declared, _codes(missing))


def _codes(given: Any) -> tuple[Code, ...]:
    return tuple(
        map(code_of, given if np.iterable(given) and not isinstance(given, str) else [given])
    )


def _sheets(source: Any, scheme: Scheme) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name and name not in source.columns]
        source = source.reset_index(named) if named else source
        rows = enumerate(source.to_numpy(dtype=object, na_value=None).tolist())
        yield Sheet("The table", "0", [str(name).strip() for name in source.columns], rows)
        return
    paths = list(source) if np.iterable(source) and not isinstance(source, str) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise Error(f"Expected files, a folder or a data frame, not {shown(paths or source)}.")
    for path, name in list_files(paths).items():
        yield from sheets_of(path, name, scheme.rate)


def _trials(
    task: Task, world: World, name: str, columns: Columns, decoder: Decoder, remarks: Remarks
) -> Trials:
    extras = {}
    if "trial" in columns:
        columns = _in_order(columns, decoder)
        if (np.diff(columns["row"]) < 0).any():
            remarks.add("Rows were put in the order of their trial numbers", name)
        whole = (np.abs(columns["trial"]) < 1e15).all() and (columns["trial"] % 1 == 0).all()
        extras["trial"] = columns["trial"].astype(np.int64 if whole else float)
    trials = task.trials(columns, world, decoder.where, lambda remark: remarks.add(remark, name))
    sizes = (*world._interface.actions, *world._interface.outcomes)
    return replace(trials, extras={**trials.extras, **extras}, sizes=sizes)


def _in_order(columns: Columns, decoder: Decoder) -> Columns:
    order = np.argsort(columns["trial"], kind="stable")
    columns = {role: values[order] for role, values in columns.items()}
    numbers, remedy = columns["trial"], "keep the rows' own order with --column trial="
    if len(blank := columns["row"][np.isnan(numbers)]):
        raise Error(f"{decoder.where('trial', blank[0])} is blank. Fill it in, or {remedy}")
    if len(again := np.flatnonzero(np.diff(numbers) == 0) + 1):
        raise Error(
            f"{decoder.where('trial', columns['row'][again[0]])}: trial {numbers[again[0]]:g} "
            "comes twice. If these are several people, name their column with --column "
            f"participant=NAME. If they are blocks, {remedy}"
        )
    return columns


def _find_copies(people: Mapping[str, Trials], remarks: Remarks) -> None:
    first: dict[bytes, str] = {}
    for name, trials in people.items():
        original = first.setdefault(trials.actions.tobytes() + trials.outcomes.tobytes(), name)
        if original != name and trials.choices >= 20:
            remarks.add("These repeat another participant exactly", f"{name} (as {original})")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
