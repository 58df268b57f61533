import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, softmax

import windvane as wv
from windvane.planning import Backward


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_backward_matches_the_recursion_written_out(seed, soft):
    moves, discount = 4 if seed % 2 else None, 0.8 if seed % 3 else 1
    small, rng = Small.random(seed, moves), np.random.default_rng(seed)
    known, precision = np.eye(len(small.states)), [0.5, 0.8, 1.3]
    habits = rng.dirichlet(np.ones(len(small.actions)), len(small.states)).T

    @functools.cache
    def action_terms(state, time, left):
        """[action, term] when the plan is followed from there."""
        return np.array([
            small.terms(known[state], action, time + 1)
            + discount * sum(p * value(s, time + 1, left - 1) for s, p in enumerate(move[:, state]))
            for action, move in enumerate(small.move)
        ])  # fmt: skip

    def value(state, time, left):
        if not left:
            return np.zeros(4)
        terms = action_terms(state, time, left)
        gains = terms[:, :3].sum(axis=1)
        shares = softmax(np.log(habits[:, state]) + precision[min(time, 2)] * gains)
        return shares @ terms if soft else terms[gains.argmax()]

    planner = Backward(3, soft=soft, discount=discount)
    agent = wv.Agent(small.model(E=habits), planner, precision=precision, novelty=1)
    outcomes, actions = small.sample(3, seed)
    for t in range(4):
        agent.observe(small.outcomes[outcomes[t]])
        plan, belief = agent.plan(), small.belief(outcomes[: t + 1], actions[:t])
        left = min(3, moves - t) if moves else 3
        terms = sum(p * action_terms(s, t, left) for s, p in enumerate(belief))
        gains = terms[:, :3].sum(axis=1)
        ours = [plan.utility, plan.information_gain, plan.novelty, plan.ambiguity]
        assert_allclose(ours, terms.T, atol=1e-10, rtol=0)
        assert_allclose(plan.expected_free_energy, -gains, atol=1e-10, rtol=0)
        expected = softmax(np.log(habits @ belief) + precision[min(t, 2)] * gains)
        assert_allclose(plan.probabilities, expected, atol=1e-10)
        agent.act(small.actions[[*actions, 0][t]])


def test_backward_finds_a_goal_far_beyond_any_listed_horizon():
    rows = ["S" + "." * 19, "#" * 19 + ".", "G" + "." * 19]
    world = wv.worlds.WindyGrid(rows, strength=0, moves=40)
    run = wv.simulate(wv.Agent(world.model(), Backward(60)), world, trials=2)
    assert run.trials.steps_to_goal.tolist() == [40, 40]


@pytest.mark.parametrize(
    ("states", "actions", "reach"),
    [(3, 3, 3), (9, 4, 2), (21, 2, 21), (40, 3, 3), (16, 9, 2), (200, 3, 0)],
)
@pytest.mark.parametrize("noisy", [False, True])
def test_states_in_lanes_plan_as_states_one_by_one_do(states, actions, reach, noisy):
    """`count_work` takes the path without lanes. A reach of 0 scatters moves, which fills few."""
    rng = np.random.default_rng(states)
    moves = np.zeros((states, states, actions))
    for state, action in np.ndindex(states, actions):
        offsets = rng.integers(-reach, reach + 1, 4) if reach else rng.integers(states, size=1)
        np.add.at(moves[:, state, action], (state + offsets) % states, 1 / len(offsets))
    available = rng.random((actions, states)) < 0.7
    available[rng.integers(actions, size=states), np.arange(states)] = True
    outcomes = np.eye(states) * (1 - 0.2 * noisy) + 0.2 * noisy / states
    model = wv.Model([outcomes], [moves], [rng.normal(size=(states, 3))], available=available)
    model = model.learning("B", 4)
    for outcome in rng.integers(states, size=3):
        planners = (Backward(7, discount=0.9, count_work=counts) for counts in (False, True))
        agents = [wv.Agent(model, planner, novelty=1) for planner in planners]
        for agent in agents:
            agent.observe([outcome])
        ours, plain = (agent.plan().expected_free_energy for agent in agents)
        assert np.isfinite(plain).any()
        assert_allclose(ours, plain, rtol=1e-12)
