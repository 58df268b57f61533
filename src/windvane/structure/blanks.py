"""Models that have another's outcomes, actions and preferences, but not its states."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._settings import count, one_of
from windvane.errors import Error, shown
from windvane.model import Counts, Model

if TYPE_CHECKING:
    from windvane.agent import Agent

MAX_STATES = 2048
_SLIGHT = 1e-9  # until an agent has found its senses noisy, that must not be impossible
_ROOM = {"map": 128, "concepts": 32}


def blank(model: Model, kind: str = "map", max_states: int | None = None) -> Model:
    """A model for an agent that is to learn its own states. It has one factor, `state`.

    It keeps the outcomes, joint actions and preferences of `model`, and whether the state persists
    from trial to trial. Room for further states is set aside, and they stay impossible until the
    agent's memory rule opens them.

    Args:
        kind: A "map", for `Rebuild`, starts with one state for each combination of outcomes.
            "concepts", for `Concepts`, starts with none, and a state lasts for its whole trial.
        max_states: How many states there is room for. By default 128 for a map and 32 for concepts.
    """
    (sizes, actions), kind = sizes_of(model), one_of(*_ROOM)("kind", kind)
    room = count(2, MAX_STATES)("max_states", _ROOM[kind] if max_states is None else max_states)
    if kind == "concepts":
        stays = np.repeat(np.eye(room)[:, :, None], actions, axis=2)
        features = [Counts(np.ones((size, room))) for size in sizes]
        spare = Counts(np.eye(room)[0], support=True)
        return Model(features, [stays], D=[spare], **interface_of(model, room))
    if (symbols := math.prod(sizes)) > room:
        raise Error(
            f"A map starts with a state for each of the {symbols:,} combinations of outcomes, but "
            f"max_states is {room:,}. Raise it, or use fewer outcomes."
        )
    outcomes = np.unravel_index(np.arange(room) % symbols, sizes)
    even = (np.arange(room) < symbols) / symbols
    persists = list(model.persistent.values()) == [1.0] * len(model.factors)
    return Model(
        A=[
            Counts(np.eye(n)[:, seen], support=True, floor=_SLIGHT)
            for n, seen in zip(sizes, outcomes, strict=True)
        ],
        B=[Counts(np.tile(even[:, None, None], (1, room, actions)), support=True)],
        D=[even if persists else Counts(even, support=True)],
        persistent=[0] * persists,
        **interface_of(model, room),
    )


def model_of(agent: "Agent") -> Model:
    """What an agent with `Rebuild` or `Concepts` has learned, over just the states in use."""
    state = agent._runtime.state() if hasattr(agent, "_runtime") else {}
    flags = [view for name, view in state.items() if name.endswith(".in_use")]
    if not flags:
        raise Error(f"Expected an agent with the rule Rebuild or Concepts, not {shown(agent)}.")
    if not len(used := np.flatnonzero(flags[0])):
        raise Error("The agent has no concepts yet. Show it some items first.")
    model, counts = agent.model, agent.counts
    moves = counts.get("B", model.B)[0][used][:, used]
    first = counts.get("D", model.D)[0][used]
    return Model(
        A=[Counts(each[:, used]) for each in counts["A"]],
        B=[Counts(moves + _SLIGHT) if "B" in counts else moves],
        D=[Counts(first) if "D" in counts else None],
        persistent=model.persistent,
        **interface_of(model, len(used)),
    )


def sizes_of(model: Model) -> tuple[list[int], int]:
    """How many outcomes each modality has, and how many joint actions there are."""
    if not isinstance(model, Model):
        raise Error(f"Expected a windvane.Model, such as world.model(), not {shown(model)}.")
    if model.unseen:
        name = model.modalities[model.unseen[0]].name
        raise Error(f"The modality {name!r} is never seen, so no state can be learned from it.")
    if model._allowed is not None:
        raise Error(
            "The model's `available` is written for its states, which are to be replaced. Give "
            "model.replace(available=None), and offer actions with act(available=...)."
        )
    return [len(modality) for modality in model.modalities], len(model._joint_actions)


def interface_of(model: Model, states: int) -> dict[str, Any]:
    """The arguments of `Model` that carry over to one factor of new states."""
    return {
        "C": model._arguments["C"],
        "moves": model.moves,
        "states": {"state": [str(state) for state in range(states)]},
        "outcomes": {modality.name: modality.labels for modality in model.modalities},
        "actions": {"state": model._joint_action_axis().labels},
    }
