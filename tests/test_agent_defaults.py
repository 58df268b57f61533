"""Defaults of agents, models and converters that must give the right result, or a refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import windvane, written

import windvane as wv
from windvane._sources import fingerprint
from windvane.inference import Exact, MeanField, Variational
from windvane.planning import Backward, Policies, Sophisticated

GO = np.eye(2)[:, None].repeat(2, 1)  # action u leads to state u


def test_agents_without_a_seed_have_streams_of_their_own():
    model = wv.Model([np.eye(2)], [GO])

    def choices(agent):
        return [agent.observe([None]) or agent.act() for _ in range(60)]

    def joined(seed=None):
        return wv.Hierarchy(*(wv.Agent(model, seed=seed) for _ in range(2)), {0: 0}, moves=100)

    first, second = wv.Agent(model), wv.Agent(model)
    assert fingerprint(first) == fingerprint(second) != fingerprint(wv.Agent(model, lapse=0.1))
    assert choices(wv.Agent(model, seed=first.seed)) == choices(first) != choices(second)
    assert choices(joined()) != choices(joined())
    assert choices(joined(1)) == choices(joined(1)) != choices(joined(2))


def fade(counts, experience, prior, keep=0.9):
    return prior + keep * (counts - prior) + experience


def test_a_saved_agent_keeps_all_of_its_rule_but_the_function(tmp_path):
    def learned(agent):
        for _ in range(4):
            agent.observe([0]), agent.act([0]), agent.observe([1]), agent.end_trial()
        return agent.counts["A"][0][1, 1]

    rules = [wv.memory.Custom(fade, {"keep": 0.1}, rate=3, every="step"), wv.habits.Fade(0.5)]
    agent = wv.Agent(wv.worlds.ReversingBandit().model(), memory={"A": rules})
    learned(agent)
    agent.save(path := tmp_path / "agent.npz")
    expected = learned(agent)
    for given in fade, wv.memory.Custom(fade), rules:
        assert learned(wv.Agent.load(path, memory={"A": given})) == expected
    other = wv.Agent.load(path, memory={"A": wv.memory.Custom(fade, {"keep": 0.9})})
    assert learned(other) > expected
    with pytest.raises(wv.Error, match="had the parameter 'keep'"):
        wv.Agent.load(path, memory={"A": lambda counts, experience: counts + experience})


def take(key, place, action):
    return "held" if (place, action) == ("shelf", "grab") else key


def shelf(key=take, others=(), **options):
    return wv.Model.from_labels(
        states={"key": ["lying", "held"], "place": ["door", "shelf"], "lamp": ["off", "on"]},
        actions={"place": ["walk", "grab"], **dict.fromkeys(others, ("off", "on"))},
        outcomes={"key": ["lying", "held"]},
        A={"key": "key"},
        B={"place": lambda action: "shelf" if action == "walk" else None, "key": key}
        | dict.fromkeys(others, "action"),
        C={"key": {"held": 5}},
        D={"place": "door", "key": "lying"},
        moves=2,
        **options,
    )


@pytest.mark.parametrize(
    "key", [take, [{"when": {"place": "shelf", "action": "grab"}, "then": "held"}]]
)
@pytest.mark.parametrize(
    ("planner", "scheme"),
    [
        (Policies(2), Exact()),
        (Policies(2), MeanField()),
        (Backward(2), None),
        (Sophisticated(2), None),
    ],
)
def test_a_transition_gets_the_action_of_another_factor(key, planner, scheme):
    model = shelf(key, available={"grab": {"place": ["door", "shelf"]}})
    agent = wv.Agent(model, planner, inference=scheme)
    agent.observe(["lying"])
    assert agent.plan().action_probabilities == pytest.approx([1, 0])
    agent.act(["walk"]), agent.observe([None])
    assert agent.act() == [1, 1, 0]
    agent.observe([None])
    assert agent.beliefs[0] == pytest.approx([0, 1])


def test_an_action_that_could_be_either_factors_is_asked_for():
    with pytest.raises(wv.Error, match='follows={"key": "place"}'):
        shelf(others=["lamp"])
    assert shelf(others=["lamp"], follows={"key": "place"}).controlled == (1, 2)


@pytest.mark.xfail(strict=True, reason="ArrayWorld must read model.follows")
def test_a_world_moves_a_factor_by_the_action_that_it_follows():
    world = wv.worlds.ArrayWorld(shelf(), success={"key": "held"})
    assert wv.simulate(wv.Agent(shelf(), Policies(2)), world, 20).trials.success.all()


def test_a_legacy_pymdp_agent_with_counts_learns_as_its_loop_would():
    legacy = pytest.importorskip("pymdp.legacy.agent")
    counts, moves = (np.fromiter([table], object) for table in (np.ones((2, 2)), GO))
    source = legacy.Agent(A=counts / 2, pA=counts, B=moves)
    agent = wv.pymdp.agent(source)
    for _ in range(20):
        source.infer_states([0]), source.infer_policies()
        action = source.sample_action()
        source.update_A([0])
        agent.observe([0]), agent.act(action)
    assert_allclose(agent.counts["A"][0], source.pA[0])


@pytest.mark.parametrize(
    "signs",
    [{"U": 1}, {"U": 0}, {"U": 1, "N": 1}, {"H": [[0.0, 1]]}, {"GB": [GO]}, {"id": {"hid": 2}}],
    ids=str,
)
def test_a_struct_for_the_later_solver_is_refused_by_name(signs):
    struct = {"A": [np.eye(2)], "B": [GO], "C": [np.array([0.01, 0.99])], "T": 3}
    with pytest.raises(wv.Error, match="spm_MDP_VB_XXX"):
        wv.spm.MDP(struct | signs)
    assert wv.spm.MDP(struct | {"U": 1}, solver="spm12").solve()[0]["actions"].tolist() == [[0, 0]]


@pytest.mark.parametrize("policies", [7, 64, 512])
def test_sleep_keeps_a_habit_however_many_policies_there_are(policies):
    counts = np.ones(policies)
    for _ in range(32):
        counts = wv.habits.sleep(counts, counts + 4 * (np.arange(policies) < 2))
    assert counts[:2].sum() / counts.sum() > 0.4


def test_variational_agents_learn_from_arms_that_look_alike():
    world, planner = wv.worlds.ReversingBandit(period=None), Policies(policies=[[0], [1]])
    agent = wv.Agent(world.model(), planner, inference=Variational())
    assert wv.simulate(agent, world, 60, episodes=8).trials.success.mean() > 0.7


def test_mean_field_novelty_is_exact_for_one_factor():
    model = wv.Model([wv.Counts([[20, 0.2], [0.2, 20]])], [wv.Counts(1 + 9 * GO)])
    agents = [wv.Agent(model, Policies(2), inference=s, novelty=1) for s in (Exact(), MeanField())]
    for agent in agents:
        agent.observe([None])
    assert_allclose(*(agent.plan().novelty for agent in agents))


def test_checking_a_study_runs_its_code_only_when_asked(tmp_path):
    code = "import windvane as wv\nopen(__file__ + '.ran', 'w').close()\nworld = wv.worlds.TMaze"
    written(tmp_path, code, "mine.py")
    study = written(tmp_path, 'trials = 2\nworld.factory = "mine.py:world"')
    refused = windvane("check", study)
    assert (refused.exit_code, "--run-code" in refused.stderr) == (2, True)
    assert not (tmp_path / "mine.py.ran").exists()
    checked = windvane("check", study, "--run-code")
    assert (checked.exit_code, "Running the Python code in" in checked.stderr) == (0, True)
