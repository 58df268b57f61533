import numpy as np
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane.memory import LSTM, Accumulate, Constant, Custom, Decay, Window


def coin(rule, prior=(1, 1), **options):
    """An agent that learns how often each outcome comes."""
    A = wv.Counts(np.reshape(prior, (-1, 1)), **options)
    return wv.Agent(wv.Model(A=[A], B=[[[1]]]), memory={"A": rule})


def see(agent, outcomes):
    for outcome in outcomes:
        agent.observe([outcome])
        agent.end_trial()
    return agent.counts["A"][0][:, 0]


def test_forgetting_follows_a_reversal_sooner():
    assert_allclose(see(coin(Accumulate()), [0] * 20 + [1] * 5), [21, 6])
    assert_allclose(see(coin(Decay(0.8)), [0] * 20 + [1] * 5), [2.6195, 4.3616], atol=5e-5)
    for rule, sightings in (Accumulate(), 21), (Decay(0.8), 4):
        agent = coin(rule)
        assert see(agent, [0] * 20 + [1] * (sightings - 1)).argmax() == 0
        assert see(agent, [1]).argmax() == 1


def test_decay_stops_at_the_prior():
    agent = coin(Decay(0.5, rate=4))
    assert_allclose(see(agent, [0]), [5, 1])
    assert_allclose(see(agent, [None] * 2), [2, 1])
    assert_allclose(see(agent, [None] * 5000), [1, 1])


@pytest.mark.parametrize("expected_log", [False, True])
def test_counts_forgotten_to_nothing_leave_the_prior_and_no_nan(expected_log):
    A = wv.Counts([[3], [1]], expected_log=expected_log)
    agent = wv.Agent(wv.Model(A=[A], B=[[[1]]], C=[[1, 0]]), memory={"A": Constant(1.0)})
    agent.observe([None])
    before = agent.plan().utility
    assert before[0] == pytest.approx(1 / (1 + np.exp(-1.5)) if expected_log else 0.75)
    agent.end_trial()
    agent.observe([None])
    assert_allclose(agent.plan().utility, before)


def test_lstm_matches_the_thesis_figure_and_its_equations():
    assert see(coin(LSTM(), (8, 8)), [None])[0] == pytest.approx(6.4052, abs=5e-5)
    for squash in np.tanh, lambda x: x:
        b = np.array([8.0, 0.5])
        h = np.tanh(b)
        for x in np.eye(2)[[0, 1, 1]] * 2:
            g = 1 / (1 + np.exp(-x - h))
            b = g * b + g * squash(x + h)
            h = g * np.tanh(b)
        assert_allclose(see(coin(LSTM(squash is np.tanh, rate=2), (8, 0.5)), [0, 1, 1]), b)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Constant(0.5, rate=2), [0.0625 + 0.25 + 0.5, 0.0625 + 1 + 2]),
        (Constant(0.5, lower_bound=1.5), [1.5, 2.5]),
        (Window(3, rate=2), [3, 5]),
        (Window(4, shape="linear"), [1.75, 2.75]),
        (Window(2, shape="cosine"), [1, 2.5]),
    ],
)
def test_worked_values(rule, expected):
    assert_allclose(see(coin(rule), [0, 0, 1, 1]), expected)


@pytest.mark.parametrize("rule", [Accumulate(), Constant(), Decay(), LSTM(), Window(2)])
def test_no_rule_revives_an_impossible_entry_or_moves_one_outside_the_support(rule):
    counts = see(coin(rule, (2, 0, 3), support=[[1], [0], [0]]), [0, 2, 0, 2, 2])
    assert counts[1:].tolist() == [0, 3]


def test_a_stepwise_rule_learns_within_the_trial():
    agent = coin(Decay(0.5, every="step"))
    for outcome in 0, 0, 1:
        agent.observe([outcome])
    assert_allclose(agent.counts["A"][0][:, 0], [1.75, 2])
    agent.end_trial()
    assert_allclose(agent.counts["A"][0][:, 0], [1.75, 2])


