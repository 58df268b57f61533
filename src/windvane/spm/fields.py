"""One trial's struct, checked and completed by SPM's conventions."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._settings import FINITE, NON_NEGATIVE, POSITIVE, count
from windvane.errors import Error
from windvane.model.model import MAX_JOINT_ACTIONS
from windvane.spm.arrays import cells, checked, from_one, restored, scalar, size_of

MAX_TIMES = 10_000
DEFAULTS = {
    "alpha": 512.0, "beta": 1.0, "eta": 1.0, "zeta": 3.0, "tau": 4.0, "erp": 4.0, "chi": 1 / 64,
}  # fmt: skip
_RANGES = {"alpha": NON_NEGATIVE, "eta": NON_NEGATIVE, "chi": FINITE, "omega": FINITE}
COUNTS = "abcde"
FLOORS = tuple(f"{name}_0" for name in COUNTS)
_REFUSED = {
    "linkD": "the hierarchies of later versions of SPM",
    **dict.fromkeys(["demi", "DEM", "VOX"], "mixed models"),
    "n": "outcomes that other agents make",
    "m": "states that other agents make",
}
_LATER = ("id", "ID", "GA", "GB", "GD", "GE", "GU", "GV", "h", "k")  # read by spm_MDP_VB_XXX alone
FOR_LATER_SOLVER = (
    "so the struct is for spm_MDP_VB_XXX. That solver reads U, C, E and eta differently, and "
    "windvane does not imitate it. Rewrite the struct for spm_MDP_VB_X: list the joint actions in "
    "the rows of U, from 1, and give C as log-preferences."
)
RESULTS = (*"FGHRPQXOvw", "wn", "dn", "xn", "vn", "un", "rt", *(f"F{name}" for name in COUNTS))
_LABELS = ("label", "Aname", "Bname", "Sname", "Uname")
_LEVELS = ("MDP", "mdp", "link", "linkC", "linkE", "factor")
KNOWN = frozenset(
    [*"ABCDENTUVsou", *COUNTS, *FLOORS, *DEFAULTS, *_REFUSED, *RESULTS, *_LABELS, *_LEVELS, "omega"]
)


@dataclass(frozen=True, eq=False)
class Fields:
    """Indices count from 0, and -1 is to be drawn.

    Attributes:
        tables: A, B, C and D, and such of E, the counts and their floors as are given, each as a
            list. Preferences have a column for each time.
        policies: `[policy, move, factor]`.
        deep: Whether they came from V.
        options: The scalars. `omega` and `N` are there only if given.
        given: s, o and u, as `[factor or modality, time or move]`.
        soft: O, as `[outcome, time]` for each modality, if SPM would read it.
        watched: The factors whose certainty ends the trial early.
        notices: What the user should be told.
    """

    tables: dict[str, list[Any]]
    policies: Any
    deep: bool
    times: int
    options: dict[str, float]
    given: dict[str, Any]
    soft: list[Any] | None
    watched: tuple[int, ...]
    notices: tuple[str, ...]

    @property
    def learned(self) -> list[str]:
        """The names of its counts."""
        return [name for name in COUNTS if name in self.tables]

    @property
    def settings(self) -> dict[str, Any]:
        """What the agent is given and does not learn, in a form that can be compared."""
        fixed = [
            kind for kind in "ABCDE" if kind in self.tables and kind.lower() not in self.tables
        ]
        tables = {kind: [array.tobytes() for array in self.tables[kind]] for kind in fixed}
        return tables | self.options | {"V" if self.deep else "U": self.policies.tobytes()}


def present(struct: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that hold something. In a struct array, those that one element lacks are empty."""
    return {name: value for name, value in struct.items() if holds_something(value)}


def holds_something(value: Any) -> bool:
    """Whether MATLAB would say that a value is not empty."""
    if value is None or isinstance(value, list | tuple):
        return bool(value)
    return bool(math.prod(getattr(value, "shape", ())))


def is_solved(struct: Mapping[str, Any]) -> bool:
    """Whether a struct holds a solver's results."""
    return "X" in struct and "Q" in struct


