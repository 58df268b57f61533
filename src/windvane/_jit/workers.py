"""Compiling on several processors. Numba holds the GIL, so each needs a process of its own."""

import contextlib
import importlib
import os
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from windvane._jit import cache
from windvane._jit.units import UNITS, Unit

MOST_WORKERS = 3
UNITS_EACH = 3  # fewer would not repay a worker's start


def compile_all(units: list[Unit]) -> None:
    """Compile and load them. Workers leave code in the cache, and any that they fail is done here.

    Once this process has the compiler warm, it is quicker alone.
    """
    queue, warm = deque(units), "windvane._jit.backend.units" in sys.modules
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    spare = min((usable or 1) - 1, MOST_WORKERS, len(units) // UNITS_EACH - 1)
    shared = sys.executable and cache.is_on() and all(unit.name in UNITS for unit in units)
    workers = max(spare, 0) if shared and not warm and not hasattr(sys, "frozen") else 0
    with ThreadPoolExecutor(workers + 1) as pool:
        for _ in range(workers):
            pool.submit(_keep_worker_busy, queue)
        try:
            with contextlib.suppress(IndexError):
                while True:
                    queue.pop().compile()
        finally:
            queue.clear()
    for unit in units:
        if not unit.load():
            unit.compile()


def _keep_worker_busy(queue: deque[Unit]) -> None:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=env
    ) as worker:
        assert worker.stdin
        assert worker.stdout
        while worker.stdout.readline() and queue:
            print(queue.popleft().name, file=worker.stdin, flush=True)
        worker.kill()


def serve() -> None:
    """Compile each unit that is named on the standard input, asking for it with an empty line."""
    importlib.import_module("windvane._jit.backend.units")
    while name := input("\n"):
        importlib.import_module(name.partition(":")[0])
        UNITS[name].compile()
