"""Settings that state their valid range once, for Python, study files and fits alike."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from windvane.errors import Error, match, shown

T = TypeVar("T")
REQUIRED: Any = dataclasses.MISSING
LARGEST = 1e100  # leaves room to multiply two settings without overflow


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers that a setting accepts. Both ends are included, unless `above` is set."""

    low: float = -LARGEST
    high: float = LARGEST
    whole: bool = False
    above: bool = False

    def __call__(self, name: str, value: Any) -> Any:
        """`value` as a plain number, or an `Error` that says what `name` must be."""
        if self.whole:
            typed = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        else:
            typed = isinstance(value, numbers.Real)
        if not typed or not self.low <= value <= self.high or (self.above and value == self.low):
            raise Error(f"{name} must be {self}, not {shown(value)}.")
        return int(value) if self.whole else float(value)

    def __str__(self) -> str:
        style = ",.0f" if self.whole else "g"
        limits = []
        if self.low > -LARGEST:
            limits.append(f"{'above' if self.above else 'at least'} {self.low:{style}}")
        if self.high < LARGEST:
            limits.append(f"at most {self.high:{style}}")
        kind = "whole " if self.whole else "finite " if self.high == LARGEST else ""
        return ", ".join([f"a {kind}number", *([" and ".join(limits)] if limits else [])])


FINITE = Range()
NON_NEGATIVE = Range(0)
POSITIVE = Range(0, above=True)
FRACTION = Range(0, 1)
UP_TO_INFINITY = Range(0, math.inf)
SEED = Range(0, 2**63 - 1, whole=True)


def count(low: int = 1, high: int = 10**9) -> Range:
    """The whole numbers from `low` to `high`."""
    return Range(low, high, whole=True)


def flag(name: str, value: object) -> bool:
    """Accept true or false only: the text "no" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise Error(f"{name} must be true or false, not {shown(value)}.")
    return bool(value)


def one_of(*choices: str) -> Callable[[str, object], str]:
    """A check that accepts one of several words, in any letter case."""
    return lambda name, value: match(name, value, choices)


def setting(default: Any, check: Callable[[str, Any], Any], *, kw_only: bool = False) -> Any:
    """A field of a `Settings` dataclass. If its default is None, it may be None."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"check": check})


class Settings:
    """Base of the frozen dataclasses that describe planners, rules, schemes and worlds.

    `kind` is the name by which a study file or a saved agent asks for the class.
    """

    kind: ClassVar[str] = ""
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if "check" in field.metadata and not (value is None and field.default is None):
                checked = field.metadata["check"](self._called(field.name), value)
                object.__setattr__(self, field.name, checked)

    def _called(self, name: str) -> str:
        """A setting's name in messages."""
        return f"{type(self).__name__}'s {name}"

    def _options(self) -> dict[str, Any]:
        """The arguments that build an equal object."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _ranges(self) -> dict[str, Range]:
        """The real-valued settings, which a fit may vary, with their valid ranges."""
        checks = {field.name: field.metadata.get("check") for field in dataclasses.fields(self)}
        return {
            name: check
            for name, check in checks.items()
            if isinstance(check, Range) and not check.whole and getattr(self, name) is not None
        }


def call_with_options(function: Callable[..., T], options: Mapping[str, object], what: str) -> T:
    """Call `function` with options read from a file, naming any that is misspelt or missing."""
    declared = inspect.signature(function).parameters.values()
    parameters = {p.name: p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared)
    arguments: dict[str, Any] = {}
    for key, value in options.items():
        name = key if takes_any else match(f"{what} option", key, parameters)
        if name in arguments:
            raise Error(f"The {what} option {name!r} is given twice. Remove one.")
        arguments[name] = value
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise Error(f"The {what} needs the option {name!r}.")
    return function(**arguments)
