import collections
import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import windvane as wv
import windvane.gym
from windvane._kinds import kinds
from windvane.memory.base import LearningRule

REGISTERED = [name for name in gymnasium.registry if name.startswith("windvane/")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", REGISTERED)
def test_each_world_passes_gymnasiums_checker(name):
    options = {"regimes": [wv.worlds.TMaze().model()]} if "ArrayWorld" in name else {}
    check_env(gymnasium.make(name, **options).unwrapped)


def test_an_environment_is_the_world_that_simulate_runs():
    world = wv.worlds.WindyGrid(period=2)
    run = wv.simulate(
        wv.Agent(world.model(), wv.planning.Policies(3)), world, 12, seed=7, record=True
    )
    env = gymnasium.make("windvane/WindyGrid-v0", period=2)
    for trial, row in run.trials.iterrows():
        seen = [env.reset(seed=None if trial else 7)[0]]
        steps = [env.step(action) for action in run.record.joint_actions[0, trial]]
        assert seen + [step[0] for step in steps] == run.record.outcomes[0, trial, :, 0].tolist()
        assert [step[1:4] for step in steps] == [(0, False, False)] * 3 + [
            (row.arrived, row.arrived, not row.arrived)
        ]
        assert steps[-1][4]["wind_angle"] == row.wind_angle
    with pytest.raises(wv.Error, match="Call reset"):
        env.step(0)
    env.reset()
    with pytest.raises(wv.Error, match="must be in"):
        env.step(4)


@pytest.mark.parametrize(
    ("name", "actions", "terminated"),
    [
        ("ReversingBandit", [0], True),
        ("TwoStep", [0, 1], True),
        ("TMaze", [3, 1], True),
        ("TMaze", [3, 2], True),
        ("TMaze", [3, 0], False),
        ("Lake", [1, 1, 3], True),  # in the hole
        ("Lake", [0, 0, 0], False),
        ("DoorMaze", [2] * 7, False),
    ],
)
def test_a_trial_that_runs_out_of_moves_is_truncated(name, actions, terminated):
    env = gymnasium.make(f"windvane/{name}-v0", render_mode=None)
    for seed in range(8):
        env.reset(seed=seed)
        assert [env.step(action) for action in actions][-1][2:4] == (terminated, not terminated)
    assert env.unwrapped.render() is None


class Corridor(gymnasium.Env):
    """Action 6 moves on, for nothing, and pays 2 at the third move. Action 5 ends it for 0.9."""

    action_space = spaces.Discrete(2, start=5)
    observation_space = spaces.Dict(
        at=spaces.MultiDiscrete([3], start=[1]), on=spaces.MultiBinary(1)
    )

    def look(self):
        return {"at": np.array([1 + self.at % 3]), "on": np.array([1], np.int8)}

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return self.look(), {}

    def step(self, action):
        self.at += action == 6
        return (
            self.look(),
            0.9 if action == 5 else 2 * (self.at == 3),
            action == 5 or self.at == 3,
            False,
            {},
        )


def test_an_agent_learns_rewards_that_depend_on_actions_in_composite_spaces():
    agent = wv.gym.agent(Corridor(), [0, 1, 2])
    last = wv.gym.run(agent, Corridor(), 12).iloc[-1]
    assert (last.reward, last.moves, last.terminated) == (2, 3, True)


def test_truncation_does_not_teach_that_the_world_ends():
    env = gymnasium.make("FrozenLake-v1", desc=["SFF", "FFF"], max_episode_steps=5)
    agent = wv.gym.agent(env, [0, 1])
    trials = wv.gym.run(agent, env, 4, seed=0)
    assert trials.moves.tolist() == [5] * 4
    assert not trials.terminated.any()
    learned = transitions(agent)
    assert sum(learned.values()) == pytest.approx(20)
    assert "end" not in {after for _, _, after, _ in learned}


def transitions(agent):
    """The counts above the prior, by observation, action, next observation and reward."""
    model, (counts,) = agent.model, agent.counts["B"]
    given = model._arguments["B"][0]
    seen, paid = (
        np.array(axis.labels)[table.argmax(axis=0)]
        for axis, table in zip(model.modalities, model.A, strict=True)
    )
    gained = (counts - given.array)[:, given.tie]
    return {
        (seen[state], action, seen[after], paid[after]): gained[result, state, action]
        for (result, state, action), after in np.ndenumerate(given.effects)
        if gained[result, state, action] > 1e-9 and seen[state] not in ("end", "untried")
    }


class Tally(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.counts = collections.Counter()

    def reset(self, **options):
        self.at, info = super().reset(**options)
        return self.at, info

    def step(self, action):
        after, reward, ended, *rest = super().step(action)
        self.counts[str(self.at), action, "end" if ended else str(after), str(float(reward))] += 1
        self.at = after
        return after, reward, ended, *rest


@pytest.mark.parametrize("options", [{}, {"planner": wv.planning.Policies(2), "novelty": 1}])
def test_a_growing_model_counts_just_what_happened(options, tmp_path):
    env = Tally(gymnasium.make("FrozenLake8x8-v1"))
    agent = wv.gym.agent(env, [0, 1], seed=0, **options)
    wv.gym.run(agent, env, 4, seed=0)
    agent.save(tmp_path / "agent.npz")
    agent = wv.Agent.load(tmp_path / "agent.npz")
    wv.gym.run(agent, env, 4, seed=1)
    assert len(agent.model.factors[0]) > 21  # which is the room that it starts with
    assert transitions(agent) == pytest.approx(env.counts)


@pytest.mark.parametrize("kind", sorted(set(kinds(LearningRule)) - {"truth"}))
def test_making_room_changes_nothing_that_a_rule_remembers(kind, monkeypatch):
    def learned():
        env = gymnasium.make("CliffWalking-v1")
        agent = wv.gym.agent(env, [-100, -1], memory={"B": kinds(LearningRule)[kind]()}, lapse=1)
        agent.seed = 0
        wv.gym.run(agent, env, 6, seed=0, max_moves=60)
        return transitions(agent)

    cramped = learned()
    monkeypatch.setattr(wv.gym.transitions, "_FIRST_ROOM", 100)
    assert learned() == pytest.approx(cramped, rel=1e-6)


def test_running_an_agent_leaves_its_copy_as_it_was():
    env = gymnasium.make("FrozenLake-v1")
    agent = wv.gym.agent(env, [0, 1], seed=0)
    wv.gym.run(agent, env, 2, seed=0)
    twin = copy.copy(agent)
    assert wv.gym.run(agent, env, 20, seed=1).equals(wv.gym.run(twin, env, 20, seed=1))


def test_taxi_is_learned_from_the_moves_that_are_on_offer():
    env = gymnasium.make(max(name for name in gymnasium.registry if name.startswith("Taxi")))
    agent = wv.gym.agent(env, [-10, -1, 20], seed=0)
    assert wv.gym.run(agent, env, 150, seed=0).reward[-30:].mean() > 6  # the best is about 8
    assert agent.counts["B"][0].size < 10_000


class Cue(gymnasium.Env):
    """The first observation says which action will pay after a corridor that looks all alike."""

    action_space = spaces.Discrete(2)

    def __init__(self, size):
        self.observation_space = spaces.Box(0, size, (1,), np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.at = int(self.np_random.integers(2)), 0
        return np.array([self.side]), {}

    def step(self, action):
        self.at += 1
        return np.array([2]), float(self.at == 3 and action == self.side), self.at == 3, False, {}


@pytest.mark.parametrize("size", [2, 10**6])
def test_an_agent_that_learns_its_states_remembers_a_cue(size, tmp_path):
    env = Cue(size)
    assert wv.gym.run(wv.gym.agent(env, [0, 1], seed=0), env, 100, seed=0).reward.mean() < 0.7
    agent = wv.gym.agent(env, [0, 1], learn_states=36, seed=0)
    wv.gym.run(agent, env, 100, seed=0)
    agent.save(tmp_path / "agent.npz")
    assert wv.gym.run(wv.Agent.load(tmp_path / "agent.npz"), env, 30, seed=1).reward.all()


def test_an_agent_finds_the_shortest_way_where_every_move_costs():
    env = gymnasium.make("CliffWalking-v1")
    trials = wv.gym.run(wv.gym.agent(env, [-100, -1]), env, 150, seed=0, max_moves=40)
    assert trials.reward.iloc[-1] == -13


def test_a_worlds_offer_is_its_action_mask():
    def start(trial, available):
        available[trial % 4] = 0
        return [0]

    def step(actions):
        return [2 * actions[0] + actions[1]]

    env = wv.gym.Environment(wv.worlds.Custom(start, step, actions=[2, 2], outcomes=[4], moves=2))
    for trial in range(3):
        assert env.reset()[1]["action_mask"].tolist() == [i != trial for i in range(4)]
        with pytest.raises(wv.Error, match="not on offer"):
            env.step(trial)
        seen, *_, info = env.step(trial + 1)
        assert seen == trial + 1
        assert info["action_mask"].all()
    assert len(wv.gym.run(wv.gym.agent(env, [0, 1]), env, 8)) == 8


def test_what_cannot_work_is_refused():
    lake = gymnasium.make("FrozenLake8x8-v1")
    with pytest.raises(wv.Error, match="not discrete"):
        wv.gym.agent(gymnasium.make("CartPole-v1"), [1])
    with pytest.raises(wv.Error, match="outside the agent's rewards"):
        wv.gym.run(wv.gym.agent(Corridor(), [0, 0.5]), Corridor(), 10)
    with pytest.raises(wv.Error, match="not made for"):
        wv.gym.run(wv.gym.agent(Corridor(), [0, 2]), gymnasium.make("FrozenLake-v1"), 1)
    with pytest.raises(wv.Error, match="learn_states=36"):
        wv.gym.run(wv.gym.agent(lake, [0, 1], learn_states=18), lake, 20, seed=0)


class Arms(gymnasium.Env):
    observation_space = spaces.Discrete(1)

    def __init__(self, pay):
        self.pay, self.action_space = pay, spaces.Discrete(len(pay))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay[action], True, False, {}


@pytest.mark.parametrize("rule", [wv.memory.Accumulate(), wv.memory.Adaptive()])
@pytest.mark.parametrize("pay", [(0, 0.4), (0.6, 1), (0.4, 0.3), (0.1, 0.45, 0.2), (-0.7, -0.6)])
def test_a_reward_between_the_listed_values_keeps_its_size(pay, rule):
    for seed in range(3):
        agent = wv.gym.agent(Arms(pay), [-1, 0, 1], memory={"B": rule}, seed=seed)
        rewards = wv.gym.run(agent, Arms(pay), 60).reward[20:]
        assert (rewards == max(pay)).mean() >= 0.8


class Masked(gymnasium.Env):
    """Only the last action would pay, and it is never on offer."""

    action_space, mask = spaces.Discrete(3), np.array([1, 1, 0], np.int8)

    def __init__(self, place, mask_space=None):
        self.place, self.observation_space = place, spaces.Discrete(2)
        if place == "observation":
            self.observation_space = spaces.Dict(at=spaces.Discrete(2), action_mask=mask_space)
        if place == "method":
            self.action_masks = lambda: self.mask.astype(bool)

    def reset(self, *, seed=None, options=None):
        seen = {"at": 0, "action_mask": self.mask} if self.place == "observation" else 0
        return seen, {"action_mask": self.mask} if self.place == "info" else {}

    def step(self, action):
        return self.reset()[0], float(action == 2), True, False, {}


@pytest.mark.parametrize(
    "env",
    [
        Masked("info"),
        Masked("observation", spaces.MultiBinary(3)),
        Masked("observation", spaces.Box(0, 1, (3,), np.int8)),
        gymnasium.wrappers.TimeLimit(Masked("method"), 5),
    ],
)
def test_a_mask_is_obeyed_wherever_it_is_given(env):
    assert not wv.gym.run(wv.gym.agent(env, [0, 1]), env, 20).reward.any()


def count_start(state):
    return [0]


def count_step(state, actions, rng):
    state[0] += actions[0] + (rng.random() < 0.5)
    return [int(state[0]) % 5]


@pytest.mark.parametrize("name", [*REGISTERED, "custom"])
def test_a_copy_of_an_environment_carries_on_as_the_original_does(name):
    if name == "custom":
        world = wv.worlds.Custom(count_start, count_step, actions=[2], outcomes=[5], moves=3)
        env = wv.gym.Environment(world)
    else:
        options = {"regimes": [wv.worlds.TMaze().model()]} if "ArrayWorld" in name else {}
        env = gymnasium.make(name, **options)

    def play(env, moves):
        steps = []
        for _ in range(moves):
            steps.append(env.step(env.action_space.sample()))
            if any(steps[-1][2:4]):
                steps.append(env.reset())
        return repr(steps)

    env.reset(seed=3)
    env.action_space.seed(3)
    play(env, 37)
    copies = pickle.loads(pickle.dumps(env)), copy.deepcopy(env)
    assert [play(each, 150) for each in copies] == [play(env, 150)] * 2


class Crumb(gymnasium.Wrapper):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward + 0.01 * (seen == 4), *rest


@pytest.mark.parametrize("rule", [wv.memory.Accumulate(), wv.memory.Adaptive()])
def test_hope_of_more_does_not_keep_an_agent_from_a_goal_that_ends_the_episode(rule):
    env = Crumb(gymnasium.make("FrozenLake-v1", is_slippery=False))
    agent = wv.gym.agent(env, [0, 1], memory={"B": rule}, seed=0)
    assert wv.gym.run(agent, env, 100, seed=0).reward[-30:].mean() > 0.9


class River(gymnasium.Env):
    """Staying at the bottom pays a little for ever, and swimming to the top pays a lot."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        reward = {(0, 0): 0.05, (5, 1): 1.0}.get((self.at, action), 0.0)
        self.at = (
            min(5, self.at + (self.np_random.random() < 0.6)) if action else max(0, self.at - 1)
        )
        return self.at, reward, False, False, {}


def test_a_small_steady_reward_does_not_end_the_search_for_a_large_one():
    trials = wv.gym.run(wv.gym.agent(River(), [0, 1], seed=0), River(), 20, seed=0, max_moves=40)
    assert trials.reward[-5:].mean() > 25


def test_the_seed_of_a_run_serves_an_agent_that_has_none():
    def moves(seed):
        env = gymnasium.make("FrozenLake-v1", is_slippery=False)
        return wv.gym.run(wv.gym.agent(env, [0, 1]), env, 8, seed=seed).moves.tolist()

    assert moves(0) == moves(0) != moves(1)
