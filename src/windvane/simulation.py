"""Running many episodes of one or more players in a world."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from windvane._jit import Floats, Floats2
from windvane._rerun import Rerun, Seated
from windvane._running import thread_count
from windvane._settings import REQUIRED, SEED, Settings, count, flag, setting
from windvane.agent import Agent
from windvane.core.builder import afford
from windvane.engine import notices
from windvane.engine.config import Config
from windvane.engine.drivers.episodes import Episode, run_episodes
from windvane.engine.forgetting import Forgotten, read_forgotten
from windvane.engine.guests import Guest, PartnerGuest
from windvane.engine.phases import INDICES, EpisodeBuilder, PhaseConfig, naming
from windvane.engine.record import Record, parts_to_record
from windvane.errors import Error, shown
from windvane.model import Model
from windvane.worlds.base import SharedWorld
from windvane.worlds.partners import Partner

if TYPE_CHECKING:
    import pandas as pd

    from windvane.engine.explanation import Explanation

Player = Agent | Partner | Guest
_OF_A_PLAYER = re.compile(r"players\.(\d{1,9})\.(.+)", re.IGNORECASE)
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
        model: In place of the agent's own, or its lowest level's, with the same tables learned. For
            several players, a list with a model or None for each.
        parameters: Values by dotted name that hold in this phase, for every agent. A name such as
            "players.1.lapse" is for one of them.
        forget: Learned tables that go back to their priors as the phase starts, such as
            `["B.place", "upper.E"]`. `{table: ties}` forgets only the columns with those numbers in
            the `tie` of its `Counts`.
        restart: Whether the agent goes back to how it began the episode, but for what its `carry`
            keeps, as at a new block of a replay.
    """

    world: SharedWorld
    trials: int = setting(REQUIRED, count(1, MAX_TRIALS))
    _: KW_ONLY
    name: str | None = None
    learn: bool = setting(True, flag, kw_only=True)
    sleep: bool = setting(False, flag, kw_only=True)
    model: Model | Sequence[Model | None] | None = None
    parameters: Mapping[str, float] | None = None
    forget: str | Sequence[str] | Mapping[str, bool | Sequence[int] | None] | None = setting(
        None, read_forgotten, kw_only=True
    )
    restart: bool = setting(False, flag, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.world, SharedWorld):
            raise Error(f"Expected a world from windvane.worlds, not {shown(self.world)}.")

    def _changes(self, players: Sequence[Player]) -> list[tuple[Model | None, dict[str, float]]]:
        """Each player's model and parameters."""
        agents = [isinstance(player, Agent) for player in players]
        models: Any = self.model if isinstance(self.model, list | tuple) else [self.model]
        models = [None] * len(players) if self.model is None else models
        if len(models) != len(players):
            raise Error(
                f"A phase's model must be a list of one for each of {len(players)} players."
            )
        shared, single = {}, [dict[str, float]() for _ in players]
        for name, value in (self.parameters or {}).items():
            if found := _OF_A_PLAYER.fullmatch(str(name)):
                number = count(0, len(players) - 1)(f"The player in {name}", int(found[1]))
                single[number][found[2]] = value
            else:
                shared[name] = value
        for number, is_agent in enumerate(agents):
            if not is_agent and (models[number] or single[number]):
                raise Error(f"A phase cannot change player {number}, which is not an agent.")
        if not any(agents) and (shared or self.sleep or self.forget):
            raise Error("A phase's parameters, sleep and forget are for agents, and none plays.")
        return [(model, shared | each) for model, each in zip(models, single, strict=True)]


