"""An agent in an environment: what it is shown at each of its turns, and what it does."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from windvane._jit import Floats
from windvane.agent import Agent
from windvane.errors import Error, shown
from windvane.gym.hidden import Naming
from windvane.gym.masks import offered
from windvane.gym.spaces import element_of, number_of, size_of
from windvane.gym.transitions import Growth, label, spare_label

_NEAR = 1e-6  # a reward this close to a listed one is that one


class Seat:
    """An agent from `gym.agent`, which is told at each turn what came of its last action."""

    def __init__(self, agent: Agent, env: gymnasium.Env[Any, Any], seed: int | None) -> None:
        self._senses = _senses(
            agent, size_of(env.observation_space), size_of(env.action_space), seed
        )
        self._agent, self._env, self._rewards = agent, env, agent.model.C[1][:-1]
        self._action: int | None = None
        self._seen = 0

    def see(
        self,
        observation: object,
        reward: float,
        terminated: bool,
        truncated: bool,
        info: Mapping[str, object],
    ) -> None:
        """Take in what `step` returns. The reward is not read before the trial's first action."""
        self._offer = None if terminated else offered(self._env, observation, info)
        if truncated and self._offer is not None and not self._offer.any():  # as out of its turn
            self._offer = None
        name = "end" if terminated else label(number_of(self._env.observation_space, observation))
        if self._action is not None:
            shares = _shares(self._rewards, reward)
            self._seen, paid = self._senses.arrive(
                self._seen, self._action, name, self._offer, shares
            )
            self._agent.observe([self._seen, paid])
        elif not terminated:
            self._seen = self._senses.start(name, self._offer)
            self._agent.observe([self._seen, None])

    def act(self) -> object:
        """The agent's action, as an element of the environment's space."""
        self._action, *_ = self._agent.act(available=self._offer)
        return element_of(self._env.action_space, self._action)

    def end_trial(self, total_reward: float) -> None:
        """Learn from the trial, if the agent had any part in it."""
        if self._agent._in_trial:
            self._agent.end_trial(total_reward > 0)
        self._action = None

    def leave(self) -> None:
        """Give the agent a model that holds all that it has met."""
        self._senses.finish()


def _shares(values: Floats, reward: float) -> dict[int, float]:
    """The one or two listed rewards that have this one as their mean, with their weights."""
    if not values[0] - _NEAR <= reward <= values[-1] + _NEAR:
        raise Error(
            f"A reward of {reward:g} lies outside the agent's rewards, {values.tolist()}. "
            "Make one that lists it."
        )
    above = int(values.searchsorted(reward - _NEAR))
    if values[above] <= reward + _NEAR:
        return {above: 1.0}
    share = (reward - values[above - 1]) / (values[above] - values[above - 1])
    return {above - 1: 1 - share, above: share}


def _senses(agent: Agent, observations: int, actions: int, seed: int | None) -> Growth | Naming:
    if not isinstance(agent, Agent):
        raise Error(f"Expected an agent from windvane.gym.agent, not {shown(agent)}.")
    model = agent.model
    names, labels = [axis.name for axis in model.modalities], model.modalities[0].labels
    if names == ["observation", "reward"] and len(model.actions[0]) == actions:
        if labels[0] == "end" and spare_label(observations) in labels:
            return Growth(agent)
        if len(labels) == observations + 1 or spare_label(observations) in labels:
            return Naming(agent, seed)
    raise Error("The agent is not made for these spaces. Use windvane.gym.agent(env, rewards).")
