"""Past the thesis: every memory rule on every changing world, and what each advance is worth."""

import itertools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windvane import memory
from windvane._results import Results
from windvane._running import Workers
from windvane._settings import SEED, count
from windvane.agent import Agent
from windvane.planning import Backward, Policies
from windvane.reproduce.arenas import ARENAS, CANDIDATES, PERIODS
from windvane.reproduce.claims import Claim, claim_table
from windvane.simulation import Simulation
from windvane.study.running import produce
from windvane.study.statistics import mean_interval, ratio_interval
from windvane.worlds import WindyGrid

EPISODES = 128
TRIALS = 256
THESIS_TRIALS, CYCLE, LONG_RUN = 128, 64, 1024
_TUNING_STREAM = 2**62  # flips a bit of the seed, so that tuning never sees a reported episode
_MAPS = {"map1": 545, "map2": 355}  # and the arrivals aimed at
_FULL = ("backward", "shared", "adaptive")
Job = tuple[Agent, Any, int, int, int]  # and the world, trials, episodes and seed


def reproduce(
    folder: Path, episodes: int | None, seed: int, workers: Workers, overwrite: bool
) -> None:
    """Tune the fixed rules, run the league, and take the best agent apart in the thesis's wind."""
    episodes = count(1, 4096)("episodes", EPISODES if episodes is None else episodes)
    seed = SEED("seed", seed)

    def run(label: str, jobs: Mapping[Any, Job]) -> dict[Any, Any]:
        ended = dict(workers.map(_successes, list(jobs.values()), label))
        return {key: ended[position] for position, key in enumerate(jobs)}

    def work(results: Results) -> None:
        if not results.has("tuning"):
            tuning = _tune(run, -(-episodes // 2), seed ^ _TUNING_STREAM)
            results.save_table("tuning", tuning, csv=True)
        if not results.has("summary"):
            summary, curves = _league(run, results.table("tuning"), episodes, seed)
            results.save_table("curves", curves)
            results.save_table("summary", summary, csv=True)
        results.save_table("wind", _contributions(run, 2 * episodes, seed), csv=True)
        cycles, late = _long_run(run, episodes, seed)
        results.save_table("cycles", cycles, csv=True)
        results.save_table("beliefs", _beliefs(seed))
        results.save_table("claims", claim_table(_claims(results, late)), csv=True)

    settings = {"episodes": episodes, "seed": seed}
    produce(folder, "adaptation", settings, work, workers, overwrite)


Runner = Callable[[str, Mapping[Any, Job]], dict[Any, Any]]


def _successes(job: Job) -> Any:
    """`[episode, trial]`."""
    agent, world, trials, episodes, seed = job
    table = Simulation(agent, world, trials, seed).run(0, episodes, threads=1).trials
    return table[world._interface.headline].to_numpy().reshape(episodes, trials)


def _tune(run: Runner, episodes: int, seed: int) -> pd.DataFrame:
    agents = {
        (name, family, number): arena.agent(rule)
        for name, arena in ARENAS.items()
        for family, rules in CANDIDATES.items()
        for number, rule in enumerate(rules)
    }
    jobs = {
        (*key, period or 0): (agent, ARENAS[key[0]].changing(period), TRIALS, episodes, seed)
        for key, agent in agents.items()
        for period in PERIODS
    }
    rows = [
        (world, period, rule, number, repr(CANDIDATES[rule][number]), found.mean())
        for (world, rule, number, period), found in run("Tuning the fixed rules", jobs).items()
    ]
    return pd.DataFrame(rows, columns=["world", "period", "rule", "number", "setting", "success"])


def _league(
    run: Runner, tuning: pd.DataFrame, episodes: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A period of 0 is a world that never changes. There the reference is never to forget."""
    jobs, settings, references = {}, {}, {}
    for (name, period), tried in tuning.groupby(["world", "period"], sort=False):
        best = tried.loc[tried.groupby("rule", sort=False)["success"].idxmax()]
        rules = {row.rule: CANDIDATES[row.rule][row.number] for row in best.itertuples()}
        references[name, period] = (
            best["rule"][best["success"].idxmax()] if period else "never forget"
        )
        arena, world = ARENAS[name], ARENAS[name].changing(int(period) or None)
        for label, rule in (rules | arena.untuned()).items():
            jobs[name, period, label] = (arena.agent(rule), world, TRIALS, episodes, seed)
            settings[name, period, label] = repr(rule)
    found, rows, curves = run("Simulating the league", jobs), [], []
    for key, successes in found.items():
        by_episode, reference = successes.mean(axis=1), references[key[:2]]
        ratio = ratio_interval(by_episode, found[*key[:2], reference].mean(axis=1))
        rows.append((*key, *mean_interval(by_episode), reference, *ratio, settings[key]))
        if period := key[1]:
            aligned = successes[:, period:].reshape(-1, period).mean(axis=0)
            curves += [(*key, since, mean) for since, mean in enumerate(aligned)]
    keys = ["world", "period", "rule"]
    measures = ["success", "low", "high", "reference", "ratio", "ratio_low", "ratio_high"]
    return (
        pd.DataFrame(rows, columns=[*keys, *measures, "setting"]),
        pd.DataFrame(curves, columns=[*keys, "since_change", "success"]),
    )


def _contributions(run: Runner, episodes: int, seed: int) -> pd.DataFrame:
    planners = {"four moves": Policies(4), "backward": Backward(20)}
    rules = {"never forget": memory.Accumulate(), "adaptive": memory.Adaptive()}
    jobs: dict[Any, Job] = {}
    for name in _MAPS:
        world = WindyGrid(name)
        models = {"per cell": world.model(), "shared": world.model(shared_effects=True)}
        agents = {
            (planner, counts, rule): Agent(models[counts], planners[planner], {"B": rules[rule]})
            for planner, counts, rule in itertools.product(planners, models, rules)
        }
        agents["backward", "told the four winds", ""] = Agent(
            world.model(wind="unseen"), Backward(20)
        )
        agents["backward", "told the wind", ""] = ARENAS[f"wind, {name}"].agent(memory.Truth())
        jobs |= {
            (name, *key): (a, world, THESIS_TRIALS, episodes, seed) for key, a in agents.items()
        }
    found = run("Simulating the thesis's wind", jobs)
    rows = [(*key, *mean_interval(1024 * each.mean(axis=1))) for key, each in found.items()]
    columns = ["map", "planner", "counts", "memory", "arrivals_per_1024", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def _long_run(run: Runner, episodes: int, seed: int) -> tuple[pd.DataFrame, Any]:
    """Arrivals in each cycle of the four winds, and Adaptive's interval over the later half."""
    arena = ARENAS["wind, map1"]
    rules = arena.untuned()
    jobs = {
        name: (arena.agent(rules[name]), arena.world, LONG_RUN, episodes, seed)
        for name in ("change point", "contexts", "adaptive", "told the truth")
    }
    found = run("Simulating a long run", jobs)
    rows = [
        (name, cycle + 1, *mean_interval(1024 * block.mean(axis=1)))
        for name, arrived in found.items()
        for cycle, block in enumerate(np.split(arrived, LONG_RUN // CYCLE, axis=1))
    ]
    late = mean_interval(1024 * found["adaptive"][:, LONG_RUN // 2 :].mean(axis=1))
    return pd.DataFrame(rows, columns=["rule", "cycle", "arrivals_per_1024", "low", "high"]), late


def _beliefs(seed: int) -> pd.DataFrame:
    arena = ARENAS["wind, map1"]
    run = Simulation(arena.agent(memory.Adaptive()), arena.world, TRIALS, seed).run(0, 1)
    return run.trials[["trial", "wind_angle", "B.age", "B.regime"]]


def _claims(results: Results, late: Any) -> list[Claim]:
    wind = results.table("wind").set_index(["map", "planner", "counts", "memory"])
    summary = results.table("summary").query("rule == 'adaptive'")
    claims: list[Claim] = [
        (
            f"In the thesis's wind the full agent arrives at least {least} times on {name}",
            "per 1024 trials",
            [tuple(wind.loc[name, *_FULL])],
            (least, math.inf),
        )
        for name, least in _MAPS.items()
    ]
    claims.append(
        ("By recall it reaches 560 on map1", "in cycles 9 to 16", [late], (560, math.inf))
    )
    ratios = ["ratio", "ratio_low", "ratio_high"]
    for world, of_world in summary[summary["period"] > 0].groupby("world", sort=False):
        claims.append((
            f"Adaptive is within 3% of the best tuned rule: {world}",
            "their ratio at periods 4, 16 and 64",
            list(of_world[ratios].itertuples(index=False)),
            (0.97, math.inf),
        ))  # fmt: skip
    steady = summary[summary["period"] == 0]
    claims.append((
        "Where nothing changes it is within 1% of never forgetting",
        "their ratio in each world",
        list(steady[ratios].itertuples(index=False)),
        (0.99, math.inf),
    ))  # fmt: skip
    return claims
