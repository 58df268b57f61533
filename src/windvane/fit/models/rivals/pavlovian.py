"""The standard model of go/no-go learning (Guitart-Masip and colleagues, 2012).

With s the stimulus, and o the outcome: 1 or 0 where it can pay, and 0 or -1 where it can cost,

    W = Q[s, press] - Q[s, hold] + press_bias + pavlovian V[s]
    P(press) = (1 - lapse) logistic(W) + lapse / 2
    Q[s, chosen] += alpha (sensitivity o - Q),   V[s] += alpha (sensitivity o - V)
"""

import math
from collections.abc import Sequence

import numpy as np

from windvane._jit import Floats2, Struct, in_lockstep, part
from windvane._jit.compiler import PartFunction
from windvane._maths import softmax
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.base import BuiltIn
from windvane.fit.models.rivals.fading import fill_rows
from windvane.fit.models.trial import Trial, choose, note, note_error

_FREE = {
    "alpha": Parameter(0, 1, 0.25),
    "sensitivity": Parameter(0, 100, 5, 1),
    "press_bias": Parameter(-10, 10, 0.5, 0.3),
    "pavlovian": Parameter(-5, 5, 0.2, 0.3),
    "lapse": Parameter(0, 1, 0.1),
}


def pavlovian(actions: Sequence[str]) -> BuiltIn:
    """The model. Stimuli with even numbers can pay, and the others can cost."""
    return BuiltIn(_make, actions, _FREE, noted=("value", "pavlovian"))


class _Learner(Struct):
    alpha: float
    sensitivity: float
    press_bias: float
    pavlovian: float
    lapse: float

    values: Floats2  # [stimulus, action]: Q
    worth: Floats2  # V for pressing, and 0 for holding


def _make(stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    values, worth = np.zeros((2, stimuli, options))
    return _step, _Learner(values=values, worth=worth)


@in_lockstep
@part
def _step(own: _Learner, trial: Trial) -> None:
    if trial.first:
        fill_rows(own.values, 0.0)
        fill_rows(own.worth, 0.0)
    stimulus, logits = trial.stimulus, trial.logits
    values, worth = own.values[stimulus], own.worth[stimulus]
    logits[0], logits[1] = values[0], values[1] + own.press_bias + own.pavlovian * worth[1]
    softmax(logits)
    for a in range(2):
        logits[a] = math.log(max((1.0 - own.lapse) * logits[a] + own.lapse / 2, 1e-300))
    note(trial, values, worth)
    chosen = choose(trial)
    target = own.sensitivity * (trial.reward - stimulus % 2)
    note_error(trial, 0, target - values[chosen])
    values[chosen] += own.alpha * (target - values[chosen])
    worth[1] += own.alpha * (target - worth[1])