def fields_of(struct: Mapping[str, Any]) -> Fields:
    """Check a struct whose indices count from 1."""
    for name, what in _REFUSED.items():
        if name in struct and (name not in "nm" or np.any(struct[name])):
            raise Error(f"The field {name} is for {what}, which windvane cannot solve.")
    later = [name for name in _LATER if name in struct]
    later += [name for name in "Ee" if _is_cell(struct.get(name)) and len(struct[name]) > 1]
    later += ["H"] * _is_cell(struct.get("H"))  # as a result, it is a plain vector
    if later:
        raise Error(f"The field {later[0]} is one of later SPM's, {FOR_LATER_SOLVER}")
    tables, notices = _likelihoods_and_transitions(struct), list[str]()
    states, outcomes = ([len(array) for array in tables[kind]] for kind in "BA")
    actions = [array.shape[2] for array in tables["B"]]
    policies, deep = _policies(struct, actions)
    if soft := _soft_outcomes(struct, outcomes, len(policies), notices):
        times = count(1, MAX_TIMES)("The number of columns in O", soft[0].shape[1])
        policies = np.zeros((1, max(times - 1, 1) if deep else 1, len(states)), np.int64)
        struct = {name: value for name, value in struct.items() if name not in tuple("sou")}
    elif not deep and "T" not in struct:
        raise Error("The struct has neither V nor T. Say in T how many times a trial has.")
    else:
        times = policies.shape[1] + 1 if deep else _whole(struct, "T", 1, MAX_TIMES)
        if "T" in struct and "F" not in struct and not np.all(struct["T"] == times):
            notices.append(f"V has {times - 1} moves, so T is taken to be {times}, as in SPM.")
    tables["C"] = [np.zeros((size, times)) for size in outcomes]
    tables["D"] = [np.ones(size) for size in states]
    for name in struct.keys() & {"C", "c", "c_0"}:
        tables[name] = _preferences(struct, name, outcomes, times)
    for name in struct.keys() & {"D", "d", "d_0", "E", "e", "e_0"}:
        tables[name] = _vectors(struct, name, states if name[0] in "Dd" else [len(policies)])
    options = DEFAULTS | {n: scalar(struct, n) for n in (*DEFAULTS, "omega") if n in struct}
    for name, value in options.items():
        _RANGES.get(name, POSITIVE)(name, min(value, 1e100))
    if "N" in struct:
        options["N"] = _whole(struct, "N", 0, MAX_TIMES - 1)
    given = {
        "s": _indices(struct, "s", states, times),
        "o": _indices(struct, "o", outcomes, times),
        "u": _actions(struct, actions, times, notices),
    }
    listed = checked(struct["factor"], "factor") if "factor" in struct else np.zeros(0)
    watched = tuple(np.unique(from_one(listed, "factor", len(states), 1)).tolist())
    return Fields(tables, policies, deep, times, options, given, soft, watched, tuple(notices))


