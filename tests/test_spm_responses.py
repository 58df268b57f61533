"""Simulated neural responses, against SPM's own."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import io
from spm_cases import STRUCTS, notices, solution
from studies import windvane

import windvane as wv

READERS = {"npz": np.load, "mat": io.loadmat, "json": lambda path: json.loads(path.read_text())}


@pytest.mark.parametrize("form", READERS)
def test_the_arrays_are_spms(tmp_path, form):
    windvane("replay", STRUCTS / "responses.mat", "--responses", tmp_path / f"r.{form}")
    ours = READERS[form](tmp_path / f"r.{form}")
    for name, wanted in solution("responses")["responses"].items():
        assert_allclose(np.squeeze(ours[name]), wanted, atol=1e-8, rtol=0, err_msg=name)


def test_trials_that_stop_early_lie_end_to_end():
    lower = wv.spm.read(STRUCTS / "early_stop_deep.mat", solver="spm12").solve()[0]["lower"]
    found, states = wv.spm.responses(lower), lower[0]["xn"][0].shape[1]
    assert found["rates"].shape == (16 * (1 + 4 + 2 + 1 + 2), 4 * states)
    assert_allclose(found["rates"][:16, :states], lower[0]["xn"][0][:, :, 0, 0])
    assert_allclose(found["lfp"].sum(axis=1), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "options", "title"),
    [
        ("responses", ["--show", "erp"], "Event-related potentials, lower level"),
        ("responses", ["--show", "responses", "--trial", 1, "--factor", 1], "Spikes"),
        ("two_levels", ["--show", "spectra"], "Coupling between frequencies"),
        ("floor_d_e", ["--show", "summary"], "Prior after each trial"),
        ("soft_outcomes", [], "Outcomes"),
        ("faults/c1_one_time", [], "Beliefs"),
    ],
)
def test_each_figure_is_drawn(tmp_path, name, options, title):
    with notices():
        windvane("replay", STRUCTS / f"{name}.mat", "--figure", tmp_path / "f.svg", *options)
    assert title in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("faults/b_factor", ["--show", "erp"], "needs a struct with levels"),
        ("faults/a_soft_outcomes", ["--show", "responses"], "with no responses"),
        ("responses", ["--show", "responses", "--factor", 2], "at most 1"),
        ("responses", ["--show", "sumary"], "Did you mean 'summary'"),
        ("responses", ["--factor", 1], "serve --responses"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(tmp_path, name, options, message):
    result = windvane("replay", STRUCTS / f"{name}.mat", "--figure", tmp_path / "f.svg", *options)
    assert message in result.stderr
