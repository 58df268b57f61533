"""The built-in tasks, and their models by name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from windvane.errors import Error, match, shown
from windvane.fit.models.base import ChoiceModel
from windvane.fit.tasks.bandit import BanditTask
from windvane.fit.tasks.base import Task
from windvane.fit.tasks.gambling import GamblingTask
from windvane.fit.tasks.go_no_go import GoNoGoTask
from windvane.fit.tasks.reversal import ReversalTask
from windvane.fit.tasks.two_step import TwoStepTask
from windvane.worlds import Reversal, TwoStep
from windvane.worlds.base import World
from windvane.worlds.experiments import Bandit, Gambling, GoNoGo

_KINDS: dict[type[World], type[Task]] = {
    Bandit: BanditTask,
    Gambling: GamblingTask,
    GoNoGo: GoNoGoTask,
    Reversal: ReversalTask,
    TwoStep: TwoStepTask,
}
_WORLDS = {world.kind: world for world in _KINDS}
FILES = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}  # each is a task too
TASKS = sorted([*_WORLDS, *FILES])


def task_of(task: Any) -> Task:
    """The task of a name, a task file, a world, or data that were read."""
    if isinstance(own := getattr(task, "_task", task), Task):
        return own
    if isinstance(task, World):
        return (_KINDS[_WORLDS[task.kind]] if task.kind in _WORLDS else Task)(task, given=True)
    if isinstance(task, os.PathLike) or str(task).lower().endswith(".toml"):
        return _from_file(Path(task))
    return _built_in(task)


def _built_in(name: Any) -> Task:
    spelt = str(name).replace("_", "-")
    name = match("task", {"gonogo": "go-no-go", "go-nogo": "go-no-go"}.get(spelt, spelt), TASKS)
    return _from_file(FILES[name]) if name in FILES else _KINDS[_WORLDS[name]](_WORLDS[name]())


def _from_file(path: Path) -> Task:
    from windvane.fit.tasks.task_file import read_task  # which brings in all that studies need

    return read_task(path, _built_in)


def chosen_models(models: Any, task: Task | World | None) -> dict[str, ChoiceModel]:
    """Models by name, from any of the forms that `estimate` takes."""
    if isinstance(models, ChoiceModel):
        return {"model": models}
    task = None if task is None else task_of(task)
    if models is None:
        models = task.default_models if task else ()
    given = [models] if isinstance(models, str) else models
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(None, name) for name in given] if isinstance(given, Sequence) else []
    if not pairs or not all(
        isinstance(m, str) or (n and isinstance(m, ChoiceModel)) for n, m in pairs
    ):
        raise Error(
            f"models must be names, or {{name: windvane.fit.Candidate}}, not {shown(models)}."
        )
    chosen, built_in = {}, task.models() if task else {}
    for name, model in pairs:
        if isinstance(model, ChoiceModel):
            chosen[str(name)] = model
            continue
        if not task or not built_in:
            raise Error(f"The built-in model {model!r} needs its task, as windvane.fit.read gives.")
        if model == "hidden-state-information" and model not in built_in:
            raise Error(f"The model {model} weighs asking for hints, but this task has none.")
        spelt = model if model in built_in else model.replace("_", "-")
        own = match(f"{task.name} model", spelt, [*built_in, "all"])
        for each in built_in if own == "all" else [own]:
            chosen[str(name) if name and own != "all" else each] = built_in[each]()
    return chosen
