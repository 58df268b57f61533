"""The three mazes, who faces which change in them, and how it is measured."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from windvane.agent import Agent
from windvane.reproduce.room_agents import deep, routes, shallow, two_level
from windvane.simulation import Phase, Simulation
from windvane.study.statistics import mean_interval, ratio_interval, resampled_interval
from windvane.worlds import Rooms

HOME_TRIALS, NOVICE_TRIALS = 128, 32
STREAK, FIRST, LAST = 8, 8, 32  # successes that show learning; trials of a novice, and an expert
BATCH = 4  # episodes in a job
HOME, MOVED, NEW_MAZE, NEW_LAYOUT = "home", "reward moved", "new maze", "new layout"
AS_NOVICE = {NEW_MAZE: "new maze, as a novice", NEW_LAYOUT: "new layout, as a novice"}
TRIALS_AFTER = {MOVED: 40, NEW_MAZE: 32, NEW_LAYOUT: 64}


def _worlds(home: Rooms, moved: int, shut: list[str], reward: int, layout: int) -> dict[str, Rooms]:
    new = dataclasses.replace(home, shut=shut, reward=reward)
    return {
        HOME: home,
        MOVED: dataclasses.replace(home, reward=moved),
        NEW_MAZE: new,
        NEW_LAYOUT: dataclasses.replace(new, layout=layout),
    }


MAZES = {
    "A": _worlds(Rooms(1, shut=["1-2", "6-7", "7-8"], reward=8), 2, ["0-1", "1-4", "4-5"], 6, 2),
    "B": _worlds(Rooms(2, shut=["0-3", "2-5", "4-7"], reward=0), 5, ["1-2", "4-7", "7-8"], 7, 3),
    "C": _worlds(Rooms(3, shut=["1-4", "3-4", "4-7"], reward=6), 1, ["1-2", "3-6", "4-7"], 2, 1),
}


@dataclasses.dataclass(frozen=True)
class Contender:
    """An agent, and its share of the episodes for each change that it faces.

    `trials` after a change are by default as many as most agents need to learn it.
    """

    agent: Callable[[], Agent]
    shares: Mapping[str, float]
    trials: int | None = None


def _each(moved: float, new_maze: float, new_layout: float) -> dict[str, float]:
    return {MOVED: moved, NEW_MAZE: new_maze, NEW_LAYOUT: new_layout}


# Episodes go where a claim needs them, and fewest to the deep flat plans, which cost the most.
CONTENDERS = {
    "two levels": Contender(two_level, _each(1 / 8, 1, 1 / 4)),
    "two levels, plan kept": Contender(
        lambda: two_level(keeps_plan=True), _each(1 / 16, 1 / 16, 1 / 16)
    ),
    "flat": Contender(deep, _each(1 / 32, 1 / 16, 1 / 32)),
    "flat, plan kept": Contender(lambda: deep(keeps_plan=True), _each(1 / 16, 1 / 8, 1 / 16)),
    "flat, plan kept, habits": Contender(
        lambda: deep(keeps_plan=True, has_habits=True), {NEW_MAZE: 1 / 16}
    ),
    "flat, counts per cell": Contender(lambda: deep(shared=False), {NEW_MAZE: 1 / 32}),
    "flat, short": Contender(shallow, {NEW_MAZE: 1 / 32}),
    "two levels, no habits": Contender(lambda: two_level(has_habits=False), {NEW_LAYOUT: 1 / 16}),
    "two levels, upper forgetting alone": Contender(
        lambda: two_level(doubt=1), {MOVED: 1 / 4, NEW_LAYOUT: 1 / 32}
    ),
    "two levels, lower forgetting alone": Contender(lambda: two_level(keep=1), {MOVED: 1 / 8}, 256),
}
COUNTERPARTS = {"flat": "two levels", "flat, plan kept": "two levels, plan kept"}


def jobs(episodes: int, seed: int) -> Iterator[tuple[dict[str, str], Simulation, int, int]]:
    """Labels, a simulation, and its first episode and their number.

    No two changes follow the same episode, so each adds to what is known of life at home. The
    agent is told that a maze is new, but not that a reward has moved or that the rooms differ.
    """
    for name, contender in CONTENDERS.items():
        agent = contender.agent()
        for maze, worlds in MAZES.items():
            home = Phase(worlds[HOME], HOME_TRIALS, name=HOME)
            for change, share in contender.shares.items():
                world, trials = worlds[change], contender.trials or TRIALS_AFTER[change]
                forget = None if change == MOVED else routes(agent)
                lives = [[home, Phase(world, trials, name=change, forget=forget)]]
                if change in AS_NOVICE:
                    lives.append([Phase(world, NOVICE_TRIALS, name=AS_NOVICE[change])])
                start = list(TRIALS_AFTER).index(change) * episodes
                numbers = range(start, start + math.ceil(share * episodes))
                for phases in lives:
                    simulation = Simulation(agent, phases, None, seed)
                    for first in numbers[::BATCH]:
                        labels = {"agent": name, "maze": maze}
                        yield labels, simulation, first, min(BATCH, numbers.stop - first)


def tidy(trials: pd.DataFrame) -> pd.DataFrame:
    """The columns that all agents share. `trial` counts within the phase, and `work` all levels."""
    return trials[["episode", "phase", "success", "moves", "optimum"]].assign(
        phase=trials["phase"].astype(str),
        trial=trials.groupby(["episode", "phase"], observed=True).cumcount(),
        work=trials.filter(regex="work$").sum(axis=1),
        unplanned=trials.filter(regex="^(lower.)?unplanned$").sum(axis=1),
    )


def summarise(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each agent, maze, phase and measure. The maze "all" pools the three."""
    rows = []
    pooled = pd.concat([trials, trials.assign(maze="all")])
    groups = pooled.groupby(["agent", "maze", "phase"], sort=False)
    phases: dict[Any, dict[str, Any]] = {key: _by_episode(values) for key, values in groups}
    for (agent, maze, name), phase in phases.items():
        found = _learning(phase) | (_skill(phase) if name == HOME else {})
        if name in AS_NOVICE:
            novice = phases[agent, maze, AS_NOVICE[name]]
            found["moves to learn / a novice's"] = _moves_ratio(phase, novice)
        if name == HOME and agent in COUNTERPARTS:
            levels = phases[COUNTERPARTS[agent], maze, HOME]
            found["moves to learn / two levels'"] = _moves_ratio(phase, levels)
            found["work at last / two levels'"] = _work_ratio(phase, levels)
        episodes = len(phase["moves"])
        rows += [
            (agent, maze, name, measure, episodes, *values) for measure, values in found.items()
        ]
    columns = ["agent", "maze", "phase", "measure", "episodes", "value", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _by_episode(trials: pd.DataFrame) -> dict[str, Any]:
    """Each measure as `[episode, trial]`."""
    names, length = ["success", "moves", "optimum", "work", "unplanned"], trials["trial"].max() + 1
    return {name: trials[name].to_numpy(float).reshape(-1, length) for name in names}


def _costs_to_learn(phase: dict[str, Any]) -> tuple[Any, Any]:
    """The trials and moves before the first streak of successes, or infinity if there is none."""
    streaks: Any = np.lib.stride_tricks.sliding_window_view(phase["success"], STREAK, 1).all(axis=2)
    trials = np.where(streaks.any(axis=1), streaks.argmax(axis=1), math.inf)
    moves = (phase["moves"] * (np.arange(phase["moves"].shape[1]) < trials[:, None])).sum(axis=1)
    return trials, np.where(np.isfinite(trials), moves, math.inf)


def _median(values: Any) -> Any:
    return np.median(values, axis=1)


def _moves_ratio(*phases: dict[str, Any]) -> tuple[float, ...]:
    """Of the median moves to learn."""
    moves = [_costs_to_learn(phase)[1] for phase in phases]
    with np.errstate(divide="ignore", invalid="ignore"):
        return resampled_interval(lambda above, below: _median(above) / _median(below), *moves)


def _sums(phase: dict[str, Any], trials: slice) -> Any:
    """`[episode, (work, moves)]`."""
    return np.column_stack([phase[name][:, trials].sum(axis=1) for name in ("work", "moves")])


def _per_move(sums: Any) -> Any:
    return np.divide(*sums.sum(axis=1).T)


def _work_ratio(*phases: dict[str, Any]) -> tuple[float, ...]:
    """Of the work per move at last."""
    sums = [_sums(phase, slice(-LAST, None)) for phase in phases]
    with np.errstate(divide="ignore", invalid="ignore"):
        return resampled_interval(lambda above, below: _per_move(above) / _per_move(below), *sums)


def _learning(phase: dict[str, Any]) -> dict[str, tuple[float, ...]]:
    trials, moves = _costs_to_learn(phase)
    learned = mean_interval(np.isfinite(trials).astype(float), step=1)
    return {
        "trials to learn": resampled_interval(_median, trials),
        "moves to learn": resampled_interval(_median, moves),
        "share that learn": tuple(np.clip(learned, 0, 1)),
    }


def _skill(phase: dict[str, Any]) -> dict[str, tuple[float, ...]]:
    first = {name: values[:, :FIRST].sum(axis=1) for name, values in phase.items()}
    last = {name: values[:, -LAST:].sum(axis=1) for name, values in phase.items()}
    sums = np.hstack([_sums(phase, slice(FIRST)), _sums(phase, slice(-LAST, None))])
    return {
        "success": tuple(np.clip(mean_interval(last["success"] / LAST, step=1 / LAST), 0, 1)),
        "moves / optimum": ratio_interval(last["moves"], last["optimum"]),
        "unplanned share": ratio_interval(last["unplanned"], last["moves"]),
        "work at first": ratio_interval(first["work"], first["moves"]),
        "work at last": ratio_interval(last["work"], last["moves"]),
        "work at first / at last": resampled_interval(_saving, sums),
    }


def _saving(sums: Any) -> Any:
    with np.errstate(divide="ignore"):
        return _per_move(sums[..., :2]) / _per_move(sums[..., 2:])
