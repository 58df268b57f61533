"""Past the habit paper: habits at two levels, their transfer, and a policy set that grows."""

import math
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from windvane._files import atomically
from windvane._results import Results
from windvane._running import Workers
from windvane._settings import SEED, count
from windvane.reproduce import policy_sets, room_trials
from windvane.reproduce.claims import Claim, Interval, claim_table
from windvane.reproduce.policy_sets import AFTER, BEFORE, GROWING, LEARNED, MILLION
from windvane.reproduce.room_agents import two_level
from windvane.reproduce.room_trials import HOME, MAZES, MOVED, NEW_LAYOUT, NEW_MAZE
from windvane.simulation import Simulation
from windvane.study.running import produce
from windvane.study.samples import sample_episode
from windvane.worlds import Rooms

EPISODES = 64


def reproduce(
    folder: Path, episodes: int | None, seed: int, workers: Workers, overwrite: bool
) -> None:
    """Put agents with and without levels in the rooms, and let sets of policies grow."""
    episodes = count(1, 1024)("episodes", EPISODES if episodes is None else episodes)
    seed = SEED("seed", seed)

    def run(part: ModuleType, label: str) -> pd.DataFrame:
        ended = dict(workers.map(_run, list(part.jobs(episodes, seed)), label))
        return pd.concat(
            [part.tidy(trials).assign(**labels) for _, (labels, trials) in sorted(ended.items())],
            ignore_index=True,
        )

    def work(results: Results) -> None:
        if not results.has("summary"):
            trials = run(room_trials, "Simulating the rooms")
            with atomically(results.output_path("trials.parquet")) as temporary:
                trials.to_parquet(temporary, index=False)
            workers.announce("Finding the intervals")
            sums = trials.groupby(["agent", "phase", "trial"], sort=False)
            results.save_table("curves", sums[["success", "moves", "work"]].mean().reset_index())
            results.save_table("summary", room_trials.summarise(trials), csv=True)
        growth, curves = policy_sets.summarise(run(policy_sets, "Simulating sets of policies"))
        results.save_table("growth", growth, csv=True)
        results.save_table("growth_curves", curves)
        novice = Simulation(two_level(), MAZES["A"][HOME], room_trials.HOME_TRIALS, seed)
        results.save_note(
            "viewer", [{"name": "two levels, maze A", **(sample_episode(novice) or {})}]
        )
        results.save_note("mazes", {name: _plan(worlds[HOME]) for name, worlds in MAZES.items()})
        claims = [*_of_rooms(results.table("summary")), *_of_growth(growth)]
        results.save_table("claims", claim_table(claims), csv=True)

    produce(folder, "expertise", {"episodes": episodes, "seed": seed}, work, workers, overwrite)


def _run(job: tuple[Any, Simulation, int, int]) -> tuple[Any, pd.DataFrame]:
    labels, simulation, first, episodes = job
    return labels, simulation.run(first, episodes, threads=1).trials


def _plan(home: Rooms) -> dict[str, Any]:
    return {"rows": home._rows, "shut": home.shut, "reward": home.reward}


def _of_rooms(summary: pd.DataFrame) -> list[Claim]:
    table = summary.set_index(["agent", "maze", "phase", "measure"])[["value", "low", "high"]]

    def in_each_maze(phase: str, measure: str, agent: str = "two levels") -> list[Interval]:
        return [tuple(table.loc[agent, maze, phase, measure]) for maze in MAZES]

    stuck = in_each_maze(MOVED, "share that learn", "two levels, lower forgetting alone")
    return [
        (
            "The expert plans at least 10 times less per move than the novice",
            "backups per move in the first 8 trials over those in the last 32, in A, B and C",
            in_each_maze(HOME, "work at first / at last"),
            (10, math.inf),
        ),
        (
            "It takes at most 10% more moves than the optimum",
            "their ratio in the last 32 trials",
            in_each_maze(HOME, "moves / optimum"),
            (0, 1.1),
        ),
        (
            "With forgetting at the upper level alone, it recovers within 12 trials of a move of "
            "the reward",
            "the median",
            in_each_maze(MOVED, "trials to learn", "two levels, upper forgetting alone"),
            (0, 12),
        ),
        (
            "Without that, it does not recover at all",
            "the share of the episodes run that do within 256 trials, taken as it is",
            [(share, share, share) for share, _, _ in stuck],
            (0, 0),
        ),
        (
            "In a new maze of the same rooms it needs at most a third of a novice's moves to learn",
            "the ratio of the medians",
            in_each_maze(NEW_MAZE, "moves to learn / a novice's"),
            (0, 1 / 3),
        ),
        (
            "Where the rooms' layout changes too, it needs more moves than a novice",
            "the ratio of the medians",
            in_each_maze(NEW_LAYOUT, "moves to learn / a novice's"),
            (1, math.inf),
        ),
        (
            "Levels plan less than a flat agent that shares counts and keeps its plan",
            "the flat expert's backups per move over those of two levels, which keep theirs too",
            [tuple(table.loc["flat, plan kept", "all", HOME, "work at last / two levels'"])],
            (1, math.inf),
        ),
        (
            "Levels learn faster than a flat agent that shares counts",
            "the flat agent's median moves to learn at home, over those of two levels",
            [tuple(table.loc["flat", "all", HOME, "moves to learn / two levels'"])],
            (1, math.inf),
        ),
    ]


def _of_growth(growth: pd.DataFrame) -> list[Claim]:
    table = growth.set_index(["policies", "task", "phase"])[["trials", "low", "high"]]

    def trials(tasks: list[str], *phases: str) -> list[Interval]:
        return [tuple(table.loc[GROWING, task, phase]) for task in tasks for phase in phases]

    given = ["letters", "prefix", "graph"]
    return [
        (
            "Holding 64 of 4,096 policies, an agent that is given its model reaches 95% of the "
            "full list's reward within 80 trials",
            "trials, in the tasks letters, prefix and graph",
            trials(given, BEFORE),
            (0, 80),
        ),
        ("After a change it does so again within 100", "likewise", trials(given, AFTER), (0, 100)),
        (
            "It does so within 100 trials even if it must learn its model too",
            "trials from the start, and after the change",
            trials([LEARNED], BEFORE, AFTER),
            (0, 100),
        ),
        (
            "Among a million policies it reaches 95% of the best reward",
            "trials from the start and after the change, of the 512 that it has for each",
            trials([MILLION], BEFORE, AFTER),
            (0, 2 * policy_sets.TRIALS),
        ),
    ]
