"""From a condition's plain data to the agent and the phases that it describes."""

import copy
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

from windvane._kinds import S, class_of, from_data, split_kind
from windvane._settings import call_with_options, count
from windvane.agent import Agent
from windvane.engine.phases import naming
from windvane.errors import Error, match
from windvane.habits import Habit, Practice
from windvane.hierarchy import Hierarchy
from windvane.inference.base import Inference
from windvane.memory import Reference
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.planning.base import Planner
from windvane.planning.function import FunctionPlanner
from windvane.simulation import Phase, Player
from windvane.structure import blank
from windvane.study.design import JOIN_OPTIONS, Design, assign, flattened, spelt, table
from windvane.study.sources import Sources
from windvane.worlds import ArrayWorld
from windvane.worlds.base import SharedWorld, World
from windvane.worlds.games import RepeatedGame
from windvane.worlds.partners import Against, read_partner

MAX_PHASES = 100_000
_PHASE_KEYS = (
    "name",
    "trials",
    "learn",
    "sleep",
    "forget",
    "restart",
    "world",
    "model",
    "parameters",
)


def _take(options: dict[str, Any], name: str, default: Any = None) -> Any:
    """Remove an option, whatever its letter case, and return it."""
    key = next((key for key in options if key.strip().lower() == name), None)
    return default if key is None else options.pop(key)


def _only_kind(built: type[S], data: object) -> S:
    """A part whose kind need not be said, as there is no other."""
    kind, options = split_kind(data, built.kind)
    return from_data(built, {"kind": kind or built.kind, **options}, "part")


