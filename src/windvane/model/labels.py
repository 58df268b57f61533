"""Turning tables written with labels into arrays."""

import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from windvane._jit import Floats
from windvane._settings import FINITE, FRACTION
from windvane.errors import Error, ModelWarning, match, shown
from windvane.model.axis import Axis
from windvane.model.entries import all_keys
from windvane.model.forms import Distribution, Preferences

ACTION = "action"


def arrays_from_labels(
    states: Any, outcomes: Any, actions: Any, A: Any, B: Any, C: Any, D: Any, follows: Any
) -> dict[str, Any]:
    """The arguments of `Model` for the arguments of `Model.from_labels`."""
    factors, modalities = _axes(states, "states"), _axes(outcomes, "outcomes")
    if ACTION in factors:
        raise Error(f"A factor cannot be called {ACTION!r}: B uses that word. Rename it.")
    actions, B, D = (by_name(x, n, factors) for n, x in (("actions", actions), ("B", B), ("D", D)))
    A, C = by_name(A, "A", modalities), by_name(C, "C", modalities)
    if missing := [name for name in modalities if name not in A]:
        raise Error(f"A does not say how {missing[0]!r} comes about. Give it an entry.")
    follows = _leaders(by_name(follows, "follows", factors), B, actions)
    actions |= {name: actions[leader] for name, leader in follows.items()}
    for name in [name for name in actions if name not in B and name not in follows.values()]:
        warnings.warn(
            f"The actions of {name!r} do nothing, as B has no entry for it.", ModelWarning, 3
        )
    likelihoods = [_table(f"A.{name}", axis, A[name], factors) for name, axis in modalities.items()]
    transitions = [
        _table(
            f"B.{name}",
            axis,
            B.get(name, []),
            {**factors, ACTION: Axis.labelled(ACTION, actions.get(name, ["0"]))},
        )
        for name, axis in factors.items()
    ]
    return {
        "A": [array for array, _ in likelihoods],
        "B": [array for array, _ in transitions],
        "C": [labelled_preferences(axis, C.get(name, {})) for name, axis in modalities.items()],
        "D": [
            labelled_distribution(axis, D[name], f"D.{name}") if name in D else None
            for name, axis in factors.items()
        ],
        "A_dependencies": [parents for _, parents in likelihoods],
        "B_dependencies": [parents[:-1] for _, parents in transitions],
        "states": {name: axis.labels for name, axis in factors.items()},
        "outcomes": {name: axis.labels for name, axis in modalities.items()},
        "actions": actions,
        "follows": follows or None,
    }


def _leaders(follows: dict[str, Any], B: dict[str, Any], actions: dict[str, Any]) -> dict[str, str]:
    """Whose action each factor gets that has none, but whose B reads one."""
    for name in follows.keys() & actions.keys():
        raise Error(f"{name!r} has actions, and also follows another's. Remove one of the two.")
    leaders = {name: match("factor with actions:", to, actions) for name, to in follows.items()}
    for name, given in B.items():
        if name in actions or name in leaders or not _reads_action(given):
            continue
        if not actions:
            raise Error(f"B.{name} follows the action, but `actions` lists none for {name!r}.")
        if len(actions) > 1:
            raise Error(
                f"B.{name} reads `action`, but {name!r} has none and several factors do. Say "
                f'whose it is, as in follows={{"{name}": "{next(iter(actions))}"}}.'
            )
        leaders[name] = next(iter(actions))
    return leaders


def _reads_action(given: Any) -> bool:
    if callable(given):
        names = list(inspect.signature(given).parameters)
    elif isinstance(given, list | tuple):
        parts = [part for rule in given if isinstance(rule, Mapping) for part in rule.items()]
        whens = [when for key, when in parts if str(key).strip().lower() == "when"]
        names = [name for when in whens if isinstance(when, Mapping) for name in when]
    else:
        names = [given]
    return ACTION in [str(name).strip().lower() for name in names]


def by_name(given: object, what: str, valid: Collection[str]) -> dict[str, Any]:
    """A mapping whose keys are spelt as in `valid`."""
    if not isinstance(given, Mapping):
        raise Error(f"{what} must map names to values, not be {shown(given)}.")
    return {match(f"name in {what}:", key, valid): value for key, value in given.items()}


