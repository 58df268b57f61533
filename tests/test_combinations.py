"""Every memory rule, planner and inference scheme works with the others, or says why not."""

import pytest

import windvane as wv
from windvane._kinds import kinds
from windvane.inference.base import Inference
from windvane.memory.base import Rule
from windvane.planning.base import Planner

SCHEMES = {kind: built() for kind, built in kinds(Inference).items()}
PLANNERS = {kind: built(1) for kind, built in kinds(Planner).items()}
PLANNERS["committing"] = wv.planning.Policies(1, commit=True)
PLANNERS["listed"] = wv.planning.Policies(policies=[[0], [1]])
SPECIAL = ("grow", "last-action", "rebuild", "concepts")  # these serve only certain tables
RULES = {kind: built() for kind, built in kinds(Rule).items() if kind not in SPECIAL}
RULES |= {"sleep": wv.habits.Sleep(8), "prune": wv.habits.Prune(8)}
RULES["own"] = wv.memory.Custom(lambda counts, experience: counts + experience)
REFUSED = {("spm", "committing"): "Drop the planner's commit"} | {
    (scheme, planner): "Policies"
    for scheme in ("spm", "variational")
    for planner in ("backward", "sophisticated", "repertoire")
}


def doors(right):
    food = {"hall": 0, "left": 1 - right, "right": right}
    return wv.Model.from_labels(
        states={"room": list(food)},
        actions={"room": ["left", "right"]},
        outcomes={"room": list(food), "prize": ["food", "nothing"]},
        A={"room": "room", "prize": lambda room: {"food": food[room], "nothing": 1 - food[room]}},
        B={"room": "action"},
        C={"prize": {"food": 4}},
        D={"room": "hall"},
        moves=1,
    )


def late_success(agent, world):
    return wv.simulate(agent, world, 24, 32).trials.query("trial >= 12").success.mean()


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_rule_finds_the_better_door_or_the_pairing_is_refused(scheme, planner):
    world = wv.worlds.ArrayWorld([doors(0.9)], success={"prize": "food"})
    model = doors(0.5).learning("A.prize", 2)

    def agent(rule):
        return wv.Agent(model, PLANNERS[planner], {"A": rule}, inference=SCHEMES[scheme])

    if (scheme, planner) in REFUSED:
        with pytest.raises(wv.Error, match=REFUSED[scheme, planner]):
            agent(RULES["accumulate"])
        return
    won = {kind: late_success(agent(rule), world) for kind, rule in RULES.items()}
    assert min(won.values()) > 0.7, won  # choosing at random wins 0.5


def test_a_scheme_that_infers_its_own_actions_cannot_learn_arms_that_look_alike():
    bandit = wv.worlds.ReversingBandit((0.9, 0.1), period=None)
    schemes = [
        wv.inference.SPM(),
        *(wv.inference.Variational(credit=c) for c in ("policies", "actions")),
    ]
    agents = [wv.Agent(bandit.model(), PLANNERS["listed"], inference=each) for each in schemes]
    won = [late_success(agent, bandit) for agent in agents]
    assert won == pytest.approx([0.5, 0.5, 0.9], abs=0.06)
