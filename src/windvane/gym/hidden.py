"""A model for an environment whose observations do not say where the agent is."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats
from windvane._settings import count
from windvane.agent import Agent
from windvane.errors import Error
from windvane.gym.transitions import label, spare_label
from windvane.model import Counts, Model
from windvane.structure import blank
from windvane.structure.blanks import MAX_STATES

_OBSERVATIONS = 48  # that there is room for by default
_FURTHER_STATES = 128


def blank_map(
    values: Floats, observations: int, actions: int, prior: float, room: bool | int
) -> Model:
    """It knows only that nothing happens after `end`.

    The pairs of an observation and a reward take up to half of the `room`. A space with more
    observations than that gets spare ones, which `Naming` gives out as they are needed.
    """
    rewards = len(values) + 1
    if room is True:
        room = (min(observations, _OBSERVATIONS) + 1) * rewards
        room = max(2 * room, room + _FURTHER_STATES)
    room = count(6 * rewards, MAX_STATES)("learn_states, if it is not True or False,", room)
    if observations < (listed := room // (2 * rewards)):
        labels = list(map(label, range(observations)))
    else:
        labels = [spare_label(observations), *(f"spare {n}" for n in range(1, listed - 1))]
    outline = Model(
        A=[np.full((size, 1), 1 / size) for size in (len(labels) + 1, rewards)],
        B=[np.ones((1, 1, actions))],
        C=[None, [*values, 0]],
        outcomes={"observation": [*labels, "end"], "reward": [*map(repr, values.tolist()), "none"]},
    )
    model, over = blank(outline, "map", room), (len(labels) + 1) * rewards - 1
    counts, support = prior * model.B[0], np.ones((room, room, actions), bool)
    ended = slice(over + 1 - rewards, over + 1)
    counts[:, ended], support[:, ended] = np.eye(room)[over, :, None, None], False
    return model.replace(B=[Counts(counts, support=support)])


class Naming:
    """The outcomes for an agent whose model has a fixed number of observations."""

    def __init__(self, agent: Agent, seed: int | None) -> None:
        self._agent, labels = agent, agent.model.modalities[0].labels
        self._numbers = {name: number for number, name in enumerate(labels)}
        self._rng = np.random.default_rng([agent._live.core.trials, seed or 0])

    def start(self, name: str, offered: NDArray[np.bool_] | None) -> int:
        """The outcome for an observation."""
        if name not in self._numbers:
            if not (spare := [each for each in self._numbers if each.startswith("spare ")]):
                raise Error(
                    "The environment has shown more observations than the agent has room for. "
                    f"Make one with learn_states={2 * len(self._agent.model.factors[0])}."
                )
            self._numbers[name] = self._numbers.pop(spare[0])
        return self._numbers[name]

    def arrive(
        self,
        before: int,
        action: int,
        name: str,
        offered: NDArray[np.bool_] | None,
        shares: dict[int, float],
    ) -> tuple[int, int]:
        """States are learned from plain outcomes, so one reward is drawn by its share."""
        lower, upper = min(shares), max(shares)
        return self.start(name, offered), lower if self._rng.random() < shares[lower] else upper

    def finish(self) -> None:
        """Put the new observations' labels into the agent's model."""
        agent, labels = self._agent, tuple(sorted(self._numbers, key=self._numbers.__getitem__))
        if labels != agent.model.modalities[0].labels:
            outcomes = {"observation": labels, "reward": agent.model.modalities[1].labels}
            config = dataclasses.replace(
                agent._config, model=agent.model.replace(outcomes=outcomes)
            )
            agent._take_over(config.build(), agent._live.state(passing=True))
