"""Learning the hidden states: maps of rooms, an agent that lives in one, and concepts."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from windvane._results import Results
from windvane._running import Workers
from windvane._settings import SEED, count
from windvane.agent import Agent
from windvane.planning import Backward
from windvane.report.map_figures import Graph
from windvane.reproduce.maps import judge, plain_em, walk
from windvane.simulation import Phase, Simulation
from windvane.structure import Concepts, Rebuild, blank, learn
from windvane.study.running import produce
from windvane.worlds import AliasedRoom, Patterns

EPISODES = 10
RESTARTS = 30
YOUTH, TRIPS = 120, 100  # trials of 50 moves
_VARIANTS = {"plain": {}, "noise": {"noise": 0.1}, "slip": {"slip": 0.1}, "empty": {"empty": True}}
_RIVALS = {"EM": 1, "EM, twice the states": 2}


class Setting(NamedTuple):
    """One row of the table of maps."""

    learner: str
    variant: str
    steps: int
    rows: int = 6
    columns: int = 8


_SETTINGS = [
    *(Setting("learn", "plain", steps) for steps in (1500, 2500, 5000)),
    *(Setting("learn", name, steps) for name in ("noise", "slip") for steps in (4000, 8000)),
    Setting("learn", "empty", 8000),
    *(Setting(who, "plain", 6000, *size) for who in ("learn", "EM") for size in ((5, 7), (7, 9))),
    *(Setting("EM", "plain", steps) for steps in (2500, 5000)),
    Setting("EM, twice the states", "plain", 5000),
    *(Setting("EM", name, 8000) for name in ("noise", "slip", "empty")),
]
_SORTINGS = [
    (n, noise, day) for n, day in ((400, 200), (1000, 200), (400, 0)) for noise in (0.1, 0.2)
]


def reproduce(
    folder: Path, episodes: int | None, seed: int, workers: Workers, overwrite: bool
) -> None:
    """Each episode has a room of its own, and ten sets of concepts."""
    episodes = count(1, 4096)("episodes", EPISODES if episodes is None else episodes)
    seeds = np.random.default_rng(SEED("seed", seed)).integers(2**62, size=10 * episodes).tolist()
    rooms = seeds[:episodes]
    parts: dict[str, tuple[Callable[..., pd.DataFrame], Sequence[object]]] = {
        "maps": (_map, [(setting, each) for setting in _SETTINGS for each in rooms]),
        "lives": (_life, [(sleeps, each) for sleeps in (True, False) for each in rooms]),
        "concepts": (_sorting, [(*sorting, each) for sorting in _SORTINGS for each in seeds]),
        "random": (_random, [(size, each) for size in (2, 4, 16) for each in rooms]),
    }

    def work(results: Results) -> None:
        room = AliasedRoom(layout=rooms[0])
        walked = walk(room, 5000, rooms[0])
        models = {
            "True": room.model(),
            "Learned": learn(walked.outcomes, walked.actions),
            "EM": plain_em(room, walked, RESTARTS, rooms[0]),
        }
        graphs = {name: Graph.of(model) for name, model in models.items()}
        results.save_note("graphs", {n: [g.shows, g.moves.tolist()] for n, g in graphs.items()})
        for name, (function, jobs) in parts.items():
            if not results.has(name):
                ended = dict(workers.map(function, jobs, f"Learning: {name}"))
                table = pd.concat([ended[job] for job in range(len(jobs))], ignore_index=True)
                results.save_table(name, table, csv=True)
        results.save_table("summary", _summary(results.table("maps")), csv=True)

    produce(folder, "structure", {"episodes": episodes, "seed": seed}, work, workers, overwrite)


def _map(job: tuple[Setting, int]) -> pd.DataFrame:
    setting, seed = job
    room = AliasedRoom(setting.rows, setting.columns, layout=seed, **_VARIANTS[setting.variant])  # type: ignore[arg-type]
    walked, started = walk(room, setting.steps, seed), time.thread_time()
    if setting.learner in _RIVALS:
        restarts = RESTARTS if setting.variant in ("plain", "slip") else RESTARTS // 3
        model, sure = plain_em(room, walked, restarts, seed, _RIVALS[setting.learner]), math.nan
    else:
        model = learned = learn(walked.outcomes, walked.actions)
        sure = learned.sizes.probability[len(model.factors[0])]
    found = {"seconds": time.thread_time() - started, "sure": sure} | judge(model, room, seed + 1)
    return pd.DataFrame([setting._asdict() | {"layout": seed} | found])


def _summary(maps: pd.DataFrame) -> pd.DataFrame:
    return maps.groupby(list(Setting._fields), sort=False, as_index=False).agg(
        rooms=("exact", "size"),
        exact=("exact", "sum"),
        fewest_states=("states", "min"),
        most_states=("states", "max"),
        gap=("gap", "median"),
        seconds=("seconds", "median"),
        arrive=("arrive", "mean"),
        length=("length", "mean"),
    )


def _life(job: tuple[bool, int]) -> pd.DataFrame:
    """It wanders at random in its youth. Then it stops learning, and wanders before each trip."""
    sleeps, seed = job
    room = AliasedRoom(goal=True, layout=seed)
    agent = Agent(
        blank(room.model()),
        Backward(20, discount=0.9),
        {"A+B": Rebuild()} if sleeps else None,
        action_precision=math.inf,
        information_gain=0,
    )
    youth = Phase(room, YOUTH, name="youth", parameters={"lapse": 1})
    wander = Phase(room, 1, name="wander", learn=False, parameters={"lapse": 1})
    phases = [youth, *[wander, Phase(room, 1, name="trip", learn=False)] * TRIPS]
    trials = Simulation(agent, phases, None, seed).run(0, 1, threads=1).trials
    kept = trials[trials["phase"] != "wander"].astype({"phase": str})
    columns = ["trial", "phase", "states", "success", "trip", "shortest"]
    name = "learns its states" if sleeps else "takes outcomes for states"
    return kept.reindex(columns=columns).assign(agent=name, layout=seed)


def _sorting(job: tuple[int, float, int, int]) -> pd.DataFrame:
    items, noise, day, seed = job
    world = Patterns(3 + seed % 6, noise=noise, layout=seed)
    agent = Agent(blank(world.model(), "concepts"), memory={"A+D": Concepts(day or None)})
    found = Simulation(agent, world, items, seed).run(0, 1, threads=1).trials["states"].iloc[-1]
    row = {"items": items, "noise": noise, "sleeps": day > 0, "kinds": world.kinds, "found": found}
    return pd.DataFrame([row])


def _random(job: tuple[int, int]) -> pd.DataFrame:
    """Independent outcomes, of unequal frequencies, whatever the action."""
    outcomes, rng = job[0], np.random.default_rng(job[1])
    shown = rng.choice(outcomes, 3000, p=rng.dirichlet(np.full(outcomes, 2.0)))
    actions = rng.integers(4, size=len(shown) - 1)
    models = {"states": learn(shown, actions), "if_exact": learn(shown, actions, noisy=False)}
    return pd.DataFrame(
        [{"outcomes": outcomes} | {n: len(m.factors[0]) for n, m in models.items()}]
    )
