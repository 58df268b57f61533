"""What a study leaves behind, and that no work is lost or mixed up."""

import errno
import json
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from studies import GRID, windvane, written

import windvane as wv
from windvane import _running
from windvane._results import locked
from windvane.study import running
from windvane.study.statistics import mean_interval

LONG = GRID.replace("trials = 12", "trials = 1200").replace("episodes = 4", "episodes = 32")


def tables(folder):
    details = {path.name: pd.read_parquet(path) for path in folder.rglob("*.parquet")}
    return details | {"csv": pd.read_csv(folder / "summary.csv")}


def assert_same_tables(first, second):
    first, second = tables(first), tables(second)
    assert first.keys() == second.keys()
    for name, table in first.items():
        pd.testing.assert_frame_equal(table, second[name], check_exact=True)


def chunks(folder):
    return len(list(folder.glob("chunks/*/*.parquet")))


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    wv.study.run(written(folder, LONG), folder / "out")
    return folder / "study.toml", folder / "out"


def test_the_summary_follows_from_the_trials(undisturbed):
    summary, trials = (tables(undisturbed[1])[name] for name in ("csv", "trials.parquet"))
    standard = trials[trials.memory == "standard"]
    rolling, row = trials[trials["memory.B.size"].fillna(0) == 8], summary.iloc[2]
    assert row.arrivals_per_1024 == pytest.approx(1024 * rolling.arrived.mean())
    assert row.difference == pytest.approx(rolling.arrived.mean() - standard.arrived.mean())
    error = rolling.groupby("episode").arrived.mean().sem()
    assert row.high - row.low == pytest.approx(2 * 2.04 * error, rel=0.1)
    steps = [each.steps_to_goal.dropna() for each in (rolling, standard)]
    assert [row.steps_q1, row.steps_median, row.steps_q3] == [
        *np.percentile(steps[0], [25, 50, 75])
    ]
    assert row.steps_p == pytest.approx(mannwhitneyu(*steps).pvalue)


@pytest.mark.parametrize("trials", [1, 4, 16, 64])  # few values; skewed; two modes; near normal
@pytest.mark.parametrize("world", [wv.worlds.TMaze(), wv.worlds.Reversal()], ids=["maze", "two"])
def test_intervals_cover_from_four_episodes_up(world, trials):
    run = wv.simulate(wv.Agent(world.model()), world, trials, 3000).trials
    means = run.groupby("episode")[world._interface.headline].mean().to_numpy(float)
    for episodes in 4, 5, 8, 16:
        samples = np.random.default_rng(0).choice(means, (3000, episodes))
        _, low, high = np.array([mean_interval(sample, 1 / trials) for sample in samples]).T
        assert np.mean((low <= means.mean()) & (means.mean() <= high)) >= 0.92


def test_the_settings_and_versions_lie_beside_the_results(undisturbed):
    about = json.loads((undisturbed[1] / "run.json").read_text())
    settings = about["settings"]
    assert (about["version"], settings["seed"], settings["trials"]) == (1, 0, 1200)
    assert about["software"]["windvane"] == wv.__version__


@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals")
def test_a_run_stopped_five_times_gives_the_same_tables(undisturbed, tmp_path):
    study, expected = undisturbed
    command = [sys.executable, "-m", "windvane", "run", study, "--out", tmp_path, "--threads", "1"]
    rng = random.Random(0)
    for stop in signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL:
        enough = chunks(tmp_path) + rng.randint(1, 5)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_for(lambda: chunks(tmp_path) >= enough or process.poll() is not None)  # noqa: B023
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
    assert not (tmp_path / "report.html").exists()
    assert "has not finished" in windvane("report", tmp_path).stderr
    assert windvane("run", study, "--out", tmp_path).exit_code == 0
    assert_same_tables(tmp_path, expected)


