"""Columns that are made from others."""

import numpy as np
import pandas as pd
import pytest
from labs import following, refusal

from windvane.fit import read

NAN = np.nan
TABLE = pd.DataFrame({
    "participant": [*"aaab"], "trial": [1, 2, 3, 1], "key": ["f", "j", None, "f"],
    "choice": [0, 1, 1, 0], "x": [1, NAN, 3, -9], "y": [0, 0, 1, 1], "xy": 7,
})  # fmt: skip


def derived(text, name="new", table=TABLE, **options):
    data = read(table, "table", derive={name: text}, **options)
    return np.concatenate([data[person].columns[name] for person in "ab"]).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-y", [0, 0, -1, -1]),
        ("x - y", [1, NAN, 2, -10]),
        ("x > 2", [0, NAN, 1, 0]),
        ("key == 'F'", [1, 0, NAN, 1]),
        ("y and x > 0", [0, 0, 1, 0]),
        ("y or x > 0", [1, NAN, 1, 1]),
        ("isnan(x) or x > 2", [0, 1, 1, 0]),
        ("x if y else 5", [5, 5, 3, -9]),
        ("5 if x else y", [5, NAN, 5, 5]),
        ("previous(choice)", [NAN, 0, 1, NAN]),
    ],
)
def test_a_blank_stays_blank_unless_it_does_not_matter(text, expected):
    for table in TABLE, TABLE[::-1]:
        assert derived(text, table=table) == pytest.approx(expected, nan_ok=True)


def test_a_missed_key_press_does_not_become_a_choice():
    data = read(TABLE, "table", derive={"choice": "key == 'j'"})
    assert data["a"].actions[:, 0].tolist() == [0, 1, -1]


def test_a_code_for_no_value_is_not_calculated_with():
    assert derived("2 * x", missing={"x": -9}) == pytest.approx([2, NAN, 6, NAN], nan_ok=True)


def test_a_derived_column_takes_codes():
    assert derived("1 + y", codes={"new": [2, 1]}) == [1, 1, 0, 0]


def test_trials_are_scored_by_a_test_or_by_a_mark_that_the_others_lack():
    data = read(TABLE, "table", derive={"scored": "y != previous(y)"})
    assert data["a"].scored[:, 0].tolist() == [True, False, True]
    marked = following(TABLE.assign(scored=[None, None, 1, 1]), task="table")
    assert marked["a"].scored[:, 0].tolist() == [False, False, True]


def test_no_code_is_run():
    assert "not plain arithmetic" in refusal(TABLE, "table", derive={"z": "__import__('os')"})


def test_a_forgone_outcome_has_the_outcomes_codes():
    table = pd.DataFrame({"choice": [0, 1], "outcome": ["win", "loss"], "forgone": ["loss", "win"]})
    (trials,) = read(table, "bandit", codes={"outcome": ["loss", "win"]}).values()
    assert trials.columns["forgone"].tolist() == [0, 1]
