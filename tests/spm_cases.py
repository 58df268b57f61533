"""SPM's reference cases as structs, and structs as files of either version."""

import contextlib
import gzip
import json
import warnings
from pathlib import Path

import h5py
import numpy as np
from numpy.testing import assert_allclose
from oracles import reference
from scipy import io, sparse

from windvane.spm.matfile import Cell, Structs, read_variables

STRUCTS = Path(__file__).parent / "reference/spm_structs"
RAGGED = (*"XQOCDabcd", "xn", "vn")
CASES = [
    "tmaze_d_learning", "bandit_hint_a_learning", "grid3x3_b_learning", "one_step_U",
    "edge_zero_d_counts", "habit_e_learning", "random_dense_2x2",
]  # fmt: skip


def structs_of(name):
    case = reference(f"spm/{name}")
    fields = {
        key: [np.array(a, float) for a in value] if key in "ABCDabd" else np.array(value, float)
        for key, value in case["model"].items()
    }
    fields |= {key: fields[key] + 1 for key in "UV" if key in fields}
    given = {"s": "states", "o": "outcomes", "u": "actions"}
    return [
        fields | {short: np.array(trial[long]) + 1.0 for short, long in given.items()}
        for trial in case["trials"]
    ]


def assert_matches(solved, name):
    assert_same(solved, reference(f"spm/{name}")["trials"])


def assert_same(solved, trials):
    for ours, theirs in zip(solved, trials, strict=True):
        assert_same(ours.get("lower", []), theirs.get("lower", []))
        for key in theirs.keys() - {"lower"}:
            pairs = [(ours[key], theirs[key])]
            for array, wanted in zip(*pairs[0], strict=True) if key in RAGGED else pairs:
                assert np.shape(array) == np.shape(wanted), key
                assert_allclose(array, wanted, atol=1e-8, rtol=0, err_msg=key)


def solution(name):
    """What SPM made of a file in STRUCTS."""
    return json.loads(gzip.decompress((STRUCTS / f"{name}.json.gz").read_bytes()))


def structs_in(name):
    """A file in STRUCTS as dictionaries, which `save_v7` and `save_v73` take as a tuple."""

    def plain(value):
        if isinstance(value, Structs):
            return tuple({key: plain(v) for key, v in item.items()} for item in value.items)
        return Cell(map(plain, value), value.shape) if isinstance(value, Cell) else value

    return plain(read_variables(STRUCTS / f"{name}.mat")["MDP"])


@contextlib.contextmanager
def notices():
    """The texts of the warnings given inside."""
    texts = []
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_, **__: texts.append(str(message))
        yield texts


def as_matlab_has_it(array):
    """At least two axes, and no more of length 1 at the end."""
    array = np.asarray(array)
    while array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    return array.reshape(-1, 1) if array.ndim < 2 else array


def save_v7(path, **variables):
    def convert(value):
        if isinstance(value, dict):
            value = (value,)
        if isinstance(value, tuple):
            structs = np.empty((1, len(value)), [(name, object) for name in value[0]])
            structs[0] = [tuple(map(convert, struct.values())) for struct in value]
            return structs
        if isinstance(value, list):
            cell = np.empty((1, len(value)), object)
            for i, item in enumerate(value):
                cell[0, i] = convert(item)
            return cell.reshape(getattr(value, "shape", (1, -1)), order="F")
        return (
            value if isinstance(value, str) or sparse.issparse(value) else as_matlab_has_it(value)
        )

    io.savemat(path, {name: convert(v) for name, v in variables.items()}, do_compression=True)
    return path


def save_v73(path, **variables):
    """A tuple is a struct array, and a list a cell."""

    def refer(values):
        store = file.require_group("#refs#")
        made = [write(store, f"{len(store)}", value).ref for value in values]
        return np.array(made, h5py.ref_dtype)[:, None]

    def write(parent, name, value):
        if isinstance(value, dict | tuple):
            node, kind = parent.create_group(name), "struct"
            for field in value[0] if isinstance(value, tuple) else ():
                node[field] = refer([struct[field] for struct in value])
            for field in value if isinstance(value, dict) else ():
                write(node, field, value[field])
        elif isinstance(value, list):
            shape = getattr(value, "shape", (1, len(value)))[::-1]
            node, kind = parent.create_dataset(name, shape, h5py.ref_dtype), "cell"
            node[...] = refer(value).reshape(shape)
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
            node, kind = parent.create_dataset(name, data=codes), "char"
        elif sparse.issparse(value):
            node, kind = parent.create_group(name), "double"
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node["data"], node["ir"] = value.data, value.indices.astype(np.uint64)
            node["jc"] = value.indptr.astype(np.uint64)
        elif not np.size(value):
            node, kind = parent.create_dataset(name, data=np.zeros(2, np.uint64)), "double"
            node.attrs["MATLAB_empty"] = np.uint8(1)
        else:
            array = as_matlab_has_it(value).T
            kind = "logical" if array.dtype == bool else "double"
            node = parent.create_dataset(
                name, data=array.astype("u1" if kind == "logical" else "f8")
            )
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    return path
