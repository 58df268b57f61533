"""The parameters of `full` and `full-delta`, and the parts that they make up.

Priors and fixed values suited the half of the public data on which the models were designed.
A parameter is fixed if one person's choices cannot tell its value.
"""

from typing import TypeVar

from windvane.estimate.parameters import Parameter
from windvane.models.base import ChoiceModel
from windvane.worlds.base import World

Full = TypeVar("Full", bound=ChoiceModel)

STAYING_KEEP, PRACTICE_TIMESCALE = 0.7, 5.0
# `precision` is that after 45 trials, when 1 + t/5 is this. At the start it would mimic `practice`.
PRACTISED = 10.0
_SHARE = Parameter(0, 1)
PARAMETERS = {
    "precision": Parameter(0.001, 500, 8, 0.8),
    "precision_2": Parameter(0.001, 500, 8, 0.6),
    "practice": Parameter(-2, 2, 0, 0.25),
    "forgetting": Parameter(0, 1, 0.22, 0.8),
    "optimism": Parameter(0.001, 0.999, 0.55, 0.6),
    "information": Parameter(-100, 100, 3, 0.18),
    "habit": Parameter(-10, 10, 0.9, 0.22),
    "habit_2": Parameter(-10, 10, 0.9, 0.22),
    "slow_habit": Parameter(-10, 10, 0.3, 0.1),
    "sequence": Parameter(-10, 10, 0.7, 0.1),
    "staying": Parameter(-20, 20, 1.3, 0.13),
    "press_win": Parameter(-10, 10, 0.8, 0.15),
    "press_avoid": Parameter(-10, 10, 0, 0.15),
    "hint_value": Parameter(-3, 2, 0.1, 0.4),
    "hint_trust": Parameter(0, 1, 0.6),
    "model_free": Parameter(-20, 20, 1, 0.2),
    "reference_slope": Parameter(0, 20, 2, 0.7),
    "reference_start": Parameter(-0.5, 1.5, 0.6, 0.5),
    "reference_rate": _SHARE,
    "reference_carry": _SHARE,
    "overwrite": _SHARE,
    "habit_forgetting": _SHARE,
    "slow_forgetting": _SHARE,
    "sequence_forgetting": _SHARE,
    "unpaid": _SHARE,
    "lapse": _SHARE,
}
_FIXED = {
    "optimism": 0.55,
    "sequence": 0.75,
    "reference_slope": 2.4,
    "reference_start": 0.55,
    "reference_rate": 0.06,
    "reference_carry": 0.4,
    "overwrite": 0.5,
    "habit_forgetting": 0.75,
    "slow_forgetting": 0.03,
    "sequence_forgetting": 0.06,
    "unpaid": 0.3,
    "lapse": 0.01,
}
_FIXED_BY_TASK = {
    "graded": {
        "optimism": 0.5,
        "reference_slope": 1.3,
        "reference_start": 1.0,
        "reference_carry": 0.9,
        "overwrite": 0.92,
        "habit_forgetting": 0.92,
    },
    "gambling": {"reference_start": 0.7, "overwrite": 0.7},
    "go-no-go": {"reference_start": 0.68, "overwrite": 0.3, "habit_forgetting": 0.22},
    "two-step": {"overwrite": 0.4, "habit_forgetting": 0.5},
}
_PRIORS_BY_TASK = {
    "graded": {
        "precision": Parameter(0.001, 500, 25, 0.9),
        "practice": Parameter(-2, 2, 0.3, 0.25),
        "information": Parameter(-100, 100, 6, 0.25),
        "staying": Parameter(-20, 20, 2.4, 0.13),
    },
    "gambling": {
        "precision": Parameter(0.001, 500, 3.5, 0.8),
        "information": Parameter(-100, 100, 20, 0.22),
    },
}
_PARTS = {
    "practice": {"practice": 0.0},
    "forgetting": {"forgetting": 0.0},
    "novelty": {"information": 0.0},
    "reference point": {"reference_rate": 0.0, "reference_start": 0.5},
    "fast habit": {"habit": 0.0, "habit_2": 0.0},
    "slow habit": {"slow_habit": 0.0},
    "sequence": {"sequence": 0.0},
    "staying": {"staying": 0.0},
    "pressing": {"press_win": 0.0, "press_avoid": 0.0},
    "model-free": {"unpaid": 1.0, "model_free": 0.0},
}


def settled(model: Full, world: World) -> Full:
    """Give a model whose `PARAMETERS` are all free its priors, fixed values and parts."""
    task, has = "graded" if getattr(world, "graded", False) else world.kind, set(model.parameters)
    priors, fixed = _PRIORS_BY_TASK.get(task, {}), _FIXED | _FIXED_BY_TASK.get(task, {})
    model = model.freeing({name: each for name, each in priors.items() if name in has})
    model = model.fixing({name: value for name, value in fixed.items() if name in has})
    parts = {part: {n: v for n, v in off.items() if n in has} for part, off in _PARTS.items()}
    model.parts = {part: values for part, values in parts.items() if values}
    return model
