"""Explanations, labelled outputs, the agent that a run leaves, and planners as functions."""

import pickle

import numpy as np
import pytest
from scipy.special import softmax

import windvane as wv

MAZE = wv.worlds.TMaze()
LEARNER = MAZE.model().learning("A", 4).learning("D", 2)
AGENTS = {
    "policies": lambda: wv.Agent(
        LEARNER.learning("E"), wv.planning.Policies(2), precision=1.7, novelty=0.6,
        action_precision=0.8, habits={"again": wv.habits.Repetition()}, seed=1,
    ),
    "backward": lambda: wv.Agent(
        LEARNER.learning("E", per=[0]), wv.planning.Backward(2),
        {"A": wv.memory.Decay(every="step")}, precision=0.5, action_precision=1, lapse=0.1, seed=1,
    ),
    "sophisticated": lambda: wv.Agent(
        LEARNER, wv.planning.Sophisticated(2), action_precision=1, seed=1
    ),
    "mean field": lambda: wv.Agent(
        LEARNER, inference=wv.inference.MeanField(), action_precision=1, seed=1
    ),
    "messages": lambda: wv.Agent(
        LEARNER.learning("E"), wv.planning.Policies(2), inference=wv.inference.Variational(),
        action_precision=1, seed=1,
    ),
}  # fmt: skip


def lived(agent, record, trials):
    """Step an agent through a record, and give each decision's plan and explanation."""
    for trial in range(trials):
        for step, outcomes in enumerate(record.outcomes[0, trial]):
            agent.observe(outcomes)
            if step < MAZE.moves:
                plan, beliefs = agent.plan(), agent.beliefs
                agent.act(record.actions[0, trial, step])
                yield trial, step, plan, beliefs
        agent.end_trial()


@pytest.mark.parametrize("name", AGENTS)
def test_the_terms_add_up_to_the_plan_and_a_run_says_the_same(name):
    agent = AGENTS[name]()
    run = wv.simulate(agent, MAZE, 4, record=True)
    for trial, step, plan, beliefs in lived(agent, run.record, 4):
        why = agent.explain()
        table = why.to_frame()
        totals = table.total.fillna(-np.inf)
        drawn = (1 - agent.lapse) * softmax(agent.action_precision * totals) + agent.lapse / 4
        assert drawn == pytest.approx(plan.action_probabilities)
        assert table.iloc[:, :-2].sum(axis=1).to_numpy() == pytest.approx(table.total.fillna(0))
        value = table.preference + table.information + table.novelty
        recorded = run.record.action_terms["expected_free_energy"][0, trial, step]
        assert -value.to_numpy() == pytest.approx(recorded, nan_ok=True)
        assert np.concatenate([*why.beliefs.values()]) == pytest.approx(np.concatenate(beliefs))
        again = run.explain(trial, step)
        assert again.action == why.action == table.index[run.record.joint_actions[0, trial, step]]
        assert again.to_frame().to_numpy() == pytest.approx(table.to_numpy(), nan_ok=True)


@pytest.mark.parametrize(
    "options",
    [
        {"planner": wv.planning.Policies(2, commit=True)},
        {"planner": wv.planning.Policies(2), "inference": wv.inference.SPM()},
    ],
)
def test_totals_are_the_log_posterior_however_actions_are_drawn(options):
    run = wv.simulate(wv.Agent(MAZE.model(), **options), MAZE, 2)
    for move in range(2):
        why = run.explain(1, move)
        posterior = np.bincount(why.plan.policies[:, move, 0], why.plan.probabilities, 4)
        assert softmax(why.to_frame().total.fillna(-np.inf)) == pytest.approx(posterior)


def doors(**changes):
    return wv.Model.from_labels(
        states={"room": ["hall", "left", "right"], "tired": ["no", "yes"]},
        actions={"room": ["left", "right"]},
        outcomes={"prize": ["food", "nothing"], "feeling": ["no", "yes"]},
        A={
            "prize": lambda room: {
                "food": (p := {"left": 0.9, "right": 0.2}.get(room, 0)),
                "nothing": 1 - p,
            },
            "feeling": "tired",
        },
        B={"room": "action", "tired": lambda action: "yes" if action == "left" else "no"},
        C={"prize": {"food": 2}},
        D={"room": "hall", "tired": "no"},
    ).replace(**changes)


@pytest.mark.parametrize("scheme", [wv.inference.Exact(), wv.inference.MeanField()])
def test_a_worked_example_in_which_one_action_moves_two_factors(scheme):
    agent = wv.Agent(doors(E=[0.2, 0.8]), inference=scheme, precision=3, information_gain=0)
    agent.observe([None, None])
    agent.act("left")
    why = agent.explain()
    table = why.to_frame()
    assert table.preference.to_dict() == pytest.approx({"left": 1.8, "right": 0.4})
    assert table.precision.tolist() == pytest.approx([3.6, 0.8])
    assert table.habit.tolist() == pytest.approx(np.log([0.2, 0.8]))
    assert why.predictions["prize"]["food"].tolist() == pytest.approx([0.9, 0.2])
    assert why.predictions["feeling"]["yes"].tolist() == pytest.approx([1, 0])
    assert "took left" in str(why)
    assert "food (90%)" in why._repr_html_()
    assert len(why.plot().get_axes()) == 4
    assert agent.labelled().action == {"room": "left"}
    assert why.plan.to_frame().policy.tolist() == ["left", "right"]


