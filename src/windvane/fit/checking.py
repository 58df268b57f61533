"""What fitted models do: their hidden variables in each trial, and their simulated behaviour."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windvane._jit import Floats
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.reading import numbers_of
from windvane.fit.tasks import task_of
from windvane.worlds.base import World

REPEATS = 10  # simulations of each participant


@dataclass(frozen=True)
class Fitted:
    """One participant's fitted model. `number` gives each participant their own random draws."""

    model: ChoiceModel
    trials: Trials
    x: Floats
    world: World | None
    seed: int
    number: int


def hidden_variables(fitted: Fitted) -> tuple[pd.DataFrame, list[str]]:
    """A row for each choice, and anything that a user should be told."""
    model, trials = fitted.model, fitted.trials
    columns, notices = model._regressors(trials, fitted.x)
    trial, move = made = np.nonzero(trials.scored)
    table = {
        "trial": numbers_of(trials)[trial],
        "move": move,
        "action": trials.actions[made],
        "log_probability": model.likelihood(trials)(fitted.x[None])[0][made],
        **{name: values[made] for name, values in columns.items()},
    }
    return pd.DataFrame(table), notices


def simulated_behaviour(fitted: Fitted) -> pd.DataFrame:
    """The task's summaries, averaged over simulations in the world that the participant met."""
    task, first = task_of(fitted.world), REPEATS * fitted.number
    world, length = task.world_of(fitted.trials, fitted.world), len(fitted.trials.actions)
    played = [
        fitted.model.play(world, fitted.x, length, seed=fitted.seed, episode=episode)
        for episode in range(first, first + REPEATS)
    ]
    return behaviour_of(played, world)


def behaviour_of(played: list[Trials], world: World | None) -> pd.DataFrame:
    """Columns `measure`, `condition` and `value`."""
    summaries = pd.DataFrame([task_of(world).behaviour(trials) for trials in played]).mean()
    rows = [(*key, value) for key, value in summaries.items()]
    return pd.DataFrame(rows, columns=["measure", "condition", "value"])
