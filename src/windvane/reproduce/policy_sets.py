"""Tasks with too many policies to list, and agents that hold a few. They use public parts only."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from windvane.agent import Agent
from windvane.habits import Fade, Grow
from windvane.memory import Decay, Truth
from windvane.model import Model
from windvane.planning import Policies, Repertoire
from windvane.simulation import Phase, Simulation
from windvane.study.statistics import mean_interval, resampled_interval
from windvane.worlds import ArrayWorld, Typing

DAY, TRIALS, GOAL = 8, 256, 0.95  # trials before the change and after; of the full list's reward
BATCH = 4  # episodes that share their first policies, and their graph
BEFORE, AFTER = "from the start", "after the change"
GROWING, FULL = "growing, 64", "full list"
LEARNED, MILLION = "prefix, learned", "prefix, a million policies"
Task = tuple[Model, list[Phase], dict[str, Any]]  # and the rule for B, if it has one


def typing(trials: int, _: Any, letters: int = 6, pays: str = "prefix", rule: Any = None) -> Task:
    """The words are drawn anew between the phases. Unless it has a rule, the agent is told them."""
    world = Typing(letters=letters, pays=pays, period=trials)
    phases = [Phase(world, trials, name=name) for name in (BEFORE, AFTER)]
    return world.model().learning("E"), phases, {"B": rule or Truth()}


def graph(trials: int, rng: np.random.Generator) -> Task:
    """Six moves on a random graph, from one of four starts. Each state that is reached pays."""
    states, moves = 24, 6
    same = np.eye(states)
    leads = 0.9 * same[:, rng.integers(states, size=(states, 4))] + 0.1 * same[:, :, None]
    starts = same[:4].mean(axis=0)
    models = [
        Model([same], [leads], [prizes / moves], [starts], moves=moves)
        for prizes in rng.random((2, states)) ** 3
    ]
    phases = [
        Phase(ArrayWorld([model]), trials, name=name, model=model.learning("E"))
        for name, model in zip((BEFORE, AFTER), models, strict=True)
    ]
    return models[0].learning("E"), phases, {}


TASKS: dict[str, Callable[[int, np.random.Generator], Task]] = {
    "letters": functools.partial(typing, pays="letters"),
    "prefix": typing,
    "graph": graph,
    LEARNED: functools.partial(typing, rule=Decay(0.95)),
    MILLION: functools.partial(typing, letters=10),
    "whole word": functools.partial(typing, pays="word"),
}
_HALVE = Fade(0.5, day=DAY)
HOLDERS = {  # the capacity, and the rule for habits
    GROWING: (64, Grow(DAY)),
    "growing, 32": (32, Grow(DAY)),
    "random proposals, 64": (64, Grow(DAY, random=1)),
    "fixed, 64": (64, _HALVE),
    FULL: (None, _HALVE),
}


def jobs(episodes: int, seed: int) -> Iterator[tuple[dict[str, Any], Simulation, int, int]]:
    """Labels, a simulation, and its first episode and their number."""
    for task, build in TASKS.items():
        for holder, (capacity, rule) in HOLDERS.items():
            if task == MILLION and holder not in (GROWING, "fixed, 64"):
                continue
            trials = 2 * TRIALS if task == MILLION else TRIALS
            if holder == FULL and task != LEARNED:  # which is at its best from the first trial
                trials = 4 * DAY
            for batch in range(math.ceil(episodes / BATCH)):
                rng = np.random.default_rng([seed, batch])
                model, phases, memory = build(trials, rng)
                planner = (
                    Repertoire(capacity=capacity, seed=int(rng.integers(2**32)))
                    if capacity
                    else Policies(model.moves, commit=True)
                )
                agent = Agent(
                    model,
                    planner,
                    memory | {"E": rule},
                    precision=128,
                    action_precision=1,
                    information_gain=0,
                )
                labels = {"task": task, "policies": holder, "batch": batch}
                batch_size = BATCH if capacity or build is graph else 1  # whose reward is noisy
                yield labels, Simulation(agent, phases, None, seed), batch * BATCH, batch_size


def tidy(trials: pd.DataFrame) -> pd.DataFrame:
    """The mean reward of each day of each phase."""
    day = trials.groupby(["episode", "phase"], observed=True).cumcount() // DAY
    reward = trials["reward" if "reward" in trials else "utility"].rename("reward")
    keys = [trials["phase"].astype(str), (DAY * day).rename("trial")]
    return reward.groupby(keys, sort=False).mean().reset_index()


def summarise(days: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each task, set of policies and phase; and the mean reward by day.

    Rewards are shares of the full list's in the later half of a phase. Where that cannot be listed
    they are shares of 1, the most that can be had.
    """
    rows, curves = [], []
    for (task, phase), of_phase in days.groupby(["task", "phase"], sort=False):
        rewards = {
            holder: each.pivot_table("reward", "batch", "trial").to_numpy()
            for holder, each in of_phase.groupby("policies", sort=False)
        }
        best = np.ones(len(rewards[GROWING]))
        if FULL in rewards:
            best = np.array_split(rewards[FULL], 2, axis=1)[1].mean(axis=1)
        for holder, reward in rewards.items():
            shares = reward / best[:, None]
            final = mean_interval(shares[:, -4:].mean(axis=1))
            rows.append((task, holder, phase, *resampled_interval(_trials_to_goal, shares), *final))
            curves += [(task, holder, phase, DAY * n, m) for n, m in enumerate(shares.mean(axis=0))]
    keys = ["task", "policies", "phase"]
    measures = ["trials", "low", "high", "final_reward", "final_low", "final_high"]
    return (
        pd.DataFrame(rows, columns=[*keys, *measures]),
        pd.DataFrame(curves, columns=[*keys, "trial", "reward"]),
    )


def _trials_to_goal(shares: Any) -> Any:
    """The trials before the first day on which the mean reward reaches the goal."""
    reached = shares.mean(axis=1) >= GOAL
    return np.where(reached.any(axis=1), DAY * reached.argmax(axis=1), math.inf)
