"""An agent in any Gymnasium environment whose spaces are discrete."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from windvane._settings import FINITE, POSITIVE, SEED, count
from windvane.agent import Agent
from windvane.errors import Error, shown
from windvane.gym.hidden import blank_map
from windvane.gym.seat import Seat
from windvane.gym.spaces import size_of
from windvane.gym.transitions import Transitions
from windvane.memory import Accumulate
from windvane.model.model import MAX_JOINT_ACTIONS
from windvane.planning import Backward
from windvane.structure import Rebuild

if TYPE_CHECKING:
    import pandas as pd


def agent(
    env: gymnasium.Env[Any, Any],
    rewards: Sequence[float],
    *,
    prior: float = 0.01,
    learn_states: bool | int = False,
    **options: Any,
) -> Agent:
    """An agent that knows nothing of an environment but its sizes, and learns its transitions, "B".

    It prefers an outcome by its reward, and learns after every step. Its model grows as `run` meets
    new observations, so its cost follows what was visited. It expects the best of an untried
    action. That makes it explore, and explore again as it forgets.

    Args:
        env: Its spaces are Discrete, MultiDiscrete, MultiBinary or Boxes of whole numbers, or
            Tuples or Dicts of those.
        rewards: The values that a reward can take. One between two counts as a share of each.
        prior: The prior count on an action's doing something that it has not yet done.
            A larger one makes it try each action more often. It grows thirtyfold if the same move
            is seen to have different results.
        learn_states: For an environment whose observations do not say where it is. The agent then
            has a `structure.blank` map and the rule `Rebuild`, which learns the prior too.
            A number is how many states there is room for.
        options: Those of `Agent`. Here the planner is by default `Backward(48, discount=0.95)` with
            a tolerance, choice is greedy, and information gain is off.
    """
    if isinstance(rewards, str) or not isinstance(rewards, Iterable) or not len(rewards):
        raise Error(f"rewards must be a list of values, such as [0, 1], not {shown(rewards)}.")
    values = np.array(sorted({FINITE("Each reward", reward) for reward in rewards}))
    observations = size_of(env.observation_space)
    actions = count(1, MAX_JOINT_ACTIONS)("The number of actions", size_of(env.action_space))
    prior = POSITIVE("prior", prior)
    defaults: dict[str, Any] = {
        "planner": Backward(48, discount=0.95, tolerance=0.02),
        "memory": {"B": Accumulate(every="step")},
        "action_precision": math.inf,
        "information_gain": 0,
    }
    if learn_states is False:
        model = Transitions.unknown(values, observations, actions, prior).model()
    else:
        model = blank_map(values, observations, actions, prior, learn_states)
        defaults["memory"] = {"A+B+D": [Accumulate(every="step"), Rebuild()]}
    return Agent(model, **(defaults | options))


def run(
    agent: Agent,
    env: gymnasium.Env[Any, Any],
    trials: int,
    *,
    seed: int | None = None,
    max_moves: int = 1000,
) -> "pd.DataFrame":
    """Let an agent from `agent` act and learn, with a trial for each of Gymnasium's episodes.

    The agent keeps what it learns. A trial succeeds if its total reward is above 0. Truncation, by
    the environment or after `max_moves`, ends a trial without teaching that the world ends there.
    Actions are held to any `action_mask` in `info` or the observation, and to `action_masks()`.
    `seed` is for the environment, and for an agent that was made without one.

    Returns:
        A row per trial: `trial`, total `reward`, `moves`, `terminated` and the agent's diagnostics.
    """
    import pandas as pd

    trials, max_moves = count()("trials", trials), count()("max_moves", max_moves)
    seed = None if seed is None else SEED("seed", seed)
    if seed is not None and not agent._seed_given:
        agent.seed = seed
    seat, rows = Seat(agent, env, seed), []
    try:
        for trial in range(trials):
            observation, info = env.reset(seed=None if trial else seed)
            total, moves, terminated, truncated = 0.0, 0, False, False
            seat.see(observation, 0.0, terminated, truncated, info)
            while not (terminated or truncated or moves == max_moves):
                observation, reward, terminated, truncated, info = env.step(seat.act())
                seat.see(observation, float(reward), terminated, truncated, info)
                total, moves = total + float(reward), moves + 1
            seat.end_trial(total)
            ending = {"reward": total, "moves": moves, "terminated": bool(terminated)}
            rows.append({"trial": trial} | ending | agent.diagnostics)
    finally:
        seat.leave()
    return pd.DataFrame(rows)
