"""The Kalman filter under which one person's outcomes are most likely."""

import math

import numpy as np
from scipy.optimize import minimize

from windvane._jit import Floats, Floats2, Ints2, entry
from windvane._maths import fill
from windvane.experiment.trials import Trials

_NAMES = ("spread", "noise", "drift", "pull", "centre")
_USUAL = (
    0.05,
    0.1,
    0.002,
    0.98,
    0.5,
)  # where there are no outcomes to tell, as before a simulation


def filter_settings(trials: Trials) -> dict[str, float]:
    """The first variance of a mean, the noise, the drift, the pull and its centre."""
    made, rewards = trials.made, np.asarray(trials.success)[trials.made]
    if not np.nan_to_num(rewards).any():
        return dict(zip(_NAMES, _USUAL, strict=True))
    first = np.diff(trials.runs[made], prepend=-1) > 0
    table = np.column_stack([first, trials.outcomes[made, 0, 0].clip(0), trials.actions[made, 0]])
    means, variances = np.zeros((2, *table[:, 1:].max(axis=0) + 1))

    def settings(point: Floats) -> Floats:
        return np.array([*np.exp(point[:3]), 1 - np.exp(point[3]), point[4]])

    def cost(point: Floats) -> float:
        return _surprise(settings(point), table, rewards, means, variances) / len(rewards)

    start, bounds = [-4, -4, -7, -4, np.nanmean(rewards)], [*[(-14, 0)] * 4, (0, 1)]
    return dict(zip(_NAMES, settings(minimize(cost, start, bounds=bounds).x.round(4)), strict=True))


@entry
def _surprise(
    settings: Floats, table: Ints2, rewards: Floats, means: Floats2, variances: Floats2
) -> float:
    """-ln p(rewards), up to a constant. A row of the table is (restarts, stimulus, choice)."""
    spread, noise, drift, pull, centre = (
        settings[0],
        settings[1],
        settings[2],
        settings[3],
        settings[4],
    )
    total = 0.0
    for t in range(len(table)):
        for stimulus in range(len(means) * table[t, 0]):
            fill(means[stimulus], centre)
            fill(variances[stimulus], spread)
        m, v, chosen = means[table[t, 1]], variances[table[t, 1]], table[t, 2]
        if not math.isnan(rewards[t]):
            expected = v[chosen] + noise
            total += math.log(expected) + (rewards[t] - m[chosen]) ** 2 / expected
            gain = v[chosen] / expected
            m[chosen] += gain * (rewards[t] - m[chosen])
            v[chosen] *= 1.0 - gain
        for option in range(len(m)):
            m[option] = centre + pull * (m[option] - centre)
            v[option] = pull**2 * v[option] + drift
    return total / 2
