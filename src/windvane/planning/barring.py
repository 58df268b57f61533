"""Ruling out the policies that count on a move which the states they expect would not allow."""

import math

import numpy as np

from windvane._jit import Floats, Read, Struct, part
from windvane._jit.lanes import WIDTH
from windvane.core import UTILITY, Builder, Decision
from windvane.core.availability import keep_likeliest, weigh_allowed
from windvane.core.prediction import Prediction, targets


class Barring(Struct):
    """Room to judge one lane at a time."""

    decision: Read[Decision]
    belief: Floats
    allowed: Floats  # [action]


def build_barring(builder: Builder) -> Barring:
    """For an agent whose model has `available`."""
    return Barring(
        decision=builder.decision,
        belief=np.zeros(builder.belief.history.shape[1]),
        allowed=np.zeros(len(builder.decision.available)),
    )


@part
def bar_moves(barring: Barring, prediction: Prediction) -> None:
    """Make the move just predicted infinitely bad in each lane whose source does not allow it."""
    for lane in range(WIDTH):
        for i in range(len(barring.belief)):
            barring.belief[i] = prediction.beliefs[prediction.source, i, lane]
        weigh_allowed(barring.decision, barring.belief, barring.allowed)
        keep_likeliest(barring.allowed)
        for target in targets(prediction):
            if barring.allowed[prediction.actions[target, lane]] == 0.0:
                prediction.terms[target, UTILITY, lane] = -math.inf
