"""An SPM study: one struct for each trial."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane._files import PathLike, as_path, atomically
from windvane._settings import SEED
from windvane.agent import Agent
from windvane.engine.notices import warn
from windvane.errors import Error, match, shown
from windvane.model import Model
from windvane.spm.fields import KNOWN, Fields, fields_of, present
from windvane.spm.matfile import Structs, read_variables
from windvane.spm.solving import solve_trial
from windvane.spm.translation import agent_of, labels_of, model_of
from windvane.worlds import ArrayWorld

Trial = dict[str, Any]


class MDP:
    """The input of `spm_MDP_VB_X`, checked.

    Args:
        structs: A dictionary of SPM's fields, or a list with one for each trial. A cell is a list.
            As in MATLAB, the indices in V, U, s, o and u count from 1.
    """

    def __init__(self, structs: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        listed = [structs] if isinstance(structs, Mapping) else structs
        if not isinstance(listed, Sequence) or {isinstance(s, Mapping) for s in listed} != {True}:
            raise Error(f"Expected SPM's fields as a dictionary, or a list, not {shown(structs)}.")
        self._trials: list[Fields] = []
        for number, struct in enumerate(map(present, listed), 1):
            try:
                self._trials.append(fields_of(struct))
                if _form(self._trials[-1]) != _form(self._trials[0]):
                    raise Error("Its A, B, a, b, d or e differs in size from that of trial 1.")
            except Error as error:
                raise Error(f"Trial {number}: {error}" if len(listed) > 1 else str(error)) from None
        first = present(listed[0])
        self._labels = labels_of(first, self._trials[0])
        if unknown := sorted(map(str, first.keys() - KNOWN)):
            warn(f"spm_MDP_VB_X does not read the fields {', '.join(unknown)}, and nor does this.")
        if "xn" in first and first.keys() & set("abde"):
            warn("This struct was solved before, so its counts are those after its first trial.")

    def __len__(self) -> int:
        return len(self._trials)

    def __repr__(self) -> str:
        return f"MDP({len(self)} trials, {len(self._trials[0].policies)} policies, {self.model!r})"

    @property
    def model(self) -> Model:
        """What the agent believes before the first trial."""
        return model_of(self._trials[0], self._labels)

    @property
    def world(self) -> ArrayWorld:
        """A world that follows the first trial's A, B and D."""
        return ArrayWorld([model_of(self._trials[0], self._labels, believed=False)])

    def agent(self, **options: Any) -> Agent:
        """The first trial's agent, under SPM's scheme. `options` replace arguments of `Agent`."""
        return agent_of(self._trials[0], self._labels, **options)

    def solve(self, seed: int = 0) -> list[Trial]:
        """Run the trials in order, carrying the counts from each to the next.

        The states, outcomes and actions that a struct holds are used, and the rest are drawn.
        Each trial's results have SPM's names, axes and signs: F, G, H, R, P, w, wn, dn, X, Q, xn,
        the new counts and their free energies. `states`, `outcomes` and `actions` count from 0.
        """
        solved: list[Trial] = []
        for number, fields in enumerate(self._trials):
            if solved:
                counts = {name: solved[-1][name] for name in "abd" if name in fields.tables}
                counts |= {"e": [solved[-1]["e"]]} if "e" in fields.tables else {}
                fields = dataclasses.replace(fields, tables=fields.tables | counts)
            rng = np.random.default_rng([SEED("seed", seed), number])
            solved.append(solve_trial(fields, self._labels, rng))
        return solved

    def save(self, path: PathLike, solved: Sequence[Trial], *, overwrite: bool = False) -> None:
        """Write what `solve` returned as the struct array `MDP`, as SPM would leave it."""
        from scipy.io import savemat

        structs = [self._struct(*pair) for pair in zip(self._trials, solved, strict=True)]
        names = list(dict.fromkeys(name for struct in structs for name in struct))
        array = np.empty((1, len(structs)), [(name, object) for name in names])
        for number, struct in enumerate(structs):
            array[0, number] = tuple(_for_matlab(struct.get(name, np.zeros(0))) for name in names)
        with atomically(path, overwrite=overwrite) as temporary:
            savemat(temporary, {"MDP": array}, False, do_compression=True, oned_as="column")

    def _struct(self, fields: Fields, trial: Trial) -> dict[str, Any]:
        struct = {**fields.tables, **fields.options, "T": float(fields.times), **trial}
        struct |= {name: trial[name][None] for name in ("H", "w", "wn") if len(trial[name])}
        struct |= {"E": struct["E"][0]} if "E" in struct else {}
        for name, long in ("s", "states"), ("o", "outcomes"), ("u", "actions"):
            struct[name] = struct.pop(long) + 1.0
        struct["V" if fields.deep else "U"] = fields.policies.transpose(1, 0, 2) + 1.0
        labels = self._labels
        struct["label"] = {
            "factor": _for_matlab(list(labels["states"])),
            "modality": _for_matlab(list(labels["outcomes"])),
            "name": _for_matlab(list(labels["states"].values())),
            "outcome": _for_matlab(list(labels["outcomes"].values())),
            "action": _for_matlab(list(labels["actions"].values())),
        }
        return struct


def _form(fields: Fields) -> dict[str, list[Any]]:
    shapes = {name: [a.shape for a in arrays] for name, arrays in fields.tables.items()}
    return {name: shapes[name] for name in "ABabde" if name in shapes}


def _for_matlab(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    cell = np.empty((1, len(value)), object)
    for i, item in enumerate(value):
        cell[0, i] = _for_matlab(item)
    return cell


def read(path: PathLike, variable: str | None = None) -> MDP:
    """The `MDP` struct, or array of them, in a MATLAB file of version 7 or 7.3.

    Args:
        variable: Its name, which is needed only if the file holds several.
    """
    variables = read_variables(as_path(path))
    for name, cell in variables.items():
        if isinstance(cell, list) and cell and all(isinstance(item, Structs) for item in cell):
            variables[name] = Structs((1, len(cell)), [s for item in cell for s in item.items])
    structs = {n: v for n, v in variables.items() if isinstance(v, Structs) and v.items}
    if variable is None:
        models = [n for n, v in structs.items() if v.items[0].keys() & set("AaBb")]
        if len(models) > 1:
            raise Error(
                f"{path} holds the structs {', '.join(models)}. Name the --variable to use."
            )
        if not models:
            held = ", ".join(list(variables)[:12]) or "nothing"
            raise Error(f"{path} holds no MDP struct, with the fields A and B. It holds {held}.")
        variable = models[0]
    found = structs[variable := match(f"struct in {path}:", variable, structs)]
    if found.shape[0] > 1:
        raise Error(
            f"{variable} has {found.shape[0]} rows, which SPM takes for several agents. That is "
            f"not supported. If they are trials, save them as one row: {variable}(:)'."
        )
    try:
        return MDP(found.items)
    except Error as error:
        raise Error(f"{path}, {variable}: {error}") from None
