"""Planners, rules, schemes and worlds as plain data, for study files and saved agents."""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeVar

from windvane import habits, inference, memory, planning, structure, worlds
from windvane._settings import Settings, call_with_options
from windvane.errors import Error, match, shown

S = TypeVar("S", bound=Settings)


def kinds(base: type[S], *others: ModuleType) -> dict[str, type[S]]:
    """The public classes of a family, by `kind`."""
    packages = (habits, inference, memory, planning, structure, worlds, *others)
    exported = [getattr(package, name) for package in packages for name in package.__all__]
    return {c.kind: c for c in exported if isinstance(c, type) and issubclass(c, base) and c.kind}


def split_kind(data: object, what: str) -> tuple[Any, dict[str, Any]]:
    """The kind and the options in `{"kind": ..., option: ...}`, or in a kind's bare name."""
    if isinstance(data, str):
        return data, {}
    if not isinstance(data, Mapping):
        raise Error(f"The {what} must be a name or a table with a kind, not {shown(data)}.")
    options = {key: value for key, value in data.items() if key.strip().lower() != "kind"}
    return next((value for key, value in data.items() if key not in options), None), options


def class_of(base: type[S], kind: object, what: str) -> type[S]:
    """The class that a kind names."""
    family = kinds(base)
    tool, dash, _ = str(kind).strip().lower().partition("-")
    if dash and tool in ("pymdp", "spm"):  # these live with their converter
        family = kinds(base, importlib.import_module(f"windvane.{tool}"))
    if kind is None:
        raise Error(f"The {what} needs a kind: one of {', '.join(family)}.")
    return family[match(what, kind, family)]


def from_data(base: type[S], data: object, what: str) -> S:
    """The object that data describes. An option that is named after a kind is built too."""
    kind, options = split_kind(data, what)
    for key, value in options.items():
        if key.lower() in kinds(base) and isinstance(value, str | Mapping):
            its_kind, its_options = split_kind(value, key)
            options[key] = from_data(base, {"kind": its_kind or key, **its_options}, what)
    built = class_of(base, kind, what)
    return call_with_options(built, options, f"{built.kind} {what}")


def to_data(settings: Settings) -> dict[str, object]:
    """The inverse of `from_data`."""
    options = settings._options().items()
    return {"kind": settings.kind} | {
        k: to_data(v) if isinstance(v, Settings) else v for k, v in options
    }
