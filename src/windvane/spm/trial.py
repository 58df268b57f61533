"""One trial of one level through the engine's step, read out as SPM reports it."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from windvane._jit.lanes import WIDTH, aligned_zeros
from windvane.core.builder import afford
from windvane.inference.message_passing.spm import empty_solver
from windvane.inference.message_passing.spm_scores import NO_COUNTS
from windvane.inference.message_passing.spm_sweeps import SWEEPS
from windvane.model import Soft
from windvane.spm.arrays import Array, log, normalised, softmax
from windvane.spm.fields import Fields
from windvane.spm.translation import PREFERENCE_OFFSET, agent_of


class Stepper:
    """A trial in progress. Larger F and G are better, as in SPM."""

    def __init__(self, fields: Fields, labels: Mapping[str, Any], solver: str) -> None:
        self.fields, self.agent = fields, agent_of(fields, labels, solver)
        builder = self.agent._live.builder
        self.scheme = builder.shared(empty_solver)
        self.paths, self._ends = self.scheme.paths, builder.packed.marginal_start[1:]
        if fields.times == 1:  # its model has a move, about which nothing is to be believed
            self.paths.replan, self.paths.average = False, self.paths.average[:1]
        self.steps: dict[str, list[Any]] = {}
        self.seconds: list[float] = []

    def by_factor(self, array: Any, axis: int = 0) -> list[Any]:
        """An axis over the states of all factors, cut into one array for each."""
        return np.split(array.copy(), self._ends, axis=axis)[:-1]

    def believed(self, when: int) -> list[Any]:
        """The beliefs about one time, averaged over policies."""
        return self.by_factor(self.paths.average[when])

    def trace_sweeps(self) -> None:
        """Keep the beliefs and errors of every sweep from now on."""
        paths, sweeps = self.paths, self.scheme.sweeps
        size = len(self.fields.policies) + self.fields.times
        afford(8.0 * SWEEPS * size * paths.average.size, "The sweeps", "Shorten T.")
        sweeps.trace, sweeps.error_trace = np.zeros((2, SWEEPS, *paths.beliefs.shape))
        sweeps.errors = aligned_zeros(*paths.beliefs.shape[1:], WIDTH)

    def observe(self, outcomes: Sequence[Any]) -> None:
        """Infer from one vector for each modality, and note what the solver reports of a time."""
        paths, sweeps, count = self.paths, self.scheme.sweeps, len(self.fields.policies)
        now, before = len(self.seconds), paths.precision or 1 / self.fields.options["beta"]
        started = time.perf_counter()
        self.agent.observe([_as_outcome(vector) for vector in outcomes])
        self.seconds.append(time.perf_counter() - started)
        posterior, expected = paths.posterior[now, :count].copy(), paths.expected[:count]
        F, G = 0.0 - paths.free_energy[:count], 0.0 - paths.cost[:count]
        precisions = self.scheme.precisions.copy()
        lagging = np.outer(G, [before, *precisions[:-1]])
        found = {
            "F": F,
            "G": G,
            "H": posterior @ (F + log(expected) - log(posterior)),
            "R": posterior,
            "wn": precisions,
            "un": softmax((paths.log_prior[:count] + F)[:, None] + lagging),
            "xn": np.einsum("p,ipjs->isj", posterior, sweeps.trace),
            "vn": np.einsum("p,ipjs->isj", posterior, sweeps.error_trace),
        }
        for name, value in found.items():
            self.steps.setdefault(name, []).append(value)

    def pass_over(self, outcomes: Sequence[Any], actions: Any, first_inferred: int) -> None:
        """Take in `outcomes[modality][:, time]`, but infer nothing before one time."""
        self.scheme.first_inferred = first_inferred
        for now in range(outcomes[0].shape[1]):
            if now:
                self.agent.act(actions[:, now - 1])
            self.agent.observe([_as_outcome(each[:, now]) for each in outcomes])

    def beliefs(self) -> dict[str, Any]:
        """X, Q and the preferences with which they were formed."""
        fields, known = self.fields, self.paths.last + 1
        Q = self.by_factor(self.paths.beliefs[:, : fields.times].T)
        for each in Q:
            each[:, known:] = 1 / len(each)
        logits = fields.tables["C"]
        if "c" in fields.tables:
            logits = [digamma(counts + PREFERENCE_OFFSET) for counts in fields.tables["c"]]
        X = self.by_factor(self.paths.average[:known].T)
        return {"X": X, "Q": Q, "C": [log(softmax(each)) for each in logits]}

    def traces(self) -> dict[str, Any]:
        """What was noted at each time, with SPM's lengths."""
        fields, reached = self.fields, len(self.seconds)
        found: dict[str, Any] = {n: np.stack(each, axis=-1) for n, each in self.steps.items()}
        xn, vn = (self.by_factor(found[name][:, :, :reached], 1) for name in ("xn", "vn"))
        found |= {"xn": xn, "vn": [each - each.mean(axis=1, keepdims=True) for each in vn]}
        if len(fields.policies) == 1:
            w, none = np.array([1 / fields.options["beta"]]), np.zeros(0)
            return found | {
                "R": lone_policy(fields),
                "un": np.zeros((1, 1)),
                "w": w,
                "wn": none,
                "dn": none,
            }
        told = reached - (not fields.deep)  # one-step policies are all the same at the last time
        wn = found["wn"].T.ravel()
        return found | {
            "R": found["R"][:, :told],
            "un": found["un"][..., :told].transpose(0, 2, 1).reshape(len(fields.policies), -1),
            "w": found["wn"][-1],
            "wn": wn,
            "dn": 8 * np.gradient(wn) + wn / 8,
        }

    def learn(self) -> dict[str, list[Any]]:
        """End the trial, and return the new counts."""
        self.agent.end_trial()
        counts, learned = self.agent.counts, {}
        for name in self.fields.learned:
            arrays = [counts["E"]] if name == "e" else counts[name.upper()]
            arrays = [array[:, : self.fields.times] if name == "c" else array for array in arrays]
            learned[name] = [np.where(array > NO_COUNTS, array, 0.0) for array in arrays]
        return learned


