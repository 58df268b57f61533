"""Planning by backward recursion, at a cost linear in the horizon and the possible transitions."""

from dataclasses import dataclass

from windvane._jit import Read, in_lockstep, part
from windvane._settings import FRACTION, count, flag, setting
from windvane.core import Builder, Decision, PolicyList, Tables, moves_left
from windvane.core.choice import weigh_actions
from windvane.errors import Error
from windvane.inference.exact.joint import build_joint, read_belief
from windvane.planning.base import Planner, plan_over_actions
from windvane.planning.diagonals import build_diagonals, room_for_values
from windvane.planning.kept import build_kept
from windvane.planning.lazy_recursion import build_lazy_recursion
from windvane.planning.recursion import (
    Recursion,
    action_cost,
    back_up,
    back_up_in_lanes,
    build_recursion,
    ending_of,
    explain,
    find_gains,
    has_lanes,
)


@dataclass(frozen=True)
class Backward(Planner):
    """Expected free energy without listing policies. With g the cost of one move from a state,

        Q_h(s, u) = g(s, u) + discount sum_s' B(s' | s, u) V_{h-1}(s')
        V_h(s) = min_u Q_h(s, u),   V_0 = 0

    and G(u) = sum_s q(s) Q_h(s, u). The options of its plans are the next actions. It assumes that
    states will be seen, so it undervalues finding out about them: use `Sophisticated` for that.

    Args:
        horizon: Moves to look ahead.
        soft: Expect later moves to be drawn as this one is, from softmax(w ln E - gamma Q), and
            take V as the mean of Q under that. Otherwise habits bear on the next move only.
        discount: Below 1, sooner is better, even for a reward that can be had only once.
        tolerance: Keep the plan, and the model that it was made from, until the square root of a
            probability has moved by more than this. So small probabilities count too: 0.05 lets 1/2
            move by 0.07, and 1/100 by 0.01. A new preference or weight always brings a new plan.
        across_trials: False lets the tolerance hold only within a trial.
        skip_below: Leave unscored any action whose habit is below this share of the largest. If one
            is left, nothing is planned, and its expected free energy is NaN.
        count_work: Report two diagnostics for each trial: `work`, the number of Q_h(s, u) that were
            computed, and `unplanned`, the moves that habit alone decided.

    With any of the last four, it leaves out the states that no move connects with those believed.
    """

    kind = "backward"
    horizon: int = setting(16, count(1, 1_000_000))
    soft: bool = setting(False, flag, kw_only=True)
    discount: float = setting(1.0, FRACTION, kw_only=True)
    tolerance: float | None = setting(None, FRACTION, kw_only=True)
    across_trials: bool = setting(True, flag, kw_only=True)
    skip_below: float = setting(0.0, FRACTION, kw_only=True)
    count_work: bool = setting(False, flag, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tolerance is None and not self.across_trials:
            raise Error("Backward's across_trials says how long a tolerance holds. Give it one.")
        if self.tolerance is not None and self.soft:
            raise Error("A soft plan depends on habits too, so it cannot be kept. Drop tolerance.")

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        if self.skip_below and builder.tables[-1].kind != "E":
            raise Error("Backward's skip_below needs a model with habits, E, to skip by.")
        recursion = build_recursion(builder, builder.shared(build_joint), self.horizon, self.soft)
        builder.tune("planner", recursion, self)
        if self.tolerance is None:
            builder.on_change.append(_prepare.bind(recursion))
        if self.tolerance is None and not self.skip_below and not self.count_work:
            if recursion.horizon > 2 and not self.soft:
                recursion.diagonals = build_diagonals(recursion.joint, builder.packed)
                recursion.onward = room_for_values(recursion.horizon, recursion.joint.states)
            plan_over_actions(builder, _plan.bind(recursion))
            return
        lazy = builder.tune(
            "planner", build_lazy_recursion(builder, recursion, self.count_work), self
        )
        if self.tolerance is not None:
            builder.tune("planner", build_kept(builder, lazy, self.across_trials), self)


@in_lockstep
@part
def _prepare(recursion: Recursion, _: Read[Tables]) -> None:
    if recursion.soft or recursion.revision != recursion.joint.revision:
        recursion.known = 0


@in_lockstep
@part
def _plan(recursion: Recursion, decision: Decision) -> None:
    joint, step = recursion.joint, decision.evidence.step
    depth = moves_left(decision.evidence, recursion.horizon)
    if recursion.revision != joint.revision:
        find_gains(recursion, decision)
    ending = ending_of(recursion, step, depth)
    if ending != recursion.ending:
        recursion.known, recursion.ending = 0, ending
    for to_go in range(recursion.known, depth):
        if to_go and has_lanes(recursion):
            back_up_in_lanes(recursion, decision, to_go, depth)
            break
        back_up(recursion, decision, recursion.every_state, to_go, step + depth - to_go)
    recursion.known = max(recursion.known, depth)
    read_belief(joint, decision.belief, recursion.belief)
    for action in range(joint.actions):
        decision.cost[action] = action_cost(recursion, action, depth)
    weigh_actions(decision)
    if decision.evidence.explain:
        for action in range(joint.actions):
            explain(recursion, decision, action, depth)
