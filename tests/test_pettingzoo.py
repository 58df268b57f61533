"""PettingZoo, in both directions."""

import numpy as np
import pytest

import windvane as wv

pytest.importorskip("pettingzoo")

from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from windvane import pettingzoo as zoo

M = np.array([[3, 0], [5, 1]])
DILEMMA = wv.worlds.Game([M, M.T])
TRUST = wv.worlds.Trust()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")  # its advice on style


def offering(available, trial):
    available[trial % 2, 0] = 0
    return [[0], [0]]


MASKED = wv.worlds.Custom(offering, offering, actions=[3], outcomes=[1], players=2)


@pytest.mark.parametrize("world", [DILEMMA, TRUST, wv.worlds.Signalling(4), MASKED])
def test_pettingzoos_own_tests_pass(world):
    api_test(zoo.Environment(world, 6), 60)
    seed_test(lambda: zoo.Environment(world, 6), 30)
    if world is TRUST:
        with pytest.raises(wv.Error, match="in turn"):
            zoo.parallel(world)
    else:
        parallel_api_test(zoo.parallel(world, 6), 60)
    if world not in (MASKED, TRUST):  # this test draws actions without looking at a mask
        parallel_seed_test(lambda: zoo.parallel(world, 6), 30)


def test_an_episode_is_the_one_that_simulate_runs():
    world = wv.worlds.Signalling()
    run = wv.simulate([wv.worlds.TitForTat()] * 3, world, 30, seed=7)
    sayers = {f"player_{p}": iter(run.trials.action[p::3].repeat(2)) for p in range(3)}
    policies = {name: lambda _, said=said: next(said) for name, said in sayers.items()}
    table = zoo.run(policies, zoo.parallel(world, 30), 1, seed=7)
    assert table.reward.tolist() == run.trials.groupby("player").success.sum().tolist()


def test_an_agent_learns_to_cooperate_with_tit_for_tat():
    env = zoo.Environment(DILEMMA, 50)
    learner = zoo.agent(env, "player_0", [0, 1, 3, 5], seed=0)
    table = zoo.run({"player_0": learner, "player_1": lambda seen: seen[2] % 2}, env, 6, seed=0)
    assert table.query("player == 'player_0'").reward.iloc[-1] >= 145


def test_agents_keep_to_the_masks_and_every_player_needs_one():
    env = zoo.Environment(MASKED, 10)
    agents = {name: zoo.agent(env, name, [0, 1]) for name in env.possible_agents}
    assert (zoo.run(agents, env, 2, max_moves=7).moves == 7).all()
    with pytest.raises(wv.Error, match="player_1"):
        zoo.run({"player_0": agents["player_0"]}, env, 1)
