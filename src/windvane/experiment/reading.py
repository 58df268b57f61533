"""The one reader: from files and what it is told, to each person's trials."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from windvane._files import PathLike
from windvane.errors import Error
from windvane.experiment import plausibility
from windvane.experiment.assembling import assemble
from windvane.experiment.coding import QuestionError, folded
from windvane.experiment.deriving import derive
from windvane.experiment.files import sheets_of
from windvane.experiment.ordering import in_order_of_trials
from windvane.experiment.remarks import Remarks
from windvane.experiment.table import Table
from windvane.experiment.tasks.base import Task
from windvane.experiment.trials import NONE, Trials
from windvane.worlds.base import World

_MOST_QUESTIONS = 8
Source: TypeAlias = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]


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
    _unused: tuple[str, ...] = ()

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
        return self._described(())

    def _described(self, used: Collection[str]) -> str:
        """What was read, given the columns that models and formulas will use."""
        lengths, people = [*map(len, self.values())], self.values()
        scored = sum(trials.choices for trials in people)
        unscored = sum(int((trials.actions != NONE).sum()) for trials in people) - scored
        unseen = sum(int((trials.made & ~trials.feedback).sum()) for trials in people)
        each = f"{min(lengths):,}" + f" to {max(lengths):,}" * (max(lengths) > min(lengths))
        missed = sum(int((~trials.made).sum()) for trials in people)
        kind = "Responses" if next(iter(people)).sizes[:1] == (1,) else "Choices"
        counted = (
            f"Task: {self._task.name}. Participants: {len(self):,}. Trials: {sum(lengths):,} "
            f"({each} each). Missed, and so not scored: {missed:,}. {kind}: {scored:,}"
        )
        counted += f", besides {unscored:,} that were forced or are not scored" * (unscored > 0)
        counted += f". Trials with no outcome, which teach none: {unseen:,}" * (unseen > 0)
        read = set(map(folded, used)) - set(next(iter(people)).roles.values())
        unused = [title[:40] for title in self._unused if folded(title) not in read]
        spare = [f"Columns not used: {', '.join(unused)}."] * bool(unused)
        return "\n".join([counted + ".", *self._remarks[:1], *spare, *self._remarks[1:]])

    def table(self) -> pd.DataFrame:
        """One long table in the plain codes, which `read` takes with no `columns` or `codes`."""
        tables, people = [], self.values()
        any_forced = any(trials.forced is not None for trials in people)
        any_unscored = any(trials.unscored is not None for trials in people)
        for name, trials in self.items():
            parts = {
                role: trials.columns[role]
                for role in ("session", "block")
                if trials.roles.get(role)
            }
            columns: dict[str, Any] = {"participant": name, **parts, "trial": trials.numbers}
            columns |= self._task.decode(self._task, trials)
            columns |= {
                n: trials.columns[n]
                for n in ("rt", "rt1", "rt2", "response")
                if n in trials.columns and n not in columns and trials.roles.get(n, n) == n
            }
            if any_forced:
                columns["forced"] = 0 if trials.forced is None else trials.forced[:, 0].astype(int)
            if any_unscored:
                columns["scored"] = 1 if trials.unscored is None else 1 - trials.unscored
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)


def read_trials(source: Source, task: Task, **options: Any) -> Data:
    """Read a source. All that it cannot settle is asked in one message."""
    if not task.scheme.roles:
        raise Error(f"{task.name} is no built-in task. Describe it in a task file.")
    scheme, found, asked = task.scheme.told(**options), Remarks(), list[str]()
    for name in "outcome_range", "unit", "world":
        if getattr(scheme, name) is not None and name not in task.takes:
            raise Error(
                f"The task {task.name} has no use for --{name.replace('_', '-')}. Leave it out."
            )
    sheets = sheets_of(source, scheme.rate, found)
    while True:
        try:
            table = assemble(
                sheets, scheme, Remarks({k: dict(v) for k, v in found.concern.items()})
            )
            plausibility.check(table)
            data = _data_of(in_order_of_trials(table), task)
        except QuestionError as question:
            if str(question) not in asked and len(asked) < _MOST_QUESTIONS:
                asked.append(str(question))
                scheme = scheme.told(**question.answer)
                continue
        except Error:
            if not asked:  # otherwise it may follow from an answer that was only supposed
                raise
        if not asked:
            return data
        numbered = [f"{number}. {text}" for number, text in enumerate(asked, 1)]
        start = f"The data leave {len(asked)} things open. Add an option for each."
        raise Error("\n".join([start, *numbered]) if len(asked) > 1 else asked[0])


def _data_of(table: Table, task: Task) -> Data:
    derive(table, in_order=True)
    task, trials = task.encode(task, table)
    columns, roles = {t: table.typed(t) for t in table.columns if not t.startswith("@")}, {}
    for role, titles in table.places.items():
        if role in trials.columns or len(titles) > 1 or titles[0].startswith("@"):
            joined = replace(
                table,
                columns={role: table.text(role)},
                places={},
                scheme=replace(table.scheme, codes={}),
            )
            values = trials.columns[role] if role in trials.columns else joined.typed(role)
        else:
            values = columns[titles[0]]
        if (
            role not in columns
            or role in titles
            or role in ("session", "block", "trial", "rt", "response")
        ):
            columns[role], roles[role] = values, role
        if len(titles) == 1 and titles[0] in columns and role not in ("session", "block"):
            columns[titles[0]], roles[titles[0]] = values, roles.get(titles[0], role)
    made = trials.actions != NONE
    forced = made & table.flags("forced")[:, None]
    if trials.available is not None:
        forced |= made & (trials.available.sum(axis=2) == 1)
    stored = {title: levels for sheet in table.sheets for title, levels in sheet.categories.items()}
    trials = replace(
        trials,
        restarts=table.restarts,
        forced=forced,
        unscored=~table.flags("scored", usual=True),
        places=table.origins,
        columns=columns | {n: v for n, v in trials.columns.items() if n not in table.places},
        roles=roles,
        categories=stored,
        sources=tuple(sheet.source for sheet in table.sheets),
    )
    ends, people = np.cumsum(np.bincount(table.person)), {}
    for name, start, end in zip(table.people, [0, *ends], ends, strict=False):
        one = trials.at(slice(start, end))
        idle = [n for n in ("restarts", "forced", "unscored") if not getattr(one, n).any()]
        people[name] = replace(one, **dict.fromkeys(idle))  # type: ignore[arg-type]
    _remark_on_people(people, table.remarks)
    remarks = (table.describe(), *table.remarks.lines())
    return Data(
        replace(task, people=tuple(people.values())), people, remarks, None, (*table.unused,)
    )


def _remark_on_people(people: Mapping[str, Trials], remarks: Remarks) -> None:
    first: dict[bytes, str] = {}
    for name, trials in people.items():
        if not trials.choices:
            remarks.add("These have no choices to fit", name)
        arrays = trials.outcomes, trials.actions, trials.amounts, trials.columns.get("response")
        seen = b"".join(array.tobytes() for array in arrays if array is not None)
        given = (each[trials.made] for each in arrays[1::2] if each is not None)
        varied = trials.choices >= 20 and any(len(set(each.ravel())) > 1 for each in given)
        if (original := first.setdefault(seen, name)) != name and varied:
            remarks.add("These repeat another participant exactly", f"{name} (as {original})")
