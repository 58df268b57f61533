"""Fitting, message passing, and the arithmetic limit"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import windvane as wv
from benchmarks import workloads
from benchmarks.arithmetic import multiply_and_add
from benchmarks.common import Row, cpu_seconds, in_turns
from benchmarks.two_step_loop import negative_log_likelihoods
from windvane._jit.lanes import WIDTH
from windvane.fit.tasks import chosen_models

_LOG_OPERATIONS = 19  # vector instructions for one row in `lanes.entropy_of`


def _fitting() -> Iterator[Row]:
    data = wv.fit.simulate("two-step", participants=1, trials=500)
    (model,) = chosen_models("active-inference", data.world).values()
    x, score = model._space.x_of_z(model._space.prior.draw(256, 0)), model.likelihood(data["0"])
    trials = data.table()[["choice1", "state", "choice2", "reward"]].to_numpy(np.int64).copy()
    np.testing.assert_allclose(-score(x).sum(axis=(1, 2)), negative_log_likelihoods(x, trials))
    seconds_each = in_turns(lambda: score(x), lambda: negative_log_likelihoods(x, trials))
    ours, loop = np.array(seconds_each) / (256 * 500)
    name = "A two-step trial's likelihood, against a loop for that one model"
    yield Row(name, f"{ours * 1e9:.0f} ns", f"{loop * 1e9:.0f} ns", f"{ours / loop:.1f}×", "≤ 5×")
    few = wv.fit.simulate("two-step", participants=3, trials=200).table()
    people = [few.assign(participant=few.participant + f"/{copy}") for copy in range(10)]

    def seconds(copies: int) -> float:
        data = wv.fit.read(pd.concat(people[:copies]), "two-step")
        return cpu_seconds(
            lambda: wv.fit.estimate(data, "active-inference", holdout=0, threads=1), 1
        )

    many, some = seconds(10), seconds(1)
    name = "Fitting 30 participants, against 3"
    yield Row(name, f"{many:.1f} s", f"{some:.2f} s", f"{many / some:.1f}×", "≤ 11×")


def _message_passing() -> Iterator[Row]:
    maze, grid = wv.worlds.TMaze(), wv.worlds.WindyGrid()
    for name, world, scheme, trials in (
        ("A T-maze trial under SPM's scheme", maze, wv.inference.SPM(), 1000),
        ("A 256-policy grid trial under SPM's scheme", grid, wv.inference.SPM(), 64),
    ):
        agent = wv.Agent(world.model(), wv.planning.Policies(world.moves), inference=scheme)
        seconds = cpu_seconds(lambda: wv.simulate(agent, world, trials, threads=1))  # noqa: B023
        yield Row(name, f"{seconds / trials * 1e3:.2f} ms")


def _limit() -> Row:
    turns, workload = 20_000_000, workloads.grid(6)
    peak = 8 * turns / cpu_seconds(lambda: multiply_and_add(np.zeros((8, WIDTH)), turns))
    agent, states = workload.agent(), 9
    world = wv.worlds.WindyGrid("map1", moves=1)  # learning then leaves no plan to be reused
    steps = 4096 / cpu_seconds(lambda: wv.simulate(agent, world, 4096, threads=1))
    transitions = np.count_nonzero(workload.model.B[0]) / 4
    per_block = transitions + states * (1 + _LOG_OPERATIONS)  # utility and entropy
    done = steps * per_block * sum(4**level for level in range(1, 7)) / WIDTH
    name = "Eight-lane operations at horizon 6, against bare multiply-adds"
    return Row(
        name, f"{done / 1e9:.2f} billion/s", f"{peak / 1e9:.2f} billion/s", f"{done / peak:.0%}"
    )


def measure() -> Iterator[Row]:
    yield from _fitting()
    yield from _message_passing()
    yield _limit()
