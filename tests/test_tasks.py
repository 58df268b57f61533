"""The tasks of one choice a trial, from their tables to their reports."""

import numpy as np
import pandas as pd
import pytest
from labs import following, refusal, saved
from studies import windvane

import windvane as wv
from windvane.experiment.behaviour import responses_of
from windvane.fit import Choices, read, replay
from windvane.fit.tasks import chosen_models


def counting(data, **settings):
    """One prior win and loss for each option, no forgetting, and softmax(2 P(win))."""
    model = data.world.model().replace(E=None, E_dependencies=None)
    agent = wv.Agent(model, precision=2, action_precision=1, information_gain=0, **settings)
    return replay(agent, next(iter(data.values()))).nll


@pytest.mark.parametrize("task", ["bandit", "reversal"])
def test_blocks_with_new_options_restart_learning(task):
    table = pd.DataFrame(
        {"subjID": 1, "block": [1, 1, 1, 2, 2], "choice": [1, 1, 1, 2, 2], "outcome": 1}
    )
    codes = {"choice": [1, 2], "outcome": [-1, 1]}
    assert counting(read(table, task, codes=codes, restart="block")) == pytest.approx(
        2.940982, abs=1e-6
    )
    assert counting(read(table, task, codes=codes, restart="never")) == pytest.approx(
        3.580361, abs=1e-6
    )


def test_short_games_share_one_set_of_parameters():
    model = wv.worlds.Reversal().model().replace(E=None)
    games = Choices([["start", "win"]] * 5, [0, 0, 0, 1, 1], blocks=[*"aaabb"])
    found = replay(wv.Agent(model, precision=2, action_precision=1, information_gain=0), games)
    assert found.nll == pytest.approx(2.940982, abs=1e-6)


OFFERS = [(0, 1), (1, 2), (0, 2), (0, 1)]


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"available": [f"{a},{b}" for a, b in OFFERS]}, {}),
        ({"offered": [f"[{a} {b}]" for a, b in OFFERS]}, {}),
        (
            dict(zip(["left", "right"], zip(*OFFERS, strict=True), strict=True)),
            {"available": "left,right"},
        ),
        (
            {f"has{i}": [i in offer for offer in OFFERS] for i in range(3)},
            {"available": ["has0", "has1", "has2"]},
        ),
    ],
)
def test_only_the_options_on_offer_compete(columns, named):
    table = pd.DataFrame({"choice": [0, 1, 0, 1], "outcome": [1, 0, 1, 0], **columns})
    data = read(table, "bandit", columns=named | {"participant": ""}, codes={"choice": [0, 1, 2]})
    assert counting(data, lapse=0.1) == pytest.approx(3.072072, abs=1e-6)
    assert counting(read(data.table(), "bandit"), lapse=0.1) == pytest.approx(3.072072, abs=1e-6)


def test_a_lone_offer_is_forced_and_a_choice_that_was_not_on_offer_is_refused():
    table = pd.DataFrame({"choice": [*"abb"], "outcome": [1, 0, 1], "available": ["a", "a b", ""]})
    assert "Choices: 2, besides 1 that were forced" in repr(read(table, "bandit"))
    assert "row 1, column 'choice': b was chosen" in refusal(table.assign(available="a"), "bandit")


def test_an_amount_adds_its_share_to_the_wins_and_the_rest_to_the_losses():
    table = pd.DataFrame({"choice": [1, 2, 1], "outcome": [30, 10, 50]})
    for given, reward in ((10, 50), 0.5), ((0, 100), 0.3):
        data = read(table, "bandit", outcome_range=given)
        record = replay(wv.Agent(data.world.model()), data["0"], record="counts").record
        assert record.counts["A"][1][0, 0, 1, 1:, 0, 1] == pytest.approx([2 - reward, 1 + reward])
    assert "Outcomes from 0 to 100" in repr(data)
    assert "row 2, column 'outcome': 50 is outside" in refusal(
        table, "bandit", outcome_range=[0, 40]
    )


def test_hbayesdms_layouts_load_as_they_are(tmp_path):
    cards = "subjID\tchoice\tgain\tloss\n1\t3\t50\t-50\n1\t1\t100\t-250\n1\t2\t100\t0\n"
    gambling = read(saved(tmp_path, cards, "igt.txt"), "gambling")
    assert gambling.table().to_numpy()[:, 2:].tolist() == [[2, 50, 50], [0, 100, 250], [1, 100, 0]]
    assert gambling["1"].success.tolist() == [1, 0, 1]
    assert following(tmp_path / "igt.txt", task="bandit")["1"].success.tolist() == [0.6, 0, 1]
    cues = "subjID\tcue\tkeyPressed\toutcome\n1\t2\t1\t0\n1\t1\t1\t1\n1\t2\t0\t-1\n2\t2\t0\t0\n"
    table = read(saved(tmp_path, cues, "gng.txt"), "go-no-go").table()
    assert (table.valence.tolist(), table.outcome.tolist()) == ([-1, 1, -1, -1], [0, 1, -1, 0])


BANDIT = pd.DataFrame({"choice": [1, 2, 3, 4] * 10, "outcome": 3 * np.arange(40) % 7})


@pytest.mark.parametrize("code", [0, -1, 99, "timeout"])
def test_a_code_for_a_missed_trial_does_not_become_an_option(code):
    table = pd.concat([BANDIT] * 3 + [pd.DataFrame({"choice": [code] * 2, "outcome": 0})])
    for options in {"task": "bandit"}, {"task": "gambling", "unit": 4}:
        data = following(table, **options)
        assert (len(data.world.options), data["0"].choices) == (4, 120)


