"""A rival gives what its function gives as plain Python: traced, in lanes, or by a fallback."""

import math
import random
import runpy
import textwrap
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import windvane as wv
from windvane._jit import user
from windvane.fit import Parameter, Rival

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({
    "choice": np.arange(24) % 3, "x": RNG.integers(-20, 21, 24) / 10, "n": RNG.integers(-3, 4, 24),
})  # fmt: skip
POINTS = np.vstack([RNG.uniform(-2, 2, (13, 2)), [[0.3, 0.3], [0, 1], [-1, 0]]])
HEADER = """
import math
import numpy as np
from scipy import special
import windvane as wv
RATE, PAIR, GRID = 0.25, (1, 2.5), np.arange(6.0).reshape(2, 3)
def halved(v, by=2):
    if v < 0:
        return -v
    return v / by
def maybe(v):
    if v > 0:
        return v
def bump(values, at):
    values[at] += 1
def body(trial, q, a, b, x, n):
"""
FOOTER = """
def rival(trial, q, a, b, x, n):
    trial.score(body(trial, q, a, b, x, n))
"""
TRACED = """
return (a if x > b else b) + (x > 0 and a) + (n or b) + (a < x < b) + (not n)
if a > x: | q[0] += b | return q[0] || elif b > x: | q[1] -= a || else: | return 7 || return q.sum()
t = 0 || for i in range(n, 5): | if i == 1: continue | if t > a: break | t += b * i || return t
k = 0 || while q[k % 3] < a + x and k < 9: | q[k % 3] += 0.5 | k += 1 || q *= 0.5 || return k
for i in range(40): | for j in range(3): |  if i * j * a > 9: return i - j || return -1
q[n % 3] += a || q[-1] -= b || q[:2] *= 0.9 || return q[int(abs(a) > 1)] + q[np.argmax(q)]
q[1:] = q[:2] + a || v = q[1:] || v[0] = x || kept = q.copy() || kept[0] = 9 || return q @ GRID[1]
return n // 2 + 10 * (n % 2) + 100 * (-n // 3) + trial.number % -4 + int(x) + round(x * 2.5)
return x // 0.1 + x % 0.1 + a % -0.7 + (a // b if b else 0) + 2.0**n + 2 ** abs(n) + 10**-abs(n)
return np.sign(a * x - b * x) + (a * x - b * x > 0) + np.sign(0.1 * q[0] - 0.1 * q[1])
v = np.sqrt(x) || return (v > a) + 2 * (v != v) + max(a, v) + (4 if v else 0)
return np.isnan(np.maximum(a, np.sqrt(x))) + math.tanh(a) + np.logaddexp(a, x)
q[0], q[1], q[2] = a, np.log(x), b || return np.argmax(q) + 10 * np.argmin(q)
return halved(a) + halved(x, by=4) + RATE * PAIR[n % 2] + GRID[n % 2, trial.number % 3]
if a > b: bump(q, n % 3) || return sum([v * i for i, v in enumerate(q)]) + min(q) + q.mean()
w = [0.0] * 3 || w[n % 3] = a || other = w || other[0] += b || return w[0] + [a, b][x > 0]
return abs(a) ** b + a**3 + (a + 3) ** x + np.float64(a) ** n + np.clip(x, -1, abs(b))
q += x || return special.logsumexp(a * q) + special.softmax(q)[0] + special.expit(b)
w = np.array([a, 1]) || w[1] = x || z = np.zeros_like(q) || z[0] = b || return w.sum() + z.sum()
if x > 5: raise wv.Error("too large") || return np.where(q + x > a, 1, b).sum() + (q + x > b).sum()
"""
# Each means something else in Python than in arithmetic on floats.
LEFT_ALONE = """
return round(x / 3, 1)
return math.log(abs(x) + 1, 2)
w = np.array([1, n]) || w[0] = x || return w[0]
w = np.where(q > a, 1, 0) || w[0] = x || return w[0]
w = np.full(2, n) || w[0] = x || return w[0]
w = np.zeros_like(np.arange(2) * n) || w[0] = x || return w[0]
q[x > 0] = a || return q.sum()
v = None if x > 0 else a || return b if v is None else v
return b if maybe(x) is None else 1
return ((q + x > a) + (q + x > b)).sum()
return sum([a, b] + [x])
"""


def written(folder, body):
    """In the lists above, || starts a line, and | one that is indented."""
    lines = body.replace(" || ", "\n").replace(" | ", "\n ")
    (path := folder / "rival.py").write_text(HEADER + textwrap.indent(lines, " ") + FOOTER)
    return runpy.run_path(str(path))


def sitting_of(function):
    rival = Rival(function, {"a": Parameter(-2, 2), "b": Parameter(-2, 2)}, {"q": [0.5, 0, -0.5]})
    trials = rival._prepared(wv.fit.read(TABLE, "table")["0"])
    return rival._score_people([trials], [np.zeros(len(trials), np.int64)])


def in_python(body, a, b):
    q, rows = np.array([0.5, 0, -0.5]), zip(TABLE.x.tolist(), TABLE.n.tolist(), strict=True)
    with np.errstate(all="ignore"):
        return [body(SimpleNamespace(number=t), q, a, b, *row) for t, row in enumerate(rows)]


