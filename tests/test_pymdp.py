from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import windvane as wv


def arrays():
    rng = np.random.default_rng(0)
    pA = [rng.gamma(2, 1, (3, 3, 2)), rng.gamma(2, 1, (2, 3, 2))]
    pB = [rng.gamma(2, 1, (3, 3, 3)), rng.gamma(2, 1, (2, 2, 2))]
    A, B = ([p / p.sum(axis=0) for p in counts] for counts in (pA, pB))
    C, D = [rng.normal(size=3), rng.normal(size=2)], [rng.dirichlet([1] * n) for n in (3, 2)]
    return {"A": A, "B": B, "C": C, "D": D, "pA": pA, "pB": pB}


def objects(items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def test_lists_object_arrays_and_lone_arrays_give_one_model():
    given = arrays()
    for form in list, objects:
        model = wv.pymdp.model(**{name: form(items) for name, items in given.items()})
        assert_allclose(model.A[1], given["A"][1])
        assert_allclose(wv.Agent(model).counts["B"][0], given["pB"][0])
    assert wv.pymdp.model(np.eye(2), np.eye(2)[:, :, None], np.ones((3, 2))).moves == 3
    with pytest.warns(wv.ModelWarning, match="believes the counts"):
        wv.pymdp.model(np.eye(2), np.eye(2)[:, :, None], pA=np.ones((2, 2)))


def test_a_batch_and_what_is_not_supported_are_refused():
    source = SimpleNamespace(A=[], B=[], policies=[], gamma=1, batch_size=4, use_inductive=True)
    with pytest.raises(wv.Error, match="batch of 4"):
        wv.pymdp.agent(source)
    with pytest.raises(wv.Error, match="use_inductive"):
        wv.pymdp.agent(source, 1)


def test_an_agent_plans_as_the_pymdp_agent_that_it_came_from():
    theirs = pytest.importorskip("pymdp.agent", reason="pymdp is in the extra [benchmark]")
    import jax.numpy as jnp

    given = {name: [jnp.array(a) for a in items] for name, items in arrays().items()}
    source = theirs.Agent(**given, policy_len=2, gamma=2.0, use_param_info_gain=True, num_iter=200)
    beliefs = source.infer_states([jnp.array([[2]]), jnp.array([[0]])], source.D)
    agent = wv.pymdp.agent(source)
    agent.observe([2, 0])
    assert_allclose(agent.plan().probabilities, source.infer_policies(beliefs)[0][0], atol=1e-5)


def test_an_agent_plans_and_learns_as_the_legacy_agent_that_it_came_from():
    theirs = pytest.importorskip("pymdp.legacy.agent", reason="pymdp is in the extra [benchmark]")
    given = {name: objects(items) for name, items in arrays().items()}
    source = theirs.Agent(**given, policy_len=2, use_states_info_gain=False, gamma=2, lr_pA=0.5)
    source.inference_params |= {"num_iter": 200, "dF_tol": 0}
    agent = wv.pymdp.agent(source)
    source.infer_states([2, 0])
    agent.observe([2, 0])
    assert_allclose(agent.plan().probabilities, source.infer_policies()[0], atol=1e-6)
    agent.end_trial()
    assert_allclose(agent.counts["A"][0], source.update_A([2, 0])[0], atol=1e-6)