def _is_cell(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(np.ndim(item) for item in value)


def _whole(struct: Mapping[str, Any], name: str, low: int, high: int) -> int:
    value = scalar(struct, name)
    return int(count(low, high)(name, int(value) if value.is_integer() else value))


def _soft_outcomes(
    struct: Mapping[str, Any], outcomes: list[int], policies: int, notices: list[str]
) -> list[Any] | None:
    if "O" not in struct:
        return None
    if policies > 1 or ("o" in struct and checked(struct["o"], "o").any()):
        if policies == 1 and not is_solved(struct):
            raise Error(
                "The struct gives outcomes in both o and O. SPM12 reads o, and later revisions "
                "read O. Remove the one that is not meant."
            )
        if not is_solved(struct):
            notices.append(
                "SPM12 reads the outcomes in O only if there is one policy and o is all zeros. So "
                "O is left unread here too, and outcomes that o does not give are drawn."
            )
        return None
    if "link" in struct:
        raise Error("A level with a link takes its outcomes from below. Give O to the lowest.")
    if is_solved(struct) and isinstance(struct["O"], list):  # SPM finds only the first time there
        struct = {"O": struct["O"][: len(outcomes)]}
    found = cells(struct, "O", len(outcomes))
    times = (*next(iter(found.values())).shape, 1, 1)[1]
    arrays = zip(found.items(), outcomes, strict=True)
    return [restored(array, at, (size, times), "outcomes by times") for (at, array), size in arrays]


def _check_not_stacked(array: Any, name: str) -> None:
    if np.ndim(array) > 3:
        raise Error(
            f"{name} is one {size_of(np.shape(array))} array, but must be a cell with an array for "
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
        first = [np.atleast_1d(array) for array in cells(struct, names[0]).values()]
        if kind == "B":
            shapes = [(len(b), len(b), (*b.shape, 1, 1)[2]) for b in first]
            why = "next states, then previous states, then actions"
        else:
            shapes = [(len(a), *map(len, tables["B"])) for a in first]
            why = "outcomes, then the states of each factor of B"
        for name in [*names, *struct.keys() & {f"{kind.lower()}_0"}]:
            arrays = zip(cells(struct, name, len(shapes)).items(), shapes, strict=True)
            tables[name] = [restored(array, at, shape, why) for (at, array), shape in arrays]
        tables.setdefault(kind, tables[names[0]])
    return tables


def _vectors(struct: Mapping[str, Any], name: str, sizes: list[int]) -> list[Any]:
    why = f"one entry per {'policy' if name[0] in 'Ee' else 'state'}"
    arrays = zip(cells(struct, name, len(sizes)).items(), sizes, strict=True)
    return [restored(array.squeeze(), at, (size,), why) for (at, array), size in arrays]


def _preferences(
    struct: Mapping[str, Any], name: str, outcomes: list[int], times: int
) -> list[Any]:
    preferences = []
    for (at, array), size in zip(cells(struct, name, len(outcomes)).items(), outcomes, strict=True):
        if array.squeeze().shape == (size,) or array.size == size == 1:
            array = np.tile(array.reshape(-1, 1), times)
        used = array[:, :times] if array.ndim == 2 else array
        preferences.append(restored(used, at, (size, times), "outcomes by times, or one column"))
    return preferences


def _policies(struct: Mapping[str, Any], actions: list[int]) -> tuple[Any, bool]:
    factors = len(actions)
    if "U" in struct:
        listed = checked(struct["U"], "U")
        if listed.size == factors and listed.max() <= 1 and not listed.all():
            raise Error(f"U marks the factors that can be controlled, {FOR_LATER_SOLVER}")
        if factors == 1 and listed.squeeze().ndim <= 1:
            listed = listed.reshape(-1, 1)
        listed = listed[0] if listed.ndim == 3 and len(listed) == 1 else np.atleast_2d(listed)
        listed = restored(listed, "U", (len(listed), factors), "policies by factors")
        return from_one(listed, "U", actions, 1)[:, None], False
    if "V" in struct:
        listed = np.atleast_2d(checked(struct["V"], "V"))
        shape = (*listed.shape[:2], factors)
        listed = restored(listed, "V", shape, "moves by policies by factors")
        return from_one(listed, "V", actions, 1).transpose(1, 0, 2), True
    if math.prod(actions) > MAX_JOINT_ACTIONS:
        raise Error(f"B allows over {MAX_JOINT_ACTIONS:,} joint actions, which is the limit.")
    every = itertools.product(*map(range, reversed(actions)))  # SPM counts factor 1 fastest
    return np.array(list(every))[:, None, ::-1], False


def _indices(struct: Mapping[str, Any], name: str, sizes: list[int], columns: int) -> Any:
    """As in SPM, a vector fills the table column by column: it can give the first states alone."""
    table = np.zeros(len(sizes) * columns)
    if name in struct:
        given = checked(struct[name], name)
        if given.size > table.size or (given.squeeze().ndim > 1 and len(given) != len(sizes)):
            each = "modality" if name == "o" else "factor"
            raise Error(
                f"{name} is {size_of(given.shape)}, but needs a row per {each} ({len(sizes)}) and "
                f"at most {columns} columns."
            )
        table[: given.size] = given.ravel(order="F")
    return from_one(table.reshape(columns, len(sizes)), name, sizes, 0).T


def _actions(struct: Mapping[str, Any], sizes: list[int], times: int, notices: list[str]) -> Any:
    if "u" in struct and checked(struct["u"], "u").size == len(sizes) * times:
        notices.append("u has a column for the last time, which has no move. As SPM does, this "
                       "leaves it out.")  # fmt: skip
        return _indices(struct, "u", sizes, times)[:, :-1]
    return _indices(struct, "u", sizes, times - 1)
