"""Beside loops that are written for one model"""

import math
from collections.abc import Iterator

import numba
import numpy as np
import pandas as pd

import windvane as wv
from benchmarks.common import Row, in_turns

_CLONES, _SETTLED = 20, 1e-6  # states for each symbol; nats a step


@numba.njit(error_model="numpy")
def _passage(time: float, drift: float, boundary: float) -> float:
    """ln of the density at the lower boundary, from halfway (Navarro and Fuss, 2009)."""
    u, series = time / boundary**2, 0.0
    if u < 0.25:
        for k in range(-2, 2):
            series += (0.5 + 2 * k) * math.exp(-((0.5 + 2 * k) ** 2) / (2 * u))
        series /= math.sqrt(2 * math.pi * u**3)
    else:
        for k in range(1, 5, 2):
            series += (2 - k) * k * math.pi * math.exp(-((k * math.pi) ** 2) * u / 2)
    return math.log(series / boundary**2) - drift * boundary / 2 - drift**2 * time / 2


@numba.njit(error_model="numpy")
def _diffusion_totals(batch: np.ndarray, trials: np.ndarray) -> np.ndarray:
    totals, values = np.zeros(len(batch)), np.zeros(2)
    for row in range(len(batch)):
        alpha, scale, boundary = batch[row]
        values[0] = values[1] = 0.5
        for t in range(len(trials)):
            choice, drift = int(trials[t, 0]), scale * (values[1] - values[0])
            totals[row] += _passage(trials[t, 2] - 0.2, drift * (1 - 2 * choice), boundary)
            values[choice] += alpha * (trials[t, 1] - values[choice])
    return totals


def _diffusing(trial, values, alpha, scale, boundary):
    choice = trial.diffuse(scale * (values[1] - values[0]), boundary, 0.2)
    values[choice] += alpha * (trial.reward - values[choice])


def response_times() -> Row:
    rng, free = np.random.default_rng(0), wv.fit.Parameter
    table = pd.DataFrame(rng.integers(2, size=(500, 2)), columns=["choice", "outcome"])
    table["rt"] = 0.3 + rng.gamma(2, 0.3, 500)
    data = wv.fit.read(table.assign(participant="0"), "bandit")
    parameters = {"alpha": free(0, 1), "scale": free(0, 5), "boundary": free(1, 3)}
    score = wv.fit.Rival(_diffusing, parameters, {"values": 0.5}).likelihood(data["0"])
    x, trials = rng.uniform([0, 0, 1], [1, 5, 3], (256, 3)), table.to_numpy(float).copy()
    np.testing.assert_allclose(score(x).sum(axis=(1, 2)), _diffusion_totals(x, trials), rtol=1e-8)
    seconds = in_turns(lambda: score(x), lambda: _diffusion_totals(x, trials))
    ours, loop = np.array(seconds) / (256 * 500) * 1e9
    name = "A trial's likelihood under a delta rule with diffusion"
    return Row(name, f"{ours:.0f} ns", f"{loop:.0f} ns", f"{ours / loop:.1f}×")


@numba.njit(error_model="numpy")
def _mean_payoff(payoffs: np.ndarray, trials: int, episodes: int) -> float:
    """Each of two players counts the other's choices, and chooses by a softmax of its payoff."""
    np.random.seed(0)
    total, chosen = 0.0, np.zeros(2, np.int64)
    for _ in range(episodes):
        counts = np.ones((2, 2))
        for _ in range(trials):
            for player in range(2):
                gap = (payoffs[1, 0] - payoffs[0, 0]) * counts[player, 0]
                gap += (payoffs[1, 1] - payoffs[0, 1]) * counts[player, 1]
                gap /= counts[player, 0] + counts[player, 1]
                chosen[player] = np.random.random() * (1 + math.exp(-gap)) < 1
            for player in range(2):
                counts[player, chosen[1 - player]] += 1
                total += payoffs[chosen[player], chosen[1 - player]]
    return total / (2 * trials * episodes)


