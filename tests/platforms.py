"""Runs a simulation and a fit on Windows, on Arm and under the oldest Numba, and compares them.

    python tests/platforms.py FOLDER [windows] [arm] [oldest]

It is for x86-64 Linux, with micromamba, uv and these Debian packages: wine, wine64, qemu-user,
libc6-arm64-cross and libstdc++6-arm64-cross. The other systems' Pythons are kept in FOLDER. Each
runs the job from a wheel, first compiling and then from its cache, and the two must agree exactly.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

JOB = """
import json, sys
import windvane as wv

world = wv.worlds.WindyGrid("map1", period=16)
model = world.model(shared_effects=True)
agent = wv.Agent(model, wv.planning.Backward(20), memory={"B": wv.memory.Decay(0.8)})
trials = wv.simulate(agent, world, trials=32, episodes=4, seed=0).trials
data = wv.fit.simulate("gambling", "orl", participants=2, trials=100)
fits = wv.fit.estimate(data, "orl", holdout=0).table
numbers = {
    "simulation": trials.select_dtypes("number").fillna(0).to_numpy(float).tolist(),
    "fit": fits[["nll", "log_evidence"]].to_numpy().tolist(),
}
with open(sys.argv[1], "w") as file:
    json.dump(numbers, file)
"""
TOLERANCES = {"simulation": 1e-9, "fit": 1e-4}


@dataclass(frozen=True)
class System:
    conda: str
    wheels: str
    python: str
    packages: str
    command: tuple[str, ...]
    pins: tuple[str, ...] = ()


SYSTEMS = {
    # Wine 8 can run neither Python 3.12's `platform` module nor what later versions of typer need.
    "windows": System(
        "win-64", "x86_64-pc-windows-msvc", "3.11", "Lib/site-packages",
        ("wine", "{}/python.exe"), ("typer==0.21.1",),
    ),
    "arm": System(
        "linux-aarch64", "aarch64-manylinux_2_28", "3.12", "lib/python3.12/site-packages",
        ("qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu", "{}/bin/python"),
    ),
    "oldest": System(
        "linux-64", "x86_64-manylinux_2_28", "3.11", "lib/python3.11/site-packages",
        ("{}/bin/python",), ("numba==0.61.2",),
    ),
}  # fmt: skip


def run(*command, **options):
    """Wine's Python cannot start with a terminal for its input or output."""
    done = subprocess.run(command, input="", capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def install(system, home, wheel):
    if not home.exists():
        channel = "-c", "conda-forge", f"python={system.python}"
        run("micromamba", "create", "-y", "-p", home, "--platform", system.conda, *channel)
    run(
        *("uv", "pip", "install", "--only-binary", ":all:", "--reinstall-package", "windvane"),
        *("--python-platform", system.wheels, "--python-version", system.python),
        *("--target", home / system.packages, wheel, *system.pins),
    )


def results(folder, *python, **variables):
    run(*python, "job.py", "numbers.json", cwd=folder, env=os.environ | variables)
    return json.loads((folder / "numbers.json").read_text())


def main(where, *names):
    folder = Path(where).resolve()
    run("uv", "build", "--wheel", "--out-dir", folder, Path(__file__).parents[1])
    wheel = max(folder.glob("windvane-*.whl"), key=lambda path: path.stat().st_mtime)
    (folder / "job.py").write_text(JOB)
    here = results(folder, sys.executable)
    for name in names or SYSTEMS:
        system, home = SYSTEMS[name], folder / name
        install(system, home, wheel)
        shutil.rmtree(folder / "cache", ignore_errors=True)
        variables = {
            "NUMBA_CACHE_DIR": "cache",
            "WINEPREFIX": str(folder / "wine"),
            "WINEPATH": f"{home};{home}/Library/bin",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b",
        }
        python = [word.format(home) for word in system.command]
        fresh, cached = (results(folder, *python, **variables) for _ in range(2))
        assert fresh == cached, f"On {name}, cached code and fresh code disagree."
        for job, tolerance in TOLERANCES.items():
            gap = np.abs(np.subtract(fresh[job], here[job])).max()
            print(f"{name}: the {job} differs by at most {gap:.1g}", flush=True)
            assert gap < tolerance


if __name__ == "__main__":
    main(*sys.argv[1:])
