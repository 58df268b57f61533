"""Agents with levels, against the one flat model that their levels form."""

import copy
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import windvane, written

import windvane as wv
from windvane.inference import SPM, Exact, MeanField, Variational


def columns(rng, *shape):
    return np.moveaxis(rng.dirichlet(np.ones(shape[0]), shape[1:]), -1, 0)


def random_level(rng, sizes, outcomes, moves, actions=1):
    return wv.Model(
        A=[columns(rng, n, *sizes) for n in outcomes],
        B=[columns(rng, n, n, actions if f == 0 else 1) for f, n in enumerate(sizes)],
        D=[columns(rng, n) for n in sizes],
        moves=moves,
    )


def joint(model):
    """States, then D, a matrix for each action, and each modality's [outcome, state]."""
    states = list(itertools.product(*(range(len(d)) for d in model.D)))
    first = np.array([np.prod([d[i] for d, i in zip(model.D, s, strict=True)]) for s in states])
    B, moves = model.B, []
    for action in range(B[0].shape[2]):
        moves.append(B[0][:, :, action])
        for b in B[1:]:
            moves[-1] = np.kron(moves[-1], b[:, :, 0])
    return np.array(states), first, moves, [a.reshape(len(a), -1) for a in model.A]


def first_given_upper(upper, lower, links):
    """P(lower first state | upper state), by summing over the upper outcomes."""
    above, below, emit = joint(upper)[0], joint(lower)[0], joint(upper)[3]
    table = np.zeros((len(below), len(above)))
    for outcomes in itertools.product(*(range(len(a)) for a in emit)):
        factors = [
            links[f][1][:, outcomes[links[f][0]]] if f in links else d
            for f, d in enumerate(lower.D)
        ]
        chance = np.prod([factor[below[:, f]] for f, factor in enumerate(factors)], axis=0)
        table += np.outer(chance, np.prod([a[o] for a, o in zip(emit, outcomes, strict=True)], 0))
    return table


def marginals(model, belief):
    states = joint(model)[0]
    return np.hstack([np.bincount(of_factor, belief) for of_factor in states.T]) / belief.sum()


