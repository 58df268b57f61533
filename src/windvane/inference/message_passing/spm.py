"""SPM12's scheme, `spm_MDP_VB_X`."""

import dataclasses
import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

import numpy as np

from windvane._jit import Floats, Read, Struct, inline, kernel, part
from windvane._jit.lanes import WIDTH, load, log, splat, store
from windvane._maths import peak
from windvane._settings import Range, flag, setting
from windvane.core import (
    BY_TRIAL,
    Belief,
    Builder,
    Decision,
    Learning,
    PolicyList,
    Tables,
    at_step,
    precision_at,
)
from windvane.core.choice import pool
from windvane.core.tables import B, E, first_entry
from windvane.errors import Error
from windvane.inference.base import Inference
from windvane.inference.mean_field.filter import MeanField, build_filter
from windvane.inference.mean_field.marginals import places_of
from windvane.inference.message_passing.outputs import credit_habits, credit_states, list_options
from windvane.inference.message_passing.paths import (
    Paths,
    average_beliefs,
    begin_step,
    build_paths,
    enqueue,
    follow_policies,
    keep_beliefs,
    keep_costs,
    listed_policies,
    load_batch,
    recall_beliefs,
    softmax_lanes,
    weigh_policies,
)
from windvane.inference.message_passing.spm_scores import (
    EPSILON,
    Scores,
    build_scores,
    prepare_scores,
    score_batch,
)
from windvane.inference.message_passing.spm_sweeps import (
    Sweeps,
    build_sweeps,
    prepare_transitions,
    sweep_batch,
    take_evidence,
)
from windvane.model import Model

if TYPE_CHECKING:
    from windvane.planning.base import Planner

ITERATIONS = 16  # of the precision, at each step
_DIVISOR = Range(1e-6)


@dataclass(frozen=True)
class SPM(Inference):
    """SPM12's `spm_MDP_VB_X` (revision 7766), with all its departures from exact inference.

    Each policy's beliefs about each time take 16 steps of 1 / tau towards

        ln q = ln E[A] + (ln B q_before + ln B' q_after) / 2 + constant,

    and then q(pi) = softmax(ln E - F - gamma G), while gamma takes 16 steps of its own.

    A list of policies, or a horizon above 1, gives deep policies (SPM's V), which span the trial.
    A horizon of 1, or a list of single moves with `replan`, gives one-step policies (U). SPM's beta
    is 1 / the agent's `precision`, its alpha is `action_precision`, and it has `novelty=1`.

    Args:
        zeta: A deep policy is dropped once it falls this many nats behind the best.
        tau: The time constant of the belief updates.
        erp: Log beliefs are divided by this at each new step.
        update_precision: Whether gamma follows the evidence. With one-step policies it never does.
        transition_novelty: Whether G has the term for B that the solver of Smith, Friston and
            Whyte (2022) adds. It reads the slice of B that has the policy's number, not its action.
    """

    kind = "spm"
    _passes_messages = True
    _: KW_ONLY
    zeta: float = setting(3.0, Range(0, math.inf, above=True), kw_only=True)
    tau: float = setting(4.0, _DIVISOR, kw_only=True)
    erp: float = setting(4.0, _DIVISOR, kw_only=True)
    update_precision: bool = setting(True, flag, kw_only=True)
    transition_novelty: bool = setting(False, flag, kw_only=True)

    @property
    def _novel_tables(self) -> str:  # type: ignore[override]
        return "ABD" if self.transition_novelty else "AD"

    def _policies_of(self, planner: "Planner", model: Model) -> PolicyList:
        policies = listed_policies(planner, model, "SPM")
        deep = policies.actions.shape[1] > 1
        if policies.commit:
            raise Error("SPM's scheme chooses afresh at every step. Drop the planner's commit.")
        if deep and policies.replan and not policies.complete:
            raise Error("Under SPM's scheme only policies of one move can replan. Drop replan.")
        return dataclasses.replace(policies, replan=False) if deep else policies

    def _build(self, builder: Builder, policies: PolicyList | None) -> None:
        assert policies is not None
        paths = build_paths(builder, policies, build_filter(builder, MeanField()), "SPM")
        scores = build_scores(builder)
        scores.transition_novelty = self.transition_novelty
        solver = builder.shared(empty_solver)
        solver.paths, solver.scores, solver.sweeps = (
            paths,
            scores,
            build_sweeps(builder, paths, scores),
        )
        solver.update_precision = self.update_precision and not policies.replan
        solver.precisions = np.zeros(ITERATIONS)
        builder.scheme = builder.tune("inference", solver, self)
        builder.passing["inference.rate"] = solver.view("rate")
        builder.on_change.append(_prepare.bind(solver))
        builder.infer, builder.plan = _infer.bind(solver), _plan.bind(paths)
        builder.smooth = lambda: _smooth.bind(paths)


