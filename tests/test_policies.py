import copy
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, softmax
from scipy.stats import entropy

import windvane as wv
from windvane.planning import Policies


def bandit(*arms, E=None, C=(0, 0, 0)):
    """One move from a start to one of two outcomes, with these counts for each arm."""
    counts = np.zeros((3, 3, len(arms)))
    counts[1:, 0] = np.transpose(arms)
    counts[1, 1] = counts[2, 2] = 1
    return wv.Model(A=[np.eye(3)], B=[wv.Counts(counts)], C=[C], D=[[1, 0, 0]], E=E)


def first_plan(model, planner=None, **options):
    agent = wv.Agent(model, planner, **options)
    agent.observe([0])
    return agent.plan()


@pytest.mark.parametrize(
    ("windy", "costs", "probabilities"),
    [
        (False, [0, -10, -10, 0], [0, 0.5, 0.5, 0]),
        (True, [0, -5.6931, -6.3863, -6.7329], [0.0006, 0.1715, 0.3429, 0.4850]),
    ],
)
def test_the_worked_example_of_the_thesis(windy, costs, probabilities):
    east, north = np.eye(4)[:, [2, 3, 2, 3]], np.eye(4)[:, [0, 0, 2, 2]]
    B = np.stack([east, (north + east) / 2 if windy else north], axis=-1)
    agent = wv.Agent(wv.Model(A=[np.eye(4)], B=[B], C=[[0, -5, 10, 0]]), Policies(horizon=2))
    agent.observe([1])
    assert_allclose(agent.plan().expected_free_energy, costs, atol=5e-5)
    assert_allclose(agent.plan().probabilities, probabilities, atol=5e-5)


@pytest.mark.parametrize("seed", range(12))
def test_replanning_matches_enumeration(seed):
    moves = 3 if seed % 2 else None
    small = Small.random(seed, moves)
    outcomes, actions = small.sample(1, seed)
    horizon = 3 if len(small.actions) < 7 else 2
    agent = wv.Agent(small.model(), Policies(horizon), precision=0.7, novelty=1, action_precision=2)
    plan = small.live(agent, outcomes, actions).plan()
    policies = list(itertools.product(range(len(small.actions)), repeat=2 if moves else horizon))
    belief = small.belief(outcomes, actions)
    utility, gain, novelty, ambiguity = np.array(
        [small.policy_terms(belief, p, 1) for p in policies]
    ).T
    posterior = softmax(0.7 * (utility + gain + novelty))
    pooled = posterior.reshape(len(small.actions), -1).sum(axis=1) ** 2
    assert plan.policies.tolist() == np.array(small.actions)[policies,].tolist()
    for ours, theirs in [
        (plan.utility, utility),
        (plan.information_gain, gain),
        (plan.novelty, novelty),
        (plan.ambiguity, ambiguity),
        (plan.risk + plan.ambiguity - plan.novelty, -(utility + gain + novelty)),
        (plan.expected_free_energy, -(utility + gain + novelty)),
        (plan.probabilities, posterior),
        (plan.action_probabilities, pooled / pooled.sum()),
    ]:
        assert_allclose(ours, theirs, atol=1e-10, rtol=0)


