import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import windvane

import windvane as wv
from windvane.estimate import fitter
from windvane.estimate.comparison import select
from windvane.fit import Candidate, Choices, Parameter, estimate

MOVES = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
AGENT = wv.Agent(wv.Model(A=[np.eye(2)], B=[MOVES], moves=1), action_precision=1)
BIASED = Candidate(AGENT, {"liking": Parameter(-6, 6)}, {"C.0.1": "liking"})


def picks(ones, zeros):
    actions = np.random.default_rng(0).permutation([1] * ones + [0] * zeros)
    return Choices([[0, action] for action in actions], actions)


def test_a_coin_has_its_textbook_estimate_interval_bic_and_evidence():
    (fit,) = estimate(picks(150, 50), BIASED, method="ml").table.itertuples()
    nll = -150 * np.log(0.75) - 50 * np.log(0.25)
    assert (fit.liking, fit.nll) == pytest.approx((np.log(3), nll), abs=1e-4)
    assert fit.bic == pytest.approx(2 * nll + np.log(200))
    for end in fit.liking_low, fit.liking_high:
        fallen = -150 * special.log_expit(end) - 50 * special.log_expit(-end) - nll
        assert 2 * fallen == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)
    assert fit.liking_low < fit.liking < fit.liking_high
    z = np.linspace(-6, 6, 20_001)
    x = 12 * special.expit(z) - 6
    joint = 150 * special.log_expit(x) + 50 * special.log_expit(-x) + stats.norm.logpdf(z, 0, 1.5)
    assert fit.log_evidence == pytest.approx(
        special.logsumexp(joint) + np.log(z[1] - z[0]), abs=0.1
    )
    (mode,) = estimate(picks(150, 50), BIASED, method="map").table.liking
    assert mode == pytest.approx(x[joint.argmax()], abs=0.002)
    assert (fit.converged, fit.at_bound, fit.ridge) == (True, "", "")


def test_held_out_trials_are_scored_by_a_fit_that_never_saw_them():
    actions = [1, 1, 1, 0] * 20 + [0] * 20
    person = Choices([[0, a] for a in actions], actions)
    (fit,) = estimate(person, BIASED, method="ml").table.itertuples()
    assert (fit.held_out_choices, fit.held_out_nll) == (20, pytest.approx(20 * np.log(4), abs=1e-2))


def test_bounds_ridges_and_bad_participants_are_flagged_and_stop_nobody():
    both = Candidate(AGENT, {"C.0.1": Parameter(-3, 3), "precision": Parameter(0, 5)})
    people = {"mixed": picks(88, 12), "stuck": picks(0, 40), "absent": Choices([[0]], [None])}
    people["odd"] = Choices([[0, 1]], [7])
    fits = estimate(people, {"one": BIASED, "both": both}, method="ml")
    table = fits.table.set_index(["participant", "model"])
    assert table.ridge["mixed", "both"] == "C.0.1 precision"
    assert table.at_bound["stuck", "one"] == "liking"
    assert np.isfinite(table.nll["stuck"]).all()
    assert "no choices" in table.error["absent", "one"]
    assert "Trial 0" in table.error["odd", "one"]
    assert fits.comparison.participants.tolist() == [2, 2]
    assert "<table" in fits._repr_html_()


def test_the_evidence_and_intervals_hold_at_a_bound_and_on_a_ridge():
    both = Candidate(AGENT, {"C.0.1": Parameter(-3, 3), "precision": Parameter(0, 5)})
    counts = [(88, 12), (0, 40), (50, 50), (400, 0)]
    fits = estimate([picks(*each) for each in counts], both, method="ml", holdout=0).table
    z = stats.norm.ppf((np.arange(1500) + 0.5) / 1500, 0, 1.5)
    logits = np.outer(6 * special.expit(z) - 3, 5 * special.expit(z))
    for (ones, zeros), found in zip(counts, fits.log_evidence, strict=True):
        joint = ones * special.log_expit(logits) + zeros * special.log_expit(-logits)
        assert found == pytest.approx(special.logsumexp(joint, b=1 / joint.size), abs=0.3)
    assert fits.filter(regex="_(low|high)$").notna().all(axis=None)
    assert (fits.precision_high[0], fits["C.0.1_high"][0], fits["C.0.1_low"][1]) == (5, 3, -3)
    assert 0.25 < fits["C.0.1_low"][0] < 0.3  # where a precision of 5 stops making up for it


@pytest.mark.parametrize("method", ["ml", "map"])
def test_intervals_cover_in_recovery(method):
    found = wv.fit.recover("reversal", "rw-sticky", 100, 200, method=method, starts=2).parameters
    assert 0.92 <= found.coverage.mean() <= 0.98
    assert found.coverage.min() >= 0.88


