"""A released model's name keeps its meaning: its parameters, likelihood and seeded choices."""

import json
from pathlib import Path

import pytest
from experiments import KINDS, experiment
from numpy.testing import assert_allclose

import windvane as wv
from windvane.fit.tasks import chosen_models

PINNED = json.loads((Path(__file__).parent / "reference/released_models.json").read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_each_released_model_has_its_parameters_and_likelihood(kind):
    data = experiment(kind)[1]
    for name, pinned in PINNED["likelihoods"][kind].items():
        model = chosen_models(name, data)[name]
        assert list(model._space.declared.items()) == list(pinned["parameters"].items()), name
        found = model.likelihood(data["0"])(pinned["x"]).sum(axis=(1, 2))
        assert_allclose(found, pinned["log_likelihoods"], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("task", PINNED["choices"])
def test_a_seed_keeps_its_simulated_choices(task):
    for name, choices in PINNED["choices"][task].items():
        trials = wv.fit.simulate(task, name, 2, 30, seed=5)["1"]
        assert "".join(map(str, trials.actions.ravel())) == choices, name
