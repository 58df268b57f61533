"""The standard models of published analyses, each against a plain loop over its paper's equations.

Each is read through its task file in examples/, on a seeded table in the published layout. With
the public data at hand, they are also held to the reference fits.
"""

import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loops import novelty
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, softmax
from scipy.stats import norm
from studies import windvane

import windvane as wv
from windvane.fit.tasks import chosen_models

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared/data"
N = 80


def log_chance(logit, choice):
    return log_expit(logit if choice else -logit)


def volatility_table(rng):
    table = pd.DataFrame({name: rng.integers(1, 100, N) for name in ("mag0", "mag1")})
    choice = np.where(np.arange(N) % 17 == 5, np.nan, rng.integers(2, size=N))
    return table.assign(
        session="rew", volatile=np.arange(N) // 40, choice=choice, hit=rng.integers(2, size=N)
    )


def volatility(x, table):
    p = k = 0.5
    for t in table.itertuples():
        gap = (t.mag1 - t.mag0) / 100
        worth = x.mix * (2 * p - 1) + (1 - x.mix) * np.sign(gap) * abs(gap) ** x.curvature
        if not np.isnan(t.choice):
            yield log_chance(x.beta * worth + x.stickiness * (2 * k - 1), t.choice)
            k += x.trace_forgetting * (t.choice - k)
        p += x.alpha * (t.hit - p)


def volatility_agent(x, table):
    carried, habits = np.zeros((2, 2))
    for t in table.dropna().astype({"choice": int}).itertuples():
        prizes = (np.array([t.mag0, t.mag1]) / 100) ** x.curvature
        values = prizes * (1 + carried) / (2 + carried.sum())
        yield np.log(softmax(x.precision * values + x.habit_weight * np.log(1 + habits))[t.choice])
        carried = (1 - x.forgetting) * carried + np.eye(2)[t.hit]
        habits = (1 - x.habit_forgetting) * habits + np.eye(2)[t.choice]


def horizon_table(rng):
    game, trial = np.divmod(np.arange(N), 5)
    pay, choice = rng.integers(20, 80, (2, N)), rng.integers(2, size=N)
    return pd.DataFrame({
        "block": game, "trial": trial + 1, "horizon": 1 + 5 * (game % 2), "forced": 1 * (trial < 4),
        "choice": choice, "outcome": pay[choice, np.arange(N)], "pay0": pay[0], "pay1": pay[1],
    })  # fmt: skip


def horizon(x, table):
    drift = x.final_rate**2 / (1 - x.final_rate)
    for _, game in table.groupby("block"):
        *forced, free = game.itertuples()
        m, k = np.full(2, 50.0), np.full(2, x.first_rate / (1 - x.first_rate) - drift)
        for t in forced:
            k += drift
            k[t.choice] = k[t.choice] / (1 + k[t.choice])
            m[t.choice] += k[t.choice] * (t.outcome - m[t.choice])
        rarer = 2 - sum(t.choice for t in forced)
        yield log_chance((m[1] - m[0] + x.bonus * rarer) / x.noise, free.choice)


