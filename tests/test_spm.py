import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import reference
from scipy import io, sparse
from spm_cases import CASES, assert_matches, save_v7, save_v73, structs_of
from studies import windvane, written

import windvane as wv

SHARED = Path(__file__).parents[2] / "shared/reference/spm"
pytestmark = pytest.mark.filterwarnings("ignore:The struct does not show which solver")
SAVERS = pytest.mark.parametrize("save", [save_v7, save_v73])


@pytest.mark.parametrize("name", CASES)
def test_every_result_is_spms(name):
    assert_matches(wv.spm.MDP(structs_of(name)).solve(), name)


def test_the_habit_maze_is_solved_as_spm_solves_it():
    policies = wv.planning.Policies(policies=reference("habits/two_step_maze")["policies"])
    for trial in reference("habits/trials_r7766")["trials"]:
        cues, reward = (0.99, 6) if trial["variant"] == "train" else ((0.65, 0.99), 4)
        model = wv.worlds.TwoStepMaze(cue_reliability=cues).model(reward)
        agent = wv.Agent(
            model.replace(E=wv.Counts(trial["e_before"])),
            policies,
            inference=wv.inference.SPM(update_precision=False),
            action_precision=10_000,
        )
        for t, seen in enumerate(np.transpose(trial["outcomes"])):
            agent.observe(seen)
            if t < len(trial["actions"]):
                plan, live = agent.plan(), [g is not None for g in trial["G"][t]]
                assert np.isfinite(plan.expected_free_energy).tolist() == live
                for ours, key in (plan.free_energy, "F"), (plan.expected_free_energy, "G"):
                    assert_allclose(ours[live], np.array(trial[key][t], float)[live], atol=1e-8)
                assert_allclose(plan.probabilities, trial["policy_posterior"][t], atol=1e-8)
                assert_allclose(
                    plan.action_probabilities, trial["action_probability"][t], atol=1e-8
                )
                agent.act([trial["actions"][t]])
        agent.end_trial()
        assert_allclose(agent.counts["E"], trial["e_after"], atol=1e-8)


@SAVERS
@pytest.mark.parametrize("name", ["tmaze_d_learning", "grid3x3_b_learning", "one_step_U"])
def test_a_file_as_labs_save_it_replays_to_spms_numbers(tmp_path, save, name):
    structs = structs_of(name)
    for struct in structs:
        struct["A"] = [a.astype(bool) if set(a.flat) == {0, 1} else a for a in struct["A"]]
        struct["C"] = [sparse.csc_array(c) for c in struct["C"]]
    path = save(tmp_path / "lab.mat", notes="pilot", my_task=tuple(structs))
    assert_matches(json.loads(windvane("replay", path, "--json").stdout)["trials"], name)


@pytest.mark.skipif(not SHARED.exists(), reason="the files that Octave wrote are kept outside")
@pytest.mark.parametrize("name", CASES[:3])
def test_files_from_octave_replay_to_spms_numbers(name):
    solved = wv.spm.read(SHARED / f"{name}.mat").solve()
    assert_matches([*solved, *reference(f"spm/{name}")["trials"][len(solved) :]], name)


@SAVERS
def test_labels_name_the_model_and_survive_a_round_trip(tmp_path, save):
    label = {"factor": ["place", "side"], "name": [["c", "arm", "arm", "cue"], ["links", "höger"]]}
    struct = structs_of("tmaze_d_learning")[0] | {"label": label, "Aname": ["where", "what"]}
    path, out, picture = (
        save(tmp_path / "m.mat", MDP=struct),
        tmp_path / "o.mat",
        tmp_path / "t.svg",
    )
    assert "actions: place" in windvane("replay", path, "--mat", out, "--figure", picture).stdout
    assert "<svg" in picture.read_text()
    solved = io.loadmat(out)["MDP"][0, 0]
    assert_allclose(solved["u"], struct["u"])
    assert_allclose(solved["G"], reference("spm/tmaze_d_learning")["trials"][0]["G"], atol=1e-8)
    with pytest.warns(wv.ModelWarning, match="solved before"):
        model = wv.spm.read(out).model
    assert [f.labels for f in model.factors] == [
        ("c", "arm (1)", "arm (2)", "cue"),
        ("links", "höger"),
    ]
    assert [m.name for m in model.modalities] == ["where", "what"]
    assert "already exists" in windvane("replay", path, "--mat", out).stderr


def test_what_a_struct_leaves_open_is_drawn_from_the_seed():
    struct = structs_of("tmaze_d_learning")[0] | {"s": np.array([[1.0, 2.0]])}
    del struct["o"], struct["u"]
    mdp = wv.spm.MDP([struct] * 6)
    first, again = mdp.solve(3), mdp.solve(3)
    assert all(
        np.array_equal(a["outcomes"], b["outcomes"]) for a, b in zip(first, again, strict=True)
    )
    for trial in first:
        assert trial["states"][:, 0].tolist() == [0, 1]
        for t, (place, side) in enumerate(trial["states"].T):
            assert struct["A"][0][trial["outcomes"][0, t], place, side] > 0
    assert first[-1]["d"][1][1] > struct["d"][1][1] + 5