def test_empirical_bayes_finds_the_population_and_beats_separate_fits():
    rng = np.random.default_rng(0)
    truth = rng.normal(1, 0.5, 80)
    people = [picks(k, 30 - k) for k in rng.binomial(30, special.expit(truth))]
    with pytest.warns(UserWarning, match="Never fit groups apart"):
        shared = estimate(people, BIASED, method="empirical-bayes", starts=2, holdout=0)
    alone = estimate(people, BIASED, starts=2, holdout=0)
    charged = -2 * shared.table.log_evidence.sum() + 2 * np.log(80 * 30)
    assert shared.comparison.integrated_bic[0] == pytest.approx(charged)
    (found,) = shared.group.itertuples()
    assert found.settled
    assert (found.median, (found.high - found.low) / 3.92) == pytest.approx((1.05, 0.5), abs=0.15)
    assert np.std(shared.table.liking - truth) < 0.85 * np.std(alone.table.liking - truth)


def test_random_effects_selection_matches_sampling_and_is_not_swayed_by_an_outlier():
    evidence = np.array([[30.0, 0, 0]] * 9 + [[0, 500, 0]] * 3)
    found = select(evidence)
    assert_allclose(found.frequency, np.array([10, 4, 1]) / 15, atol=1e-9)
    draws = np.random.default_rng(0).dirichlet([10, 4, 1], 400_000).argmax(axis=1)
    assert_allclose(found.exceedance, np.bincount(draws) / len(draws), atol=0.002)
    unequal = 2 * special.factorial([9, 3]).prod() / special.factorial(14)
    assert found.omnibus_risk == pytest.approx(3.0**-12 / (3.0**-12 + unequal))
    assert_allclose(select(np.zeros((12, 3))).protected, 1 / 3)


def test_forgetting_and_habit_strength_recover_from_500_two_step_trials():
    found = wv.fit.recover("two-step", "active-inference", participants=24, starts=2).parameters
    assert found.set_index("parameter").correlation[["forgetting", "habit_strength"]].min() >= 0.8


@pytest.mark.parametrize("task", ["two-step", "reversal", wv.worlds.Reversal(hints=True)], ids=str)
def test_every_built_in_model_plays_its_task_and_is_fitted(task, tmp_path):
    data = wv.fit.simulate(task, participants=2, trials=40)
    fits = estimate(data, "all", method="ml", starts=1, holdout=0, out=tmp_path)
    assert not fits.table.error.any()
    chance = np.log(data.world._interface.actions[0]) * fits.table.n_choices
    assert (fits.table.nll <= chance + 1e-6).all()
    totals = fits.regressors.groupby(["participant", "model"], sort=False).log_probability.sum()
    assert_allclose(-totals, fits.table.nll)


def test_the_command_fits_reports_resumes_and_keeps_other_results(tmp_path, monkeypatch):
    table = wv.fit.simulate("reversal", participants=3, trials=60).table()
    table["participant"] = table.participant.map({"0": "<script>x", "1": "=1+1", "2": "007"})
    table.loc[table.participant == "<script>x", "choice"] = None
    table.to_csv(tmp_path / "all.csv", index=False)
    command = ["fit", tmp_path / "all.csv", "--task", "reversal", "--starts", 2, "--threads", 1]
    command += ["--model", "no-habits", "--model", "RW_sticky", "--out"]
    whole = windvane(*command, tmp_path / "whole")
    assert "Participants: 3. Trials: 180" in whole.stdout
    assert "<script>x was not fitted" in whole.stderr
    assert "<script>x" not in (tmp_path / "whole/report.html").read_text()
    fits = pd.read_csv(tmp_path / "whole/fits.csv", dtype={"participant": str})
    assert fits.participant.unique().tolist() == ["<script>x", "'=1+1", "007"]
    assert fits.model.unique().tolist() == ["no-habits", "rw-sticky"]
    run, calls = fitter._run, []

    def interrupted(job):
        calls.append(job)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return run(job)

    monkeypatch.setattr(fitter, "_run", interrupted)
    assert windvane(*command, tmp_path / "resumed").exit_code == 130
    resumed = windvane(*command, tmp_path / "resumed")
    assert resumed.exit_code == 0, resumed.stderr
    assert len(calls) < 6 + 10
    for name in "fits.csv", "regressors.csv":
        assert (tmp_path / "resumed" / name).read_text() == (tmp_path / "whole" / name).read_text()
    assert "--overwrite" in windvane(*command, tmp_path / "whole", "--seed", 1).stderr
    like = ["--like", tmp_path / "whole", "--participants", 4, "--trials", 50, "--starts", 1]
    assert (
        windvane("recover", *command[2:4], *command[8:], tmp_path / "again", *like).exit_code == 0
    )
    truths = pd.read_csv(tmp_path / "again/estimates.csv").query("parameter == 'alpha'").true
    assert_allclose(truths, np.tile(fits.alpha.dropna(), 2))
    assert set(wv.report.figures(tmp_path / "again")) == {"recovery-0", "recovery-1", "confusion"}
