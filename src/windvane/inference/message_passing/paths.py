"""A belief for every policy and time: what the two message passing schemes share.

Policies do not affect each other's beliefs, so a scheme takes them from a queue, `WIDTH` at a
time, and works on each such batch in lanes.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from windvane._jit import (
    Bytes,
    Floats,
    Floats2,
    Floats3,
    Indices,
    Ints,
    Ints2,
    Part,
    Struct,
    call,
    inline,
    kernel,
    part,
)
from windvane._jit.lanes import (
    WIDTH,
    aligned_zeros,
    exp,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)
from windvane._maths import copy, dot, fill
from windvane.core import (
    INFORMATION,
    NOVELTY,
    TERMS,
    UTILITY,
    Belief,
    Builder,
    Evidence,
    PolicyList,
    moves_left,
)
from windvane.core.builder import afford, without_ones
from windvane.errors import Error
from windvane.inference.mean_field.filter import Filter, filter_step
from windvane.inference.mean_field.marginals import (
    Predictor,
    build_outcome_predictor,
)
from windvane.inference.message_passing.edges import Edges, build_edges, take_action
from windvane.model import Model

if TYPE_CHECKING:
    from windvane.planning.base import Planner


class Paths(Struct):
    """Arrays over policies are padded to whole batches. Times count from the trial's start."""

    belief: Belief
    policies: Ints2  # [policy, step]
    replan: bool  # policies start at the present, rather than span the trial
    knows_actions: bool  # the moves made replace those of every policy
    last: int  # the last time that beliefs now reach
    inferred: int  # the step to which the beliefs belong
    filter: Part

    beliefs: Floats3  # [policy, time, place]
    average: Floats2  # [time, place]: over policies
    live: Bytes  # [policy]
    log_prior: Floats  # [policy]: w ln E, or minus infinity if not live
    free_energy: Floats  # [policy]: F
    cost: Floats  # [policy]: G
    policy_terms: Floats2  # [term, policy]
    log_posterior: Floats  # [policy], up to a constant
    posterior: Floats2  # [step, policy]
    allowed: Floats  # [action], scratch
    expected: Floats  # [policy]: the posterior but for F
    precision: float

    queue: Ints
    batch: Ints  # [lane]: its policy
    taken: Ints2  # [move, lane]: the action whose weights the edges hold, or -1
    lanes: Floats3  # [time, place, lane]: the batch's beliefs
    terms: Floats2  # [term, lane]: the batch's G
    message: Floats2  # [place, lane]
    senses: Predictor
    modalities: Indices  # all of them
    chances: Floats2  # [outcome, lane]
    forward: Edges
    backward: Edges


def build_paths(builder: Builder, policies: PolicyList, filter: Filter, name: str) -> Paths:
    """Make room for the beliefs of the scheme called `name`, or refuse a model that it cannot."""
    model = builder.model
    count, horizon = policies.actions.shape
    _check(builder, policies, name)
    moves = builder.rows - 1 + horizon * (policies.replan and not model.moves)
    size = len(builder.belief.marginals)
    afford(
        8.0 * (count + WIDTH) * (moves + 1) * (size + 1),
        f"The beliefs of {count:,} policies about {moves + 1:,} times",
        "Shorten the horizon, give the model fewer `moves`, or use a filter.",
    )
    builder.hold_options(count)
    padded = len(builder.decision.cost)
    paths = Paths(
        belief=builder.belief,
        policies=np.ascontiguousarray(policies.actions),
        replan=policies.replan,
        knows_actions=policies.replan,
        filter=filter_step.bind(filter),
        beliefs=np.zeros((count, moves + 1, size)),
        average=np.zeros((moves + 1, size)),
        live=np.zeros(count, np.uint8),
        log_prior=np.full(padded, -np.inf),
        free_energy=np.zeros(padded),
        cost=np.zeros(padded),
        policy_terms=np.zeros((TERMS, padded)),
        allowed=np.zeros(len(model._joint_actions)),
        log_posterior=np.zeros(padded),
        posterior=np.zeros((builder.rows, padded)),
        expected=np.zeros(padded),
        queue=np.zeros(count, np.int64),
        batch=np.zeros(WIDTH, np.int64),
        taken=np.zeros((moves, WIDTH), np.int64),
        lanes=aligned_zeros(moves + 1, size, WIDTH),
        terms=aligned_zeros(TERMS, WIDTH),
        message=aligned_zeros(size, WIDTH),
        senses=builder.shared(build_outcome_predictor),
        modalities=np.arange(len(model.modalities), dtype=np.uint32),
        chances=aligned_zeros(max(map(len, model.modalities)), WIDTH),
        forward=build_edges(builder, moves, backward=False),
        backward=build_edges(builder, moves, backward=True),
    )
    paths.lanes[:, -1] = 1.0
    kept = paths.views("live", "precision", "inferred") | {
        "beliefs": without_ones(paths.beliefs),
        "average": without_ones(paths.average),
        "posterior": paths.posterior[:, :count],
        "terms": paths.policy_terms[:, :count],
    }
    for each, view in paths.views("log_prior", "log_posterior", "free_energy", "cost").items():
        kept[each] = view[:count]
    builder.passing |= {f"inference.{each}": view for each, view in kept.items()}
    builder.diagnostics["posterior_precision"] = paths.view("precision")
    builder.free_energies = paths.free_energy[:count]
    builder.filter, builder.summarise = paths.filter, _summarise.bind(paths)
    return paths


