"""Work that goes in rounds of independent jobs, written as a generator.

It yields a round's jobs and is sent their results. Several such pieces of work advance side by
side, so that a cluster has more to do than one model's chains.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import numpy as np

from windvane._store import ARRAYS, Store

T = TypeVar("T")
Arrays = dict[str, Any]
Job = Callable[[], Arrays]
Steps = Generator[Sequence[Job], list[Arrays], T]


def run_alone(steps: Steps[T]) -> T:
    """Do every job in this thread."""
    ended: Any = None
    while True:
        try:
            jobs = steps.send(ended)
        except StopIteration as stop:
            return stop.value
        ended = [job() for job in jobs]


def run_shared(works: Sequence[Steps[T]], store: Store, label: str) -> list[T]:
    """Share the jobs out."""
    ended: dict[int, Any] = dict.fromkeys(range(len(works)))
    returned, turn = {}, 0
    while True:
        jobs: dict[str, Job] = {}
        turn, asked = turn + 1, {}
        for number, results in ended.items():
            try:
                jobs |= {
                    f"{turn}-{number}-{i}": job for i, job in enumerate(works[number].send(results))
                }
                asked[number] = list[Arrays]()
            except StopIteration as stop:
                returned[number] = stop.value
        if not (ended := asked):
            return [returned[number] for number in range(len(works))]
        for name, arrays in store.map(_do, jobs, label, ARRAYS):
            ended[int(name.split("-")[1])].append(arrays)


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
