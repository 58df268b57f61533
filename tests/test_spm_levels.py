"""Hierarchical structs, soft outcomes and early stops, against SPM's own results."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import io
from spm_cases import STRUCTS, assert_same, notices, save_v73, solution, structs_in
from studies import windvane

import windvane as wv

ALL = sorted(path.stem for path in STRUCTS.glob("*.mat"))


def fault(name, **options):
    with notices() as said:
        return wv.spm.read(STRUCTS / f"faults/{name}.mat", **options), " ".join(said)


def written(tmp_path, name):
    with notices():
        windvane("replay", STRUCTS / f"{name}.mat", "--mat", tmp_path / "out.mat", "--overwrite")
    return io.loadmat(tmp_path / "out.mat")["MDP"]


@pytest.mark.parametrize("name", ALL)
def test_a_file_replays_to_spms_numbers_and_so_does_its_solution(tmp_path, name):
    case, out = solution(name), tmp_path / "solved.mat"
    solver = f"tutorial-{case['version']}" if "version" in case else "spm12"
    with notices() as said:
        printed = windvane("replay", STRUCTS / f"{name}.mat", "--json", "--mat", out).stdout
        again = wv.spm.read(out, solver=solver).solve(seed=1)
    assert json.loads(printed)["solver"] == solver
    assert_same(json.loads(printed)["trials"], case["trials"])
    assert_same(again, case["trials"])
    assert not [text for text in said if "does not read" in text or "cannot" in text]


@pytest.mark.parametrize("name", ["three_levels", "link_matrices", "link_habits_preferences"])
def test_levels_are_read_from_version_7_3(tmp_path, name):
    path = save_v73(tmp_path / "m.mat", MDP=structs_in(name))
    assert_same(wv.spm.read(path, solver="spm12").solve(), solution(name)["trials"])


def words(**changes):
    lower = {"A": [np.eye(2)], "B": [np.eye(2)], "T": 1} | changes.pop("lower", {})
    upper = {"A": [np.eye(2)], "B": [1 - np.eye(2)], "T": 3, "s": [[1, 2, 1]]}
    return upper | {"MDP": lower, "link": [[1]]} | changes


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ({}, [0, 1, 0]),
        ({"link": [[1 - np.eye(2)]]}, [1, 0, 1]),
        ({"lower": {"s": [[2]]}}, [1, 1, 1]),
        ({"MDP": [words()["MDP"] | {"s": 2}, words()["MDP"] | {"s": 1}]}, [1, 0, 1]),
        ({"lower": {"s": [[0]]}, "D": [np.array([0, 1])]}, [1, 0, 1]),  # from the prediction
    ],
)
def test_where_the_lower_state_comes_from(changes, shown):
    with notices():
        (trial,) = wv.spm.MDP(words(**changes)).solve()
    assert [lower["states"][0, 0] for lower in trial["lower"]] == shown


def test_the_lowest_level_may_be_given_soft_outcomes():
    lower = {"O": [np.array([[0.8, 0.6], [0.2, 0.4]])], "o": np.zeros((1, 2))}
    (alone,) = wv.spm.MDP(words(lower=lower)["MDP"]).solve()
    (trial,) = wv.spm.MDP(words(lower=lower)).solve()
    assert_allclose(trial["O"][0][:, 0], alone["X"][0][:, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"link": [[1, 0]]}, "link is 1x2, but must be 1x1: a row per lower factor"),
        ({"link": [[0]]}, "link has no entry"),
        ({"link": [[np.ones((3, 2))]]}, r"link\{1,1\} is 3x2, but must be 2x2"),
        ({"link": [[np.ones((2, 2))]]}, "cannot set the true state of lower factor 1"),
        ({"lower": {"D": [np.ones(3)]}}, r"In MDP: D\{1\} is 3"),
        ({"MDP": np.ones(2)}, "must hold the lower model"),
        ({"O": [np.eye(2)]}, "takes its outcomes from below"),
        ({"MDP": [words()["MDP"], words()["MDP"] | {"d": [np.ones(2)]}]}, "lower structs differ"),
    ],
)
def test_a_faulty_link_is_named(changes, message):
    with pytest.raises(wv.Error, match=message):
        wv.spm.MDP(words(**changes)).solve()


def test_outcomes_in_O_are_used_or_said_to_be_left():
    (trial,) = fault("a_soft_outcomes")[0].solve()
    assert_allclose(trial["X"][0][0], [0.772076, 0.620184, 0.375617], atol=1e-6)
    assert_allclose(trial["F"], [[0, 0, -1.726117]], atol=1e-6)
    with pytest.raises(wv.Error, match="outcomes in both o and O"):
        wv.spm.MDP(structs_in("faults/a_soft_outcomes")[0] | {"o": [[1, 0, 0]]})
    mdp, said = fault("c3_leftover_O")
    (trial,) = mdp.solve()
    assert (trial["outcomes"].tolist(), said) == ([[0, 0, 1]], "")
    assert_allclose(trial["w"], [1, 1, 0.913822], atol=1e-6)


def test_a_trial_may_stop_early_or_have_one_time():
    mdp, said = fault("b_factor")
    (trial,) = mdp.solve()
    assert (trial["T"], said) == (1, "")
    assert_allclose([*trial["F"][:, 0], trial["X"][0][0, 0]], [-0.348075] * 4 + [0.999984], 1e-5)
    (trial,) = fault("c1_one_time")[0].solve()
    assert_allclose([*trial["X"][0][:, 0], *trial["F"][0]], [0.815929, 0.184071, -0.298934], 1e-5)
    assert trial["actions"].shape == trial["R"].shape == (1, 0)


def test_a_surplus_column_of_u_is_left_out():
    mdp, said = fault("c2_u_with_T_columns")
    assert "u has a column for the last time" in said
    assert_allclose(mdp.solve()[0]["w"], [1, 0.922618, 1.014954], atol=1e-6)


@pytest.mark.parametrize(
    ("stands", "counts"), [(False, [1.869002, 2.767714]), (True, [2.767714, 3.684573])]
)
def test_a_solved_struct_counts_its_first_trial_twice_only_on_request(stands, counts):
    mdp, said = fault("d_solved_twice", as_it_stands=stands)
    assert "solved before" in said
    assert_allclose([trial["d"][0][0] for trial in mdp.solve()], counts, atol=1e-6)


def test_counts_that_were_edited_after_solving_are_kept():
    edited = structs_in("faults/d_solved_twice")[0] | {"d": [np.array([3.0, 5.0])]}
    with pytest.warns(wv.ModelWarning, match=r"cannot be taken out of d\{1\}"):
        assert_allclose(wv.spm.MDP(edited).agent().counts["D"][0], [3, 5])


def test_solved_lower_trials_can_be_taken_as_they_stand(tmp_path):
    written(tmp_path, "early_stop_one_step")
    with notices():
        (trial,) = wv.spm.read(tmp_path / "out.mat", as_it_stands=True).solve()
    case = solution("early_stop_one_step")
    first, eta = case["trials"][0]["lower"], case["model"]["lower"]["eta"]
    for ours, before in zip(trial["lower"], first, strict=True):
        assert ours["Q"][0].shape[1] == before["T"]
        gained = ours["e"].sum() - np.sum(before["e"])
        assert gained == pytest.approx(eta)  # on top of its own counts, not the last trial's


def test_a_written_struct_is_laid_out_as_spms_own(tmp_path):
    def alike(ours, theirs, name):
        assert ours.shape == theirs.shape, name
        if theirs.dtype == object:
            for pair in zip(ours.flat, theirs.flat, strict=True):
                alike(*pair, name)
        elif theirs.dtype.kind != "U" and name not in ("rt", "label"):
            dense = theirs.toarray() if hasattr(theirs, "toarray") else theirs
            assert_allclose(ours, dense, atol=1e-8, err_msg=name)

    theirs = io.loadmat(STRUCTS / "faults/d_solved_twice.mat")["MDP"]
    for ours, wanted in zip(written(tmp_path, "faults/d_solved_twice")[0], theirs[0], strict=True):
        for name in theirs.dtype.names:
            alike(ours[name], wanted[name], name)
    struct = written(tmp_path, "faults/e_mat_output_U")[0, 0]
    assert [struct[name].shape for name in ("U", "V", "un")] == [(2, 1), (1, 2), (2, 32)]
    assert_allclose(struct["C"][0, 0][:, 0], [-1.313262, -0.313262], atol=1e-6)
    struct = written(tmp_path, "single_lower_struct")[0, 0]
    assert [struct[name].shape for name in ("mdp", "MDP", "O")] == [(1, 4), (1, 1), (2, 4)]
    assert [struct["mdp"][0, 0][name].shape for name in ("u", "R", "wn")] == [
        (2, 0),
        (1, 0),
        (0, 0),
    ]
