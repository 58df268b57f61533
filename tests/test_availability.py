"""Actions that are not on offer, or that a state does not allow."""

import itertools

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import softmax

import windvane as wv
from windvane.inference import SPM, Exact, MeanField, Variational
from windvane.planning import Backward, Policies, Sophisticated

ROUTES = list(itertools.product(range(2), repeat=2))
PLANNERS = [
    *(Policies(2), Policies(2, commit=True), Policies(policies=ROUTES)),
    *(Backward(2), Backward(2, soft=True), Sophisticated(2), Sophisticated(2, soft=True)),
]
AGENTS = [(planner, scheme) for planner in PLANNERS for scheme in (Exact(), MeanField())]
AGENTS += [(PLANNERS[2], SPM()), (PLANNERS[2], Variational()), (PLANNERS[1], Variational())]


def fork(barred_column=True):
    """From 0, to x (1) or y (2). x pays 0, or 4 for the action that it bars. y pays 1."""
    B = np.zeros((6, 6, 2))
    for state, following in enumerate([(1, 2), (3, 5), (4, 4), (3, 3), (4, 4), (5, 5)]):
        B[following, state, (0, 1)] = 1
    B[:, 1, 1] *= barred_column
    allowed = np.ones((2, 6), bool)
    allowed[1, 1] = False
    return wv.Model(
        [np.eye(6)], [B], [[0, 0, 0, 0, 1, 4]], [np.eye(6)[0]], moves=2, available=allowed
    )


@pytest.mark.parametrize("barred_column", [True, False])
@pytest.mark.parametrize(("planner", "scheme"), AGENTS, ids=repr)
def test_no_plan_counts_on_a_move_that_is_barred(planner, scheme, barred_column):
    options = {"precision": 8, "action_precision": np.inf, "lapse": 0.1, "information_gain": 0}
    agent = wv.Agent(fork(barred_column), planner, inference=scheme, **options)
    agent.observe([0])
    assert_allclose(agent.plan().action_probabilities, [0.05, 0.95])
    assert_allclose(agent.plan(available=[True, False]).action_probabilities, [1, 0])
    with pytest.raises(wv.Error, match="'1' is not available at step 0"):
        agent.act([1], available=["0"])
    assert agent.act(available={0}) == [0]
    agent.observe([1])
    assert_allclose(agent.plan().action_probabilities, [1, 0])
    assert np.isfinite(agent.plan().utility).all()
    with pytest.raises(wv.Error, match="'1' is not available at step 1"):
        agent.act([1])
    record = wv.fit.Choices([[0, 2, 4], [0, 1, 3]], [[1, 1], [0, 1]])
    with pytest.raises(wv.Error, match="Trial 1, move 1: the action that was taken is not"):
        wv.fit.replay(agent, record)


def random_world(seed, certain):
    """Seen states in two factors. What is allowed depends on both."""
    rng = np.random.default_rng(seed)
    moves = [rng.dirichlet(np.full(3, 0.5), (3, u)).transpose(2, 0, 1) for u in (3, 1)]
    moves = [1.0 * (b == b.max(axis=0)) for b in moves] if certain else moves
    allowed = rng.random((3, 3, 3)) < 0.5
    allowed[rng.integers(3, size=(3, 3)), *np.indices((3, 3))] = True
    C = rng.normal(size=(2, 3))
    model = wv.Model([np.eye(3)] * 2, moves, list(C), A_dependencies=[[0], [1]], available=allowed)
    joint = [np.kron(moves[0][:, :, u], moves[1][:, :, 0]) for u in range(3)]
    return model, joint, allowed.reshape(3, 9), np.add.outer(*C).ravel()