def listed_policies(planner: "Planner", model: Model, name: str) -> PolicyList:
    """The policies that the scheme called `name` is to hold beliefs for."""
    if not (policies := planner._listed(model)):
        raise Error(
            f"{name} holds a belief for each policy, but {type(planner).__name__} lists none. "
            "Use the planner Policies, or a filter: Exact or MeanField."
        )
    if policies.changing:
        raise Error(f"{name} needs policies that stay. Use Policies, or Exact or MeanField.")
    if policies.skips:
        raise Error(f"{name} infers every policy, so it cannot skip any. Drop skip_below.")
    return policies


def _check(builder: Builder, policies: PolicyList, name: str) -> None:
    model, horizon = builder.model, policies.actions.shape[1]
    for f, parents in enumerate(model.B_dependencies):
        if parents != (f,):
            raise Error(
                f"{name} needs each factor's transitions to depend on that factor alone, which "
                f"those of {model.factors[f].name!r} do not. Use Exact or MeanField."
            )
    if len(builder.decision.habit_states):
        raise Error(f"{name} takes habits over policies, not per state. Use Exact or MeanField.")
    if not policies.replan and (model.moves or 0) > horizon:
        raise Error(
            f"Under {name} these policies must span the trial, but they have {horizon} moves and "
            f"the model's trial has {model.moves}. Lengthen them."
        )


@inline
def find_horizon(paths: Paths, evidence: Evidence) -> None:
    """Find how far beliefs reach."""
    if paths.replan:
        paths.last = evidence.row + moves_left(evidence, paths.policies.shape[1])
    else:
        paths.last = len(paths.average) - 1


@inline
def begin_step(paths: Paths, belief: Belief) -> None:
    """Find the surprise. F is no measure of that, as it covers past and future too."""
    find_horizon(paths, belief.evidence)
    if belief.evidence.revising:
        return
    unsettled = belief.trial_unsettled
    call(paths.filter, belief)
    belief.trial_unsettled = unsettled
    if belief.evidence.row == 0:
        fill(paths.live, 1)


@inline
def action_at(paths: Paths, evidence: Evidence, policy: int, move: int) -> int:
    """The joint action that a policy takes, or took, at a move of the trial."""
    if move < evidence.row and paths.knows_actions:
        return int(evidence.actions[move])
    return int(paths.policies[policy, move - evidence.row if paths.replan else move])


@kernel
def enqueue(paths: Paths, live: int) -> int:
    """Queue the policies that are live (1) or that are not (0), and return how many there are."""
    waiting = 0
    for policy in range(len(paths.live)):
        if paths.live[policy] == live:
            paths.queue[waiting] = policy
            waiting += 1
    return waiting


@inline
def load_batch(paths: Paths, first: int, waiting: int) -> None:
    """Take a batch from the queue. Spare lanes repeat the last policy."""
    for lane in range(WIDTH):
        paths.batch[lane] = paths.queue[min(first + lane, waiting - 1)]


@kernel
def follow_policies(paths: Paths, belief: Belief) -> None:
    """Give the edges the actions of the batch."""
    for move in range(paths.last):
        for lane in range(WIDTH):
            action = action_at(paths, belief.evidence, paths.batch[lane], move)
            if action != paths.taken[move, lane]:
                paths.taken[move, lane] = action
                take_action(paths.forward, belief.tables, move, lane, action)
                take_action(paths.backward, belief.tables, move, lane, action)


