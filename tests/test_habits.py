"""Habits over policies and over actions, and the maze in which the paper trains them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane.worlds import TwoStepMaze

REFERENCE = Path(__file__).parent / "reference/habits"
MAZE = json.loads((REFERENCE / "two_step_maze.json").read_text())
TRIALS = json.loads((REFERENCE / "trials_exact.json").read_text())["trials"]
VARIANTS = {"train": (0.99, 6), "test": ((0.65, 0.99), 4)}


def maze_model(variant):
    cues, reward = VARIANTS[variant]
    return TwoStepMaze(cue_reliability=cues).model(reward)


def maze_agent(model, memory=None, **planner):
    policies = wv.planning.Policies(policies=MAZE["policies"], **planner)
    return wv.Agent(model, policies, memory, precision=0.25, action_precision=10_000)


def chooser(habits, rule=None, **options):
    """Two actions that lead to the same, so that habit alone decides."""
    model = wv.Model(A=[np.eye(2)], B=[np.full((2, 2, 2), 0.5)], E=wv.Counts(habits), moves=1)
    return wv.Agent(model, memory=rule and {"E": rule}, **options)


def take(agent, action, state=0, success=None):
    agent.observe([state])
    agent.act([action])
    agent.observe([0])
    agent.end_trial(success)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_maze_is_the_papers(variant):
    model = maze_model(variant)
    assert TwoStepMaze().policies == MAZE["policies"]
    assert_allclose(model.A[1], MAZE["variants"][variant]["A_feedback"], atol=1e-12)
    assert_allclose(model.B[0], MAZE["B_location"])
    assert_allclose(model.C[1] - model.C[1][0], MAZE["variants"][variant]["C_feedback"])


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: f"{trial['variant']}-{trial['agent']}")
def test_trials_agree_with_the_reference(trial):
    habits = wv.Counts(trial["e_before"], expected_log=True)
    agent = maze_agent(maze_model(trial["variant"]).replace(E=habits))
    for step, outcomes in enumerate(np.transpose(trial["outcomes"])):
        agent.observe(outcomes)
        if step < 4:
            plan, cost = agent.plan(), np.array(trial["G"][step], float)
            assert_allclose(plan.expected_free_energy, np.nan_to_num(cost, nan=np.inf), atol=1e-8)
            assert_allclose(plan.probabilities, trial["policy_posterior"][step], atol=1e-8)
            assert_allclose(plan.action_probabilities, trial["action_probability"][step], atol=1e-8)
            agent.act([trial["actions"][step]])
    agent.end_trial()
    assert_allclose(agent.counts["E"], trial["e_after"], rtol=0, atol=1e-8)


def test_habits_follow_the_actions_taken():
    agent = chooser([1, 1])
    for _ in range(3):
        take(agent, 0)
    agent.observe([0])
    assert_allclose(agent.counts["E"], [4, 1])
    assert_allclose(agent.plan().probabilities, [0.8, 0.2])


def test_habits_per_state_take_any_rule_and_a_weight():
    agent = chooser(np.ones((2, 2)), wv.memory.Window(2), habit_weight=2)
    for action, state in (0, 0), (1, 1), (1, 1):
        take(agent, action, state)
    assert_allclose(agent.counts["E"], [[1, 1], [1, 3]])
    agent.observe([1])
    assert_allclose(agent.plan().probabilities, [0.1, 0.9])


def test_the_gate_lets_successes_through():
    agent = chooser([1, 1], wv.habits.Gate(leak=0.25))
    take(agent, 0, success=True)
    take(agent, 1, success=False)
    assert_allclose(agent.counts["E"], [2, 1.25])
    with pytest.raises(wv.Error, match="success"):
        take(agent, 0)


def test_contexts_follow_their_equations():
    """Against a NumPy account of the same trials, in which the reward changes side twice."""
    model, hazard = maze_model("test"), 1 / 32
    phases = [wv.Phase(TwoStepMaze(side), 24) for side in ("left", "right", "left")]
    memory = {"E": [wv.habits.Gate(), wv.habits.Contexts(sleep=wv.habits.Sleep(8))]}
    run = wv.simulate(maze_agent(model, memory), phases, record=True)
    counts, mornings, starts = np.ones((4, 7)), np.ones((4, 7)), np.full((4, 4), 0.25)
    weights, today, used, now = np.eye(4)[0], np.zeros(4), 1, 0
    for trial, row in run.trials.iterrows():
        assert_allclose(run.record.counts["E"][0, trial, 0], counts[now], atol=1e-9)
        place, feedback = run.record.outcomes[0, trial].T
        joint = model.A[1][feedback, place].prod(axis=0) * starts / starts.sum(1, keepdims=True)
        live = min(used + 1, 4)
        weights[:live] = ((1 - hazard) * weights[:live] + hazard / live) * joint[:live].sum(1)
        weights /= weights.sum()
        now = weights.argmax()
        used = max(used, now + 1)
        assert row["E.context"] == now
        starts[now] += joint[now] / joint[now].sum()
        counts[now, MAZE["policies"].index(list(place[1:]))] += row.success
        today[now] += 1 / 8
        if trial % 8 == 7:
            for j in range(used):
                counts[j] += today[j] * (wv.habits.sleep(mornings[j], counts[j]) - counts[j])
            mornings, today = counts.copy(), np.zeros(4)
    assert used > 1


def test_an_expert_skips_the_policies_that_it_has_given_up():
    model = maze_model("train").replace(E=wv.Counts([50, 50, 0.01, 0.01, 1, 0.01, 0.01]))
    plans = []
    for agent in maze_agent(model), maze_agent(model, skip_below=0.01):
        agent.observe([0, 0])
        plans.append(agent.plan())
    kept = np.isfinite(plans[1].expected_free_energy)
    assert kept.tolist() == [True, True, False, False, True, False, False]
    full = plans[0].probabilities * kept
    assert_allclose(plans[1].probabilities, full / full.sum())


@pytest.mark.parametrize("depth", [1, 3])
def test_following_the_cues_pays_at_any_depth(depth):
    maze = TwoStepMaze(depth=depth, cue_reliability=0.999, reward_reliability=0.8, shuffle=True)
    agent = wv.Agent(maze.model(habits=None), wv.planning.Policies(policies=maze.policies))
    assert wv.simulate(agent, maze, 2000).trials.success.mean() == pytest.approx(0.8, abs=0.04)


def test_an_agent_can_learn_the_cues_while_it_learns_habits():
    model = TwoStepMaze(cue_reliability=0.6).model().learning("A.feedback", 4)
    record = wv.simulate(maze_agent(model), TwoStepMaze(), 256, record=["counts"]).record
    first_cue = record.counts["A"][1][0, -1, -1, :2, 0, 0]
    assert first_cue[0] / first_cue.sum() > 0.85
    assert record.counts["E"][0, -1, -1].sum() == pytest.approx(7 + 256)
