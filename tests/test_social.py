"""Several players in one world."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import windvane as wv
from windvane.models import Parameter, Rival
from windvane.models.players import Player
from windvane.worlds import Always, Game, Random, Switching, TitForTat

M = np.array([[3, 0], [5, 1]])
DILEMMA = Game([M, M.T], ["cooperate", "defect"])
SAME = np.eye(2)
PENNIES = Game([2 * SAME - 1, 1 - 2 * SAME])
COORDINATION = Game([SAME, SAME])


def agents(world, **options):
    return [wv.Agent(world.model(p), **options) for p in range(len(world._interfaces))]


def by_player(run, column):
    players = run.trials.player.nunique()
    return run.trials[column].to_numpy().reshape(run.trials.episode.nunique(), -1, players)


def test_matching_pennies_is_played_at_a_half():
    run = wv.simulate(agents(PENNIES), PENNIES, 2000, 8)
    assert by_player(run, "action").mean(axis=(0, 1)) == pytest.approx(0.5, abs=0.02)
    assert (by_player(run, "payoff").sum(axis=2) == 0).all()


def test_a_dominant_strategy_is_played():
    assert wv.simulate(agents(DILEMMA), DILEMMA, 50, 8).trials.action.mean() > 0.99


def test_two_agents_settle_on_either_convention():
    late = by_player(wv.simulate(agents(COORDINATION), COORDINATION, 100, 32), "action")[:, -20:]
    assert (late[..., 0] == late[..., 1]).mean() > 0.99
    assert 0.2 < late.mean() < 0.8


def test_forgetting_follows_a_partners_change_sooner():
    partner = Switching([Always(0), Always(1)], change_at=[100])

    def lost(memory):
        agent = wv.Agent(COORDINATION.model(0), memory=memory)
        return (1 - by_player(wv.simulate([agent, partner], COORDINATION, 300, 8), "payoff")).sum(1)

    assert lost({"B": wv.memory.Decay(0.8)}).max() < 10 < 90 < lost(None).min()


def test_looking_ahead_cooperates_with_tit_for_tat():
    def late(horizon):
        model = DILEMMA.model(0, last_round=True)
        agent = wv.Agent(model, wv.planning.Backward(horizon), novelty=2)
        return by_player(wv.simulate([agent, TitForTat()], DILEMMA, 150, 4), "payoff")[:, 100:, 0]

    assert late(1).mean() < 1.1
    assert late(6).mean() > 2.8


@pytest.mark.parametrize("seed", range(3))
def test_agents_in_any_game_choose_as_counting_says(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 3)
    game = Game(rng.integers(-3, 4, (3, *sizes)))
    run = wv.simulate(agents(game, action_precision=1.5), game, 30, seed=seed, record=["steps"])
    counts = [np.ones(size) for size in sizes]
    for trial, played in enumerate(by_player(run, "action")[0]):
        for player in range(3):
            first, second = (c / c.sum() for p, c in enumerate(counts) if p != player)
            values = np.moveaxis(game.payoffs[player], player, 0) @ second @ first
            found = run.record[player].action_probabilities[0, trial, 0]
            assert found == pytest.approx(softmax(1.5 * values))
        assert (by_player(run, "payoff")[0, trial] == game.payoffs[:, *played]).all()
        for player, action in enumerate(played):
            counts[player][action] += 1


def test_in_turn_the_leader_learns_the_followers_reply():
    # Stackelberg: row 0 is dominant, but committing to row 1 makes the follower choose column 1.
    game = Game([[[2, 4], [1, 3]], [[1, 0], [0, 1]]], in_turn=True)
    players = [wv.Agent(game.model(0), novelty=8), wv.Agent(game.model(1))]
    assert by_player(wv.simulate(players, game, 200, 4), "action")[:, -50:].mean() > 0.95


def test_an_investor_trusts_only_a_trustee_with_guilt():
    game = wv.worlds.Trust()

    def sent(guilt):
        players = [wv.Agent(game.model(0), novelty=20), wv.Agent(game.model(1, guilt=guilt))]
        return by_player(wv.simulate(players, game, 200, 4), "action")[:, -50:, 0].mean()

    assert sent(0) < 0.1
    assert sent(0.8) > 1.9
    fair = wv.simulate([Always("send 100%"), Always("return 50%")], game, 1).trials
    assert fair.payoff.tolist() == [15, 15]


def test_three_who_share_their_beliefs_are_as_right_as_a_majority():
    world = wv.worlds.Signalling(3, 0.7)
    players = [wv.Agent(world.model(p, prior=1e6)) for p in range(3)]
    trials = wv.simulate(players, world, 5000, 2).trials
    assert trials.first_success.mean() == pytest.approx(0.7, abs=0.01)
    assert trials.success.mean() == pytest.approx(0.7**3 + 3 * 0.7**2 * 0.3, abs=0.012)


def test_an_agent_learns_whom_to_trust():
    world = wv.worlds.Signalling(3, [0.6, 0.95, 0.5])
    counts = wv.simulate(agents(world), world, 1000).agent(player=0).labelled().counts
    right = [np.trace(counts[n].unstack()) / counts[n].sum() for n in ("A.ahead1", "A.behind1")]
    assert right == pytest.approx([0.95, 0.5], abs=0.05)


def test_each_player_has_a_stream_that_depends_on_nothing_else():
    players = [wv.Agent(DILEMMA.model(0), lapse=1)] * 2
    whole = wv.simulate(players, DILEMMA, 200, 6, seed=3, threads=2)
    last = wv.simulate(players, DILEMMA, 200, seed=3, first_episode=5)
    actions = by_player(whole, "action")
    assert (actions[5] == by_player(last, "action")[0]).all()
    assert (actions[..., 0] == actions[..., 1]).mean() == pytest.approx(0.5, abs=0.05)
    beside = wv.simulate([Always(0), players[1]], DILEMMA, 200, 6, seed=3)
    assert (by_player(beside, "action")[..., 1] == actions[..., 1]).all()


def test_one_agent_in_a_list_is_one_agent():
    world = wv.worlds.ReversingBandit()
    agent = wv.Agent(world.model())
    assert wv.simulate([agent], world, 40).trials.equals(wv.simulate(agent, world, 40).trials)


def test_partners_follow_their_strategies():
    switching = Switching([Always("defect"), Random([1, 0])], period=3)
    run = wv.simulate([switching, TitForTat()], DILEMMA, 8, 2, record=True)
    assert by_player(run, "action")[1].T.tolist() == [
        [1, 1, 1, 0, 0, 0, 1, 1],
        [0, 1, 1, 1, 0, 0, 0, 1],
    ]
    frame = run.record[1].to_frame().loc[0, 0]
    assert (frame["action"][0], frame["outcome.other"][1]) == ("cooperate", "defect")


def test_phases_carry_every_player_on_and_can_change_one():
    players = [wv.Agent(DILEMMA.model(0)), wv.Agent(DILEMMA.model(1))]
    phases = [wv.Phase(DILEMMA, 50), wv.Phase(DILEMMA, 200, parameters={"players.1.lapse": 1})]
    run = wv.simulate(players, phases)
    means = run.trials.groupby(["phase", "player"], observed=True).action.mean()
    assert means.tolist() == pytest.approx([1, 1, 1, 0.5], abs=0.1)
    assert run.agent(player=0).labelled().counts["B.other"].unstack(0).iloc[0].sum() == 252
    other = Game([2 * M, 2 * M.T], ["cooperate", "defect"])
    run = wv.simulate([Always(1), TitForTat()], [wv.Phase(DILEMMA, 1), wv.Phase(other, 1)])
    assert run.trials.payoff.tolist() == [5, 0, 2, 2]


def two_steps(trial, values, beta, rate):
    first = trial.choose(beta * values[0])
    state = 1 + trial.outcome % 2
    second = trial.choose(beta * values[state])
    values[state, second] += rate * (trial.reward - values[state, second])
    values[0, first] += rate * (trial.reward - values[0, first])


def test_a_rival_in_a_seat_plays_as_it_does_in_a_recovery():
    free = {"beta": Parameter(0, 20), "rate": Parameter(0, 1)}
    rival = Rival(two_steps, free, {"values": {"start": 0.5, "size": [3, 2]}})
    world = wv.worlds.TwoStep()
    player = Player(rival, {"beta": 6, "rate": 0.4})
    run = wv.simulate(player, world, 80, 2, seed=5, record=["steps"])
    played = rival.play(world, [6, 0.4], 80, seed=5, episode=1)
    assert (run.record.joint_actions[1] == played.actions).all()


def test_the_games_rivals_follow_their_equations():
    ewa = Player("game-ewa", {"beta": 4, "phi": 0.9, "rho": 0.6, "delta": 0.3})
    fictitious = Player("fictitious-play", {"beta": 3, "forgetting": 0.1})
    game = Game(np.random.default_rng(0).integers(0, 9, (2, 3, 2)))
    run = wv.simulate([ewa, fictitious], game, 40, record=["steps"])
    rows, columns = (each / np.ptp(each) for each in game.payoffs)
    attractions, experience, counts = np.zeros(3), 1, np.ones(3)
    for trial, (a, b) in enumerate(by_player(run, "action")[0]):
        chances = [record.action_probabilities[0, trial, 0] for record in run.record]
        assert chances[0] == pytest.approx(softmax(4 * attractions))
        assert chances[1] == pytest.approx(softmax(3 * counts @ columns / counts.sum()))
        earned = np.where(np.arange(3) == a, 1, 0.3) * rows[:, b]
        attractions = (0.9 * experience * attractions + earned) / (0.6 * experience + 1)
        experience, counts = 0.6 * experience + 1, 0.9 * counts + np.eye(3)[a]


def start(waiting):
    waiting[1] = 1
    return [[0], [-1]]


def step(move, actions, waiting, measures):
    """Player 0 hides a coin in one of three places, and player 1 is shown which."""
    if move == 1:
        waiting[0] = 1
        return [[-1], [actions[0, 0]]]
    measures[1, 0] = actions[0, 0] == actions[1, 0]
    return [[1], [actions[0, 0]]]


def test_a_world_of_ones_own_seats_unlike_players_in_turn():
    world = wv.worlds.Custom(
        start, step, actions=[3], outcomes=[[2], [3]], moves=2, measures=["success"], players=2
    )
    wv.testing.check_world(world)
    run = wv.simulate([Random(), TitForTat()], world, 30, record=["steps"])
    assert (by_player(run, "success") == [0, 1]).all()
    assert (run.record[1].joint_actions[..., 1] == -1).all()


@pytest.mark.parametrize("world", [DILEMMA, wv.worlds.Trust(), wv.worlds.Signalling(4, states=3)])
def test_the_worlds_are_sound_and_suit_their_models(world):
    wv.testing.check_world(world, [world.model(p) for p in range(len(world._interfaces))])


def never_second(waiting):
    waiting[1] = 1
    return [[0], [0]]


def test_the_checker_finds_a_player_who_never_moves():
    world = wv.worlds.Custom(never_second, never_second, actions=[2], outcomes=[1], players=2)
    with pytest.raises(wv.Error, match="Player 1 never got to move"):
        wv.testing.check_world(world)
    short = wv.Agent(wv.Model([np.ones((1, 1))], [np.ones((1, 1, 2))], moves=1))
    longer = wv.worlds.Custom(
        never_second, never_second, actions=[2], outcomes=[1], players=2, moves=2
    )
    with pytest.raises(wv.Error, match="more moves in a trial"):
        wv.simulate([short, short], longer, 1)


BANDIT = wv.worlds.ReversingBandit()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: wv.simulate(agents(DILEMMA)[0], DILEMMA, 5), "for 2 players, but 1"),
        (lambda: wv.simulate(agents(DILEMMA), BANDIT, 5), "for 1 player, but 2"),
        (lambda: wv.simulate(agents(PENNIES)[::-1], PENNIES, 5), r"Player 0: .*Use model\(0\)"),
        (
            lambda: wv.simulate([Always(), wv.Agent(BANDIT.model())], DILEMMA, 5),
            "Player 1: The model has",
        ),
        (lambda: wv.simulate([Always("run"), Always()], DILEMMA, 5), "Player 0: Unknown action"),
        (lambda: wv.simulate([Player("game-ewa", {"phi": 2}), Always()], DILEMMA, 5), "phi must"),
        (lambda: Game(M), r"shape \(2, 2\)"),
        (lambda: Game(np.zeros((3, 2, 2))), r"shape \(3, 2, 2\)"),
        (lambda: Game([M, M * np.nan]), "payoffs"),
        (lambda: Game([M, M], ["a", "b", "c"]), "labels"),
        (lambda: DILEMMA.model(2), "player must"),
        (lambda: Switching([Always(), Random()]), "period"),
        (lambda: wv.simulate(agents(DILEMMA), DILEMMA, 5).agent(), "one of the agents"),
    ],
)
def test_bad_input_is_refused_by_name(attempt, message):
    with pytest.raises(wv.Error, match=message):
        attempt()


STUDY = """
episodes = 4
trials = 60
world = { kind = "game", payoffs = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]] }

