"""`python -m windvane._jit.release` compiles everything, for a wheel that is built afterwards."""

import importlib
import pkgutil
import shutil
from collections.abc import Iterable

import windvane
from windvane._jit import cache, machine
from windvane._jit.units import UNITS, Unit
from windvane.errors import Error


def ship(units: Iterable[Unit]) -> None:
    """Put their code in `cache.SHIPPED`, in place of what is there."""
    shutil.rmtree(cache.SHIPPED, ignore_errors=True)
    targets = [machine.Target(machine.host().triple, level) for level in machine.LEVELS]
    for unit in units:
        for target, code in zip(targets, unit.machine_code(targets), strict=True):
            unit.entries.save(target, code, shipped=True)


def main() -> None:
    """Fill `cache.SHIPPED` with every unit, for each processor level."""
    if not machine.host().triple.startswith("x86_64"):
        raise Error("Code is shipped for x86-64 only. Build the wheel without it.")
    for module in pkgutil.walk_packages(windvane.__path__, "windvane."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    ship(UNITS.values())
    size = sum(file.stat().st_size for file in cache.SHIPPED.iterdir())
    print(f"{len(UNITS)} units for {', '.join(machine.LEVELS)}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