@pytest.mark.parametrize("sources", [(0,), (0, 0), (0, 1), (1, 0, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_two_levels_believe_what_the_flat_model_does(seed, sources):
    rng = np.random.default_rng(seed)
    upper, lower = random_level(rng, (3, 2), (2, 3), 2), random_level(rng, (2, 3, 2), (3,), 2, 2)
    links = {f: (g, columns(rng, len(lower.D[f]), (2, 3)[g])) for f, g in enumerate(sources)}
    agent = wv.Hierarchy(wv.Agent(upper), wv.Agent(lower), links, pause=True)
    (_, first, (drift,), _), (_, _, moves, (emit,)) = joint(upper), joint(lower)
    start, above = first_given_upper(upper, lower, links), first
    for time in range(3):
        flat = start * (drift @ above if time else above)  # [lower state, upper state]
        for step in range(3):
            flat = moves[agent.act()[0]] @ flat if step else flat
            agent.observe([outcome := rng.integers(3)])
            flat = emit[outcome][:, None] * flat
            flat, before = flat / flat.sum(), flat.sum()
            assert agent.free_energy == pytest.approx(-np.log(before), abs=1e-10)
            assert_allclose(np.hstack(agent.beliefs), marginals(lower, flat.sum(1)), atol=1e-10)
            assert_allclose(
                np.hstack(agent.upper.beliefs), marginals(upper, flat.sum(0)), atol=1e-10
            )
            assert len(agent.upper.smoothed[0]) == time + 1
        above = flat.sum(axis=0)
    with pytest.raises(wv.Error, match="top level has made all its moves"):
        agent.observe([0])


@pytest.mark.parametrize("nesting", ["upper", "lower"])
@pytest.mark.parametrize("seed", range(3))
def test_three_levels_believe_what_the_flat_model_does(seed, nesting):
    rng = np.random.default_rng(seed)
    models = [random_level(rng, (2, 2), (2, 2), 1) for _ in range(3)]
    links = [{f: (f, columns(rng, 2, 2)) for f in range(2)} for _ in range(2)]
    top, middle, bottom = map(wv.Agent, models)
    if nesting == "upper":
        agent = wv.Hierarchy(wv.Hierarchy(top, middle, links[0]), bottom, links[1])
        levels = agent.upper.upper, agent.upper.lower, agent.lower
    else:
        agent = wv.Hierarchy(top, wv.Hierarchy(middle, bottom, links[1]), links[0])
        levels = agent.upper, agent.lower.upper, agent.lower.lower
    starts = [first_given_upper(*models[i : i + 2], links[i]) for i in range(2)]
    moves, emit = [joint(model)[2][0] for model in models], joint(models[2])[3]
    flat = np.einsum("a,ba,cb->abc", joint(models[0])[1], *starts)
    for step in range(8):
        if step % 2:
            flat = np.einsum("abc,dc->abd", flat, moves[2])
        elif step % 4:
            flat = np.einsum("abc,db,ed->ade", flat, moves[1], starts[1])
        elif step:
            flat = np.einsum("abc,da,ed,fe->def", flat, moves[0], *starts)
        agent.observe(outcomes := rng.integers(2, size=2))
        flat = flat * emit[0][outcomes[0]] * emit[1][outcomes[1]]
        for axis, level in enumerate(levels):
            expected = marginals(models[axis], np.moveaxis(flat, axis, 0).sum(axis=(1, 2)))
            assert_allclose(np.hstack(level.beliefs), expected, atol=1e-10)


def reader(upper=None, lower=None, **options):
    """A topic gives words, of which each is glimpsed up to four times."""
    topics = wv.Model.from_labels(
        {"topic": ["pets", "cars"]},
        {"word": ["cat", "car"]},
        {
            "word": lambda topic: (
                {"cat": 0.8, "car": 0.2} if topic == "pets" else {"cat": 0.2, "car": 0.8}
            )
        },
        moves=3,
    ).learning("A", 10)
    words = wv.Model.from_labels(
        {"word": ["car", "cat"]},
        {"letter": ["r", "t"]},
        {"letter": lambda word: {"r": 0.9, "t": 0.1} if word == "car" else {"r": 0.1, "t": 0.9}},
        moves=3,
    )
    levels = wv.Agent(topics, inference=upper), wv.Agent(words, inference=lower)
    return wv.Hierarchy(*levels, **{"links": {"word": "word"}} | options)


@pytest.mark.parametrize(
    "scheme", [Exact(), MeanField(), SPM(), Variational()], ids=lambda s: s.kind
)
def test_a_trial_ends_when_it_is_certain_enough_under_every_scheme(scheme):
    agent, times = reader(scheme, scheme, entropy_below=0.1), []
    for _ in range(4):
        agent.observe(["t"])
        times.append(len(agent.upper.smoothed[0]))
    assert times[0] == 1
    assert times[-1] > 1  # without the early end, four glimpses are one word
    assert agent.upper.beliefs[0][0] > 0.8


def test_the_upper_level_learns_the_outcome_that_it_infers():
    agent = reader(moves=0)
    agent.observe(["t"])
    agent.end_trial()
    pairs = 0.5 * np.array([[0.8, 0.2], [0.2, 0.8]]) * [[0.9], [0.1]]  # [word, topic]
    assert_allclose(agent.upper.counts["A"][0], [[8, 2], [2, 8]] + pairs / pairs.sum())


PLACES = ["west", "hall", "east"]


def errands(**options):
    """The upper level learns which end pays, and sends the lower level there."""
    ends = wv.Model.from_labels(
        states={"end": ["none", "west", "east"]},
        actions={"end": ["west", "east"]},
        outcomes={"pay": ["no", "yes"]},
        A={"pay": lambda: {"no": 0.5, "yes": 0.5}},
        B={"end": "action"},
        C={"pay": {"yes": 4}},
        D={"end": "none"},
    )
    ends = ends.replace(A=[wv.Counts(np.ones((2, 3)))], A_dependencies=[[0]])
    walk = wv.Model.from_labels(
        states={"place": PLACES, "goal": ["west", "east"]},
        actions={"place": ["left", "right"]},
        outcomes={"place": PLACES, "pay": ["no", "yes"], "there": ["no", "yes"]},
        A={
            "place": "place",
            "pay": lambda: {"no": 0.5, "yes": 0.5},
            "there": lambda place, goal: "yes" if place == goal else "no",
        },
        B={
            "place": lambda place, action: PLACES[
                np.clip(PLACES.index(place) + (action == "right") * 2 - 1, 0, 2)
            ]
        },
        C={"there": {"yes": 2}},
        unseen=["there"],
    ).learning("E", per=["place", "goal"])
    upper = wv.Agent(ends, memory={"A": wv.memory.Decay(0.9)}, action_precision=np.inf, novelty=1)
    lower = wv.Agent(walk, wv.planning.Backward(3), {"E": wv.habits.Gate()}, action_precision=1)
    there = {"there": "yes"}
    join = {"reports": {"pay": "pay"}, "until": there, "success": there, "moves": 4}
    join["continuing"] = ["place"]
    return wv.Hierarchy(upper, lower, seed=0, **{"links": {"goal": "action"}} | join | options)


def corridor():
    walk = errands().model
    pays = np.array([[1, 1, 0], [0, 0, 1]])
    truth = wv.Model([np.eye(3), pays], walk.B[:1], D=[[0, 1, 0]])
    return wv.worlds.ArrayWorld([truth], moves=7, success={1: 1})


def relive(agent, record, trial, steps):
    for step in steps:
        agent.observe(record.outcomes[0, trial, step, :2])
        if step < 7:
            assert agent.act() == record.actions[0, trial, step].tolist()
        else:
            agent.end_trial()


def test_simulation_stepping_saving_and_replay_agree(tmp_path):
    agent = errands()
    run = wv.simulate(agent, corridor(), 12, 8, record=True)
    assert run.trials.query("trial > 5").success.mean() > 0.8
    record = run.record
    assert (record.upper.joint_actions[:, -1] == 1).all()
    for trial in range(12):
        relive(agent, record, trial, range(pause := trial % 8))
        agent.save(tmp_path / "agent", overwrite=True)
        agent = wv.Agent.load(tmp_path / "agent")
        agent.set({"upper.lapse": 0.0})
        relive(agent, record, trial, range(pause, 8))
    assert isinstance(agent, wv.Hierarchy)
    assert_allclose(agent.upper.counts["A"][0], record.upper.counts["A"][0][0, -1, -1])
    assert_allclose(agent.counts["E"], record.counts["E"][0, -1, -1])
    later = wv.simulate(agent, corridor(), 6, record=True).record
    choices = wv.fit.Choices(later.outcomes[0, ..., :2], later.actions[0])
    scores = wv.fit.replay(agent, choices, {"lower.precision": [1, 3], "upper.novelty": 1})
    chances = np.take_along_axis(later.action_probabilities, later.joint_actions[..., None], -1)
    assert_allclose(scores.log_probabilities[0], np.log(chances[0, ..., 0]))
    assert scores.nll[0] != scores.nll[1]
    with pytest.raises(wv.Error, match="upper level has a choice to make, which no record holds"):
        wv.fit.replay(errands(), choices)


def test_a_hierarchy_is_fitted_by_dotted_names():
    agent = errands()
    agent.upper.set({"A.pay.yes.east": 50})
    agent.lower.precision = 0.3
    record = wv.simulate(agent, corridor(), 60, record=True).record
    choices = wv.fit.Choices(record.outcomes[0, ..., :2], record.actions[0])
    model = wv.fit.Candidate(agent, {"lower.precision": wv.fit.Parameter(0, 3)})
    fit = wv.fit.estimate({"one": choices}, {"levels": model}, starts=2, holdout=0).table
    assert fit["lower.precision"][0] == pytest.approx(0.3, abs=0.2)


def test_skill_is_carried_into_another_hierarchy():
    agent = errands()
    relive(agent, wv.simulate(agent, corridor(), 1, record=True).record, 0, range(8))
    there = {"there": "yes"}
    other = wv.Hierarchy(
        errands().upper, agent.lower, {"goal": "action"}, until=there, success=there
    )
    assert_allclose(other.counts["E"], agent.counts["E"])
    assert other.upper.counts["A"][0].sum() == 6 < agent.upper.counts["A"][0].sum()
    assert type(copy.deepcopy(agent.lower)) is wv.Agent
    with pytest.raises(wv.Error, match="only as part of its hierarchy"):
        agent.upper.act()


def test_an_opening_outcome_goes_to_the_next_trial_alone():
    still = wv.Model([np.eye(2)], [np.eye(2)], outcomes={"side": ["a", "b"]})
    lower = wv.Model([[[0.9, 0.1], [0.1, 0.9]]], [np.dstack([np.eye(2)] * 2)])
    agent = wv.Hierarchy(
        wv.Agent(still), wv.Agent(lower), {0: ("side", np.eye(2))}, moves=1, opening=[0]
    )
    believed = []
    for _ in range(3):
        agent.observe([0])
        believed.append(agent.upper.beliefs[0][0])
        agent.act()
    assert believed == pytest.approx([0.9, 0.9, 81 / 82])


def test_preferences_and_habits_come_from_above():
    moods = wv.Model([np.eye(2)], [np.eye(2)], D=[[0.25, 0.75]], outcomes={"mood": ["a", "b"]})
    arms = wv.Model([np.eye(2)], [np.eye(2)[:, None].repeat(2, 1)], E=[0.5, 0.5], moves=1)
    agent = wv.Hierarchy(
        wv.Agent(moods),
        wv.Agent(arms),
        preferences={0: ("mood", {"a": {"0": 4}, "b": {"1": 2}})},
        habits=("mood", [[1, 0.2], [0, 0.8]]),
    )
    agent.observe([0])
    for each in agent, copy.deepcopy(agent):
        assert_allclose(each.plan().utility, [1, 1.5])
        weights = np.exp([1, 1.5]) * [0.4, 0.6]
        assert_allclose(each.plan().probabilities, weights / weights.sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": {"gaol": "action"}}, "Did you mean 'goal'"),
        ({"links": {"goal": "pay"}}, "'goal' has no 'no'"),
        ({"links": {"goal": ("action", np.eye(3))}}, r"\[goal, action\] = \(2, 2\)"),
        ({"links": {"goal": ("action", {"west": "west"})}}, "Those for 'east'"),
        (
            {"links": {"place": ("action", {"west": "west", "east": "east"})}},
            "both links and continuing",
        ),
        ({"links": {"goal": ("pay", np.eye(2))}}, "both links and reports"),
        ({"links": None}, "Nothing joins"),
        ({"until": {"there": []}}, "lists no outcome"),
        ({"until": None, "moves": None}, "never end"),
        ({"success": None}, "depends on success"),
        ({"entropy_below": 0.1}, "linked to an upper modality"),
        ({"habits": ("action", np.eye(2))}, "fixed E"),
        ({"opening": ["place"], "pause": True}, "`opening` has no effect"),
    ],
)
def test_a_join_that_does_not_fit_is_refused(options, message):
    with pytest.raises(wv.Error, match=message):
        errands(**options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"uper.lapse": 0}}, "one of the levels upper, lower"),
        ({"parameters": {"upper.upper.lapse": 0}}, "one of the levels upper, lower"),
        ({"parameters": {"upper.laps": 0}}, "At the level 'upper'.*Did you mean 'lapse'"),
        ({"parameters": {"lapse": 0, "lower.lapse": 1}}, "Two of the names"),
        ({"parameters": {"moves": 2}}, "how levels are joined"),
        ({"parameters": {"D.goal.west": 1}}, "takes D.goal from above"),
        ({"D": {"goal": [1, 0]}}, "takes D.goal from above"),
        ({"beliefs": {"goal": "west"}}, "takes D.goal from above"),
    ],
)
def test_a_change_that_would_miss_its_mark_is_refused(change, message):
    with pytest.raises(wv.Error, match=message):
        errands().set(**change)


