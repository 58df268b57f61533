import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import softmax
from scipy.special import digamma

import windvane as wv
from windvane.inference import SPM, Variational
from windvane.planning import Policies

MOVES = 3


def expected_log(counts):
    return digamma(counts) - digamma(counts.sum(axis=0))


def lived(seed, commit=False, **options):
    """Random counts, and an agent that has been through a trial with them."""
    rng = np.random.default_rng(seed)
    a, b, d = (rng.gamma(1, 2, shape) + 0.1 for shape in [(3, 3), (3, 3, 2), 3])
    model = wv.Model(
        [wv.Counts(a)], [wv.Counts(b)], [rng.normal(size=3)], [wv.Counts(d)], moves=MOVES
    )
    scheme = Variational(tolerance=1e-11, **{"credit": "policies"} | options)
    agent = wv.Agent(model, Policies(MOVES, commit=commit), inference=scheme, precision=0.7)
    seen, taken = rng.integers(3, size=MOVES + 1), rng.integers(2, size=MOVES)
    agent.observe([seen[0]])
    for action, outcome in zip(taken, seen[1:], strict=True):
        agent.act([action])
        agent.observe([outcome])
    return agent, agent._live.builder.scheme.paths, (a, b, d), seen, taken


@pytest.mark.parametrize("start", ["likeliest", "flat"])
@pytest.mark.parametrize("seed", range(5))
def test_beliefs_satisfy_the_thesiss_equation_and_f_bounds_the_surprisal(seed, start):
    _, paths, counts, seen, _ = lived(seed, commit=True, start=start)
    A, B, D = map(expected_log, counts)
    for number, policy in enumerate(itertools.product(range(2), repeat=MOVES)):
        s, energy, forward = paths.beliefs[number, :, :3], 0.0, counts[2] / counts[2].sum()
        for t in range(MOVES + 1):
            before = B[:, :, policy[t - 1]] @ s[t - 1] if t else D
            after = B[:, :, policy[t]].T @ s[t + 1] if t < MOVES else 0
            assert_allclose(s[t], softmax(A[seen[t]] + before + after), atol=1e-9)
            energy += s[t] @ (np.log(s[t]) - A[seen[t]] - before)
            if t:
                forward = (counts[1] / counts[1].sum(axis=0))[:, :, policy[t - 1]] @ forward
            forward = forward * (counts[0] / counts[0].sum(axis=0))[seen[t]]
        assert paths.free_energy[number] == pytest.approx(energy, abs=1e-9)
        assert energy >= -np.log(forward.sum())


@pytest.mark.parametrize("seed", range(5))
def test_policies_precision_averages_and_credit_follow_the_thesis(seed):
    agent, paths, (a, b, d), seen, _ = lived(seed, commit=True)
    F, G, s = paths.free_energy[:8], paths.cost[:8], paths.beliefs[:, :, :3].copy()
    precision = agent.diagnostics["posterior_precision"]
    posterior = softmax(-F - precision * G)
    assert 1 / precision == pytest.approx(1 / 0.7 + (posterior - softmax(-precision * G)) @ G)
    average = np.einsum("p,pts->ts", posterior, s)
    assert_allclose(agent.beliefs[0], average[-1], atol=1e-9)
    agent.end_trial()
    moves = np.eye(2)[list(itertools.product(range(2), repeat=MOVES))]
    credited = np.einsum("p,ptn,ptc,ptu->ncu", posterior, s[:, 1:], s[:, :-1], moves)
    assert_allclose(agent.counts["B"][0], b + credited, atol=1e-9)
    assert_allclose(agent.counts["A"][0], a + np.eye(3)[seen].T @ average, atol=1e-9)
    assert_allclose(agent.counts["D"][0], d + average[0], atol=1e-9)


def test_credit_to_actions_teaches_only_the_actions_taken():
    agent, _, (_, b, _), _, taken = lived(0, commit=True, credit="actions")
    agent.end_trial()
    assert_allclose((agent.counts["B"][0] - b).sum(axis=(0, 1)), np.bincount(taken, minlength=2))


def test_a_descent_that_is_cut_short_says_so():
    with pytest.warns(wv.ModelWarning, match="did not converge"):
        lived(0, sweeps=2)


@pytest.mark.parametrize("scheme", [Variational(), SPM()], ids=repr)
def test_precision_stays_at_its_prior_when_all_policies_have_the_same_evidence(scheme):
    model = wv.Model(
        [np.eye(2)], [np.full((2, 2, 2), 0.5)], [[0, 1]], E=[0.4, 0.3, 0.2, 0.1], moves=2
    )
    agent = wv.Agent(
        model, Policies(2, commit=isinstance(scheme, Variational)), inference=scheme, precision=3
    )
    for outcome in 0, 1, 0:
        agent.observe([outcome])
        assert agent.diagnostics["posterior_precision"] == pytest.approx(3)
        if agent._live.builder.evidence.step < 2:
            agent.act()
