import numpy as np
import pytest

import windvane as wv
from windvane import worlds
from windvane.planning import Backward


def habitual(world, action, trials, episodes=1):
    """The trials of an agent that always takes one action."""
    model = world.model()
    habit = np.eye(len(model._joint_actions))[action]
    agent = wv.Agent(model.replace(E=habit), precision=0)
    return wv.simulate(agent, world, trials, episodes).trials


def test_a_reversing_bandit_pays_as_its_timing_says():
    def payouts(**timing):
        trials = habitual(worlds.ReversingBandit((1, 0), period=4, **timing), 0, 9, 2000)
        return trials.groupby("trial").success.mean().tolist()

    assert payouts() == [1, 1, 1, 1, 0, 0, 0, 0, 1]
    sliding = [1, 0.75, 0.5, 0.25, 0, 0.25, 0.5, 0.75, 1]
    assert payouts(timing="gradual") == pytest.approx(sliding, abs=0.035)
    assert payouts(timing="random") == pytest.approx(0.5 + 0.5 ** np.arange(1, 10), abs=0.035)


def test_a_drifting_bandit_stays_within_its_limits_and_moves_by_its_spread():
    world = worlds.DriftingBandit(2, spread=0.02, low=0.2, high=0.7, period=1)
    agent = wv.Agent(world.model(), memory={"A": wv.memory.Truth()})
    run = wv.simulate(agent, world, 4000, record="counts")
    chances = run.record.counts["A"][0][0, :, 0, 1, 1:] / 1e9
    assert 0.2 <= chances.min() < 0.22
    assert 0.68 < chances.max() <= 0.7
    assert np.diff(chances, axis=0).std() == pytest.approx(0.02, rel=0.05)
    assert run.trials.regret.mean() < 0.001


@pytest.mark.parametrize(
    ("world", "table", "ceiling"),
    [
        (worlds.ReversingBandit(), "A", 0.8),
        (worlds.SwappingSensors(), "A", 0.9),
        (worlds.DoorMaze(), "B", 0.99),
        (worlds.Lake(), "A", 1),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_being_told_the_truth_reaches_the_ceiling_and_never_forgetting_does_not(
    world, table, ceiling
):
    def success(rule):
        agent = wv.Agent(world.model(), Backward(8), {table: rule})
        return wv.simulate(agent, world, 128, 32).trials.success.mean()

    assert success(wv.memory.Truth()) == pytest.approx(ceiling, abs=0.02)
    assert success(wv.memory.Accumulate()) < ceiling - 0.15


def test_on_the_lake_a_gated_agent_learns_to_like_the_goal():
    world = worlds.Lake(period=None)
    agent = wv.Agent(world.model(learn_preferences=True), Backward(3), {"C": wv.habits.Gate()})
    run = wv.simulate(agent, world, 40, 8, record="counts")
    _, goal, hole = run.record.counts["C"][1][:, -1, -1].T
    assert (goal > 20 * hole).all()
    assert run.trials.query("trial > 30").success.mean() > 0.95


def test_the_two_step_task_has_its_usual_transitions_and_bounded_chances():
    trials = habitual(worlds.TwoStep(0.8), 0, 400, 50)
    assert trials.common.mean() == pytest.approx(0.8, abs=0.01)
    assert trials.groupby("episode").won.mean().between(0.2, 0.8).all()


def test_a_hint_names_the_better_option_and_wins_nothing():
    world = worlds.Reversal(hints=True, change_at=[2, 3])
    agent = wv.Agent(world.model().replace(E=[0, 0, 1]), precision=0)
    run = wv.simulate(agent, world, 5, record="steps")
    assert run.record.outcomes[0, :, 1, 0].tolist() == [3, 3, 4, 3, 3]
    assert not run.trials.won.any()


def test_worlds_made_from_different_arrays_differ():
    first, second = (worlds.ArrayWorld([worlds.TMaze(r).model()]) for r in (0.9, 0.6))
    assert first != second
