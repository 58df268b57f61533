"""The chance of a reward in the maze that given habits imply, free of sampling noise."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from windvane.agent import Agent
from windvane.experiment.choices import Choices
from windvane.fit.replaying import replay
from windvane.worlds.two_step_maze import FEEDBACK, TwoStepMaze

Array = NDArray[np.float64]
Path = tuple[list[tuple[int, int]], list[int], float]


def expected_reward(agent: Agent, maze: TwoStepMaze, habits: Array) -> Array:
    """P(success) for counts `[..., policy]`, summed over every way that a trial can end well.

    Each way is replayed as a first trial, with all the counts as one batch of priors. An agent
    without lapses has no more to choose once it has reached an arm, so the replay stops there.
    """
    chances: dict[Any, float] = defaultdict(float)
    for seen, route, chance in _rewarded_paths(maze):
        chances[(*seen[: maze.depth], (None, None)), tuple(route[: maze.depth])] += chance
    outcomes, actions = zip(*chances, strict=True)
    distinct, position = np.unique(
        habits.reshape(-1, habits.shape[-1]), axis=0, return_inverse=True
    )
    priors = {f"E.{policy}": counts for policy, counts in enumerate(distinct.T)}
    untaught = Agent(**{**agent._config._options(), "memory": {}})
    scores = replay(untaught, Choices(outcomes, actions, blocks=range(len(actions))), priors)
    rewards = np.exp(scores.log_probabilities.sum(axis=2)) @ list(chances.values())
    return rewards[position.ravel()].reshape(habits.shape[:-1])


def _rewarded_paths(maze: TwoStepMaze) -> Iterator[Path]:
    """The outcomes and actions of each route that ends in a reward, and P(outcomes | actions)."""
    truth = maze.model()
    seeing, moving = truth.A[1], truth.B[0].argmax(axis=0)

    def onward(
        route: list[int], place: int, seen: list[tuple[int, int]], arms: Array
    ) -> Iterator[Path]:
        """`arms` is P(arm, what was seen)."""
        for feedback in np.flatnonzero(seeing[:, place] @ arms).tolist():
            history, likely = [*seen, (place, feedback)], arms * seeing[feedback, place]
            if len(seen) < len(route):
                yield from onward(route, moving[place, route[len(seen)]], history, likely)
            elif FEEDBACK[feedback] == "reward":
                yield history, route, likely.sum()

    arms = np.bincount(np.array(maze.arms), minlength=2**maze.depth) / len(maze.arms)
    for route in np.unique(maze.policies, axis=0).tolist():
        yield from onward(route, 0, [], arms)
