"""Reading and checking a task file."""

import dataclasses
import functools
import inspect
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from windvane._files import read_text
from windvane._settings import FINITE, call_with_options, count
from windvane.agent import Agent
from windvane.engine.notices import warn
from windvane.errors import Error, match, shown
from windvane.estimate.parameters import Parameter
from windvane.experiment.arithmetic import Arithmetic
from windvane.experiment.tasks.base import Task
from windvane.fit.tasks.described import described_task
from windvane.fit.tasks.steps import Steps
from windvane.hierarchy import Hierarchy
from windvane.model import Model
from windvane.model.axis import names_axis
from windvane.models import catalogue
from windvane.models.agent_seat import Rating
from windvane.models.base import ChoiceModel
from windvane.models.candidates import Candidate, RatingCandidate
from windvane.models.rivals import Rival
from windvane.study.building import Builder
from windvane.study.design import AGENT_OPTIONS, JOIN_OPTIONS, flattened, spelt, table, upper_level
from windvane.study.sources import Sources
from windvane.worlds import ArrayWorld

VERSION = 1
MAX_BYTES = 4 * 2**20
_READING = (
    "columns", "codes", "missing", "where", "derive", "restart", "join", "outcome_range", "unit",
)  # fmt: skip
_AGENT = ("model", "agent", "upper", "steps", "success", "parameters", "links")
_KEYS = ("version", "title", "like", *_READING, "world", *_AGENT, "models", "formula", "times")
_VARIANT = ("fixed", "agent", "parameters", "links")
_RIVAL = ("parameters", "state", "links", "regressors", "ranges")
MAIN_MODEL = "active-inference"


def is_task_file(path: Path) -> bool:
    """Whether a TOML file describes a task, and not a study."""
    try:
        keys = {key.strip().lower() for key in tomllib.loads(read_text(path, MAX_BYTES))}
    except (tomllib.TOMLDecodeError, RecursionError):
        return False
    return bool(keys & {"steps", "like", "parameters", "links", "models"})


def read_task(path: Path, built_in: Callable[[str], Task], *, run_code: bool = True) -> Task:
    """The task in a file, with each of its models built and found sound."""
    text = read_text(path, MAX_BYTES)
    try:
        given = spelt(tomllib.loads(text), _KEYS, "the task")
        return _task(
            {"title": path.stem, **given}, Sources(path.parent, run_code=run_code), built_in
        )
    except tomllib.TOMLDecodeError as failure:
        raise Error(f"{path} is not valid TOML: {failure}.") from None
    except RecursionError:
        raise Error(f"{path} nests its tables or lists too deeply.") from None
    except Error as error:
        raise Error(f"{path.name}: {error}") from None


def _task(given: dict[str, Any], sources: Sources, built_in: Callable[[str], Task]) -> Task:
    if count()("version", given.get("version", VERSION)) > VERSION:
        raise Error(
            f"Its version is {given['version']}, but this windvane reads {VERSION}. Upgrade."
        )
    options = {key: given[key] for key in _READING if key in given}
    for key in {"columns", "codes", "where", "derive"} & options.keys():
        options[key] = table(options[key], f"[{key}]")
    maker, variants = _Maker(given, sources), dict[str, Any]()
    if "like" in given:
        if extra := [key for key in _AGENT if key in given]:
            raise Error(
                f"A task that is like a built-in one has that one's {extra[0]}. Remove either."
            )
        task = dataclasses.replace(built_in(str(given["like"])), name=str(given["title"]))
        options["world"] = given.get("world")
    else:
        codes = options.get("codes", {})
        by_label = {
            name: codes.pop(name) for name in list(codes) if isinstance(codes[name], Mapping)
        }
        task, variants = maker.described(by_label), {MAIN_MODEL: {}}
    task = dataclasses.replace(task, scheme=task.scheme.told(**options))
    listed = given.get("models", {})
    listed = {str(name): {"like": name} for name in listed} if isinstance(listed, list) else listed
    models = dict(task.models)
    for name, described in (variants | table(listed, "[models]")).items():
        try:
            models[name] = maker.model(table(described, "It"), task)
        except Error as error:
            raise Error(f"The model {name}: {error}") from None
    usual = [*variants, *models, *task.default_models] if variants else task.default_models
    analysis = {**task.analysis, **{k: v for k, v in given.items() if k in ("formula", "times")}}
    code = (*task.code, *sources.digests.values())
    return dataclasses.replace(
        task, models=models, default_models=usual, analysis=analysis, code=code
    )


