"""Bayesian model reduction: the formula, sleep and pruning."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, softmax
from scipy.stats import dirichlet_multinomial

import windvane as wv

REFERENCE = Path(__file__).parent / "reference"
NIGHTS = json.loads((REFERENCE / "habits/sleep_cases.json").read_text())["cases"]
REDUCTIONS = json.loads((REFERENCE / "spm/log_evidence.json").read_text())["cases"]


def sleep_by_listing(prior, seen, method, scales, boost, inclusion, window=None):
    subsets = np.array(list(itertools.product([0, 1], repeat=len(prior))))
    models = np.concatenate([scale * prior + boost * subsets for scale in scales])
    sizes = np.tile(subsets.sum(axis=1), len(scales))
    evidence = (gammaln(models + seen) - gammaln(models)).sum(axis=1)
    evidence += gammaln(models.sum(axis=1)) - gammaln((models + seen).sum(axis=1))
    evidence += sizes * np.log(inclusion / (1 - inclusion))
    reach = {"average": np.inf, "select": 0, "window": window}[method]
    kept = evidence >= evidence.max() - reach
    return seen + softmax(evidence[kept]) @ models[kept]


@pytest.mark.parametrize("case", NIGHTS, ids=lambda case: case["name"])
def test_sleep_agrees_with_the_papers_program(case):
    slept = wv.habits.sleep(case["prior_e"], case["posterior_e"])
    assert_allclose(slept, case["next_e"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("method", ["average", "select", "window"])
def test_sleep_agrees_with_listing_every_model(method):
    rng = np.random.default_rng(0)
    for _ in range(40):
        size = rng.integers(2, 10)
        prior, seen = rng.gamma(1, 4, size) + 0.01, rng.gamma(0.5, 4, size)
        options = {
            "method": method,
            "scales": rng.uniform(0.1, 2, rng.integers(1, 4)).tolist(),
            "boost": rng.uniform(1, 12),
            "inclusion": rng.uniform(0.05, 0.95),
            "window": rng.uniform(0.5, 5) if method == "window" else None,
        }
        expected = sleep_by_listing(prior, seen, **options)
        assert_allclose(wv.habits.sleep(prior, prior + seen, **options), expected, atol=1e-9)


def test_a_day_without_trials_leaves_the_average_of_all_models():
    prior = np.array([1.0, 5, 20])
    assert_allclose(wv.habits.sleep(prior, prior), 0.625 * prior + 4)


@pytest.mark.parametrize(
    ("size", "used", "unused"),
    [(256, 8.4886812311, 4.3817417472), (4096, 8.4924671785, 4.4922411933)],
)
def test_sleep_stays_finite_and_exact_over_many_policies(size, used, unused):
    seen = 4.0 * (np.arange(size) < 2)
    averaged = wv.habits.sleep(np.ones(size), 1 + seen, inclusion=0.5) - seen
    assert_allclose(averaged, np.where(seen, used, unused), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("day", "used", "unused"),
    [([4, 4, 0, 0, 0, 0, 0], 31.244, 8.647), ([2, 2, 2, 2, 0, 0, 0], 24.806, 10.756)],
)
def test_like_days_lead_to_a_fixed_point(day, used, unused):
    counts = np.ones(7)
    for _ in range(64):
        counts = wv.habits.sleep(counts, counts + day)
    assert_allclose(counts, np.where(day, used, unused), rtol=0, atol=0.001)


def test_each_column_sleeps_alone_and_zeros_stay():
    prior = np.array([[1.0, 2], [0, 3], [4, 1]])
    seen = np.array([[3.0, 0], [0, 5], [1, 1]])
    slept = wv.habits.sleep(prior, prior + seen)
    assert_allclose(slept[:, 1], wv.habits.sleep([2, 3, 1], [2, 8, 2]))
    assert_allclose(slept[:, 0], np.insert(wv.habits.sleep([1, 4], [4, 5]), 1, 0))


@pytest.mark.parametrize("case", REDUCTIONS, ids=lambda case: case["name"])
def test_reduction_agrees_with_spm(case):
    found = wv.habits.reduce(case["prior"], case["posterior"], case["reduced_prior"])
    assert_allclose(-found.log_evidence, case["F"], rtol=0, atol=1e-8)
    assert_allclose(found.posterior, case["reduced_posterior"], rtol=0, atol=1e-8)


def test_reduction_is_a_ratio_of_marginal_likelihoods():
    prior, reduced, seen = np.array([1, 2, 0.5]), np.array([4, 0.1, 3]), np.array([5, 0, 2])
    under = [dirichlet_multinomial.logpmf(seen, counts, 7) for counts in (reduced, prior)]
    found = wv.habits.reduce(prior, prior + seen, reduced)
    assert found.log_evidence == pytest.approx(under[0] - under[1])


@pytest.mark.parametrize(
    ("prior", "posterior", "message"),
    [
        ([1, -1], [2, 2], "not negative"),
        ([1, 1], [2, np.nan], "finite"),
        ([3, 1], [2, 2], r"posterior \(2\) is below the prior \(3\)"),
        ([1, 1], [2, 2, 2], "same length"),
        ([], [], "one count or more"),
        (["a", "b"], [2, 2], "prior"),
    ],
)
def test_impossible_counts_are_refused(prior, posterior, message):
    with pytest.raises(wv.Error, match=message):
        wv.habits.sleep(prior, posterior)
    with pytest.raises(wv.Error, match=message):
        wv.habits.reduce(prior, posterior, prior)


def watcher(rule, outcomes):
    """An agent with one state, after one trial for each outcome."""
    model = wv.Model(A=[wv.Counts(np.ones((4, 1)))], B=[np.eye(1)])
    agent = wv.Agent(model, memory={"A": rule})
    for outcome in outcomes:
        agent.observe([outcome])
        agent.end_trial()
    return agent


def test_pruning_removes_what_is_never_seen_once_the_evidence_suffices():
    early = watcher(wv.habits.Prune(4), [0, 1] * 2)
    assert_allclose(early.counts["A"][0].ravel(), [3, 3, 1, 1])
    evidence = wv.habits.reduce(np.ones(4), [11, 11, 1, 1], [1, 1, 1e-6, 1e-6]).log_evidence
    for margin, left in (-0.01, 0), (0.01, 1):
        late = watcher(wv.habits.Prune(20, threshold=evidence + margin), [0, 1] * 10)
        assert_allclose(late.counts["A"][0].ravel(), [11, 11, left, left])
        assert late.diagnostics["A.pruned"] == 2 - 2 * left


def test_pruning_keeps_what_was_seen_once():
    agent = watcher(wv.habits.Prune(200), [0] * 199 + [3])
    assert_allclose(agent.counts["A"][0].ravel(), [200, 0, 0, 2])


def test_an_agent_sleeps_on_schedule_or_when_told():
    first = wv.habits.sleep(np.ones(4), [3, 2, 1, 1])
    second = wv.habits.sleep(first, first + np.array([0, 0, 3, 0]))
    scheduled = watcher(wv.habits.Sleep(3), [0, 0, 1, 2, 2, 2])
    assert_allclose(scheduled.counts["A"][0].ravel(), second)
    told = watcher(wv.habits.Sleep(), [0, 0, 1])
    assert_allclose(told.counts["A"][0].ravel(), [3, 2, 1, 1])
    told.sleep()
    assert_allclose(told.counts["A"][0].ravel(), first)
