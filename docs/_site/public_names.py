"""What is public, by the page of the reference that it belongs on."""

import functools
import inspect

import windvane as wv
from windvane.agent import Plan
from windvane.engine.explanation import Explanation
from windvane.engine.labelled import Labelled
from windvane.engine.record import Record
from windvane.experiment.reading import Data
from windvane.fit.estimation import Fits
from windvane.fit.recovery import Recovery
from windvane.fit.replaying import Replay
from windvane.simulation import Run

# Classes that users are handed, and neither import nor construct.
RETURNED = {
    each.__name__: each
    for each in (Plan, Explanation, Labelled, Run, Record, Data, Fits, Recovery, Replay)
}
# Each page's title, and its names. A module stands for all that it exports.
PAGES = {
    "Models": ["Model", "Counts", "Soft"],
    "Agents": ["Agent", "Plan", "Explanation", "Labelled", "Hierarchy"],
    "Simulation": ["simulate", "Phase", "Run", "Record"],
    "Worlds": ["worlds"],
    "Planners": ["planning"],
    "Inference schemes": ["inference"],
    "Memory rules": ["memory"],
    "Habits": ["habits"],
    "Learning the states": ["structure"],
    "Fitting": ["fit", "Data", "Fits", "Recovery", "Replay"],
    "Studies and reports": ["study", "report"],
    "SPM": ["spm"],
    "pymdp": ["pymdp"],
    "Gymnasium and PettingZoo": ["gym", "pettingzoo"],
    "Errors and checkers": ["Error", "ModelWarning", "testing"],
}


def find(name):
    return RETURNED.get(name) or functools.reduce(getattr, name.split("."), wv)


def expand(names):
    """The names, with each module followed by its own."""
    for name in names:
        yield name
        if inspect.ismodule(value := find(name)):
            yield from expand(f"{name}.{each}" for each in value.__all__)


def members(built):
    """A class's public methods and properties, with those that it inherits from ours."""
    ours = [owner for owner in built.__mro__ if owner.__module__.startswith("windvane")]
    for name in dict.fromkeys(name for owner in ours for name in vars(owner) if name[0] != "_"):
        value = inspect.getattr_static(built, name)
        if inspect.isfunction(value):
            yield name, "method"
        elif isinstance(value, classmethod):
            yield name, "classmethod"
        elif isinstance(value, property | functools.cached_property):
            yield name, "property"
