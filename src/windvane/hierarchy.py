"""Agents joined in levels."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._agent import KINDS, Agent
from windvane.core.builder import State
from windvane.engine import changes
from windvane.engine.config import Config
from windvane.engine.levels.config import SIDES, Join, LevelsConfig
from windvane.engine.levels.runtime import LevelsRuntime, under
from windvane.engine.plan import Plan
from windvane.errors import Error, FrozenError, shown
from windvane.model.forms import ByKey, Key, Offer

Table = ArrayLike | ByKey[Key | ByKey[float]]  # see `Hierarchy`


class Hierarchy(Agent):
    """An agent in which a whole trial of `lower` lies under each step of `upper`.

    The upper level's prediction sets the lower level's first states, and the lower trial's
    likelihood of them returns as the upper level's outcome. A world sees only the lowest level,
    and `model`, `beliefs`, `counts` and `plan` are that level's. Dotted names start with "upper."
    or "lower.". It starts from what the two agents have learned, and leaves them as they are.

    A source is the name of an upper modality, or "action" for the upper level's last action. If
    anything comes from the action, the upper level's first step has no trial under it. A table is
    `[lower entry, upper outcome]`, or `{upper outcome: lower entry or {lower entry: value}}`.

    Args:
        upper, lower: Agents, or hierarchies, which are then joined where they meet.
        links: `{lower factor: source}`, matched by label, or `{lower factor: (source, table)}` of
            probabilities.
        preferences: `{lower modality: (source, table)}` of log-preferences, in place of its C.
        habits: `(source, table)` of probabilities, in place of the lower level's E.
        reports: `{upper modality: lower modality}`, or with `{lower outcome: upper outcome}` in a
            pair: the last outcome of a lower trial, which the upper level sees too.
        until: `{lower modality: outcomes}` that end a lower trial. One that was not seen counts
            if the belief makes it more probable than not.
        entropy_below: End it once the entropies of its linked first states sum to less, in nats.
        moves: End it after so many moves. By default those of its model, or else 1,023.
        success: As `until`, for the outcomes on which a lower trial has succeeded.
        continuing: Lower factors whose beliefs go on from one lower trial to the next, and start
            from D only when the whole trial does.
        opening: Lower modalities that, where a trial ends on its last move or on an outcome that
            was seen, are kept from it and open the next one.
        pause: Whether the world makes a move between two lowest trials, which the agent idles
            through with action 0, so that each starts with an observation of its own. Otherwise
            one goes on from where the last stopped. By default, if that level has no actions.
        seed: For the actions that `act` draws, at all levels. By default it follows from the two
            agents' seeds.
    """

    _config: LevelsConfig  # type: ignore[assignment]
    _runtime: LevelsRuntime  # type: ignore[assignment]

    def __init__(
        self,
        upper: Agent,
        lower: Agent,
        links: ByKey[Key | tuple[Key, Table]] | None = None,
        *,
        preferences: ByKey[tuple[Key, Table]] | None = None,
        habits: tuple[Key, Table] | None = None,
        reports: ByKey[Key | tuple[Key, ByKey[Key]]] | None = None,
        until: ByKey[Key | Sequence[Key]] | None = None,
        entropy_below: float | None = None,
        moves: int | None = None,
        success: ByKey[Key | Sequence[Key]] | None = None,
        continuing: Sequence[Key] = (),
        opening: Sequence[Key] = (),
        pause: bool | None = None,
        seed: int | None = None,
    ) -> None:
        sides = {"upper": upper, "lower": lower}
        for side, agent in sides.items():
            if not isinstance(agent, Agent):
                raise Error(f"{side} must be a windvane.Agent or Hierarchy, not {shown(agent)}.")
        above, below = (_as_levels(agent._config, side) for side, agent in sides.items())
        for level, name in zip(below.levels, below.names, strict=True):
            if level in above.levels:
                raise Error(
                    f"The level {name!r} is also {above.names[above.levels.index(level)]!r}, which "
                    "would put it under itself. Make a separate Agent for each level."
                )
        join = Join(
            links=links, preferences=preferences, habits=habits, reports=reports, until=until,
            entropy_below=entropy_below, moves=moves, success=success, continuing=continuing,
            opening=opening, pause=pause,
        )  # fmt: skip
        if seed is None:
            seed = int(np.random.PCG64([upper._seed, lower._seed]).random_raw()) // 2
        joins = (*above.joins, copy.deepcopy(join), *below.joins)
        self._start(
            LevelsConfig(above.levels + below.levels, joins, above.names + below.names),
            seed,
        )
        state = self._runtime.state()
        for side, agent in sides.items():
            state |= {f"{side}.{name}": view for name, view in (agent._learned() or {}).items()}
            self._started |= agent._learned() is not None
        self._runtime.restore(state)

    @property
    def upper(self) -> Agent:
        """The upper level as it is now, to read, `set` or join again. Only the whole is stepped."""
        return self._named("upper")

    @property
    def lower(self) -> Agent:
        """Likewise. If it is a hierarchy, it has an `upper` and a `lower` in turn."""
        return self._named("lower")

    def plan(self, available: Offer | None = None) -> Plan:
        """The lowest level's plan. If that needs a new trial, the levels above move first."""
        self._decide(available, explain=True)
        if self._runtime.compiled.idle:
            raise Error("There is no plan in the pause between two lower trials. Call act.")
        return super().plan(available)

    def __repr__(self) -> str:
        levels = zip(self._config.names, self._config.levels, strict=True)
        return f"Hierarchy({', '.join(f'{name}={level.model!r}' for name, level in levels)})"

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_" or name == "seed":
            return super().__getattr__(name)
        return _setting(self._config, name, self.lower)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (*SIDES, *Join()._options()):
            raise FrozenError(f"A hierarchy keeps its {name}. Make another from its levels.")
        super().__setattr__(name, value)

    @property
    def _must_choose(self) -> bool:
        level_runtime = self._runtime.compiled
        return super()._must_choose and (
            level_runtime.levels[-1].running or not level_runtime.pause
        )

    def _named(self, name: str) -> Any:
        names = self._config.names
        lowest = max(i for i, level in enumerate(names) if f"{level}.".startswith(f"{name}."))
        return (_Level if name in names else _Branch)(self, name, lowest)

    def _set(
        self,
        parameters: Mapping[str, Any],
        tables: Mapping[str, Any],
        beliefs: Any,
        level: int = -1,
    ) -> None:
        config, level = self._config, level % len(self._config.levels)
        marginals = changes.read_beliefs(beliefs, self._runtime.levels[level])
        if (
            marginals
            and level
            and not self._runtime.compiled.levels[level].running
            and self._in_trial
        ):
            raise Error("That level is between two trials. Set the beliefs of the one above it.")
        if not self._in_trial:
            factors = config.levels[level].model.factors
            self._runtime.refuse_linked(level, [f"D.{factors[f].name}" for f in marginals])
        if parameters or tables:
            shares = zip(config.levels, config.by_level(parameters), strict=True)
            levels, replaced = zip(*(
                changes.changed_config(level_config, values, tables if i == level else {})
                for i, (level_config, values) in enumerate(shares)
            ), strict=True)  # fmt: skip
            level_config = levels[level].model._tables
            self._runtime.refuse_linked(
                level, [level_config[table].name for table in replaced[level]]
            )
            self._change(dataclasses.replace(config, levels=levels), replaced)
        if marginals:
            changes.believe(self._live.levels[level], marginals)

    def _carried_over(self, runtime: Any, replaced: Any) -> State:
        old = self._runtime
        in_trial = {n: v for n, v in old.state(passing=True).items() if n.startswith("trial.")}
        return in_trial | old.named(map(changes.carried_over, old.levels, runtime.levels, replaced))