def test_preferences_from_above_cannot_be_fitted():
    agent = errands(preferences={"pay": ("action", np.eye(2))})
    with pytest.raises(wv.Error, match="takes C.pay from above"):
        wv.fit.Candidate(agent, {"C.pay.yes": wv.fit.Parameter(0, 3)})


def test_a_hierarchy_within_another_is_an_agent_too():
    days = wv.Model([np.eye(2)], [np.eye(2)], outcomes={"topic": ["pets", "cars"]})
    inner = reader(moves=0, continuing=None)
    agent = wv.Hierarchy(wv.Agent(days), inner, {"topic": "topic"}, moves=1)
    agent.observe(["t"])
    agent.end_trial()
    agent.lower.set({"upper.lapse": 0.25})
    agent.lower.precision = 3
    assert (agent.moves, agent.lower.moves, agent.precision) == (1, 0, 3)
    for each in (
        copy.deepcopy(agent.lower),
        wv.Hierarchy(agent.upper, agent.lower, agent.links).lower,
    ):
        assert each.upper.lapse == 0.25
        assert each.upper.counts["A"][0].sum() == pytest.approx(21)
    with pytest.raises(wv.Error, match="no precison"):
        agent.upper.precison = 2


def test_a_cycle_is_refused():
    one, other = (wv.Agent(wv.Model([np.eye(2)], [np.eye(2)], moves=1)) for _ in range(2))
    with pytest.raises(wv.Error, match="'lower' is also 'upper.upper'"):
        wv.Hierarchy(wv.Hierarchy(one, other, {0: 0}), one, {0: 0})


