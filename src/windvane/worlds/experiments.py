"""Experiments of one choice a trial: a stimulus is shown, an option is chosen, and it pays.

The modality `feedback` is "none", and then "loss" or "win". Where a reward lies between 0 and 1,
a fitted agent takes it as a soft outcome, and any other as a win with that chance.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from windvane._jit import Floats2, Floats3, Ints, Part, Struct, inline, part
from windvane._maths import fill, uniform
from windvane.model import Counts, Model
from windvane.worlds.base import Interface, Port, World

FEEDBACK = ("none", "loss", "win")
LOSS, WIN = 1, 2
RESPONSES = ("none", "hold", "press-to-win", "press-to-avoid")
_USUAL_TRIALS = 1_000  # of a schedule that nobody gave, which then goes round


@dataclass(frozen=True, eq=False)
class Bandit(World):
    """Any number of options and stimuli.

    Args:
        options: Labels.
        stimuli: How many.
        graded: Whether rewards lie anywhere from 0 to 1. Otherwise they are one or the other.
        low, high: The amounts that those stand for.
        shown: `[trial]`: the stimulus.
        payoffs: `[trial, option]`: the reward, or its chance. By default they drift.
    """

    kind = "bandit"
    moves = 1
    options: tuple[str, ...] = ("0", "1")
    stimuli: int = 1
    _: KW_ONLY
    graded: bool = False
    low: float = 0.0
    high: float = 1.0
    shown: Ints | None = None
    payoffs: Floats2 | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(options={self.options}, stimuli={self.stimuli})"

    @property
    def _interface(self) -> Interface:
        return Interface(
            actions=(len(self.options),),
            outcomes=(self.stimuli, len(FEEDBACK)),
            measures={"reward": float, "gain": float, "loss": float},
            headline="reward",
            has_success=True,
            graded=1 if self.graded else -1,
        )

    def model(self) -> Model:
        """A model that prefers a win by 1. For each stimulus it learns habits, and counts each
        option's wins and losses, from 1 each."""
        stimuli, options = self.stimuli, len(self.options)
        counts = np.zeros((len(FEEDBACK), stimuli, 1 + options))
        counts[0, :, 0] = counts[LOSS:, :, 1:] = 1
        learned = (counts > 0) & (np.arange(1 + options) > 0)
        chosen, labels = np.eye(1 + options), tuple(map(str, range(stimuli)))
        return Model(
            A=[np.eye(stimuli), Counts(counts, support=learned)],
            B=[np.eye(stimuli), np.repeat(chosen[:, None, 1:], 1 + options, axis=1)],
            C=[None, np.eye(len(FEEDBACK))[WIN]],
            D=[None, chosen[0]],
            E=Counts(np.ones((options, stimuli))),
            A_dependencies=[["stimulus"], ["stimulus", "chosen"]],
            E_dependencies=["stimulus"],
            moves=1,
            states={"stimulus": labels, "chosen": ("none", *self.options)},
            outcomes={"stimulus": labels, "feedback": FEEDBACK},
            actions={"chosen": self.options},
        )

    def drawn(self, trials: int, rng: np.random.Generator) -> Self:
        """With a fresh schedule, in which payoffs take walks that are reflected at 0.1 and 0.9."""
        shown = rng.integers(self.stimuli, size=trials)
        steps = rng.normal(0, 0.05, (trials, len(self.options)))
        walks = steps.cumsum(axis=0) + rng.uniform(0, 0.8, (self.stimuli, len(self.options)))[shown]
        return replace(self, shown=shown, payoffs=0.9 - np.abs(walks % 1.6 - 0.8))

    def _amounts(self) -> Floats2:
        """`[stimulus, (low, high)]`."""
        return np.tile([self.low, self.high], (self.stimuli, 1))

    def _build(self, port: Port) -> tuple[Part, Part]:
        if self.payoffs is None:
            return self.drawn(_USUAL_TRIALS, np.random.default_rng(0))._build(port)
        payoffs = _Payoffs(
            shown=np.ascontiguousarray(self.shown, np.int64),
            payoffs=np.ascontiguousarray(self.payoffs, float),
            amounts=self._amounts(),
            graded=self.graded,
        )
        return _show.bind(payoffs), _pay.bind(payoffs)


