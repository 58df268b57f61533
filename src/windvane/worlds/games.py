"""Repeated games: each trial is a round, in which every player makes one choice."""

import functools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane._jit import Floats2, Ints, Ints2, Part, Struct, part
from windvane._maths import fill
from windvane._settings import (
    FINITE,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    REQUIRED,
    count,
    flag,
    setting,
)
from windvane.errors import Error, shown
from windvane.model import Axis, Counts, Model
from windvane.model.entries import numeric
from windvane.worlds.base import NOT_SHOWN, Axes, Interface, Port, SharedWorld

MAX_PAYOFFS = 2**22
MAX_MODEL_ENTRIES = 2**24  # of one table


class RepeatedGame(SharedWorld):
    """A game that is given by everyone's payoff for each combination of choices.

    A round ends with each player being shown the others' choices, and then its payoff. A player
    who moves in turn has seen the earlier choices of the round, and otherwise it has seen nothing.
    """

    payoffs: Any  # [player, action of 0, action of 1, ...]
    in_turn: bool
    _choices: tuple[Axis, ...]  # [player]

    @property
    def players(self) -> int:
        """How many there are."""
        return len(self.payoffs)

    @property
    def moves(self) -> int:  # type: ignore[override]
        """Moves in a round: one, or one for each player if they move in turn."""
        return self.players if self.in_turn else 1

    def model(
        self,
        player: int = 0,
        *,
        last_round: bool = False,
        reward: float = 1.0,
        guilt: float = 0.0,
        prior: float = 1.0,
    ) -> Model:
        """A model that prefers payoff, and learns what each of the others does, as "B".

        Its factors are `choice` and `other`, or with more players `player0`, `player1` and so on:
        each player's latest choice. What others do before its turn is learned as "D". It has no
        last step, so a planner with a longer horizon looks into later rounds.

        Args:
            player: Whose it is, from 0.
            last_round: Learn what the others do given all the choices of the last round.
            reward: The log-preference for each unit of payoff.
            guilt: The share of its lead over the others that it takes off its payoff, as in
                Fehr and Schmidt (1999): the lead is the mean of max(payoff - other's payoff, 0).
            prior: The count that each of another player's actions starts with.
        """
        player = count(0, self.players - 1)("player", player)
        last_round, prior = flag("last_round", last_round), POSITIVE("prior", prior)
        reward, guilt = FINITE("reward", reward), FINITE("guilt", guilt)
        order = [player, *self._others(player)]
        factors = [Axis("choice", self._choices[player].labels), *self._axes_for(player)[1][:-1]]
        sizes, everyone = [len(factor) for factor in factors], list(range(self.players))
        earlier = [f for f, other in enumerate(order) if self.in_turn and other < player]
        amounts = {"payoff": self.payoffs[player]}
        if guilt:
            leads = np.maximum(self.payoffs[player] - self.payoffs, 0)
            amounts["lead"] = leads.sum(axis=0) / (self.players - 1)
        levels = {name: _levels(each.transpose(order)) for name, each in amounts.items()}
        largest = max(*sizes, *(len(values) for values, _ in levels.values())) * math.prod(sizes)
        if largest > MAX_MODEL_ENTRIES:
            raise Error(
                f"The model would have a table of {largest:,} entries; the limit is "
                f"{MAX_MODEL_ENTRIES:,}. Give the game fewer players or fewer distinct payoffs."
            )
        B: list[Any] = [np.repeat(np.eye(sizes[0])[:, None], sizes[0], axis=1)]
        parents, follows = [[0]], dict[int, int]()
        for f in everyone[1:]:
            if f in earlier:
                B.append(np.eye(sizes[f]))
                parents.append([f])
                continue
            parents.append(everyone if last_round else sorted([f, *earlier]))
            replies = sizes[0] if self.in_turn else 1
            columns = (*(sizes[parent] for parent in parents[f]), replies)
            told_apart = [1 if p == f and not last_round else sizes[p] for p in parents[f]]
            ties = np.arange(math.prod(told_apart) * replies).reshape(*told_apart, replies)
            tie = None if last_round else np.broadcast_to(ties, columns).copy()
            B.append(Counts(np.full((sizes[f], *columns), prior), tie=tie))
            follows |= {f: 0} if self.in_turn else {}
        weights = {"payoff": reward, "lead": -reward * guilt}
        return Model(
            A=[
                *(np.eye(size) for size in sizes[1:]),
                *(np.equal.outer(np.arange(len(v)), level) * 1.0 for v, level in levels.values()),
            ],
            B=B,
            C=[*[None] * len(sizes[1:]), *(weights[n] * v for n, (v, _) in levels.items())],
            D=[Counts(np.full(sizes[f], prior)) if f in earlier else None for f in everyone],
            A_dependencies=[*([f] for f in everyone[1:]), *[everyone] * len(levels)],
            B_dependencies=parents,
            controlled=[0],
            follows=follows or None,
            persistent=[f for f in everyone if f not in earlier],
            states={factor.name: factor.labels for factor in factors},
            outcomes={factor.name: factor.labels for factor in factors[1:]}
            | {name: _texts(values) for name, (values, _) in levels.items()},
            actions={factors[f].name: factors[0].labels for f in (0, *follows)},
            unseen=list(levels)[1:],
        )

    def _others(self, player: int) -> list[int]:
        return [other for other in range(self.players) if other != player]

    def _view(self, player: int) -> NDArray[np.float64]:
        """A player's payoffs, `[its action, the others' in order]`."""
        return np.moveaxis(self.payoffs[player], player, 0)

    def _axes_for(self, player: int) -> Axes:
        others = [
            Axis("other" if self.players == 2 else f"player{other}", self._choices[other].labels)
            for other in self._others(player)
        ]
        payoff = Axis("payoff", _texts(_levels(self.payoffs[player])[0]))
        return [Axis("choice", self._choices[player].labels)], [*others, payoff]

    @functools.cached_property
    def _interfaces(self) -> tuple[Interface, ...]:
        return tuple(
            Interface(
                actions=(len(self._choices[player]),),
                outcomes=tuple(map(len, self._axes_for(player)[1])),
                measures={"action": int, "payoff": float},
                headline="payoff",
                has_success=True,
                waits=self.in_turn,
            )
            for player in range(self.players)
        )

    def _check(self, model: Model, player: int = 0) -> None:
        """Another player's model often has the right sizes, so look at what it expects to earn."""
        table = model._tables_of("A")[len(model._seen) - 1]

        def suits(seat: int) -> bool:
            values, level = _levels(self._view(seat))
            same = table.axes[0].labels == _texts(values) and table.shape[1:] == level.shape
            return same and np.array_equal(table.row, level.ravel())

        if not suits(player):
            for other in filter(suits, self._others(player)):
                raise Error(f"The model has the payoffs of player {other}. Use model({player}).")
        super()._check(model, player)

    def _open(self) -> tuple[list[Port], Part, Part]:
        ports = [interface.open_port() for interface in self._interfaces]
        payoffs = self.payoffs.reshape(self.players, -1).copy()
        spans = np.ptp(payoffs, axis=1, keepdims=True)
        rounds = _Rounds(
            ports=ports,
            in_turn=self.in_turn,
            sizes=np.array(self.payoffs.shape[1:], np.int64),
            payoffs=payoffs,
            levels=np.array([_levels(row)[1] for row in payoffs], np.int64),
            successes=(payoffs - payoffs.min(axis=1, keepdims=True)) / np.where(spans, spans, 1),
        )
        return ports, _begin.bind(rounds), _move.bind(rounds)


