"""The active inference models of the two-step task."""

from windvane.estimate.parameters import Parameter
from windvane.habits import Gate
from windvane.memory import Decay
from windvane.model import Counts, Model
from windvane.models.agents import (
    HABIT,
    HABIT_FORGETTING,
    HABITS,
    Builders,
    Component,
    candidate,
    counting_agents,
    hazard,
    recent,
)
from windvane.models.links import Link
from windvane.worlds.two_step import LEFT, LOSS, OPTIONS, PLACES, START, TwoStep

_SECOND_PLACES = PLACES[LEFT:LOSS]
_STAGE_HABITS = HABIT_FORGETTING + Component(
    {"habit_1": HABIT, "habit_2": HABIT}, {"habit_weight.0": "habit_1", "habit_weight.1": "habit_2"}
)
# An action that went unpaid adds less to its habit, whatever the way. That looks like model-free
# learning. The share suited the half of the public data on which the models were designed.
_GATED = Component(rules={"E": [Gate(leak=0.3), Decay()]})


def two_step_agents(world: TwoStep) -> Builders:
    """What builds each, by name."""
    choosing = Component(
        {"precision_1": Parameter(0, 100, 25, 0.8), "precision_2": Parameter(0, 100, 13, 0.5)},
        {"precision.0": "precision_1", "precision.1": "precision_2"},
    )
    prior = Component(
        {"optimism": Parameter(0.001, 0.999, 0.6, 0.7)},
        {f"B.place.win.{z}": lambda optimism: 2 * optimism for z in _SECOND_PLACES}
        | {f"B.place.loss.{z}": lambda optimism: 2 - 2 * optimism for z in _SECOND_PLACES},
    )
    arms = [(z, option) for z in _SECOND_PLACES for option in OPTIONS]
    best = Component(
        {"reliability": Parameter(0.5, 0.999, 0.7, 1)},
        {
            f"B.place.win.{z}.{best_z}-{best_option}.{option}": (
                "reliability"
                if (z, option) == (best_z, best_option)
                else lambda reliability: 1 - reliability
            )
            for z, option in arms
            for best_z, best_option in arms
        },
    )
    habits = HABITS + Component(
        {"habit_weight_2": Parameter(0, 10, 2, 0.7)}, {"habit_weight.1": "habit_weight_2"}
    )
    hidden = choosing + best + hazard("best", 4) + habits
    recency = choosing + recent("B") + _STAGE_HABITS
    return {
        **counting_agents(world.model(), choosing + prior, habits),
        "hidden-state": lambda: candidate(world.model(hidden_state=True), hidden),
        "recency": lambda: candidate(world.model(), recency),
        "learned-transitions": lambda: candidate(_learning(world), recency + _transitions(world)),
        "gated-habits": lambda: candidate(world.model(), recency + _GATED),
    }


def _learning(world: TwoStep) -> Model:
    """The world's model, in which the first transitions are counted too."""
    model = world.model()
    counts = model._arguments["B"][0]
    support = counts.support.copy()
    support[LEFT:LOSS, START] = True
    return model.replace(B=[Counts(counts.array, support=support)])


def _transitions(world: TwoStep) -> Component:
    """A transition that is seen counts `transition_rate` times as much as all the prior.

    After a rare one, the option just taken seems to lead there more often. So it is taken again
    after a rare win, which looks like model-free learning.
    """

    def prior(share: float) -> Link:
        return lambda transition_rate: max(share, 1e-9) / transition_rate

    links = {
        f"B.place.{place}.start.{option}": prior(world.common if z == a else 1 - world.common)
        for z, place in enumerate(_SECOND_PLACES)
        for a, option in enumerate(OPTIONS)
    }
    return Component({"transition_rate": Parameter(0.001, 5, 0.4, 1.2)}, links)
