"""Structs as agents that infer exactly: a tree search, or a hierarchy of levels."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane.agent import Agent
from windvane.engine.notices import warn
from windvane.errors import Error, shown
from windvane.hierarchy import Hierarchy
from windvane.inference import Exact
from windvane.model import Counts, Model
from windvane.planning import Policies, Sophisticated
from windvane.spm.arrays import log, normalised
from windvane.spm.fields import Fields
from windvane.spm.forgetting import Forgetting
from windvane.spm.levels import Level, Links
from windvane.spm.translation import SPM12, rules_of, tables_of


def searching_agent(level: Level, solver: str, **changes: Any) -> Agent:
    """The agent of a struct with N."""
    return _agent(level.fields, tables_of(level.fields, solver) | level.labels, solver, changes)


def _agent(
    fields: Fields, tables: dict[str, Any], solver: str, changes: Mapping[str, Any]
) -> Agent:
    options, changes = fields.options, dict(changes)
    memory = rules_of(fields, solver, changes.pop("memory", None))
    if isinstance(rule := memory.get("D"), Forgetting) and rule.floors is not None:
        pairs = zip(rule.floors, tables["D"], strict=False)
        floors = [
            floor for floor, table in pairs if isinstance(table, Counts)
        ]  # the rest are linked
        memory["D"] = dataclasses.replace(rule, floors=floors)
    settings: dict[str, Any] = {
        "planner": Policies(policies=fields.policies, replan=not fields.deep),
        "memory": memory,
        "inference": Exact(),
        "precision": 1 / options["beta"],
        "action_precision": options["alpha"],
        "novelty": float("a" in fields.tables or ("b" in fields.tables and solver != SPM12)),
    }
    if "N" in options:
        tables = tables | _for_search(fields, tables)
        settings |= {"planner": Sophisticated(int(options["N"]) + 1, soft=True), "precision": 1.0}
    settings["model"] = Model(**tables)
    return Agent(**settings | changes)


def _for_search(fields: Fields, tables: Mapping[str, Any]) -> dict[str, Any]:
    """A search lists no policies, so U says what is available, and habits go by joint action."""
    if fields.deep:
        raise Error("The field N is for a search over the actions in U, but this struct has V.")
    sizes = [array.shape[2] for array in fields.tables["B"]]
    listed = np.ravel_multi_index(tuple(fields.policies[:, 0].T), sizes)

    def by_action(values: Any) -> Any:
        return np.bincount(listed, values, int(np.prod(sizes)))

    available, habits = by_action(None) > 0, tables["E"]
    if isinstance(habits, Counts):
        habits = Counts(by_action(habits.array), support=available)
    elif habits is not None:
        habits = by_action(habits)
    # spm_MDP_VB_XX scores each outcome by the preferences of the time before it.
    late = [c if isinstance(c, Counts) else np.c_[c[:, :1], c[:, :-1]] for c in tables["C"]]
    return {"C": late, "E": habits, "available": None if available.all() else available}


def hierarchy_of(levels: Sequence[Level], solver: str, searches: bool, **changes: Any) -> Hierarchy:
    """Levels from the top down. `changes` are for the lowest, and `upper` holds those above."""
    levels = levels if searches else [_without_search(level) for level in levels]
    whole = {name: changes.pop(name) for name in ("seed", "parameters") if name in changes}
    by_level = [changes]
    for _ in levels[1:]:
        if not isinstance(above := by_level[0].pop("upper", {}), Mapping):
            raise Error(f"upper must be a dictionary of that level's options, not {shown(above)}.")
        by_level.insert(0, dict(above))
    if "upper" in by_level[0]:
        raise Error(f"There are options for a level above the struct's {len(levels)}. Remove them.")
    tables = tables_of(levels[0].fields, solver) | levels[0].labels
    joined: Any = _agent(levels[0].fields, tables, solver, by_level[0])
    for upper, lower, level_changes in zip(levels, levels[1:], by_level[1:], strict=False):
        fields, above = lower.fields, tables["outcomes"]
        tables = tables_of(fields, solver) | lower.labels
        join = _join(upper, fields, list(above), tables)
        join["reports"] = _pass_through(upper, above, tables)
        join["pause"] = True if lower is levels[-1] else None
        if (
            not join["pause"]
            and fields.times == 1
            and max(map(len, tables["actions"].values())) > 1
        ):
            raise Error("A middle level with T = 1 never acts. Give each of its B only one action.")
        if not any(isinstance(array, Counts) for array in tables["D"]):
            kept = {name: arrays for name, arrays in fields.tables.items() if name != "d"}
            fields = dataclasses.replace(fields, tables=kept)
        agent = _agent(fields, tables, solver, level_changes)
        joined = Hierarchy(joined, agent, **join, seed=whole.get("seed"))
    if whole.get("parameters"):
        joined.set(whole["parameters"])
    return joined


def _without_search(level: Level) -> Level:
    options = {name: value for name, value in level.fields.options.items() if name != "N"}
    return dataclasses.replace(level, fields=dataclasses.replace(level.fields, options=options))


def _join(upper: Level, lower: Fields, sources: list[str], tables: dict[str, Any]) -> Any:
    """The arguments of `Hierarchy`. The lower `tables` lose whatever now comes from above."""
    factors, modalities = list(tables["states"]), list(tables["outcomes"])
    links, preferences, habits = {}, {}, None
    for f, (g, matrix) in _one_each(upper.links["link"], "link").items():
        if isinstance(tables["D"][f], Counts):
            warn(f"{factors[f]!r} takes its prior from the level above, in place of its counts d.")
            tables["D"][f] = None
        links[factors[f]] = (sources[g], _distributions(matrix, "link"))
    for m, (g, matrix) in _one_each(upper.links["linkC"], "linkC").items():
        if "c" not in lower.tables:  # counts hide a link in SPM too
            preferences[modalities[m]] = (sources[g], log(matrix))
    for g, matrix in _one_each(upper.links["linkE"], "linkE").values():
        if "N" in lower.options:
            raise Error("linkE sets habits over policies, but a level with N lists none.")
        if "e" not in lower.tables:
            habits = (sources[g], _distributions(matrix, "linkE"))
            tables["E"] = normalised(np.ones(len(matrix)))
    chi = lower.options["chi"]
    ends = {"moves": lower.times - 1, "entropy_below": chi if chi > 0 else None}
    return {"links": links, "preferences": preferences, "habits": habits} | ends


def _one_each(links: Links, name: str) -> dict[int, tuple[int, Any]]:
    last = {row: (g, matrix) for (row, g), matrix in links.items()}
    if len(last) < len(links):
        warn(f"A row of {name} has several entries. Only its last is used, in both directions.")
    return last


def _distributions(matrix: Any, name: str) -> Any:
    if not np.allclose(matrix.sum(axis=0), 1):
        warn(f"The columns of {name} do not all sum to 1. They are normalised; zeros become flat.")
    return normalised(matrix)


def _pass_through(upper: Level, above: Mapping[str, Any], tables: dict[str, Any]) -> dict[str, str]:
    """A world sees only the lowest level, so unlinked modalities come by way of the one below."""
    linked, reports = {g for links in upper.links.values() for _, g in links}, {}
    states = [len(labels) for labels in tables["states"].values()]
    for g, (name, outcomes) in enumerate(above.items()):
        if g not in linked:
            reports[name] = name
            while reports[name] in tables["outcomes"]:
                reports[name] = f"upper {reports[name]}"
            tables["outcomes"] = {**tables["outcomes"], reports[name]: outcomes}
            tables["A"].append(np.full((len(outcomes), *states), 1 / len(outcomes)))
            tables["C"].append(np.zeros((len(outcomes), tables["moves"] + 1)))
    return reports