def named_model(name: str, task: Task) -> tuple[str, ChoiceModel]:
    """One of a task file's models, or else one of ours, and its name as that is spelt."""
    made_for = catalogue.task_models(task)
    known = dict.fromkeys([*task.models, *made_for, *catalogue.standard_files()])
    if name == "hidden-state-information" and name not in known:
        raise Error(f"The model {name} weighs asking for hints, but this task has none.")
    name = match(f"{task.name} model", name if name in known else name.replace("_", "-"), known)
    if name in task.models:
        return name, task.models[name](task)
    usual = functools.partial(catalogue.standard, name, task.world)
    return name, catalogue.ours(made_for.get(name, usual))


def model_in_file(
    sources: Sources, where: str, task: Task | None, **options: object
) -> ChoiceModel:
    """What "file.py:name" is, or makes. A function may take the task's `world`."""
    found = sources.named(where)
    if inspect.isfunction(found):
        arguments = inspect.signature(found).parameters
        if "trial" in arguments:
            raise Error(
                f"{where} is a rival's function, which needs its parameters. Name a model, as in "
                f"model = windvane.fit.Rival({found.__name__}, ...), or give them in a task file."
            )
        world = {"world": task.world} if task and "world" in arguments else {}
        found = sources.make(where, world | options, ChoiceModel)
    if not isinstance(found, ChoiceModel):
        raise Error(f"{where} must be a model, such as a windvane.fit.Rival, not {shown(found)}.")
    return found


def _same(model: ChoiceModel, _: Task) -> ChoiceModel:
    return model


def _variant(
    name: str, fixed: dict[str, Any], free: dict[str, Parameter], task: Task
) -> ChoiceModel:
    others = {each: build for each, build in task.models.items() if each != name}
    return (
        named_model(name, dataclasses.replace(task, models=others))[1].freeing(free).fixing(fixed)
    )


