import itertools

import numpy as np
import pytest

import windvane as wv
from windvane._kinds import kinds
from windvane.memory.base import Rule
from windvane.worlds.base import World

# These need a world, a planner, habits per state, or a blank model.
NOT_FOR_ALL = "truth", "grow", "last-action", "rebuild", "concepts"
RULES = {kind: built() for kind, built in kinds(Rule).items() if kind not in NOT_FOR_ALL}
RULES |= {"sleep": wv.habits.Sleep(4), "prune": wv.habits.Prune(4)}
WORLDS = {kind: built() for kind, built in kinds(World).items() if kind != "arrays"}
WORLDS["arrays"] = wv.worlds.ArrayWorld([wv.worlds.TMaze().model()])


@pytest.mark.parametrize("table", "ABCDE")
@pytest.mark.parametrize("kind", RULES)
def test_every_rule_serves_every_table(kind, table):
    if (kind, table) in (("prune", "C"), ("habit-contexts", "D")):
        with pytest.raises(wv.Error, match="infinitely bad|cannot also govern"):
            wv.testing.check_rule(RULES[kind], table)
    else:
        wv.testing.check_rule(RULES[kind], table)


@pytest.mark.parametrize("kind", WORLDS)
def test_every_world_is_sound_and_suits_its_model(kind):
    wv.testing.check_world(WORLDS[kind], WORLDS[kind].model())


def idle(counts):
    return counts


def doubling(counts, experience):
    return 2 * counts + experience


def noisy(counts, experience):
    return counts + np.random.random() * experience


@pytest.mark.parametrize(
    ("rule", "message"),
    [(idle, "as they were"), (doubling, "infinite|stopped being"), (noisy, "differently")],
)
def test_a_faulty_rule_is_caught(rule, message):
    with pytest.raises(wv.Error, match=message):
        wv.testing.check_rule(rule)


def test_a_world_that_remembers_outside_its_state_is_caught():
    clock = itertools.count()

    def tick():
        return [next(clock) % 7 // 4]

    world = wv.worlds.Custom(tick, tick, actions=[2], outcomes=[2])
    with pytest.warns(wv.ModelWarning), pytest.raises(wv.Error, match="differently"):
        wv.testing.check_world(world)


def test_a_model_that_rules_out_the_world_is_caught():
    maze = wv.worlds.TwoStepMaze(cue_reliability=1.0).model()
    with pytest.raises(wv.Error, match="rules out"):
        wv.testing.check_world(wv.worlds.TwoStepMaze(cue_reliability=0.5), maze)
