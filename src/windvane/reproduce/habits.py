"""Chen, Benrimoh, Parr and Friston (2020), on the forming of generalists and specialists."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane._running import Workers
from windvane.reproduce import recovery
from windvane.reproduce.claims import Interval, claim_table
from windvane.simulation import Phase, Simulation
from windvane.study.reading import Study, read_study
from windvane.study.running import produce, run_into
from windvane.study.samples import save_samples
from windvane.study.statistics import mean_interval

FILE = Path(__file__).with_suffix(".toml")
ENVIRONMENTS = ["specialised", "general", "novel"]
PRECISIONS = [0.125, 0.25, 0.3, 1 / 3, 0.4, 0.45, 0.5, 1.0]
SWEPT_EPISODES = 8  # at most, for each precision
RECOVERY_EPISODES = 200  # unless a number is asked for
RECORDED_EPISODES = 1000  # at most
# The paper gives the other agents' rates, and the counts, only roughly.
PAPER_RATES = {"naive": [0.6] * 3, "specialist": [0.89, 0.46, 1 / 512], "generalist": [0.6] * 3}
# How many policies an agent uses, their count, and that of the rest.
PAPER_COUNTS = {"specialist": (2, 32, 7), "generalist": (4, 25, 11)}
_SCHEMES: dict[str, Any] = {
    "exact": {"inference": "exact"},
    "SPM": {"inference": {"kind": "spm", "update_precision": False}},
}


def reproduce(
    folder: Path, episodes: int | None, seed: int, workers: Workers, overwrite: bool
) -> None:
    """The paper's training and tests, their dependence on precision, and recovery from a move."""
    study = read_study(FILE, episodes=episodes, seed=seed)
    (training, *tests), agents = study.settings["phases"], study.settings["variants"]["agent"]
    swept = read_study(
        FILE,
        episodes=min(study.episodes, SWEPT_EPISODES),
        seed=seed,
        phases=[{**training, "phases": training["phases"][:1]}, *tests],
        variants={"scheme": _SCHEMES, "agent": {a: agents[a] for a in ("naive", "specialist")}},
        sweep={"precision": PRECISIONS},
    )
    moved = [
        (r, min(episodes or RECOVERY_EPISODES, RECORDED_EPISODES), seed) for r in recovery.RULES
    ]

    def work(results: Results) -> None:
        summary = _rates(run_into(results, study, workers, csv=False))
        summary["paper_reward_rate"] = np.concatenate([PAPER_RATES[agent] for agent in agents])
        results.save_table("summary", summary, csv=True)
        by_precision = _rates(run_into(results, swept, workers, "precision", csv=False))
        results.save_table("precision", by_precision, csv=True)
        found = dict(workers.map(recovery.recover, moved, "Simulating: recovery"))
        summaries, curves = zip(*(found[job] for job in sorted(found)), strict=True)
        results.save_table("recovery", pd.concat(summaries).assign(episodes=moved[0][1]), csv=True)
        results.save_table("recovery_curves", pd.concat(curves))
        workers.announce("Following the counts")
        results.save_table("daily", _daily(results.output_path("trials.parquet"), list(agents)))
        counts = _save_counts(results, study)
        save_samples(results, study)
        results.save_table("claims", _claims(summary, counts), csv=True)

    settings = {**study.settings, "recovery_episodes": moved[0][1]}
    produce(folder, "habits", settings, work, workers, overwrite)


def _rates(summary: pd.DataFrame) -> pd.DataFrame:
    tests = summary[summary["phase"].isin(ENVIRONMENTS)]
    named = tests.rename(columns={"phase": "environment", "success": "reward_rate"})
    kept = ["scheme", "precision", "agent", "environment", "episodes", "reward_rate", "low", "high"]
    return named.filter([*kept, "condition"]).reset_index(drop=True)


def _daily(trials: Path, agents: list[str]) -> pd.DataFrame:
    """The mean and standard deviation over episodes of each day's test."""
    days = []
    for agent in agents:
        wanted = [("agent", "==", agent), ("phase", "==", "daily")]
        tests = pd.read_parquet(trials, columns=["episode", "repeat", "success"], filters=wanted)
        rates = tests.groupby([tests["repeat"].rename("day") + 1, "episode"])["success"].mean()
        days.append(rates.groupby("day").agg(["mean", "std"]).reset_index().assign(agent=agent))
    return pd.concat(days)


def _save_counts(results: Results, study: Study) -> dict[tuple[str, str], Interval]:
    """Keep each morning's mean counts, and return the last for used and unused policies."""
    mornings, last, rows = {}, {}, []
    for condition, simulation in zip(study.conditions, study.simulations, strict=True):
        if (agent := condition.labels["agent"]) not in PAPER_COUNTS:
            continue
        days = [phase for phase in simulation.phases if phase.learn]
        training = Simulation(simulation.agent, [*days, Phase(days[0].world, 1)], None, study.seed)
        episodes = min(study.episodes, RECORDED_EPISODES)
        counts = recovery.habits_by_trial(training, episodes)[:, :: days[0].trials]
        mornings[agent] = counts.mean(axis=0).tolist()
        used, *printed = PAPER_COUNTS[agent]
        groups = np.split(counts[:, -1], [used], axis=1)
        for policies, group, paper in zip(("used", "unused"), groups, printed, strict=True):
            last[agent, policies] = mean_interval(group.mean(axis=1))
            rows.append((agent, policies, *last[agent, policies], paper))
    results.save_note("mornings", mornings)
    columns = ["agent", "policies", "count", "low", "high", "paper_count"]
    results.save_table("counts", pd.DataFrame(rows, columns=columns), csv=True)
    return last


def _claims(summary: pd.DataFrame, counts: dict[tuple[str, str], Interval]) -> pd.DataFrame:
    rates = summary.set_index(["agent", "environment"])[["reward_rate", "low", "high"]]

    def rate(agents: list[str], environments: list[str]) -> list[Interval]:
        return [tuple(rates.loc[agent, place]) for agent in agents for place in environments]

    def near(agent: str, policies: str, paper: float) -> Any:
        claim = f"The {agent}'s {policies} policies settle near a count of {paper}"
        return claim, "within 10% of that", [counts[agent, policies]], (0.9 * paper, 1.1 * paper)

    return claim_table(
        [
            (
                "The specialist excels at home",
                "its rate is above 0.8",
                rate(["specialist"], ["specialised"]),
                (0.8, math.inf),
            ),
            (
                "Where the reward can be anywhere, it does worse than the others",
                "its rate is below 0.52",
                rate(["specialist"], ["general"]),
                (0, 0.52),
            ),
            (
                "It fails in the novel environment",
                "its rate is below 0.01",
                rate(["specialist"], ["novel"]),
                (0, 0.01),
            ),
            (
                "The naive agent and the generalist win about 60% everywhere",
                "all six rates are within 0.55 to 0.65",
                rate(["naive", "generalist"], ENVIRONMENTS),
                (0.55, 0.65),
            ),
            *(
                near(agent, policies, paper)
                for agent, (_, *printed) in PAPER_COUNTS.items()
                for policies, paper in zip(("used", "unused"), printed, strict=True)
            ),
        ]
    )
