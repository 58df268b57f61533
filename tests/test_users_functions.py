import types

import numba
import numpy as np
import pytest

import windvane as wv

GAIN = 1.0
WEIGHTS = np.ones(2000)
settings = types.ModuleType("settings")
settings.inner = types.ModuleType("inner")
settings.inner.RATE = 1.0
MODEL = wv.Model(A=[wv.Counts([[1.0], [1.0]])], B=[[[1.0]]])


def scaled(counts, experience):
    def times_gain(x):
        return GAIN * x

    for i in range(len(counts)):
        counts[i] += times_gain(experience[i]) * settings.inner.RATE * WEIGHTS[1000]


def gained(agent):
    before = agent.counts["A"][0][0, 0]
    agent.observe([0])
    agent.end_trial()
    return agent.counts["A"][0][0, 0] - before


def test_a_rule_never_runs_with_stale_globals(monkeypatch):
    rule = wv.memory.Custom(scaled)
    changes = [
        lambda: monkeypatch.setitem(globals(), "GAIN", 2.0),
        lambda: monkeypatch.setattr(settings.inner, "RATE", 2.0),
        lambda: WEIGHTS.__setitem__(1000, 2.0),
    ]
    for number, change in enumerate(changes):
        agent = wv.Agent(MODEL, memory={"A": rule})
        assert gained(agent) == 2**number
        change()
        assert gained(agent) == 2 ** (number + 1)  # even an agent that is under way
    WEIGHTS[:] = 1


def test_a_world_never_runs_with_a_stale_enclosed_variable():
    def show(measures):
        measures[0] = pay
        return [0]

    world = wv.worlds.Custom(show, show, actions=[], outcomes=[2], measures=["pay"])
    pay = 1.0
    assert wv.simulate(wv.Agent(MODEL), world, 1).trials.pay[0] == 1
    pay = 3.0
    assert wv.simulate(wv.Agent(MODEL), world, 1).trials.pay[0] == 3


def test_our_compiler_settings_do_not_reach_a_users_numba_function():
    def mean_square(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * x[i]
        return total / len(x)

    called, alone = (numba.njit(mean_square, fastmath={"reassoc"}) for _ in range(2))

    def rule(counts):
        counts[0] += called(counts)

    assert gained(wv.Agent(MODEL, memory={"A": rule})) == 1
    alone(np.ones(2))
    codes = [each.inspect_llvm(each.signatures[0]) for each in (called, alone)]
    assert codes[0].count(" x double>") == codes[1].count(" x double>") > 0
    with pytest.raises(ZeroDivisionError):
        called(np.ones(0))


def paying(measures, pay=2.0, bonus=0.0):
    measures[0] = pay + bonus
    return [0]


def test_a_worlds_further_arguments_are_parameters():
    def start(state, bonus=0.0):
        return [0]

    def paid(**options):
        world = wv.worlds.Custom(
            start, paying, actions=[], outcomes=[2], measures=["pay"], **options
        )
        return wv.simulate(wv.Agent(MODEL), world, 1).trials.pay[0]

    assert paid() == 2
    assert paid(parameters={"bonus": 0.5}) == 2.5
    assert paid(parameters={"pay": 7, "bonus": 1}) == 8
    with pytest.raises(wv.Error, match="'pya'.*pay"):
        paid(parameters={"pya": 1})
    with pytest.raises(wv.Error, match="parameter pay must be"):
        paid(parameters={"pay": "much"})


def test_two_defaults_for_one_parameter_of_a_world_are_refused():
    with pytest.raises(wv.Error, match="pay two defaults, 3 and 2"):
        wv.worlds.Custom(lambda pay=3: [0], paying, actions=[], outcomes=[2], measures=["pay"])
