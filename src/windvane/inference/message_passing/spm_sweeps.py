"""SPM's marginal message passing: the sweeps over times and factors, for a batch of policies."""

import math

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Floats4, Indices2, Ints, Struct, inline, kernel
from windvane._jit.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_positive,
    load,
    log,
    splat,
    store,
    where_positive,
)
from windvane._maths import fill
from windvane.core import Belief, Builder, Tables
from windvane.core.builder import afford
from windvane.core.outcomes import outcome_likelihood
from windvane.core.tables import B
from windvane.inference.mean_field.marginals import columns_of, places_of
from windvane.inference.message_passing.edges import edge_of, received
from windvane.inference.message_passing.paths import Paths, clear_edges, keep_beliefs, softmax_lanes
from windvane.inference.message_passing.spm_scores import EPSILON, NO_COUNTS, Scores, count_behind
from windvane.model.entries import read_entries
from windvane.model.table import FIXED

SWEEPS = 16
LEAST_GAIN = math.exp(-8)  # an early sweep that gains less has the next ones skipped


class Sweeps(Struct):
    """What the sweeps need besides the paths."""

    tau: float
    places: Indices2  # [state, factor]
    explanations: Ints  # [time]: how many joint states can give its outcomes
    explaining: Indices2  # [time, explanation]: those states
    likelihoods: Floats2  # [time, explanation]: their likelihoods
    fixed_counts: Floats  # [entry of B]: those never learned; negative to use the probability
    unreached: Floats2  # [the factor's action, place]: 1 / states if it never leads there
    unreached_lanes: Floats2  # [move * place, lane]
    log_initial: Floats  # [place]
    trace: Floats4  # [sweep, policy, time, place]: empty unless wanted
    error_trace: Floats4  # likewise, the prediction errors
    errors: Floats3  # [time, place, lane]: those of the present sweep; empty unless wanted


def build_sweeps(builder: Builder, paths: Paths, scores: Scores) -> Sweeps:
    """Make room for the evidence of a whole trial."""
    shape = (builder.rows, len(scores.places))
    afford(12.0 * math.prod(shape), "The evidence of a trial", "Give the model fewer `moves`.")
    fixed_counts = []
    for table in builder.model._tables_of("B"):
        if table.counts and table.counts.effects is None:
            given = read_entries(table.counts.array, table.name).at(table.keys)
            fixed_counts.append(np.where(table.slot == FIXED, given, 0.0))
        else:
            fixed_counts.append(np.full(len(table.row), -1.0))
    places = len(paths.message)
    sweeps = Sweeps(
        places=scores.places,
        explanations=np.zeros(builder.rows, np.int64),
        explaining=np.zeros(shape, np.uint32),
        likelihoods=np.zeros(shape),
        fixed_counts=np.concatenate(fixed_counts),
        unreached=np.zeros((len(paths.forward.weight), places)),
        unreached_lanes=aligned_zeros(len(paths.taken) * places, WIDTH),
        log_initial=np.zeros(places),
        trace=np.zeros((0, 0, 0, 0)),
    )
    kept = sweeps.views("explanations", "explaining", "likelihoods")
    builder.by_row |= {f"inference.{name}": view for name, view in kept.items()}
    return sweeps


@kernel
def prepare_transitions(sweeps: Sweeps, paths: Paths, tables: Tables) -> None:
    """Forward, the probabilities. Backward, the counts transposed and only then normalised."""
    forward, backward = paths.forward, paths.backward
    clear_edges(paths)
    first_of_B = tables.start[tables.first_column[tables.first[B]]]
    for factor in range(len(tables.action_count)):
        table, places = tables.first[B] + factor, places_of(tables, factor)
        for column in columns_of(tables, table):
            action = (column - tables.first_column[table]) % tables.action_count[factor]
            for entry in range(tables.start[column], tables.start[column + 1]):
                fixed = sweeps.fixed_counts[entry - first_of_B]
                count = fixed + count_behind(tables, table, entry)
                count = tables.value[entry] if fixed < 0.0 else count
                forward.weight[action, edge_of(forward, tables, entry)] += tables.value[entry]
                if count > NO_COUNTS:
                    backward.weight[action, edge_of(backward, tables, entry)] += count
        edges = range(backward.start[places.start], backward.start[places.stop])
        for action in range(tables.action_count[factor]):
            weights, mass = backward.weight[action], sweeps.unreached[action]
            fill(mass[places.start : places.stop], 0.0)
            for edge in edges:
                mass[backward.sender[edge]] += weights[edge]
            for edge in edges:
                if weights[edge] > 0.0:
                    weights[edge] /= mass[backward.sender[edge]]
            for place in places:
                mass[place] = 0.0 if mass[place] > 0.0 else 1.0 / len(places)