def compare(names):
    """Returns how many vectors ran in lanes."""
    expected = np.array([in_python(names["body"], *point) for point in POINTS.tolist()], float)
    sitting = sitting_of(names["rival"])
    singly = [sitting.scores(point[None, None])[0] for point in POINTS]
    for found in singly, sitting.scores(POINTS[:, None]):
        assert_allclose(np.squeeze(found), expected, rtol=1e-11, atol=1e-11)
    return sitting.rows_in_lanes


@pytest.fixture
def without_numba(monkeypatch):
    monkeypatch.setattr(user, "_compile", lambda *_: None)


@pytest.mark.parametrize("body", TRACED.strip().splitlines())
def test_a_traced_function_gives_pythons_numbers_singly_and_in_lanes(body, tmp_path, without_numba):
    assert compare(written(tmp_path, body)) == len(POINTS)


@pytest.mark.parametrize("body", LEFT_ALONE.strip().splitlines())
def test_what_tracing_would_get_wrong_is_left_to_python(body, tmp_path, without_numba):
    assert compare(written(tmp_path, body)) == 0


def random_body(rng):
    def number(depth=2):
        if not depth:
            return rng.choice(
                ["a", "b", "x", "n", "u", "v", "0.5", "2", "q[0]", "q[n % 3]", "q[k]"]
            )
        forms = "{} + {}; {} - {}; {} * 0.3 - {}; max({}, {}); abs({}); math.tanh({}) * halved({})"
        form = rng.choice([*forms.split("; "), f"{{}} if {test(depth - 1)} else {{}}"])
        return f"({form.format(number(depth - 1), number(depth - 1))})"

    def test(depth=1):
        simple = f"{number(depth)} {rng.choice('<>')} {rng.uniform(-1, 1)}"
        return f"{simple} {rng.choice(['and', 'or'])} {test(0)}" if rng.random() < 0.3 else simple

    def block(depth, looping):
        lines = []
        for _ in range(rng.randint(1, 3)):
            heads = [f"if {test()}:", f"for i in range({rng.choice(['2', 'n', 'k', '17'])}):"]
            if depth and rng.random() < 0.6:
                head = rng.choice([heads[0], *heads])
                inner = block(depth - 1, looping or head == heads[1])
                lines += [head, textwrap.indent(inner, " ")]
                if head == heads[0] and rng.random() < 0.5:
                    lines += ["else:", textwrap.indent(block(depth - 1, looping), " ")]
                continue
            target = rng.choice(["u", "v", "q[1]", "q[k]", "q[:]", "q[-n % 3]"])
            leave = rng.choice([f"return {number(1)}", *["break", "continue"] * looping])
            simple = [f"{target} = math.sin({number()})"] * 3
            lines.append(rng.choice([*simple, f"k = int({test(0)})", f"if {test()}: {leave}"]))
        return "\n".join(lines)

    return f"u, v, k = 0.0, 1.0, 2\n{block(3, False)}\nreturn u + 2 * v + k + q.sum()"


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_of_branches_and_loops(seed, tmp_path, without_numba):
    names = written(tmp_path, random_body(random.Random(seed)))
    assert compare(names) == len(POINTS)


def sorts(trial, q, a, b, x, n):
    q[n % 3] += a * x
    found = np.sort(q)[1] + n // 2 + n % -2 + x // 0.1 + max(b, np.sqrt(x)) + round(x * 2.5)
    trial.score(found + q[-1] + 2.0**n + n**2)


def powers(trial, q, a, b, x, n):
    trial.score(np.sort(q)[1] + a + b + x + 2**n + 10**trial.number)


@pytest.mark.parametrize("function", [sorts, powers])
def test_numba_gives_pythons_numbers_or_is_not_used(function):
    def body(trial, *arguments):
        function(SimpleNamespace(number=trial.number, score=(found := []).append), *arguments)
        return found[0]

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert compare({"body": body, "rival": function}) == 0
    assert any("uncompiled" in str(each.message) for each in said) == (function is powers)


@pytest.mark.parametrize("index", ["n", "int(a * 2)", "-4"])
def test_an_index_out_of_range_is_an_error(index, tmp_path, without_numba):
    sitting = sitting_of(written(tmp_path, f"return q[{index}]")["rival"])
    for points in np.array([[1.9, 0]]), POINTS:
        with pytest.raises(wv.Error, match=r"row \d+.*of yours used an index"):
            sitting.scores(points[:, None])


def test_a_lane_that_is_off_the_path_raises_nothing_and_one_on_it_does(tmp_path):
    assert compare(written(tmp_path, "return q[int(a * 9)] if abs(a) < 0.31 else 0")) > 0
    names = written(tmp_path, 'if x > 1.5: raise wv.Error("too large") || return a')
    with pytest.raises(wv.Error, match=rf"row {np.argmax(TABLE.x > 1.5)}\b.*too large"):
        sitting_of(names["rival"]).scores(POINTS[:, None])


def test_a_global_or_a_helper_that_changes_is_seen(tmp_path):
    rival = written(tmp_path, "return RATE + GRID[0, 1] + halved(2.0)")["rival"]
    changes = [{}, {"RATE": 1.25}, {"GRID": np.full((2, 3), 2.0)}, {"halved": math.fabs}]
    for expected, change in zip((2.25, 3.25, 4.25, 5.25), changes, strict=True):
        rival.__globals__.update(change)
        assert sitting_of(rival).scores(POINTS[:1, None])[0, 0, 0] == expected
    rival.__globals__["GRID"][0, 1] = 3
    assert sitting_of(rival).scores(POINTS[:1, None])[0, 0, 0] == 6.25
