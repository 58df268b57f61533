"""Players who follow a fixed strategy."""

import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Part, Struct, call, inline, part
from windvane._maths import copy, draw
from windvane._settings import FRACTION, REQUIRED, Settings, call_with_options, count, setting
from windvane.errors import Error, match, shown
from windvane.model import Axis, Model
from windvane.worlds.base import Axes, Interface, Port, SharedWorld, World
from windvane.worlds.games import RepeatedGame
from windvane.worlds.schedule import PERIOD, trial_numbers


class Script(Struct):
    """A partner in compiled form. It answers the last outcome that it saw in its first modality."""

    chances: Floats3  # [strategy, that outcome or else none, action]
    period: int  # trials with each strategy, or 0
    change_at: Ints
    last: int  # that outcome


@inline
def note_outcome(script: Script, outcome: int) -> None:
    """Take in the first modality's outcome, if it was shown."""
    if outcome >= 0:
        script.last = outcome


@inline
def next_chances(script: Script, trial: int, chances: Floats) -> None:
    """Fill in the probability of each action."""
    changes = trial // script.period if script.period else 0
    for start in script.change_at:
        changes += start <= trial
    copy(chances, script.chances[changes % len(script.chances), script.last])


class Partner(Settings, ABC):
    """A player who does not learn. It can take an agent's place in `simulate`."""

    @abstractmethod
    def _chances(self, actions: Axis, seen: Axis) -> Floats3:
        """As in `Script`."""

    def _script(self, world: SharedWorld, player: int) -> Script:
        interface, (actions, outcomes) = world._interfaces[player], world._axes_for(player)
        numbered = Axis.numbered("action", math.prod(interface.actions))
        seen = outcomes[0] if outcomes else Axis.numbered("outcome", interface.outcomes[0])
        chances = self._chances(actions[0] if len(actions) == 1 else numbered, seen)
        return Script(chances=np.array(chances, order="C"), last=len(seen))


@dataclass(frozen=True)
class Always(Partner):
    """A partner that always takes one `action`, given by label or number."""

    kind = "always"
    action: int | str = 0

    def _chances(self, actions: Axis, seen: Axis) -> Floats3:
        taken = np.arange(len(actions)) == actions.index(self.action, "action")
        return np.tile(taken * 1.0, (1, len(seen) + 1, 1))


def _distribution(name: str, value: object) -> tuple[float, ...]:
    listed = value if isinstance(value, list | tuple | np.ndarray) else ()
    chances = tuple(FRACTION(f"Each of {name}", chance) for chance in listed)
    if abs(sum(chances) - 1) > 1e-6:
        raise Error(f"{name} must be a list that sums to 1, not {shown(value)}.")
    return chances


@dataclass(frozen=True)
class Random(Partner):
    """A partner that draws each action with fixed `chances`, by default equal ones."""

    kind = "random"
    chances: Sequence[float] | None = setting(None, _distribution)

    def _chances(self, actions: Axis, seen: Axis) -> Floats3:
        chances = self.chances or [1 / len(actions)] * len(actions)
        if len(chances) != len(actions):
            raise Error(f"Random has {len(chances)} chances, but its seat {len(actions)} actions.")
        return np.tile(chances, (1, len(seen) + 1, 1))


@dataclass(frozen=True)
class TitForTat(Partner):
    """A partner that takes the action with the number of the last one that it saw.

    It watches its first modality, which in a game is the choice of the first other player.

    Args:
        first: Its action until it has seen any, by label or number.
        lapse: The probability of a uniformly random action instead.
    """

    kind = "tit-for-tat"
    first: int | str = 0
    lapse: float = setting(0.0, FRACTION)

    def _chances(self, actions: Axis, seen: Axis) -> Floats3:
        if len(seen) != len(actions):
            raise Error(
                f"TitForTat has {len(actions)} actions, so it cannot copy {seen.name!r}, which has "
                f"{len(seen)} outcomes. Use another partner."
            )
        replies = np.eye(len(actions))[[*range(len(seen)), actions.index(self.first, "action")]]
        return ((1 - self.lapse) * replies + self.lapse / len(actions))[None]


def read_partner(given: object) -> Partner:
    """A partner, or the one that a file describes by its kind and options."""
    if isinstance(given, Partner):
        return given
    options = {"kind": given} if isinstance(given, str) else given
    if not isinstance(options, Mapping):
        raise Error(f"Expected a partner, such as windvane.worlds.TitForTat(), not {shown(given)}.")
    options = {str(key).strip().lower(): value for key, value in options.items()}
    family = {each.kind: each for each in (Always, Random, Switching, TitForTat)}
    kind = match("partner", options.pop("kind", None), family)
    return call_with_options(family[kind], options, f"{kind} partner")


