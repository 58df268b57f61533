"""Agents in any PettingZoo environment whose spaces are discrete."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from windvane import gym
from windvane._settings import SEED, count
from windvane.agent import Agent
from windvane.engine.phases import naming
from windvane.errors import Error, match, shown
from windvane.gym.seat import Seat

if TYPE_CHECKING:
    import pandas as pd

Zoo: TypeAlias = AECEnv[Any, Any, Any] | ParallelEnv[Any, Any, Any]
Policy = Callable[[Any], Any]


class _Spaces(gymnasium.Env[Any, Any]):
    """One player's spaces, in the form that `windvane.gym` reads."""

    def __init__(self, env: Zoo, name: object) -> None:
        self.observation_space, self.action_space = (
            env.observation_space(name),
            env.action_space(name),
        )


def _in_turn(env: object) -> AECEnv[Any, Any, Any]:
    if not isinstance(env, AECEnv | ParallelEnv):
        raise Error(f"Expected a PettingZoo environment, not {shown(env)}.")
    return parallel_to_aec(env) if isinstance(env, ParallelEnv) else env


def agent(env: Zoo, name: object, rewards: Sequence[float], **options: Any) -> Agent:
    """An agent for the player with this `name`. The rest is as in `windvane.gym.agent`."""
    names = {str(each): each for each in _in_turn(env).possible_agents}
    return gym.agent(_Spaces(env, names[match("player", str(name), names)]), rewards, **options)


def run(
    agents: Mapping[Any, Agent | Policy],
    env: Zoo,
    trials: int,
    *,
    seed: int | None = None,
    max_moves: int = 1000,
) -> "pd.DataFrame":
    """Let agents act and learn, with a trial for each of PettingZoo's episodes.

    They keep what they learn. An agent's reward for a move is all that it gets until its next turn.
    Masks, truncation and success are as in `windvane.gym.run`.

    Args:
        agents: For each of the environment's players, an agent from `agent`, or a function from its
            observation to its action.
        env: In either of PettingZoo's forms.
        trials: How many episodes.
        seed: For the environment's first reset.
        max_moves: An episode is cut short once a player is to make more.

    Returns:
        A row per trial and player: `trial`, `player`, total `reward`, `moves` and `terminated`.
    """
    import pandas as pd

    env, trials = _in_turn(env), count()("trials", trials)
    max_moves, seed = count()("max_moves", max_moves), None if seed is None else SEED("seed", seed)
    if not isinstance(agents, Mapping) or set(agents) != set(env.possible_agents):
        raise Error(f"Give {{player: agent}} for each of {shown(env.possible_agents, 200)}.")
    if len({id(each) for each in agents.values() if isinstance(each, Agent)}) < sum(
        not callable(each) for each in agents.values()
    ):
        raise Error("Each player needs a function, or an agent that is no other player's.")
    seats, rows = {}, []
    for name, player in agents.items():
        if isinstance(player, Agent):
            with naming(name, len(agents)):
                seats[name] = Seat(player, _Spaces(env, name), seed)
    try:
        for trial in range(trials):
            env.reset(seed=None if trial else seed)
            tallies = {n: {"reward": 0.0, "moves": 0, "terminated": False} for n in agents}
            for name in env.agent_iter():
                observation, reward, terminated, truncated, info = env.last()
                tally, seat = tallies[name], seats.get(name)
                tally["reward"] += float(reward)
                tally["terminated"] = bool(terminated)
                if seat:
                    seat.see(observation, float(reward), terminated, truncated, info)
                if terminated or truncated:
                    env.step(None)
                elif tally["moves"] == max_moves:
                    break
                else:
                    tally["moves"] += 1
                    env.step(seat.act() if seat else agents[name](observation))  # type: ignore[operator]
            for name, seat in seats.items():
                seat.end_trial(tallies[name]["reward"])
            rows += [{"trial": trial, "player": name, **tally} for name, tally in tallies.items()]
    finally:
        for seat in seats.values():
            seat.leave()
    return pd.DataFrame(rows)
