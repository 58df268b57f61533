"""Planning less, and the habit rules that go with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Small

import windvane as wv
from windvane.habits import Doubt, Fade, Gate, LastAction
from windvane.memory import Accumulate
from windvane.planning import Backward

STEPWISE = Accumulate(every="step")


def switch(**tables):
    """Each of two actions leads to the state of its number, which is seen. State 1 is liked."""
    moves = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    return wv.Model(**{"A": [np.eye(2)], "B": [moves], "C": [[0, 1]]} | tables)


def walk(agent, states, actions, success=True):
    agent.observe(states[:1])
    for action, state in zip(actions, states[1:], strict=True):
        agent.act([action])
        agent.observe([state])
    agent.end_trial(success)


@pytest.mark.parametrize(
    "options", [{"tolerance": 0}, {"count_work": True}, {"soft": True, "count_work": True}]
)
@pytest.mark.parametrize("seed", range(6))
def test_without_any_slack_the_plans_are_the_usual_ones(seed, options):
    small = Small.random(seed, 4 if seed % 2 else None)
    usual, lazy = (
        wv.Agent(small.model(), Backward(3, **each), {"A+B": STEPWISE}, novelty=1)
        for each in ({"soft": "soft" in options}, options)
    )
    for trial in range(2):
        outcomes, actions = small.sample(3, seed + trial)
        for outcome, action in zip(outcomes, [*actions, 0], strict=True):
            for agent in usual, lazy:
                agent.observe(small.outcomes[outcome])
            for term in "expected_free_energy", "utility", "novelty", "action_probabilities":
                assert_allclose(
                    getattr(lazy.plan(), term), getattr(usual.plan(), term), atol=1e-12, rtol=0
                )
            for agent in usual, lazy:
                agent.act(small.actions[action])
        usual.end_trial()
        lazy.end_trial()


def test_a_plan_is_kept_until_the_root_of_a_probability_has_moved():
    model = switch(B=[wv.Counts(np.full((2, 2, 2), 5.0))])
    agent = wv.Agent(model, Backward(1, tolerance=0.1), {"B": STEPWISE}, information_gain=0)
    held, plans = 0.5, set()
    for seen in range(40):
        agent.observe([1])
        now = (5 + seen) / (10 + seen)
        if max(abs(now**0.5 - held**0.5), abs((1 - now) ** 0.5 - (1 - held) ** 0.5)) > 0.1:
            held = now
        assert agent.plan().utility[1] == pytest.approx(held)
        plans.add(held)
        agent.act([1])
    assert len(plans) == 4


@pytest.mark.parametrize(("across_trials", "utility"), [(True, 1 / 2), (False, 2 / 3)])
def test_a_plan_outlasts_its_trial_only_if_it_may(across_trials, utility):
    planner = Backward(1, tolerance=1, across_trials=across_trials)
    agent = wv.Agent(switch(B=[wv.Counts(np.ones((2, 2, 2)))]), planner)
    walk(agent, [1, 1], [1])
    agent.observe([1])
    assert agent.plan().utility[1] == pytest.approx(utility)


def test_new_preferences_weights_and_maps_always_bring_a_new_plan():
    agent = wv.Agent(switch(), Backward(2, tolerance=1))
    agent.observe([0])
    assert agent.plan().utility.tolist() == [1, 2]
    agent.set({"C.0.1": 1.001})
    assert_allclose(agent.plan().utility, [1.001, 2.002])
    agent.set({"planner.discount": 0})
    assert_allclose(agent.plan().utility, [0, 1.001])
    agent.set(B=[np.full((2, 2, 2), 0.5)])
    assert_allclose(agent.plan().utility, [0.5005, 0.5005])
    turned = switch(B=[switch().B[0][::-1]], moves=1)
    world, agent = wv.worlds.ArrayWorld([turned]), wv.Agent(switch(moves=1), agent.planner)
    phases = [wv.Phase(world, 1, learn=False), wv.Phase(world, 1, model=turned)]
    with pytest.warns(wv.ModelWarning):
        chances = wv.simulate(agent, phases, record=True).record.action_probabilities
    assert chances[0, :, 0].argmax(axis=-1).tolist() == [1, 0]


def test_work_counts_backups_and_leaves_out_what_cannot_be_reached():
    model = switch(
        A=[np.eye(2), np.eye(3)], B=[*switch().B, np.eye(3)], C=None, A_dependencies=[[0], [1]]
    )
    agent = wv.Agent(model, Backward(5, count_work=True))
    for context, work in (0, 4 * 2 * 2 + 2), (0, 2), (1, 18), (None, 16 + 3 * 2):
        agent.observe([0, context])
        agent.plan()
        agent.act()
        assert agent.diagnostics == {"work": work, "unplanned": 0}
        agent.end_trial()
    assert wv.Agent(model, Backward(5, tolerance=0.1)).diagnostics == {}


def test_a_strong_habit_is_followed_without_planning():
    model = switch(E=[[0.96, 0.9], [0.04, 0.1]])
    agent = wv.Agent(model, Backward(3, skip_below=0.05, count_work=True), precision=100)
    agent.observe([0])
    assert_array_equal(agent.plan().expected_free_energy, [np.nan, np.inf])
    assert agent.plan(available={1}).action_probabilities.tolist() == [0, 1]
    assert agent.act() == [0]
    assert agent.diagnostics == {"work": 0, "unplanned": 1}
    agent.end_trial()
    agent.observe([1])
    assert agent.act() == [1]
    assert agent.diagnostics == {"work": 2 * 4 + 2, "unplanned": 0}


def lazy(world):
    planner = Backward(8, tolerance=0.1, skip_below=0.2, count_work=True)
    memory = {"B": [STEPWISE, Doubt(after=4), Fade()], "E": [Gate(), LastAction(), Doubt()]}
    return wv.Agent(world.model().learning("E", per=["cell"]), planner, memory, novelty=1)


def test_a_kept_plan_is_saved_and_does_not_leak_between_episodes(tmp_path):
    world = wv.worlds.WindyGrid()
    agent = lazy(world)
    run = wv.simulate(agent, world, 24, 3, threads=1, record=["steps"])
    alone = wv.simulate(agent, world, 24, first_episode=2).trials
    assert alone.equals(run.trials[-24:].reset_index(drop=True))
    record = run.record
    for trial, row in enumerate(run.trials[:24].itertuples()):
        for step in range(4):
            agent.observe(record.outcomes[0, trial, step])
            if step == trial % 4:
                agent.save(tmp_path / "agent", overwrite=True)
                agent = wv.Agent.load(tmp_path / "agent")
            chances = record.action_probabilities[0, trial, step]
            assert_allclose(agent.plan().action_probabilities, chances, rtol=1e-12)
            agent.act(record.actions[0, trial, step])
        agent.observe(record.outcomes[0, trial, 4])
        assert agent.diagnostics == {"work": row.work, "unplanned": row.unplanned}
        agent.end_trial(row.arrived)


def test_only_the_last_action_in_each_state_becomes_a_habit():
    agent = wv.Agent(switch(E=wv.Counts(np.ones((2, 2)))), memory={"E": LastAction()})
    walk(agent, [0, 0, 0, 1, 1, 0], [0, 0, 1, 1, 0])
    assert agent.counts["E"].tolist() == [[1, 2], [2, 1]]
    blind = switch(B=[np.full((2, 2, 2), 0.5)], E=wv.Counts(np.ones((2, 2))))
    agent = wv.Agent(blind, memory={"E": LastAction()})
    walk(agent, [0, None, None], [0, 1])
    assert agent.counts["E"].tolist() == [[1.5, 1], [1.5, 1.5]]


@pytest.mark.parametrize("rules", [[Gate(), Doubt(0.25)], [Doubt(0.25), Gate()]])
def test_a_failure_fades_only_what_it_used_even_behind_the_gate(rules):
    agent = wv.Agent(switch(E=wv.Counts(np.ones((2, 2)))), memory={"E": rules})
    walk(agent, [0, 1, 1], [1, 1])
    walk(agent, [0, 0, 0], [0, 0], success=False)
    assert agent.counts["E"].tolist() == [[1, 1], [1.25, 2]]


def test_doubt_can_wait_for_a_long_failure_while_counts_grow_at_each_step():
    model = switch(B=[wv.Counts(np.ones((2, 2, 2)))])
    agent = wv.Agent(model, memory={"B": [STEPWISE, Doubt(after=2)]})
    walk(agent, [0, 0], [0], success=False)
    walk(agent, [1, 1, 1], [1, 1], success=False)
    assert (agent.counts["B"][0][[0, 1], [0, 1], [0, 1]]).tolist() == [2, 2]


def test_fading_goes_by_the_trial_and_can_spare_some_ties():
    model = switch(B=[wv.Counts(np.ones((2, 2, 2)), tie=[[3, 7], [3, 7]])])
    agent = wv.Agent(model, memory={"B": [STEPWISE, Fade(0.5, ties=[7])]})
    walk(agent, [0, 0, 0, 1, 1], [0, 0, 1, 1])
    assert agent.counts["B"][0][:, 0].tolist() == [[3, 1], [1, 2]]


@pytest.mark.parametrize("rule", [Accumulate(), wv.memory.Window(8), wv.memory.LSTM()])
def test_a_phase_that_forgets_a_table_learns_it_as_a_novice_would(rule):
    world = wv.worlds.ArrayWorld([switch(D=[[1, 0]], moves=1)])
    model = switch(B=[wv.Counts(np.ones((2, 2, 2)))], available=[False, True]).learning("D")
    phases = [wv.Phase(world, 5), wv.Phase(world, 5, forget="B")]
    counts = wv.simulate(wv.Agent(model, memory={"B": rule}), phases, record=True).record.counts
    assert_array_equal(*np.split(counts["B"][0][0], 2))
    assert counts["D"][0][0, -1, -1].tolist() == [10.5, 0.5]


def test_a_phase_can_forget_some_ties_alone():
    world = wv.worlds.ArrayWorld([switch(moves=4)])
    model = switch(B=[wv.Counts(np.ones((2, 2, 2)), tie=[[3, 7], [3, 7]])])
    phases = [wv.Phase(world, 5), wv.Phase(world, 1, forget={"B": [3]})]
    counts = wv.simulate(wv.Agent(model, lapse=1), phases, record=True).record.counts["B"][0]
    before, after = counts[0, 4, -1, :, 0], counts[0, 5, 0, :, 0]
    assert before[0, 0] > 1
    assert after.tolist() == [[1, 1], [1, before[1, 1]]]
    with pytest.raises(wv.Error, match="Window remembers B as a whole"):
        wv.simulate(wv.Agent(model, memory={"B": wv.memory.Window(4)}), phases)
    with pytest.raises(wv.Error, match="does not learn it"):
        wv.simulate(wv.Agent(model), [wv.Phase(world, 1, forget=["A"])])


def learner(rules, table="B"):
    return wv.Agent(switch().learning(table), memory={table: rules})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Backward(across_trials=False), "Give it one"),
        (lambda: Backward(soft=True, tolerance=0.1), "cannot be kept"),
        (lambda: wv.Agent(switch(), Backward(skip_below=0.1)), "needs a model with habits"),
        (lambda: learner(LastAction(), "E"), "habits per state"),
        (lambda: learner([LastAction(), STEPWISE], "E"), "Learn E every trial"),
        (lambda: learner([Doubt(), wv.memory.Window(4)]), "would undo Doubt"),
        (lambda: learner(Fade(ties=[0])), "have a `tie`"),
        (lambda: Fade(ties=3), "list of whole numbers"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(wv.Error, match=message):
        build()


@pytest.mark.parametrize("rule", [wv.memory.Adaptive(), wv.memory.ChangePoint(size=10)])
def test_a_phase_that_forgets_leaves_a_change_point_rule_as_new(rule):
    world = wv.worlds.ReversingBandit()
    phases = [wv.Phase(world, 60), wv.Phase(world, 1, forget="A")]
    agent = wv.Agent(world.model(), memory={"A": rule})
    means = wv.simulate(agent, phases, episodes=20).trials.groupby("trial")["A.mean_hazard"].mean()
    assert means.iloc[60] == pytest.approx(means.iloc[0], abs=1e-9)
    assert means.iloc[59] != pytest.approx(means.iloc[0], abs=1e-3)
