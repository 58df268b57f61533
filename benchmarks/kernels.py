"""Kernels, against the rate of bare multiply-adds"""

import dataclasses
from collections.abc import Iterator

import numpy as np

import windvane as wv
from benchmarks import workloads
from benchmarks.arithmetic import multiply_and_add
from benchmarks.common import Row, cpu_seconds
from windvane._jit.lanes import WIDTH

_LOG_OPERATIONS = 19  # vector instructions for one row in `lanes.entropy_of`


def _message_passing() -> Iterator[Row]:
    maze, grid = wv.worlds.TMaze(), wv.worlds.WindyGrid()
    for name, world, scheme, trials in (
        ("A T-maze trial under SPM's scheme", maze, wv.inference.SPM(), 1000),
        ("A 256-policy grid trial under SPM's scheme", grid, wv.inference.SPM(), 64),
    ):
        agent = wv.Agent(world.model(), wv.planning.Policies(world.moves), inference=scheme)
        seconds = cpu_seconds(lambda: wv.simulate(agent, world, trials, threads=1))  # noqa: B023
        yield Row(name, f"{seconds / trials * 1e3:.2f} ms")


def _per_step(workload: workloads.Workload, trials: int) -> float:
    agent, world = workload.agent(), workload.world
    return cpu_seconds(lambda: wv.simulate(agent, world, trials, threads=1)) / trials / world.moves


def _limits() -> Iterator[Row]:
    """The multiply-adds and logarithms that a kernel needs, over the time of the whole step."""
    turns, grid = 20_000_000, workloads.grid(6)
    peak = 8 * WIDTH * turns / cpu_seconds(lambda: multiply_and_add(np.zeros((8, WIDTH)), turns))
    one_move = wv.worlds.WindyGrid("map1", moves=1)  # learning then leaves no plan to be recalled

    def tree(horizon: int, entries: float, outcomes: int) -> float:
        nodes = sum(4**level for level in range(1, horizon + 1))
        return nodes * (entries + outcomes * (1 + _LOG_OPERATIONS))

    for name, operations, seconds in (
        (
            "Sparse policy tree: the grid at horizon 6",
            tree(6, np.count_nonzero(grid.model.B[0]) / 4, 9),
            _per_step(dataclasses.replace(grid, world=one_move), 2048),
        ),
        ("Dense policy tree", tree(3, 2 * 16**2 + 16, 16), _per_step(workloads.dense(), 2048)),
        (
            "Mean field: ten factors",
            tree(2, 2 * 10**2 + 10, 10) + 10 * (10**2 + 4 * 10 * _LOG_OPERATIONS),
            _per_step(workloads.factors(10), 2048),
        ),
        ("Backward recursion in a 20×20 maze", *_backward()),
    ):
        done = operations / seconds
        ours, limit = (f"{rate / 1e9:.1f} billion/s" for rate in (done, peak))
        yield Row(name, ours, limit, f"{done / peak:.0%}")


def _backward() -> tuple[float, float]:
    cells = ["S" + "." * 19, *["." * 20] * 18, "." * 19 + "G"]
    world, horizon = wv.worlds.WindyGrid(cells, moves=1), 200
    agent = wv.Agent(world.model(shared_effects=True), wv.planning.Backward(horizon))
    seconds = cpu_seconds(lambda: wv.simulate(agent, world, 100, threads=1)) / 100
    return horizon * np.count_nonzero(agent.model.B[0]), seconds


def measure() -> Iterator[Row]:
    yield from _limits()
    yield from _message_passing()
