"""From a formula and a table of covariates to a design, or to a message that names the cause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane.estimate.formula import by_parameter
from windvane.estimate.groups.hierarchy import design_for
from windvane.experiment.covariates import Covariates
from windvane.experiment.trials import Trials
from windvane.fit import analysis

TRIALS = Trials(np.zeros((6, 2, 1), int), np.zeros((6, 1), int))
COLUMNS = {"drug": np.array(["on", "off", "half"] * 2), "load": np.arange(6.0) ** 2}
PEOPLE = {f"{n:02}": replace(TRIALS, columns=COLUMNS) for n in range(1, 9)}
TABLE = pd.DataFrame(
    {
        "participant": range(1, 9),
        "group": ["anxious", "control"] * 4,
        "age": [20, 31, 25, 40, 22.5, 35, 28, 50],
        "site": [1, 1, 2, 2, 3, 3, 3, 1],
    }
)


def question_of(formula, table, people):
    return analysis.question_of(by_parameter(formula, "ab"), Covariates(table, people))


def design(formula, table=TABLE):
    return design_for(question_of(formula, table, PEOPLE), "ab", PEOPLE)


def test_each_parameter_has_its_formula_and_the_rest_have_the_general_one():
    found = design(["a ~ group * drug", "age + (1 | site)"])
    terms = [np.array(found.terms)[has].tolist() for has in found.has_term.T]
    assert terms[1] == ["Intercept", "age", "1|site[1]", "1|site[2]", "1|site[3]"]
    alone = design("group * drug")
    assert terms[0] == alone.terms
    assert_allclose(found.loadings[..., found.has_term[:, 0]], alone.loadings, atol=1e-12)
    assert found.has_source.tolist() == [[True, True], [True, False]]
    assert not found.loadings[:, 1:, found.has_term[:, 1]].any()
    assert found.has_level.tolist() == [[True, False]] * 2


@pytest.mark.parametrize("method", ["ml", "map", "empirical-bayes"])
@pytest.mark.filterwarnings("ignore:Never fit groups apart")
def test_a_parameter_differs_by_condition_in_separate_fits(method):
    rng, frame = np.random.default_rng(0), np.tile(["gain", "loss"], 150)
    chances = np.where(frame == "gain", 0.8, 0.3)
    table = pd.concat(
        pd.DataFrame({"participant": n, "frame": frame, "choice": 1 * (rng.random(300) < chances)})
        for n in range(3)
    )
    table = table[(table.participant < 2) | (table.frame == "gain")]
    model = wv.fit.Rival(biased, {"bias": wv.fit.Parameter(-6, 6)})
    data = wv.fit.read(table, "table")
    fits = wv.fit.estimate(data, model, formula={"bias": "frame"}, method=method, starts=2)
    shares = table.groupby(["participant", "frame"]).choice.mean()
    tolerance = {"ml": 1e-3, "map": 0.02, "empirical-bayes": 0.4}[method]
    assert_allclose(fits.conditions["median"], np.log(shares / (1 - shares)), atol=tolerance)
    assert fits.conditions.condition.tolist()[:2] == ["frame=gain", "frame=loss"]
    assert fits.table.n_parameters.tolist() == [2, 2, 1]
    assert_allclose(fits.table.bic, 2 * fits.table.nll + [2, 2, 1] * np.log([300, 300, 150]))
    totals = fits.regressors.groupby("participant").log_probability.sum()
    assert_allclose(-totals, fits.table.nll)


def biased(trial, bias):
    trial.choose(np.array([0.0, bias]))


def test_the_design_is_the_formulas_treatment_coding():
    found = design("Group * drug + age + I(age**2) + age:load + C(site, 2)")
    rows = []
    for person in TABLE.itertuples():
        ill, age = person.group == "anxious", (person.age - TABLE.age.mean()) / TABLE.age.std()
        for drug, load in zip(*COLUMNS.values(), strict=True):
            load = (load - COLUMNS["load"].mean()) / np.tile(COLUMNS["load"], 8).std(ddof=1)
            drugs = {f"drug[{level}]": drug == level for level in ("off", "on")}
            rows.append(
                {"Intercept": 1, "group[anxious]": ill, "age": age, "age^2": age**2, **drugs}
                | {f"group[anxious]:{name}": ill * value for name, value in drugs.items()}
                | {"age:load": age * load, "site[1]": person.site == 1, "site[3]": person.site == 3}
            )
    assert sorted(found.terms) == sorted(rows[0])
    wanted = pd.DataFrame(rows)[found.terms].to_numpy(float)
    assert_allclose((found.basis @ found.loadings).reshape(48, -1), wanted, atol=1e-9)
    assert found.sources == ["Intercept", "drug", "load"]


@pytest.mark.parametrize(
    "formula",
    [
        "open('made', 'w')",
        "{open('made', 'w')}",
        "I(open('made', 'w'))",
        "C(open('made', 'w'))",
        "C(group, open('made', 'w'))",
        "group + np.log(age)",
    ],
)
def test_a_formula_never_runs_code(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(wv.Error, match="never runs code"):
        design(formula)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "table", "said"),
    [
        ("gruop", TABLE, "Did you mean 'group'"),
        ("C(group, 'contrl')", TABLE, "Did you mean 'control'"),
        ("group", TABLE[TABLE.participant != 3], "missing participant '03'"),
        ("age", TABLE.replace(25, None), "row 2, column 'age' is blank, for participant '03'"),
        ("age", TABLE.replace(25, "25y"), "participant '03' has '25y'"),
        ("age", pd.concat([TABLE, TABLE[:1].assign(age=3)]), "'01' two values"),
        ("group + ill", TABLE.assign(ill=[1, 0] * 4), r"ill\[1\] .* follows exactly from group"),
        ("age + months", TABLE.assign(months=12 * TABLE.age), "months cannot be estimated"),
        ("group", TABLE.assign(group="a"), "'a' for everyone"),
        ("C(age)", TABLE, "No two participants have the same age"),
        ("group", TABLE.assign(group=[*"aaaabbbc"]), "Only one participant has group 'c'"),
        ("group * sex", TABLE.assign(sex=[*"ffmmmmmf"]), "rests on a single participant"),
        ("C(site) + (1 | place)", TABLE.assign(place=TABLE.site), "place follows exactly from"),
        ("(1 | group)", TABLE, "only two levels"),
        ("(1 | drug)", TABLE, "changes within people"),
        (["a ~ age", "a ~ group"], TABLE, "two formulas for a"),
        ("age^2", TABLE, r"I\(age\*\*2\)"),
        ("alpha ~ age", TABLE, "left of"),
        ("age + (1 | participant)", TABLE, "needs no"),
        ("age - 1", TABLE, "keep its intercept"),
        ("age +", TABLE, "cannot be read"),
        ("age", None, "give --covariates"),
        (None, TABLE, '--formula "group'),
        (None, TABLE.rename(columns={"age": "BDI score"}), "group . `BDI score`"),
    ],
)
def test_what_cannot_be_answered_is_named(formula, table, said):
    with pytest.raises(wv.Error, match=said):
        design(formula, table)


def test_what_was_assumed_is_said():
    table = pd.concat([TABLE, TABLE[:1].assign(participant=99)], ignore_index=True)
    table.loc[[1, 2], "group"] = "Control", "anxious"
    notes = " ".join(question_of("group", table, PEOPLE).notes)
    assert "'99'" in notes
    assert not question_of("age + I(age^2)", TABLE, PEOPLE).notes
    with pytest.raises(wv.Error, match=r"write C\(site\)"):
        design("site")
    for code in -99, 999:
        with pytest.raises(wv.Error, match=f"{code}"):
            design("age", TABLE.replace(25, code))


def test_a_file_as_people_save_it_gives_the_same_design(tmp_path):
    table = TABLE.assign(participant=[f"sub-{n:03}" for n in TABLE.participant])[::-1]
    table = table.rename(columns={"participant": "participant_id", "age": " Age"})
    text = table.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "people.csv").write_text("Our sample\n\n" + text, encoding="utf-8-sig")
    table.to_excel(tmp_path / "people.xlsx", index=False)
    TABLE.rename(columns={"participant": "code"}).to_csv(tmp_path / "codes.csv", index=False)
    for source in *tmp_path.iterdir(), TABLE.set_index("participant"):
        assert_allclose(design("group * age", source).loadings, design("group * age").loadings)
    TABLE.astype(object).replace(40, "1,250").to_csv(tmp_path / "pay.csv", index=False)
    with pytest.raises(wv.Error, match="1,250 may be thousands"):
        design("age", tmp_path / "pay.csv")
    TABLE.assign(age=[900, *[f"{n}.200" for n in range(1, 8)]]).to_csv(tmp_path / "pay.csv")
    with pytest.raises(wv.Error, match="1.200 may be thousands"):
        design("age", tmp_path / "pay.csv")
