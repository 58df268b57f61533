"""Participants' files, read into a data set."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane.errors import Error, match, shown, unknown
from windvane.fit.data import doubts
from windvane.fit.data.coding import BLANKS, WHO_AND_WHEN, Scheme, code_of, listed, option
from windvane.fit.data.files import list_files
from windvane.fit.data.people import Person, Remarks, gather
from windvane.fit.data.sheets import Sheet, as_text, text_sheet
from windvane.fit.data.table import Table, each_cell, wanted_codes
from windvane.fit.data.trials import NONE, Trials
from windvane.fit.data.workbooks import workbook_sheets
from windvane.fit.tasks import task_of
from windvane.fit.tasks.base import RESTARTS, Task
from windvane.worlds.base import World


@dataclass(frozen=True, eq=False, repr=False)
class Data(Mapping[str, Trials]):
    """The participants of a task, by name. Printing it says what was read, and what was not.

    Attributes:
        truth: If they were simulated, their parameters, a row each.
    """

    _task: Task
    _people: dict[str, Trials]
    _remarks: tuple[str, ...] = ()
    truth: pd.DataFrame | None = None
    _restart: str = "never"

    @property
    def world(self) -> World:
        """The task's world."""
        return self._task.world

    def __getitem__(self, name: str) -> Trials:
        return self._people[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._people)

    def __len__(self) -> int:
        return len(self._people)

    def __repr__(self) -> str:
        lengths = [len(trials.actions) for trials in self.values()]
        missed = sum(int((trials.actions[:, 0] < 0).sum()) for trials in self.values())
        forced = sum(int((own.actions != NONE).sum()) - own.choices for own in self.values())
        each = f"{min(lengths):,}" + f" to {max(lengths):,}" * (max(lengths) > min(lengths))
        counted = (
            f"Task: {self._task.name}. Participants: {len(self):,}. Trials: {sum(lengths):,} "
            f"({each} each). Missed, and so not scored: {missed:,}. Choices: "
            f"{sum(trials.choices for trials in self.values()):,}"
            + f", besides {forced:,} that were forced"
            * (forced > 0)
        )
        return "\n".join([counted + ".", *self._remarks])

    def table(self) -> pd.DataFrame:
        """One long table in the plain codes, which `read` takes with no `columns` or `codes`."""
        tables, any_forced = [], any(own.forced is not None for own in self.values())
        for name, own in self.items():
            parts = {
                role: own.columns[role] for role in ("session", "block") if role in own.columns
            }
            columns = {"participant": name, **parts, "trial": numbers_of(own)}
            columns |= self._task.columns(own)
            if any_forced:
                columns["forced"] = 0 if own.forced is None else own.forced[:, 0].astype(int)
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)


def numbers_of(trials: Trials) -> Any:
    """The trials' numbers in their file, or else from 0."""
    return trials.extras.get("trial", np.arange(len(trials.actions)))


def read(
    source: Any,
    task: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    codes: Mapping[str, Sequence[Any]] | None = None,
    missing: Any = (),
    where: Mapping[str, Any] | None = None,
    restart: str | None = None,
    outcome_range: Sequence[Any] | None = None,
) -> Data:
    """Read participants' choices: one long table, or a file for each, with a row per trial.

    Args:
        source: A CSV, TSV or xlsx file, a folder of them, a list of those, or a data frame.
        task: A built-in task's name, a task file, or a world such as `TwoStep(common=0.8)`.
        columns: What columns are called, as `{"choice": "response"}`. "" leaves one unread.
        codes: Their codes in order, as `{"choice": ["left", "right"], "outcome": [-1, 1]}`.
        missing: Codes that mark a missed trial, besides blank and NaN.
        where: Keep only the rows with one of some values in a column, as `{"screen": "choice"}`.
            A name that ends in "!" keeps the others.
        restart: Where learning starts afresh: "block", "session" or, by default, "never".
        outcome_range: For a bandit, the worst and best outcome. By default those in the data.
    """
    kind, remarks = task_of(task).with_range(outcome_range), Remarks()
    if not kind.roles:
        raise Error(f"{type(task).__name__} is no built-in task. Describe it in a task file.")
    usual = kind.options
    scheme = Scheme.checked(kind.roles, kind.layouts, usual, columns, codes, missing, where)
    restart = match(
        "restart", usual.get("restart", "never") if restart is None else restart, RESTARTS
    )
    tables = _tables(source, scheme, remarks)
    people = gather(tables, scheme, restart, remarks)
    if not any(map(len, people)):
        raise Error("There are no trials under the header. Give a table with a row per trial.")
    if all(table.incomplete().all() for table in tables):
        raise Error(
            f"No row of {tables[0].source} has both a choice and its outcome. Give one row per "
            "trial, or name the right columns with --column."
        )
    kind, found = kind.read(people, scheme, remarks)
    read = {p.name: _completed(own, p, kind) for p, own in zip(people, found, strict=True)}
    _remark_on_people(read, remarks)
    described = dict.fromkeys(line for table in tables for line in table.describe().splitlines())
    kind = replace(kind, people=tuple(read.values()))
    return Data(kind, read, (*described, *remarks.lines()), _restart=restart)


