"""From a formula and a table of covariates to a design, or to a message that names the cause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane.experiment.covariates import question_of
from windvane.experiment.trials import Trials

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


def design(formula, table=TABLE):
    return question_of(formula, table, PEOPLE).design(PEOPLE)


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
        ("C(age)", TABLE, "8 participants cannot estimate"),
        ("age^2", TABLE, r"I\(age\*\*2\)"),
        ("alpha ~ age", TABLE, "only what follows"),
        ("age + (1 | participant)", TABLE, "needs no"),
        ("age - 1", TABLE, "keep its intercept"),
        ("age +", TABLE, "cannot be read"),
        ("age", None, "give --covariates"),
        (None, TABLE, "--formula 'group"),
        (None, TABLE.rename(columns={"age": "BDI score"}), "group . `BDI score`"),
    ],
)
def test_what_cannot_be_answered_is_named(formula, table, said):
    with pytest.raises(wv.Error, match=said):
        design(formula, table)


def test_what_was_assumed_is_said():
    table = pd.concat([TABLE, TABLE[:1].assign(participant=99)], ignore_index=True)
    table.loc[[1, 2], "group"] = "Control", "anxous"
    notes = " ".join(question_of("group + site", table, PEOPLE).notes)
    for said in "'99', missing from the trials", "taken as one", "has 'anxous'", "write C(site)":
        assert said in notes
    assert not question_of("age + I(age^2)", TABLE, PEOPLE).notes
    for code in -99, 999:
        (note,) = question_of("age", TABLE.replace(25, code), PEOPLE).notes
        assert f"age is {code} for participant '03'" in note
    with pytest.raises(wv.Error, match="need --method hierarchical"):
        wv.fit.estimate(wv.fit.simulate("reversal", "rw-sticky", 3, 5), "rw-sticky", formula="age")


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
