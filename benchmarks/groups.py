"""The group sampler beside nutpie, on real data, and as its cost grows.

python -m benchmarks.groups speed FOLDER_OF_GAMBLING_DATA [DRAWS]
python -m benchmarks.groups defaults FOLDER_OF_DATA_SETS SET [MODEL ...]
python -m benchmarks.groups growth [TRIALS [DRAWS]]
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import windvane as wv
from benchmarks.common import in_new_process
from windvane.estimate.groups.diagnostics import diagnose
from windvane.fit.tasks import chosen_models

SETS = {  # the path, the task, and where learning restarts
    "reiter": ("reversal_reiter", "reversal", "never"),
    "raab": ("gonogo_raab2024/trials.csv", "go-no-go", "block"),
    "gambling": ("igt_ahn2014/trials.csv", "gambling", "never"),
    "magic-carpet": ("two_step_feher_da_silva/magic_carpet", "two-step", "never"),
}


def defaults(folder: Path, name: str, models: list[str]) -> None:
    """A set's group fit with no further option, a model at a time."""
    path, task, restart = SETS[name]
    data = wv.fit.read(folder / path, task, restart=restart)
    for model in chosen_models(models or None, data._task):
        began = time.process_time()
        fits = wv.fit.estimate(data, model, method="hierarchical", threads=1)
        print(
            f"{name}, {model}: {time.process_time() - began:.0f} s, converged "
            f"{fits.table['converged'].all()}, {fits.table['refitted'].sum()} refits, "
            f"least effective size {min(fits.effects['ess'].min(), fits.spreads['ess'].min()):.0f}",
            flush=True,
        )


def gambling_controls(folder: Path) -> Any:
    """The healthy controls of Ahn and colleagues (2014), from trials.csv and participants.csv."""
    people, trials = (pd.read_csv(folder / f"{name}.csv") for name in ("participants", "trials"))
    controls = people["participant"][people["group"] == "control"]
    return wv.fit.read(trials[trials["participant"].isin(controls)], "gambling")


def agreement(ours: Any, theirs: Any) -> pd.DataFrame:
    """Two samplers' `[chain, draw, quantity]`, and their gap in Monte Carlo standard errors."""
    from arviz_stats.base import array_stats

    table, variance = {}, 0.0
    for name, draws in ("windvane", ours), ("peer", theirs):
        by_quantity = np.moveaxis(np.asarray(draws, float), 2, 0)
        table[name], table[f"{name} sd"] = by_quantity.mean((1, 2)), by_quantity.std((1, 2))
        table[f"{name} ESS"] = array_stats.ess(by_quantity)
        variance = variance + array_stats.mcse(by_quantity) ** 2
    return pd.DataFrame(table).assign(gap=(table["windvane"] - table["peer"]) / variance**0.5)


def speed(folder: Path, draws: int) -> None:
    """ORL on the gambling controls. Ours is the whole of `estimate`, once compiled."""
    from benchmarks import nutpie_peer

    data = gambling_controls(folder)
    options = {"method": "hierarchical", "holdout": 0, "threads": 1}
    wv.fit.estimate(wv.fit.simulate("gambling", "orl", 3, 20), "orl", draws=20, **options)
    began = time.process_time()
    drawn = wv.fit.estimate(data, "orl", **options).draws["orl"]
    seconds = time.process_time() - began
    ours = np.concatenate([drawn["effect"][..., 0], drawn["spread"][..., 0]], axis=2)
    model = chosen_models("orl", data)["orl"]
    rate = diagnose(ours)[1].min() / seconds
    print(f"windvane: {rate:.1f} effective draws a second, in {seconds:.0f} s", flush=True)
    choices, amounts = np.full((len(data), 100), -1), np.zeros((len(data), 100))
    for person, trials in enumerate(map(model._prepared, data.values())):
        choices[person, : len(trials)] = trials.actions[:, 0]
        amounts[person, : len(trials)] = np.nan_to_num(np.subtract(*trials.amounts.T))
    space, density = model._space, nutpie_peer.log_density(choices, amounts, model._space)
    theirs, seconds = nutpie_peer.sample(density, len(data), space, draws)
    table = agreement(ours, theirs).set_axis(space.names + [f"sd {n}" for n in space.names])
    r_hat, ess = diagnose(theirs)
    print(table.round(3).to_string())
    print(f"nutpie: {ess.min() / seconds:.2f} a second, in {seconds:.0f} s without compiling")
    if r_hat.max() <= 1.01 and ess.min() >= 400:
        print(f"windvane is {rate * seconds / ess.min():.0f} times as fast")
    else:
        print(f"nutpie has not converged (R-hat {r_hat.max():.3f}), so there is no ratio")


def fit_simulated(people: int, trials: int, draws: int) -> None:
    """Two groups who do not differ."""
    data = wv.fit.simulate("reversal", "rw-sticky", people, trials)
    groups = pd.DataFrame({"participant": list(data), "group": np.arange(people) % 2})
    options = {"method": "hierarchical", "covariates": groups, "formula": "group", "threads": 1}
    began = time.process_time()
    fits = wv.fit.estimate(data, "rw-sticky", draws=draws, starts=2, holdout=0, **options)
    seconds, drawn = time.process_time() - began, fits.draws["rw-sticky"]["effect"].shape[1]
    print(
        f"{people} people: {seconds:.1f} s for {drawn} draws a chain, and a median effective size "
        f"of {fits.effects['ess'].median():.0f}",
        file=sys.stderr,
    )


def growth(trials: int = 100, draws: int = 2000) -> None:
    for people in 100, 1000:
        code = f"import benchmarks.groups as g; g.fit_simulated({people}, {trials}, {draws})"
        print(f"{people} people: {in_new_process(code)[1]:.0f} MB at the peak", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["defaults", folder, name, *models]:
            defaults(Path(folder), name, models)
        case ["speed", folder, *draws]:
            speed(Path(folder), int(draws[0]) if draws else 3000)
        case ["growth", *sizes]:
            growth(*map(int, sizes))
        case _:
            sys.exit(__doc__)
