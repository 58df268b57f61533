"""Backward recursion with eight neighbouring states in the lanes.

Transitions are stored by diagonals. A strip holds, for a band of four actions and a block of eight
states, the chances of moving by one offset in the states' numbering. Its next states are then
neighbours too, so one load fetches their values. Grids and chains need few strips, and dense tables
fill them.
"""

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Ints, Struct, as_indices, inline, offsets
from windvane._jit.lanes import (
    WIDTH,
    aligned_zeros,
    any_positive,
    load,
    load_from,
    log,
    maximum,
    splat,
    store,
)
from windvane.core import Tables
from windvane.inference.bands import BAND
from windvane.inference.exact.joint import Joint

_LEAST_FILL = 0.06  # of the lanes. Below it, going through the transitions one by one is as quick.
_MOST_TRANSITIONS = 2_000_000
_MOST_STRIPS = 400_000  # which take 100 MB


class Diagonals(Struct):
    """A block's bands follow each other. A row is one action of a band. Unused, it is empty."""

    bands: int  # in a block
    first_strip: Indices  # [band + 1]
    source: Ints  # [strip]: its first next state, which may lie up to a block outside the states
    chances: Floats  # [(strip * BAND + action) * lane]
    place: Indices  # [transition]: among the chances
    move_place: Indices  # [move]: among the gains
    gains: Floats  # [row * lane]: minus infinity for the actions that pad a band
    entropies: Floats  # [row * lane]
    barred: Floats  # [move]: minus infinity for an action that is not available, else 0
    seen: bool  # whether each state always gives its own outcome, so that I(s'; o) = H(s')
    arriving: Floats  # [block * lane]: the cost of being in a state


def build_diagonals(joint: Joint, tables: Tables) -> Diagonals:
    """Room for a joint model's transitions, if they would fill enough of the lanes."""
    if len(joint.next_state) > _MOST_TRANSITIONS:
        return Diagonals()
    blocks, bands = -(-joint.states // WIDTH), -(-joint.actions // BAND)
    state, action = np.divmod(np.arange(joint.states * joint.actions), joint.actions)
    move_place = (state // WIDTH * bands * BAND + action) * WIDTH + state % WIDTH
    band, within = np.divmod(move_place.repeat(np.diff(joint.transition_start)), BAND * WIDTH)
    source, length = joint.next_state - within % WIDTH, joint.states + WIDTH
    strips, strip = np.unique(band * length + source + WIDTH, return_inverse=True)
    if len(strips) > min(_MOST_STRIPS, len(band) / (_LEAST_FILL * BAND * WIDTH)):
        return Diagonals()
    gains = aligned_zeros(blocks, bands * BAND, WIDTH)
    gains[:, joint.actions :] = -np.inf
    allowed = tables.allows[joint.allow_column].ravel() if len(tables.allows) else action >= 0
    return Diagonals(
        bands=bands,
        first_strip=offsets(np.bincount(strips // length, minlength=blocks * bands)),
        source=strips % length - WIDTH,
        chances=aligned_zeros(len(strips) * BAND * WIDTH),
        place=as_indices(strip * BAND * WIDTH + within),
        move_place=as_indices(move_place),
        gains=gains.ravel(),
        entropies=aligned_zeros(gains.size),
        barred=np.where(allowed, 0.0, -np.inf),
        seen=len(joint.outcome) == joint.states == joint.outcomes,
        arriving=aligned_zeros(blocks * WIDTH),
    )


def room_for_values(horizon: int, states: int) -> Floats2:
    """`[moves to follow, state]`, with the block of zeros that `sweep` needs around each row."""
    length = states + -states % WIDTH + WIDTH
    return aligned_zeros(WIDTH + horizon * length)[WIDTH:].reshape(horizon, length)


@inline
def refill(diagonals: Diagonals, joint: Joint) -> None:
    """Copy in the transitions. Effects that lead to one state add up."""
    chances = diagonals.chances
    for row in range(len(chances) // WIDTH):
        store(chances, row, splat(0.0))
    for i in range(len(diagonals.place)):
        chances[diagonals.place[i]] += joint.transition[i]


@inline
def add_entropies(diagonals: Diagonals, weight: float, gain: Floats) -> None:
    """gain[move] += weight H(s' | move)."""
    for row in range(len(diagonals.gains) // WIDTH):
        entropy, band = splat(0.0), row // BAND
        for strip in range(diagonals.first_strip[band], diagonals.first_strip[band + 1]):
            chance = load(diagonals.chances, strip * BAND + row % BAND)
            if any_positive(chance):
                entropy -= chance * log(chance)
        store(diagonals.entropies, row, entropy)
    for move in range(len(gain)):
        gain[move] += weight * diagonals.entropies[diagonals.move_place[move]]


@inline
def take_gains(diagonals: Diagonals, gain: Floats) -> None:
    """Copy in what each move gains."""
    for move in range(len(gain)):
        diagonals.gains[diagonals.move_place[move]] = gain[move] + diagonals.barred[move]


@inline
def sweep(diagonals: Diagonals, discount: float, later: Floats, now: Floats) -> None:
    """now(s) = arriving(s) + discount min_u [sum_s' B(s' | s, u) later(s') - gain(s, u)].

    Both are rows of `room_for_values`. A band's four sums share each load, and never wait for
    each other.
    """
    first_strip, chances, gains = diagonals.first_strip, diagonals.chances, diagonals.gains
    for block in range(len(diagonals.arriving) // WIDTH):
        best = splat(-np.inf)
        for band in range(block * diagonals.bands, (block + 1) * diagonals.bands):
            a, b = load(gains, band * BAND), load(gains, band * BAND + 1)
            c, d = load(gains, band * BAND + 2), load(gains, band * BAND + 3)
            for strip in range(first_strip[band], first_strip[band + 1]):
                values, row = load_from(later, diagonals.source[strip]), strip * BAND
                a -= load(chances, row) * values
                b -= load(chances, row + 1) * values
                c -= load(chances, row + 2) * values
                d -= load(chances, row + 3) * values
            best = maximum(maximum(maximum(best, a), b), maximum(c, d))
        store(now, block, load(diagonals.arriving, block) - discount * best)
