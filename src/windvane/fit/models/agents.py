"""The active inference models of people, put together from pieces.

outcome counts:  c <- (1 - forgetting) c, then 1 is added for what was seen
                 P(win) = (c_win + 2 optimism) / (c_win + c_loss + 2)
habit counts:    e <- (1 - habit_forgetting) e, then habit_strength is added for the action taken
P(action) = softmax(ln(1 + e) + precision value)
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from windvane.agent import Agent
from windvane.fit.models.base import ChoiceModel
from windvane.fit.models.candidates import Candidate
from windvane.fit.models.parameters import Link, Parameter
from windvane.memory import Adaptive, Decay
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.planning import Backward, Policies


@dataclass(frozen=True)
class Piece:
    """Some free parameters, the settings that follow from them, and the rules that they need."""

    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    links: Mapping[str, Link] = field(default_factory=dict)
    rules: Mapping[str, list[Rule]] = field(default_factory=dict)

    def __add__(self, other: "Piece") -> "Piece":
        return Piece(
            {**self.parameters, **other.parameters},
            {**self.links, **other.links},
            {**self.rules, **other.rules},
        )


FORGETTING = Piece(
    {"forgetting": Parameter(0, 1, 0.25, 1)},
    {"memory.B.keep": lambda forgetting: 1 - forgetting},
    {"B": [Decay()]},
)
HABITS = Piece(
    {"habit_strength": Parameter(0, 20, 1, 1.2), "habit_forgetting": Parameter(0, 1, 0.4, 1)},
    {
        "memory.E.rate": "habit_strength",
        "memory.E.keep": lambda habit_forgetting: 1 - habit_forgetting,
    },
    {"E": [Decay()]},
)


def information(setting: str) -> Piece:
    """A weight on `novelty` or `information_gain`. Below 0, a person avoids the unknown."""
    return Piece({"information": Parameter(-5, 5, 0, 0.3)}, {setting: "information"})


def hazard(factor: str, states: int) -> Piece:
    """The chance that a persistent factor moves to another state between trials."""
    return Piece(
        {"hazard": Parameter(0.001, 1 - 1 / states, 0.15, 1)},
        {f"persistent.{factor}": lambda hazard: (1 - hazard * states / (states - 1)).clip(0)},
    )


def candidate(model: Model, pieces: Piece) -> Candidate:
    """An agent that chooses by a plain softmax. It has habits if a piece gives them a rule."""
    if "E" not in pieces.rules:
        model = model.replace(E=None, E_dependencies=None)
    # Backward is the quicker, but takes the present state for known when it values information.
    curious = "information_gain" in pieces.links
    planner = Policies(model.moves) if curious else Backward(model.moves or 1)
    agent = Agent(model, planner, pieces.rules, action_precision=1, information_gain=0)
    return Candidate(agent, pieces.parameters, pieces.links)


def counting_agents(
    model: Model, base: Piece, habits: Piece
) -> dict[str, Callable[[], ChoiceModel]]:
    """What builds the model of fading counts and habits, its ablations and its variants."""
    family = {
        "active-inference": FORGETTING + habits,
        "no-forgetting": habits,
        "no-habits": FORGETTING,
        "information-gain": FORGETTING + habits + information("novelty"),
        "adaptive-memory": habits + Piece(rules={"B": [Adaptive(every="trial")]}),
    }

    def builder(pieces: Piece) -> Callable[[], ChoiceModel]:
        return lambda: candidate(model, pieces + base)

    return {name: builder(pieces) for name, pieces in family.items()}