def _axes(labels: Any, what: str) -> dict[str, Axis]:
    if not isinstance(labels, Mapping) or not labels:
        raise Error(f"{what} must map at least one name to its labels, not be {shown(labels)}.")
    return {str(name): Axis.labelled(name, given) for name, given in labels.items()}


def labelled_distribution(axis: Axis, given: Distribution, name: str) -> Floats:
    """The probabilities in one label, or in `{label: probability}`."""
    if isinstance(given, list | tuple | set | np.ndarray):
        raise Error(f"{name} needs a label or {{label: probability}}, not {shown(given)}.")
    column = np.zeros(len(axis))
    for label, probability in (given if isinstance(given, Mapping) else {str(given): 1}).items():
        column[axis.index(str(label), "label")] += FRACTION(f"{label!r} in {name}", probability)
    return column


def labelled_preferences(axis: Axis, given: Preferences) -> Floats:
    """A modality's C from `{outcome: log-preference}`. Outcomes that are left out have 0."""
    name = f"C.{axis.name}"
    rows = {
        axis.index(label, "outcome"): [
            FINITE(f"{label!r} in {name}", item)
            for item in (value if isinstance(value, list | tuple) and value else [value])
        ]
        for label, value in by_name(given, name, axis.labels).items()
    }
    times = {len(values) for values in rows.values()} - {1}
    if len(times) > 1:
        raise Error(f"The lists in {name} differ in length. Give one number per time in each.")
    preferences = np.zeros((len(axis), *times))
    for row, values in rows.items():
        preferences[row] = values if times else values[0]
    return preferences


def _table(name: str, axis: Axis, given: Any, inputs: dict[str, Axis]) -> tuple[Floats, list[str]]:
    """A conditional table, and the names on its axes after the first."""
    if isinstance(given, str):
        copied = match(f"name in {name}:", given, inputs)
        given = [{"when": {copied: label}, "then": label} for label in inputs[copied].labels]
    if callable(given):
        used = [
            match(f"argument of {name}:", p, inputs) for p in inspect.signature(given).parameters
        ]
    else:
        given = _rules(name, given, inputs)
        used = [factor for when, _ in given for factor in when]
    is_transition = ACTION in inputs
    parents = [p for p in inputs if p in used or (is_transition and p in (axis.name, ACTION))]
    shape = (len(axis), *(len(inputs[parent]) for parent in parents))
    all_keys(shape, name)
    table = np.zeros(shape)
    if is_transition:
        sizes = [len(axis), *(len(axis) if parent == axis.name else 1 for parent in parents)]
        table[...] = np.eye(len(axis)).reshape(sizes)
    if callable(given):
        _fill_from_function(table, name, axis, given, [inputs[p] for p in parents], used)
    else:
        for when, then in given:
            chosen = [when.get(parent, range(len(inputs[parent]))) for parent in parents]
            column = labelled_distribution(axis, then, name).reshape(-1, *[1] * len(parents))
            table[np.ix_(range(len(axis)), *chosen)] = column
    return table, parents


def _rules(
    name: str, given: Any, inputs: dict[str, Axis]
) -> list[tuple[dict[str, list[int]], Any]]:
    if not isinstance(given, Sequence):
        raise Error(f"{name} must be a function, a list of rules or a name, not {shown(given)}.")
    rules = []
    for written in given:
        rule = by_name(written, f"a rule of {name}", ["when", "then"])
        if "then" not in rule:
            raise Error(f"A rule of {name} has no 'then'. Say what happens.")
        when = {
            factor: [
                inputs[factor].index(str(label), "label")
                for label in (labels if isinstance(labels, list | tuple) and labels else [labels])
            ]
            for factor, labels in by_name(rule.get("when", {}), f"a rule of {name}", inputs).items()
        }
        rules.append((when, rule["then"]))
    return rules


def _fill_from_function(
    table: Floats,
    name: str,
    factor_axis: Axis,
    function: Callable[..., Any],
    parents: list[Axis],
    used: list[str],
) -> None:
    columns = table.reshape(len(factor_axis), math.prod(table.shape[1:]))
    for column, labels in enumerate(itertools.product(*(axis.labels for axis in parents))):
        situation = {axis.name: label for axis, label in zip(parents, labels, strict=True)}
        result = function(*(situation[argument] for argument in used))
        if result is not None:
            columns[:, column] = labelled_distribution(factor_axis, result, name)
