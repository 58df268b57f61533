"""Agents of every kind on a larger model, for the samples in `stored/agents-<version>/larger`.

To write those of a new version: python tests/stored_agents.py FOLDER
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

import windvane as wv
from windvane.habits import Contexts as HabitContexts
from windvane.habits import Gate, Prune, Sleep
from windvane.inference import SPM, Exact, MeanField, Variational
from windvane.memory import (
    LSTM,
    Accumulate,
    Adaptive,
    ChangePoint,
    Constant,
    Contexts,
    Decay,
    Surprise,
    Window,
)
from windvane.planning import Backward, Policies, Sophisticated

OUTCOMES, MOVES = (5, 3, 2), 3
LISTED = list(itertools.product([(0, 0, 0), (1, 1, 0), (2, 0, 0)], repeat=MOVES))


def running_mean(counts, experience, prior, state, keep=0.6):
    state[0] = keep * state[0] + experience
    return prior + state[0]


def model(habits=None, moves=MOVES):
    rng = np.random.default_rng(0)

    def counts(*shape):
        return wv.Counts(rng.integers(1, 9, shape) ** 2 / 16)

    built = wv.Model(
        A=[counts(5, 5), counts(3, 4, 3), counts(2, 3)],
        B=[counts(5, 5, 3), counts(4, 4, 2), 0.7 * np.eye(3) + 0.1],
        C=[np.arange(5) / 2, counts(3), [0, 1]],
        D=[counts(5), counts(4), [0.5, 0.3, 0.2]],
        A_dependencies=[[0], [1, 2], [2]],
        persistent={2: 0.8},
        moves=moves,
    )
    if habits is None:
        return built
    return built.learning("E", per=["0"] if habits == "per state" else None)


def cases():
    """By name: the model, planner, scheme and rules, and the calls made before saving."""
    step = {"every": "step"}
    planners = {
        "horizon": (Policies(2), "per state"),
        "commit": (Policies(2, commit=True), "policies"),
        "listed": (Policies(policies=LISTED), "policies"),
        "replan": (Policies(policies=[p[:1] for p in LISTED[::9]], replan=True), "policies"),
        "backward": (Backward(3, soft=True), "per state"),
        "sophisticated": (Sophisticated(2), "policies"),
        "listed-commit": (Policies(policies=LISTED, commit=True), "policies"),
    }
    pairs = [(s, p) for s in (Exact(), MeanField()) for p in list(planners)[:6]]
    pairs += [(SPM(), "listed"), (SPM(), "replan")]
    pairs += [(Variational(), p) for p in ("listed", "replan", "listed-commit")]
    pairs += [(Variational(credit="actions"), "listed")]
    memories = [
        {"B": Window(3), "A.1": Decay(0.8, **step), "E": [Gate(0.2), Sleep(2)]},
        {"A+B": Adaptive(), "D": Constant(0.2), "E": HabitContexts(3, sleep=Sleep(2))},
        {"B.1": ChangePoint(size=4), "A": LSTM(), "C": Surprise(), "B.0": Prune(2, threshold=-9)},
        {"B": Contexts(size=2, **step), "A": Accumulate(rate=0.5, **step), "D": running_mean},
    ]
    trial = 2 * MOVES + 2
    pauses = [5 * trial + 3, 5 * trial + 4, 5 * trial, 5 * trial + 1, 6 * trial - 1]
    found = {}
    for i, (scheme, planner) in enumerate(pairs):
        for j in i, i + 2:
            (plans, habits), pause = planners[planner], pauses[(j + i // 4) % len(pauses)]
            found[f"{scheme.kind}-{planner}-{len(found)}"] = (
                *(model(habits), plans, scheme, memories[j % len(memories)], pause),
            )
    found["unused"] = (model(), Policies(2), Exact(), memories[2], 0)
    for scheme in Exact(), MeanField():  # a trial so long that its history has wrapped
        found[f"{scheme.kind}-endless"] = (model(moves=None), Policies(), scheme, {}, 2 * 1030 + 1)
    return found


def live(agent, calls):
    """Make some of an agent's calls, counted from its first, and return all that it showed."""
    trial, shown = 2 * (agent.model.moves or 1040) + 2, []
    for call in calls:
        rng = np.random.default_rng(call)
        if call % trial == trial - 1:
            agent.end_trial(bool(rng.random() < 0.6))
        elif call % 2:
            plan = agent.plan()
            shown += [plan.probabilities[:2], plan.utility[-1:], plan.action_probabilities[:2]]
            shown.append(agent.act())
        else:
            agent.observe([None if rng.random() < 0.1 else rng.integers(n) for n in OUTCOMES])
        shown.append([belief[0] for belief in agent.beliefs])
    for counts in agent.counts.values():
        tables = [t for t in counts if t is not None] if isinstance(counts, list) else [counts]
        shown.append([np.sqrt(table).sum() for table in tables])
    return np.concatenate([*shown, list(agent.diagnostics.values())]).tolist()


def carry_on(agent, pause):
    return live(agent, range(pause, pause + 22))


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    for name, (own, planner, scheme, memory, pause) in cases().items():
        agent = wv.Agent(own, planner, memory, inference=scheme, action_precision=1, seed=pause)
        live(agent, range(pause)) if pause else None
        agent.save(folder / f"{name}.npz")
        expected[name] = [float(f"{value:.12g}") for value in carry_on(agent, pause)]
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
