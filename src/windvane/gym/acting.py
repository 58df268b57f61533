"""An agent in any Gymnasium environment whose spaces are discrete.

Its one factor pairs the latest observation with the reward that came with it, so a reward may
depend on the state, the action and the next state. Pairs with the same observation share their
counts. Termination is a last observation, `end`, after which nothing more happens.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces

from windvane._settings import FINITE, POSITIVE, SEED, count
from windvane.agent import Agent
from windvane.errors import Error, shown
from windvane.model import Counts, Model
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
        rewards: The values that a reward can take. One between them is seen as the nearest.
        prior: The prior counts of each distribution, in all.
        options: Those of `Agent`. Here the planner is by default `Backward(48, discount=0.95)`,
            choice is greedy, and information gain is off, as states are seen.
    """
    if isinstance(rewards, str) or not isinstance(rewards, Iterable) or not len(rewards):
        raise Error(f"rewards must be a list of values, such as [0, 1], not {shown(rewards)}.")
    values = sorted({FINITE("Each reward", reward) for reward in rewards})
    seen, actions = (len(_elements(s)) for s in (env.observation_space, env.action_space))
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
    An `action_mask` in the environment's `info` says which actions are on offer.

    Returns:
        A row per trial: `trial`, total `reward`, `moves` and `terminated`.
    """
    import pandas as pd

    trials, max_moves = count()("trials", trials), count()("max_moves", max_moves)
    seed = None if seed is None else SEED("seed", seed)
    space, actions, model = env.observation_space, _elements(env.action_space), agent.model
    numbers = {_key(space, element): i for i, element in enumerate(_elements(space))}
    sizes = {axis.name: len(axis) for axis in model.modalities}
    if sizes.get("observation") != len(numbers) + 1 or len(model.actions[0]) != len(actions):
        raise Error("The agent is not made for these spaces. Use windvane.gym.agent(env, rewards).")
    values, rows = model.C[1][:-1], []
    for trial in range(trials):
        observation, info = env.reset(seed=None if trial else seed)
        agent.observe([numbers[_key(space, observation)], None])
        total, moves, terminated, truncated = 0.0, 0, False, False
        while not (terminated or truncated or moves == max_moves):
            action, *_ = agent.act(available=_offered(env.action_space, info.get("action_mask")))
            observation, given, terminated, truncated, info = env.step(actions[action])
            if not values[0] - 1e-6 <= (reward := float(given)) <= values[-1] + 1e-6:
                raise Error(
                    f"A reward of {reward:g} lies outside the agent's rewards, {values.tolist()}. "
                    "Make one that lists it."
                )
            seen = len(numbers) if terminated else numbers[_key(space, observation)]
            agent.observe([seen, int(np.abs(values - reward).argmin())])
            total, moves = total + reward, moves + 1
        agent.end_trial(total > 0)
        rows.append((trial, total, moves, bool(terminated)))
    return pd.DataFrame(rows, columns=["trial", "reward", "moves", "terminated"])


def _offered(space: Any, mask: Any) -> Any:
    """A flag for each of `_elements(space)`, from a mask as the space's `sample` takes it."""
    if mask is None or isinstance(space, spaces.Discrete):
        return mask
    if isinstance(space, spaces.MultiBinary):  # 0 or 1 fixes a bit, and 2 leaves it free
        parts: list[Any] = [[bit != 1, bit != 0] for bit in np.ravel(mask)]
    elif isinstance(space, spaces.MultiDiscrete):
        parts = [_offered(space[i], each) for i, each in enumerate(mask)]
    else:
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        parts = [
            np.ones(len(_elements(space[k]))) if mask[k] is None else _offered(space[k], mask[k])
            for k in keys
        ]
    return [all(flags) for flags in itertools.product(*parts)]


def _key(space: spaces.Space[Any], element: Any) -> bytes:
    return np.asarray(spaces.flatten(space, element), np.int64).tobytes()


def _elements(space: spaces.Space[Any]) -> Sequence[Any]:
    """Everything in a discrete space."""

    def combinations(parts: Iterable[Sequence[Any]]) -> Iterable[tuple[Any, ...]]:
        listed = list(parts)
        if math.prod(map(len, listed)) ** 2 > MAX_TRANSITIONS:
            raise Error(f"{shown(space)} has too many elements for a table of transitions.")
        return itertools.product(*listed)

    if isinstance(space, spaces.Discrete):
        return range(int(space.start), int(space.start + space.n))
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2), space.dtype)
    if isinstance(space, spaces.MultiDiscrete):
        ranges = map(range, space.start.flat, (space.start + space.nvec).flat)
        return [np.array(c, space.dtype).reshape(space.shape) for c in combinations(ranges)]
    if isinstance(space, spaces.Tuple):
        return list(combinations(map(_elements, space)))
    if isinstance(space, spaces.Dict):
        parts = combinations(map(_elements, space.values()))
        return [dict(zip(space, values, strict=True)) for values in parts]
    raise Error(f"{shown(space)} is not discrete. Wrap the environment so that it is.")