def test_a_full_disk_loses_nothing(undisturbed, tmp_path, monkeypatch):
    study, expected = undisturbed
    write, simulate, simulated = running.pq.write_table, running._simulate, []

    def write_until_full(table, path, **options):
        if chunks(tmp_path) == 10:
            path.write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(running.pq, "write_table", write_until_full)
        result = windvane("run", study, "--out", tmp_path)
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
    monkeypatch.setattr(running, "_simulate", lambda job: simulated.append(job) or simulate(job))
    wv.study.run(study, tmp_path)
    assert len(simulated) == running.LEAST_CHUNKS - 10
    assert_same_tables(tmp_path, expected)


def test_another_windvane_and_a_lost_cluster_each_get_a_message(undisturbed, tmp_path, monkeypatch):
    from distributed import LocalCluster

    study, expected = undisturbed
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        with cluster.get_client() as client, monkeypatch.context() as patch:
            patch.setattr(wv, "__version__", "0.0.1")
            _running._release.cache_clear()
            with pytest.raises(wv.Error, match="but this is windvane 0.0.1"):
                wv.study.run(study, tmp_path / "other", client=client)
        _running._release.cache_clear()
        command = [sys.executable, "-m", "windvane", "run", study, "--out", tmp_path / "out"]
        command += ["--scheduler", cluster.scheduler_address]
        run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: chunks(tmp_path / "out") >= 2 or run.poll() is not None)
    said = run.communicate()[1]
    assert "repeat the command to resume" in said
    assert "Traceback" not in said
    wv.study.run(study, tmp_path / "out")
    assert_same_tables(tmp_path / "out", expected)


def test_a_cluster_that_is_lost_while_a_result_is_fetched_gets_the_same_message():
    from distributed import Client

    async def lost(*_, **__):
        raise OSError("Timed out trying to connect")

    with Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        workers = _running.Workers(client=client)
        with pytest.raises(ValueError, match="invalid literal"):
            list(workers.map(int, ["a job's own failure"], ""))
        client._gather_remote = lost
        with pytest.raises(wv.Error, match="repeat the command to resume"):
            list(workers.map(abs, [1], ""))


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(undisturbed, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import LocalCluster

    study, expected = undisturbed
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, ThreadPoolExecutor(1) as pool:
        scheduler = cluster.scheduler_address
        run = pool.submit(windvane, "run", study, "--out", tmp_path, "--scheduler", scheduler)
        wait_for(lambda: chunks(tmp_path) >= 4 or run.done())
        cluster.workers[0].process.process._process.kill()
        assert not run.done()
        assert run.result().exit_code == 0
        assert_same_tables(tmp_path, expected)
        data = wv.fit.simulate("reversal", participants=3, trials=40)
        options = {"models": ["no-habits", "rw-sticky"], "starts": 2}
        with cluster.get_client() as client:
            fits = wv.fit.estimate(data, **options, client=client).table
        recover = ["--task", "reversal", "--model", "rw-sticky", "--participants", 3]
        recover += ["--out", tmp_path / "recovery", "--scheduler", scheduler]
        assert windvane("recover", *recover).exit_code == 0
    assert fits.equals(wv.fit.estimate(data, **options).table)


def test_other_results_are_never_mixed_in_or_overwritten_unasked(tmp_path):
    out = tmp_path / "out"
    first = wv.study.run(written(tmp_path), out)
    (out / "notes.txt").write_text("mine")
    assert wv.study.run(written(tmp_path, "# a comment\n" + GRID), out).equals(first)
    changed = written(tmp_path, "seed = 1\n" + GRID)
    with pytest.raises(wv.Error, match="other settings"):
        wv.study.run(changed, out)
    assert not wv.study.run(changed, out, overwrite=True).equals(first)
    assert (out / "notes.txt").read_text() == "mine"
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(wv.Error, match=r"holds summary\.csv"):
        wv.study.run(changed, tmp_path)


def test_two_runs_cannot_write_one_folder(tmp_path):
    with locked(tmp_path), pytest.raises(wv.Error, match="Another run"):
        wv.study.run(written(tmp_path), tmp_path)
