"""What `windvane check` says about a task."""

from pathlib import Path
from typing import Any

import numpy as np

from windvane.errors import Error
from windvane.estimate.fitter import Procedure
from windvane.experiment.reading import Source
from windvane.experiment.trials import Trials
from windvane.fit.analysis import Analysis
from windvane.fit.reading import read
from windvane.fit.tasks import chosen_models, task_of
from windvane.models.base import ChoiceModel
from windvane.models.sitting import Sitting

_TRIED = 20  # participants, through whose trials each model is run


def task_outline(
    file: Path | str,
    source: Source | None,
    options: dict[str, Any],
    models: list[str] | None,
    run_code: bool,
) -> str:
    """Its models and, given data, what was read and whether each model can explain it."""
    task, title = task_of(file, run_code=run_code), Path(file).name
    if not run_code and (code := [name for name in models or () if ".py" in name.lower()]):
        raise Error(
            f"Checking {code[0]} would run its Python code. If you trust that, add --run-code."
        )
    data = read(source, task, **options) if source else None
    chosen = (
        chosen_models(models, data or task) if models or task.default_models or task.models else {}
    )
    needed = [role for role, about in task.scheme.roles.items() if about.required]
    lines, notices = (
        [repr(data) if data else f"Columns: {', '.join(needed)}", ""],
        dict[str, None](),
    )
    if data and chosen:
        analysis = Analysis.of(data, chosen, Procedure(), None if models is None else "1")
        lines[0], tried = analysis.described(), list(data)[:_TRIED]
        for (person, name), trials in analysis.trials.items():
            try:
                found = _try(analysis.models[name], trials) if person in tried else []  # type: ignore[arg-type]
            except Error as error:
                raise Error(f"{title}: the model {name}, for {person}: {error}") from None
            notices |= dict.fromkeys(f"{name}: {text}" for text in found)
    lines += [f"  {name}: {', '.join(model.parameters)}" for name, model in chosen.items()]
    return "\n".join([*lines, "", *notices, f"{title}: no faults found." * (not notices)]).strip()


def _try(model: ChoiceModel, trials: Trials) -> list[str]:
    """Run a model at its typical parameters, and return anything that a user should be told."""
    sitting = Sitting(model, [trials], [np.zeros(len(trials), np.int64)])
    possible = np.isfinite(sitting.scores(model._space.typical[None, None])[0]).all(axis=1)
    if not possible.all() and "rt" not in model._explains:  # a typical delay may be too long
        raise Error(f"{trials.place(~possible)} has no chance under it. Add a lapse, or mend it.")
    return sitting.occupant.notices()
