"""A struct's trial with its world and its lower trials, as `spm_MDP_VB_X` runs it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from windvane.errors import Error
from windvane.spm.arrays import log, normalised, softmax
from windvane.spm.fields import Fields
from windvane.spm.levels import Level
from windvane.spm.trial import Stepper, last_posterior, learning, smooth


class Trial(dict[str, Any]):
    """A trial's results. The seconds that each time took are kept apart: no seed fixes them."""

    seconds: Sequence[float] = ()


def solve_trials(levels: Sequence[Level], solver: str, seed: int) -> list[dict[str, Any]]:
    """Run the top level's trials, each continued from the one before."""
    solved: list[dict[str, Any]] = []
    for number, level in enumerate(levels):
        rng, before = np.random.default_rng([seed, number]), solved[-1] if solved else None
        solved.append(_solve(level, _continued(level.fields, before), solver, rng, before))
    return solved


def _continued(fields: Fields, before: Mapping[str, Any] | None) -> Fields:
    if before is None:
        return fields
    counts = {name: [before[name]] if name == "e" else before[name] for name in fields.learned}
    return dataclasses.replace(fields, tables=fields.tables | counts)


def _solve(
    level: Level, fields: Fields, solver: str, rng: np.random.Generator, before: Any
) -> Trial:
    """One trial. The counts of `before` are in `fields`, and those beneath it go one level down."""
    if fields.soft:
        return Trial(smooth(fields, level.labels, solver))
    stepper = Stepper(fields, level.labels, solver)
    stepper.trace_sweeps()
    states, outcomes, actions = (fields.given[name].copy() for name in "sou")
    choices = [array.shape[2] for array in fields.tables["B"]]
    seen: list[list[Any]] = []
    lower: list[Trial] = []
    P = []
    for t in range(fields.times):
        _draw_world(fields, t, states, outcomes, actions, rng)
        pairs = zip(fields.tables["A"], outcomes[:, t], strict=True)
        seen.append([1.0 * (np.arange(len(array)) == outcome) for array, outcome in pairs])
        if level.lower:
            predicted = _predict(fields, stepper.believed(t) if t else None)
            earlier = lower[-1] if t else before and before["lower"][-1]
            sent = _send_down(level, t, earlier, predicted, outcomes[:, t])
            lower.append(_solve(level.below(t), sent, solver, rng, earlier if t else None))
            lower[-1]["D"] = sent.tables["D"]
            lower[-1] |= {"E": sent.tables["E"][0]} if level.links["linkE"] else {}
            _send_up(level, sent, lower[-1], predicted, seen[-1])
        stepper.observe(seen[-1])
        if t == fields.times - 1 or _is_certain(fields, stepper):
            break
        chances = stepper.agent.plan().action_probabilities
        P.append(chances.reshape(choices))
        drawn = np.unravel_index(rng.choice(len(chances), p=chances), choices)
        actions[:, t] = np.where(actions[:, t] < 0, drawn, actions[:, t])
        stepper.agent.act(actions[:, t])
    reached = len(seen)
    trial = Trial(
        T=reached,
        states=states[:, :reached],
        outcomes=outcomes[:, :reached],
        actions=actions[:, : reached - 1],
        O=[np.stack(each, axis=-1) for each in zip(*seen, strict=True)],
        P=np.stack(P or [np.zeros(choices)], axis=-1),
        **stepper.traces(),
        **stepper.beliefs(),
    )
    trial.seconds = stepper.seconds
    trial.update(learning(fields, stepper.learn()), **{"lower": lower} if lower else {})
    return trial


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


def _is_certain(fields: Fields, stepper: Stepper) -> bool:
    if not fields.watched:
        return False
    first = stepper.believed(0)
    return bool(-sum(first[f] @ log(first[f]) for f in fields.watched) < fields.options["chi"])


def _predict(fields: Fields, beliefs: list[Any] | None) -> list[Any]:
    """Each modality's outcomes, given beliefs about the states, or else their prior."""
    tables = fields.tables
    beliefs = beliefs or [normalised(array) for array in tables.get("d", tables["D"])]
    likelihoods = tables.get("a", tables["A"])
    return [functools.reduce(np.matmul, beliefs[::-1], normalised(each)) for each in likelihoods]


def _send_down(level: Level, t: int, earlier: Any, predicted: list[Any], outcomes: Any) -> Fields:
    """The fields of the lower trial at one time. Later links overwrite earlier ones."""
    below, links = level.below(t), level.links
    stands = level.as_it_stands and t < len(level.recorded)
    fields = _continued(below.fields, None if stands else earlier)
    tables = fields.tables | {kind: list(fields.tables[kind]) for kind in "CD"}
    tables |= {kind: tables[kind.lower()] for kind in "AB" if kind not in below.struct}
    states, stated = fields.given["s"].copy(), below.stated
    for (f, g), matrix in links["link"].items():
        tables["D"][f] = matrix @ predicted[g]
        if f >= stated and not fields.soft:
            states[f, 0], stated = _state_under(matrix, outcomes[g], f, g), f + 1
    for (m, g), matrix in links["linkC"].items():
        tables["C"][m] = np.tile(log(matrix @ predicted[g])[:, None], fields.times)
    for (_, g), matrix in links["linkE"].items():
        tables["E"] = [matrix @ predicted[g]]
    watched = tuple(sorted({f for f, _ in links["link"]}))
    given = fields.given | {"s": states}
    return dataclasses.replace(fields, tables=tables, given=given, watched=watched)


def _state_under(matrix: Any, outcome: int, f: int, g: int) -> int:
    if len(rows := np.flatnonzero(matrix[:, outcome])) != 1:
        raise Error(
            f"Column {outcome + 1} of link{{{f + 1},{g + 1}}} has {len(rows)} entries that are not "
            f"0, so it cannot set the true state of lower factor {f + 1}. Give that state in the "
            "lower struct's s, or a 0 there to have it drawn."
        )
    return int(rows[0])


def _send_up(
    level: Level, sent: Fields, lower: Mapping[str, Any], predicted: list[Any], seen: list[Any]
) -> None:
    """Replace the outcomes of linked modalities by the messages from below."""
    links = level.links
    for _, g in (*links["linkC"], *links["linkE"]):
        seen[g] = predicted[g]
    for (f, g), matrix in links["link"].items():
        seen[g] = matrix.T @ lower["X"][f][:, 0]
    for (m, g), matrix in links["linkC"].items():
        utility = (lower["C"][m][:, : lower["T"]] * lower["O"][m]).sum(axis=1)
        seen[g] = softmax(log(seen[g]) + matrix.T @ utility)
    for (_, g), matrix in links["linkE"].items():
        R = lower["R"]
        posterior = R[:, -1] if R.size else last_posterior(sent, lower["F"], lower["G"])
        seen[g] = softmax(log(seen[g]) + log(matrix.T @ posterior))
