"""The forward-backward algorithm, over the states that are not too improbable to matter."""

import math
from typing import NamedTuple

import numpy as np

from windvane._jit import Floats, Floats2, Floats3, Ints, Ints2, Struct, entry, inline, kernel
from windvane._jit.lanes import WIDTH, aligned_zeros, any_positive, load, splat, store
from windvane._jit.lanes import total as lane_total
from windvane.structure.sequences import START, Sequences

BEAM = 1e-4  # a state that is less probable than this, given the past, is dropped
_ROOM = 2**21  # for beliefs, and eight more a step: past that, hindsight works a stretch at a time


class Expectation(NamedTuple):
    """Expected counts under some tables."""

    moves: Floats3  # [action, state, next state]
    first: Floats  # [state]
    symbols: Floats2  # [symbol, state]
    last: Floats  # [state]: the belief at the very last step
    log_likelihood: float


class _Pass(Struct):
    """States are padded to whole rows of lanes. The last row of `move` is for first steps."""

    shown: Ints
    actions: Ints
    states: int
    move: Floats2  # [action * states + state, next state]
    emit: Floats2  # [symbol, state]
    span: Ints2  # [symbol, (first, end)]: the rows of lanes in which it can be shown
    flow: Floats2  # as `move`: the expected counts, over `move`
    seen: Floats2  # as `emit`: the expected counts
    start: Ints  # [step + 1]: where its belief lies in the next two
    live: Ints
    belief: Floats
    scale: Floats  # [step]: P(symbol | the past)
    joint: Floats  # [state], and the next two: scratch
    later: Floats
    ratio: Floats


class Smoother:
    """Finds expected counts in some sequences, again and again."""

    def __init__(self, sequences: Sequences) -> None:
        steps = len(sequences.shown)
        self.sequences = sequences
        self._pass = _Pass(
            shown=sequences.shown,
            actions=sequences.actions,
            start=np.zeros(steps + 1, np.int64),
            live=np.empty(_ROOM + 8 * steps, np.int64),
            belief=np.empty(_ROOM + 8 * steps),
            scale=np.zeros(steps),
        )

    def expect(self, move: Floats3, first: Floats, emit: Floats2) -> Expectation:
        """The tables are shaped like the counts, and need not sum to 1. Only `emit` may hold 0.

        It is soonest if the states that can show a symbol lie together.
        """
        work, states = self._pass, len(first)
        if work.states != states:
            width = states + -states % WIDTH
            work.states = states
            work.move, work.flow = aligned_zeros(2, len(move) * states + 1, width)
            work.emit, work.seen = aligned_zeros(2, len(emit), width)
            work.joint, work.later, work.ratio = aligned_zeros(3, width)
        work.move[:-1, :states], work.move[-1, :states] = move.reshape(-1, states), first
        work.emit[:, :states], work.flow[...], work.seen[...] = emit, 0.0, 0.0
        possible = emit > 0
        ends = possible.argmax(axis=1), states + WIDTH - 1 - possible[:, ::-1].argmax(axis=1)
        work.span = np.column_stack(ends) // WIDTH
        log_likelihood = _smooth(work)
        counts = work.flow[:, :states] * work.move[:, :states]
        kept = slice(work.start[-2], work.start[-1])
        return Expectation(
            counts[:-1].reshape(move.shape),
            counts[-1],
            work.seen[:, :states].copy(),
            np.bincount(work.live[kept], work.belief[kept], states).astype(float),
            log_likelihood,
        )


@inline
def _forward(work: _Pass, step: int) -> float:
    """Append this step's belief, and return the probability of its symbol."""
    symbol, action, end = work.shown[step], work.actions[step], work.start[step]
    live, belief, joint, move, emit = work.live, work.belief, work.joint, work.move, work.emit
    rows, sums = range(work.span[symbol, 0], work.span[symbol, 1]), splat(0.0)
    for row in rows:
        if action == START:
            lanes = load(move[len(move) - 1], row)
        else:
            lanes = splat(0.0)
            for i in range(work.start[step - 1], end):
                lanes += belief[i] * load(move[action * work.states + live[i]], row)
        lanes *= load(emit[symbol], row)
        store(joint, row, lanes)
        sums += lanes
    mass = lane_total(sums)
    least, inverse = BEAM * mass, 1.0 / mass
    for row in rows:
        if any_positive(load(joint, row) - least):
            for state in range(row * WIDTH, (row + 1) * WIDTH):
                live[end], belief[end] = state, joint[state] * inverse
                end += joint[state] > least
    work.start[step + 1], work.scale[step] = end, inverse
    return float(mass)


@kernel
def _backward(work: _Pass, first: int, end: int) -> None:
    """Add the expected counts of some steps. `later` is P(what follows | state), rescaled."""
    live, belief, move, flow = work.live, work.belief, work.move, work.flow
    later, ratio = work.later, work.ratio
    for back in range(end - first):
        step = end - 1 - back
        symbol, action = work.shown[step], work.actions[step]
        here = range(work.start[step], work.start[step + 1])
        fresh = back == 0 or work.actions[step + 1] == START
        for i in here:
            state = live[i]
            weight = 1.0 if fresh else later[state]
            work.seen[symbol, state] += belief[i] * weight
            ratio[state] = weight * work.emit[symbol, state] * work.scale[step]
        rows = range(live[here.start] // WIDTH, live[here.stop - 1] // WIDTH + 1)
        if action == START:
            for i in here:
                flow[len(flow) - 1, live[i]] += ratio[live[i]]
        elif here.stop - here.start <= rows.stop - rows.start:
            for i in range(work.start[step - 1], here.start):
                column, weight = action * work.states + live[i], 0.0
                for j in here:
                    flow[column, live[j]] += belief[i] * ratio[live[j]]
                    weight += move[column, live[j]] * ratio[live[j]]
                later[live[i]] = weight
        else:
            for i in range(work.start[step - 1], here.start):
                column, sums = action * work.states + live[i], splat(0.0)
                for row in rows:
                    lanes = load(ratio, row)
                    store(flow[column], row, load(flow[column], row) + belief[i] * lanes)
                    sums += load(move[column], row) * lanes
                later[live[i]] = lane_total(sums)
        for i in here:
            ratio[live[i]] = 0.0


@entry
def _smooth(work: _Pass) -> float:
    first, logs, product = 0, 0.0, 1.0
    work.start[0] = 0
    for step in range(len(work.shown)):
        if work.start[step] + len(work.joint) >= len(work.live):
            _backward(work, first, step)
            before, size = work.start[step - 1], work.start[step] - work.start[step - 1]
            for i in range(size):
                work.live[i], work.belief[i] = work.live[before + i], work.belief[before + i]
            first, work.start[step - 1], work.start[step] = step, 0, size
        product *= _forward(work, step)
        if product < 1e-30:  # a logarithm at each step would cost as much as the rest
            logs, product = logs + math.log(product), 1.0
    _backward(work, first, len(work.shown))
    return logs + math.log(product)
