"""Precision that changes with experience."""

import math
from dataclasses import KW_ONLY, dataclass

from windvane._jit import Read, Struct, in_lockstep, part
from windvane._settings import Range, Settings, setting
from windvane.core import Builder, Learning, Tables
from windvane.core.state import Parameters


@dataclass(frozen=True)
class Practice(Settings):
    """After t trials of learning, the precision is gamma (1 + t / timescale)^exponent.

    Args:
        exponent: Above 0, choices follow the plan ever more closely. Below 0, ever less.
        timescale: In trials.
    """

    kind = "practice"
    exponent: float = setting(0.3, Range(-10, 10))
    _: KW_ONLY
    timescale: float = setting(5.0, Range(1e-6), kw_only=True)

    def _build(self, builder: Builder) -> None:
        practice = builder.tune("practice", _Practice(parameters=builder.decision.parameters), self)
        builder.lasting["practice.trials"] = builder.carriable["practice"] = practice.view("trials")
        builder.after_trial.append(_count.bind(practice))
        builder.on_change.append(_scale.bind(practice))


class _Practice(Struct):
    parameters: Parameters
    exponent: float
    timescale: float
    trials: float  # a restart may keep a share of them


@in_lockstep
@part
def _count(practice: _Practice, _: Learning) -> None:
    practice.trials += 1.0


@in_lockstep
@part
def _scale(practice: _Practice, _: Read[Tables]) -> None:
    growth = math.log(1.0 + practice.trials / practice.timescale)
    practice.parameters.precision_scale = math.exp(practice.exponent * growth)
