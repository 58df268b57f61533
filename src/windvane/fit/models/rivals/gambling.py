"""The standard models of the Iowa Gambling Task. x is the net amount, in hundreds.

PVL-delta (Ahn and colleagues, 2008), with u = x^shape, or -aversion (-x)^shape for a loss:

    P = softmax((3^consistency - 1) V),   V[chosen] += alpha (u - V)

ORL (Haines, Vassileva and Ahn, 2018), with a the rate for this outcome's sign and a' the other:

    P = softmax(V + frequency_weight F + perseverance_weight S),   V[chosen] += a (x - V)
    F[chosen] += a (sign x - F),   F[other] += a' (-sign x / 3 - F)
    S[chosen] = 1, then S /= 3^perseverance_decay

VSE (Ligneul, 2019):

    P = softmax((3^consistency - 1) (V + B))
    V *= keep, then V[chosen] += gain^shape - loss^shape
    B += alpha (bonus - B), then B[chosen] = 0
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from windvane._jit import Floats, Struct, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._maths import fill
from windvane.fit.models.parameters import Link, Parameter
from windvane.fit.models.rivals.base import RATE, BuiltIn
from windvane.fit.models.trial import Trial, choose, note, note_error

UNIT = 100.0
_CONSISTENCY = {"consistency": Parameter(0, 5, 0.8, 1)}
_WEIGHT = Parameter(-20, 20, 0.5, 0.3)
_PVL = {
    "alpha": Parameter(0, 1, 0.2),
    "shape": Parameter(0, 2, 0.5),
    "aversion": Parameter(0, 10, 1),
}
_ORL = {
    "alpha_win": Parameter(0, 1, 0.15),
    "alpha_loss": Parameter(0, 1, 0.1),
    "perseverance_decay": Parameter(0, 5, 0.5),
    "frequency_weight": _WEIGHT,
    "perseverance_weight": _WEIGHT,
}
_VSE = {"shape": RATE, "keep": RATE, "alpha": RATE, "bonus": Parameter(-10, 10, 0, 0.3)}


def rivals(decks: Sequence[str]) -> dict[str, Callable[[], BuiltIn]]:
    """What builds each rival, by name."""
    sharp: dict[str, Link] = {"beta": lambda consistency: 3.0**consistency - 1}
    slow: dict[str, Link] = {"keep": lambda perseverance_decay: 3.0**-perseverance_decay}
    about = {
        "pvl-delta": ("pvl", _PVL | _CONSISTENCY, sharp, "utility"),
        "orl": ("orl", _ORL, slow, "frequency"),
        "vse": ("vse", _VSE | _CONSISTENCY, sharp, "exploration"),
    }
    return {
        name: functools.partial(
            BuiltIn, functools.partial(_make, kind), decks, free, links, ("value", second)
        )
        for name, (kind, free, links, second) in about.items()
    }


class _Decks(Struct):
    alpha: float
    alpha_win: float
    alpha_loss: float
    aversion: float
    beta: float
    bonus: float
    frequency_weight: float
    keep: float
    perseverance_weight: float
    shape: float

    values: Floats  # [deck]
    second: Floats  # the last u, or F, or B
    perseverance: Floats


def _make(kind: str, stimuli: int, options: int) -> tuple[PartFunction, Struct]:
    values, second, perseverance = np.zeros((3, options))
    step = {"pvl": _pvl_delta, "orl": _orl, "vse": _vse}[kind]
    return step, _Decks(values=values, second=second, perseverance=perseverance)


@inline
def _start(own: _Decks, trial: Trial) -> None:
    if trial.first:
        fill(own.values, 0.0)
        fill(own.second, 0.0)
        fill(own.perseverance, 0.0)
    note(trial, own.values, own.second)


@inline
def _felt(amount: float, shape: float) -> float:
    return float((amount / UNIT) ** shape) if amount > 0.0 else 0.0


@in_lockstep
@part
def _pvl_delta(own: _Decks, trial: Trial) -> None:
    _start(own, trial)
    for deck in range(trial.options):
        trial.logits[deck] = own.beta * own.values[deck]
    deck = choose(trial)
    net = trial.gain - trial.loss
    own.second[deck] = _felt(net, own.shape) - own.aversion * _felt(-net, own.shape)
    note_error(trial, 0, own.second[deck] - own.values[deck])
    own.values[deck] += own.alpha * (own.second[deck] - own.values[deck])


@in_lockstep
@part
def _orl(own: _Decks, trial: Trial) -> None:
    _start(own, trial)
    values, frequencies, perseverance = own.values, own.second, own.perseverance
    for deck in range(trial.options):
        trial.logits[deck] = values[deck] + own.frequency_weight * frequencies[deck]
        trial.logits[deck] += own.perseverance_weight * perseverance[deck]
    chosen = choose(trial)
    net = (trial.gain - trial.loss) / UNIT
    sign = 1.0 * (net > 0.0) - 1.0 * (net < 0.0)
    rate, other = (own.alpha_win, own.alpha_loss) if net >= 0.0 else (own.alpha_loss, own.alpha_win)
    note_error(trial, 0, net - values[chosen])
    values[chosen] += rate * (net - values[chosen])
    perseverance[chosen] = 1.0
    for deck in range(trial.options):
        if deck == chosen:
            frequencies[deck] += rate * (sign - frequencies[deck])
        else:
            frequencies[deck] += other * (-sign / (trial.options - 1) - frequencies[deck])
        perseverance[deck] *= own.keep


@in_lockstep
@part
def _vse(own: _Decks, trial: Trial) -> None:
    _start(own, trial)
    for deck in range(trial.options):
        trial.logits[deck] = own.beta * (own.values[deck] + own.second[deck])
    chosen = choose(trial)
    for deck in range(trial.options):
        own.values[deck] *= own.keep
        own.second[deck] += own.alpha * (own.bonus - own.second[deck])
    own.values[chosen] += _felt(trial.gain, own.shape) - _felt(trial.loss, own.shape)
    own.second[chosen] = 0.0
