"""Group models, against quadrature and against simulated truths."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import windvane

import windvane as wv
from benchmarks import calibration
from windvane.estimate import steps
from windvane.estimate.groups import diagnostics, leaving_out, prediction
from windvane.estimate.groups.netcdf import read_posterior
from windvane.fit import Candidate, Choices, Parameter, estimate

MOVES = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
AGENT = wv.Agent(wv.Model(A=[np.eye(2)], B=[MOVES], moves=1), action_precision=1)
BIASED = Candidate(AGENT, {"liking": Parameter(-3, 3, spread=1)}, {"C.0.1": "liking"})
HIERARCHY = {"method": "hierarchical", "starts": 2}


def test_the_posterior_and_the_predictions_match_quadrature(monkeypatch):
    for module in leaving_out, prediction:
        monkeypatch.setattr(module, "MAX_K", -1)  # so that some are refitted
    monkeypatch.setattr(prediction, "MOST_REFITS", 2)
    ones, late = np.array([0, 3, 5, 6, 9, 10, 8, 10, 7, 10]), [1, 0]
    second = np.arange(10) >= 5
    picks = [[1] * k + [0] * (10 - k) + late for k in ones]
    people = [Choices([[0, a] for a in item], item) for item in picks]
    groups = pd.DataFrame({"participant": range(10), "group": np.where(second, "b", "a")})
    options = {"covariates": groups, "formula": "group", "priors": {"ratio": 0.01}, **HIERARCHY}
    fits = estimate(people, BIASED, holdout=1 / 6, **options)
    assert fits.table.refitted.sum() == 2

    a, b, s = np.meshgrid(*[np.linspace(-3.5, 3.5, 41)] * 2, np.arange(0.04, 3.5, 0.08))
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = [6 * special.expit((a + g * b)[..., None] + s[..., None] * nodes) - 3 for g in (0, 1)]
    logs = [(special.log_expit(item), special.log_expit(-item)) for item in logits]

    def marginal(person, more=(1, 1)):
        (one, other), k = logs[int(second[person])], ones[person]
        return np.exp(one * (k + more[0]) + other * (10 - k + more[1])) @ weights / weights.sum()

    each = [marginal(person) for person in range(10)]
    joint = np.exp(-(a**2 + b**2 + s**2) / 2) * np.prod(each, axis=0)
    joint /= joint.sum()
    found = pd.concat([fits.effects, fits.spreads[:1]])
    assert found.converged.all()
    for row, grid in zip(found.itertuples(), (a, b, s), strict=True):
        mean = (joint * grid).sum()
        sd = np.sqrt((joint * (grid - mean) ** 2).sum())
        assert row.mean == pytest.approx(mean, abs=4 * sd / np.sqrt(row.ess))
        assert row.high - row.low == pytest.approx(3.92 * sd, rel=0.12)
    effect, posterior = fits.effects.iloc[1], joint.sum(axis=(1, 2))  # b is along the first axis
    density = posterior[20] / (b[1, 0, 0] - b[0, 0, 0])
    assert effect.bayes_factor_null == pytest.approx(density / stats.norm.pdf(0), rel=0.35)
    others = [joint / item / (joint / item).sum() for item in each]
    left_out = [np.log((prior * item).sum()) for prior, item in zip(others, each, strict=True)]
    assert_allclose(fits.table.log_evidence, left_out, atol=0.3)
    assert np.abs(fits.table.log_evidence - left_out).mean() < 0.1
    for person, prior in enumerate(others):
        win = (prior * marginal(person, (1, 0))).sum() / (prior * marginal(person, (0, 0))).sum()
        assert fits.table.held_out_nll[person] == pytest.approx(-np.log(win * (1 - win)), abs=0.15)


def test_intervals_are_calibrated():
    """This and the next three are quick forms of benchmarks/calibration.py."""
    runs = [calibration.ranks("arm", 12, 40, seed, 30) for seed in range(4)]
    found = np.concatenate([ranks for run in runs for ranks in run.values()])
    assert np.mean(np.abs(found - 0.5) < 0.475) >= 0.85
    assert 0.2 < np.std(found) < 0.36  # 0.29 if uniform; intervals that are too wide give less
    assert stats.kstest(found, "uniform").pvalue > 0.005


def test_unequal_spreads_are_found_and_make_no_effect():
    scores = np.random.default_rng(0).standard_normal((36, 3))
    scores = stats.zscore(scores.reshape(12, 3, 3)) * np.array([3, 1, 1])[:, None]
    w = calibration.MEAN + calibration.SPREAD * scores.reshape(36, 3) / 1.5
    population = calibration.played(calibration.population_of("group", 36, 100, 0), w, 0)
    found = calibration.tables_of(population, 0, 40)
    assert not found["effects"].credible_jointly.any()
    spreads = found["spreads"].set_index(["parameter", "source"])["mean"]["stickiness"]
    assert spreads["Intercept in group[1]"] > 1.7 * spreads["Intercept in group[0]"]


def rating(trial, mean):
    trial.respond(mean, 3.0)


def test_heavy_tails_keep_a_far_outlier_from_the_groups_mean():
    means = np.append(80, np.linspace(-3, 3, 9))
    responses = np.add.outer(means, [-3, 3] * 10).ravel()
    table = pd.DataFrame({"participant": np.arange(200) // 20, "response": responses})
    model = wv.fit.Rival(rating, {"mean": Parameter(-100, 100)})
    options = {"heavy_tails": True, "holdout": 0, **HIERARCHY}
    fits = estimate(wv.fit.read(table, "table"), model, **options)
    assert fits.table.converged.all()
    assert abs(fits.effects.natural[0]) < 1
    assert_allclose(fits.table["mean"], means, atol=0.7)


def measured(trial, z):
    trial.respond(np.log(z / (1 - z)), 0.2)


def test_an_outlier_is_left_out_as_on_a_grid():
    y = np.append(4.5, np.random.default_rng(0).normal(0, 0.4, 19))
    data = wv.fit.read(pd.DataFrame({"participant": range(20), "response": y}), "table")
    model = wv.fit.Rival(measured, {"z": Parameter(0, 1, spread=1)})
    fits = estimate(data, model, holdout=0, **HIERARCHY)
    mean, spread = np.meshgrid(np.linspace(-2, 2, 201), np.arange(0.005, 3, 0.01))
    each = stats.norm.logpdf(y[:, None, None], mean, np.hypot(spread, 0.2))
    whole = each.sum(axis=0) - (mean**2 + spread**2) / 2
    wanted = special.logsumexp(whole) - special.logsumexp(whole - each, axis=(1, 2))
    assert fits.table.refitted[0]
    assert fits.table.log_evidence[0] == pytest.approx(wanted[0], abs=1)
    assert_allclose(fits.table.log_evidence[1:], wanted[1:], atol=0.1)


def test_ties_among_the_marginals_leave_finite_weights():
    rng = np.random.default_rng(0)
    for _ in range(100):
        marginals = rng.normal(size=80)[np.cumsum(rng.random(80) < 0.15)]
        assert np.exp(leaving_out._smoothed(marginals)[0]).sum() == pytest.approx(1)


def sure(trial, side):
    trial.choose(np.array([0.0, side]))


def test_the_mixture_keeps_a_guesser_whom_the_model_cannot_explain():
    choices = np.append(np.arange(60) % 2, np.arange(300) % 30 > 0).astype(int)
    table = pd.DataFrame({"participant": np.arange(360) // 60, "choice": choices})
    model = wv.fit.Rival(sure, {"side": Parameter(3, 6)})
    fits = estimate(wv.fit.read(table, "table"), model, mixture=True, **HIERARCHY)
    assert_allclose(fits.table.p_guessing, [1, 0, 0, 0, 0, 0], atol=0.01)
    assert np.isfinite(fits.table.log_evidence).all()


def test_a_correlation_is_found():
    found = calibration.correlation(50, 250, 0, 40)
    assert found["low"] < -0.7 < found["high"] < 0


def test_the_mixture_finds_those_who_guess():
    found = calibration.mixture(20, 200, 0, 30)
    assert (found["found"], found["wrongly flagged"]) == (1, 0)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Patients learn faster, everyone is less random in session 2, and age does nothing."""
    folder, rng, patient = tmp_path_factory.mktemp("lab"), np.random.default_rng(0), [0, 1] * 12
    alpha = special.expit(rng.normal(-1.2 + 2 * np.array(patient), 0.7))
    tables = [
        wv.fit.simulate("reversal", "rw-sticky", 24, 80, parameters=item, seed=n).table()
        for n, item in enumerate({"alpha": alpha, "beta": beta} for beta in (2.0, 5.0))
    ]
    trials = pd.concat(tables, keys=[1, 2], names=["session"]).reset_index("session")
    trials.to_csv(folder / "trials.csv", index=False)
    group = np.where(patient, "<b>Anxious", "control")
    people = pd.DataFrame({"ID": range(24), "group": group, "age": rng.normal(30, 5, 24).round(1)})
    people.to_csv(folder / "people.csv", index=False)
    command = ["fit", folder / "trials.csv", "--task", "reversal", "--restart", "session"]
    command += ["--model", "rw-sticky", "--method", "hierarchical", "--starts", 2]
    return folder, [*command, "--covariates", folder / "people.csv"]