@dataclass(frozen=True, eq=False, repr=False)
class GoNoGo(Bandit):
    """Hold back or press. Stimuli with even numbers can pay 1, and the others can cost 1.

    The model has an unseen modality, `response`, so that it can prefer to press. By default
    pressing is better for the first two of every four stimuli, and is so in 80% of trials.
    """

    kind = "go-no-go"
    options: tuple[str, ...] = ("hold", "press")
    stimuli: int = 4

    def model(self) -> Model:
        """As a bandit's, and with no preference among responses."""
        plain = super().model()._arguments
        response = np.zeros((len(RESPONSES), self.stimuli, 3))
        response[0, :, 0] = response[1, :, 1] = response[2, ::2, 2] = response[3, 1::2, 2] = 1
        more: dict[str, Any] = {
            "A": [*plain["A"], response],
            "C": [*plain["C"], None],
            "A_dependencies": [*plain["A_dependencies"], (0, 1)],
            "outcomes": {**plain["outcomes"], "response": RESPONSES},
            "unseen": ["response"],
        }
        return Model(**plain | more)

    def drawn(self, trials: int, rng: np.random.Generator) -> Self:
        """With the stimuli in a fresh order."""
        shown = rng.permutation(np.arange(trials) % self.stimuli)
        return replace(
            self, shown=shown, payoffs=np.where(shown[:, None] % 4 < 2, [0.2, 0.8], [0.8, 0.2])
        )

    def _amounts(self) -> Floats2:
        return np.resize([0.0, 1.0, -1.0, 0.0], (self.stimuli, 2))


@dataclass(frozen=True, eq=False, repr=False)
class Gambling(Bandit):
    """The Iowa Gambling Task. A card is a win if its gain is at least its loss.

    Args:
        payoffs: `[card, deck, (gain, loss)]`, from the top. By default the classic decks (Bechara
            and colleagues, 1994), shuffled within each ten cards.
    """

    kind = "gambling"
    options: tuple[str, ...] = ("A", "B", "C", "D")

    def drawn(self, trials: int, rng: np.random.Generator) -> Self:
        """With the classic decks, freshly shuffled."""
        ten = np.zeros((10, 4))
        ten[:5, 0], ten[0, 1], ten[:5, 2], ten[0, 3] = range(150, 351, 50), 1250, 50, 250
        losses = rng.permuted(np.tile(ten, (-(-trials // 10), 1, 1)), axis=1).reshape(-1, 4)
        return replace(self, payoffs=np.dstack(np.broadcast_arrays([100, 100, 50, 50], losses)))

    def _build(self, port: Port) -> tuple[Part, Part]:
        if self.payoffs is None:
            return super()._build(port)
        cards = np.ascontiguousarray(self.payoffs, float)
        decks = _Decks(cards=cards, taken=np.zeros(len(self.options), np.int64))
        return _deal.bind(decks), _turn_over.bind(decks)


class _Payoffs(Struct):
    shown: Ints
    payoffs: Floats2
    amounts: Floats2
    graded: bool


@part
def _show(payoffs: _Payoffs, port: Port) -> None:
    fill(port.outcomes, 0)
    port.outcomes[0] = payoffs.shown[port.trial % len(payoffs.shown)]


@inline
def _report(port: Port, won: bool, reward: float, gain: float, loss: float) -> None:
    port.outcomes[1] = WIN if won else LOSS
    port.success = port.measures[0] = reward
    port.measures[1], port.measures[2] = gain, loss


@part
def _pay(payoffs: _Payoffs, port: Port) -> None:
    stimulus, option = port.outcomes[0], port.actions[0]
    payoff = payoffs.payoffs[port.trial % len(payoffs.payoffs), option]
    won = uniform(port.stream) < payoff
    reward = payoff if payoffs.graded else 1.0 * won
    low, high = payoffs.amounts[stimulus, 0], payoffs.amounts[stimulus, 1]
    amount = low + reward * (high - low)
    _report(port, won, reward, max(amount, 0.0), max(-amount, 0.0))


class _Decks(Struct):
    cards: Floats3
    taken: Ints  # [deck]


@part
def _deal(decks: _Decks, port: Port) -> None:
    if port.trial == 0:
        fill(decks.taken, 0)
    fill(port.outcomes, 0)


@part
def _turn_over(decks: _Decks, port: Port) -> None:
    deck = port.actions[0]
    card = decks.cards[decks.taken[deck] % len(decks.cards), deck]
    decks.taken[deck] += 1
    _report(port, card[0] >= card[1], 1.0 * (card[0] >= card[1]), card[0], card[1])
