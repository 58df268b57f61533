import math

import numpy as np
import pandas as pd
import pytest
from studies import windvane, written

import windvane as wv
from windvane.reproduce import structure as study
from windvane.reproduce.maps import judge, walk
from windvane.structure import Concepts, Rebuild, blank, model_of

ROOM = wv.worlds.AliasedRoom(4, 4, symbols=3, goal=True, moves=30)


def newborn(rule, room=ROOM, **options):
    planner, memory = wv.planning.Backward(12, discount=0.9), rule and {"A+B": rule}
    options = {"action_precision": math.inf, "information_gain": 0, "seed": 0} | options
    return wv.Agent(blank(room.model(), max_states=48), planner, memory, **options)


def live(agent, walked, steps, moves=30):
    """Take part of a walk, in trials that each start where the last one ended."""
    for step in steps:
        agent.observe([walked.outcomes[step]])
        if step and step % moves == 0:
            agent.end_trial()
            agent.observe([walked.outcomes[step]])
        agent.act(walked.actions[step])


def test_an_agent_grows_a_map_and_takes_the_shortest_way():
    wander = wv.Phase(ROOM, 1, name="wander", learn=False, parameters={"lapse": 1})
    youth = wv.Phase(ROOM, 60, name="youth", parameters={"lapse": 1})
    phases = [youth, *[wander, wv.Phase(ROOM, 1, name="trip", learn=False)] * 30]
    trials = wv.simulate(newborn(Rebuild()), phases).trials
    assert (trials.states.iloc[0], trials.states.iloc[-1]) == (4, 16)
    trips, lost = (
        each.query("phase == 'trip'")
        for each in (trials, wv.simulate(newborn(None), phases).trials)
    )
    assert trips.trip.sum() <= 1.05 * trips.shortest.sum()
    assert lost.trip.sum() > 1.5 * lost.shortest.sum()


def test_episodes_share_nothing_whatever_the_threads():
    agent = newborn(Rebuild(5), lapse=1)
    together = wv.simulate(agent, ROOM, 12, 3, threads=2).trials
    alone = wv.simulate(agent, ROOM, 12, first_episode=2).trials
    assert together[-12:].reset_index(drop=True).equals(alone)


def test_a_life_goes_on_from_a_file_saved_in_the_middle_of_a_trial(tmp_path):
    walked, agent = walk(ROOM, 1900, 0), newborn(Rebuild(15, steps=1500))
    live(agent, walked, range(1007))
    agent.save(tmp_path / "agent.npz")
    loaded = wv.Agent.load(tmp_path / "agent.npz")
    for each in agent, loaded:
        live(each, walked, range(1007, 1801))
    np.testing.assert_array_equal(loaded.counts["B"][0], agent.counts["B"][0])
    model = model_of(loaded)
    assert judge(model, ROOM, 1)["exact"]
    assert model.C[0].tolist() == ROOM.model().C[0].tolist()
    # The night counted the 1,500 latest steps, each once, and the priors add little.
    assert model._arguments["B"][0].array.sum() == pytest.approx(1499, abs=5)


def test_an_agent_wakes_up_knowing_where_it_is():
    walked, agent = walk(ROOM, 1600, 0), newborn(Rebuild(50))
    live(agent, walked, range(1501))
    agent.observe([walked.outcomes[1501]])
    assert agent.beliefs[0].max() > 0.99
    assert agent.free_energy < 0.01


def test_separate_trials_teach_what_a_cue_means():
    maze = wv.worlds.TMaze(reward_reliability=1)
    agent = wv.Agent(blank(maze.model()), wv.planning.Backward(2), {"A+B+D": Rebuild(100)})
    phases = [wv.Phase(maze, 300, parameters={"lapse": 1}), wv.Phase(maze, 50, learn=False)]
    assert wv.simulate(agent, phases).trials.success[300:].mean() > 0.9


