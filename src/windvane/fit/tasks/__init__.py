"""Tasks and their models, from any of the ways in which a user names them."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from windvane._files import PathLike
from windvane.errors import Error, match, shown
from windvane.experiment.reading import Data
from windvane.experiment.tasks import BUILT_IN
from windvane.experiment.tasks.base import Task
from windvane.fit.tasks.task_file import model_in_file, named_model, read_task
from windvane.models.base import ChoiceModel
from windvane.models.catalogue import standard_files, task_models
from windvane.study.sources import Sources
from windvane.worlds.base import World

FILES = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}  # each is a task too
TASKS = sorted([*BUILT_IN, *FILES])
TaskLike = PathLike | World | Task | Data  # or a built-in task's name
Models = str | ChoiceModel | Sequence[str] | Mapping[str, str | ChoiceModel]


def task_of(task: TaskLike, *, run_code: bool = True) -> Task:
    """The task of a name, a task file, a world, or data that were read."""
    if isinstance(found := getattr(task, "_task", task), Task):
        return found
    if isinstance(task, World):
        known = BUILT_IN.get(task.kind)
        return replace(
            known or Task(task.kind or type(task).__name__, task), world=task, given=True
        )
    if isinstance(task, os.PathLike) or str(task).lower().endswith(".toml"):
        return read_task(Path(cast(PathLike, task)), _built_in, run_code=run_code)
    return _built_in(task)


def _built_in(name: Any) -> Task:
    spelt = str(name).replace("_", "-")
    name = match("task", {"gonogo": "go-no-go", "go-nogo": "go-no-go"}.get(spelt, spelt), TASKS)
    return read_task(FILES[name], _built_in) if name in FILES else BUILT_IN[name]


def chosen_models(models: Models | None, task: TaskLike | None) -> dict[str, ChoiceModel]:
    """Models by name, from any of the forms that `estimate` takes."""
    if isinstance(models, ChoiceModel):
        return {"model": models}
    task = None if task is None else task_of(task)
    if models is None and task:
        models = [*dict.fromkeys([*task.default_models, *task.models])]
        if not models:
            raise Error(
                f"The task {task.name} has no usual models. Name yours, with --model FILE.py, or "
                f"a standard one: {', '.join(standard_files())}."
            )
    given = [models] if isinstance(models, str) else models
    if isinstance(given, Mapping):
        pairs: list[tuple[str | None, str | ChoiceModel]] = list(given.items())
    else:
        pairs = [(None, name) for name in given] if isinstance(given, Sequence) else []
    if not pairs or not all(
        isinstance(m, str) or (n and isinstance(m, ChoiceModel)) for n, m in pairs
    ):
        raise Error(
            f"models must be names, or {{name: windvane.fit.Candidate}}, not {shown(models)}."
        )
    chosen, sources = dict[str, ChoiceModel](), functools.cache(lambda: Sources(Path()))
    for name, model in pairs:
        if isinstance(model, ChoiceModel):
            found = {str(name): model}
        elif ".py" in model.lower():
            file, _, function = (
                model.rpartition(":") if not model.lower().endswith(".py") else (model, "", "model")
            )
            label = Path(file).stem if function == "model" else function
            found = {str(name or label): model_in_file(sources(), f"{file}:{function}", task)}
        elif not task or not task.scheme.roles:
            raise Error(f"The built-in model {model!r} needs its task, as windvane.fit.read gives.")
        elif model.casefold() == "all":
            found = dict(named_model(each, task) for each in [*task_models(task), *task.models])
        else:
            spelt, built = named_model(model, task)
            found = {str(name or spelt): built}
        if twice := [each for each in found.keys() & chosen.keys() if ".py" in str(model).lower()]:
            raise Error(f"Two models are called {twice[0]!r}. Rename one's file.")
        chosen |= found
    return chosen