@kernel
def take_evidence(sweeps: Sweeps, scores: Scores, belief: Belief) -> None:
    """Keep the likelihood of the present outcomes, and the prior over the first states."""
    found = 0
    for state in range(len(scores.columns)):
        chance = 1.0
        for modality in range(belief.evidence.outcomes.shape[1]):
            column = scores.columns[state, modality]
            chance *= outcome_likelihood(belief.tables, belief.evidence, modality, column, 0.0)
        if chance > 0.0:
            (
                sweeps.explaining[belief.evidence.row, found],
                sweeps.likelihoods[belief.evidence.row, found],
            ) = state, chance
            found += 1
    sweeps.explanations[belief.evidence.row] = found
    for place in range(len(belief.evidence.prior)):
        sweeps.log_initial[place] = math.log(belief.evidence.prior[place] + EPSILON)


@inline
def _gather_evidence(sweeps: Sweeps, time: int, factor: int, paths: Paths) -> None:
    """Add the likelihood, averaged over the other factors, to the factor's message."""
    beliefs, message = paths.lanes[time], paths.message
    for i in range(sweeps.explanations[time]):
        places, weight = (
            sweeps.places[sweeps.explaining[time, i]],
            splat(sweeps.likelihoods[time, i]),
        )
        for other in range(len(places)):
            if other != factor:
                weight *= load(beliefs, places[other])
        store(message, places[factor], load(message, places[factor]) + weight)


@inline
def _visit(
    sweeps: Sweeps, paths: Paths, belief: Belief, time: int, factor: int, active: Lanes
) -> Lanes:
    """Update one belief in the active lanes, and return its share of SPM's score, which is -F."""
    beliefs, message, places = paths.lanes[time], paths.message, places_of(belief.tables, factor)
    seen = time <= belief.evidence.row
    looks_ahead = time < (belief.evidence.row if paths.replan else paths.last)
    overcount = 1.0 - 1.0 / sweeps.places.shape[1] if 0 < time < paths.last else 0.0
    if seen:
        for place in places:
            store(message, place, splat(0.0))
        _gather_evidence(sweeps, time, factor, paths)
    evenly, score, rate = splat(EPSILON), splat(0.0), 1.0 / sweeps.tau
    if looks_ahead:
        for place in places:
            unreached = load(sweeps.unreached_lanes, time * len(message) + place)
            evenly += unreached * load(paths.lanes[time + 1], place)
    for place in places:
        chance = load(beliefs, place)
        held = log(chance + EPSILON)
        sensed = log(load(message, place) + EPSILON) if seen else splat(0.0)
        if time == 0:
            error = sweeps.log_initial[place] + sensed - held
        else:
            before = received(paths.forward, time - 1, paths.lanes[time - 1], place)
            error = log(before + EPSILON) + sensed - held
        if looks_ahead:
            after = received(paths.backward, time, paths.lanes[time + 1], place)
            error += log(after + evenly) + sensed - held
        score += chance * (0.5 * error - overcount * sensed)
        store(message, place, held + rate * error)
        if len(sweeps.errors):
            store(sweeps.errors[time], place, error)
    softmax_lanes(message, places.start, places.stop)
    for place in places:
        store(beliefs, place, where_positive(active, load(message, place), load(beliefs, place)))
    return score


@inline
def _mark_unreached(sweeps: Sweeps, paths: Paths, tables: Tables) -> None:
    for move in range(paths.last):
        lanes = sweeps.unreached_lanes[move * len(paths.message) :]
        for lane in range(WIDTH):
            for factor in range(len(tables.action_count)):
                action = tables.joint_actions[paths.taken[move, lane], factor]
                for place in places_of(tables, factor):
                    lanes[place, lane] = sweeps.unreached[action, place]


@kernel
def _keep_errors(sweeps: Sweeps, paths: Paths, sweep: int) -> None:
    """Copy the batch's errors into their trace. `message[0]` says which lanes were updated."""
    for lane in range(WIDTH):
        for time in range(paths.last + 1):
            kept = sweeps.error_trace[sweep, paths.batch[lane], time]
            for place in range(len(kept)):
                kept[place] = paths.message[0, lane] * sweeps.errors[time, place, lane]


@kernel
def sweep_batch(sweeps: Sweeps, paths: Paths, belief: Belief) -> None:
    """Run the sweeps, and keep the score of the last as F."""
    _mark_unreached(sweeps, paths, belief.tables)
    active, score = splat(1.0), splat(0.0)
    for sweep in range(SWEEPS):
        previous, score = score, splat(0.0)
        if any_positive(active):
            for time in range(paths.last + 1):
                for factor in range(sweeps.places.shape[1]):
                    score += _visit(sweeps, paths, belief, time, factor, active)
        if len(sweeps.trace):
            keep_beliefs(paths, sweeps.trace[sweep])
            store(paths.message, 0, active)
            _keep_errors(sweeps, paths, sweep)
        if sweep in (1, 2):  # SPM's early stop, which can skip sweeps 2 and 3 and no others
            active = where_positive(score - previous - LEAST_GAIN, active, splat(0.0))
        else:
            active = splat(1.0)
    store(paths.message, 0, score)
    for lane in range(WIDTH):
        paths.free_energy[paths.batch[lane]] = -paths.message[0, lane]
