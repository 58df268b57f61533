"""The contract of a memory rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from windvane._jit import Floats, Part, Struct
from windvane._settings import NON_NEGATIVE, Settings, one_of, setting
from windvane.core import Builder, Memory, Night
from windvane.core.builder import State
from windvane.model import Model, Table

MOMENTS = ("trial", "step", "choice")


@dataclass
class Hooks:
    """A rule as built for one agent.

    Float fields of `struct` that are named like the rule's settings are filled in, and become
    parameters. Diagnostics are reported after each trial, and in the record. They and any further
    parameters are views of one float, such as `struct.view("regime")`. `lasting` names all that the
    rule remembers besides the counts, as views too: it is reset, saved and carried over with them.
    """

    struct: Struct
    update: Part | None = None  # after each step or trial, with the `Memory`
    night: Night | None = None
    also_by_trial: bool = False  # whether a rule that acts by step runs when a trial ends too
    lasting: State = field(default_factory=dict)
    diagnostics: dict[str, Floats] = field(default_factory=dict)
    parameters: dict[str, Floats] = field(default_factory=dict)
    cells: dict[str, Floats] = field(
        default_factory=dict
    )  # for settings that `struct` does not hold


class Rule(Settings, ABC):
    """Something done to counts. Several rules given as a list run in order on the same counts."""

    _adds_experience: ClassVar[bool] = False  # a list needs just one such; Accumulate by default
    _overwrites: ClassVar[bool] = False  # it rebuilds the counts, undoing what other rules did
    _alters_counts: ClassVar[bool] = True
    _is_told: ClassVar[bool] = False  # the world sets the counts, and no other rule may
    _watches: ClassVar[bool] = False  # it sees experience before all others, and acts at night

    @property
    def _by_step(self) -> bool:
        """Whether the rule acts after every step, and not only after a trial."""
        return False

    @property
    def _after_choice(self) -> bool:
        """Whether plans are to use what it learns from a step only once that step is over."""
        return False

    @property
    def _needs_success(self) -> bool:
        """Whether the rule must be told if a trial succeeded."""
        return False

    @property
    def _needs_surprise(self) -> bool:
        """Whether the rule reads `memory.surprise`."""
        return False

    def _suited_to(self, model: Model, may_step: bool) -> "Rule":
        """The rule with any choices made that it leaves to the model and to its fellow rules."""
        return self

    def _check_company(self, rules: Sequence["Rule"]) -> None:
        """Refuse a list of rules, this one among them, in which it cannot work."""

    @abstractmethod
    def _build(self, builder: Builder, memory: Memory, tables: list[Table]) -> Hooks:
        """The rule for the counts of `tables`. It sets up its state when `memory.updates` is 0."""


@dataclass(frozen=True)
class LearningRule(Rule):
    """A rule that adds experience x, times a learning `rate`, `every` trial, step or choice."""

    _adds_experience = True
    _: KW_ONLY
    rate: float = setting(1.0, NON_NEGATIVE, kw_only=True)
    every: str = setting("trial", one_of(*MOMENTS), kw_only=True)

    @property
    def _by_step(self) -> bool:
        return self.every in ("step", "choice")

    @property
    def _after_choice(self) -> bool:
        return self.every == "choice"
