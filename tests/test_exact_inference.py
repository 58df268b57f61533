import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, reference

import windvane as wv

SWAP = np.array([[0.0, 1.0], [1.0, 0.0]])


@pytest.mark.parametrize("seed", range(12))
def test_filter_matches_enumeration(seed):
    small = Small.random(seed)
    outcomes, actions = small.sample(3, seed)
    for t in range(4):
        agent = small.live(wv.Agent(small.model()), outcomes[: t + 1], actions[:t])
        expected = small.marginals(small.belief(outcomes[: t + 1], actions[:t]))
        assert_allclose(np.concatenate(agent.beliefs), np.concatenate(expected), atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_learning_adds_the_expected_counts_of_all_paths(seed):
    small = Small.random(seed)
    outcomes, actions = small.sample(2, seed)
    agent = small.live(wv.Agent(small.model()), outcomes, actions)
    agent.end_trial()
    a, b, d = ([x.copy() for x in arrays] for arrays in (small.a, small.b, small.d))
    for path, weight in np.ndenumerate(small.paths(outcomes, actions)):
        states = [small.states[s] for s in path]
        credits = [(d, states[0])]
        for t, state in enumerate(states):
            credits.append((small.a_columns(state, a), small.outcomes[outcomes[t]]))
            if t:
                credits.append(
                    (small.b_columns(states[t - 1], small.actions[actions[t - 1]], b), state)
                )
        for columns, rows in credits:
            for column, row in zip(columns, rows, strict=True):
                column[row] += weight
    for kind, expected in {"A": a, "B": b, "D": d}.items():
        for ours, theirs in zip(agent.counts[kind], expected, strict=True):
            assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("case", [1, 2, 3])
def test_smoothing_matches_pymdp(case):
    given = reference(f"pymdp/hmm_smoothing_{case}")
    inputs, outputs = given["inputs"], given["outputs"]
    A, B, D = ([np.array(x["data"]) for x in inputs[kind]] for kind in "ABD")
    seen, taken = np.array(inputs["observations"]["data"]), np.array(inputs["actions"]["data"])
    # A copy of B per step keeps each step's pairwise posterior apart in the counts.
    by_step = B[0][:, :, taken[:, 0]]
    agent = wv.Agent(wv.Model(A=A, B=[wv.Counts(by_step)], D=[wv.Counts(D[0])]))
    for t, outcome in enumerate(seen):
        if t:
            agent.act([t - 1])
        agent.observe(outcome)
        assert_allclose(agent.beliefs[0], outputs["filtered"]["data"][t], atol=1e-9)
    agent.end_trial()
    pairwise = np.moveaxis(agent.counts["B"][0] - by_step, -1, 0)
    assert_allclose(pairwise, outputs["pairwise"]["data"], atol=1e-9)
    smoothed = [agent.counts["D"][0] - D[0], *pairwise.sum(axis=2)]
    assert_allclose(smoothed, outputs["smoothed"]["data"], atol=1e-9)


def test_coupled_factors_are_predicted_jointly():
    copies = np.stack([np.eye(2)] * 2, axis=-1)  # [next, factor 0, itself]
    equal = np.stack([np.eye(2), SWAP])
    model = wv.Model(A=[equal], B=[np.eye(2), copies], C=[[1, 0]], B_dependencies=[[0], [0, 1]])
    agent = wv.Agent(model)
    agent.observe([None])
    assert agent.plan().utility == pytest.approx([1.0])


@pytest.mark.parametrize("inference", [wv.inference.Exact(), wv.inference.MeanField()])
def test_an_agent_trusts_its_senses_and_warns_once_when_the_model_rules_them_out(inference):
    model = wv.Model(A=[np.eye(2)], B=[wv.Counts(np.eye(2), support=True)], D=[[1, 0]])
    agent = wv.Agent(model, inference=inference)
    agent.observe([0])
    with pytest.warns(wv.ModelWarning, match="ruled out"):
        agent.observe([1])
    assert_allclose(agent.beliefs[0], [0, 1], atol=1e-12)
    agent.observe([0])
    agent.end_trial()
    assert_allclose(agent.counts["B"][0][:, :, 0], np.ones((2, 2)), atol=1e-12)


def test_an_outcome_that_no_state_explains_leaves_the_prediction():
    agent = wv.Agent(wv.Model(A=[[[1, 1], [0, 0]]], B=[np.eye(2)], D=[[0.3, 0.7]]))
    with pytest.warns(wv.ModelWarning):
        agent.observe([1])
    assert_allclose(agent.beliefs[0], [0.3, 0.7])


def test_flat_likelihood_counts_are_learned_from_known_states():
    agent = wv.Agent(wv.Model(A=[wv.Counts(np.ones((2, 2)))], B=[SWAP], D=[[1, 0]]))
    for t in range(10):
        agent.observe([t % 2])
    agent.end_trial()
    assert_allclose(agent.counts["A"][0], [[6, 1], [1, 6]])


def test_states_that_cannot_be_told_apart_are_pointed_out():
    with pytest.warns(wv.ModelWarning, match="cannot be told apart"):
        wv.Agent(wv.Model(A=[wv.Counts(np.ones((2, 2)))], B=[SWAP]))


def test_only_the_factor_marked_as_learned_is():
    senses = [np.eye(2), np.eye(2)]
    B = [np.full((2, 2, 2), 0.5), wv.Counts(np.ones((2, 2, 2)))]
    agent = wv.Agent(wv.Model(A=senses, B=B, A_dependencies=[[0], [1]]))
    agent.observe([0, 0])
    agent.act([1, 1])
    agent.observe([1, 1])
    agent.end_trial()
    expected = np.ones((2, 2, 2))
    expected[1, 0, 1] = 2
    assert agent.counts["B"][0] is None
    assert_allclose(agent.counts["B"][1], expected)


def test_a_trial_can_go_on_past_the_length_of_the_history():
    model = wv.Model(
        A=[wv.Counts(np.eye(2))], B=[wv.Counts(np.ones((2, 2)))], D=[wv.Counts([1, 1])]
    )
    agent = wv.Agent(model)
    for t in range(3000):
        agent.observe([t % 2])
    agent.end_trial()
    assert_allclose(agent.counts["A"][0], 1501 * np.eye(2))
    assert_allclose(agent.counts["B"][0][:, :, 0], [[1, 1500], [1501, 1]])
    assert_allclose(agent.counts["D"][0], [2, 1])


def test_a_persistent_factor_carries_its_belief_into_the_next_trial():
    agent = wv.Agent(wv.Model(A=[[[0.8, 0.2], [0.2, 0.8]]], B=[np.eye(2)], persistent=[0]))
    for _ in range(2):
        agent.observe([0])
        agent.end_trial()
    assert_allclose(agent.beliefs[0], [16 / 17, 1 / 17])
