"""The active inference models of people, put together from components.

outcome counts:  c <- (1 - forgetting) c, then 1 is added for what was seen
                 P(win) = (c_win + 2 optimism) / (c_win + c_loss + 2)
habit counts:    e <- (1 - habit_forgetting) e, then habit_strength is added for the action taken
P(action) = softmax(ln(1 + e) + precision value)

With `recent`, the chosen option's counts also shrink by `overwrite` before the new outcome is
added. With `SIGNED_HABITS`, 1 is added for the action taken, and ln(1 + e) is weighed by `habit`.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from windvane.agent import Agent
from windvane.estimate.parameters import Parameter
from windvane.memory import Accumulate, Adaptive, Decay, Recency
from windvane.memory.base import Rule
from windvane.model import Model
from windvane.models.bandit_candidate import BanditCandidate
from windvane.models.base import ChoiceModel
from windvane.models.candidates import Candidate
from windvane.models.links import Link
from windvane.models.standard.fading_variants import PRESSING
from windvane.planning import Backward, Policies
from windvane.worlds.experiments import Bandit

Builders = dict[str, Callable[[], ChoiceModel]]


@dataclass(frozen=True)
class Component:
    """Some free parameters, the settings that follow from them, and the rules that they need."""

    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    links: Mapping[str, Link] = field(default_factory=dict)
    rules: Mapping[str, list[Rule]] = field(default_factory=dict)

    def __add__(self, other: "Component") -> "Component":
        return Component(
            {**self.parameters, **other.parameters},
            {**self.links, **other.links},
            {**self.rules, **other.rules},
        )


FORGETTING = Component(
    {"forgetting": Parameter(0, 1, 0.25, 1)},
    {"memory.B.keep": lambda forgetting: 1 - forgetting},
    {"B": [Decay()]},
)
HABITS = Component(
    {"habit_strength": Parameter(0, 20, 1, 1.2), "habit_forgetting": Parameter(0, 1, 0.4, 1)},
    {
        "memory.E.rate": "habit_strength",
        "memory.E.keep": lambda habit_forgetting: 1 - habit_forgetting,
    },
    {"E": [Decay()]},
)


HABIT = Parameter(-10, 10, 0.7, 0.3)
HABIT_FORGETTING = Component(
    {"habit_forgetting": Parameter(0, 1, 0.3, 1.2)},
    {"memory.E.keep": lambda habit_forgetting: 1 - habit_forgetting},
    {"E": [Decay()]},
)
SIGNED_HABITS = Component({"habit": HABIT}, {"habit_weight": "habit"}) + HABIT_FORGETTING
# What suited the half of the public data on which these models were designed.
OVERWRITE, OVERWRITE_IF_GRADED, SLOW_HABITS = 0.5, 0.9, 0.96


def recent(table: str, overwrite: float = OVERWRITE) -> Component:
    """Counts that fade with time, and more so where something has just been learned."""
    links: dict[str, Link] = {f"memory.{table}.keep": lambda forgetting: 1 - forgetting}
    return Component(FORGETTING.parameters, links, {table: [Recency(overwrite=overwrite)]})


def information(setting: str) -> Component:
    """A weight on `novelty` or `information_gain`. Below 0, a person avoids the unknown."""
    return Component({"information": Parameter(-5, 5, 0, 0.3)}, {setting: "information"})


def hazard(factor: str, states: int) -> Component:
    """The chance that a persistent factor moves to another state between trials."""
    return Component(
        {"hazard": Parameter(0.001, 1 - 1 / states, 0.15, 1)},
        {f"persistent.{factor}": lambda hazard: (1 - hazard * states / (states - 1)).clip(0)},
    )


def candidate(model: Model, components: Component, kind: type[Candidate] = Candidate) -> Candidate:
    """An agent that chooses by a plain softmax. It has habits if a component gives them a rule."""
    if "E" not in components.rules:
        model = model.replace(E=None, E_dependencies=None)
    # Backward is the quicker, but takes the present state for known when it values information.
    curious = "information_gain" in components.links
    planner = Policies(model.moves) if curious else Backward(model.moves or 1)
    agent = Agent(model, planner, components.rules, action_precision=1, information_gain=0)
    return kind(agent, components.parameters, components.links)


def counting_agents(model: Model, base: Component, habits: Component) -> Builders:
    """What builds the model of fading counts and habits, its ablations and its variants."""
    family = {
        "active-inference": FORGETTING + habits,
        "no-forgetting": habits,
        "no-habits": FORGETTING,
        "information-gain": FORGETTING + habits + information("novelty"),
        "adaptive-memory": habits + Component(rules={"B": [Adaptive(every="trial")]}),
    }

    return _builders(model, family, base)


def _builders(
    model: Model,
    family: Mapping[str, Component],
    base: Component,
    kind: type[Candidate] = Candidate,
) -> Builders:
    return {
        name: functools.partial(candidate, model, parts + base, kind)
        for name, parts in family.items()
    }


_NOVELTY = Component(
    {"information": Parameter(-300, 300, 10, 0.3)},
    {"novelty": lambda information, precision: information / precision},
)


def _precision(graded: bool) -> Component:
    # Amounts seldom span their whole range, so the differences between options are small.
    free = Parameter(0.001, 200, 30, 1) if graded else Parameter(0.001, 100, 6, 1)
    return Component({"precision": free}, {"precision": "precision"})


def choosing_agents(world: Bandit) -> Builders:
    """For bandits and the gambling task, where the prior is even and novelty has a weight:

    logit = precision P(win) + information novelty + habit ln(1 + e)
    """
    overwrite = OVERWRITE_IF_GRADED if world.graded else OVERWRITE
    fading = recent("A", overwrite)
    free = Component({"overwrite": Parameter(0, 1, overwrite)}, {"memory.A.overwrite": "overwrite"})
    family = {
        "active-inference": fading + SIGNED_HABITS + _NOVELTY,
        "no-habits": fading + _NOVELTY,
        "no-information": fading + SIGNED_HABITS,
        "no-forgetting": Component(rules={"A": [Accumulate()]}) + SIGNED_HABITS + _NOVELTY,
        "no-recency": recent("A", 0.0) + SIGNED_HABITS + _NOVELTY,
        "recency-only": Component(rules={"A": [Recency(1.0, overwrite)]})
        + SIGNED_HABITS
        + _NOVELTY,
        "free-recency": fading + free + SIGNED_HABITS + _NOVELTY,
    }
    return _builders(world.model(), family, _precision(world.graded), BanditCandidate)


PRESSING_LINKS: dict[str, Link] = {
    "C.response.press-to-win": lambda press_win, precision: press_win / precision,
    "C.response.press-to-avoid": lambda press_avoid, precision: press_avoid / precision,
}


def pressing_agents(world: Bandit) -> Builders:
    """For go/no-go, with a prior preference for pressing in each valence:

    logit = precision P(better outcome) + press_win or press_avoid + habit ln(1 + e)
    """
    pressing = Component(PRESSING, PRESSING_LINKS)
    fading = recent("A", 0.0)
    slow = Component({"habit": HABIT}, {"habit_weight": "habit"}, {"E": [Decay(SLOW_HABITS)]})
    family = {
        "active-inference": fading + SIGNED_HABITS,
        "no-habits": fading,
        "no-forgetting": Component(rules={"A": [Accumulate()]}) + SIGNED_HABITS,
        "slow-habits": fading + slow,
        "information-gain": fading + _NOVELTY,
    }
    return _builders(world.model(), family, pressing + _precision(False))
