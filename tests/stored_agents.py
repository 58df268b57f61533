"""Agents of every kind on a larger model, for the samples in `stored/agents-<version>/larger`.

To write those of a new version: python tests/stored_agents.py FOLDER [NAME ...]
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

import windvane as wv
from windvane.habits import Contexts as HabitContexts
from windvane.habits import Doubt, Fade, Gate, Grow, LastAction, Prune, Sleep
from windvane.inference import SPM, Exact, MeanField, Variational
from windvane.memory import (
    LSTM,
    Accumulate,
    Adaptive,
    ChangePoint,
    Constant,
    Contexts,
    Decay,
    Recency,
    Surprise,
    Window,
)
from windvane.planning import Backward, Policies, Repertoire, Sophisticated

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


def _agent(*parts, **options):
    return wv.Agent(*parts, action_precision=1, **options)


def _joined(depth, scheme=None, **join):
    """The third factor of the lowest level follows a level that learns and chooses."""
    rng = np.random.default_rng(1)
    upper = wv.Model(
        A=[wv.Counts(rng.integers(1, 9, (3, 3))), wv.Counts(rng.integers(1, 9, (2, 3)))],
        B=[rng.dirichlet(np.ones(3), (3, 3)).T],
        C=[[0, 1, 0], [0, 1]],
    )
    lowest = model("per state").replace(persistent=())
    agent = _agent(lowest, Backward(2), {"E": Decay(0.9)}, inference=scheme)
    agent = wv.Hierarchy(_agent(upper, None, {"A": Decay(0.8)}), agent, **join)
    return wv.Hierarchy(_agent(upper), agent, {0: 0}, moves=1) if depth == 3 else agent


def cases_since_2():
    """By name: what makes an agent that version 1 could not hold, and the calls before saving."""
    kept = Backward(3, tolerance=0.1, skip_below=0.5, count_work=True)
    doubts = {"B": [Accumulate(every="step"), Doubt()], "E": [LastAction(), Gate(), Fade(day=2)]}
    recent = {"A": Recency(), "B": Decay(0.8, every="choice")}
    fixed_point = wv.pymdp.FixedPoint(window=2)
    errands = {"links": {2: "action"}, "reports": {1: 2}, "moves": 2, "continuing": [0]}
    tastes = {"preferences": {0: (1, np.eye(5, 2))}, "entropy_below": 0.5}
    return {
        "kept-plan": (lambda: _agent(model("per state"), kept, doubts), 44),
        "repertoire": (lambda: _agent(model("policies"), Repertoire(3, 12), {"E": Grow(2)}), 43),
        "recency": (lambda: _agent(model(), Backward(3), recent), 43),
        "pymdp": (lambda: _agent(model(), wv.pymdp.Policies(2), inference=fixed_point), 43),
        "spm-tutorial": (lambda: _agent(model(), None, {"A": wv.spm.Forgetting(0.9)}), 44),
        "levels-errands": (lambda: _joined(2, **errands, opening=[0]), 49),
        "levels-mean-field": (lambda: _joined(2, MeanField(), links={2: 0}, **tastes), 52),
        "levels-three": (lambda: _joined(3, links={2: 0}), 59),
    }


def cases_since_3():
    """Likewise."""
    parts = {
        "habits": {
            "fast": wv.habits.Repetition(per=[0]),
            "order": wv.habits.Succession(),
            "staying": wv.habits.Staying(2, per=[1, 2]),
        },
        "reference": {1: wv.memory.Reference({0: 0, 1: 1, 2: 4}, rate=0.3)},
        "practice": wv.habits.Practice(),
        "carry": {"A": 0.5, "habits": 1},
    }
    rule = {"D": wv.memory.Custom(running_mean, {"keep": 0.2}, rate=2), "B.0": Sleep(2)}
    tied = model().replace(
        B=[*model().B[:2], np.dstack([np.eye(3), model().B[2][..., 0]])], follows={2: 1}
    )
    return {
        "habits-and-reference": (lambda: _agent(model(), Backward(2), rule, **parts), 44),
        "follower": (lambda: _agent(tied, Policies(2), inference=MeanField(), novelty=1), 43),
    }


def live(agent, calls, soft=False):
    """Make some of an agent's calls, counted from its first, and return all that it showed."""
    levels = [agent, agent.upper] if isinstance(agent, wv.Hierarchy) else [agent]
    trial, shown = 2 * (10 if levels[1:] else agent.model.moves or 1040) + 2, []
    for call in calls:
        rng = np.random.default_rng(call)
        if call % trial == trial - 1:
            agent.end_trial(bool(rng.random() < 0.6))
        elif call % 2:
            plan = agent.plan()
            shown += [plan.probabilities[:2], plan.utility[-1:], plan.action_probabilities[:2]]
            shown.append(agent.act())
        else:
            seen = [None if rng.random() < 0.1 else rng.integers(n) for n in OUTCOMES]
            seen[1] = wv.Soft(rng.dirichlet(np.ones(3))) if soft else seen[1]
            agent.observe(seen)
        shown.append([belief[0] for level in levels for belief in level.beliefs])
    for counts in (counts for level in levels for counts in level.counts.values()):
        tables = [t for t in counts if t is not None] if isinstance(counts, list) else [counts]
        shown.append([np.sqrt(table).sum() for table in tables])
    return np.concatenate([*shown, list(agent.diagnostics.values())]).tolist()


def carry_on(agent, pause, soft=False):
    return live(agent, range(pause, pause + 22), soft)


def _write(folder, names):
    agents = {
        name: (_agent(its_model, planner, memory, inference=scheme, seed=pause), pause, False)
        for name, (its_model, planner, scheme, memory, pause) in cases().items()
    }
    later = cases_since_2() | cases_since_3()
    agents |= {name: (make(), pause, True) for name, (make, pause) in later.items()}
    agents = {name: each for name, each in agents.items() if name in (names or agents)}
    expected = {}
    for name, (agent, pause, soft) in agents.items():
        live(agent, range(pause), soft) if pause else None
        agent.save(folder / f"{name}.npz")
        expected[name] = [float(f"{value:.12g}") for value in carry_on(agent, pause, soft)]
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    _write(Path(sys.argv[1]), sys.argv[2:])
