"""pymdp's planner: `Policies`, with its sampling modes and its further terms."""

import functools
from collections.abc import Sequence, Set
from dataclasses import KW_ONLY, dataclass, field, replace

from numpy.typing import ArrayLike

from windvane import planning
from windvane._settings import FRACTION, count, flag, one_of, setting
from windvane.core import Builder, PolicyList
from windvane.errors import Error
from windvane.inference.mean_field.prediction import build_prediction
from windvane.model import Model
from windvane.planning.base import Planner
from windvane.pymdp.induction import add_induction
from windvane.pymdp.preferences import add_later_preferences
from windvane.pymdp.sampling import sample_as_pymdp


@dataclass(frozen=True, eq=False)
class Policies(Planner):
    """Score every policy afresh at each step, and choose an action as pymdp does.

    Inductive planning adds ln(epsilon) to a policy's `utility` for each step and factor, times the
    chance that it is not then one move nearer to a goal than it is now.

    Args:
        horizon: `policy_len`. By default 1.
        policies: In its place, a list `[policy, step, factor]`.
        sampling: With the action precision alpha, "full" draws a policy from q^alpha and takes its
            first action. "marginal" draws each factor's action from its own marginal^alpha. At
            infinite alpha the first of the best is taken.
        legacy: Follow `pymdp.legacy`, which shares the choice among the best.
        goals: H: per factor, 1 on the goal states. The way there follows B as it is learned.
        depth: `inductive_depth`: goals are seen from up to this many moves away, less one.
        threshold: `inductive_threshold`: a move is possible if it is more probable than this.
        epsilon: `inductive_epsilon`.
        reach: In place of `goals`, a fixed I: per factor, `[moves, state]`.
        preferences: Per modality, None or C as `[step of a policy, outcome]`. It holds while the
            model's C is its first row, and until that C is `set`.
    """

    kind = "pymdp-policies"
    _needs_filter = True
    horizon: int | None = setting(None, count(1, 1_000))
    _: KW_ONLY
    policies: ArrayLike | None = field(default=None, repr=False)
    sampling: str = setting("full", one_of("full", "marginal"), kw_only=True)
    legacy: bool = setting(False, flag, kw_only=True)
    goals: Sequence[ArrayLike | None] | None = field(default=None, repr=False)
    depth: int = setting(1, count(1, 100_000), kw_only=True)
    threshold: float = setting(0.1, FRACTION, kw_only=True)
    epsilon: float = setting(1e-3, FRACTION, kw_only=True)
    reach: Sequence[ArrayLike | None] | None = field(default=None, repr=False)
    preferences: Sequence[ArrayLike | None] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "policies", self._search.policies)
        if self.goals is not None and self.reach is not None:
            raise Error("Give Policies goals or their reach, not both.")

    @functools.cached_property
    def _search(self) -> planning.Policies:
        listed = self.policies is not None
        return planning.Policies(self.horizon, policies=self.policies, replan=listed)

    def _listed(self, model: Model) -> PolicyList:
        return self._search._listed(model)

    def _once_set(self, tables: Set[int], model: Model) -> "Policies":
        if self.preferences is None:
            return self
        steps = enumerate(self.preferences, model._first("C"))
        return replace(self, preferences=[None if t in tables else each for t, each in steps])

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        inductive = self.goals is not None or self.reach is not None
        if builder.factorised and (inductive or self.preferences is not None):
            builder.predict = build_prediction(builder, whole=True)
        if inductive:
            induction = add_induction(builder, self.goals, self.reach, self.depth, self.legacy)
            builder.tune("planner", induction, self)
        if self.preferences is not None:
            add_later_preferences(builder, self.preferences)
        self._search._build(builder, policies)
        sample_as_pymdp(builder, self.sampling, self.legacy)
