"""What passes between two levels: a prediction down, and a likelihood up.

With S the upper states that the links depend on, s the linked first states below, and s_g the part
of s that the upper modality g sets through the matrices K,

    P(s | S) = prod_g R_g(s_g | S),     R_g(s_g | S) = sum_o K(s_g | o) A_g(o | S)
    down:  p(s) = sum_S predicted(S) P(s | S)
    up:    L(S) = sum_s P(s | S) lambda(s),     lambda(s) = posterior(s) / p(s)

Every scheme gets a marginal per factor, and a soft outcome per modality. An exact level also gets
the `coupling` that those leave out, which makes its beliefs those of the one model that both form.
"""

import math

import numpy as np

from windvane._jit import (
    Floats,
    Floats2,
    Indices,
    Indices2,
    Read,
    Struct,
    as_indices,
    inline,
    kernel,
)
from windvane._maths import dot, fill, normalise
from windvane.core import Builder
from windvane.core.builder import afford
from windvane.core.outcomes import LIKELIHOOD
from windvane.core.state import StateMap, read_states
from windvane.core.tables import Tables
from windvane.engine.levels.links import ACTION, Link, Wiring
from windvane.engine.step import Core


class Source(Struct):
    """An upper modality, or the upper action, and the lower states that it sets."""

    modality: int
    columns: Indices  # [S]: of its A
    predicted: Floats  # [outcome]
    sets: Floats2  # [outcome, s_g]: K; no rows if it sets no state
    part: Indices  # [s]: s_g
    reach: Floats2  # [S, s_g]: R
    prior: Floats  # [s_g]
    likelihood: Floats  # [s_g]: lambda, averaged over the other parts


class Downlink(Struct):
    """Every row of the target becomes `matrix @ predicted`."""

    predicted: Floats
    matrix: Floats2
    target: Floats2


class Messages(Struct):
    """The links of one join."""

    sources: list[Source]
    informing: list[Source]  # those that set states
    downlinks: list[Downlink]
    sets_tables: bool  # C or E
    upper_map: Read[StateMap]
    lower_map: Read[StateMap]
    places: Indices2  # [s, linked factor]: among the lower marginals
    upper_states: Floats  # [S]: predicted, and later L
    prior: Floats  # [s]: as the lower level took it
    likelihood: Floats  # [s]


def build_messages(wiring: Wiring, upper: Builder, lower: Builder, name: str) -> Messages:
    """Make room, and let exact levels take the coupling of several links."""
    model, informing = upper.model, wiring.informing
    modalities = sorted({link.source for link in wiring.links})
    parents = sorted({f for g in modalities if g != ACTION for f in model.A_dependencies[g]})
    factors = [link.target for link in informing]
    above = _joint_states(upper, parents)
    below = _joint_states(lower, factors)
    afford(8.0 * above.shape[1] * below.shape[1], "The links' joint states", "Link fewer factors.")
    sources = {}
    for g in modalities:
        informed = [i for i, link in enumerate(informing) if link.source == g]
        outcomes = len(model._joint_actions) if g == ACTION else len(model.modalities[g])
        sources[g] = source = Source(modality=g, predicted=np.zeros(outcomes))
        if g != ACTION:
            states = {f: above[parents.index(f)] for f in model.A_dependencies[g]}
            source.columns = as_indices(upper.packed.first_column[g] + _ravel(upper, states, above))
        if informed:
            sets = np.ones((outcomes, 1))
            for i in informed:
                sets = (sets[:, :, None] * informing[i].matrix.T[:, None]).reshape(outcomes, -1)
            source.sets, source.reach = (
                np.ascontiguousarray(sets),
                np.zeros((above.shape[1], sets.shape[1])),
            )
            source.part = as_indices(_ravel(lower, {factors[i]: below[i] for i in informed}, below))
            source.prior, source.likelihood = np.zeros((2, sets.shape[1]))
    messages = Messages(
        sources=list(sources.values()),
        informing=[sources[g] for g in sorted({link.source for link in informing})],
        downlinks=[
            Downlink(
                predicted=sources[k.source].predicted, matrix=k.matrix, target=_target(k, lower)
            )
            for k in wiring.links
        ],
        sets_tables=any(link.kind != "D" for link in wiring.links),
        upper_map=upper.state_map(parents),
        lower_map=lower.state_map(factors),
        places=as_indices(below.T + lower.packed.marginal_start[factors]),
        upper_states=np.zeros(above.shape[1]),
        prior=np.zeros(below.shape[1]),
        likelihood=np.zeros(below.shape[1]),
    )
    lower.belief.wants_first_marginals |= bool(informing)
    if informing and not lower.factorised:
        lower.belief.first = np.zeros(lower.belief.history.shape[1])
    if len(informing) > 1 and not lower.factorised:
        lower.evidence.prior_coupling = lower.passing["trial.coupling"] = np.ones_like(
            lower.belief.first
        )
    if len(messages.informing) > 1 and not upper.factorised:
        upper.evidence.coupling = np.ones(upper.belief.history.shape[1])
    lower.passing[f"{name}.prior"] = messages.prior
    lower.passing |= {f"{name}.{k.kind}.{k.target}": _target(k, lower) for k in wiring.links}
    return messages


