"""A hierarchy's settings: its levels from the top down, and the joins between them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from windvane._settings import POSITIVE, Settings, count, flag, setting
from windvane.engine.config import Config
from windvane.engine.levels.runtime import LevelsRuntime
from windvane.errors import Error, shown
from windvane.inference.base import Inference
from windvane.model import Model
from windvane.model.model import MAX_MOVES

SIDES = ("upper", "lower")


@dataclass(frozen=True, eq=False)
class Join(Settings):
    """How a level lies under another: the arguments of `Hierarchy`, which documents them."""

    links: Any = None
    preferences: Any = None
    habits: Any = None
    reports: Any = None
    until: Any = None
    entropy_below: float | None = setting(None, POSITIVE)
    moves: int | None = setting(None, count(0, MAX_MOVES))
    success: Any = None
    continuing: Any = ()
    opening: Any = ()
    pause: bool | None = setting(None, flag)

    def _called(self, name: str) -> str:
        return name


@dataclass(frozen=True, eq=False)
class LevelsConfig:
    """`joins[i]` puts `levels[i + 1]` under `levels[i]`. A level is named by its nesting.

    To a world, and wherever one model or scheme is asked for, it is its lowest level.
    """

    levels: tuple[Config, ...]
    joins: tuple[Join, ...]
    names: tuple[str, ...]

    @property
    def model(self) -> Model:
        """The lowest level's."""
        return self.levels[-1].model

    @property
    def inference(self) -> Inference:
        """The lowest level's."""
        return self.levels[-1].inference

    def route(self, name: str) -> tuple[int, str]:
        """The level that a dotted name belongs to, and its name there.

        Where the name stops short of a level, it means the lowest one that it could.
        """
        prefix, parts = "", str(name).split(".")
        while prefix.rstrip(".") not in self.names:
            named = bool(parts) and parts[0].strip().lower() in SIDES
            prefix += (parts.pop(0).strip().lower() if named else "lower") + "."
        if not parts or get_close_matches(parts[0][:20].strip().lower(), SIDES, 1, 0.8):
            raise Error(
                f"{shown(name)} must be one of the levels {', '.join(self.names)}, and then one of "
                f"its settings, as in '{self.names[0]}.precision'."
            )
        if len(parts) == 1 and parts[0] in Join()._options():
            raise Error(
                f"{parts[0]} says how levels are joined, so it cannot be a parameter. Give it to "
                "Hierarchy(agent.upper, agent.lower, ...), which keeps what those have learned."
            )
        return self.names.index(prefix.rstrip(".")), ".".join(parts)

    def by_level(self, values: Mapping[Any, Any]) -> list[dict[str, Any]]:
        """Values by dotted name, shared out among the levels."""
        shares: list[dict[str, Any]] = [{} for _ in self.levels]
        for name, value in values.items():
            level, level_name = self.route(name)
            if level_name in shares[level]:
                raise Error(f"Two of the names mean {self.names[level]}.{level_name}. Keep one.")
            shares[level][level_name] = value
        return shares

    def branch(self, name: str) -> "LevelsConfig":
        """The hierarchy that is nested in this one under a name."""
        below = [i for i, level in enumerate(self.names) if level.startswith(f"{name}.")]
        names = tuple(self.names[i].removeprefix(f"{name}.") for i in below)
        return LevelsConfig(
            self.levels[below[0] : below[-1] + 1], self.joins[below[0] : below[-1]], names
        )

    def in_phase(self, model: Model | None, parameters: Mapping[str, float]) -> "LevelsConfig":
        """With further parameters, and perhaps another model for the lowest level."""
        models = [*[None] * len(self.joins), model]
        changes = zip(self.levels, models, self.by_level(parameters), strict=True)
        return dataclasses.replace(self, levels=tuple(c.in_phase(m, p) for c, m, p in changes))

    def build(self, moves: int | None = None, state: Any = None) -> LevelsRuntime:
        """As `Config.build`."""
        return LevelsRuntime(self, moves, state)
