"""One trial through the engine's step, read out as `spm_MDP_VB_X` reports it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from windvane.core.builder import afford
from windvane.inference.message_passing.spm_scores import EPSILON
from windvane.inference.message_passing.spm_sweeps import NO_COUNTS, SWEEPS
from windvane.spm.fields import Fields
from windvane.spm.translation import agent_of, normalised


def solve_trial(
    fields: Fields, labels: Mapping[str, Any], rng: np.random.Generator
) -> dict[str, Any]:
    """SPM's results under its names and with its signs, so that a larger F or G is better."""
    agent, times, policies = agent_of(fields, labels), fields.times, len(fields.policies)
    live = agent._live
    solver: Any = live.builder.scheme
    paths, ends = solver.paths, live.builder.packed.marginal_start[1:]
    afford(8.0 * SWEEPS * (policies + times) * paths.average.size, "The sweeps", "Shorten T.")
    solver.sweeps.trace = np.zeros((SWEEPS, *paths.beliefs.shape))
    states, outcomes, actions = (fields.given[name].copy() for name in "sou")
    choices = [len(axis) for axis in agent.model.actions]
    steps: dict[str, list[Any]] = {name: [] for name in ("F", "G", "H", "R", "P", "wn", "xn")}
    for t in range(times):
        _draw_world(fields, t, states, outcomes, actions, rng)
        agent.observe(outcomes[:, t])
        posterior, expected = paths.posterior[t, :policies].copy(), paths.expected[:policies]
        evidence = 0.0 - paths.free_energy[:policies]
        steps["F"].append(evidence)
        steps["G"].append(0.0 - paths.cost[:policies])
        steps["H"].append(
            posterior @ (evidence + np.log((expected + EPSILON) / (posterior + EPSILON)))
        )
        steps["R"].append(posterior)
        steps["wn"].append(solver.precisions.copy())
        steps["xn"].append(np.einsum("p,ipjs->isj", posterior, solver.sweeps.trace))
        if t < times - 1:
            chances = agent.plan().action_probabilities
            steps["P"].append(chances.reshape(choices))
            drawn = np.unravel_index(rng.choice(len(chances), p=chances), choices)
            actions[:, t] = np.where(actions[:, t] < 0, drawn, actions[:, t])
            agent.act(actions[:, t])
    by_time = {name: np.stack(values, axis=-1) for name, values in steps.items()}
    trace = by_time["wn"].T.ravel() if policies > 1 else np.zeros(0)
    trial = {
        "states": states,
        "outcomes": outcomes,
        "actions": actions,
        **{name: by_time[name] for name in "FGHRP"},
        "w": by_time["wn"][-1],
        "wn": trace,
        "dn": 8 * np.gradient(trace) + trace / 8 if len(trace) else trace,
        "X": np.split(paths.average.T.copy(), ends)[:-1],
        "Q": np.split(paths.beliefs.T.copy(), ends)[:-1],
        "xn": np.split(by_time["xn"], ends, axis=1)[:-1],
    }
    if not fields.deep:  # at the last time all one-step policies are the same
        trial["R"] = trial["R"][:, :-1]
    agent.end_trial()
    return trial | _learning(fields, agent.counts)


def _draw_world(
    fields: Fields, t: int, states: Any, outcomes: Any, actions: Any, rng: np.random.Generator
) -> None:
    """Fill in the states and outcomes of a time that the struct leaves open."""
    tables = fields.tables
    for f in np.flatnonzero(states[:, t] < 0):
        column = tables["B"][f][:, states[f, t - 1], actions[f, t - 1]] if t else tables["D"][f]
        states[f, t] = rng.choice(len(column), p=normalised(column))
    for m in np.flatnonzero(outcomes[:, t] < 0):
        column = tables["A"][m][:, *states[:, t]]
        outcomes[m, t] = rng.choice(len(column), p=normalised(column))


def _learning(fields: Fields, counts: Mapping[str, Any]) -> dict[str, Any]:
    learned: dict[str, Any] = {}
    for name in "abde":
        if name in fields.tables:
            before = fields.tables[name]
            found = [counts["E"]] if name == "e" else counts[name.upper()]
            after = [np.where(array > NO_COUNTS, array, 0.0) for array in found]
            energies = [_free_energy(*pair) for pair in zip(before, after, strict=True)]
            learned[name] = after[0] if name == "e" else after
            learned[f"F{name}"] = energies[0] if name == "e" else np.array(energies)
    return learned


def _free_energy(before: Any, after: Any) -> float:
    """ln B(after) - ln B(before) - (after - before) . E[ln theta], with 1/32 added inside psi."""

    def log_beta(counts: Any) -> float:
        sums = np.atleast_1d(counts.sum(axis=0))
        return float(gammaln(counts[counts > 0]).sum() - gammaln(sums[sums > 0]).sum())

    expected_log = digamma(after + 1 / 32) - digamma((after + 1 / 32).sum(axis=0))
    return log_beta(after) - log_beta(before) - float(((after - before) * expected_log).sum())
