"""What must not change a result: how a table is split, ordered, named, scaled or saved."""

import functools
import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from experiments import KINDS, random_table
from labs import following, refusal, saved
from scipy import io

import windvane as wv
from windvane.fit import read
from windvane.fit.tasks import chosen_models

NAMES = ["Zoë", "ann", "p10"]


@functools.cache
def study(kind):
    """Three people, who count their trials afresh in each block."""
    tables = [random_table(kind, seed)[0].assign(participant=n) for seed, n in enumerate(NAMES)]
    table = pd.concat(tables, ignore_index=True).astype({"forced": int, "missed": int})
    table["trial"] = table.groupby(["participant", "block"]).cumcount()
    return table, random_table(kind)[1]


def scores(data, names=NAMES):
    """Each person's log-likelihood of each trial, under a rival that sees all that was read."""
    name = "orl" if data._task.family == "gambling" else "fading-trace"
    model = chosen_models(name, data)[name]
    return np.concatenate([model.likelihood(data[n])(model._space.typical[None]) for n in names])


@functools.cache
def expected(kind):
    table, options = study(kind)
    found = scores(read(table, **options))
    assert len(np.unique(found.round(6))) > 30
    return pytest.approx(found, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_files_may_be_split_by_person_by_run_or_anywhere(kind, tmp_path):
    table, options = study(kind)
    for name, rows in table.groupby("participant"):
        saved(tmp_path / "people", rows.drop(columns="participant"), f"{name}.csv")
        saved(tmp_path / "folders" / name, rows, "task.csv")
        for block, run in rows.groupby("block"):
            saved(tmp_path / "runs", run.iloc[:, ::-1], f"{name}_run{block}.csv")
    for part, rows in table.groupby(np.random.default_rng(0).integers(4, size=len(table))):
        saved(tmp_path / "parts", rows, f"part{part}.csv")
    for folder in "people", "folders", "runs", "parts":
        assert scores(read(tmp_path / folder, **options)) == expected(kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stated", ["trial", "onset", "date", "named blocks", "named trials"])
def test_rows_that_state_their_order_may_come_in_any(kind, stated):
    table, options = study(kind)
    count = table.groupby("participant").cumcount()
    if stated == "onset":
        table = table.assign(onset=2.5 * table.trial).drop(columns="trial")
    elif stated == "date":
        moments = pd.Timestamp("2024-12-30 23:00") + pd.to_timedelta(count, "min")
        table = table.assign(timestamp=moments.astype(str)).drop(columns="trial")
    elif stated == "named blocks":
        table = table.assign(block=table.block.map({0: "game2", 1: "game9", 2: "game10"}))
    elif stated == "named trials":
        table = table.assign(trial="t" + table.trial.astype(str))
    assert scores(read(table.sample(frac=1, random_state=1), **options)) == expected(kind)


@pytest.mark.parametrize("name", ["TrialNr", "trial_index", "trials.thisN", "time"])
def test_a_column_by_another_name_that_orders_the_trials_otherwise_is_asked_about(name):
    table, options = study("cued")
    if name == "time":
        table = table.assign(trial=pd.to_datetime(table.trial, unit="s").astype(str))
    table = table.rename(columns={"trial": name})
    assert scores(read(table, **options)) == expected("cued")
    assert scores(following(table.sort_values("outcome"), **options)) == expected("cued")


def test_a_stray_choice_is_asked_about_and_gives_nobody_another_option():
    table, options = study("cued")
    slipped = table.assign(choice=table.choice.where(table.index != 269, 3), missed=0)
    assert "row 269, column 'choice'" in refusal(slipped, **options)


def test_files_with_one_id_are_not_taken_for_two_people(tmp_path):
    table, options = study("cued")
    for number, (_, rows) in enumerate(table.groupby(["participant", "block"])):
        saved(tmp_path, rows.rename(columns={"participant": "ID"}), f"log{number}.csv")
    assert scores(following(tmp_path, **options)) == expected("cued")


@pytest.mark.parametrize("kind", KINDS)
def test_people_may_be_renamed_or_read_alone(kind):
    table, options = study(kind)
    for names in ["10", "9", "8"], ["=1+1", "NA", "0.5"]:
        renamed = table.assign(
            participant=table.participant.map(dict(zip(NAMES, names, strict=True)))
        )
        assert scores(read(renamed, **options), names) == expected(kind)
    alone = [scores(read(table[table.participant == n], **options), [n]) for n in NAMES]
    assert np.concatenate(alone) == expected(kind)


@pytest.mark.parametrize("unit", [0.01, 7, 100])
def test_amounts_may_be_in_any_unit(unit):
    table, options = study("gambling")
    scaled = table.assign(gain=table.gain * unit, loss=table.loss * unit)
    assert scores(read(scaled, **options | {"unit": 100 * unit})) == expected("gambling")
    table, options = study("amounts")
    ends = {"outcome_range": (-20 * unit, 30 * unit)}
    assert scores(read(table.assign(outcome=table.outcome * unit), **options | ends)) == expected(
        "amounts"
    )
    table, options = study("cued")
    assert scores(read(table.assign(outcome=(table.outcome - 3) * unit), **options)) == expected(
        "cued"
    )


@pytest.mark.parametrize("method", ["ml", "map"])
def test_nobodys_fit_depends_on_another_person(method):
    table, options = study("amounts")
    edited = table.assign(outcome=table.outcome.where(table.participant != "Zoë", 3))
    fits = [
        wv.fit.estimate(read(each, **options), ["kalman", "rw-sticky"], method=method, starts=2)
        .table.query("participant == 'p10'")
        .reset_index(drop=True)
        for each in (table, edited, table[table.participant == "p10"])
    ]
    for other in fits[1:]:
        pd.testing.assert_frame_equal(fits[0], other)


def test_one_stray_outcome_is_asked_about_and_rescales_nobody():
    table, options = study("cued")
    for stray in 2, -1:
        slipped = table.assign(outcome=table.outcome.where(table.index != 269, stray), missed=0)
        assert "row 269, column 'outcome'" in refusal(slipped, **options)


def as_structs(table):
    return [
        {"participant": name, **{k: v.to_numpy() for k, v in rows.items() if k != "participant"}}
        for name, rows in table.groupby("participant", sort=False)
    ]


def as_cells(table):
    people = as_structs(table)
    return {name: np.fromiter((each[name] for each in people), object) for name in table}


WRITERS = {
    "excel.csv": lambda t, path: t.to_csv(path, index=False, encoding="cp1252", sep=";"),
    "unicode.txt": lambda t, path: t.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "e-prime.txt": lambda t, path: path.write_text(
        "C:\\study\\merged.emrg2\n" + t.to_csv(index=False, sep="\t"), "utf-16"
    ),
    "from-r.csv": lambda t, path: t.to_csv(path, quoting=2),
    "write-table.txt": lambda t, path: t.to_csv(path, sep="\t", quoting=2, index_label=False),
    "split.json": lambda t, path: t.to_json(path, orient="split", double_precision=15),
    "by-column.mat": lambda t, path: io.savemat(path, as_cells(t), oned_as="column"),
    "t.tsv.gz": lambda t, path: t.to_csv(path, index=False, sep="\t"),
    "t.parquet": lambda t, path: t.to_parquet(path),
    "t.dta": lambda t, path: t.to_stata(path, version=118),
    "t.sav": lambda t, path: pyreadstat.write_sav(t, path),
    "t.xlsx": lambda t, path: t.to_excel(path, index=False),
    "records.json": lambda t, path: t.to_json(path, orient="records", double_precision=15),
    "columns.json": lambda t, path: t.to_json(path, double_precision=15),
    "lists.json": lambda t, path: path.write_text(json.dumps({"data": t.to_dict("list")})),
    "t.jsonl": lambda t, path: t.to_json(path, orient="records", lines=True, double_precision=15),
    "cells.mat": lambda t, path: io.savemat(path, {"people": as_structs(t)}, oned_as="column"),
    "struct.mat": lambda t, path: io.savemat(path, {"s": {k: v.to_numpy() for k, v in t.items()}}),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", ["amounts", "levers"])
def test_every_format_gives_the_same(name, kind, tmp_path):
    table, options = study(kind)
    WRITERS[name](table, tmp_path / name)
    assert scores(read(tmp_path / name, **options)) == expected(kind)
    assert scores(read(tmp_path, **options)) == expected(kind)


def test_a_studys_folder_may_hold_other_tables(tmp_path):
    table, options = study("cued")
    saved(tmp_path, table, "trials.csv")
    saved(tmp_path, pd.DataFrame({"participant": NAMES, "age": 30}), "participants.csv")
    saved(tmp_path, "item,score\n1,4\n", "questionnaire.csv")
    data = read(tmp_path, **options)
    assert scores(data) == expected("cued")
    assert "participants.csv, questionnaire.csv" in repr(data)


def test_all_that_is_open_is_asked_at_once_and_the_advice_settles_it():
    table, _ = study("amounts")
    table = table.assign(block=table.block.map({0: "pre", 1: "mid", 2: "post"}))
    table = table.rename(columns={"participant": "worker"})
    message = refusal(table, "bandit")
    for asked in "participant=worker", "--codes block=pre,", "--restart block", "--outcome-range":
        assert asked in message
    assert scores(following(table, task="bandit")) == expected("amounts")


def test_sessions_follow_their_dates_or_ask():
    table, options = study("reversal")
    table = table.rename(columns={"block": "session"}).sample(frac=1, random_state=0)
    options = options | {"restart": "session"}
    for days in (
        ["30/12/2024", "02/01/2025", "11/01/2025"],
        ["Dec 9 2024", "Dec 10 2024", "Jan 1 2025"],
    ):
        dated = table.assign(session=np.array(days)[table.session])
        assert scores(read(dated, **options)) == expected("reversal")
    unclear = table.assign(
        session=np.array(["01/03/2024", "02/02/2024", "03/01/2024"])[table.session]
    )
    assert "order of the sessions is not evident" in refusal(unclear, **options)


@pytest.mark.parametrize("kind", ["cued", "two-step", "amounts"])
def test_a_trial_may_lie_on_several_rows(kind):
    table, options = study(kind)
    late = [name for name in ("outcome", "reward", "choice2") if name in table]
    keys = ["participant", "block", "trial"]
    rows = [
        table.drop(columns=late).assign(event="response"),
        table[keys + late].assign(event="end"),
    ]
    long = pd.concat(rows).sort_index(kind="stable")
    assert scores(following(long, **options)) == expected(kind)
    assert "--join" in refusal(long.drop(columns="event"), **options)


def test_a_bandit_may_count_five_options_from_zero():
    table = pd.DataFrame({"choice": np.arange(60) * 3 % 5, "outcome": np.arange(60) % 7 < 3})
    assert read(table, "bandit").world.options == ("0", "1", "2", "3", "4")


@pytest.mark.parametrize("spelt", ["1,278.5", "1.278,5", "1\xa0278,5", "1'278.5", "\uff11278.5"])
def test_thousands_may_be_set_apart_where_that_is_not_in_doubt(spelt, tmp_path):
    table = pd.DataFrame({"choice": [0, 1, 0], "outcome": [spelt, "0", "50"]})
    data = read(saved(tmp_path, table), "bandit", outcome_range=(0, 2000))
    assert data.table().outcome.tolist() == [1278.5, 0, 50]
    doubtful = saved(tmp_path, table.assign(outcome=[spelt, "1,250", "50"]))
    assert "may be thousands" in refusal(doubtful, "bandit", outcome_range=(0, 2000))
