"""The mechanisms of `full` on a delta rule. docs/people.md has their equations.

With u how much the outcome was liked, values Q that start at `optimism`, and n fading counts:

    logit = precision ((5 + t) / 50)^practice (Q + information / (2 precision (n + 2))) + habits
    Q += forgetting (optimism - Q),   then Q[chosen] += overwrite (u - Q)

A hint has the value `hint_value`, and moves Q towards 1 and 0 at the rate `hint_trust`. In the
two-step task, first values are planned from the second, and `model_free` weighs learned ones.
"""

import functools
import inspect
import math

import numpy as np

from windvane.errors import Error
from windvane.models import Rival
from windvane.models.bandit_candidate import unit_of
from windvane.models.full_parameters import (
    PARAMETERS,
    PRACTICE_TIMESCALE,
    PRACTISED,
    STAYING_KEEP,
    settled,
)
from windvane.models.standard.hybrid7 import planned
from windvane.worlds.experiments import Bandit, Gambling, GoNoGo
from windvane.worlds.reversal import HINT, HINTED, Reversal
from windvane.worlds.two_step import LEFT, START, TwoStep

MOST_BITS = 52  # that a float holds


def habits(fast, slow, last, stays, habit, slow_habit, staying):
    """Their terms in one context. `last` marks the last choice there, and `stays` is m - 1/2."""
    return habit * np.log(1 + fast) + slow_habit * np.log(1 + slow) + staying * stays * last


def repeat(choice, fast, slow, last, stays, habit_forgetting, slow_forgetting):
    """Learn the habits of one context. Returns the new m - 1/2."""
    stays += (1 - STAYING_KEEP) * (last[choice] - last.sum() * (0.5 + stays))
    fast *= 1 - habit_forgetting
    slow *= 1 - slow_forgetting
    last *= 0.0
    fast[choice] += 1
    slow[choice] += 1
    last[choice] = 1
    return stays


def choose(trial, logits, lapse, offered):
    """By a softmax over the options on offer, or else, with the chance `lapse`, at random."""
    logits = np.where(offered, logits, -math.inf)
    weights = np.exp(logits - logits.max())
    chances = (1 - lapse) * weights / weights.sum() + lapse * offered / offered.sum()
    return trial.choose(chances=chances)


def practised(trials, practice):
    return ((1 + trials / PRACTICE_TIMESCALE) / PRACTISED) ** practice


def liking(reward, point, slope):
    return 1 / (1 + np.exp(-4 * slope * (reward - point)))


def learn(values, counts, option, liked, overwrite):
    """Returns the prediction error."""
    error = liked - values[option]
    values[option] += overwrite * error
    counts[option] = (1 - overwrite) * counts[option] + 1
    return error


def full_delta(
    trial, values, counts, fast, slow, last, stays, successors, shift, trials, precision,
    forgetting, overwrite, optimism, information, reference_slope, reference_start, reference_rate,
    reference_carry, habit, habit_forgetting, slow_habit, slow_forgetting, sequence,
    sequence_forgetting, staying, practice, lapse, press_win, press_avoid, hint_value, hint_trust,
    hints, saturation, offer_bits, prediction_error, value, reference, unchosen=0,
    forgone_reward=math.nan,
):  # fmt: skip
    s, options = trial.situation, trial.options
    shift[0] *= reference_carry if trial.first else 1.0
    value[0], reference[0] = values[s], reference_start + shift[0]
    logits = precision * values[s] + information / (2 * counts[s] + 4)
    logits[1] += press_avoid if s % 2 else press_win
    if hints:
        logits[options - 1] = precision * hint_value
    logits *= practised(trials[0], practice)
    logits += habits(fast[s], slow[s], last[s], stays[s], habit, slow_habit, staying)
    for left in range(options if options > 2 else 0):
        if last[s, left] > 0:
            ways = (1 + successors[s * options + left]) * (1 - last[s])
            logits += sequence * np.log((options - 1) * ways / ways.sum() + last[s])
    offered = offer_bits // 2.0 ** np.arange(options) % 2
    choice = choose(trial, logits, lapse, offered)

    for left in range(options if options > 2 else 0):
        successors[s * options + left] *= 1 - sequence_forgetting
        successors[s * options + left, choice] += last[s, left]
    stays[s] = repeat(
        choice, fast[s], slow[s], last[s], stays[s], habit_forgetting, slow_forgetting
    )
    trials[0] += 1
    values += forgetting * (optimism - values)
    counts *= 1 - forgetting
    if hints and choice == HINT:
        for option in range(HINT):
            learn(
                values[s], counts[s], option, 1.0 * (option == trial.outcome - HINTED), hint_trust
            )
    elif trial.feedback:
        reward, point = trial.reward, reference_start + shift[0]
        if saturation > 0:
            reward = 1 / (1 + math.exp(-saturation * (trial.gain - trial.loss)))
        liked = liking(reward, point, reference_slope)
        prediction_error[0] = learn(values[s], counts[s], choice, liked, overwrite)
        shift[0] += reference_rate * (reward - point)
        if not math.isnan(forgone_reward):
            liked = liking(forgone_reward, point, reference_slope)
            learn(values[s], counts[s], unchosen, liked, overwrite)


