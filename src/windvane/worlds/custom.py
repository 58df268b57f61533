"""A user's own world, written as plain functions."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Bytes, Floats, Floats2, Ints, Ints2, Part, Struct, call, part
from windvane._jit.user import UserFunction, arguments_of, parameters_of
from windvane._maths import copy
from windvane._settings import REQUIRED, count, setting
from windvane.errors import Error, shown
from windvane.model.entries import numeric
from windvane.model.model import MAX_MOVES
from windvane.worlds.base import MAX_PLAYERS, Interface, Port, World

_OFFERED = {
    "state": "struct.state",
    "actions": "shared.actions",
    "trial": "shared.trial",
    "move": "shared.move",
    "rng": "shared.stream",
    "measures": "shared.measures",
    "available": "shared.offer",
    "ended": "struct.ended",
}
_OFFERED_BY_PLAYER = _OFFERED | {
    "actions": "struct.actions",
    "measures": "struct.measures",
    "available": "struct.offers.reshape((len(struct.waiting), -1))",
    "waiting": "struct.waiting",
}
_BAD_OUTCOMES = "A world's function must return one outcome per modality, each within its size."
_BAD_PLAYERS = (
    "A world's function must return a list for each player, with one outcome per modality. Each is "
    "within its size, or -1 if it is not shown."
)
Sizes = tuple[int, ...]


def _sizes(name: str, value: Any) -> Sizes | tuple[Sizes, ...]:
    def flat(sizes: Any) -> Sizes:
        if not isinstance(sizes, list | tuple):
            raise Error(f"{name} must be a list of sizes, such as [2], not {shown(sizes)}.")
        return tuple(count()(f"Each of {name}", size) for size in sizes)

    by_player = isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple)
    return tuple(map(flat, value)) if by_player else flat(value)


@dataclass(frozen=True, eq=False)
class Custom(World):
    """A world of your own. It is compiled if Numba can, and otherwise runs as it is.

    Both functions return a list or tuple with one outcome per modality. They name what they need:
    `state`, an array of floats that lasts through an episode; `actions`, one per controlled factor;
    `trial`, from 0; `move`, from 1; `rng`, whose `random()` is uniform in [0, 1); and `measures`,
    an array to write into, zero at the start of each trial. To hold actions back from the next
    move, take `available`, which has a 1 for each joint action, and write 0 there. To end a
    trial early, take `ended` and set `ended[0] = 1`. Any other argument is a parameter, and needs
    a number as its default.

    With several `players`, the functions return such a list for each player, in which -1 is an
    outcome that is not shown. `actions`, `measures` and `available` then have a row for each. To
    move in turn, take `waiting` and set `waiting[player] = 1`: that player neither sees these
    outcomes nor makes the next move. Everyone sees the last outcomes of a trial.

    Args:
        start: Starts a trial.
        step: Makes a move.
        actions: The number of actions of each controlled factor, or such a list for each player.
        outcomes: The number of outcomes of each modality, likewise.
        moves: Moves in a trial.
        state: The state at the start of an episode.
        measures: Their names. A trial succeeds if one called "success" is above 0.
        players: How many share the world.
        parameters: Values in place of the functions' defaults. Other values compile nothing anew.
    """

    start: Callable[..., Sequence[int] | Sequence[Sequence[int]]]
    step: Callable[..., Sequence[int] | Sequence[Sequence[int]]]
    _: KW_ONLY
    actions: Sequence[int] | Sequence[Sequence[int]] = setting(REQUIRED, _sizes, kw_only=True)
    outcomes: Sequence[int] | Sequence[Sequence[int]] = setting(REQUIRED, _sizes, kw_only=True)
    moves: int = setting(1, count(1, MAX_MOVES), kw_only=True)
    state: Sequence[float] = (0.0,)
    measures: Sequence[str] = ()
    players: int = setting(1, count(1, MAX_PLAYERS), kw_only=True)
    parameters: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        numeric(self.state, "A world's state")
        if isinstance(self.measures, str):
            raise Error(f"measures must be a list of names, such as [{self.measures!r}].")
        values = parameters_of([self.start, self.step], self._offered, self.parameters)
        self.__dict__["parameters"] = values
        for name in "actions", "outcomes":
            if (given := len(self._by_player(name))) != self.players:
                raise Error(f"{name} has lists for {given} players, but players is {self.players}.")

    @property
    def _offered(self) -> dict[str, str]:
        return _OFFERED if self.players == 1 else _OFFERED_BY_PLAYER

    def _by_player(self, name: str) -> tuple[Sizes, ...]:
        sizes = getattr(self, name)
        return sizes if sizes and isinstance(sizes[0], tuple) else (sizes,) * self.players

    @functools.cached_property
    def _interfaces(self) -> tuple[Interface, ...]:
        names = list(self.measures)
        taken = {n for f in (self.start, self.step) for n in arguments_of(f, self._offered)[0]}
        return tuple(
            Interface(
                actions=actions,
                outcomes=outcomes,
                measures=dict.fromkeys(names, float),
                headline="success" if "success" in names else next(iter(names), None),
                has_success="success" in names,
                offers="available" in taken,
                waits="waiting" in taken,
            )
            for actions, outcomes in zip(
                *map(self._by_player, ("actions", "outcomes")), strict=True
            )
        )

    @property
    def _interface(self) -> Interface:
        if self.players > 1:
            raise Error(f"This needs a world for one agent, but that has {self.players} players.")
        return self._interfaces[0]

    def _build(self, port: Port) -> tuple[Part, Part]:
        return self._parts([port])

    def _open(self) -> tuple[list[Port], Part, Part]:
        ports = [interface.open_port() for interface in self._interfaces]
        return ports, *self._parts(ports)

    def _parts(self, ports: list[Port]) -> tuple[Part, Part]:
        """The ports' arrays become rows of those that the functions are given."""
        first_state = numeric(self.state, "A world's state").ravel()
        values = self.parameters or {}
        offered = self._offered | {n: f"struct.parameters[{i}]" for i, n in enumerate(values)}
        world = _Custom(
            parameters=np.array(list(values.values()), np.float64),
            first_state=first_state,
            state=first_state.copy(),
            ended=np.zeros(1, np.int64),
            ports=ports,
            sizes=np.zeros((len(ports), max(len(port.outcomes) for port in ports)), np.int64),
            waiting=np.zeros(len(ports), np.int64),
            success=[*self.measures, "success"].index("success"),
        )
        for row, interface in zip(world.sizes, self._interfaces, strict=True):
            row[: len(interface.outcomes)] = interface.outcomes
        world.actions, world.measures = _as_rows(ports, "actions"), _as_rows(ports, "measures")
        world.offers = _as_rows(ports, "offer").reshape(-1)

        def bound(function: Callable[..., Any]) -> Part:
            sources = {n: offered[n] for n in arguments_of(function, self._offered)[0]}
            show = _show if self.players == 1 else _show_each
            return UserFunction(function, sources, show, (_Custom, Port)).bind(world, ports[0])

        world.start = bound(self.start)
        return _begin.bind(world), bound(self.step)


