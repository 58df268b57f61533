"""Message passing, and the arithmetic limit"""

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
    yield from _message_passing()
    yield _limit()
