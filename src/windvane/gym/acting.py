"""An agent in any Gymnasium environment whose spaces are discrete.

Its one factor pairs the latest observation with the reward that came with it, so a reward may
depend on the state, the action and the next state. Pairs with the same observation share their
counts. Termination is a last observation, `end`, after which nothing more happens.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from windvane._settings import FINITE, POSITIVE, SEED, count
from windvane.agent import Agent
from windvane.errors import Error, shown
from windvane.gym.masks import offered
from windvane.gym.spaces import element_of, number_of, size_of
from windvane.model import Counts, Model, Soft
from windvane.planning import Backward

if TYPE_CHECKING:
    import pandas as pd

MAX_TRANSITIONS = 20_000_000
_DOUBT = 1e-3  # the prior odds of each lesser reward against the best


def agent(
    env: gymnasium.Env[Any, Any], rewards: Sequence[float], *, prior: float = 0.01, **options: Any
) -> Agent:
    """An agent that knows nothing of an environment but its sizes, and learns its transitions, "B".

    It prefers an outcome by its reward. It expects an untried action to lead anywhere, with the
    best reward. That makes it explore, and explore again as it forgets.

    Args:
        env: Its spaces are Discrete, MultiDiscrete or MultiBinary, or Tuples or Dicts of those.
        rewards: The values that a reward can take. One between two counts as a share of each.
        prior: The prior counts of each distribution, in all.
        options: Those of `Agent`. Here the planner is by default `Backward(48, discount=0.95)`,
            choice is greedy, and information gain is off, as states are seen.
    """
    if isinstance(rewards, str) or not isinstance(rewards, Iterable) or not len(rewards):
        raise Error(f"rewards must be a list of values, such as [0, 1], not {shown(rewards)}.")
    values = sorted({FINITE("Each reward", reward) for reward in rewards})
    seen, actions = size_of(env.observation_space), size_of(env.action_space)
    pairs = (seen + 1) * len(values)  # with `end`; one more state follows that
    if (size := pairs**2 * actions) > MAX_TRANSITIONS:
        raise Error(
            f"{seen:,} observations, {len(values):,} rewards and {actions:,} actions make {size:,} "
            f"transitions; the limit is {MAX_TRANSITIONS:,}. List fewer rewards, or coarsen it."
        )
    states = np.arange(pairs + 1)
    observation = np.minimum(states // len(values), seen)
    reward = np.where(states < pairs, states % len(values), len(values))
    support = np.zeros((pairs + 1, pairs + 1, actions), bool)
    support[:pairs, observation < seen] = True
    hope = np.where(reward == len(values) - 1, 1, _DOUBT) / (seen + 1)
    counts = support * POSITIVE("prior", prior) * hope[:, None, None]
    counts[pairs, observation == seen] = 1
    tie = observation[:, None] * actions + np.arange(actions)
    model = Model(
        A=[np.eye(seen + 1)[:, observation], np.eye(len(values) + 1)[:, reward]],
        B=[Counts(counts, support=support, tie=tie)],
        C=[None, [*values, 0]],
        D=[(observation < seen) / (seen * len(values))],
        outcomes={
            "observation": [*map(str, range(seen)), "end"],
            "reward": [*map(repr, values), "none"],
        },
    )
    defaults: dict[str, Any] = {
        "planner": Backward(48, discount=0.95),
        "action_precision": math.inf,
        "information_gain": 0,
    }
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

    Returns:
        A row per trial: `trial`, total `reward`, `moves` and `terminated`.
    """
    import pandas as pd

    trials, max_moves = count()("trials", trials), count()("max_moves", max_moves)
    seed = None if seed is None else SEED("seed", seed)
    space, model, rows = env.observation_space, agent.model, []
    end, sizes = size_of(space), {axis.name: len(axis) for axis in model.modalities}
    if sizes.get("observation") != end + 1 or len(model.actions[0]) != size_of(env.action_space):
        raise Error("The agent is not made for these spaces. Use windvane.gym.agent(env, rewards).")
    for trial in range(trials):
        observation, info = env.reset(seed=None if trial else seed)
        agent.observe([seen := number_of(space, observation), None])
        total, moves, terminated, truncated = 0.0, 0, False, False
        while not (terminated or truncated or moves == max_moves):
            action, *_ = agent.act(available=offered(env, observation, info))
            step = env.step(element_of(env.action_space, action))
            observation, given, terminated, truncated, info = step
            before, seen = seen, end if terminated else number_of(space, observation)
            reward = float(given)
            agent.observe([seen, _reward_outcome(agent, before, action, seen, reward)])
            total, moves = total + reward, moves + 1
        agent.end_trial(total > 0)
        rows.append((trial, total, moves, bool(terminated)))
    return pd.DataFrame(rows, columns=["trial", "reward", "moves", "terminated"])


def _reward_outcome(
    agent: Agent, before: int, action: int, after: int, reward: float
) -> int | Soft:
    """A reward between two listed values counts as a share of each, so that its mean is kept.

    A likelihood of share / prediction makes the posterior, and so the counts, equal those shares.
    """
    values = agent.model.C[1][:-1]
    if not values[0] - 1e-6 <= reward <= values[-1] + 1e-6:
        raise Error(
            f"A reward of {reward:g} lies outside the agent's rewards, {values.tolist()}. "
            "Make one that lists it."
        )
    shares = np.array([np.interp(reward, values, row) for row in np.eye(len(values))])
    if shares.max() > 1 - 1e-6:
        return int(shares.argmax())
    tables = agent._live.builder.packed
    column = tables.first_column[2] + before * len(values) * tables.action_count[0] + action
    first = tables.start[column] + after * len(values)
    weights = shares / np.maximum(tables.value[first : first + len(values)], 1e-200)
    return Soft([*weights / weights.max(), 0])
