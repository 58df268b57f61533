"""Rivals in the two-step task: the hybrid of Daw and colleagues (2011), and its extensions.

With s the cue, a and c the two choices, z the second place and r the reward:

    MB[a] = common max V[usual place of a] + (1 - common) max V[other place]
    P(a) = softmax(beta_1 (weight MB[a] + (1 - weight) Q[s, a] + perseveration T[start, a]))
    P(c) = softmax(beta_2 V[z, c] + stickiness_2 T[z, c])
    Q[s, a] += alpha_1 (V[z, c] - Q[s, a] + eligibility (r - V[z, c]))
    V[z, c] += alpha_2 (r - V[z, c])

Values that were not chosen shrink by `forgetting`. Traces T shrink by `trace_forgetting`, and then
gain 1 for each choice.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Struct, part
from windvane._jit.compiler import PartFunction
from windvane._maths import fill
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.base import Rival, Sitting, begin, choose, note_error
from windvane.worlds.two_step import LEFT, OPTIONS, START, WIN, TwoStep

MAX_CUES = 16
_RATE, _BETA = Parameter(0, 1), Parameter(0, 20, 4, 1)
_HYBRID = {
    "alpha_1": _RATE,
    "alpha_2": _RATE,
    "eligibility": _RATE,
    "weight": _RATE,
    "beta_1": _BETA,
    "beta_2": _BETA,
    "perseveration": Parameter(-5, 5, 0.1, 0.2),
}
_FORGETTING = {"forgetting": Parameter(0, 1, 0.25)}
_STICKINESS = Parameter(-5, 5, 0.3, 0.4)
_TRACES = {"stickiness_1": _STICKINESS, "stickiness_2": _STICKINESS, "trace_forgetting": _RATE}


def rivals(world: TwoStep) -> dict[str, Callable[[], Rival]]:
    """What builds each rival, by name."""

    def rival(parameters: dict[str, Parameter], cued: bool = True, **fixed: float) -> Any:
        settings = dict.fromkeys([*_HYBRID, *_FORGETTING, *_TRACES], 0.0)
        settings |= {"trace_forgetting": 1.0, "common": world.common, **fixed}
        return lambda: Rival(functools.partial(_kind, cued), settings, OPTIONS, parameters, {})

    learning = {name: each for name, each in _HYBRID.items() if name != "perseveration"}
    planning = {name: _HYBRID[name] for name in ("alpha_2", "beta_1", "beta_2")}
    return {
        "hybrid7": rival(_HYBRID),
        "hybrid7-one-start-state": rival(_HYBRID, cued=False),
        "hybrid8-forget": rival(_HYBRID | _FORGETTING),
        "hybrid-trace": rival(learning | _FORGETTING | _TRACES, cued=False),
        "model-based-trace": rival(planning | _FORGETTING | _TRACES, cued=False, weight=1.0),
    }


class _Hybrid(Struct):
    alpha_1: float
    alpha_2: float
    eligibility: float
    weight: float
    beta_1: float
    beta_2: float
    perseveration: float
    forgetting: float
    stickiness_1: float  # as perseveration, but not times beta_1
    stickiness_2: float
    trace_forgetting: float
    common: float

    cued: bool
    first: Floats2  # [cue, option]: Q
    second: Floats2  # [second place, option]: V
    traces: Floats2  # [place, option]
    mixed: Floats  # [option]


def _kind(cued: bool) -> tuple[PartFunction, Struct]:
    first, second, traces = np.zeros((MAX_CUES, 2)), np.zeros((2, 2)), np.zeros((3, 2))
    return _loop, _Hybrid(cued=cued, first=first, second=second, traces=traces, mixed=np.zeros(2))


@part
def _loop(own: _Hybrid, sitting: Sitting) -> None:
    first, second, traces, logits = own.first, own.second, own.traces, sitting.logits
    cues = 1
    for trial in range(len(sitting.cues) * own.cued):
        cues = max(cues, sitting.cues[trial] + 1)
    for table in first, second, traces:
        for row in range(len(table)):
            fill(table[row], 0.0)
    for trial in range(len(sitting.actions)):
        if not begin(sitting, trial):
            continue
        cue = sitting.cues[trial] if own.cued else 0
        for a in range(2):
            planned = own.common * max(second[a, 0], second[a, 1])
            planned += (1.0 - own.common) * max(second[1 - a, 0], second[1 - a, 1])
            own.mixed[a] = own.weight * planned + (1.0 - own.weight) * first[cue, a]
            stickiness = own.beta_1 * own.perseveration + own.stickiness_1
            logits[a] = own.beta_1 * own.mixed[a] + stickiness * traces[START, a]
        a = choose(sitting, trial, 0, own.mixed, traces[START])
        z = sitting.outcomes[trial, 1] - LEFT
        for c in range(2):
            logits[c] = own.beta_2 * second[z, c] + own.stickiness_2 * traces[LEFT + z, c]
        c = choose(sitting, trial, 1, second[z], traces[LEFT + z])
        q, v = first[cue, a], second[z, c]
        error = (1.0 if sitting.outcomes[trial, 2] == WIN else 0.0) - v
        note_error(sitting, trial, 0, v - q)
        note_error(sitting, trial, 1, error)
        for option in range(2):
            for row in range(cues):
                first[row, option] *= 1.0 - own.forgetting
            for row in range(2):
                second[row, option] *= 1.0 - own.forgetting
            for row in range(3):
                traces[row, option] *= 1.0 - own.trace_forgetting
        first[cue, a] = q + own.alpha_1 * (v - q + own.eligibility * error)
        second[z, c] = v + own.alpha_2 * error
        traces[START, a] += 1.0
        traces[LEFT + z, c] += 1.0
