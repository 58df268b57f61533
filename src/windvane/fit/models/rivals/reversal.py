"""Rivals in reversal learning: Rescorla-Wagner rules, and a hidden Markov model.

With r = 1 or -1, P(a) = softmax(beta Q[a] + stickiness T[a]). A hint has `hint_bias` for beta Q.
The trace T shrinks by `trace_forgetting`, and then gains 1 for the choice.

    Rescorla-Wagner:  Q[a] += alpha (r - Q[a]),   Q[other] += coupling alpha (-r - Q[other])
    hidden Markov:    Q = (1 - 2b, 2b - 1), where b = P(option 1 is better), by Bayes' rule with
                      `reliability`, and then b <- b (1 - hazard) + (1 - b) hazard

A hint moves the values towards 1 and -1 at the rate `hint_trust`, or has the reliability
0.5 + 0.499 hint_trust.
"""

import functools
from collections.abc import Callable

import numpy as np

from windvane._jit import Floats, Struct, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._maths import fill
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.rivals.base import RATE, BuiltIn
from windvane.fit.models.rivals.fading import FADING, LEARNING, TRACE, fading
from windvane.fit.models.trial import Trial, choose, note, note_error
from windvane.worlds.reversal import HINT, HINTED, OPTIONS, WIN, Reversal

_CHOICE = {"beta": Parameter(0, 20, 3, 1), "stickiness": Parameter(-5, 5, 0.5, 0.5)}
_DUAL = {"alpha_win": RATE, "alpha_loss": RATE, "coupling": RATE}
_MARKOV = {"reliability": Parameter(0.5, 0.999), "hazard": Parameter(0.001, 0.5, 0.15)}
_HINTS = {"hint_bias": Parameter(-10, 10, -1, 0.5), "hint_trust": Parameter(0, 1, 0.75)}


def rivals(world: Reversal) -> dict[str, Callable[[], BuiltIn]]:
    """What builds each rival, by name."""
    single: dict[str, Link] = {"alpha_win": "alpha", "alpha_loss": "alpha"}
    options, hints = OPTIONS[: 2 + world.hints], _HINTS if world.hints else {}
    built: dict[str, Callable[[], BuiltIn]] = {
        f"{name}-{ending}": functools.partial(
            BuiltIn,
            _make,
            options,
            learning | _CHOICE | trace | hints,
            single if name == "rw" else {},
            infers=learning is _MARKOV,
            trace_forgetting=1.0,
        )
        for ending, trace in (("sticky", {}), ("trace", {"trace_forgetting": RATE}))
        for name, learning in (("rw", {"alpha": RATE}), ("dual-rw", _DUAL), ("hmm", _MARKOV))
    }
    return built | {"fading-trace": lambda: fading(options, LEARNING | FADING | TRACE | hints)}


class _Learner(Struct):
    beta: float
    stickiness: float
    alpha_win: float
    alpha_loss: float
    coupling: float
    reliability: float
    hazard: float
    hint_bias: float
    hint_trust: float
    trace_forgetting: float

    infers: bool
    values: Floats  # [action]: Q, and 0 for the hint
    traces: Floats


def _make(stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    return _step, _Learner(values=np.zeros(3), traces=np.zeros(3))


@inline
def _infer(own: _Learner, favoured: int, reliability: float) -> None:
    belief = (1.0 + own.values[favoured]) / 2.0
    belief *= reliability / (belief * reliability + (1.0 - belief) * (1.0 - reliability))
    own.values[favoured] = (2.0 * belief - 1.0) * (1.0 - 2.0 * own.hazard)
    own.values[1 - favoured] = -own.values[favoured]


@inline
def _reinforce(values: Floats, option: int, reward: float, rate: float, other_rate: float) -> None:
    values[option] += rate * (reward - values[option])
    values[1 - option] += other_rate * (-reward - values[1 - option])


@in_lockstep
@part
def _step(own: _Learner, trial: Trial) -> None:
    values, traces = own.values, own.traces
    if trial.first:
        fill(values, 0.0)
        fill(traces, 0.0)
    for a in range(trial.options):
        worth = own.hint_bias if a == HINT else own.beta * values[a]
        trial.logits[a] = worth + own.stickiness * traces[a]
    note(trial, values, traces)
    a = choose(trial)
    if a == HINT and own.infers:
        _infer(own, trial.outcome - HINTED, 0.5 + 0.499 * own.hint_trust)
    elif a == HINT:
        _reinforce(values, trial.outcome - HINTED, 1.0, own.hint_trust, own.hint_trust)
    else:
        reward, rate = (1.0, own.alpha_win) if trial.outcome == WIN else (-1.0, own.alpha_loss)
        note_error(trial, 0, reward - values[a])
        if own.infers:
            _infer(own, a if trial.outcome == WIN else 1 - a, own.reliability)
        else:
            _reinforce(values, a, reward, rate, own.coupling * rate)
    for action in range(len(traces)):
        traces[action] *= 1.0 - own.trace_forgetting
    traces[a] += 1.0
