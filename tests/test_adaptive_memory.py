import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln

import windvane as wv
from windvane.memory import Adaptive, ChangePoint, Contexts, Surprise
from windvane.planning import Backward

PRIOR = np.array([1.0, 0.5, 2.0])


def watcher(rule):
    """An agent with nothing to do but learn how often each outcome comes."""
    return wv.Agent(wv.Model(A=[wv.Counts(PRIOR[:, None])], B=[np.eye(1)]), memory={"A": rule})


def watch(agent, trial):
    for outcome in trial:
        agent.observe([outcome])
    agent.end_trial()
    return agent.counts["A"][0][:, 0]


def evidence(counts, seen):
    after = counts + seen
    log = gammaln(after).sum() - gammaln(after.sum()) - gammaln(counts).sum()
    return np.exp(log + gammaln(counts.sum()))


@pytest.mark.parametrize("draws", [1, 3])
def test_the_change_point_filter_sums_over_every_history_of_changes(draws):
    hazard, trials = 0.2, np.random.default_rng(draws).integers(3, size=(7, draws))
    agent, seen = watcher(ChangePoint(hazard)), [np.bincount(t, minlength=3) for t in trials]
    for length in range(1, len(trials) + 1):
        counts, weights, means, ages = watch(agent, trials[length - 1]), [], [], []
        for changes in itertools.product([False, True], repeat=length - 1):
            weight, held, age = 1.0, PRIOR, 0
            for t in range(length):
                if t:
                    weight *= hazard if changes[t - 1] else 1 - hazard
                    held, age = (PRIOR, 0) if changes[t - 1] else (held, age)
                weight, held, age = weight * evidence(held, seen[t]), held + seen[t], age + 1
            weights, means, ages = [*weights, weight], [*means, held / held.sum()], [*ages, age]
        weights = np.array(weights) / sum(weights)
        expected = (1 - hazard) * weights @ means + hazard * PRIOR / PRIOR.sum()
        assert_allclose(counts / counts.sum(), expected, atol=1e-10)
        assert agent.diagnostics["A.age"] == pytest.approx(weights @ ages)


def test_surprise_follows_its_equation():
    agent, counts = watcher(Surprise(0.1, rate=0.5)), PRIOR
    for trial in np.random.default_rng(0).integers(3, size=(12, 2)):
        seen = np.bincount(trial, minlength=3)
        odds = evidence(PRIOR, seen) / evidence(counts, seen) / 9
        change = odds / (1 + odds)
        counts = (1 - change) * counts + change * PRIOR + 0.5 * seen
        assert_allclose(watch(agent, trial), counts, atol=1e-10)
        assert agent.diagnostics["A.change"] == pytest.approx(change)


@pytest.mark.parametrize("rule", [ChangePoint(0), Contexts(0), Surprise(0)], ids=repr)
def test_with_no_hazard_nothing_is_forgotten(rule):
    agent = watcher(rule)
    counts = [watch(agent, [outcome]) for outcome in [0] * 20 + [1] * 5]
    assert_allclose(counts[-1], PRIOR + np.array([20, 5, 0]))


@pytest.mark.parametrize("rule", [Contexts(), Adaptive()], ids=repr)
def test_a_regime_that_returns_is_recalled_under_its_old_number(rule):
    agent, regimes, first = watcher(rule), [], []
    for outcome in [0, 1, 2] * 3:
        counts = [watch(agent, [outcome] * 2) for _ in range(15)]
        regimes.append(agent.diagnostics["A.regime"])
        first.append(counts[0][outcome] / counts[0].sum())
        assert agent.diagnostics["A.age"] == pytest.approx(15, abs=2)
    assert regimes == [0, 1, 2] * 3
    assert min(first[6:]) > max(first[1:3])


def test_more_regimes_than_places_push_out_the_least_visited():
    agent = watcher(Contexts(size=1))
    for outcome in [0, 1, 2, 0, 2, 1]:
        counts = [watch(agent, [outcome] * 2) for _ in range(15)][-1]
        assert counts[outcome] / counts.sum() > 0.8


def test_adaptive_follows_a_change_in_a_trial_that_never_ends():
    model = wv.Model(A=[np.eye(2)], B=[wv.Counts(np.ones((2, 2)))])
    agent = wv.Agent(model, memory={"B": Adaptive()})
    for outcome in [0, 1] * 1000 + [0] * 12:
        agent.observe([outcome])
    assert agent.counts["B"][0][0, 0, 0] > 2 * agent.counts["B"][0][1, 0, 0]


def test_adaptive_waits_for_hindsight_where_states_are_hidden():
    def chosen(world):
        return Adaptive()._suited_to(world.model(), True).every

    assert chosen(wv.worlds.WindyGrid()) == "step"
    assert chosen(wv.worlds.TMaze()) == "trial"


def test_a_hazard_is_a_parameter_like_any_other():
    world = wv.worlds.ReversingBandit()
    direct = wv.Agent(world.model(), memory={"A": ChangePoint(0.3)})
    named = wv.Agent(
        world.model(), None, {"A": ChangePoint(0.1)}, parameters={"memory.A.hazard": 0.3}
    )
    assert wv.simulate(direct, world, 50).trials.equals(wv.simulate(named, world, 50).trials)


def arrivals(world, rule, episodes):
    agent = wv.Agent(world.model(shared_effects=True), Backward(20), {"B": rule})
    return 1024 * wv.simulate(agent, world, 128, episodes).trials.arrived.mean()


@pytest.mark.parametrize(("name", "least"), [("map1", 545), ("map2", 355)])
def test_the_full_agent_in_the_thesiss_wind(name, least):
    assert arrivals(wv.worlds.WindyGrid(name), Adaptive(), 256) >= least


@pytest.mark.parametrize("period", [7, 40, None])
def test_adaptive_keeps_up_on_a_map_and_periods_that_it_was_not_designed_on(period):
    world = wv.worlds.WindyGrid(["S.#.", "....", ".#.G"], period=period, turn=135, strength=1.3)
    keeps = (0.6, 0.8, 0.9, 0.97) if period else (1,)
    best = max(arrivals(world, wv.memory.Decay(keep, every="step"), 64) for keep in keeps)
    assert arrivals(world, Adaptive(), 64) >= (0.97 if period else 0.99) * best


@pytest.mark.parametrize("floor", [0, 0.3])
def test_unvisited_columns_have_the_counts_that_keeping_them_in_full_would_give(floor):
    prior = np.random.default_rng(0).uniform(0.5, 2, (6, 6, 1))
    support = np.ones(prior.shape, bool)
    support[4] = False
    model = wv.Model([np.eye(6)], [wv.Counts(prior, support=support, floor=floor)])
    lazy, full = (wv.Agent(model, memory={"B": wv.memory.Adaptive()}) for _ in range(2))
    full._live.builder.packed.counts[::6] += 1e-13  # so no column is just its prior
    for agent in lazy, full:
        for path in [[0, 1, 0, 1]] * 20 + [[1, 1, 2, 0]] * 20 + [[3, 0]] * 2:
            for state in path:
                agent.observe([state])
            agent.end_trial()
    assert (lazy._learned()["memory.B.hypotheses"][30] < 0).all()
    assert (full._learned()["memory.B.hypotheses"] > 0).all()
    np.testing.assert_allclose(lazy.counts["B"][0], full.counts["B"][0], rtol=1e-8)