def _joint_states(builder: Builder, factors: list[int]) -> Indices2:
    """`[factor, joint state]`."""
    sizes = [len(builder.model.factors[f]) for f in factors]
    afford(8.0 * len(sizes) * math.prod(sizes), "The links' joint states", "Link fewer factors.")
    return as_indices(np.indices(sizes).reshape(len(sizes), math.prod(sizes)))


def _ravel(builder: Builder, states: dict[int, Indices], among: Indices2) -> Indices:
    joint = np.zeros(among.shape[1], np.uint32)
    for f, state_of in states.items():
        joint = joint * len(builder.model.factors[f]) + state_of
    return joint


def _target(link: Link, lower: Builder) -> Floats2:
    packed = lower.packed
    if link.kind == "D":
        first, end = packed.marginal_start[link.target : link.target + 2]
        return lower.evidence.prior[None, first:end]
    table = lower.model._first(link.kind) + link.target
    first, end = packed.start[packed.first_column[table : table + 2]]
    return packed.value[first:end].reshape(-1, len(link.matrix))


@kernel
def _find_reach(source: Source, tables: Tables) -> None:
    for state in range(len(source.reach)):
        reach, column = source.reach[state], source.columns[state]
        fill(reach, 0.0)
        for entry in range(tables.start[column], tables.start[column + 1]):
            for part in range(len(reach)):
                reach[part] += tables.value[entry] * source.sets[tables.row[entry], part]


@inline
def _chance(messages: Messages, above: int, below: int) -> float:
    """P(s | S)."""
    chance = 1.0
    for g in range(len(messages.informing)):
        source = messages.informing[g]
        chance *= source.reach[above, source.part[below]]
    return chance


@inline
def _independent(messages: Messages, marginals: Floats, below: int) -> float:
    chance = 1.0
    for place in messages.places[below]:
        chance *= marginals[place]
    return chance


@kernel
def send_down(messages: Messages, upper: Core, lower: Core) -> None:
    """Set the lower level's tables. The upper level's present row must hold its prediction."""
    above, below, tables = upper.evidence, lower.evidence, upper.tables
    states = messages.upper_states
    read_states(messages.upper_map, upper.belief.history[above.row], states)
    for i in range(len(messages.sources)):
        source = messages.sources[i]
        fill(source.predicted, 0.0)
        if source.modality == ACTION:
            source.predicted[above.actions[above.row - 1]] = 1.0
        predicted, rows, values = source.predicted, tables.row, tables.value
        for state in range(len(source.columns)):
            column, chance = source.columns[state], states[state]
            for entry in range(tables.start[column], tables.start[column + 1]):
                predicted[rows[entry]] += chance * values[entry]
    for i in range(len(messages.downlinks)):
        link = messages.downlinks[i]
        for row in range(len(link.matrix)):
            value = dot(link.matrix[row], link.predicted)
            for time in range(len(link.target)):
                link.target[time, row] = value
    for state in range(len(messages.prior)):
        messages.prior[state] = _independent(messages, below.prior, state)
    if len(below.prior_coupling):
        _couple_prior(messages, tables, lower.evidence.prior_coupling)


