"""The chance of a reward in the maze that given habits imply, free of sampling noise."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, softmax

from windvane.agent import Agent
from windvane.worlds.two_step_maze import FEEDBACK, TwoStepMaze

Array = NDArray[np.float64]
History = tuple[int, ...]  # feedback, action, feedback, ...


def expected_reward(agent: Agent, maze: TwoStepMaze, habits: Array) -> Array:
    """P(success) for counts `[..., policy]`, summed over every way that a trial can go.

    Expected free energies do not depend on habits, so the agent is asked once for each history.
    """
    config, truth, policies = agent._config, maze.model(), np.array(maze.policies)
    seeing, moving = truth.A[1], truth.B[0].argmax(axis=0)
    asked = Agent(agent.model.replace(E=None), config.planner)
    distinct, position = np.unique(habits.reshape(-1, len(policies)), axis=0, return_inverse=True)
    log_prior = digamma(distinct)

    @functools.cache
    def cost(history: History) -> Array:
        place = 0
        for feedback, action in zip(history[:-1:2], history[1::2], strict=True):
            asked.observe([place, feedback])
            asked.act([action])
            place = moving[place, action]
        asked.observe([place, history[-1]])
        found = asked.plan().expected_free_energy
        asked.end_trial()
        return found

    def onward(history: History, place: int, arms: Array) -> Any:
        """The chance of this history and then a reward. `arms` is P(arm, history)."""
        step, total = len(history) // 2, 0.0
        if step == maze.moves:
            return arms @ seeing[FEEDBACK.index("reward"), place]
        for feedback in np.flatnonzero(seeing[:, place] @ arms).tolist():
            costs = cost((*history, feedback))
            choices = np.unique(policies[np.isfinite(costs), step])
            chances = np.ones((1, 1))
            if len(choices) > 1:
                posterior = softmax(log_prior - config.precision * costs, axis=1)
                votes = (policies[:, step] == choices[:, None]) @ posterior.T
                chances = softmax(config.action_precision * np.log(votes + 1e-300), axis=0)
            for action, chance in zip(choices, chances, strict=True):
                if chance.any():
                    seen = arms * seeing[feedback, place]
                    total += chance * onward(
                        (*history, feedback, action), moving[place, action], seen
                    )
        return total

    arms = np.bincount(np.array(maze.arms), minlength=2**maze.depth) / len(maze.arms)
    rewards = np.broadcast_to(onward((), 0, arms), len(distinct))
    return rewards[position.ravel()].reshape(habits.shape[:-1])
