"""`python -m benchmarks [TABLE ...]` measures, and rewrites those tables in docs/benchmarks.md."""

import dataclasses
import importlib
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

from llvmlite import binding

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MARK = "<!-- `python -m benchmarks` writes all that follows. -->\n"
TABLES = (
    "against_pymdp",
    "narrow_vectors",
    "starting",
    "fitting",
    "single_purpose",
    "kernels",
    "levels",
    "scaling",
)


def rewrite(title: str, lines: list[str]) -> None:
    method, _, results = PAGE.read_text(encoding="utf-8").partition(MARK)
    sections = dict(each.split("\n", 1) for each in results.split("\n## ")[1:])
    sections[title] = "\n" + "\n".join(lines) + "\n"
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numba", "jax"))
    about = (
        f"\nMeasured on {os.cpu_count()} processors ({binding.get_host_cpu_name()}), with Python "
        f"{platform.python_version()}, {versions}.\n"
    )
    tables = "".join(f"\n## {name}\n{body}" for name, body in sections.items())
    PAGE.write_text(method + MARK + about + tables, encoding="utf-8")


def main(*names: str) -> None:
    if unknown := set(names) - set(TABLES):
        sys.exit(f"No table is called {unknown.pop()}. They are: {', '.join(TABLES)}.")
    for name in names or TABLES:
        module = importlib.import_module(f"benchmarks.{name}")
        lines = ["| Workload | windvane | Against | Ratio |", "|---|--:|--:|--:|"]
        for row in module.measure():
            lines.append(f"| {' | '.join(dataclasses.astuple(row))} |")
            print(lines[-1], flush=True)
        rewrite(module.__doc__, lines)


main(*sys.argv[1:])