@pytest.mark.parametrize(("actions", "horizon"), [(2, 5), (3, 4), (4, 4), (7, 3), (9, 2)])
@pytest.mark.parametrize("inference", [None, wv.inference.MeanField()])
@pytest.mark.parametrize("skip_below", [0, 0.3])
def test_trees_of_every_width_score_a_chain_as_written_out(actions, horizon, inference, skip_below):
    """Narrow levels have several actions to a bundle, and wide ones go four actions at a time."""
    rng, states = np.random.default_rng(actions), 11
    near = np.abs(np.subtract.outer(range(states), range(states))) <= 1
    B = rng.random((states, states, actions)) * near[..., None]
    B /= B.sum(axis=0)
    E = rng.dirichlet(np.ones(actions**horizon))
    model = wv.Model([np.eye(states)], [B], [rng.normal(size=states)], E=E)
    options = {"inference": inference, "parameters": {"planner.skip_below": skip_below}}
    plan = first_plan(model, Policies(horizon), **options)
    costs = np.zeros(len(E))
    for number, policy in enumerate(itertools.product(range(actions), repeat=horizon)):
        belief = np.eye(states)[0]
        for action in policy:
            belief = B[..., action] @ belief
            costs[number] -= belief @ model.C[0].ravel() + entropy(belief)
    costs[skip_below * E.max() > E] = np.inf
    assert_allclose(plan.expected_free_energy, costs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_listed_policies_match_enumeration(seed):
    small, rng = Small.random(seed, moves=4), np.random.default_rng(seed)
    policies = rng.integers(len(small.actions), size=(60, 4))
    outcomes, actions = small.sample(1, seed)
    policies[::3, 0] = actions[0]
    habits = rng.dirichlet(np.ones(60))
    planner = Policies(policies=np.array(small.actions)[policies])
    agent = wv.Agent(small.model(E=habits), planner, novelty=1, habit_weight=0.5)
    plan, belief = small.live(agent, outcomes, actions).plan(), small.belief(outcomes, actions)
    costs = np.array([-small.policy_terms(belief, p[1:], 1)[:3].sum() for p in policies])
    costs[policies[:, 0] != actions[0]] = np.inf
    assert_allclose(plan.expected_free_energy, costs, atol=1e-10, rtol=0)
    assert_allclose(plan.probabilities, softmax(0.5 * np.log(habits) - costs), atol=1e-10)


def test_committing_is_drawing_one_policy_and_following_it():
    small = Small.random(3)
    outcomes, actions = small.sample(1, 0)
    agent = wv.Agent(small.model(), Policies(2, commit=True), action_precision=3)
    agent.observe(small.outcomes[outcomes[0]])
    sharpened = (agent.plan().probabilities ** 3).reshape(len(small.actions), -1)
    assert_allclose(agent.plan().action_probabilities, sharpened.sum(1) / sharpened.sum())
    agent.act(small.actions[actions[0]])
    agent.observe(small.outcomes[outcomes[1]])
    rest = sharpened[actions[0]]
    assert_allclose(agent.plan().action_probabilities, rest / rest.sum())


def test_a_whole_trial_policy_plays_each_of_its_steps():
    agent = wv.Agent(bandit([1, 1], [1, 1]), Policies(policies=[[0, 1]]))
    agent.observe([0])
    assert agent.act() == [0]
    agent.observe([1])
    assert agent.act() == [1]


@pytest.mark.parametrize(
    ("counts", "gain"),
    [([1, 1], 0.193147), ([0.1, 0.1], 0.558432), ([50, 50], 0.004975), ([1e-12, 1e-12], 0.693147)],
)
def test_novelty_is_the_exact_divergence(counts, gain):
    assert first_plan(bandit(counts), novelty=1).novelty[0] == pytest.approx(gain, abs=5e-7)


def test_novelty_of_a_vanishing_count_is_tiny_and_not_negative():
    assert first_plan(bandit([1e-12, 1]), novelty=1).novelty[0] == pytest.approx(2.7e-11, rel=0.02)


@pytest.mark.parametrize("planner", [getattr(wv.planning, n)(1) for n in wv.planning.__all__])
def test_novelty_attracts_under_every_planner(planner):
    plan = first_plan(bandit([1, 1], [50, 50]), planner, novelty=True)
    assert_allclose(plan.probabilities, [0.5469, 0.4531], atol=5e-5)


@pytest.mark.parametrize("planner", [getattr(wv.planning, n)(1) for n in wv.planning.__all__])
@pytest.mark.parametrize("habits", [[1, 1], np.ones((2, 3))])
def test_habits_follow_the_actions_taken(planner, habits):
    agent = wv.Agent(bandit([1, 1], [1, 1], E=wv.Counts(habits)), planner, information_gain=0)
    for _ in range(3):
        agent.observe([0])
        agent.act([0])
        agent.end_trial()
    agent.observe([0])
    assert_allclose(agent.counts["E"].reshape(2, -1)[:, 0], [4, 1])
    assert_allclose(agent.plan().probabilities, [0.8, 0.2])


def test_only_controlled_factors_multiply_the_policies():
    B = [np.full((2, 2, 3), 0.5)] * 2
    model = wv.Model(A=[np.full((2, 2, 2), 0.5)], B=B, controlled=[0])
    assert first_plan(model, Policies(4)).policies.shape == (81, 4, 2)
    assert first_plan(bandit(*[[1, 1]] * 11), Policies(2)).policies.shape == (121, 2, 1)


def test_a_horizon_that_cannot_fit_is_refused_at_once():
    with pytest.raises(wv.Error, match="16,777,216 policies.*Backward"):
        wv.Agent(wv.worlds.WindyGrid().model(), Policies(12))


def test_skipping_leaves_out_only_policies_of_negligible_prior():
    habits = np.full(16, 1e-6)
    habits[[3, 9]] = (1 - 14e-6) / 2
    model = wv.worlds.WindyGrid().model().replace(E=habits)
    everything = first_plan(model, Policies(2, commit=True))
    skipping = first_plan(model, Policies(2, commit=True, skip_below=1e-3))
    assert np.flatnonzero(skipping.probabilities).tolist() == [3, 9]
    assert_allclose(skipping.expected_free_energy[[3, 9]], everything.expected_free_energy[[3, 9]])


def test_ties_are_shared_at_infinite_action_precision():
    model = bandit([1, 1], [1, 1], [1, 3], C=(0, 1, 0))
    plan = first_plan(model, action_precision=np.inf, lapse=0.3)
    assert_allclose(plan.action_probabilities, [0.45, 0.45, 0.1])


@pytest.mark.parametrize("every", ["trial", "step"])
@pytest.mark.parametrize("timed", [False, True])
def test_scores_kept_from_the_last_plan_are_those_of_a_fresh_one(every, timed):
    model = wv.worlds.WindyGrid().model()
    if timed:
        model = model.replace(C=[np.random.default_rng(0).normal(size=(9, 7))])
    agent = wv.Agent(model, wv.planning.Policies(2), {"B": wv.memory.Decay(every=every)})
    for step in range(12):
        agent.observe(["start"])
        fresh = copy.deepcopy(agent).plan().expected_free_energy
        assert np.array_equal(agent.plan().expected_free_energy, fresh)
        agent.act(["north"])
        if step % 6 == 5:
            agent.end_trial()


@pytest.mark.parametrize("sizes", [(8, 8), (5, 13), (7, 6, 5)])
def test_information_gain_over_many_joint_outcomes(sizes):
    rng = np.random.default_rng(0)
    A = [rng.dirichlet(np.ones(size), 3).T for size in sizes]
    B = rng.dirichlet(np.ones(3), (2, 3)).T
    agent = wv.Agent(wv.Model(A, [B]), inference=wv.inference.Exact())
    agent.observe([0] * len(sizes))
    emission = np.array([np.prod(columns, axis=0) for columns in itertools.product(*A)])
    states = np.einsum("tsu,s->tu", B, agent.beliefs[0])
    gain = entropy(emission @ states) - entropy(emission) @ states
    assert_allclose(agent.plan().information_gain, gain, atol=1e-12)
