"""An agent's settings, checked: everything about it but what it has learned."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from windvane._settings import (
    FINITE,
    FRACTION,
    UP_TO_INFINITY,
    Range,
    Settings,
    setting,
)
from windvane.engine.build import BY_STEP_RANGES, Runtime
from windvane.errors import Error, shown
from windvane.habits import Habit, Practice
from windvane.inference import Exact, MeanField
from windvane.inference.base import Inference
from windvane.inference.exact.joint import joint_entries
from windvane.memory import Custom, Reference
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.planning import Policies
from windvane.planning.base import Planner
from windvane.planning.function import FunctionPlanner

EXACT_UP_TO = 1_000_000  # joint transitions and outcomes


@dataclass(frozen=True, eq=False)
class Config(Settings):
    """The arguments of `Agent`, which documents them."""

    model: Model
    planner: Planner
    memory: Any
    inference: Inference
    precision: Any
    habit_weight: Any
    parameters: Mapping[str, float]
    action_precision: float = setting(16.0, UP_TO_INFINITY)
    information_gain: float = setting(1.0, FINITE)
    novelty: float = setting(0.0, FINITE)
    lapse: float = setting(0.0, FRACTION)
    habits: Mapping[str, Habit] = field(default_factory=dict)
    reference: Mapping[int | str, Reference] = field(default_factory=dict)
    practice: Practice | None = None
    carry: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, valid in self._ranges().items():
            self.__dict__[name] = valid(name, getattr(self, name))
        _expect(self.model, Model, "model", "windvane.Model(...) or world.model()")
        affordable = joint_entries(self.model) <= EXACT_UP_TO or len(self.model._tables) == 4
        self.__dict__.update(
            planner=_planner(self.planner),
            inference=self.inference or (Exact() if affordable else MeanField()),
            memory=rules_by_tables(self.memory),
            parameters=dict(_expect(self.parameters or {}, Mapping, "parameters", "{name: value}")),
        )
        self._check_parts()
        _expect(self.planner, Planner, "planner", "windvane.planning.Policies(horizon=2)")
        _expect(self.inference, Inference, "inference", "windvane.inference.Exact()")
        if self.planner._needs_filter and self.inference._passes_messages:
            raise Error(
                f"{type(self.inference).__name__} scores the policies itself, and would ignore the "
                f"rest of the planner {self.planner.kind!r}. Use windvane.planning.Policies."
            )
        for name, valid in BY_STEP_RANGES.items():
            self.__dict__[name] = _by_step(name, getattr(self, name), valid, self.model.moves)

    def _check_parts(self) -> None:
        for name, kind, example in (
            ("habits", Habit, '{"recent": windvane.habits.Repetition()}'),
            ("reference", Reference, '{"feedback": windvane.memory.Reference(...)}'),
            ("carry", object, '{"A": 0.5}'),
        ):
            self.__dict__[name] = given = dict(_expect(getattr(self, name), Mapping, name, example))
            if not all(isinstance(part, kind) for part in given.values()):
                raise Error(f"{name} must be something like {example}, not {shown(given)}.")
        names = [str(name).casefold() for name in self.habits]
        if len(set(names)) < len(names) or not all(name and "." not in name for name in names):
            raise Error(f"Give habits distinct names without dots, not {shown([*self.habits])}.")
        if self.practice is not None:
            _expect(self.practice, Practice, "practice", "windvane.habits.Practice(0.3)")
        self.__dict__["carry"] = {str(n): FRACTION(f"carry.{n}", v) for n, v in self.carry.items()}

    @property
    def levels(self) -> tuple["Config", ...]:
        """From the top down: there is only this one."""
        return (self,)

    def in_phase(self, model: Model | None, parameters: Mapping[str, float]) -> "Config":
        """With further parameters, and perhaps another model."""
        return replace(
            self, model=model or self.model, parameters={**self.parameters, **parameters}
        )

    def build(self, moves: int | None = None, state: Any = None) -> Runtime:
        """The agent in compiled form. `Runtime` documents the arguments."""
        return Runtime(self, moves, state)


def _planner(given: Any) -> Any:
    if inspect.isfunction(given):
        return FunctionPlanner(given)
    return Policies() if given is None else given


def _expect(value: Any, kind: type, name: str, example: str) -> Any:
    if not isinstance(value, kind):
        raise Error(f"{name} must be something like {example}, not {shown(value)}.")
    return value


def _by_step(name: str, value: Any, valid: Range, moves: int | None) -> float | tuple[float, ...]:
    if not (isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1 and len(value)):
        return float(valid(name, value))
    if len(value) > (moves or math.inf):
        raise Error(f"{name} has {len(value)} values, but a trial has only {moves} moves.")
    return tuple(valid(name, item) for item in value)


def rules_by_tables(memory: Any) -> dict[str, tuple[Rule, ...]]:
    """`{"A+B": (rule, ...)}` from any of the forms that `Agent` takes."""
    example = '{"B": windvane.memory.Window(8)}'
    by_tables = {}
    for key, given in _expect({} if memory is None else memory, Mapping, "memory", example).items():
        listed = given if isinstance(given, list | tuple) else [given]
        rules = [Custom(rule) if inspect.isfunction(rule) else rule for rule in listed]
        name = "+".join(map(str, key)) if isinstance(key, tuple) else str(key)
        for rule in rules:
            _expect(rule, Rule, f"The rule for {name}", "windvane.memory.Window(8)")
        by_tables[name] = tuple(rules)
    return by_tables