class _Maker:
    """Builds what a file describes. Its `[model]`, `[agent]` and `[world]` are as in a study."""

    def __init__(self, given: Mapping[str, Any], sources: Sources) -> None:
        self._given, self._sources, self._builder = given, sources, Builder(sources)
        self._rating: Rating | None = None

    def described(self, codes: Mapping[str, Any]) -> Task:
        """A task with its own model and steps."""
        model = self._agent({}).model
        steps = Steps.described(model, self._given.get("steps"), codes)
        if model.moves not in (None, steps.moves):
            raise Error(
                f"The model has {model.moves} moves, so it needs {model.moves + 1} [[steps]]."
            )
        if self._struct:
            _warn_of_unseen(model, steps)
        goal = self._goal(model, steps)
        wanted = {m: int(outcome) for m, outcome in enumerate(goal) if outcome >= 0} or None
        self._rating = steps.rating and Rating(steps.rating[0], *steps.rating[2:])
        if "world" in self._given:
            world = self._builder._world(self._design)
        else:
            world = self._struct.world if self._struct else ArrayWorld([model])
        if isinstance(world, ArrayWorld):
            world = dataclasses.replace(world, moves=steps.moves, success=world.success or wanted)
        world._check(model)
        if world.moves != steps.moves:
            raise Error(
                f"The world has {world.moves} moves, so it needs {world.moves + 1} [[steps]]."
            )
        return described_task(str(self._given["title"]), world, steps, goal, "world" in self._given)

    def _goal(self, model: Model, steps: Steps) -> Any:
        """By default, the best outcome of the last-seen modality in which the model cares most."""
        goal = np.full(len(model._seen), -1)
        for name, outcome in table(self._given.get("success", {}), "success").items():
            m = names_axis("the model", model._seen).find(name, "modality")
            goal[m] = model.modalities[m].find(str(outcome), "outcome")
            if (steps.moves, m) not in steps.seen or steps.graded:
                raise Error(f"To tell success, the last step needs {name!r}, and nothing graded.")
        if steps.graded:
            goal[steps.graded[0]] = len(model.modalities[steps.graded[0]]) - 1
        liked = {
            m: c.reshape(len(c), -1)[:, -1]
            for m, c in enumerate(model.C)
            if (steps.moves, m) in steps.seen
        }
        most = max(liked, key=lambda m: np.ptp(liked[m]), default=None)
        unsaid = "success" not in self._given and not steps.graded
        if unsaid and most is not None and np.ptp(liked[most]):
            goal[most] = liked[most].argmax()
        return goal

    @property
    def _design(self) -> dict[str, Any]:
        usual: dict[str, Any] = {"world": "arrays", "model": {}, "agent": {}, "upper": None}
        return {key: self._given.get(key, value) for key, value in usual.items()}

    def _agent(self, changes: Any) -> Agent:
        """An SPM struct brings its own settings. Any other agent chooses by a plain softmax."""
        given = table(self._given.get("agent", {}), "[agent]") | table(changes, "agent")
        if factory := given.pop("factory", None):
            if "model" in self._given:
                raise Error("An agent from a factory has its own model. Remove [model].")
            return self._sources.make(factory, given, Agent)
        if not {"model", "world"} & self._given.keys():
            raise Error("It needs a [model]. `windvane new FILE --starter fit` writes an example.")
        options = spelt(given, AGENT_OPTIONS, "[agent]")
        world = self._builder._world(self._design)
        model = self._builder._model(self._design["model"], world)
        steps = self._given.get("steps")
        horizon = max(1, len(steps) - 1) if isinstance(steps, list) else 1
        usual = {"action_precision": 1, "planner": {"kind": "policies", "horizon": horizon}}
        if struct := self._struct:
            agent = self._builder._agent(options, model, world, struct.agent)
        else:
            agent = self._builder._agent(usual | options, model, world)
        if (upper := upper_level(self._given.get("upper"), "upper")) is None:
            return agent
        join = {name: value for name, value in upper.items() if name in JOIN_OPTIONS}
        return Hierarchy(self._builder._levels(upper, self._design), agent, **join)

    @property
    def _struct(self) -> Any:
        return self._builder._struct(table(self._given.get("model", {}), "[model]"))

    def model(self, described: dict[str, Any], task: Task) -> Callable[[Task], ChoiceModel]:
        """What builds one of `[models]`, for the task as the data show it."""
        if factory := described.pop("factory", None):
            model_in_file(self._sources, factory, task, **described)
            return functools.partial(model_in_file, self._sources, factory, **described)
        if function := described.pop("rival", None):
            given = spelt(described, _RIVAL, "a rival")
            free, links = _parameters(given.pop("parameters", {})), _links(given.pop("links", {}))
            return functools.partial(
                _same, Rival(self._sources.function(function), free, links=links, **given)
            )
        if name := described.pop("like", None):
            given = spelt(described, ("fixed", "parameters"), "a model that is like another")
            fixed, free = (
                dict(flattened(table(given.get("fixed", {}), "fixed"))),
                _parameters(given.get("parameters", {})),
            )
            return functools.partial(_variant, str(name), fixed, free)
        if "like" in self._given:
            raise Error(
                'Give it a function, rival = "file.py:function", a factory, or like = "MODEL".'
            )
        return functools.partial(
            _same,
            self._candidate(spelt(described, [*_VARIANT, "rival", "factory", "like"], "[models]")),
        )

    def _candidate(self, given: Mapping[str, Any]) -> ChoiceModel:
        free = _parameters(self._given.get("parameters", {})) | _parameters(
            given.get("parameters", {})
        )
        fixed = {
            match("parameter to fix:", name, free): FINITE(name, value)
            for name, value in flattened(table(given.get("fixed", {}), "fixed"))
        }
        links, struct = (
            _links(self._given.get("links", {})) | _links(given.get("links", {})),
            self._struct,
        )
        used = {name for link in links.values() for name in link.names}
        for name, text in struct._links(free.keys() - used).items() if struct else ():
            if name not in {*links, *free}:
                links[name] = Arithmetic(text)
                used |= links[name].names
        if struct:
            struct._check_fitted({*free, *links} - used)
        agent = self._agent(given.get("agent", {}))
        if self._rating:
            return RatingCandidate(agent, free, links, self._rating, fixed=fixed)
        return Candidate(agent, free, links, fixed=fixed)


def _links(given: Any) -> dict[str, Any]:
    return {name: Arithmetic(text) for name, text in flattened(table(given, "[links]"))}


def _warn_of_unseen(model: Model, steps: Steps) -> None:
    unseen = [
        f"{modality.name!r} in step {step + 1}"
        for step in range(steps.moves + 1)
        for m, modality in enumerate(model._seen)
        if (step, m) not in steps.seen
    ]
    if unseen:
        some = ", ".join(unseen[:6]) + ", ..." * (len(unseen) > 6)
        warn(
            f"SPM sees every modality at every time, but the steps leave out {some}. For SPM's "
            "numbers, give each in `outcomes` or `always`."
        )


def _parameters(given: Any, prefix: str = "") -> dict[str, Parameter]:
    """TOML makes nested tables of a dotted name that is not in quotes."""
    found: dict[str, Parameter] = {}
    for key, value in table(given, "[parameters]").items():
        name = prefix + key
        if (
            isinstance(value, Mapping)
            and value
            and all(isinstance(v, Mapping | list) for v in value.values())
        ):
            found |= _parameters(value, f"{name}.")
        elif isinstance(value, Mapping):
            found[name] = call_with_options(Parameter, value, f"parameter {name}")
        elif isinstance(value, list) and len(value) == 2:
            found[name] = Parameter(*value)
        else:
            raise Error(
                f"Give the parameter {name} its bounds, such as [0, 1], not {shown(value)}."
            )
    return found
