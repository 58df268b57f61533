"""Reading study files: what they can say, and what they are told when it is wrong."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
from studies import GRID, windvane, written

import windvane as wv
from windvane._kinds import from_data
from windvane.memory.base import Rule
from windvane.study.reading import read_study

SIMPLE = 'trials = 8\nepisodes = 2\n[world]\nkind = "windy-grid"\n'
ARRAYS = 'trials = 8\n[world]\nkind = "arrays"\nmoves = 2\n[model]\n'


def trials_of(path):
    return [each.run(0, 2).trials for each in read_study(path).simulations]


def same(first, second):
    return all(one.equals(other) for one, other in zip(first, second, strict=True))


def test_a_condition_is_the_simulation_that_python_would_run(tmp_path):
    study = read_study(written(tmp_path))
    labels = [tuple(condition.labels.values()) for condition in study.conditions]
    assert labels == [("standard", None), ("rolling", 2), ("rolling", 8)]
    assert study.baselines == [None, 0, 0]
    world = wv.worlds.WindyGrid("..G\n.#.\nS..", period=4)
    agent = wv.Agent(world.model(), wv.planning.Policies(3), {"B": wv.memory.Window(2)})
    assert study.simulations[1].run(0, 4).trials.equals(wv.simulate(agent, world, 12, 4).trials)


@pytest.mark.parametrize(
    "typed",
    [
        GRID.replace("\n", "\r\n"),
        "\ufeff" + GRID,
        GRID.replace("\n", "  \t\n"),
        GRID.replace("\n", "\n\n"),
        GRID.upper(),
        GRID.lower(),
        GRID.title(),
    ],
    ids=["CRLF", "BOM", "trailing spaces", "blank lines", "upper", "lower", "title case"],
)
def test_a_file_as_people_type_it_gives_the_same(typed, tmp_path):
    assert same(trials_of(written(tmp_path, typed)), trials_of(written(tmp_path)))


def test_a_map_can_be_a_file_as_people_save_it(tmp_path):
    written(tmp_path, "\ufeff\r\n..g \r\n.#.\r\ns..\r\n\r\n", "mine.TXT")
    named = GRID.replace('"""\n..G\n.#.\nS..\n"""', '"mine.TXT"')
    assert same(trials_of(written(tmp_path, named)), trials_of(written(tmp_path)))


def test_a_model_can_come_from_labels_arrays_or_a_factory(tmp_path):
    np.savez(
        tmp_path / "model.npz", a0=[[3, 1], [1, 3]], B0=np.eye(2)[:, None].repeat(2, 1), C0=[0, 2]
    )
    factory = """
import numpy as np, windvane as wv
def make(liking):
    return wv.Model([wv.Counts([[3, 1], [1, 3]])], [np.eye(2)[:, None].repeat(2, 1)], [[0, liking]])
"""
    written(tmp_path, factory, "task.py")
    labelled = """
states.side = ["left", "right"]
actions.side = ["left", "right"]
outcomes.light = ["off", "on"]
A.light = [
    { then = { off = 0.75, on = 0.25 } },
    { when = { side = "right" }, then = { off = 0.25, on = 0.75 } },
]
B.side = "action"
C.light.on = 2
learn.A = 4
"""
    ways = ['file = "model.npz"', 'factory = "task.py:make"\nliking = 2', labelled]
    first, *others = (trials_of(written(tmp_path, ARRAYS + way)) for way in ways)
    assert first[0].utility.mean() > 2
    assert all(same(first, other) for other in others)


