"""How the cost grows"""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import windvane as wv
from benchmarks import workloads
from benchmarks.arithmetic import multiply_and_add
from benchmarks.common import Row, cpu_seconds, in_new_process, in_turns
from windvane._jit.lanes import WIDTH


def _growth(name: str, large: float, small: float) -> Row:
    return Row(name, f"{large * 1e3:,.2f} ms", f"{small * 1e3:,.2f} ms", f"{large / small:.1f}×")


def maze(rows: int, horizon: int) -> Callable[[], object]:
    """Trials of one move in a maze 100 cells wide. Learning makes each plan start afresh."""
    cells = np.full((rows, 100), ".")
    cells[2::4, 1:], cells[4::4, :-1] = "#", "#"
    cells[0, 0], cells[-1, 0] = "S", "G"
    world = wv.worlds.WindyGrid(["".join(row) for row in cells], moves=1)
    agent = wv.Agent(world.model(shared_effects=True), wv.planning.Backward(horizon))

    def plan() -> None:
        agent.observe(["start"])
        agent.act()
        agent.observe(["start"])
        agent.end_trial()

    return plan


def _planning() -> Iterator[Row]:
    large, narrow, short = in_turns(maze(100, 400), maze(10, 400), maze(100, 40))
    name = "One backward plan in a 100×100 maze at horizon 400, against"
    yield _growth(f"{name} a tenth of the states", large, narrow)
    yield _growth("The same, against horizon 40", large, short)
    _, memory = in_new_process("from benchmarks.scaling import maze; maze(100, 400)()")
    yield Row("Its peak memory", f"{memory:.0f} MB")


def _factors() -> Row:
    def run(number: int) -> Callable[[], object]:
        workload = workloads.factors(number)
        agent = workload.agent()
        return lambda: wv.simulate(agent, workload.world, 256, threads=1)

    return _growth("Mean field: 40 factors against 10", *in_turns(run(40), run(10)))


def night(policies: int) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    prior = rng.uniform(1, 8, policies)
    posterior = prior + rng.dirichlet(np.ones(policies)) * 8
    return lambda: np.testing.assert_array_less(wv.habits.sleep(prior, posterior), np.inf)


def _habits() -> Iterator[Row]:
    name = "Sleep over 4,096 policies, against 1,024"
    yield _growth(name, *in_turns(night(4096), night(1024)))
    _, memory = in_new_process("from benchmarks.scaling import night; night(4096)()")
    yield Row("Its peak memory, Python and Numba included", f"{memory:.0f} MB")
    world, habits = wv.worlds.WindyGrid("map2", moves=6), np.ones(4096)
    habits[np.random.default_rng(0).choice(4096, 16, replace=False)] = 1e4

    def seconds(skip_below: float) -> float:
        planner = wv.planning.Policies(6, skip_below=skip_below)
        agent = wv.Agent(world.model().replace(E=habits / habits.sum()), planner)
        return cpu_seconds(lambda: wv.simulate(agent, world, 500, threads=1)) / 3000

    every, few = seconds(0), seconds(1e-3)
    name = "A step of an expert who skips all but 16 of 4,096 policies, against none"
    yield Row(name, f"{few * 1e6:.0f} µs", f"{every * 1e6:.0f} µs", f"{few / every:.2f}×")


def _episodes() -> Iterator[Row]:
    workload = workloads.grid(4)
    agent = workload.agent()

    def run(episodes: int, threads: int = 1) -> Callable[[], object]:
        return lambda: wv.simulate(agent, workload.world, 128, episodes, threads=threads)

    def arithmetic(threads: int) -> Callable[[], object]:
        rows = [np.zeros((8, WIDTH)) for _ in range(8)]
        pool = ThreadPoolExecutor(threads)
        return lambda: list(pool.map(multiply_and_add, rows, [20_000_000] * 8))

    yield _growth("320 episodes against 32", *in_turns(run(320), run(32)))
    jobs = run(320), run(320, 2), arithmetic(1), arithmetic(2)
    one, two, *bare = in_turns(*jobs, clock=time.perf_counter)
    yield _growth("One thread against two, by the clock", one, two)
    yield _growth("The same for bare arithmetic, which is all that the machine allows", *bare)


def _long_study() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.toml")
        study.write_text('trials = 1000\nepisodes = 10000\n[world]\nkind = "windy-grid"\n')
        code = f"import windvane as wv; wv.study.run({str(study)!r}, {folder + '/out'!r})"
        seconds, memory = in_new_process(code)
    name = "A study of ten million trials, with its report"
    return Row(name, f"{memory:.0f} MB, {seconds:.0f} s")


def measure() -> Iterator[Row]:
    yield from _planning()
    yield _factors()
    yield from _habits()
    yield from _episodes()
    yield _long_study()
