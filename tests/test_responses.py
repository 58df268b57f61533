"""What a model is given of a trial, how its responses are scored and drawn, and what is refused."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.special import log_expit
from scipy.stats import kstest, lognorm, norm

import windvane as wv
from windvane.fit import Candidate, Parameter, Rival, read
from windvane.fit.tasks import chosen_models
from windvane.worlds.experiments import Bandit

ANY = Parameter(-5, 5)
WIENER = {"drift": ANY, "boundary": Parameter(0.1, 5), "delay": Parameter(0, 1)}
WIENER["bias"] = Parameter(0, 1)


def one(table, task="table", **options):
    return read(pd.DataFrame(table), task, **options)["0"]


def scores(model, trials, *x):
    """Of one vector, which must be the same in lanes."""
    score = model.likelihood(trials)
    single = score([x])[0, :, 0]
    assert_allclose(score([x] * 8)[7, :, 0], single, rtol=1e-9, atol=1e-12)
    return single


def played(model, table, *x, **options):
    data = read(pd.DataFrame(table), "table", **options)
    return model.play(data._task.as_met(data["0"], model._learns), x, data["0"])


def named(name, data):
    return chosen_models(name, data)[name]


def wiener(trial, drift, boundary, delay, bias):
    trial.diffuse(drift, boundary, delay, bias)


def wiener_density(times, choice, *x):
    trials = one({"choice": choice, "rt": times}, codes={"choice": [0, 1]})
    return np.exp(scores(Rival(wiener, WIENER), trials, *x))


def test_the_diffusion_density_is_hddms():
    cases = pd.DataFrame(
        json.loads((Path(__file__).parent / "reference/diffusion.json").read_text())["cases"]
    )
    score = Rival(wiener, WIENER).likelihood(one(cases[["choice", "rt"]]))
    x = cases[list(WIENER)].to_numpy()
    assert_allclose(score(x)[..., 0].diagonal(), cases.log_density, rtol=0, atol=1e-6)
    singly = [score(row[None])[0, case, 0] for case, row in enumerate(x)]
    assert_allclose(singly, cases.log_density, rtol=0, atol=1e-6)


@pytest.mark.parametrize("x", [(1.2, 1.5, 0.3, 0.3), (0, 2, 0.1, 0.6), (-4, 0.6, 0, 0.85)])
def test_simulated_choices_and_times_follow_that_density(x):
    drawn = played(Rival(wiener, WIENER), {"choice": np.arange(4_000) % 2, "rt": 1.0}, *x)
    grid, mass = x[2] + np.geomspace(1e-5, 25, 2_000), 0
    for choice in 0, 1:
        below = cumulative_trapezoid(wiener_density(grid, choice, *x), grid, initial=0)
        times, mass = drawn.columns["rt"][drawn.actions[:, 0] == choice], mass + below[-1]
        assert len(times) / 4_000 == pytest.approx(below[-1], abs=0.025)
        assert kstest(np.interp(times, grid, below / below[-1]), "uniform").pvalue > 0.005
    assert mass == pytest.approx(1, abs=1e-4)


def leaning(trial, slope, offer):
    trial.choose([0.0, slope * offer])


LEANING = Rival(leaning, {"slope": ANY})
OFFERS = {"offer": [1, -0.5, 2, 0], "choice": [1, 1, 0, 0], "rt": [0.6, 1.1, 0.15, 2.0]}


def leaning_agent():
    model = Bandit().model().replace(E=None, E_dependencies=None, C=None)
    sure = np.zeros_like(np.asarray(model.A[1]))
    sure[0, 0, 0] = sure[1, 0, 1] = sure[2, 0, 2] = 1
    agent = wv.Agent(model.replace(A=[np.eye(1), sure]), action_precision=1, information_gain=0)
    return Candidate(agent, {"slope": ANY}, {"C.feedback.win": lambda slope, offer: slope * offer})


@pytest.mark.parametrize("make", [lambda: LEANING, leaning_agent], ids=["rival", "agent"])
def test_times_are_added_to_any_model_of_choices(make):
    table, model = pd.DataFrame(OFFERS), make()
    trials, logit = one(table.assign(outcome=table.choice)), 1.3 * table.offer.to_numpy()
    chosen = log_expit(np.where(table.choice, logit, -logit))
    assert_allclose(scores(model, trials, 1.3), chosen)
    joint = [
        wiener_density([t.rt], t.choice, 1.3 * t.offer / 1.4, 1.4, 0.2, 0.5)[0]
        for t in table.itertuples()
    ]
    p = np.exp(log_expit([logit, -logit]))
    entropy = -(p * np.log(p)).sum(axis=0)
    for times, x, density in (
        ("diffusion", (1.4, 0.2), joint / np.exp(chosen)),
        (
            "log-normal",
            (0.4, 0.7, 0.5, 0.2),
            lognorm(0.5, 0.2, 0.4 * np.exp(0.7 * entropy)).pdf(table.rt),
        ),
        ("unlinked", (0.4, 0.5, 0.2), lognorm(0.5, 0.2, 0.4).pdf(table.rt)),
    ):
        expected = chosen + np.log(0.98 * density + 0.02 / table.rt.max())
        assert_allclose(scores(model.with_times(times), trials, 1.3, *x), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("times", "x"), [("diffusion", (1.4, 0.2)), ("log-normal", (0.4, 0.7, 0.5, 0.2))]
)
def test_added_times_are_drawn_as_they_are_scored_and_beat_the_unlinked_baseline(times, x):
    table = {"offer": np.resize([-2, 0, 0.5, 3], 1_500), "choice": np.arange(1_500) % 2, "rt": 4.0}
    drawn = played(LEANING.with_times(times), table, 1.3, *x)
    table |= {"choice": drawn.actions[:, 0], "rt": drawn.columns["rt"]}
    data = read(pd.DataFrame(table), "table")
    fits = wv.fit.estimate(data, {"mine": LEANING}, times=times, starts=3, holdout=0, threads=1)
    mine, unlinked = (fits.table.set_index("model").loc[n] for n in ("mine", "mine+unlinked"))
    found = mine[list(LEANING.with_times(times).parameters)].to_numpy(float)
    assert_allclose(found, (1.3, *x), rtol=0.15)
    assert mine.nll < unlinked.nll - 20


def mixture(trial, lapse):
    trial.choose(chances=(1 - lapse) * np.array([0.7, 0.3, 0.0]) + lapse / 3)


def test_given_chances_are_scored_drawn_and_shared_among_what_is_on_offer():
    model, chances = Rival(mixture, {"lapse": Parameter(0, 1)}), np.array([0.59, 0.31, 0.1])
    trials = one({"choice": [0, 1, 2, 1], "available": ["0 1 2"] * 3 + ["1 2"]})
    assert_allclose(np.exp(scores(model, trials, 0.3)), [*chances, 0.31 / 0.41])
    drawn = played(model, {"choice": np.arange(3_000) % 3}, 0.3).actions[:, 0]
    assert_allclose(np.bincount(drawn) / 3_000, chances, atol=0.03)


def follower(trial, last, pull, sd):
    last[0] = trial.respond(pull * last[0], sd)


def test_a_number_is_normal_about_its_mean_and_is_returned():
    model = Rival(follower, {"pull": ANY, "sd": Parameter(0, 5)}, {"last": [1]})
    trials = one({"response": [0.5, np.nan, -1.5, 2.25], "scored": [1, 1, 0, 1]})
    expected = [norm.logpdf(0.5, 0.8, 2), 0, 0, norm.logpdf(2.25, -1.2, 2)]
    assert_allclose(scores(model, trials, 0.8, 2), expected)
    drawn = played(model, {"response": np.arange(2_000) / 7}, 0.8, 2, world="fixed")
    numbers = drawn.columns["response"]
    assert kstest(numbers[1:] - 0.8 * numbers[:-1], norm(0, 2).cdf).pvalue > 0.005


def test_any_other_likelihood_is_taken_at_its_word_but_cannot_be_simulated():
    def laplace(trial, width, response):
        trial.score(-abs(response) / width - math.log(2 * width))

    model, table = Rival(laplace, {"width": Parameter(0.1, 5)}), {"response": [0.5, -1.5]}
    assert_allclose(scores(model, one(table), 0.5), [-1, -3])
    with pytest.raises(wv.Error, match="cannot simulate"):
        played(model, table, 0.5)


def delta_rule(trial, values, alpha, beta):
    choice = trial.choose(beta * values)
    values[choice] += alpha * (trial.reward - values[choice])


DELTA_RULE = Rival(delta_rule, {"alpha": Parameter(0, 1), "beta": Parameter(0, 9)}, {"values": 0.5})
BANDIT = {"choice": [0, 1, 0, 0, 1, 0], "outcome": [1, 0, 1, 0, 1, 1.0]}


@pytest.mark.parametrize("name", ["mine", "rw-sticky", "active-inference", "recency-only"])
def test_an_unscored_trial_teaches_and_a_blank_outcome_does_not(name):
    table = pd.DataFrame(BANDIT)
    model = DELTA_RULE if name == "mine" else named(name, read(table, "bandit"))
    still = {"stickiness": 0, "habit": 0, "forgetting": 0}
    x = [still.get(n, each.typical) for n, each in model.parameters.items()]
    whole = scores(model, one(table, "bandit"), *x)
    counted = np.array([0, 1, 0, 1, 1, 1])
    assert_allclose(scores(model, one(table.assign(scored=counted), "bandit"), *x), whole * counted)
    unseen = pd.concat([table[:3], table[3:4].assign(outcome=np.nan), table[3:]])
    assert_allclose(scores(model, one(unseen, "bandit"), *x), whole[[0, 1, 2, 3, 3, 4, 5]])


def test_built_in_rivals_learn_from_forgone_outcomes_on_the_rewards_scale():
    table = pd.DataFrame(BANDIT).assign(forgone=[1, np.nan, 0, 1, 0, 0])
    points = table.assign(outcome=30 * table.outcome - 10, forgone=30 * table.forgone - 10)
    q, expected = np.full(2, 0.5), []
    for t in table.itertuples():
        expected.append(log_expit(4 * (q[t.choice] - q[1 - t.choice])))
        q[t.choice] += 0.3 * (t.outcome - q[t.choice])
        q[1 - t.choice] += 0.3 * np.nan_to_num(t.forgone - q[1 - t.choice])
    for data in read(table, "bandit"), read(points, "bandit"):
        assert_allclose(scores(named("rw-sticky", data), data["0"], 0.3, 4, 0), expected)


@pytest.mark.parametrize("name", ["kalman", "kalman-probit"])
def test_a_filter_learns_as_much_from_a_forgone_outcome_as_from_a_chosen_one(name):
    table = pd.DataFrame({"choice": [0, 0], "outcome": [0.9, 0.5], "forgone": [0.2, 0.4]})
    settings = {
        "spread": 0.05,
        "noise": 0.1,
        "drift": 0.01,
        "pull": 0.9,
        "centre": 0.5,
        "@derived": 1,
    }
    found = []
    for each in table, table.assign(choice=[1, 0], outcome=[0.2, 0.5], forgone=[0.9, 0.4]):
        data = read(each, "bandit", outcome_range=(0, 1), codes={"choice": [0, 1]})
        trials = data["0"].with_columns(**{n: np.full(2, v) for n, v in settings.items()})
        found.append(scores(named(name, data), trials, *(3, 1, 0)[: 3 - ("probit" in name)])[1])
    assert found[0] == pytest.approx(found[1])
    assert found[0] > math.log(0.6)


def test_a_simulated_rival_sees_what_its_own_choice_forwent():
    """It takes the option that paid last, which it knows only if both are shown rightly."""
    best = np.random.default_rng(0).integers(2, size=60)
    table = pd.DataFrame({"choice": np.arange(60) % 2}).assign(
        outcome=lambda t: 5 * (t.choice == best)
    )
    data = read(table.assign(forgone=5 - table.outcome), "bandit")
    drawn = named("rw-sticky", data).play(data._task.as_met(data["0"]), [1, 100, 0], data["0"])
    assert (drawn.actions[1:, 0] == best[:-1]).all()


def unsummed(trial, slope, offer):
    trial.choose(chances=np.array([0.5, 0.5 + (offer > 1.5) + 0 * slope]))


def sometimes(trial, slope, offer):
    if offer < 1.5:
        trial.choose([0.0, slope])


THREE = {"choice": [0, 1, 2, 0], "outcome": [0, 1, 1, 0]}
BAD = [
    (LEANING, {"offer": None, "ofer": 1}, r"Did you mean 'ofer'.*t\.csv has no such.*--derive"),
    (LEANING, {"offer": [1, 1, np.nan, 1]}, r"t\.csv, row 4, column 'offer' is blank.*offer=0"),
    (LEANING, {"offer": [1, 1, "high", 1]}, r"t\.csv, row 4, column 'offer': 'high'.*--codes"),
    (
        leaning_agent,
        {"offer": [1, 1, np.nan, 1], "outcome": [1, 1, 0, 0]},
        r"t\.csv, row 4.*blank.*--where",
    ),
    (leaning_agent, {"offer": None}, r"name in a link.*t\.csv has no such.*--derive"),
    (LEANING, {"slope": 2}, r"'slope' is both a parameter and a column.*t\.csv, row 2.*--derive"),
    (leaning_agent, {"slope": 2}, r"'slope' is both a parameter and a column.*t\.csv, row 2"),
    (
        LEANING.with_times("diffusion"),
        {"rt": [600, 900, 450, 700]},
        r"t\.csv, row 2.*millis.*rt/1000",
    ),
    (LEANING.with_times("diffusion"), {"rt": [1, 1, 0, 1]}, r"t\.csv, row 4.*above 0.*scored=rt>0"),
    (LEANING.with_times("log-normal"), {"rt": None}, r"t\.csv has no such column.*--derive"),
    (LEANING.with_times("diffusion"), THREE, r"t\.csv, row 2.*--times log-normal"),
    (Rival(unsummed, {"slope": ANY}), {}, r"t\.csv, row 4.*do not sum to 1\. Divide"),
    (Rival(sometimes, {"slope": ANY}), {}, r"t\.csv, row 4.*must respond once.*trial\.choose"),
    (DELTA_RULE, {}, r"no outcome.*--column outcome=NAME"),
    ("fading-trace", THREE | {"forgone": [np.nan, 1, 0, 0]}, r"t\.csv, row 3.*--derive forgone="),
    ("fading-trace", {"outcome": [0, 1, 1, 0], "forgone": [0, 1, 7, 0]}, r"t\.csv, row 4.*not 7"),
]


@pytest.mark.parametrize(("model", "changes", "message"), BAD)
def test_bad_input_is_refused_with_its_file_row_and_remedy(model, changes, message, tmp_path):
    table = {name: values for name, values in (OFFERS | changes).items() if values is not None}
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    data, model = read(tmp_path / "t.csv", "table"), model() if callable(model) else model
    with pytest.raises(wv.Error, match=message):
        wv.fit.estimate(data, {"mine": model}, starts=1, holdout=0, threads=1)


def test_a_rival_that_never_responds_is_refused_when_it_is_made():
    with pytest.raises(wv.Error, match=r"never responds.*trial\.choose"):
        Rival(lambda trial, slope: slope, {"slope": ANY})


def test_a_model_that_breaks_down_is_not_simulated_as_if_it_chose():
    def rooted(trial, slope, offer):
        trial.choose([0.0, slope * np.sqrt(offer)])

    with pytest.raises(wv.Error, match="no number at trial 1"):
        played(Rival(rooted, {"slope": ANY}), OFFERS, 1)


def test_asking_for_feedback_excuses_no_blank_in_another_column():
    def capped(trial, slope, offer):
        trial.choose([0.0, slope * min(1.0, offer) + trial.feedback])

    with pytest.raises(wv.Error, match="column 'offer' is blank"):
        Rival(capped, {"slope": ANY}).likelihood(one(OFFERS | {"offer": [1, np.nan, 0, 1]}))