def test_the_advice_for_other_tasks_and_codes_leads_home(tmp_path):
    three = pd.DataFrame({"choice": [0, 1, 2], "outcome": [0, 1, 1]})
    for table in (
        three,
        three.assign(choice=[1, 2, 3]),
        three.assign(choice=[0, 1, 0], outcome=[0, 1, 2]),
    ):
        assert "hint" not in (message := refusal(table))
        assert "--task bandit" in message
    assert "--task bandit" in refusal(three, codes={"choice": [0, 1, 2, 3]})
    words = BANDIT.assign(outcome=np.where(BANDIT.outcome > 3, "win", "loss"))
    assert following(words, task="bandit")["0"].success.tolist() == (BANDIT.outcome > 3).tolist()
    keys = BANDIT.assign(choice=BANDIT.choice + 48)
    assert following(keys, task="gambling").table().choice.tolist() == [0, 1, 2, 3] * 10
    images = pd.concat([BANDIT] * 2).assign(stimulus=range(80))
    assert following(images, task="bandit").world.stimuli == 1
    assert "may be thousands" in refusal(
        saved(tmp_path, 'choice,outcome\n1,"1,250"\n2,50\n'), "bandit"
    )
    net = BANDIT.assign(gain=BANDIT.outcome + 1, loss=0)
    assert following(net, task="gambling", unit=4).table().gain.tolist() == net.gain.tolist()
    assert following(net, 1, task="gambling", unit=4).table().gain.tolist() == net.outcome.tolist()
    mixed = pd.DataFrame({"block": [1, 2], "cue": 1, "choice": [0, 1], "outcome": [1, -1]})
    assert following(mixed, task="go-no-go").table().valence.tolist() == [1, -1]


def test_simulations_keep_to_the_cards_and_payoffs_that_a_person_met():
    cards = pd.DataFrame({"choice": [0, 1, 2, 3, 0, 0], "gain": [1, 2, 3, 4, 5, 6], "loss": 0})
    data = read(cards, "gambling", unit=2)
    assert data._task.as_met(data["0"]).payoffs[:3, 0, 0].tolist() == [1, 5, 6]
    table = pd.DataFrame({"choice": 0, "outcome": [10, 20, 30], "a": [10, 20, 30], "b": [0, 40, 5]})
    data = read(
        table, "bandit", columns={"payoffs": "a,b"}, codes={"choice": [0, 1]}, outcome_range=(0, 40)
    )
    contrary = wv.fit.Rival(
        lambda trial, pull: trial.choose([0.0, pull]), {"pull": wv.fit.Parameter(0, 99)}
    )
    assert wv.fit.simulate(data, contrary, 1, 3).table().outcome.tolist() == [0, 40, 5]


def test_summaries_of_behaviour_are_those_worked_out_by_hand():
    table = pd.DataFrame({
        "cue": [*"abababab"], "choice": [1, 0, 1, 1, 0, 1, 1, 1], "better": [1, 0] * 4,
        "outcome": [1, 0, 0, -1, 0, -1, 1, 0],
    })  # fmt: skip
    data = read(table, "go-no-go")
    found = {
        (measure.name, label): value
        for measure in data._task.measures(data["0"])
        for label, value in zip(
            measure.labels, measure.means(responses_of(data["0"], None)), strict=True
        )
    }
    assert (found["accuracy", "go to win"], found["accuracy", "no-go to avoid"]) == (0.75, 0.25)
    assert (found["stay", "win"], found["stay", "loss"]) == (0.5, 0.5)


@pytest.mark.parametrize(
    "task", ["bandit", "gambling", "go-no-go", "levers", "reversal", "two-step"]
)
def test_every_task_has_the_three_models_and_reads_its_own_tables(task):
    data = wv.fit.simulate(task, "fading-trace", 2, 60)
    assert {"active-inference", "no-habits", "fading-trace"} <= chosen_models(None, data).keys()
    model, again = chosen_models("no-habits", data)["no-habits"], read(data.table(), task)
    x = model._space.typical[None]
    assert model.likelihood(again["1"])(x) == pytest.approx(model.likelihood(data["1"])(x))


@pytest.mark.parametrize(
    ("task", "measure"), [("bandit", "switch"), ("gambling", "deck"), ("go-no-go", "accuracy")]
)
def test_a_task_is_fitted_reported_and_recovered_from_its_table(task, measure, tmp_path):
    table = wv.fit.simulate(task, participants=3, trials=40).table()
    path = saved(tmp_path, table.assign(block=table.trial // 20))
    common = ["--task", task, "--model", "no-habits", "--model", "fading-trace", "--starts", 1]
    done = windvane("fit", path, *common, "--restart", "block", "--out", tmp_path / "fit")
    assert done.exit_code == 0, done.stderr
    behaviour = pd.read_parquet(tmp_path / "fit/details/behaviour.parquet").dropna(subset="value")
    assert behaviour.groupby("measure").model.nunique()[[measure, "stay"]].tolist() == [2, 2]
    assert {"block", "trial"} < set(pd.read_csv(tmp_path / "fit/regressors.csv"))
    like = ["--like", tmp_path / "fit", "--participants", 3, "--trials", 50]
    done = windvane("recover", *common, *like, "--out", tmp_path / "again")
    assert done.exit_code == 0, done.stderr
