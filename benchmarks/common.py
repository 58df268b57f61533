"""What every benchmark shares. Each module has `measure()`, which gives `Row`s."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/benchmarks.md, as it is to be shown."""

    workload: str
    ours: str
    against: str = ""
    ratio: str = ""


def in_turns(
    *runs: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The least seconds of each run, by default of processor time over all threads.

    They take turns, so that a slow spell falls on all alike, and each warms up before its turn.
    """

    def seconds(run: Callable[[], object]) -> float:
        run()
        start = clock()
        run()
        return clock() - start

    rounds = [[seconds(run) for run in runs] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def cpu_seconds(run: Callable[[], object], repeats: int = 3) -> float:
    """`in_turns` for a run on its own."""
    return in_turns(run, repeats=repeats)[0]


def on_one_processor(rows: Callable[[], list[Row]]) -> list[Row]:
    """Measure in a process of one processor, so that no side is charged for threads that wait."""
    one = (0, [max(os.sched_getaffinity(0))])
    with multiprocessing.get_context("spawn").Pool(1, os.sched_setaffinity, one) as pool:
        return pool.apply(rows)


def in_new_process(code: str, env: dict[str, str] | None = None) -> tuple[float, float]:
    """Wall seconds and peak megabytes of a script, run from the repository's root."""
    report = "\nprint([l for l in open('/proc/self/status') if 'VmHWM' in l][0].split()[1])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code + report],
        cwd=Path(__file__).parents[1],
        env=env,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024
