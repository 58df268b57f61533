import numpy as np
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane.worlds import ArrayWorld, Custom, TMaze, WindyGrid

OPEN = ["....G", ".....", "..S..", ".....", "....."]
STEPS = {-5: "west", 5: "east", -1: "north", 1: "south", 0: "stay"}


def wander(world, trials, episodes=1, model=None):
    agent = wv.Agent(model or world.model(), lapse=1)
    return wv.simulate(agent, world, trials, episodes, record=["steps"])


@pytest.mark.parametrize(
    ("wind", "action", "expected"),
    [
        ({"angle": "east"}, 1, {"east": 1}),
        ({"angle": "east"}, 0, {"west": 0.5, "stay": 0.5}),
        ({"angle": "south"}, 1, {"east": 0.5, "south": 0.5}),
        ({"strength": 0}, 2, {"north": 1}),
        ({"strength": 1.6, "angle": 225}, 1, {"east": 0.2, "stay": 0.4, "north": 0.4}),
    ],
)
def test_the_wind_blows_as_specified(wind, action, expected):
    record = wander(WindyGrid(OPEN, moves=1, **wind), 1, 16_000).record
    steps = np.diff(record.outcomes[:, 0, :, 0])[record.actions[:, 0, 0] == action]
    shares = {STEPS[step]: np.mean(steps == step) for step in np.unique(steps)}
    assert shares == pytest.approx(expected, abs=0.03)


def test_trials_carry_on_until_the_goal_and_walls_block():
    run = wander(WindyGrid(["S#G", "..."], strength=0, moves=3), 400)
    cells, trials = run.record.outcomes[0, :, :, 0], run.trials
    assert 2 not in cells
    assert trials.arrived.tolist() == (cells[:, -1] == 4).tolist()
    assert cells[1:, 0].tolist() == np.where(trials.arrived, 0, cells[:, -1])[:-1].tolist()
    assert trials.bumps.tolist() == ((np.diff(cells) == 0) & (cells[:, 1:] != 4)).sum(1).tolist()
    moves_made = np.cumsum((cells[:, :-1] != 4).sum(axis=1))[trials.arrived]
    assert trials.steps_to_goal.dropna().tolist() == np.diff(moves_made, prepend=0).tolist()


def test_schedules():
    def angles(trials=6, **schedule):
        return wander(WindyGrid(**schedule), trials).trials.wind_angle

    assert angles(period=2).tolist() == [0, 0, 90, 90, 180, 180]
    assert angles(period=None, angle="north").tolist() == [270] * 6
    assert angles(change_at=[1, 4], turn=-30).tolist() == [0, 330, 330, 330, 300, 300]
    assert angles(period=3, timing="gradual").tolist() == pytest.approx([0, 30, 60, 90, 120, 150])
    changed = np.diff(angles(8000, period=8, timing="random")) != 0
    assert changed.mean() == pytest.approx(1 / 8, abs=0.015)


@pytest.mark.parametrize(
    "text", ["\ufeff..g \r\n...\r\ns..\r\n\r\n", "\n  . . G\n  . . .\n  S . .", "MAP1 "]
)
def test_a_map_as_people_type_it_is_the_same_map(text):
    assert wander(WindyGrid(text), 9).trials.equals(wander(WindyGrid("map1"), 9).trials)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("..G\n..\nS..", "Row 2 of the map has 2 cells"),
        ("...\nS..", "no goal"),
        ("S.G\nS..", "2 starts"),
        ("S.x\n..G", "Row 1 of the map holds 'X'"),
        ("S#G", "cut the map's goal off"),
        ("mpa1", "Did you mean 'map1'"),
        ("", "no start"),
        ("S" + "." * 300_000 + "G", "limit"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_maps_are_refused(text, message):
    with pytest.raises(wv.Error, match=message):
        WindyGrid(text)


def test_an_agent_infers_an_unseen_wind_and_does_best_when_it_is_seen():
    world = WindyGrid()

    def run(**options):
        agent = wv.Agent(world.model(**options), wv.planning.Backward(12))
        return wv.simulate(agent, world, 64, 96, record=["beliefs"])

    unseen, seen, learner = run(wind="unseen"), run(wind="seen"), run()
    assert unseen.record.beliefs[1][:, 15::16, -1].mean(axis=0).argmax(axis=1).tolist() == [
        0,
        1,
        2,
        3,
    ]
    assert learner.trials.arrived.mean() < unseen.trials.arrived.mean() < seen.trials.arrived.mean()


def test_an_array_world_draws_from_whichever_regime_holds():
    first = {"A": [[[0.9, 0.3], [0.1, 0.7]]], "B": [[[0, 1], [1, 0]]], "D": [[1, 0]], "C": [[0, 2]]}
    world = ArrayWorld([first, {"A": [[[1, 1], [0, 0]]]}], period=2, success={0: 1})
    run = wander(world, 4, 4000)
    assert run.trials.regime[:4].tolist() == [0, 0, 1, 1]
    assert_allclose(
        run.record.outcomes[..., 0].mean(axis=0), [[0.1, 0.7]] * 2 + [[0, 0]] * 2, atol=0.03
    )
    assert run.trials.utility.equals(2.0 * run.trials.success)
    told = wv.Agent(world.model().learning("A", floor=0.1), memory={"A": wv.memory.Truth()})
    counts = wv.simulate(told, world, 3, record=["counts"]).record.counts["A"][0][0, :, 0]
    assert_allclose(counts / counts.sum(1, keepdims=True), [*first["A"] * 2, [[1, 1], [0, 0]]])


def test_an_agent_in_the_t_maze_reads_the_cue_and_then_takes_the_reward():
    world = TMaze()
    run = wv.simulate(
        wv.Agent(world.model(), wv.planning.Policies(1)), world, 2000, record=["steps"]
    )
    assert set(run.record.states[0, :, 0, 1]) == {0, 1}
    went_to_cue = run.record.actions[0, :, 0, 0] == 3
    assert run.trials.success[went_to_cue].mean() == pytest.approx(0.98, abs=0.015)


def start(state, trial):
    state[0] = trial // 50 % 2
    return (0,)


def step(state, actions, rng, measures):
    measures[0] = rng.random() < (0.8 if actions[0] == state[0] else 0.2)
    return (1 + int(measures[0]),)


def step_in_python(state, actions, rng, measures):
    return step(state, actions, rng, measures)


def test_a_users_world_gives_the_same_run_compiled_or_not():
    B = np.zeros((3, 3, 2))
    B[1:] = 1
    model = wv.Model(A=[np.eye(3)], B=[wv.Counts(B)], C=[[0, 0, 4]])
    agent = wv.Agent(model, memory={"B": wv.memory.Decay(0.8)})

    def trials(step):
        world = Custom(start, step, actions=[2], outcomes=[3], measures=["success"])
        return wv.simulate(agent, world, 200, 4).trials

    compiled = trials(step)
    assert compiled.success.mean() > 0.65
    with pytest.warns(wv.ModelWarning, match="uncompiled"):
        assert trials(step_in_python).equals(compiled)
    with pytest.raises(wv.Error, match="within its size"):
        trials(lambda: (3,))
