"""Models against a network, on public data: `python -m benchmarks.people FOLDER [SET ...]`.

docs/validation.md says where the data are, and how FOLDER holds them. Everything was designed on
each set's first, third, fifth... participant, and the scores are of the others. With `--keep DIR`,
each model's predictions are kept there, and are not made again.
"""

import argparse
import functools
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.people_data import EVEN, SETS, early
from benchmarks.pooling import pool
from windvane._jit import Floats, Floats3
from windvane.estimate.search.person import best_point, choose_starts
from windvane.experiment.reading import Data
from windvane.experiment.trials import Trials
from windvane.fit.tasks import chosen_models
from windvane.models.base import ChoiceModel

STARTS = 3
COLUMNS = ("fading-trace", "full-delta", "full", "full alone", "network")


def mode_of(model: ChoiceModel, trials: Trials) -> Floats:
    """One person's parameters under `map`."""
    score, space = model.likelihood(trials), model._space
    u, _ = best_point(score, space, space.prior, choose_starts(score, space, STARTS, 0))
    return space.x_of_u(u)


def predictions(column: str, data: Data, people: Sequence[Trials]) -> Floats3:
    """ln P `[person, trial, move]` of the late choices, and 0 for the others."""
    if column == "network":
        from benchmarks.ceiling import log_chances

        return log_chances(people)[0]
    name, _, alone = column.partition(" ")
    model = chosen_models(name, data)[name]
    if not alone:
        return pool(model, people).log_chances
    found = np.zeros((len(people), max(map(len, people)), people[0].actions.shape[1]))
    for trials, scores in zip(people[EVEN], found[EVEN], strict=True):
        end, x = len(early(trials)), mode_of(model, early(trials))
        scores[end : len(trials)] = model.likelihood(trials)([x])[0, end:]
    return found


def where(gaps: Floats3, people: Sequence[Trials]) -> pd.DataFrame:
    """Gaps in NLL, summed by whether the first choice stayed, and by what had just happened."""
    tables = []
    for gap, trials in zip(gaps, people, strict=True):
        table = pd.DataFrame({"gap": gap[: len(trials)].sum(axis=1), "run": trials.runs})
        table = table.assign(choice=trials.actions[:, 0], paid=trials.success)[trials.made]
        table["stimulus"] = trials.outcomes[trials.made, 0, 0]
        before = table.groupby(["run", "stimulus"])[["choice", "paid"]].shift()
        better = np.where(before["paid"] > table["paid"].mean(), "a better outcome", "a worse one")
        table["after"] = np.where(before["choice"].isna(), "a restart", better)
        table["stays"] = table["choice"] == before["choice"]
        tables.append(table)
    return pd.concat(tables).pivot_table("gap", "after", "stays", "sum").round(1)


def compare(name: str, folder: Path, keep: Path | None, columns: Sequence[str]) -> str:
    """A row of the table. Where `full` falls behind the network goes to standard error."""
    people = SETS[name].people(data := SETS[name].read(folder))

    @functools.cache
    def costs(column: str) -> Floats3:
        if not keep:
            return -predictions(column, data, people)[EVEN]
        if not (file := keep / f"{name.replace('/', '-')} {column}.npy").exists():
            np.save(file, predictions(column, data, people))
        return -np.load(file)[EVEN]

    cells = [name, str(len(people[EVEN])), *(f"{costs(each).sum():,.0f}" for each in columns)]
    for rival in [each for each in ("network", "full-delta") if {"full", each} <= {*columns}]:
        gaps = (costs("full") - costs(rival)).sum(axis=(1, 2))
        cells.append(f"{gaps.sum():+.0f} ± {gaps.std(ddof=1) * np.sqrt(len(gaps)):.0f}")
        if rival == "network" and gaps.sum() > 0:
            print(
                name, where(costs("full") - costs(rival), people[EVEN]), sep="\n", file=sys.stderr
            )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--only", action="append", choices=COLUMNS)
    given = parser.parse_args()
    if given.keep:
        given.keep.mkdir(parents=True, exist_ok=True)
    print(
        "Set, people,",
        *(given.only or COLUMNS),
        "and the gaps of full to the network and full-delta",
    )
    for name in given.sets:
        print(compare(name, given.folder, given.keep, given.only or COLUMNS), flush=True)
