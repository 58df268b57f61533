"""Fitting"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import windvane as wv
from benchmarks import levers_loop
from benchmarks.common import Row, in_turns
from benchmarks.two_step_loop import negative_log_likelihoods
from windvane.fit.tasks import chosen_models


def _likelihood() -> Iterator[Row]:
    data = wv.fit.simulate("two-step", participants=1, trials=500)
    (model,) = chosen_models("active-inference", data).values()
    x, score = model._space.x_of_z(model._space.prior.draw(256, 0)), model.likelihood(data["0"])
    trials = data.table()[["choice1", "state", "choice2", "reward"]].to_numpy(np.int64).copy()
    np.testing.assert_allclose(-score(x).sum(axis=(1, 2)), negative_log_likelihoods(x, trials))
    seconds = in_turns(
        lambda: score(x),
        lambda: [score(row) for row in x[:, None]],
        lambda: negative_log_likelihoods(x, trials),
    )
    batched, alone, loop = np.array(seconds) / (256 * 500) * 1e9
    for name, ours in (
        ("A two-step trial's likelihood, against a loop for that one model", batched),
        ("The same, for one parameter vector at a time", alone),
    ):
        yield Row(name, f"{ours:.0f} ns", f"{loop:.0f} ns", f"{ours / loop:.1f}×")


def _task_file() -> Iterator[Row]:
    data = wv.fit.simulate("levers", participants=8, trials=300)
    table = data.table()
    coded = table[["tone", "response", "result"]].isin(["high", "right", "food"])
    people = [rows.to_numpy(np.int64).copy() for _, rows in coded.groupby(table.participant)]

    def ours() -> pd.Series:
        options = {"method": "ml", "starts": 20, "holdout": 0, "threads": 1}
        return wv.fit.estimate(data, "active-inference", **options).table.nll

    def theirs() -> list[float]:
        return [levers_loop.fit(trials, starts=20) for trials in people]

    np.testing.assert_allclose(ours(), theirs(), atol=0.01)
    fit, loop = in_turns(ours, theirs, repeats=3)
    name = "A task file's fit, with intervals and evidence, against a Numba loop and L-BFGS-B"
    yield Row(name, f"{fit:.2f} s", f"{loop:.2f} s", f"{fit / loop:.1f}×")


def _growth() -> Iterator[Row]:
    few = wv.fit.simulate("two-step", participants=3, trials=200).table()
    copies = [few.assign(participant=few.participant + f"/{copy}") for copy in range(10)]
    many, some = (wv.fit.read(pd.concat(each), "two-step") for each in (copies, copies[:1]))
    long = wv.fit.simulate("reversal", participants=1, trials=1000)
    seconds = in_turns(
        *(
            lambda data=data, name=name: wv.fit.estimate(data, name, holdout=0, threads=1)
            for data, name in (
                (many, "active-inference"), (some, "active-inference"),
                (long, "adaptive-memory"), (long, "active-inference"),
            )
        ),
        repeats=1,
    )  # fmt: skip
    for name, (large, small) in (
        ("Fitting 30 participants, against 3", seconds[:2]),
        (
            "`adaptive-memory` on 1,000 trials, against fixed forgetting",
            seconds[2:],
        ),
    ):
        yield Row(name, f"{large:.1f} s", f"{small:.2f} s", f"{large / small:.1f}×")


def measure() -> Iterator[Row]:
    yield from _likelihood()
    yield from _task_file()
    yield from _growth()
