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

from windvane._jit import Floats, Struct, inline, part
from windvane._jit.compiler import PartFunction
from windvane._maths import fill
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.rivals.base import Rival, Sitting, begin, choose, note_error
from windvane.worlds.reversal import HINT, HINTED, OPTIONS, WIN, Reversal

_RATE = Parameter(0, 1)
_CHOICE = {"beta": Parameter(0, 20, 3, 1), "stickiness": Parameter(-5, 5, 0.5, 0.5)}
_DUAL = {"alpha_win": _RATE, "alpha_loss": _RATE, "coupling": _RATE}
_MARKOV = {"reliability": Parameter(0.5, 0.999), "hazard": Parameter(0.001, 0.5, 0.15)}
_HINTS = {"hint_bias": Parameter(-10, 10, -1, 0.5), "hint_trust": Parameter(0, 1, 0.75)}


def rivals(world: Reversal) -> dict[str, Callable[[], Rival]]:
    """What builds each rival, by name."""
    settings = dict.fromkeys([*_CHOICE, *_DUAL, *_MARKOV, *_HINTS], 0.0) | {"trace_forgetting": 1.0}
    single: dict[str, Link] = {"alpha_win": "alpha", "alpha_loss": "alpha"}
    return {
        f"{name}-{ending}": functools.partial(
            Rival,
            functools.partial(_kind, learning is _MARKOV),
            settings,
            OPTIONS[: 2 + world.hints],
            learning | _CHOICE | trace | (_HINTS if world.hints else {}),
            single if name == "rw" else {},
        )
        for ending, trace in (("sticky", {}), ("trace", {"trace_forgetting": _RATE}))
        for name, learning in (("rw", {"alpha": _RATE}), ("dual-rw", _DUAL), ("hmm", _MARKOV))
    }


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


def _kind(infers: bool) -> tuple[PartFunction, Struct]:
    return _loop, _Learner(infers=infers, values=np.zeros(3), traces=np.zeros(3))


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


@part
def _loop(own: _Learner, sitting: Sitting) -> None:
    values, traces, logits = own.values, own.traces, sitting.logits
    fill(values, 0.0)
    fill(traces, 0.0)
    for trial in range(len(sitting.actions)):
        if not begin(sitting, trial):
            continue
        for a in range(len(logits)):
            worth = own.hint_bias if a == HINT else own.beta * values[a]
            logits[a] = worth + own.stickiness * traces[a]
        a = choose(sitting, trial, 0, values, traces)
        outcome = sitting.outcomes[trial, 1]
        if a == HINT and own.infers:
            _infer(own, outcome - HINTED, 0.5 + 0.499 * own.hint_trust)
        elif a == HINT:
            _reinforce(values, outcome - HINTED, 1.0, own.hint_trust, own.hint_trust)
        else:
            reward, rate = (1.0, own.alpha_win) if outcome == WIN else (-1.0, own.alpha_loss)
            note_error(sitting, trial, 0, reward - values[a])
            if own.infers:
                _infer(own, a if outcome == WIN else 1 - a, own.reliability)
            else:
                _reinforce(values, a, reward, rate, own.coupling * rate)
        for action in range(len(traces)):
            traces[action] *= 1.0 - own.trace_forgetting
        traces[a] += 1.0
