"""The active inference models of reversal learning."""

from collections.abc import Callable

from windvane.estimate.parameters import Parameter
from windvane.models.agents import (
    HABITS,
    SIGNED_HABITS,
    Builders,
    Component,
    candidate,
    counting_agents,
    hazard,
    information,
    recent,
)
from windvane.models.base import ChoiceModel
from windvane.models.links import Link
from windvane.worlds.reversal import Reversal

_RELIABILITY = Component(
    {"reliability": Parameter(0.5, 0.999, 0.8, 1)},
    {
        f"A.feedback.win.{chosen}.{better}": (
            "reliability" if chosen == better else lambda reliability: 1 - reliability
        )
        for chosen in "01"
        for better in "01"
    },
)


def reversal_agents(world: Reversal) -> Builders:
    """What builds each, by name."""
    base = Component({"precision": Parameter(0, 100, 10, 0.8)})
    if world.hints:
        worth: dict[str, Link] = {f"C.feedback.hint{i}": "hint_value" for i in range(2)}
        base += Component({"hint_value": Parameter(-3, 2, 0.3, 0.4)}, worth)
    inferring = base + hazard("better", 2) + HABITS
    family = {"hidden-state": inferring + _RELIABILITY, "hidden-state-known": inferring}
    if world.hints:
        family["hidden-state-information"] = family["hidden-state"] + information(
            "information_gain"
        )

    def builder(components: Component) -> Callable[[], ChoiceModel]:
        return lambda: candidate(world.model(hidden_state=True), components)

    return {
        **counting_agents(world.model(), base + _optimism(world), HABITS),
        **{name: builder(components) for name, components in family.items()},
        "recency": lambda: candidate(
            world.model(), base + _optimism(world) + recent("B") + SIGNED_HABITS
        ),
    }


def _optimism(world: Reversal) -> Component:
    """Prior counts of 2 optimism on a win and the rest of 2 on a loss, for each option."""
    links: dict[str, Link] = {
        "B.feedback.win.start": lambda optimism: 2 * optimism,
        "B.feedback.loss.start": lambda optimism: 2 - 2 * optimism,
    }
    if world.hints:  # by what a trial holds in store: two losses, one win, or two
        by_wins: list[Link] = [
            lambda optimism: (1 - optimism) ** 2,
            lambda optimism: 2 * optimism * (1 - optimism),
            lambda optimism: optimism**2,
        ]
        links = {f"B.feedback.{effect}": by_wins[effect // 2] for effect in range(6)}
    return Component({"optimism": Parameter(0.001, 0.999, 0.6, 0.7)}, links)
