"""Random pymdp agents in a closed loop, each beside its conversion.

`PYMDP_CASES=300 pytest tests/test_pymdp_differential.py` tries that many more, of any make.
"""

import itertools
import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import softmax

import windvane as wv

pytest.importorskip("pymdp", reason="pymdp is in the extra [benchmark]")
import jax
import jax.numpy as jnp
from pymdp.agent import Agent
from pymdp.envs.env import PymdpEnv
from pymdp.envs.rollout import rollout
from pymdp.legacy.agent import Agent as LegacyAgent

STEPS = 7
FEATURES = (
    *("learn_A", "learn_B", "offline", "novelty", "untaught", "zeros", "soft", "marginal"),
    *("stochastic", "habits", "listed", "by_step", "inductive", "controls", "coupled", "batch"),
    *("ovf", "exact", "window", "incurious", "indifferent", "few_sweeps", "uncontrolled"),
)
# Each case is one compilation by JAX, so a few have to cover every feature.
CASES = [
    "learn_A learn_B novelty coupled few_sweeps habits stochastic",
    "learn_A learn_B novelty zeros untaught inductive",
    "learn_A learn_B offline untaught marginal stochastic coupled batch",
    "learn_B controls coupled by_step novelty",
    "learn_A soft marginal listed incurious",
    "learn_A learn_B ovf window stochastic zeros",
    "learn_A learn_B exact offline indifferent novelty",
    "untaught novelty inductive by_step uncontrolled zeros habits",
]
pytestmark = pytest.mark.filterwarnings("ignore:jax.nn.one_hot input")
MORE = range(len(CASES), len(CASES) + int(os.environ.get("PYMDP_CASES", 0)))


@pytest.fixture(autouse=True)
def _double_precision_and_quick_compiling():
    jax.config.update("jax_disable_most_optimizations", True)
    with jax.enable_x64():
        yield
    jax.config.update("jax_disable_most_optimizations", False)
    if MORE:
        jax.clear_caches()


def features(seed):
    if seed < len(CASES):
        return set(CASES[seed].split())
    rng = np.random.default_rng([seed, 1])
    has = {name for name in FEATURES if rng.random() < (0.15 if name in ("ovf", "exact") else 0.4)}
    if has & {"ovf", "exact", "inductive"}:
        has -= {"coupled"}  # pymdp cannot
    return has - ({"listed", "marginal", "uncontrolled"} if "controls" in has else set())


def mean(counts):
    return counts / counts.sum(axis=0)


def random_arguments(rng, has):
    """What both of pymdp's agents take, but for the names of the dependencies."""
    factors = 1 if "exact" in has else int(rng.integers(2, 4))
    states, outcomes = rng.integers(2, 5, factors), rng.integers(2, 5, rng.integers(1, 4))
    given = {"policy_len": 2 if factors < 3 else 1, "gamma": rng.uniform(0.5, 4)}
    senses = [rng.permutation(factors)[: rng.integers(1, 4)].tolist() for _ in outcomes]
    senses[0] = rng.permutation(factors).tolist()
    parents = [[f] for f in range(factors)]
    if "coupled" in has:
        parents[0] = [factors - 1, 0]
    actions = [(n,) for n in [2, 3, 1][:factors]]
    if "controls" in has:
        controls = given["B_action_dependencies"] = [[1, 0], [1], []][:factors]
        given["num_controls"] = [2, 3]
        actions = [tuple(given["num_controls"][c] for c in moved_by) for moved_by in controls]

    def counts(*shape):
        drawn = rng.gamma(0.8, 2, shape) + 0.01
        return drawn * ((rng.random(shape) < 0.6) | (drawn == drawn.max(0)) | ("zeros" not in has))

    pA = [counts(n, *states[parents]) for n, parents in zip(outcomes, senses, strict=True)]
    pB = [counts(states[f], *states[parents[f]], *actions[f]) for f in range(factors)]
    for name, priors in ("A", pA), ("B", pB):
        shifts = [rng.uniform(0.2, 1, p.shape) if "untaught" in has else 1 for p in priors]
        given[name] = [mean(p * shift) for p, shift in zip(priors, shifts, strict=True)]
        if has & {f"learn_{name}", "novelty"}:
            given[f"p{name}"] = priors
    steps = (given["policy_len"],) * ("by_step" in has)
    given["C"] = [rng.normal(size=(*steps * (m == 0), n)) for m, n in enumerate(outcomes)]
    given["D"] = [mean(counts(n)) for n in states]
    count = np.prod(given.get("num_controls") or actions) ** given["policy_len"]
    if "listed" in has:
        count = 5
        given["policies"] = rng.integers(
            np.ravel(actions), size=(count, given["policy_len"], factors)
        )
    if "habits" in has:
        given["E"] = mean(counts(count))
    if "inductive" in has:
        given["H"] = [np.eye(n)[rng.integers(n)] for n in states]
    if "uncontrolled" in has:
        given["control_fac_idx"] = [0]
    given |= {
        "alpha": rng.choice([0.2, 1.0, 3.0]),
        "use_utility": "indifferent" not in has,
        "use_states_info_gain": "incurious" not in has,
        "use_param_info_gain": "novelty" in has,
        "action_selection": "stochastic" if "stochastic" in has else "deterministic",
        "sampling_mode": "marginal" if "marginal" in has else "full",
    }
    return given, senses, parents


