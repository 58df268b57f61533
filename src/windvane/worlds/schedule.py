"""When a world changes."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from windvane._jit import Ints, Struct, kernel
from windvane._maths import uniform
from windvane._settings import count, one_of, setting
from windvane.errors import Error, shown
from windvane.worlds.base import Port, World

PERIOD = count()
TIMING = one_of("periodic", "random", "gradual")


def trial_numbers(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str) or not np.iterable(value):
        raise Error(f"{name} must be a list of trial numbers, not {shown(value)}.")
    trials = tuple(PERIOD(f"Each trial in {name}", trial) for trial in value)
    if any(later <= earlier for earlier, later in itertools.pairwise(trials)):
        raise Error(f"{name} must be in rising order, not {shown(value)}.")
    return trials


def period_or_never(name: str, value: object) -> int | None:
    """A period. A study file has no None, so it may say "never"."""
    never = value is None or (isinstance(value, str) and value.strip().lower() == "never")
    return None if never else PERIOD(name, value)


@dataclass(frozen=True)
class ChangingWorld(World):
    """A world that passes through regimes in turn.

    Args:
        period: Trials between changes, or None for no change.
        timing: "periodic"; "random", with a chance of 1 / period before each trial; or "gradual",
            sliding evenly from each regime to the next over one period.
        change_at: The trials, counted from 0, that start new regimes. It overrides the period.
    """

    _: KW_ONLY
    period: int | None = setting(16, period_or_never, kw_only=True)
    timing: str = setting("periodic", TIMING, kw_only=True)
    change_at: Sequence[int] | None = setting(None, trial_numbers, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timing != "periodic" and (self.period is None or self.change_at is not None):
            raise Error(f"A {self.timing} timing needs a period, and excludes change_at.")

    def _schedule(self) -> "Schedule":
        return Schedule(
            period=0 if self.change_at is not None else self.period or 0,
            random=self.timing == "random",
            gradual=self.timing == "gradual",
            change_at=np.array(self.change_at or (), np.int64),
        )


class Schedule(Struct):
    """How far a world has come through its changes."""

    period: int
    random: bool
    gradual: bool
    change_at: Ints
    changes: int  # so far
    blend: float  # of the next regime


@kernel
def advance(schedule: Schedule, port: Port) -> bool:
    """Move the schedule on to the port's trial, and return whether the world is now different."""
    before = schedule.changes
    if port.trial == 0:
        schedule.changes, schedule.blend = 0, 0.0
        return True
    if schedule.period == 0:
        waiting = before < len(schedule.change_at)
        schedule.changes += waiting and schedule.change_at[before] == port.trial
    elif schedule.random:
        schedule.changes += uniform(port.changes) * schedule.period < 1.0
    else:
        schedule.changes = port.trial // schedule.period
        schedule.blend = port.trial % schedule.period / schedule.period * schedule.gradual
    return schedule.gradual or schedule.changes != before