KINDS[LevelsConfig] = Hierarchy


def _as_levels(config: Config | LevelsConfig, side: str) -> LevelsConfig:
    if isinstance(config, Config):
        return LevelsConfig((config,), (), (side,))
    return dataclasses.replace(config, names=tuple(f"{side}.{name}" for name in config.names))


def _setting(config: LevelsConfig, name: str, lower: Agent) -> Any:
    """An argument of `Hierarchy`, or else a setting of its lowest level."""
    if name in Join()._options():
        above = sum(level.startswith("upper") for level in config.names)
        return copy.deepcopy(getattr(config.joins[above - 1], name))
    if not hasattr(lower, name):
        raise AttributeError(f"'Hierarchy' object has no attribute {name!r}")
    return getattr(lower, name)


class _Level(Agent):
    """One level of a hierarchy, live. A copy of it is an ordinary agent."""

    def __init__(self, whole: Hierarchy, name: str, number: int) -> None:
        self._whole, self._name, self._number = whole, name, number
        self._seed, self._seeded = whole._seed, False

    _config = property(lambda self: self._whole._config.levels[self._number])
    _runtime = property(lambda self: self._whole._runtime.levels[self._number])
    _started = property(lambda self: self._whole._started)
    _live = property(lambda self: self._whole._live.levels[self._number])
    _in_trial = property(lambda self: self._whole._in_trial)

    @property
    def _steps_seen(self) -> int:
        below = self._whole._runtime.compiled.levels[self._number + 1 :]
        return super()._steps_seen + bool(below and below[0].running)

    def _state(self) -> State:
        """Only what it has learned: its trial makes no sense without the other levels."""
        learned = {name: view.copy() for name, view in (self._learned() or {}).items()}
        return {"seed": super()._state()["seed"]} | learned

    def _set(self, parameters: Mapping[str, Any], tables: Mapping[str, Any], beliefs: Any) -> None:
        named = {f"{self._name}.{key}": value for key, value in parameters.items()}
        self._whole._set(named, tables, beliefs, self._number)
        self._whole._note_change()

    def _run(self, commands: int, action: int = -1) -> int:
        return self._whole._run(commands, action)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise FrozenError(
            "A level is stepped only as part of its hierarchy. Step that, or see every level's "
            "plans in the record of a simulation."
        )

    def __setattr__(self, name: str, value: Any) -> None:
        """A view is made anew at each reading, so a name of the caller's own would be lost."""
        super().__setattr__(name, value)
        if name[0] != "_" and (name in vars(self) or name == "seed"):
            raise FrozenError(f"A level has no {name} to set. Set that on the whole hierarchy.")

    observe = plan = explain = act = end_trial = sleep = _refuse


class _Branch(_Level):
    """A hierarchy within another, live. Like any hierarchy, it reads as its lowest level."""

    _config = property(lambda self: self._whole._config.branch(self._name))
    upper = property(lambda self: self._named("upper"))
    lower = property(lambda self: self._named("lower"))
    __repr__ = Hierarchy.__repr__

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_" or name == "seed":
            return super().__getattr__(name)
        return _setting(self._config, name, self.lower)

    def _named(self, name: str) -> Any:
        return self._whole._named(f"{self._name}.{name}")

    def _learned(self) -> State | None:
        state = self._whole._learned()
        return state and under(self._name, state)