def _learned_tables(learned: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each table with how it is learned. TOML makes a nested table of an unquoted `A.prize`."""
    options = inspect.signature(Model.learning).parameters
    for name, how in learned.items():
        keys = how if isinstance(how, Mapping) and name.strip().upper() in tuple("ABCD") else ()
        if keys and not any(get_close_matches(key.lower(), options, 1, 0.8) for key in keys):
            yield from ((f"{name}.{part}", setting) for part, setting in how.items())
        else:
            yield name, how


class Builder:
    """Builds conditions. Equal descriptions give the very same world or model."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._built: dict[str, Any] = {}

    def build(self, design: Design) -> tuple[list[Player], SharedWorld | list[Phase], int | None]:
        """The first three arguments of `simulate`."""
        world = self._world(design)
        seats, players = self._seats(design, world), list[Player]()
        for number, seat in enumerate(seats):
            with naming(number, len(seats)):
                players.append(self._player(seat, design, number))
        if design.get("phases") is None:
            return players, world, design["trials"]
        models = [player.model if isinstance(player, Agent) else None for player in players]
        return players, self._phases(design, design["phases"], models), None

    def _seats(self, design: Design, world: SharedWorld) -> list[Design]:
        """Where no players are listed, the study's agent takes every seat."""
        seats = len(world._interfaces)
        if len(listed := design.get("players") or [design] * seats) != seats:
            raise Error(f"The world is for {seats:,} players, but [[players]] has {len(listed):,}.")
        return listed

    def _player(self, seat: Design, design: Design, number: int) -> Player:
        if "partner" in seat:
            return read_partner(seat["partner"])
        if "rival" not in seat:
            return self._levels(seat, design, number)
        from windvane.models import players

        rival: Any = seat["rival"]
        rival = self._sources.named(rival) if ".py" in str(rival).lower() else rival
        return players.Player(rival, table(seat.get("parameters", {}), "parameters"))

    def _once(self, key: Any, build: Callable[[], Any]) -> Any:
        if (text := json.dumps(key, sort_keys=True, default=str)) not in self._built:
            self._built[text] = build()
        return self._built[text]

    def _world(self, design: Design) -> Any:
        kind, options = split_kind(design["world"], "world")
        if (partner := _take(options, "partner")) is not None:
            player = _take(options, "player", 0)
            game = self._world({**design, "world": {"kind": kind, **options}})
            if not isinstance(game, RepeatedGame):
                raise Error("Only a game takes a partner in [world]. Seat it in [[players]].")
            return self._once(design["world"], lambda: Against(game, read_partner(partner), player))
        if factory := _take(options, "factory"):
            if kind is not None:
                raise Error("Give the world a kind or a factory, not both.")
            return self._once(
                design["world"], lambda: self._sources.make(factory, options, SharedWorld)
            )
        if class_of(SharedWorld, kind, "world") is ArrayWorld:
            return self._once(
                [design["world"], design["model"]], lambda: self._follow(design, options)
            )
        for key, value in options.items():
            if key.lower() == "map" and isinstance(value, str) and value.lower().endswith(".txt"):
                options[key] = self._sources.text(value)
        data = {"kind": kind, **options}
        return self._once(data, lambda: from_data(SharedWorld, data, "world"))

    def _follow(self, design: Design, options: dict[str, Any]) -> World:
        """A world whose regimes are the study's own model, each with some changes."""
        changes, regimes = _take(options, "regimes", [{}]), []
        for change in changes if isinstance(changes, list) else [changes]:
            changed = copy.deepcopy(design)
            for key, value in table(change, "Each regime").items():
                for name, item in value.items() if isinstance(value, Mapping) else [("", value)]:
                    assign(changed, f"model.{key}.{name}".rstrip("."), item)
            described = table(changed["model"], "[model]")
            for agents_alone in "learn", "blank":
                _take(described, agents_alone)
            if (model := self._described_model(described)) is None:
                raise Error("A world of the kind 'arrays' follows [model], so describe one there.")
            regimes.append(model)
        return call_with_options(ArrayWorld, {"regimes": regimes, **options}, "arrays world")

    def _struct(self, options: dict[str, Any]) -> Any:
        """The SPM struct that a model's options name, if any. Those for reading it are removed."""
        file = _take(dict(options), "file")
        if not isinstance(file, str) or not file.lower().endswith(".mat"):
            return None
        return self._sources.struct(file, _take(options, "solver"), _take(options, "variable"))

    def _described_model(self, options: dict[str, Any]) -> Model | None:
        if factory := _take(options, "factory"):
            return self._sources.make(factory, options, Model)
        struct = self._struct(options)
        if file := _take(options, "file"):
            model = struct.model if struct else self._sources.model(file)
            return (
                model.replace(**spelt(options, model._arguments, "[model]")) if options else model
            )
        if {"states", "outcomes"} & {key.lower() for key in options}:
            return call_with_options(Model.from_labels, options, "model")
        return None

    def _model(self, described: Any, world: SharedWorld, player: int = 0) -> Model:
        def build() -> Model:
            options = table(described, "[model]")
            learned, blanked = _take(options, "learn", {}), _take(options, "blank")
            usual = partial(world.model, *[player] * (len(world._interfaces) > 1))
            model = self._described_model(options) or call_with_options(usual, options, "model")
            if blanked is not None:
                kind, room = split_kind(blanked, "blank model")
                model = call_with_options(partial(blank, model, kind or "map"), room, "blank model")
            for name, how in _learned_tables(table(learned, "[model.learn]")):
                settings = how if isinstance(how, Mapping) else {"strength": how}
                model = call_with_options(model.learning, {"table": name, **settings}, "learning")
            return model

        return self._once(["model", id(world), player, described], build)

    def _levels(self, level: Design, design: Design, player: int = 0) -> Agent:
        """A level, joined to any above it."""
        world = self._world(design)
        agent = self._agent(level["agent"], self._model(level["model"], world, player), world)
        if (upper := level["upper"]) is None:
            return agent
        join = {name: value for name, value in upper.items() if name in JOIN_OPTIONS}
        return Hierarchy(self._levels(upper, design, player), agent, **join)

    def _agent(
        self,
        given: Mapping[str, Any],
        model: Model,
        world: SharedWorld,
        make: Callable[..., Agent] = Agent,
    ) -> Agent:
        options = dict(given)
        if "planner" in options:
            options["planner"] = self._planner(options["planner"], world)
        if "inference" in options:
            options["inference"] = from_data(Inference, options["inference"], "inference scheme")
        options["memory"] = {
            name: [self._rule(rule) for rule in (rules if isinstance(rules, list) else [rules])]
            for name, rules in flattened(table(options.get("memory", {}), "[agent.memory]"))
        }
        for name in "parameters", "carry":
            options[name] = dict(flattened(table(options.get(name, {}), name)))
        habits, judged = (table(options.get(n, {}), n) for n in ("habits", "reference"))
        options["habits"] = {n: from_data(Habit, data, "habit") for n, data in habits.items()}
        options["reference"] = {n: _only_kind(Reference, data) for n, data in judged.items()}
        if "practice" in options:
            options["practice"] = _only_kind(Practice, options["practice"])
        return make(model=model, **options)

    def _planner(self, data: Any, world: SharedWorld) -> Planner:
        kind, options = split_kind(data, "planner")
        if function := _take(options, "function"):
            if kind is not None:
                raise Error("Give the planner a kind or a function, not both.")
            return FunctionPlanner(self._sources.function(function), options)
        for key, value in options.items():
            if key.lower() == "policies" and isinstance(value, str):
                match("list of policies", value, ["world"] * hasattr(world, "policies"))
                options[key] = world.policies  # type: ignore[attr-defined]
        return from_data(Planner, {"kind": kind or "policies", **options}, "planner")

    def _rule(self, data: Any) -> Rule:
        kind, options = split_kind(data, "memory rule")
        if kind is None and (factory := _take(options, "factory")):
            return self._sources.make(factory, options, Rule)
        return from_data(Rule, data, "memory rule")

    def _phases(self, design: Design, listed: Any, first: list[Model | None]) -> list[Phase]:
        if not isinstance(listed, list) or not listed:
            raise Error("Write each phase under its own [[phases]].")
        phases: list[Phase] = []
        for given in listed:
            options = spelt(given, [*_PHASE_KEYS, "repeat", "phases"], "[[phases]]")
            repeat = count(1, MAX_PHASES)("A phase's repeat", options.pop("repeat", 1))
            if "phases" in options and len(options) > 1:
                raise Error("A group of phases takes only repeat. Put other keys in its phases.")
            if "phases" in options:
                group = self._phases(design, options["phases"], first)
            else:
                group = [self._phase(design, options, first)]
            if len(phases) + repeat * len(group) > MAX_PHASES:
                raise Error(f"An episode may have at most {MAX_PHASES:,} phases.")
            phases += repeat * group
        return phases

    def _phase(self, design: Design, options: dict[str, Any], first: list[Model | None]) -> Phase:
        """A phase's world is the study's with some changes. Its model changes only if told to."""
        changed = copy.deepcopy(design)
        changes: dict[str, Any] = {
            section: options.pop(section) for section in ("world", "model") if section in options
        }
        for name, value in flattened(changes):
            assign(changed, name, value)
        options["parameters"] = dict(flattened(table(options.get("parameters", {}), "parameters")))
        if isinstance(options.get("forget"), Mapping):
            options["forget"] = dict(flattened(options["forget"]))
        world = self._world(changed)
        models = [
            self._model(seat["model"], world, player) if was and "model" in changes else was
            for player, (seat, was) in enumerate(
                zip(self._seats(changed, world), first, strict=False)
            )
        ]
        others = [None if now is was else now for now, was in zip(models, first, strict=False)]
        options |= {"world": world, "model": others if any(others) else None}
        return call_with_options(Phase, options, "phase")
