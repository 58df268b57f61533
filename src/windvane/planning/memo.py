"""The costs of the policies from the last few beliefs, for as long as A, B and C stay as they are.

Beliefs recur whenever a move goes nowhere, and in every trial of an agent that learns only habits
or priors, or nothing. Only a belief that is the same to the last bit counts.
"""

import numpy as np

from windvane._jit import Floats, Floats2, Ints, Read, Struct, inline, part
from windvane._jit.lanes import aligned_zeros
from windvane._maths import copy
from windvane.core import Builder, Decision, Tables
from windvane.core.tables import A, B, C

_MOST_PLANS, _MOST_FLOATS = 16, 2**13


class Memo(Struct):
    """Plans take turns in its rows."""

    beliefs: Floats2  # [row, belief]
    occasions: Ints  # [row]: stands for the depth and, if preferences depend on it, the time
    costs: Floats2  # [row, option]
    kept: int  # since it was last emptied
    timeless: bool


def build_memo(builder: Builder) -> Memo:
    """A memo for as many options as the decision holds."""
    size, options = builder.belief.history.shape[1], len(builder.decision.cost)
    rows = min(max(_MOST_FLOATS // (size + options), 1), _MOST_PLANS)
    memo = Memo(
        beliefs=np.zeros((rows, size)),
        occasions=np.zeros(rows, np.int64),
        costs=aligned_zeros(rows, options),
        timeless=all(table.columns == 1 for table in builder.model._tables_of("C")),
    )
    builder.on_change.append(_empty.bind(memo))
    return memo


@part
def _empty(memo: Memo, tables: Read[Tables]) -> None:
    if tables.changed & (1 << A | 1 << B | 1 << C):
        memo.kept = 0


@inline
def _same(left: Floats, right: Floats) -> bool:
    for i in range(len(left)):  # noqa: SIM110 (generators do not compile)
        if left[i] != right[i]:
            return False
    return True


@inline
def look_up(memo: Memo, decision: Decision, depth: int, usable: bool) -> tuple[bool, Floats]:
    """Whether the present plan's costs are known; and they, or where the caller must put them."""
    if not usable:
        return False, decision.cost
    belief, rows = decision.belief.history[decision.evidence.row], len(memo.costs)
    occasion = depth if memo.timeless else depth + (decision.evidence.step << 32)
    for row in range(min(memo.kept, rows)):
        if memo.occasions[row] == occasion and _same(memo.beliefs[row], belief):
            return True, memo.costs[row]
    row = memo.kept % rows
    memo.kept, memo.occasions[row] = memo.kept + 1, occasion
    copy(memo.beliefs[row], belief)
    return False, memo.costs[row]
