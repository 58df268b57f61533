"""Transitions laid out to carry messages along time, for a different policy in each lane."""

import numpy as np

from windvane._jit import Floats2, Floats3, Indices, Struct, as_indices, inline
from windvane._jit.lanes import WIDTH, Lanes, aligned_zeros, load, splat
from windvane.core import Builder, Tables
from windvane.core.builder import afford
from windvane.core.tables import B


class Edges(Struct):
    """The pairs of states that some action joins, sorted by the state that gets the message."""

    start: Indices  # [place + 1]: the first edge into a state
    sender: Indices  # [edge]: a place in the marginals
    of_entry: Indices  # [entry of B]: its edge
    weight: Floats2  # [the factor's action, edge]: the scheme's to fill
    lanes: Floats3  # [move, edge, lane]: the weights under each lane's policy


def build_edges(builder: Builder, moves: int, *, backward: bool) -> Edges:
    """Edges from each state to those that can follow it, or the other way if `backward`."""
    starts = builder.packed.marginal_start.astype(np.int64)
    keys = []
    for start, table in zip(starts, builder.model._tables_of("B"), strict=False):
        current, following = start + table.column // table.shape[-1], start + table.row
        receiver, sender = (current, following) if backward else (following, current)
        keys.append(receiver * starts[-1] + sender)
    pairs, of_entry = np.unique(np.concatenate(keys), return_inverse=True)
    actions = max(map(len, builder.model.actions))
    afford(
        8.0 * len(pairs) * (moves * WIDTH + actions),
        f"Passing messages along {moves:,} moves",
        "Give the model fewer `moves`, or use a filter.",
    )
    return Edges(
        start=as_indices(np.searchsorted(pairs // starts[-1], np.arange(starts[-1] + 1))),
        sender=as_indices(pairs % starts[-1]),
        of_entry=as_indices(of_entry),
        weight=np.zeros((actions, len(pairs))),
        lanes=aligned_zeros(moves, len(pairs), WIDTH),
    )


@inline
def edge_of(edges: Edges, tables: Tables, entry: int) -> int:
    """The edge that an entry of B lies on."""
    return int(edges.of_entry[entry - tables.start[tables.first_column[tables.first[B]]]])


@inline
def take_action(edges: Edges, tables: Tables, move: int, lane: int, action: int) -> None:
    """Give one lane the weights of a joint action."""
    for factor in range(len(tables.action_count)):
        weights = edges.weight[tables.joint_actions[action, factor]]
        first, end = tables.marginal_start[factor], tables.marginal_start[factor + 1]
        for edge in range(edges.start[first], edges.start[end]):
            edges.lanes[move, edge, lane] = weights[edge]


@inline
def received(edges: Edges, move: int, beliefs: Floats2, place: int) -> Lanes:
    """The sum, over the edges into a state, of their weights times their senders' beliefs."""
    weights, message = edges.lanes[move], splat(0.0)
    for edge in range(edges.start[place], edges.start[place + 1]):
        message += load(weights, edge) * load(beliefs, edges.sender[edge])
    return message
