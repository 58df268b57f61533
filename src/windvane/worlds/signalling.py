"""Agents who share their beliefs, by telling their neighbours what they take to be true."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from windvane._jit import Floats, Ints2, Part, Struct, part
from windvane._maths import fill, uniform
from windvane._settings import FINITE, FRACTION, POSITIVE, count, setting
from windvane.errors import Error
from windvane.model import Axis, Counts, Model
from windvane.worlds.base import MAX_PLAYERS, NOT_SHOWN, Axes, Interface, Port, SharedWorld


def _reliabilities(name: str, value: object) -> float | tuple[float, ...]:
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(FRACTION(f"Each of {name}", item) for item in value)
    return float(FRACTION(name, value))


@dataclass(frozen=True, eq=False)
class Signalling(SharedWorld):
    """In each trial one of some states is true, and each player gets a private cue about it.

    All say which they think it is, hear their neighbours, and say it again. Then the answer is
    shown. The measures are `first_success` and `success`, for whether a player was right the first
    and the second time, and `action`, which is what it said last.

    Args:
        players: They sit in a ring.
        reliability: The chance that a cue is the true state, or that chance for each player.
        neighbours: How many each player hears, the nearest first. By default two, or one of a pair.
        states: How many could be true.
    """

    kind = "signalling"
    moves = 2
    players: int = setting(3, count(2, MAX_PLAYERS))
    reliability: float | Sequence[float] = setting(0.7, _reliabilities)
    neighbours: int | None = setting(None, count(1, 256))
    states: int = setting(2, count(2, 256))

    def __post_init__(self) -> None:
        super().__post_init__()
        count(1, self.players - 1)(self._called("neighbours"), self.neighbours or 1)
        if np.shape(self.reliability) not in ((), (self.players,)):
            raise Error(f"Give one reliability for all, or one for each of {self.players} players.")

    def model(
        self, player: int = 0, *, trust: float = 0.7, prior: float = 4.0, reward: float = 4.0
    ) -> Model:
        """A model that prefers to be right, and learns how often each neighbour is, as "A".

        The modality `ahead1` is what the next player in the ring said, and so on with `behind1`.

        Args:
            player: Whose it is, from 0. It knows the reliability of that player's cue.
            trust: How often it expects a neighbour to be right, before it has learned.
            prior: How many trials that expectation is worth.
            reward: The log-preference for being right.
        """
        player, size = count(0, self.players - 1)("player", player), self.states
        (said,), modalities = self._axes_for(player)

        def right_with(chance: float) -> Floats:
            return np.where(np.eye(size), chance, (1 - chance) / (size - 1))

        heard = POSITIVE("prior", prior) * right_with(FRACTION("trust", trust))
        voices = [Counts(heard, support=True) for _ in self._offsets]
        return Model(
            A=[
                right_with(self._reliabilities[player]),
                *voices,
                np.eye(size),
                np.array([1 - np.eye(size), np.eye(size)]),
            ],
            B=[np.repeat(np.eye(size)[:, None], size, axis=1), np.eye(size)],
            C=[*[None] * len(modalities), [0, FINITE("reward", reward)]],
            A_dependencies=[*[[1]] * len(modalities), [0, 1]],
            moves=2,
            states={"said": said.labels, "truth": said.labels},
            outcomes={axis.name: axis.labels for axis in modalities}
            | {"guess": ["wrong", "right"]},
            actions={"said": said.labels},
            unseen=["guess"],
        )

    @property
    def _offsets(self) -> list[int]:
        """From a player to those that it hears: 1, -1, 2, -2 and so on."""
        heard = self.neighbours or min(2, self.players - 1)
        return [(i // 2 + 1) * (-1) ** i for i in range(heard)]

    @property
    def _reliabilities(self) -> Floats:
        return np.broadcast_to(self.reliability, self.players).astype(np.float64)

    def _axes_for(self, player: int) -> Axes:
        voices = [f"ahead{n}" if n > 0 else f"behind{-n}" for n in self._offsets]
        said, *seen = (Axis.numbered(n, self.states) for n in ("said", "cue", *voices, "answer"))
        return [said], seen

    @functools.cached_property
    def _interfaces(self) -> tuple[Interface, ...]:
        interface = Interface(
            actions=(self.states,),
            outcomes=(self.states,) * (len(self._offsets) + 2),
            measures={"action": int, "first_success": bool, "success": bool},
            headline="success",
            states=1,
            has_success=True,
        )
        return (interface,) * self.players

    def _open(self) -> tuple[list[Port], Part, Part]:
        ports = [interface.open_port() for interface in self._interfaces]
        ring = _Ring(
            ports=ports,
            states=self.states,
            reliability=self._reliabilities,
            heard=np.add.outer(np.arange(self.players), self._offsets) % self.players,
        )
        return ports, _begin.bind(ring), _move.bind(ring)


class _Ring(Struct):
    ports: list[Port]
    states: int
    reliability: Floats  # [player]
    heard: Ints2  # [player, neighbour]
    truth: int


@part
def _begin(ring: _Ring, first: Port) -> None:
    ring.truth = int(uniform(first.stream) * ring.states)
    for player in range(len(ring.ports)):
        port, wrong = ring.ports[player], uniform(first.stream) >= ring.reliability[player]
        error = 1 + int(uniform(first.stream) * (ring.states - 1))
        fill(port.outcomes, NOT_SHOWN)
        port.outcomes[0], port.states[0] = (ring.truth + wrong * error) % ring.states, ring.truth


@part
def _move(ring: _Ring, first: Port) -> None:
    for player in range(len(ring.ports)):
        port = ring.ports[player]
        fill(port.outcomes, NOT_SHOWN)
        port.success = 1.0 if port.actions[0] == ring.truth else 0.0
        port.measures[0], port.measures[first.move] = port.actions[0], port.success
        if first.move == 1:
            for place in range(ring.heard.shape[1]):
                port.outcomes[1 + place] = ring.ports[ring.heard[player, place]].actions[0]
        else:
            port.outcomes[len(port.outcomes) - 1] = ring.truth
