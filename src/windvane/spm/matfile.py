"""MATLAB's files as plain values, with every axis kept.

A number is an array with at least two axes, text a `str`, a cell a `Cell`, and a struct array a
`Structs`. Anything else is None. Nothing in a file is run.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from windvane._files import check_readable
from windvane.errors import Error, shown
from windvane.model.entries import MAX_ENTRIES, is_sparse

MAX_BYTES = 2**30
MAX_DEPTH = 24  # of structs and cells, one inside another


class Cell(list[Any]):
    """A cell array, column by column."""

    def __init__(self, items: Iterable[Any] = (), shape: tuple[int, ...] | None = None) -> None:
        super().__init__(items)
        self.shape = (1, len(self)) if shape is None else shape


@dataclass(frozen=True)
class Structs:
    """A struct array, in MATLAB's order."""

    shape: tuple[int, ...]
    items: list[dict[str, Any]]


def read_variables(path: Path) -> dict[str, Any]:
    """The variables of a file of any version."""
    import h5py
    from scipy.io import loadmat

    check_readable(path, MAX_BYTES)
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                return _members(file, ())
        found = loadmat(path, appendmat=False)
        return {name: _from_v7(v, 0) for name, v in found.items() if not name.startswith("__")}
    except Error:
        raise
    except Exception as failure:  # both libraries pass on whatever their parsers raise
        raise Error(
            f"{path} is cut short, or is not a MATLAB file ({shown(str(failure))}). Save it again "
            "with save(name, 'MDP', '-v7')."
        ) from None


def _check_size(shape: Any) -> None:
    if math.prod(map(int, shape)) > MAX_ENTRIES:
        raise Error(f"An array has shape {tuple(shape)}; the limit is {MAX_ENTRIES:,} entries.")


def _from_v7(value: Any, depth: int) -> Any:
    if is_sparse(value):
        _check_size(value.shape)
        value.check_format()
        return value.toarray()
    if type(value) is not np.ndarray or depth > MAX_DEPTH:
        return None
    items = value.ravel(order="F")
    if names := value.dtype.names:
        return Structs(value.shape, [{n: _from_v7(i[n], depth + 1) for n in names} for i in items])
    if value.dtype == object:
        return Cell((_from_v7(item, depth + 1) for item in items), value.shape)
    return " ".join(items) if value.dtype.kind == "U" else value


def _members(group: Any, within: tuple[Any, ...]) -> dict[str, Any]:
    return {name: _from_hdf5(node, within) for name, node in _nodes(group).items()}


def _nodes(group: Any) -> dict[str, Any]:
    """A group's own members. Links could lead to other files, so they are not followed."""
    import h5py

    members = (n for n in group if isinstance(group.get(n, getlink=True), h5py.HardLink))
    return {name: group[name] for name in members if not name.startswith("#")}


def _numbers(node: Any) -> Any:
    """A dataset with its axes in MATLAB's order, which is the reverse of HDF5's."""
    _check_size(node.shape)
    if node.external or node.is_virtual:
        raise Error(f"{node.name} is stored in another file, which is not read.")
    return np.asarray(node[()]).T


def _from_hdf5(node: Any, within: tuple[Any, ...]) -> Any:
    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if len(within) > MAX_DEPTH or node.id in within:
        return None
    within = (*within, node.id)
    if node.attrs.get("MATLAB_empty"):
        return np.zeros((0, 0))
    if "MATLAB_sparse" in node.attrs:
        return _sparse(node)
    if hasattr(node, "keys"):
        return _structs(node, within) if kind == "struct" else None
    if kind == "cell":
        return Cell(_referred(node, within), node.shape[::-1])
    array = _numbers(node)
    return array.astype("<u2").tobytes().decode("utf-16-le") if kind == "char" else array


def _referred(node: Any, within: tuple[Any, ...]) -> list[Any]:
    return [_from_hdf5(node.file[place], within) for place in _numbers(node).ravel(order="F")]


def _structs(group: Any, within: tuple[Any, ...]) -> Structs:
    """In an array of structs, each field is an array of references with no class of its own."""
    fields = _nodes(group)
    if not fields or any("MATLAB_class" in node.attrs for node in fields.values()):
        return Structs((1, 1), [_members(group, within)])
    columns = [_referred(node, within) for node in fields.values()]
    items = [dict(zip(fields, values, strict=True)) for values in zip(*columns, strict=True)]
    return Structs(next(iter(fields.values())).shape[::-1], items)


def _sparse(group: Any) -> Any:
    from scipy.sparse import csc_array

    parts = {name: _numbers(node).ravel() for name, node in _nodes(group).items()}
    shape = (int(group.attrs["MATLAB_sparse"]), len(parts["jc"]) - 1)
    _check_size(shape)
    if "data" not in parts:
        return np.zeros(shape)
    return _from_v7(csc_array((parts["data"], parts["ir"], parts["jc"]), shape), 0)
