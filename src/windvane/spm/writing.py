"""Solved structs with the fields and shapes that SPM's own functions expect."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane.model.entries import is_sparse
from windvane.spm.arrays import checked
from windvane.spm.fields import KNOWN
from windvane.spm.levels import Level
from windvane.spm.matfile import Cell, Structs

_ROWS = ("H", "w", "Fa", "Fb", "Fc", "Fd")
_RECORD = {"s": "states", "o": "outcomes", "u": "actions"}


def solved_structs(levels: Sequence[Level], solved: Sequence[Mapping[str, Any]]) -> Any:
    """The struct array for SciPy's `savemat`."""
    return _for_matlab(_row([_solved(*pair) for pair in zip(levels, solved, strict=True)]))


def _row(structs: list[dict[str, Any]]) -> Structs:
    return Structs((1, len(structs)), structs)


def _unsolved(level: Level) -> dict[str, Any]:
    fields, labels, given = level.fields, level.labels, level.struct
    struct = {n: value for n, value in given.items() if n not in KNOWN or n in ("Sname", "Uname")}
    struct |= {n: arrays[0] if n[0] in "Ee" else arrays for n, arrays in fields.tables.items()}
    struct |= {**fields.options, "T": fields.times, "V": fields.policies.transpose(1, 0, 2) + 1}
    struct |= {} if fields.deep else {"U": fields.policies[:, 0] + 1}
    struct |= {name: checked(given[name], name) for name in _RECORD if name in given}
    struct |= {"O": fields.soft, "o": np.zeros(0)} if fields.soft else {}
    struct |= {"factor": np.array([fields.watched]) + 1} if fields.watched else {}
    struct["Aname"], struct["Bname"] = list(labels["outcomes"]), list(labels["states"])
    label = {
        "factor": list(labels["states"]),
        "modality": list(labels["outcomes"]),
        "name": list(labels["states"].values()),
        "outcome": list(labels["outcomes"].values()),
        "action": list(labels["actions"].values()),
    }
    struct["label"] = _row([label])
    if level.lower:
        struct["MDP"] = _row([_unsolved(each) for each in level.lower])
        below, columns = level.lower[0].fields.tables, len(fields.tables["A"])
        for name, rows in ("link", len(below["B"])), ("linkC", len(below["A"])), ("linkE", 1):
            if links := level.links[name]:
                matrices = [links.get((i, g)) for g in range(columns) for i in range(rows)]
                struct[name] = Cell(matrices, (rows, columns))
    return struct


def _solved(level: Level, trial: Mapping[str, Any]) -> dict[str, Any]:
    struct = _unsolved(level)
    struct |= {n: value for n, value in trial.items() if n not in ("lower", *_RECORD.values())}
    struct |= {name: trial[name][None] for name in _ROWS if name in trial}
    struct |= {short: trial[long] + 1 if long in trial else None for short, long in _RECORD.items()}
    shape = (len(trial["O"]), trial["T"])
    struct["O"] = Cell([each[:, t] for t in range(shape[1]) for each in trial["O"]], shape)
    struct["n"] = np.zeros(shape)
    if "xn" in trial:
        struct["rt"] = np.array([getattr(trial, "seconds", None) or np.zeros(trial["T"])])
    if "lower" in trial:
        linked = {"factor": np.unique([f for f, _ in level.links["link"]])[None] + 1}
        lower = [_solved(level.below(t), each) | linked for t, each in enumerate(trial["lower"])]
        struct["mdp"] = _row(lower)
    return struct


def _for_matlab(value: Any) -> Any:
    """Numbers become doubles with MATLAB's axes: at least two, and no more of length 1."""
    if isinstance(value, Mapping):
        value = _row([dict(value)])
    if isinstance(value, Structs):
        names = list(dict.fromkeys(str(name) for struct in value.items for name in struct))
        structs = np.empty(len(value.items), [(name, object) for name in names])
        for i, struct in enumerate(value.items):
            structs[i] = tuple(_for_matlab(struct.get(name)) for name in names)
        return structs.reshape(value.shape, order="F") if names else np.zeros((0, 0))
    if isinstance(value, list | tuple):
        cell = np.empty(len(value), object)
        for i, item in enumerate(value):
            cell[i] = _for_matlab(item)
        return cell.reshape(getattr(value, "shape", (1, -1)), order="F")
    if isinstance(value, str) or is_sparse(value):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.shape == (0,):
        return np.zeros((0, 0))
    while array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    return (array.reshape(-1, 1) if array.ndim < 2 else array).astype(float)
