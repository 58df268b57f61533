"""The reproductions, end to end, against the published figures and independent prototypes."""

import numpy as np
import pandas as pd
import pytest
from studies import windvane

import windvane as wv
from windvane.reproduce import adaptation, arenas, habits, policy_sets, room_trials
from windvane.reproduce.claims import verdict
from windvane.reproduce.maze_odds import expected_reward
from windvane.study.statistics import resampled_interval


def reproduced(folder, name, episodes):
    result = windvane("reproduce", name, "--episodes", episodes, "--out", folder)
    assert result.exit_code == 0
    assert (folder / "report.html").exists()
    assert (folder / "trials.parquet").exists()
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def test_the_forgetting_study(tmp_path):
    tables = reproduced(tmp_path, "wind", 6)
    main = tables["summary"].query("horizon < 6 and window not in (4, 16)")
    assert len(main) == 32
    assert np.sqrt(np.mean(np.log(main.arrivals_per_1024 / main.thesis_arrivals) ** 2)) <= 0.12
    calm = main.query("map == 'map1' and horizon == 4 and wind == 'calm'")
    assert calm.arrivals_per_1024.tolist() == [1024, 928, 784, 1024]
    assert tables["claims"].verdict[[0, 1, 3]].tolist() == ["holds", "holds", "not found"]
    assert tables["variational"].arrivals_per_1024.between(200, 560).tolist() == [True] * 8


def test_the_habit_study(tmp_path, monkeypatch):
    monkeypatch.setattr(habits, "PRECISIONS", [0.4, 1.0])
    tables = reproduced(tmp_path, "habits", 20)
    rates = tables["summary"].set_index(["agent", "environment"]).reward_rate
    assert rates["specialist"].to_dict() == pytest.approx(
        {"specialised": 0.892, "general": 0.446, "novel": 0}, abs=0.015
    )
    assert [*rates["naive"], *rates["generalist"]] == pytest.approx([0.58] * 6, abs=0.02)
    assert tables["counts"]["count"].tolist() == pytest.approx([30.93, 8.75, 24.51, 10.57], abs=0.4)
    swept = tables["precision"].query("agent == 'specialist'")
    swept = swept.set_index(["scheme", "precision", "environment"]).reward_rate.sort_index()
    assert swept["exact", 1].tolist() == pytest.approx([0.58] * 3, abs=0.03)
    assert swept["SPM", 0.4].to_dict() == pytest.approx(
        {"specialised": 0.892, "general": 0.446, "novel": 0}, abs=0.025
    )
    recovery = tables["recovery"].set_index("rule")
    both = recovery.loc["gate + contexts"]
    assert both.reward_at_home >= 0.88
    assert both.reward_away >= 0.86
    assert both.median_trials_to_recover <= 8
    assert 35 <= recovery.median_trials_to_recover["gate"] <= 55
    assert recovery.share_that_recover["plain"] == 0


@pytest.mark.parametrize("habits", [[1] * 7, [31, 31, 8, 8, 8, 8, 8], [1, 9, 2, 2, 20, 5, 3]])
def test_the_expected_reward_is_what_simulation_gives(habits):
    maze = wv.worlds.TwoStepMaze(cue_reliability=(0.65, 0.99))
    model = maze.model(4).replace(E=wv.Counts(habits, expected_log=True))
    planner = wv.planning.Policies(policies=maze.policies)
    agent = wv.Agent(model, planner, precision=0.25, action_precision=3)
    rate = wv.simulate(agent, [wv.Phase(maze, 20_000, learn=False)]).trials.success.mean()
    assert expected_reward(agent, maze, np.array(habits, float)) == pytest.approx(rate, abs=0.012)


@pytest.mark.parametrize(
    ("found", "expected"),
    [((2, 1.5, 3), "holds"), ((0.5, 0, 0.9), "not"), ((2, 0.9, 3), "unclear")],
)
def test_a_verdict_follows_the_interval(found, expected):
    assert verdict([(5, 4, 6), found], low=1).startswith(expected)


def test_the_adaptation_study(tmp_path, monkeypatch):
    few = {name: rules[1:3] for name, rules in arenas.CANDIDATES.items()}
    monkeypatch.setattr(adaptation, "CANDIDATES", few)
    result = windvane("reproduce", "adaptation", "--episodes", 2, "--out", tmp_path)
    assert "told the truth" in result.stdout
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert len(summary) == 7 * 4 * 10
    changing = summary.query("period == 16").groupby("rule").success.mean()
    assert changing["never forget"] + 0.1 < changing["adaptive"] < changing["told the truth"]
    assert set(wv.report.figures(tmp_path)) >= {"ratios", "aligned-16", "cycles", "beliefs"}


def test_the_expertise_study(tmp_path, monkeypatch):
    monkeypatch.setattr(room_trials, "MAZES", {"A": room_trials.MAZES["A"]})
    monkeypatch.setattr(room_trials, "HOME_TRIALS", 48)
    monkeypatch.setattr(room_trials, "NOVICE_TRIALS", 12)
    monkeypatch.setitem(room_trials.TRIALS_AFTER, room_trials.NEW_MAZE, 18)
    monkeypatch.setitem(room_trials.TRIALS_AFTER, room_trials.NEW_LAYOUT, 8)
    for name in "flat, counts per cell", "flat, plan kept, habits":
        monkeypatch.delitem(room_trials.CONTENDERS, name)
    monkeypatch.setattr(policy_sets, "TRIALS", 96)
    monkeypatch.setattr(policy_sets, "BATCH", 2)
    tables = reproduced(tmp_path, "expertise", 2)
    found = tables["summary"].query("maze == 'A'").set_index(["phase", "measure", "agent"]).value
    work, recover = found["home", "work at last"], found["reward moved", "share that learn"]
    assert found["home", "success", "two levels"] > 0.95
    assert found["home", "work at first / at last", "two levels"] > 4
    assert 10 * work["two levels"] < work["flat"]
    assert recover["two levels, upper forgetting alone"] == 1
    assert recover["two levels, lower forgetting alone"] == 0
    reward = tables["growth"].query("task == 'prefix'").groupby("policies").final_reward.mean()
    assert reward["growing, 64"] > 0.85 > 0.7 > reward["fixed, 64"]
    assert len(tables["claims"]) == 12
    assert set(wv.report.figures(tmp_path)) == {"mazes", "practice", "changes", "growth"}


def test_learning_is_counted_up_to_the_first_run_of_successes():
    success = np.array([[0, 1, 0, *[1] * 8], [1] * 11, [*[1] * 7, 0, 1, 1, 1]])
    trials, moves = room_trials._costs_to_learn({"success": success, "moves": 2 + success})
    assert (trials.tolist(), moves.tolist()) == ([3, 0, np.inf], [7, 0, np.inf])


def test_a_resampled_interval_covers_a_median():
    samples = np.random.default_rng(0).exponential(size=(100, 32))
    found = np.array(
        [resampled_interval(lambda x: np.median(x, axis=1), sample) for sample in samples]
    )
    assert ((found[:, 1] < np.log(2)) & (np.log(2) < found[:, 2])).mean() >= 0.9
