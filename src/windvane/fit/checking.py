"""What fitted models do: their hidden variables in each trial, and their simulated behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from windvane._running import Workers
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.reading import numbers_of
from windvane.fit.tasks.base import Task
from windvane.fit.tasks.behaviour import Behaviour, mean_where
from windvane.worlds.base import World

REPEATS = 10  # simulations of each participant


@dataclass(frozen=True)
class Fitted:
    """One participant's fitted model.

    Attributes:
        x: `[parameter]`, or `[condition, parameter]` with `conditions[trial]`.
        number: Gives each participant their own random draws.
    """

    model: ChoiceModel
    trials: Trials
    x: Any
    seed: int
    number: int
    conditions: Any = None


def _conditions(fitted: Fitted) -> Any:
    given = np.zeros(len(fitted.trials.actions)) if fitted.conditions is None else fitted.conditions
    return np.ascontiguousarray(given, np.int64)


def hidden_variables(fitted: Fitted) -> tuple[pd.DataFrame, list[str]]:
    """A row for each choice, and anything that a user should be told."""
    model, trials = fitted.model, fitted.trials
    x, conditions = np.atleast_2d(fitted.x), _conditions(fitted)
    columns, notices = model._regressors(trials, model._settings(x[None])[0], conditions)
    trial, move = made = np.nonzero(trials.scored)
    table = {
        **{
            role: trials.columns[role][trial]
            for role in ("session", "block")
            if role in trials.columns
        },
        "trial": numbers_of(trials)[trial],
        "move": move,
        "action": trials.actions[made],
        "log_probability": model.likelihood(trials, conditions)(x[None])[0][made],
        **{name: values[made] for name, values in columns.items()},
    }
    return pd.DataFrame(table), notices


def behaviour_table(
    task: Task, fitted: Mapping[tuple[str, str], Fitted], workers: Workers
) -> pd.DataFrame:
    """Each participant's summaries, with no `model`, and those of each model's simulations."""
    people = {person: own.trials for (person, _), own in fitted.items()}
    met = {person: task.as_met(own) for person, own in people.items()}
    light = replace(task, people=())  # a cluster need not be sent everyone with each job
    jobs = [(light, *met[person], own) for (person, _), own in fitted.items()]
    played = dict(workers.map(_simulated, jobs, "Simulating the fitted models"))
    found: dict[Any, Behaviour] = {
        (name, None): task.behaviour(own) for name, own in people.items()
    }
    found |= {key: played[position] for position, key in enumerate(fitted)}
    rows = [(*what, value, *key) for key, own in found.items() for what, value in own.items()]
    return pd.DataFrame(rows, columns=["measure", "condition", "value", "participant", "model"])


def _simulated(job: tuple[Task, World, int | Trials, Fitted]) -> Behaviour:
    """The task's summaries, averaged over simulations in the world that the participant met."""
    task, world, like, fitted = job
    model, conditions = fitted.model, _conditions(fitted)
    settings = model._settings(np.atleast_2d(fitted.x)[None])[0]
    episodes = range(REPEATS * fitted.number, REPEATS * (fitted.number + 1))
    played = model._play(world, settings, conditions, like, fitted.seed, episodes)
    summaries = [task.behaviour(trials) for trials in played]
    values = np.array([[own.get(key, np.nan) for key in summaries[0]] for own in summaries])
    return {
        key: mean_where(own, ~np.isnan(own))
        for key, own in zip(summaries[0], values.T, strict=True)
    }