def test_the_last_decision_outlasts_learning_changes_and_many_steps():
    world = wv.worlds.ReversingBandit()
    agent, twin = (wv.Agent(world.model(), action_precision=1, seed=2) for _ in range(2))
    with pytest.raises(wv.Error, match="no decision yet"):
        agent.explain()
    for trial in range(200):
        for each in agent, twin:
            each.observe([0])
        chances, action = twin.plan().action_probabilities, agent.act()
        assert action == twin.act()
        for each in agent, twin:
            each.observe([1 + (trial % 3 == 0)])
            each.end_trial()
            if trial == 20:
                each.precision = 2
        if trial % 20 in (0, 1):
            assert agent.explain().to_frame().probability.to_numpy() == pytest.approx(chances)


def test_an_action_that_is_not_on_offer_has_no_terms():
    agent = wv.Agent(doors())
    agent.observe([None, None])
    agent.plan(available=["right"])
    why = agent.explain()
    assert why.action is None
    assert np.isnan(why.to_frame().total["left"])
    assert "favours right" in str(why)


@pytest.mark.parametrize("name", ["policies", "backward", "messages"])
def test_a_run_gives_back_the_agent_that_an_episode_left(name, tmp_path):
    agent = AGENTS[name]()
    run = wv.simulate(agent, MAZE, 6, 3, first_episode=2, record=["steps"])
    by_hand = AGENTS[name]()
    list(lived(by_hand, wv.simulate(agent, MAZE, 6, first_episode=3, record=["steps"]).record, 6))
    agent.precision = 9  # which the run must not see
    run.agent(3).save(tmp_path / "trained.npz")
    trained = wv.Agent.load(tmp_path / "trained.npz")
    for each in trained, by_hand:
        each.observe(run.record.outcomes[0, 0, 0])
    assert trained.plan().probabilities == pytest.approx(by_hand.plan().probabilities)
    assert trained.counts["D"][1] == pytest.approx(by_hand.counts["D"][1])
    assert str(run.agent(3).explain()) == str(run.explain(5, MAZE.moves - 1, episode=3))
    with pytest.raises(wv.Error, match="episode must"):
        run.agent(0)
    with pytest.raises(wv.Error, match="no move 7"):
        run.explain(0, 7)
    assert pickle.loads(pickle.dumps(run)).trials.equals(run.trials)


def test_counts_and_records_come_out_by_label():
    run = wv.simulate(wv.Agent(LEARNER), MAZE, 5, first_episode=4, record=True)
    agent, model = run.agent(), LEARNER
    series = agent.labelled().counts[f"A.{model.modalities[1].name}"]
    axes = [model.modalities[1], *(model.factors[f] for f in model.A_dependencies[1])]
    for labels, value in series.items():
        place = tuple(axis.labels.index(label) for axis, label in zip(axes, labels, strict=True))
        assert agent.counts["A"][1][place] == value
    assert series.sum() == pytest.approx(agent.counts["A"][1].sum())
    row, factor = run.record.to_frame().loc[4, 3, 1], model.factors[1]
    assert row[f"belief.{factor.name}.{factor.labels[0]}"] == run.record.beliefs[1][0, 3, 1, 0]
    assert row["action"] == model.actions[0].labels[run.record.actions[0, 3, 1, 0]]


def one_move(belief, transitions, likelihood, utility, information_gain, scale=1.0):
    values = np.zeros(len(transitions))
    for action in range(len(transitions)):
        states = (transitions[action] * belief).sum(axis=1)
        joint = likelihood * states
        outcomes = joint.sum(axis=1).reshape(-1, 1)
        information_gain[action] = (joint * np.log((likelihood + 1e-99) / (outcomes + 1e-99))).sum()
        values[action] = scale * (states * utility).sum()
    return values


def test_a_plain_function_plans_as_the_built_in_planner_does(tmp_path):
    ours, built_in = (
        wv.Agent(LEARNER, planner, information_gain=0.7, action_precision=1)
        for planner in (one_move, wv.planning.Policies(1))
    )
    first, second = (wv.simulate(a, MAZE, 20, record=True).record for a in (ours, built_in))
    assert first.action_probabilities == pytest.approx(second.action_probabilities)
    ours.set({"planner.scale": 2})
    ours.save(tmp_path / "agent.npz")
    with pytest.raises(wv.Error, match="planner=one_move"):
        wv.Agent.load(tmp_path / "agent.npz")
    loaded = wv.Agent.load(tmp_path / "agent.npz", planner=one_move)
    for agent in loaded, built_in:
        agent.observe(first.outcomes[0, 0, 0])
    assert loaded.plan().utility == pytest.approx(2 * built_in.plan().utility)


def test_a_study_names_a_planner_and_sweeps_its_parameter(tmp_path):
    (tmp_path / "mine.py").write_text("def biased(bias=0.0):\n    return [bias, 0.0]\n")
    (tmp_path / "study.toml").write_text(
        'trials = 20\nworld = "reversing-bandit"\nagent.planner = { function = "mine.py:biased" }\n'
        'sweep."planner.bias" = [5, -5]\n'
    )
    simulations = wv.study.reading.read_study(tmp_path / "study.toml").simulations
    taken = [each.run(0, 1, record=["steps"]).record.joint_actions.mean() for each in simulations]
    assert taken == [0, 1]


def test_a_planner_that_returns_too_little_is_refused():
    agent = wv.Agent(doors(), lambda: [0.0])
    agent.observe([None, None])
    with pytest.raises(wv.Error, match="each joint action"):
        agent.act()
