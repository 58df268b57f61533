"""Pancham (2021), Discrete state-space active inference in nonstationary environments."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane._running import Workers
from windvane.engine.record import Record
from windvane.reproduce.claims import Claim, Interval, claim_table
from windvane.reproduce.wind_published import BEST_FIRST_ACTION, BUMPS, RULES, published
from windvane.simulation import Simulation
from windvane.study.reading import Study, read_study
from windvane.study.running import produce, run_into
from windvane.study.samples import save_samples
from windvane.study.statistics import ratio_interval
from windvane.worlds.grid_map import EAST, NORTH, GridMap

FILE = Path(__file__).with_suffix(".toml")
CLOSER_LOOK = 64  # the most episodes that are recorded step by step
_IN_WIND: dict[str, Any] = {"planner.horizon": 4, "world.moves": 4}
_MAPS = {name: {**_IN_WIND, "world.map": name} for name in ("map1", "map2")}
_PROPOSED: dict[str, Any] = {
    "standard": "accumulate",
    "constant, lower bound 1": {"kind": "constant", "forget": 0.1, "lower_bound": 1},
    "lstm without tanh": {"kind": "lstm", "tanh": False},
    "linear window of 16": {"kind": "window", "size": 16, "shape": "linear"},
    "cosine window of 16": {"kind": "window", "size": 16, "shape": "cosine"},
    "decay to the prior, keep 0.9": {"kind": "decay", "keep": 0.9},
}
# The thesis leaves open what its variational scheme credits, and where its descent starts.
_READINGS = {
    f"credit to {credit}, {start} start": {
        **_MAPS["map1"],
        "inference": {"kind": "variational", "credit": credit, "start": start},
    }
    for credit in ("policies", "actions")
    for start in ("likeliest", "flat")
}
_RIVALS = {"standard": {"memory.B": "accumulate"}, "rolling": {"memory.B": "window"}}


def reproduce(
    folder: Path, episodes: int | None, seed: int, workers: Workers, overwrite: bool
) -> None:
    """The thesis's tables, the rules that it proposes without trying them, and its full scheme."""
    study = read_study(FILE, episodes=episodes, seed=seed)
    rules = {name: {"memory.B": rule} for name, rule in _PROPOSED.items()}
    proposed = read_study(
        FILE, episodes=episodes, seed=seed, variants={"map": _MAPS, "memory": rules}, exclude=[]
    )
    variational = read_study(
        FILE,
        episodes=-(-study.episodes // 2),  # a trial costs fifty times as much
        seed=seed,
        variants={"reading": _READINGS, "memory": _RIVALS},
        exclude=[],
    )

    def work(results: Results) -> None:
        summary = run_into(results, study, workers, csv=False)
        labels = list(study.conditions[0].labels)
        summary = summary.merge(published(), how="left", on=labels)
        results.save_table("summary", summary, csv=True)
        run_into(results, proposed, workers, "proposed_rules")
        run_into(results, variational, workers, "variational")
        workers.announce("Looking closer at map1")
        _look_closer(results, study, summary)
        claims = _claims(summary, results.table("episodes"))
        claims += _variational_claims(results.table("variational_episodes"))
        results.save_table("claims", claim_table(claims), csv=True)

    produce(folder, "wind", study.settings, work, workers, overwrite)


def _conditions(summary: pd.DataFrame, **labels: Any) -> list[int]:
    """The conditions with these labels, and no window but the usual one."""
    chosen = summary["window"].fillna(8) == 8
    for column, values in labels.items():
        chosen &= summary[column].isin(np.atleast_1d(values))
    return list(summary["condition"][chosen])


def _look_closer(results: Results, study: Study, summary: pd.DataFrame) -> None:
    """Bumps, first actions, visits and counts of each rule, on map1 in wind."""
    chosen = _conditions(summary, map="map1", horizon=4, wind="cyclic")
    save_samples(results, study, chosen)
    episodes = min(study.episodes, CLOSER_LOOK)
    behaviour = {
        "memory": RULES,
        "bumps": summary["bumps"][chosen].to_numpy(),
        "thesis_bumps": BUMPS,
        "best_first_action": [_best_first_action(study.simulations[c], episodes) for c in chosen],
        "thesis_best_first_action": BEST_FIRST_ACTION,
    }
    results.save_table("behaviour", pd.DataFrame(behaviour), csv=True)
    counts = {}
    for rule, condition in zip(RULES, chosen, strict=True):
        record = study.simulations[condition].run(0, 1, record=["counts"]).record
        assert isinstance(record, Record)
        assert record.counts is not None
        counts[rule] = record.counts["B"][0][0, 15::16, -1].round(3).tolist()
    results.save_note("counts", counts)


def _best_first_action(simulation: Simulation, episodes: int) -> float:
    """The share of moves from the start that go north in an east or south wind, or else east."""
    run = simulation.run(0, episodes, threads=1, record=["steps"])
    assert isinstance(run.record, Record)
    from_start = run.record.states[:, :, :-1, 0] == GridMap.read("map1").start
    angle = run.trials["wind_angle"].to_numpy().reshape(episodes, -1, 1)
    return float(
        (run.record.joint_actions == np.where(angle < 180, NORTH, EAST))[from_start].mean()
    )


def _claims(summary: pd.DataFrame, episodes: pd.DataFrame) -> list[Claim]:
    arrivals = episodes.pivot(index="episode", columns="condition", values="arrived")

    def ratio(changed: dict[str, Any], **labels: Any) -> Interval:
        """Arrivals with some labels changed, over arrivals without, in pairs of episodes."""
        above, below = (_conditions(summary, **each) for each in (labels | changed, labels))
        return ratio_interval(*(arrivals[c].mean(axis=1).to_numpy() for c in (above, below)))

    def against_standard(rule: str, **labels: Any) -> Interval:
        return ratio({"memory": rule}, memory="standard", wind="cyclic", **labels)

    out_of_reach = [("map1", 3), ("map2", 4), ("map2", 3)]
    return [
        (
            "Wind sharply cuts arrivals",
            "cyclic / calm is below 0.8 on each map",
            [ratio({"wind": "cyclic"}, wind="calm", map=m, horizon=[3, 4]) for m in _MAPS],
            (0, 0.8),
        ),
        (
            "The constant and LSTM rules do harm",
            "in wind, constant / standard and lstm / standard are below 1",
            [against_standard(rule, horizon=[3, 4]) for rule in ("constant", "lstm")],
            (0, 1),
        ),
        (
            "With the goal out of a trial's reach, the window neither helps nor harms in wind",
            "rolling / standard is within 0.9 to 1.1 on map1 at L = 3 and map2 at L = 4 and 3",
            [against_standard("rolling", map=m, horizon=h) for m, h in out_of_reach],
            (0.9, 1.1),
        ),
        (
            "On map1 the window gives 24% more arrivals than the standard rule",
            "rolling / standard is above 1.12, half that gain",
            [against_standard("rolling", map="map1", horizon=4)],
            (1.12, math.inf),
        ),
    ]


def _variational_claims(episodes: pd.DataFrame) -> list[Claim]:
    arrivals = episodes.pivot(index="episode", columns="condition", values="arrived").to_numpy()
    return [
        (
            f"That gain appears under the variational scheme, with {reading}",
            "rolling / standard is above 1.12",
            [ratio_interval(arrivals[:, 2 * i + 1], arrivals[:, 2 * i])],
            (1.12, math.inf),
        )
        for i, reading in enumerate(_READINGS)
    ]
