"""The public data sets of docs/validation.md, and how each is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import windvane as wv
from windvane.experiment.reading import Data
from windvane.experiment.trials import Trials

HELD_OUT = 0.2  # the share of each person's trials, from the end
ODD, EVEN = slice(0, None, 2), slice(1, None, 2)  # the people to design on, and those to report


@dataclass(frozen=True)
class DataSet:
    """Where a set is, its task, how many of its first people are used, and options of `read`."""

    path: str
    task: str
    most: int = 200
    options: Mapping[str, Any] = field(default_factory=dict)

    def read(self, folder: Path) -> Data:
        path = folder / self.path
        source = long_table(path) if (path / "responses.csv").exists() else path
        source = path / "trials.csv" if (path / "trials.csv").exists() else source
        return wv.fit.read(source, self.task, **{"restart": "never", **self.options})

    def people(self, data: Data) -> list[Trials]:
        return list(data.values())[: self.most]


_BLOCKS = {"restart": "block"}
SETS = {
    "Four arms": DataSet("bandit4_bahrami2020", "bandit", 200, {"outcome_range": (0, 100)}),
    "Gambling": DataSet("igt_ahn2014", "gambling"),
    "Two arms": DataSet(
        "bandit2_gershman2018", "bandit", 44, _BLOCKS | {"outcome_range": (-32, 32)}
    ),
    "Three options": DataSet("reversal3_suthaharan2021", "bandit"),
    "Go/no-go": DataSet("gonogo_raab2024", "go-no-go", 60, _BLOCKS),
    "Two-step online": DataSet("twostep_nussenbaum2020", "two-step", 60),
    "Magic carpet": DataSet("two_step_feher_da_silva/magic_carpet", "two-step"),
    "Spaceship": DataSet("two_step_feher_da_silva/spaceship", "two-step"),
    "Reversal, Reiter": DataSet("reversal_reiter", "reversal"),
    "Reversal, pilot": DataSet(
        "reversal_markovic2022/pilot", "reversal", options={"where": {"subject!": [9, 12]}}
    ),
    "Reversal, hints": DataSet("reversal_markovic2022/main", "reversal", 24),
    "Robots": DataSet("gonogo_zorowitz2023", "go-no-go", 60, _BLOCKS | {"where": {"session": 1}}),
    "Set sizes": DataSet("rlwm_collins2014", "bandit", 40, _BLOCKS),
    "Horizon": DataSet("horizon_goldman", "bandit", 30, _BLOCKS | {"outcome_range": (0, 100)}),
    "Ranges": DataSet(
        "range_bavard2021",
        "bandit",
        120,
        {"outcome_range": (0, 10), "columns": {"available": ["left", "right"]}},
    ),
}


def long_table(folder: Path) -> pd.DataFrame:
    """From files with a row for each person and a column for each trial."""
    files = {"choice": "responses", "outcome": "outcomes", "correct": "correct_responses"}
    columns = {
        role: pd.read_csv(folder / f"{name}.csv", index_col="subject").filter(regex=r"^\d").stack()
        for role, name in files.items()
    }
    return pd.DataFrame(columns).rename_axis(["subject", "trial"]).reset_index()


def early(trials: Trials) -> Trials:
    """Those that are not held out."""
    return trials.first(round((1 - HELD_OUT) * len(trials)))
