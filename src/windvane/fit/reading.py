"""Participants' files, read into a data set, and kept with a fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane.errors import Error
from windvane.experiment.coding import Code
from windvane.experiment.reading import Data, Source, read_trials
from windvane.experiment.roles import Scheme
from windvane.fit.tasks import TaskLike, task_of


def read(
    source: Source,
    task: TaskLike,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    codes: Mapping[str, Sequence[Code]] | None = None,
    missing: Code | Sequence[Code] | Mapping[str, Code | Sequence[Code]] = (),
    where: Mapping[str, Code | Sequence[Code]] | None = None,
    restart: str | None = None,
    outcome_range: Sequence[float | str] | None = None,
    join: str | None = None,
    derive: Mapping[str, str] | None = None,
    unit: float | None = None,
    world: str | None = None,
) -> Data:
    """Read participants' responses: one long table, or a file for each, with a row per trial.

    What the data cannot settle is asked for in one `Error`, with the options to give.

    Args:
        source: A file of any usual format, a folder of them, a list of those, or a data frame.
        task: "table", a built-in task's name, a task file, or a world such as `TwoStep(0.8)`.
        columns: What columns are called, as `{"choice": "response"}`. "" leaves one unread.
        codes: Their codes in order, as `{"choice": ["left", "right"], "outcome": [-1, 1]}`.
        missing: Codes that mark a missed response, besides blank and NaN; or some by column, as
            `{"outcome": -999}`.
        where: Keep only the rows with one of some values in a column, as `{"screen": "choice"}`.
            A name that ends in "!" keeps the others.
        restart: Where learning starts afresh: "block", "session", any other column, or "never".
        outcome_range: The worst and the best amount that there could be.
        join: Where a trial lies on several rows, the column that tells those apart.
        derive: New columns by arithmetic, as `{"scored": "trial == 5", "rt": "rt / 1000"}`.
        unit: For the gambling task, the amount that stands for the classic 100.
        world: "fixed", if no column would have been different after another response.
    """
    options = {name: value for name, value in locals().items() if name not in ("source", "task")}
    return read_trials(source, task_of(task), **options)


def keep_design(results: Results, data: Data, used: Collection[str]) -> None:
    """Keep the trials with a fit, for `recover --like`. Of other columns, only those `used` are."""
    table, people = data.table().drop(columns="session", errors="ignore"), data.values()
    first = next(iter(people))
    wanted = {title for name in used if (title := first.find(name))}
    table = table.drop(columns=[*{*data._unused} - wanted], errors="ignore")
    table["block"] = np.concatenate([trials.runs for trials in people])
    table["trial"] = np.concatenate([np.arange(len(trials)) for trials in people])
    for title in wanted - set(table):
        table[title] = np.concatenate([trials.columns[title] for trials in people])
    mixed = [name for name, kind in table.dtypes.items() if kind.kind == "O"]
    results.save_table("trials", table.astype(dict.fromkeys(mixed, "string")))
    results.save_note("reading", {"restart": "block", **data._task.plain})


def kept_design(results: Results, task: TaskLike) -> Data:
    """The data that `keep_design` kept."""
    if not results.has("trials"):
        raise Error(
            f"{results.path} does not hold the trials that were fitted. Fit them again or, to "
            "simulate the task's usual design, add --usual-design"
        )
    task = task_of(task)
    plain = replace(task, scheme=Scheme(task.scheme.roles, codes={"participant": ("@exact",)}))
    table: pd.DataFrame = results.table("trials")
    try:
        return read(table, plain, **results.note("reading"))
    except Error as error:
        raise Error(f"{results.path} seems to hold a fit of another task. {error}") from None
