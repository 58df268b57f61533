"""Rivals in the two-step task: the hybrid of Daw and colleagues (2011), and its extensions.

With s the cue, a and c the two choices, z the second place and r the reward:

    MB[a] = common max V[usual place of a] + (1 - common) max V[other place]
    P(a) = softmax(beta_1 (weight MB[a] + (1 - weight) Q[s, a] + perseveration T[start, a]))
    P(c) = softmax(beta_2 V[z, c] + stickiness_2 T[z, c])
    Q[s, a] += alpha_1 (V[z, c] - Q[s, a] + eligibility (r - V[z, c]))
    V[z, c] += alpha_2 (r - V[z, c])

Values that were not chosen shrink by `forgetting`. Traces T shrink by `trace_forgetting`, and then
gain 1 for each choice.

In `fading-trace`, values start at 0.5 and fade back to it, and every trace moves at the rate
`trace_forgetting` towards 1 if its option was chosen, and else towards 0:

    P(a) = softmax(beta_1 MB[a] + beta_free Q[a] + stickiness_1 T[start, a])
    V[z, c] += alpha (r - V[z, c]),   Q[a] += alpha (r - Q[a])

Only `fading-hybrid` has the model-free weight `beta_free`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from windvane._jit import Floats, Floats2, Struct, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.base import RATE, BuiltIn
from windvane.fit.models.rivals.fading import STICKINESS, fill_rows
from windvane.fit.models.trial import Trial, choose, note, note_error
from windvane.worlds.two_step import LEFT, OPTIONS, START, TwoStep

MAX_CUES = 16
REST = 0.5
_BETA = Parameter(0, 20, 4, 1)
_HYBRID = {
    "alpha_1": RATE,
    "alpha_2": RATE,
    "eligibility": RATE,
    "weight": RATE,
    "beta_1": _BETA,
    "beta_2": _BETA,
    "perseveration": Parameter(-5, 5, 0.1, 0.2),
}
_FORGETTING = {"forgetting": Parameter(0, 1, 0.25)}
_STICKINESS = Parameter(-5, 5, 0.3, 0.4)
_TRACES = {"stickiness_1": _STICKINESS, "stickiness_2": _STICKINESS, "trace_forgetting": RATE}
_FADING = {
    "alpha": RATE,
    **_FORGETTING,
    **dict.fromkeys(("beta_1", "beta_2"), Parameter(0, 100, 6, 1)),
    **dict.fromkeys(("stickiness_1", "stickiness_2"), STICKINESS),
    "trace_forgetting": RATE,
}


def rivals(world: TwoStep) -> dict[str, Callable[[], BuiltIn]]:
    """What builds each rival, by name."""

    def rival(parameters: dict[str, Parameter], cued: bool = True, **fixed: float) -> Any:
        settings: Any = {"trace_forgetting": 1.0, "common": world.common, "cued": cued, **fixed}
        return lambda: BuiltIn(_make, OPTIONS, parameters, **settings)

    def fading(parameters: dict[str, Parameter]) -> Any:
        return lambda: BuiltIn(_make_fading, OPTIONS, parameters, common=world.common)

    learning = {name: each for name, each in _HYBRID.items() if name != "perseveration"}
    planning = {name: _HYBRID[name] for name in ("alpha_2", "beta_1", "beta_2")}
    return {
        "hybrid7": rival(_HYBRID),
        "hybrid7-one-start-state": rival(_HYBRID, cued=False),
        "hybrid8-forget": rival(_HYBRID | _FORGETTING),
        "hybrid-trace": rival(learning | _FORGETTING | _TRACES, cued=False),
        "model-based-trace": rival(planning | _FORGETTING | _TRACES, cued=False, weight=1.0),
        "fading-trace": fading(_FADING),
        "fading-hybrid": fading(_FADING | {"beta_free": Parameter(-20, 20, 1, 0.25)}),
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
    cues: int  # rows of `first` that are in use
    first: Floats2  # [cue, option]: Q
    second: Floats2  # [second place, option]: V
    traces: Floats2  # [place, option]
    mixed: Floats  # [option]


def _make(stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    first, second, traces = np.zeros((MAX_CUES, 2)), np.zeros((2, 2)), np.zeros((3, 2))
    return _step, _Hybrid(first=first, second=second, traces=traces, mixed=np.zeros(2))


@inline
def _planned(second: Floats2, common: float, option: int) -> float:
    usual, other = second[option], second[1 - option]
    return float(common * max(usual[0], usual[1]) + (1.0 - common) * max(other[0], other[1]))


@in_lockstep
@part
def _step(own: _Hybrid, trial: Trial) -> None:
    first, second, traces, logits = own.first, own.second, own.traces, trial.logits
    if trial.first:
        own.cues = 0
        for table in first, second, traces:
            fill_rows(table, 0.0)
    cue = trial.history.cues[trial.number] if own.cued else 0
    own.cues = max(own.cues, cue + 1)
    for a in range(2):
        planned = _planned(second, own.common, a)
        own.mixed[a] = own.weight * planned + (1.0 - own.weight) * first[cue, a]
        stickiness = own.beta_1 * own.perseveration + own.stickiness_1
        logits[a] = own.beta_1 * own.mixed[a] + stickiness * traces[START, a]
    note(trial, own.mixed, traces[START])
    a = choose(trial)
    z = trial.outcome - LEFT
    for c in range(2):
        logits[c] = own.beta_2 * second[z, c] + own.stickiness_2 * traces[LEFT + z, c]
    note(trial, second[z], traces[LEFT + z])
    c = choose(trial)
    q, v = first[cue, a], second[z, c]
    error = trial.reward - v
    note_error(trial, 0, v - q)
    note_error(trial, 1, error)
    for option in range(2):
        for row in range(own.cues):
            first[row, option] *= 1.0 - own.forgetting
        for row in range(2):
            second[row, option] *= 1.0 - own.forgetting
        for row in range(3):
            traces[row, option] *= 1.0 - own.trace_forgetting
    first[cue, a] = q + own.alpha_1 * (v - q + own.eligibility * error)
    second[z, c] = v + own.alpha_2 * error
    traces[START, a] += 1.0
    traces[LEFT + z, c] += 1.0


class _Fading(Struct):
    alpha: float
    forgetting: float
    beta_1: float
    beta_2: float
    beta_free: float
    stickiness_1: float
    stickiness_2: float
    trace_forgetting: float
    common: float

    values: Floats2  # [place, option]: Q at the start, and V after it
    traces: Floats2
    planned: Floats  # [option]


def _make_fading(stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    values, traces = np.zeros((2, 3, 2))
    return _fading_step, _Fading(values=values, traces=traces, planned=np.zeros(2))


@in_lockstep
@part
def _fading_step(own: _Fading, trial: Trial) -> None:
    values, traces, logits = own.values, own.traces, trial.logits
    if trial.first:
        fill_rows(values, REST)
        fill_rows(traces, 0.0)
    for a in range(2):
        own.planned[a] = _planned(values[LEFT:], own.common, a)
        logits[a] = own.beta_1 * own.planned[a] + own.beta_free * values[START, a]
        logits[a] += own.stickiness_1 * traces[START, a]
    note(trial, own.planned, traces[START])
    a = choose(trial)
    z = trial.outcome
    for c in range(2):
        logits[c] = own.beta_2 * values[z, c] + own.stickiness_2 * traces[z, c]
    note(trial, values[z], traces[z])
    c = choose(trial)
    note_error(trial, 0, values[z, c] - own.planned[a])
    note_error(trial, 1, trial.reward - values[z, c])
    for place in range(3):
        for option in range(2):
            chosen = option == (a if place == START else c if place == z else -1)
            rate, target = (own.alpha, trial.reward) if chosen else (own.forgetting, REST)
            values[place, option] += rate * (target - values[place, option])
            traces[place, option] += own.trace_forgetting * (chosen - traces[place, option])
