"""Saved agents as NumPy .npz archives, which are read without pickle.

The member `agent` is the document of `schema` as UTF-8 JSON, with a `digest` of it all. Values that
JSON lacks are objects with one key that names their type, and arrays are further members.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._files import PathLike, atomically, read_arrays
from windvane._kinds import class_of, from_data, to_data
from windvane._settings import Settings
from windvane.core.builder import State
from windvane.engine.config import Config, rules_by_tables
from windvane.engine.levels.config import Join, LevelsConfig
from windvane.errors import Error
from windvane.memory import Custom
from windvane.memory.base import Rule
from windvane.model import Counts, Model
from windvane.model.entries import is_sparse
from windvane.planning.function import FunctionPlanner
from windvane.saving.schema import FORMAT, VERSION
from windvane.saving.upgrades import upgrade

_HEAD = ("format", "version", "digest")
MAX_BYTES = 2**32


def save_agent(
    config: Config | LevelsConfig, state: State, path: PathLike, *, overwrite: bool
) -> None:
    """Write an agent's settings and state."""
    arrays: dict[str, Any] = {}
    body = {"config": _encoded(_options(config), arrays), "state": _encoded(state, arrays)}
    head = {"format": FORMAT, "version": VERSION, "digest": _digest(body, arrays)}
    arrays["agent"] = np.frombuffer(json.dumps(head | body).encode(), np.uint8)
    with atomically(path, overwrite=overwrite) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_agent(
    path: PathLike,
    memory: Mapping[str, object] | None,
    planner: Callable[..., ArrayLike] | None = None,
) -> tuple[Config | LevelsConfig, State]:
    """Read them again. Any rules in `memory` replace those that were saved under the same key."""
    arrays = read_arrays(path, MAX_BYTES)
    try:
        about = json.loads(arrays.pop("agent").tobytes())
        ours, newer = about["format"] == FORMAT, about["version"] > VERSION
        ours = ours and (newer or about["version"] in range(1, VERSION + 1))
        body = {name: value for name, value in about.items() if name not in _HEAD}
    except (KeyError, TypeError, ValueError, RecursionError):
        ours = False
    if not ours:
        raise Error(f"{path} is not a saved agent. Give a file written by Agent.save.")
    if newer:
        raise Error(f"{path} was saved by a later windvane. Upgrade to read it.")
    # Compiled code trusts the indices in a state, so an edited one must not reach it.
    if about.get("digest") != _digest(body, arrays):
        raise Error(f"{path} has been changed since it was saved. Go back to an earlier copy.")
    decoded = {name: _decoded(value, arrays) for name, value in body.items()}
    document = upgrade(decoded, int(about["version"]))
    options, rules = document["config"], rules_by_tables(memory)
    _give_planner(options.get("levels", [options]), planner, path)
    if "levels" not in options:
        return _config(options, rules, path, ""), document["state"]
    names, joins = tuple(options["names"]), tuple(Join(**join) for join in options["joins"])
    shares = LevelsConfig(tuple(options["levels"]), joins, names).by_level(rules)
    levels = zip(options["levels"], shares, names, strict=True)
    configs = tuple(
        _config(level_options, given, path, f"{name}.") for level_options, given, name in levels
    )
    return LevelsConfig(configs, joins, names), document["state"]


def _options(config: Config | LevelsConfig) -> dict[str, Any]:
    if isinstance(config, Config):
        return config._options()
    levels, joins = ([each._options() for each in parts] for parts in (config.levels, config.joins))
    return {"levels": levels, "joins": joins, "names": config.names}


def _give_planner(levels: list[dict[str, Any]], function: Any, path: PathLike) -> None:
    """Put a user's function back, at each level that was saved with only its name."""
    lacking = [level for level in levels if isinstance(level["planner"], dict)]
    if lacking and function is None:
        raise Error(
            f"The agent in {path} has a planner of your own, and a file holds no code. Give it "
            f"again: Agent.load(path, planner={lacking[0]['planner']['name']})."
        )
    if function is not None and not lacking:
        raise Error(f"The agent in {path} has a built-in planner. Leave out planner.")
    if len({level["planner"]["name"] for level in lacking}) > 1:
        raise Error("Levels with different planners of your own cannot be loaded. Save each level.")
    for level in lacking:
        level["planner"] = FunctionPlanner(function, level["planner"]["parameters"])


def _config(options: dict[str, Any], given: Any, path: PathLike, level: str) -> Config:
    saved = options["memory"]
    options["memory"] = saved | {
        k: _as_saved(rules, saved.get(k, ())) for k, rules in given.items()
    }
    for tables, rules in options["memory"].items():
        if any(isinstance(rule, dict) for rule in rules):
            raise Error(
                f"The agent in {path} has a rule of your own, and a file holds no code. Give it "
                f"again: Agent.load(path, memory={{{level + tables!r}: ...}})."
            )
    return Config(**options)


def _as_saved(given: Sequence[Rule], saved: Sequence[Rule | dict[str, Any]]) -> list[Rule]:
    """The rules that were given again, with the saved value of whatever they leave unsaid."""
    settings = next((rule for rule in saved if isinstance(rule, dict)), {})
    others = [rule for rule in saved if isinstance(rule, Rule)]
    if len(given) == 1 and isinstance(given[0], Custom) and len(others) < len(saved):
        given = [given[0] if isinstance(rule, dict) else rule for rule in saved]
    return [rule._filled_in(settings) if isinstance(rule, Custom) else rule for rule in given]


def _digest(body: Any, arrays: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(body).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _encoded(value: Any, arrays: dict[str, Any]) -> Any:
    """A value as JSON, with its arrays put aside."""

    def tagged(tag: str, content: Any) -> dict[str, Any]:
        return {tag: _encoded(content, arrays)}

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Custom):
        return tagged("custom", {n: v for n, v in value._options().items() if not callable(v)})
    if isinstance(value, FunctionPlanner):
        return tagged("custom", {"name": value.function.__name__, "parameters": value.parameters})
    if isinstance(value, Model):
        return tagged("model", value._arguments)
    if isinstance(value, Counts):
        return tagged("counts", value._options())
    if isinstance(value, Settings):
        try:
            class_of(Settings, value.kind, "part")
        except Error:
            raise Error(
                f"{type(value).__name__} is not built in and a file holds no code, so this agent "
                "could not be loaded again. Keep its `counts`, or use a built-in part."
            ) from None
        return tagged("part", to_data(value))
    if is_sparse(value):
        entries = value.tocoo()
        return tagged("sparse", [entries.data, entries.coords, entries.shape])
    if isinstance(value, Mapping):
        return tagged("table", list(value.items()))
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biuf":
        arrays[name := f"array{len(arrays)}"] = array
        return {"array": name}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_encoded(item, arrays) for item in value]
    return str(value)  # a label of some other type, which the model also knows by its text


def _decoded(data: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(data, list):
        return [_decoded(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    content = _decoded(content, arrays)
    if tag == "sparse":
        from scipy.sparse import coo_array

        values, coordinates, shape = content
        return coo_array((values, tuple(coordinates)), shape=tuple(shape))
    builders: dict[str, Any] = {
        "array": arrays.__getitem__,
        "table": dict,
        "custom": dict,
        "model": lambda arguments: Model(**arguments),
        "counts": lambda options: Counts(**options),
        "part": lambda described: from_data(Settings, described, "part"),
    }
    return builders[tag](content)
