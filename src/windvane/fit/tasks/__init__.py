"""The built-in tasks, and their models by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from windvane.errors import Error, match, shown
from windvane.fit.models.base import ChoiceModel
from windvane.fit.tasks.base import Task
from windvane.fit.tasks.reversal import ReversalTask
from windvane.fit.tasks.two_step import TwoStepTask
from windvane.worlds.base import World

TASKS: dict[str, Task] = {task.name: task for task in (TwoStepTask(), ReversalTask())}


def task_of(task: Any) -> Task:
    """The task of a name or a world."""
    if not isinstance(task, World):
        return TASKS[match("task", str(task).replace("_", "-"), TASKS)]
    if task.kind not in TASKS:
        raise Error(f"{type(task).__name__} is no built-in task. Choose from {', '.join(TASKS)}.")
    return TASKS[task.kind]


def chosen_models(models: Any, world: World | None) -> dict[str, ChoiceModel]:
    """Models by name, from any of the forms that `estimate` takes."""
    if isinstance(models, ChoiceModel):
        return {"model": models}
    if models is None:
        models = task_of(world).usual_models if world else ()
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
    chosen = {}
    for name, model in pairs:
        if isinstance(model, ChoiceModel):
            chosen[str(name)] = model
            continue
        if world is None or world.kind not in TASKS:
            raise Error(f"The built-in model {model!r} needs its task, as windvane.fit.read gives.")
        built_in = task_of(world).models(world)
        if model == "hidden-state-information" and model not in built_in:
            raise Error(f"The model {model} weighs asking for hints, but this task has none.")
        own = match(f"{world.kind} model", model.replace("_", "-"), [*built_in, "all"])
        for each in built_in if own == "all" else [own]:
            chosen[str(name) if name and own != "all" else each] = built_in[each]()
    return chosen
