"""What each released format stored still opens, whole. The samples are never rewritten."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stored_agents
from studies import windvane

import windvane as wv
from windvane import _results
from windvane.fit.tasks import task_file
from windvane.saving import schema
from windvane.study import reading

STORED = Path(__file__).with_name("stored")


def carry_on(agent):
    """Its plans and its own choices over some trials, from the middle of one."""
    seen = []
    for trial in range(6):
        agent.observe(["reward" if trial % 3 else "loss"])
        agent.end_trial(success=bool(trial % 3))
        agent.observe(["none"])
        seen += [*agent.plan().probabilities, *agent.act()]
    return [*seen, *np.concatenate([np.ravel(counts) for counts in agent.counts.values()])]


@pytest.mark.parametrize("path", sorted(STORED.glob("agents-*/*.npz")), ids=lambda path: path.stem)
def test_a_saved_agent_carries_on_as_it_did_when_it_was_saved(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    assert carry_on(wv.Agent.load(path)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("agents-*/larger/*.npz")), ids=lambda p: f"{p.parts[-3]}-{p.stem}"
)
def test_every_planner_scheme_and_rule_carries_on_from_any_point_of_a_trial(path, tmp_path):
    newer = (stored_agents.cases_since_2() | stored_agents.cases_since_3()).get(path.stem)
    *_, memory, pause = ({}, newer[1]) if newer else stored_agents.cases()[path.stem]
    custom = {tables: rule for tables, rule in memory.items() if rule is stored_agents.running_mean}
    custom |= {"D": stored_agents.running_mean} if path.stem == "habits-and-reference" else {}
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    wv.Agent.load(path, memory=custom).save(tmp_path / "again.npz")
    for each in path, tmp_path / "again.npz":
        shown = stored_agents.carry_on(wv.Agent.load(each, memory=custom), pause, bool(newer))
        assert shown == pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_each_version_of_each_format_has_a_sample():
    for name, module in (
        ("agents", schema),
        ("results", _results),
        ("study", reading),
        ("task", task_file),
    ):
        samples = {path.stem for path in STORED.glob(f"{name}-*")}
        assert samples == {f"{name}-{version + 1}" for version in range(module.VERSION)}


def test_a_study_file_gives_the_results_that_were_stored_for_it(tmp_path):
    summary = wv.study.run(STORED / "study-1.toml", tmp_path)
    stored = pd.read_csv(STORED / "results-1/study/summary.csv")
    assert summary.success.tolist() == pytest.approx(stored.success.tolist())


@pytest.mark.parametrize(
    ("kind", "shown"),
    [("study", "A stored study"), ("fit", "rw-sticky"), ("recovery", "stickiness")],
)
def test_stored_results_are_drawn_again(kind, shown, tmp_path):
    folder = shutil.copytree(STORED / "results-1" / kind, tmp_path / kind)
    assert windvane("report", folder).exit_code == 0
    assert shown in (folder / "report.html").read_text(encoding="utf-8")
