"""Reference points, habits beside E, practice and carrying over, against their equations."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, expit, softmax
from studies import written

import windvane as wv
from windvane.habits import Practice, Repetition, Staying, Succession
from windvane.memory import Recency, Reference
from windvane.planning import Backward, Policies, Sophisticated
from windvane.worlds.experiments import Bandit

RANGES = {
    "precision": (1, 8),
    "novelty": (-1, 1),
    "lapse": (0, 0.1),
    "A.feedback.win": (0.3, 1.7),
    "A.feedback.loss": (0.3, 1.7),
    "memory.A.keep": (0.7, 1),
    "memory.A.overwrite": (0, 1),
    "practice.exponent": (-0.5, 0.5),
    "reference.feedback.rate": (0, 0.5),
    "reference.feedback.slope": (0.5, 4),
    "reference.feedback.start": (0.2, 0.8),
    **{f"habits.{name}.weight": (-2, 2) for name in ("fast", "slow", "sequence", "staying")},
    **{f"habits.{name}.keep": (0.3, 1) for name in ("fast", "slow", "sequence", "staying")},
    **{f"carry.{name}": (0, 1) for name in ("reference", "A", "habits.slow", "practice")},
}
CARRY = {"habits.sequence": 1, "habits.staying": 1}
CARRY |= dict.fromkeys(["reference", "A", "habits.slow", "practice"], 0.5)


def habits(per=None):
    kinds = {"fast": Repetition, "slow": Repetition, "sequence": Succession, "staying": Staying}
    return {name: kind(per=per) for name, kind in kinds.items()}


def person(world, planner=None, **options):
    return wv.Agent(
        world.model().replace(E=None, E_dependencies=None),
        planner or Backward(1),
        {"A": Recency()},
        action_precision=1,
        information_gain=0,
        habits=habits(["stimulus"]),
        reference={"feedback": Reference({"loss": 0, "win": 1})},
        practice=Practice(),
        carry=CARRY,
        **options,
    )


def drawn(count, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.uniform(*limits, count) for name, limits in RANGES.items()}


class Habits:
    """Those of one context."""

    def __init__(self, p, options):
        self.p, self.last, self.m = p, None, 0.5
        self.e, self.s, self.q = np.zeros(options), np.zeros(options), np.zeros((options, options))

    def logits(self):
        p, last = self.p, self.last
        logits = p["habits.fast.weight"] * np.log1p(self.e)
        logits += p["habits.slow.weight"] * np.log1p(self.s)
        if last is not None:
            others = np.arange(len(logits)) != last
            counts = self.q[last, others] + 1
            logits[others] += p["habits.sequence.weight"] * np.log(counts / counts.mean())
            logits[last] += p["habits.staying.weight"] * (self.m - 0.5)
        return logits

    def learn(self, action):
        for name, trace in ("fast", self.e), ("slow", self.s), ("sequence", self.q):
            trace *= self.p[f"habits.{name}.keep"]
        self.e[action] += 1
        self.s[action] += 1
        if self.last is not None:
            self.q[self.last, action] += 1
            self.m += (1 - self.p["habits.staying.keep"]) * ((action == self.last) - self.m)
        self.last = action


def novelty(*counts):
    mass = sum(counts)
    return sum(a / mass * (np.log(mass / a) + digamma(a + 1) - digamma(mass + 1)) for a in counts)


def by_the_equations(p, options, stimuli, actions, rewards, blocks):
    """P(each action) on every trial."""
    start, chances = p["reference.feedback.start"], []
    contexts, (w, n) = defaultdict(lambda: Habits(p, options)), np.zeros((2, 2, options))
    rho, t = start, 0
    for trial, (s, a, r) in enumerate(zip(stimuli, actions, rewards, strict=True)):
        if trial and blocks[trial] != blocks[trial - 1]:
            w, n, t = p["carry.A"] * w, p["carry.A"] * n, p["carry.practice"] * t
            rho = start + p["carry.reference"] * (rho - start)
            for each in contexts.values():
                each.e, each.s, each.last = 0 * each.e, p["carry.habits.slow"] * each.s, None
        liked, disliked = w[s] + p["A.feedback.win"], n[s] - w[s] + p["A.feedback.loss"]
        value = liked / (liked + disliked) + p["novelty"] * novelty(liked, disliked)
        logits = p["precision"] * (1 + t / 5) ** p["practice.exponent"] * value
        chances.append(
            (1 - p["lapse"]) * softmax(logits + contexts[s].logits()) + p["lapse"] / options
        )
        if a is None:
            continue
        for counts, gain in (w, expit(4 * p["reference.feedback.slope"] * (r - rho))), (n, 1):
            counts *= p["memory.A.keep"]
            counts[s, a] = (1 - p["memory.A.overwrite"]) * counts[s, a] + gain
        rho += p["reference.feedback.rate"] * (r - rho)
        contexts[s].learn(a)
        t += 1
    return np.array(chances)


def record(options, graded, trials=60):
    rng = np.random.default_rng(1)
    stimuli, rewards = rng.integers(2, size=trials).tolist(), rng.random(trials)
    actions = [None if rng.random() < 0.1 else int(rng.integers(options)) for _ in range(trials)]
    rewards = rewards if graded else rewards.round()
    shown = [wv.Soft([0, 1 - r, r]) if graded else 1 + int(r) for r in rewards]
    outcomes = [[[s, "none"], [s, o]] for s, o in zip(stimuli, shown, strict=True)]
    return stimuli, actions, rewards, outcomes


@pytest.mark.parametrize("block", [60, 20])
@pytest.mark.parametrize(("options", "graded"), [(4, True), (3, False), (2, True)])
def test_a_replay_follows_the_equations_in_lockstep(options, graded, block):
    agent, values = person(Bandit(tuple("abcd"[:options]), 2)), drawn(9)
    stimuli, actions, rewards, outcomes = record(options, graded)
    blocks = np.arange(60) // block
    choices = wv.fit.Choices(outcomes, actions, blocks=blocks)
    found = wv.fit.replay(agent, choices, values).log_probabilities[..., 0]
    for row, scores in enumerate(found):
        p = {name: column[row] for name, column in values.items()}
        chances = by_the_equations(p, options, stimuli, actions, rewards, blocks)
        expected = [
            math.nan if a is None else math.log(c[a]) for c, a in zip(chances, actions, strict=True)
        ]
        assert_allclose(scores, expected, rtol=1e-9)
    model = wv.fit.Candidate(
        agent, {name: wv.fit.Parameter(*ends) for name, ends in RANGES.items()}
    )
    score = model._score_people([model._prepared(choices)], [np.zeros(60, np.int64)])
    score(np.column_stack(list(values.values()))[:8, None, None])
    assert score.rows_in_lanes == 8


@pytest.mark.parametrize(
    "planner", [Backward(1), Policies(1), Sophisticated(1)], ids=lambda planner: planner.kind
)
@pytest.mark.parametrize("graded", [False, True])
def test_a_simulation_with_restarts_follows_them_too(planner, graded):
    world = Bandit(tuple("abc"), 2, graded=graded)
    p = {name: float(value[0]) for name, value in drawn(1, seed=2).items()}
    phases = [wv.Phase(world, 15, restart=True)] * 3
    run = wv.simulate(person(world, planner, parameters=p), phases, episodes=2, record=True)
    seen, trials = run.record, run.trials.query("episode == 1")
    stimuli, actions = seen.outcomes[1, :, 0, 0], seen.actions[1, :, 0, 1]
    expected = by_the_equations(p, 3, stimuli, actions, trials.reward, trials["repeat"].tolist())
    assert_allclose(seen.action_probabilities[1, :, 0], expected, rtol=1e-9)


@pytest.mark.parametrize("per", [None, ["place"]])
def test_two_moves_have_habits_by_move_or_by_place(per):
    world, p = wv.worlds.TwoStep(), {n: v[0] for n, v in drawn(1).items() if n.startswith("habits")}
    options = {"habits": habits(per), "parameters": p, "precision": 0, "action_precision": 1}
    agent = wv.Agent(world.model().replace(E=None), Backward(2), **options)
    seen, contexts = (
        wv.simulate(agent, world, 40, record=True).record,
        defaultdict(lambda: Habits(p, 2)),
    )
    for trial, move in np.ndindex(40, 2):
        context = contexts[seen.outcomes[0, trial, move, 0] if per else move]
        assert_allclose(seen.action_probabilities[0, trial, move], softmax(context.logits()))
        context.learn(seen.actions[0, trial, move, 0])


@pytest.mark.parametrize(
    "parts",
    [
        {"planner": Backward(2, soft=True)},
        {"planner": Sophisticated(2, soft=True)},
        {"planner": Policies(2), "inference": wv.inference.MeanField()},
        {"planner": Policies(2), "inference": wv.inference.Variational()},
        {"planner": Policies(2), "inference": wv.inference.SPM()},
    ],
    ids=["backward", "sophisticated", "mean-field", "variational", "spm"],
)
def test_practice_is_a_precision_under_every_planner_and_scheme(parts):
    model = wv.worlds.TMaze(left=0.7).model()
    practised = wv.Agent(model, **parts, practice=Practice(1, timescale=2), precision=0.2)
    for trial in range(3):
        plain = wv.Agent(model, **parts, precision=0.2 * (1 + trial / 2))
        for agent in practised, plain:
            agent.observe([None] * 3)
        assert_allclose(practised.plan().probabilities, plain.plan().probabilities)
        practised.end_trial()


def test_a_rule_that_remembers_more_than_counts_is_carried_whole():
    world, memory = wv.worlds.ReversingBandit(), {"A": wv.memory.Window(6)}

    def surprise(restart, **carry):
        agent = wv.Agent(world.model(), memory=memory, carry=carry)
        return wv.simulate(
            agent, [wv.Phase(world, 9, restart=restart)] * 2
        ).trials.surprise.tolist()

    assert surprise(True, A=1) == surprise(False) != surprise(True)
    with pytest.raises(wv.Error, match="all of it or none"):
        surprise(True, A=0.5)


def test_a_study_file_builds_the_same_agent(tmp_path):
    study = """
