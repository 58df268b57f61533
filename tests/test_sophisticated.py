import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Small, softmax

import windvane as wv
from windvane.planning import Backward, Policies, Sophisticated

PRECISION = [0.5, 0.8, 1.3]


def action_terms(small, habits, planner, belief, time, left):
    """[action, term] by plain recursion over every outcome."""
    terms = np.array([small.terms(belief, u, time + 1) for u in range(len(small.actions))])
    for action, move in enumerate(small.move if left > 1 else []):
        joint = small.emit * (move @ belief)
        chances = joint.sum(axis=1)
        kept = (chances > 0) & (chances >= min(planner.prune_outcomes, chances.max()))
        for row in joint[kept]:
            later = value(small, habits, planner, row / row.sum(), time + 1, left - 1)
            terms[action] += row.sum() / chances[kept].sum() * later
    return terms


def value(small, habits, planner, belief, time, left):
    def posterior(terms):
        return softmax(np.log(habits @ belief) + PRECISION[min(time, 2)] * terms[:, :3].sum(axis=1))

    at_a_glance = posterior(action_terms(small, habits, planner, belief, time, 1))
    kept = at_a_glance >= planner.prune_actions * at_a_glance.max()
    terms = action_terms(small, habits, planner, belief, time, left)
    if planner.soft:
        return posterior(terms)[kept] @ terms[kept] / posterior(terms)[kept].sum()
    return terms[kept][terms[kept, :3].sum(axis=1).argmax()]


@pytest.mark.parametrize(
    "options", [{}, {"soft": True}, {"prune_actions": 0.4, "prune_outcomes": 0.15}], ids=str
)
@pytest.mark.parametrize("seed", range(8))
def test_the_search_matches_the_recursion_written_out(seed, options):
    moves = 3 if seed % 2 else None
    small, rng = Small.random(seed, moves), np.random.default_rng(seed)
    habits = rng.dirichlet(np.ones(len(small.actions)), len(small.states)).T
    planner = Sophisticated(3 if len(small.actions) * len(small.outcomes) < 20 else 2, **options)
    agent = wv.Agent(small.model(E=habits), planner, precision=PRECISION, novelty=1)
    outcomes, actions = small.sample(3, seed)
    for t in range(3):
        agent.observe(small.outcomes[outcomes[t]])
        plan, belief = agent.plan(), small.belief(outcomes[: t + 1], actions[:t])
        left = min(planner.horizon, (moves or 9) - t)
        terms = action_terms(small, habits, planner, belief, t, left)
        ours = [plan.utility, plan.information_gain, plan.novelty, plan.ambiguity]
        assert_allclose(ours, terms.T, atol=1e-10, rtol=0)
        gains = PRECISION[t] * terms[:, :3].sum(axis=1)
        assert_allclose(plan.probabilities, softmax(np.log(habits @ belief) + gains), atol=1e-10)
        agent.act(small.actions[actions[t]])


def test_only_the_search_knows_the_worth_of_a_cue_without_curiosity():
    world = wv.worlds.TMaze()

    def visits_to_cue(planner, **options):
        run = wv.simulate(wv.Agent(world.model(), planner, **options), world, 40, record="steps")
        return (run.record.actions[0, :, 0, 0] == 3).mean()

    assert visits_to_cue(Sophisticated(2)) == 1
    assert visits_to_cue(Sophisticated(2), information_gain=0) == 1
    assert visits_to_cue(Policies(2), information_gain=0) < 0.5


def test_repeated_beliefs_are_reused_so_a_seen_grid_needs_a_node_per_cell():
    model, costs = wv.worlds.WindyGrid().model(shared_effects=True), []
    for planner in Sophisticated(200, budget=10), Backward(200):
        agent = wv.Agent(model, planner)
        agent.observe(["start"])
        costs.append(agent.plan().expected_free_energy)
    assert_allclose(*costs, atol=1e-9)


def test_a_budget_that_bites_shortens_the_search_evenly_and_says_so():
    small = Small.random(0, sparse=False)
    world, plans = wv.worlds.ArrayWorld([small.model()], moves=3), []
    budget = 2 + len(small.actions) * len(small.outcomes)
    agents = [
        wv.Agent(small.model(), p) for p in (Sophisticated(5, budget=budget), Sophisticated(2))
    ]
    with pytest.warns(wv.ModelWarning, match="budget"):
        assert wv.simulate(agents[0], world, 2).trials.cut_short.tolist() == [3, 3]
    for agent in agents:
        agent.observe(small.outcomes[0])
    with pytest.warns(wv.ModelWarning, match="budget") as warned:
        plans = [agent.plan().expected_free_energy for agent in agents]
    assert warned[0].filename == __file__
    assert_allclose(*plans, atol=1e-12)


@pytest.mark.parametrize("planner", [Policies(1), Backward(1), Sophisticated(1)], ids=repr)
def test_every_planner_prefers_the_less_known_arm(planner):
    arms = wv.Counts(np.array([[1.0, 50], [1, 50]]))
    model = wv.Model(A=[arms], B=[np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))])
    agent = wv.Agent(model, planner, novelty=1)
    agent.observe([None])
    assert_allclose(agent.plan().probabilities, [0.5469, 0.4531], atol=1e-4)
