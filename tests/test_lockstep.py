"""A batch of parameter vectors, one in each lane, gives what single runs give."""

import math

import numpy as np
import pytest
from experiments import experiment
from numpy.testing import assert_allclose
from test_choice_models import released

import windvane as wv
from windvane._jit import Floats, Floats2, Struct
from windvane._jit.lockstep import BatchEntry, Batches
from windvane.fit.tasks import chosen_models


@pytest.fixture
def alone(monkeypatch):
    """Counts the vectors that are run one by one."""
    counts, singly = [], Batches.singly
    monkeypatch.setattr(Batches, "singly", lambda *a: counts.append(len(a[1])) or singly(*a))
    return counts


@pytest.mark.parametrize("kind", ["hints", "two-step", "gambling", "go-no-go", "amounts"])
def test_every_built_in_model_scores_a_batch_as_it_scores_each_vector(kind, alone):
    data, rng = experiment(kind)[1], np.random.default_rng(0)
    for name, model in released(kind).items():
        anywhere = rng.uniform(-0.2, 1.2, (19, len(model.parameters))).clip(0, 1)
        close = rng.uniform(0.3, 0.7, len(model.parameters)) + 1e-7 * anywhere
        for points in anywhere, close:
            x, score = model._space.x_of_u(points), model.likelihood(data["0"])
            expected = [score(row[None])[0] for row in x]
            alone.clear()
            assert_allclose(score(x), expected, rtol=1e-10, atol=1e-10, err_msg=name)
        lists_policies = name == "hidden-state-information"  # which have the lanes
        assert bool(alone) == lists_policies, name


def test_a_batch_keeps_conditions_and_tells_of_troubles(alone):
    moves = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    model = wv.Model(A=[np.eye(2)], B=[moves], C=[[1, 0]], D=[[1, 0]], E=wv.Counts([1, 1]), moves=1)
    agent = wv.Agent(model, wv.planning.Backward(1), action_precision=1)
    choices = wv.fit.Choices([[0, 1], [0, 0], [0, 0]], [1, 1, 0])  # the second cannot happen
    precisions = np.linspace(0.5, 3, 11)
    with pytest.warns(wv.ModelWarning) as told:
        together = wv.fit.replay(agent, choices, {"precision": precisions}).nll
    assert not alone
    with pytest.warns(wv.ModelWarning) as each:
        apart = [wv.fit.replay(agent, choices, {"precision": p}).nll for p in precisions]
    assert_allclose(together, apart, rtol=1e-12)
    assert str(told[0].message) == str(each[0].message)


@pytest.mark.parametrize("habits", [{"per": ["tone"]}, {}])
@pytest.mark.parametrize("free", ["precision", "information_gain", "novelty"])
def test_a_one_move_agent_takes_lanes_unless_it_seeks_information(habits, free, alone):
    data = wv.fit.simulate("levers", participants=1, trials=40)
    model = chosen_models("active-inference", data)["active-inference"]._agent.model
    model = model.replace(E=None, E_dependencies=None).learning("E", **habits)
    agent = wv.Agent(model, information_gain=0, action_precision=1, lapse=0.1)
    values = np.linspace(0.2, 3, 9)
    found = wv.fit.Candidate(agent, {free: wv.fit.Parameter(0, 3)}).likelihood(data["0"])
    alone.clear()
    scores = found(values[:, None])
    assert bool(alone) == (free != "precision")
    expected = wv.fit.replay(agent, data["0"], {free: values}).log_probabilities
    assert_allclose(scores, expected, rtol=1e-12)


def test_the_gradients_at_several_points_keep_their_lanes_under_an_adaptive_memory(alone):
    data, rng = wv.fit.simulate("reversal", participants=1, trials=200), np.random.default_rng(0)
    model = chosen_models("adaptive-memory", data)["adaptive-memory"]
    x = model._space.x_of_u(rng.random((6, 4)).repeat(5, axis=0) + 1e-9 * rng.random((30, 4)))
    score = model.likelihood(data["0"])
    alone.clear()
    found = score(x)
    assert not alone
    assert_allclose(found, [score(row[None])[0] for row in x], rtol=1e-10, atol=1e-12)


class _Sums(Struct):
    spare: Floats


@BatchEntry
def _functions(_: _Sums, values: Floats2, scores: Floats2) -> None:
    for row in range(len(values)):
        x, found = values[row, 0], scores[row]
        found[0], found[1], found[2] = math.exp(x), math.log(x), max(x, 0.5) - min(x, 2.0)
        found[3], found[4] = abs(x) ** 0.3, 1.0 if values[row, 1] > 0.0 else 2.0


def test_lanes_give_the_librarys_answers_at_the_edges_and_fall_back_where_they_part(alone):
    x = [0.0, 1e-320, 1e-300, -1.0, 0.3, 1.0, 700.0, 800.0, -800.0, math.inf, -math.inf, math.nan]
    values = np.column_stack([np.resize(x, 32), np.arange(32) == 20])
    batches = Batches(_functions, _Sums(spare=np.zeros(1)))
    found = batches(values, 5)
    assert 0 < sum(alone) == len(values) - batches.rows_in_lanes <= 8
    assert_allclose(found, batches.singly(values, 5), rtol=1e-14, atol=1e-300)