@inline
def _couple_prior(messages: Messages, tables: Tables, coupling: Floats) -> None:
    joint, lower_map = messages.likelihood, messages.lower_map
    for g in range(len(messages.informing)):
        _find_reach(messages.informing[g], tables)
    for below in range(len(joint)):
        joint[below] = 0.0
        for above in range(len(messages.upper_states)):
            joint[below] += messages.upper_states[above] * _chance(messages, above, below)
    for state in range(len(coupling)):
        below = lower_map.column[state]
        coupling[state] = joint[below] / messages.prior[below] if joint[below] > 0.0 else 0.0
    for below in range(len(joint)):
        messages.prior[below] = joint[below]


@kernel
def send_up(messages: Messages, upper: Core, lower: Core) -> None:
    """Show the upper level what the lower trial says so far. That must have been smoothed."""
    belief, shown, likelihood = lower.belief, upper.evidence, messages.likelihood
    read_states(
        messages.lower_map,
        belief.first if len(belief.first) else belief.first_marginals,
        likelihood,
    )
    for g in range(len(messages.informing)):
        fill(messages.informing[g].prior, 0.0)
    for below in range(len(likelihood)):
        prior = messages.prior[below]
        likelihood[below] = likelihood[below] / prior if prior > 0.0 else 0.0
        for g in range(len(messages.informing)):
            messages.informing[g].prior[messages.informing[g].part[below]] += prior
    if normalise(likelihood) == 0.0:  # it saw what was ruled out from above, which says nothing
        return
    for g in range(len(messages.informing)):
        source = messages.informing[g]
        _average_over_others(messages, g)
        weights = shown.shown_weights[upper.tables.outcome_start[source.modality] :][
            : len(source.sets)
        ]
        for outcome in range(len(weights)):
            weights[outcome] = dot(source.sets[outcome], source.likelihood)
        scale = normalise(weights)
        for part in range(len(source.likelihood)):
            source.likelihood[part] /= scale
        shown.shown[source.modality] = LIKELIHOOD
    if len(shown.coupling):
        _couple_likelihood(messages, upper.tables, shown.coupling)


@inline
def _average_over_others(messages: Messages, skipped: int) -> None:
    source = messages.informing[skipped]
    fill(source.likelihood, 0.0)
    for below in range(len(messages.likelihood)):
        weight = messages.likelihood[below]
        for g in range(len(messages.informing)):
            other = messages.informing[g]
            weight *= other.prior[other.part[below]] if g != skipped else 1.0
        source.likelihood[source.part[below]] += weight


@inline
def _couple_likelihood(messages: Messages, tables: Tables, coupling: Floats) -> None:
    ratio = messages.upper_states
    for g in range(len(messages.informing)):
        _find_reach(messages.informing[g], tables)
    for above in range(len(ratio)):
        joint, apart = 0.0, 1.0
        for below in range(len(messages.likelihood)):
            joint += _chance(messages, above, below) * messages.likelihood[below]
        for g in range(len(messages.informing)):
            apart *= dot(messages.informing[g].reach[above], messages.informing[g].likelihood)
        ratio[above] = joint / apart if apart > 0.0 else 0.0
    for state in range(len(coupling)):
        coupling[state] = ratio[messages.upper_map.column[state]]
