"""The search for one person's optimum, against SciPy and closed forms."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from windvane._jit import Floats, entry
from windvane._maths.special import digamma_over_log
from windvane.estimate.parameters import Prior
from windvane.estimate.search.integral import integrate
from windvane.estimate.search.optimum import IMPOSSIBLE, Objective


def logistic(seed, size):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(150, size)) + rng.normal(size=(150, 1))
    signs = np.where(rng.random(150) < special.expit(inputs @ rng.normal(size=size)), 1, -1)
    return lambda weights: special.log_expit(weights @ inputs.T * signs)


@pytest.mark.parametrize(("size", "limit"), [(1, 5.0), (3, 0.3), (6, 0.6), (6, 9.0), (40, 0.5)])
@pytest.mark.parametrize("spread", [None, 0.4])
def test_the_optimum_is_that_of_scipy_within_the_box_and_at_its_bounds(size, limit, spread):
    prior = spread and Prior(np.full(size, 0.1), np.full(size, spread))
    objective = Objective(logistic(size, size), -limit, limit, prior)
    found = objective.search(np.random.default_rng(0).uniform(-limit, limit, (9, size)))
    theirs = optimize.minimize(
        lambda point: objective.cost(point[None])[0],
        np.zeros(size),
        bounds=[(-limit, limit)] * size,
        options={"ftol": 1e-14},
    )
    assert found.converged
    assert found.cost == pytest.approx(theirs.fun, abs=1e-6)
    np.testing.assert_allclose(found.point, theirs.x, atol=1e-3)


def test_the_information_of_a_density_is_the_outer_product_of_its_scores():
    numbers = np.random.default_rng(0).normal(0.5, 0.01, 400)
    objective = Objective(lambda mean: stats.norm.logpdf(numbers, mean, 0.01), 0.0, 1.0)
    _, information = objective.slopes(np.array([[0.5]]))
    assert information.item() == pytest.approx(((numbers - 0.5) ** 2).sum() / 0.01**4, rel=1e-3)
    assert objective.search(np.array([[0.1]])).point[0] == pytest.approx(numbers.mean(), abs=1e-6)


@pytest.mark.parametrize("impossible", [-np.inf, np.nan])
def test_a_search_turns_back_from_what_is_impossible(impossible):
    def scores(points):
        return np.where(points < 0.6, -1 - 50 * (points - 0.55) ** 2, impossible)

    objective = Objective(scores, 0.0, 1.0)
    assert objective.search(np.array([[0.9], [0.1]])).point[0] == pytest.approx(0.55, abs=1e-4)
    assert objective.search(np.array([[0.9]])).cost == IMPOSSIBLE


def test_the_evidence_of_a_normal_likelihood_is_known():
    centre, spread = np.array([0.5, -1.0, 0.2]), 0.01 * (np.eye(3) + 0.8)
    likelihood, prior = stats.multivariate_normal(centre, spread), (np.zeros(3), 2 * np.eye(3))
    found = integrate(likelihood.logpdf, prior, [(centre, 3 * spread)], np.random.default_rng(0))
    exact = stats.multivariate_normal(prior[0], prior[1] + spread).logpdf(centre)
    assert found.log_evidence == pytest.approx(exact, abs=0.1)


@entry
def _digammas_over_logs(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = digamma_over_log(values[i])


def test_the_terms_of_novelty_match_scipy_at_any_count():
    counts = np.concatenate([np.logspace(-300, 300, 61), np.linspace(0.01, 30, 300)])
    _digammas_over_logs(found := counts.copy())
    exact = special.digamma(counts + 1) - np.log(counts)
    np.testing.assert_allclose(found, exact, rtol=1e-14, atol=2e-14)
