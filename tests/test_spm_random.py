"""Random structs, saved as MATLAB would save them, against SPM's equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from spm_cases import RAGGED, notices, save_v7, save_v73
from spm_oracle import random_model, solve

import windvane as wv
from windvane.spm.matfile import Cell

SOLVERS = ["spm12", "tutorial-2021", "tutorial-2024"]


def as_struct(model, rng):
    def stored(array):
        return sparse.csc_array(array) if array.ndim == 2 and rng.random() < 0.3 else array

    struct = {k: [*map(stored, v)] if isinstance(v, list) else v for k, v in model.items()}
    struct |= {name: model[name][0] for name in ("E", "e", "e_0") if name in model}
    struct |= {name: model[name] + 1 for name in "UV" if name in model}
    if "link" in model:
        shape = len(model["MDP"]["B"]), len(model["A"])
        links = [model["link"].get((f, g), np.zeros((0, 0))) for g, f in np.ndindex(shape[::-1])]
        struct |= {"MDP": as_struct(model["MDP"], rng), "link": Cell(links, shape)}
    return struct


def assert_agrees(ours, wanted):
    for pair in zip(ours.get("lower", []), wanted.get("lower", []), strict=True):
        assert_agrees(*pair)
    for name in wanted.keys() - {"lower"}:
        found = ours[name] if name in RAGGED else [ours[name]]
        for pair in zip(
            found, wanted[name] if name in (*RAGGED, "e") else [wanted[name]], strict=True
        ):
            assert_allclose(*pair, rtol=1e-8, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("seed", range(21))
def test_a_random_struct_is_solved_by_the_equations_and_so_is_its_solution(tmp_path, seed):
    rng, solver = np.random.default_rng(seed), SOLVERS[seed % 3]
    model = random_model(rng, solver, levels=1 + (seed % 5 == 3))
    path = (save_v7 if seed % 4 else save_v73)(tmp_path / "m.mat", MDP=(as_struct(model, rng),) * 2)
    with notices() as said:
        mdp = wv.spm.read(path, solver=solver)
        mdp.save(path, solved := mdp.solve(seed), overwrite=True)
        again = wv.spm.read(path, solver=solver).solve()
    wanted = None
    for first, second in zip(solved, again, strict=True):
        wanted = solve(model, first, solver, wanted)
        assert_agrees(first, wanted)
        if "cannot be taken out" not in " ".join(said):
            assert_agrees(second, wanted)
        else:  # total forgetting cannot be undone, nor a zero's rise towards its floor
            assert solver == "tutorial-2024"
            assert "omega" not in model or model.keys() & {"a", "b", "c", "MDP"}
