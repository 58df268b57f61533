"""Group models, against quadrature and against simulated truths."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from studies import windvane
from windvane.fit.group import steps

import windvane as wv
from windvane._jit import lockstep
from windvane.fit import Candidate, Choices, Parameter, estimate

MOVES = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
AGENT = wv.Agent(wv.Model(A=[np.eye(2)], B=[MOVES], moves=1), action_precision=1)
BIASED = Candidate(AGENT, {"liking": Parameter(-3, 3, spread=1)}, {"C.0.1": "liking"})
HIERARCHY = {"method": "hierarchical", "starts": 2}


@pytest.mark.parametrize("lanes", [True, False])
def test_the_posterior_and_the_predictions_match_quadrature(lanes, monkeypatch):
    if not lanes:  # a model that has none gets fewer particles
        monkeypatch.setattr(lockstep, "MOST_BYTES", 0)
    ones, late = np.array([0, 3, 5, 6, 9, 10, 8, 10, 7, 10]), [1, 0]
    second = np.arange(10) >= 5
    picks = [[1] * k + [0] * (10 - k) + late for k in ones]
    people = [Choices([[0, a] for a in own], own) for own in picks]
    groups = pd.DataFrame({"group": np.where(second, "b", "a")})
    fits = estimate(people, BIASED, covariates=groups, formula="group", holdout=1 / 6, **HIERARCHY)

    a, b, s = np.meshgrid(*[np.linspace(-3.5, 3.5, 41)] * 2, np.arange(0.04, 3.5, 0.08))
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = [6 * special.expit((a + g * b)[..., None] + s[..., None] * nodes) - 3 for g in (0, 1)]
    logs = [(special.log_expit(own), special.log_expit(-own)) for own in logits]

    def marginal(person, more=(1, 1)):
        (one, other), k = logs[int(second[person])], ones[person]
        return np.exp(one * (k + more[0]) + other * (10 - k + more[1])) @ weights / weights.sum()

    each = [marginal(person) for person in range(10)]
    joint = np.exp(-(a**2 + b**2 + s**2) / 2) * np.prod(each, axis=0)
    joint /= joint.sum()
    found = pd.concat([fits.effects, fits.spreads])
    assert found.converged.all()
    for row, grid in zip(found.itertuples(), (a, b, s), strict=True):
        mean = (joint * grid).sum()
        sd = np.sqrt((joint * (grid - mean) ** 2).sum())
        assert row.mean == pytest.approx(mean, abs=4 * sd / np.sqrt(row.ess))
        assert row.high - row.low == pytest.approx(3.92 * sd, rel=0.12)
    others = [joint / own / (joint / own).sum() for own in each]
    left_out = [np.log((prior * own).sum()) for prior, own in zip(others, each, strict=True)]
    assert_allclose(fits.table.log_evidence, left_out, atol=0.5)  # the worst is an outlier in ten
    assert np.abs(fits.table.log_evidence - left_out).mean() < 0.15
    for person, prior in enumerate(others):
        win = (prior * marginal(person, (1, 0))).sum() / (prior * marginal(person, (0, 0))).sum()
        assert fits.table.held_out_nll[person] == pytest.approx(-np.log(win * (1 - win)), abs=0.15)


def test_effect_intervals_are_calibrated():
    """The quick form of benchmarks/calibration.py."""
    from benchmarks.calibration import ranks

    found = np.concatenate([ranks("rw-sticky", "group", 12, 40, seed, 40) for seed in range(6)])
    assert np.mean((found > 0.025) & (found < 0.975)) >= 0.875
    assert stats.kstest(found, "uniform").pvalue > 0.005


def test_random_halves_seldom_differ():
    from benchmarks.calibration import halves

    people = wv.fit.simulate("gambling", "orl", 10, 30)
    found = np.concatenate([halves(people, "orl", seed, 30) for seed in range(2)])
    assert np.sum(np.abs(found - 0.5) > 0.475) <= 2  # of 10


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Patients learn faster, everyone is less random in session 2, and age does nothing."""
    folder, rng, patient = tmp_path_factory.mktemp("lab"), np.random.default_rng(0), [0, 1] * 12
    alpha = special.expit(rng.normal(-1.2 + 2 * np.array(patient), 0.7))
    tables = [
        wv.fit.simulate("reversal", "rw-sticky", 24, 80, parameters=own, seed=n).table()
        for n, own in enumerate({"alpha": alpha, "beta": beta} for beta in (2.0, 5.0))
    ]
    trials = pd.concat(tables, keys=[1, 2], names=["session"]).reset_index("session")
    trials.to_csv(folder / "trials.csv", index=False)
    group = np.where(patient, "<b>Anxious", "control")
    people = pd.DataFrame({"ID": range(24), "group": group, "age": rng.normal(30, 5, 24).round(1)})
    people.to_csv(folder / "people.csv", index=False)
    command = ["fit", folder / "trials.csv", "--task", "reversal", "--restart", "session"]
    command += ["--model", "rw-sticky", "--method", "hierarchical", "--starts", 2]
    return folder, [*command, "--covariates", folder / "people.csv"]