class Solver(Struct):
    """The scheme as built for one agent."""

    paths: Paths
    scores: Scores
    sweeps: Sweeps
    zeta: float
    tau: float
    erp: float
    update_precision: bool
    rate: float  # 1 / gamma
    precisions: Floats  # [iteration]: gamma after each, at the present step; empty until built
    first_inferred: int  # earlier steps only keep their evidence


def empty_solver(builder: Builder) -> Solver:
    """For `builder.shared`: memory rules are built before the scheme that they may read."""
    return Solver()


@part
def _prepare(solver: Solver, tables: Read[Tables]) -> None:
    prepare_scores(solver.scores, tables)
    if tables.changed & (1 << B):
        prepare_transitions(solver.sweeps, solver.paths, tables)


@inline
def _drop_unlikely(solver: Solver) -> None:
    """Occam's window, which closes on the last step's posterior. SPM then reports F = G = 0."""
    paths = solver.paths
    best = peak(paths.log_posterior[: len(paths.live)])
    for policy in range(len(paths.live)):
        if not paths.log_posterior[policy] - best > -solver.zeta:
            paths.live[policy] = 0
            paths.free_energy[policy] = paths.cost[policy] = 0.0


@kernel
def _flatten_batch(solver: Solver, belief: Belief) -> None:
    """Fill the lanes with softmax(ln q / erp), where q is the last step's beliefs or a prior."""
    paths, tables = solver.paths, belief.tables
    first = belief.evidence.row == solver.first_inferred
    afresh = first or paths.replan
    if not afresh:
        recall_beliefs(paths)
    for time in range(paths.last + 1):
        lanes = paths.lanes[time]
        if afresh:
            for place in range(len(lanes)):
                chance = belief.evidence.prior[place] if first and time == 0 else 1.0
                store(lanes, place, splat(chance))
        for factor in range(len(tables.action_count)):
            places = places_of(tables, factor)
            for place in places:
                store(lanes, place, log(load(lanes, place) + EPSILON) / solver.erp)
            softmax_lanes(lanes, places.start, places.stop)


@inline
def _weigh_habits(paths: Paths, belief: Belief) -> None:
    tables, weight = belief.tables, at_step(belief.parameters.habit_weight, belief.evidence.row)
    for policy in range(len(paths.live)):
        habit = 1.0
        if len(belief.tables.log_habit):
            habit = tables.value[first_entry(tables, tables.first[E], 0) + policy] + EPSILON
        paths.log_prior[policy] = weight * math.log(habit) if paths.live[policy] else -math.inf


@inline
def _update_precision(solver: Solver, belief: Belief) -> None:
    """Half steps towards beta = beta_0 + (pi - pi_0) . G. The posterior lags one step behind."""
    prior = 1.0 / precision_at(belief.parameters, belief.evidence.row)
    first = belief.evidence.row == solver.first_inferred
    if first or not solver.update_precision or solver.rate == math.inf:
        solver.rate = prior
    for iteration in range(ITERATIONS):
        if solver.update_precision or iteration == 0:
            excess = weigh_policies(solver.paths, belief, 1.0 / solver.rate)
            solver.rate = 0.5 * (solver.rate + prior + excess) if solver.update_precision else prior
        solver.precisions[iteration] = solver.paths.precision = 1.0 / solver.rate


@part
def _infer(solver: Solver, belief: Belief) -> None:
    paths = solver.paths
    begin_step(paths, belief)
    revising = belief.evidence.revising  # the beliefs then stand, and are only scored again
    if not revising:
        take_evidence(solver.sweeps, solver.scores, belief)
        solver.sweeps.tau = solver.tau
        if belief.evidence.row < solver.first_inferred:
            return
        if belief.evidence.row > solver.first_inferred and not paths.replan:
            _drop_unlikely(solver)
    for live in range(1 if revising else 0, 2):
        waiting = enqueue(paths, live)
        for first in range(0, waiting, WIDTH):
            load_batch(paths, first, waiting)
            if revising:
                recall_beliefs(paths)
            else:
                _flatten_batch(solver, belief)
                if live:
                    follow_policies(paths, belief)
                    sweep_batch(solver.sweeps, paths, belief)
                keep_beliefs(paths, paths.beliefs)
            if live and len(paths.live) > 1:
                score_batch(solver.scores, paths, belief)
                keep_costs(paths)
    _weigh_habits(paths, belief)
    _update_precision(solver, belief)
    average_beliefs(paths, belief)


@part
def _plan(paths: Paths, decision: Decision) -> None:
    list_options(paths, decision, paths.log_posterior, paths.live)
    pool(decision, paths.expected)


@part
def _smooth(paths: Paths, learning: Learning) -> None:
    credit_states(paths, learning, False)
    if learning.moment == BY_TRIAL:
        credit_habits(learning, paths.posterior[learning.evidence.row])
