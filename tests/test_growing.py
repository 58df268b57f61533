"""A repertoire of policies, and the rule that makes it grow."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import Small
from studies import windvane, written

import windvane as wv
from windvane.habits import Grow
from windvane.planning import Policies, Repertoire
from windvane.worlds import Typing

WORDS = ["abcd", "ddca"]
WORLD = Typing(4, cues=2, words=WORDS)


def typist(rules, planner=None, world=WORLD, **options):
    options = {"precision": 128, "information_gain": 0, "action_precision": 1} | options
    model = world.model(known=bool(world.words)).learning("E")
    memory = {"E": rules} | ({} if world.words else {"B": wv.memory.Truth()})
    return wv.Agent(model, planner or Repertoire(capacity=12), memory, **options)


def live(agent, trials):
    """Step an agent through some trials, and return what it held in each and what it typed."""
    lived = []
    for trial in trials:
        agent.observe([trial % 2, "none"])
        held, typed = agent.plan().policies[:, :, 1], []
        for letter in WORDS[trial % 2]:
            typed.append(agent.act()[1])
            agent.observe([trial % 2, "right" if "abcd"[typed[-1]] == letter else "wrong"])
        agent.end_trial()
        lived.append((list(map(tuple, held.tolist())), tuple(typed)))
    return lived


@pytest.mark.parametrize("commit", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_each_set_that_is_held_scores_as_enumeration_says(seed, commit):
    small = Small.random(seed, moves=4)
    planner = Repertoire(capacity=13, commit=commit, seed=seed)
    agent = wv.Agent(small.model().learning("E"), planner, {"E": Grow(1)}, novelty=1, precision=99)
    agent.set({"memory.A.rate": 0, "memory.B.rate": 0, "memory.D.rate": 0})
    outcomes, _ = small.sample(0, seed)
    belief, sets = small.belief(outcomes, []), set()
    for _ in range(3):
        agent.observe(small.outcomes[outcomes[0]])
        plan = agent.plan()
        listed = [
            [list(map(tuple, small.actions)).index(tuple(a)) for a in p] for p in plan.policies
        ]
        expected = [-small.policy_terms(belief, policy, 0)[:3].sum() for policy in listed]
        assert_allclose(plan.expected_free_energy, expected, atol=1e-10)
        sets.add(str(listed))
        for _ in range(4):
            agent.act()
            agent.observe([None] * len(agent.model.modalities))
        agent.end_trial()
    assert len(sets) > 1


def test_a_night_keeps_what_reduction_supports_and_varies_it():
    agent = typist(Grow(redraw=0), Repertoire(capacity=8), precision=8)
    held = live(agent, range(24))[0][0]
    evening = agent.counts["E"]
    evidence = [wv.habits.reduce(np.ones(8), evening, 1 - 15 / 16 * k)[0] for k in np.eye(8)]
    kept = np.less(evidence, 0)
    agent.sleep()
    assert 0 < kept.sum() == agent.diagnostics["E.kept"] < 8
    assert_allclose(agent.counts["E"], 1 + kept * (evening - 1) / 2)
    morning = np.array(live(agent, [0])[0][0])
    assert (morning[kept] == np.array(held)[kept]).all()
    changes = (morning[~kept, None] != morning[kept]).sum(axis=-1).min(axis=1)
    assert changes.tolist() == [1] * (~kept).sum()


@pytest.mark.parametrize("capacity", [1, 9, 256, 4096])
def test_no_policy_is_held_twice_and_only_those_held_are_followed(capacity):
    for held, typed in live(typist(Grow(2), Repertoire(capacity=capacity)), range(8)):
        assert len(set(held)) == len(held) == min(capacity, 256)
        assert typed in held


def test_a_set_that_lacks_the_right_policies_finds_them():
    planner = Repertoire(policies=[list(f"{a}{b}{a}{b}") for a in "abcd" for b in "abcd"])
    fixed, growing = (
        wv.simulate(typist(rule, planner), WORLD, 400, 8).trials.query("trial >= 350").reward.mean()
        for rule in (wv.memory.Accumulate(), Grow(8))
    )
    assert fixed == 0.5
    assert growing > 0.95


def test_it_works_among_more_policies_than_could_be_counted():
    world = Typing(40, cues=1)  # 2^80
    reward = wv.simulate(typist(Grow(2), Repertoire(), world), world, 160).trials.reward
    assert reward.iloc[0] < 0.55 < 0.9 < reward.iloc[-1]


def test_episodes_differ_yet_a_replay_meets_the_policies_that_were_held():
    agent = typist(Grow(4), precision=6)
    run = wv.simulate(agent, WORLD, 32, 2, record=["plans"])
    assert run.trials.equals(wv.simulate(agent, WORLD, 32, 2, threads=1).trials)
    record = run.record
    costs = np.sort(record.plans["expected_free_energy"][:, -1, 0])
    assert not np.allclose(*costs)
    for outcomes, actions, chances in zip(
        record.outcomes, record.joint_actions, record.action_probabilities, strict=True
    ):
        found = wv.fit.replay(agent, wv.fit.Choices(outcomes, actions), {"precision": 6})
        taken = np.take_along_axis(chances, actions[..., None], -1)[..., 0]
        assert_allclose(np.exp(found.log_probabilities), taken, rtol=1e-9)


def test_a_saved_agent_grows_on_as_it_would_have(tmp_path):
    agent = typist(Grow(4), precision=6)
    live(agent, range(10))
    agent.save(tmp_path / "typist")
    lived = live(agent, range(12))
    assert lived == live(wv.Agent.load(tmp_path / "typist"), range(12))
    assert lived[0][0] != lived[-1][0]


def test_a_study_file_sweeps_the_capacity(tmp_path):
    text = """
    trials = 48
    episodes = 4
    world = { kind = "typing", letters = 4 }
    model.learn.E = 1
    sweep = { "planner.capacity" = [4, 64] }
    [agent]
    precision = 128
    information_gain = 0
    planner = { kind = "repertoire" }
    memory = { B = "truth", E = { kind = "grow", day = 8 } }
    """
    assert windvane("run", written(tmp_path, text), "--out", tmp_path / "out").exit_code == 0
    few, many = pd.read_csv(tmp_path / "out" / "summary.csv").reward
    assert few + 0.15 < many


@pytest.mark.parametrize(("pays", "reward"), [("letters", 0.75), ("prefix", 0.25), ("word", 0)])
def test_typing_pays_as_it_says_and_its_model_agrees(pays, reward):
    world = Typing(4, cues=1, words=["ABCD"], pays=pays)
    for word, paid in ("aacd", reward), ("abcd", 1):
        agent = wv.Agent(world.model(known=True), Policies(policies=[list(word)]))
        assert wv.simulate(agent, world, 1).trials.reward[0] == paid
        agent.observe([0, "none"])
        assert agent.plan().utility[0] == pytest.approx(paid)
    wv.testing.check_world(Typing(3, pays=pays, period=5), Typing(3, pays=pays).model())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: typist(Grow(), Policies(2)), "needs the planner Repertoire"),
        (lambda: typist([Grow(), wv.habits.Sleep()]), "Use Grow without it"),
        (lambda: typist([Grow(), wv.memory.Window(4)]), "would undo Grow"),
        (lambda: wv.Agent(WORLD.model(), Repertoire(), {"B": Grow()}), "habits over policies"),
        (lambda: typist(Grow(), inference=wv.inference.Variational()), "policies that stay"),
        (lambda: typist(Grow(), Repertoire(policies=[[0], [0]])), "twice"),
        (lambda: typist(Grow(), Repertoire(capacity=1, policies=[[0], [1]])), "can hold 1"),
        (lambda: typist(Grow(), Repertoire(2, policies=[[0]])), "1 moves, not 2"),
        (lambda: wv.Agent(wv.worlds.WindyGrid().model(), Repertoire()), "a horizon"),
        (lambda: Typing(words=["abc"]), "4 words of 6 letters"),
        (lambda: Typing().model(known=True), "Give Typing its words"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(wv.Error, match=message):
        build()