def two_steps(
    trial, values, counts, fast, slow, last, stays, shift, trials, precision, precision_2,
    forgetting, overwrite, optimism, information, reference_slope, reference_start, reference_rate,
    reference_carry, habit, habit_2, habit_forgetting, slow_habit, slow_forgetting, staying,
    practice, lapse, model_free, usual, prediction_error, value, reference,
):  # fmt: skip
    shift[0] *= reference_carry if trial.first else 1.0
    point, scale = reference_start + shift[0], practised(trials[0], practice)
    worth = values + information / (precision * (2 * counts + 4))
    value[0], reference[0] = planned(values[LEFT:], usual), point
    logits = scale * precision * planned(worth[LEFT:], usual) + model_free * values[START]
    z, both = START, np.ones(2)
    a = choose(
        trial,
        logits + habits(fast[z], slow[z], last[z], stays[z], habit, slow_habit, staying),
        lapse,
        both,
    )
    stays[z] = repeat(a, fast[z], slow[z], last[z], stays[z], habit_forgetting, slow_forgetting)
    z = trial.outcome
    value[1], reference[1] = values[z], point
    logits = scale * precision_2 * worth[z]
    c = choose(
        trial,
        logits + habits(fast[z], slow[z], last[z], stays[z], habit_2, slow_habit, staying),
        lapse,
        both,
    )
    stays[z] = repeat(c, fast[z], slow[z], last[z], stays[z], habit_forgetting, slow_forgetting)
    trials[0] += 1
    values += forgetting * (optimism - values)
    counts *= 1 - forgetting
    if trial.feedback:
        liked = liking(trial.reward, point, reference_slope)
        prediction_error[0] = learn(values[START], counts[START], a, liked, overwrite)
        prediction_error[1] = learn(values[z], counts[z], c, liked, overwrite)
        shift[0] += reference_rate * (trial.reward - point)


def _columns(saturating, trials):
    """The options on offer are the bits of one number, of which -1 has them all."""
    bits = -1.0
    if trials.available is not None:
        if trials.sizes[0] > MOST_BITS:
            raise Error(f"full-delta takes offers among at most {MOST_BITS} options. Use full.")
        bits = trials.available[:, 0] @ 2.0 ** np.arange(trials.sizes[0])
    return {"offer_bits": bits, "saturation": saturating / unit_of(trials)}


def model(world):
    if not isinstance(world, Bandit | Reversal | TwoStep) or world._interface.actions[0] < 2:
        raise Error("full-delta needs a built-in task with a choice of options. Use fading-trace.")
    (options,), rows = world._interface.actions, getattr(world, "stimuli", 1)
    function, derive = two_steps if isinstance(world, TwoStep) else full_delta, None
    if isinstance(world, TwoStep):
        links, rows = {"usual": world.common}, 3
    else:
        hints = getattr(world, "hints", False)
        absent = ["press_win", "press_avoid"] * (not isinstance(world, GoNoGo))
        absent += ["hint_value", "hint_trust"] * (not hints)
        absent += ["sequence", "sequence_forgetting"] * (options == 2)
        links = dict.fromkeys(absent, 0.0) | {"hints": float(hints)}
        derive = functools.partial(_columns, isinstance(world, Gambling))
    asked = inspect.signature(function).parameters
    by_option = {"size": [rows, "options"]}
    state = {
        "values": by_option | {"start": "optimism"},
        **dict.fromkeys(("counts", "fast", "slow", "last"), by_option),
        "trials": {"size": 1},
        "stays": {"size": rows, "lasting": True},
        "shift": {"size": 1, "lasting": True},
        "successors": {"size": [rows * options, "options"], "lasting": True},
    }
    rival = Rival(
        function,
        {name: each for name, each in PARAMETERS.items() if name in asked and name not in links},
        {name: each for name, each in state.items() if name in asked},
        links=links,
        regressors={"prediction_error": 1, "value": "options", "reference": 1},
        derive=derive,
    )
    return settled(rival, world)
