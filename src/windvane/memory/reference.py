"""Preferences that follow experience: an outcome is liked if it is better than usual."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np

from windvane._jit import Floats, Read, Struct, in_lockstep, part
from windvane._jit.lanes import any_positive
from windvane._settings import FINITE, FRACTION, NON_NEGATIVE, REQUIRED, Settings, setting
from windvane.core import Builder, Evidence, Tables
from windvane.core.outcomes import NOT_SEEN, SOFT
from windvane.errors import Error, shown

_STEEPEST = 700.0  # the largest exponent at which neither share is rounded to 0


def _values(name: str, given: object) -> dict[int | str, float]:
    pairs = given.items() if isinstance(given, Mapping) else ()
    values = {outcome: FINITE(f"{outcome!r} in {name}", value) for outcome, value in pairs}
    if len(set(values.values())) < 2:
        raise Error(
            f"{name} must give outcomes at least two different values, as in "
            f'{{"loss": 0, "win": 1}}, not {shown(given)}.'
        )
    return values


@dataclass(frozen=True)
class Reference(Settings):
    """Judge one modality's rewards r against a reference point rho, which follows them:

        u = sigmoid(4 slope (r - rho)),   rho <- rho + rate (r - rho)

    The agent infers and learns from a soft outcome in place of the one shown: its best outcome
    with weight u, and its worst with 1 - u. So the counts of A say how often an option was liked.

    Args:
        values: `{outcome: value}`. r is the value of what was shown, or its mean under a soft
            outcome, on a scale from 0 for the worst to 1 for the best. Others are left as they are.
        rate: How fast the reference point follows.
        slope: That of u at the reference point.
        start: The first reference point, on the scale of r.
    """

    kind = "reference"
    values: Mapping[int | str, float] = setting(REQUIRED, _values)
    _: KW_ONLY
    rate: float = setting(0.1, FRACTION, kw_only=True)
    slope: float = setting(1.0, NON_NEGATIVE, kw_only=True)
    start: float = setting(0.5, FINITE, kw_only=True)

    def _build(self, builder: Builder, modality: int) -> None:
        axis = builder.model.modalities[modality]
        name, (valued, reward) = f"reference.{axis.name}", np.zeros((2, len(axis)))
        low, high = min(self.values.values()), max(self.values.values())
        for outcome, value in self.values.items():
            if valued[place := axis.index(outcome, "outcome")]:
                raise Error(f"{name} gives the outcome {axis.labels[place]!r} twice. Remove one.")
            valued[place], reward[place] = 1.0, (value - low) / (high - low)
        best, worst = reward == 1.0, (reward == 0.0) & (valued > 0)
        reference = _Reference(
            point=self.start,
            modality=modality,
            first=builder.packed.outcome_start[modality],
            valued=valued,
            reward=reward,
            best=best / best.sum(),
            worst=worst / worst.sum(),
        )
        builder.tune(name, reference, self)
        builder.lasting[f"{name}.shift"] = builder.carriable[name] = reference.view("shift")
        builder.diagnostics[name] = builder.passing[f"{name}.point"] = reference.view("point")
        builder.on_change.append(_report.bind(reference))
        builder.appraisals.append(_appraise.bind(reference))


class _Reference(Struct):
    rate: float
    slope: float
    start: float
    shift: float  # rho - start
    point: float  # rho, for those who watch
    modality: int
    first: int  # where the modality starts in a vector of weights
    valued: Floats  # [outcome]: 1 if it has a value
    reward: Floats  # [outcome]
    best: Floats  # [outcome]: its share of being liked
    worst: Floats


@in_lockstep
@part
def _report(reference: _Reference, _: Read[Tables]) -> None:
    reference.point = reference.start + reference.shift


@in_lockstep
@part
def _appraise(reference: _Reference, evidence: Evidence) -> None:
    outcome, size = evidence.shown[reference.modality], len(reference.reward)
    if outcome == NOT_SEEN or (outcome >= 0 and reference.valued[outcome] == 0.0):
        return
    weights = evidence.weights[evidence.row, reference.first : reference.first + size]
    whole = mass = reward = 0.0
    for each in range(size):
        if outcome >= 0:
            weights[each] = 1.0 if each == outcome else 0.0
        whole += weights[each]
        mass += weights[each] * reference.valued[each]
        reward += weights[each] * reference.reward[each]
    if not any_positive(mass):
        return
    error = reward / mass - reference.start - reference.shift
    odds = math.exp(min(max(4.0 * reference.slope * error, -_STEEPEST), _STEEPEST))
    for each in range(size):
        liking = (odds * reference.best[each] + reference.worst[each]) / (1.0 + odds)
        weights[each] = (1.0 - reference.valued[each]) * weights[each] + mass * liking
    evidence.outcomes[evidence.row, reference.modality] = min(outcome, SOFT)
    if evidence.learn and evidence.observed:
        reference.shift += reference.rate * mass / whole * error
        reference.point = reference.start + reference.shift
