"""A choice among the options on offer, by a softmax of logits or by given chances."""

import math
from typing import Any

from windvane._jit import Cell, in_lockstep, inline, part
from windvane._jit.lanes import any_positive
from windvane._maths import draw, exp_of_gap, normalise
from windvane.engine.loop.running import close_move, is_drawn, is_scored, wants_chances
from windvane.engine.loop.state import Trial
from windvane.errors import Error
from windvane.responses.base import add_response, check_open, trial_method

_ONE_EACH = "choose takes one logit for each of trial.options, or else chances=, one for each."
_NO_CHANCES = (
    "The chances that the rival gave to trial.choose are negative, or do not sum to 1. Divide them "
    "by their sum or, if they are logits, leave out chances=."
)


@inline
def _bar(trial: Trial, value: float) -> None:
    offers = trial.history.offers
    for option in range(trial.options if len(offers) else 0):
        if not offers[trial.row, trial.move, option]:
            trial.inputs[option] = value


@inline
def _made(trial: Trial) -> int:
    if is_drawn(trial):
        normalise(trial.chances)
        return draw(trial.stream, trial.chances)
    return int(trial.history.actions[trial.row, trial.move])


@in_lockstep
@part
def _by_logits(_: Cell, trial: Trial) -> None:
    """ln P(a) = l[a] - ln sum exp l."""
    check_open(trial)
    _bar(trial, -math.inf)
    logits, top, mass = trial.inputs, trial.inputs[0], 0.0
    for option in range(1, trial.options):
        top = max(top, logits[option])
    for option in range(trial.options):
        trial.chances[option] = exp_of_gap(logits[option] - top)
        mass += trial.chances[option]
    trial.result = choice = _made(trial)
    if is_scored(trial):
        trial.scores[trial.move] = logits[choice] - top - math.log(mass)
    close_move(trial, choice)


@in_lockstep
@part
def _by_chances(_: Cell, trial: Trial) -> None:
    """The options on offer share the chances of those that are not, in proportion."""
    check_open(trial)
    chances, mass, least = trial.inputs, 0.0, 0.0
    for option in range(trial.options):
        mass, least = mass + chances[option], min(least, chances[option])
    if any_positive(abs(mass - 1.0) - 1e-6) or any_positive(-1e-12 - least):
        raise Error(_NO_CHANCES)
    _bar(trial, 0.0)
    mass = 0.0
    for option in range(trial.options):
        trial.chances[option] = max(chances[option], 0.0)
        mass += trial.chances[option]
    share = trial.chances[max(trial.history.actions[trial.row, trial.move], 0)] / mass
    trial.result = choice = _made(trial)
    if is_scored(trial):
        trial.scores[trial.move] = math.log(share)
    for option in range(trial.options if wants_chances(trial) else 0):
        trial.inputs[option] = math.log(trial.chances[option])
    close_move(trial, choice)


LOGITS = add_response(_by_logits, "choose", "choice")
CHANCES = add_response(_by_chances, "choose", "choice")


@trial_method
def choose(trial: Trial, logits: Any = None, chances: Any = None) -> int:
    """The option that is chosen, from 0."""
    if chances is not None:
        if logits is not None or len(chances) != trial.options:
            raise Error(_ONE_EACH)
        for option in range(trial.options):
            trial.inputs[option] = chances[option]
        return int(trial.answer(CHANCES))
    if len(logits) != trial.options:
        raise Error(_ONE_EACH)
    for option in range(trial.options):
        trial.inputs[option] = logits[option]
    return int(trial.answer(LOGITS))
