"""Every rival, and every agent that is made for a task, against a loop of its own."""

import functools
import pickle

import loops
import numpy as np
import pandas as pd
import pytest
from experiments import TRIALS, experiment
from numpy.testing import assert_allclose
from test_released_models import PINNED

import windvane as wv
from windvane.fit import Parameter, Rival, read
from windvane.fit.tasks import chosen_models


def released(kind):
    """The models that the release had for a kind of table."""
    return chosen_models(list(PINNED["likelihoods"][kind]), experiment(kind)[1])


def filter_of(model, trials):
    columns = model._prepared(trials).columns
    return {name: columns[name][0] for name in ("centre", "spread", "noise", "drift", "pull")}


def loop_for(kind, name, model):
    options = {"hints": 3, "cued": 3, "gambling": 4}.get(kind, 2)
    if kind == "two-step":
        if name in ("recency", "learned-transitions", "gated-habits"):
            return functools.partial(loops.counts_two_step, unpaid=0.3 if "gated" in name else 1)
        cued = name in ("hybrid7", "hybrid8-forget")
        return (
            loops.fading_two_step
            if "fading" in name
            else functools.partial(loops.hybrid, cued=cued)
        )
    if name.startswith("kalman"):
        settings = filter_of(model, experiment(kind)[1]["0"])
        if name == "kalman-probit":
            settings |= {"probit": True, "noise": settings["spread"] / 10, "drift": 0, "pull": 1}
        return functools.partial(loops.kalman, options=options, **settings)
    if name.startswith("fading") or (name == "rw-sticky" and kind in ("cued", "amounts")):
        return functools.partial(loops.fading, options=options)
    if kind in ("reversal", "hints"):
        return functools.partial(loops.delta_rules, options=options)
    if isinstance(model, wv.fit.Candidate):
        plain = kind == "go-no-go" or name in ("no-forgetting", "no-recency")
        overwrite = 0 if plain else 0.9 if kind == "amounts" else 0.5
        return functools.partial(loops.counts, options=options, overwrite=overwrite)
    return getattr(loops, name.replace("-", "_"))


@pytest.mark.parametrize(
    "kind", ["reversal", "hints", "two-step", "gambling", "go-no-go", "cued", "amounts"]
)
def test_each_model_equals_its_equations(kind):
    table, data = experiment(kind)
    for name, model in released(kind).items():
        elsewhere = kind in ("reversal", "hints") or (
            kind == "two-step" and "habit_1" not in model.parameters
        )
        if (elsewhere and isinstance(model, wv.fit.Candidate)) or (name, kind) == (
            "kalman",
            "cued",
        ):
            continue  # test_replay.py has those agents
        loop, space = loop_for(kind, name, model), model._space
        for x in space.x_of_z(space.prior.draw(3, 0)):
            named = pd.Series(x, space.names)
            blocks = [loop(named, rows.itertuples()) for _, rows in table.groupby("block")]
            chances = np.reshape([p[a] for block in blocks for p, a in block], (len(table), -1))
            expected = np.log(chances) * ~table.forced.to_numpy()[:, None]
            found = model.likelihood(data["0"])(x[None])[0][table.index]
            assert_allclose(found, expected, rtol=1e-7, atol=1e-7, err_msg=name)


def test_the_kalman_filter_finds_the_tasks_noise_and_drift():
    rng = np.random.default_rng(0)
    means, choice = rng.normal(0, 1, (6_000, 2)).cumsum(axis=0), rng.integers(2, size=6_000)
    outcome = means[np.arange(6_000), choice] + rng.normal(0, 4, 6_000)
    table = pd.DataFrame({"choice": choice, "outcome": outcome})
    data = read(table, "bandit", outcome_range=(outcome.min(), outcome.max()))
    found = filter_of(chosen_models("kalman", data)["kalman"], data["0"])
    assert np.sqrt([found["drift"], found["noise"]]) * np.ptp(outcome) == pytest.approx(
        [1, 4], rel=0.15
    )


def delta_rule(trial, values, alpha, beta):
    choice = trial.choose(beta * values)
    values[choice] += alpha * (trial.reward - values[choice])


FREE = {"alpha": Parameter(0, 1), "beta": Parameter(0, 20)}


@pytest.mark.parametrize("kind", ["cued", "amounts"])
def test_a_users_rival_scores_and_plays_as_a_built_in_one_compiled_or_not(kind):
    def uncompiled(trial, values, alpha, beta):
        delta_rule(trial, values, alpha, float(repr(beta).strip("np.float64()")))

    _, data = experiment(kind)
    trials, ours = data["0"], chosen_models("rw-sticky", data)["rw-sticky"]
    world = data.world
    compiled = pickle.loads(pickle.dumps(Rival(delta_rule, FREE, {"values": 0.5})))
    with pytest.warns(wv.ModelWarning, match="uncompiled"):
        (slow := Rival(uncompiled, FREE, {"values": 0.5})).likelihood(trials)
    for rival in compiled, slow:
        assert_allclose(
            rival.likelihood(trials)([[0.3, 5]]), ours.likelihood(trials)([[0.3, 5, 0]])
        )
        assert (
            rival.play(world, [0.3, 5], trials).actions
            == ours.play(world, [0.3, 5, 0], trials).actions
        ).all()


