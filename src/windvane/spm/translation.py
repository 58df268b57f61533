"""From SPM's fields to a model, an agent and a world."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane.agent import Agent
from windvane.inference import SPM
from windvane.inference.message_passing.spm_scores import NO_COUNTS
from windvane.memory import Accumulate
from windvane.memory.base import Rule
from windvane.model import Counts, Model
from windvane.planning import Policies
from windvane.spm.arrays import normalised
from windvane.spm.fields import Fields
from windvane.spm.forgetting import Forgetting
from windvane.spm.matfile import Structs

SOLVERS = SPM12, TUTORIAL_2021, TUTORIAL_2024 = "spm12", "tutorial-2021", "tutorial-2024"
PREFERENCE_OFFSET = 1 / 32  # added to learned preferences inside the digamma function


def _arrays(fields: Fields, name: str) -> list[Any]:
    """A model has at least one move, so preferences about a lone time are given twice."""
    doubled = name[0] in "Cc" and fields.times == 1
    return [np.tile(array, 2) if doubled else array for array in fields.tables[name]]


def _counts(fields: Fields, name: str, solver: str) -> list[Counts]:
    arrays = _arrays(fields, name)
    if name == "c":
        return [Counts(a, support=True, floor=PREFERENCE_OFFSET, expected_log=True) for a in arrays]
    floors = fields.tables[f"{name}_0"] if solver == TUTORIAL_2024 and name in "ab" else arrays
    return [
        Counts(
            array + NO_COUNTS * (array.sum(axis=0) == 0), support=name == "e" or array + floor > 0
        )
        for array, floor in zip(arrays, floors, strict=True)
    ]


def tables_of(fields: Fields, solver: str, *, believed: bool = True) -> dict[str, Any]:
    """What the agent believes, or else the probabilities that the world follows."""
    tables: dict[str, Any] = {"C": _arrays(fields, "C")}
    for kind in "ABCDE" if believed else "ABD":
        if believed and kind.lower() in fields.tables:
            tables[kind] = _counts(fields, kind.lower(), solver)
        elif kind in fields.tables and kind != "C":
            tables[kind] = [normalised(array) for array in fields.tables[kind]]
    return tables | {"E": tables.get("E", [None])[0], "moves": max(fields.times - 1, 1)}


def rules_of(fields: Fields, solver: str, given: Any = None) -> dict[Any, Any]:
    """The solver's rules, for the kinds of table that have none among those `given`."""
    memory = dict(given or {})
    keys = ["+".join(key) if isinstance(key, tuple) else str(key) for key in memory]
    replaced = {part.strip()[:1].lower() for key in keys for part in key.split("+")}
    names = [name for name in fields.learned if name not in replaced]
    if solver == SPM12:  # it learns d at a rate of 1, whatever eta is
        rate = fields.options["eta"]
        return {name.upper(): Accumulate(rate=rate) for name in names if name != "d"} | memory
    return {name.upper(): _forgetting(fields, name, solver) for name in names} | memory


def _forgetting(fields: Fields, name: str, solver: str) -> Rule:
    omega, eta = fields.options.get("omega", 1.0), fields.options["eta"]
    if solver == TUTORIAL_2021:
        return Forgetting(omega, eta)
    floors = _arrays(fields, f"{name}_0")
    are_priors = all(
        map(np.array_equal, floors, _arrays(fields, name))
    )  # so they are fitted as one
    return Forgetting(omega, eta, version=2024, floors=None if are_priors else floors)


def agent_of(fields: Fields, labels: Mapping[str, Any], solver: str, **changes: Any) -> Agent:
    """The agent that the solver would be."""
    options, novel = fields.options, {"a", "d"} if solver == SPM12 else {"a", "b", "d"}
    scheme = {name: options[name] for name in ("zeta", "tau", "erp")}
    settings: dict[str, Any] = {
        "planner": Policies(policies=fields.policies, replan=not fields.deep),
        "memory": rules_of(fields, solver, changes.pop("memory", None)),
        "inference": SPM(**scheme, transition_novelty=solver != SPM12),  # type: ignore[arg-type]
        "precision": 1 / options["beta"],
        "action_precision": options["alpha"],
        "novelty": float(bool(novel & fields.tables.keys())),
    }
    settings["model"] = Model(**tables_of(fields, solver), **labels)
    return Agent(**settings | changes)


def labels_of(struct: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    """The arguments of `Model` that name things. What a struct leaves unnamed is numbered."""
    label = struct.get("label")
    label = label.items[0] if isinstance(label, Structs) and label.items else label
    label = label if isinstance(label, Mapping) else {}

    def axes(names: Any, listed: Any, sizes: Sequence[int], stem: str) -> dict[str, list[str]]:
        listed = [*(listed if isinstance(listed, list) else []), *[None] * len(sizes)]
        names = names if isinstance(names, list) else [names]
        names = [n.replace(".", "") if isinstance(n, str) else n for n in names]  # dots join names
        names = _distinct(names, len(sizes), stem)
        return {
            n: _distinct(labels, size)
            for n, labels, size in zip(names, listed, sizes, strict=False)
        }

    factors = label.get("factor", struct.get("Bname"))
    modalities = label.get("modality", struct.get("Aname"))
    A, B = fields.tables["A"], fields.tables["B"]
    return {
        "states": axes(factors, label.get("name"), [len(b) for b in B], "factor"),
        "actions": axes(factors, label.get("action"), [b.shape[2] for b in B], "factor"),
        "outcomes": axes(modalities, label.get("outcome"), [len(a) for a in A], "modality"),
    }


def _distinct(names: Any, size: int, stem: str = "") -> list[str]:
    given = [*(names if isinstance(names, list) else [names]), *[None] * size][:size]
    texts = [n.strip() if isinstance(n, str) else "" for n in given]
    texts = [text or f"{stem}{i}" for i, text in enumerate(texts)]
    times = Counter(texts)
    return [text if times[text] == 1 else f"{text} ({i})" for i, text in enumerate(texts)]
