"""Work that goes in rounds of independent jobs, written as a generator.

It yields a round's jobs and is sent their results. Several such pieces of work advance side by
side, so that a cluster has more to do than one model's chains.
"""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from windvane._files import atomically, read_arrays
from windvane._running import Workers

T = TypeVar("T")
Arrays = dict[str, Any]
Job = Callable[[], Arrays]
Steps = Generator[Sequence[Job], list[Arrays], T]
_MAX_BYTES = 2**34


def run_alone(steps: Steps[T]) -> T:
    """Do every job in this thread."""
    ended: Any = None
    while True:
        try:
            jobs = steps.send(ended)
        except StopIteration as stop:
            return stop.value
        ended = [job() for job in jobs]


def run_shared(
    works: Sequence[Steps[T]], workers: Workers, folder: Path | None, label: str
) -> list[T]:
    """Share the jobs out. Each result is kept in `folder`, if there is one, and not made again."""
    ended: dict[int, Any] = dict.fromkeys(range(len(works)))
    returned, turn = {}, 0
    while True:
        jobs: dict[tuple[int, int], Job] = {}
        for number, results in ended.items():
            try:
                jobs |= {(number, i): job for i, job in enumerate(works[number].send(results))}
            except StopIteration as stop:
                returned[number] = stop.value
        if not jobs:
            return [returned[number] for number in range(len(works))]
        turn += 1
        files = {key: folder and folder / "{}-{}-{}.npz".format(turn, *key) for key in jobs}
        found = {k: read_arrays(f, _MAX_BYTES) for k, f in files.items() if f and f.exists()}
        waiting = [key for key in jobs if key not in found]
        for at, arrays in workers.map(_do, [jobs[key] for key in waiting], label, len(found)):
            found[waiting[at]] = arrays
            if file := files[waiting[at]]:
                with atomically(file) as temporary, temporary.open("wb") as stream:
                    np.savez(stream, **arrays)
        ended = {}
        for key in jobs:
            ended.setdefault(key[0], []).append(found[key])


def _do(job: Job) -> Arrays:
    return job()


def in_batches(count: int) -> list[range]:
    """People, a job's worth at a time."""
    return [range(count)[first : first + 12] for first in range(0, count, 12)]


def joined(results: Sequence[Arrays]) -> Arrays:
    """The batches' arrays, end to end."""
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}


def stacked(rows: Sequence[Arrays]) -> Arrays:
    """Each person's values, as arrays with the people first."""
    return {name: np.array([each[name] for each in rows]) for name in rows[0]}
