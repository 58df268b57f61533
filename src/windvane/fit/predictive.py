"""Posterior predictive checks: a task's statistics in studies replayed from the posterior."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from windvane._jit import Floats3
from windvane._running import Workers
from windvane.experiment.behaviour import responses_of
from windvane.experiment.tasks.base import Task
from windvane.experiment.trials import Trials
from windvane.fit.checking import Fitted
from windvane.models.playing import play_episodes


def predictive_checks(
    task: Task, people: Sequence[tuple[Fitted, Floats3]], workers: Workers
) -> pd.DataFrame:
    """Each statistic's mean over people, beside its 95% interval over the replays.

    Each person comes with `x[draw, condition, parameter]`. `p` is twice the lesser tail's share.
    """
    replay = functools.partial(_replayed, task)
    ended = dict(workers.map(replay, list(people), "Replaying the study from the posterior"))
    stacked = pd.concat([ended[person] for person in range(len(people))])
    means = stacked.dropna(subset=0).groupby(level=[0, 1], sort=False).mean()
    observed, replays = means[0], means.drop(columns=0).dropna(how="all")
    observed = observed[replays.index]
    tails = [test(observed, axis=0).sum(axis=1) for test in (replays.le, replays.ge)]
    columns = {
        "observed": observed,
        "mean": replays.mean(axis=1),
        "low": replays.quantile(0.025, axis=1),
        "high": replays.quantile(0.975, axis=1),
        "p": (2 * (np.minimum(*tails) + 1) / (replays.count(axis=1) + 1)).clip(upper=1),
    }
    return pd.DataFrame(columns).rename_axis(["measure", "condition"]).reset_index()


def _replayed(task: Task, person: tuple[Fitted, Floats3]) -> pd.DataFrame:
    """A row for each statistic, and a column for what the person did and then for each replay."""
    fitted, draws = person
    model, world = fitted.model, task.as_met(fitted.trials, fitted.model._learns)
    played = [fitted.trials]
    for episode, x in enumerate(draws, len(draws) * fitted.number):
        like = fitted.conditions, fitted.trials, fitted.seed
        played += play_episodes(model, world, x, *like, range(episode, episode + 1))

    def statistics(trials: Trials) -> dict[tuple[str, str], float]:
        responses = responses_of(trials, None)
        return {
            (measure.name, label): value
            for measure in task.measures(trials)
            for label, value in zip(measure.labels, measure.means(responses), strict=True)
        }

    rows = [*map(statistics, played)]
    values = [[row.get(key, np.nan) for row in rows] for key in rows[0]]
    return pd.DataFrame(values, pd.MultiIndex.from_tuples(rows[0]))
