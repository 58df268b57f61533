"""A recurrent network that knows each person, as the rival in `benchmarks.people`.

One gated recurrent unit serves everyone in a set. The sets are small, so it is also given fading
traces of past choices and rewards, whose weights it sets. Each person has an embedding, with a
normal posterior that is learned by variational inference. It is trained on everyone's early trials.
The odd people's late trials choose its weight decay and when to stop, and three seeds are averaged.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries.optimizers import adam, clip_grads
from scipy.special import logsumexp

from benchmarks.people_data import ODD, early
from windvane.experiment.trials import Trials

UNITS, EMBEDDING, SEEDS, DRAWS = 24, 6, 3, 24
WINDOW, BATCH = 40, 24  # gradients pass through so many choices, in so many stretches at once
RATE, DECAYS = 0.015, (3e-5, 1.5e-4, 1e-3)
CHECK_EVERY, PATIENCE, MOST_CHECKS = 50, 6, 60
KEEPS = np.array([0.0, 0.5, 0.75, 0.9, 0.98])
Arrays = dict[str, Any]


def _traces(shown: Any, events: Any, fresh: Any, stimuli: int) -> Any:
    """`[step, stimulus, option, trace]`: fading sums of earlier events `[step, option, kind]`."""
    now, traces = np.zeros((stimuli, *events.shape[1:], len(KEEPS))), []
    for stimulus, event, restart in zip(shown, events, fresh, strict=True):
        now = now * (not restart)
        traces.append(now.reshape(*now.shape[:2], -1))
        now = now * KEEPS
        now[stimulus] += event[..., None] * np.sqrt(1 - KEEPS**2)
    return np.array(traces, np.float32)


def _steps(trials: Trials) -> Arrays:
    """A row for each choice: what is on show, and all that came of the choice before it."""
    (options, *sizes), (trial, move) = trials.sizes, np.nonzero(trials.actions >= 0)
    moves, action = trials.actions.shape[1], trials.actions[trial, move]

    def seen(step: Any) -> list[Any]:
        return [trials.outcomes[trial, step, m, None] == np.arange(n) for m, n in enumerate(sizes)]

    every = np.ones((len(trial), options), bool)
    offered = every if trials.available is None else trials.available[trial, move]
    chosen, reward = np.eye(options)[action], np.nan_to_num(2 * trials.success - 1)[trial, None]
    paid = [2 * reward]
    if "amount_unit" in trials.columns:
        paid.append(np.arcsinh(trials.amounts / trials.columns["amount_unit"][:, None])[trial])
    paid = [each * (move == moves - 1)[:, None] for each in paid]
    rewards = chosen * reward
    if "forgone" in trials.columns:
        low, high = trials.outcome_range
        forgone = 2 * (trials.columns["forgone"] - low) / (high - low) - 1
        rewards += offered * (1 - chosen) * np.nan_to_num(forgone)[trial, None]
    stayed = (chosen * np.roll(chosen, moves, axis=0)).sum(axis=1) * (trial > trial[0])
    results = [chosen, stayed, *seen(move + 1), *paid, 2 * rewards * (move == moves - 1)[:, None]]
    fresh = np.diff(trials.runs[trial], prepend=-1) > 0
    since = np.arange(len(trial)) - np.flatnonzero(fresh)[fresh.cumsum() - 1]
    before = np.roll(np.column_stack(results), 1, axis=0) * ~fresh[:, None]
    now = [*seen(move), np.eye(moves)[move], fresh, np.log1p(since) / 3]
    now += [np.eye(4)[trials.columns["cue"][trial].astype(int)]] if "cue" in trials.columns else []
    now += [] if trials.available is None else [offered]
    shown = trials.outcomes[trial, move, 0].clip(0)
    # A first move's reward enters its own stimulus's trace early, but no later move reads that.
    traces = _traces(shown, np.stack([chosen, rewards], axis=2), fresh, sizes[0])
    ahead = traces.reshape(len(trial), -1) * (move < moves - 1)[:, None]
    late, scored = trial >= len(early(trials)), trials.scored[trial, move]
    return {
        "inputs": np.column_stack([*now, before]).astype(np.float32),
        "traces": traces[np.arange(len(trial)), shown],
        "ahead": ahead if moves > 1 else ahead[:, :1],
        "offered": offered,
        "action": action,
        "trained": scored & ~late,
        "tested": scored & late,
    }


def _forward(weights: Arrays, batch: Arrays, person: Any, state: Any) -> tuple[Any, Any]:
    """ln P of each choice `[row, step]`, and the states after each, given embeddings `person`."""

    def step(state: Any, driven: Any) -> Any:
        (keep, reset, new), fed = jnp.split(driven, 3, 1), jnp.split(state @ weights["state"], 3, 1)
        keep, reset = jax.nn.sigmoid(keep + fed[0] + 1), jax.nn.sigmoid(reset + fed[1])
        state = keep * state + (1 - keep) * jnp.tanh(new + reset * fed[2])
        return state, state

    person = jnp.repeat(person[:, None], batch["action"].shape[1], axis=1)
    inputs = jnp.concatenate([batch["inputs"], person], axis=2)
    states = jax.lax.scan(step, state, (inputs @ weights["inputs"]).swapaxes(0, 1))[1].swapaxes(
        0, 1
    )
    features = jnp.concatenate([states, inputs], axis=2)
    gains = features @ weights["gains"]
    logits = features @ weights["out"] + (batch["traces"] * gains[..., None, 2:]).sum(axis=3)
    logits += (1 + gains[..., 1:2]) * (batch["ahead"] @ weights["ahead"])
    logits = jnp.where(batch["offered"], logits * jnp.exp(jnp.tanh(gains[..., :1])), -1e4)
    scores = jnp.take_along_axis(jax.nn.log_softmax(logits), batch["action"][..., None], 2)
    return scores[..., 0], states


_start, _update, _current = adam(lambda step: RATE / (1 + step / 300))
_predict = jax.jit(_forward)


@jax.jit
def _learn(state: Any, first: int, windows: Arrays, rows: Any, noise: Any, decay: float) -> Any:
    """A step of Adam for each batch of `rows`, down the variational free energy of one choice.

    Returns Adam's state, and the mean of what was learned over those steps, which is less noisy.
    """

    def loss(learned: Any, batch: Arrays, noise: Any) -> Any:
        weights, mean, log_sd = learned
        person = mean[batch["person"]] + jnp.exp(log_sd[batch["person"]]) * noise
        scores, _ = _forward(weights, batch, person, batch["state"])
        divergence = (mean**2 + jnp.exp(2 * log_sd) - 2 * log_sd).sum() / 2
        fit = (scores * batch["trained"]).mean() / windows["trained"].mean()
        size = sum((each**2).sum() for each in weights.values())
        return divergence / windows["trained"].sum() - fit + decay * size

    def step(state: Any, drawn: Any) -> Any:
        number, some, noise = drawn
        batch = {name: values[some] for name, values in windows.items()}
        slopes = jax.grad(loss)(_current(state), batch, noise)
        state = _update(number, clip_grads(slopes, 1.0), state)
        return state, _current(state)

    state, visited = jax.lax.scan(step, state, (first + jnp.arange(len(rows)), rows, noise))
    return state, jax.tree.map(lambda each: each.mean(axis=0), visited)


def _train(table: Arrays, decay: float, seed: int) -> tuple[float, Any]:
    """The odd people's least NLL of late trials, and what had been learned by then."""
    rng, (people, length, width) = np.random.default_rng(seed), table["inputs"].shape
    width, options = width + EMBEDDING, table["offered"].shape[2]
    shapes = {
        "inputs": (width, 3 * UNITS),
        "state": (UNITS, 3 * UNITS),
        "out": (UNITS + width, options),
        "gains": (UNITS + width, 2 + 2 * len(KEEPS)),
        "ahead": (table["ahead"].shape[2], options),
    }
    weights = {
        name: rng.normal(0, 0.5 / np.sqrt(shape[0]) if name in ("inputs", "state") else 0.01, shape)
        for name, shape in shapes.items()
    }
    zeros = np.zeros((people, EMBEDDING))
    state = _start(jax.tree.map(jnp.asarray, (weights, zeros, zeros - 1)))
    windows = {name: each.reshape(-1, WINDOW, *each.shape[2:]) for name, each in table.items()}
    windows["person"] = jnp.repeat(jnp.arange(people), length // WINDOW)
    useful, checks = np.flatnonzero(np.any(windows["trained"], axis=1)), []
    learned = _current(state)
    for check in range(MOST_CHECKS):
        scores, states = map(np.asarray, _predict(learned[0], table, learned[1], _rest(people)))
        checks.append((-float((scores * np.asarray(table["tested"]))[ODD].sum()), learned))
        if check - np.argmin([nll for nll, _ in checks]) >= PATIENCE:
            break
        starts = np.concatenate([_rest(people)[:, None], states[:, WINDOW - 1 : -1 : WINDOW]], 1)
        windows["state"] = starts.reshape(-1, UNITS)
        rows = rng.choice(useful, (CHECK_EVERY, BATCH))
        noise = rng.normal(size=(*rows.shape, EMBEDDING))
        state, learned = _learn(state, check * CHECK_EVERY, windows, rows, noise, decay)
    return min(checks, key=lambda each: each[0])


def _rest(people: int) -> Any:
    return np.zeros((people, UNITS), np.float32)


def log_chances(people: Sequence[Trials]) -> tuple[Any, float]:
    """ln P `[person, trial, move]` of each late choice given all before it, and the chosen decay.

    As for the other models, a person's posterior goes on being updated through their late trials.
    """
    steps = [_steps(trials) for trials in people]
    length = -(-max(len(each["action"]) for each in steps) // WINDOW) * WINDOW

    def padded(values: Any) -> Any:
        return np.pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))

    table = {n: jnp.asarray(np.array([padded(each[n]) for each in steps])) for n in steps[0]}
    trained = functools.cache(lambda decay, seed: _train(table, decay, seed))
    decay = min(DECAYS, key=lambda decay: trained(decay, 0)[0])
    rng, joint, tested = np.random.default_rng(0), [], np.asarray(table["tested"])
    for seed in range(SEEDS):
        weights, mean, log_sd = trained(decay, seed)[1]
        for noise in rng.normal(size=(DRAWS, *mean.shape)):
            person = np.float32(mean + np.exp(log_sd) * noise)
            scores = np.asarray(_predict(weights, table, person, _rest(len(people)))[0], float)
            joint.append((scores * tested).cumsum(axis=1))
    by_seed = logsumexp(np.reshape(joint, (SEEDS, DRAWS, *tested.shape)), axis=1, b=1 / DRAWS)
    averaged = logsumexp(np.diff(by_seed, prepend=0), axis=0, b=1 / SEEDS)
    found = np.zeros((len(people), max(map(len, people)), people[0].actions.shape[1]))
    for person, trials in enumerate(people):
        made = trials.actions >= 0
        found[person, : len(trials)][made] = averaged[person, : made.sum()]
    return found, decay