def test_an_array_file_that_holds_a_pickle_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", A0=np.array([print], object))
    with pytest.raises(wv.Error, match="plain arrays"):
        read_study(written(tmp_path, ARRAYS + 'file = "model.npz"'))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIMPLE + 'map = "..G\\nS."', "Row 2"),
        (SIMPLE + 'map = "...\\nS.."', "goal"),
        (SIMPLE + "perod = 4", "Did you mean 'period'"),
        ("episods = 3\n" + SIMPLE, "Did you mean 'episodes'"),
        (SIMPLE + '[agent]\nmemory.B = "windo"', "Did you mean 'window'"),
        (SIMPLE + "[agent]\nplanner.horizon = 14", "would not fit in memory"),
        (SIMPLE + "[agent]\nprecision = -1", "at least 0"),
        (SIMPLE + "[sweep]\nmemory.B.sise = [1, 2]", "sise"),
        (SIMPLE + "[sweep]\nprecision = 2", "must be a list"),
        (SIMPLE + "[sweep]\nprecision = [1, 2]\n[baseline]\nprecision = 3", "Unknown value"),
        (SIMPLE + f"[sweep]\nprecision = {[*range(200)]}\nnovelty = {[*range(200)]}", "conditions"),
        (SIMPLE + f'map = """{("." * 1500 + chr(10)) * 1500}S{"G" * 1499}"""', "limit"),
        (SIMPLE.replace("8", "1000000000"), "at most"),
        (SIMPLE + "#" * 5_000_000, "the limit is 4 MB"),
        (SIMPLE + "period = ", "not valid TOML"),
        ("version = 2\n" + SIMPLE, "Upgrade"),
        ("", "needs a [world]"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_gets_a_short_error_before_any_work(text, message, tmp_path):
    result = windvane("run", written(tmp_path, text), "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr) < 500
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("starter", ["grid", "task"])
def test_a_starter_checks_and_is_never_overwritten_unasked(starter, tmp_path):
    path = tmp_path / "study.toml"
    assert windvane("new", path, "--starter", starter).exit_code == 0
    assert "no faults found" in windvane("check", path).stdout
    path.write_text("mine")
    assert windvane("new", path).exit_code == 2
    assert path.read_text() == "mine"


ODD_VALUES = [
    "0", "-1", "1.5", "nan", "inf", "1e400", "99999999999999999999", "true", '""', '"x"', '"a.b"',
    '"\\u0000"', "[]", "[[]]", "[1, 2]", '["x"]', '[1, "x"]', "[{}]", "{}", "{ a = 1 }",
    "{ kind = 1 }", '{ kind = "window" }', "{ a = { b = [] } }", "1979-05-27", '"x.txt"',
]  # fmt: skip


def mutated(text, rng):
    lines = text.split("\n")
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(lines))
        parts = lines[at].split("=")
        if len(parts) > 1 and rng.random() < 0.75:
            cut = rng.randrange(1, len(parts))
            opened = "=".join(parts[:cut]).split("#")[0]
            lines[at] = f"{opened}= {rng.choice(ODD_VALUES)}" + " }" * opened.count("{")
        else:
            lines[at] = rng.choice(["", rng.choice(lines), lines[at].replace(".", "..", 1)])
    return "\n".join(lines)


@pytest.mark.filterwarnings("ignore::windvane.ModelWarning")
@pytest.mark.parametrize("source", ["study/grid", "study/task", "reproduce/habits"])
def test_a_mangled_study_gives_only_our_own_errors(source, tmp_path):
    from importlib.resources import files

    text = (files("windvane") / f"{source}.toml").read_text().replace("repeat = 32", "repeat = 2")
    rng, refused = random.Random(source), 0
    for _ in range(150):
        try:
            read_study(written(tmp_path, mutated(text, rng)))
        except wv.Error:
            refused += 1
    assert refused > 50


def test_a_mangled_map_gives_only_our_own_errors():
    rng, accepted = random.Random(0), 0
    for _ in range(1000):
        symbols = rng.choices("..#SG\n\n \t\rxé\0", k=rng.randrange(10))
        try:
            wv.worlds.WindyGrid("".join(symbols)).model()
            accepted += 1
        except wv.Error:
            pass
    assert 0 < accepted < 1000


@pytest.mark.parametrize(
    ("given", "day"), [("sleep", None), ({"day": 4}, 4), ({"kind": "Sleep", "day": 4}, 4)]
)
def test_a_rule_within_a_rule_is_written_like_any_other(given, day):
    built = from_data(Rule, {"kind": "habit-contexts", "sleep": given}, "memory rule")
    assert built == wv.habits.Contexts(sleep=wv.habits.Sleep(day))


def test_a_title_that_the_terminal_cannot_show_is_escaped(tmp_path):
    study = written(tmp_path, 'title = "Zo\u00eb"\n' + SIMPLE)
    command = [sys.executable, "-m", "windvane", "check", study]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.stdout.startswith(rb"Zo\xeb: no faults")


@pytest.mark.parametrize("option", [["--model", "kalman"], ["--unit", "0"], ["--restart", "block"]])
def test_checking_a_study_refuses_the_options_of_a_table(option, tmp_path):
    assert windvane("check", written(tmp_path, SIMPLE), *option).exit_code == 2
