"""The step, one call at a time, for an agent whose caller gives it the outcomes."""

from windvane._jit import entry
from windvane._maths import reseed
from windvane.engine.drivers.episodes import AGENT_STREAM
from windvane.engine.step import Handle, advance

NO_SEED = -1


@entry
def command(agent: Handle, commands: int, action: int, seed: int) -> int:
    """Run the step, and return the action that it took, if any. A `seed` restarts the stream."""
    if seed != NO_SEED:
        reseed(agent.stream, seed, 0, AGENT_STREAM)
    agent.evidence.action = action
    advance(agent, commands)
    return agent.evidence.action
