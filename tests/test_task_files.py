"""A lab's own experiment, described in a file."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labs import saved
from numpy.testing import assert_allclose
from scipy import io
from studies import windvane

import windvane as wv
from windvane.fit import Choices, read, replay
from windvane.fit.tasks import FILES, chosen_models

STARTER = FILES["levers"].read_text(encoding="utf-8")
TABLE = pd.DataFrame({
    "participant": "ann", "tone": ["low", "high", "low", "low"],
    "response": ["left", "left", None, "left"], "result": ["food", "nothing", None, "nothing"],
})  # fmt: skip
RIVAL = """
def sticky(trial, last, stickiness):
    choice = trial.choose(stickiness * last)
    last[:] = 0
    last[choice] = 1
"""


def scores(data, name, **x):
    model = chosen_models(name, data)[name]
    return model.likelihood(next(iter(data.values())))([[x[n] for n in model.parameters]])[0]


def test_a_files_columns_links_and_variants_give_the_chances_worked_out_by_hand(tmp_path):
    codes = '[codes]\nresponse = { left = "f", right = "j" }\nresult = { nothing = 0, food = 1 }\n'
    task = saved(tmp_path, STARTER + codes, "mine.toml")
    coded = TABLE.assign(response=["F", "f", None, "f"], result=[1, 0, None, 0])
    for data in read(TABLE, "levers"), read(coded, task):
        found = np.exp(scores(data, "no-habits", precision=3, forgetting=0.5)[:, 0])
        assert_allclose(found, [0.5, 0.5, 1, 1 / (1 + np.exp(-3 * (1.5 / 2.5 - 0.5)))])
        assert data["ann"].success.tolist() == [1, 0, 0, 0]


def test_the_starter_is_checked_fitted_with_rivals_and_recovered(tmp_path):
    task = tmp_path / "mine.toml"
    assert windvane("new", task, "--starter", "fit").exit_code == 0
    saved(tmp_path, RIVAL, "mine.py")
    rival = 'rival = "mine.py:sticky"\nparameters.stickiness = [-5, 5]\nstate.last = 0\n'
    task.write_text(f"{task.read_text()}\n[models.sticky]\n{rival}")
    path = saved(tmp_path, wv.fit.simulate(task, participants=3, trials=50).table())
    assert "no faults found" in windvane("check", task, "--run-code").stdout
    assert "Participants: 3" in windvane("check", task, path, "--run-code").stdout
    bad = saved(tmp_path, path.read_text().replace("food", "fod", 1), "bad.csv")
    assert (
        "column 'result': 'fod' is not among" in windvane("check", task, bad, "--run-code").stderr
    )
    done = windvane("fit", path, "--task", task, "--starts", 1, "--out", tmp_path / "fit")
    assert done.exit_code == 0, done.stderr
    models = set(pd.read_parquet(tmp_path / "fit/details/behaviour.parquet").model.dropna())
    assert models == {"active-inference", "no-forgetting", "no-habits", "sticky", "fading-trace"}
    like = ["--like", tmp_path / "fit", "--participants", 3, "--trials", 30, "--starts", 1]
    done = windvane("recover", "--task", task, "--model", "sticky", *like, "--out", tmp_path / "r")
    assert done.exit_code == 0, done.stderr


def test_amounts_and_offers_in_a_file_are_those_of_the_bandit(tmp_path):
    text = STARTER.replace('outcomes = { result = "result" }', 'graded = { result = "points" }')
    text = text.replace('"response" }\n', '"response" }\navailable = "shown"\n')
    table = TABLE.assign(points=[7, 0, None, 10], shown=["left right", "left", "", ""])
    mine = read(
        table.drop(columns="result"), saved(tmp_path, text, "mine.toml"), outcome_range=(0, 10)
    )
    columns = {"stimulus": "tone", "available": "shown"}
    bandit = read(table, "bandit", columns=columns, outcome_range=(0, 10))
    x = {"precision": 4, "forgetting": 0.2, "information": 0, "habit": 0, "habit_forgetting": 0.5}
    assert_allclose(scores(mine, "no-habits", **x), scores(bandit, "no-recency", **x))
    assert mine["ann"].choices == 2
    assert (
        read(mine.table(), tmp_path / "mine.toml", outcome_range=(0, 10))
        .table()
        .equals(mine.table())
    )


def test_a_file_can_keep_the_options_of_a_built_in_task(tmp_path):
    text = 'like = "bandit"\nrestart = "block"\nmissing = 99\noutcome_range = [0, 4]\n'
    text += '[columns]\nchoice = "key"\nblock = "game"\n[where]\nscreen = "pick"\n'
    table = pd.DataFrame({"key": [1, 2, 99, 1, 0], "outcome": 1, "game": [1, 1, 2, 2, 2]})
    table["screen"] = ["pick"] * 4 + ["bye"]
    (trials,) = read(table, saved(tmp_path, text, "lab.toml")).values()
    assert (trials.actions[:, 0].tolist(), trials.success[0], trials.restarts[2]) == (
        [0, 1, -1, 0],
        0.25,
        True,
    )


def test_an_spm_struct_is_fitted_under_its_own_scheme(tmp_path):
    moves = np.broadcast_to(np.eye(3)[:, None, 1:], (3, 3, 2))
    struct = {"A": np.eye(3), "B": moves, "C": [[0.0], [1], [2]], "D": [[1.0], [0], [0]], "T": 3}
    io.savemat(tmp_path / "model.mat", {"MDP": struct | {"alpha": 2.0, "U": [[1.0, 2.0]]}})
    text = """
    model.file = "model.mat"
    parameters.action_precision = [0, 8]
    codes = { first = [1, 2], second = [1, 2], saw = [0, 1, 2], end = [0, 1, 2] }
    steps = [
        { always.modality0 = 0, actions = "first" },
        { outcomes.modality0 = "saw", actions = "second" },
        { outcomes.modality0 = "end" },
    ]
    """
    table = pd.DataFrame(
        {"first": [1, 2, 2], "saw": [1, 2, 2], "second": [2, 1, None], "end": [2, 1, None]}
    )
    data = read(table, saved(tmp_path, text, "spm.toml"))
    choices = Choices([[0, 1, 2], [0, 2, 1], [0, 2]], [[0, 1], [1, 0], [1]])
    expected = replay(wv.spm.read(tmp_path / "model.mat").agent(action_precision=3), choices).nll
    assert -scores(data, "active-inference", action_precision=3).sum() == pytest.approx(expected)
    fits = wv.fit.estimate(data, starts=1, holdout=0, out=tmp_path / "fit")
    assert set(fits.comparison.model) == {"active-inference", "fading-trace"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 - forgetting", "__import__('os').getcwd()", "not plain arithmetic"),
        ("1 - forgetting", "2 - forgetting", "Narrow the parameters' bounds"),
        ("forgetting = [0, 1]", "forgetting = 0.5", "its bounds"),
        ("{ forgetting = 0 }", "{ forget = 0 }", "no-forgetting.*Did you mean 'forgetting'"),
        ('{ result = "result" }', '{ results = "result" }', "Step 2.*Did you mean 'result'"),
        ('actions = { lever = "response" }', "", "Step 1: Name the column of its choice"),
        ("moves = 1", "moves = 2", "needs 3"),
        ("version = 1", "version = 2", "Upgrade"),
        ("version = 1", 'like = "bandit"', "Remove either"),
        ("version = 1", "restart = 3", "restart"),
        ("1 - forgetting", "1 - forgeting", "'forgetting'.*misspelt.*'forgeting'"),
        ("version = 1", 'columns.subject = "who"', "column role"),
    ],
)
def test_a_slip_in_a_task_file_is_named(tmp_path, old, new, message):
    assert old in STARTER
    with pytest.raises(wv.Error, match=f"mine.toml: .*{message}"):
        read(TABLE, saved(tmp_path, STARTER.replace(old, new), "mine.toml"))


def test_a_stored_task_file_still_gives_its_likelihood(tmp_path):
    task = shutil.copy(Path(__file__).parent / "stored/task-1.toml", tmp_path)
    found = scores(read(TABLE, task), "active-inference", precision=3, forgetting=0, habit_weight=0)
    assert found.sum() == pytest.approx(2 * np.log(0.5) - np.log1p(np.exp(-0.5)))


def test_check_takes_the_options_that_it_advises(tmp_path):
    table = pd.concat([TABLE, TABLE.assign(participant="bob")])
    path = saved(tmp_path, table.rename(columns={"participant": "Rat"}))
    assert "--column participant=Rat" in windvane("check", "levers", path).stderr
    done = windvane("check", "levers", path, "--column", "participant=Rat")
    assert "Participants: 2" in done.stdout
    assert "Name one" in windvane("check", "levers", "--missing", 9).stderr


def test_another_usual_transition_keeps_a_files_options(tmp_path):
    task = saved(tmp_path, 'like = "two-step"\ncolumns.reward = "coin"\n', "lab.toml")
    path = saved(tmp_path, "choice1,state,choice2,coin,reward\n0,0,1,1,x\n")
    done = windvane("fit", path, "--task", task, "--common", 0.8, "--model", "none")
    assert "reward from 'coin'" in done.stdout
