"""One trial's struct, checked and completed by SPM's conventions."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import NON_NEGATIVE, POSITIVE, count
from windvane.errors import Error
from windvane.model.entries import is_sparse, numeric
from windvane.model.model import MAX_JOINT_ACTIONS

MAX_TIMES = 10_000
DEFAULTS = {"alpha": 512.0, "beta": 1.0, "eta": 1.0, "zeta": 3.0, "tau": 4.0, "erp": 4.0}
_REFUSED = {
    **dict.fromkeys(["MDP", "link", "linkD", "linkE"], "hierarchical models"),
    **dict.fromkeys(["demi", "DEM", "VOX"], "mixed models"),
    "n": "outcomes that other agents make",
    "N": "the tree search of spm_MDP_VB_XX (see planning.Sophisticated)",
    "c": "learned preferences, on which spm_MDP_VB_X itself fails",
    "omega": "a forgetting rate, which spm_MDP_VB_X lacks (see memory.Constant)",
}
_RESULTS = (*"FGHRPQXOvw", "wn", "dn", "xn", "vn", "un", "rt", "Fa", "Fb", "Fd", "Fe")
_LABELS = ("label", "Aname", "Bname", "Sname", "Uname")
KNOWN = frozenset([*"ABCDEabdeTUVsou", *DEFAULTS, *_REFUSED, *_RESULTS, *_LABELS, "chi"])


@dataclass(frozen=True, eq=False)
class Fields:
    """Indices count from 0, and -1 is to be drawn.

    Attributes:
        tables: A, B, C, D and E, and such of a, b, d and e as are given, each as a list. E may
            be missing too.
        policies: `[policy, move, factor]`.
        deep: Whether they came from V.
        given: s, o and u, as `[factor or modality, time or move]`.
    """

    tables: dict[str, list[Any]]
    policies: Any
    deep: bool
    times: int
    options: dict[str, float]
    given: dict[str, Any]


def present(struct: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that hold something. In a struct array, those that one element lacks are empty."""
    return {
        name: value
        for name, value in struct.items()
        if value is not None and (len(value) if isinstance(value, list) else np.size(value))
    }


def fields_of(struct: Mapping[str, Any]) -> Fields:
    """Check a struct whose indices count from 1."""
    for name, what in _REFUSED.items():
        if name in struct and (name != "n" or np.any(struct[name])):
            raise Error(f"The field {name} is for {what}. That is not supported: remove it.")
    if "O" in struct and "o" not in struct:
        raise Error("The field O is for outcomes that are distributions. Give indices in o.")
    tables = _likelihoods_and_transitions(struct)
    states, outcomes = ([len(array) for array in tables[kind]] for kind in "BA")
    policies, deep = _policies(struct, [array.shape[2] for array in tables["B"]])
    if not deep and "T" not in struct:
        raise Error("The struct has neither V nor T. Say in T how many times a trial has.")
    times = policies.shape[1] + 1 if deep else _scalar(struct, "T")
    times = count(2, MAX_TIMES)("T", int(times) if float(times).is_integer() else times)
    tables["C"] = _preferences(struct, outcomes, times)
    tables["D"] = [np.ones(size) for size in states]
    for name in "DdEe":
        if name in struct:
            tables[name] = _vectors(struct, name, states if name in "Dd" else [len(policies)])
    options = {n: _scalar(struct, n) if n in struct else value for n, value in DEFAULTS.items()}
    for name, value in options.items():
        (NON_NEGATIVE if name in ("alpha", "eta") else POSITIVE)(name, min(value, 1e100))
    given = {
        "s": _indices(struct, "s", states, times),
        "o": _indices(struct, "o", outcomes, times),
        "u": _indices(struct, "u", [array.shape[2] for array in tables["B"]], times - 1),
    }
    return Fields(tables, policies, deep, times, options, given)


def _array(value: Any, name: str, signed: bool = False) -> Any:
    array = numeric(value.toarray() if is_sparse(value) else value, name)
    if not array.size:
        raise Error(f"{name} is empty. Fill it in; zeros in C mean no preference.")
    if not np.isfinite(array).all() or not (signed or array.min() >= 0):
        raise Error(f"{name} must hold numbers that are finite{'' if signed else ', from 0 up'}.")
    return array


def _cells(struct: Mapping[str, Any], name: str, number: int | None = None) -> dict[str, Any]:
    """A cell's arrays by MATLAB's names for them. A lone array stands for a cell of one."""
    in_cell = isinstance(struct[name], list | tuple) and name not in "Ee"
    cell = struct[name] if in_cell else [struct[name]]
    if number is not None and len(cell) != number:
        each = "modality" if name in "aC" else "factor"
        raise Error(f"{name} has {len(cell)} arrays, but needs one per {each}: {number}.")
    places = [name if name in "Ee" else f"{name}{{{i + 1}}}" for i in range(len(cell))]
    return {at: _array(value, at, name == "C") for at, value in zip(places, cell, strict=True)}


