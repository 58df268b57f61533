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
from windvane.errors import Error, match
from windvane.habits import Habit, Practice
from windvane.hierarchy import Hierarchy
from windvane.inference.base import Inference
from windvane.memory import Reference
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.planning.base import Planner
from windvane.simulation import Phase
from windvane.structure import blank
from windvane.study.design import JOIN_OPTIONS, Design, assign, flattened, spelt, table
from windvane.study.sources import Sources
from windvane.worlds import ArrayWorld
from windvane.worlds.base import World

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
            yield from ((f"{name}.{part}", own) for part, own in how.items())
        else:
            yield name, how


class Builder:
    """Builds conditions. Equal descriptions give the very same world or model."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._built: dict[str, Any] = {}

    def build(self, design: Design) -> tuple[Agent, World | list[Phase], int | None]:
        """The first three arguments of `simulate`."""
        world = self._world(design)
        agent = self._levels(design, design)
        if design.get("phases") is None:
            return agent, world, design["trials"]
        return agent, self._phases(design, design["phases"], agent.model), None

    def _once(self, key: Any, build: Callable[[], Any]) -> Any:
        if (text := json.dumps(key, sort_keys=True, default=str)) not in self._built:
            self._built[text] = build()
        return self._built[text]

    def _world(self, design: Design) -> World:
        kind, options = split_kind(design["world"], "world")
        if factory := _take(options, "factory"):
            if kind is not None:
                raise Error("Give the world a kind or a factory, not both.")
            return self._once(design["world"], lambda: self._sources.make(factory, options, World))
        if class_of(World, kind, "world") is ArrayWorld:
            return self._once(
                [design["world"], design["model"]], lambda: self._follow(design, options)
            )
        for key, value in options.items():
            if key.lower() == "map" and isinstance(value, str) and value.lower().endswith(".txt"):
                options[key] = self._sources.text(value)
        data = {"kind": kind, **options}
        return self._once(data, lambda: from_data(World, data, "world"))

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
            if (model := self._own_model(described)) is None:
                raise Error("A world of the kind 'arrays' follows [model], so describe one there.")
            regimes.append(model)
        return call_with_options(ArrayWorld, {"regimes": regimes, **options}, "arrays world")

    def _struct(self, options: dict[str, Any]) -> Any:
        """The SPM struct that a model's options name, if any. Those for reading it are removed."""
        file = _take(dict(options), "file")
        if not isinstance(file, str) or not file.lower().endswith(".mat"):
            return None
        return self._sources.struct(file, _take(options, "solver"), _take(options, "variable"))

    def _own_model(self, options: dict[str, Any]) -> Model | None:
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

    def _model(self, described: Any, world: World) -> Model:
        def build() -> Model:
            options = table(described, "[model]")
            learned, blanked = _take(options, "learn", {}), _take(options, "blank")
            model = self._own_model(options) or call_with_options(world.model, options, "model")
            if blanked is not None:
                kind, room = split_kind(blanked, "blank model")
                model = call_with_options(partial(blank, model, kind or "map"), room, "blank model")
            for name, how in _learned_tables(table(learned, "[model.learn]")):
                settings = how if isinstance(how, Mapping) else {"strength": how}
                model = call_with_options(model.learning, {"table": name, **settings}, "learning")
            return model

        return self._once(["model", id(world), described], build)

    def _levels(self, level: Design, design: Design) -> Agent:
        """A level, joined to any above it."""
        world = self._world(design)
        agent = self._agent(level["agent"], self._model(level["model"], world), world)
        if (upper := level["upper"]) is None:
            return agent
        join = {name: value for name, value in upper.items() if name in JOIN_OPTIONS}
        return Hierarchy(self._levels(upper, design), agent, **join)

    def _agent(
        self,
        given: Mapping[str, Any],
        model: Model,
        world: World,
        make: Callable[..., Agent] = Agent,
    ) -> Agent:
        options = dict(given)
        if "planner" in options:
            kind, planner = split_kind(options["planner"], "planner")
            for key, value in planner.items():
                if key.lower() == "policies" and isinstance(value, str):
                    match("list of policies", value, ["world"] * hasattr(world, "policies"))
                    planner[key] = world.policies  # type: ignore[attr-defined]
            options["planner"] = from_data(
                Planner, {"kind": kind or "policies", **planner}, "planner"
            )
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

    def _rule(self, data: Any) -> Rule:
        kind, options = split_kind(data, "memory rule")
        if kind is None and (factory := _take(options, "factory")):
            return self._sources.make(factory, options, Rule)
        return from_data(Rule, data, "memory rule")

    def _phases(self, design: Design, listed: Any, first_model: Model) -> list[Phase]:
        if not isinstance(listed, list) or not listed:
            raise Error("Write each phase under its own [[phases]].")
        phases: list[Phase] = []
        for given in listed:
            options = spelt(given, [*_PHASE_KEYS, "repeat", "phases"], "[[phases]]")
            repeat = count(1, MAX_PHASES)("A phase's repeat", options.pop("repeat", 1))
            if "phases" in options and len(options) > 1:
                raise Error("A group of phases takes only repeat. Put other keys in its phases.")
            if "phases" in options:
                group = self._phases(design, options["phases"], first_model)
            else:
                group = [self._phase(design, options, first_model)]
            if len(phases) + repeat * len(group) > MAX_PHASES:
                raise Error(f"An episode may have at most {MAX_PHASES:,} phases.")
            phases += repeat * group
        return phases

    def _phase(self, design: Design, options: dict[str, Any], first_model: Model) -> Phase:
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
        model = self._model(changed["model"], world) if "model" in changes else first_model
        options |= {"world": world, "model": None if model is first_model else model}
        return call_with_options(Phase, options, "phase")
