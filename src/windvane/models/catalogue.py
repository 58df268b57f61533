"""Our models by name: those that suit each built-in task, and the standard ones."""

import copy
import functools
import importlib
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from windvane.experiment.tasks.base import Task
from windvane.models import full_agents
from windvane.models.agents import Builders, choosing_agents, pressing_agents
from windvane.models.base import ChoiceModel
from windvane.models.reversal_agents import reversal_agents
from windvane.models.standard import (
    dual_rw_trace,
    fading_trace,
    fading_variants,
    hmm_trace,
    hybrid7,
)
from windvane.models.two_step_agents import two_step_agents
from windvane.worlds.base import World

_DECLARES = re.compile(r"^(def model\(|model = )", re.MULTILINE)
_NO_TRACE = {"stickiness": 0, "trace_forgetting": 1}
_DELTA_RULE = {"forgetting": 0, "rest": 0.5, "trace_forgetting": 1}


@functools.cache
def standard_files() -> dict[str, Path]:
    """The file of each standard model."""
    files = sorted(Path(__file__).with_name("standard").glob("*.py"))
    return {f.stem.replace("_", "-"): f for f in files if _DECLARES.search(f.read_text("utf-8"))}


def standard(name: str, world: World) -> ChoiceModel:
    """A standard model, for a task's world."""
    module = importlib.import_module(f"windvane.models.standard.{standard_files()[name].stem}")
    return module.model if isinstance(module.model, ChoiceModel) else module.model(world)


def ours(build: Callable[[], ChoiceModel]) -> ChoiceModel:
    """A model of ours, whose names a user's columns may happen to share."""
    model = copy.copy(build())
    model._ours = True
    return model


def task_models(task: Task) -> Builders:
    """Those that are made for a task. Any other standard model may be named too."""
    world = task.world
    if task.family:
        models = _FAMILIES[task.family](world)
        agent = _FULL.get(task.family, full_agents.bandit)
        full = {"full": functools.partial(agent, world)} | _standard(world, "full-delta")
        return models and models | full
    if "fading-trace" not in task.default_models:
        return {}
    if world.moves == 1:
        return _standard(world, "fading-trace")
    rows = world.moves * math.prod(world._interface.outcomes)
    return {"fading-trace": functools.partial(fading_variants.with_moves, rows)}


def _standard(world: World, *names: str) -> Builders:
    return {name: functools.partial(standard, name, world) for name in names}


def _fixed(model: ChoiceModel, *values: Any, scale: str = "") -> Callable[[], ChoiceModel]:
    variant = model.fixing({name: value for each in values for name, value in each.items()})
    variant._scale = scale and f"beta multiplies values that run from {scale}"
    return lambda: variant


def _bandit(world: Any) -> Builders:
    if len(world.options) < 2:
        return {}
    filters = ["kalman", *["kalman-probit"] * (len(world.options) == 2)]
    delta = {"rw-sticky": _fixed(fading_trace.model, _DELTA_RULE, scale="0 to 1")}
    return (
        choosing_agents(world)
        | _standard(world, "fading-trace")
        | delta
        | _standard(world, *filters)
    )


def _gambling(world: Any) -> Builders:
    return choosing_agents(world) | _standard(world, "fading-trace", "pvl-delta", "orl", "vse")


def _go_no_go(world: Any) -> Builders:
    fading = {
        "fading-trace": _fixed(fading_variants.go_no_go),
        "fading": _fixed(fading_variants.go_no_go, _NO_TRACE),
    }
    return pressing_agents(world) | fading | _standard(world, "pavlovian")


def _reversal(world: Any) -> Builders:
    hints = {} if world.hints else dual_rw_trace.NO_HINTS
    learners = {
        "rw": dual_rw_trace.one_rate,
        "dual-rw": dual_rw_trace.with_hints,
        "hmm": hmm_trace.with_hints,
    }
    rivals = {
        f"{name}-{ending}": _fixed(model, hints, trace, scale="-1 to 1")
        for ending, trace in (("sticky", {"trace_forgetting": 1}), ("trace", {}))
        for name, model in learners.items()
    }
    fading = _fixed(fading_variants.with_hints if world.hints else fading_trace.model)
    return reversal_agents(world) | rivals | {"fading-trace": fading}


def _two_step(world: Any) -> Builders:
    cued, uncued = hybrid7.extended(world), hybrid7.extended(world, hybrid7.one_start)
    plain, traces, fading = (
        hybrid7.NO_TRACES,
        {"perseveration": 0},
        standard("fading-hybrid", world),
    )
    return two_step_agents(world) | {
        "hybrid7": _fixed(cued, plain, {"forgetting": 0}),
        "hybrid7-one-start-state": _fixed(uncued, plain, {"forgetting": 0}),
        "hybrid8-forget": _fixed(cued, plain),
        "hybrid-trace": _fixed(uncued, traces),
        "model-based-trace": _fixed(uncued, traces, {"weight": 1, "alpha_1": 0, "eligibility": 0}),
        "fading-trace": _fixed(fading, {"beta_free": 0}),
        "fading-hybrid": _fixed(fading),
    }


_FAMILIES: dict[str, Callable[[Any], Builders]] = {
    "bandit": _bandit,
    "table": _bandit,
    "gambling": _gambling,
    "go-no-go": _go_no_go,
    "reversal": _reversal,
    "two-step": _two_step,
}
_FULL: dict[str, Callable[..., ChoiceModel]] = {
    "reversal": full_agents.reversing,
    "two-step": full_agents.two_steps,
}