def _size(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _restored(array: Any, name: str, shape: tuple[int, ...], why: str) -> Any:
    """The array with the trailing axes of length 1 that MATLAB drops."""
    axes = max(array.ndim, len(shape))
    if array.shape + (1,) * (axes - array.ndim) != shape + (1,) * (axes - len(shape)):
        raise Error(f"{name} is {_size(array.shape)}, but must be {_size(shape)}: {why}.")
    return array.reshape(shape)


def _check_not_stacked(array: Any, name: str) -> None:
    if np.ndim(array) > 3:
        raise Error(
            f"{name} is one {_size(np.shape(array))} array, but must be a cell with an array for "
            "each factor. SciPy's savemat stacks a list: give it an array of dtype object."
        )


def _likelihoods_and_transitions(struct: Mapping[str, Any]) -> dict[str, list[Any]]:
    tables: dict[str, list[Any]] = {}
    shapes: list[tuple[int, ...]]
    for kind in "BA":
        if not (names := [name for name in (kind, kind.lower()) if name in struct]):
            raise Error(f"The struct has no field {kind}, nor counts {kind.lower()} in its place.")
        if not isinstance(struct[names[0]], list | tuple) and kind == "B":
            _check_not_stacked(struct[names[0]], names[0])
        first = [np.atleast_1d(array) for array in _cells(struct, names[0]).values()]
        if kind == "B":
            shapes = [(len(b), len(b), (*b.shape, 1, 1)[2]) for b in first]
            why = "next states, then previous states, then actions"
        else:
            shapes = [(len(a), *map(len, tables["B"])) for a in first]
            why = "outcomes, then the states of each factor of B"
        for name in names:
            arrays = zip(_cells(struct, name, len(shapes)).items(), shapes, strict=True)
            tables[name] = [_restored(array, at, shape, why) for (at, array), shape in arrays]
        tables.setdefault(kind, tables[names[0]])
    return tables


def _vectors(struct: Mapping[str, Any], name: str, sizes: list[int]) -> list[Any]:
    why = f"one entry per {'policy' if name in 'Ee' else 'state'}"
    arrays = zip(_cells(struct, name, len(sizes)).items(), sizes, strict=True)
    return [_restored(array.squeeze(), at, (size,), why) for (at, array), size in arrays]


def _preferences(struct: Mapping[str, Any], outcomes: list[int], times: int) -> list[Any]:
    if "C" not in struct:
        return [np.zeros((size, times)) for size in outcomes]
    preferences = []
    for (at, array), size in zip(_cells(struct, "C", len(outcomes)).items(), outcomes, strict=True):
        if array.squeeze().shape == (size,) or array.size == size == 1:
            array = np.tile(array.reshape(-1, 1), times)
        used = array[:, :times] if array.ndim == 2 else array
        preferences.append(_restored(used, at, (size, times), "outcomes by times, or one column"))
    return preferences


def _scalar(struct: Mapping[str, Any], name: str) -> float:
    if (array := numeric(struct[name], name)).size != 1:
        raise Error(f"{name} must be one number, not {_size(array.shape)}.")
    return float(array.item())


def _from_one(array: Any, name: str, sizes: Any, least: int) -> Any:
    """Indices from 0, given indices from 1 that `sizes` bounds."""
    wrong = (array != array.round()) | (array < least) | (array > sizes)
    if wrong.any():
        most = np.broadcast_to(sizes, array.shape)[wrong][0]
        raise Error(f"{name} holds {array[wrong][0]:g} where an index from 1 to {most} belongs.")
    return array.astype(np.int64) - 1


def _policies(struct: Mapping[str, Any], actions: list[int]) -> tuple[Any, bool]:
    factors = len(actions)
    if "U" in struct:
        listed = _array(struct["U"], "U")
        if factors == 1 and listed.squeeze().ndim <= 1:
            listed = listed.reshape(-1, 1)
        listed = listed[0] if listed.ndim == 3 and len(listed) == 1 else np.atleast_2d(listed)
        listed = _restored(listed, "U", (len(listed), factors), "policies by factors")
        return _from_one(listed, "U", actions, 1)[:, None], False
    if "V" in struct:
        listed = np.atleast_2d(_array(struct["V"], "V"))
        shape = (*listed.shape[:2], factors)
        listed = _restored(listed, "V", shape, "moves by policies by factors")
        return _from_one(listed, "V", actions, 1).transpose(1, 0, 2), True
    if math.prod(actions) > MAX_JOINT_ACTIONS:
        raise Error(f"B allows over {MAX_JOINT_ACTIONS:,} joint actions, which is the limit.")
    every = itertools.product(*map(range, reversed(actions)))  # SPM counts factor 1 fastest
    return np.array(list(every))[:, None, ::-1], False


def _indices(struct: Mapping[str, Any], name: str, sizes: list[int], columns: int) -> Any:
    """As in SPM, a vector fills the table column by column: it can give the first states alone."""
    table = np.zeros(len(sizes) * columns)
    if name in struct:
        given = _array(struct[name], name)
        if given.size > table.size or (given.squeeze().ndim > 1 and len(given) != len(sizes)):
            each = "modality" if name == "o" else "factor"
            raise Error(
                f"{name} is {_size(given.shape)}, but needs a row per {each} ({len(sizes)}) and at "
                f"most {columns} columns."
            )
        table[: given.size] = given.ravel(order="F")
    return _from_one(table.reshape(columns, -1), name, sizes, 0).T
