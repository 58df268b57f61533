"""The public names and arguments are promised for good: `surface.txt` may only grow."""

import dataclasses
import inspect
from pathlib import Path

import typer

import windvane as wv
from windvane.agent import Plan
from windvane.cli import app
from windvane.engine.explanation import Explanation
from windvane.engine.labelled import Labelled
from windvane.engine.record import Record
from windvane.experiment.reading import Data
from windvane.fit.estimation import Fits
from windvane.fit.recovery import Recovery
from windvane.fit.replaying import Replay
from windvane.simulation import Run

PINNED = Path(__file__).with_name("surface.txt")
RETURNED = (Plan, Explanation, Labelled, Run, Record, Data, Fits, Recovery, Replay)


def arguments(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature([p for p in bare if p.name != "self"]))


def members(name, built):
    for owner in built.__mro__:
        for member in vars(owner) if owner.__module__.startswith("windvane") else ():
            value = inspect.getattr_static(built, member)
            if member.startswith("_"):
                continue
            if inspect.isfunction(value) or isinstance(value, classmethod):
                yield f"{name}.{member}{arguments(getattr(built, member))}"
            elif isinstance(value, property):
                yield f"{name}.{member}"


def public(module, prefix=""):
    for name in module.__all__:
        if inspect.ismodule(value := getattr(module, name)):
            yield from public(value, f"{name}.")
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield f"{prefix}{name}"
        else:
            yield f"{prefix}{name}{arguments(value)}"
            yield from members(prefix + name, value) if inspect.isclass(value) else ()


def surface():
    lines = set(public(wv))
    for built in RETURNED:
        lines |= set(members(f"<{built.__name__}>", built))
        fields = dataclasses.fields(built) if dataclasses.is_dataclass(built) else ()
        lines |= {f"<{built.__name__}>.{f.name}" for f in fields if f.name[0] != "_"}
    for name, command in typer.main.get_command(app).commands.items():
        lines.add(" ".join(["$ windvane", name, *(option.opts[0] for option in command.params)]))
    return sorted(lines)


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text().splitlines()
