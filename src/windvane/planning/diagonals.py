"""Backward recursion with eight neighbouring states in the lanes.

Transitions are stored by diagonals. A strip holds, for one action and one block of eight states,
the chances of moving by one offset in the states' numbering. Its next states are then neighbours
too, so one load fetches their values. Grids and chains need few strips, and dense tables fill them.
"""

import numpy as np

from windvane._jit import Floats, Floats2, Indices, Struct, as_indices, inline, offsets
from windvane._jit.lanes import WIDTH, aligned_zeros, load, load_from, log, maximum, splat, store
from windvane.core import Tables
from windvane.inference.exact.joint import Joint

_LEAST_FILL = 0.2  # of the lanes. Below that, going through the transitions one by one is as quick.
_MOST_TRANSITIONS = 2_000_000  # which keeps the strips under 100 MB


class Diagonals(Struct):
    """A row is `block * actions + action`. Without rows, it is not in use."""

    first_strip: Indices  # [row + 1]
    source: Indices  # [strip]: where its next states start among the `values`
    chances: Floats  # [strip * lane]
    place: Indices  # [transition]: among the chances
    move_place: Indices  # [move]: among the gains
    gains: Floats  # [row * lane]
    barred: Floats  # [row * lane]: minus infinity for an action that is not available, else 0
    seen: bool  # whether each state always gives its own outcome, so that I(s'; o) = H(s')
    arriving: Floats  # [block * lane]: the cost of being in a state
    values: Floats2  # [2, state], with a block of zeros at each end


def build_diagonals(joint: Joint, tables: Tables) -> Diagonals:
    """Room for a joint model's transitions, if they would fill enough of the lanes."""
    if len(joint.next_state) > _MOST_TRANSITIONS:
        return Diagonals()
    blocks = -(-joint.states // WIDTH)
    state, action = np.divmod(np.arange(joint.states * joint.actions), joint.actions)
    move_place = (state // WIDTH * joint.actions + action) * WIDTH + state % WIDTH
    row, lane = np.divmod(move_place.repeat(np.diff(joint.transition_start)), WIDTH)
    length, rows = (blocks + 2) * WIDTH, blocks * joint.actions
    strips, strip = np.unique(row * length + joint.next_state - lane + WIDTH, return_inverse=True)
    if len(row) < _LEAST_FILL * WIDTH * len(strips):
        return Diagonals()
    barred = aligned_zeros(rows * WIDTH)
    if len(tables.allows):
        barred[move_place] = np.where(tables.allows[joint.allow_column].ravel() > 0, 0.0, -np.inf)
    return Diagonals(
        first_strip=offsets(np.bincount(strips // length, minlength=rows)),
        source=as_indices(strips % length),
        chances=aligned_zeros(len(strips) * WIDTH),
        place=as_indices(strip * WIDTH + lane),
        move_place=as_indices(move_place),
        gains=aligned_zeros(rows * WIDTH),
        barred=barred,
        seen=len(joint.outcome) == joint.states == joint.outcomes,
        arriving=aligned_zeros(blocks * WIDTH),
        values=aligned_zeros(2, length),
    )


@inline
def refill(diagonals: Diagonals, joint: Joint) -> None:
    """Copy in the transitions. Effects that lead to one state add up."""
    chances = diagonals.chances
    for strip in range(len(diagonals.source)):
        store(chances, strip, splat(0.0))
    for i in range(len(diagonals.place)):
        chances[diagonals.place[i]] += joint.transition[i]


@inline
def add_entropies(diagonals: Diagonals, weight: float, gain: Floats) -> None:
    """gain[move] += weight H(s' | move)."""
    for row in range(len(diagonals.first_strip) - 1):
        entropy = splat(0.0)
        for strip in range(diagonals.first_strip[row], diagonals.first_strip[row + 1]):
            chance = load(diagonals.chances, strip)
            entropy -= chance * log(chance)
        store(diagonals.gains, row, entropy)
    for move in range(len(gain)):
        gain[move] += weight * diagonals.gains[diagonals.move_place[move]]


@inline
def take_gains(diagonals: Diagonals, gain: Floats) -> None:
    """Copy in what each move gains."""
    for move in range(len(gain)):
        place = diagonals.move_place[move]
        diagonals.gains[place] = gain[move] + diagonals.barred[place]


@inline
def sweep(diagonals: Diagonals, actions: int, discount: float, later: Floats, now: Floats) -> None:
    """now(s) = arriving(s) + discount min_u [sum_s' B(s' | s, u) later(s') - gain(s, u)].

    Both are rows of `values`.
    """
    first_strip, source, chances = diagonals.first_strip, diagonals.source, diagonals.chances
    for block in range(len(diagonals.arriving) // WIDTH):
        best = splat(-np.inf)
        for row in range(block * actions, (block + 1) * actions):
            worth = load(diagonals.gains, row)
            for strip in range(first_strip[row], first_strip[row + 1]):
                worth -= load(chances, strip) * load_from(later, source[strip])
            best = maximum(best, worth)
        store(now, block + 1, load(diagonals.arriving, block) - discount * best)
