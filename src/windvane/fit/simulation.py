"""Simulated participants."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from windvane._jit import Floats, Ints
from windvane._settings import SEED, count
from windvane.errors import Error, match, shown
from windvane.experiment.reading import Data
from windvane.experiment.sheets import MAX_ROWS
from windvane.experiment.tasks.base import Task
from windvane.experiment.trials import Trials
from windvane.fit.tasks import TaskLike, chosen_models, task_of
from windvane.models.base import ChoiceModel


def simulate(
    task: TaskLike,
    model: str | ChoiceModel = "active-inference",
    participants: int = 20,
    trials: int | None = None,
    *,
    parameters: Mapping[str, ArrayLike] | None = None,
    seed: int = 0,
) -> Data:
    """Simulated participants, whose parameters are in `.truth`.

    Args:
        task: As in `read`; or any world; or what `read` gave, to use those people's schedules.
        model: One of the task's models by name, a `Candidate` or a `Rival`.
        trials: For each. By default as many as those people had, or else 200.
        parameters: Values by name, each one number or one per participant. The others are drawn
            from their priors.
    """
    task = task_of(task)
    models = chosen_models(model, task)
    if len(models) != 1:
        raise Error(f"Simulate one model at a time, not {shown(model)}.")
    trials = 200 if trials is None and not task.people else trials
    return simulate_people(
        task, models.popitem()[1], participants, trials, parameters or {}, seed, 0
    )


def simulate_people(
    task: Task, model: ChoiceModel, participants: int, trials: int | None,
    given: Mapping[str, Any], seed: int, number: int,
) -> Data:  # fmt: skip
    """The work of `simulate`. Each `number` gives other people for the same seed."""
    participants, space = count()("participants", participants), model._space
    length = max(map(len, task.people)) if trials is None else count()("trials", trials)
    count(1, MAX_ROWS)("Participants times trials", participants * length)
    x = space.x_of_z(space.prior.draw(participants, [SEED("seed", seed), number]))
    for name, values in given.items():
        column = space.names.index(match("parameter", name, space.names))
        try:
            x[:, column] = values
        except (TypeError, ValueError):
            raise Error(
                f"Give {name} one number, or {participants}, not {shown(values)}."
            ) from None
        low, high = space.low[column], space.high[column]
        if not ((x[:, column] >= low) & (x[:, column] <= high)).all():
            raise Error(f"{name} must be from {low:g} to {high:g}, not {shown(values)}.")
    people = {
        str(person): play_person(
            task, model, x[person], trials, seed, number * participants + person, person
        )
        for person in range(participants)
    }
    truth = pd.DataFrame(x, pd.Index(people, name="participant"), space.names)
    return Data(task, people, truth=truth)


def play_person(
    task: Task, model: ChoiceModel, x: Floats, trials: int | None, seed: int, episode: int,
    lender: int | None = None, conditions: Ints | None = None,
) -> Trials:  # fmt: skip
    """One simulated participant, on the schedule of a real `lender` if the task has any."""
    world, like = task.schedule(
        trials, seed, episode if lender is None or not task.people else lender, model._learns
    )
    played = model.play(world, x, like, seed=seed, episode=episode, conditions=conditions)
    if isinstance(like, int) and task.family in ("bandit", "table"):
        payoffs = np.asarray(world.payoffs)  # type: ignore[attr-defined]
        return replace(played, payoffs=payoffs[np.arange(like) % len(payoffs)])
    return played
