"""From SPM's fields to a model, an agent and a world."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from windvane.agent import Agent
from windvane.inference import SPM
from windvane.inference.message_passing.spm_sweeps import NO_COUNTS
from windvane.memory import Accumulate
from windvane.model import Counts, Model
from windvane.planning import Policies
from windvane.spm.fields import Fields
from windvane.spm.matfile import Structs


def normalised(array: Any) -> Any:
    """Columns that sum to 1. One of zeros becomes uniform."""
    filled = array + (array.sum(axis=0) == 0)
    return filled / filled.sum(axis=0)


def _counts(array: Any, all_can_grow: bool) -> Counts:
    filled = array + NO_COUNTS * (array.sum(axis=0) == 0)
    return Counts(filled, support=True if all_can_grow else array > 0)


def model_of(fields: Fields, labels: Mapping[str, Any], *, believed: bool = True) -> Model:
    """What the agent believes, or else the probabilities that the world follows."""
    tables: dict[str, Any] = {"C": fields.tables["C"]}
    for kind in "ABDE" if believed else "ABD":
        if believed and kind.lower() in fields.tables:
            tables[kind] = [_counts(array, kind == "E") for array in fields.tables[kind.lower()]]
        elif kind in fields.tables:
            tables[kind] = [normalised(array) for array in fields.tables[kind]]
    habits = tables.pop("E", [None])[0]
    return Model(**tables, E=habits, moves=fields.times - 1, **labels)


def agent_of(fields: Fields, labels: Mapping[str, Any], **changes: Any) -> Agent:
    """The agent that `spm_MDP_VB_X` would be, which learns d at a rate of 1 whatever eta is."""
    options = fields.options
    rules = {k: Accumulate(rate=options["eta"]) for k in "ABE" if k.lower() in fields.tables}
    memory = dict(changes.pop("memory", None) or {})
    keys = ["+".join(key) if isinstance(key, tuple) else str(key) for key in memory]
    replaced = {part.strip()[:1].upper() for key in keys for part in key.split("+")}
    settings: dict[str, Any] = {
        "planner": Policies(policies=fields.policies, replan=not fields.deep),
        "memory": {kind: rule for kind, rule in rules.items() if kind not in replaced} | memory,
        "inference": SPM(zeta=options["zeta"], tau=options["tau"], erp=options["erp"]),
        "precision": 1 / options["beta"],
        "action_precision": options["alpha"],
        "novelty": float("a" in fields.tables or "d" in fields.tables),
    }
    return Agent(model_of(fields, labels), **settings | changes)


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
        return {n: _distinct(own, size) for n, own, size in zip(names, listed, sizes, strict=False)}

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
