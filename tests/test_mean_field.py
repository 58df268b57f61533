import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import pymdp_case

import windvane as wv
from windvane.inference import Exact, MeanField


def dependencies(inputs):
    return {key: inputs[key] for key in ("A_dependencies", "B_dependencies")}


@pytest.mark.parametrize("case", [1, 2, 3])
def test_beliefs_match_pymdp(case):
    inputs, outputs = pymdp_case(f"pymdp/state_inference_{case}")
    still = [np.eye(n) for n in inputs["num_states"]]
    model = wv.Model(inputs["A"], still, D=inputs["prior"], A_dependencies=inputs["A_dependencies"])
    agent = wv.Agent(model, inference=MeanField())
    agent.observe(inputs["observation"])
    assert_allclose(np.concatenate(agent.beliefs), np.concatenate(outputs["posterior"]), atol=1e-9)
    assert agent.free_energy == pytest.approx(outputs["free_energy"], abs=1e-9)


@pytest.mark.parametrize("case", [1, 2, 3])
def test_expected_free_energy_matches_pymdp(case):
    inputs, outputs = pymdp_case(f"pymdp/expected_free_energy_{case}")
    # pymdp's time axis starts at the first predicted outcome, and ours at the present one.
    C = [np.vstack([c[:1], c]).T if c.ndim == 2 else c for c in inputs["C"]]
    A, B = ([wv.Counts(x) for x in inputs[kind]] for kind in ("pA", "pB"))
    model = wv.Model(A, B, C, inputs["belief"], inputs["E"], **dependencies(inputs))
    planner = wv.planning.Policies(policies=inputs["policies"], replan=True)
    scheme = MeanField(independent_novelty=True)
    agent = wv.Agent(model, planner, inference=scheme, precision=inputs["gamma"], novelty=1)
    agent.observe([None] * len(A))
    plan = agent.plan()
    novelty = outputs["param_info_gain_A"] + outputs["param_info_gain_B"]
    assert_allclose(plan.utility, outputs["utility"], atol=1e-9)
    assert_allclose(plan.information_gain, outputs["state_info_gain"], atol=1e-9)
    assert_allclose(plan.novelty, novelty, atol=1e-9)
    assert_allclose(plan.expected_free_energy, -outputs["neg_efe"], atol=1e-9)
    assert_allclose(plan.probabilities, outputs["policy_posterior"], atol=1e-9)


@pytest.mark.filterwarnings("ignore::windvane.ModelWarning")
@pytest.mark.parametrize("case", [1, 2, 3])
def test_learning_matches_pymdp(case):
    inputs, outputs = pymdp_case(f"pymdp/dirichlet_update_{case}")
    A, B = ([wv.Counts(x, support=True) for x in inputs[kind]] for kind in ("pA", "pB"))
    memory = {kind: wv.memory.Accumulate(rate=inputs[f"lr_{kind}"]) for kind in "AB"}
    agent = wv.Agent(wv.Model(A, B, **dependencies(inputs)), memory=memory, inference=MeanField())
    for t, outcome in enumerate(inputs["observations"]):
        if t:
            agent.act(inputs["actions"][t - 1])
        agent.observe(outcome)
        agent.set(beliefs=[belief[t] for belief in inputs["beliefs"]])  # the case supplies them
    agent.end_trial()
    for kind in "AB":
        for ours, theirs in zip(agent.counts[kind], outputs[f"p{kind}"], strict=True):
            assert_allclose(ours, theirs, atol=1e-9)


def test_a_supplied_belief_revives_no_impossible_entry():
    model = wv.Model(A=[wv.Counts([[2, 0], [0, 3]])], B=[np.eye(2)])
    agent = wv.Agent(model, inference=MeanField())
    for _ in range(5):
        agent.observe([0])
        agent.set(beliefs=[[0.7, 0.3]])
        agent.end_trial()
    assert_allclose(agent.counts["A"][0], [[5.5, 0], [0, 3]])


def test_the_default_is_exact_only_where_that_is_affordable():
    def model(factors):
        spread = [np.full((10, 10), 0.1)] * factors
        return wv.Model(A=spread, B=spread, A_dependencies=[[f] for f in range(factors)])

    assert wv.Agent(model(2)).inference == Exact()
    assert "MeanField" in repr(wv.Agent(model(10)))
    with pytest.raises(wv.Error, match="MeanField"):
        wv.Agent(model(10), inference=Exact())


def test_failure_to_converge_is_reported():
    inputs, _ = pymdp_case("pymdp/state_inference_3")
    still = [np.eye(n) for n in inputs["num_states"]]
    model = wv.Model(inputs["A"], still, A_dependencies=inputs["A_dependencies"])
    agent = wv.Agent(model, inference=MeanField(sweeps=1))
    with pytest.warns(wv.ModelWarning, match="did not converge"):
        run = wv.simulate(agent, wv.worlds.ArrayWorld(model), trials=3)
    assert run.trials.unsettled.tolist() == [2, 2, 2]


def test_a_context_seen_late_in_a_trial_still_teaches_d():
    model = wv.worlds.TMaze().model().learning("D.context", 2)
    agent = wv.Agent(model, inference=MeanField())
    agent.observe(["centre", "none", "none"])
    agent.act(["cue"])
    agent.observe(["cue", "none", "left"])
    agent.end_trial()
    assert_allclose(agent.counts["D"][1], [2, 1], atol=1e-9)


def test_factors_beyond_control_are_planned_as_if_their_actions_were_all_alike():
    rng = np.random.default_rng(0)
    a = [wv.Counts(rng.gamma(1, 1, shape)) for shape in [(3, 2), (2, 3, 2), (4, 3), (2, 2, 2)]]
    b = [rng.gamma(1, 1, shape) for shape in [(3, 3, 2, 3), (2, 2, 2, 1), (2, 2, 1)]]
    parents = {
        "A_dependencies": [[1], [0, 2], [0], [1, 2]],
        "B_dependencies": [[0, 1], [1, 2], [2]],
    }
    preferences, costs = [rng.normal(size=len(each.array)) for each in a], []
    for copies in 1, 2:
        tables = [*b[:2], np.repeat(b[2], copies, axis=-1)]
        model = wv.Model(a, list(map(wv.Counts, tables)), preferences, **parents)
        policies = np.zeros((81, 4, 3), int)
        policies[..., 0] = np.indices([3] * 4).reshape(4, -1).T
        planner = wv.planning.Policies(policies=policies, replan=True)
        agent = wv.Agent(model, planner, inference=wv.inference.MeanField(), novelty=1)
        agent.observe([1, 0, 2, 1])
        costs.append(agent.plan().expected_free_energy)
    np.testing.assert_allclose(*costs, atol=1e-10)


@pytest.mark.parametrize("rare", [1e-6, 1e-10])
def test_uncoupled_factors_follow_bayes_rule_however_small_the_evidence(rare):
    factors, seeing = 60, np.array([[rare, 3 * rare], [1 - rare, 1 - 3 * rare]])
    parents = [[f] for f in range(factors)]
    model = wv.Model([seeing] * factors, [np.eye(2)] * factors, A_dependencies=parents)
    agent = wv.Agent(model, inference=MeanField())
    agent.observe([0] * factors)
    assert_allclose(list(agent.beliefs), [[0.25, 0.75]] * factors)
    assert agent.free_energy == pytest.approx(-factors * np.log(2 * rare))
