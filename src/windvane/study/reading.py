"""Reading and checking a study file."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from windvane._files import PathLike, as_path, read_text
from windvane._settings import SEED, count
from windvane.errors import Error, match
from windvane.simulation import Simulation
from windvane.study.building import Builder
from windvane.study.conditions import Condition, axes_of, baselines, cross, selection
from windvane.study.design import AGENT_OPTIONS, read_players, spelt, upper_level
from windvane.study.sources import Sources

VERSION = 1
MAX_BYTES = 4 * 2**20
MAX_EPISODE_TRIALS = 2_000_000  # an episode is held in memory whole
MAX_EPISODES = 5_000_000  # in all conditions together: each gets a row in the summaries
_DEFAULTS: dict[str, Any] = {
    "version": VERSION,
    "title": None,
    "trials": None,
    "episodes": 32,
    "seed": 0,
    "measure": None,
    "world": None,
    "model": {},
    "agent": {},
    "upper": None,
    "players": None,
    "phases": None,
    "variants": {},
    "sweep": {},
    "exclude": [],
    "baseline": {},
}
_COLUMNS = ("episode", "episodes", "trial", "phase", "repeat", "condition")


@dataclass(frozen=True, eq=False)
class Study:
    """A study whose every condition has been built, without compiling, and found sound."""

    title: str
    episodes: int
    seed: int
    measure: str  # the column that the report leads with
    conditions: list[Condition]
    simulations: list[Simulation]
    baselines: list[int | None]
    settings: dict[str, Any]  # all that the results depend on


def read_study(path: PathLike, *, run_code: bool = True, **changes: object) -> Study:
    """The study in a file, with any top-level keys changed. None changes nothing."""
    path = as_path(path)
    text = read_text(path, MAX_BYTES)
    try:
        given = spelt(tomllib.loads(text), _DEFAULTS, "the study")
        given |= {key: value for key, value in changes.items() if value is not None}
        sources = Sources(path.parent, run_code=run_code)
        return _study({**_DEFAULTS, "title": path.stem, **given}, sources)
    except tomllib.TOMLDecodeError as failure:
        raise Error(f"{path} is not valid TOML: {failure}.") from None
    except RecursionError:
        raise Error(f"{path} nests its tables or lists too deeply.") from None
    except Error as error:
        raise Error(f"{path.name}: {error}") from None


def _study(given: Mapping[str, Any], sources: Sources) -> Study:
    if count()("version", given["version"]) > VERSION:
        raise Error(
            f"Its version is {given['version']}, but this windvane reads {VERSION}. Upgrade."
        )
    if given["world"] is None:
        raise Error("The study needs a [world]. `windvane new FILE` writes an example.")
    episodes, seed = count()("episodes", given["episodes"]), SEED("seed", given["seed"])
    design = {key: given[key] for key in ("world", "model", "trials", "phases")}
    design["agent"] = spelt(given["agent"], AGENT_OPTIONS, "[agent]")
    design["upper"] = upper_level(given["upper"], "upper")
    if given["players"] is not None:
        design["players"] = read_players(given["players"], design)
    axes = axes_of(given["variants"], given["sweep"])
    baseline = selection(given["baseline"], axes, "[baseline]")
    if any(len(values) != 1 for values in baseline.values()):
        raise Error("[baseline] takes one value for each of its columns.")
    conditions = cross(design, axes, given["exclude"])
    chosen = {column: values[0] for column, values in baseline.items()}
    if not any(chosen.items() <= condition.labels.items() for condition in conditions):
        raise Error("No condition that is run has the values of [baseline]. Is it excluded?")
    if episodes * len(conditions) > MAX_EPISODES:
        raise Error(f"A study may have at most {MAX_EPISODES:,} episodes in all. Split it by seed.")
    builder = Builder(sources)
    simulations = [_simulation(builder, condition, seed) for condition in conditions]
    if episodes * sum(len(each.players) for each in simulations) > MAX_EPISODES:
        raise Error(f"Episodes times players may be {MAX_EPISODES:,} at most. Split it by seed.")
    measures = {name for simulation in simulations for name in simulation.columns}
    measures_and_players = {*measures, *["player"] * any(len(s.players) > 1 for s in simulations)}
    if taken := axes.keys() & {*measures_and_players, *_COLUMNS}:
        raise Error(f"The results have a column {taken.pop()!r} already. Rename that variant.")
    headline = simulations[0].phases[-1].world._interfaces[0].headline or "surprise"
    return Study(
        title=str(given["title"]),
        episodes=episodes,
        seed=seed,
        measure=match("measure", given["measure"] or headline, sorted(measures)),
        conditions=conditions,
        simulations=simulations,
        baselines=baselines(conditions, chosen),
        settings={**_without_unused(given), "files": sources.digests},
    )


def _without_unused(given: Mapping[str, Any]) -> dict[str, Any]:
    """One without levels or players keeps the settings by which its stored results are known."""
    return {
        key: value
        for key, value in given.items()
        if key not in ("upper", "players") or value is not None
    }


def _simulation(builder: Builder, condition: Condition, seed: int) -> Simulation:
    try:
        if (condition.design["trials"] is None) == (condition.design["phases"] is None):
            raise Error("Give either trials, such as `trials = 128` at the top, or [[phases]].")
        simulation = Simulation(*builder.build(condition.design), seed)
        rows = simulation.trials * len(simulation.players)
        what = "The trials of an episode" + ", times its players," * (rows > simulation.trials)
        count(1, MAX_EPISODE_TRIALS)(what, rows)
    except Error as error:
        raise Error(f"{error} (With {condition}.)" if str(condition) else str(error)) from None
    return simulation
