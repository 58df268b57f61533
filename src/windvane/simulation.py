"""Running many episodes of an agent in a world."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from windvane._running import thread_count
from windvane._settings import REQUIRED, SEED, Settings, count, flag, setting
from windvane.agent import Agent
from windvane.core.builder import afford
from windvane.engine import notices
from windvane.engine.config import Config
from windvane.engine.drivers.episodes import Episode, run_episodes
from windvane.engine.forgetting import read_forgotten
from windvane.engine.phases import EpisodeBuilder, PhaseConfig
from windvane.engine.record import Record, parts_to_record
from windvane.errors import Error, shown
from windvane.model import Model
from windvane.worlds.base import World

if TYPE_CHECKING:
    import pandas as pd

MAX_TRIALS = 10_000_000  # in one episode


@dataclass(frozen=True, eq=False)
class Phase(Settings):
    """Part of an episode. The agent takes what it has learned from one phase into the next.

    Args:
        world: A world that appears in several phases carries on from where it was.
        trials: How many.
        name: For the column `phase`. By default its number.
        learn: False freezes all learning, for a test.
        sleep: Whether the agent sleeps when the phase ends.
        model: In place of the agent's own, or its lowest level's, with the same tables learned.
        parameters: Values by dotted name that hold in this phase.
        forget: Learned tables that go back to their priors as the phase starts, such as
            `["B.place", "upper.E"]`. `{table: ties}` forgets only the columns with those numbers in
            the `tie` of its `Counts`.
        restart: Whether the agent goes back to how it began the episode, but for what its `carry`
            keeps, as at a new block of a replay.
    """

    world: World
    trials: int = setting(REQUIRED, count(1, MAX_TRIALS))
    _: KW_ONLY
    name: str | None = None
    learn: bool = setting(True, flag, kw_only=True)
    sleep: bool = setting(False, flag, kw_only=True)
    model: Model | None = None
    parameters: Mapping[str, float] | None = None
    forget: Any = setting(None, read_forgotten, kw_only=True)
    restart: bool = setting(False, flag, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.world, World):
            raise Error(f"Expected a world from windvane.worlds, not {shown(self.world)}.")


@dataclass(frozen=True, eq=False)
class Run:
    """What `simulate` returns.

    Attributes:
        trials: A row per trial: `episode` and `trial`, from 0; with phases, `phase` and `repeat`
            (how often that phase has come before); the world's measures; `surprise`; the steps
            that were `ruled_out`, `unsettled` or `cut_short`; and the agent's diagnostics.
        record: Every step, if that was asked for.
    """

    trials: "pd.DataFrame"
    record: Record | None = None

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {mean:.4g}" for name, mean in self._means().items())
        return f"Run({self._size()}; means: {means})"

    def _repr_html_(self) -> str:
        table = self._means().to_frame("mean per trial").to_html(float_format="{:.4g}".format)
        return f"<p>Run of {self._size()}</p>{table}"

    def _size(self) -> str:
        episodes = self.trials["episode"].nunique()
        return f"{episodes:,} episodes of {len(self.trials) // episodes:,} trials"

    def _means(self) -> "pd.Series[float]":
        indices = ["episode", "trial", "phase", "repeat"]
        return self.trials.drop(columns=indices, errors="ignore").astype(float).mean()


def simulate(
    agent: Agent,
    world: World | Sequence[Phase],
    trials: int | None = None,
    episodes: int = 1,
    *,
    seed: int = 0,
    threads: int | None = None,
    record: bool | Sequence[str] = False,
    first_episode: int = 0,
) -> Run:
    """Run independent episodes, each starting from the agent as it is now, which is left unchanged.

    An episode depends only on the agent, the world, the seed and its own number, so results are
    the same for any number of threads, and adding episodes leaves the earlier ones as they were.

    Args:
        agent: The agent.
        world: A world, or a list of `Phase`s.
        trials: Trials in an episode, unless phases say so.
        episodes: How many episodes.
        seed: For all random draws.
        threads: By default, one per processor.
        record: True, or some of "steps", "beliefs", "plans" and "counts", to fill `Run.record`.
        first_episode: The number of the first episode, for sharing a run out.
    """
    simulation = Simulation(agent, world, trials, seed)
    run = simulation.run(first_episode, episodes, threads=threads, record=record)
    for notice in notices_of(run.trials):
        notices.warn(notice)
    return run


def notices_of(trials: "pd.DataFrame") -> list[str]:
    """What a user should be told about a table of trials."""
    return [
        text for name, text in notices.TROUBLES.items() if name in trials and trials[name].any()
    ]


class Simulation:
    """The arguments of `simulate`, checked without compiling, and ready to run any episodes."""

    def __init__(self, agent: Agent, world: Any, trials: int | None, seed: int) -> None:
        if not isinstance(agent, Agent):
            raise Error(f"Expected a windvane.Agent, not {shown(agent)}.")
        self.agent, self.seed = agent, SEED("seed", seed)
        self._arguments = (agent, world, trials, seed)
        self._has_phases = isinstance(world, list | tuple)
        if self._has_phases != (trials is None):
            raise Error("Give either a world and its number of trials, or a list of phases.")
        if not self._has_phases:
            world = [Phase(world, count(1, MAX_TRIALS)("trials", trials))]
        if not world or not all(isinstance(phase, Phase) for phase in world):
            raise Error(f"Expected a list of windvane.Phase, not {shown(world)}.")
        self.phases: list[Phase] = list(world)
        self.trials = count(1, MAX_TRIALS)("An episode's trials", sum(p.trials for p in world))
        configs: dict[Any, Config] = {(None, ()): agent._config}
        configured: dict[Phase, PhaseConfig] = {}
        for phase in dict.fromkeys(self.phases):
            changes = dict(phase.parameters or {})
            if (key := (phase.model, tuple(changes.items()))) not in configs:
                configs[key] = agent._config.in_phase(phase.model, changes)
            configured[phase] = PhaseConfig(
                configs[key],
                phase.world,
                phase.trials,
                phase.learn,
                phase.sleep,
                phase.forget or {},
                phase.restart,
            )
        self._builder = EpisodeBuilder(
            [configured[phase] for phase in self.phases], agent._learned()
        )
        self.columns = self._builder.columns

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, self._arguments

    def run(
        self,
        first: int,
        episodes: int,
        *,
        threads: int | None = None,
        record: Any = False,
        progress: Callable[[int], None] | None = None,
    ) -> Run:
        """Run some episodes. `progress` hears now and then how many more trials are done."""
        episodes, first = count()("episodes", episodes), count(0)("first_episode", first)
        threads = min(thread_count(threads), episodes)
        builder, rows = self._builder, episodes * self.trials
        afford(
            8.0 * rows * (len(builder.columns) + 2),
            f"A table of {rows:,} trials",
            "Run it as a study, which streams to disk, or in parts with first_episode.",
        )
        parts = parts_to_record(record)
        buffer = builder.buffer(parts, episodes) if parts else None
        shared = {
            "seed": self.seed,
            "first_episode": first,
            "trials": self.trials,
            "results": np.full((len(builder.columns), rows), np.nan),
            "stop": np.zeros(1, np.int64),
        }
        loops = [builder.episode_loop(buffer, shared) for _ in range(threads)]
        _share_out(loops, range(first, first + episodes), progress)
        table = self._table(shared["results"], first, episodes)
        return Run(table, buffer.record() if buffer else None)

    def _table(self, results: Any, first: int, episodes: int) -> "pd.DataFrame":
        import pandas as pd

        columns: dict[str, Any] = {
            "episode": np.repeat(np.arange(first, first + episodes), self.trials),
            "trial": np.tile(np.arange(self.trials), episodes),
        }
        if self._has_phases:
            distinct = list(dict.fromkeys(self.phases))
            names = [str(distinct.index(p) if p.name is None else p.name) for p in self.phases]
            seen: Counter[str] = Counter()
            repeats = []
            for name in names:
                repeats.append(seen[name])
                seen[name] += 1
            phase = np.tile(np.repeat(range(len(names)), [p.trials for p in self.phases]), episodes)
            columns["phase"] = pd.Categorical(names, list(seen))[phase]
            columns["repeat"] = np.array(repeats)[phase]
        for (name, kind), values in zip(self._builder.columns.items(), results, strict=True):
            columns[name] = values.astype(kind, copy=False)
        return pd.DataFrame(columns, copy=False)


def _share_out(
    loops: list[Episode], episodes: range, progress: Callable[[int], None] | None
) -> None:
    """Threads take batches of episodes as they come free, while this one stays open to Ctrl-C."""
    size = -(-len(episodes) // (16 * len(loops))) if len(loops) > 1 else len(episodes)
    batches = iter(episodes[::size])

    def work(episode_loop: Episode) -> None:
        for first in batches:
            run_episodes(episode_loop, first, min(first + size, episodes.stop))

    run_episodes(loops[0], 0, 0)  # compiles here, where an interrupt can reach it
    with ThreadPoolExecutor(len(loops)) as pool:
        try:
            pending, reported = {pool.submit(work, episode_loop) for episode_loop in loops}, 0
            while pending:
                finished, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                if progress:
                    done = sum(episode_loop.done for episode_loop in loops)
                    progress(done - reported)
                    reported = done
        finally:
            loops[0].stop[0] = 1
