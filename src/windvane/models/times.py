"""The ways in which a model of choices can explain their times too."""

from collections.abc import Mapping
from dataclasses import dataclass

from windvane._jit.compiler import PartFunction
from windvane.estimate.parameters import Parameter
from windvane.responses.times import by_diffusion, by_log_normal


@dataclass(frozen=True)
class Timing:
    """A part, and its settings in order. Each is free, or a fixed number."""

    part: PartFunction
    settings: Mapping[str, Parameter | float]


UNLINKED = "unlinked"
_DELAY = Parameter(0, 2, 0.2, 0.8)
_LOG_NORMAL: dict[str, Parameter | float] = {
    "time_base": Parameter(0.005, 30, 0.4, 1),
    "time_slope": Parameter(-5, 5, 0.3, 0.3),
    "time_sd": Parameter(0.02, 3, 0.5, 0.7),
    "delay": _DELAY,
}
TIMINGS = {
    "diffusion": Timing(by_diffusion, {"boundary": Parameter(0.1, 10, 1.5, 0.7), "delay": _DELAY}),
    "log-normal": Timing(by_log_normal, _LOG_NORMAL),
    UNLINKED: Timing(by_log_normal, _LOG_NORMAL | {"time_slope": 0.0}),
}