def test_a_users_rival_is_fitted_and_its_state_is_among_the_regressors():
    rival = Rival(delta_rule, FREE | {"start": Parameter(0, 1)}, {"values": "start"})
    data = wv.fit.simulate("bandit", rival, 1, 2_000, parameters={"alpha": 0.3, "beta": 6})
    fits = wv.fit.estimate(data, {"mine": rival}, starts=2, holdout=0)
    assert (fits.table.alpha[0], fits.table.beta[0]) == pytest.approx((0.3, 6), rel=0.2)
    assert fits.regressors["values.1"][0] == pytest.approx(fits.table.start[0])


def test_a_rival_that_breaks_the_contract_is_told_how():
    def twice(trial, beta):
        trial.choose(np.zeros(2))
        trial.choose(np.zeros(2))

    def too_few(trial, beta):
        trial.choose([beta])

    trials, free = experiment("amounts")[1]["0"], {"beta": Parameter(0, 1)}
    for function, message in (twice, "once for each move"), (too_few, "one logit for each"):
        with pytest.raises(wv.Error, match=message):
            Rival(function, free).likelihood(trials)([[0.5]])
    with pytest.raises(wv.Error, match="takes no argument 'gamma'"):
        Rival(twice, free | {"gamma": Parameter(0, 1)})
    with pytest.raises(wv.Error, match="Did you mean 'values'"):
        Rival(lambda trial, value, beta: trial.choose(value), free, {"values": 0}).likelihood(
            trials
        )


@pytest.mark.parametrize("name", ["active-inference", "fading-trace"])
def test_parameters_may_differ_by_condition_while_learning_carries_on(name):
    _, data = experiment("amounts")
    model, conditions = chosen_models(name, data)[name], np.arange(TRIALS) % 2
    x = np.tile(model._space.typical, (2, 1))
    x[1, list(model.parameters).index("beta" if "beta" in model.parameters else "habit")] = 2
    apart = model.likelihood(data["0"])(x)
    found = model.likelihood(data["0"], conditions)(x[None])[0]
    assert_allclose(found, apart[conditions, np.arange(TRIALS)])


@pytest.mark.parametrize("name", ["active-inference", "fading-trace"])
def test_a_model_draws_its_choices_with_the_chances_that_it_scores_them_by(name):
    """Then the mean of 1 / P(choice) is the number of options on offer."""
    rng = np.random.default_rng(0)
    barred, stimulus = rng.integers(3, size=(2, 4_000))
    table = pd.DataFrame({
        "block": np.arange(4_000) // 20, "stimulus": stimulus,
        "choice": (barred + rng.integers(1, 3, 4_000)) % 3, "forced": rng.random(4_000) < 0.1,
        "available": [f"{(b + 1) % 3} {(b + 2) % 3}" for b in barred],
    })  # fmt: skip
    payoffs = rng.random((4_000, 3))
    table = table.assign(**{f"payoff{option}": each for option, each in enumerate(payoffs.T)})
    table["outcome"] = payoffs[np.arange(4_000), table.choice]
    data = read(table, "bandit", restart="block", outcome_range=(0, 1))
    model, real = chosen_models(name, data)[name], data["0"]
    x = [{"precision": 8, "information": 2}.get(n, p.typical) for n, p in model.parameters.items()]
    played = model.play(data._task.as_met(real), x, real)
    assert (played.actions[:, 0] != barred).all()
    assert (played.actions == real.actions)[real.forced].all()
    assert (played.outcomes[:, 0] == real.outcomes[:, 0]).all()
    same = (played.actions == real.actions)[:, 0]
    assert_allclose(played.success[same], real.success[same])
    chances = np.exp(model.likelihood(played)([x])[0][played.scored])
    assert (1 / chances).mean() == pytest.approx(2, abs=0.1)
    assert chances.mean() > 0.52


def test_an_agent_plays_just_as_it_would_in_a_simulation():
    world = wv.worlds.TMaze()
    agent = wv.Agent(world.model().learning("D.context"), wv.planning.Policies(2), precision=0.5)
    played = wv.fit.Candidate(agent, {"precision": Parameter(0, 2)}).play(
        world, [0.5], 30, episode=3
    )
    record = wv.simulate(agent, world, 30, first_episode=3, record="steps").record
    assert (played.outcomes == record.outcomes[0]).all()
    assert (played.actions == record.joint_actions[0]).all()