def test_a_lab_gets_effects_reliability_a_posterior_and_a_report(lab, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_R_HAT", 1.1)  # for speed
    monkeypatch.setattr(diagnostics, "MIN_ESS", 30)
    folder, command = lab
    more = [
        "--formula",
        "alpha ~ group + age",
        "--formula",
        "beta ~ session",
        "--shared",
        "stickiness",
    ]
    more += ["--test", "alpha ~ group", "--test", "session", "--quantity", "gain=alpha * beta"]
    more += ["--draws", 100]
    result = windvane(*command, *more, "--out", out := folder / "out")
    assert result.exit_code == 0, result.stderr
    effects = pd.read_csv(out / "effects.csv").set_index(["parameter", "term"])
    assert effects.converged.all()
    assert set(effects.index[effects.credible_jointly]) == {
        ("alpha", "group[<b>Anxious]"),
        ("beta", "session[2]"),
        ("gain", "session[2]"),
    }
    assert effects.joint_low.notna().sum() == 3
    assert ("beta", "age") not in effects.index
    assert effects.bayes_factor_null["alpha", "age"] > 1
    assert pd.read_csv(out / "fits.csv").stickiness.nunique() == 1
    assert pd.read_csv(out / "reliability.csv").parameter.tolist() == ["beta"]
    assert pd.read_csv(out / "correlations.csv").other.tolist() == ["beta"]
    each = pd.read_csv(out / "conditions.csv").groupby("condition")["median"].median()
    assert each.to_dict() == pytest.approx({"session 1": 2, "session 2": 5}, rel=0.3)
    checks = pd.read_csv(out / "checks.csv")
    assert checks.observed.between(checks.low, checks.high).mean() > 0.8
    assert "alpha ~ group + age" in (out / "methods.txt").read_text(encoding="utf-8")
    report = (out / "report.html").read_text(encoding="utf-8")
    for said in "alpha is higher", "allowing for the 3 that", "rw-sticky converged", "test-retest":
        assert said in report
    assert "<b>Anx" not in report
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its notice of a coming release, among others
        import arviz

        opened = arviz.from_netcdf(out / "posterior.nc")
        left_out, ranked = arviz.loo(opened), arviz.compare({"a": opened, "b": opened})
        traces = arviz.plot_trace(opened.isel(participant=[0], draw=slice(50)))
    assert left_out.elpd_loo == pytest.approx(pd.read_csv(out / "comparison.csv").elpd[0], abs=1.5)
    assert (len(ranked), len(traces)) == (2, 4)
    effect = opened.posterior["effect"].sel(parameter="beta", term="session[2]")
    assert float(effect.mean()) == pytest.approx(effects["mean"]["beta", "session[2]"])


def test_chains_that_have_not_converged_give_no_verdict(lab, tmp_path):
    more = ["--formula", "group", "--model", "hmm-sticky", "--draws", 20, "--holdout", 0]
    result = windvane(*lab[1], *more, "--out", tmp_path)
    assert "have not converged" in result.stderr
    assert "unconverged" in result.stdout
    best, other = pd.read_csv(tmp_path / "comparison.csv").itertuples()
    assert other.elpd_difference == pytest.approx(other.elpd - best.elpd)
    assert other.elpd_difference < 0 < other.elpd_se
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no verdict" in report
    assert "No model is named" in report
    assert "alpha is higher" not in report


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--test", "alpha ~ age"], "alpha ~ group"),
        (["--shared", "alfa"], "Did you mean 'alpha'"),
        (["--prior", "efect=1"], "Did you mean 'effect'"),
        (["--prior", "effect=wide"], "a name and a number"),
        (["--quantity", "gain=alpha * gamma"], "rw-sticky has alpha, beta"),
        (["--quantity", "beta=2 * alpha"], "a parameter already"),
        (["--method", "map", "--heavy-tails"], "--heavy-tails needs --method hierarchical"),
    ],
)
def test_options_that_cannot_be_met_are_refused_before_sampling(lab, tmp_path, more, said):
    command = lab[1][:-2] if "map" in more else [*lab[1], "--formula", "group"]
    assert said in windvane(*command, *more, "--out", tmp_path / "out").stderr
    assert not (tmp_path / "out").exists()


