"""A study's description as plain data, and changing it by dotted names."""

import copy
import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from windvane._kinds import class_of, split_kind
from windvane._settings import count
from windvane.agent import Agent
from windvane.engine.levels.config import Join
from windvane.errors import Error, match, shown, unknown
from windvane.memory.base import Rule
from windvane.planning.base import Planner
from windvane.worlds.base import MAX_PLAYERS

AGENT_OPTIONS = [
    name for name in inspect.signature(Agent).parameters if name not in ("model", "seed")
]
JOIN_OPTIONS = list(Join()._options())
SECTIONS = ("world", "model", "trials", "phases")
_GUESTS = (("partner",), ("rival", "parameters"))  # the keys of a player that is not an agent
Design = dict[str, Any]  # the SECTIONS, `agent`, `upper` and perhaps `players`


class NotApplicable(Error):
    """A setting that this condition's rule or planner lacks, though another condition's may not."""


def table(value: object, what: str) -> dict[str, Any]:
    """A TOML table."""
    if not isinstance(value, Mapping):
        raise Error(f"{what} must be a table of names and values, not {shown(value)}.")
    return dict(value)


def spelt(value: object, valid: Collection[str], what: str) -> dict[str, Any]:
    """A table whose keys are among `valid`, respelt as they are there."""
    given = table(value, what)
    respelt = {match(f"key in {what}:", key, valid): v for key, v in given.items()}
    if len(respelt) < len(given):
        raise Error(f"{what} gives a key twice, in different letter case. Remove one.")
    return respelt


def upper_level(given: object, name: str) -> Design | None:
    """A level's `model` and `agent`, how the one below joins it, and any `upper` above it."""
    if given is None:
        return None
    level = spelt(given, ["model", "agent", "upper", *JOIN_OPTIONS], f"[{name}]")
    level.setdefault("model", {})
    level["agent"] = spelt(level.get("agent", {}), AGENT_OPTIONS, f"[{name}.agent]")
    level["upper"] = upper_level(level.get("upper"), f"{name}.upper")
    return level


def _is_whole(value: Mapping[str, Any]) -> bool:
    kind = split_kind(value, "value")[0]
    return isinstance(kind, str) or any(key.lower() in ("factory", "function") for key in value)