def test_concepts_open_by_day_and_merge_by_night(tmp_path):
    world = wv.worlds.Patterns(5)
    agent = wv.Agent(blank(world.model(), "concepts"), memory={"A+D": Concepts(300)})
    run = wv.simulate(agent, world, 300, record=["steps"])
    assert run.trials.states[0] == 1
    assert run.trials.states[298] > run.trials.states[299] == 5
    for number, item in enumerate(run.record.outcomes[0, :, 0]):
        agent.observe(item.tolist())
        agent.end_trial()
        if number == 100:
            agent.save(tmp_path / "agent.npz")
            agent = wv.Agent.load(tmp_path / "agent.npz")
    found, true = (
        np.array(m.A).argmax(axis=1).T.tolist() for m in (model_of(agent), world.model())
    )
    assert sorted(found) == sorted(true)


def test_concepts_can_be_one_factor_among_others():
    features = [wv.Counts(np.ones((2, 6))) for _ in range(8)]
    model = wv.Model(
        A=[np.eye(2), *features],
        B=[np.eye(2), np.eye(6)],
        D=[None, wv.Counts(np.eye(6)[0], support=True)],
        A_dependencies=[[0]] + [[1]] * 8,
    )
    agent = wv.Agent(model, memory={"A+D": Concepts(None)})
    for trial in range(30):
        agent.observe([trial % 2, *[int(trial % 3 == 0)] * 4, *[int(trial % 3 == 1)] * 4])
        agent.end_trial()
    agent.sleep()
    assert agent.diagnostics["states"] == 3


def test_a_study_file_gives_the_same_life(tmp_path):
    text = """
trials = 20
episodes = 2
measure = "states"
[world]
kind = "aliased-room"
rows = 3
columns = 3
[model]
blank = { max_states = 24 }
[agent]
lapse = 1
memory = { "A+B" = { kind = "rebuild", day = 10 } }
"""
    result = windvane("run", written(tmp_path, text), "--out", tmp_path / "out")
    assert result.exit_code == 0, result.stderr
    room = wv.worlds.AliasedRoom(3, 3)
    agent = wv.Agent(blank(room.model(), max_states=24), memory={"A+B": Rebuild()}, lapse=1)
    states = pd.read_parquet(tmp_path / "out/trials.parquet").states
    assert states.tolist() == wv.simulate(agent, room, 20, 2).trials.states.tolist()
    assert states.iloc[-1] == 9


def test_what_cannot_work_is_refused():
    model = blank(ROOM.model(), max_states=6)
    for memory, message in (
        ({"B": Rebuild()}, 'memory={"A\\+B"'),
        ({"A+B": [Rebuild(), wv.memory.Decay()]}, "fewer `steps`"),
        ({"A+B": Concepts()}, "governs several tables"),
    ):
        with pytest.raises(wv.Error, match=message):
            wv.Agent(model, memory=memory)
    with pytest.raises(wv.Error, match="structure.blank"):
        wv.Agent(ROOM.model().learning("A").learning("B"), memory={"A+B": Rebuild()})
    with pytest.raises(wv.Error, match="max_states is 3"):
        blank(ROOM.model(), max_states=3)
    with pytest.raises(wv.Error, match="Rebuild or Concepts"):
        model_of(wv.Agent(model))
    agent = wv.Agent(model, memory={"A+B": Rebuild()}, lapse=1)
    with pytest.raises(wv.Error, match="max_states"):
        wv.simulate(agent, ROOM, 60)
    agent.observe([wv.Soft([1, 1, 0, 0])])
    with pytest.raises(wv.Error, match="not a Soft"):
        agent.act()


def test_the_reproduction_reports_each_part(tmp_path, monkeypatch):
    settings = [study.Setting(who, "plain", 1000, 3, 3) for who in ("learn", "EM")]
    for name, value in ("_SETTINGS", settings), ("_SORTINGS", [(200, 0.1, 200)]), ("RESTARTS", 1):
        monkeypatch.setattr(study, name, value)
    monkeypatch.setattr(study, "YOUTH", 10)
    result = windvane("reproduce", "structure", "--episodes", 1, "--out", tmp_path)
    assert result.exit_code == 0, result.stderr
    assert pd.read_csv(tmp_path / "summary.csv").exact[0] == 1
    assert set(wv.report.figures(tmp_path)) == {"maps", "growth"}