def test_a_stored_group_fit_is_drawn_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored/results-1/group-fit", tmp_path / "fit")
    assert windvane("report", folder).exit_code == 0
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "group[b]" in report
    assert "took parameters as uncorrelated" in report
    assert read_posterior(folder / "posterior.nc")["person"].shape == (4, 20, 6, 3)


def test_threads_a_kill_and_a_cluster_change_nothing(lab, tmp_path, monkeypatch):
    from distributed import LocalCluster

    command = [*lab[1], "--formula", "group", "--draws", 20, "--holdout", 0, "--out"]
    assert windvane(*command, tmp_path / "one", "--threads", 1).exit_code == 0
    do, calls = steps._do, []

    def interrupted(job):
        calls.append(job)
        if len(calls) == 17:
            raise KeyboardInterrupt
        return do(job)

    with monkeypatch.context() as patch:
        patch.setattr(steps, "_do", interrupted)
        assert windvane(*command, tmp_path / "other", "--threads", 3).exit_code == 130
    assert len(list(tmp_path.glob("other/chunks/group/*.npz"))) >= 12
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp", **options) as cluster:
        result = windvane(*command, tmp_path / "other", "--scheduler", cluster.scheduler_address)
    assert result.exit_code == 0
    for name in "effects.csv", "fits.csv", "comparison.csv":
        assert (tmp_path / "other" / name).read_text() == (tmp_path / "one" / name).read_text()
    assert "already there" in windvane(*command, tmp_path / "one").stderr
    assert "--overwrite" in windvane(*command, tmp_path / "one", "--heavy-tails").stderr


