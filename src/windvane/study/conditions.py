"""Crossing a study's variants and swept values into conditions."""

import copy
import itertools
import json
import math
from dataclasses import dataclass
from typing import Any

from windvane._kinds import split_kind
from windvane.errors import Error, match, shown
from windvane.study.design import Design, NotApplicable, assign, flattened, table

MAX_CONDITIONS = 10_000
Labels = dict[str, Any]  # by column; None where the column does not apply


@dataclass(frozen=True)
class Level:
    """One value along an axis of the study, and the settings that it stands for."""

    label: Any
    changes: list[tuple[str, Any]]


@dataclass(frozen=True)
class Condition:
    """One combination of levels."""

    labels: Labels
    design: Design

    def __str__(self) -> str:
        return ", ".join(f"{k} = {v}" for k, v in self.labels.items() if v is not None)


def axes_of(variants: Any, sweep: Any) -> dict[str, list[Level]]:
    """The study's columns with their levels: named variants first, then swept settings."""
    axes = {}
    for column, named in table(variants, "[variants]").items():
        where = f"[variants.{column}]"
        axes[column] = [
            Level(label, list(flattened(table(changes, f"{label} in {where}"))))
            for label, changes in zip(
                _typed(list(table(named, where))), named.values(), strict=True
            )
        ]
    for name, values in flattened(table(sweep, "[sweep]")):
        if not isinstance(values, list):
            raise Error(f"In [sweep], {name} must be a list of values, not {shown(values)}.")
        if name in axes:
            raise Error(f"{name} is given twice among the variants and the sweep. Remove one.")
        axes[name] = [Level(x, [(name, v)]) for x, v in zip(_labels(values), values, strict=True)]
    for column, levels in axes.items():
        if not levels or len({level.label for level in levels}) < len(levels):
            raise Error(f"{column} needs at least one value, and none of them twice.")
    if (size := math.prod(map(len, axes.values()))) > MAX_CONDITIONS:
        raise Error(
            f"The study has {size:,} conditions; the limit is {MAX_CONDITIONS:,}. Split it."
        )
    return axes


def _typed(names: list[str]) -> list[Any]:
    """Variants' names, which TOML makes text, as whole numbers if they all are."""
    whole = all(name.isascii() and name.isdecimal() and len(name) < 10 for name in names)
    return [int(name) for name in names] if whole else list(names)


def _labels(values: list[Any]) -> list[Any]:
    """Swept values as a column of one type."""
    types = set(map(type, values))
    if types <= {int, float} and all(abs(v) < 2**53 or v == math.inf for v in values):
        return [float(value) for value in values] if float in types else values
    return values if types == {bool} else [_as_text(value) for value in values]


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        kind, options = split_kind(value, "value")
        return f"{kind}({', '.join(f'{k}={_as_text(v)}' for k, v in options.items())})"
    return (
        "/".join(value.split("\n")).strip("/ ")
        if isinstance(value, str)
        else json.dumps(value, default=str)
    )


def selection(given: Any, axes: dict[str, list[Level]], what: str) -> dict[str, list[Any]]:
    """`{column: labels}` from a table that gives one label, or several, for some columns."""
    chosen = {}
    for name, values in flattened(table(given, what)):
        column = match(f"column in {what}:", name, axes)
        labels = {str(level.label): level.label for level in axes[column]}
        chosen[column] = [
            value
            if value in labels.values()
            else labels[match(f"value of {column} in {what}:", _as_text(value), labels)]
            for value in (values if isinstance(values, list) else [values])
        ]
    return chosen


def cross(design: Design, axes: dict[str, list[Level]], exclude: Any) -> list[Condition]:
    """Every combination that is not excluded.

    A level that sets only options which a condition's rule or planner lacks leaves its column
    blank there, and the combinations that this makes equal count once.
    """
    blocks = exclude if isinstance(exclude, list) else [exclude]
    excluded = [selection(block, axes, "[[exclude]]") for block in blocks]
    conditions: dict[tuple[Any, ...], Condition] = {}
    refusals: dict[str, NotApplicable] = {}
    applied: set[str] = set()
    for levels in itertools.product(*axes.values()):
        changed, labels = copy.deepcopy(design), {}
        for column, level in zip(axes, levels, strict=True):
            labels[column] = None if level.changes else level.label
            for name, value in level.changes:
                try:
                    assign(changed, name, value)
                except NotApplicable as refusal:
                    refusals[name] = refusal
                else:
                    labels[column] = level.label
                    applied.add(name)
        if not any(all(labels[c] in values for c, values in block.items()) for block in excluded):
            _check_apart(dict(zip(axes, levels, strict=True)))
            conditions.setdefault(tuple(labels.values()), Condition(labels, changed))
    for name in refusals.keys() - applied:
        raise Error(f"{name} applies to no condition. {refusals[name]}")
    if not conditions:
        raise Error("[[exclude]] leaves no condition to run.")
    return list(conditions.values())


def _check_apart(levels: dict[str, Level]) -> None:
    """Refuse a column that undoes an earlier one, whose label would then be untrue."""
    for (first, one), (second, other) in itertools.combinations(levels.items(), 2):
        for (name, value), (later, new) in itertools.product(one.changes, other.changes):
            if f"{name}.".lower().startswith(f"{later}.".lower()) and value != new:
                raise Error(
                    f"{first} = {one.label} sets {name}, and then the column {second} replaces "
                    "it. Set it in one column only, or exclude those conditions."
                )


def baselines(conditions: list[Condition], baseline: Labels) -> list[int | None]:
    """For each condition, the one that is like it but for the baseline's values, if another is."""
    candidates: dict[tuple[str, ...], dict[tuple[Any, ...], int]] = {}
    for number, condition in enumerate(conditions):
        if baseline and all(
            condition.labels[column] == value for column, value in baseline.items()
        ):
            shared = {
                c: v for c, v in condition.labels.items() if v is not None and c not in baseline
            }
            candidates.setdefault(tuple(shared), {})[tuple(shared.values())] = number
    found: list[int | None] = []
    for number, condition in enumerate(conditions):
        matches = (
            by.get(tuple(condition.labels[c] for c in key)) for key, by in candidates.items()
        )
        like = next((other for other in matches if other is not None), None)
        found.append(None if like == number else like)
    return found
