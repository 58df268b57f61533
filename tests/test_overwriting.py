"""Replacing results loses neither the old ones nor the work towards the new."""

import contextlib
import itertools
from pathlib import Path

import pytest

import windvane as wv
from windvane._results import CHUNKS, Results, claim


def run(folder, seed, *, stop=None):
    """Returns whether it had to do the work."""
    with claim(folder, "study", {"seed": seed}, overwrite=True, files=["a.csv"]) as results:
        chunk = results.path / CHUNKS / "0"
        works = not results.finished and not chunk.exists()
        if works:
            chunk.parent.mkdir(exist_ok=True)
            chunk.write_text(str(seed))
        if not results.finished:
            results.output_path("a.csv").write_text(chunk.read_text())
            results.save_note("note", seed)
        if stop == "working":
            raise KeyboardInterrupt
        results.finish()
        if stop == "reporting":
            raise KeyboardInterrupt
    return works


def held(folder):
    results = Results(folder)
    assert results.finished
    return {results.settings["seed"], results.note("note"), int((folder / "a.csv").read_text())}


@pytest.mark.parametrize("stop", ["working", "reporting"])
@pytest.mark.parametrize("earlier", [None, 1, 2])
def test_a_stopped_run_resumes_and_the_old_results_stay_meanwhile(tmp_path, earlier, stop):
    if earlier:
        run(tmp_path, earlier)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, 2, stop=stop)
    if earlier and stop == "working":
        assert held(tmp_path) == {earlier}
    assert not run(tmp_path, 2)
    assert held(tmp_path) == {2}
    assert run(tmp_path, 2)
    assert {p.name for p in tmp_path.iterdir()} - {".windvane.lock"} == {
        "a.csv",
        "details",
        "run.json",
    }


def test_another_runs_chunks_are_never_used(tmp_path):
    for seed in 1, 2, 3:
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, seed, stop="working")
    assert run(tmp_path, 1)
    assert held(tmp_path) == {1}


def test_a_file_that_is_open_elsewhere_costs_nothing(tmp_path, monkeypatch):
    run(tmp_path, 1)
    replace = Path.replace

    def locked(path, target):
        if tmp_path / "a.csv" in (path, target):
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        with pytest.raises(wv.Error, match="Close any program"):
            run(tmp_path, 2)
    assert held(tmp_path) == {1}
    assert not run(tmp_path, 2)
    assert held(tmp_path) == {2}


def test_a_stop_at_any_moment_mixes_nothing(tmp_path, monkeypatch):
    replace = Path.replace
    for last in range(14):
        run(folder := tmp_path / str(last), 1)
        calls = itertools.count()

        def stopping(path, target, calls=calls, last=last):
            if next(calls) == last:
                raise KeyboardInterrupt
            return replace(path, target)

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", stopping)
            run(folder, 2)
        assert not Results(folder).finished or len(held(folder)) == 1
        run(folder, 2)
        assert held(folder) == {2}
