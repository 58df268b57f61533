"""Leaving out a model's parts."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import windvane as wv
from windvane.cli import app
from windvane.fit import Parameter

MINE = """
from windvane.fit import Parameter, Rival

def rule(trial, values, alpha, beta, bias):
    logits = beta * values
    logits[0] += bias
    choice = trial.choose(logits)
    values[choice] += alpha * (trial.reward - values[choice])

free = {"alpha": Parameter(0, 1), "beta": Parameter(0.1, 20, 5), "bias": Parameter(-3, 3)}
model = Rival(rule, free, {"values": 0.5})
"""
QUICK = {"starts": 2, "threads": 1}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    (file := tmp_path_factory.mktemp("mine") / "mine.py").write_text(MINE)
    truth = {"alpha": 0.4, "beta": 6, "bias": 0}
    return str(file), wv.fit.simulate("bandit", str(file), 6, 150, parameters=truth)


def test_a_part_that_made_the_data_is_worth_much_and_an_idle_one_nothing(mine):
    file, data = mine
    table = wv.fit.ablate(data, file, **QUICK).set_index("part")
    assert list(table.index) == ["alpha", "bias"]  # beta cannot be 0
    assert table.evidence["alpha"] > 3 * table.evidence_se["alpha"] > 0 > table.evidence["bias"]
    assert table.helped["alpha"] == 1


def test_the_figures_are_those_of_fitting_both_models(mine):
    file, data = mine
    (model,) = wv.fit.tasks.chosen_models(file, data).values()
    (row,) = wv.fit.ablate(data, model, "alpha=1, bias=0", **QUICK).itertuples()
    both = {"whole": model, "less": model.fixing({"alpha": 1, "bias": 0})}
    fits = wv.fit.estimate(data, both, **QUICK).table.set_index(["model", "participant"])
    scores = fits[["log_evidence", "held_out_nll"]]
    gaps = scores.loc["whole"] - scores.loc["less"]
    assert_allclose([row.evidence, -row.held_out], gaps.sum())
    assert_allclose([row.evidence_se, row.held_out_se], gaps.std() * 6**0.5)


def test_the_command_keeps_its_table_and_can_be_repeated(mine, tmp_path):
    file, data = mine
    data.table().to_csv(tmp_path / "trials.csv", index=False)
    arguments = ["ablate", str(tmp_path / "trials.csv"), "--task", "bandit", "--model", file]
    arguments += ["--without", "alpha", "--starts", "2", "--out", str(tmp_path / "out")]
    for _ in range(2):
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, result.output
        assert pd.read_csv(tmp_path / "out/ablation.csv")["values"].tolist() == ["alpha=0"]


@pytest.mark.parametrize(
    ("without", "message"),
    [
        ("alpah", "Did you mean 'alpha'"),
        ("alpha=x", "NAME=NUMBER"),
        ("alpha=0,alpha=1", "each once"),
        ("beta", "cannot be held at 0"),
        ("alpha=0,beta=1,bias=0", "nothing is left"),
        ({"alpha": 0}, "without must be"),
        ([], "without must be"),
    ],
)
def test_slips_are_named(mine, without, message):
    with pytest.raises(wv.Error, match=message):
        wv.fit.ablate(mine[1], mine[0], without)


def test_a_model_with_nothing_to_switch_off_asks_what_to_leave_out(mine):
    (model,) = wv.fit.tasks.chosen_models(mine[0], mine[1]).values()
    model = model.freeing({"alpha": Parameter(0.1, 1)}).fixing({"bias": 0})
    with pytest.raises(wv.Error, match=r"--without alpha=0\.1"):
        wv.fit.ablate(mine[1], model)
