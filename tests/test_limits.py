"""Input past a stated limit is refused before it takes the memory that it asks for."""

import re
import subprocess
import sys

import pytest

pytest.importorskip("resource")
CAP = 2 * 2**30  # of data; each request below would take several times that

PROGRAM = """
import numpy as np
import windvane as wv

grid = wv.worlds.WindyGrid()
many = lambda actions: [np.repeat(np.eye(2)[..., None], actions, 2)] * 40
wide = dict(A=[np.eye(2)], A_dependencies=[[0]])
square = lambda n: wv.worlds.WindyGrid(["SG".ljust(n, ".")] + ["." * n] * (n - 1))
huge = np.broadcast_to(1e-5, (100_000, 100_000))
requests = [
    lambda: wv.Agent(grid.model(), wv.planning.Policies(16)),
    lambda: wv.Model(B=many(2), **wide),
    lambda: wv.Agent(wv.Model(B=many(1), **wide), inference=wv.inference.Exact()),
    lambda: wv.Model([huge], [huge]),
    lambda: square(4000),
    lambda: square(300).model(support="all"),
    lambda: wv.Agent(square(20).model(), memory={"B": wv.memory.Window(10**6)}),
    lambda: wv.simulate(wv.Agent(grid.model()), grid, 10**9),
    lambda: wv.simulate(wv.Agent(grid.model()), grid, 10**6, 10**6),
    lambda: wv.simulate(wv.Agent(grid.model()), grid, 10**6, 10, record=True),
    lambda: wv.habits.sleep(np.ones(10**6), np.ones(10**6)),
    lambda: wv.fit.simulate("two-step", participants=10**5, trials=10**5),
]
for request in requests:
    try:
        request()
        print("accepted")
    except wv.Error as error:
        print("refused:", error)
"""


def test_requests_past_a_limit_are_refused_under_a_memory_cap():
    capped = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))"
    done = subprocess.run([sys.executable, "-c", capped + PROGRAM], capture_output=True, text=True)
    assert all(re.search("limit|at most|up to", line) for line in done.stdout.splitlines())
    assert done.stderr == ""
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["refused"] * 12
