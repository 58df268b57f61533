"""Closer looks at a few conditions, for the report: one recorded episode, and cells visited."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane.engine.record import Record
from windvane.simulation import Phase, Run, Simulation
from windvane.study.reading import Study
from windvane.worlds import WindyGrid
from windvane.worlds.grid_models import COMPASS

MAX_CONDITIONS = 8
MAX_AGENTS = 2  # shown of a condition
MAX_STEPS = 640  # shown of an episode
MAX_COUNTS = 1500  # shown per trial
MAX_RECORDED = 20_000_000  # numbers in a record
_LIKELIEST = 12  # states shown per factor


def save_samples(results: Results, study: Study, chosen: Sequence[int] | None = None) -> None:
    """Keep the note `viewer`, and for grids the table `visits`, by default of a few conditions."""
    if chosen is None:
        spread = np.linspace(0, len(study.conditions) - 1, MAX_CONDITIONS).round().astype(int)
        chosen = sorted(set(spread.tolist()))
    episodes, visits = [], []
    for number in chosen:
        simulation = study.simulations[number]
        for player in list(simulation.agents)[:MAX_AGENTS]:
            name = str(study.conditions[number]) or study.title
            name += f", player {player}" * (len(simulation.players) > 1)
            if (episode := sample_episode(simulation, player)) is not None:
                episodes.append({"name": name, **episode})
        if len(simulation.phases) == 1 and isinstance(simulation.phases[0].world, WindyGrid):
            visits.append(_visits(simulation, study.episodes).assign(condition=number))
    results.save_note("viewer", episodes)
    if visits:
        results.save_table("visits", pd.concat(visits))


def _shortened(simulation: Simulation, trials: int) -> tuple[Simulation, list[Phase]]:
    """The first trials of a simulation's episodes, and the phase of each of those trials."""
    phases: list[Phase] = []
    of_trial: list[Phase] = []
    for phase in simulation.phases:
        if (left := trials - len(of_trial)) > 0:
            phases.append(
                phase if phase.trials <= left else dataclasses.replace(phase, trials=left)
            )
            of_trial += [phase] * phases[-1].trials
    return Simulation(simulation.players, phases, None, simulation.seed), of_trial