def working_memory_table(rng):
    size = np.repeat([2, 6], N // 2)
    stimulus, choice = rng.integers(1, size + 1), rng.integers(1, 4, N)
    table = pd.DataFrame({"block": size, "set_size": size, "stimulus": stimulus, "choice": choice})
    return table.assign(best=1 + stimulus % 3, outcome=1 * (choice == 1 + stimulus % 3))


def working_memory(x, table):
    for size, block in table.groupby("set_size"):
        (q, w), last = np.full((2, 7, 3), 1 / 3), np.zeros(3)
        for t in block.itertuples():
            slow, quick = (softmax(25 * (v[t.stimulus] + x.stickiness * last)) for v in (q, w))
            mixed = slow + x.reliance * min(1, x.capacity / size) * (quick - slow)
            yield np.log(x.lapse / 3 + (1 - x.lapse) * mixed[t.choice - 1])
            last, at = np.eye(3)[t.choice - 1], (t.stimulus, t.choice - 1)
            w += x.decay * (1 / 3 - w)
            q[at] += (1 if t.outcome else x.loss_weight) * x.alpha * (t.outcome - q[at])
            w[at] += (1 if t.outcome else x.loss_weight) * (t.outcome - w[at])


def conflict_table(rng):
    offers = {name: rng.uniform(0, 5, N).round(2) for name in ("reward", "aversiveness")}
    return pd.DataFrame(offers).assign(session=1, choice=rng.integers(2, size=N))


def conflict(x, table):
    for t in table.itertuples():
        logit = x.reward_weight * t.reward - x.aversion_weight * t.aversiveness + x.bias
        yield log_chance(logit, t.choice)


def range_table(rng):
    pairs = np.array([[1, 2], [4, 3], [5, 6], [8, 7], [1, 5], [7, 2]])[rng.integers(6, size=N)]
    pairs = np.where(rng.random((N, 1)) < 0.5, pairs, pairs[:, ::-1])
    paid, side = (
        np.where(pairs < 5, 10.0, 1) * rng.integers(2, size=(N, 2)),
        rng.integers(2, size=N),
    )
    rows = np.arange(N)
    return pd.DataFrame({
        "left": pairs[:, 0], "right": pairs[:, 1], "choice": pairs[rows, side],
        "outcome": np.where(rows % 40 < 30, paid[rows, side], np.nan),
        "forgone": np.where(rows % 40 < 15, paid[rows, 1 - side], np.nan),
    })  # fmt: skip


def range_(x, table):
    q, tops = np.zeros(9), {}
    for t in table.itertuples():
        other, pair = t.left + t.right - t.choice, frozenset((t.left, t.right))
        yield log_expit(x.beta * (q[t.choice] - q[other]))
        if np.isnan(t.outcome):
            continue
        top = tops.get(pair, 0)
        top = tops[pair] = top + x.range_rate * max(np.nanmax([t.outcome, t.forgone]) - top, 0)
        q[t.choice] += x.alpha * (t.outcome / (1 + top) - q[t.choice])
        q[other] += x.forgone_alpha * np.nan_to_num(t.forgone / (1 + top) - q[other])


def range_agent(x, table):
    seen, size = np.zeros((9, 2)), np.where(np.arange(9) < 5, 10, 1)
    for t in table.itertuples():
        other, counts = t.left + t.right - t.choice, seen + x.prior_count / 2
        values = (
            size * counts[:, 1] / counts.sum(axis=1) / size[[t.left, t.right]].max() ** x.adaptation
        )
        yield log_expit(x.precision * (values[t.choice] - values[other]))
        seen *= 1 - x.forgetting
        seen[t.choice] += [t.outcome == 0, t.outcome > 0]


def helicopter_table(rng):
    mean = rng.integers(50, 250, N // 8).repeat(8)
    guess = (mean + rng.integers(-15, 15, N))[np.arange(N) - (np.arange(N) % 3 == 2)]
    return pd.DataFrame({
        "block": np.arange(N) // 40, "trial": 1 + np.arange(N) % 40, "prediction": guess,
        "noise": np.repeat([10, 25], 40), "outcome": mean + rng.integers(-20, 20, N), "mean": mean,
        "visible": 1 * (rng.random(N) < 0.2),
    })  # fmt: skip


def helicopter(x, table):
    for noise, block in table.groupby("noise"):
        v, tau, rows = 100, 0.5, list(block.itertuples())
        for t, following in itertools.pairwise(rows):
            e, jump = t.outcome - t.prediction, x.hazard * 300**-x.sensitivity
            stay = (1 - x.hazard) * norm.pdf(e, 0, np.sqrt(noise**2 + v)) ** x.sensitivity
            omega = jump / (jump + stay)
            belief = t.prediction + (omega + tau - omega * tau) * e
            if t.visible:
                v, belief = 1 / (1 / v + 1), (belief / v + t.mean) / (1 / v + 1)
                tau = v / (v + noise**2)
            v = omega * noise**2 + (1 - omega) * (tau * noise**2 + omega * (e * (1 - tau)) ** 2)
            v /= np.exp(x.overconfidence)
            tau, a, moved = (
                v / (v + noise**2),
                belief - t.prediction,
                following.prediction - t.prediction,
            )
            p = expit(-x.steepness * (abs(a) - x.threshold))
            density = norm.pdf(moved, a, x.motor_sd + x.update_sd * abs(a))
            yield np.log(p * (moved == 0) + (1 - p) * density + 1e-12)


def three_arms_table(rng):
    table = pd.DataFrame({"block": np.arange(N) // 16, "p1": 0.2, "p2": 0.5, "p3": 0.8})
    return table.assign(choice=rng.integers(1, 4, N), outcome=rng.integers(2, size=N))


def three_arms(x, table):
    for _, game in table.groupby("block"):
        counts = np.full((3, 2), x.prior_count)
        for t in game.itertuples():
            values = x.preference * counts[:, 1] / counts.sum(axis=1) + novelty(counts)
            yield np.log(softmax(x.precision * values)[t.choice - 1])
            counts[t.choice - 1, t.outcome] += x.win_rate if t.outcome else x.loss_rate


ANALYSES = ["volatility", "horizon", "working_memory", "conflict", "range", "helicopter"]


def example(name):
    table = globals()[f"{name.removesuffix('_agent')}_table"](np.random.default_rng(0))
    return table, wv.fit.read(table.assign(participant=0), ROOT / f"examples/{name}.toml")


@pytest.mark.parametrize("name", [*ANALYSES, "three_arms", "volatility_agent", "range_agent"])
def test_an_analysis_is_a_short_file_whose_model_equals_its_equations(name):
    assert len((ROOT / f"examples/{name}.toml").read_text().splitlines()) <= 25
    table, data = example(name)
    model, trials = next(iter(chosen_models(None, data).values())), data["0"]
    loop, space = globals()[name.replace("range", "range_", name == "range")], model._space
    x = space.x_of_z(space.prior.draw(8, 0))
    expected = [list(loop(pd.Series(row, space.names), table)) for row in x]
    assert_allclose(model.likelihood(trials)(x)[:, trials.scored], expected, rtol=1e-7, atol=1e-9)


@pytest.mark.skipif(not DATA.exists(), reason="real people's data are kept outside")
@pytest.mark.parametrize("name", ANALYSES)
def test_each_person_has_the_references_likelihood(name):
    at_reference = runpy.run_path(str(ROOT / "benchmarks/analyses.py"))["at_reference"]
    table = at_reference(name, DATA)
    assert (table.n_choices == table.n).all()
    assert table.gap.max() < 1e-3


def test_the_hierarchical_gaussian_filters_expect_what_pyhgf_does():
    stored = json.loads((ROOT / "tests/reference/hgf.json").read_text())
    u = np.array(stored["inputs"])
    choice = np.arange(len(u)) // 2 % 2
    data = wv.fit.read(pd.DataFrame({"choice": choice, "outcome": 1 * (u == choice)}), "table")
    for case in stored["cases"]:
        (model,) = chosen_models(f"hgf{case['levels']}", data).values()
        model = model.freeing({"kappa": wv.fit.Parameter(0, 2)} if case["kappa"] else {})
        x, p = [(case | {"zeta": 2})[name] for name in model.parameters], np.array(case["expected"])
        second = p**2 / (p**2 + (1 - p) ** 2)
        found = np.exp(model.likelihood(data["0"])([x]).ravel())
        assert_allclose(found, np.where(choice, second, 1 - second), atol=1e-9)


def test_a_copy_of_a_standard_model_is_fitted_by_one_command(tmp_path):
    example("horizon")[0].assign(participant=0).to_csv(tmp_path / "games.csv", index=False)
    assert windvane("new", tmp_path / "mine.py", "--starter", "horizon").exit_code == 0
    models = ["--model", tmp_path / "mine.py", "--model", "horizon", "--starts", 2]
    task = ["--task", ROOT / "examples/horizon.toml", "--out", tmp_path / "fit"]
    done = windvane("fit", tmp_path / "games.csv", *task, *models)
    assert done.exit_code == 0, done.stderr
    fits = pd.read_csv(tmp_path / "fit/fits.csv")
    assert fits.model.tolist() == ["mine", "horizon"]
    assert fits.nll[0] == pytest.approx(fits.nll[1])
    assert (fits.n_choices == N // 5).all()