def test_a_lab_gets_effects_reliability_a_posterior_and_a_report(lab):
    folder, command = lab
    more = ["--formula", "group + session + age", "--model", "hmm-sticky", "--draws", 60]
    result = windvane(*command, *more, "--out", folder / "out")
    assert "have not converged" in result.stderr
    assert "NO" in result.stdout
    effects = pd.read_csv(folder / "out/effects.csv").query("model == 'rw-sticky'")
    assert not effects.converged.any()
    effects = effects.set_index(["parameter", "term"])
    assert effects.low["alpha", "group[<b>Anxious]"] > 0
    assert effects.low["beta", "session[2]"] > 0
    assert not effects.credible["alpha", "age"]
    reliability = pd.read_csv(folder / "out/reliability.csv").set_index(["model", "parameter"])
    assert (
        reliability["mean"]["rw-sticky", "alpha"] > reliability["mean"]["rw-sticky", "stickiness"]
    )
    each = pd.read_csv(folder / "out/conditions.csv").query("parameter == 'beta'")
    each = each.query("model == 'rw-sticky'").groupby("condition")["median"].median()
    assert each.to_dict() == pytest.approx({"session 1": 2, "session 2": 5}, rel=0.3)
    best, other = pd.read_csv(folder / "out/comparison.csv").itertuples()
    assert best.model == "rw-sticky"
    assert other.elpd_difference == pytest.approx(other.elpd - best.elpd)
    assert other.elpd_difference < -2 * other.elpd_se < 0
    report = (folder / "out/report.html").read_text()
    for said in "rw-sticky predicts left-out people best", "alpha is higher", "not converged":
        assert said in report
    assert "<b>Anx" not in report
    assert {"effects-0", "behaviour-by-group-0"} <= set(wv.report.figures(folder / "out"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its notice of a coming release
        import arviz
    drawn = arviz.from_netcdf(folder / "out/posterior.nc").posterior
    assert drawn["person"].shape == (4, 60, 24, 3)
    effect = drawn["effect"].sel(parameter="beta", term="session[2]")
    assert float(effect.mean()) == pytest.approx(effects["mean"]["beta", "session[2]"])


def test_threads_a_kill_and_a_cluster_change_nothing(lab, tmp_path, monkeypatch):
    from distributed import LocalCluster

    command = [*lab[1], "--formula", "group", "--draws", 20, "--out"]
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
    assert "--overwrite" in windvane(*command, tmp_path / "one", "--formula", "age").stderr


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

    from benchmarks import groups, numpyro_peer

    rng, names = np.random.default_rng(0), ["beta", "bias"]
    people = wv.fit.simulate("reversal", "rw-sticky", 16, 40)
    chose = np.array([own.actions[:, 0] for own in people.values()])
    won = np.array([own.success for own in people.values()])
    cue = np.pad(((2 * chose - 1) * (2 * won - 1))[:, :-1], ((0, 0), (1, 0)))
    age = stats.zscore(rng.normal(size=16), ddof=1)
    model = wv.fit.Rival(win_stay, dict.fromkeys(names, Parameter(-4, 4, spread=1)), {"cue": 0})
    ages = pd.DataFrame({"age": age})
    fits = estimate(people, model, covariates=ages, formula="age", holdout=0, **HIERARCHY)

    def log_likelihood(x):
        return jax.nn.log_sigmoid((2 * chose - 1) * (x[:, :1] * cue + x[:, 1:])).sum()

    design = np.column_stack([np.ones(16), age])
    theirs = numpyro_peer.sample(log_likelihood, model._space, design, 400, 200)[0]
    drawn = fits.draws["model"]
    for ours, peer in (drawn["effect"], theirs["effects"]), (drawn["spread"], theirs["spreads"]):
        flat = ours.swapaxes(2, 3).reshape(*ours.shape[:2], -1), peer.reshape(4, 400, -1)
        table = groups.agreement(*flat)
        assert table.gap.abs().max() < 3.5
        assert_allclose(table["windvane sd"], table["NumPyro sd"], rtol=0.15)
