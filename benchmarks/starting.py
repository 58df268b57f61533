"""A script's result, from a new process, beside pymdp's"""

import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import windvane as wv
from benchmarks import peer, workloads
from benchmarks.common import Row, in_new_process

_OURS = """import windvane as wv; from benchmarks.workloads import grid; w = grid(4)
wv.simulate(w.agent(), w.world, 128, 8)"""


def _released(folder: str) -> dict[str, str]:
    """An environment in which windvane is as a release wheel would install it."""
    ignore = shutil.ignore_patterns("*.nbc")
    shutil.copytree(Path(wv.__file__).parent, Path(folder, "wheel", "windvane"), ignore=ignore)
    env = os.environ | {"PYTHONPATH": f"{folder}/wheel", "NUMBA_CACHE_DIR": f"{folder}/unused"}
    in_new_process("from windvane._jit.release import main; main()", env)
    return env


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays")
        path.write_bytes(pickle.dumps(peer.arrays_of(workloads.grid(4))))
        other = "import pickle; from benchmarks.peer import simulation\n"
        other += f"simulation(pickle.load(open({str(path)!r}, 'rb')), 128, 8)()"
        caches = [os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{number}"} for number in range(3)]
        wheel = _released(folder)
        turns = [
            [*(in_new_process(_OURS, env) for env in (empty, wheel, empty)), in_new_process(other)]
            for empty in caches
        ]
        assert not Path(folder, "unused").exists(), "The wheel had to compile something."
    *ours, (theirs, their_memory) = map(min, zip(*turns, strict=True))
    names = "The first time ever", "The first time, from a release wheel", "Once compiled"
    for name, (seconds, _) in zip(names, ours, strict=True):
        yield Row(name, f"{seconds:.1f} s", f"{theirs:.1f} s", f"{theirs / seconds:.1f}×")
    memory = ours[-1][1]
    ratio = f"{their_memory / memory:.1f}×"
    yield Row("Peak memory, once compiled", f"{memory:.0f} MB", f"{their_memory:.0f} MB", ratio)
