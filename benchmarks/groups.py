"""The group sampler beside NumPyro, and how its cost grows.

python -m benchmarks.groups speed FOLDER_OF_GAMBLING_DATA [DRAWS]
python -m benchmarks.groups growth [TRIALS [DRAWS]]
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import windvane as wv
from benchmarks.calibration import gambling_controls
from benchmarks.common import in_new_process
from windvane.experiment.trials import AMOUNTS
from windvane.fit.tasks import chosen_models


def agreement(ours: Any, theirs: Any) -> pd.DataFrame:
    """Two samplers' `[chain, draw, quantity]`, and their gap in Monte Carlo standard errors."""
    from arviz_stats.base import array_stats

    table, variance = {}, 0.0
    for name, draws in ("windvane", ours), ("NumPyro", theirs):
        by_quantity = np.moveaxis(np.asarray(draws, float), 2, 0)
        table[name], table[f"{name} sd"] = by_quantity.mean((1, 2)), by_quantity.std((1, 2))
        table[f"{name} ESS"] = array_stats.ess(by_quantity)
        variance = variance + array_stats.mcse(by_quantity) ** 2
    return pd.DataFrame(table).assign(gap=(table["windvane"] - table["NumPyro"]) / variance**0.5)


def speed(folder: Path, draws: int) -> None:
    """ORL on the gambling controls. Ours is the whole of `estimate`, once compiled."""
    from benchmarks import numpyro_peer

    data = gambling_controls(folder)
    options = {"method": "hierarchical", "holdout": 0, "threads": 1}
    wv.fit.estimate(wv.fit.simulate("gambling", "orl", 3, 20), "orl", draws=20, **options)
    began = time.process_time()
    drawn = wv.fit.estimate(data, "orl", **options).draws["orl"]
    seconds = time.process_time() - began
    ours = np.concatenate([drawn["effect"][..., 0], drawn["spread"][..., 0]], axis=2)
    choices, amounts = np.full((len(data), 100), -1), np.zeros((len(data), 100))
    for person, own in enumerate(data.values()):
        choices[person, : len(own.actions)] = own.actions[:, 0]
        amounts[person, : len(own.actions)] = np.subtract(*map(own.extras.get, AMOUNTS))
    space, orl = chosen_models("orl", data)["orl"]._space, numpyro_peer.orl(choices, amounts)
    weights = np.char.endswith(space.names, "weight")  # the data say most about these
    for label, centred in ("with the weights centred", weights), ("non-centred", False):
        found, _, theirs = numpyro_peer.sample(
            orl, space, np.ones((len(data), 1)), draws, 200, centred=centred
        )
        both = np.concatenate([found["effects"][:, :, 0], found["spreads"]], axis=2)
        table = agreement(ours, both).set_axis(space.names + [f"sd {n}" for n in space.names])
        own, peer = table[: len(space)][["windvane ESS", "NumPyro ESS"]].min()
        print(table.round(3).to_string())
        print(
            f"Worst group mean: {own:.0f} in {seconds:.1f} s; "
            f"NumPyro {label}, {peer:.0f} in {theirs:.0f} s without compiling: "
            f"{own / seconds / (peer / theirs):.0f} times",
            flush=True,
        )


def fit_simulated(people: int, trials: int, draws: int) -> None:
    """Two groups who do not differ."""
    data = wv.fit.simulate("reversal", "rw-sticky", people, trials)
    groups = pd.DataFrame({"group": np.arange(people) % 2})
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
    match sys.argv[1:]:
        case ["speed", folder, *draws]:
            speed(Path(folder), int(draws[0]) if draws else 500)
        case ["growth", *sizes]:
            growth(*map(int, sizes))
        case _:
            sys.exit(__doc__)