def flattened(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables as dotted names. A table with a kind, factory or function is one value."""
    for key, value in changes.items():
        if isinstance(value, Mapping) and value and not _is_whole(value):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _key(container: Mapping[str, Any], name: str) -> str:
    """`name` as the container spells it, if it has it."""
    return next((key for key in container if key.lower() == name.lower()), name)


def _set(container: dict[str, Any], path: list[str], value: Any) -> None:
    for name in path[:-1]:
        inner = container.setdefault(key := _key(container, name), {})
        container[key] = {"kind": inner} if isinstance(inner, str) else table(inner, name)
        container = container[key]
    if value != {} or _key(container, path[-1]) not in container:  # an empty table changes nothing
        container[_key(container, path[-1])] = copy.deepcopy(value)


def assign(design: Design, name: str, value: object) -> None:
    """Set what a dotted name stands for, in place. An agent's settings take no prefix."""
    head, *rest = (part.strip() for part in name.split("."))
    agent = design["agent"]
    if head.lower() == "players" or (
        design.get("players") and head.lower() not in ("world", "trials", "phases")
    ):
        _assign_players(design.get("players"), name, value)
        return
    if head.lower() in ("upper", "lower") and rest:
        _assign_level(design, head.lower(), rest, value)
        return
    is_entry = head.upper() in tuple("ABCDE") or head.lower() == "persistent"
    if is_entry or (head.lower() in ("precision", "habit_weight") and rest):
        agent["parameters"] = dict(flattened(table(agent.get("parameters", {}), "parameters")))
        agent["parameters"][name] = value
        return
    if head.lower() == "agent":
        raise Error(f"An agent's settings take no prefix here: write {'.'.join(rest)!r}.")
    head = match("setting", head, [*SECTIONS, *AGENT_OPTIONS])
    if head == "phases" and rest:
        phase = _phase(design.get("phases") or [], rest[0])
        if phase is None or len(rest) < 2:
            raise Error(f"{name!r} must name one of the phases, and then one of its settings.")
        _set(phase, rest[1:], value)
    elif head == "habits" and len(rest) > 1:
        habits = table(agent.get("habits", {}), "habits")
        if _key(habits, rest[0]) not in habits and rest[1].lower() != "kind":
            raise NotApplicable(str(unknown("habit", rest[0], habits)))
        _set(agent, [head, *rest], value)
    elif head == "memory" and rest:
        agent["memory"] = dict(flattened(table(agent.get("memory", {}), "memory")))
        _assign_memory(agent["memory"], rest, value)
    else:
        if head == "planner" and rest and rest[0].lower() != "kind":
            agent.setdefault("planner", "policies")
            if "function" not in map(str.lower, split_kind(agent["planner"], "planner")[1]):
                _require_option(Planner, agent["planner"], rest[0], "planner")
        _set(design if head in SECTIONS else agent, [head, *rest], value)


def read_players(given: Any, design: Design) -> list[Design]:
    """For each seat: its `partner`, its `rival`, or the study's agent with the entry's changes."""
    if not isinstance(given, list) or not given:
        raise Error("Write each player under its own [[players]].")
    players: list[Design] = []
    for entry in given:
        options = table(entry, "[[players]]")
        times = count(1, MAX_PLAYERS - len(players))(
            "count", options.pop(_key(options, "count"), 1)
        )
        if keys := next((k for k in _GUESTS if _key(options, k[0]) in options), None):
            player = spelt(options, keys, f"[[players]] with a {keys[0]}")
        else:
            player = copy.deepcopy({key: design[key] for key in ("model", "agent", "upper")})
            for name, value in flattened(options):
                _assign_player(player, name, value)
        players += [copy.deepcopy(player) for _ in range(times)]
    return players


def _assign_players(players: list[Design] | None, name: str, value: Any) -> None:
    """`players.1.lapse` is for one player, and `lapse` for each agent that has it."""
    head, _, rest = name.partition(".")
    if not players:
        raise Error(f"{name} names a player, but the study lists none. Add [[players]].")
    if head.strip().lower() == "players":
        number, _, rest = rest.partition(".")
        number = match("player", number, map(str, range(len(players))))
        if not rest:
            raise Error(f"{name} must go on to one of that player's settings, such as {name}.lapse")
        _assign_player(players[int(number)], rest, value)
        return
    agents, refusals = [player for player in players if "agent" in player], []
    for player in agents:
        try:
            assign(player, name, value)
        except NotApplicable as refusal:
            refusals.append(refusal)
    if len(refusals) == len(agents):
        raise next(iter(refusals), NotApplicable("No player is an agent."))


def _assign_player(player: Design, name: str, value: Any) -> None:
    head, *rest = (part.strip() for part in name.split("."))
    if "agent" not in player:
        (keys,) = (keys for keys in _GUESTS if keys[0] in player)
        _set(player, [match(f"setting of a {keys[0]}:", head, keys), *rest], value)
    elif head.lower() in ("world", "trials", "phases"):
        raise Error(f"All players share the {head}. Set it at the top of the study.")
    else:
        assign(player, name, value)


def _assign_level(design: Design, side: str, path: list[str], value: Any) -> None:
    if design["upper"] is None:
        raise Error(f"{side}.{'.'.join(path)} names a level that the study lacks. Add an [upper].")
    is_agents = path[0].lower() == "habits" and len(path) > 1
    if side == "upper" and path[0].lower() in JOIN_OPTIONS and not is_agents:
        _set(design["upper"], path, value)
    elif side == "upper" and path[0].lower() in ("world", "trials", "phases"):
        raise Error(f"All levels share the {path[0]}. Leave out 'upper.'.")
    else:
        assign(design["upper"] if side == "upper" else design, ".".join(path), value)


def _phase(phases: Any, name: str) -> dict[str, Any] | None:
    for phase in phases if isinstance(phases, list) else []:
        if isinstance(phase, dict):
            if str(phase.get(_key(phase, "name"))).lower() == name.lower():
                return phase
            if found := _phase(phase.get(_key(phase, "phases")), name):
                return found
    return None


def _require_option(base: Any, data: Any, option: str, what: str) -> None:
    built = class_of(base, split_kind(data, what)[0], what)
    options = inspect.signature(built).parameters
    if option.lower() not in options:
        raise NotApplicable(str(unknown(f"{built.kind} {what} option", option, options)))


def _assign_memory(memory: dict[str, Any], path: list[str], value: Any) -> None:
    """`B` or `B.place` is a rule; `B.keep` an option of one; `E.sleep.boost` of one in a list."""
    for length in range(len(path) - 1, 0, -1):
        if (key := _key(memory, ".".join(path[:length]))) in memory:
            break
    else:
        _set(memory, [".".join(path)], value)
        return
    listed = memory[key] if isinstance(memory[key], list) else [memory[key]]
    rules = [{"kind": rule} if isinstance(rule, str) else table(rule, key) for rule in listed]
    path = path[length:]
    if made := [rule for rule in rules if _key(rule, "factory") in rule]:
        _set(made[0], path, value)
        memory[key] = rules
        return
    classes = [class_of(Rule, split_kind(rule, key)[0], "memory rule") for rule in rules]
    if path[0].lower() in (names := [built.kind for built in classes]) and len(path) > 1:
        chosen, path = names.index(path[0].lower()), path[1:]
    else:
        if not any(built._adds_experience for built in classes):
            rules.append({"kind": "accumulate"})
        chosen = [*(built._adds_experience for built in classes), True].index(True)
    if path[0].lower() != "kind":
        _require_option(Rule, rules[chosen], path[0], "memory rule")
    _set(rules[chosen], path, value)
    memory[key] = rules