def test_with_no_policies_every_joint_action_is_one_and_the_first_factor_counts_fastest():
    rng = np.random.default_rng(0)
    struct = {
        "A": [rng.random((3, 2, 3, 2)), rng.random((2, 2, 3, 2))],
        "B": [rng.random((2, 2, 2)), rng.random((3, 3)), rng.random((2, 2, 3))],
        "C": [np.array([0, 1.0, 3]), np.zeros(2)],
        "T": 3,
    }
    listed = np.array([[a, 1, c] for c in (1, 2, 3) for a in (1, 2)])
    (implied,), (spelt,) = (wv.spm.MDP(struct | more).solve() for more in ({}, {"U": listed}))
    assert implied["P"].shape == (2, 1, 3, 2)
    assert_allclose(implied["G"], spelt["G"])
    (single,) = wv.spm.MDP(struct | {"V": np.ones((2, 1, 3))}).solve()
    assert (single["R"].tolist(), single["G"].tolist()) == ([[1, 1, 1]], [[0, 0, 0]])
    assert single["wn"].size == 0


def test_a_column_of_zero_counts_is_uniform_and_never_learned():
    struct = structs_of("bandit_hint_a_learning")[0]
    zeroed, flat = ([a.copy() for a in struct["a"]] for _ in range(2))
    zeroed[1][:, 0, 2], flat[1][:, 0, 2] = 0, 1e12
    ours, wanted = (wv.spm.MDP(struct | {"a": a}).solve()[0] for a in (zeroed, flat))
    assert_allclose(ours["G"], wanted["G"], atol=1e-9)
    assert not ours["a"][1][:, 0, 2].any()
    assert np.isfinite(ours["Fa"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"link": np.ones((1, 2))}, "field link is for hierarchical"),
        ({"demi": {"C": np.ones(1)}}, "field demi is for mixed"),
        ({"A": [np.ones((5, 3, 2)), np.ones((3, 4, 2))]}, r"A\{1\} is 5x3x2, but must be 5x4x2"),
        ({"B": [np.ones((4, 3, 4)), np.eye(2)]}, r"B\{1\} is 4x3x4"),
        ({"C": [np.ones((5, 2)), np.ones((3, 3))]}, r"C\{1\} is 5x2"),
        ({"d": [np.ones(4)]}, "d has 1 arrays"),
        ({"d": [np.ones(4), np.array([1, np.nan])]}, r"d\{2\} must hold"),
        ({"V": np.zeros((2, 10, 2))}, "V holds 0"),
        ({"o": np.full((2, 3), 4.0)}, "o holds 4 where an index from 1 to 3"),
        ({"E": np.ones(3)}, "E is 3, but must be 10"),
        ({"beta": np.array(-1.0)}, "beta must be"),
        ({"A": "likelihood"}, r"A\{1\} must be"),
    ],
)
@SAVERS
def test_a_faulty_field_is_named(tmp_path, save, change, message):
    path = save(tmp_path / "m.mat", MDP=structs_of("tmaze_d_learning")[0] | change)
    with pytest.raises(wv.Error, match=message):
        wv.spm.read(path)


@SAVERS
def test_a_faulty_file_gets_a_line_that_says_why(tmp_path, save):
    struct, path = structs_of("habit_e_learning")[0], tmp_path / "m.mat"

    def complaint(*options):
        result = windvane("replay", path, *options)
        assert result.exit_code == 2
        return result.stderr

    save(path, data=np.ones(3))
    assert "no MDP struct, with the fields A and B. It holds data" in complaint()
    whole = save(path, mdp=struct, MDP=struct).read_bytes()
    assert "--variable" in complaint()
    assert len(wv.spm.read(path, "mdp")) == 1
    for length in 0, 100, 200, len(whole) // 3:
        path.write_bytes(whole[:length])
        assert "cut short" in complaint()


def test_an_spm_model_takes_memory_rules_studies_and_replay(tmp_path):
    struct = structs_of("bandit_hint_a_learning")[0]
    mdp = wv.spm.read(save_v7(tmp_path / "m.mat", MDP=struct))
    agent = mdp.agent(memory={"A": wv.memory.Decay(0.9)})
    record = wv.simulate(agent, mdp.world, 12, record="steps").record
    replayed = wv.fit.replay(agent, wv.fit.Choices(record.outcomes[0], record.actions[0]))
    chosen = np.take_along_axis(
        record.action_probabilities[0], record.joint_actions[0, ..., None], 2
    )
    assert_allclose(replayed.log_probabilities, np.log(chosen[..., 0]), atol=1e-10)
    text = 'trials = 4\nepisodes = 2\n[model]\nfile = "m.mat"\n[world]\nkind = "arrays"\n'
    assert len(wv.study.run(written(tmp_path, text), tmp_path / "out")) == 1
