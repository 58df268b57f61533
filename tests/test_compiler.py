import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import windvane as wv
from windvane._jit import Floats, entry, lanes, machine
from windvane._maths import Stream, digamma, normal, reseed, uniform

SCRIPT = """
import windvane as wv
from windvane._jit.compiler import watching_compiler
compiled = []
with watching_compiler(compiled.append):
    world = wv.worlds.WindyGrid()
    agent = wv.Agent(world.model(), wv.planning.Policies(4), {"B": wv.memory.Window(8)})
    wv.simulate(agent, world, 2)
print(len(compiled))
"""


def python(script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_a_second_process_compiles_nothing():
    python(SCRIPT)
    assert python(SCRIPT).strip() == "0"


def test_an_edit_to_a_callee_in_another_file_is_never_served_stale(tmp_path):
    shutil.copytree(
        Path(wv.__file__).parent, tmp_path / "windvane", ignore=lambda *_: ["__pycache__"]
    )
    script = "from windvane._maths import Stream; print(Stream(position=1).random())"
    before = python(script, cwd=tmp_path)
    assert list((tmp_path / "windvane").rglob("*.nbc"))
    stamp = "from windvane._jit.cache import source_stamp as s; print(s('windvane/engine/step.py'))"
    stamped = python(stamp, cwd=tmp_path)
    callee = tmp_path / "windvane/_maths/random.py"
    callee.write_text(callee.read_text().replace("2.0**-53", "2.0**-54"))
    assert float(python(script, cwd=tmp_path)) == float(before) / 2
    assert python(stamp, cwd=tmp_path) != stamped


def test_a_damaged_or_full_cache_costs_only_a_recompile(tmp_path):
    resource = pytest.importorskip("resource")
    script = "from windvane._maths import Stream; print(Stream(position=1).random())"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    right = python(
        script, env=env, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert python(script, env=env) == right  # the first run left half an entry
    [stored] = tmp_path.rglob("*.nbc")
    whole = stored.read_bytes()
    stored.write_bytes(damaged := whole[:2000] + bytes(500) + whole[2500:])
    assert python(script, env=env) == right
    assert stored.read_bytes() != damaged


SHIPPING = """
import pathlib, sys
from windvane._jit import cache
cache.SHIPPED = pathlib.Path("shipped")
import windvane as wv
world = wv.worlds.WindyGrid("map1", period=4)
agent = wv.Agent(world.model(), wv.planning.Backward(20), {"B": wv.memory.Decay(0.8)})
print(*wv.simulate(agent, world, 16, 4).trials.select_dtypes("number").sum())
data = wv.fit.simulate("bandit", participants=1, trials=40)
fits = wv.fit.estimate(data, ["no-habits", "rw-sticky"], starts=2, holdout=0, threads=1)
print(*fits.table.nll)  # an agent in lanes, and a rival in the loop
"""


@pytest.mark.skipif(not machine.shipped_for_host(), reason="No code is shipped for this processor")
def test_the_code_that_a_release_ships_needs_no_compiler_and_gives_the_same(tmp_path):
    shipping = "from windvane._jit.release import UNITS, ship\n"
    shipping += "ship([unit for unit in UNITS.values() if unit.address])"
    expected = np.array(python(SHIPPING + shipping, cwd=tmp_path).split(), float)
    features = ",".join(f"+{name}" for name in machine.LEVELS["x86-64-v3"])
    for processor in {}, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features}:
        env = os.environ | processor | {"WINDVANE_NO_CACHE": "1"}
        found = python(SHIPPING + "assert 'numba' not in sys.modules", cwd=tmp_path, env=env)
        numbers = np.array(found.split(), float)
        assert_allclose(numbers[:-2], expected[:-2], rtol=1e-10)
        assert_allclose(numbers[-2:], expected[-2:], atol=1e-4)  # a search ends within a tolerance


@pytest.mark.skipif(not machine.shipped_for_host(), reason="No code is shipped for this processor")
def test_a_release_ships_every_function_that_is_compiled():
    pytest.importorskip("pettingzoo")
    script = "from windvane._jit import release\n"
    script += "release.ship = lambda units: exit(print(*(unit.name for unit in units)))\n"
    shipped = set(python(script + "release.main()").split())
    root = Path(wv.__file__).parents[1]
    for path in (root / "windvane").rglob("*.py"):
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        for name in re.findall(
            r"^@(?:entry|part|long_part)\ndef (\w+)", path.read_text("utf-8"), re.M
        ):
            assert f"{module}:{name}" in shipped


def test_a_numba_that_lays_out_arrays_otherwise_is_refused(monkeypatch):
    from windvane._jit.backend import layouts

    monkeypatch.setattr(layouts, "_ARRAY", layouts._ARRAY[::-1])
    with pytest.raises(wv.Error, match="cannot compile with Numba .* lays out arrays"):
        layouts.check_layouts.__wrapped__()


@pytest.mark.skipif(not machine.shipped_for_host(), reason="This processor has no AVX2")
def test_numbas_switch_for_avx_is_heeded(monkeypatch):
    from llvmlite import binding

    adding = """define <4 x double> @twice(<4 x double> %x) {
        %y = fadd <4 x double> %x, %x
        ret <4 x double> %y }"""
    for enabled in "10":
        monkeypatch.setenv("NUMBA_ENABLE_AVX", enabled)
        code = machine.host.__wrapped__().machine().emit_assembly(binding.parse_assembly(adding))
        assert ("vaddpd" in code) == (enabled == "1")


def test_running_without_the_compiler_is_refused_by_name():
    script = """
import windvane as wv
try:
    wv.simulate(wv.Agent(wv.worlds.TMaze().model()), wv.worlds.TMaze(), 2)
except wv.Error as error:
    print(error)
"""
    assert "NUMBA_DISABLE_JIT" in python(script, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})


@entry
def apply_functions(x: Floats, logs: Floats, exps: Floats, digammas: Floats) -> None:
    for row in range(len(x) // lanes.WIDTH):
        lanes.store(logs, row, lanes.log(lanes.load(x, row)))
        lanes.store(exps, row, lanes.exp(lanes.load(exps, row)))
    for i in range(len(x)):
        digammas[i] = digamma(x[i])


def test_special_functions_are_accurate_to_rounding():
    rng = np.random.default_rng(0)
    x = np.concatenate([10 ** rng.uniform(-300, 300, 4000), rng.uniform(0, 12, 4000)])
    powers = rng.uniform(-700, 700, len(x))
    logs, exps, digammas = np.zeros_like(x), powers.copy(), np.zeros_like(x)
    apply_functions(x, logs, exps, digammas)
    assert_allclose(logs, np.log(x), rtol=3e-15)
    assert_allclose(exps, np.exp(powers), rtol=2e-15)
    assert_allclose(digammas, special.digamma(x), rtol=1e-14, atol=1e-14)


@entry
def first_draws(stream: Stream, uniforms: Floats, normals: Floats) -> None:
    for episode in range(len(uniforms)):
        reseed(stream, 0, episode, 0)
        uniforms[episode], normals[episode] = uniform(stream), normal(stream)


def test_neighbouring_episodes_get_unrelated_streams():
    uniforms, normals = np.zeros((2, 20_000))
    first_draws(Stream(), uniforms, normals)
    assert stats.kstest(uniforms, "uniform").pvalue > 1e-3
    assert stats.kstest(normals, "norm").pvalue > 1e-3
    assert np.corrcoef(uniforms[1:], uniforms[:-1])[0, 1] == pytest.approx(0, abs=0.03)