@dataclass(frozen=True, eq=False)
class Run:
    """What `simulate` returns.

    Attributes:
        trials: A row per trial, and with several players per `player` too: `episode` and `trial`,
            from 0; with phases, `phase` and `repeat` (how often that phase has come before); the
            world's measures; `surprise`; the steps that were `ruled_out`, `unsettled` or
            `cut_short`; and the agent's diagnostics.
        record: Every step, if that was asked for. With several players, a list of their records.
    """

    trials: "pd.DataFrame"
    record: Record | list[Record] | None = None
    _rerun: "Rerun | None" = field(default=None, repr=False)

    def agent(self, episode: int | None = None, player: int | None = None) -> Agent:
        """The agent as an episode left it, to inspect, save or carry on with.

        It has the settings of the last phase. The episode is run again to get it.

        Args:
            episode: By default the first.
            player: Which, if several are agents.
        """
        return self._again().agent(episode, player)

    def explain(
        self, trial: int, move: int = 0, *, episode: int | None = None, player: int | None = None
    ) -> "Explanation":
        """One decision, as `Agent.explain` gives it. The episode is run again to get it.

        Args:
            trial: As in `trials`.
            move: How many moves the player had made in that trial.
            episode, player: As in `agent`.
        """
        return self._again().explain(episode, player, trial, move)

    def _again(self) -> "Rerun":
        if self._rerun is None:
            raise Error(
                "A run that was copied or pickled keeps only its tables. Simulate it again."
            )
        return self._rerun

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.trials, self.record)  # a world or rule of the user's may not pickle

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {mean:.4g}" for name, mean in self._means().items())
        return f"Run({self._size()}; means: {means})"

    def _repr_html_(self) -> str:
        table = self._means().to_frame("mean per trial").to_html(float_format="{:.4g}".format)
        return f"<p>Run of {self._size()}</p>{table}"

    def _size(self) -> str:
        episodes = self.trials["episode"].nunique()
        players = self.trials["player"].nunique() if "player" in self.trials else 1
        size = f"{episodes:,} episodes of {len(self.trials) // episodes // players:,} trials"
        return size + f" for {players:,} players" * (players > 1)

    def _means(self) -> "pd.Series[float]":
        return self.trials.drop(columns=list(INDICES), errors="ignore").astype(float).mean()


