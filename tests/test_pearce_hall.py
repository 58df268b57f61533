import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import windvane as wv
from windvane.models.standard.pearce_hall import model


def plain_loop(table, kappa, eta, beta):
    values, rates = np.full(3, 0.5), np.ones(3)
    for choice, outcome in zip(table.choice, table.outcome, strict=True):
        yield log_softmax(beta * values)[choice]
        if not np.isnan(outcome):
            error = outcome - values[choice]
            values[choice] += kappa * rates[choice] * error
            rates[choice] = eta * abs(error) + (1 - eta) * rates[choice]


def test_it_equals_its_equations():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"choice": rng.integers(3, size=90), "outcome": rng.choice([0, 1, np.nan], 90)}
    )
    (trials,) = wv.fit.read(table, "bandit").values()
    vectors = rng.random((10, 3)) * [1, 1, 10]
    expected = [list(plain_loop(table, *x)) for x in vectors]
    assert_allclose(model.likelihood(trials)(vectors)[..., 0], expected, atol=1e-10)
