"""The step, one call at a time, for an agent whose caller gives it the outcomes."""

from windvane._jit import call, entry
from windvane._maths import draw, reseed
from windvane.core import Mind
from windvane.engine import step
from windvane.engine.drivers.episodes import AGENT_STREAM

BEGIN, RESUME, OBSERVE, DECIDE, ACT, SUMMARISE, END_TRIAL, SLEEP = range(8)


@entry
def advance(mind: Mind, command: int, argument: int) -> int:
    """Do one thing, and return the action if one was taken. One entry compiles the step once."""
    if command == OBSERVE:
        if mind.step == 0:
            step.begin_trial(mind)
        step.observe(mind)
    elif command == DECIDE:
        step.decide(mind)
    elif command == ACT:
        action = draw(mind.stream, mind.action_probability) if argument < 0 else argument
        step.act(mind, action)
        return action
    elif command == SUMMARISE:
        call(mind.summarise, mind)
    elif command == END_TRIAL:
        step.end_trial(mind, float(argument))
        step.begin_trial(mind)
    elif command == SLEEP:
        step.sleep(mind)
    elif command == BEGIN:
        reseed(mind.stream, argument, 0, AGENT_STREAM)
        step.refresh_all(mind)
        step.begin_trial(mind)
    elif command == RESUME:
        step.refresh_all(mind)
    return -1
