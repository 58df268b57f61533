"""Nothing that was computed from a user's code outlives a change to it."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from windvane._sources import fingerprint
from windvane.study.sources import Sources


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def defined(text, **scope):
    exec(text, scope := scope | {"__name__": "notebook"})
    return scope["f"]


ELSEWHERE = "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parents[1] / 'lib'))\n"
LAYOUTS = {
    "beside": ("from helper import X\ndef f(): return X", "lab/helper.py", {}),
    "lazy": ("def f():\n    import helper\n    return helper.X", "lab/helper.py", {}),
    "indirect": (
        "import first\ndef f(): return first.X",
        "lab/helper.py",
        {"lab/first.py": "from helper import *"},
    ),
    "relative": (
        "from kit.first import X\ndef f(): return X",
        "lab/kit/helper.py",
        {"lab/kit/__init__.py": "", "lab/kit/first.py": "from .helper import X"},
    ),
    "bare folder": (
        "from kit.deep import helper\ndef f(): return helper.X",
        "lab/kit/deep/helper.py",
        {},
    ),
    "elsewhere": (ELSEWHERE + "from helper import X\ndef f(): return X", "lib/helper.py", {}),
    "lazy elsewhere": (
        ELSEWHERE + "def f():\n    import helper\n    return helper.X",
        "lib/helper.py",
        {},
    ),
    "by name": (
        "import importlib\ndef f(): return importlib.import_module('helper').X",
        "lab/helper.py",
        {},
    ),
    "data": (
        "import pathlib\nX = int(pathlib.Path(__file__).with_name('x.txt').read_text()[-1])\n"
        "def f(): return X",
        "lab/x.txt",
        {},
    ),
}


@pytest.mark.parametrize(("script", "helper", "others"), LAYOUTS.values(), ids=LAYOUTS)
def test_an_edited_helper_is_noticed_and_read_again(tmp_path, script, helper, others):
    digests = []
    for value in 1, 2, 1:
        write(tmp_path, {"lab/mine.py": script, helper: f"X = {value}", **others})
        sources = Sources(tmp_path / "lab")
        assert sources.make("mine.py:f", {}, int) == value
        digests.append(sources.digests)
    assert digests[0] == digests[2] != digests[1]


def test_a_helper_that_the_program_imported_is_read_again_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for value in 1, 2:
        script = "def f():\n    import lab_helper\n    return lab_helper.X"
        write(tmp_path, {"mine.py": script, "lab_helper.py": f"X = {value}"})
        assert Sources(tmp_path).function("mine.py:f")() == value
    del sys.modules["lab_helper"]


def test_a_function_with_no_file_is_known_by_its_code_and_by_what_it_reads():
    def variants():
        reads = "def f(): return X"
        return [
            defined("def f(x): return x + 1"),
            defined("def f(x): return x - 1"),
            defined("def f(x): return x + 2"),
            defined("def f(x=1): return x + 2"),
            *(defined(f"def g(): return {n}\ndef f(): return g() + f()") for n in (1, 2)),
            *(defined(f"f = (lambda n: lambda: n)({n})") for n in (1, 2)),
            *(defined(f"class f:\n    def g(self): return {n}") for n in (1, 2)),
            *(defined(reads, X=np.arange(5000) == n) for n in (2500, 2501)),
            *(defined(reads, X=pd.DataFrame({"a": [n]})) for n in "xy"),
            *(defined(reads, X={"a": {n, "z"}}) for n in "xy"),
        ]

    digests = list(map(fingerprint, variants()))
    assert len(set(digests)) == len(digests)
    assert digests == list(map(fingerprint, variants()))


def test_a_users_compiled_function_follows_its_helpers_and_values(tmp_path):
    script = """
import os
from helper import g
from windvane._jit import entry
from windvane._jit.compiler import watching_compiler
@entry
def f() -> float:
    return g() * SCALE if 1.0 in LIMITS else 0.0
SCALE, LIMITS, compiled = float(os.environ["SCALE"]), (1.0, 2.0), []
with watching_compiler(compiled.append):
    print(f(), bool(compiled))
"""

    def run(value, scale):
        helper = f"from windvane._jit import kernel\n@kernel\ndef g(): return {value}"
        write(tmp_path, {"mine.py": script, "helper.py": helper})
        command, env = [sys.executable, "-B", "mine.py"], os.environ | {"SCALE": str(scale)}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    runs = [run(1.0, 1), run(1.0, 1), run(2.0, 1), run(2.0, 3)]
    assert runs == ["1.0 True", "1.0 False", "2.0 True", "6.0 True"]
