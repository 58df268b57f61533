"""Past the paper: how soon a specialist recovers when the reward changes sides."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windvane.agent import Agent
from windvane.engine.record import Record
from windvane.habits import Contexts, Gate, Sleep
from windvane.memory.base import Rule
from windvane.planning import Policies
from windvane.reproduce.maze_odds import expected_reward
from windvane.simulation import Phase, Simulation
from windvane.worlds import TwoStepMaze

DAY, TRAINING = 8, 256
STAYS = (("left", 128), ("right", 256), ("left", 128))
RECOVERED = 0.85  # of a possible 0.892
_BATCH = 25  # episodes recorded at a time
_SLEEP = Sleep(DAY, inclusion=0.5)  # as in the paper
RULES: dict[str, Sequence[Rule]] = {
    "plain": [_SLEEP],
    "contexts": [Contexts(sleep=_SLEEP)],
    "gate": [Gate(), _SLEEP],
    "gate + contexts": [Gate(), Contexts(sleep=_SLEEP)],
}


def recover(job: tuple[str, int, int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One rule's summary and curve, over some episodes from a seed.

    The specialist is trained as in the paper. It then goes on learning and sleeping under the
    test's poor first cue: at home, with the reward on the other side, and at home again.
    """
    rule, episodes, seed = job
    home = TwoStepMaze(arms="left")
    planner, memory = Policies(policies=home.policies), {"E": RULES[rule]}
    poor = {side: TwoStepMaze(arms=side, cue_reliability=(0.65, 0.99)) for side, _ in STAYS}
    trained, tested = (
        Agent(model, planner, memory, precision=0.25, action_precision=10_000)
        for model in (home.model(), poor["left"].model(reward=4))
    )
    phases = [Phase(home, TRAINING), *(Phase(poor[s], n, model=tested.model) for s, n in STAYS)]
    counts = habits_by_trial(Simulation(trained, phases, None, seed), episodes)
    starts = np.cumsum([phase.trials for phase in phases[:-1]])
    habits = np.split(counts, starts, axis=1)[1:]
    before, away, back = (
        expected_reward(tested, poor[side], counts)
        for (side, _), counts in zip(STAYS, habits, strict=True)
    )
    summary = {
        "rule": rule,
        "reward_at_home": before.mean(),
        "reward_away": away.mean(),
        "share_that_recover": (away >= RECOVERED).any(axis=1).mean(),
        "median_trials_to_recover": _median_wait(away),
        "median_trials_back_home": _median_wait(back),
    }
    curve = np.hstack([before, away, back]).mean(axis=0)
    trials = np.arange(len(curve)) - STAYS[0][1]
    return pd.DataFrame([summary]), pd.DataFrame({"rule": rule, "trial": trials, "reward": curve})


def habits_by_trial(simulation: Simulation, episodes: int) -> np.ndarray:
    """The counts `[episode, trial, policy]` with which each trial starts."""
    batches = []
    for first in range(0, episodes, _BATCH):
        size = min(_BATCH, episodes - first)
        record = simulation.run(first, size, threads=1, record=["counts"]).record
        assert isinstance(record, Record)
        assert record.counts is not None
        batches.append(record.counts["E"][:, :, 0].copy())
    return np.concatenate(batches)


def _median_wait(rewards: np.ndarray) -> float:
    """Trials before the expected reward first reaches the level. Infinite if it never does."""
    reached = rewards >= RECOVERED
    return float(np.median(np.where(reached.any(axis=1), reached.argmax(axis=1), np.inf)))