def check_choice(agent, source, posterior, policies, action, guard):
    """The probabilities of drawing each action, as pymdp's two samplers define them."""
    joint, chances = agent.model._joint_actions, agent.plan().action_probabilities
    taken = (joint == action).all(axis=1)
    if source.action_selection == "deterministic":
        if not chances[taken] > 0:  # only where rounding settled a tie
            same = policies[:, 0] == action, policies[:, 0] == joint[chances.argmax()]
            if source.sampling_mode == "full":
                assert_allclose(*(posterior[each.all(axis=1)].max() for each in same), rtol=1e-12)
            else:
                assert_allclose(*(posterior @ each for each in same), rtol=1e-12)
        return
    alpha, takes = np.ravel(source.alpha)[0], joint[:, None] == policies[:, 0]
    if source.sampling_mode == "full":
        expected = takes.all(axis=2) @ softmax(alpha * np.log(guard(posterior)))
    else:
        expected = softmax(alpha * np.log(guard(np.einsum("upf,p->uf", takes, posterior))).sum(1))
    assert_allclose(chances, expected, atol=1e-8 if isinstance(source, Agent) else 1e-4)


class Blurred(PymdpEnv):
    def _sample_obs(self, key, state, env_params):
        sharp = super()._sample_obs(key, state, env_params)
        return [0.7 * o + 0.3 * jax.nn.softmax(jax.random.normal(key, o.shape)) for o in sharp]


@pytest.mark.parametrize("seed", [*range(len(CASES)), *MORE])
def test_a_converted_agent_follows_a_rollout(seed, tmp_path):
    has, rng = features(seed), np.random.default_rng(seed)
    given, senses, parents = random_arguments(rng, has)
    member = int("batch" in has)
    source = Agent(
        **given | {"gamma": jnp.array([1.0, given["gamma"]])[1 - member :]},
        A_dependencies=senses,
        B_dependencies=parents,
        batch_size=member + 1,
        num_iter=2 if "few_sweeps" in has else 16,
        inference_algo="exact" if "exact" in has else "ovf" if "ovf" in has else "fpi",
        inference_horizon=3 if "window" in has else None,
        learning_mode="offline" if "offline" in has else "online",
        learn_A="learn_A" in has,
        learn_B="learn_B" in has,
        categorical_obs="soft" in has,
        use_inductive="inductive" in has,
        inductive_depth=4,
        inductive_threshold=0.4,
        inductive_epsilon=0.05,
    )
    A, B, D = ([table[0] for table in tables] for tables in (source.A, source.B, source.D))
    env = (Blurred if "soft" in has else PymdpEnv)(
        A, B, D, A_dependencies=senses, B_dependencies=parents, categorical_obs="soft" in has
    )

    # rollout starts with 32-bit actions, which double precision widens.
    start = {"action": -np.ones((member + 1, len(B)), int)}
    if has & {"ovf", "exact"} and has & {"learn_A", "learn_B"} and "offline" not in has:
        moves = (source.inference_horizon or STEPS + 1) - 1
        start["action_hist"] = np.repeat(start["action"][:, None], moves, axis=1)

    @jax.jit
    def run(source):
        last, seen = rollout(source, env, STEPS, jax.random.PRNGKey(seed), start)
        return seen | {"last": {"A": last["agent"].pA, "B": last["agent"].pB}}

    seen = jax.tree.map(lambda each: np.asarray(each)[member], run(source))
    agent, policies = wv.pymdp.agent(source, member), np.asarray(source.policies.policy_arr)
    for step in range(STEPS + 1):
        agent.observe([outcomes[step] for outcomes in seen["observation"]])
        if step in (0, 3):
            agent.save(tmp_path / f"{step}.npz")
            agent = wv.Agent.load(tmp_path / f"{step}.npz")
        for ours, theirs in zip(agent.beliefs, seen["qs"], strict=True):
            assert_allclose(ours, theirs[step], atol=1e-8)
        plan = agent.plan()
        assert np.array_equal(plan.policies, policies)
        assert_allclose(-plan.expected_free_energy, seen["neg_efe"][step], atol=1e-8)
        assert_allclose(plan.probabilities, seen["qpi"][step], atol=1e-8)
        action = seen["action"][step]
        check_choice(agent, source, seen["qpi"][step], policies, action, lambda q: q.clip(2**-52))
        for kind in "AB":
            for i, theirs in enumerate(seen.get(f"p{kind}", ())):
                assert_allclose(agent.counts[kind][i], theirs[step], atol=1e-8)
        agent.act(action)
    agent.end_trial()
    for kind, tables in seen["last"].items():
        for i, theirs in enumerate(tables or ()):
            assert_allclose(agent.counts[kind][i], theirs, atol=1e-8)


