"""Which actions an agent may take: those on offer, and those that the model's states allow.

Under a belief, an action is allowed if that is more probable than not. Where no action is, the
likeliest ones are, so that there is always something to do.
"""

from windvane._jit import Floats, in_lockstep, inline, kernel, part
from windvane._maths import fill, peak
from windvane.core.choice import TIE
from windvane.core.state import Decision, StateMap, case_weight


@inline
def keep_likeliest(chances: Floats) -> None:
    """Turn each action's probability of being allowed into 1 or 0."""
    least = min(0.5 + TIE, peak(chances) - TIE)
    for action in range(len(chances)):
        chances[action] = 1.0 if chances[action] >= least else 0.0


@kernel
def weigh_allowed(decision: Decision, belief: Floats, chances: Floats) -> None:
    """Fill each action's probability of being allowed, under a belief in the scheme's form."""
    states, allows = decision.allow_map, decision.tables.allows
    fill(chances, 0.0)
    for case in range(len(states.column)):
        weight = case_weight(states, case, belief)
        for action in range(len(chances) if weight > 0.0 else 0):
            chances[action] += weight * allows[states.column[case], action]


@in_lockstep
@part
def find_available(_: StateMap, decision: Decision) -> None:
    """Fill `available`, for a model whose states bar some actions."""
    evidence, available = decision.evidence, decision.available
    weigh_allowed(decision, decision.belief.history[evidence.row], available)
    for action in range(len(available) if evidence.has_offer else 0):
        available[action] = available[action] if evidence.offer[action] else -1.0
    keep_likeliest(available)