def keep_schedules(results: Results, data: Data) -> None:
    """Keep the trials with a fit, if `recover --like` will need them to simulate on."""
    if data._task.follows_people:
        table = data.table()
        mixed = [name for name, kind in table.dtypes.items() if kind.kind == "O"]
        results.save_table("trials", table.astype(dict.fromkeys(mixed, "string")))
        results.save_note("reading", {"restart": data._restart, **data._task.plain_options})


def kept_schedules(results: Results, task: Any) -> Any:
    """The data that `keep_schedules` kept, or else just the task."""
    if not results.has("trials"):
        return task
    try:
        plain = replace(task_of(task), options={})
        return read(results.table("trials"), plain, **results.note("reading"))
    except Error as error:
        raise Error(f"{results.path} seems to hold a fit of another task. {error}") from None


def _sheets(source: Any, scheme: Scheme, remarks: Remarks) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name and name not in source.columns]
        source = source.reset_index(named) if named else source
        rows = enumerate(map(as_text, source.to_numpy(dtype=object, na_value=None).tolist()))
        yield Sheet("The table", "0", as_text(source.columns), list(rows), typed=True)
        return
    paths = list(source) if np.iterable(source) and not isinstance(source, str) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise Error(f"Expected files, a folder or a data frame, not {shown(paths or source)}.")
    for path, name in list_files(paths, remarks.add).items():
        if path.suffix.lower() == ".xlsx":
            yield from workbook_sheets(path, name, scheme.rate)
        else:
            yield text_sheet(path, name, scheme.rate)


def _tables(source: Any, scheme: Scheme, remarks: Remarks) -> list[Table]:
    """The tables, with only the rows that were asked for, once nothing about them is in doubt."""
    tables = []
    for sheet in _sheets(source, scheme, remarks):
        tables.append(table := Table(sheet, scheme))
        for remark, place in sheet.remarks if len(table.rows) or not table.left_out else ():
            remarks.add(remark, place)
    for name, values in scheme.where.items():
        held = set().union(*(table.matched.get(name, ()) for table in tables))
        whole = str(values).strip().casefold() in held
        if not whole and (absent := [code for code in wanted_codes(values) if code not in held]):
            raise unknown(
                f"value of {name!r}:", listed(absent[:1]), sorted(listed([c]) for c in held)
            )
    if left_out := sum(table.left_out for table in tables):
        remarks.add(
            f"Rows left out by their {', '.join(scheme.where).replace('!', '')}: {left_out:,}."
        )
    tables = [table for table in tables if len(table.rows) or not table.left_out]
    if len(tasks := sorted({t.parts["@task"] for t in tables if "@task" in t.parts})) > 1:
        raise Error(
            f"The files are of several tasks: {', '.join(tasks)}. Choose one, as with "
            + option("where", "@task", tasks[0])
        )
    for table in tables:
        table.check_header()
    doubts.check(tables, scheme, remarks.add)
    return tables


def _completed(trials: Trials, person: Person, task: Task) -> Trials:
    """With all that does not depend on the task."""
    extras, made = dict(trials.extras), trials.actions != NONE
    if (numbers := person.columns.get("trial")) is not None:
        whole = (np.abs(numbers) < 1e15).all() and (numbers % 1 == 0).all()
        extras["trial"] = numbers.astype(np.int64 if whole else float)
    forced = made & (person.columns.get("forced", np.zeros(len(person))) == 1)[:, None]
    if trials.available is not None:
        forced |= made & (trials.available.sum(axis=2) == 1)
    roles = {**WHO_AND_WHEN, **task.roles}
    parts = {role: own for role, own in person.columns.items() if roles[role].kind == "text"}
    columns = {name: _typed(cells) for name, cells in (person.others | parts).items()}
    if "valence" in person.columns:
        columns["valence"] = 2 * person.columns["valence"] - 1
    interface = task.world._interface
    return replace(
        trials,
        extras=extras,
        restarts=person.restarts,
        forced=forced if forced.any() else None,
        columns=columns,
        sizes=trials.sizes or (int(np.prod(interface.actions)), *interface.outcomes),
    )


def _typed(cells: Any) -> Any:
    """Numbers, with NaN for blanks, if they all are. Otherwise the text as it is."""
    codes = {cell: code_of(cell) for cell in set(cells)}
    if any(isinstance(code, str) and code not in BLANKS for code in codes.values()):
        return cells
    numbers = each_cell(cells, lambda cell: np.nan if codes[cell] in BLANKS else codes[cell], float)
    whole = (np.abs(numbers) < 1e15).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if whole else numbers


def _remark_on_people(people: Mapping[str, Trials], remarks: Remarks) -> None:
    first: dict[bytes, str] = {}
    for name, trials in people.items():
        if not trials.choices:
            remarks.add("These have no choices to fit", name)
        seen = b"".join(array.tobytes() for array in trials.arrays()[:3] if array is not None)
        if (original := first.setdefault(seen, name)) != name and trials.choices >= 20:
            remarks.add("These repeat another participant exactly", f"{name} (as {original})")