phases = [{ trials = 10, restart = true, repeat = 2 }]
episodes = 2
world = { kind = "drifting-bandit" }
sweep = { habits.slow.weight = [0.5], carry.reference = [0.3], practice.exponent = [0.6] }
[agent]
action_precision = 1
habits = { slow = { kind = "repetition", keep = 0.9 }, staying = "staying" }
reference.feedback = { values = { loss = 0, reward = 1 }, rate = 0.4 }
carry = { habits.slow = 1 }
"""
    wv.study.run(written(tmp_path, study), tmp_path / "out")
    world = wv.worlds.DriftingBandit()
    agent = wv.Agent(
        world.model(),
        action_precision=1,
        habits={"slow": Repetition(0.5, 0.9), "staying": Staying()},
        reference={"feedback": Reference({"loss": 0, "reward": 1}, rate=0.4)},
        practice=Practice(0.6),
        carry={"habits.slow": 1, "reference": 0.3},
    )
    expected = wv.simulate(agent, [wv.Phase(world, 10, restart=True)] * 2, episodes=2).trials
    columns = ["surprise", "reference.feedback"]
    assert_allclose(pd.read_parquet(tmp_path / "out/trials.parquet")[columns], expected[columns])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"habits": [Repetition()]}, "habits must be something like"),
        ({"habits": {"a.b": Repetition()}}, "without dots"),
        ({"habits": {"a": Repetition(per=["stimuls"])}}, "Did you mean 'stimulus'"),
        ({"habits": {"a": Staying()}, "planner": Policies(1, commit=True)}, "without commit"),
        ({"reference": {"feedback": Reference({"won": 1, "loss": 0})}}, "Did you mean 'win'"),
        ({"carry": {"habits.slow": 1}}, "Unknown learned part"),
        ({"carry": {"B": 1}}, "Unknown learned part"),
        ({"carry": {"A": 1, "A.feedback": 0.5}}, "twice"),
        ({"carry": {"A": 2}}, "at most 1"),
    ],
)
def test_slips_are_named(options, message):
    with pytest.raises(wv.Error, match=message):
        wv.Agent(Bandit().model(), **options)
