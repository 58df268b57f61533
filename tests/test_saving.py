import json

import numpy as np
import pytest
from scipy.sparse import csr_array

import windvane as wv

GRID = wv.worlds.WindyGrid(period=4)
MAZE = wv.worlds.TwoStepMaze()


def halve(counts, experience, prior, keep=0.5):
    return prior + keep * (counts - prior) + experience


def sparse_grid():
    slices = [csr_array(moves) for moves in np.moveaxis(GRID.model().B[0], -1, 0)]
    return GRID.model().replace(B=[slices], persistent={0: 0.5}).learning("E", per=[0])


AGENTS = {
    "window": lambda: wv.Agent(
        GRID.model(), wv.planning.Policies(3, commit=True), {"B": wv.memory.Window(3)}, lapse=0.3
    ),
    "shared effects": lambda: wv.Agent(
        GRID.model(shared_effects=True),
        wv.planning.Backward(6),
        {"B": wv.memory.Decay(0.9, every="step")},
        action_precision=np.inf,
    ),
    "sparse": lambda: wv.Agent(sparse_grid(), precision=[0.1, 0.2], parameters={"C.0.goal": 3}),
    "contexts": lambda: wv.Agent(
        MAZE.model(),
        wv.planning.Policies(policies=MAZE.policies),
        {"E": [wv.habits.Gate(), wv.habits.Contexts(sleep=wv.habits.Sleep(2))]},
        action_precision=0.5,
    ),
}


def live(agent, steps, action=(0,)):
    """Show an agent what its model most expects, in trials of four moves. Return its actions."""
    model, done = agent.model, [action]
    for step in steps:
        likely = [int(np.argmax(belief)) for belief in agent.beliefs]
        if step % 5:
            moved = model.B[0][:, likely[0], done[-1][0]]
            likely[0] = int(np.argmax(moved))
        seen = zip(model.A, model.A_dependencies, strict=True)
        agent.observe([a[:, *(likely[f] for f in on)].argmax() for a, on in seen])
        if step % 5 == 4:
            agent.end_trial(step % 2 == 0)
        else:
            done.append(agent.act())
    return done


@pytest.mark.parametrize("pause", [0, 12, 15])
@pytest.mark.parametrize("name", AGENTS)
def test_a_loaded_agent_carries_on_exactly(name, pause, tmp_path):
    agent = AGENTS[name]()
    later = range(pause, 40), live(agent, range(pause))[-1]
    agent.save(tmp_path / "agent.npz")
    loaded = wv.Agent.load(tmp_path / "agent.npz")
    assert repr(loaded) == repr(agent)
    assert live(loaded, *later) == live(agent, *later)
    np.testing.assert_equal(loaded.counts, agent.counts)
    assert loaded.diagnostics == agent.diagnostics


def test_a_rule_of_ones_own_is_asked_for_again(tmp_path):
    agent = wv.Agent(GRID.model(), memory={"B": halve})
    live(agent, range(10))
    agent.save(tmp_path / "agent")
    with pytest.raises(wv.Error, match="holds no code"):
        wv.Agent.load(tmp_path / "agent")
    with pytest.raises(wv.Error, match="does not fit"):
        wv.Agent.load(tmp_path / "agent", memory={"B": wv.memory.Window(3)})
    loaded = wv.Agent.load(tmp_path / "agent", memory={"B": halve})
    assert live(loaded, range(10)) == live(agent, range(10))
    np.testing.assert_equal(loaded.counts, agent.counts)


def test_a_rule_that_lives_with_its_converter_is_loaded(tmp_path):
    model, rule = wv.worlds.ReversingBandit().model(), wv.spm.Forgetting(0.3)
    wv.Agent(model, memory={"A": rule}).save(tmp_path / "agent.npz")
    assert "Forgetting(omega=0.3" in repr(wv.Agent.load(tmp_path / "agent.npz"))


def test_an_agent_that_could_not_be_loaded_is_not_saved(tmp_path):
    class Mine(wv.planning.Policies):
        kind = "mine"

    with pytest.raises(wv.Error, match="Mine is not built in"):
        wv.Agent(wv.worlds.TMaze().model(), Mine()).save(tmp_path / "agent.npz")
    assert not list(tmp_path.iterdir())


def test_saving_overwrites_only_when_asked(tmp_path):
    (path := tmp_path / "agent.npz").write_text("mine")
    with pytest.raises(wv.Error, match="already exists"):
        AGENTS["window"]().save(path)
    assert path.read_text() == "mine"
    AGENTS["window"]().save(path, overwrite=True)
    assert wv.Agent.load(path).model.factors == GRID.model().factors


def test_a_damaged_or_foreign_file_is_refused(tmp_path):
    AGENTS["window"]().save(path := tmp_path / "agent.npz")
    whole, arrays = path.read_bytes(), dict(np.load(path))
    later = json.dumps(json.loads(arrays["agent"].tobytes()) | {"version": 99}).encode()
    faults = {
        "changed since": {**arrays, "array0": -arrays["array0"]},
        "later windvane": {**arrays, "agent": np.frombuffer(later, np.uint8)},
        "not a saved agent": {"A0": np.eye(2)},
        "plain arrays": {**arrays, "agent": np.array([print], object)},
    }
    for message, content in faults.items():
        np.savez(path, **content)
        with pytest.raises(wv.Error, match=message):
            wv.Agent.load(path)
    for length in 0, 10, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(wv.Error, match="not a whole"):
            wv.Agent.load(path)
