"""From each version of the saved agent to the next. These read the file alone, never the engine."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def upgrade(document: Document, version: int) -> Document:
    """A decoded document of some version, as one of the latest."""
    for step in _UPGRADES[version - 1 :]:
        document = step(document)
    return document


def _from_1(document: Document) -> Document:
    """Version 1 stored the engine's own fields, with their padding."""
    old, config = dict(document["state"]), document["recipe"]
    state = {name: old.pop(name) for name in ("seed", "stream") if name in old}
    if old:
        state |= _trial_from_1(old, config["inference"].kind) | _memory_from_1(old)
        state |= _planner_from_1(old) | _inference_from_1(old)
    return {"config": config, "state": state}


def _trial_from_1(old: Document, scheme: str) -> Document:
    rows = old["mind.row"][0] + 1
    state = {name: old[f"tables.{name}"] for name in ("counts", "pinned")}
    state |= {name: old[f"mind.{name}"] for name in ("trials", "has_carried")}
    state |= {"carried": old["mind.carried"][:-1], "experience": old["tables.experience"][:-1]}
    state |= {"trial.observed": old["observed"], "trial.prior": old["mind.initial"][:-1]}
    state["trial.beliefs"] = old["mind.beliefs"][:rows, : None if scheme == "exact" else -1]
    for name in "step", "row", "wrapped", "outcomes", "actions", "restarted":
        state[f"trial.{name}"] = old[f"mind.{name}"][:rows]
    for name in "surprise", "ruled_out", "unsettled", "cut_short":
        state[f"trial.{name}"] = old[f"mind.trial_{name}"]
    return state


def _memory_from_1(old: Document) -> Document:
    """Change-point filters were named after a table. They follow their own key's clock."""
    state, key = {}, ""
    for name, array in old.items():
        if clock := re.fullmatch(r"(memory\..*)\.clock\.(updates|surprise)", name):
            key = clock[1]
            state[f"{key}.{clock[2]}"] = array
        elif re.fullmatch(r"memory\..*\.rivals\.counts", name):
            state[f"{key}.hypotheses"] = array
        elif matched := re.fullmatch(r"memory\..*\.(?:account|regimes|segments)(\d+\.\w+)", name):
            state[f"{key}.filter{matched[1]}"] = array
        elif name.startswith("memory."):
            state[name] = array
    return state


def _planner_from_1(old: Document) -> Document:
    if "planner.agrees" not in old:
        return {}
    state = {name: old[name] for name in ("planner.agrees", "planner.credited")}
    if len(old["planner.first_weight"]):
        policies = len(old["planner.agrees"])
        state["planner.commitment"] = old["planner.first_weight"][:policies]
        state["planner.cost"] = old["planner.first_cost"][:policies]
        state["planner.terms"] = old["mind.terms"][:, :policies]
    return state


def _inference_from_1(old: Document) -> Document:
    if "inference.paths.live" not in old:
        return {}
    policies, rows = len(old["inference.paths.live"]), old["mind.row"][0] + 1
    renamed = {"terms": old["mind.terms"][:, :policies]}
    for name, array in old.items():
        if (field := name.removeprefix("inference.paths.")) != name:
            renamed[field] = array[..., : -1 if field in ("beliefs", "average") else policies]
    if "inference.rate" in old:
        renamed["rate"] = old["inference.rate"]
        renamed["likelihoods"] = old["inference.sweeps.evidence"][:rows]
        renamed |= {n: old[f"inference.sweeps.{n}"][:rows] for n in ("explanations", "explaining")}
    else:
        renamed |= {"agrees": old["inference.agrees"], "commitment": old["inference.first_weight"]}
    return {f"inference.{name}": array for name, array in renamed.items()}


def _from_2(document: Document) -> Document:
    """Version 2 kept nothing of a user's rule, and its mean-field novelty was pymdp's."""
    for level in document["config"].get("levels", [document["config"]]):
        level |= {"habits": {}, "reference": {}, "practice": None, "carry": {}}
        if level["inference"].kind == "mean-field":
            level["inference"] = dataclasses.replace(level["inference"], independent_novelty=True)
        for tables, rules in level["memory"].items():
            level["memory"][tables] = [{} if rule is None else rule for rule in rules]
    return document


_UPGRADES: list[Callable[[Document], Document]] = [_from_1, _from_2]