def _as_rows(ports: list[Port], name: str) -> NDArray[Any]:
    views = [port.view(name) for port in ports]
    rows = np.zeros((len(ports), max(map(len, views))), views[0].dtype)
    for port, view, row in zip(ports, views, rows, strict=True):
        row[: len(view)] = view
        setattr(port, name, row[: len(view)])
    return rows


class _Custom(Struct):
    start: Part
    first_state: Floats
    state: Floats
    parameters: Floats
    ended: Ints
    ports: list[Port]
    sizes: Ints2  # [player, modality]
    actions: Ints2  # [player, controlled factor]
    measures: Floats2  # [player, measure]
    offers: Bytes  # [player * joint action]
    waiting: Ints  # [player]
    success: int  # its place among the measures, or their number


@part
def _begin(world: _Custom, port: Port) -> None:
    if port.trial == 0:
        copy(world.state, world.first_state)
    call(world.start, port)


def _show(outcomes: Any, world: _Custom, port: Port) -> None:
    if outcomes is None or len(outcomes) != len(port.outcomes):
        raise Error(_BAD_OUTCOMES)
    for modality in range(len(port.outcomes)):
        outcome = outcomes[modality]
        if not 0 <= outcome < world.sizes[0, modality] or outcome != int(outcome):
            raise Error(_BAD_OUTCOMES)
        port.outcomes[modality] = int(outcome)
    port.ended, world.ended[0] = world.ended[0] != 0, 0
    if world.success < len(port.measures):
        port.success = 1.0 if port.measures[world.success] > 0.0 else 0.0


def _show_each(outcomes: Any, world: _Custom, first: Port) -> None:
    if outcomes is None or len(outcomes) != len(world.waiting):
        raise Error(_BAD_PLAYERS)
    for player in range(len(world.waiting)):
        port, seen = world.ports[player], outcomes[player]
        if isinstance(seen, (int, float, np.int64)) or len(seen) != len(port.outcomes):
            raise Error(_BAD_PLAYERS)
        for modality in range(len(port.outcomes)):
            outcome = seen[modality]
            if not -1 <= outcome < world.sizes[player, modality] or outcome != int(outcome):
                raise Error(_BAD_PLAYERS)
            port.outcomes[modality] = int(outcome)
        port.waiting, world.waiting[player] = world.waiting[player] != 0, 0
        if world.success < len(port.measures):
            port.success = 1.0 if port.measures[world.success] > 0.0 else 0.0
    first.ended, world.ended[0] = world.ended[0] != 0, 0
