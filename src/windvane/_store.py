"""The one store of finished work: each job's result is kept as it ends, and is not made again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from windvane._files import atomically, read_arrays
from windvane._running import Workers

J = TypeVar("J")
R = TypeVar("R")
_MAX_BYTES = 2**34


@dataclass(frozen=True)
class Format(Generic[R]):
    """How results of one kind are written and read."""

    ending: str
    write: Callable[[R, Path], None]
    read: Callable[[Path], R]


def _write_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    import numpy as np

    with path.open("wb") as stream:
        np.savez(stream, **arrays)


ARRAYS: Format[dict[str, Any]] = Format(
    "npz", _write_arrays, lambda path: read_arrays(path, _MAX_BYTES)
)


@dataclass(frozen=True)
class Store:
    """Workers, and a folder for what they finish. Without one, nothing is kept."""

    workers: Workers
    folder: Path | None = None

    def within(self, name: str) -> "Store":
        """One whose jobs' names cannot clash with this one's."""
        return Store(self.workers, self.folder and self.folder / name)

    def map(
        self, function: Callable[[J], R], jobs: Mapping[str, J], label: str, form: Format[R]
    ) -> Iterator[tuple[str, R]]:
        """Each job's name and result, in their order. Kept ones are read one at a time."""
        files = (
            {name: self.folder / f"{name}.{form.ending}" for name in jobs} if self.folder else {}
        )
        waiting, held = [name for name in jobs if not (files and files[name].exists())], {}
        ended = self.workers.map(
            function, [jobs[n] for n in waiting], label, len(jobs) - len(waiting)
        )
        for position, result in ended:
            if files:
                with atomically(files[waiting[position]]) as temporary:
                    form.write(result, temporary)
            else:
                held[waiting[position]] = result
        for name in jobs:
            yield name, form.read(files[name]) if files else held.pop(name)