[[players]]
memory.B = "decay"

[[players]]
partner.kind = "switching"
partner.strategies = ["always", { kind = "always", action = 1 }]
partner.period = 10

[sweep]
"memory.B.keep" = [0.5, 1]
"players.1.partner.period" = [30]

[baseline]
"memory.B.keep" = 1
"""


def test_a_study_summarises_each_player(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    summary = wv.study.run(tmp_path / "study.toml", tmp_path / "out")
    trials = pd.read_parquet(tmp_path / "out/trials.parquet")
    means = trials.groupby(["memory.B.keep", "player"])[["payoff", "action"]].mean()
    assert summary[["payoff", "action"]].to_numpy() == pytest.approx(means.to_numpy())
    assert summary.player.tolist() == [0, 1, 0, 1]
    assert summary.difference[0] > 0.3
    agent = wv.Agent(COORDINATION.model(0), memory={"B": wv.memory.Decay(0.5)})
    direct = wv.simulate([agent, Switching([Always(0), Always(1)], 30)], COORDINATION, 60, 4)
    assert (trials.action[:480] == direct.trials.action).all()


def test_a_studys_players_can_be_sent_to_workers(tmp_path):
    text = STUDY.replace('memory.B = "decay"', 'rival = "game-ewa"').split("[sweep]")[0]
    (tmp_path / "study.toml").write_text(text + "[sweep]\nplayers.0.parameters.beta = [0, 9]")
    first, second = wv.study.reading.read_study(tmp_path / "study.toml").simulations
    copy = pickle.loads(pickle.dumps(second))
    assert copy.run(0, 2).trials.equals(second.run(0, 2).trials)
    assert not first.run(0, 2).trials.equals(second.run(0, 2).trials)


def played_table(player, people, trials):
    run = wv.simulate([player, TitForTat(lapse=0.6)], DILEMMA, trials, people)
    names = np.array(["cooperate", "defect"])[by_player(run, "action")].reshape(-1, 2)
    return pd.DataFrame({
        "participant": np.repeat([f"p{n}" for n in range(people)], trials),
        "choice": names[:, 0],
        "partner_choice": names[:, 1],
        "payoff": by_player(run, "payoff")[..., 0].ravel().astype(int),
    })  # fmt: skip


def test_a_person_who_played_another_is_fitted_and_explained():
    agent = wv.Agent(
        DILEMMA.model(0, last_round=True), wv.planning.Backward(2), action_precision=1,
        information_gain=0, precision=2,
    )  # fmt: skip
    data = wv.fit.read(played_table(agent, 2, 300), "game")
    models = ["active-inference", "fictitious-play", "game-ewa"]
    fits = wv.fit.estimate(data, models, starts=4, holdout=0)
    assert fits.comparison.model.iloc[0] == "active-inference"
    row = fits.table.set_index(["participant", "model"]).loc["p1", "active-inference"]
    assert row.precision == pytest.approx(2, abs=0.8)
    why = wv.fit.replaying.explain(data, fits, "p1", 20)
    model = wv.fit.tasks.chosen_models("active-inference", data)["active-inference"]
    scores = model.likelihood(data["p1"])(row[list(model.parameters)].to_numpy(float)[None])
    assert why.action == ["cooperate", "defect"][data["p1"].actions[20, 0]]
    assert np.log(why.to_frame().probability[why.action]) == pytest.approx(scores[0, 20, 0])


@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("seat", [0, 1])
def test_a_game_with_a_partner_is_a_world_for_one(seat, in_turn):
    game = Game([M, M.T + 1], in_turn=in_turn)
    agent = wv.Agent(game.model(seat), lapse=0.7)
    trials = wv.simulate(agent, wv.worlds.partners.Against(game, TitForTat(), seat), 40).trials
    mine = trials.action.to_numpy()
    theirs = mine if in_turn and seat == 0 else np.r_[0, mine[:-1]]
    assert (trials.payoff == game.payoffs[seat][(theirs, mine) if seat else (mine, theirs)]).all()
