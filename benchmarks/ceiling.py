"""A small recurrent network, as a ceiling for the held-out scores of `benchmarks.people`.

    python -m benchmarks.ceiling FOLDER [SET ...]

One gated recurrent unit serves everyone in a set. The sets are small, so it is also given fading
traces of past choices and rewards, whose weights it sets. It is scored on the last fifth of the
reported people's trials, and trained on all the rest.
"""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.example_libraries.optimizers import adam, clip_grads

from benchmarks.people import HELD_OUT, MOST, SETS, reported
from windvane.experiment.trials import AMOUNTS, Trials

UNITS, BATCH, RATE, DECAY = 24, 16, 0.01, 1e-4
CHECK_EVERY, PATIENCE, MOST_CHECKS = 25, 6, 60
KEEPS = np.array([0.0, 0.5, 0.75, 0.9, 0.98])
VALIDATION = 0.12


def _traces(shown: Any, events: Any, fresh: Any, shape: tuple[int, int, int]) -> Any:
    """`[step, stimulus, option, trace]`: fading sums of earlier choices and of their rewards."""
    now, traces = np.zeros((*shape, len(KEEPS))), []
    for stimulus, event, restart in zip(shown, events, fresh, strict=True):
        now = now * (not restart)
        traces.append(now.reshape(*shape[:2], -1))
        now = now * KEEPS
        now[stimulus] += event[..., None] * np.sqrt(1 - KEEPS**2)
    return np.array(traces, np.float32)


def _steps(trials: Trials) -> dict[str, Any]:
    """A row for each choice: what is on show, and all that came of the choice before it."""
    (options, *sizes), (trial, move) = trials.sizes, np.nonzero(trials.actions >= 0)
    moves, action = trials.actions.shape[1], trials.actions[trial, move]

    def seen(step: Any) -> list[Any]:
        return [trials.outcomes[trial, step, m, None] == np.arange(n) for m, n in enumerate(sizes)]

    amounts = [np.arcsinh(trials.extras[n] / 100) for n in AMOUNTS if n in trials.extras]
    paid = (
        np.column_stack([4 * (trials.success - 0.5), *amounts])[trial]
        * (move == moves - 1)[:, None]
    )
    chosen = np.eye(options)[action]
    results = np.column_stack([chosen, *seen(move + 1), paid, chosen * paid[:, :1]])
    restarts = (
        np.zeros(len(trials.actions)) if trials.restarts is None else trials.restarts.cumsum()
    )
    fresh = np.diff(restarts[trial], prepend=-1) > 0
    cue = np.eye(4)[np.asarray(trials.extras.get("cue", 0 * restarts), int)[trial] % 4]
    before = np.roll(results, 1, axis=0) * ~fresh[:, None]
    shown = np.ravel_multi_index(trials.outcomes[trial, move].clip(0).T, sizes)
    events = np.stack([chosen, chosen * (2 * trials.success[trial, None] - 1)], axis=2)
    # A first move's reward enters its own stimulus's trace early, but no later move reads that.
    traces = _traces(shown, events, fresh, (int(np.prod(sizes)), options, 2))
    every = np.ones((len(trial), options), bool)
    return {
        "inputs": np.column_stack([*seen(move), np.eye(moves)[move], fresh, cue, before]),
        "traces": traces[np.arange(len(trial)), shown],
        "all_traces": traces.reshape(len(trial), -1) * (move < moves - 1)[:, None],
        "offered": every if trials.available is None else trials.available[trial, move],
        "action": action,
        "scored": trials.scored[trial, move],
        "late": trial >= round((1 - HELD_OUT) * len(trials.actions)),
    }


def _surprises(weights: Any, batch: Mapping[str, Any]) -> Any:
    """-ln P of each choice, `[person, step]`."""

    def step(state: Any, driven: Any) -> Any:
        (keep, reset, new), fed = jnp.split(driven, 3, 1), jnp.split(state @ weights["state"], 3, 1)
        keep, reset = jax.nn.sigmoid(keep + fed[0] + 1), jax.nn.sigmoid(reset + fed[1])
        state = keep * state + (1 - keep) * jnp.tanh(new + reset * fed[2])
        return state, state

    driven = (batch["inputs"] @ weights["inputs"]).swapaxes(0, 1)
    states = jax.lax.scan(step, jnp.zeros((driven.shape[1], UNITS)), driven)[1].swapaxes(0, 1)
    gains = jnp.concatenate([states, batch["inputs"]], axis=2) @ weights["gains"]
    logits = states @ weights["out"] + batch["inputs"] @ weights["skip"]
    logits += jnp.einsum("psot,pst->pso", batch["traces"], gains[..., 1:])
    logits += (1 + gains[..., :1]) * (batch["all_traces"] @ weights["ahead"])
    logits = jnp.where(batch["offered"], logits, -1e4)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), batch["action"][..., None], 2)[..., 0]


def held_out_nll(data: Mapping[str, Trials], tested: Collection[str], seed: int = 0) -> pd.Series:
    """By participant. A random share of the other choices is not trained on, and stops training."""
    people, rng = [_steps(trials) for trials in data.values()], np.random.default_rng(seed)
    length = max(len(own["action"]) for own in people)

    def padded(values: Any) -> Any:
        return np.pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))

    table = {name: np.array([padded(own[name]) for own in people]) for name in people[0]}
    table["late"] &= np.isin(list(data), list(tested))[:, None]
    early = table["scored"] & ~table["late"]
    checked = early & (rng.random(early.shape) < VALIDATION)
    table["trained"] = early & ~checked
    width, options = table["inputs"].shape[2], table["offered"].shape[2]
    shapes = {"inputs": (width, 3 * UNITS), "state": (UNITS, 3 * UNITS), "out": (UNITS, options)}
    weights = {
        name: rng.normal(0, 0.5 / np.sqrt(shape[0]), shape) for name, shape in shapes.items()
    }
    weights["skip"], weights["gains"] = (
        np.zeros((width, options)),
        np.zeros((UNITS + width, 1 + 2 * len(KEEPS))),
    )
    weights["ahead"] = np.zeros((table["all_traces"].shape[2], options))
    start, update, current = adam(lambda step: RATE / (1 + step / 300))

    def loss(weights: Any, batch: Any) -> Any:
        size = sum((each**2).sum() for each in weights.values())
        return (_surprises(weights, batch) * batch["trained"]).sum() / batch[
            "trained"
        ].sum() + DECAY * size

    @jax.jit
    def learn(step: int, state: Any, batch: Any) -> Any:
        return update(step, clip_grads(jax.grad(loss)(current(state), batch), 1.0), state)

    state, score, scores = (
        start(weights),
        jax.jit(_surprises),
        [],
    )
    for check in range(MOST_CHECKS):
        for step in range(check * CHECK_EVERY, (check + 1) * CHECK_EVERY):
            some = rng.choice(len(people), min(BATCH, len(people)), replace=False)
            state = learn(step, state, {name: values[some] for name, values in table.items()})
        surprises = np.asarray(score(current(state), table))
        scores.append(
            (surprises[checked].sum(), (surprises * (table["scored"] & table["late"])).sum(1))
        )
        if check - (best := int(np.argmin([each[0] for each in scores]))) >= PATIENCE:
            break
    return pd.Series(scores[best][1], list(data), name="network")[list(tested)]


if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        data = SETS[name].read(Path(sys.argv[1]))
        found = held_out_nll(dict(list(data.items())[:MOST]), reported(data))
        print(f"| {name} | {found.sum():,.0f} |", flush=True)
