"""Structs as agents: a tree search, a hierarchy, and what an agent cannot follow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import reference
from spm_cases import STRUCTS, notices, structs_of

import windvane as wv


@pytest.mark.parametrize("name", ["tmaze", "random_one_factor", "random_two_factor_novelty"])
def test_a_struct_with_N_searches_much_as_spm_does(name):
    case = reference(f"spm/sophisticated/{name}")
    struct = {
        key: [np.array(a, float) for a in value] if key in "ABCDa" else np.array(value, float)
        for key, value in case["model"].items()
    }
    for run in case["runs"]:
        mdp = wv.spm.MDP(struct | {"U": struct["U"] + 1, "N": run["depth"] - 1})
        agent = mdp.agent()
        agent.observe(np.array(run["outcomes"])[:, 0])
        gap = 0.061 if run["depth"] > 1 else 0.003 if "a" in struct else 1e-8
        assert_allclose(agent.plan().probabilities, np.array(run["R"])[:, 0], atol=gap)
    with pytest.raises(wv.Error, match="plans by Sophisticated"):
        mdp.solve()


def test_converted_levels_follow_bayes_rule():
    words, letters = np.array([[0.7, 0.2], [0.3, 0.8]]), np.array([[0.9, 0.4], [0.1, 0.6]])
    lower = {"A": [letters], "B": [np.eye(2)], "T": 2, "chi": 0}
    upper = {"A": [words], "B": [np.eye(2)], "D": [np.array([0.6, 0.4])], "T": 2}
    agent, joint = wv.spm.MDP(upper | {"MDP": lower, "link": [[1]]}).agent(), upper["D"][0]
    for seen in (0, 1), (1, 1):
        for letter in seen:
            agent.observe([letter])
        joint = joint * (letters[list(seen)].prod(axis=0) @ words)
        assert_allclose(agent.upper.beliefs[0], joint / joint.sum())


@pytest.mark.parametrize(
    ("name", "told"),
    [("link_matrices", "Only its last is used"), ("lower_d_hides_prior", "in place of its counts")],
)
def test_a_conversion_says_what_it_changes(name, told):
    with notices() as said:
        assert isinstance(wv.spm.read(STRUCTS / f"{name}.mat").agent(), wv.Hierarchy)
    assert told in " ".join(said)


def test_a_middle_level_with_one_time_cannot_act():
    plain = {"A": [np.eye(2)], "B": [np.eye(2)], "T": 1}
    middle = plain | {"B": [np.ones((2, 2, 2))], "MDP": plain, "link": [[1]]}
    with pytest.raises(wv.Error, match="middle level with T = 1 never acts"):
        wv.spm.MDP(plain | {"T": 2, "MDP": middle, "link": [[1]]}).agent()


def test_what_would_be_left_out_is_said():
    struct = structs_of("tmaze_d_learning")[0]
    changed = struct | {"C": [2 * c for c in struct["C"]], "beta": 2}
    with pytest.warns(wv.ModelWarning, match="trials differ in C, beta"):
        wv.spm.MDP([struct, changed]).agent()
    with pytest.warns(wv.ModelWarning, match="V has 2 moves, so T is taken to be 3"):
        wv.spm.MDP(struct | {"T": 5})
    with pytest.raises(wv.Error, match="U marks the factors that can be controlled"):
        wv.spm.MDP(struct | {"U": [[1, 0]]})
