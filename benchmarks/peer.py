"""The workloads in pymdp 1.0.5 at its best: whole runs jitted, batched, and in single precision."""

from collections.abc import Callable
from typing import Any

import equinox
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random
from pymdp.agent import Agent

Arrays = dict[str, Any]


def arrays_of(workload: Any) -> Arrays:
    """A workload as plain data, which a process without windvane can use."""
    model, world = workload.model, workload.world
    counts = workload.agent().counts
    arrays = {
        "tables": {kind: getattr(model, kind) for kind in "ABCD"},
        "parents": [list(parents) for parents in model.A_dependencies],
        "counts": {f"p{kind}": tables for kind, tables in counts.items()},
        "horizon": workload.horizon,
        "window": workload.window,
        "moves": world.moves,
    }
    if not workload.window:
        return arrays | {"truth": {kind: getattr(world.model(), kind) for kind in "ABD"}}
    floor = (model.B[0] > 0) / 256  # pymdp has none, so it goes into the prior counts
    arrays["counts"] = {"pB": [counts["B"][0] + floor]}
    winds = np.moveaxis(world.model(wind="unseen").B[0], 2, 0)
    start, goal = (model.factors[0].labels.index(cell) for cell in ("start", "goal"))
    return arrays | {"winds": winds, "start": start, "goal": goal}


def agent_of(arrays: Arrays, batch: int) -> Agent:
    given = {**arrays["tables"], **arrays["counts"]}
    return Agent(
        **{name: [jnp.array(table) for table in tables] for name, tables in given.items()},
        A_dependencies=arrays["parents"],
        policy_len=arrays["horizon"],
        batch_size=batch,
        alpha=16.0,
        action_selection="stochastic",
        sampling_mode="marginal",
        learning_mode="offline",
        learn_A="pA" in given,
        learn_B="pB" in given,
        num_iter=1 if all(len(parents) == 1 for parents in arrays["parents"]) else 4,
    )


def first_posterior(arrays: Arrays, outcomes: list[int]) -> Any:
    """The policy posterior after the first outcomes."""
    agent = agent_of(arrays, 1)

    @jax.jit
    def posterior() -> Any:
        return agent.infer_policies(
            agent.infer_states([jnp.array([[o]]) for o in outcomes], agent.D)
        )

    return np.asarray(posterior()[0][0])


def _draw(key: Any, columns: Any) -> Any:
    return random.categorical(key, jnp.log(columns), axis=0)


def _trial(agent: Agent, moves: int, states: Any, show: Any, move: Any, key: Any) -> Any:
    """The last states, and the agent once it has learned from one trial."""

    def step(carried: Any, key: Any) -> Any:
        states, beliefs = carried
        choosing, moving, showing = random.split(key, 3)
        keys = random.split(choosing, agent.batch_size)
        actions = agent.sample_action(agent.infer_policies(beliefs)[0], rng_key=keys)
        states = move(moving, states, actions)
        outcomes = show(showing, states)
        beliefs = agent.infer_states(outcomes, agent.update_empirical_prior(actions, beliefs))
        return (states, beliefs), (beliefs, outcomes, actions)

    first_outcomes = show(key, states)
    first = agent.infer_states(first_outcomes, agent.D)
    (states, _), (beliefs, outcomes, actions) = lax.scan(
        step, (states, first), random.split(key, moves)
    )

    def joined(starts: Any, rests: Any) -> Any:
        pairs = zip(starts, rests, strict=True)
        return [jnp.concatenate([a, b[:, :, 0].swapaxes(0, 1)], axis=1) for a, b in pairs]

    if agent.learn_B:
        history = (joined(first, beliefs), joined(first_outcomes, outcomes))
        agent = agent.infer_parameters(*history, actions.swapaxes(0, 1))
    return states, agent


def _grid_run(arrays: Arrays, agent: Agent, trials: int, key: Any) -> Any:
    winds, prior = jnp.array(arrays["winds"]), agent.pB[0]

    def trial(carried: Any, turn: Any) -> Any:
        (agent, cells, recent), (number, key) = carried, turn
        wind = winds[number // 16 % 4]
        cells, taught = _trial(
            agent,
            arrays["moves"],
            cells,
            lambda _, cells: [cells[:, None]],
            lambda key, cells, actions: _draw(key, wind[:, cells, actions[:, 0]]),
            key,
        )
        recent = recent.at[number % len(recent)].set(taught.pB[0] - agent.pB[0])
        counts = prior + recent.sum(axis=0)
        tables = ([counts], [counts / counts.sum(axis=1, keepdims=True)])
        agent = equinox.tree_at(lambda each: (each.pB, each.B), agent, tables)
        arrived = cells == arrays["goal"]
        return (agent, jnp.where(arrived, arrays["start"], cells), recent), arrived

    start = (
        agent,
        jnp.full(len(prior), arrays["start"]),
        jnp.zeros((arrays["window"], *prior.shape)),
    )
    return lax.scan(trial, start, (jnp.arange(trials), random.split(key, trials)))[1]


def _table_run(arrays: Arrays, agent: Agent, trials: int, key: Any) -> Any:
    A, B, D = ([jnp.array(table) for table in arrays["truth"][kind]] for kind in "ABD")

    def show(key: Any, states: Any) -> Any:
        each = zip(random.split(key, len(A)), A, arrays["parents"], strict=True)
        return [_draw(k, a[:, *(states[f] for f in parents)])[:, None] for k, a, parents in each]

    def move(key: Any, states: Any, actions: Any) -> Any:
        keys = random.split(key, len(B))
        return [_draw(keys[f], b[:, states[f], actions[:, f]]) for f, b in enumerate(B)]

    def trial(agent: Agent, key: Any) -> Any:
        *keys, rest = random.split(key, len(D) + 1)
        first = [
            _draw(k, jnp.tile(d[:, None], agent.batch_size)) for k, d in zip(keys, D, strict=True)
        ]
        states, agent = _trial(agent, arrays["moves"], first, show, move, rest)
        return agent, states[0]

    return lax.scan(trial, agent, random.split(key, trials))[1]


def simulation(arrays: Arrays, trials: int, episodes: int) -> Callable[[], Any]:
    """A function that runs the episodes. It compiles on its first call."""
    agent, run = agent_of(arrays, episodes), _grid_run if arrays["window"] else _table_run
    compiled = jax.jit(lambda agent, key: run(arrays, agent, trials, key))
    return lambda: compiled(agent, random.PRNGKey(0)).block_until_ready()


def stepper(arrays: Arrays) -> Callable[[list[int]], list[int]]:
    """A function from outcomes to actions, as one jitted call for each step of a Python loop."""
    agent = agent_of(arrays, 1)

    @jax.jit
    def step(prior: Any, key: Any, outcomes: Any) -> Any:
        key, choosing = random.split(key)
        beliefs = agent.infer_states(list(outcomes[:, None, None]), prior)
        actions = agent.sample_action(agent.infer_policies(beliefs)[0], rng_key=choosing[None])
        return agent.update_empirical_prior(actions, beliefs), key, actions

    state = [agent.D, random.PRNGKey(0)]

    def act(outcomes: list[int]) -> list[int]:
        *state[:], actions = step(*state, np.array(outcomes))
        return np.asarray(actions)[0].tolist()

    return act
