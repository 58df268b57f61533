"""What a scheme, a planner or a rule is handed while an agent is being put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Cell, Floats, Indices, Ints2, Part, Struct, as_indices
from windvane._settings import Range, Settings
from windvane.core.state import TERMS, Belief, Decision, Evidence, Learning, StateMap
from windvane.core.tables import Tables
from windvane.errors import Error
from windvane.model import Model, Table

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
State = dict[str, NDArray[Any]]
MAX_BYTES = 2 * 2**30


@dataclass(frozen=True)
class PolicyList:
    """Listed policies, as `actions[policy, step]` in joint actions, and how they are followed."""

    actions: Ints2
    replan: bool  # scored from their start at every step; otherwise they span the trial
    commit: bool  # one is drawn at the start and then followed
    complete: bool  # every sequence, in lexicographic order
    skips: bool = False  # those with a small prior are left unscored
    changing: bool = False  # a memory rule may rewrite `actions` between trials


@dataclass
class Builder:
    """An agent under construction. A part sets the fields that its contract names.

    Whatever a part must remember goes into `lasting`, `passing` or `by_row`, as a view of its own
    memory. The names and shapes there are part of the saved agent's format.
    """

    model: Model
    tables: list[Table]
    packed: Tables
    evidence: Evidence
    belief: Belief
    decision: Decision
    learning: Learning
    policies: PolicyList | None = None  # the planner's, if it lists any

    infer: Part | None = None  # with the `Belief`: take in the present outcomes
    filter: Part | None = None  # likewise, but only into `history`; by default `infer`
    summarise: Part | None = None  # with the `Belief`: fill its `marginals`
    smooth: Callable[[], Part] | None = None  # with `Learning`; bound only once it is needed
    predict: Part | None = None  # with a `Prediction`
    predicted: Indices | None = None  # the places of a belief that it writes, if not all
    plan: Part | None = None  # with the `Decision`: fill the options and `action_score`
    appraisals: list[Part] = field(default_factory=list)  # with `Evidence`: rewrite its present row
    biases: list[Part] = field(default_factory=list)  # with the `Decision`: add to its `bias`
    after_trial: list[Part] = field(default_factory=list)  # with `Learning`, if the agent learns
    after_action: list[Part] = field(default_factory=list)  # with `Learning`
    on_change: list[Part] = field(default_factory=list)  # with the `Tables`, once they have changed

    factorised: bool = False  # whether the belief's history holds marginals
    independent_novelty: bool = True  # as in `MeanField`; for predictions from marginals
    sharpens: bool = False  # whether the plan applies action precision itself
    scheme: Struct | None = None  # for those who report a scheme's inner workings
    free_energies: Floats | None = None  # [policy], under message passing
    diagnostics: dict[str, Floats] = field(default_factory=dict)  # each a view of one float
    tallies: list[Cell] = field(default_factory=list)  # zeroed when the world's trial begins
    cells: dict[str, tuple[Floats, Range]] = field(default_factory=dict)  # parameters, by name
    structural: set[str] = field(default_factory=set)  # settings that are no parameters
    lasting: State = field(default_factory=dict)  # carries over from trial to trial
    carriable: dict[str, Floats] = field(default_factory=dict)  # of that, what `carry` can name
    passing: State = field(default_factory=dict)  # from step to step
    by_row: State = field(default_factory=dict)  # likewise, with a row for each step so far
    _shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """The length of the history."""
        return len(self.evidence.actions)

    @property
    def learns_policy_habits(self) -> bool:
        """Whether the agent has counts over policies."""
        return len(self.packed.log_habit) > 0 and self.tables[-1].counts is not None

    def tune(self, name: str, struct: S, settings: Settings) -> S:
        """Copy each real-valued setting into the struct's field of the same name, if it has one.

        That field becomes the parameter `name.setting`.
        """
        ranges = settings._ranges()
        for option, valid in ranges.items():
            if option in struct._layout:
                setattr(struct, option, getattr(settings, option))
                self.cells[f"{name}.{option}"] = (struct.view(option), valid)
        for option, value in settings._options().items():
            if option not in ranges and isinstance(value, int | str):
                self.structural.add(f"{name}.{option}".casefold())
        return struct

    def shared(self, build: Callable[["Builder"], T]) -> T:
        """`build(self)`, done once however many parts ask for it."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return self._shared[build]

    def hold_beliefs(self, size: int, *, factorised: bool) -> None:
        """Make room in the history for beliefs of this size."""
        afford(8 * self.rows * size, f"The beliefs of {self.rows:,} steps", "Shorten the trial.")
        self.factorised, self.belief.history = factorised, np.zeros((self.rows, size))
        history = self.belief.history
        self.by_row["trial.beliefs"] = without_ones(history) if factorised else history

    def hold_options(self, options: int) -> None:
        """Make room for plans that weigh this many policies, padded to whole bundles of lanes."""
        decision, padded = self.decision, options + -options % 8
        decision.cost, decision.log_weight = np.zeros(padded), np.zeros(padded)
        decision.option_action = np.zeros(padded, np.uint32)
        decision.terms = np.zeros((TERMS, padded))

    def state_map(self, factors: Sequence[int]) -> StateMap:
        """The way from the scheme's belief to the joint states of some factors."""
        sizes = [len(factor) for factor in self.model.factors]
        if not self.factorised:
            column = self.model._columns_of(factors)
            return StateMap(
                entries=as_indices(np.arange(len(column))[:, None]), column=as_indices(column)
            )
        starts = self.packed.marginal_start[list(factors) or [-1]]
        entries = np.indices([sizes[f] for f in factors] or [1]).reshape(len(starts), -1).T + starts
        return StateMap(entries=as_indices(entries), column=as_indices(np.arange(len(entries))))


def without_ones(marginals: Floats) -> Floats:
    """Put in the 1 that ends each vector of marginals, and return a view of the rest."""
    marginals[..., -1] = 1.0
    return marginals[..., :-1]


def afford(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, something that needs more than the limit of `size` bytes."""
    if size > MAX_BYTES:
        raise Error(
            f"{what} would need {size / 2**30:,.1f} GB of memory; the limit is "
            f"{MAX_BYTES // 2**30} GB. {remedy}"
        )