THREE_LEVELS = """
episodes = 2
world = { kind = "arrays", moves = 7 }
model = { states.x = ["a", "b"], outcomes.x = ["a", "b"], A.x = "x", moves = 1 }
phases = [{ trials = 2 }, { trials = 1, forget = { upper.upper.A = true } }]
sweep.upper.upper.memory.A.keep = [0.5]

[upper]
links.x = "x"
model = { states.x = ["a", "b"], outcomes.x = ["a", "b"], A.x = "x", moves = 1 }

[upper.upper]
links.x = "x"
model = { states.x = ["a", "b"], outcomes.x = ["a", "b"], A.x = "x", learn.A = 2 }
agent.memory.A = "decay"
"""


def test_a_study_file_has_levels_to_any_depth(tmp_path):
    path = written(tmp_path, THREE_LEVELS)
    assert "Level upper.upper" in windvane("check", path).stdout
    wv.study.run(path, tmp_path / "out")
    assert not pd.read_parquet(tmp_path / "out/trials.parquet").ruled_out.any()
    (shown,) = json.loads((tmp_path / "out/details/viewer.json").read_text())
    assert [level["level"] for level in shown["levels"]] == ["upper.lower", "upper.upper"]
    assert shown["trials"][0]["levels"][1]["steps"] == [0, 0, 0, 0, 1, 1, 1, 1]
    assert [table["name"] for table in shown["tables"]] == ["upper.upper.A.x"]
    learned = [sum(trial["counts"][0]) for trial in shown["trials"]]
    assert learned == pytest.approx([4, 6, 4])


def test_a_world_can_end_a_trial_early():
    def step(move, trial, ended, measures):
        ended[0], measures[0] = move > trial, move
        return [0]

    world = wv.worlds.Custom(lambda: [0], step, actions=[], outcomes=[1], moves=3, measures=["n"])
    run = wv.simulate(wv.Agent(wv.Model([[[1.0]]], [[[1.0]]])), world, 4)
    assert run.trials.n.tolist() == [1, 2, 3, 3]
