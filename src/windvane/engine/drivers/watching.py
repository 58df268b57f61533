"""Stopping any driver at one of an agent's decisions, to have that explained."""

from collections.abc import Callable

from windvane._jit import Ints, Part, Struct, call, entry, part
from windvane._maths import draw
from windvane.core import Evidence
from windvane.engine.step import ACT, DECIDE, Handle


class _ReachedError(Exception):
    """Unwinds the driver."""


class _Watch(Struct):
    step: Part  # the agent's
    clock: Ints  # [1]: the driver's count of trials
    trial: int
    skipped: int  # decisions of that trial that are still to pass


@part
def _step(watch: _Watch, evidence: Evidence) -> None:
    if evidence.commands & DECIDE and watch.clock[0] == watch.trial:
        if watch.skipped == 0:
            evidence.commands, evidence.explain = evidence.commands & ~ACT, True
            call(watch.step, evidence)
            raise _ReachedError
        watch.skipped -= 1
    call(watch.step, evidence)


def run_until(
    drive: Callable[[], object], agent: Handle, clock: Ints, trial: int, move: int
) -> bool:
    """Drive an agent until it has made a decision, but not acted. Return whether that happened."""
    step = agent.step
    agent.step = _step.bind(_Watch(step=step, clock=clock, trial=trial, skipped=move))
    try:
        drive()
    except _ReachedError:
        return True
    finally:
        agent.step = step
    return False


@entry
def next_action(agent: Handle) -> int:
    """The action that an agent which was stopped there is to take."""
    given = agent.evidence.action
    return given if given >= 0 else draw(agent.stream, agent.decision.action_probability)