@inline
def clear_edges(paths: Paths) -> None:
    """Zero the weights, for a scheme to fill them again."""
    for move in range(len(paths.taken)):
        fill(paths.taken[move], -1)
    for action in range(len(paths.forward.weight)):
        fill(paths.forward.weight[action], 0.0)
        fill(paths.backward.weight[action], 0.0)


@kernel
def keep_beliefs(paths: Paths, beliefs: Floats3) -> None:
    """Copy the batch's beliefs into `beliefs[policy, time, place]`."""
    for lane in range(WIDTH):
        for time in range(paths.last + 1):
            kept, lanes = beliefs[paths.batch[lane], time], paths.lanes[time]
            for place in range(len(kept)):
                kept[place] = lanes[place, lane]


@kernel
def recall_beliefs(paths: Paths) -> None:
    """The inverse of `keep_beliefs`."""
    for lane in range(WIDTH):
        for time in range(paths.last + 1):
            kept, lanes = paths.beliefs[paths.batch[lane], time], paths.lanes[time]
            for place in range(len(kept)):
                lanes[place, lane] = kept[place]


@kernel
def keep_costs(paths: Paths) -> None:
    """Keep the batch's expected free energy and its terms."""
    terms = paths.terms
    for lane in range(WIDTH):
        policy = paths.batch[lane]
        for term in range(TERMS):
            paths.policy_terms[term, policy] = terms[term, lane]
        paths.cost[policy] = -terms[UTILITY, lane] - terms[INFORMATION, lane] - terms[NOVELTY, lane]


@kernel
def softmax_lanes(logs: Floats2, first: int, end: int) -> None:
    """Replace the rows from `first` up to `end` by their softmax, in each lane."""
    top, mass = splat(-math.inf), splat(0.0)
    for place in range(first, end):
        top = maximum(top, load(logs, place))
    for place in range(first, end):
        weight = exp(load(logs, place) - top)
        store(logs, place, weight)
        mass += weight
    scale = 1.0 / mass
    for place in range(first, end):
        store(logs, place, load(logs, place) * scale)


@kernel
def _weigh(paths: Paths, precision: float, evidence: float, shares: Floats) -> float:
    """Fill shares = softmax(ln E - precision G - evidence F), and return shares . G."""
    logs, batches = paths.log_posterior, len(shares) // WIDTH
    top, mass, cost = splat(-math.inf), splat(0.0), splat(0.0)
    for i in range(batches):
        energy = precision * load(paths.cost, i) + evidence * load(paths.free_energy, i)
        store(logs, i, load(paths.log_prior, i) - energy)
        top = maximum(top, load(logs, i))
    highest = largest(top)
    for i in range(batches):
        store(shares, i, exp(load(logs, i) - highest))
        mass += load(shares, i)
    scale = 1.0 / total(mass)
    for i in range(batches):
        store(shares, i, load(shares, i) * scale)
        cost += load(shares, i) * load(paths.cost, i)
    return float(total(cost))


@inline
def weigh_policies(paths: Paths, belief: Belief, precision: float) -> float:
    """Fill the posterior, and return how far F has raised the mean of G: (pi - pi_0) . G."""
    before = _weigh(paths, precision, 0.0, paths.expected)
    return _weigh(paths, precision, 1.0, paths.posterior[belief.evidence.row]) - before


@kernel
def average_beliefs(paths: Paths, belief: Belief) -> None:
    """The Bayesian model average over policies, which ends a step's inference."""
    for time in range(paths.last + 1):
        average = paths.average[time]
        fill(average, 0.0)
        for policy in range(len(paths.live)):
            share, held = paths.posterior[belief.evidence.row, policy], paths.beliefs[policy, time]
            if share > 0.0:
                for place in range(len(average)):
                    average[place] += share * held[place]
        average[len(average) - 1] = 1.0
    paths.inferred, belief.free_energy = (
        belief.evidence.row,
        dot(paths.posterior[belief.evidence.row], paths.free_energy),
    )


@part
def _summarise(paths: Paths, belief: Belief) -> None:
    row = belief.evidence.row
    copy(belief.marginals, paths.average[row] if paths.inferred == row else belief.history[row])
