"""A world as a Gymnasium environment."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from windvane._jit import Part, Struct, call, entry
from windvane._jit.struct import SCALARS
from windvane._kinds import from_data, kinds
from windvane._maths import fill, reseed
from windvane._settings import SEED
from windvane.engine.drivers.episodes import WORLD_STREAMS
from windvane.errors import Error, shown
from windvane.worlds import ArrayWorld, Custom
from windvane.worlds.arrays import TabularWorld
from windvane.worlds.base import Port, World

_RESTART, _BEGIN, _MOVE = range(3)


class Environment(gymnasium.Env[Any, Any]):
    """Each of Gymnasium's episodes is one of the world's trials.

    It ends as terminated if the task is over: at a goal, in a state that no action leaves, or after
    the last choice of a bandit or a two-step trial. If the moves merely ran out, it is truncated.

    `reset()` starts the next trial, so the world changes on its schedule. `reset(seed=s)` goes back
    to trial 0 of what `simulate` calls episode 0 from seed s. The last move of a trial is rewarded
    with the world's headline measure, and its `info` holds all the measures.

    A world that can hold actions back has joint actions, as single numbers. Before each move,
    `info["action_mask"]` says which are on offer, and any other is refused.

    A pickled or deep copy carries on exactly as the original would, even in the middle of a trial.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        if render_mode is not None:
            raise Error(f"Nothing is drawn, so render_mode is None, not {shown(render_mode)}.")
        if not isinstance(world, World):
            raise Error(f"Expected a world from windvane.worlds, not {shown(world)}.")
        if not world.moves:
            raise Error(f"{type(world).__name__} has no moves, so it cannot be an environment.")
        self.world, self._interface = world, world._interface
        self._actions = self._interface.actions or (1,)
        joint = (math.prod(self._actions),)  # a mask for each factor could not say every offer
        self.action_space = _space(joint if self._interface.offers else self._actions)
        self._seen = len(self._interface.outcomes) - self._interface.optional_outcomes
        self.observation_space = _space(self._interface.outcomes[: self._seen])
        port = self._interface.open_port()
        begin, move = world._build(port)
        self._driver = _Driver(port=port, begin=begin, move=move)
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a trial. There are no `options`."""
        if options:
            raise Error(f"reset takes no options here, not {shown(options)}. Give them to make.")
        super().reset(seed=seed)
        if seed is None and not self._started:
            seed = int(self.np_random.integers(2**63 - 1))
        self._driver.port.offer[:] = 1
        _drive(self._driver, _BEGIN if seed is None else _RESTART, SEED("seed", seed or 0))
        self._started = True
        return self._observation(), self._offer()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Make a move."""
        port, interface = self._driver.port, self._interface
        if not self._started or port.move == self.world.moves or port.ended:
            raise Error("No trial is under way. Call reset.")
        if not self.action_space.contains(action):
            raise Error(f"The action must be in {self.action_space}, not {shown(action)}.")
        if interface.offers:
            if not port.offer[action]:
                raise Error(f"The action {action} is not on offer. See info['action_mask'].")
            port.offer[:], action = 1, np.unravel_index(action, self._actions)
        port.actions[:] = action
        _drive(self._driver, _MOVE, 0)
        if port.move < self.world.moves and not port.ended:
            return self._observation(), 0.0, False, False, self._offer()
        values = zip(interface.measures, port.measures.tolist(), strict=True)
        measures = {name: value for name, value in values if not np.isnan(value)}
        reward = measures.get(interface.headline or "", 0.0)
        over = port.ended or _is_over(self.world, port)
        return self._observation(), reward, over, not over, measures

    def render(self) -> None:
        """Nothing, as Gymnasium asks when `render_mode` is None."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled state holds addresses, so a copy is built afresh and given its values."""
        attributes = {name: value for name, value in vars(self).items() if name != "_driver"}
        return type(self), (self.world,), (attributes, _memory_of(self._driver))

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, NDArray[Any]]]) -> None:
        vars(self).update(state[0])
        for name, view in _memory_of(self._driver).items():
            # Constants may be read-only, and a function that runs uncompiled has a flag more.
            if name in state[1] and view.flags.writeable:
                view[...] = state[1][name]

    def _offer(self) -> dict[str, Any]:
        mask = (self._driver.port.offer > 0).astype(np.int8)
        return {"action_mask": mask} if self._interface.offers else {}

    def _observation(self) -> Any:
        outcomes = self._driver.port.outcomes[: self._seen]
        return outcomes[0] if len(outcomes) == 1 else outcomes.copy()


def register_worlds() -> None:
    """Give an id to each kind of world in which there is something to do."""
    for kind, built in kinds(World).items():
        if (name := f"windvane/{built.__name__}-v0") not in gymnasium.registry and getattr(
            built, "moves", 1
        ) != 0:
            gymnasium.register(name, f"{__name__}:_make", kwargs={"kind": kind})


def _make(render_mode: str | None = None, **options: Any) -> Environment:
    return Environment(from_data(World, options, "world"), render_mode)


def _is_over(world: World, port: Port) -> bool:
    """Whether a trial that has had its last move would have ended with more moves to spare."""
    if port.success or "moves" not in world._options():  # then the task itself sets their number
        return True
    if isinstance(world, ArrayWorld | Custom) and world.moves == 1:
        return True
    if not isinstance(world, TabularWorld):
        return False
    model = world._regimes[int(port.measures[0])]
    for factor in model.controlled:
        parents = [port.states[parent] for parent in model.B_dependencies[factor]]
        if (model.B[factor][port.states[factor], *parents] < 1).sum():
            return False
    return bool(model.controlled)


def _memory_of(driver: Struct) -> dict[str, NDArray[Any]]:
    """Views of every number that a driver reaches, but for addresses, by the way there."""
    views, met, waiting = {}, set(), [("", driver)]
    for path, struct in waiting:
        if isinstance(struct, Part):
            waiting.append((path, struct._owners[0]))
        elif struct.address not in met:
            met.add(struct.address)
            for name, (_, kind) in struct._layout.items():
                value = struct.view(name) if kind.item in SCALARS else vars(struct).get(name)
                if isinstance(value, Struct):
                    waiting.append((f"{path}.{name}", value))
                elif isinstance(value, list):
                    waiting += [(f"{path}.{name}.{n}", each) for n, each in enumerate(value)]
                elif value is not None:
                    views[f"{path}.{name}"] = value
    return views


def _space(sizes: tuple[int, ...]) -> spaces.Space[Any]:
    return spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(list(sizes))


class _Driver(Struct):
    port: Port
    begin: Part
    move: Part


@entry
def _drive(driver: _Driver, command: int, seed: int) -> None:
    port = driver.port
    if command == _MOVE:
        port.move += 1
        call(driver.move, port)
        return
    port.trial += 1
    if command == _RESTART:
        port.trial = 0
        reseed(port.stream, seed, 0, WORLD_STREAMS)
        reseed(port.changes, seed, 0, WORLD_STREAMS + 1)
    fill(port.measures, 0.0)
    port.move, port.success, port.ended = 0, 0.0, False
    call(driver.begin, port)