def _strategies(name: str, value: object) -> tuple[Partner, ...]:
    partners = tuple(map(read_partner, value)) if isinstance(value, list | tuple) else ()
    if len(partners) < 2 or any(isinstance(each, Switching) for each in partners):
        raise Error(f"{name} must list two or more partners that do not switch: {shown(value)}.")
    return partners


@dataclass(frozen=True)
class Switching(Partner):
    """A partner that goes through some strategies in turn, and then starts again.

    Args:
        strategies: Other partners.
        period: Trials with each.
        change_at: In place of a period, the trials, from 0, at which it goes on to the next.
    """

    kind = "switching"
    strategies: Sequence[Partner] = setting(REQUIRED, _strategies)
    period: int | None = setting(None, PERIOD)
    _: KW_ONLY
    change_at: Sequence[int] | None = setting(None, trial_numbers, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.period is None) == (self.change_at is None):
            raise Error("Give Switching either a period, such as period=50, or change_at.")

    def _chances(self, actions: Axis, seen: Axis) -> Floats3:
        return np.concatenate([each._chances(actions, seen) for each in self.strategies])

    def _script(self, world: SharedWorld, player: int) -> Script:
        script = super()._script(world, player)
        script.period, script.change_at = self.period or 0, np.array(self.change_at or (), np.int64)
        return script


@dataclass(frozen=True, eq=False)
class Against(World):
    """A game as a world for one `player`, with a partner in every other seat.

    It is the world of a task in which a person played another.
    """

    moves = 1
    game: RepeatedGame
    partner: Partner
    player: int = 0

    def __post_init__(self) -> None:
        count(0, self.game.players - 1)("player", self.player)
        for other in self.game._others(self.player):
            self.partner._script(self.game, other)

    def model(self, **options: Any) -> Model:
        return call_with_options(functools.partial(self.game.model, self.player), options, "model")

    @property
    def _interface(self) -> Interface:
        return dataclasses.replace(self.game._interfaces[self.player], waits=False)

    def _axes_for(self, player: int) -> Axes:
        return self.game._axes_for(self.player)

    def _build(self, port: Port) -> tuple[Part, Part]:
        ports, begin, move = self.game._open()
        others = self.game._others(self.player)
        opposed = _Opposed(
            first=ports[0],
            seat=ports[self.player],
            ports=[ports[other] for other in others],
            scripts=[self.partner._script(self.game, other) for other in others],
            chances=np.zeros(max(self.game.payoffs.shape[1:])),
            begin=begin,
            move=move,
            moves=self.game.moves,
        )
        return _begin.bind(opposed), _move.bind(opposed)


def payoff_matrix(world: SharedWorld) -> Floats2:
    """`[action, the other's action]`: a player's payoffs in a game of two, over their range."""
    if not isinstance(world, Against) or world.game.players != 2:
        raise Error("This model needs the payoffs of a game of two, as the task `game` has them.")
    if world.game.in_turn:
        raise Error("This model is for a game in which both choose at once. Use another.")
    payoffs = world.game._view(world.player)
    return np.ascontiguousarray(payoffs / (np.ptp(payoffs) or 1))


class _Opposed(Struct):
    first: Port  # the game's
    seat: Port  # the player's
    ports: list[Port]  # the partners'
    scripts: list[Script]
    chances: Floats
    begin: Part
    move: Part
    moves: int


@inline
def _play(opposed: _Opposed, port: Port, moved: bool) -> None:
    """Go on until it is the player's turn, or the round is over."""
    while opposed.first.move < opposed.moves and (moved or opposed.seat.waiting):
        for i in range(len(opposed.ports)):
            script, seat = opposed.scripts[i], opposed.ports[i]
            if not seat.waiting:
                chances = opposed.chances[: script.chances.shape[2]]
                note_outcome(script, seat.outcomes[0])
                next_chances(script, port.trial, chances)
                seat.actions[0] = draw(port.stream, chances)
        opposed.first.move += 1
        call(opposed.move, opposed.first)
    copy(port.outcomes, opposed.seat.outcomes)


@part
def _begin(opposed: _Opposed, port: Port) -> None:
    for i in range(len(opposed.scripts) if port.trial == 0 else 0):
        opposed.scripts[i].last = opposed.scripts[i].chances.shape[1] - 1
    opposed.first.move = 0
    call(opposed.begin, opposed.first)
    _play(opposed, port, False)


@part
def _move(opposed: _Opposed, port: Port) -> None:
    copy(opposed.seat.actions, port.actions)
    _play(opposed, port, True)
    for i in range(len(opposed.scripts)):
        note_outcome(opposed.scripts[i], opposed.ports[i].outcomes[0])
    copy(port.measures, opposed.seat.measures)
    port.success = opposed.seat.success
