"""Slips that would otherwise give a wrong number in silence, or a message that misleads."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import io
from studies import GRID, windvane, written

import windvane as wv
from windvane.study.reading import read_study


def task(actions=("go", "wait"), feedback=("loss", "win")):
    return wv.Model.from_labels(
        states={"choice": ["go", "wait"]},
        outcomes={"feedback": feedback},
        actions={"choice": actions},
        A={"feedback": lambda choice: "win" if choice == "go" else "loss"},
        B={"choice": "action"},
        C={"feedback": {"win": 3}},
    )


@pytest.mark.parametrize("change", [{"actions": ("wait", "go")}, {"feedback": ("win", "loss")}])
def test_the_same_labels_in_another_order_are_refused(change):
    with pytest.raises(wv.Error, match="matched by position"):
        wv.simulate(wv.Agent(task(**change)), wv.worlds.ArrayWorld(task()), 1)
    with pytest.raises(wv.Error, match="Regime 1 lists"):
        wv.worlds.ArrayWorld([task(), task(**change)], period=4)


@pytest.mark.filterwarnings("ignore:The model ruled out")
def test_a_grids_model_still_serves_when_start_and_goal_swap():
    model = wv.worlds.WindyGrid("S.G").model().replace(D=None)
    run = wv.simulate(wv.Agent(model), wv.worlds.WindyGrid("G.S"), 2)
    assert len(run.trials) == 2


def test_labels_in_a_set_are_refused_as_it_has_no_order():
    with pytest.raises(wv.Error, match="a list, in order"):
        task(feedback={"loss", "win"})


def test_outcomes_and_actions_can_be_given_by_name():
    agent = wv.Agent(task())
    agent.observe({"feedback": "loss"})
    assert agent.beliefs[0].tolist() == [0, 1]
    assert agent.act({"choice": "wait"}) == [1]


@pytest.mark.parametrize("weight", ["novelty", "habit_weight"])
def test_a_weight_on_what_the_agent_lacks_gets_a_warning(weight):
    with pytest.warns(wv.ModelWarning, match=f"{weight} has no effect"):
        wv.Agent(task(), **{weight: 3})


def test_actions_without_transitions_get_a_warning():
    with pytest.warns(wv.ModelWarning, match="do nothing"):
        wv.Model.from_labels({"s": ["a"]}, {"o": ["a"]}, {"o": "s"}, actions={"s": ["x", "y"]})


def without_return(counts, experience):
    counts = 0.5 * counts + experience


def maker(keep=0.5):
    return wv.memory.Decay(keep)


def misspelt(counts, experience):
    return count + experience  # noqa: F821


def summed(counts, experience):
    return (counts + experience).sum()


def past_the_end(counts):
    counts[70] = 1.0


@pytest.mark.filterwarnings("ignore:summed runs uncompiled")
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (without_return, "Add a return"),
        (maker, r"call it: maker\(\)"),
        (misspelt, "Did you mean 'counts'"),
        (summed, "must return an array"),
        (past_the_end, "out of bounds"),
    ],
)
def test_a_faulty_rule_is_told_its_fault(rule, message):
    model = task().learning("A")
    with pytest.raises(wv.Error, match=message):
        wv.simulate(wv.Agent(model, memory={"A": rule}), wv.worlds.ArrayWorld(task()), 1)


FACTORY = """\
import windvane as wv
from constants import STRENGTH

def world(**options):
    return wv.worlds.WindyGrid(strength=STRENGTH, **options)
"""
STUDY = 'trials = 2\nworld = { factory = "task.py:world", period = 4 }\n'


def test_a_factory_imports_its_neighbours_and_a_change_in_one_changes_the_study(tmp_path):
    written(tmp_path, FACTORY, "task.py")
    settings = []
    for strength in 0.5, 0.7:
        written(tmp_path, f"STRENGTH = {strength}", "constants.py")
        study = read_study(written(tmp_path, STUDY))
        assert study.simulations[0].phases[0].world == wv.worlds.WindyGrid(
            strength=strength, period=4
        )
        settings.append(study.settings)
    assert settings[0] != settings[1]
    assert "constants" not in sys.modules


def test_a_fault_in_a_factory_shows_only_the_users_lines(tmp_path):
    written(tmp_path, FACTORY, "task.py")
    written(tmp_path, "STRENGTH = 1 / 0", "constants.py")
    result = windvane("check", written(tmp_path, STUDY), "--run-code")
    assert result.exit_code == 2
    assert 'constants.py", line 1' in result.output
    assert "runpy" not in result.output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace("memory.B.size = [2, 8]", 'memory.B = ["decay"]'), "replaces it"),
        (GRID + '[[exclude]]\nmemory = "standard"\n', r"values of \[baseline\]"),
    ],
)
def test_a_study_whose_labels_or_baseline_would_be_lost_is_refused(text, message, tmp_path):
    with pytest.raises(wv.Error, match=message):
        read_study(written(tmp_path, text))


def test_a_learned_tables_name_needs_no_quotes(tmp_path):
    text = 'trials = 1\n[world]\nkind = "windy-grid"\n[model.learn]\nD.cell = 3\n'
    agent = read_study(written(tmp_path, text)).simulations[0].agent
    assert agent.counts["D"][0].sum() == pytest.approx(3)


def test_finished_results_that_lost_a_file_say_so(tmp_path):
    from windvane._results import claim

    with claim(tmp_path, "study", {}, files=["summary.csv"]) as results:
        results.finish()
    again = claim(tmp_path, "study", {}, files=["summary.csv"])
    with pytest.raises(wv.Error, match="has lost summary.csv"), again:
        pass


PEOPLE = pd.DataFrame({"who": [*"aabb"], "choice": [0, 1, 1, 0], "outcome": [1, 1, 0, 1]})


def test_people_are_never_merged_in_silence():
    indexed = PEOPLE.rename(columns={"who": "participant"}).set_index("participant")
    assert list(wv.fit.read(indexed, "reversal")) == ["a", "b"]
    table = PEOPLE.rename(columns={"who": "ID"})
    with pytest.raises(wv.Error, match="participant=ID"):
        wv.fit.read(table, "reversal")
    assert len(wv.fit.read(table, "reversal", columns={"participant": ""})) == 1
    assert len(wv.fit.read(table.assign(ID=range(4)), "reversal")) == 1


def test_columns_may_be_set_apart_by_spaces(tmp_path):
    table = PEOPLE.rename(columns={"who": "sub"})
    spaced = written(tmp_path, table.to_string(index=False), "data.dat")
    assert wv.fit.read(spaced, "reversal").table().equals(wv.fit.read(table, "reversal").table())


def test_a_link_may_be_written_for_plain_numbers():
    def leaning(trial, lean):
        trial.choose([0.0, lean])

    links = {"lean": lambda f: max(0.0, 1 - f)}
    model = wv.fit.Rival(leaning, {"f": wv.fit.Parameter(0, 3)}, links=links)
    (trials,) = wv.fit.read(PEOPLE[["choice", "outcome"]], "reversal").values()
    chances = np.exp(model.likelihood(trials)([[0.25], [2.0]])[:, 1, 0])
    assert chances == pytest.approx([1 / (1 + np.exp(-0.75)), 0.5])


def test_a_cell_of_structs_with_dots_in_its_names_is_read(tmp_path):
    struct = {"A": np.eye(2), "B": np.eye(2), "T": 2, "Aname": "intero. signal"}
    io.savemat(tmp_path / "model.mat", {"MDP": [struct, struct]})
    mdp = wv.spm.read(tmp_path / "model.mat")
    assert (len(mdp), mdp.model.modalities[0].name) == (2, "intero signal")
