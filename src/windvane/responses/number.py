"""A number on a line, which is normal about a mean; and any other likelihood."""

import math

from windvane._jit import Cell, in_lockstep, inline, part
from windvane._jit.lanes import any_positive, first_lane
from windvane._maths import fill, normal
from windvane.engine.loop.running import close_move, is_drawn, is_scored
from windvane.engine.loop.state import Trial
from windvane.errors import Error
from windvane.responses.base import add_response, check_open, trial_method

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@inline
def log_normal_density(x: float, mean: float, sd: float) -> float:
    """ln N(x; mean, sd^2). An sd of 0, as at a parameter's bound, counts as a tiny one."""
    width = max(sd, 1e-100)
    return float(
        -0.5 * ((x - mean) / width) * ((x - mean) / width) - math.log(width) - _LOG_ROOT_TWO_PI
    )


@inline
def add_number(trial: Trial, move: int, mean: float, sd: float, drawn: bool) -> None:
    """Score the trial's number, or draw it first."""
    history = trial.history
    if drawn:
        history.responses[trial.row] = first_lane(mean + sd * normal(trial.stream))
    if history.scored[trial.row, move]:
        trial.scores[move] += log_normal_density(history.responses[trial.row], mean, sd)
    if len(trial.predictions):
        trial.predictions[trial.row, move, trial.options] = mean


@inline
def _close(trial: Trial) -> None:
    fill(trial.chances, math.nan)
    close_move(trial, trial.history.actions[trial.row, trial.move])


@in_lockstep
@part
def _number(_: Cell, trial: Trial) -> None:
    check_open(trial)
    if any_positive(-trial.inputs[1]):
        raise Error("The rival gave trial.respond a negative sd. Narrow its parameters' bounds.")
    add_number(trial, trial.move, trial.inputs[0], trial.inputs[1], is_drawn(trial))
    trial.result = trial.history.responses[trial.row]
    _close(trial)


@in_lockstep
@part
def _any_other(_: Cell, trial: Trial) -> None:
    check_open(trial)
    if is_scored(trial):
        trial.scores[trial.move] = trial.inputs[0]
    _close(trial)


NUMBER, OTHER = add_response(_number, "respond", "response"), add_response(_any_other, "score")


@trial_method
def respond(trial: Trial, mean: float, sd: float) -> float:
    """The number that is given."""
    trial.inputs[0], trial.inputs[1] = mean, sd
    return trial.answer(NUMBER)


@trial_method
def score(trial: Trial, log_probability: float) -> None:
    """Take the rival's word for ln P of the response."""
    trial.inputs[0] = log_probability
    trial.answer(OTHER)
