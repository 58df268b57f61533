import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from benchmarks.two_step_loop import PARAMETERS, negative_log_likelihoods
from windvane.fit import Choices, replay
from windvane.fit.tasks import chosen_models
from windvane.planning import Backward, Policies, Sophisticated


def chooser(**tables):
    """Each of two actions leads to the state of its number, which is seen."""
    moves = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    return wv.Model(A=[np.eye(2)], B=[moves], moves=1, **tables)


def picks(actions):
    return Choices([[0, action] for action in actions], actions)


def scores_of(name, data, x):
    model = chosen_models(name, data.world)[name]
    return model.likelihood(data["0"])(np.array([[x[each] for each in model.parameters]]))[0]


def test_choices_are_scored_before_they_are_learned_from():
    agent = wv.Agent(chooser(E=wv.Counts([1, 1])), action_precision=1)
    found = replay(agent, picks([0, 0, 1]))
    assert_allclose(np.exp(found.log_probabilities[:, 0]), [1 / 2, 2 / 3, 1 / 4])
    assert found.nll == pytest.approx(2.484907, abs=1e-6)
    assert replay(agent, picks([0, None, 0, np.nan, 1])).nll == found.nll
    assert agent.counts["E"].tolist() == [1, 1]


def test_a_very_unlikely_choice_costs_what_it_should():
    agent = wv.Agent(chooser(C=[[1, 0]]), precision=1000, action_precision=1)
    assert replay(agent, picks([1])).nll == pytest.approx(1000)


def test_a_short_trial_beside_a_long_one_teaches_only_its_own_steps():
    model = wv.Model(A=[wv.Counts(np.eye(2) + 1)], B=[wv.Counts(np.ones((2, 2, 2)))])
    choices = Choices([[0, 1], [0, 1, 1, 0, 1]], [[1], [0, 1, 1, 0]])
    counts = replay(wv.Agent(model), choices, record="counts").record.counts
    assert counts["A"][0][0, 0, 1].sum() == pytest.approx(6 + 2)
    assert counts["B"][0][0, 0, 1].sum() == pytest.approx(8 + 1)


@pytest.mark.parametrize("action", [2, -1, 0.5, "left"])
def test_a_choice_that_the_model_lacks_is_refused_with_its_trial(action):
    with pytest.raises(wv.Error, match="Trial 1"):
        replay(wv.Agent(chooser()), Choices([[0, 0], [0, 1]], [0, action]))


@pytest.mark.parametrize(
    "planner", [Policies(2), Policies(2, commit=True), Backward(2), Sophisticated(2)], ids=repr
)
def test_a_replay_gives_each_simulated_action_the_chance_that_it_was_drawn_with(planner):
    def fades_with_surprise(counts, experience, surprise):
        return counts / (1 + 0.1 * surprise) + experience

    world = wv.worlds.TMaze(0.8, 0.9, left=0.8)
    model = world.model().learning("D.context").learning("A.feedback", 2)
    agent = wv.Agent(model, planner, {"D": fades_with_surprise}, action_precision=1, lapse=0.1)
    record = wv.simulate(agent, world, 30, record="steps").record
    drawn = np.take_along_axis(record.action_probabilities, record.joint_actions[..., None], 3)
    found = replay(agent, Choices(record.outcomes[0], record.actions[0]))
    assert_allclose(found.log_probabilities, np.log(drawn[0, ..., 0]), atol=1e-10)


def test_a_batch_of_parameters_equals_agents_built_with_each():
    choices, rates, likings = picks([0, 1, 1, 1, 0, 1]), [0.5, 2, 0], [1, -1, 3]
    batch = {"memory.E.rate": rates, "C.0.1": likings, "precision": 0.7}
    found = replay(wv.Agent(chooser(E=wv.Counts([1, 1])), action_precision=1), choices, batch).nll
    for nll, rate, liking in zip(found, rates, likings, strict=True):
        model, rule = chooser(E=wv.Counts([1, 1]), C=[[0, liking]]), wv.memory.Accumulate(rate=rate)
        agent = wv.Agent(model, memory={"E": rule}, precision=0.7, action_precision=1)
        assert nll == pytest.approx(replay(agent, choices).nll)


def test_the_two_step_model_equals_a_loop_written_for_it():
    data = wv.fit.simulate("two-step", participants=1, trials=150)
    model = chosen_models("active-inference", data.world)["active-inference"]
    assert list(model.parameters) == PARAMETERS
    x = model._space.x_of_z(2 * model._space.prior.draw(20, 0))
    trials = data.table()[["choice1", "state", "choice2", "reward"]].to_numpy(np.int64)
    ours = -model.likelihood(data["0"])(x).sum(axis=(1, 2))
    assert_allclose(ours, negative_log_likelihoods.py_func(x, trials), rtol=1e-10)


@pytest.mark.parametrize("name", ["active-inference", "hidden-state"])
def test_the_reversal_models_equal_their_equations(name):
    data = wv.fit.simulate("reversal", name, participants=1, trials=60)
    x = data.truth.iloc[0]
    counts, habits, belief, expected = np.zeros((2, 2)), np.zeros(2), np.full(2, 0.5), []
    for choice, won in data.table()[["choice", "outcome"]].to_numpy(int):
        if name == "hidden-state":
            values = x.reliability * belief + (1 - x.reliability) * belief[::-1]
            belief *= np.where((np.arange(2) == choice) == won, x.reliability, 1 - x.reliability)
            belief = ((1 - x.hazard) * belief + x.hazard * belief[::-1]) / belief.sum()
        else:
            values = (counts[:, 1] + 2 * x.optimism) / (counts.sum(axis=1) + 2)
            counts *= 1 - x.forgetting
            counts[choice, won] += 1
        logits = np.log(1 + habits) + x.precision * values
        expected.append(logits[choice] - np.logaddexp(*logits))
        habits = (1 - x.habit_forgetting) * habits + x.habit_strength * np.eye(2)[choice]
    assert_allclose(scores_of(name, data, x)[:, 0], expected, atol=1e-10)


def test_a_missed_trial_changes_nothing_for_a_rescorla_wagner_learner():
    table = pd.DataFrame({"choice": [0, None, 0], "outcome": [1, None, 0], "rt": [np.nan, 1, 1]})
    data = wv.fit.read(table, "reversal")
    scores = scores_of("rw-sticky", data, {"alpha": 0.5, "beta": 2, "stickiness": 0})
    assert (-scores.sum(), data["0"].choices) == (pytest.approx(1.006409, abs=1e-6), 2)
