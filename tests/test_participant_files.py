import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import windvane as wv
from benchmarks import people_data
from windvane.fit import read
from windvane.fit.tasks import chosen_models

DATA = Path(__file__).parents[2] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="real people's data are kept outside")
CLEAN = "participant,trial,choice,outcome\nann,1,0,1\nann,2,,\nann,3,1,0\nbo,1,1,1\nbo,2,0,0\n"


def loaded(folder, text, task="reversal", name="data.csv", **options):
    (folder / name).write_bytes(text.encode())
    return read(folder / name, task, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), {}),
        ("\ufeff" + CLEAN, {}),
        (CLEAN.replace(",", ";").replace(";0", ";0,0").replace(";1", ";1,00"), {}),
        (CLEAN.replace("participant,trial,choice", "Subject, TRIAL ,Choice"), {}),
        ("Study 4, wave 2\n\n" + CLEAN.replace("\nbo", "\n,,,\n\nbo"), {}),
        (CLEAN.replace("2,,", "2,NaN,nan"), {}),
        (CLEAN.replace("2,,", "2,,0"), {}),
        (CLEAN.replace("2,,", "2,99,0"), {"missing": 99}),
        (CLEAN.replace(",0\n", ",-1\n"), {"codes": {"outcome": [-1, 1]}}),
        (CLEAN.replace("choice", "key"), {"columns": {"choice": "KEY"}}),
        (CLEAN.replace("ann,1,0,1\n", "") + "ann,1,0,1\n", {}),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text, options):
    clean = loaded(tmp_path, CLEAN).table()
    assert clean.outcome.tolist() == [1, pd.NA, 0, 1, 0]
    assert loaded(tmp_path, text, **options).table().equals(clean)


def test_a_workbook_or_a_file_per_person_reads_as_one_long_table(tmp_path):
    clean = loaded(tmp_path, CLEAN).table()
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["pilot"]}).to_excel(book, sheet_name="about")
        clean.to_excel(book, sheet_name="choices", index=False, startrow=2)
    (tmp_path / "each").mkdir()
    for name, part in clean.groupby("participant"):
        part.drop(columns="participant").to_csv(
            tmp_path / f"each/{name}.tsv", index=False, sep="\t"
        )
    assert read(tmp_path / "book.xlsx", "reversal").table().equals(clean)
    assert read(tmp_path / "each", "reversal").table().equals(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("3,1,0", "3,1,-1"), r"data.csv, row 4, column 'outcome': '-1' is not among"),
        (CLEAN.replace("3,1,0", "3,2,0"), r"row 4, column 'choice'.*--task bandit"),
        (CLEAN.replace("ann,3", "ann,1"), "trial 1 comes twice"),
        (CLEAN.replace("bo,2", ",2"), "row 6, column 'participant' is blank"),
        (CLEAN.replace("choice", "key"), "no column 'choice'.*--column choice=NAME"),
        (CLEAN.replace("3,1,0", "3,1,0,0"), "more cells"),
        ("", "is empty"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(wv.Error, match=message):
        loaded(tmp_path, text)


def test_a_slow_two_step_trial_is_missed_and_not_lost(tmp_path):
    text = "choice1,state,choice2,reward,slow\n0,0,1,1,0\n1,1,-1,0,1\n1,0,0,0,0\n"
    data = loaded(tmp_path, text, "two-step", missing=-1)
    assert data["data"].actions.tolist() == [[0, 1], [-1, -1], [1, 0]]
    assert "Missed, and so not scored: 1" in repr(data)


@pytest.mark.parametrize("task", ["reversal", "two-step"])
def test_a_mangled_file_gives_only_our_own_errors(tmp_path, task):
    text = wv.fit.simulate(task, participants=2, trials=4).table().to_csv(index=False)
    rng, pieces, refused = random.Random(0), [*',;\t\n"-.0123 \0é', "nan", "1e999", "\r"], 0
    for _ in range(100):
        mangled = list(text)
        for _ in range(rng.randint(1, 4)):
            mangled[rng.randrange(len(mangled))] = rng.choice([*pieces, ""])
        try:
            repr(loaded(tmp_path, "".join(mangled), task))
        except wv.Error:
            refused += 1
    assert 30 < refused < 100


SETS = {
    "magic_carpet": "Magic carpet",
    "spaceship": "Spaceship",
    "reiter": "Reversal, Reiter",
    "pilot": "Reversal, pilot",
    "main": "Reversal, hints",
}
ORDERS = {
    "hybrid": "alpha_1 alpha_2 eligibility beta_1 beta_2 weight perseveration forgetting",
    "rw": "beta stickiness alpha hint_bias hint_trust",
    "dual": "beta stickiness alpha_win alpha_loss coupling hint_bias hint_trust",
    "hmm": "beta stickiness hazard reliability hint_bias hint_trust",
}


@needs_data
@pytest.mark.parametrize("name", SETS)
def test_the_baselines_have_their_listed_likelihoods_at_their_listed_parameters(name):
    data, listed = (
        people_data.SETS[SETS[name]].read(DATA),
        pd.read_csv(DATA / "baseline_fits.csv", dtype={"participant": str}),
    )
    listed = listed[listed.data.str.contains(name)]
    assert len(listed) >= 2 * (len(data) - 2)
    for label, rows in listed.groupby("model"):
        (model,) = chosen_models(label, data.world).values()
        order = next(names for start, names in ORDERS.items() if label.startswith(start)).split()
        for row in rows.itertuples():
            trials = data.get(row.participant) or data[f"{row.participant}_game"]
            x = dict(zip(order, map(float, row.parameters.split()), strict=False))
            scores = model.likelihood(trials)(np.array([[x[each] for each in model.parameters]]))
            assert (trials.choices, -scores.sum()) == pytest.approx(
                (row.n_choices, row.nll), abs=0.01
            )


@needs_data
@pytest.mark.parametrize(
    ("name", "model", "bic"),
    [
        ("Magic carpet", "active-inference", 9_570),
        ("Magic carpet", "fading-trace", 9_510),
        ("Spaceship", "fading-trace", 9_883),
        ("Two arms", "kalman-probit", 6_168),
    ],
)
def test_models_reach_the_fits_that_other_programs_found(name, model, bic):
    data = people_data.SETS[name].read(DATA)
    fits = wv.fit.estimate(data, model, method="ml", starts=8, holdout=0)
    assert fits.comparison.bic[0] == pytest.approx(bic, abs=15)
