"""Sharing jobs out among local threads, or the workers of a Dask cluster."""

import concurrent.futures
import contextlib
import functools
import hashlib
import itertools
import logging
import os
import queue
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from windvane._settings import count
from windvane.errors import Error

if TYPE_CHECKING:
    from distributed import Client

J = TypeVar("J")
R = TypeVar("R")
_Future = concurrent.futures.Future[Any]  # or Dask's, which has the same methods
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, and of how much
_LOST = (
    "The cluster was lost, or its workers keep dying. Work that was saved is kept: repeat the "
    "command to resume, on a new cluster or without --scheduler."
)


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
    client: "Client | None" = None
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
        running: dict[_Future, int] = {}
        ended: queue.SimpleQueue[_Future] = queue.SimpleQueue()
        self.announce(label, done, total)
        if self.client is not None:
            function = functools.partial(_on_worker, _release(), function)
            with self._watching_cluster():
                self._check_workers()
        pool = concurrent.futures.ThreadPoolExecutor(thread_count(self.threads))
        # Dask's own executor would fetch results in the background, where a cluster that is lost
        # meanwhile ends in a printed traceback, and in a future that never ends.
        submit = functools.partial(self.client.submit, pure=False) if self.client else pool.submit
        try:
            while True:
                with self._watching_cluster():
                    room = max(0, self._room() - len(running))
                    for position, job in itertools.islice(waiting, room):
                        running[future := submit(function, job)] = position
                        future.add_done_callback(ended.put)
                if not running:
                    return
                for future in _drained(ended):
                    with self._watching_cluster(future):
                        result = future.result()
                    yield running.pop(future), result
                    done += 1
                    self.announce(label, done, total)
        finally:
            with contextlib.suppress(Error), self._watching_cluster():
                if self.client is not None:
                    self.client.cancel(list(running))
            pool.shutdown(wait=False, cancel_futures=True)

    @contextlib.contextmanager
    def _watching_cluster(self, job: Any = None) -> Iterator[None]:
        """Dask tells of a lost cluster in many ways. A failure of the `job` itself is passed on."""
        if self.client is None:
            yield
            return
        from distributed import KilledWorker

        try:
            yield
        except (KilledWorker, concurrent.futures.CancelledError) as failure:
            raise Error(_LOST) from failure
        except Exception as failure:
            if job is not None:
                lost = job.status != "error"
            else:
                lost = self.client.status != "running" or isinstance(failure, OSError)
            if not lost:
                raise
            raise Error(_LOST) from failure

    def _check_workers(self) -> None:
        """Before any job is sent, since one that a worker cannot unpickle fails obscurely."""
        ours = _release()
        for address, theirs in self.client.run(_release, on_error="return").items():  # type: ignore[union-attr]
            if theirs != ours:
                raise _other_release(f"The worker at {address}", theirs, ours)

    def _room(self) -> int:
        """Jobs to have under way: enough that no worker idles. A cluster may grow or shrink."""
        if self.client is not None:
            if self.client.status != "running":
                raise Error(_LOST)
            return 2 * max(1, sum(self.client.nthreads().values()))
        return 2 * thread_count(self.threads)


def _drained(ended: "queue.SimpleQueue[_Future]") -> Iterator[_Future]:
    """The jobs that have ended, after waiting up to a second for one."""
    with contextlib.suppress(queue.Empty):
        yield ended.get(timeout=1)
        for _ in range(ended.qsize()):
            yield ended.get_nowait()


@functools.cache
def _release() -> str:
    """The version, and a digest of the source: two checkouts may share a version."""
    from windvane import __version__

    files = sorted(Path(__file__).parent.rglob("*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    return f"{__version__} (source {hashlib.sha256(source.encode()).hexdigest()[:8]})"


def _other_release(who: str, theirs: object, ours: str) -> Error:
    held = f"windvane {theirs}" if isinstance(theirs, str) else "another windvane, or none"
    return Error(
        f"{who} has {held}, but this is windvane {ours}. Install the same one on every worker, "
        "restart them, and repeat the command."
    )


def _on_worker(release: str, function: Callable[[J], R], job: J) -> R:
    """Workers may join at any time, so each job checks where it has landed."""
    if _release() != release:
        raise _other_release("A worker", _release(), release)
    return function(job)


@contextlib.contextmanager
def connected(scheduler: str | None) -> Iterator["Client | None"]:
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
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we say it in one line
    with client:
        yield client
