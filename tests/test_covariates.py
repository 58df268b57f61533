"""Each person gets their own covariates, or the user is asked."""

import numpy as np
import pandas as pd
import pytest
from labs import saved

import windvane as wv
from windvane.experiment.covariates import Covariates
from windvane.fit.analysis import question_of

IDS = np.arange(1, 25)
GROUPS = np.where(IDS % 2, "control", "patient")
AGES = np.linspace(18, 64, 24).round()
TRIALS = pd.DataFrame({"pid": IDS.repeat(2), "choice": [0, 1] * 24, "outcome": 1})
DATA = wv.fit.read(TRIALS, "reversal", columns={"participant": "pid"})
PEOPLE = pd.DataFrame({"pid": IDS, "group": GROUPS, "age": AGES}).sort_values(
    "group", kind="stable"
)


def column(source, name, **options):
    question = question_of({"": name}, Covariates(source, dict(DATA), **options))
    return [held[name][0] for held in question.values.values()]


WRITERS = {
    "r.csv": lambda t, path: t.set_axis(IDS).to_csv(path, quoting=2),
    "pandas.csv": lambda t, path: t.reset_index(drop=True).to_csv(path),
    "readr.csv": lambda t, path: t.set_axis(IDS).to_csv(path, index_label="X"),
    "excel.csv": lambda t, path: t.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "unicode.txt": lambda t, path: t.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "titled.xlsx": lambda t, path: t.to_excel(path, index=False, startrow=2),
    "t.dta": lambda t, path: t.set_axis(IDS).to_stata(path),
    "t.json": lambda t, path: t.to_json(path, orient="records"),
    "t.parquet": lambda t, path: t.set_index("pid").to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("key", ["pid", "Subject", "record_id"])
def test_people_are_matched_by_name_and_never_by_row_number(name, key, tmp_path):
    table = PEOPLE if "parquet" in name else PEOPLE.rename(columns={"pid": key})
    WRITERS[name](table, tmp_path / name)
    assert column(tmp_path / name, "group") == GROUPS.tolist()
    assert column(tmp_path / name, "age") == AGES.tolist()


def test_a_frames_index_is_not_taken_for_the_people():
    frame = pd.DataFrame({"record_id": range(1, 27), "group": ["control", "patient"] * 13})
    assert column(frame, "group") == GROUPS.tolist()
    with pytest.raises(wv.Error, match="--covariate-id"):
        column(frame[["group"]], "group")


def test_two_columns_that_could_name_the_people_are_asked_about():
    table = PEOPLE.rename(columns={"pid": "scan_id"}).assign(lab_id=IDS)
    with pytest.raises(wv.Error, match="--covariate-id scan_id or --covariate-id lab_id"):
        column(table, "group")
    assert column(table, "group", key="scan_id") == GROUPS.tolist()


@pytest.mark.parametrize("code", [888, 999, -99, -9, 9999, ".", "#NULL!", "NA", ""])
@pytest.mark.parametrize("values", [AGES, IDS % 5 + 1.5, IDS % 2], ids=["ages", "scale", "binary"])
def test_a_code_for_no_answer_is_never_a_value(code, values, tmp_path):
    table = pd.DataFrame({"pid": IDS, "x": [*values[:8], code, *values[9:]]})
    with pytest.raises(wv.Error, match="--where participant!=9"):
        column(saved(tmp_path, table), "x")


def test_a_value_that_looks_like_a_code_may_be_declared_real():
    table = PEOPLE.assign(age=PEOPLE.age.replace(64, 99))
    with pytest.raises(wv.Error, match="--covariate-range age=18,99"):
        column(table, "age")
    assert column(table, "age", ranges={"age": (18, 99)})[-1] == 99


def test_numbered_sites_are_categories_if_declared_and_otherwise_asked_about():
    table = PEOPLE.assign(site=IDS % 8 + 1)
    with pytest.raises(wv.Error, match=r"C\(site\).*I\(site\)"):
        column(table, "site")
    covariates = Covariates(table.astype({"site": "category"}), dict(DATA))
    (((site,),),) = question_of({"": "site"}, covariates).terms.values()
    assert site.category
