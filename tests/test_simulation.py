import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane._jit.compiler import watching_compiler

GRID = wv.worlds.WindyGrid(period=4)


def grid_agent(rate=1.0, **options):
    memory = {"B": wv.memory.Window(3, rate=rate)}
    return wv.Agent(GRID.model(), wv.planning.Policies(3), memory, **options)


def test_an_episode_depends_only_on_the_seed_and_its_number():
    one = wv.simulate(grid_agent(), GRID, 20, 7, seed=5, threads=1).trials
    assert wv.simulate(grid_agent(), GRID, 20, 7, seed=5, threads=3).trials.equals(one)
    later = wv.simulate(grid_agent(), GRID, 20, 9, seed=5, first_episode=4).trials
    assert later[:60].equals(one[80:].reset_index(drop=True))
    assert not wv.simulate(grid_agent(), GRID, 20, 7, seed=6).trials.equals(one)
    assert one.groupby("episode").surprise.sum().nunique() == 7


def test_the_stepped_agent_does_what_the_simulated_one_did():
    agent = grid_agent(seed=3, novelty=0.5)
    run = wv.simulate(agent, GRID, 10, seed=3, record=True)
    record = run.record
    assert run.trials.equals(wv.simulate(agent, GRID, 10, seed=3).trials)
    for trial in range(10):
        for step in range(5):
            agent.observe(record.outcomes[0, trial, step])
            assert_allclose(agent.beliefs[0], record.beliefs[0][0, trial, step])
            if step < 4:
                plan = agent.plan()
                assert_allclose(plan.probabilities, record.plans["probabilities"][0, trial, step])
                north = np.average(plan.risk[32:48], weights=plan.probabilities[32:48])
                assert record.action_terms["risk"][0, trial, step, 2] == pytest.approx(north)
                assert agent.act() == record.actions[0, trial, step].tolist()
        agent.end_trial()
        assert_allclose(agent.counts["B"][0], record.counts["B"][0][0, trial, -1])


def test_simulate_starts_from_what_an_agent_has_learned_and_leaves_it_so():
    agent = grid_agent()
    agent.observe(["start"])
    agent.act(["north"])
    agent.observe(["start"])
    agent.end_trial()
    before = agent.counts["B"][0]
    run = wv.simulate(agent, GRID, 2, 2, record=["counts"])
    assert_allclose(run.record.counts["B"][0][:, 0, 0], [before, before])
    assert_allclose(agent.counts["B"][0], before)


def test_a_copy_carries_on_as_the_original_does():
    agent = grid_agent(action_precision=0.1)
    agent.observe([2])
    agent.act()
    agent.observe([2])
    lives = []
    for each in copy.deepcopy(agent), agent:
        lives.append(
            [
                (each.act(), each.observe([2]), each.end_trial(), each.observe([2]))
                for _ in range(20)
            ]
        )
    assert lives[0] == lives[1]


def test_phases_carry_learning_over_and_can_freeze_it():
    train = wv.Phase(GRID, 3, name="train")
    test = wv.Phase(
        wv.worlds.WindyGrid(strength=0), 2, name="test", learn=False, parameters={"lapse": 1}
    )
    run = wv.simulate(grid_agent(), [train, test] * 2, episodes=2, record=["counts"])
    trials, counts = run.trials[:10], run.record.counts["B"][0][1]
    assert trials.phase.tolist() == (["train"] * 3 + ["test"] * 2) * 2
    assert trials.repeat.tolist() == [0] * 5 + [1] * 5
    assert trials.wind_angle[trials.phase == "train"].tolist() == [0, 0, 0, 0, 90, 90]
    assert_allclose(counts[2, -1], counts[5, 0])
    assert not np.allclose(counts[5, 0], counts[5, -1])
    assert_allclose(run.record.action_probabilities[:, 3], 0.25)


def test_equal_agents_and_other_learning_rates_compile_nothing():
    wv.simulate(grid_agent(), GRID, 1)
    compiled = []
    with watching_compiler(compiled.append):
        wv.simulate(grid_agent(rate=0.3, precision=2), wv.worlds.WindyGrid("map1", strength=0.2), 1)
    assert not compiled


def test_parameters_set_settings_preferences_and_probabilities_by_name():
    def first_plan(world, parameters=None, **options):
        agent = wv.Agent(world.model(options.pop("reward", 3)), parameters=parameters, **options)
        agent.observe(["centre", "none", "none"])
        return agent.plan().probabilities

    named = {
        "precision.0": 0.3,
        "C.feedback.reward": 1.5,
        "A.cue.left.cue.left": 0.8,
        "A.cue.right.cue.right": 0.8,
    }
    expected = first_plan(wv.worlds.TMaze(cue_reliability=0.8), precision=0.3, reward=1.5)
    assert_allclose(first_plan(wv.worlds.TMaze(cue_reliability=0.6), named), expected)
    assert grid_agent(parameters={"B.cell.scale": 0.5}).counts["B"][0][1, 2, 2] == 4
    with pytest.raises(wv.Error, match="Did you mean 'memory.B.rate'"):
        grid_agent(parameters={"memory.B.rat": 1})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((wv.worlds.WindyGrid("map2"), 1), r"\[9\] outcomes.*\[16\]"),
        ((GRID, 0), "trials must be a whole number"),
        ((GRID, 1, 2.5), "episodes must be a whole number"),
        ((GRID,), "number of trials"),
        ((GRID, 10**6, 10**6), "GB of memory"),
    ],
)
def test_runs_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(wv.Error, match=message):
        wv.simulate(grid_agent(), *arguments)


def test_calls_out_of_order_and_bad_outcomes_are_refused():
    agent = wv.Agent(wv.worlds.TMaze(moves=1).model())
    with pytest.raises(wv.Error, match="observe first"):
        agent.act()
    for outcomes in [-1, 0, 0], [4, 0, 0], [0.5, 0, 0], [[0.5, 0.5], 0, 0], [0], ["center", 0, 0]:
        with pytest.raises(wv.Error, match="outcome"):
            agent.observe(outcomes)
    agent.observe([0, 0, 0])
    with pytest.raises(wv.Error, match="already"):
        agent.observe([0, 0, 0])
    agent.act(["cue"])
    agent.observe(["cue", "none", "left"])
    with pytest.raises(wv.Error, match="trial is over"):
        agent.act()
