"""pymdp's models and agents, against its recorded output and small worked cases."""

import importlib.metadata
import inspect
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import pymdp_case

import windvane as wv
from windvane.pymdp.source import HONOURED, IDLE, REFUSED

EYE = np.eye(2)
GO = np.repeat(EYE[:, None], 2, axis=1)  # action u leads to state u
COUNTS = np.array([[3.0, 1.0], [1.0, 3.0]])


@pytest.fixture
def Agent():
    """pymdp's own, in double precision."""
    theirs = pytest.importorskip("pymdp.agent", reason="pymdp is in the extra [benchmark]")
    with pytest.importorskip("jax").enable_x64():
        yield theirs.Agent


@pytest.fixture
def LegacyAgent():
    return pytest.importorskip("pymdp.legacy.agent", reason="pymdp is in [benchmark]").Agent


@pytest.fixture
def rooms():
    theirs = pytest.importorskip("pymdp.distribution", reason="pymdp is in the extra [benchmark]")
    moved = {"controlled_by": ["go"]}
    compiled = theirs.compile_model({
        "observations": {"light": {"elements": ["dark", "lit"], "depends_on": ["room"]}},
        "controls": {"go": {"elements": ["west", "east"]}},
        "states": {
            "room": {"elements": ["left", "right"], "depends_on": ["room"], **moved},
            "dog": {"size": 2, "depends_on": ["dog"], **moved},
        },
    })  # fmt: skip
    compiled.A["light"].data = np.array([[0.9, 0.2], [0.1, 0.8]])
    compiled.B["room"].data = compiled.B["dog"].data = GO
    compiled.C["light"]["lit"] = 2.0
    return compiled