@pytest.mark.parametrize("planner", [Backward(3), Sophisticated(3)], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_recursive_planners_match_the_recursion_over_allowed_actions(seed, planner):
    model, moves, allowed, utility = random_world(seed, certain=False)
    value = np.zeros(9)
    for _ in range(3):
        gains = np.where(allowed, [(utility + value) @ move for move in moves], -np.inf)
        value = gains.max(axis=0)
    agent = wv.Agent(model, planner, information_gain=0, action_precision=1, lapse=0.2)
    agent.observe(divmod(seed, 3))
    plan, here = agent.plan(), allowed[:, seed]
    assert_allclose(plan.expected_free_energy, -gains[:, seed], atol=1e-10)
    assert_allclose(plan.utility[here], gains[here, seed], atol=1e-10)
    assert_allclose(
        plan.action_probabilities, 0.8 * softmax(gains[:, seed]) + 0.2 * here / here.sum()
    )


@pytest.mark.parametrize("scheme", [Exact(), MeanField()], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_policies_are_dropped_as_enumeration_drops_them(seed, scheme):
    model, moves, allowed, utility = random_world(seed, certain=seed % 2)
    costs = []
    for policy in itertools.product(range(3), repeat=3):
        belief, cost = np.eye(9)[seed], 0.0
        for action in policy:
            chances = allowed @ belief
            cost += 0 if chances[action] > 0.5 or chances[action] > chances.max() - 1e-9 else np.inf
            belief = moves[action] @ belief
            cost -= utility @ belief
        costs.append(cost)
    agent = wv.Agent(model, Policies(3), inference=scheme, information_gain=0)
    agent.observe(divmod(seed, 3))
    assert_allclose(agent.plan().expected_free_energy, costs, atol=1e-10)
    assert_allclose(agent.plan().probabilities, softmax(-np.array(costs)), atol=1e-10)


def counting_agent(**options):
    model = wv.Model(
        A=[wv.Counts(np.ones((2, 3)))], B=[np.eye(3)[:, None].repeat(3, axis=1)], C=[[0, 2]]
    )
    return wv.Agent(model, information_gain=0, action_precision=1, **options)


def test_two_of_three_options_are_offered_on_each_trial():
    outcomes, actions = [[None, won] for won in (1, 0, 1, 0)], [0, 1, 0, 1]
    choices = wv.fit.Choices(outcomes, actions, available=[{0, 1}, {1, 2}, {0, 2}, {0, 1}])
    assert wv.fit.replay(counting_agent(lapse=0.1), choices).nll == pytest.approx(
        3.072072, abs=1e-6
    )
    assert wv.fit.replay(counting_agent(), choices).nll == pytest.approx(3.120818, abs=1e-6)


def test_learning_restarts_where_the_block_changes():
    trials = {"outcomes": [[None, 1]] * 5, "actions": [0, 0, 0, 1, 1], "available": [{0, 1}] * 5}
    for blocks, nll in ([1, 1, 1, 2, 2], 2.940982), (None, 3.580361):
        scored = wv.fit.replay(counting_agent(), wv.fit.Choices(**trials, blocks=blocks))
        assert scored.nll == pytest.approx(nll, abs=1e-6)


def test_a_worlds_offer_is_obeyed():
    def start(trial, available):
        available[trial % 3] = 0
        return [0]

    world = wv.worlds.Custom(start, lambda actions: [1], actions=[3], outcomes=[2])
    taken = wv.simulate(counting_agent(lapse=0.5), world, 90, record=True).record.joint_actions
    assert [set(taken[0, first::3, 0]) for first in range(3)] == [{1, 2}, {0, 2}, {0, 1}]


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (gymnasium.spaces.Discrete(3), np.int8([1, 1, 0])),
        (gymnasium.spaces.MultiDiscrete([3, 1]), (np.int8([1, 1, 0]), np.int8([1]))),
    ],
)
def test_gymnasiums_action_mask_is_obeyed(space, mask):
    class Masked(gymnasium.Env):
        action_space, observation_space = space, gymnasium.spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            return 0, {"action_mask": mask}

        def step(self, action):
            return 0, float(np.ravel(action)[0] == 2), True, False, {}

    assert wv.gym.run(wv.gym.agent(Masked(), [0, 1]), Masked(), 30).reward.sum() == 0


@pytest.mark.parametrize(
    ("available", "message"),
    [
        (np.ones((6, 2)), "Put the action first"),
        (np.eye(2, 6), "No action is available where 0 is '2'"),
        (np.full((2, 6), 0.5), "only true and false"),
        ({"jump": {"0": "1"}}, "Unknown action"),
    ],
)
def test_bad_availability_is_refused(available, message):
    with pytest.raises(wv.Error, match=message):
        fork().replace(available=available)


def test_only_a_column_that_no_available_action_uses_may_be_empty(tmp_path):
    with pytest.raises(wv.Error, match="sums to 0"):
        fork(barred_column=False).replace(available={"1": {"0": ["0", "1"]}})
    wv.Agent(fork(False).replace(available={"1": {"0": ["0", "2"]}})).save(tmp_path / "agent")
    agent = wv.Agent.load(tmp_path / "agent")
    agent.set(beliefs=["1"])
    agent.observe([1])
    assert agent.plan().action_probabilities.tolist() == [1, 0]