def test_preferences_are_learned_from_the_outcomes_seen():
    agent = wv.Agent(wv.Model(A=[np.eye(2)], B=[np.eye(2)], C=[wv.Counts([1, 1])]))
    for _ in range(2):
        agent.observe([1])
        agent.end_trial()
    agent.observe([1])
    assert agent.plan().utility[0] == pytest.approx(np.log(3 / 4))


def test_tied_columns_share_what_either_learns():
    A = wv.Counts(np.ones((2, 3)), tie=[0, 0, 1])
    agent = wv.Agent(wv.Model(A=[A], B=[np.eye(3)], D=[[1, 0, 0]]))
    see(agent, [1, 1])
    assert_allclose(agent.counts["A"][0], [[1, 1, 1], [3, 3, 1]])


def test_effects_that_all_explain_a_step_share_its_count():
    agent = wv.Agent(wv.worlds.WindyGrid().model(shared_effects=True))
    agent.observe(["start"])
    agent.act(["west"])
    agent.observe(["start"])  # a bump to the west or the south, or staying
    agent.end_trial()
    prior = np.array([1.1, 0.1, 0.1, 0.1, 0.1])
    assert_allclose(agent.counts["B"][0][:, 0], prior + prior * [1, 0, 0, 1, 1] / 1.3)


def leaky(counts, experience, prior, keep=0.5):
    return prior + keep * (counts - prior) + experience


def leaky_in_python(counts, experience, prior):
    counts[:] = leaky(counts, experience, prior, keep=float(np.fromiter([0.8], float)[0]))


def test_a_users_rule_runs_through_the_same_engine_compiled_or_not():
    world = wv.worlds.WindyGrid()

    def trials(rule):
        agent = wv.Agent(world.model(), wv.planning.Policies(3), {"B": rule})
        return wv.simulate(agent, world, 20, 4, threads=2).trials

    built_in = trials(Decay(0.8))
    assert trials(Custom(leaky, {"keep": 0.8})).equals(built_in)
    with pytest.warns(wv.ModelWarning, match="leaky_in_python runs uncompiled.*: .+") as warned:
        assert trials(leaky_in_python).equals(built_in)
    assert len(warned) == 1


def test_a_users_rule_has_state_diagnostics_and_a_night():
    def tally(counts, experience, state, diagnostics, surprise):
        state[0, 0] += surprise
        diagnostics[0] = state[0, 0]
        counts += experience

    def halve(counts):
        counts /= 2

    agent = coin(Custom(tally, night=halve, day=2, diagnostics=["total"]))
    assert_allclose(see(agent, [0, 0, 1]), [1.5, 1.5])
    assert agent.diagnostics == {"A.total": pytest.approx(-np.log(1 / 2 * 2 / 3 * 1 / 4))}


@pytest.mark.filterwarnings("ignore::windvane.ModelWarning")
def test_faults_in_a_users_rule_reach_the_user():
    def negative(counts):
        return counts - 5

    def broken(counts):
        raise KeyError(object())

    with pytest.raises(wv.Error, match="negative"):
        see(coin(negative), [0])
    with pytest.raises(KeyError):
        see(coin(broken), [0])
    with pytest.raises(wv.Error, match="Did you mean 'experience'"):
        coin(lambda counts, experiance: counts)


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ({"B": Window()}, "does not learn it"),
        ({"A": Window(), "A.0": Decay()}, "two memory rules"),
        ({"A": [Window(), Decay()]}, "twice"),
        ({"A": "window"}, "must be something like"),
        (Window(), "memory must be"),
    ],
)
def test_memories_that_cannot_work_are_refused(memory, message):
    with pytest.raises(wv.Error, match=message):
        wv.Agent(coin(Accumulate()).model, memory=memory)