def several_agents() -> Row:
    payoffs, size = np.array([[3.0, 0], [5, 1]]), (500, 100)
    game = wv.worlds.Game([payoffs, payoffs.T])
    players = [wv.Agent(game.model(p), information_gain=0, action_precision=1) for p in (0, 1)]

    def simulate() -> float:
        return wv.simulate(players, game, *size, threads=1).trials.payoff.mean()

    np.testing.assert_allclose(simulate(), _mean_payoff(payoffs, *size), atol=0.02)
    seconds = in_turns(simulate, lambda: _mean_payoff(payoffs, *size))
    ours, loop = np.array(seconds) / (2 * np.prod(size)) * 1e9
    name = "A round of the prisoner's dilemma, for each of two agents that learn"
    return Row(name, f"{ours:.0f} ns", f"{loop:.0f} ns", f"{ours / loop:.1f}×")


@numba.njit(error_model="numpy", fastmath=True)
def _expected_moves(moves: np.ndarray, symbols: np.ndarray, actions: np.ndarray) -> tuple:
    """One E step for `moves[action, symbol, next symbol, clone, next clone]`, and ln P a step."""
    beliefs, fit = np.zeros((len(symbols), _CLONES)), 0.0
    beliefs[0] = 1 / _CLONES
    for t in range(len(actions)):
        block, after = moves[actions[t], symbols[t], symbols[t + 1]], beliefs[t + 1]
        for i in range(_CLONES):
            for j in range(_CLONES):
                after[j] += beliefs[t, i] * block[i, j]
        mass = after.sum()
        fit += math.log(mass)
        after /= mass
    counts, later, earlier = np.zeros_like(moves), np.ones(_CLONES), np.ones(_CLONES)
    for t in range(len(actions) - 1, -1, -1):
        kind, mass = (actions[t], symbols[t], symbols[t + 1]), 0.0
        block, tally = moves[kind], counts[kind]
        for i in range(_CLONES):
            total = 0.0
            for j in range(_CLONES):
                total += block[i, j] * later[j]
            earlier[i], mass = total, mass + total * beliefs[t, i]
        for i in range(_CLONES):
            for j in range(_CLONES):
                tally[i, j] += beliefs[t, i] / mass * later[j]
        for i in range(_CLONES):
            later[i] = earlier[i] / mass
    return counts * moves, fit / len(actions)


def _cloned_model(symbols: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """A cloned hidden Markov model (George and colleagues, 2021), by EM until it settles."""
    shape = actions.max() + 1, *[symbols.max() + 1] * 2, _CLONES, _CLONES
    counts, before = np.random.default_rng(0).random(shape), -math.inf
    while True:
        moves = (counts + 2e-3) / (counts + 2e-3).sum(axis=(2, 4), keepdims=True)
        counts, fit = _expected_moves(moves, symbols, actions)
        if fit - before < _SETTLED:
            return moves
        before = fit


def learning_states() -> Row:
    from windvane.reproduce.maps import track, walk

    room = wv.worlds.AliasedRoom(layout=9000)
    seen, fresh = walk(room, 6000, 0), walk(room, 6000, 1)
    symbols, actions, *others = (np.array(a, np.int64) for w in (seen, fresh) for a in w[:2])
    found = {}
    ours, loop = in_turns(
        lambda: found.update(ours=wv.structure.learn(symbols, actions)),
        lambda: found.update(loop=_cloned_model(symbols, actions)),
        repeats=1,
    )
    bits = track(found["ours"], fresh)[1], -_expected_moves(found["loop"], *others)[1] / math.log(2)
    shown = (f"{s:.1f} s, {b:.3f} bits" for s, b in zip((ours, loop), bits, strict=True))
    name = "Learning a room's states from 6,000 steps, and the surprise a step on a new walk"
    return Row(name, *shown, f"{ours / loop:.1f}×")


def measure() -> Iterator[Row]:
    yield response_times()
    yield several_agents()
    yield learning_states()
