"""What `windvane check` says about a task."""

from pathlib import Path
from typing import Any

import numpy as np

from windvane.errors import Error
from windvane.fit.data.trials import Trials
from windvane.fit.models.base import ChoiceModel
from windvane.fit.reading import numbers_of, read
from windvane.fit.tasks import chosen_models, task_of

_TRIED = 20  # participants, through whose trials each model is run


def task_outline(file: Path | str, source: Any, options: dict[str, Any]) -> str:
    """Its models and, given data, what was read and whether each model can explain it."""
    data, title = read(source, file, **options) if source else None, Path(file).name
    task = task_of(data or file)
    needed = [role for role, about in task.roles.items() if about.required]
    lines = [f"Columns: {', '.join(needed)}" if data is None else repr(data), ""]
    notices: dict[str, None] = {}
    for name, model in chosen_models(None, task).items():
        lines.append(f"  {name}: {', '.join(model.parameters)}")
        for person, trials in list(data.items())[:_TRIED] if data else ():
            try:
                notices |= dict.fromkeys(f"{name}: {text}" for text in _try(model, trials))
            except Error as error:
                raise Error(f"{title}: the model {name}, for {person}: {error}") from None
    return "\n".join([*lines, "", *notices, f"{title}: no faults found." * (not notices)]).strip()


def _try(model: ChoiceModel, trials: Trials) -> list[str]:
    """Run a model at its typical parameters, and return anything that a user should be told."""
    x = model._space.typical
    if not (possible := np.isfinite(model.likelihood(trials)(x[None])[0]).all(axis=1)).all():
        number = numbers_of(trials)[np.argmin(possible)]
        raise Error(f"it gives the choice in trial {number} no chance. Add a lapse, or mend it.")
    conditions = np.zeros(len(possible), np.int64)
    return model._regressors(trials, model._settings(x[None, None])[0], conditions)[1]