def objects(items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


@pytest.mark.parametrize("seed", [*range(24), *MORE[16:]])
def test_a_converted_legacy_agent_leads_its_source(seed):
    """Here the conversion chooses. The legacy agent skips states below e^-16, hence 1e-5."""
    has, rng = features(seed) - {"controls", "untaught"}, np.random.default_rng(seed)
    given, senses, parents = random_arguments(rng, has)
    given["C"] = [each.T for each in given["C"]]
    given["pD"] = [3 * each for each in given["D"]]
    given = {k: objects(v) if k.strip("p") in "ABCDH" else v for k, v in given.items()}
    source = LegacyAgent(
        **given, A_factor_list=senses, B_factor_list=parents, save_belief_hist=True,
        lr_pA=0.5, lr_pB=2.0, lr_pD=0.7, factors_to_learn=[0], ii_depth=4, ii_threshold=0.4,
    )  # fmt: skip
    every = ["step", "choice"][seed % 2]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The states of factor")
        agent = wv.pymdp.agent(source, every=every, seed=seed)

    def learn(outcomes, before):
        if source.pA is not None:
            source.update_A(outcomes)
        if source.pB is not None and source.action is not None:
            source.update_B(before)

    def draw(tables, dependencies, states, actions=()):
        each = itertools.zip_longest(tables, dependencies, actions, fillvalue=Ellipsis)
        return [rng.choice(len(t), p=t[:, *np.take(states, parents), u]) for t, parents, u in each]

    states = [rng.choice(len(each), p=each) for each in given["D"]]
    for _ in range(STEPS):
        outcomes, before = [int(o) for o in draw(given["A"], senses, states)], source.qs
        agent.observe(outcomes)
        for ours, theirs in zip(agent.beliefs, source.infer_states(outcomes), strict=True):
            assert_allclose(ours, theirs, atol=1e-8)
        if every == "step":
            learn(outcomes, before)
        posterior, value = source.infer_policies()
        if every == "choice":
            learn(outcomes, before)
        assert_allclose(-agent.plan().expected_free_energy, value, atol=1e-5)
        assert_allclose(agent.plan().probabilities, posterior, atol=1e-5)
        policies, drawn = np.array(source.policies), source.sample_action()
        check_choice(agent, source, posterior, policies, drawn, lambda q: q + 1e-16)
        source.action = np.array(agent.act())
        states = draw(given["B"], parents, states, source.action)
    agent.end_trial()
    source.update_D()
    for kind, tables in agent.counts.items():
        for ours, theirs in zip(tables, getattr(source, f"p{kind}"), strict=True):
            assert_allclose(ours, theirs, atol=1e-8)