def simulate(
    agent: Player | Sequence[Player],
    world: SharedWorld | Sequence[Phase],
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
        agent: The agent, or a list with one for each of the world's players. A partner, such as
            `worlds.TitForTat()`, or a rival, as a `fit.Player`, can take an agent's place.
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

    def __init__(
        self,
        agent: Player | Sequence[Player],
        world: SharedWorld | Sequence[Phase],
        trials: int | None,
        seed: int,
    ) -> None:
        self.players: list[Player] = (
            list(agent) if isinstance(agent, Sequence) and not isinstance(agent, str) else [agent]
        )
        for player in self.players:
            if not isinstance(player, Player):
                rival = hasattr(player, "likelihood")
                remedy = " A rival plays as windvane.fit.Player(rival, parameters)." * rival
                raise Error(f"Expected a windvane.Agent, not {shown(player)}.{remedy}")
        self.seed = SEED("seed", seed)
        self._arguments = (agent, world, trials, seed)
        self._has_phases = isinstance(world, list | tuple)
        if self._has_phases != (trials is None):
            raise Error("Give either a world and its number of trials, or a list of phases.")
        self.phases: list[Phase] = (
            list(cast(Sequence[Phase], world))
            if self._has_phases
            else [Phase(cast(SharedWorld, world), count(1, MAX_TRIALS)("trials", trials))]
        )
        if not self.phases or not all(isinstance(phase, Phase) for phase in self.phases):
            raise Error(f"Expected a list of windvane.Phase, not {shown(world)}.")
        self.trials = count(1, MAX_TRIALS)(
            "An episode's trials", sum(p.trials for p in self.phases)
        )
        self._configs: dict[Any, Config] = {}
        configured = {phase: self._configured(phase) for phase in dict.fromkeys(self.phases)}
        self.phase_configs = [configured[phase] for phase in self.phases]
        states = [each._learned() if isinstance(each, Agent) else None for each in self.players]
        self._builder = EpisodeBuilder(self.phase_configs, states)
        self.columns = self._builder.columns

    @property
    def agents(self) -> dict[int, Agent]:
        """The players that are agents, by number."""
        return {n: each for n, each in enumerate(self.players) if isinstance(each, Agent)}

    @property
    def agent(self) -> Agent:
        """The first of them."""
        return next(iter(self.agents.values()))

    def _configured(self, phase: Phase) -> PhaseConfig:
        if (seats := len(phase.world._interfaces)) != len(self.players):
            raise Error(
                f"{type(phase.world).__name__} is for {seats:,} player{'s' * (seats > 1)}, but "
                f"{len(self.players):,} would play. Give "
                + (f"a list of {seats:,} agents or partners." if seats > 1 else "one agent.")
            )
        players: list[Config | Guest] = []
        for number, (model, changes) in enumerate(phase._changes(self.players)):
            if not isinstance(player := self.players[number], Agent):
                players.append(PartnerGuest(player) if isinstance(player, Partner) else player)
            elif model is None and not changes:
                players.append(player._config)
            else:
                if (key := (number, model, tuple(changes.items()))) not in self._configs:
                    with naming(number, seats):
                        self._configs[key] = player._config.in_phase(model, changes)
                players.append(self._configs[key])
        return PhaseConfig(
            players, phase.world, phase.trials, phase.learn, phase.sleep,
            cast(Forgotten, phase.forget or {}), phase.restart,
        )  # fmt: skip

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, self._arguments

    def run(
        self,
        first: int,
        episodes: int,
        *,
        threads: int | None = None,
        record: bool | Sequence[str] = False,
        progress: Callable[[int], None] | None = None,
    ) -> Run:
        """Run some episodes. `progress` hears now and then how many more trials are done."""
        episodes, first = count()("episodes", episodes), count(0)("first_episode", first)
        threads = min(thread_count(threads), episodes)
        rows = episodes * self.trials * len(self.players)
        afford(
            8.0 * rows * (len(self.columns) + 2),
            f"A table of {rows:,} trials",
            "Run it as a study, which streams to disk, or in parts with first_episode.",
        )
        parts = parts_to_record(record)
        buffers = self._builder.buffers(parts, episodes) if parts else []
        shared = self._shared(first, episodes)
        loops = [self._builder.episode_loop(buffers, shared)[0] for _ in range(threads)]
        _share_out(loops, range(first, first + episodes), progress)
        records = [buffer.record(first) for buffer in buffers]
        return Run(
            self._table(shared["results"], first, episodes),
            records[0] if len(records) == 1 else records or None,
            Rerun(self, first, self._checksums(shared["results"], episodes)),
        )

    def empty_table(self) -> "pd.DataFrame":
        """The table of no episodes, which has the columns and their types."""
        return self._table(self._builder.blank_results(0), 0, 0)

    def loop_of(self, episode: int) -> tuple[Episode, Seated]:
        """A loop that is ready to run one episode, and each player's runtime in each phase."""
        return self._builder.episode_loop([], self._shared(episode, 1))

    def run_loop(self, loop: Episode, episode: int) -> float:
        """Run such a loop to its end, and return the episode's checksum."""
        _share_out([loop], range(episode, episode + 1), None)
        return float(self._checksums(loop.results, 1)[0])

    def _shared(self, first: int, episodes: int) -> dict[str, Any]:
        """The fields of `Episode` that all threads share."""
        return {
            "seed": self.seed,
            "first_episode": first,
            "trials": self.trials,
            "results": self._builder.blank_results(episodes * self.trials),
            "stop": np.zeros(1, np.int64),
        }

    def _checksums(self, results: Floats2, episodes: int) -> Floats:
        """`[episode]`: the first agent's surprise, by which an episode can be known again."""
        if not self.agents:
            return np.zeros(episodes)
        surprise = results[list(self.columns).index("surprise")]
        return surprise[min(self.agents) :: len(self.players)].reshape(episodes, -1).sum(axis=1)

    def _table(self, results: Any, first: int, episodes: int) -> "pd.DataFrame":
        import pandas as pd

        players = len(self.players)
        columns: dict[str, Any] = {
            "episode": np.repeat(np.arange(first, first + episodes), self.trials * players),
            "trial": np.tile(np.arange(self.trials).repeat(players), episodes),
        }
        if players > 1:
            columns["player"] = np.tile(np.arange(players), episodes * self.trials)
        if self._has_phases:
            distinct = list(dict.fromkeys(self.phases))
            names = [str(distinct.index(p) if p.name is None else p.name) for p in self.phases]
            seen: Counter[str] = Counter()
            repeats = []
            for name in names:
                repeats.append(seen[name])
                seen[name] += 1
            rows = [p.trials * players for p in self.phases]
            phase = np.tile(np.repeat(range(len(names)), rows), episodes)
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
