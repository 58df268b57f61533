"""Soft outcomes, free energy and hindsight, against enumeration and pymdp."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, pymdp_case

import windvane as wv
from windvane.inference import SPM, Exact, MeanField, Variational

SCHEMES = [Exact(), MeanField(), SPM(), Variational()]


def enumerate_paths(small, weights, actions, log):
    """P(path, outcomes), with an axis for each step."""

    def likelihood(step):
        columns = [[c / c.sum() for c in small.a_columns(state)] for state in small.states]
        terms = [zip(column, step, strict=True) for column in columns]
        return np.array([np.prod([np.prod(c**w) if log else c @ w for c, w in t]) for t in terms])

    joint = small.first * likelihood(weights[0])
    for action, step in zip(actions, weights[1:], strict=True):
        joint = joint[..., None] * small.move[action].T * likelihood(step)
    return joint


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_beliefs_hindsight_free_energy_and_learning_are_those_of_enumeration(seed, log):
    small, rng = Small.random(seed, sparse=not log), np.random.default_rng(seed)
    weights = [[rng.dirichlet(np.ones(len(a))) for a in small.a] for _ in range(3)]
    actions = rng.integers(len(small.actions), size=2)
    agent, before = wv.Agent(small.model()), 1.0
    assert agent.free_energy is None
    for step, shown in enumerate(weights):
        if step:
            agent.act(small.actions[actions[step - 1]])
            assert len(agent.smoothed[0]) == step
        agent.observe([wv.Soft(w, log=log) for w in shown])
        joint = enumerate_paths(small, weights[: step + 1], actions[:step], log)
        assert agent.free_energy == pytest.approx(-np.log(joint.sum() / before), abs=1e-10)
        before = joint.sum()
        by_time = [np.moveaxis(joint, t, 0).reshape(len(joint), -1).sum(1) for t in range(step + 1)]
        expected = [np.hstack(small.marginals(each / before)) for each in by_time]
        assert_allclose(np.hstack(agent.smoothed), expected, atol=1e-10)
        assert_allclose(np.hstack(agent.beliefs), expected[-1], atol=1e-10)
    agent.end_trial()
    counts = copy.deepcopy(small.a)
    for shown, belief in zip(weights, by_time, strict=True):
        for state, chance in zip(small.states, belief / before, strict=True):
            for column, w in zip(small.a_columns(state, counts), shown, strict=True):
                column += chance * w * (column > 0)
    for ours, theirs in zip(agent.counts["A"], counts, strict=True):
        assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize("case", [1, 2])
def test_the_log_reading_is_pymdps(case):
    inputs, outputs = pymdp_case(f"pymdp_features/soft_outcomes_{case}")
    parents = {key: inputs[key] for key in ("A_dependencies", "B_dependencies")}
    strength = 1e6  # pymdp held A fixed, apart from the counts that it learned
    model = wv.Model(inputs["A"], inputs["B"], D=inputs["D"], **parents).learning("A", strength)
    rule = wv.memory.Accumulate(rate=inputs["lr_A"])
    agent = wv.Agent(model, memory={"A": rule}, inference=MeanField())
    for t, shown in enumerate(zip(*inputs["observations"], strict=True)):
        if t:
            agent.act(inputs["actions"][t - 1])
        agent.observe([wv.Soft(w, log=True) for w in shown])
        assert_allclose(np.hstack(agent.beliefs), np.hstack(outputs["posterior"])[t], atol=1e-9)
        assert agent.free_energy == pytest.approx(outputs["free_energy"][t], abs=1e-9)
    agent.end_trial()
    for m, counts in enumerate(agent.counts["A"]):
        gained = outputs["pA"][m] - inputs["pA"][m]
        assert_allclose(counts - strength * model.A[m], gained, atol=1e-8)


def chain():
    model = wv.Model([[[0.9, 0.2], [0.1, 0.8]]], [np.dstack([[[0.8, 0.2], [0.2, 0.8]]] * 2)])
    return model.learning("A", 4).learning("C", 2)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.kind)
def test_under_every_scheme_an_index_is_the_one_hot_case_and_replay_agrees(scheme, log):
    def lived(outcomes):
        agent, shown = wv.Agent(chain(), inference=scheme, action_precision=1), []
        for _ in range(2):
            agent.observe([outcomes[0]])
            shown.append(np.log(agent.plan().action_probabilities[1]))
            agent.act([1])
            agent.observe([outcomes[1]])
            assert_allclose(agent.smoothed[0][-1], agent.beliefs[0])
            shown += [*agent.smoothed[0].ravel(), agent.free_energy]
            agent.end_trial()
        return np.array([*shown, *agent.counts["A"][0].ravel(), *agent.counts["C"][0]])

    hard, graded = lived([0, 1]), [wv.Soft([0.7, 0.3], log=log), wv.Soft({"1": 0.4}, log=log)]
    assert_allclose(lived([wv.Soft(w, log=log) for w in np.eye(2)]), hard, atol=1e-10)
    soft = lived(graded)
    assert soft[-2:] == pytest.approx([1 + 2 * 0.7, 1 + 2 * 0.7])
    assert hard[-2:] == pytest.approx([3, 3])
    agent = wv.Agent(chain(), inference=scheme, action_precision=1)
    scores = wv.fit.replay(agent, wv.fit.Choices([graded] * 2, [1, 1])).log_probabilities
    assert_allclose(scores.ravel(), soft[[0, 6]], atol=1e-10)


@pytest.mark.parametrize("scheme", SCHEMES[:2], ids=lambda scheme: scheme.kind)
def test_the_worked_example_of_hindsight(scheme):
    model = wv.Model([[[0.9, 0.2], [0.1, 0.8]]], [[[0.8, 0.2], [0.2, 0.8]]])
    agent = wv.Agent(model, inference=scheme)
    assert agent.smoothed[0].shape == (0, 2)
    energies = []
    for outcome in 0, 1:
        agent.observe([outcome])
        energies.append(agent.free_energy)
    assert energies == pytest.approx([0.597837, 1.150863], abs=1e-6)
    assert_allclose(agent.smoothed[0][:, 0], [0.620690, 0.218391], atol=1e-6)


def test_a_soft_outcome_is_saved_in_the_middle_of_a_trial(tmp_path):
    agent = wv.Agent(chain())
    agent.observe([wv.Soft([0.25, 0.75])])
    agent.save(tmp_path / "agent")
    loaded = wv.Agent.load(tmp_path / "agent")
    assert loaded.free_energy == agent.free_energy
    for each in agent, loaded:
        each.end_trial()
    np.testing.assert_equal(loaded.counts, agent.counts)


@pytest.mark.parametrize("weights", [[0, 0], [-1, 2], [np.nan, 1], [[1, 0]], "ab", [1, 0, 0]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(wv.Error, match="Soft"):
        wv.Agent(chain()).observe([wv.Soft(weights)])
