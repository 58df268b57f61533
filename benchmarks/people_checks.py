"""The other figures of docs/validation.md: `python -m benchmarks.people_checks CHECK FOLDER`."""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import windvane as wv
from benchmarks.people import mode_of
from benchmarks.people_data import EVEN, ODD, SETS
from benchmarks.pooling import pool
from windvane.experiment.reading import Data
from windvane.experiment.trials import Trials
from windvane.fit.simulation import play_person
from windvane.fit.tasks import chosen_models

RUNS = {
    "3+ switches": (-np.inf, -3),
    "1-2 switches": (-2, -1),
    "1-2 stays": (1, 2),
    "3-7 stays": (3, 7),
    "8+ stays": (8, np.inf),
}
REPEATS, SIMULATED = 5, 60


def _with_payoffs(name: str, folder: Path) -> Data:
    """A set that can be simulated on its people's schedules."""
    about = SETS[name]
    if name != "Four arms":
        return about.read(folder)
    files = ("trials", "participants", "schedules")
    trials, people, schedules = (pd.read_csv(folder / about.path / f"{n}.csv") for n in files)
    table = trials.merge(people[: about.most]).merge(
        schedules, on=["schedule", "trial"], how="left"
    )
    payoffs = {"payoffs": [f"pay{arm}" for arm in range(4)]}
    return wv.fit.read(table, about.task, columns=payoffs, **about.options)


def _staying(people: Iterable[Trials]) -> dict[str, float]:
    """The chance of staying, after a run of so many stays or switches."""
    runs, stayed = [], []
    for trials in people:
        run = 0
        for stays in np.diff(trials.actions[trials.made, 0]) == 0:
            runs.append(run)
            stayed.append(stays)
            run = max(run, 0) + 1 if stays else min(run, 0) - 1
    return {n: pd.Series(stayed)[pd.Series(runs).between(*ends)].mean() for n, ends in RUNS.items()}


def runs(folder: Path) -> pd.DataFrame:
    """The even people, and their fits under `map` playing the same schedules by themselves."""
    rows = {}
    for name in "Four arms", "Gambling":
        people = list(enumerate(SETS[name].people(data := _with_payoffs(name, folder))))[EVEN]
        rows[name, "people"] = _staying(trials for _, trials in people)
        for label, model in chosen_models(
            ["full", "active-inference", "fading-trace"], data
        ).items():
            rows[name, label] = _staying(
                play_person(data._task, model, x, None, repeat, n, n)
                for n, trials in people
                for x in [mode_of(model, trials)]
                for repeat in range(REPEATS)
            )
    return pd.DataFrame(rows).T.round(2)


def recovery(folder: Path) -> pd.DataFrame:
    """Correlations on the unbounded scale, for people who vary as the odd ones of a set do."""
    columns = {}
    for name in "Four arms", "Gambling":
        people = SETS[name].people(data := _with_payoffs(name, folder))
        model = chosen_models("full", data)["full"]
        space, truth = model._space, pool(model, people[ODD]).group.draw(SIMULATED, 0)
        given = dict(zip(space.names, space.x_of_z(truth).T, strict=True))
        for length in 150, 500:
            made = wv.fit.simulate(data, model, SIMULATED, length, parameters=given)
            found = space.z_of_x(np.array([mode_of(model, trials) for trials in made.values()]))
            columns[name, length] = pd.DataFrame(found).corrwith(pd.DataFrame(truth))
    return pd.DataFrame(columns).set_axis(space.names).round(2)


def cost(folder: Path) -> pd.DataFrame:
    """Processor seconds for a default fit of a few people: the usual models, and `full` alone."""
    rows = {}
    for name in "Three options", "Gambling", "Go/no-go", "Reversal, Reiter", "Two-step online":
        data = SETS[name].read(folder)
        people, usual = dict(list(data.items())[:3]), chosen_models(None, data)
        usual.pop("full", None)
        for label, models in {"usual": usual, "full": chosen_models("full", data)}.items():
            wv.fit.estimate(next(iter(people.values())), models, starts=1, holdout=0)  # compiles
            start = time.process_time()
            wv.fit.estimate(people, models, threads=1)
            rows.setdefault(name, {})[label] = time.process_time() - start
    return pd.DataFrame(rows).T.round(2)


def group(folder: Path) -> pd.DataFrame:
    """A hierarchical fit of `full` to 200 people with 150 trials."""
    data, start = SETS["Four arms"].read(folder), time.process_time()
    people, models = dict(list(data.items())[:200]), chosen_models("full", data)
    fits = wv.fit.estimate(people, models, method="hierarchical", threads=1)
    print(f"{time.process_time() - start:.0f} processor seconds", *fits.notes, sep="\n")
    print(f"Held-out NLL of the even people: {fits.table.held_out_nll[EVEN].sum():,.0f}")
    return pd.concat([fits.effects, fits.spreads])


if __name__ == "__main__":
    checks = {check.__name__: check for check in (runs, recovery, cost, group)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    print(checks[given.check](given.folder).to_string())
