"""What a scheme, a planner or a rule is handed while an agent is being put together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from windvane._jit import Floats, Ints2, Part, Struct
from windvane._settings import Range, Settings
from windvane.core.state import TERMS, Mind
from windvane.errors import Error
from windvane.model import Model, Table

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
MAX_BYTES = 2 * 2**30


@dataclass(frozen=True)
class PolicyList:
    """Listed policies, as `actions[policy, step]` in joint actions, and how they are followed."""

    actions: Ints2
    replan: bool  # scored from their start at every step; otherwise they span the trial
    commit: bool  # one is drawn at the start and then followed
    complete: bool  # every sequence, in lexicographic order


@dataclass
class Builder:
    """An agent under construction."""

    model: Model
    tables: list[Table]
    mind: Mind
    rows: int  # in the history
    expand: Part | None = None  # a filter's prediction for a `Prediction`
    factorised: bool = False  # whether `mind.beliefs` holds marginals
    structs: dict[str, Struct] = field(default_factory=dict)  # all that has state, by name
    parameters: dict[str, tuple[Floats, Range]] = field(default_factory=dict)
    structural: set[str] = field(default_factory=set)  # settings that are no parameters
    diagnostics: dict[str, Floats] = field(default_factory=dict)  # the scheme's and the planner's
    free_energy: Floats | None = None  # [policy], under message passing
    _shared: dict[Any, Any] = field(default_factory=dict)

    def adopt(self, name: str, struct: S, settings: Settings | None = None) -> S:
        """Have a struct's state reset, saved and carried over with the agent's.

        Each real-valued setting is copied into the field of the same name, if there is one, and
        becomes the parameter `name.setting`.
        """
        self.structs[name] = struct
        ranges = settings._ranges() if settings else {}
        for option, valid in ranges.items():
            if option in struct._layout:
                setattr(struct, option, getattr(settings, option))
                self.parameters[f"{name}.{option}"] = (struct.view(option), valid)
        for option, value in (settings._options() if settings else {}).items():
            if option not in ranges and isinstance(value, int | str):
                self.structural.add(f"{name}.{option}".casefold())
        return struct

    def shared(self, build: Callable[["Builder"], T]) -> T:
        """`build(self)`, done once however many parts ask for it."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return self._shared[build]

    def on_change(self, prepare: Part) -> None:
        """Run a part whenever tables have changed. `tables.changed` says which kinds."""
        self.mind.prepare = [*self.mind.prepare, prepare]

    def hold_beliefs(self, size: int) -> None:
        """Make room in the history for beliefs of this size."""
        afford(8 * self.rows * size, f"The beliefs of {self.rows:,} steps", "Shorten the trial.")
        self.mind.beliefs = np.zeros((self.rows, size))

    def hold_options(self, options: int) -> None:
        """Make room for plans that weigh this many policies, padded to whole bundles of lanes."""
        padded = options + -options % 8
        self.mind.cost, self.mind.log_weight = np.zeros(padded), np.zeros(padded)
        self.mind.option_action = np.zeros(padded, np.uint32)
        self.mind.terms = np.zeros((TERMS, padded))


def afford(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, something that needs more than the limit of `size` bytes."""
    if size > MAX_BYTES:
        raise Error(
            f"{what} would need {size / 2**30:,.1f} GB of memory; the limit is "
            f"{MAX_BYTES // 2**30} GB. {remedy}"
        )