def test_a_planted_effect_is_found_and_no_other(tmp_path):
    command = ["recover", "--task", "reversal", "--model", "rw-sticky", "--participants", 20]
    command += ["--trials", 100, "--starts", 2, "--out", tmp_path]
    result = windvane(*command, "--effect", "Stickiness=-2.5", "--studies", 4)
    power = pd.read_csv(tmp_path / "power.csv").set_index("parameter")
    found = round(4 * power.power["stickiness"])
    assert found >= 3  # each study has a chance of about 0.95
    assert f"was found in {found} of 4 studies" in result.stdout
    assert power.low["stickiness"] == pytest.approx(stats.beta.ppf(0.025, found, 5 - found))
    assert power.power[["alpha", "beta"]].sum() <= 0.25
    assert "Did you mean 'alpha'" in windvane(*command, "--effect", "alfa=1").stderr
    assert "Give --effect" in windvane(*command, "--studies", 4).stderr


def win_stay(trial, cue, beta, bias):
    choice = trial.choose(np.array([0.0, beta * cue[0] + bias]))
    cue[0] = (2 * choice - 1) * (2 * trial.reward - 1)


def test_the_posterior_agrees_with_numpyros():
    pytest.importorskip("numpyro", reason="NumPyro is in the extra [benchmark]")
    import jax
    import numpyro_oracle

    from benchmarks import groups

    rng, names = np.random.default_rng(0), ["beta", "bias"]
    people = wv.fit.simulate("reversal", "rw-sticky", 16, 40)
    table = people.table()
    chose, won = (table[name].to_numpy(float).reshape(16, 40) for name in ("choice", "outcome"))
    cue = np.pad(((2 * chose - 1) * (2 * won - 1))[:, :-1], ((0, 0), (1, 0)))
    age = stats.zscore(rng.normal(size=16), ddof=1)
    model = wv.fit.Rival(win_stay, dict.fromkeys(names, Parameter(-4, 4, spread=1)), {"cue": 0})
    ages = pd.DataFrame({"participant": list(people), "age": age})
    fits = estimate(people, model, covariates=ages, formula="age", holdout=0, **HIERARCHY)

    def log_likelihood(x):
        return jax.nn.log_sigmoid((2 * chose - 1) * (x[:, :1] * cue + x[:, 1:])).sum()

    design = np.column_stack([np.ones(16), age])
    theirs = numpyro_oracle.sample(log_likelihood, model._space, design, 400, 200)
    drawn = fits.draws["model"]
    for ours, peer in (drawn["effect"], theirs["effects"]), (drawn["spread"], theirs["spreads"]):
        flat = ours.swapaxes(2, 3).reshape(*ours.shape[:2], -1), peer.reshape(4, 400, -1)
        table = groups.agreement(*flat)
        assert table.gap.abs().max() < 3.5
        assert_allclose(table["windvane sd"], table["peer sd"], rtol=0.15)
