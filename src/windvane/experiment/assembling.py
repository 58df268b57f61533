"""From sheets to one table with a row for each trial: stacked, chosen, joined and derived."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from windvane.errors import Error, unknown
from windvane.experiment.coding import (
    BLANK,
    BLANKS,
    Cells,
    as_numbers,
    code_of,
    codes_of,
    each_cell,
    folded,
    is_blank,
    listed,
    option,
)
from windvane.experiment.deriving import derive
from windvane.experiment.files import about_name
from windvane.experiment.remarks import Remarks
from windvane.experiment.roles import FILE, PLAIN, RESTARTS, Scheme
from windvane.experiment.sheets import Sheet, check_length
from windvane.experiment.table import Table

BY_FILE = "@participant"
_MOST_STAGES = 64


def assemble(sheets: Sequence[Sheet], scheme: Scheme, remarks: Remarks) -> Table:
    """The table, once each role that is needed has its column."""
    table = _stacked(sheets, scheme, remarks)
    early = {key: values for key, values in scheme.where.items() if table.find(key.rstrip("!"))}
    table = _chosen(table, early)
    used = np.unique(table.origins[:, 0])
    for sheet in (sheets[at] for at in used) if scheme.where else sheets:
        if sheet.fault or not sheet.header:
            raise Error(sheet.fault or f"{sheet.source} is empty. Leave it out.")
        for remark, place in sheet.remarks:
            remarks.add(remark, place)
    table = _joined(table, scheme.join) if scheme.join else table
    derive(table, in_order=False)
    _place(table)
    table = _chosen(
        table, {key: values for key, values in scheme.where.items() if key not in early}
    )
    if not len(table):
        raise Error("There are no trials under the header. Give a table with a row per trial.")
    if len(tasks := sorted(set(table.columns.get("@task", ())))) > 1:
        choose = option("where", "@task", tasks[0])
        raise Error(
            f"The files are of several tasks: {', '.join(tasks)}. Choose one, as with {choose}"
        )
    _place(table)
    _check_columns(table)
    return table


def _stacked(sheets: Sequence[Sheet], scheme: Scheme, remarks: Remarks) -> Table:
    """Columns are matched by role, and the rest by name."""
    starts = np.cumsum([0, *(len(sheet.rows) for sheet in sheets)])
    check_length("The data", starts[-1])
    columns: dict[str, Cells] = {}
    titles: dict[str, str] = {}  # by role, or by folded name
    roles: dict[tuple[str, ...], dict[str, str]] = {}
    for sheet, start, end in zip(sheets, starts, starts[1:], strict=False):
        if (header := tuple(sheet.header)) not in roles:
            roles[header] = {
                t[0]: f"@@{r}" for r, t in scheme.places(header).items() if len(t) == 1
            }
        person, parts = about_name(sheet.name)
        given: list[Any] = [*zip(header, sheet.columns, strict=True), *parts.items()]
        seen: set[str] = set()
        for number, (name, cells) in enumerate([*given, (FILE, sheet.name), (BY_FILE, person)]):
            if not name and not any(cells):
                continue
            if not name or folded(name) in seen:
                name = f"{name} (column {number + 1})".strip()
            seen.add(folded(name))
            title = titles.setdefault(folded(name), name)
            title = (
                titles.setdefault(roles[header][name], title) if name in roles[header] else title
            )
            if title not in columns:
                columns[title] = np.full(starts[-1], "", object)
            columns[title][start:end] = cells
        if "@@participant" in titles and "@@participant" not in roles[header].values():
            columns[titles["@@participant"]][start:end] = person
    origins = np.column_stack(
        [
            np.repeat(np.arange(len(sheets)), np.diff(starts)),
            np.concatenate([s.rows for s in sheets]),
        ]
    )
    table = Table(
        sheets, columns | {RESTARTS: np.full(starts[-1], "1", object)}, origins, scheme, remarks
    )
    _place(table)
    return table


def _place(table: Table) -> None:
    """Find the layout and the roles' columns. A session or run in a file's name is one too."""
    scheme, header = table.scheme, list(table.columns)
    table.places, table.layout = scheme.places(header), PLAIN
    for layout in (each for each in scheme.layouts if each.suits(header)):
        found = {role: set(table.held(role)) for role in layout.codes} if layout.by_codes else {}
        signed = any(isinstance(c, float) and c < 0 for held in found.values() for c in held)
        if not layout.by_codes or (signed and all(found[r] <= {*layout.codes[r]} for r in found)):
            table.layout = layout
            break
    if "side" in table and "choice" not in scheme.columns:
        table.places.pop("choice", None)
    taken = {title for titles in table.places.values() for title in titles}
    for role, part in ("session", "@session"), ("block", "@run"):
        if part in table.columns and part not in taken and scheme.columns.get(role) != "":
            inner = table.places.get(role, [])
            within = (
                inner
                and pd.Series(table.text(role)).groupby(table.origins[:, 0]).nunique().max() > 1
            )
            across = inner and pd.Series(table.text(role)).nunique() > 1
            table.places[role] = [part, *inner] if within else inner if across else [part]


def _chosen(table: Table, where: Mapping[str, Any]) -> Table:
    kept = np.ones(len(table), bool)
    for key, values in where.items():
        title = table.column(key.removesuffix("!"), "to choose rows by")
        cells = (
            table.text("participant")
            if table.places.get(folded(key[:-1]), [])[1:]
            else table.columns[title]
        )
        held, whole = set(map(code_of, pd.unique(cells))), code_of(values)
        several = isinstance(values, str) and whole not in held
        wanted = set(codes_of(values.split(",") if several else values))
        if absent := [code for code in wanted - held if code != BLANK]:
            raise unknown(
                f"value of {key!r}:", listed(absent[:1]), sorted(listed([c]) for c in held)
            )
        wanted |= BLANKS if BLANK in wanted else set()
        kept &= each_cell(cells, lambda cell: code_of(cell) in wanted, bool) != key.endswith("!")  # noqa: B023
        table.settled.add(title)
        _check_saved(table, title)
    if not kept.all():
        names = ", ".join(where).replace("!", "")
        table.remarks.add(f"Rows left out by their {names}: {(~kept).sum():,}.")
    return table.take(kept) if where else table


def _joined(table: Table, name: str) -> Table:
    """One row for each trial. Every column is also there for each stage, as `choice.1`."""
    title = table.column(name, "to join rows by")
    if (blank := is_blank(table.columns[title])).any():
        drop = option("where", f"{title}!", BLANK)
        raise Error(
            f"{table.cell(title, blank)} is blank. Fill it in, or drop such rows with {drop}"
        )
    stage, labels = pd.factorize(each_cell(table.columns[title], lambda c: listed([code_of(c)])))
    if len(labels) > _MOST_STAGES:
        raise Error(f"{title!r} has {len(labels):,} values; a trial may have {_MOST_STAGES} rows.")
    roles = [role for role in ("participant", "session", "block", "trial") if role in table]
    keys = {role: each_cell(table.text(role), code_of) for role in roles}
    keys["person"] = table.text("participant") if "participant" in table else table.columns[BY_FILE]
    trial = pd.DataFrame(keys).groupby(list(keys), sort=False).ngroup().to_numpy()
    if "trial" not in table or pd.DataFrame({"t": trial, "s": stage}).duplicated().any():
        # The rows' order must tell: a trial ends where its stages stop advancing.
        numbers = as_numbers(labels)
        rank = stage if np.isnan(numbers).any() else numbers[stage]
        trial = np.cumsum([True, *((np.diff(rank) <= 0) | (np.diff(trial) != 0))]) - 1
    first, columns = np.unique(trial, return_index=True)[1], {}
    for each, cells in table.columns.items():
        wide = np.full((len(first), len(labels)), "", object)
        wide[trial, stage] = np.where(is_blank(cells), "", cells)
        one = wide[np.arange(len(wide)), (wide != "").argmax(axis=1)]
        codes = each_cell(wide.ravel(), code_of).reshape(wide.shape)
        agree = ((wide == "") | (codes == each_cell(one, code_of)[:, None])).all()
        if (
            agree
            or each.startswith("@")
            or [each] in (table.places.get(r) for r in ("onset", "date"))
        ):
            columns[each] = one
        if each != title and not each.startswith("@"):
            staged = {f"{each}.{label}": wide[:, n] for n, label in enumerate(labels)}
            columns |= staged
            table.settled |= staged.keys() if agree else set()
    table.remarks.add(f"Each trial's rows were joined, by {title}: {', '.join(labels)}.")
    return replace(table, columns=columns, origins=table.origins[first])


def _check_saved(table: Table, title: str) -> None:
    for at, sheet in enumerate(table.sheets):
        place = sheet.header.index(title) if title in sheet.header else -1
        if place in sheet.unsaved:
            unsaved = (table.origins[:, 0] == at) & np.isin(
                table.origins[:, 1], sheet.unsaved[place]
            )
            if unsaved.any():
                raise Error(
                    f"{table.cell(title, unsaved)} is a formula whose value was not saved. Open "
                    "the workbook in a spreadsheet program, and save it."
                )


def _check_columns(table: Table) -> None:
    """Refuse a table in which the roles' columns cannot be told for sure."""
    scheme = table.scheme
    if table.layout.task and not scheme.columns.keys() & {"choice", "side", "outcome"}:
        raise Error(
            f"{table.source(0)} has {table.layout.name} layout, in which choices and outcomes "
            f"mean something else. Use --task {table.layout.task} or, if it is not that, say "
            "--column choice=choice"
        )
    asked = [role for role in scheme.roles if scheme.columns.get(role, role in scheme.codes)]
    for role in [*asked, *scheme.lacking(table.places)]:
        if role not in table:
            raise table.no_column(role)
    for name in {*scheme.codes, *scheme.missing} - {*scheme.roles, ""}:
        table.column(name, "to have codes")
    for at, first in zip(*np.unique(table.origins[:, 0], return_index=True), strict=True):
        header = table.sheets[at].header
        if len(table.sheets) > 1 and not scheme.join:
            for role in scheme.lacking(scheme.places([*header, *scheme.derive])):
                raise table.no_column(role, first)
        names = [*map(folded, header)]
        for title in (title for titles in table.places.values() for title in titles):
            if names.count(folded(title)) > 1:
                raise Error(f"{table.source(first)} has two columns called {title!r}. Rename one.")
    for role, titles in table.places.items():
        for title in titles:
            _check_saved(table, title)
        if scheme.roles[role].response and (
            both := {*table.missing(role)} & {*(table.codes(role) or ())}
        ):
            raise Error(
                f"In {table.source(0)}, {listed([*both])} would mean both a missed trial and a "
                f"{role}. Declare the other codes too: "
                f"{option('codes', role, listed(table.held(role)[:20]))}"
            )
