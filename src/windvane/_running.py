"""Sharing jobs out among local threads, or the workers of a Dask cluster."""

import concurrent.futures
import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from windvane._settings import count
from windvane.errors import Error

J = TypeVar("J")
R = TypeVar("R")
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, and of how much


def thread_count(threads: int | None) -> int:
    """The threads asked for, or else one for each processor that this process may use."""
    if threads is not None:
        return int(count(1, 1024)("threads", threads))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Where jobs run, and who hears how far they have come.

    Attributes:
        threads: Local threads. By default one per processor.
        client: A `distributed.Client` to use instead. Jobs and their function must then pickle.
    """

    threads: int | None = None
    client: Any = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        thread_count(self.threads)
        if self.client is not None and self.threads is not None:
            raise Error("A cluster's workers have their own threads. Give threads or a cluster.")

    def announce(self, label: str, done: int = 0, total: int = 0) -> None:
        """Say what is being done."""
        if self.progress:
            self.progress(label, done, total)

    def map(
        self, function: Callable[[J], R], jobs: Sequence[J], label: str, done: int = 0
    ) -> Iterator[tuple[int, R]]:
        """Yield each job's position and result as it ends. Few results wait in memory at a time.

        `done` is how many jobs an earlier run finished, for the progress bar.
        """
        total, waiting = done + len(jobs), enumerate(jobs)
        running: dict[concurrent.futures.Future[R], int] = {}
        self.announce(label, done, total)
        pool = self._pool()
        try:
            while True:
                for position, job in itertools.islice(waiting, max(0, self._room() - len(running))):
                    running[pool.submit(function, job)] = position
                if not running:
                    return
                ended, _ = concurrent.futures.wait(running, 1, concurrent.futures.FIRST_COMPLETED)
                for future in ended:
                    yield running.pop(future), future.result()
                    done += 1
                    self.announce(label, done, total)
        finally:
            for future in running:
                future.cancel()
            pool.shutdown(wait=False)

    def _pool(self) -> concurrent.futures.Executor:
        if self.client is not None:
            return self.client.get_executor(pure=False)
        return concurrent.futures.ThreadPoolExecutor(thread_count(self.threads))

    def _room(self) -> int:
        """Jobs to have under way: enough that no worker idles. A cluster may grow or shrink."""
        if self.client is not None:
            return 2 * max(1, sum(self.client.nthreads().values()))
        return 2 * thread_count(self.threads)


@contextlib.contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at an address, or None if there is no address."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise Error("A cluster needs Dask. Install windvane with its extra: [cluster].") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as failure:
        raise Error(f"No Dask scheduler answers at {scheduler}: {failure}") from None
    with client:
        yield client