def lone_policy(fields: Fields) -> Array:
    """R where there is nothing to choose. It has the planned length."""
    return np.ones((1, fields.times - (not fields.deep)))


def last_posterior(fields: Fields, F: Array, G: Array) -> Array:
    """The posterior over one-step policies at the last time, which R leaves out."""
    habits = fields.tables.get("e", fields.tables.get("E", [np.ones(len(F))]))[0]
    return softmax(log(normalised(habits)) + F[:, -1] + G[:, -1] / fields.options["beta"])


def _as_outcome(vector: Any) -> Any:
    if np.count_nonzero(vector) == 1 and vector.max() == 1:
        return int(vector.argmax())
    return Soft(vector if vector.any() else vector + 1e-300)  # Soft refuses what SPM lets through


def taught(
    fields: Fields, labels: Mapping[str, Any], solver: str, trial: Mapping[str, Any]
) -> dict[str, list[Any]]:
    """The counts after a trial with known results: O, actions, X, Q, and R of every time."""
    stepper, reached = Stepper(fields, labels, solver), trial["O"][0].shape[1]
    stepper.pass_over(trial["O"], trial["actions"], reached)
    paths = stepper.paths
    paths.average[:reached, :-1] = np.concatenate(trial["X"])[:, :reached].T
    paths.beliefs[:, :reached, :-1] = np.concatenate(trial["Q"])[:, :reached].T
    paths.posterior[:reached, : len(fields.policies)] = trial["R"][:, :reached].T
    return stepper.learn()


def smooth(fields: Fields, labels: Mapping[str, Any], solver: str) -> dict[str, Any]:
    """A trial whose outcomes are given in O: one round of sweeps, under B even if there is b."""
    assert fields.soft is not None
    times, factors = fields.times, len(fields.tables["B"])
    spanning = np.zeros((1, max(times - 1, 1), factors), np.int64)
    learner = dataclasses.replace(fields, policies=spanning, deep=True)
    tables = {name: arrays for name, arrays in fields.tables.items() if name != "b"}
    stepper = Stepper(dataclasses.replace(learner, tables=tables), labels, solver)
    stepper.pass_over(fields.soft, spanning[0].T, times - 1)
    F = np.zeros((1, times))
    F[0, -1] = -stepper.paths.free_energy[0]
    trial = {"T": times, "O": fields.soft, **stepper.beliefs()}
    known = trial | {"actions": spanning[0].T, "R": np.ones((1, times))}
    P = np.zeros((*(array.shape[2] for array in fields.tables["B"]), 1))
    trial |= {"F": F, "G": np.zeros_like(F), "H": F[0], "R": lone_policy(fields), "P": P}
    return trial | learning(fields, taught(learner, labels, solver, known))


def learning(fields: Fields, counts: Mapping[str, list[Any]]) -> dict[str, Any]:
    """New counts and their free energies, under SPM's names."""
    results: dict[str, Any] = {}
    for name, after in counts.items():
        energies = np.array(list(map(free_energy, fields.tables[name], after)))
        if name == "c":  # the solver writes each modality's in the place of the last factor
            energies = np.append(np.zeros(len(fields.tables["B"]) - 1), energies[-1])
        results[name] = after[0] if name == "e" else after
        results[f"F{name}"] = float(energies[0]) if name == "e" else energies
    return results


def free_energy(before: Array, after: Array) -> float:
    """ln B(after) - ln B(before) - (after - before) . E[ln theta], with 1/32 added inside psi."""

    def log_beta(counts: Any) -> float:
        sums = np.atleast_1d(counts.sum(axis=0))
        return float(gammaln(counts[counts > 0]).sum() - gammaln(sums[sums > 0]).sum())

    expected_log = digamma(after + 1 / 32) - digamma((after + 1 / 32).sum(axis=0))
    return log_beta(after) - log_beta(before) - float(((after - before) * expected_log).sum())