def objects(items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def means(counts):
    return [each / each.sum(axis=0) for each in counts]


def source_of(Agent, inputs, **more):
    arguments = inspect.signature(Agent).parameters.keys() - {"policies"}
    return Agent(**{k: v for k, v in inputs.items() if k in arguments} | more)


def check_step(agent, outputs, step):
    for ours, theirs in zip(agent.beliefs, outputs["posterior"], strict=True):
        assert_allclose(ours, theirs[step], atol=1e-8)
    if "neg_efe" in outputs:
        assert_allclose(-agent.plan().expected_free_energy, outputs["neg_efe"][step], atol=1e-8)
        assert_allclose(agent.plan().probabilities, outputs["policy_posterior"][step], atol=1e-8)


def test_lists_object_arrays_and_lone_arrays_give_one_model():
    rng = np.random.default_rng(0)
    pA = [rng.gamma(2, 1, (3, 3, 2)), rng.gamma(2, 1, (2, 3, 2))]
    pB = [rng.gamma(2, 1, (3, 3, 3)), rng.gamma(2, 1, (2, 2, 2))]
    given = {"A": means(pA), "B": means(pB), "pA": pA, "pB": pB}
    for form in list, objects:
        model = wv.pymdp.model(**{name: form(items) for name, items in given.items()})
        assert_allclose(model.A[1], given["A"][1])
        assert_allclose(wv.Agent(model).counts["B"][0], pB[0])
    assert wv.pymdp.model(EYE, EYE[:, :, None], np.ones((3, 2))).moves == 3
    with pytest.warns(wv.ModelWarning, match="believes the counts"):
        wv.pymdp.model(EYE, EYE[:, :, None], pA=np.ones((2, 2)))


@pytest.mark.parametrize("case", [1, 2])
def test_online_learning_plans_first(Agent, case):
    inputs, outputs = pymdp_case(f"pymdp_features/online_learning_{case}")
    tables = {"A": means(inputs["pA"]), "B": means(inputs["pB"]), "policies": inputs["policies"]}
    source = source_of(Agent, inputs, **tables, learn_A=True, learn_B=True)
    agent, eager = wv.pymdp.agent(source), wv.pymdp.agent(source, every="step")
    for step, outcomes in enumerate(inputs["observations"]):
        for each in agent, eager:
            if step:
                each.act(inputs["actions"][step - 1])
            each.observe(outcomes)
        check_step(agent, outputs, step)
        after = outputs["policy_posterior_after_learning"][step]
        assert_allclose(eager.plan().probabilities, after, atol=1e-8)
        for kind in "AB":
            for ours, theirs in zip(agent.counts[kind], outputs[f"p{kind}"], strict=True):
                assert_allclose(ours, theirs[step], atol=1e-8)


@pytest.mark.parametrize("case", [1, 2])
def test_controls_need_not_be_tied_to_factors(Agent, case):
    inputs, outputs = pymdp_case(f"pymdp_features/action_dependencies_{case}")
    source = source_of(Agent, inputs, learn_B=True, learning_mode="offline")
    agent = wv.pymdp.agent(source, parameters={
        f"memory.B.{f}.rate": inputs["lr_B"] for f in range(len(inputs["B"]))
    })  # fmt: skip
    for step, outcomes in enumerate(inputs["observations"]):
        if step:
            agent.act(source.encode_multi_actions(inputs["actions"][step - 1][None]))
        agent.observe(outcomes)
        check_step(agent, outputs, step)
    agent.end_trial()
    for ours, theirs in zip(agent.counts["B"], outputs["pB"], strict=True):
        assert_allclose(ours, theirs.reshape(ours.shape), atol=1e-8)

    names = inspect.signature(wv.pymdp.model).parameters.keys() - {"pB"}
    model = wv.pymdp.model(**{k: v for k, v in inputs.items() if k in names})
    planner = wv.planning.Policies(inputs["policy_len"])
    plain = wv.Agent(model, planner, inference=wv.inference.MeanField(), precision=inputs["gamma"])
    plain.observe(inputs["observations"][0])
    chances = plain.plan().probabilities
    assert_allclose(sorted(chances[chances > 0]), sorted(outputs["policy_posterior"][0]), atol=1e-8)


@pytest.mark.parametrize("case", [1, 2])
def test_inductive_planning(Agent, case):
    inputs, outputs = pymdp_case(f"pymdp_features/inductive_{case}")
    source = source_of(Agent, inputs, use_inductive=True, policies=inputs["policies"])
    converted, without = wv.pymdp.agent(source), wv.pymdp.Policies(policies=inputs["policies"])
    options = {name: inputs[f"inductive_{name}"] for name in ("depth", "threshold", "epsilon")}
    planner = wv.pymdp.Policies(policies=inputs["policies"], goals=inputs["H"], **options)
    agents = [converted, *(wv.pymdp.agent(source, planner=each) for each in (planner, without))]
    agents += [wv.Agent(converted.model, each) for each in (planner, without)]  # on joint states
    for agent in agents:
        agent.observe([None] * len(inputs["A"]))
    for query, value in enumerate(outputs["inductive_value"]):
        for agent in agents:
            agent.set(beliefs=[beliefs[query] for beliefs in inputs["beliefs"]])
        plans = [agent.plan() for agent in agents]
        for plan in plans[:2]:
            assert_allclose(-plan.expected_free_energy, outputs["neg_efe"][query], atol=1e-8)
            assert_allclose(plan.probabilities, outputs["policy_posterior"][query], atol=1e-8)
        assert_allclose(plans[1].utility - plans[2].utility, value, atol=1e-8)
        assert_allclose(plans[3].utility - plans[4].utility, value, atol=1e-8)


@pytest.mark.parametrize("case", [1, 2])
def test_a_categorical_agent_reads_vectors_and_keeps_its_own_a(Agent, case):
    inputs, outputs = pymdp_case(f"pymdp_features/soft_outcomes_{case}")
    source = source_of(Agent, inputs, categorical_obs=True, learn_A=True, learning_mode="offline")
    agent = wv.pymdp.agent(source, memory={"A": wv.memory.Accumulate(rate=inputs["lr_A"])})
    for step, energy in enumerate(outputs["free_energy"]):
        if step:
            agent.act(inputs["actions"][step - 1])
        agent.observe([weights[step] for weights in inputs["observations"]])
        check_step(agent, outputs, step)
        assert agent.free_energy == pytest.approx(energy, abs=1e-8)
    agent.end_trial()
    for ours, theirs in zip(agent.counts["A"], outputs["pA"], strict=True):
        assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("case", [1, 2])
def test_c_and_d_can_be_replaced(Agent, case):
    inputs, outputs = pymdp_case(f"pymdp_features/changing_c_and_d_{case}")
    along = [each[:2] for each in inputs["C"]]  # these must not outlast the first `set`
    source = source_of(Agent, inputs, C=[c + 1 for c in along], D=None, policies=inputs["policies"])
    agent = wv.pymdp.agent(source)
    for step, outcomes in enumerate(inputs["observations"]):
        if step:
            action = inputs["actions"][step - 1]
            agent.end_trial() if action[0] < 0 else agent.act(action)
        agent.set(**{kind: [each[step] for each in inputs[kind]] for kind in "CD"})
        agent.observe(outcomes)
        check_step(agent, outputs, step)


def test_a_c_that_is_set_later_serves_for_every_step(Agent):
    agent = wv.pymdp.agent(Agent([EYE], [GO], [np.array([[1.0, 0], [0, 3]])], policy_len=2))
    for _ in range(3):  # more moves than C has steps
        agent.observe([0])
        assert_allclose(agent.plan().utility, [1, 4, 0, 3])
        agent.act()
    agent.observe([0])
    agent.set(C=[[1.0, 0]])
    assert_allclose(agent.plan().utility, [2, 1, 1, 0])


@pytest.mark.parametrize(
    ("factors", "mode", "selection", "expected"),
    [
        (1, "full", "deterministic", [1, 0]),
        (1, "full", "stochastic", [0.515873, 0.484127]),
        (1, "marginal", "deterministic", [0, 1]),
        (1, "marginal", "stochastic", [0.400990, 0.599010]),
        (2, "full", "deterministic", [1, 0, 0, 0]),
        (2, "full", "stochastic", [0.507937, 0.007937, 0.285714, 0.198413]),
        (2, "marginal", "deterministic", [0, 0, 1, 0]),
        (2, "marginal", "stochastic", [0.338767, 0.062223, 0.506060, 0.092950]),
    ],
)
def test_each_sampling_mode(Agent, factors, mode, selection, expected):
    source = Agent(
        [EYE] * factors, [GO] * factors, E=np.array([0.4, 0.05, 0.3, 0.25]), alpha=2.0,
        A_dependencies=[[f] for f in range(factors)], policy_len=3 - factors,
        sampling_mode=mode, action_selection=selection,
    )  # fmt: skip
    agent = wv.pymdp.agent(source)
    agent.observe([0] * factors)
    assert_allclose(agent.plan().action_probabilities, expected, atol=1e-6)
    offer = np.arange(len(expected)) != np.argmax(expected)
    chances = agent.plan(available=offer).action_probabilities
    assert chances[offer].sum() == pytest.approx(1)


def test_of_equal_policies_pymdp_takes_the_first_and_the_legacy_agent_any(Agent, LegacyAgent):
    for mode in "full", "marginal":
        sources = Agent([EYE], [GO], sampling_mode=mode), LegacyAgent(EYE, GO, sampling_mode=mode)
        for source, expected in zip(sources, ([1, 0], [0.5, 0.5]), strict=True):
            agent = wv.pymdp.agent(source)
            agent.observe([0])
            assert_allclose(agent.plan().action_probabilities, expected)


def test_every_planner_and_lapses_know_which_actions_exist(Agent):
    arguments = {"A": [EYE] * 2, "B": [GO] * 2, "C": [np.array([0.0, 2]), np.array([1.0, 0])]}
    arguments |= {"A_dependencies": [[0], [1]], "B_action_dependencies": [[0], [0]]}
    source = Agent(**arguments, num_controls=[2])
    planners = wv.planning.Policies(2), wv.planning.Backward(2), wv.planning.Sophisticated(2)
    for options in {}, *({"planner": planner} for planner in planners):
        agent = wv.pymdp.agent(source, lapse=0.2, **options)
        agent.observe([0, 0])
        assert_allclose(agent.plan().action_probabilities, [0.1, 0, 0, 0.9])
        with pytest.raises(wv.Error, match="not available"):
            agent.act([1, 0])
    with pytest.warns(UserWarning, match="sampling_mode"):
        source = Agent(**arguments, num_controls=[2], sampling_mode="marginal")
    with pytest.warns(wv.ModelWarning, match="two values at once"):
        wv.pymdp.agent(source)
    with pytest.raises(wv.Error, match="needs num_controls"):
        wv.pymdp.model(**arguments)
    with pytest.raises(wv.Error, match=r"end in \(3,\)"):
        wv.pymdp.model(**arguments, num_controls=[3])


def test_a_shared_control_holds_with_policies_of_ones_own(Agent):
    def converted(*actions):
        source = Agent(
            [EYE] * 2, [GO] * 2, A_dependencies=[[0], [1]], B_action_dependencies=[[0], [0]],
            num_controls=[2], policies=np.array(actions)[:, None],
        )  # fmt: skip
        agent = wv.pymdp.agent(source, lapse=0.2)
        agent.observe([0, 0])
        return agent.plan().action_probabilities

    assert_allclose(converted([1, 1], [0, 0]), [0.1, 0, 0, 0.9])
    with pytest.warns(wv.ModelWarning, match="B_action_dependencies does not fit"):
        assert_allclose(converted([1, 0], [0, 0]), [0.05, 0.05, 0.85, 0.05])


def test_a_compiled_model_keeps_its_labels_by_every_route(Agent, rooms):
    by_name = [rooms[kind] for kind in "ABCD"]
    models = [wv.pymdp.model(rooms), wv.pymdp.model(**rooms), wv.pymdp.model(*by_name)]
    models.append(wv.pymdp.model(rooms.A, rooms.B, rooms.C, rooms.D))
    converted = wv.pymdp.agent(Agent(**rooms), labels=rooms)
    for agent in converted, *map(wv.Agent, models):
        agent.observe(["lit"])
        assert_allclose(agent.beliefs[0], [1 / 9, 8 / 9])
        assert agent.model.factors[0].labels == ("left", "right")
        assert agent.act({"room": "east", "dog": "east"}) == [1, 1]
    assert models[0]._allowed.tolist() == [True, False, False, True]
    rooms.H["room"]["left"] = 1.0
    with pytest.warns(wv.ModelWarning, match="goals=H"):
        wv.pymdp.model(rooms)


def test_what_pymdps_environments_return_is_an_outcome():
    agent = wv.Agent(wv.pymdp.model(EYE, GO))
    for one in 1.0, np.float32(1), np.ones(1, "f4"), np.ones(1, int), np.ones((1, 1)):
        agent.observe([one])
        assert agent.beliefs[0][1] == 1
        assert agent.act([one]) == [1]
    for bad in 0.5, np.nan, np.inf, -1.0, np.ones(2):
        with pytest.raises(wv.Error, match="whole number"):
            agent.observe([bad])


def test_an_environment_is_a_model_and_an_agents_own_arrays_are_not(Agent):
    env = pytest.importorskip("pymdp.envs").TMaze()
    model = wv.pymdp.model(env, C=[None, np.array([0.0, 3, -3]), None])
    for ours, theirs in zip([*model.A, *model.B, *model.D], [*env.A, *env.B, *env.D], strict=True):
        assert_allclose(ours, theirs)
    for batch in 1, 2:
        source = Agent([COUNTS / 4], [GO], batch_size=batch)
        with pytest.raises(wv.Error, match="batch axis"):
            wv.pymdp.model(source.A, source.B)
    with pytest.raises(wv.Error, match=r"agent\(it\).model"):
        wv.pymdp.model(source)
    with pytest.raises(wv.Error, match="gamma is an argument of pymdp's"):
        wv.pymdp.agent(source, 0, gamma=3)


def test_a_source_may_hold_sparse_arrays(Agent):
    sparse = pytest.importorskip("jax.experimental.sparse")
    source = Agent([COUNTS / 4], [GO])
    source.A[0] = sparse.BCOO.fromdense(source.A[0], n_batch=1)
    assert_allclose(wv.pymdp.agent(source).model.A[0], COUNTS / 4)


def test_the_manuals_examples_that_need_pymdp(Agent, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (Path(__file__).parents[1] / "docs/pymdp.md").read_text("utf-8"), {}
    blocks = re.findall(r"-->\n```python\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == page.count("<!-- not run")
    for code, shown in blocks:
        exec(code, names)
        assert capsys.readouterr().out.split() == shown.split()


@pytest.mark.parametrize(("version", "grown"), [("1.0.4", 0.188235), ("1.0.5", 0), ("1.1.0", 0)])
def test_zero_counts_follow_the_installed_version(Agent, monkeypatch, version, grown):
    A, B = np.array([[0.8, 0.2], [0.2, 0.8]]), EYE[:, :, None]
    source = Agent([A], [B], pB=[2 * B], learn_B=True)
    monkeypatch.setattr(importlib.metadata, "version", lambda name: version)
    from_arrays = wv.Agent(wv.pymdp.model(A, B, pB=2 * B), inference=wv.inference.MeanField())
    for agent, expected in (wv.pymdp.agent(source), grown), (from_arrays, 0.188235):
        agent.observe([0])
        agent.observe([0])
        agent.end_trial()
        assert_allclose(agent.counts["B"][0][0, :, 0], [2.752941, expected], atol=1e-6)


def test_exact_inference_has_free_energy_and_hindsight(Agent):
    A, B = np.array([[0.9, 0.2], [0.1, 0.8]]), np.array([[0.8, 0.2], [0.2, 0.8]])[:, :, None]
    agent = wv.pymdp.agent(Agent([A], [B], inference_algo="exact"))
    for outcome, energy in (0, 0.597837), (1, 1.150863):
        agent.observe([outcome])
        assert agent.free_energy == pytest.approx(energy, abs=1e-6)
    assert_allclose(agent.smoothed[0][:, 0], [0.620690, 0.218391], atol=1e-6)


def test_the_legacy_novelty_is_an_option(LegacyAgent):
    source = LegacyAgent(COUNTS / 4, GO, pA=objects([COUNTS]), use_param_info_gain=True)
    model = wv.pymdp.agent(source).model
    chosen = wv.Agent(model, inference=wv.pymdp.FixedPoint(novelty="legacy"), novelty=1)
    exact = wv.pymdp.agent(source, legacy_novelty=False), wv.Agent(model, novelty=1)
    novelties = []
    for agent in wv.pymdp.agent(source), chosen, *exact:
        agent.observe([0])
        novelties.append(agent.plan().novelty[0])
    assert_allclose(novelties[:2], 0.75 * (1 / 3 - 1 / 4) + 0.25 * (1 - 1 / 4))
    assert novelties[2] == pytest.approx(novelties[3])
    assert novelties[2] < 0.2


def test_every_argument_of_pymdps_agents_is_accounted_for(Agent, LegacyAgent):
    arguments = {*inspect.signature(Agent).parameters, *inspect.signature(LegacyAgent).parameters}
    assert arguments == HONOURED | REFUSED | IDLE


def test_what_has_no_counterpart_is_refused_by_name(Agent, LegacyAgent):
    refused = {
        "preprocess_fn": Agent([EYE], [GO], preprocess_fn=list, categorical_obs=True),
        "inference_algo 'mmp'": Agent([EYE], [GO], inference_algo="mmp"),
        "inference_algo 'MMP'": LegacyAgent(EYE, GO, inference_algo="MMP"),
        "sophisticated": LegacyAgent(EYE, GO, sophisticated=True),
        "sampling_mode": Agent([EYE], [GO], sampling_mode="joint"),
        "learning_mode": Agent([EYE], [GO], learning_mode="Online"),
        "batch of 4": SimpleNamespace(A=[], B=[], policies=[], gamma=1, batch_size=4),
        "Expected a pymdp agent": [EYE],
    }
    for message, source in refused.items():
        with pytest.raises(wv.Error, match=message):
            wv.pymdp.agent(source)
    wv.pymdp.agent(refused["sophisticated"], planner=wv.planning.Sophisticated(3))
    for scheme in wv.inference.Exact(), wv.inference.Variational():
        wv.pymdp.agent(refused["inference_algo 'mmp'"], inference=scheme)
    with pytest.raises(wv.Error, match="scores the policies itself"):
        wv.Agent(wv.pymdp.model(EYE, GO), wv.pymdp.Policies(), inference=wv.inference.Variational())
    for name in *IDLE, "learn_B":
        with pytest.warns(wv.ModelWarning, match=f"{name} has no effect"):
            wv.pymdp.agent(Agent([EYE], [GO], **{name: True}))


def test_a_converted_agent_simulates_replays_and_loads_without_pymdp(Agent, tmp_path):
    A, pB = COUNTS / 4, 2 * GO + 1
    source = Agent(
        [A], [pB / 4], [np.array([0.0, 1])], pA=[COUNTS], pB=[pB], H=[EYE[1]], policy_len=2,
        learn_A=True, learn_B=True, use_inductive=True, action_selection="stochastic", gamma=0.2,
    )  # fmt: skip
    agent = wv.pymdp.agent(source)
    world = wv.worlds.ArrayWorld([wv.Model([A], [GO], moves=4)])
    record = wv.simulate(agent, world, 3, record=True).record
    outcomes, actions, chances = record.outcomes[0], record.actions[0], []
    for trial, step in np.ndindex(outcomes.shape[:2]):
        agent.observe(outcomes[trial, step])
        assert_allclose(agent.counts["B"][0], record.counts["B"][0][0, trial, step])
        if step == 4:
            agent.end_trial()
            continue
        chances.append(agent.plan().action_probabilities[actions[trial, step, 0]])
        agent.act(actions[trial, step])
    replay = wv.fit.replay(wv.pymdp.agent(source), wv.fit.Choices(outcomes, actions))
    assert replay.nll == pytest.approx(-np.log(chances).sum())
    agent.save(tmp_path / "agent.npz")
    code = "import sys, windvane; windvane.Agent.load(sys.argv[1]); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "agent.npz"], check=True)


def test_a_rule_of_ones_own_leaves_the_other_tables_as_pymdp_has_them(Agent):
    source = Agent([COUNTS / 4], [GO], pA=[COUNTS], pB=[GO], learn_A=True)
    agent = wv.pymdp.agent(source, memory={"A": wv.memory.Decay(0.5)})
    agent.observe([0])
    agent.act([1])
    agent.observe([1])
    agent.end_trial()
    assert np.array_equal(agent.counts["B"][0], GO)
    assert agent.counts["A"][0].sum() == pytest.approx(10)
