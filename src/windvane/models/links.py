"""The settings that follow from free parameters, and from a trial's columns."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from windvane._jit import Floats3
from windvane.errors import Error, shown

Link = str | float | Callable[..., Any]


def _arguments_of(name: str, link: Link) -> list[str]:
    if isinstance(link, str | float):
        return [link] if isinstance(link, str) else []
    if not callable(link):
        raise Error(
            f"The link to {name} must be a parameter's name or a function of some, not "
            f"{shown(link)}."
        )
    return list(inspect.signature(link).parameters)


@dataclass(frozen=True)
class Links:
    """Each setting's link. A name in one that is neither `free` nor `fixed` is a column's."""

    free: list[str]
    by_setting: Mapping[str, Link]
    arguments: Mapping[str, list[str]]
    fixed: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def checked(cls, free: list[str], links: Mapping[str, Link]) -> "Links":
        """A parameter that no link uses is a setting itself."""
        if not isinstance(links, Mapping):
            raise Error(f"links must map dotted names to functions, not {shown(links)}.")
        arguments = {name: _arguments_of(name, link) for name, link in links.items()}
        used = {name for each in arguments.values() for name in each}
        direct = {name: name for name in free if name not in used}
        if both := direct.keys() & links.keys():
            raise Error(f"{min(both)!r} is both free and set by a link. Choose one.")
        return cls(free, {**links, **direct}, arguments | {name: [name] for name in direct})

    @property
    def names(self) -> list[str]:
        """The settings, in order."""
        return list(self.by_setting)

    @property
    def columns(self) -> list[str]:
        """The names that must be found among the trials' columns."""
        used = dict.fromkeys(name for each in self.arguments.values() for name in each)
        return [name for name in used if name not in self.free and name not in self.fixed]

    def __call__(self, x: Floats3, columns: Mapping[str, Any], settings: Any = None) -> Any:
        """Settings `[..., name]` from `x[..., parameter]`, and columns that broadcast to it."""
        values = {**columns, **{name: np.float64(value) for name, value in self.fixed.items()}}
        values |= {name: x[..., place] for place, name in enumerate(self.free)}
        settings = np.empty((*x.shape[:-1], len(self.by_setting))) if settings is None else settings
        for place, (name, link) in enumerate(self.by_setting.items()):
            given = {each: values[each] for each in self.arguments[name]}
            if not callable(link):
                settings[..., place] = given.get(link, link)  # type: ignore[arg-type]
                continue
            try:
                settings[..., place] = link(**given)
            except (TypeError, ValueError):  # it is written for numbers, with `max` or `math`
                settings[..., place] = np.vectorize(link, otypes=[float])(**given)
        return settings