def _visits(simulation: Simulation, episodes: int) -> pd.DataFrame:
    """Mean visits per trial to each cell, by the compass point nearest to the wind."""
    world = simulation.phases[0].world
    assert isinstance(world, WindyGrid)
    trials = max(1, min(simulation.trials, 1024, 100_000 // world.moves))
    episodes = max(1, min(episodes, 32, 100_000 // (world.moves * trials)))
    run = _shortened(simulation, trials)[0].run(0, episodes, threads=1, record=["steps"])
    assert isinstance(run.record, Record)
    cells = run.record.states.reshape(len(run.trials), -1)
    point = (run.trials["wind_angle"] / 90 + 0.5).astype(int).to_numpy() % 4
    symbols = world._grid.symbols
    column, row = np.divmod(np.arange(len(symbols)), world._grid.shape[0])
    winds = (
        {"calm": point >= 0}
        if not world.strength
        else {COMPASS[p]: point == p for p in np.unique(point)}
    )
    return pd.concat(
        pd.DataFrame({
            "wind": wind, "row": row, "column": column, "symbol": symbols,
            "visits": np.bincount(cells[during].ravel(), minlength=len(symbols)) / during.sum(),
        })
        for wind, during in winds.items()
    )  # fmt: skip


def _rounded(array: Any) -> Any:
    """Nested lists for JSON, short, and with None for what is missing."""
    values = np.round(np.asarray(array, float), 3)
    whole = np.isfinite(values) & (values == np.round(values)) & (np.abs(values) < 1e15)
    plain = values.astype(object)
    plain[whole] = values[whole].astype(np.int64)
    plain[~np.isfinite(values)] = None
    return plain.tolist()


def sample_episode(simulation: Simulation, player: int = 0) -> dict[str, Any] | None:
    """Episode 0, as far as it fits, in the form that the viewer reads."""
    runtime, model = simulation.agents[player]._runtime, simulation.agents[player].model
    names = getattr(runtime.config, "names", [""])
    levels = list(zip(names, runtime.levels, strict=True))[::-1]
    learned = [(name, t) for name, level in levels for t in level.builder.tables if t.counts]
    sizes = [
        len(t.prior) if t.counts and t.counts.effects is not None else math.prod(t.shape)
        for _, t in learned
    ]
    parts = ["beliefs", "plans", *(["counts"] if sum(sizes) <= MAX_COUNTS else [])]
    per_step = len(simulation.players) * (
        2 * len(runtime.builder.decision.cost) + len(runtime.builder.belief.marginals) + MAX_COUNTS
    )
    steps = max(phase.world.moves for phase in simulation.phases) + 1
    trials = min(max(MAX_STEPS, steps), MAX_RECORDED // per_step, 8 * MAX_STEPS) // steps
    if not trials or len(model._joint_actions) > 64:
        return None
    shortened, phases = _shortened(simulation, trials)
    run = shortened.run(0, 1, record=parts)
    if isinstance(run.record, list):
        rows = run.trials[run.trials["player"] == player].drop(columns="player")
        run = Run(rows, run.record[player])
    kinds = [kind for record in _records(run) for kind in (record.counts or {}).values()]
    tables = [array for kind in kinds for array in (kind if isinstance(kind, list) else [kind])]
    tables = [array[0] for array in tables if array is not None]
    worlds = list({id(phase.world): phase.world for phase in phases}.values())
    return {
        **_level_axes(*levels[0]),
        "levels": [_level_axes(*level) for level in levels[1:]],
        "grids": [
            {"rows": w._grid.rows, "strength": w.strength} if isinstance(w, WindyGrid) else None
            for w in worlds
        ],
        "tables": [_table_axes(*t, a.shape[2:]) for t, a in zip(learned, tables, strict=False)],
        "trials": [
            _trial(run, trial, phase, tables)
            | {"world": [world is phase.world for world in worlds].index(True)}
            for trial, phase in enumerate(phases)
        ],
    }


def _records(run: Run) -> Iterator[Record]:
    """Each level's, from the lowest up."""
    record: Any = run.record
    while record:
        yield record
        record = record.upper


def _level_axes(name: str, level: Any) -> dict[str, Any]:
    model = level.config.model
    return {
        "level": name,
        "factors": [{"name": axis.name, "labels": axis.labels} for axis in model.factors],
        "modalities": [{"name": axis.name, "labels": axis.labels} for axis in model.modalities],
        "actions": model._joint_action_axis().labels,
    }


def _table_axes(level: str, table: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    names = [axis.name for axis in table.axes]
    labels = [axis.labels for axis in table.axes]
    if table.counts.effects is not None:
        names, labels = ["effect", "group"], [[str(i) for i in range(length)] for length in shape]
    return {"name": f"{level}.{table.name}".lstrip("."), "axes": names, "labels": labels}


def _trial(run: Run, trial: int, phase: Phase, tables: list[Any]) -> dict[str, Any]:
    record, *above = _records(run)
    moves = int((record.joint_actions[0, trial] >= 0).sum())
    row = run.trials.iloc[trial].drop(["episode", "trial", "phase", "repeat"])
    return {
        "phase": phase.name,
        "measures": dict(zip(row.index, _rounded(row), strict=True)),
        "states": record.states[0, trial, : moves + 1].tolist(),
        **_level_trial(record, trial, moves),
        "levels": [_level_trial(upper, trial, moves) for upper in above],
        "counts": [_rounded(table[trial, 0].ravel()) for table in tables],
    }


def _level_trial(record: Any, trial: int, moves: int) -> dict[str, Any]:
    def likeliest(belief: Any) -> list[Any]:
        states = np.sort(np.argsort(-belief, kind="stable")[:_LIKELIEST])
        return [[int(s), round(float(belief[s]), 3)] for s in states if belief[s] >= 0.0005]

    level_steps = record.level_step
    return {
        "steps": None if level_steps is None else level_steps[0, trial, : moves + 1].tolist(),
        "outcomes": record.outcomes[0, trial, : moves + 1].tolist(),
        "taken": record.joint_actions[0, trial, :moves].tolist(),
        "chances": _rounded(record.action_probabilities[0, trial, :moves]),
        "terms": {k: _rounded(v[0, trial, :moves]) for k, v in record.action_terms.items()},
        "beliefs": [[likeliest(f[0, trial, s]) for f in record.beliefs] for s in range(moves + 1)],
    }
