"""The tutorial's solvers: which one a struct gets, and their learning in the compiled step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from spm_cases import STRUCTS, notices, save_v7, solution, structs_in

import windvane as wv
from windvane.fit.tasks import chosen_models

FLAT = ["floor_d_e", "floor_a_b", "decay_2021", "learned_preferences"]


def without(name, *fields, **changes):
    return [{k: v for k, v in s.items() if k not in fields} | changes for s in structs_in(name)]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("f1_omega_zero", [1.434501, 1.877574, 2.327269]),
        ("f2_omega", [1.434501, 1.703774, 1.869702]),
    ],
)
def test_a_floor_shows_the_solver_of_2024(name, counts):
    with notices() as said:
        solved = wv.spm.read(STRUCTS / f"faults/{name}.mat").solve()
    assert_allclose([trial["d"][0][0] for trial in solved], counts, atol=1e-6)
    assert "has d_0, so this uses the solver tutorial-2024" in said[0]
    assert "omega reversed its meaning in 2024" in said[1]


@pytest.mark.parametrize(
    ("dropped", "asked", "solver", "told"),
    [
        (["d_0"], None, "tutorial-2021", "has omega and no floors"),
        (["omega"], None, "tutorial-2024", "forgets everything"),
        (["d_0", "omega"], None, "spm12", "would apply eta to d. Choose with --solver"),
        (["d_0", "omega", "eta"], None, "spm12", None),
        (["d_0", "omega"], "spm12", "spm12", None),
        ([], "SPM12", "spm12", "does not read the fields d_0, omega"),
        ([], "tutorial-2021", "tutorial-2021", "does not read the fields d_0,"),
    ],
)
def test_the_user_is_told_which_solver_and_why(dropped, asked, solver, told):
    with notices() as said:
        assert wv.spm.MDP(without("faults/f2_omega", *dropped), solver=asked).solver == solver
    assert told in " ".join(said) if told else not said


@pytest.mark.parametrize(
    ("structs", "solver", "message"),
    [
        (without("faults/f2_omega", "d_0"), "tutorial-2024", "Add the field d_0"),
        (without("faults/f2_omega", omega=1.5), None, "omega must be"),
        (without("learned_preferences"), "spm12", "learned preferences"),
        (without("floor_d_e"), "tutorial", "Did you mean 'tutorial-202"),
    ],
)
def test_a_solver_that_does_not_fit_is_refused(structs, solver, message):
    with pytest.raises(wv.Error, match=message):
        wv.spm.MDP(structs, solver=solver)


@pytest.mark.parametrize("name", FLAT)
def test_a_compiled_replay_scores_choices_as_the_tutorial_does(name):
    case = solution(name)
    with notices():
        agent = wv.spm.MDP(without(name, omega=0.9, eta=0.1)).agent()
        outcomes, actions = (
            [np.transpose(t[key]) for t in case["trials"]] for key in ("outcomes", "actions")
        )
        true = {"omega": case["model"]["omega"], "eta": case["model"]["eta"]}
        ours = wv.fit.replay(agent, wv.fit.Choices(outcomes, actions), true).log_probabilities
    wanted = [
        [np.array(trial["P"])[*action, move] for move, action in enumerate(taken)]
        for trial, taken in zip(case["trials"], actions, strict=True)
    ]
    assert_allclose(np.exp(ours), wanted, atol=1e-8)


TASK = """
model = { file = "lab.mat", solver = "%s" }
parameters = { omega = [0, 1], eta = [0, 1] }
steps = [
    { outcomes = { modality0 = "a0", modality1 = "b0" }, actions = "first" },
    { outcomes = { modality0 = "a1", modality1 = "b1" }, actions = "second" },
    { outcomes = { modality0 = "a2", modality1 = "b2" } },
]
"""


def lab_data(folder, structs, solver, task=TASK):
    save_v7(folder / "lab.mat", MDP=tuple(structs))
    (folder / "lab.toml").write_text(task % solver)
    rows = [[*np.ravel(t["outcomes"]), *t["actions"][1]] for t in solution("floor_d_e")["trials"]]
    table = pd.DataFrame(rows, columns=["a0", "a1", "a2", "b0", "b1", "b2", "first", "second"])
    with notices():
        return wv.fit.read(table, folder / "lab.toml")


def test_a_task_file_frees_omega_and_eta(tmp_path):
    data = lab_data(tmp_path, without("floor_d_e", omega=0.9, eta=0.1), "tutorial-2024")
    wanted = [
        trial["P"][0][action][move]
        for trial in solution("floor_d_e")["trials"]
        for move, action in enumerate(trial["actions"][1])
    ]
    (model,) = chosen_models("active-inference", data).values()
    ours = model.likelihood(*data.values())([[0.2, 0.6]])
    assert ours.sum() == pytest.approx(np.log(wanted).sum(), abs=1e-6)


def test_a_task_file_takes_spms_names(tmp_path):
    task = TASK.replace(
        "omega = [0, 1], eta = [0, 1]", "alpha = [0, 9], beta = [1, 4], tau = [1, 9]"
    )
    data = lab_data(tmp_path, structs_in("floor_d_e"), "tutorial-2024", task)
    with notices():
        solved = wv.spm.MDP(without("floor_d_e", alpha=2, beta=3, tau=5)).solve()
    wanted = [t["P"][0, u, move] for t in solved for move, u in enumerate(t["actions"][1])]
    (model,) = chosen_models("active-inference", data).values()
    assert model.likelihood(*data.values())([[2, 3, 5]]).sum() == pytest.approx(
        np.log(wanted).sum()
    )


def test_a_table_that_may_not_be_what_spm_saw_is_questioned(tmp_path):
    save_v7(tmp_path / "lab.mat", MDP=structs_in("floor_d_e"))
    (tmp_path / "lab.toml").write_text(TASK.replace(', modality1 = "b2"', "") % "tutorial-2024")
    table = pd.DataFrame(1, range(3), ["a0", "a1", "a2", "b0", "b1", "first", "second"])
    with notices() as said, pytest.raises(wv.Error, match="as MATLAB does, give --codes first=1,2"):
        wv.fit.read(table, tmp_path / "lab.toml")
    assert "the steps leave out 'modality1' in step 3" in " ".join(said)


def test_omega_is_compared_between_groups(tmp_path):
    trials = lab_data(tmp_path, without("floor_d_e", alpha=1), "tutorial-2024").table()[:2]
    table = pd.concat([trials.assign(participant=person) for person in "abcd"])
    table.to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "people.csv").write_text("participant,group\na,control\nb,control\nc,ill\nd,ill\n")
    (tmp_path / "lab.toml").write_text(TASK.replace(", eta = [0, 1]", "") % "tutorial-2024")
    options = {"covariates": tmp_path / "people.csv", "formula": "group", "draws": 20, "starts": 1}
    with notices():
        data = wv.fit.read(tmp_path / "trials.csv", tmp_path / "lab.toml")
        fits = wv.fit.estimate(
            data, "active-inference", method="hierarchical", holdout=0, **options
        )
    (effect,) = fits.effects.query("parameter == 'omega' and term == 'group[ill]'").itertuples()
    assert effect.low < 0 < effect.high  # the groups made the same choices


@pytest.mark.parametrize(
    ("dropped", "solver", "message"),
    [([], "spm12", 'Put solver = "tutorial-2021"'), ("de", "tutorial-2021", "acts on counts")],
)
def test_omega_is_not_fitted_where_it_does_nothing(tmp_path, dropped, solver, message):
    with pytest.raises(wv.Error, match=message):
        lab_data(tmp_path, without("floor_d_e", *dropped), solver)


def test_under_another_scheme_the_rule_fades_once_a_trial():
    world = wv.worlds.ReversingBandit()
    rules = wv.spm.Forgetting(0.3, 0.5, version=2024), wv.memory.Decay(0.7, rate=0.5)
    agents = [wv.Agent(world.model(), memory={"A": rule}) for rule in rules]
    ours, wanted = (wv.simulate(agent, world, 30).trials.surprise for agent in agents)
    assert_allclose(ours, wanted)
