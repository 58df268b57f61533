"""The models `full` and `full-delta`, against their equations as docs/people.md has them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, expit, softmax

import windvane as wv
from windvane.fit.tasks import chosen_models
from windvane.models.full_parameters import PARAMETERS
from windvane.worlds import Reversal, TwoStep
from windvane.worlds.experiments import Bandit

BOTH = pytest.mark.parametrize("name", ["full", "full-delta"])


def all_free(name, task):
    model = chosen_models(name, task)[name]
    model = model.freeing({each: PARAMETERS[each] for each in model._links.fixed})
    x = model._space.x_of_z(model._space.prior.draw(8, 0))
    return model, x, [dict(zip(model.parameters, row, strict=True)) for row in x]


class Values:
    """Counts of liked outcomes, or else a delta rule."""

    def __init__(self, p, shape, delta):
        self.p, self.delta, (self.w, self.n) = p, delta, np.zeros((2, *shape))

    def worth(self, precision):
        p = self.p
        if self.delta:
            return p["optimism"] + self.w + p["information"] / precision / (2 * self.n + 4)
        counts = np.array([self.w + 2 * p["optimism"], self.n - self.w + 2 - 2 * p["optimism"]])
        shares = counts / (self.n + 2)
        novelty = (shares * (digamma(counts + 1) - digamma(self.n + 3) - np.log(shares))).sum(0)
        return shares[0] + p["information"] / precision * novelty

    def learn(self, likings):
        self.w, self.n = (1 - self.p["forgetting"]) * np.array([self.w, self.n])
        for at, liked in likings.items():
            rate = self.p["overwrite"]
            gain = rate * (liked - self.p["optimism"]) if self.delta else liked
            self.w[at], self.n[at] = (1 - rate) * self.w[at] + gain, (1 - rate) * self.n[at] + 1


class Habits:
    def __init__(self, p, options):
        self.p, self.m, self.q = p, 0.5, np.zeros((options, options))
        self.restart()

    def restart(self):
        self.last, (self.e, self.s) = None, np.zeros((2, len(self.q)))

    def logits(self, habit="habit"):
        p, last = self.p, self.last
        logits = p[habit] * np.log1p(self.e) + p["slow_habit"] * np.log1p(self.s)
        if last is not None:
            others = np.arange(len(logits)) != last
            counts = self.q[last, others] + 1
            logits[others] += p.get("sequence", 0) * np.log(counts / counts.mean())
            logits[last] += p["staying"] * (self.m - 0.5)
        return logits

    def learn(self, action, share=1):
        self.e = (1 - self.p["habit_forgetting"]) * self.e + share * np.eye(len(self.e))[action]
        self.s = (1 - self.p["slow_forgetting"]) * self.s + np.eye(len(self.e))[action]
        self.q *= 1 - self.p.get("sequence_forgetting", 0)
        if self.last is not None:
            self.q[self.last, action] += 1
            self.m += 0.3 * ((action == self.last) - self.m)
        self.last = action


def log_chance(p, logits, action, offered=True):
    offered = np.broadcast_to(offered, len(logits))
    chances = softmax(np.where(offered, logits, -np.inf))
    return np.log((1 - p["lapse"]) * chances[action] + p["lapse"] / offered.sum())


def one_choice(p, delta, trials, rewards, forgone=None):
    options, stimuli = trials.sizes[0], trials.outcomes[:, 0, 0]
    habits, scores = [Habits(p, options) for _ in range(stimuli.max() + 1)], []
    point = start = p["reference_start"]
    for i, (s, (a,), r) in enumerate(zip(stimuli, trials.actions, rewards, strict=True)):
        if not i or trials.runs[i] > trials.runs[i - 1]:
            values, t = Values(p, (len(habits), options), delta), 0
            point = start + p["reference_carry"] * (point - start)
            for each in habits:
                each.restart()
        if a < 0:
            scores.append(0)
            continue
        logits = p["precision"] * values.worth(p["precision"])[s]
        logits[1] += p.get("press_avoid" if s % 2 else "press_win", 0)
        offered = True if trials.available is None else trials.available[i, 0]
        logits = ((5 + t) / 50) ** p["practice"] * logits + habits[s].logits()
        scores.append(log_chance(p, logits, a, offered))
        seen = {} if np.isnan(r) else {a: r}
        if seen and forgone is not None and not np.isnan(forgone[i]):
            seen[np.flatnonzero(offered).sum() - a] = forgone[i]
        slope = 4 * p["reference_slope"]
        values.learn({(s, k): expit(slope * (x - point)) for k, x in seen.items()})
        point += p["reference_rate"] * np.nan_to_num(r - point)
        habits[s].learn(a)
        t += 1
    return scores


def check(name, data, oracle):
    (model, x, named), trials = all_free(name, data), next(iter(data.values()))
    expected = [oracle(p, name == "full-delta", trials) for p in named]
    assert_allclose(model.likelihood(trials)(x).reshape(8, -1), expected, rtol=1e-8)


def paired_table(trials=60):
    rng = np.random.default_rng(0)
    left, right = np.array([rng.permutation(4)[:2] for _ in range(trials)]).T
    blank = rng.random((3, trials)) < [[0.05], [0.1], [0.4]]
    choice = np.where(rng.random(trials) < 0.5, left, right)
    columns = np.where(blank.cumsum(axis=0), np.nan, [choice, *rng.integers(-5, 16, (2, trials))])
    return pd.DataFrame(dict(zip(["choice", "outcome", "forgone"], columns, strict=True))).assign(
        participant=1,
        block=np.arange(trials) // 20,
        trial=np.arange(trials),
        left=left,
        right=right,
    )


def read_pairs(table, task="bandit", **columns):
    columns = {"available": ["left", "right"]} | columns
    return wv.fit.read(table, task, columns=columns, outcome_range=(-5, 15), restart="block")


@BOTH
@pytest.mark.parametrize("task", ["bandit", "table"])
def test_a_bandit_with_offers_restarts_blanks_and_forgone_outcomes(name, task):
    table = paired_table()
    rewards, forgone = (table[["outcome", "forgone"]].to_numpy().T + 5) / 20
    check(name, read_pairs(table, task), lambda *given: one_choice(*given, rewards, forgone))


@BOTH
@pytest.mark.parametrize("task", ["go-no-go", "reversal"])
def test_tasks_of_wins_and_losses(name, task):
    data = wv.fit.simulate(task, name, 1, 60)
    check(name, data, lambda p, delta, trials: one_choice(p, delta, trials, trials.success))


@BOTH
def test_gambling_amounts_saturate_in_the_tables_unit(name):
    table = wv.fit.simulate("gambling", name, 1, 60).table()
    rewards = 0.5 + 0.5 * np.tanh((table.gain - table.loss).to_numpy() / 200)
    data = wv.fit.read(table.assign(gain=table.gain / 10, loss=table.loss / 10), "gambling")
    check(name, data, lambda *given: one_choice(*given, rewards))


def two_steps(p, delta, trials):
    values, habits = Values(p, (3, 2), delta), [Habits(p, 2) for _ in range(3)]
    point, scores, paths = p["reference_start"], [], np.array([[0.7, 0.3], [0.3, 0.7]])
    places = trials.outcomes[:, 1, 0]
    for t, (z, (a, c), r) in enumerate(zip(places, trials.actions, trials.success, strict=True)):
        worth, scale = values.worth(p["precision"]), ((5 + t) / 50) ** p["practice"]
        first = scale * p["precision"] * paths @ worth[1:].max(axis=1) + habits[0].logits()
        scores.append(log_chance(p, first + p.get("model_free", 0) * values.w[0], a))
        second = scale * p["precision_2"] * worth[z] + habits[z].logits("habit_2")
        scores.append(log_chance(p, second, c))
        liked = expit(4 * p["reference_slope"] * (r - point))
        values.learn({(0, a): liked, (z, c): liked})
        point += p["reference_rate"] * (r - point)
        if not delta:  # the fast habit is one table, which fades as a whole
            habits[3 - z].e *= 1 - p["habit_forgetting"]
        for place, action in (0, a), (z, c):
            habits[place].learn(action, 1 if r else p.get("unpaid", 1))
    return scores


@BOTH
def test_the_two_step_task(name):
    check(name, wv.fit.simulate("two-step", name, 1, 60), two_steps)


@BOTH
def test_a_hint_is_followed(name):
    values = {"precision": 20, "hint_value": 0.6, "habit": 0, "slow_habit": 0, "forgetting": 0.3}
    data = wv.fit.simulate(Reversal(hints=True), name, 1, 400, parameters=values)
    (trials,) = data.values()
    named, then = trials.outcomes[:-1, 1, 0] - 3, trials.actions[1:, 0]
    assert (then == named)[named >= 0].sum() > 4 * (then == 1 - named)[named >= 0].sum() + 10


@BOTH
@pytest.mark.parametrize("world", [Bandit(tuple("abc")), Reversal(hints=True), TwoStep()], ids=repr)
def test_every_part_matters(name, world):
    (trials,) = wv.fit.simulate(world, name, 1, 60).values()
    model = chosen_models(name, world)[name]
    x = dict(zip(model.parameters, model._space.typical + 0.1, strict=True))

    def score(model):
        return model.likelihood(trials)([[x[each] for each in model.parameters]]).sum()

    for part, values in model.parts.items():
        assert abs(score(wv.fit.ablation.lacking(model, values)) - score(model)) > 1e-6, part


def test_the_released_agent_counts_a_forgone_outcome_as_it_would_its_own():
    table = pd.DataFrame({"choice": [0, 1, 0], "outcome": [1, 1, 0], "forgone": [0, None, 1]})
    data = wv.fit.read(table.assign(participant=1, trial=range(3)), "bandit")
    model = chosen_models("no-forgetting", data)["no-forgetting"]
    model = model.fixing({"habit": 0, "habit_forgetting": 0, "information": 0})
    expected = [0.5, expit(3 * (1 / 3 - 2 / 3)), expit(3 * (2 / 3 - 2 / 4))]
    assert_allclose(np.exp(model.likelihood(data["1"])([[3.0]])).ravel(), expected)


@BOTH
def test_a_simulated_person_learns_from_the_forgone_outcomes_that_it_was_shown(name):
    table = paired_table(120).dropna(subset="forgone")
    data = wv.fit.simulate(read_pairs(table), name, 1)
    (trials,) = data.values()
    forgone = (trials.columns["forgone"] + 5) / 20
    check(name, data, lambda *given: one_choice(*given, trials.success, forgone))


def test_a_forgone_outcome_that_is_unclear_or_out_of_range_is_refused():
    table = paired_table()
    with pytest.raises(wv.Error, match="two options on offer"):
        wv.fit.estimate(read_pairs(table, available=""), "full")
    with pytest.raises(wv.Error, match="outside the outcome range"):
        wv.fit.estimate(read_pairs(table.assign(forgone=table.forgone + 30)), "full")


@BOTH
def test_a_table_without_rewards_is_refused(name):
    table = paired_table()[["participant", "trial", "choice", "outcome"]]
    for each, remedy in (table, "--outcome-range"), (table.drop(columns="outcome"), "outcome=NAME"):
        with pytest.raises(wv.Error, match=remedy):
            wv.fit.estimate(wv.fit.read(each, "table"), name)
