"""Our models against their rivals on ten public data sets: `python -m benchmarks.people FOLDER`.

docs/fitting.md says where the data are, and how FOLDER holds them. Our models, and the one that
stands for each set, were settled on its first, third, fifth... participant. Held-out scores are
of the others. The rival is whichever does best on those very people, which favours it.
"""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import windvane as wv
from windvane._running import Workers
from windvane.estimate.fitter import Fitter, Procedure
from windvane.experiment.trials import Trials
from windvane.fit.reading import Data
from windvane.fit.tasks import chosen_models

STARTS, HELD_OUT = 8, 0.2
MOST = 200  # people from one set


@dataclass(frozen=True)
class DataSet:
    """Where a set is, and our model for it. BIC is summed over its `first` people."""

    path: str
    task: str
    ours: str
    restart: str = "never"
    first: int | None = None

    def read(self, folder: Path) -> Data:
        path = folder / self.path
        source = long_table(path) if (path / "responses.csv").exists() else path
        copies = {"subject!": [9, 12]} if path.name == "pilot" else {}
        return wv.fit.read(source, self.task, restart=self.restart, where=copies)


SETS = {
    "Gambling": DataSet("igt_ahn2014/trials.csv", "gambling", "active-inference"),
    "Go/no-go": DataSet("gonogo_raab2024/trials.csv", "go-no-go", "slow-habits", "block", 60),
    "Four arms": DataSet("bandit4_bahrami2020/trials.csv", "bandit", "active-inference", first=60),
    "Two arms": DataSet("bandit2_gershman2018/trials.csv", "bandit", "recency-only", "block"),
    "Two-step online": DataSet(
        "twostep_nussenbaum2020/trials.csv", "two-step", "learned-transitions", first=60
    ),
    "Magic carpet": DataSet("two_step_feher_da_silva/magic_carpet", "two-step", "recency"),
    "Spaceship": DataSet("two_step_feher_da_silva/spaceship", "two-step", "learned-transitions"),
    "Reversal, Reiter": DataSet("reversal_reiter", "reversal", "recency"),
    "Reversal, pilot": DataSet("reversal_markovic2022/pilot", "reversal", "recency"),
    "Reversal, hints": DataSet("reversal_markovic2022/main", "reversal", "recency"),
}


def long_table(folder: Path) -> pd.DataFrame:
    """From files with a row for each person and a column for each trial."""
    files = {"choice": "responses", "outcome": "outcomes", "correct": "correct_responses"}
    columns = {
        role: pd.read_csv(folder / f"{name}.csv", index_col="subject").filter(regex=r"^\d").stack()
        for role, name in files.items()
    }
    return pd.DataFrame(columns).rename_axis(["subject", "trial"]).reset_index()


def reported(data: Data) -> dict[str, Trials]:
    """The people on whom nothing was designed."""
    return dict(list(data.items())[1:MOST:2])


def nll(people: Mapping[str, Trials], models: dict, method: str, held_out: float) -> pd.DataFrame:
    """`[person, model]`: of the last trials, after a fit to the others; or, with none, of all."""
    split = {name: round((1 - held_out) * len(own.actions)) for name, own in people.items()}
    trials = {(name, m): own.first(split[name]) for name, own in people.items() for m in models}
    fitter = Fitter(
        models,
        Procedure(method, STARTS),
        Workers(int(os.environ.get("OMP_NUM_THREADS", 0)) or None),
        None,
    )
    found, _ = fitter.fit(trials, "Fitting", point_only=True)
    scores = {
        (name, m): -models[m]
        .likelihood(people[name])([own.x])[0, split[name] * (held_out > 0) :]
        .sum()
        for (name, m), own in found.items()
    }
    return pd.Series(scores).unstack(sort=False)


def compare(name: str, folder: Path) -> str:
    """A row of the table. Every model's totals go to standard error."""
    about = SETS[name]
    data = about.read(folder)
    models = {
        model: own
        for model, own in chosen_models("all", data).items()
        if model == about.ours or not isinstance(own, wv.fit.Candidate)
    }
    first = dict(list(data.items())[: about.first])
    charge = np.log([own.choices for own in first.values()]).sum()
    bic = 2 * nll(first, models, "ml", 0).sum() + [
        len(m.parameters) * charge for m in models.values()
    ]
    rival = bic.drop(about.ours).idxmin()
    cells = [name, f"`{about.ours}`", f"{bic[about.ours]:,.0f}", f"{bic[rival]:,.0f} `{rival}`"]
    totals = {"bic": bic}
    for method in "ml", "map":
        scores = nll(reported(data), models, method, HELD_OUT)
        totals[method], rival = scores.sum(), scores.drop(columns=about.ours).sum().idxmin()
        gaps = scores[about.ours] - scores[rival]
        error = gaps.std() * np.sqrt(len(gaps))
        cells.append(f"{scores[about.ours].sum():,.0f}: {gaps.sum():+.0f} ± {error:.0f} `{rival}`")
    print(name, pd.DataFrame(totals).round(1), sep="\n", file=sys.stderr, flush=True)
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Set | Our model | Its BIC | Best rival's | Held out, `ml` | Held out, `map` |")
    print("|---|---|--:|--:|--:|--:|")
    for name in sys.argv[2:] or SETS:
        print(compare(name, Path(sys.argv[1])), flush=True)
