"""`python -m windvane._jit.release` compiles everything, for a wheel that is built afterwards."""

import importlib
import pkgutil
import shutil

import windvane
from windvane._jit import cache, machine
from windvane._jit.units import UNITS
from windvane.errors import Error


def main() -> None:
    """Fill `cache.SHIPPED` with every unit, for each processor level."""
    if not machine.host().triple.startswith("x86_64"):
        raise Error("Code is shipped for x86-64 only. Build the wheel without it.")
    for module in pkgutil.walk_packages(windvane.__path__, "windvane."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    shutil.rmtree(cache.SHIPPED, ignore_errors=True)
    targets = [machine.Target(machine.host().triple, level) for level in machine.LEVELS]
    for unit in UNITS.values():
        codes = unit.machine_code(targets)
        for target, code in zip(targets, codes, strict=True):
            unit.entries.save(target, code, shipped=True)
    size = sum(file.stat().st_size for file in cache.SHIPPED.iterdir())
    print(f"{len(UNITS)} units for {', '.join(machine.LEVELS)}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
