"""Active inference agents for worlds that change."""

import importlib
from typing import TYPE_CHECKING, Any

from windvane.errors import Error, ModelWarning

if TYPE_CHECKING:
    from windvane import (
        fit,
        gym,
        habits,
        inference,
        memory,
        pettingzoo,
        planning,
        pymdp,
        report,
        spm,
        structure,
        study,
        testing,
        worlds,
    )
    from windvane.agent import Agent
    from windvane.hierarchy import Hierarchy
    from windvane.model import Counts, Model, Soft
    from windvane.simulation import Phase, simulate

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Counts",
    "Error",
    "Hierarchy",
    "Model",
    "ModelWarning",
    "Phase",
    "Soft",
    "fit",
    "gym",
    "habits",
    "inference",
    "memory",
    "pettingzoo",
    "planning",
    "pymdp",
    "report",
    "simulate",
    "spm",
    "structure",
    "study",
    "testing",
    "worlds",
]
# Imported on first use, so that `import windvane` and `windvane --help` do not wait for Numba.
_HOMES = {
    "Agent": "agent",
    "Counts": "model",
    "Hierarchy": "hierarchy",
    "Model": "model",
    "Phase": "simulation",
    "Soft": "model",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"windvane.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"windvane.{name}")
    raise AttributeError(f"module 'windvane' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
