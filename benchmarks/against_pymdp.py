"""Beside pymdp 1.0.5"""

import functools
from collections.abc import Iterator

import numpy as np

import windvane as wv
from benchmarks import peer, workloads
from benchmarks.common import Row, in_turns, on_one_processor

# A workload; our (trials, episodes); those tried for pymdp, whose speed hangs on its batch size
# in a way that differs between processors.
_RUNS = {
    "Windy grid, horizon 4": (workloads.grid(4), (128, 64), [(128, 4), (64, 8), (16, 64)]),
    "Windy grid, horizon 6": (workloads.grid(6), (128, 8), [(16, 2), (8, 4), (4, 8)]),
    "Windy grid, horizon 8": (workloads.grid(8), (64, 1), [(1, 2), (1, 4)]),
    "T-maze, one agent": (workloads.t_maze(), (50_000, 1), [(2000, 1)]),
    "T-maze, 1,024 agents": (workloads.t_maze(), (128, 1024), [(16, 1024)]),
    "Dense model, learning": (
        workloads.dense(),
        (64, 64),
        [(32, 16), (8, 64), (4, 256)],
    ),
    "Ten factors, mean field": (workloads.factors(10), (16, 64), [(16, 16), (4, 64), (4, 256)]),
}


def _check_posteriors(workload: workloads.Workload) -> None:
    agent = workload.agent()
    seen = wv.simulate(agent, workload.world, 1, record="steps").record.outcomes[0, 0, 0].tolist()
    agent.observe(seen)
    theirs = peer.first_posterior(peer.arrays_of(workload), seen)
    np.testing.assert_allclose(agent.plan().probabilities, theirs, rtol=1e-3, atol=1e-6)


def _speeds(name: str, ours: float, theirs: float) -> Row:
    ratio = f"{ours / theirs:,.1f}×"
    return Row(name, f"{ours:,.0f} steps/s", f"{theirs:,.0f} steps/s", ratio)


def simulations() -> Iterator[Row]:
    for name, (workload, size, others) in _RUNS.items():
        _check_posteriors(workload)
        agent, world, arrays = workload.agent(), workload.world, peer.arrays_of(workload)
        seconds = in_turns(
            functools.partial(wv.simulate, agent, world, *size, threads=1),
            *(peer.simulation(arrays, *other) for other in others),
        )
        ours, *theirs = world.moves * np.prod([size, *others], axis=1) / seconds
        yield _speeds(name, ours, max(theirs))


def _stepping() -> Row:
    workload, steps = workloads.grid(4), 1000
    agent, arrays = workload.agent(), peer.arrays_of(workload)

    def act(outcomes: list[int]) -> list[int]:
        agent.observe(outcomes)
        return agent.act()

    step = peer.stepper(arrays)
    cells = [arrays["start"] - number % 2 for number in range(steps)]  # to and fro: no plan recurs
    ours, theirs = in_turns(lambda: [act([c]) for c in cells], lambda: [step([c]) for c in cells])
    return _speeds("`Agent` in a Python loop, horizon 4", steps / ours, steps / theirs)


def _rows() -> list[Row]:
    return [*simulations(), _stepping()]


def measure() -> list[Row]:
    return on_one_processor(_rows)
