"""Kalman filters, the standard models of bandits that pay amounts.

Each option's mean m has the variance v. With r the reward from 0 to 1,

    chosen:  k = v / (v + noise),   m += k (r - m),   v *= 1 - k
    all:     m = centre + pull (m - centre),   v = pull^2 v + drift

`kalman` (Daw and colleagues, 2006) chooses by softmax(beta m + bonus sqrt(v) + stickiness [last]).
`kalman-probit` (Gershman, 2018) takes the first of two with the probability
Phi(bonus (sqrt(v0) - sqrt(v1)) + beta (m0 - m1) / sqrt(v0 + v1)).

The filter's own settings are the task's, not a person's: those that best predict the outcomes.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize

from windvane._jit import Floats, Floats2, Ints2, Struct, entry, in_lockstep, inline, part
from windvane._jit.compiler import PartFunction
from windvane._jit.lanes import where_positive
from windvane.fit.data.trials import NONE, Trials
from windvane.fit.models.parameters import Parameter
from windvane.fit.models.rivals.base import BuiltIn
from windvane.fit.models.rivals.fading import fill_rows
from windvane.fit.models.trial import Trial, choose, note, note_error

_ENOUGH = 20_000  # trials, from which to find the filter's settings
_NOTED = ("value", "variance")
_BONUS = Parameter(-200, 200, 0, 0.1)
_SOFTMAX = {
    "beta": Parameter(0, 100, 10, 1),
    "bonus": _BONUS,
    "stickiness": Parameter(-10, 10, 1, 0.3),
}
_PROBIT = {"beta": Parameter(0, 10, 0.7, 1), "bonus": _BONUS}


def kalman(actions: Sequence[str], people: Sequence[Trials]) -> BuiltIn:
    """The model, for the task that these participants met."""
    return BuiltIn(_make, actions, _SOFTMAX, None, _NOTED, **task_settings(people))


def kalman_probit(actions: Sequence[str], people: Sequence[Trials]) -> BuiltIn:
    """As Gershman has it: means stay put, and their variance is ten times that of the noise."""
    task = task_settings(people)
    task |= {"noise": task["spread"] / 10, "drift": 0.0, "pull": 1.0}
    return BuiltIn(_make, actions, _PROBIT, None, _NOTED, probit=True, **task)


def task_settings(people: Iterable[Trials]) -> dict[str, float]:
    """The filter under which the participants' outcomes are most likely."""
    rows: list[Ints2] = []
    rewards: list[Floats] = []
    for trials in people:
        assert trials.success is not None
        made = trials.actions[:, 0] != NONE
        block = np.cumsum(np.zeros(len(made)) if trials.restarts is None else trials.restarts)[made]
        first = np.diff(block, prepend=-1) > 0
        rows.append(np.column_stack([first, trials.outcomes[made, 0, 0], trials.actions[made, 0]]))
        rewards.append(trials.success[made])
        if sum(map(len, rewards)) > _ENOUGH:
            break
    table, reward = np.vstack(rows), np.concatenate(rewards)
    own, names = (
        _make(*table[:, 1:].max(axis=0) + 1)[1],
        ("spread", "noise", "drift", "pull", "centre"),
    )

    def settings(point: Floats) -> dict[str, float]:
        return dict(zip(names, [*np.exp(point[:3]), 1 - np.exp(point[3]), point[4]], strict=True))

    def cost(point: Floats) -> float:
        for name, value in settings(point).items():
            setattr(own, name, value)
        return _surprise(own, table, reward) / len(reward)

    start, bounds = [-4, -4, -7, -4, reward.mean()], [*[(-14, 0)] * 4, (0, 1)]
    return settings(minimize(cost, start, bounds=bounds).x.round(4))


class _Filter(Struct):
    beta: float
    bonus: float
    stickiness: float
    spread: float  # the first variance
    noise: float
    drift: float
    pull: float
    centre: float

    probit: bool
    means: Floats2  # [stimulus, option]
    variances: Floats2
    last: Floats2


def _make(stimuli: int, options: int) -> tuple[PartFunction, "_Filter"]:
    means, variances, last = np.zeros((3, stimuli, options))
    return _step, _Filter(means=means, variances=variances, last=last)


@inline
def _start(own: _Filter) -> None:
    fill_rows(own.means, own.centre)
    fill_rows(own.variances, own.spread)
    fill_rows(own.last, 0.0)


@inline
def _update(own: _Filter, stimulus: int, chosen: int, reward: float) -> None:
    means, variances = own.means[stimulus], own.variances[stimulus]
    gain = variances[chosen] / (variances[chosen] + own.noise)
    means[chosen] += gain * (reward - means[chosen])
    variances[chosen] *= 1.0 - gain
    for a in range(len(means)):
        means[a] = own.centre + own.pull * (means[a] - own.centre)
        variances[a] = own.pull**2 * variances[a] + own.drift
        own.last[stimulus, a] = a == chosen


@entry
def _surprise(own: _Filter, table: Ints2, rewards: Floats) -> float:
    total = 0.0
    for t in range(len(table)):
        if table[t, 0]:
            _start(own)
        stimulus, chosen = table[t, 1], table[t, 2]
        variance = own.variances[stimulus, chosen] + own.noise
        total += math.log(variance) + (rewards[t] - own.means[stimulus, chosen]) ** 2 / variance
        _update(own, stimulus, chosen, rewards[t])
    return total / 2


@inline
def _log_phi(z: float) -> float:
    far = max(-z, 30.0)  # beyond which erfc would underflow, so the tail's leading term is used
    tail = -far * far / 2 - math.log(far * math.sqrt(2 * math.pi))
    return float(where_positive(-30.0 - z, tail, math.log(math.erfc(-z / math.sqrt(2.0)) / 2)))


@in_lockstep
@part
def _step(own: _Filter, trial: Trial) -> None:
    if trial.first:
        _start(own)
    stimulus, logits = trial.stimulus, trial.logits
    means, variances = own.means[stimulus], own.variances[stimulus]
    if own.probit:
        z = own.bonus * (math.sqrt(variances[0]) - math.sqrt(variances[1]))
        z += own.beta * (means[0] - means[1]) / math.sqrt(variances[0] + variances[1])
        logits[0], logits[1] = _log_phi(z), _log_phi(-z)
    for a in range(0 if own.probit else trial.options):
        logits[a] = own.beta * means[a] + own.bonus * math.sqrt(variances[a])
        logits[a] += own.stickiness * own.last[stimulus, a]
    note(trial, means, variances)
    chosen = choose(trial)
    note_error(trial, 0, trial.reward - means[chosen])
    _update(own, stimulus, chosen, trial.reward)
