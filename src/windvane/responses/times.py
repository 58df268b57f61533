"""Choices with their times.

A rival may `diffuse`. Any other model of choices may be given one of the parts here, which adds
ln p(rt | the choice) to its score, from the last of its settings. A share of those times, `STRAY`,
is uniform up to the person's longest, so that one anticipation cannot decide a fit.
"""

import math

from windvane._jit import Cell, in_lockstep, inline, part
from windvane._jit.lanes import any_positive, first_lane, where_positive
from windvane._maths import normal, safe_log, uniform
from windvane.engine.loop.running import close_move, is_drawn, is_scored
from windvane.engine.loop.state import Trial
from windvane.errors import Error
from windvane.responses import wiener
from windvane.responses.base import add_response, check_open, trial_method
from windvane.responses.number import log_normal_density

STRAY = 0.02
_STEEPEST = 60.0  # a difference of logits, which keeps a drift finite
_OUTSIDE = (
    "trial.diffuse needs a boundary above 0, a delay of at least 0, and a bias between 0 and 1. "
    "Narrow the parameters' bounds."
)


@inline
def _mixed(trial: Trial, log_density: float, share: float, strays: float) -> float:
    """ln((1 - share) density + strays / the longest time)."""
    kept = log_density + math.log(1.0 - share)
    stray = math.log(strays / trial.history.slowest[trial.row])
    top = max(max(kept, stray), -1e300)
    return float(top + math.log(math.exp(kept - top) + math.exp(stray - top)))


@inline
def _keep_time(trial: Trial, time: float, share: float) -> None:
    strayed = uniform(trial.stream) < share
    anywhere = (1.0 - uniform(trial.stream)) * trial.history.slowest[trial.row]
    trial.history.times[trial.row, trial.move] = anywhere if strayed else first_lane(time)


@inline
def _expect(trial: Trial, time: float, share: float) -> None:
    anywhere = trial.history.slowest[trial.row] / 2.0
    trial.predictions[trial.row, trial.move, trial.options] = time + share * (anywhere - time)


@inline
def _passage(trial: Trial, drift: float, boundary: float, start: float) -> float:
    luck = uniform(trial.stream)
    return wiener.time_at(luck, first_lane(drift), first_lane(boundary), first_lane(start))


@in_lockstep
@part
def _diffusion(_: Cell, trial: Trial) -> None:
    check_open(trial)
    inputs, history = trial.inputs, trial.history
    drift, boundary, delay, bias, stray = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    if any_positive(-min(min(boundary, delay), min(bias, 1.0 - bias))):
        raise Error(_OUTSIDE)
    boundary, bias = max(boundary, 1e-6), min(max(bias, 1e-9), 1.0 - 1e-9)
    if trial.playing or len(trial.predictions):
        trial.chances[0] = (1.0 - stray) * wiener.chance(drift, boundary, bias) + stray / 2.0
        trial.chances[1] = 1.0 - trial.chances[0]
    choice = history.actions[trial.row, trial.move]
    if is_drawn(trial):
        choice = int(uniform(trial.stream) >= first_lane(trial.chances[0]))
    if choice == 1:
        drift, bias = -drift, 1.0 - bias
    if trial.playing or len(trial.predictions):
        share = first_lane(stray / 2.0 / max(trial.chances[choice], 1e-300))  # given the choice
        if trial.playing:
            _keep_time(trial, delay + _passage(trial, drift, boundary, bias), share)
        if len(trial.predictions):
            _expect(trial, delay + wiener.mean_time(drift, boundary, bias), share)
    if is_scored(trial):
        time = history.times[trial.row, trial.move] - delay
        found = wiener.log_density(time, drift, boundary, bias)
        trial.scores[trial.move] = (
            _mixed(trial, found, stray, stray / 2.0) if any_positive(stray) else found
        )
    trial.result, timed, trial.timed = choice, trial.timed, False
    close_move(trial, choice)
    trial.timed = timed


DIFFUSION = add_response(_diffusion, "diffuse", "choice", "rt")


@trial_method
def diffuse(
    trial: Trial, drift: float, boundary: float, delay: float, bias: float = 0.5, stray: float = 0.0
) -> int:
    """The choice: 1 for the upper boundary. The share `stray` of responses is at random."""
    if trial.options != 2:
        raise Error("trial.diffuse needs two options. List them with --codes choice=LOWER,UPPER")
    trial.inputs[0], trial.inputs[1], trial.inputs[2] = drift, boundary, delay
    trial.inputs[3], trial.inputs[4] = bias, stray
    return int(trial.answer(DIFFUSION))


@in_lockstep
@part
def by_diffusion(_: Cell, trial: Trial) -> None:
    """From an unbiased start, with the drift (logit 1 - logit 0) / boundary.

    The process then ends at each boundary with just the chance that the softmax gives.
    """
    boundary, delay, other = trial.settings[-2], trial.settings[-1], -math.inf
    for option in range(trial.options):
        if option != trial.choice:
            other = max(other, trial.inputs[option])
    gap = min(abs(trial.inputs[trial.choice] - other), _STEEPEST)
    drift = -gap / boundary  # given the choice, its sign does not matter
    if trial.playing:
        _keep_time(trial, delay + _passage(trial, drift, boundary, 0.5), STRAY)
    if len(trial.predictions):
        _expect(trial, delay + wiener.mean_time(drift, boundary, 0.5), STRAY)
    time = trial.history.times[trial.row, trial.move] - delay
    found = wiener.log_density(time, drift, boundary, 0.5) + math.log(1.0 + math.exp(-gap))
    trial.scores[trial.move] += _mixed(trial, found, STRAY, STRAY)


@in_lockstep
@part
def by_log_normal(_: Cell, trial: Trial) -> None:
    """ln(rt - delay) ~ Normal(ln base + slope H, sd^2), where H is the choice's entropy in nats."""
    settings, entropy = trial.settings, 0.0
    for option in range(trial.options):
        entropy -= trial.chances[option] * safe_log(trial.chances[option])
    mean, sd, delay = math.log(settings[-4]) + settings[-3] * entropy, settings[-2], settings[-1]
    if trial.playing:
        _keep_time(trial, delay + math.exp(mean + sd * normal(trial.stream)), STRAY)
    if len(trial.predictions):
        _expect(trial, delay + math.exp(mean + sd * sd / 2.0), STRAY)
    time = trial.history.times[trial.row, trial.move] - delay
    found = log_normal_density(safe_log(time), mean, sd) - safe_log(time)
    trial.scores[trial.move] += _mixed(trial, where_positive(time, found, -math.inf), STRAY, STRAY)