def _levels(amounts: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The distinct amounts, rising, and each entry's place among them. Rounding error aside."""
    values, places = np.unique(amounts, return_inverse=True)
    texts = np.array(_texts(values))
    new = np.r_[True, texts[1:] != texts[:-1]]
    return values[new], (np.cumsum(new) - 1)[places].reshape(amounts.shape)


def _texts(values: ArrayLike) -> tuple[str, ...]:
    return tuple(f"{value + 0.0:.12g}" for value in np.ravel(values))


def _payoffs(name: str, value: object) -> NDArray[np.float64]:
    payoffs = np.array(numeric(value, name), np.float64)
    if payoffs.ndim < 3 or len(payoffs) != payoffs.ndim - 1 or not payoffs.size:
        raise Error(
            f"{name} have the shape {payoffs.shape}, but must be [player, action of player 0, "
            "action of player 1, ...] for two players or more, such as (2, 3, 3). For a symmetric "
            "game with the matrix M, give [M, M.T]."
        )
    if payoffs.size > MAX_PAYOFFS or not np.isfinite(payoffs).all():
        raise Error(f"{name} must be finite numbers, and at most {MAX_PAYOFFS:,} of them.")
    payoffs.flags.writeable = False
    return payoffs


@dataclass(frozen=True, eq=False)
class Game(RepeatedGame):
    """A game for two or more players, played once in each trial.

    Its measures are each player's `action`, from 0, and `payoff`. Where a rule or a rival needs a
    success or a reward, that is the payoff, scaled from 0 at the player's worst to 1 at its best.

    Args:
        payoffs: `[player, action of player 0, action of player 1, ...]`.
        actions: Their labels: one list for all, or a list for each player.
        in_turn: Whether the players choose one after another, each seeing the earlier choices.
    """

    kind = "game"
    payoffs: ArrayLike = setting(REQUIRED, _payoffs)
    actions: Sequence[str] | Sequence[Sequence[str]] | None = None
    _: KW_ONLY
    in_turn: bool = setting(False, flag, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes, given = np.shape(self.payoffs)[1:], self.actions
        listed: Any = [range(size) for size in sizes] if given is None else given
        if not (isinstance(listed, list | tuple) and listed and np.ndim(listed[0])):
            listed = [listed] * self.players
        self.__dict__["_choices"] = axes = tuple(Axis.labelled("actions", each) for each in listed)
        if tuple(map(len, axes)) != sizes:
            raise Error(
                f"The players have {list(sizes)} actions in the payoffs, which the labels "
                f"{shown(given)} do not fit. Give one list for all, or a list for each player."
            )


def _fractions(name: str, value: object) -> tuple[float, ...]:
    if not isinstance(value, list | tuple) or not 2 <= len(set(map(str, value))) == len(value):
        raise Error(f"{name} must list different shares, such as [0, 0.5], not {shown(value)}.")
    return tuple(FRACTION(f"Each of {name}", share) for share in value)


@dataclass(frozen=True, eq=False)
class Trust(RepeatedGame):
    """The trust game of Berg, Dickhaut and McCabe (1995), repeated, with the measures of `Game`.

    Player 0, the investor, sends a share of its endowment, which is multiplied on the way. Player
    1, the trustee, sees that, and returns a share of what arrived.

    Args:
        endowment: What the investor has in each round.
        multiplier: On what is sent.
        investments: The shares that can be sent.
        returns: The shares that can be returned.
    """

    kind = "trust"
    in_turn = True
    endowment: float = setting(10.0, POSITIVE)
    multiplier: float = setting(3.0, NON_NEGATIVE)
    investments: Sequence[float] = setting((0.0, 0.5, 1.0), _fractions)
    returns: Sequence[float] = setting((0.0, 0.25, 0.5), _fractions)

    def __post_init__(self) -> None:
        super().__post_init__()
        sent = self.endowment * np.array(self.investments)[:, None]
        returned = self.multiplier * sent * np.array(self.returns)
        payoffs = [self.endowment - sent + returned, self.multiplier * sent - returned]
        self.__dict__["payoffs"] = _payoffs("The payoffs", payoffs)
        self.__dict__["_choices"] = tuple(
            Axis.labelled("actions", [f"{verb} {100 * share:g}%" for share in shares])
            for verb, shares in (("send", self.investments), ("return", self.returns))
        )


class _Rounds(Struct):
    ports: list[Port]
    in_turn: bool
    sizes: Ints  # [player]: of its actions
    payoffs: Floats2  # [player, everyone's actions]
    levels: Ints2  # likewise, as outcomes
    successes: Floats2  # likewise, from 0 to 1


@part
def _begin(rounds: _Rounds, _: Port) -> None:
    for player in range(len(rounds.ports)):
        fill(rounds.ports[player].outcomes, NOT_SHOWN)
        rounds.ports[player].waiting = rounds.in_turn and player > 0


@part
def _move(rounds: _Rounds, first: Port) -> None:
    ports = rounds.ports
    if rounds.in_turn and first.move < len(ports):
        ports[first.move - 1].waiting, ports[first.move].waiting = True, False
        for other in range(first.move):
            ports[first.move].outcomes[other] = ports[other].actions[0]
        return
    played = 0
    for player in range(len(ports)):
        played = played * rounds.sizes[player] + ports[player].actions[0]
    for player in range(len(ports)):
        port = ports[player]
        for place in range(len(ports) - 1):
            port.outcomes[place] = ports[place + (place >= player)].actions[0]
        port.outcomes[len(ports) - 1] = rounds.levels[player, played]
        port.measures[0], port.measures[1] = port.actions[0], rounds.payoffs[player, played]
        port.success = rounds.successes[player, played]
