"""What a fit says must follow from its data, its options and its code, and from nothing else."""

from pathlib import Path

import pandas as pd
import pytest
from labs import saved
from studies import windvane, written

import windvane as wv
from benchmarks.verdicts import Design, verdicts
from windvane._results import Results
from windvane.fit.reading import kept_design
from windvane.report.verdict import best_model


def test_the_true_model_wins_though_bic_prefers_a_smaller_one():
    data = wv.fit.simulate("reversal", "dual-rw-trace", 40, 100, seed=3)
    fits = wv.fit.estimate(data, ["rw-sticky", "dual-rw-trace"], starts=3)
    assert fits.comparison.model.tolist() == ["dual-rw-trace", "rw-sticky"]
    assert fits.comparison.bic.idxmin() == 1
    assert best_model(fits.comparison, fits.table)[0] == "dual-rw-trace"
    named, told = best_model(fits.comparison, fits.table.assign(converged=False))
    assert (named, "did not converge" in told) == (None, True)


def test_studies_that_are_too_small_name_no_model():
    assert verdicts(Design("reversal", ("rw-trace", "rw-sticky"), 3, 20), 4) == {"open": 4}


def test_recovery_is_in_the_design_that_was_fitted(tmp_path):
    table = wv.fit.simulate(wv.worlds.Reversal(0.6, period=30), "rw-sticky", 30, 60).table()
    path = saved(tmp_path, table.assign(block=table.trial // 45))
    common = ["--task", "reversal", "--starts", 1]
    wv.fit.estimate(
        wv.fit.read(path, "reversal", restart="block"), "rw-sticky", starts=1, out=tmp_path / "fit"
    )
    again = wv.fit.simulate(kept_design(Results(tmp_path / "fit"), "reversal"), "rw-sticky", 60)
    played = again.table()
    assert played.better.tolist() == 2 * table.better.tolist()
    assert (played.outcome == (played.choice == played.better)).mean() == pytest.approx(
        0.6, abs=0.03
    )
    assert all(trials.restarts.nonzero()[0].tolist() == [45] for trials in again.values())
    like = ["--like", tmp_path / "fit", "--participants", 3, "--out", tmp_path / "again"]
    assert windvane("recover", *common, *like).exit_code == 0
    assert Results(tmp_path / "again").note("data")["trials"] == 60


def test_recovery_asks_where_the_design_is_not_known(tmp_path):
    table = wv.fit.simulate("reversal", "rw-sticky", 3, 40).table().drop(columns="better")
    wv.fit.estimate(wv.fit.read(table, "reversal"), "rw-sticky", starts=1, out=tmp_path / "fit")
    assert not Results(tmp_path / "fit").has("behaviour")
    command = ["recover", "--task", "reversal", "--like", tmp_path / "fit", "--participants", 3]
    command += ["--starts", 1, "--out", tmp_path / "again"]
    assert "--usual-design" in windvane(*command).stderr
    assert windvane(*command, "--usual-design", "--trials", 40).exit_code == 0


def test_simulated_people_are_paid_only_as_the_table_allows():
    table = pd.DataFrame({"stimulus": [0, 1] * 30, "choice": [0, 0, 1] * 20, "block": 1})
    table = table.assign(best=table.stimulus, outcome=1 * (table.choice == table.stimulus))
    played = wv.fit.simulate(wv.fit.read(table, "bandit"), "fading-trace", 5).table()
    assert played.outcome.tolist() == (played.choice == played.stimulus).tolist()
    with pytest.raises(wv.Error, match="what other responses would have brought"):
        wv.fit.simulate(wv.fit.read(table.drop(columns="best"), "bandit"), "fading-trace")


RIVAL = """\
import windvane as wv
from costs import SIGN

def mine(trial, values, alpha):
    choice = trial.choose(3 * values)
    values[choice] += alpha * (trial.gain + SIGN * trial.loss - values[choice])

model = wv.fit.Rival(mine, {"alpha": wv.fit.Parameter(0, 1)}, {"values": 0})
"""


def test_results_are_not_reused_once_a_file_that_the_model_imports_has_changed(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table = wv.fit.simulate("reversal", "rw-sticky", 2, 60, parameters={"beta": 5}).table()
    saved(tmp_path, table.assign(outcome=2 * table.outcome - 1))
    written(tmp_path, RIVAL, "mine.py")
    command = ["fit", "data.csv", "--task", "bandit", "--model", "mine.py", "--starts", 1]
    found = []
    for sign in "0", "-1":
        written(tmp_path, f"SIGN = {sign}", "costs.py")
        if found:
            assert "--overwrite" in windvane(*command).stderr
        assert windvane(*command, "--overwrite").exit_code == 0
        found.append(pd.read_csv(Path("results/fit/fits.csv")).nll.sum())
    assert found[1] < found[0] - 1
    assert "already there" in windvane(*command).output
