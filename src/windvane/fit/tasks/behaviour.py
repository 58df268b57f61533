"""Summaries of behaviour that suit any task."""

from typing import Any

import numpy as np

from windvane.fit.data.trials import NONE, Trials

Behaviour = dict[tuple[str, str], float]  # by measure and condition
STAGES = 10


def mean_where(values: Any, chosen: Any) -> float:
    """The mean of the chosen values, or NaN if there are none."""
    return float(values[chosen].mean()) if chosen.any() else np.nan


def runs_of(trials: Trials) -> Any:
    """`[trial]`: how often learning has restarted."""
    return (
        np.zeros(len(trials.actions), int) if trials.restarts is None else trials.restarts.cumsum()
    )


def curve(trials: Trials, measure: str, values: Any) -> Behaviour:
    """The mean of `values[trial]` over free choices, in each tenth of the way between restarts."""
    run = runs_of(trials)
    since = np.arange(len(run)) - np.searchsorted(run, run)
    stage = STAGES * since // np.bincount(run)[run]
    counted = trials.scored[:, 0] & ~np.isnan(values)
    return {
        (measure, str(s + 1)): mean_where(values, counted & (stage == s)) for s in range(STAGES)
    }


def learning_curve(trials: Trials) -> Behaviour:
    """The reward."""
    return {} if trials.success is None else curve(trials, "reward", trials.success)


def repeats(trials: Trials) -> tuple[Any, Any]:
    """Each free choice that could repeat the last for its stimulus; and where that last one was."""
    made = np.flatnonzero(trials.actions[:, 0] != NONE)
    keys = np.column_stack([runs_of(trials), trials.outcomes[:, 0]])[made]
    order = np.lexsort(keys.T[::-1])
    paired = (np.diff(keys[order], axis=0) == 0).all(axis=1)
    before, now = made[order[:-1][paired]], made[order[1:][paired]]
    free = trials.scored[now, 0]
    if trials.available is not None:
        free &= trials.available[now, 0, trials.actions[before, 0]]
    return now[free], before[free]


def staying(trials: Trials) -> Behaviour:
    """How often a first choice is repeated. A graded win is one above the person's mean."""
    if trials.success is None:
        return {}
    (now, before), reward = repeats(trials), trials.success
    stayed = trials.actions[now, 0] == trials.actions[before, 0]
    graded = ((reward > 0) & (reward < 1)).any()
    won = reward[before] > (mean_where(reward, trials.actions[:, 0] != NONE) if graded else 0.5)
    return {("stay", "win"): mean_where(stayed, won), ("stay", "loss"): mean_where(stayed, ~won)}
