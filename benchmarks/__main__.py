"""`python -m benchmarks` measures everything, and rewrites the tables in docs/benchmarks.md."""

import dataclasses
import os
import platform
from importlib import metadata
from pathlib import Path

from llvmlite import binding

from benchmarks import against_pymdp, kernels, levels, scaling

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MARK = "<!-- `python -m benchmarks` writes all that follows. -->\n"


def main() -> None:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numba", "jax"))
    lines = [
        f"\nMeasured on {os.cpu_count()} processors ({binding.get_host_cpu_name()}), with Python "
        f"{platform.python_version()}, {versions}."
    ]
    for module in against_pymdp, scaling, kernels, levels:
        lines += [f"\n## {module.__doc__}\n", "| Workload | windvane | Against | Ratio | Target |"]
        lines.append("|---|--:|--:|--:|--:|")
        for row in module.measure():
            lines.append(f"| {' | '.join(dataclasses.astuple(row))} |")
            print(lines[-1], flush=True)
    method = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(method + MARK + "\n".join(lines) + "\n", encoding="utf-8")


main()
